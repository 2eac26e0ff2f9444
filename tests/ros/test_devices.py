"""The node on real links, with the devices served by another process and read through pymodbus."""

import re
import signal
import subprocess

import pytest
from diagnostic_msgs.msg import DiagnosticStatus as Status
from lifecycle_msgs.msg import Transition
from pymodbus.client import ModbusTcpClient
from ros.harness import CELLS

STATUS, RUNNING, POSITION, PULSES_PER_MM = 0x1003, 1 << 2, 0x602C, 500


class Devices:
    """`uniflow sim`, and a cell file that leads to it."""

    def __init__(self, ros, uniflow, file=CELLS / "rig.yaml", *options):
        self.file = ros.folder / "wired.yaml"
        command = [uniflow, "sim", file, "--copy", self.file, *options]
        self.process = ros.run(*command, stdin=subprocess.PIPE, text=True)
        ros.until(lambda: "serving" in self.process.output)
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.process.output)[1])

    def set(self, line):
        print(line, file=self.process.popen.stdin, flush=True)

    def axis(self):
        """Whether `x` is moving, and where it is, by the drive's own registers."""
        with ModbusTcpClient("127.0.0.1", port=self.port, timeout=30) as client:
            status = client.read_holding_registers(STATUS).registers[0]
            high, low = client.read_holding_registers(POSITION, count=2).registers
        return bool(status & RUNNING), (high << 16 | low) / PULSES_PER_MM


def moving_cell(ros, devices, **options):
    """A node whose axis is early in a move that would take more than three minutes."""
    cell = ros.start(devices.file, sim=False, **options).home()
    assert cell.start("x.move_to", "{position: 400, speed: 2}").accepted
    ros.until(lambda: devices.axis()[1] > 0.5)
    return cell


def level_becomes(cell, component, level):
    return cell.diagnostic(component, lambda status, _: status.level == level)[0].message


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_in_the_middle_of_a_move_stops_the_axis(ros, uniflow, name):
    devices = Devices(ros, uniflow)
    assert moving_cell(ros, devices).process.end(signal.Signals[name]) == 0
    moving, position = devices.axis()
    assert not moving and position < 200


def test_the_backstop_of_a_killed_node_stops_the_axis(ros, uniflow):
    devices = Devices(ros, uniflow)
    moving_cell(ros, devices).process.end(signal.SIGKILL)
    ros.until(lambda: not devices.axis()[0])
    assert devices.axis()[1] < 200


def test_diagnostics_follow_an_alarm_a_lost_link_and_its_return(ros, uniflow):
    devices = Devices(ros, uniflow)
    cell = moving_cell(ros, devices)
    for component in ["cell", "pump", "bus drives", "device x", "flow x"]:
        level_becomes(cell, component, Status.OK)
    cell.command("hold_flow", "{flow: x}")
    assert "(held)" in level_becomes(cell, "flow x", Status.WARN)
    cell.command("unhold_flow", "{flow: x}")

    devices.set("x.alarm: true")
    for component in ["device x", "flow x", "cell"]:
        level_becomes(cell, component, Status.ERROR)
    assert cell.diagnostic("bus drives")[0].level == Status.OK
    assert cell.diagnostic("device turn")[0].level == Status.OK

    devices.process.end()
    assert level_becomes(cell, "bus drives", Status.ERROR) == "no device answers"
    assert cell.diagnostic("device turn")[1]["turn.position"] == "stale"

    Devices(ros, uniflow, CELLS / "rig.yaml", "--at", f"drives=127.0.0.1:{devices.port}")
    for component in ["bus drives", "device x", "device turn"]:
        level_becomes(cell, component, Status.OK)
    assert cell.start("x.move_to", "{position: 1}").code == "not_homed"


@pytest.mark.parametrize("interrupted", [False, True])
def test_closing_with_a_device_unconfirmed_fails_and_sets_the_exit_status(
    ros, uniflow, interrupted
):
    devices = Devices(ros, uniflow)
    cell = moving_cell(ros, devices)
    devices.process.end()
    closed = cell.send("change_state", transition=Transition(label="shutdown"))
    if interrupted:
        ros.until(lambda: cell.lifecycle() != "active")
    else:
        assert not ros.result(closed).success
        assert cell.lifecycle() == "finalized"
    assert cell.process.end() == 1
    assert "did not confirm that they are stopped and safe: x" in cell.process.output


def test_a_bus_warns_while_only_some_of_its_devices_answer(ros, uniflow):
    devices = Devices(ros, uniflow)
    text = devices.file.read_text().replace("unit: 2", "unit: 9").replace("2s", "300ms")
    cell = ros.start(ros.write(text), sim=False)
    level_becomes(cell, "device turn", Status.ERROR)
    cell.diagnostic("bus drives", lambda it, _: it.message == "1 of 2 devices do not answer")
    assert cell.diagnostic("bus drives")[0].level == Status.WARN


def test_a_stalled_pump_is_an_error_makes_the_rest_stale_and_stops_the_axis(ros, uniflow, built):
    devices, flag = Devices(ros, uniflow), ros.write("", "flag")
    text = devices.file.read_text().replace("watchdog: 10s", "watchdog: 3s")
    stall = f"devices:\n  stall: {{ driver: stall, file: '{flag}' }}\n"
    devices.file.write_text(text.replace("devices:\n", stall))
    cell = moving_cell(ros, devices, binary=built / "examples/stalling_node")
    cell.client("stop")
    cell.send("start_task", flow="stall", task="block")
    assert level_becomes(cell, "pump", Status.ERROR) == "stalled"
    for component in ["cell", "bus drives", "device x", "flow x"]:
        assert cell.diagnostic(component)[0].level == Status.STALE
    assert cell.call("stop").success and cell.lifecycle() == "active"
    ros.until(lambda: not devices.axis()[0])

    flag.unlink()
    level_becomes(cell, "pump", Status.OK)
    assert "stalled" in level_becomes(cell, "cell", Status.ERROR)
