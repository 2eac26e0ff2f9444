"""A Modbus server on pymodbus, as unit 7, with the same tables as libmodbus_server.c.

Usage: pymodbus_server.py tcp | rtu_over_tcp | rtu PORT
Once it is ready it prints its address or port.
"""

import asyncio
import sys

from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

UNIT, SIZE = 7, 300


async def serve(mode, port=None):
    tables = (
        [SimData(0, values=[False] * SIZE, datatype=DataType.BITS)],
        [SimData(0, values=[n % 3 == 0 for n in range(SIZE)], datatype=DataType.BITS)],
        [SimData(0, values=[0] * SIZE, datatype=DataType.REGISTERS)],
        [SimData(0, values=[1000 + n for n in range(SIZE)], datatype=DataType.REGISTERS)],
    )
    device = SimDevice(UNIT, simdata=tables)
    if mode == "rtu":
        server = ModbusSerialServer(device, port=port, baudrate=115200)
    else:
        framer = FramerType.SOCKET if mode == "tcp" else FramerType.RTU
        server = ModbusTcpServer(device, framer=framer, address=("127.0.0.1", 0))
    await server.serve_forever(background=True)
    print(port or f"127.0.0.1:{server.transport.sockets[0].getsockname()[1]}", flush=True)
    await server.serving


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
