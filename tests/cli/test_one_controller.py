"""A second controller is refused if it would drive the same outputs, and only then."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from cli.helpers import is_cutting
from waiting import DEADLINE, until


@pytest.fixture
def first(launch, machine):
    process = launch("run", "cell.yaml", "--cycles", 1)
    until(lambda: is_cutting(machine))
    return process


def other(folder, address, device):
    (folder / "other.yaml").write_text(f"""
buses: {{ net: {{ modbus_tcp: {{ address: "{address}" }}, timeout: 2s }} }}
devices:
  it: {{ bus: net, {device} }}
""")
    return folder / "other.yaml"


def io(signal, unit=1):
    return f"driver: modbus_io, unit: {unit}, signals: {{ s: {{ {signal} }} }}"


def test_the_same_file_is_refused_and_the_holder_is_named(cli, first, machine):
    writes = len(machine.writes)
    said = cli("run", "cell.yaml", typed="quit\n", code=1).stderr
    assert f"already driven by the cell `cell` from cell.yaml, process {first.pid} of user" in said
    assert len(machine.writes) == writes and machine.drive.moving


@pytest.mark.parametrize(
    ("device", "shared"),
    [
        (io("holding_register: 10, safe: 0"), "holding register 10 of unit 1"),
        (io("holding_register: 9, type: u32, safe: keep"), "holding register 10 of unit 1"),
        (io("holding_register: 11, bit: 3, safe: false"), "holding register 11 of unit 1"),
        (io("holding_register: 12, heartbeat: 1s"), "holding register 12 of unit 1"),
        (io("holding_register: 0, safe: 0", unit=2), "unit 2"),
    ],
)
def test_another_file_is_refused_under_another_name_for_the_server(
    cli, first, machine, folder, device, shared
):
    address = machine.address.replace("127.0.0.1", "localhost")
    said = cli("run", other(folder, address, device), typed="quit\n", code=1).stderr
    assert f"{shared} at {address} is already driven" in said
    assert not (folder / "state/uniflow/other").exists()


@pytest.mark.parametrize(
    "device",
    [io("holding_register: 13, safe: 0"), io("holding_register: 10"), io("holding_register: 1", 2)],
)
def test_other_outputs_and_readers_run_beside_it(cli, first, machine, folder, device):
    cli("run", other(folder, machine.address, device), typed="quit\n")
    assert machine.drive.moving and machine.registers[10] == 1


def test_the_bench_is_refused(cli, first, folder):
    (folder / "s.yaml").write_text("cell: cell.yaml\nsteps: [{ run: x.enable }]")
    (folder / "empty").mkdir()
    for state in [[], ["--state", "empty"]]:
        assert f"process {first.pid}" in cli("hil", "--real", "x", *state, "s.yaml", code=1).stdout


def test_a_simulation_runs_beside_it(cli, first):
    cli("run", "cell.yaml", "--sim", "--task", "x.enable")


def test_a_frozen_holder_still_holds(cli, first):
    first.send_signal(signal.SIGSTOP)
    said = cli("run", "cell.yaml", "--state", "own", typed="quit\n", code=1).stderr
    assert f"does not answer, process {first.pid} " in said


def test_the_claim_goes_with_its_process(cli, first):
    first.kill()
    first.wait()
    cli("run", "cell.yaml", "--task", "x.enable")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_is_refused(first, machine, uniflow):
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o755)
        cell = other(Path(shared), machine.address, io("holding_register: 10, safe: 0"))
        command = [shutil.copy(uniflow, shared), "run", cell]
        done = subprocess.run(
            command, user=65534, cwd=shared, input=b"quit\n", capture_output=True, timeout=DEADLINE
        )
    assert done.returncode == 1
    assert f"process {first.pid} of user root" in done.stderr.decode()


def test_a_serial_port_is_one_under_any_link(cli, launch, folder):
    near, far = os.openpty()
    (folder / "by-id").symlink_to(os.ttyname(far))
    for unit, port in [(1, os.ttyname(far)), (2, folder / "by-id")]:
        (folder / f"{unit}.yaml").write_text(f"""
buses: {{ rs485: {{ modbus_rtu: {{ port: {port}, baud: 9600 }} }} }}
devices:
  io: {{ bus: rs485, {io("coil: 0", unit)} }}
""")
    launch("run", "1.yaml")
    os.read(near, 1)
    assert "by-id is already driven" in cli("run", "2.yaml", typed="quit\n", code=1).stderr
    os.close(near)
    os.close(far)
