"""However `uniflow run` is ended in mid-move, the devices see a stop and their safe states."""

import os
import signal
import subprocess

import pytest
from cli.helpers import assert_left_safe, is_cutting
from waiting import DEADLINE, until

CUT = ["run", "cell.yaml", "--cycles", 1]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_stops_the_axis_and_sets_the_safe_states(launch, machine, folder, name):
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.Signals[name])
    assert process.wait(DEADLINE) == 1
    assert_left_safe(machine)
    assert f"ended by {name}" in (folder / "err").read_text().splitlines()[-1]


def test_after_sigkill_the_drive_goes_on(launch, machine):
    """The manual says so, and it shows that the other tests' stop is not the test drive's own."""
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    process.kill()
    process.wait()
    assert machine.drive.moving and machine.registers[10] == 1


def test_impatient_signals_do_not_cut_the_shutdown_short(launch, machine):
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert process.returncode == 1
    assert_left_safe(machine)


def test_ctrl_z_does_not_freeze_the_controller(launch, machine, folder):
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.SIGTSTP)
    until(lambda: "cannot be suspended" in (folder / "err").read_text())
    requests = machine.requests
    until(lambda: machine.requests > requests + 10)


def test_a_closed_output_stops_the_machine_without_waiting_for_the_next_line(
    launch, machine, folder
):
    process = launch(*CUT, stdout=subprocess.PIPE)
    until(lambda: is_cutting(machine))
    process.stdout.close()
    assert process.wait(DEADLINE) == 1
    assert_left_safe(machine)
    assert "standard output was closed" in (folder / "err").read_text()


def test_output_that_nobody_reads_delays_neither_the_work_nor_the_stop(launch, machine):
    unread, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    process = launch(*CUT, "--log", "debug", stdout=full, stderr=full)
    until(lambda: is_cutting(machine))
    process.terminate()
    assert process.wait(DEADLINE) == 1
    assert_left_safe(machine)
    os.close(unread)
    os.close(full)


def test_devices_that_do_not_confirm_are_named(launch, machine, folder):
    process = launch("run", "cell.yaml", "--cycles", "forever")
    until(lambda: is_cutting(machine))
    machine.unplug()
    process.terminate()
    assert process.wait(DEADLINE) == 1
    last = (folder / "err").read_text().splitlines()[-1]
    assert last == "error: these devices did not confirm that they are stopped and safe: io, x"
