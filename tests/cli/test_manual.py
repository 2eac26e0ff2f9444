"""Runs the manual's pages as they are printed.

A `yaml` block is added to the end of drill.yaml, or of the file that its first line names. In a
`console` block each `$` command is run, and must print the lines shown after it, in that order.
Times may differ, and `…` stands for any text.
"""

import re
import subprocess

import pytest
from waiting import DEADLINE

BLOCK = re.compile(r"^```(yaml|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"\$ (.*<<EOF\n(?s:.*?)^EOF\n|.*\n)((?s:.*?))(?=^\$ |\Z)", re.MULTILINE)


def pattern(line):
    parts = [re.escape(part) for part in re.split(r"\d+\.\d+(?= s)|^\d+\.\d{3}|…", line.strip())]
    return r"^\s*" + ".*".join(parts) + "$"


@pytest.mark.parametrize(
    "page", ["tutorial.md", "cli.md", "storage.md", "tray-tester.md", "drivers/profiles.md"]
)
def test_the_page_does_what_it_says(repo, folder, page):
    (folder / "config").symlink_to(repo / "config")
    commands = 0
    for language, block in BLOCK.findall((repo / "docs" / page).read_text()):
        if language == "yaml":
            named = re.match(r"# (\w+\.yaml)\n", block)
            with open(folder / (named[1] if named else "drill.yaml"), "a") as cell:
                cell.write(block)
            continue
        for command, shown in COMMAND.findall(block):
            done = subprocess.run(
                ["bash", "-c", command],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=DEADLINE,
            )
            printed = rest = done.stdout + done.stderr
            for line in filter(str.strip, shown.splitlines()):
                found = re.search(pattern(line), rest, re.MULTILINE)
                assert found, f"{command} does not print {line!r}:\n{printed}"
                rest = rest[found.end() :]
            fails = ("error: " in shown and "try " not in command) or "FAILED" in shown
            assert (done.returncode != 0) == fails, printed
            commands += 1
    assert commands >= 3
