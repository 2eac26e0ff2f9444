"""The managed lifecycle, and start-up."""

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition, TransitionEvent
from lifecycle_msgs.srv import GetAvailableStates, GetAvailableTransitions
from ros.harness import CELLS

ANSWER = "sequences: {job: {tasks: {ask: {results: {n: int}, steps: [{return: {n: %d}}]}}}}"


def test_each_state_offers_its_transitions_and_only_an_active_node_starts_tasks(ros):
    cell = ros.spawn(autostart=False).reaches("unconfigured")
    events = ros.listen(TransitionEvent, "cell/transition_event")
    cell.diagnostic("cell", lambda status, _: status.level == DiagnosticStatus.STALE)

    def offered():
        answer = cell.call("get_available_transitions", GetAvailableTransitions)
        return {it.transition.label: it.transition.id for it in answer.available_transitions}

    assert offered() == {"configure": 1, "shutdown": 5}
    assert (cell.start("job.echo").code, cell.call("describe").code) == ("inactive", "inactive")
    assert not cell.transit("activate")

    assert cell.call("change_state", transition=Transition(id=1)).success
    assert offered() == {"cleanup": 2, "activate": 3, "shutdown": 6}
    assert cell.call("describe").accepted and cell.call("stop").success
    assert cell.start("job.echo").code == "inactive"
    assert cell.call("command", command="reset").code == "inactive"
    assert cell.start("x.enable").code == "inactive"
    assert cell.run("x.stop").status == "done"
    cell.diagnostic("cell", lambda _, values: values.get("state") == "stopped")

    assert cell.transit("activate")
    assert offered() == {"deactivate": 4, "shutdown": 7}
    assert cell.do("job.echo") == {"text": ""}

    assert cell.transit("shutdown")
    assert (cell.lifecycle(), offered()) == ("finalized", {})
    ros.until(lambda: len(events) == 6)
    passed = ["configuring", "inactive", "activating", "active", "shuttingdown", "finalized"]
    assert [event.goal_state.label for event in events] == passed
    assert len(cell.call("get_available_states", GetAvailableStates).available_states) == 11
    assert cell.process.end() == 0


def test_deactivating_stops_and_cleans_up_and_activating_moves_nothing(cell):
    runs = [cell.home().start("x.move_to", "{position: 400, speed: 2}"), cell.start("job.nap")]
    cell.joints(lambda joints: joints["x"] > 0.001)
    assert cell.transit("deactivate")
    statuses = [cell.call("get_run", run_id=run.run_id).outcome.status for run in runs]
    assert statuses == ["cancelled", "cancelled"]
    stopped_at = cell.diagnostic("device x")[1]["x.position"]
    assert cell.transit("activate")
    assert cell.get("cleanups") == 1
    values = cell.diagnostic("device x")[1]
    assert (values["x.position"], values["x.moving"]) == (stopped_at, "false")


def test_configuring_again_takes_up_an_edited_file(ros):
    cell = ros.start(ros.write(ANSWER % 1))
    assert cell.do("job.ask") == {"n": 1}
    assert cell.transit("deactivate") and cell.transit("cleanup")
    cell.state(lambda state: state.state == state.UNDEFINED)

    ros.write("sequences:\n  job: {tsaks: {}}")
    assert not cell.transit("configure")
    assert cell.lifecycle() == "unconfigured"
    ros.until(lambda: "cell.yaml:2" in cell.process.output)

    ros.write(ANSWER % 2)
    assert cell.transit("configure") and cell.transit("activate")
    assert cell.do("job.ask") == {"n": 2}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"file": ""}, "give the parameter `cell`"),
        ({"file": CELLS / "missing.yaml"}, "cannot read the file"),
        ({"sim": "yes"}, "`sim` must be of type boolean"),
        ({"simm": True}, "did you mean `sim`"),
        ({"simulate": True}, "no parameter `simulate`"),
        ({"use_mock_hardware": True}, "no parameter `use_mock_hardware`"),
        ({"http": "9464"}, "address and port"),
        ({"cycles": -2}, "-1 or more"),
        ({"cycles": 1}, "no `cycle:`"),
        ({"args": ["--params-file", "missing.yaml"]}, "ROS could not start"),
    ],
)
def test_a_wrong_start_exits_2_with_the_cause(ros, parameters, cause):
    process = ros.spawn(**parameters).process
    assert process.wait() == 2
    assert cause in process.output


@pytest.mark.parametrize(
    "section", ["/**/cell:", "/**:\n cell:", "/*/*:", "NS/cell:", "NS:\n cell:"]
)
def test_a_parameter_section_that_would_be_skipped_is_refused(ros, section):
    section = section.replace("NS", ros.namespace[1:])
    file = ros.write(f"{section}\n  ros__parameters:\n   sim: true\n", "wild.yaml")
    process = ros.spawn(args=["--params-file", file]).process
    assert process.wait() == 2
    assert "write `/**`" in process.output
