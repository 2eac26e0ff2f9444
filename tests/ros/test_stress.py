"""Many clients, floods, and peers that stall or vanish."""

import collections
import signal
import sys
import time
from pathlib import Path

from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros.harness import CELLS, LATCHED

from uniflow_msgs.srv import StartTask


def peer(ros, role):
    """Runs a part of peers.py in a process of its own, and waits until it is under way."""
    process = ros.run(sys.executable, Path(__file__).with_name("peers.py"), ros.namespace, role)
    ros.until(lambda: "under way" in process.output or process.popen.poll() is not None)
    assert process.popen.poll() is None, process.output
    return process


def deep_client(ros, depth=2000):
    client = ros.node.create_client(
        StartTask, "cell/start_task", qos_profile=QoSProfile(depth=depth)
    )
    ros.until(client.service_is_ready)
    return client


def test_eight_clients_get_exactly_one_answer_to_each_of_a_thousand_requests(ros, cell):
    clients = [deep_client(ros) for _ in range(8)]
    for client in clients:
        ros.result(client.call_async(StartTask.Request()))
    requests = [StartTask.Request(flow="job", task="echo"), None]
    futures = []
    for n in range(1000):
        requests[1] = StartTask.Request(flow=f"flow{n}")
        futures.append(clients[n % 8].call_async(requests[n // 8 % 2]))
    answers = [ros.result(future) for future in futures]

    for n, answer in enumerate(answers):
        assert f'"flow{n}"' in answer.message if n // 8 % 2 else answer.code in ("", "busy")
    run_ids = [answer.run_id for answer in answers if answer.accepted]
    assert run_ids and len(set(run_ids)) == len(run_ids)
    assert {cell.outcome(run_id).status for run_id in run_ids} == {"done"}


def test_no_start_that_arrives_before_a_stop_runs_after_it(ros, cell):
    assert cell.home().call("stop").success
    ros.until(lambda: "cell is stopped" in cell.process.output)
    client = deep_client(ros)
    ros.result(client.call_async(StartTask.Request()))
    move = StartTask.Request(flow="x", task="move_to", args="{position: 400, speed: 1}")
    # They pile up while it is frozen. A few hundred more would overflow DDS, and come seconds late.
    cell.process.popen.send_signal(signal.SIGSTOP)
    try:
        futures = [client.call_async(move) for _ in range(100)]
        disable = client.call_async(StartTask.Request(flow="turn", task="disable"))
        stop = cell.send("stop")
    finally:
        cell.process.popen.send_signal(signal.SIGCONT)
    assert ros.result(stop).success
    assert ros.result(disable).accepted
    codes = collections.Counter(ros.result(future).code for future in futures)
    assert set(codes) <= {"", "busy", "stopped"}, codes
    cell.state(lambda state: state.state_name == "stopped" and not state.flows[0].run_id)
    assert cell.diagnostic("device x")[1]["x.moving"] == "false"
    assert cell.do("job.echo") == {"text": ""}


def test_a_flood_of_posts_is_counted_and_does_not_hold_up_a_stop(ros, cell):
    move = cell.home().start("x.move_to", "{position: 400, speed: 1}")
    cell.client("stop")
    peer(ros, "flood")
    _, values = cell.diagnostic("pump", lambda _, values: int(values["posts dropped"]) > 0)
    delivered = int(values["posts delivered"])
    assert cell.call("stop").success
    assert cell.outcome(move.run_id).status == "cancelled"
    # Had the stop queued behind the posts, the 1,024 that were waiting would have gone first.
    assert int(cell.diagnostic("pump")[1]["posts delivered"]) < delivered + 1024
    assert resident_mib(cell) < 300


def test_a_stalled_subscriber_and_a_vanished_client_do_not_hold_up_the_cell(ros, cell):
    frozen = peer(ros, "subscribe")
    frozen.popen.send_signal(signal.SIGSTOP)
    try:
        peer(ros, "nap").end(signal.SIGKILL)
        cell.at_step("job", "sleep")
        assert cell.call("cancel_task", flow="job").accepted
        cell.state(lambda state: not state.flows[-1].run_id)
        # More events than any queue on the way to the subscriber holds.
        for _ in range(600):
            cell.do("job.echo")
        cell.home().do("job.shuttle")
        assert cell.diagnostic("pump")[1]["events dropped"] == "0"
    finally:
        frozen.end(signal.SIGKILL)


def test_a_client_that_cannot_be_answered_does_not_put_its_backlog_before_a_stop(ros, cell):
    def blocked():
        return cell.process.output.count("a client of `~/start_task` could not be answered")

    assert cell.call("stop").success
    # Its requests arrive, but a latched reader never matches the service's writer.
    qos = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    deaf = ros.node.create_client(StartTask, "cell/start_task", qos_profile=qos)
    ros.until(lambda: deaf.call_async(StartTask.Request()) and blocked())
    for _ in range(5):
        for _ in range(100):
            deaf.call_async(StartTask.Request())
        stop = cell.send("stop")
        before = blocked()
        assert ros.result(stop).success
        # One before it is received, one before it is answered, and slack for a busy machine.
        assert blocked() - before <= 10


def resident_mib(cell):
    status = Path(f"/proc/{cell.process.popen.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024


def cpu_at_rest(ros, cell, seconds=5):
    """The share of a core that the node uses."""

    def used():
        tasks = Path(f"/proc/{cell.process.popen.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    before, end = used(), time.monotonic() + seconds
    ros.until(lambda: time.monotonic() > end)
    return (used() - before) / seconds


def test_after_a_thousand_goals_and_a_rest_the_node_is_as_it_was(ros):
    cell = ros.start(CELLS / "remote.yaml")
    statuses = ros.listen(GoalStatusArray, "cell/run_task/_action/status", LATCHED)

    def run_goals(count):
        for _ in range(count):
            result = ros.result(cell.goal("job.is_fresh").get_result_async())
            assert result.status == GoalStatus.STATUS_SUCCEEDED

    run_goals(1)
    fresh_cpu, fresh_memory = cpu_at_rest(ros, cell), resident_mib(cell)
    run_goals(1000)
    ros.until(lambda: statuses and not statuses[-1].status_list, timeout=120)
    cpu, memory = cpu_at_rest(ros, cell), resident_mib(cell)
    print(f"CPU {fresh_cpu:.2%} then {cpu:.2%}; memory {fresh_memory:.1f} then {memory:.1f} MiB")
    assert cpu < 2 * fresh_cpu + 0.01
    # The cell remembers the outcomes of its last 4,096 runs, and `/rosout` its last 1,000 lines.
    assert memory < fresh_memory + 4
