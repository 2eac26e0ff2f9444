"""Fixtures for the tests of the `uniflow` command."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest
from cli.helpers import backstops
from cli.machine import Machine
from cli.relay import Relay
from waiting import DEADLINE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, uniflow):
    """Each test works in an empty folder, with `uniflow` on its path."""
    monkeypatch.setenv("PATH", f"{uniflow.absolute().parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    # One that is still trying must not find another test's server on the same port.
    for pid in backstops():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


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
def relay(folder, machine):
    """A cable to the machine that can be cut, with a cell file that uses it as `relayed.yaml`."""
    relay = Relay(machine.address)
    (folder / "relayed.yaml").write_text(machine.cell.replace(machine.address, relay.address))
    yield relay
    relay.close()


@pytest.fixture
def cells(repo):
    """The folder of the shipped cells."""
    return repo / "config/cells"
