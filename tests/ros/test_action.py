"""The `~/run_task` action, as rclpy's action client sees it."""

import uuid

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.action import get_action_names_and_types
from ros.harness import LATCHED
from unique_identifier_msgs.msg import UUID

from uniflow_msgs.action import RunTask


def ended(ros, goal):
    response = ros.result(goal.get_result_async())
    return response.status, response.result.outcome


def new_id():
    return UUID(uuid=list(uuid.uuid4().bytes))


def test_a_goal_gives_feedback_for_each_step_and_then_its_result(ros, cell):
    feedback = []
    warm_up = {"feedback_callback": feedback.append}
    ros.until(lambda: ended(ros, cell.goal("x.enable", **warm_up)) and feedback)
    cell.do("x.home")
    steps = []
    goal = cell.goal("job.shuttle", feedback_callback=lambda it: steps.append(it.feedback))
    ros.until(lambda: len(steps) >= 4)
    status, outcome = ended(ros, goal)
    assert (status, outcome.status) == (GoalStatus.STATUS_SUCCEEDED, "done")
    assert [it.step for it in steps if it.flow == "job"] == ["out", "back"]
    assert {(it.run_id, it.task) for it in steps if it.flow == "x"} == {(outcome.run_id, "move_to")}
    assert ended(ros, goal) == (status, outcome)
    action = (f"{ros.namespace}/cell/run_task", ["uniflow_msgs/action/RunTask"])
    assert action in get_action_names_and_types(ros.node)


def test_a_refused_or_failed_goal_is_aborted_with_the_cause(ros, cell):
    for task, args, expected in [
        ("x.move_to", "{position: 500}", ("refused", "out_of_range")),
        ("x.move_to", "{position: .nan}", ("refused", "bad_argument")),
        ("job.complain", "", ("failed", "no_glue")),
    ]:
        status, outcome = ended(ros, cell.goal(task, args))
        assert (status, outcome.status, outcome.code) == (GoalStatus.STATUS_ABORTED, *expected)


def test_a_goal_is_cancelled_while_it_runs_is_held_or_is_paused(ros, cell):
    statuses = ros.listen(GoalStatusArray, "cell/run_task/_action/status", LATCHED)
    for command in [None, "hold_flow", "step"]:
        goal = cell.goal("job.nap")
        cell.at_step("job", "sleep")
        if command:
            cell.command(command, "{flow: job}")
        answer = ros.result(goal.cancel_goal_async())
        assert [info.goal_id for info in answer.goals_canceling] == [goal.goal_id]
        status, outcome = ended(ros, goal)
        assert (status, outcome.status) == (GoalStatus.STATUS_CANCELED, "cancelled")
    cell.command("continue", "{flow: job}")
    assert cell.get("cleanups") == 3
    ros.until(lambda: statuses and [it.status for it in statuses[-1].status_list] == [5, 5, 5])
    again = ros.result(goal.cancel_goal_async())
    assert again.return_code == CancelGoal.Response.ERROR_GOAL_TERMINATED


def test_a_goal_is_cancelled_before_its_acknowledgement_is_read(ros, cell):
    ended(ros, cell.goal("job.echo"))
    cell.client("run_task/_action/cancel_goal", CancelGoal)
    goal_id = new_id()
    sent = cell.send_goal("job.nap", goal_uuid=goal_id)
    info = GoalInfo(goal_id=goal_id)
    ros.until(lambda: cell.call("run_task/_action/cancel_goal", goal_info=info).goals_canceling)
    assert ended(ros, ros.result(sent))[0] == GoalStatus.STATUS_CANCELED


def test_a_blank_cancel_takes_every_goal_and_stops_their_moves(ros, cell):
    cell.home()
    goals = [cell.goal("job.nap"), cell.goal("x.move_to", "{position: 400, speed: 1}")]
    answer = cell.call("run_task/_action/cancel_goal", CancelGoal)
    assert (answer.return_code, len(answer.goals_canceling)) == (0, 2)
    assert [ended(ros, goal)[0] for goal in goals] == [GoalStatus.STATUS_CANCELED] * 2
    assert cell.diagnostic("device x")[1]["x.moving"] == "false"


def test_a_goal_that_someone_else_ends_is_aborted(ros, cell):
    goal = cell.goal("job.nap")
    cell.call("stop")
    status, outcome = ended(ros, goal)
    assert (status, outcome.status) == (GoalStatus.STATUS_ABORTED, "cancelled")


def test_a_goal_gets_its_result_when_the_node_is_interrupted(ros, cell):
    result = cell.goal("job.nap").get_result_async()
    cell.at_step("job", "sleep")
    assert cell.process.end() == 0
    assert ros.result(result).status == GoalStatus.STATUS_ABORTED


def test_unknown_and_repeated_goal_ids_are_answered(ros, cell):
    unknown = cell.call("run_task/_action/get_result", RunTask.Impl.GetResultService)
    assert unknown.status == GoalStatus.STATUS_UNKNOWN
    info = GoalInfo(goal_id=new_id())
    answer = cell.call("run_task/_action/cancel_goal", CancelGoal, goal_info=info)
    assert answer.return_code == CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID
    request = {"goal_id": new_id(), "goal": RunTask.Goal(flow="job", task="echo")}
    send = ("run_task/_action/send_goal", RunTask.Impl.SendGoalService)
    assert [cell.call(*send, **request).accepted for _ in range(2)] == [True, False]
