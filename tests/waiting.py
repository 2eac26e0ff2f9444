"""Waiting for a process that is still running."""

import time

DEADLINE = 90


def until(condition, what=None):
    """Waits until `condition` gives something true, and returns that."""
    end = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < end, what() if what else "it never happened"
        time.sleep(0.02)
    return result
