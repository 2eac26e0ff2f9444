"""Fixtures for the tests of the `uniflow` command."""

import os
import subprocess

import pytest
from cli.machine import Machine
from waiting import DEADLINE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, uniflow):
    """Each test works in an empty folder, with `uniflow` on its path."""
    monkeypatch.setenv("PATH", f"{uniflow.absolute().parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli():
    """Runs `uniflow` to its end, and checks its exit code."""

    def run(*args, code=0, typed=""):
        command = ["uniflow", *map(str, args)]
        done = subprocess.run(
            command, input=typed, capture_output=True, text=True, timeout=DEADLINE
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def launch(folder):
    """Starts `uniflow`. Unless told otherwise, it writes to the files `out` and `err`."""
    started = []

    def start(*args, **options):
        with open(folder / "out", "w") as out, open(folder / "err", "w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **options}
            started.append(subprocess.Popen(["uniflow", *map(str, args)], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def machine(folder):
    """Devices on a pymodbus server, with their cell file as `cell.yaml`."""
    machine = Machine()
    (folder / "cell.yaml").write_text(machine.cell)
    yield machine
    machine.close()


@pytest.fixture
def cells(repo):
    """The folder of the shipped cells."""
    return repo / "config/cells"
