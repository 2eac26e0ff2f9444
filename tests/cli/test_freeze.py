"""A process that was frozen for longer than `watchdog` aborts when it wakes."""

import signal
import time

from cli.helpers import assert_left_safe, is_cutting
from waiting import DEADLINE, until


def test_a_frozen_controller_stops_the_machine_and_says_why(launch, machine, folder):
    lines = [line for line in machine.cell.splitlines() if not line.startswith("watchdog:")]
    (folder / "cell.yaml").write_text("\n".join([*lines, "watchdog: 1s"]))
    process = launch("run", "cell.yaml", "--cycles", 1)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)  # This is the freeze.
    process.send_signal(signal.SIGCONT)
    assert process.wait(DEADLINE) != 0
    assert_left_safe(machine)
    assert "the process was frozen" in (folder / "err").read_text()
