//! The simulated GRBL's side of the serial line: its states, its buffers and its silences.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use super::super::gcode::{LONGEST_LINE, MM_PER_INCH, Word, strip};
use super::super::interpreter::Accessories;
use super::super::message::{
    HARD_LIMIT, HOMING_REQUIRED, Point, RESET_IN_MOTION, RESET_WHILE_HOMING, SAFETY_DOOR,
    SOFT_LIMIT, SWITCH_NOT_FOUND,
};
use super::planner::{ACCELERATION, Planner};
use super::{
    DOOR, GRBLHAL, HAS_PARKING, HOMING_FAILS, IGNORES_DOOR_COMMAND, LIMIT_SWITCH, RELEASES_MOTORS,
    REPORTS_INCHES, REPORTS_WORK_POSITION, SKIPS_EMPTY_DWELL, STALL, STOCK_CODES,
};
use crate::motion::Switches;

const BOOT: Duration = Duration::from_millis(800);
const ALARM_PAUSE: Duration = Duration::from_millis(500);
/// A dwell takes a whole number of these, in seconds.
const DWELL_STEP: f64 = 0.05;
/// The slow second approach to the switches.
const LOCATE: Duration = Duration::from_millis(300);
/// The time that each is given to come back after a door stop, one after the other.
const SPINDLE_DELAY: Duration = Duration::from_secs(4);
const COOLANT_DELAY: Duration = Duration::from_secs(1);
/// In mm/s.
const HOMING_SPEED: f64 = 25.0;
const RECEIVE_BUFFER: usize = 128;
/// What the host's side of the port keeps for a host that does not read.
const SEND_BUFFER: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Booting(Duration),
    Ready,
    /// A line is answered once motion has ended, and this long after.
    Syncing(Duration),
    Dwelling(Duration),
    /// It cannot end before this time.
    Homing(Duration),
    /// The silence after an alarm line, and whether a line is then still answered.
    Pausing(Duration, u8, bool),
    /// After a limit it hears nothing but a reset.
    LockedUp,
}

pub(super) struct Firmware {
    pub(super) planner: Planner,
    pub(super) switches: Switches<13>,
    pub(super) more_words: Vec<Word>,
    /// The true position of the machine's zero.
    pub(super) origin: Point,
    pub(super) output: Vec<u8>,
    /// An alarm has been raised, and not cleared by `$X` or homing.
    pub(super) alarmed: bool,
    home: Point,
    homes: bool,
    now: Duration,
    mode: Mode,
    /// G-code is refused: the state Alarm.
    locked: bool,
    held: bool,
    door_stop: bool,
    /// The door is open, and that has been acted on.
    door_noticed: bool,
    /// Since when spindle and coolant have been coming back after a door stop.
    restoring: Option<Duration>,
    /// What was last reported as on, and how many more reports will leave that out.
    reported_accessories: Option<(Accessories, u8)>,
    asked: bool,
    reported_offset: Option<(Point, u8)>,
    input: VecDeque<u8>,
    line: Vec<u8>,
}

impl Firmware {
    pub(super) fn new(home: Point, homes: bool, top_speed: f64, switches: Switches<13>) -> Self {
        Firmware {
            planner: Planner::new(top_speed),
            more_words: Vec::new(),
            switches,
            origin: if homes { home } else { [0.0; 3] },
            output: Vec::new(),
            alarmed: false,
            home,
            homes,
            now: Duration::ZERO,
            mode: Mode::Ready,
            locked: homes,
            held: false,
            door_stop: false,
            door_noticed: false,
            restoring: None,
            reported_accessories: None,
            asked: false,
            reported_offset: None,
            input: VecDeque::new(),
            line: Vec::new(),
        }
    }

    pub(super) fn booting(&self) -> bool {
        matches!(self.mode, Mode::Booting(_))
    }

    /// The outputs. A feed hold leaves them on, and a door stop switches them off once at rest.
    pub(super) fn accessories(&self) -> Accessories {
        let wanted = self.planner.accessories();
        match self.restoring {
            Some(since) => Accessories {
                coolant: wanted.coolant && self.now >= since + self.delays().0,
                ..wanted
            },
            None if self.door_stop && !self.planner.moving() => Accessories::OFF,
            None => wanted,
        }
    }

