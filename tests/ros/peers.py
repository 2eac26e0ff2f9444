"""Badly behaved peers for test_stress.py. Usage: peers.py NAMESPACE ROLE"""

import json
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.action import ActionClient
from rclpy.qos import HistoryPolicy, QoSProfile

from uniflow_msgs.action import RunTask
from uniflow_msgs.msg import CellState, Event, Post


def flood(node):
    """Posts payloads that take far longer to parse than to send."""
    publisher = node.create_publisher(Post, "cell/post", 100)
    post = Post(name="order", payload=json.dumps({"count": 1, "list": [1] * 10_000}))
    print("under way", flush=True)
    while True:
        publisher.publish(post)
        time.sleep(0.001)


def subscribe(node):
    """Subscribes reliably, so that the node must keep what this has not acknowledged."""
    qos = QoSProfile(history=HistoryPolicy.KEEP_ALL)
    topics = {"cell/events": Event, "cell/state": CellState, "/diagnostics": DiagnosticArray}
    for topic, kind in topics.items():
        node.create_subscription(kind, topic, lambda _: print("under way", flush=True), qos)
    rclpy.spin(node)


def nap(node):
    """Sends a goal and asks for its result."""
    client = ActionClient(node, RunTask, "cell/run_task")
    client.wait_for_server()
    sent = client.send_goal_async(RunTask.Goal(flow="job", task="nap"))
    rclpy.spin_until_future_complete(node, sent)
    sent.result().get_result_async()
    print("under way", flush=True)
    rclpy.spin(node)


if __name__ == "__main__":
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    globals()[sys.argv[2]](rclpy.create_node(sys.argv[2], namespace=sys.argv[1]))
