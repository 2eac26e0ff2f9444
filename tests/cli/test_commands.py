"""A cell that is given no work: its buttons, and piped commands."""

import subprocess

import pytest
from cli.helpers import assert_left_safe, is_cutting
from waiting import DEADLINE, until


def test_nothing_is_written_until_a_button_is_pressed(launch, machine, folder):
    process = launch("run", "cell.yaml")
    until(lambda: "no more commands" in (folder / "err").read_text() and machine.requests > 50)
    assert machine.writes == []

    machine.registers[0] = 1
    until(lambda: "the cell is idle" in (folder / "err").read_text())
    machine.registers[0], requests = 0, machine.requests
    until(lambda: machine.requests > requests + 20)
    machine.registers[0] = 1
    until(lambda: is_cutting(machine))
    process.terminate()
    assert process.wait(DEADLINE) == 0
    assert_left_safe(machine)


def test_a_sequence_is_stepped_through(cli, machine):
    machine.registers[1] = 300
    script = """
        breakpoint job copy   # Before the write.
        job.measure &
        wait paused
        get io.copy
        step job
        wait paused
        get io.copy
        continue job
        wait job
        quit
    """
    lines = cli("run", "cell.yaml", "--quiet", typed=script).stdout.splitlines()
    seen = [line.split(" for ")[0] for line in lines if "paused" in line or "=" in line]
    assert seen == [
        "job.measure: copy, paused",
        "io.copy = 0",
        "job.measure: report, paused",
        "io.copy = 1",
    ]


def test_why_follows_a_wait_down_to_the_axis(launch, machine, folder):
    process = launch("run", "cell.yaml", "--quiet", stdin=subprocess.PIPE, text=True)
    print("job.setup\njob.cut &", file=process.stdin, flush=True)
    until(lambda: is_cutting(machine))
    process.communicate("why job\nquit\n", DEADLINE)
    out = (folder / "out").read_text()
    assert "job.cut: feed, running" in out and "x.position to reach 400" in out
    assert process.returncode == 0
    assert_left_safe(machine)


def test_an_aborted_cell_is_recovered(cli, cells):
    script = """
        reset
        wait idle
        start
        wait execute
        simulate io.estop_ok false
        wait aborted
        try clear
        acknowledge
        status
        simulate io.estop_ok true
        wait io.estop_ok
        clear
        wait stopped
        program.setup
        program.pump_on
        status
        quit
    """
    out = cli("run", cells / "filling.yaml", "--sim", "--quiet", typed=script).stdout
    before, after = out.split("clear: ok")
    assert "error: " in before and "alarm (estop, first, acknowledged)" in before
    assert "program.pump_on done" in after and "alarm" not in after


def test_a_posted_event_reaches_its_step(cli, folder):
    steps = "[{ event: order, into: got, timeout: 60s }, { return: { size: got.size } }]"
    task = f"{{ results: {{ size: int }}, steps: {steps} }}"
    (folder / "shop.yaml").write_text(f"sequences: {{ shop: {{ tasks: {{ serve: {task} }} }} }}")
    script = "shop.serve &\npost order size: 7\nwait shop\nquit\n"
    assert "shop.serve done: {size: 7}" in cli("run", "shop.yaml", typed=script).stdout


def test_what_is_set_is_found_again_in_the_state_folder(cli, machine, folder):
    variables = 'variables: { codes: { initial: [""], retain: true } }'
    (folder / "cell.yaml").write_text(machine.cell + variables)
    run = ["run", "cell.yaml", "--state"]
    cli(*run, "kept", typed="set codes [A 1, b]\nspeed 12.5\nquit\n")
    out = cli(*run, "kept", typed="get codes\nstatus\nquit\n").stdout
    assert 'vars.codes = ["A 1", "b"]' in out and "speed 12.5%" in out
    assert 'vars.codes = [""]' in cli(*run, "other", typed="get codes\nquit\n").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("job.measure", "timeout"),
        ("job.measure &\nwait job", "timeout"),
        ("rest", "did you mean `reset`"),
        ("start", "not allowed while the cell is stopped"),
        ("reset now", 'does not take "now"'),
        ("simulate io.button 1", "needs --sim"),
        ("x" * 70_000, "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_script_ends_at_its_first_failure(cli, machine, line, cause):
    last = cli("run", "cell.yaml", typed=f"{line}\nx.enable\nquit\n", code=1).stderr.splitlines()[
        -1
    ]
    assert "of the commands" in last and cause in last
    assert not machine.drive.enabled


def test_nothing_after_quit_is_started(cli, machine):
    cli("run", "cell.yaml", typed="quit\nx.enable\n")
    assert not machine.drive.enabled


def test_a_script_saved_on_windows_is_the_same_script(cli, machine):
    cli("run", "cell.yaml", typed="\ufeffjob.setup\r\n\r\nx.move_to position: 1\r\nQUIT")
    assert machine.drive.targets == [1]


def test_a_run_that_was_given_its_work_leaves_piped_input_alone(cli, machine):
    machine.registers[1] = 300
    cli("run", "cell.yaml", "--task", "job.measure", "--cycles", 5, typed="x.enable\n")
    assert not machine.drive.enabled
