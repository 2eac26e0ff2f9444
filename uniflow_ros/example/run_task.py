#!/usr/bin/env python3
"""Runs one task of a cell and prints its steps. Ctrl-C cancels it.

Usage: run_task.py FLOW.TASK [ARGS], as in run_task.py load_x.move_to '{position: 100}'
"""

import signal
import sys
import threading

import rclpy
from rclpy.action import ActionClient

from uniflow_msgs.action import RunTask


def main(name: str, args: str = "") -> int:
    node = rclpy.create_node("run_task")
    client = ActionClient(node, RunTask, "cell/run_task")
    if not client.wait_for_server(timeout_sec=30):
        sys.exit("no cell answers")

    interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    flow, _, task = name.partition(".")
    sent = client.send_goal_async(
        RunTask.Goal(flow=flow, task=task, args=args),
        feedback_callback=lambda it: print(f"{it.feedback.flow}: {it.feedback.step}", flush=True),
    )
    rclpy.spin_until_future_complete(node, sent)
    result = sent.result().get_result_async()
    while not (result.done() or interrupted.is_set()):
        rclpy.spin_once(node, timeout_sec=0.1)  # Python sees Ctrl-C only between waits.
    if not result.done():
        sent.result().cancel_goal_async()
        rclpy.spin_until_future_complete(node, result)

    outcome = result.result().result.outcome
    print(outcome.status, outcome.message or outcome.result)
    return 0 if outcome.status == "done" else 1


if __name__ == "__main__":
    # rclpy's own handler would shut ROS down before the goal could be cancelled.
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    words = rclpy.utilities.remove_ros_args()[1:]
    sys.exit(main(*words) if len(words) in (1, 2) else __doc__)
