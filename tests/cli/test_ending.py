"""However `uniflow run` is ended in mid-move, the devices see a stop and their safe states."""

import os
import signal
import sqlite3
import subprocess

import pytest
from cli.helpers import assert_left_safe, backstops, is_cutting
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


def test_a_safe_state_that_is_confirmed_at_the_last_moment_is_not_called_unconfirmed(
    launch, machine, relay, folder
):
    process = launch("run", "relayed.yaml", "--cycles", "forever")
    until(lambda: is_cutting(machine))
    relay.cut()
    until(lambda: "device_down" in (folder / "err").read_text())
    # The pump does not wait for a device that is down, and has ended when its store is closed.
    process.terminate()
    until(lambda: "store" not in threads(process))
    relay.mend()
    assert process.wait(DEADLINE) == 1, "the cycle was cut short"
    assert_left_safe(machine)
    assert "did not confirm" not in (folder / "err").read_text()
    assert not backstops()


def threads(process):
    listed = subprocess.run(["ps", "-Lo", "comm=", str(process.pid)], capture_output=True)
    return listed.stdout.decode().split()


def test_records_that_are_lost_at_the_end_are_an_error(launch, folder):
    steps = "[{ record: { serial: 1 } }]"
    (folder / "cell.yaml").write_text(
        f"sequences: {{ s: {{ tasks: {{ t: {{ steps: {steps} }} }} }} }}"
    )
    process = launch("run", "cell.yaml", "--state", "kept", stdin=subprocess.PIPE, text=True)
    until(lambda: "state goes to" in (folder / "err").read_text())
    other = sqlite3.connect(folder / "kept/cell.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    print("try s.t", file=process.stdin, flush=True)
    until(lambda: "could not be stored" in (folder / "err").read_text())
    process.terminate()
    assert process.wait(DEADLINE) == 1
    last = (folder / "err").read_text().splitlines()[-1]
    assert last.startswith("error: 1 record") and "not stored" in last
    other.close()
