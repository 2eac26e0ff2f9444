"""Starts the node as launch does, and talks to it from outside through rclpy."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from collections import deque
from pathlib import Path

import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from uniflow_msgs import srv
from uniflow_msgs.action import RunTask
from uniflow_msgs.msg import CellState

CELLS = Path(__file__).parent / "cells"
PREFIX = Path(get_package_prefix("uniflow_ros"))
SHARE = PREFIX / "share/uniflow_ros"
NODE = PREFIX / "lib/uniflow_ros/uniflow_node"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Generous, so that only a fault runs into it, however busy the machine.
DEADLINE = int(os.environ.get("UNIFLOW_TEST_DEADLINE", 60))

SERVICES = {
    "start_task": srv.StartTask,
    "cancel_task": srv.CancelTask,
    "command": srv.Command,
    "describe": srv.Describe,
    "get_run": srv.GetRun,
    "get_value": srv.GetValue,
    "post_event": srv.PostEvent,
    "stop": Trigger,
    "change_state": ChangeState,
    "get_state": GetState,
}


class Process:
    """A child in a process group of its own, with its output in a file."""

    def __init__(self, command, log, **options):
        self.path = log
        with open(log, "w") as file:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self.path.read_text()

    def wait(self, timeout=DEADLINE):
        return self.popen.wait(timeout)

    def end(self, how=signal.SIGINT):
        """Signals the whole group, as a terminal does, and gives the exit status."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, how)
        return self.wait()


