"""The live table, as a terminal emulator shows it."""

import os
import shutil
import signal
import subprocess
import tempfile

import pytest
from cli.helpers import assert_left_safe, is_cutting
from waiting import until


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, socket):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", "100", "-y", "24", "bash --norc")

    def tmux(self, *args):
        command = ["tmux", "-f", os.devnull, "-S", self.socket, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\r")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts):
        until(lambda: all(text in self.screen() for text in texts), self.screen)

    def run(self, args):
        """Runs a cell, and notes its process id, its exit code and the terminal's modes."""
        run = f"sh -c 'echo $$ >pid; exec uniflow run {args}'"
        self.type(f"stty -g >before; {run}; code=$?; stty -g >after; echo exit $code")

    def assert_restored(self, folder, code):
        self.shows(f"exit {code}")
        assert (folder / "before").read_text() == (folder / "after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


def one_task(step):
    return f"sequences: {{ s: {{ tasks: {{ t: {{ steps: [{step}] }} }} }} }}"


@pytest.fixture
def terminal():
    assert shutil.which("tmux"), "these tests need tmux"
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as home:
        terminal = Terminal(f"{home}/tmux")
        yield terminal
        subprocess.run(["tmux", "-S", terminal.socket, "kill-server"], capture_output=True)


def test_the_table_follows_what_is_typed(terminal, machine, folder):
    terminal.run("cell.yaml")
    terminal.shows("STOPPED", "WAITS FOR", "x is up")
    terminal.type("describe x")
    terminal.shows("signal x.faulted")
    assert "task x.enable" not in terminal.screen()
    terminal.tmux("send-keys", *["PageUp"] * 10)
    terminal.shows("task x.enable")
    terminal.type("job.measure")
    terminal.shows("alarm (timeout, first, can be reset) job.measure.fill")
    terminal.type("job.setup")
    terminal.shows("job.setup done")
    terminal.type("job.cut")
    terminal.shows("cut: feed", "x.position to reach 400")
    until(lambda: is_cutting(machine))
    terminal.type("abort")
    terminal.shows("ABORTED")
    assert_left_safe(machine)
    terminal.type("quit")
    terminal.assert_restored(folder, 0)


def test_an_axis_jogs_only_while_its_key_repeats(terminal, machine):
    drive = machine.drive
    terminal.run("cell.yaml")
    terminal.shows("x is up")
    terminal.type("job.setup")
    terminal.shows("job.setup done")
    terminal.type("jog x 10")
    terminal.shows("to jog x at 10")
    assert drive.targets == []
    until(lambda: terminal.tmux("send-keys", "Right") or drive.pulses > 12 * 500)
    terminal.shows("x    idle")
    until(lambda: not drive.moving)
    furthest = drive.pulses
    assert furthest < 100 * 500
    until(lambda: terminal.tmux("send-keys", "Left") or drive.pulses < furthest)

    terminal.type("get x.homed")
    terminal.shows("x.homed = true", "x    idle")
    targets = len(drive.targets)
    terminal.tmux("send-keys", "Right", "Right")
    terminal.type("get x.moving")
    terminal.shows("x.moving = false")
    assert len(drive.targets) == targets


def test_a_question_is_shown_until_it_is_answered(terminal, folder):
    step = "{ ask: 'Go on?', timeout: never, choices: { go: [], give_up: [{ fail: Gave up }] } }"
    (folder / "ask.yaml").write_text(one_task(step))
    terminal.run("ask.yaml")
    terminal.shows("STOPPED")
    terminal.type("s.t")
    terminal.shows("from s: Go on? (answer go | give_up)")
    terminal.type("answer go")
    terminal.shows("s.t done")
    until(lambda: "(answer go" not in terminal.screen(), terminal.screen)


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM"])
def test_the_machine_and_the_terminal_are_left_in_order(terminal, machine, folder, ending):
    terminal.run("cell.yaml --cycles 1")
    terminal.shows("EXECUTE")
    until(lambda: is_cutting(machine))
    if ending == "Ctrl-C":
        terminal.tmux("send-keys", "C-c")
    else:
        os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
    terminal.assert_restored(folder, 1)
    terminal.shows("Cycles: 0", "before the work was done")
    assert_left_safe(machine)


def test_closing_the_terminal_stops_the_machine_and_the_process(terminal, machine, folder):
    terminal.run("cell.yaml --cycles 1")
    until(lambda: is_cutting(machine))
    pid = (folder / "pid").read_text().strip()
    terminal.tmux("kill-server")

    def has_ended():
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
        return state.stdout[:1] in ("", "Z")

    until(has_ended)
    assert_left_safe(machine)


def test_a_background_job_is_not_frozen_by_its_terminal(terminal, machine):
    terminal.type("stty tostop; uniflow run cell.yaml --cycles 1 &")
    until(lambda: is_cutting(machine), terminal.screen)
    terminal.type("kill %1")
    terminal.shows("ended by SIGTERM")
    assert_left_safe(machine)


def test_a_files_text_cannot_command_the_terminal(terminal, folder):
    step = r'{ fail: "a\e]2;stolen\ab" }'
    (folder / "odd.yaml").write_text(one_task(step))
    terminal.run("odd.yaml")
    terminal.shows("STOPPED")
    terminal.type("s.t")
    terminal.shows("s.t failed", "alarm (failed")
    terminal.type("quit")
    terminal.assert_restored(folder, 0)
    assert "stolen" not in terminal.tmux("display", "-p", "#{pane_title}")
