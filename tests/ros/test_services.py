"""The cell's services and topics."""

import json
import math
import re

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Empty

from uniflow_msgs.msg import CellState, Event, Post


def hear_events(cell):
    """Listens to `~/events`, and returns once they are known to arrive."""
    events = cell.ros.listen(Event, "cell/events")
    cell.ros.until(lambda: cell.do("job.echo") and events)
    return events


def test_a_move_arrives_and_its_step_shows_in_diagnostics_and_metrics(ros):
    cell = ros.start(http="127.0.0.1:0").home()
    started = cell.start("x.move_to", "{position: 120}")
    assert started.accepted and started.run_id
    cell.joints(lambda joints: joints["x"] == pytest.approx(0.120))
    assert json.loads(cell.outcome(started.run_id).result) == {"position": 120}

    status, values = cell.diagnostic("flow x", lambda _, values: "move_to.arrive took" in values)
    assert status.level == DiagnosticStatus.OK
    # 120 mm at 300 mm/s
    assert float(values["move_to.arrive took"].removesuffix(" s")) > 0.3
    counts = re.findall(r"uniflow_step_duration_seconds_count\{(.*)\} 1\n", cell.http("/metrics"))
    wanted = {'flow="x"', 'task="move_to"', 'step="arrive"'}
    assert any(wanted <= set(labels.split(",")) for labels in counts)


def test_each_refusal_names_its_cause_and_nothing_moves(cell):
    cell.home().do("turn.enable")
    events = hear_events(cell)
    before = cell.start("job.nap").run_id
    for task, args, code, cause in [
        ("y.move_to", "{position: 1}", "unknown_flow", '"y"'),
        ("x.mvoe_to", "{position: 1}", "unknown_task", "did you mean `move_to`"),
        ("x.move_to", "{positon: 1}", "bad_argument", "did you mean `position`"),
        ("x.move_to", "{position: far}", "bad_argument", "must be a number"),
        ("x.move_to", "", "bad_argument", "needs the argument `position`"),
        ("x.move_to", "{position: 400.1}", "out_of_range", "limit of 400"),
        ("turn.move_to", "{position: 1}", "not_homed", "not homed"),
        ("job.shuttle", "", "busy", "nap"),
        ("x.move_to", "{position: 1", "bad_argument", "in the arguments"),
        ("x.move_to", "[1]", "bad_argument", "expected a mapping"),
        ("x.move_to", "{position: 1,5}", "bad_argument", "comma"),
        ("x.move_to", "{position: .nan}", "bad_argument", "position"),
        ("x.move_to", "{position: -.inf}", "bad_argument", "position"),
        ("x.move_to", '{"position": NaN}', "bad_argument", "position"),
        ("x.move_to", "{position: 1e999}", "bad_argument", "position"),
        ("x.move_to", "{position: 1}" + " " * 65536, "bad_argument", "64 KiB"),
        ("x.move_to", "[" * 30000, "bad_argument", "in the arguments"),
        ("x.move_to", r'{"\0": 1}', "bad_argument", "no argument"),
    ]:
        answer = cell.start(task, args)
        assert (answer.accepted, answer.run_id, answer.code) == (False, 0, code), answer
        assert cause in answer.message
    assert cell.joints() == {"x": 0, "turn": 0}
    # Events keep their order among themselves, but not with the answers of services.
    after = cell.run("turn.disable").run_id
    cell.ros.until(lambda: any(event.run_id == after for event in events))
    started = [event.run_id for event in events if event.kind == "run_started"]
    assert started[-2:] == [before, after]


def test_text_comes_back_as_it_was_given(cell):
    text = "정렬 é ${1 + 1} \0 %s"
    assert cell.do("job.echo", json.dumps({"text": text})) == {"text": text}


def test_the_outcome_of_an_ended_run_can_be_asked_for(cell):
    failed = cell.run("job.complain")
    assert (failed.status, failed.code) == ("failed", "no_glue")
    assert "no glue left" in failed.message and "job.complain.give_up" in failed.message
    napping = cell.start("job.nap").run_id
    assert cell.call("get_run", run_id=failed.run_id).outcome == failed
    assert cell.call("get_run", run_id=napping).outcome.status == "running"
    assert cell.call("get_run", run_id=10**9).code == "unknown_run"


def test_a_run_is_cancelled_by_its_id_or_its_flow_and_cleaned_up(cell):
    for by in ["run_id", "flow"]:
        run_id = cell.start("job.nap").run_id
        assert cell.call("cancel_task", **{by: {"run_id": run_id, "flow": "job"}[by]}).accepted
        assert cell.outcome(run_id).status == "cancelled"
    assert cell.get("cleanups") == 2
    assert cell.call("cancel_task").code == "bad_argument"
    assert cell.call("cancel_task", flow="nobody").code == "unknown_flow"


