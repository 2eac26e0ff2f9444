"""The launch files and the manual's commands, through the real `ros2`, where there is one."""

import os
import re
import shutil
import subprocess

import pytest
from ros.harness import CELLS, DEADLINE, Cell

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="`ros2` is not on PATH")


@pytest.fixture
def launch(ros):
    def launch(file, *arguments):
        return ros.run("ros2", "launch", "uniflow_ros", file, *arguments)

    return launch


def test_the_manuals_first_steps_work_as_printed(ros, repo):
    steps = (repo / "docs/ros.md").read_text().split("## First steps")[1].split("\n## ")[0]
    start, *commands = re.findall(r"^ros2 .*", steps, re.MULTILINE)
    demo = ros.run(*start.split(), "http:=127.0.0.1:0")
    cell = Cell(ros, "/cell", demo).reaches("active")
    expected = {
        "lifecycle get": "active",
        "lifecycle set": "successful",
        "param set": "successful",
        "send_goal": "status: SUCCEEDED",
        "start_task": "accepted=True",
        "joint_states": "- load_x",
        "stop": "success=True",
        "/cell/state": "good: 1",
        "describe": "load_x",
        "run_task.py": "done",
    }
    try:
        # A daemon that has just started knows no nodes yet.
        subprocess.run(["ros2", "daemon", "start"], check=True, timeout=DEADLINE)
        ros.until(lambda: "/cell" in subprocess.getoutput("ros2 lifecycle nodes"))
        for command in commands:
            cell.state(lambda state: state.state_name != "stopping")
            output = subprocess.check_output(command, shell=True, text=True, timeout=DEADLINE * 2)
            assert next(text for key, text in expected.items() if key in command) in output
    finally:
        subprocess.run(["ros2", "daemon", "stop"], check=False, timeout=DEADLINE)
    assert demo.end() == 0
    assert "finished cleanly" in demo.output


def test_arguments_name_the_node_and_beat_the_parameter_file(ros, launch):
    file = ros.write("/**: {ros__parameters: {sim: true, http: none, autostart: true}}", "p.yaml")
    names = [f"namespace:={ros.namespace}", "name:=rig", f"params_file:={file}"]
    process = launch("cell.launch.py", f"cell:={CELLS / 'rig.yaml'}", "autostart:=false", *names)
    cell = Cell(ros, "rig", process).reaches("unconfigured")
    assert cell.transit("configure") and cell.transit("activate")
    cell.home().do("job.shuttle")


def test_a_users_node_is_launched_by_its_path(ros, launch, repo, built):
    arguments = [f"executable:={built}/doser_node", f"cell:={repo}/uniflow_ros/example/cell.yaml"]
    process = launch(
        "cell.launch.py", *arguments, "sim:=true", "http:=none", f"namespace:={ros.namespace}"
    )
    Cell(ros, "cell", process).reaches("active").do("gluer.two_dots")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("http:=none", "give the parameter `cell`"),
        ("params_file:=missing.yaml", "there is no file"),
        ("sim:=maybe", "maybe"),
        ("simulate:=true", "no argument"),
        ("SIM:=true", "no argument"),
        ("sim_mode:=true", "no argument"),
        ("use_fake_hardware:=true", "no argument"),
        ("param_file:=true", "no argument"),
    ],
)
def test_a_wrong_launch_says_why_and_ends(launch, argument, cause):
    process = launch("cell.launch.py", argument)
    process.wait()
    assert cause in process.output


def test_the_node_does_not_outlive_a_launch_that_is_killed(ros, launch):
    process = launch("demo.launch.py", "http:=none", f"namespace:={ros.namespace}")
    cell = Cell(ros, "cell", process).reaches("active")
    cell.state(lambda state: state.active)
    process.popen.terminate()
    cell.state(lambda state: state.state == state.UNDEFINED)


@pytest.mark.parametrize("file", ["demo.launch.py", "line.launch.py"])
def test_the_simulated_launches_keep_to_this_computer(ros, file):
    script = ros.write("#!/bin/sh\necho reach=$UNIFLOW_REACH\n", "node.sh")
    script.chmod(0o755)
    command = ["ros2", "launch", "uniflow_ros", file, f"executable:={script}"]
    for extra, expected in [([], "local"), (["reach:=network"], "network")]:
        env = os.environ | {"UNIFLOW_REACH": "local" if extra else "network"}
        process = ros.run(*command, *extra, env=env)
        process.wait()
        assert set(re.findall(r"reach=(\w+)", process.output)) == {expected}


def test_the_line_makes_parts(ros, launch):
    process = launch("line.launch.py", "cycles:=2", "http:=none")
    Cell(ros, "/right/cell", process).state(lambda state: state.good == 2)
    ros.until(lambda: "finished cleanly" in process.output)
    assert process.end() == 0
