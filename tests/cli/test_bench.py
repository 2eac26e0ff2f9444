"""`uniflow hil`, `sweep`, `soak` and `sim`, with pymodbus as real device and as controller."""

import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from cli.helpers import assert_left_safe, is_cutting
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from waiting import DEADLINE, until


def scenario(folder, name, *steps):
    lines = "".join(f"  - {{ {step} }}\n" for step in steps)
    (folder / name).write_text(f"cell: cell.yaml\nsteps:\n{lines}")
    return name


@pytest.fixture
def demo(cells):
    return cells / "pick_and_place.yaml"


def test_one_bad_file_keeps_every_scenario_from_running(cli, folder, machine):
    good = scenario(folder, "good.yaml", "run: job.setup")
    bad = scenario(folder, "bad.yaml", "run: job.setp")
    assert "bad.yaml:3" in cli("hil", "--real", "plc", good, bad, code=2).stderr
    assert "did you mean `io`" in cli("hil", "--real", "ioo", good, code=2).stderr
    cli("hil", "--real", "plc", "--html", "no/such.html", good, code=2)
    cli("hil", "--real", "plc", "--check", good)
    assert machine.requests == 0


def test_a_baseline_fails_a_slower_cycle(cli, folder, demo):
    (folder / "cell.yaml").write_text(demo.read_text())
    cycle = scenario(folder, "cycle.yaml", "cycles: 1")
    cli("hil", cycle, "--save-baseline", "times.json")
    cli("hil", cycle, "--baseline", "times.json")
    (folder / "cell.yaml").write_text(demo.read_text().replace("speed: 600", "speed: 200"))
    assert "machine.work takes" in cli("hil", cycle, "--baseline", "times.json", code=1).stdout
    cli("hil", cycle, "--baseline", "times.json", "--slack", 500)


def test_a_device_is_real_only_when_it_is_named(cli, folder, machine):
    machine.registers[1] = 250
    steps = ["run: job.setup", "run: x.move_to, args: { position: 2 }"]
    moves = scenario(folder, "moves.yaml", *steps, "expect: sim.x.position == 2")
    assert "virtual" in cli("hil", moves).stdout
    assert "wire" in cli("hil", "--wire", moves).stdout
    assert machine.requests == 0

    reads = scenario(folder, "reads.yaml", "run: job.measure, results: { level: 25 }")
    assert "mixed" in cli("hil", "--real", "io", moves, reads).stdout
    assert machine.registers[12] == 1
    assert {unit for unit, _, _ in machine.writes} == {1}

    requests = machine.requests
    out = cli("hil", "--real", "x", moves, "--junit", "r.xml", code=1).stdout
    assert "line 5: `expect: sim.x.position == 2` cannot apply to the real `x`" in out
    assert ElementTree.parse(folder / "r.xml").find("testsuite").get("errors") == "1"
    assert machine.requests == requests


CUT = ["run: job.setup", "start: job.cut", "expect: x.position > 0.1, within: 1min"]


def test_a_failed_scenario_leaves_real_devices_safe(cli, folder, machine):
    cut = scenario(folder, "cut.yaml", *CUT, "expect: x.position > 300, within: 0s")
    assert "1 failed, 1 not run" in cli("hil", "--real", "plc", cut, cut, code=1).stdout
    assert_left_safe(machine)


@pytest.mark.parametrize("step", ["cycles: 1", "recover: 1min"])
def test_the_bench_never_clears_a_real_estop_by_itself(cli, folder, machine, step):
    (folder / "cell.yaml").write_text(machine.cell + "estop: { pressed: io.level > 1 }\n")
    machine.registers[1] = 250
    pressed = scenario(folder, "pressed.yaml", "expect: cell.aborted", step)
    assert "own `command` clears" in cli("hil", "--real", "plc", pressed, code=1).stdout
    assert not machine.drive.enabled


def test_real_devices_get_a_copy_of_the_stored_values(cli, folder, machine):
    retained = "variables: { depth: { initial: 1, retain: true } }\n"
    (folder / "cell.yaml").write_text(machine.cell + retained)
    change = "command: set, args: { variable: depth, value: %d }"
    taught = scenario(folder, "taught.yaml", "expect: vars.depth == 7, within: 0s", change % 9)
    assert "`--state`" in cli("hil", "--real", "plc", taught, code=1).stdout
    assert machine.requests == 0
    cli("run", "cell.yaml", "--state", "kept", typed="set depth 7\nquit\n")
    for _unchanged in range(2):
        cli("hil", "--real", "plc", "--state", "kept", taught)


