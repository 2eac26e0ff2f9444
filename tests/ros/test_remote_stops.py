"""What stops a remote device, as its rclpy servers see it: the cell, and a dead node's backstop."""

import os
import signal
import time

import pytest
from action_msgs.srv import CancelGoal
from rclpy.action import ActionClient, CancelResponse
from ros.harness import CELLS
from ros.test_remote import Arm

from uniflow_msgs.action import RunTask
from uniflow_msgs.msg import CellState
from uniflow_msgs.srv import StartTask

CONVEYOR = CELLS / "conveyor.yaml"


class Belt:
    """A service that keeps what it is told, and refuses the first `refusals` stops."""

    def __init__(self, ros, name="drive", refusals=0):
        self.told, self.refusals = [], refusals
        self.service = ros.node.create_service(StartTask, name, self.drive)

    def drive(self, request, response):
        self.told.append(request.task)
        response.accepted = request.task != "stop" or self.told.count("stop") > self.refusals
        return response


@pytest.fixture(autouse=True)
def _kill_nodes(ros):
    """An orderly end would wait for servers that no longer spin."""
    yield
    for process in ros.processes:
        process.end(signal.SIGKILL)


def at_work(ros, arm, **options):
    """A node that has started the belt, and has a goal under way."""
    cell = ros.start(options.pop("file", CONVEYOR), **{"sim": False, **options})
    cell.do("belt.start")
    earlier = len(arm.goals)
    assert cell.start("arm.work").accepted
    ros.until(lambda: len(arm.goals) > earlier)
    return cell


def await_backstops(ros):
    """After this, nothing more can be sent."""
    ros.until(lambda: not ros.remote_backstops())


@pytest.mark.parametrize(
    ("command", "state"),
    [("stop", CellState.STOPPED), ("abort", CellState.ABORTED), ("hold", CellState.HELD)],
)
def test_a_command_calls_the_devices_own_stop(ros, command, state):
    belt, cell = Belt(ros), ros.start(CONVEYOR, sim=False)
    cell.command("reset")
    cell.state(lambda now: now.state == CellState.IDLE)
    cell.command("start")
    ros.until(lambda: belt.told)
    cell.command(command)
    cell.state(lambda now: now.state == state)
    assert belt.told[0] == "start" and set(belt.told[1:]) == {"stop"}


def test_going_on_after_a_hold_starts_the_device_again(ros):
    belt, cell = Belt(ros), ros.start(CONVEYOR, sim=False)
    cell.command("reset")
    cell.state(lambda now: now.state == CellState.IDLE)
    cell.command("start")
    ros.until(lambda: belt.told)
    cell.command("hold")
    cell.state(lambda now: now.state == CellState.HELD)
    cell.command("unhold")
    cell.state(lambda now: now.state == CellState.EXECUTE)
    assert belt.told[-2:] == ["stop", "start"] and belt.told.count("start") == 2


def test_a_stalled_pump_does_not_keep_stop_from_being_called(ros, built):
    flag = ros.write("", "flag")
    text = CONVEYOR.read_text().replace("watchdog: 10s", "watchdog: 3s")
    text = text.replace("devices:\n", f"devices:\n  stall: {{ driver: stall, file: '{flag}' }}\n")
    belt = Belt(ros)
    cell = ros.start(ros.write(text), sim=False, binary=built / "examples/stalling_node")
    cell.do("belt.start")
    cell.send("start_task", flow="stall", task="block")
    ros.until(lambda: belt.told == ["start", "stop"])


def test_a_clean_exit_calls_stop_and_leaves_no_backstop(ros):
    arm, belt = Arm(ros), Belt(ros)
    cell = at_work(ros, arm)
    assert len(ros.remote_backstops()) == 1
    cell.process.popen.terminate()
    ros.until(lambda: cell.process.popen.poll() == 0)
    assert (belt.told, arm.cancelled, ros.remote_backstops()) == (["start", "stop"], 1, [])


@pytest.mark.parametrize(
    "options", [{}, {"sim": True, "live_remotes": True}], ids=["real", "live_remotes"]
)
def test_a_killed_nodes_goal_is_cancelled_and_its_belt_stopped_in_half_a_second(ros, options):
    arm, belt = Arm(ros), Belt(ros)
    cell, cancels = at_work(ros, arm, **options), []
    arm.server.register_cancel_callback(lambda goal: cancels.append(goal) or CancelResponse.ACCEPT)
    killed = time.monotonic()
    os.killpg(cell.process.popen.pid, signal.SIGKILL)
    ros.until(lambda: cancels and "stop" in belt.told)
    took = time.monotonic() - killed
    print(f"from SIGKILL to the cancel and the stop: {took * 1000:.0f} ms")
    assert took < 0.5
    await_backstops(ros)
    assert (belt.told, arm.cancelled) == (["start", "stop"], 1)
    assert "stopped and safe: arm.work, belt.stop" in cell.process.output


def test_only_the_dead_nodes_goals_that_move_are_cancelled(ros):
    arm, _, cancels = Arm(ros), Belt(ros), []
    arm.server.register_cancel_callback(lambda goal: cancels.append(goal) or CancelResponse.ACCEPT)
    other = ActionClient(ros.node, RunTask, "work")
    ros.until(other.server_is_ready)
    ros.result(other.send_goal_async(RunTask.Goal(task="wait")))
    cell = at_work(ros, arm)
    cell.start("camera.film")
    ros.until(lambda: len(arm.goals) == 3)
    cell.process.end(signal.SIGKILL)
    ros.until(lambda: cancels)
    await_backstops(ros)
    assert [goal.request.flow for goal in cancels] == ["arm"]


