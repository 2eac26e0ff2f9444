"""Waiting, and watching a process that is still running."""

import time

DEADLINE = 90


def until(condition, what=None):
    """Waits until `condition` gives something true, and returns that."""
    end = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < end, what() if what else "it never happened"
        time.sleep(0.01)
    return result


def is_cutting(machine):
    return machine.drive.targets == [400] and machine.drive.pulses > 0


def assert_left_safe(machine):
    """The cut was stopped on its way, its cleanup moved nothing, and the clamp was left alone."""
    assert not machine.drive.moving
    assert 0 < machine.drive.pulses < 400 * 500
    assert machine.drive.targets == [400]
    assert machine.registers[10:12] == [0, 1]
