"""Jogging, teaching, recipes, variables, questions and records, over ROS."""

import hashlib
import json
import signal

import pytest
from ros.harness import CELLS, LATCHED

from uniflow_msgs.msg import Record

SHIFT = CELLS / "shift.yaml"


@pytest.fixture
def cell(ros):
    return ros.start(SHIFT, state=str(ros.folder / "state"))


def test_a_jog_moves_while_it_is_renewed_and_the_pose_is_then_taught(ros, cell):
    cell.home()
    runs = set()
    ros.until(
        lambda: runs.add(cell.start("x.jog", "{speed: 20}").run_id) or cell.get("x.position") > 15
    )
    cell.outcome(max(runs))
    taught = cell.get("x.position")
    assert taught < 100 and not cell.get("x.moving")
    cell.command("teach", "{pose: nest}")
    cell.do("x.move_to", "{position: 0}")
    cell.do("arm.move_to", "{pose: nest}")
    assert cell.get("x.position") == pytest.approx(taught, abs=0.01)


def test_the_speed_override_slows_a_move(cell):
    cell.home().command("speed", "{percent: 10}")
    assert cell.call("command", command="speed", args="{percent: 101}").code == "out_of_range"
    cell.do("x.move_to", "{position: 20}")
    values = cell.diagnostic("flow x", lambda _, values: "move_to.arrive took" in values)[1]
    # 20 mm at a tenth of 100 mm/s
    assert float(values["move_to.arrive took"].removesuffix(" s")) > 1.9


def test_a_variable_that_was_set_survives_a_kill(ros, cell):
    cell.command("set", "{variable: codes, value: [A-17, 정렬]}")
    assert cell.call("command", command="set", args="{variable: codes, value: 3}").code
    assert "did you mean" in cell.call("get_value", name="vars.cdoes").message
    cell.process.end(signal.SIGKILL)
    again = ros.start(SHIFT, "again", state=str(ros.folder / "state"))
    assert again.get("codes") == ["A-17", "정렬"]


def test_a_question_is_shown_and_answered_and_its_record_is_published(ros, cell):
    assert cell.call("get_value", name="recipe.height").code == "stale"
    cell.command("recipe", "{name: large}")
    run_id = cell.start("tester.judge").run_id
    [question] = cell.state(lambda state: state.questions).questions
    assert (question.message, question.choices) == ("Is it good?", ["pass", "scrap"])
    cell.command("answer", f"{{choice: pass, question: {question.id}}}")
    assert cell.outcome(run_id).status == "done"
    cell.state(lambda state: not state.questions)

    records = ros.listen(Record, "cell/records", LATCHED)
    record = ros.until(lambda: records and records[-1].kind == "record" and records[-1])
    assert (record.recipe, json.loads(record.fields)) == ("large", {"height": 12})
    assert record.cell_hash == hashlib.sha256(SHIFT.read_bytes()).hexdigest()
