"""Each shipped profile drives a device that was written apart from it, and is judged by that."""

import re
import subprocess
from dataclasses import dataclass

import pytest
from cli.helpers import backstops
from cli.makers import AbbAcs580, DeltaMs300, DhPge, OrientalAz
from cli.wire import Wire
from waiting import until


@dataclass
class Kit:
    """A device, its settings, the steps that ready it, and one that keeps it going at `speed`."""

    device: type
    rtu: bool
    settings: str
    setup: str
    work: str
    speed: float


MOTOR = "max_speed: 50, reverse: true, ramp_time: 400ms"
RUN = "{ run: it.reset }", "{ run: it.run, args: { speed: 30 } }", 30
KITS = {
    "delta_ms300": Kit(DeltaMs300, True, MOTOR, *RUN),
    "abb_acs580": Kit(AbbAcs580, False, f"{MOTOR}, scale: 0.5", *RUN),
    "oriental_az": Kit(
        OrientalAz,
        True,
        "pulses_per_mm: 100, limits: [-50, 900], acceleration: 2000, homing_speed: 200, speed: 200",
        "{ run: it.reset }, { run: it.enable }, { run: it.home }",
        "{ run: it.move_to, args: { position: 900, speed: 20, acceleration: 100 } }",
        2000,
    ),
    "dh_pge": Kit(
        DhPge,
        False,
        "stroke: 50",
        "{ run: it.activate, args: { force: true } }",
        "{ run: it.close, args: { speed: 1 } }",
        -50,
    ),
}
MOTORS = ["delta_ms300", "abb_acs580"]
DRIVES = [*MOTORS, "oriental_az"]
# A run ends within 0.5 Hz of its speed. At that very edge, rounding adds a little.
AT_SPEED = 0.5 + 1e-6

CELL = """
buses:
  line: {{ {bus}, scan: 10ms, timeout: 300ms }}
devices:
  it: {{ profile: {profile}, bus: line, unit: 1, {kit.settings} }}
sequences:
  job:
    tasks:
      setup: {{ steps: [{kit.setup}] }}
      cycle: {{ steps: [{kit.work}, {{ delay: 1h }}] }}
setup: job.setup
cycle: job.cycle
"""


class Cell:
    """One device on its wire, and the real command, which is typed to."""

    def __init__(self, profile, launch, folder):
        self.kit, self._launch, self._folder = KITS[profile], launch, folder
        self.device = self.kit.device()
        self.wire = Wire(self.device, self.kit.rtu)
        text = CELL.format(bus=self.wire.bus, profile=profile, kit=self.kit)
        (folder / "cell.yaml").write_text(text)
        self.process = None

    def said(self):
        return "".join((self._folder / name).read_text() for name in ["out", "err"])

    def type(self, *lines):
        """Types lines, waits until they are done, and returns what they have printed."""
        if not self.process:
            run = ["run", "cell.yaml", "--quiet"]
            self.process = self._launch(*run, stdin=subprocess.PIPE, text=True)
        out = self._folder / "out"
        before = len(out.read_text())
        print(*lines, "get cell.good", sep="\n", file=self.process.stdin, flush=True)
        self.until(lambda: "cell.good" in out.read_text()[before:])
        return out.read_text()[before:]

    def until(self, condition):
        until(lambda: self.process.poll() is not None or condition(), self.said)
        assert self.process.poll() is None, self.said()

    def work(self):
        self.type("reset", "wait idle", "start", "wait execute")
        self.until(self.is_at_speed)

    def is_at_speed(self):
        return self.device.speed == pytest.approx(self.kit.speed, rel=0.001)

    def stays_at_rest(self):
        """It is at rest now, and through the controller's next scans."""
        assert not self.device.speed, self.said()
        starts, requests = self.device.starts, self.wire.requests
        self.until(lambda: self.wire.requests > requests + 15)
        assert (self.device.speed, self.device.starts) == (0, starts), self.said()


@pytest.fixture
def cell(request, launch, folder):
    cell = Cell(request.param, launch, folder)
    yield cell
    if cell.process:
        cell.process.kill()
    cell.wire.close()
    # After a lost reply, an RTU link asks with another function to get in step. Any answer will do.
    assert [request for request in cell.wire.refused if request[0] != 4] == []


def on(*profiles):
    return pytest.mark.parametrize("cell", profiles, indirect=True)


@on(*KITS)
def test_it_is_at_rest_when_the_cell_says_so_and_goes_on_only_when_told(cell):
    cell.work()
    cell.type("hold", "wait held")
    cell.stays_at_rest()
    cell.type("unhold", "wait execute")
    cell.until(cell.is_at_speed)
    cell.type("stop", "wait stopped")
    cell.stays_at_rest()
    cell.work()
    cell.type("abort", "wait aborted")
    cell.stays_at_rest()
    cell.type("clear", "wait stopped")
    cell.stays_at_rest()
    assert re.findall(r"ERROR alarm (\w+)", cell.said()) == ["aborted"]


@on(*KITS)
def test_a_lost_link_aborts_and_it_is_stopped_as_soon_as_it_can_be(cell):
    cell.work()
    cell.wire.cable.cut()
    cell.type("wait aborted")
    assert cell.is_at_speed() and "stop_unconfirmed" in cell.type("status")
    cell.wire.cable.mend()
    cell.until(lambda: not cell.device.speed)
    cell.stays_at_rest()


