"""Watching a process that is still running."""


def is_cutting(machine):
    return machine.drive.targets == [400] and machine.drive.pulses > 0


def assert_left_safe(machine):
    """The cut was stopped on its way, its cleanup moved nothing, and the clamp was left alone."""
    assert not machine.drive.moving
    assert 0 < machine.drive.pulses < 400 * 500
    assert machine.drive.targets == [400]
    assert machine.registers[10:12] == [0, 1]
