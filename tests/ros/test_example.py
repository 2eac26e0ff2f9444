"""The example node with a flow of its own, and the example client."""

import sys

import pytest
from ros.harness import NODE


def client(ros, *words):
    namespace = ["--ros-args", "-r", f"__ns:={ros.namespace}"]
    return ros.run(sys.executable, NODE.with_name("run_task.py"), *words, *namespace)


def test_a_users_flow_is_started_by_clients_and_by_sequences(ros, repo, built):
    cell = ros.start(repo / "uniflow_ros/example/cell.yaml", binary=built / "doser_node")
    cell.do("gluer.two_dots")
    assert cell.start("glue.dose", "{ml: 51}").code == "out_of_range"

    def valve_becomes(value):
        cell.diagnostic("device io", lambda _, values: values["io.valve"] == value)

    assert cell.start("glue.dose", "{ml: 50}").accepted
    valve_becomes("true")
    assert cell.call("cancel_task", flow="glue").accepted
    valve_becomes("false")


@pytest.mark.parametrize(
    ("words", "status", "last"),
    [(["job.echo", "{text: hi}"], 0, 'done {"text":"hi"}'), (["job.ehco"], 1, "`echo`?")],
)
def test_the_client_prints_the_outcome(ros, cell, words, status, last):
    process = client(ros, *words)
    assert process.wait() == status
    assert process.output.strip().endswith(last)


def test_ctrl_c_in_the_client_cancels_the_task(ros, cell):
    process = client(ros, "job.nap")
    cell.at_step("job", "sleep")
    assert process.end() == 1
    assert "cancelled" in process.output
    assert cell.get("cleanups") == 1
