"""Two nodes never run under one name, since each request would reach both."""

import select
import signal
import socket

import pytest
from ros.computers import Computer

NETWORK = {"UNIFLOW_REACH": "network"}
CELL = """
buses: { plc: { modbus_tcp: { address: "127.0.0.1:%d" } } }
devices:
  io: { driver: modbus_io, bus: plc, signals: { ram: { coil: 0, safe: false } } }
"""


def is_decided(process):
    return "node is active" in process.output or process.popen.poll() is not None


def assert_that_one_runs(ros, processes):
    ros.until(lambda: all(map(is_decided, processes)))
    statuses = [process.popen.poll() for process in processes]
    assert statuses.count(None) == 1 and statuses.count(1) == len(processes) - 1


@pytest.fixture
def computers(ros):
    left = Computer(ros)
    right = Computer(ros, beside=left)
    left.plug_into(right)
    return left, right


def test_a_node_whose_name_is_taken_opens_no_link(ros, cell):
    with socket.create_server(("127.0.0.1", 0)) as device:
        twin = ros.spawn(ros.write(CELL % device.getsockname()[1]), sim=False).process
        ros.until(lambda: is_decided(twin))
        assert twin.popen.poll() == 1
        assert not select.select([device], [], [], 0)[0]
    assert f"this computer already has the name {ros.namespace}/cell" in twin.output
    cell.do("job.echo")
    ros.start(name="other")


def test_of_nodes_that_start_together_one_runs(ros):
    assert_that_one_runs(ros, [ros.spawn().process for _ in range(4)])


def test_a_node_that_was_killed_frees_its_name_at_once(ros, cell):
    cell.process.end(signal.SIGKILL)
    assert_that_one_runs(ros, [ros.spawn().process])


def test_a_name_is_taken_across_the_network_until_its_node_is_killed(ros, computers):
    left, right = computers
    first = left.start(env=NETWORK)
    second = right.spawn(env=NETWORK)
    assert_that_one_runs(ros, [first, second])
    assert "another computer already has the name" in second.output
    assert "ERROR" not in first.output
    first.end(signal.SIGKILL)
    right.start(env=NETWORK).end(signal.SIGKILL)
    right.start(env=NETWORK)


def test_of_nodes_that_start_together_on_two_computers_one_runs(ros, computers):
    assert_that_one_runs(ros, [computer.spawn(env=NETWORK) for computer in computers])


def test_twins_that_meet_later_start_nothing_until_one_has_gone(ros, computers):
    # A queue with no room loses every packet, as a switch that is off does.
    for computer in computers:
        computer.run("tc qdisc add dev cable root pfifo limit 0")
    twins = [computer.start(env=NETWORK) for computer in computers]
    client = computers[0].client()
    client("cell.reaches('active')")
    for computer in computers:
        computer.run("tc qdisc del dev cable root")
    ros.until(lambda: all("nothing can be started" in twin.output for twin in twins))

    assert client("cell.start('job.nap').code") == "name_taken"
    assert "already has the name" in client("cell.diagnostic('cell')[0].message")
    assert client("cell.call('stop').success and cell.start('x.disable').accepted")
    twins[1].end(signal.SIGKILL)
    client("ros.until(lambda: cell.start('job.echo').accepted)")
