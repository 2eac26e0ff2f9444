"""An rclpy node with pymodbus, doing the benchmarks' work.

Usage: rclpy_peer.py serve NAME HOST:PORT      answers ~/start_task, and writes the lamp for `io`
       rclpy_peer.py rest PLC LEFT RIGHT USB   scans the demo's devices as uniflow does
"""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import rclpy
import serial
from pymodbus.client import ModbusSerialClient
from pymodbus_peer import connect

from uniflow_msgs.msg import CellState
from uniflow_msgs.srv import StartTask


def serve(name: str, address: str) -> Any:
    node, client = rclpy.create_node(name), connect(address)

    def start(request: Any, response: Any) -> Any:
        if request.flow == "io":
            client.write_coil(1, "true" in request.args)
        response.accepted = True
        return response

    node.create_service(StartTask, "~/start_task", start)
    return node


def every(period: float, scan: Callable[[], object]) -> None:
    def repeat() -> None:
        try:
            while True:
                began = time.monotonic()
                scan()
                time.sleep(max(0, began + period - time.monotonic()))
        except Exception:
            # A peer that has stopped scanning would look cheap.
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=repeat, daemon=True).start()


def picker(port: str) -> Callable[[], object]:
    client = ModbusSerialClient(port, baudrate=115200)
    reads = [(unit, *read) for unit in (1, 2) for read in [(0x1003, 1), (0x602A, 4)]]
    reads.append((9, 0x07D0, 3))
    return lambda: [
        client.read_holding_registers(address, count=count, device_id=unit).registers[0]
        for unit, address, count in reads
    ]


def rest(address: str, left: str, right: str, usb: str) -> Any:
    node, plc, stage = rclpy.create_node("resting"), connect(address), serial.Serial(usb, 115200)
    every(0.02, lambda: (plc.read_coils(0, count=4), plc.read_discrete_inputs(0, count=7)))
    every(0.02, picker(left))
    every(0.02, picker(right))
    # It takes the last query's answer in one read, which is the least that could be done.
    every(0.05, lambda: (stage.read(stage.in_waiting), stage.write(b"?")))
    state = node.create_publisher(CellState, "~/state", 1)
    node.create_timer(1.0, lambda: state.publish(CellState()))
    return node


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(serve(*sys.argv[2:]) if sys.argv[1] == "serve" else rest(*sys.argv[2:]))