    /// How long restoring waits for the spindle, and then for the coolant.
    fn delays(&self) -> (Duration, Duration) {
        let Accessories { spindle, coolant } = self.planner.accessories();
        (
            SPINDLE_DELAY * spindle.into(),
            COOLANT_DELAY * coolant.into(),
        )
    }

    fn stop_for_door(&mut self) {
        self.say("[MSG:Check Door]");
        (self.door_stop, self.restoring) = (true, None);
        self.reported_accessories = None;
        self.hold(true);
    }

    fn cycle_start(&mut self) {
        match self.door_stop {
            true => self.restoring = self.restoring.or(Some(self.now)),
            false => self.hold(false),
        }
        self.end_restoring_if_due();
    }

    fn end_restoring_if_due(&mut self) {
        let (spindle, coolant) = self.delays();
        if self
            .restoring
            .is_some_and(|since| self.now >= since + spindle + coolant)
        {
            (self.door_stop, self.restoring) = (false, None);
            self.hold(false);
        }
    }

    pub(super) fn power_up(&mut self) {
        self.planner.reset();
        let position = std::mem::take(&mut self.planner.position);
        self.origin = std::array::from_fn(|axis| self.origin[axis] + position[axis]);
        (self.locked, self.alarmed) = (self.homes, false);
        self.mode = Mode::Booting(self.now + BOOT);
    }

    pub(super) fn raise(&mut self, code: u8) {
        if matches!(
            self.mode,
            Mode::Booting(_) | Mode::Pausing(..) | Mode::LockedUp
        ) {
            return;
        }
        let answers = self.mode != Mode::Ready;
        self.planner.reset();
        (self.locked, self.alarmed) = (true, true);
        self.say(format_args!("ALARM:{code}"));
        self.mode = Mode::Pausing(self.now + ALARM_PAUSE, code, answers);
    }

    fn say(&mut self, line: impl Display) {
        if self.output.len() < SEND_BUFFER {
            let _ = write!(self.output, "{line}\r\n");
        }
    }

    fn restart(&mut self) {
        self.planner.reset();
        self.input.clear();
        self.line.clear();
        (self.held, self.door_stop, self.asked) = (false, false, false);
        (self.door_noticed, self.restoring, self.reported_accessories) = (false, None, None);
        (self.mode, self.reported_offset) = (Mode::Ready, None);
        match self.switches[GRBLHAL] {
            true => self.say("\r\nGrblHAL 1.1f ['$' or '$HELP' for help]"),
            false => self.say("\r\nGrbl 1.1h ['$' for help]"),
        }
        if self.must_home() {
            self.say("ALARM:11\r\n[MSG:Homing cycle required]");
        } else if self.locked {
            self.say("[MSG:'$H'|'$X' to unlock]");
        }
    }

    fn must_home(&self) -> bool {
        self.switches[GRBLHAL] && self.homes && self.locked
    }

    fn soft_reset(&mut self) {
        match self.mode {
            Mode::Pausing(..) => {}
            Mode::Homing(_) => self.raise(RESET_WHILE_HOMING),
            _ if self.planner.moving() => self.raise(RESET_IN_MOTION),
            Mode::Syncing(_) | Mode::Dwelling(_) => {
                self.say("ok");
                self.restart();
            }
            _ => self.restart(),
        }
    }

    fn hold(&mut self, held: bool) {
        self.held = held;
        self.planner.hold(held);
    }

    fn can_hold(&self) -> bool {
        !self.locked && !matches!(self.mode, Mode::Homing(_) | Mode::Booting(_))
    }

