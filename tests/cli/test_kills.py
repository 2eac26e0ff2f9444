"""SIGKILL, and what a disk can do to a store, against the real process."""

import json
import random
import resource
import signal
import subprocess
import time

import pytest
from waiting import DEADLINE

CELL = """
variables:
  serial: { initial: 0, retain: true }
  mark: { initial: 0, retain: true }
recipes: { even: { number: 2 }, odd: { number: 1 } }
recipe: even
sequences:
  line:
    tasks:
      make:
        results: { serial: int }
        steps:
          - record: { serial: "${vars.serial + 1}", filler: "${vars.mark}" }
            set: { vars.serial: vars.serial + 1 }
            count: good
          - return: { serial: vars.serial }
"""
RUN = ["run", "cell.yaml", "--state", "state", "--quiet", "--log", "off"]
NAMES = ["vars.serial", "cell.good", "vars.mark", "recipe.name"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture(autouse=True)
def cell(folder):
    (folder / "cell.yaml").write_text(CELL)


def stored(cli):
    """What a new process finds, once that is known to agree with the records."""
    lines = cli(*RUN, typed="".join(f"get {name}\n" for name in NAMES) + "quit\n").stdout
    serial, good, mark, recipe = (json.loads(line.split(" = ")[1]) for line in lines.splitlines())
    lines = cli("records", "--state", "state", "--format", "jsonl").stdout.splitlines()
    records = [json.loads(line) for line in lines]

    def of(kind, field):
        return [record["fields"][field] for record in records if record["kind"] == kind]

    assert of("record", "serial") == list(range(1, serial + 1))
    assert good == serial
    assert [0, *of("correction", "value")][-1] == mark
    assert ["even", *of("recipe", "value")][-1] == recipe
    return {"serial": serial, "mark": mark, "recipes": len(of("recipe", "value"))}


def test_nothing_that_was_acknowledged_is_lost_in_100_kills(cli, launch):
    chance = random.Random(9)
    before = {"serial": 0, "mark": 0, "recipes": 0}
    for kill in range(100):
        marks = range(before["mark"] + 1, before["mark"] + 200)
        script = (f"line.make\nset mark {n}\nrecipe {['even', 'odd'][n % 2]}\n" for n in marks)
        process = launch(*RUN, **PIPES)
        process.stdin.write("".join(script))
        process.stdin.flush()
        # Every fifth kill falls in the start-up, and the others some way into the work.
        heard = [process.stdout.readline() for _ in range(chance.randint(1, 9) if kill % 5 else 0)]
        time.sleep(chance.uniform(0, 0.03))
        process.kill()
        heard += process.stdout.readlines()
        assert process.wait() == -signal.SIGKILL, heard
        process.stdout.close()

        acknowledged = {
            "serial": sum(line.startswith("line.make done") for line in heard),
            "mark": heard.count("set: ok\n"),
            "recipes": heard.count("recipe: ok\n"),
        }
        assert sum(acknowledged.values()) == len(heard), heard
        after = stored(cli)
        for name, count in acknowledged.items():
            assert after[name] >= before[name] + count, f"kill {kill} lost a {name}: {heard}"
        before = after
    assert before["serial"] >= 80


def test_a_second_process_is_refused_while_the_records_can_be_read(cli, launch):
    first = launch(*RUN, **PIPES)
    print("line.make", file=first.stdin, flush=True)
    assert first.stdout.readline().startswith("line.make done")
    assert "in use by process" in cli(*RUN, code=1).stderr
    assert len(cli("records", "--state", "state").stdout.splitlines()) == 2


def test_a_damaged_store_is_refused_and_left_as_it_is(cli, folder):
    cli(*RUN, typed="line.make\nquit\n")
    store = folder / "state/cell.sqlite"
    damaged = store.read_bytes()[:5000]
    store.write_bytes(damaged)
    assert "cell.sqlite: the store is damaged" in cli(*RUN, code=1).stderr
    assert store.read_bytes() == damaged


def test_a_disk_that_takes_no_more_fails_the_step_and_loses_nothing(cli, launch):
    def block_the_signal():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])

    process = launch(*RUN, **PIPES, stderr=subprocess.STDOUT, preexec_fn=block_the_signal)

    def make(most_bytes):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (most_bytes, resource.RLIM_INFINITY))
        print("try line.make", file=process.stdin, flush=True)
        return process.stdout.readline()

    print("get vars.serial", file=process.stdin, flush=True)
    process.stdout.readline()
    assert make(resource.RLIM_INFINITY).startswith("line.make done")
    assert "could not be stored" in make(1000)
    assert make(resource.RLIM_INFINITY).startswith("line.make done")
    process.kill()
    process.wait(DEADLINE)
    assert stored(cli)["serial"] == 3


def test_editing_the_cell_file_loses_no_value(cli, folder):
    cli(*RUN, typed="set mark 7\nquit\n")
    (folder / "cell.yaml").write_text(CELL.replace("mark", "other"))
    cli(*RUN, typed="set other 1\nquit\n")
    (folder / "cell.yaml").write_text(CELL)
    assert cli(*RUN, typed="get vars.mark\nquit\n").stdout == "vars.mark = 7\n"