def test_a_cancel_that_overtakes_its_goal_is_sent_again(ros):
    sent, cancels = [], []

    def send_goal(request, response):
        cell.process.end(signal.SIGKILL)
        sent.append(request.goal_id)
        return response

    def cancel_goal(request, response):
        cancels.append(request.goal_info.goal_id)
        if len(cancels) < 3:
            response.return_code = response.ERROR_UNKNOWN_GOAL_ID
        return response

    for kind, part, serve in [
        (RunTask.Impl.SendGoalService, "send_goal", send_goal),
        (RunTask.Impl.GetResultService, "get_result", lambda _, response: response),
        (CancelGoal, "cancel_goal", cancel_goal),
    ]:
        ros.node.create_service(kind, f"work/_action/{part}", serve)
    Belt(ros)
    cell = ros.start(CONVEYOR, sim=False)
    cell.send("start_task", flow="arm", task="work")
    ros.until(lambda: len(cancels) == 3)
    await_backstops(ros)
    assert cancels == sent * 3


def test_the_backstop_has_the_nodes_remappings_and_a_name_of_its_own(ros):
    file = ros.write(CONVEYOR.read_text().replace("service: drive", "service: ~/drive"))
    arm, belt = Arm(ros), Belt(ros, "left/drive")
    rules = ["-r", "other:~/drive:=nowhere", "-r", "cell:~/drive:=left/drive"]
    cell = at_work(ros, arm, file=file, args=rules)

    def names():
        nodes = ros.node.get_node_names_and_namespaces()
        return sorted(name for name, namespace in nodes if namespace == ros.namespace)

    ros.until(lambda: names() == [f"_cell_backstop_{cell.process.popen.pid}", "cell", "test"])
    cell.process.end(signal.SIGKILL)
    ros.until(lambda: belt.told == ["start", "stop"] and arm.cancelled)


def test_a_stop_is_pending_until_its_server_is_there_and_accepts_it(ros):
    cell = ros.start(CONVEYOR, sim=False)
    cell.process.end(signal.SIGKILL)
    ros.until(lambda: "`belt.stop` did not confirm" in cell.process.output)
    belt = Belt(ros, refusals=1)
    await_backstops(ros)
    assert belt.told.count("stop") >= 2
    assert "stopped and safe" in cell.process.output


def test_nothing_is_started_that_the_backstop_could_not_stop(ros):
    text = CONVEYOR.read_text().replace(
        "stop:\n        service: drive", "stop:\n        service: halt"
    )
    belt, cell = Belt(ros), ros.start(ros.write(text), sim=False)
    run_id = cell.start("belt.start").run_id
    ros.until(lambda: belt.told or "belt.start waits until the backstop" in cell.process.output)
    assert not belt.told
    Belt(ros, "halt")
    assert (cell.outcome(run_id).status, belt.told) == ("done", ["start"])


def test_a_restarted_node_is_left_alone(ros):
    arm, belt = Arm(ros, CancelResponse.REJECT), Belt(ros, refusals=1000)
    dead = at_work(ros, arm)
    dead.process.end(signal.SIGKILL)
    ros.until(lambda: "stop" in belt.told)
    # A client of the dead node's services would be ready at once.
    cell = ros.spawn(CONVEYOR, sim=False)
    ros.until(lambda: "the node is active" in cell.process.output)
    assert "a new controller takes over: belt.stop" in dead.process.output
    belt.told.clear()
    cell.reaches("active").do("belt.start")
    ros.until(lambda: "`arm.work` did not confirm" in dead.process.output)
    # Each comes a second after the last, and a stop is repeated twice as often.
    for _ in range(3):
        cell.diagnostic("pump")
    assert belt.told == ["start"]


def test_a_backstop_that_replaces_another_knows_the_goals(ros):
    arm, _ = Arm(ros), Belt(ros)
    cell = at_work(ros, arm)
    [first] = ros.remote_backstops()
    os.kill(first, signal.SIGKILL)
    # The new one has its order once it has joined ROS, and with that more than one thread.
    ros.until(
        lambda: any(
            pid != first and len(os.listdir(f"/proc/{pid}/task")) > 3
            for pid in ros.remote_backstops()
        )
    )
    cell.process.end(signal.SIGKILL)
    ros.until(lambda: arm.cancelled == 1)


def test_the_backstop_goes_on_with_a_stop_that_an_exit_has_left_unconfirmed(ros):
    arm, belt = Arm(ros), Belt(ros, refusals=1)
    cell = at_work(ros, arm)
    cell.process.popen.terminate()
    ros.until(lambda: cell.process.popen.poll() is not None)
    await_backstops(ros)
    assert (cell.process.wait(), belt.told) == (1, ["start", "stop", "stop"])


def test_a_simulated_cell_has_no_backstop(ros):
    belt, cell = Belt(ros), ros.start(CONVEYOR)
    assert not ros.remote_backstops()
    cell.process.end(signal.SIGKILL)
    assert not belt.told
