"""The device's side of the wire: remote I/O and a Leadshine drive, served by pymodbus."""

import asyncio
import threading
import time

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

PULSES_PER_MM = 500
ENABLE, STATUS, COMMAND, POSITIONS, PATH = 0x000F, 0x1003, 0x6002, 0x602A, 0x6200
HOME, QUICK_STOP, ABSOLUTE = 0x20, 0x40, 1

CELL = """
buses:
  plc: { modbus_tcp: { address: "ADDRESS" }, scan: 10ms, timeout: 2s }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
      button: { holding_register: 0 }
      level: { holding_register: 1, scale: 0.1 }
      spindle: { holding_register: 10, safe: 0 }
      clamp: { holding_register: 11, safe: keep }
      copy: { holding_register: 12, safe: keep }
  x: { driver: leadshine_icl, bus: plc, unit: 2, pulses_per_mm: 500, limits: [0, 400] }
sequences:
  job:
    tasks:
      setup: { steps: [{ run: x.enable }, { run: x.home }] }
      cut:
        steps:
          - { name: start, set: { io.spindle: 1, io.clamp: 1 } }
          - { name: feed, run: x.move_to, args: { position: 400, speed: 1 } }
        cleanup:
          - { name: retreat, run: x.move_to, args: { position: 0 } }
      measure:
        args: { above: { type: float, default: 20 } }
        results: { level: float }
        steps:
          - { name: fill, wait: io.level > above, timeout: 1s }
          - { name: copy, set: { io.copy: io.copy + 1 } }
          - { name: report, return: { level: io.level } }
setup: job.setup
cycle: job.cut
rules:
  button: { when: io.button == 1, command: [reset, start] }
"""


class Drive:
    """Moves at the speed that it is told, and finishes a move unless it is stopped."""

    def __init__(self):
        self.enabled = self.homed = False
        self.targets = []
        self._start = self._target = self._speed = self._since = self._until = 0

    @property
    def moving(self):
        return time.monotonic() < self._until

    @property
    def pulses(self):
        if not self.moving:
            return self._target
        travelled = self._speed * (time.monotonic() - self._since)
        return int(self._start + (travelled if self._target > self._start else -travelled))

    def _go(self, target, speed, seconds):
        self._start, self._target, self._speed = self.pulses, target, speed
        self._since = time.monotonic()
        self._until = self._since + seconds

    def write(self, address, words):
        if address == ENABLE:
            self.enabled = words == [1]
        elif (address, words) == (COMMAND, [HOME]):
            # From the switch, it first leaves it by a millimetre.
            away = max(self.pulses, PULSES_PER_MM)
            self._go(away, 0, 0)
            self._go(0, away, 1.0)
            self.homed = True
        elif (address, words) == (COMMAND, [QUICK_STOP]):
            self._go(self.pulses, 0, 0)
        elif address == PATH and words[0] == ABSOLUTE:
            target, speed = words[1] << 16 | words[2], words[3] * 10000 / 60
            self.targets.append(target / PULSES_PER_MM)
            self._go(target, speed, abs(target - self.pulses) / speed)

    def show(self, registers):
        registers[1] = 10000
        registers[0x6006:0x600A] = [0x7FFF, 0xFFFF, 0x8000, 0]
        registers[0x600A] |= 4  # It homes on a switch of its own.
        moving = self.moving
        registers[STATUS] = self.enabled << 1 | moving << 2 | (self.homed and not moving) << 6
        registers[POSITIONS : POSITIONS + 4] = divmod(self.pulses, 0x10000) * 2


class Machine:
    """Unit 1 is 20 registers, and unit 2 the drive. `writes` lists what either was sent."""

    def __init__(self):
        self.registers, self.drive, self.writes, self.requests = [0] * 20, Drive(), [], 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._server = self._call(self._serve())
        self.address = f"127.0.0.1:{self._server.transport.sockets[0].getsockname()[1]}"
        self.cell = CELL.replace("ADDRESS", self.address)

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _serve(self):
        def device(unit, size, write, show):
            async def action(_function, _first, address, _count, registers, words):
                self.requests += 1
                if words is not None:
                    self.writes.append((unit, address, list(words)))
                    write(address, list(words))
                show(registers)

            data = [SimData(0, values=[0] * size, datatype=DataType.REGISTERS)]
            return SimDevice(unit, simdata=data, action=action)

        def write_io(address, words):
            self.registers[address : address + len(words)] = words

        def show_io(registers):
            registers[:20] = self.registers

        devices = [
            device(1, 20, write_io, show_io),
            device(2, 0x6300, self.drive.write, self.drive.show),
        ]
        server = ModbusTcpServer(devices, address=("127.0.0.1", 0))
        await server.serve_forever(background=True)
        return server

    def unplug(self):
        """Stops answering. The port stays ours, so that nothing else can take it."""
        self._loop.call_soon_threadsafe(self._loop.stop)

    def close(self):
        if self._loop.is_running():
            self._call(self._server.shutdown())
            self.unplug()
