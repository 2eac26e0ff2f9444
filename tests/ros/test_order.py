"""A stop refuses every start that was sent before it, however late DDS delivers that start."""

import contextlib

import pytest
from ros.computers import Computer
from ros.harness import CELLS

NETWORK = {"UNIFLOW_REACH": "network"}
STOP = "cell.call('stop').success"
ECHO = "cell.start('job.echo').code"


@contextlib.contextmanager
def losing_big_packets(computer, interface="lo"):
    """Loses each request whose arguments are `BIG`, however often DDS sends it, and no stop."""
    computer.run(f"tc qdisc add dev {interface} root bfifo limit 1000")
    yield
    computer.run(f"tc qdisc del dev {interface} root")


def connected(computer, **options):
    """A client that has been answered, and knows the services that the tests use."""
    client = computer.client(**options)
    client("cell.reaches('active'), cell.client('stop'), cell.client('start_task')")
    client("(BIG := '{} #' + 'x' * 1000)")
    return client


@pytest.fixture
def computer(ros):
    return Computer(ros)


@pytest.mark.parametrize("stopper", ["the same client", "another client"])
def test_what_was_lost_before_a_stop_is_refused_on_every_way_in(computer, stopper):
    computer.start()
    client = connected(computer)
    other = client if stopper == "the same client" else connected(computer)
    client("cell.client('command'), cell.client('post_event'), cell.goal('job.echo')")
    client("(posts := ros.publisher(Post, 'cell/post'))")
    with losing_big_packets(computer):
        client("(start := cell.send('start_task', flow='job', task='nap', args=BIG))")
        client("(goal := cell.send_goal('job.nap', BIG))")
        client("(command := cell.send('command', command='reset', args=BIG))")
        client("(event := cell.send('post_event', name='order', payload=BIG))")
        client("posts.publish(Post(name='order', payload=BIG))")
        assert other(STOP)

    assert client("[ros.result(it).code for it in (start, command, event)]") == ["stopped"] * 3
    goal = "ros.result(ros.result(goal).get_result_async()).result.outcome.code"
    assert client(goal) == "stopped"
    client("cell.diagnostic('pump', lambda _, values: values['posts refused'] == '1')")
    assert client(ECHO) == ""


def test_what_halts_is_refused_neither_by_a_stop_nor_by_an_inactive_node(computer):
    node = computer.start()
    client = connected(computer)
    client("cell.client('command'), cell.client('cancel_task')")
    halts = (
        "(halts := [cell.send('command', command=it, args=BIG) for it in ('hold', 'suspend')]"
        " + [cell.send('cancel_task', flow='job')]"
        " + [cell.send('start_task', flow='x', task=it, args=BIG)"
        " for it in ('stop', 'hold', 'disable')])"
    )
    codes = "[ros.result(it).code for it in halts]"
    with losing_big_packets(computer):
        client(halts)
        assert client(STOP)
    assert "stopped" not in client(codes)
    assert client("cell.transit('deactivate')")
    client(halts)
    assert "inactive" not in client(codes)
    assert client("cell.call('command', command='abort').accepted")
    computer.ros.until(lambda: "by a ROS service client" in node.output)


@pytest.mark.parametrize(
    "stop",
    [
        "cell.call('command', command='stop').accepted",
        "cell.transit('deactivate') and cell.transit('activate')",
        "cell.goal('x.stop').accepted",
    ],
)
def test_other_ways_to_stop_refuse_a_lost_start_too(computer, stop):
    computer.start()
    client = connected(computer)
    client("cell.client('command'), cell.client('change_state'), cell.goal('job.echo')")
    with losing_big_packets(computer):
        client("(start := cell.send('start_task', flow='x', task='enable', args=BIG))")
        client("(disable := cell.send('start_task', flow='turn', task='disable', args=BIG))")
        assert client(stop)
    assert client("ros.result(start).code") == "stopped"
    assert client("ros.result(disable).accepted")


def test_a_start_that_was_sent_to_an_inactive_node_does_not_run_once_it_is_active(computer):
    computer.start()
    client = connected(computer)
    assert client("cell.transit('deactivate')")
    with losing_big_packets(computer):
        client("(start := cell.send('start_task', flow='job', task='nap', args=BIG))")
        assert client("cell.transit('activate')")
    assert client("ros.result(start).code") == "stopped"


def test_a_stop_that_the_cell_gives_itself_refuses_a_lost_start(ros, computer):
    rule = "rules:\n  button: { when: vars.cleanups == 1, command: stop }\n"
    computer.start(ros.write((CELLS / "rig.yaml").read_text() + rule))
    client = connected(computer)
    client("cell.command('reset'), cell.state(lambda state: state.state_name == 'idle')")
    with losing_big_packets(computer):
        client("(start := cell.send('start_task', flow='job', task='nap', args=BIG))")
        client("cell.command('set', '{variable: cleanups, value: 1}')")
        client("cell.state(lambda state: state.state_name == 'stopped')")
    assert client("ros.result(start).code") == "stopped"


def test_a_start_that_follows_the_answer_to_a_stop_is_not_taken_for_an_old_one(cell):
    for _ in range(200):
        assert cell.call("stop").success
        assert cell.start("job.echo").code != "stopped"


@pytest.mark.parametrize("skew", [2, 3600, -3600])
def test_a_wrong_clock_lets_no_old_start_through_and_locks_nobody_out(ros, computer, skew):
    panel = Computer(ros, beside=computer)
    computer.plug_into(panel)
    computer.start(env=NETWORK)
    local, client = connected(computer), connected(panel, skew=skew)
    for stopper in [local, client]:
        with losing_big_packets(panel, "cable"):
            client("(start := cell.send('start_task', flow='job', task='nap', args=BIG))")
            assert stopper(STOP)
        assert client("ros.result(start).code") == "stopped"
        assert stopper is client or "clock differs" in client("start.result().message")
        # Two requests half a second apart measure a clock.
        client("ros.until(lambda: cell.start('job.echo').accepted, timeout=3)")
    for stopper in [local, client]:
        assert stopper(STOP)
        assert client(ECHO) != "stopped"
