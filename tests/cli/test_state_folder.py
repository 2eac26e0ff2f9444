"""Each real cell finds its own store, and no other's."""

import re
import shutil

import pytest

CELL = """
buses: { plc: { modbus_tcp: { address: "ADDRESS" }, timeout: 2s } }
devices:
  io: { driver: modbus_io, bus: plc, signals: { out: { holding_register: REGISTER, safe: keep } } }
variables: { force: { initial: 5, retain: true } }
"""
PLAIN = "sequences: { line: { tasks: { make: { steps: [{ count: good }] } } } }"


@pytest.fixture
def write(folder, machine):
    def write(name, register):
        (folder / name).parent.mkdir(exist_ok=True)
        text = CELL.replace("ADDRESS", machine.address).replace("REGISTER", str(register))
        (folder / name).write_text(text)
        return name

    return write


def force(cli, *args):
    return int(cli("run", *args, "--quiet", typed="get force\nquit\n").stdout.split(" = ")[1])


def test_two_files_of_one_name_have_a_store_each(cli, write):
    left, right = write("left/cell.yaml", 10), write("right/cell.yaml", 11)
    cli("run", left, typed="set force 60\nquit\n")
    assert force(cli, right) == 5
    cli("run", right, typed="set force 7\nquit\n")
    assert [force(cli, left), force(cli, right)] == [60, 7]
    for cell, value in [(left, 60), (right, 7)]:
        (record,) = cli("records", cell, "--format", "jsonl").stdout.splitlines()
        assert f'"value":{value}' in record


def test_the_bench_copies_the_right_one(cli, write, folder):
    cli("run", write("left/cell.yaml", 10), typed="set force 60\nquit\n")
    cli("run", write("right/cell.yaml", 11), typed="set force 7\nquit\n")
    cli("run", "left/cell.yaml", typed="set force 61\nquit\n")
    (folder / "s.yaml").write_text("cell: right/cell.yaml\nsteps: [{ expect: vars.force == 7 }]")
    cli("hil", "--real", "io", "s.yaml")


def test_a_store_follows_its_file_through_an_edit_and_a_move(cli, write, folder):
    cli("run", write("old/cell.yaml", 10), typed="set force 60\nquit\n")
    assert force(cli, write("old/cell.yaml", 11)) == 60
    (folder / "old").rename("new")
    assert force(cli, "new/cell.yaml") == 60


@pytest.mark.parametrize(("answer", "found"), [(0, 60), (1, 5)])
def test_a_copy_is_refused_until_a_person_says_whose_the_store_is(cli, write, answer, found):
    cli("run", write("left/cell.yaml", 10), typed="set force 60\nquit\n")
    copy = write("right/cell.yaml", 10)
    said = cli("run", copy, typed="quit\n", code=2).stderr
    assert "left/cell.yaml" in said and "left/cell.yaml" in cli("records", copy, code=2).stderr
    assert force(cli, copy, "--state", re.findall("`--state (.*?)`", said)[answer]) == found
    assert force(cli, copy) == found


def test_a_store_of_the_first_release_is_found(cli, write, folder, repo):
    shutil.copytree(repo / "cell/store/tests/samples/format-1", folder / "state/uniflow/cell")
    (folder / "cell.yaml").write_text(PLAIN)
    cli("run", "cell.yaml", typed="quit\n", code=2)
    cell = write("left/cell.yaml", 10)
    records = cli("records", cell).stdout
    assert "is now this cell's" in cli("run", cell, typed="quit\n").stderr
    assert cli("records", cell).stdout.startswith(records) and len(records.splitlines()) > 1
    # It may just as well have been this one's.
    cli("run", write("right/cell.yaml", 11), typed="quit\n", code=2)


def test_any_real_cell_keeps_its_counts_and_its_speed_override(cli, folder):
    (folder / "plain.yaml").write_text(PLAIN)
    cli("run", "plain.yaml", typed="speed 10\nline.make\nquit\n")
    said = cli("run", "plain.yaml", "--quiet", typed="get cell.speed\nget cell.good\nquit\n").stdout
    assert said == "cell.speed = 10\ncell.good = 1\n"


def test_with_no_place_for_a_store_only_a_cell_that_declares_nothing_to_keep_runs(
    cli, write, folder, monkeypatch
):
    (folder / "plain.yaml").write_text(PLAIN)
    # Not even root can make a folder in a file.
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "plain.yaml"))
    assert "will be forgotten" in cli("run", "plain.yaml", "--task", "line.make").stderr
    cli("run", "plain.yaml", "--state", "plain.yaml", "--task", "line.make", code=1)
    cli("run", write("left/cell.yaml", 10), typed="quit\n", code=1)
    (folder / "plain.yaml").write_text(PLAIN.replace("count: good", "record: { n: 1 }"))
    cli("run", "plain.yaml", "--task", "line.make", code=1)
