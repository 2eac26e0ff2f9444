"""When the controller dies in mid-move, its backstop stops the devices and sets the safe states."""

import os
import resource
import select
import shutil
import signal
import subprocess
import time
import tty

import pytest
from cli.helpers import assert_left_safe, backstops, is_cutting
from waiting import DEADLINE, until

CUT = ["run", "cell.yaml", "--cycles", 1]
RELAYED = ["run", "relayed.yaml", "--cycles", 1]


def becomes_safe(machine):
    until(lambda: not backstops())
    assert_left_safe(machine)


def no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize("name", ["SIGKILL", "SIGABRT"])
def test_the_machine_is_safe_within_half_a_second(launch, machine, folder, name):
    process = launch(*CUT, preexec_fn=no_core)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.Signals[name])
    died = time.monotonic()
    until(lambda: (not machine.drive.moving and machine.registers[10] == 0) or not backstops())
    assert time.monotonic() - died < 0.5
    becomes_safe(machine)
    assert "cell-backstop: stopped and safe: io, x" in (folder / "err").read_text()


def test_with_both_killed_the_drive_goes_on_until_uniflow_safe(cli, launch, machine):
    """This also shows that the other tests' stop is not the test drive's own."""
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    process.send_signal(signal.SIGSTOP)
    os.kill(*backstops(), signal.SIGKILL)
    process.kill()
    process.wait()
    assert machine.drive.moving and machine.registers[10] == 1
    assert cli("safe", "cell.yaml").stdout == "io: stopped and safe\nx: stopped and safe\n"
    assert_left_safe(machine)


def test_it_outlives_its_process_group_and_the_signals_of_a_service_manager(launch, machine):
    process = launch(*CUT, start_new_session=True)
    until(lambda: is_cutting(machine))
    (backstop,) = backstops()
    # A frozen controller cannot replace it.
    process.send_signal(signal.SIGSTOP)
    for name in ["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGTSTP"]:
        os.kill(backstop, signal.Signals[name])
    os.killpg(process.pid, signal.SIGKILL)
    becomes_safe(machine)


def test_it_is_replaced_and_needs_neither_the_cell_file_nor_the_program_s(
    launch, machine, folder, uniflow
):
    program = shutil.copy(uniflow, folder / "program")
    process = launch(*CUT, executable=program)
    until(lambda: is_cutting(machine))
    os.remove(program)
    (folder / "cell.yaml").write_text("half an edit: [")
    (first,) = backstops()
    os.kill(first, signal.SIGKILL)
    until(lambda: "the backstop is gone" in (folder / "err").read_text())
    until(lambda: [pid for pid in backstops() if os.readlink(f"/proc/{pid}/cwd") == "/"])
    process.kill()
    becomes_safe(machine)


def test_the_bench_has_one_for_its_real_devices(launch, machine, folder):
    steps = "[{ run: job.setup }, { start: job.cut }, { await: job.cut }]"
    (folder / "cut.yaml").write_text(f"cell: cell.yaml\nsteps: {steps}")
    process = launch("hil", "--real", "x", "cut.yaml")
    until(lambda: is_cutting(machine))
    process.kill()
    until(lambda: not backstops())
    assert not machine.drive.moving
    assert {unit for unit, _, _ in machine.writes} == {2}


def test_it_gets_the_serial_port_and_switches_an_instrument_off(launch, folder):
    near, far = os.openpty()
    tty.setraw(far)
    (folder / "psu.yaml").write_text(f"""
buses: {{ usb: {{ serial: {{ port: {os.ttyname(far)}, baud: 9600 }} }} }}
devices:
  psu:
    driver: serial_line
    bus: usb
    outputs: {{ power: {{ on: OUTP ON, off: OUTP OFF, safe: false }} }}
sequences:
  test: {{ tasks: {{ burn: {{ steps: [{{ set: {{ psu.power: true }} }}, {{ delay: 1h }}] }} }} }}
""")

    def hear(request):
        heard = b""
        while request not in heard:
            assert select.select([near], [], [], DEADLINE)[0]
            heard += os.read(near, 1)

    process = launch("run", "psu.yaml", "--task", "test.burn")
    hear(b"OUTP ON")
    process.kill()
    hear(b"OUTP OFF")
    until(lambda: not backstops())
    os.close(near)
    os.close(far)


