"""Makes one call of a pymodbus client, and prints the reply as JSON.

Usage: pymodbus_client.py tcp|rtu_over_tcp|rtu WHERE UNIT METHOD KEYWORDS-AS-JSON
"""

import json
import sys

from pymodbus import FramerType
from pymodbus.client import ModbusSerialClient, ModbusTcpClient


def call(mode, where, unit, method, keywords):
    if mode == "rtu":
        client = ModbusSerialClient(where, baudrate=115200, timeout=10, retries=0)
    else:
        host, port = where.split(":")
        framer = FramerType.SOCKET if mode == "tcp" else FramerType.RTU
        client = ModbusTcpClient(host, port=int(port), framer=framer, timeout=10, retries=0)
    with client:
        reply = getattr(client, method)(device_id=int(unit), **json.loads(keywords))
    if reply.isError():
        return {"exception": reply.exception_code}
    return getattr(reply, "registers", None) or getattr(reply, "bits", None)


if __name__ == "__main__":
    print(json.dumps(call(*sys.argv[1:])))
