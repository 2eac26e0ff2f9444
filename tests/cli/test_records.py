"""`uniflow records`"""

import csv
import hashlib
import io
import json
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

CELL = """
name: bench
sequences:
  line:
    tasks:
      note:
        args: { code: any }
        steps: [{ record: { code: "${code}", time: 1.5 } }]
"""

# What a spreadsheet must be given to show each of them as it is.
CODES = {
    "0012345678901234567": '="0012345678901234567"',
    "1E5": '="1E5"',
    "=cmd": '="=cmd"',
    "-2+3": '="-2+3"',
    "MAR1": '="MAR1"',
    "True": '="True"',
    'a,"b"': '="a,""b"""',
    "a\n=1;=2": '="a"&CHAR(10)&"=1"&CHAR(59)&"=2"',
    "7" * 130: f'="{"7" * 120}"&"{"7" * 10}"',
    "größe": "größe",
    "": "",
    12345678901234567: '="12345678901234567"',
    -12: "-12",
}


@pytest.fixture(autouse=True)
def records(cli, folder):
    (folder / "cell.yaml").write_text(CELL)
    notes = "".join(f"line.note {json.dumps({'code': code})}\n" for code in CODES)
    cli("run", "cell.yaml", typed=notes + "speed 50\nquit\n")


def table(cli, *args):
    return list(csv.DictReader(io.StringIO(cli("records", "cell.yaml", *args).stdout)))


def test_json_lines_are_exact(cli):
    lines = cli("records", "cell.yaml", "--format", "jsonl", "--kind", "record").stdout
    read = [json.loads(line) for line in lines.splitlines()]
    assert [record["fields"] for record in read] == [{"code": c, "time": 1.5} for c in CODES]
    assert read[0]["cell_hash"] == hashlib.sha256(CELL.encode()).hexdigest()
    assert abs(datetime.fromisoformat(read[0]["time"]) - datetime.now(UTC)) < timedelta(hours=1)


def test_text_stays_text_in_a_spreadsheet(cli):
    rows = table(cli, "--kind", "record")
    assert [row["code"] for row in rows] == list(CODES.values())
    assert list(rows[0]) == [
        *["\ufefftime", "kind", "source", "recipe", "cell_hash"],
        *["code", "fields.time"],
    ]


def test_raw_csv_has_text_as_it_is_and_every_kinds_columns(cli):
    rows = table(cli, "--format", "raw-csv")
    assert [row["code"] for row in rows] == [*map(str, CODES), ""]
    assert (rows[-1]["kind"], rows[-1]["value"]) == ("override", "50")


def test_a_time_without_an_offset_is_local(cli, monkeypatch):
    soon = f"{datetime.now(UTC) + timedelta(hours=1):%F %T}"
    monkeypatch.setenv("TZ", "EAST-5")
    assert (len(table(cli, "--since", soon)), table(cli, "--until", soon)) == (len(CODES) + 1, [])
    assert table(cli, "--since", soon + "Z") == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--state", "elsewhere"], "there is no store here"),
        (["--state", "state/uniflow/bench", "--sim"], "simulated.sqlite: there is no store"),
        (["cell.yaml", "--kind", "recrod"], "record"),
        (["cell.yaml", "--since", "1/2/2027"], "write a time like"),
        (["cell.yaml", "--since", "2027-01-15", "--until", "2027-01-15"], "start of that day"),
        (["cell.yaml", "--since", "2026-10-25 02:30"], "add its offset"),
    ],
)
def test_what_is_unclear_is_refused(cli, monkeypatch, args, cause):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    refused = cli("records", *args, code=2)
    assert cause in refused.stderr
    assert refused.stdout == ""


def test_a_damaged_record_is_named_and_the_rest_are_exported(cli):
    with sqlite3.connect("state/uniflow/bench/cell.sqlite") as store:
        store.execute("UPDATE records SET source = 'other' WHERE id = 2")
    store.close()
    done = cli("records", "cell.yaml", "--format", "jsonl", code=1)
    assert "record 2 fails its checksum). Take those from a backup" in done.stderr
    assert len(done.stdout.splitlines()) == len(CODES)


def test_a_folder_of_simulated_runs_points_to_sim(cli):
    cli("run", "cell.yaml", "--sim", "--state", "drill", "--task", "line.note code: 1")
    assert "add --sim" in cli("records", "--state", "drill", code=2).stderr
