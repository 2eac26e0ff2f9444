"""Parameters, names, logs and simulated time."""

import os
from pathlib import Path

import pytest
from rcl_interfaces import srv
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros.harness import CELLS, NODE, SHARE, Cell
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger


def messages(values):
    return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]


def set_each(cell, /, **values):
    answer = cell.call("set_parameters", srv.SetParameters, parameters=messages(values))
    return [result.reason or result.successful for result in answer.results]


def test_parameters_are_typed_and_fixed_once_configured(ros):
    cell = ros.spawn(autostart=False, http="none", for_another_node=1).reaches("unconfigured")
    events = ros.listen(ParameterEvent, "/parameter_events")
    names = cell.call("list_parameters", srv.ListParameters).result.names
    assert names == [
        "cell",
        "sim",
        "http",
        "state",
        "live_remotes",
        "use_sim_time",
        "priority",
        "cpu",
        "lock_memory",
        "spin",
        "autostart",
        "cycles",
    ]
    described = cell.call("describe_parameters", srv.DescribeParameters, names=names).descriptors
    assert [it.read_only for it in described] == [False] * 10 + [True] * 2
    types = cell.call("get_parameter_types", srv.GetParameterTypes, names=names).types
    assert list(types) == [4, 1, 4, 4, 1, 1, 2, 2, 1, 4, 1, 2]

    reasons = set_each(cell, sim=1, http="nowhere", cycles=3, speed=2.0)
    for reason, cause in zip(reasons, ["boolean", "address", "read-only", "no param"], strict=True):
        assert cause in reason
    both = messages({"sim": False, "http": "nowhere"})
    answer = cell.call("set_parameters_atomically", srv.SetParametersAtomically, parameters=both)
    assert not answer.result.successful
    assert cell.call("get_parameters", srv.GetParameters, names=["sim"]).values[0].bool_value

    other = str(ros.write((CELLS / "rig.yaml").read_text().replace("name: rig", "name: other")))
    ros.until(lambda: set_each(cell, cell=other) == [True] and events)
    ros.until(lambda: any(it.node == f"{ros.namespace}/cell" for it in events))
    assert cell.transit("configure")
    cell.state(lambda state: state.name == "other")
    assert "once configured" in set_each(cell, sim=False)[0]


def test_the_shipped_parameter_file_holds_the_defaults(ros):
    def values(name, *args):
        remaps = ["-r", f"__node:={name}", "-r", f"__ns:={ros.namespace}", "-p", "autostart:=false"]
        cell = Cell(ros, name, ros.run(NODE, "--ros-args", *args, *remaps)).reaches("unconfigured")
        names = cell.call("list_parameters", srv.ListParameters).result.names
        return cell.call("get_parameters", srv.GetParameters, names=names).values

    assert values("bare") == values("filed", "--params-file", SHARE / "config/params/cell.yaml")


def test_the_real_time_options_reach_the_cell(ros):
    cell = ros.spawn(autostart=False, cpu=99999).reaches("unconfigured")
    priority, spin = set_each(cell, priority=99, spin="5")
    assert "from 0 to 98" in priority and "must be a time" in spin
    assert not cell.transit("configure")
    ros.until(lambda: "CPU 99999 does not exist" in cell.process.output)

    cpu = max(os.sched_getaffinity(0))
    assert set_each(cell, cpu=cpu, spin="100us") == [True, True]
    assert cell.transit("configure")
    threads = Path(f"/proc/{cell.process.popen.pid}/task").iterdir()
    (pump,) = (it for it in threads if (it / "comm").read_text() == "pump\n")
    assert os.sched_getaffinity(int(pump.name)) == {cpu}


def test_topics_and_services_can_be_remapped(ros):
    cell = ros.start(args=["-r", "joint_states:=axes", "-r", "~/stop:=~/halt"])
    joints = ros.listen(JointState, "axes")
    assert ros.until(lambda: joints)[0].name == ["x", "turn"]
    assert cell.call("halt", Trigger).success


@pytest.mark.parametrize(("level", "lowest"), [("info", Log.INFO), ("warn", Log.WARN)])
def test_logs_reach_rosout_at_the_level_asked_for(ros, level, lowest):
    qos = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    logs = ros.listen(Log, "/rosout", qos)
    cell = ros.start(args=["--log-level", level])
    cell.run("job.complain")

    def own():
        return [log for log in logs if log.name == f"{ros.namespace[1:]}.cell"]

    ros.until(lambda: any("no glue left" in log.msg for log in own()))
    assert min(log.level for log in own()) >= lowest
    assert any(log.level == Log.INFO for log in own()) == (level == "info")
    assert ("the node is active" in cell.process.output) == (level == "info")


def test_with_sim_time_steps_and_stamps_follow_the_clock(ros):
    cell = ros.start(use_sim_time=True)
    publisher = ros.publisher(Clock, "/clock")

    def set_clock(seconds):
        tick = Clock()
        tick.clock.sec = seconds
        cell.state(lambda state: publisher.publish(tick) or state.stamp.sec == seconds)

    set_clock(1000)
    run_id = cell.start("job.nap").run_id
    cell.at_step("job", "sleep")
    set_clock(1000 + 3599)
    assert cell.state().flows[-1].step == "sleep"
    set_clock(1000 + 3600)
    cell.at_step("job", "tidy")
    set_clock(1000 + 3601)
    assert cell.outcome(run_id).status == "done"


@pytest.mark.parametrize("file", ["rig.yaml", "remote.yaml"])
def test_sim_time_is_refused_while_a_device_is_real(ros, file):
    process = ros.spawn(CELLS / file, sim=False, use_sim_time=True).process
    assert process.wait() == 2
    assert "while a device is real" in process.output
