"""The shipped line: two stations and the node that hands parts between them."""

import signal
import time

from ros.harness import SHARE

LINE = SHARE / "config/cells/line"


def test_parts_are_handed_on_and_a_killed_station_fails_its_step_and_rejoins(ros):
    # The stations are two nodes in this test's namespace, not one in each of two.
    text = (LINE / "line.yaml").read_text()
    text = text.replace("/left/cell/", "left/").replace("/right/cell/", "right/")
    left, right = (ros.start(LINE / "station.yaml", name) for name in ["left", "right"])
    line = ros.start(ros.write(text), "line", live_remotes=True)
    line.do("line.prepare")
    line.do("line.part")
    for cell in [left, right, line]:
        cell.state(lambda state: state.good == 1)

    run_id = line.start("line.part").run_id
    line.at_step("line", "right_takes")
    right.process.end(signal.SIGKILL)
    killed = time.monotonic()
    outcome = line.outcome(run_id)
    assert (outcome.status, outcome.code) == ("failed", "interlock")
    assert "right_answers" in outcome.message
    # 3 s of silence and up to 5 s for the cancel, where the step's own timeout is a minute.
    assert time.monotonic() - killed < 30

    ros.spawn(LINE / "station.yaml", "right")
    line.do("line.prepare")
    line.do("line.part")
    line.state(lambda state: state.good == 2)