def test_ctrl_c_leaves_real_devices_safe_and_runs_no_more(launch, folder, machine):
    cut = scenario(folder, "cut.yaml", *CUT, "await: job.cut")
    process = launch("hil", "--real", "plc", cut, cut)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.SIGINT)
    assert process.wait(DEADLINE) == 1
    assert_left_safe(machine)
    assert "0 passed, 1 failed, 1 not run" in (folder / "out").read_text()


def test_a_sweeps_failure_is_replayed_from_another_folder(cli, folder, demo):
    only = ["--only", "stall on stage", "--only", "at unload_x.move_to.send in the cycle"]
    assert "1 cases" in cli("sweep", demo, *only).stdout
    assert not (folder / "sweep-failures").exists()
    careless = demo.read_text().replace("stage.x: [4, 40]", "stage.x: [14, 40]")
    (folder / "my cell.yaml").write_text(careless)
    swept = cli("sweep", "my cell.yaml", *only, "--html", "r.html", code=1).stdout
    (replay,) = (folder / "sweep-failures").iterdir()
    failure = swept[swept.index("  line ") : swept.index("\n\n")]
    assert failure in cli("hil", replay, code=1).stdout
    cli("sweep", demo, "--only", "no such case", code=2)


def test_the_soak_script_passes_in_short(repo, uniflow):
    done = subprocess.run(
        [repo / "scripts/soak", "15s", "40"],
        env={**os.environ, "UNIFLOW": str(uniflow)},
        capture_output=True,
        text=True,
        timeout=4 * DEADLINE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\npassed\n") == done.stdout.count("in the last tenth") == 2


@pytest.fixture
def served(launch, folder, demo):
    """`uniflow sim` on the demo, and where each device is."""
    process = launch("sim", demo, "--copy", "served.yaml", stdin=subprocess.PIPE, text=True)
    until(lambda: "serving" in (folder / "out").read_text())
    return process, dict(line.split()[:2] for line in (folder / "out").read_text().splitlines())


def test_served_devices_answer_another_controller(served):
    process, places = served
    host, port = places["io"].split(":")
    assert host == "127.0.0.1"
    with ModbusTcpClient(host, port=int(port)) as plc:

        def reads(address):
            return plc.read_discrete_inputs(address, count=1, device_id=1).bits[0]

        assert reads(1) and not reads(6)
        plc.write_coil(0, True, device_id=1)
        until(lambda: reads(6))
        print("io.door_closed: false", file=process.stdin, flush=True)
        until(lambda: not reads(1))
    with ModbusSerialClient(places["load_x"], baudrate=115200, timeout=5) as rs485:
        assert rs485.read_holding_registers(0x602C, count=2, device_id=1).registers == [0, 0]


def test_a_cell_in_another_process_makes_parts_in_the_served_world(cli, served, folder):
    process, _ = served
    assert 'name: "pick_and_place_served"' in (folder / "served.yaml").read_text()
    cli("run", "served.yaml", "--cycles", 1)
    process.send_signal(signal.SIGINT)
    assert process.wait(DEADLINE) == 0
    assert "1 made" in (folder / "out").read_text()


def test_the_copy_of_a_cell_with_no_name_is_sound_and_leads_elsewhere(cli, launch, machine, folder):
    launch("sim", "cell.yaml", "--copy", "copy.yaml")
    until(lambda: "serving" in (folder / "out").read_text())
    assert "cell_served" in cli("describe", "copy.yaml").stdout
    cli("probe", "copy.yaml")
    assert machine.requests == 0
    cli("sim", "cell.yaml", "--copy", "cell.yaml", code=2)


def test_a_violation_in_the_served_world_is_printed_and_fails(served, folder):
    process, _ = served
    print("{ load_x.position: 200, unload_x.position: 200 }", file=process.stdin, flush=True)
    until(lambda: "met in zone `b`" in (folder / "err").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(DEADLINE) == 1


def test_a_bus_is_served_on_a_serial_port_that_is_given(launch, folder, demo):
    ends = [f"pty,raw,echo=0,link={folder / name}" for name in ["near", "far"]]
    with subprocess.Popen(["socat", *ends]) as cable:
        try:
            until(lambda: (folder / "near").exists() and (folder / "far").exists())
            launch("sim", demo, "--at", f"left={folder / 'near'}")
            until(lambda: "serving" in (folder / "out").read_text())
            with ModbusSerialClient(str(folder / "far"), baudrate=115200, timeout=5) as rs485:
                assert rs485.read_holding_registers(1, count=1, device_id=2).registers == [10000]
        finally:
            cable.terminate()
