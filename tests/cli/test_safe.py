"""`uniflow safe`, on a machine that no controller has."""

import os
import select
import subprocess
import time

from cli.helpers import is_cutting
from waiting import until


def io_cell(folder, machine, signals):
    (folder / "io.yaml").write_text(f"""
buses: {{ plc: {{ modbus_tcp: {{ address: "{machine.address}" }}, timeout: 2s }} }}
devices:
  io: {{ driver: modbus_io, bus: plc, signals: {{ {signals} }} }}
""")
    return "io.yaml"


def test_it_writes_only_stops_and_safe_values_and_keeps_no_store(cli, machine, folder):
    machine.registers[10:13] = [1, 1, 1]
    cli("safe", "cell.yaml")
    assert machine.registers[10:13] == [0, 1, 1]
    assert not machine.drive.enabled and not machine.drive.targets
    assert not (folder / "state").exists()


def test_it_sends_no_heartbeat(cli, machine, folder):
    signals = (
        "alive: { holding_register: 5, heartbeat: 20ms }, on: { holding_register: 6, safe: 0 }"
    )
    cli("safe", io_cell(folder, machine, signals))
    assert {address for _, address, _ in machine.writes} == {6}


def test_it_is_refused_while_a_controller_has_the_outputs(cli, launch, machine):
    process = launch("run", "cell.yaml", "--cycles", 1)
    until(lambda: is_cutting(machine))
    assert f"process {process.pid} " in cli("safe", "cell.yaml", code=1).stderr
    assert machine.drive.moving and machine.registers[10] == 1


def test_a_device_that_does_not_answer_is_named_in_bounded_time(cli, machine, relay):
    relay.cut()
    began = time.monotonic()
    said = cli("safe", "relayed.yaml", "--timeout", "500ms", code=1).stderr
    assert time.monotonic() - began < 10
    assert "error: `io` did not confirm" in said and "error: `x` did not confirm" in said


def test_an_output_that_is_acknowledged_and_stays_on_is_not_safe(cli, machine, folder):
    class Stuck(list):
        def __setitem__(self, where, words):
            pass

    cell = machine.cell.replace("unit: 1", "unit: 1\n    write_multiple: true")
    (folder / "cell.yaml").write_text(cell)
    machine.registers = Stuck([1] * 20)
    done = cli("safe", "cell.yaml", "--timeout", "3s", code=1)
    assert "`spindle` reads 1, and its safe value is 0" in done.stderr
    assert done.stdout == "x: stopped and safe\n"


def test_bad_input_opens_nothing(cli, machine, folder):
    (folder / "cell.yaml").write_text(machine.cell + "nonsense: 1")
    cli("safe", "cell.yaml", code=2)
    cli("safe", "none.yaml", code=2)
    assert machine.requests == 0


def test_the_port_of_a_device_with_nothing_to_stop_is_not_opened(cli, folder):
    near, far = os.openpty()
    (folder / "scale.yaml").write_text(f"""
buses: {{ usb: {{ serial: {{ port: {os.ttyname(far)}, baud: 9600 }} }} }}
devices:
  scale:
    driver: serial_line
    bus: usb
    signals: {{ request: "W", reply: "{{weight:float}}" }}
    tasks: {{ end: {{ request: "E", stops: true }} }}
""")
    assert "no device" in cli("safe", "scale.yaml").stdout
    assert not select.select([near], [], [], 0)[0]
    os.close(near)
    os.close(far)


def test_every_shipped_driver_confirms_on_its_own_wire(cli, launch, cells, folder):
    for name in ["pick_and_place", "tray_tester", "press", "filling"]:
        devices = launch(
            "sim", cells / f"{name}.yaml", "--copy", "wired.yaml", stdin=subprocess.PIPE
        )
        until(lambda: "serving" in (folder / "out").read_text() + (folder / "err").read_text())
        assert "stopped and safe" in cli("safe", "wired.yaml").stdout
        devices.terminate()
        devices.wait()