def test_a_child_that_holds_the_controller_s_pipe_does_not_hide_its_death(launch, machine):
    process = launch(*CUT)
    until(lambda: is_cutting(machine))
    with open(f"/proc/{backstops()[0]}/fd/0", "w"):
        process.kill()
        becomes_safe(machine)


def test_a_simulated_cell_has_none(launch, machine, folder):
    launch(*CUT, "--sim")
    until(lambda: "feed" in (folder / "out").read_text())
    assert not backstops()


def test_a_clean_exit_leaves_none_and_nothing_more_is_written(cli, machine, relay):
    cli("run", "relayed.yaml", "--task", "x.enable")
    assert not backstops()
    assert relay.callers == 1


def test_output_that_nobody_reads_does_not_hold_it_up(launch, machine):
    unread, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    process = launch(*CUT, stdout=full, stderr=full)
    until(lambda: is_cutting(machine))
    process.kill()
    becomes_safe(machine)
    os.close(unread)
    os.close(full)


def test_it_keeps_trying_a_device_that_is_down_and_holds_no_pipe_meanwhile(launch, machine, relay):
    inherited, held = os.pipe()
    process = launch(*RELAYED, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pass_fds=[held])
    os.close(held)
    until(lambda: is_cutting(machine))
    relay.cut()
    process.kill()
    said = process.communicate(timeout=DEADLINE)[1].decode()
    assert "trying for 60s: `x` did not confirm" in said
    assert os.read(inherited, 1) == b""
    os.close(inherited)
    assert backstops() and machine.drive.moving
    relay.mend()
    becomes_safe(machine)


def test_it_takes_on_what_an_orderly_end_left_unconfirmed(launch, machine, relay):
    process = launch(*RELAYED)
    until(lambda: is_cutting(machine))
    relay.cut()
    process.terminate()
    assert process.wait(DEADLINE) == 1
    assert machine.drive.moving
    relay.mend()
    becomes_safe(machine)


def killed_while_cut_off(launch, machine, relay):
    process = launch(*RELAYED)
    until(lambda: is_cutting(machine))
    (backstop,) = backstops()
    relay.cut()
    process.kill()
    process.wait()
    return backstop


def test_it_gives_way_to_a_new_controller(launch, machine, relay, folder):
    old = killed_while_cut_off(launch, machine, relay)
    began = time.monotonic()
    launch("run", "relayed.yaml")
    until(lambda: "device_down" in (folder / "err").read_text())
    assert time.monotonic() - began < 10
    assert old not in backstops()


def test_it_keeps_the_devices_that_a_new_controller_does_not_drive(launch, machine, relay, folder):
    old = killed_while_cut_off(launch, machine, relay)
    (folder / "other.yaml").write_text(f"""
buses: {{ plc: {{ modbus_tcp: {{ address: "{relay.address}" }} }} }}
devices:
  io: {{ driver: modbus_io, bus: plc, signals: {{ s: {{ holding_register: 10, safe: keep }} }} }}
""")
    launch("run", "other.yaml")
    until(lambda: "device_down" in (folder / "err").read_text())
    relay.mend()
    until(lambda: old not in backstops())
    assert not machine.drive.moving
    assert machine.registers[10] == 1


def test_a_controller_that_fails_to_start_leaves_it_at_work(cli, launch, machine, relay):
    killed_while_cut_off(launch, machine, relay)
    cli("run", "relayed.yaml", "--state", "cell.yaml", code=1)
    relay.mend()
    becomes_safe(machine)


def test_the_manual_s_service_is_one_that_systemd_takes(repo, folder):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    page = (repo / "docs/deploying.md").read_text()
    unit = folder / "uniflow.service"
    unit.write_text(page.split("```ini\n")[1].split("```")[0])
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert "uniflow.service" not in done.stderr
