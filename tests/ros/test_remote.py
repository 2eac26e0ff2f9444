"""The `remote` driver against rclpy publishers, services and action servers."""

import math
import time

import pytest
from geometry_msgs.msg import Point, PoseStamped
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import qos_profile_sensor_data
from rclpy.task import Future
from ros.harness import CELLS
from std_srvs.srv import SetBool

from uniflow_msgs.action import RunTask
from uniflow_msgs.srv import GetRun


@pytest.fixture
def cell(ros):
    return ros.start(CELLS / "remote.yaml", sim=False)


class Arm:
    """An action server that does as the goal's `task` says."""

    def __init__(self, ros, on_cancel=CancelResponse.ACCEPT):
        self.ros, self.goals, self.cancelled, self.on_goal = ros, [], 0, lambda: None
        self.server = ActionServer(
            ros.node,
            RunTask,
            "work",
            self.execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=self.admit,
            cancel_callback=lambda _: on_cancel,
        )

    def admit(self, goal):
        self.goals.append(goal)
        self.on_goal()
        return GoalResponse.REJECT if goal.task == "reject" else GoalResponse.ACCEPT

    async def execute(self, goal):
        result = RunTask.Result()
        result.outcome.code = f"{goal.request.flow} did {goal.request.task}"
        if goal.request.task == "wait":
            asked = Future(executor=self.ros.executor)
            poll = lambda: goal.is_cancel_requested and asked.set_result(None)  # noqa: E731
            timer = self.ros.node.create_timer(0.02, poll)
            await asked
            timer.cancel()
            self.cancelled += 1
            goal.canceled()
        else:
            getattr(goal, goal.request.task)()
        return result


def test_a_field_is_a_signal_that_goes_stale_when_its_publisher_stops(ros, cell):
    assert cell.do("job.is_fresh") == {"fresh": False}
    pose = PoseStamped()
    pose.pose.position.z = 1.5
    publisher = ros.publisher(PoseStamped, "pose", qos_profile_sensor_data)
    timer = ros.node.create_timer(0.05, lambda: publisher.publish(pose))
    assert cell.do("job.read") == {"height": 1.5}

    def becomes(fresh):
        ros.until(lambda: cell.do("job.is_fresh") == {"fresh": fresh})

    pose.pose.position.z = math.nan
    becomes(False)
    pose.pose.position.z = 0.0
    becomes(True)
    timer.cancel()
    becomes(False)


def test_signals_are_published_on_change_and_repeated(ros, cell):
    points = ros.listen(Point, "level")
    ros.until(lambda: len(points) > 1)
    assert points[-1] == Point()
    cell.do("job.raise")
    ros.until(lambda: points[-1] == Point(x=21.0, y=42.0))


def test_a_step_calls_a_service_and_uses_its_reply(ros, cell):
    def switch(request, response):
        response.success, response.message = request.data, "on" if request.data else "jammed"
        return response

    ros.node.create_service(SetBool, "switch", switch)
    assert cell.do("job.ask") == {"note": "on"}
    failed = cell.run("peer.switch", "{on: false}")
    assert (failed.status, failed.code) == ("failed", "device_fault")
    assert "jammed" in failed.message
    assert cell.run("peer.absent").code == "timeout"

    assert cell.transit("deactivate") and cell.transit("cleanup")
    assert cell.transit("configure") and cell.transit("activate")
    assert cell.do("job.ask") == {"note": "on"}


def test_the_speed_override_scales_a_speed_and_refuses_a_move_without_one(ros):
    # The override is retained, and must not reach the other tests.
    cell = ros.start(CELLS / "remote.yaml", sim=False, state=str(ros.folder / "state"))
    speeds, arm = [], Arm(ros)
    ros.node.create_service(GetRun, "turn", lambda it, reply: speeds.append(it.run_id) or reply)
    cell.do("peer.turn", "{speed: 80}")
    cell.command("speed", "{percent: 25}")
    cell.do("peer.turn", "{speed: 80}")
    assert speeds == [80, 20]
    assert "cannot be slowed down" in cell.start("peer.work", "{task: succeed}").message
    assert not arm.goals


def test_a_goal_succeeds_or_fails_its_step(ros, cell):
    Arm(ros)
    assert cell.do("peer.work", "{task: succeed}") == {"code": "arm did succeed"}
    for task, cause in [("abort", "arm did abort"), ("reject", "rejected"), (r'"\0"', "")]:
        failed = cell.run("peer.work", f"{{task: {task}}}")
        assert (failed.status, failed.code) == ("failed", "device_fault")
        assert cause in failed.message


