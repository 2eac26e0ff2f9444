"""By default only this computer can command the node."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from ros.computers import Computer
from ros.harness import CELLS, NODE

LOCALHOST = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


@pytest.fixture
def computers(ros):
    controller = Computer(ros)
    laptop = Computer(ros, beside=controller)
    controller.plug_into(laptop)
    return controller, laptop


@pytest.mark.parametrize("range_", ["", "SUBNET", "LOCALHOST"])
def test_another_computer_cannot_reach_the_node_even_by_its_address(computers, range_):
    controller, laptop = computers
    node = controller.start(env={"ROS_AUTOMATIC_DISCOVERY_RANGE": range_})
    sockets = Path(f"/proc/{controller.pid}/net/udp").read_text().splitlines()[1:]
    assert {row.split()[1].split(":")[0] for row in sockets} == {"0100007F"}  # 127.0.0.1
    stranger = laptop.client({"ROS_STATIC_PEERS": "192.0.2.1"})
    assert controller.client()("cell.reaches('active').do('job.echo')")
    # A node that starts later, and is open, shows that the stranger has had time to look.
    controller.start(name="open", env={"UNIFLOW_REACH": "network"})
    stranger("ros.until(lambda: 'open' in ros.node.get_node_names())")
    assert "cell" not in stranger("ros.node.get_node_names()")
    assert "only this computer can command the cell" in node.output


@pytest.mark.parametrize(
    "env", [{"UNIFLOW_REACH": "network"}, LOCALHOST | {"ROS_STATIC_PEERS": "192.0.2.2"}]
)
def test_the_user_can_let_another_computer_in(computers, env):
    controller, laptop = computers
    node = controller.start(env=env)
    assert laptop.client()("cell.reaches('active').do('job.echo')")
    assert "other computers can command the cell" in node.output


def test_a_real_cell_does_not_run_under_a_profile_that_may_open_it(ros):
    computer = Computer(ros)
    env = {"FASTRTPS_DEFAULT_PROFILES_FILE": str(ros.write("<profiles/>", "own.xml"))}
    refused = computer.spawn(CELLS / "remote.yaml", sim=False, env=env)
    assert refused.wait() == 2
    assert "UNIFLOW_REACH=network" in refused.output
    computer.start(CELLS / "remote.yaml", name="simulated", env=env)
    computer.start(CELLS / "remote.yaml", sim=False, env=env | {"UNIFLOW_REACH": "local"})


def test_a_socket_inherited_from_launch_is_not_taken_for_the_nodes_own(ros):
    computer = Computer(ros)
    launch = (
        "import os, socket, sys; it = socket.socket(type=socket.SOCK_DGRAM); it.bind(('', 0));"
        "it.set_inheritable(True); os.execv(sys.argv[1], sys.argv[1:])"
    )
    computer.enter += [sys.executable, "-c", launch]
    assert "only this computer" in computer.start().output


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run the node as another user")
def test_a_node_that_runs_as_a_service_user_answers_other_users(ros):
    with tempfile.TemporaryDirectory() as name:
        # The test's own folder is closed to other users.
        ros.folder = home = Path(name)
        home.chmod(0o777)
        env = os.environ | {"ROS_LOG_DIR": name, "XDG_STATE_HOME": name}
        prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        file, binary = shutil.copy(CELLS / "rig.yaml", home), shutil.copy(NODE, home)
        cell = ros.spawn(file, binary=binary, prefix=prefix, env=env)
        try:
            assert cell.reaches("active").call("stop").success
        finally:
            cell.process.end()
            print(ros.processes.pop().output)
