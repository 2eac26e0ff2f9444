"""Watching a process that is still running."""

import os
from contextlib import suppress
from pathlib import Path


def backstops():
    """The ids of the live backstops that this test has started, known by its own state folder."""
    ours, found = f"XDG_STATE_HOME={os.environ['XDG_STATE_HOME']}\0".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_backstop = (process / "comm").read_text() == "cell-backstop\n"
            if is_backstop and ours in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def is_cutting(machine):
    return machine.drive.targets == [400] and machine.drive.pulses > 0


def assert_left_safe(machine):
    """The cut was stopped on its way, its cleanup moved nothing, and the clamp was left alone."""
    assert not machine.drive.moving
    assert 0 < machine.drive.pulses < 400 * 500
    assert machine.drive.targets == [400]
    assert machine.registers[10:12] == [0, 1]