def test_the_goal_is_cancelled_when_its_step_is_cancelled_times_out_or_the_node_ends(ros, cell):
    arm = Arm(ros)
    run_id = cell.start("job.delegate").run_id
    ros.until(lambda: arm.goals)
    cell.call("cancel_task", run_id=run_id)
    assert (cell.outcome(run_id).status, arm.cancelled) == ("cancelled", 1)

    assert (cell.run("peer.hurry").code, arm.cancelled) == ("timeout", 2)

    cell.start("job.delegate")
    ros.until(lambda: len(arm.goals) == 3)
    cell.process.popen.terminate()
    ros.until(lambda: cell.process.popen.poll() == 0 and arm.cancelled == 3)


def test_a_goal_whose_step_is_cancelled_before_it_is_accepted_is_still_cancelled(ros, cell):
    arm, logged = Arm(ros), "job.delegate cancelled"
    cell.client("stop")

    def stop_first():
        cell.send("stop")
        time.sleep(0.3)

    arm.on_goal = stop_first
    cell.start("job.delegate")
    ros.until(lambda: arm.cancelled == 1 and logged in cell.process.output)


def test_a_goal_whose_server_goes_away_fails_its_step(ros, cell):
    arm = Arm(ros)
    run_id = cell.start("job.delegate").run_id
    ros.until(lambda: arm.goals)
    arm.server.destroy()
    assert "has gone" in cell.outcome(run_id).message


def test_a_goal_that_refuses_its_cancel_is_an_alarm_and_is_not_sent_again(ros):
    text = (CELLS / "remote.yaml").read_text()
    text = text.replace("request: { flow: arm }", "on_hold: restart")
    cell, arm = ros.start(ros.write(text), sim=False), Arm(ros, CancelResponse.REJECT)
    run_id = cell.start("peer.work", "{task: wait}").run_id
    ros.until(lambda: arm.goals)
    cell.command("hold_flow", "{flow: peer}")
    cell.state(lambda state: [alarm.code for alarm in state.alarms] == ["stop_unconfirmed"])
    cell.command("unhold_flow", "{flow: peer}")
    assert (cell.outcome(run_id).code, len(arm.goals)) == ("stop_unconfirmed", 1)
    assert cell.process.end() == 1
    assert "did not confirm that they are stopped and safe: peer" in cell.process.output


def test_a_stalled_pump_cancels_its_goals(ros, built):
    text = (CELLS / "remote.yaml").read_text().replace("watchdog: 10s", "watchdog: 3s")
    flag = ros.write("", "flag")
    text = text.replace("devices:\n", f"devices:\n  stall: {{ driver: stall, file: '{flag}' }}\n")
    cell = ros.start(ros.write(text), sim=False, binary=built / "examples/stalling_node")
    arm = Arm(ros)
    cell.start("job.delegate")
    ros.until(lambda: arm.goals)
    cell.send("start_task", flow="stall", task="block")
    ros.until(lambda: arm.cancelled == 1)
    flag.unlink()


def test_a_simulated_cell_neither_calls_nor_publishes(ros):
    arm, points = Arm(ros), ros.listen(Point, "level")
    cell = ros.start(CELLS / "remote.yaml")
    assert "`live_remotes`" in cell.run("peer.work", "{task: succeed}").message
    ros.until(lambda: ros.node.count_publishers("level"))
    cell.diagnostic("pump")
    cell.diagnostic("pump")
    assert not arm.goals and not points


def test_every_mistake_about_a_type_is_named_at_configure_time(ros):
    text = (CELLS / "remote.yaml").read_text()
    mistakes = [
        ("geometry_msgs/msg/Point,", "vision_msgs/msg/Point2D,", "-DUNIFLOW_MESSAGES=vision_msgs"),
        ("std_srvs/srv/Trigger", "camera/srv/Shoot", "peer.absent: the type `camera/srv/Shoot`"),
        ("pose.position.z", "pose.positon.z", "did you mean `position`"),
        ("field: message", "field: success", "`success` is true or false, not text"),
        ("request: { flow: arm }", "request: { folw: arm }", "did you mean `flow`"),
        ("hurry: { action: work", "hurry: { action: no such", "not a valid ROS name"),
    ]
    for right, wrong, _ in mistakes:
        text = text.replace(right, wrong)
    process = ros.spawn(ros.write(text)).process
    assert process.wait() == 2
    for _, _, cause in mistakes:
        assert cause in process.output


def test_the_manuals_example_is_configured(ros, repo):
    example = (repo / "docs/remote.md").read_text().split("```yaml\n")[1].split("```")[0]
    assert ros.start(ros.write(example)).start("helper.hold_part").accepted
