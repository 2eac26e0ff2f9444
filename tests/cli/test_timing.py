"""Real-time priority, a CPU of its own and locked memory."""

import os
import resource
import subprocess
from pathlib import Path

import pytest
from cli.helpers import assert_left_safe, is_cutting
from waiting import DEADLINE, until

CPU = max(os.sched_getaffinity(0))
privileged = pytest.mark.skipif(
    subprocess.run(["chrt", "-f", "21", "true"], capture_output=True).returncode != 0
    or os.geteuid() != 0,
    reason="it needs root, with real-time priority",
)


def threads(process):
    """The policy, priority and CPUs of each thread, by its name."""
    found = {}
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        id = int(task.name)
        found[(task / "comm").read_text().strip()] = (
            os.sched_getscheduler(id),
            os.sched_getparam(id).sched_priority,
            os.sched_getaffinity(id),
        )
    return found


@privileged
def test_the_links_and_the_watchdog_outrank_the_pump(launch, machine):
    options = ["--priority", 20, "--cpu", CPU, "--lock-memory", "--spin", "100us"]
    process = launch("run", "cell.yaml", "--cycles", 1, *options)
    until(lambda: is_cutting(machine))

    found = threads(process)
    assert found["pump"] == (os.SCHED_FIFO, 20, {CPU})
    assert found["uniflow-tcp"] == found["watchdog"] == (os.SCHED_FIFO, 21, {CPU})
    ordinary = (os.SCHED_OTHER, 0, os.sched_getaffinity(0))
    assert found["log"] == found["jobs"] == found["signals"] == ordinary
    status = Path(f"/proc/{process.pid}/status").read_text().split()
    assert int(status[status.index("VmLck:") + 1]) > 0

    process.terminate()
    process.wait(DEADLINE)
    assert_left_safe(machine)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--priority", "20"], "real-time priority was refused; allow at least 21"),
        (["--priority", "0"], "a priority is from 1 to 98, not 0"),
        (["--priority", "99"], "a priority is from 1 to 98, not 99"),
        (["--lock-memory"], "locking memory was refused"),
        (["--cpu", "1023"], "CPU 1023 does not exist"),
        (["--cpu", "99999"], "CPU 99999 does not exist"),
    ],
)
def test_nothing_moves_when_the_system_refuses(machine, options, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

    drop = ["setpriv", "--bounding-set", "-sys_nice,-ipc_lock"] if os.geteuid() == 0 else []
    command = [*drop, "uniflow", "run", "cell.yaml", "--cycles", "1", *options]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=DEADLINE, preexec_fn=limit
    )
    assert done.returncode == (1 if "refused" in words else 2)
    assert words in done.stderr
    assert machine.drive.targets == []
