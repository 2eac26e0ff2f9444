"""The node's tests need ROS and the built workspace: run them with `scripts/test tests/ros`."""

import itertools
import os
from pathlib import Path

import pytest

rclpy = pytest.importorskip("rclpy", reason="no ROS is sourced")
pytest.register_assert_rewrite("ros.harness")
numbers = itertools.count()


@pytest.fixture(scope="session")
def domain(tmp_path_factory):
    """Keeps all traffic on this machine, and apart from other test runs."""
    folder = tmp_path_factory.mktemp("ros")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        patch.delenv("ROS_STATIC_PEERS", raising=False)
        patch.delenv("UNIFLOW_REACH", raising=False)
        patch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
        patch.setenv("ROS_LOG_DIR", str(folder / "log"))
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        yield
        rclpy.shutdown()


@pytest.fixture
def ros(domain, tmp_path):
    from ros.harness import Ros

    ros = Ros(f"/test{os.getpid()}_{next(numbers)}", tmp_path)
    yield ros
    ros.close()


@pytest.fixture
def cell(ros):
    """The node, active, with cells/rig.yaml simulated."""
    return ros.start()


@pytest.fixture
def built(repo):
    """Where cargo has put the nodes that colcon does not install."""
    return Path(os.environ.get("UNIFLOW_BUILT", repo / "target/debug"))