def test_stop_ends_a_move_short_of_its_target(cell):
    move = cell.home().start("x.move_to", "{position: 400, speed: 2}")
    cell.joints(lambda joints: joints["x"] > 0.001)
    assert cell.call("stop").success
    assert cell.outcome(move.run_id).status == "cancelled"
    cell.diagnostic("device x", lambda _, values: values["x.moving"] == "false")
    assert cell.joints()["x"] < 0.3


def test_commands_reach_the_supervisor(cell):
    assert cell.state(lambda state: state.active).state == CellState.STOPPED
    cell.command("mode", "{mode: manual}")
    cell.command("abort")
    state = cell.state(lambda state: state.state == CellState.ABORTED)
    assert (state.state_name, state.mode, state.alarms[0].first) == ("aborted", "manual", True)
    assert cell.start("job.echo").code == "wrong_state"
    assert cell.call("command", command="unhold").code == "wrong_state"
    assert "did you mean `clear`" in cell.call("command", command="claer").message
    cell.command("clear")
    cell.state(lambda state: state.state == CellState.STOPPED)


def test_a_breakpoint_pauses_a_sequence_until_it_is_continued(cell):
    cell.home().command("breakpoint", "{flow: job, step: back}")
    run_id = cell.start("job.shuttle").run_id
    cell.state(lambda state: any(flow.paused and flow.step == "back" for flow in state.flows))
    assert cell.joints()["x"] == pytest.approx(0.020)
    cell.command("continue", "{flow: job}")
    assert cell.outcome(run_id).status == "done"


def test_describe_lists_tasks_with_their_limits(cell):
    described = json.loads(cell.call("describe").description)
    tasks = {(f["name"], t["name"]): t for f in described["flows"] for t in f["tasks"]}
    position = tasks["x", "move_to"]["args"][0]
    assert (position["name"], position["max"]) == ("position", 400)
    assert described["events"] == ["order"]


def test_an_event_is_posted_by_service_or_by_topic(ros, cell):
    run_id = cell.start("job.listen").run_id
    for name, payload, code in [
        ("odrer", "", "unknown_event"),
        ("order", "{count: .nan}", "bad_argument"),
        ("order", "{count: 1}" + " " * 65536, "bad_argument"),
    ]:
        assert cell.call("post_event", name=name, payload=payload).code == code
    assert cell.call("post_event", name="order", payload="{count: 3}").accepted
    assert cell.outcome(run_id).result == '{"count":3}'

    run_id = cell.start("job.listen").run_id
    posts = ros.publisher(Post, "cell/post")
    ros.publisher(Empty, "cell/wake").publish(Empty())
    # As a C++ client might send it, in Latin-1.
    sent = serialize_message(Post(name="order", payload="{count: 2, size: gro?}"))
    posts.publish(sent.replace(b"?", "ß".encode("latin-1")))
    ros.until(lambda: "not UTF-8" in cell.process.output)
    for payload in ["{count: .inf}", "{", "{count: 1}" + " " * 65536, "{count: 4}"]:
        posts.publish(Post(name="order", payload=payload))
    assert cell.outcome(run_id).result == '{"count":4}'
    _, values = cell.diagnostic("pump", lambda _, values: values["posts delivered"] == "1")
    assert values["posts refused"] == "4"


def test_state_says_what_a_flow_waits_for(cell):
    run_id = cell.start("job.listen").run_id
    state = cell.state(lambda state: state.flows and state.flows[-1].waiting_for)
    job = state.flows[-1]
    assert (state.name, job.run_id, job.step) == ("rig", run_id, "await_order")
    assert "order" in job.waiting_for


def test_events_tell_a_run_from_start_to_end(ros, cell):
    events = hear_events(cell)
    run_id = cell.home().run("job.shuttle").run_id

    def own():
        return [event for event in events if event.run_id == run_id]

    ros.until(lambda: own() and own()[-1].kind == "run_ended")
    assert own()[0].kind == "run_started"
    assert [event.step for event in own() if event.step] == ["out", "back"]
    assert json.loads(own()[-1].detail)["record"]["outcome"] == "done"


def test_joint_states_are_in_metres_and_radians_and_stamped(ros, cell):
    cell.home("x").do("x.move_to", "{position: 25}")
    cell.home("turn").do("turn.move_to", "{position: 90}")
    assert cell.joints() == pytest.approx({"x": 0.025, "turn": math.pi / 2})
    message = cell.upcoming(JointState, "joint_states", lambda message: message)
    assert 0 <= ros.node.get_clock().now().to_msg().sec - message.header.stamp.sec < 30