    pub(super) fn receive(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.booting() => {}
                0x18 => self.soft_reset(),
                b'?' => self.asked = true,
                b'!' if self.can_hold() => self.hold(true),
                b'~' if !self.planner.moving() && !self.switches[DOOR] => self.cycle_start(),
                SAFETY_DOOR if self.can_hold() && !self.switches[IGNORES_DOOR_COMMAND] => {
                    self.stop_for_door()
                }
                b'!' | b'~' | 0x80.. => {}
                // What does not fit is lost without notice.
                _ if self.input.len() >= RECEIVE_BUFFER => {}
                _ => self.input.push_back(byte),
            }
            self.work();
        }
    }

    pub(super) fn advance(&mut self, now: Duration) {
        let elapsed = now - std::mem::replace(&mut self.now, now);
        let door_open = self.switches[DOOR] && self.can_hold();
        if door_open && !self.door_noticed {
            self.stop_for_door();
        }
        self.door_noticed = door_open;
        if self.switches[LIMIT_SWITCH] && self.planner.moving() {
            self.raise(HARD_LIMIT);
        }
        let was_moving = self.planner.moving();
        if !self.switches[STALL] || self.held {
            self.planner.advance(elapsed.as_secs_f64());
        }
        // A door stop switches them off at rest, and so reports them, even if they were off.
        if self.door_stop && was_moving && !self.planner.moving() {
            self.reported_accessories = None;
        }
        self.end_restoring_if_due();
        let rests = !self.planner.has_moves() && !self.held;
        match self.mode {
            Mode::Booting(end) if now >= end => self.restart(),
            Mode::Syncing(pause) if rests => self.mode = Mode::Dwelling(now + pause),
            Mode::Dwelling(end) if rests && now >= end => self.answer(Ok(())),
            Mode::Homing(end) if rests && now >= end => self.end_homing(),
            Mode::Pausing(end, HARD_LIMIT | SOFT_LIMIT, _) if now >= end => {
                self.say("[MSG:Reset to continue]");
                self.mode = Mode::LockedUp;
            }
            Mode::Pausing(end, _, answers) if now >= end => {
                if answers {
                    self.say("ok");
                }
                self.restart();
            }
            _ => {}
        }
        self.work();
    }

    fn end_homing(&mut self) {
        if self.switches[HOMING_FAILS] {
            return self.raise(SWITCH_NOT_FOUND);
        }
        (self.planner.position, self.origin) = (self.home, [0.0; 3]);
        (self.locked, self.alarmed) = (false, false);
        self.answer(Ok(()));
    }

    fn answer(&mut self, reply: Result<(), u8>) {
        self.mode = Mode::Ready;
        match reply {
            Ok(()) => self.say("ok"),
            Err(code) => self.say(format_args!("error:{code}")),
        }
    }

    /// Does what the main loop would, given the time.
    fn work(&mut self) {
        while self.mode == Mode::Ready && !self.held && !self.planner.full() {
            match self.input.pop_front() {
                Some(b'\n' | b'\r') => {
                    let (line, _) = strip(&self.line);
                    self.line.clear();
                    match self.execute(&line) {
                        Ok(Mode::Ready) => self.answer(Ok(())),
                        Ok(mode) => self.mode = mode,
                        Err(code) => self.answer(Err(code)),
                    }
                }
                Some(byte) if self.line.len() < SEND_BUFFER => self.line.push(byte),
                Some(_) => {}
                None => break,
            }
        }
        let hears = matches!(
            self.mode,
            Mode::Ready | Mode::Syncing(_) | Mode::Dwelling(_)
        );
        if hears && std::mem::take(&mut self.asked) {
            self.report();
        }
    }

    fn execute(&mut self, line: &str) -> Result<Mode, u8> {
        match line {
            "" => {}
            _ if line.len() > LONGEST_LINE => return Err(11),
            "$$" | "$I" | "$H" if self.planner.has_moves() => return Err(8),
            "$$" => self.list_settings(),
            "$I" if self.switches[HAS_PARKING] => {
                self.say("[VER:1.1h.20190830:]\r\n[OPT:VP,15,128]")
            }
            "$I" => self.say("[VER:1.1h.20190830:]\r\n[OPT:V,15,128]"),
            "$H" if !self.homes => return Err(5),
            "$H" if self.switches[DOOR] => return Err(13),
            "$H" => {
                let switches = std::array::from_fn(|axis| self.home[axis] - self.origin[axis]);
                self.planner.push(switches, HOMING_SPEED);
                return Ok(Mode::Homing(self.now + LOCATE));
            }
            "$X" if self.must_home() => return Err(HOMING_REQUIRED),
            "$X" if self.locked => {
                self.say("[MSG:Caution: Unlocked]");
                (self.locked, self.alarmed) = (false, false);
            }
            "$X" => {}
            _ if line.starts_with('$') => return Err(3),
            _ if self.locked => return Err(9),
            _ => {
                let more = if self.switches[STOCK_CODES] {
                    &[][..]
                } else {
                    &self.more_words
                };
                let skips = self.switches[SKIPS_EMPTY_DWELL] && line == "G4P0";
                if let Some(seconds) = self.planner.execute(line, more)?.filter(|_| !skips) {
                    let seconds = (seconds.abs() / DWELL_STEP).ceil() * DWELL_STEP;
                    return Ok(Mode::Syncing(Duration::from_secs_f64(seconds)));
                }
            }
        }
        Ok(Mode::Ready)
    }

    fn list_settings(&mut self) {
        let flags = [
            (10, !self.switches[REPORTS_WORK_POSITION]),
            (13, self.switches[REPORTS_INCHES]),
            (22, self.homes),
        ];
        let idle_delay = if self.switches[RELEASES_MOTORS] {
            25
        } else {
            255
        };
        self.say(format_args!("$1={idle_delay}"));
        for (key, on) in flags {
            self.say(format_args!("${key}={}", u8::from(on)));
        }
        self.say(format_args!("$25={:.3}", HOMING_SPEED * 60.0));
        for (first, value) in [(110, self.planner.top_speed * 60.0), (120, ACCELERATION)] {
            (first..first + 3).for_each(|key| self.say(format_args!("${key}={value:.3}")));
        }
    }

    fn report(&mut self) {
        let state = match (self.planner.moving(), self.door_stop, self.held) {
            _ if self.locked => "Alarm",
            _ if self.restoring.is_some() => "Door:3",
            (true, true, _) => "Door:2",
            (false, true, _) if self.switches[DOOR] => "Door:1",
            (false, true, _) => "Door:0",
            (true, _, true) => "Hold:1",
            (false, _, true) => "Hold:0",
            (true, ..) => "Run",
            (false, ..) => "Idle",
        };
        let (unit, digits) = match self.switches[REPORTS_INCHES] {
            true => (MM_PER_INCH, 4),
            false => (1.0, 3),
        };
        let show = |point: Point| {
            let [x, y, z] = point.map(|value| value / unit);
            format!("{x:.digits$},{y:.digits$},{z:.digits$}")
        };
        let (at, offset) = (self.planner.position, self.planner.gcode.offset());
        let (frame, position) = match self.switches[REPORTS_WORK_POSITION] {
            true => ("WPos", std::array::from_fn(|axis| at[axis] - offset[axis])),
            false => ("MPos", at),
        };
        // The offset is sent when it has changed, and in every tenth report.
        let age = match self.reported_offset {
            Some((reported, age @ ..9)) if reported == offset => age + 1,
            _ => 0,
        };
        self.reported_offset = Some((offset, age));
        let offset = (age == 0).then(|| format!("|WCO:{}", show(offset)));
        let overrides = self.overrides(offset.is_some());
        let pins = if self.switches[DOOR] { "|Pn:D" } else { "" };
        let (position, offset) = (show(position), offset.unwrap_or_default());
        let feed = (self.planner.speed() * 60.0) as u32;
        self.say(format_args!(
            "<{state}|{frame}:{position}|FS:{feed},0{pins}{offset}{overrides}>"
        ));
    }

    /// `Ov` and `A` come after a change and in every twentieth report, but never beside `WCO`.
    fn overrides(&mut self, has_offset: bool) -> String {
        let on = self.accessories();
        match &mut self.reported_accessories {
            Some((reported, left @ 1..)) if *reported == on => {
                *left -= 1;
                return String::new();
            }
            _ if has_offset => return String::new(),
            reported => *reported = Some((on, 19)),
        }
        let letters = match (on.spindle, on.coolant) {
            (true, true) => "|A:SF",
            (true, false) => "|A:S",
            (false, true) => "|A:F",
            (false, false) => "",
        };
        format!("|Ov:100,100,100{letters}")
    }
}