class Ros:
    """One test's rclpy node and processes, in a namespace of their own."""

    def __init__(self, namespace, folder):
        self.namespace, self.folder, self.processes = namespace, folder, []
        self.node = rclpy.create_node("test", namespace=namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)

    def close(self):
        for process in reversed(self.processes):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.end()
            process.end(signal.SIGKILL)
            print(f"--- {process.path.name}\n{process.output[-6000:]}")
        for pid in self.remote_backstops():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.executor.shutdown()
        self.node.destroy_node()

    def remote_backstops(self):
        """The process ids of those that this test's nodes have started, known by its namespace."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                if words[0] == "remote-backstop" and f"__ns:={self.namespace}" in words:
                    found.append(int(process.name))
        return found

    def until(self, condition, timeout=DEADLINE):
        """Spins until `condition` gives something true, and returns that."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            self.executor.spin_once(timeout_sec=0.02)
        return result

    def result(self, future):
        self.until(future.done)
        return future.result()

    def listen(self, kind, topic, qos=1000):
        """The messages on `topic` so far, newest last."""
        messages = deque(maxlen=100_000)
        self.node.create_subscription(kind, topic, lambda it: messages.append(it), qos)
        return messages

    def publisher(self, kind, topic, qos=10):
        """A publisher that someone has subscribed to."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def run(self, *command, **options):
        log = self.folder / f"{len(self.processes)}-{Path(command[0]).name}.log"
        self.processes.append(Process(command, log, **options))
        return self.processes[-1]

    def write(self, text, name="cell.yaml"):
        (self.folder / name).write_text(text)
        return self.folder / name

    def spawn(
        self,
        file=CELLS / "rig.yaml",
        name="cell",
        args=(),
        binary=NODE,
        prefix=(),
        env=None,
        **parameters,
    ):
        """Starts a node, and does not wait for it."""
        parameters = {"cell": str(file), "sim": True, "http": "none", **parameters}
        files = json.dumps({"/**": {"ros__parameters": parameters}})
        files = self.write(files, f"{len(self.processes)}-params.yaml")
        remaps = ["-r", f"__node:={name}", "-r", f"__ns:={self.namespace}"]
        command = [*prefix, binary, "--ros-args", *remaps, "--params-file", files, *args]
        process = self.run(*command, env=env)
        return Cell(self, name, process)

    def start(self, *args, **parameters):
        """Starts a node, and waits until it is active."""
        return self.spawn(*args, **parameters).reaches("active")


class Cell:
    """A client of one node."""

    def __init__(self, ros, name, process=None):
        self.ros, self.name, self.process = ros, name, process
        self.clients, self.topics, self.action = {}, {}, None

    def client(self, service, kind=None):
        if service not in self.clients:
            kind = kind or SERVICES[service]
            client = self.ros.node.create_client(kind, f"{self.name}/{service}")
            self.ros.until(lambda: self.is_alive() and client.service_is_ready())
            self.clients[service] = client
        return self.clients[service]

    def is_alive(self):
        assert not self.process or self.process.popen.poll() is None, self.process.output
        return True

    def send(self, service, kind=None, /, **fields):
        client = self.client(service, kind)
        return client.call_async(client.srv_type.Request(**fields))

    def call(self, service, kind=None, /, **fields):
        return self.ros.result(self.send(service, kind, **fields))

    def lifecycle(self):
        # While two processes discover each other, the first answer can be lost.
        deadline = time.monotonic() + DEADLINE
        while True:
            assert time.monotonic() < deadline, "the node does not answer"
            future, patience = self.send("get_state"), time.monotonic() + 2
            self.ros.until(lambda: future.done() or time.monotonic() > patience)  # noqa: B023
            if future.done() or not self.is_alive():
                return future.result().current_state.label

    def reaches(self, state):
        self.ros.until(lambda: self.lifecycle() == state)
        return self

    def transit(self, label):
        return self.call("change_state", transition=Transition(label=label)).success

    def start(self, task, args=""):
        flow, task = task.split(".")
        return self.call("start_task", flow=flow, task=task, args=args)

    def outcome(self, run_id):
        def ended():
            answer = self.call("get_run", run_id=run_id)
            assert answer.accepted, answer
            return answer.outcome.status != "running" and answer.outcome

        return self.ros.until(ended)

    def run(self, task, args=""):
        """Runs a task through `~/start_task`, and gives its outcome."""
        started = self.start(task, args)
        assert started.accepted, started
        return self.outcome(started.run_id)

    def do(self, task, args=""):
        """Runs a task that must succeed, and gives its results."""
        outcome = self.run(task, args)
        assert outcome.status == "done", outcome
        return json.loads(outcome.result)

    def command(self, command, args=""):
        answer = self.call("command", command=command, args=args)
        assert answer.accepted, answer

    def get(self, name):
        answer = self.call("get_value", name=name)
        assert answer.accepted, answer
        return json.loads(answer.value)

    def home(self, axis="x"):
        self.do(f"{axis}.enable")
        self.do(f"{axis}.home")
        return self

    def send_goal(self, task, args="", **options):
        if not self.action:
            self.action = ActionClient(self.ros.node, RunTask, f"{self.name}/run_task")
            self.ros.until(self.action.server_is_ready)
        flow, task = task.split(".")
        return self.action.send_goal_async(RunTask.Goal(flow=flow, task=task, args=args), **options)

    def goal(self, *args, **options):
        return self.ros.result(self.send_goal(*args, **options))

    def topic(self, kind, name, qos=1000):
        if name not in self.topics:
            self.topics[name] = self.ros.listen(kind, name, qos)
        return self.topics[name]

    def state(self, condition=lambda state: True):
        """The latest `~/state`, once it meets `condition`."""
        states = self.topic(CellState, f"{self.name}/state", LATCHED)
        return self.ros.until(lambda: states and condition(states[-1]) and states[-1])

    def at_step(self, flow, step):
        self.state(lambda state: any((it.name, it.step) == (flow, step) for it in state.flows))

    def upcoming(self, kind, topic, read):
        """The first true thing that `read` makes of a message stamped after this call.

        A message that is older may still be on its way when a service has answered.
        """
        messages, since = self.topic(kind, topic), time.time_ns()

        def met():
            while messages:
                message = messages.popleft()
                is_new = Time.from_msg(message.header.stamp).nanoseconds > since
                if is_new and (found := read(message)):
                    return found

        return self.ros.until(met)

    def joints(self, condition=lambda joints: True):
        """The positions in the next `joint_states` that meets `condition`."""

        def read(message):
            joints = dict(zip(message.name, message.position, strict=True))
            return joints and condition(joints) and joints

        return self.upcoming(JointState, "joint_states", read)

    def diagnostic(self, component, condition=lambda status, values: True):
        """The next status of `component` that meets `condition`, and its values."""
        name = f"{self.ros.namespace[1:]}/{self.name}: {component}"

        def read(array):
            for status in array.status:
                values = {pair.key: pair.value for pair in status.values}
                if status.name == name and condition(status, values):
                    return status, values

        return self.upcoming(DiagnosticArray, "/diagnostics", read)

    def http(self, path):
        """Needs the parameter `http="127.0.0.1:0"`."""
        found = self.ros.until(lambda: re.findall(r"http://127\.0\.0\.1:\d+", self.process.output))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(found[-1] + path, timeout=DEADLINE) as response:
            return response.read().decode()