@on(*KITS)
def test_the_backstop_stops_it_when_the_controller_is_killed(cell):
    cell.work()
    cell.process.kill()
    until(lambda: not backstops())
    assert not cell.device.speed
    assert "cell-backstop: stopped and safe: it" in cell.said()


@on(*DRIVES)
def test_one_that_is_found_running_is_stopped(cell):
    cell.wire.do(cell.device.start_by_hand)
    until(lambda: cell.device.speed)
    cell.type()
    cell.until(lambda: not cell.device.speed)
    cell.stays_at_rest()


@on(*DRIVES)
def test_a_trip_is_named_and_its_reset_starts_nothing(cell):
    cell.work()
    cell.wire.do(cell.device.trip)
    cell.type("wait aborted")
    assert not cell.device.speed, "it is still coasting"
    assert ("overcurrent" if cell.kit.device is AbbAcs580 else "overload") in cell.said()
    starts = cell.device.starts
    cell.type("clear", "wait stopped", "it.reset")
    assert not cell.device.fault
    cell.stays_at_rest()
    assert cell.device.starts == starts
    cell.work()


@on(*KITS)
def test_a_power_cycle_fails_the_work_and_the_setup_recovers(cell):
    cell.work()
    cell.wire.do(cell.device.power_cycle)
    cell.type("wait aborted")
    cell.stays_at_rest()
    cell.type("clear", "wait stopped")
    cell.work()


@on(*MOTORS)
def test_a_run_ends_at_its_speed_in_either_direction_whatever_warning_stands(cell):
    cell.device.warning = 9
    for speed in [20, 22, -35.5, 50]:
        cell.type(f"it.run speed: {speed}")
        assert cell.device.speed == pytest.approx(speed, abs=AT_SPEED)
        cell.until(lambda speed=speed: f"it.speed = {speed}" in cell.type("get it.speed"))
    cell.type("it.stop")
    cell.stays_at_rest()


@on(*MOTORS)
def test_a_run_that_is_stopped_at_once_stays_stopped(cell):
    cell.type("it.reset", "it.run speed: 50 &")
    cell.until(lambda: cell.wire.writes)
    cell.type("it.stop")
    cell.stays_at_rest()
    cell.type("it.run speed: 10")
    assert cell.device.speed == pytest.approx(10, abs=AT_SPEED)


@on(*MOTORS)
def test_a_drive_that_obeys_its_keypad_fails_the_run_and_keeps_no_start(cell):
    cell.device.is_remote = False
    cell.type("try it.run speed: 30")
    assert "RS-485" in cell.said() or "keypad" in cell.said()
    cell.device.is_remote = True
    cell.stays_at_rest()


@on("oriental_az")
def test_the_axis_arrives_where_it_was_sent_and_gets_its_pause_between_frames(cell):
    cell.type("job.setup")
    assert cell.device.position == 0
    for position in [12.34, 12.35, -20, -20]:
        cell.type(f"it.move_to position: {position}")
        assert (cell.device.position, cell.device.speed) == (round(position * 100), 0)
    cell.type("it.move_by distance: 5", "it.disable")
    assert (cell.device.position, cell.device.inputs) == (-1500, OrientalAz.FREE)
    assert cell.wire.cable.shortest_pause >= 0.003


@on("oriental_az")
def test_an_axis_with_no_home_is_not_moved(cell):
    cell.device.has_home = False
    cell.type("try job.setup", "try it.move_to position: 10")
    assert "has no home" in cell.said() and "not homed" in cell.said()
    assert (cell.device.starts, cell.device.fault) == (0, 0)


@on("oriental_az")
def test_a_stop_input_that_another_master_left_on_fails_the_move(cell):
    cell.type("job.setup")
    cell.wire.do(cell.device.write, 0x7D, [OrientalAz.STOP])
    cell.type("try it.move_to position: 10")
    assert "it.move_to failed" in cell.said() and cell.device.position == 0


@on("dh_pge")
def test_the_gripper_keeps_its_part_until_it_is_opened(cell):
    cell.type("it.activate force: true")
    assert "holding: false" in cell.type("it.move opening: 40")
    assert (cell.device.position, cell.device.speed) == (800, 0)
    cell.device.part = 400
    assert "holding: true, opening: 20" in cell.type("it.close force: 60")
    assert (cell.device.is_holding, cell.device.force) == (True, 60)
    cell.type("try it.activate", "it.stop", "abort", "wait aborted", "clear", "wait stopped")
    assert "holding: true" in cell.type("it.close")
    cell.process.kill()
    until(lambda: not backstops())
    assert (cell.device.is_holding, cell.device.drops) == (True, 0)

    cell.process = None
    cell.type("it.open")
    assert (cell.device.position, cell.device.is_holding) == (1000, False)


@on("dh_pge")
def test_a_part_that_falls_is_seen(cell):
    cell.type("it.activate force: true")
    cell.device.part = 400
    assert "holding: true" in cell.type("it.close")
    cell.wire.do(cell.device.lose_part)
    cell.type("wait !it.holding")
    cell.until(lambda: cell.device.position == 0)
    assert "holding: false" in cell.type("it.close")
