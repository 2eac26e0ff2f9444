"""pymodbus doing the benchmarks' work, with its blocking client, which is the quicker one.

Usage: pymodbus_peer.py read|follow HOST:PORT
"""

import sys
import time

from pymodbus.client import ModbusTcpClient


def connect(address: str) -> ModbusTcpClient:
    host, port = address.split(":")
    client = ModbusTcpClient(host, port=int(port), timeout=60, retries=0)
    if not client.connect():
        sys.exit(f"cannot connect to {address}")
    return client


def main(work: str, address: str) -> None:
    client = connect(address)
    while work == "read":
        client.read_holding_registers(0, count=10)
    while True:
        button, lamp = client.read_coils(0, count=2).bits[:2]
        if button != lamp:
            client.write_coil(1, button)
        else:
            time.sleep(0.001)


if __name__ == "__main__":
    main(*sys.argv[1:])
