//! The conversation with GRBL: what has been heard, asking and answering, stopping and resetting.
//!
//! GRBL's output is one ordered stream, so a report that arrives after an `ok` is newer than it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::gcode::MM_PER_INCH;
use super::machine::Machine;
use super::message::*;
use crate::Serial;
use crate::lines::Lines;
use crate::motion::device_fault;

const SOFT_RESET: &[u8] = b"\x18";
/// GRBL is silent for half a second after an alarm, and may then restart.
const ALARM_SILENCE: Duration = Duration::from_secs(1);
/// Enough to outlast that silence, and a bound for a device that sends nothing but banners.
const MOST_QUESTIONS: usize = 20;
/// A hold that has neither moved nor ended for this long will not end.
const STUCK: Duration = Duration::from_secs(2);
/// The pause between reports while a hold ramps down.
const HOLD_POLL: Duration = Duration::from_millis(25);
/// GRBL tells of spindle and coolant after each change, and in one report of twenty. With two
/// reports to a look, this allows for one that is lost.
const MOST_LOOKS: usize = 24;

/// The latest report.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) state: State,
    /// In the machine's frame, in millimetres.
    pub(super) position: Point,
    pub(super) offset: Point,
    /// Whether spindle or coolant is on, if a report has told since the state last changed.
    accessories_on: Option<bool>,
}

pub(super) struct Session {
    lines: RefCell<Lines>,
    pub(super) machine: Cell<Machine>,
    pub(super) status: Cell<Option<Status>>,
    /// The work offset, as last reported.
    offset: Cell<Option<Point>>,
    pub(super) reports: Cell<u64>,
    pub(super) banners: Cell<u64>,
    pub(super) greeting: Cell<Greeting>,
    /// It was homed, and has restarted since the last scan.
    pub(super) has_restarted: Cell<bool>,
    pub(super) reply: Cell<Option<Result<(), u8>>>,
    silent_until: Cell<Duration>,
    /// The next banner answers a reset of ours.
    resetting: Cell<bool>,
    /// `$H` has not been answered, and until then GRBL answers nothing.
    pub(super) homing: Cell<bool>,
    pub(super) homed: Cell<bool>,
    /// Motion was commanded, and its end has not been seen.
    pub(super) unfinished: Cell<bool>,
    /// A question has gone unanswered since the latest report.
    missed: Cell<bool>,
    /// It stays until the task `reset`.
    pub(super) alarm: Cell<Option<u8>>,
    /// GRBL's door state comes from a hold of ours and not from its door. This counts the door
    /// commands that it has yet to answer with `Check Door`: one more than those is the real door.
    own_door: Cell<Option<u8>>,
    /// Why the running task cannot go on.
    trouble: RefCell<Option<Fault>>,
}

pub(super) fn restart_fault() -> Fault {
    Fault::new(
        code::NOT_HOMED,
        "GRBL restarted and lost its position; run `home` again",
    )
}

impl Session {
    pub(super) fn new() -> Self {
        Session {
            lines: RefCell::new(Lines::new(b"\n")),
            machine: Cell::new(Machine::FACTORY),
            status: Cell::new(None),
            offset: Cell::new(None),
            reports: Cell::new(0),
            banners: Cell::new(0),
            greeting: Cell::default(),
            has_restarted: Cell::new(false),
            reply: Cell::new(None),
            silent_until: Cell::default(),
            resetting: Cell::new(false),
            homing: Cell::new(false),
            homed: Cell::new(false),
            unfinished: Cell::new(false),
            missed: Cell::new(false),
            alarm: Cell::new(None),
            own_door: Cell::new(None),
            trouble: RefCell::new(None),
        }
    }

    pub(super) fn forget(&self) {
        self.lines.borrow_mut().clear();
        self.status.set(None);
        self.offset.set(None);
        self.own_door.set(None);
        for flag in [&self.resetting, &self.homing, &self.homed] {
            flag.set(false);
        }
    }

    /// Ends the running task. The first cause stands.
    pub(super) fn fail_task(&self, cause: impl FnOnce() -> Fault) {
        self.trouble.borrow_mut().get_or_insert_with(cause);
    }

    pub(super) fn begin_task(&self) {
        self.trouble.take();
    }

    pub(super) fn may_go_on(&self) -> Result<(), Fault> {
        self.trouble.borrow().clone().map_or(Ok(()), Err)
    }

    pub(super) fn receive(&self, bus: &Serial, bytes: &[u8]) {
        self.lines.borrow_mut().feed(bytes, |line| {
            if let Some(message) = Message::parse(line) {
                self.hear(bus, message);
            }
        });
    }

    fn hear(&self, bus: &Serial, message: Message) {
        match message {
            Message::Reply(reply) => {
                self.reply.set(Some(reply));
                self.homing.set(false);
            }
            Message::Alarm(code) if asks_for_homing(self.greeting.get().firmware, code) => {
                if self.homed.get() {
                    self.restarted();
                }
            }
            Message::Alarm(code) => {
                self.silent_until.set(bus.now() + ALARM_SILENCE);
                self.homing.set(false);
                // A reset is the only way to stop homing, so that alarm is no news.
                if code != RESET_WHILE_HOMING || !self.resetting.get() {
                    self.raise(code);
                }
            }
            // It restarts locked, so nothing moves, and then tells where it is again.
            Message::ResetToContinue => self.send_reset(bus),
            Message::Banner(greeting) => {
                self.greeting.set(greeting);
                self.own_door.set(None);
                self.banners.set(self.banners.get() + 1);
                self.homing.set(false);
                if !self.resetting.replace(false) {
                    self.restarted();
                }
            }
            Message::CheckDoor => match self.own_door.get() {
                Some(due @ 1..) => self.own_door.set(Some(due - 1)),
                _ => self.door_opened(),
            },
            Message::Options { parks } => {
                let mut machine = self.machine.get();
                machine.has_parking = parks;
                self.machine.set(machine);
            }
            Message::Report(report) => self.take_report(report),
            Message::Setting(key, value) => self.machine.set(self.machine.get().with(key, value)),
        }
    }

    fn restarted(&self) {
        self.has_restarted
            .set(self.homed.take() || self.has_restarted.get());
        self.fail_task(restart_fault);
    }

    fn door_opened(&self) {
        self.own_door.set(None);
        self.fail_task(|| device_fault("GRBL's door is open"));
    }

    pub(super) fn alarm_fault(&self, code: u8) -> Fault {
        device_fault(alarm_words(self.greeting.get().firmware, code))
    }

    /// Fails if the board has greeted with a version whose reports cannot be read.
    pub(super) fn check_version(&self) -> Result<(), Fault> {
        match self.greeting.get().version {
            Some(version @ ..1.1) => Err(device_fault(format!(
                "it runs GRBL {version:.1}, and the driver needs version 1.1 or later; update its firmware"
            ))),
            _ => Ok(()),
        }
    }

    fn raise(&self, code: u8) {
        self.alarm.set(self.alarm.get().or(Some(code)));
        if !alarm_keeps_position(code) {
            self.homed.set(false);
        }
        self.fail_task(|| self.alarm_fault(code));
    }

    fn take_report(&self, report: Report) {
        self.offset.set(report.offset.or(self.offset.get()));
        if report.in_work_frame && self.offset.get().is_none() {
            // The first report after a reset has it, and then one in thirty at least.
            return;
        }
        let offset = self.offset.get().unwrap_or_default();
        let unit = match self.machine.get().reports_inches {
            true => MM_PER_INCH,
            false => 1.0,
        };
        let shift = |axis: usize| f64::from(u8::from(report.in_work_frame)) * offset[axis];
        let position = std::array::from_fn(|axis| (report.position[axis] + shift(axis)) * unit);
        let is_ours = self.own_door.get().is_some() && !report.door_open;
        let state = match report.state {
            State::Door if is_ours => State::Held,
            State::DoorMoving if is_ours => State::Holding,
            state => state,
        };
        let in_same_state = self.status.get().filter(|before| before.state == state);
        let before = self.status.replace(Some(Status {
            state,
            accessories_on: report
                .accessories_on
                .or_else(|| in_same_state?.accessories_on),
            position,
            offset: offset.map(|offset| offset * unit),
        }));
        // A banner can be lost. The coordinates that every boot sets to zero still show it.
        let zero = |position: Point| position.iter().all(|at| at.abs() < 0.005);
        let unexplained = self.missed.take() || !self.unfinished.get();
        let zeroed = zero(position) && before.is_some_and(|before| !zero(before.position));
        if zeroed && unexplained && self.homed.get() {
            self.restarted();
        }
        self.reports.set(self.reports.get() + 1);
        match state {
            State::Alarm if self.homed.get() && self.alarm.get().is_none() => {
                self.raise(UNSEEN_ALARM);
            }
            // It lets go of its motors.
            State::Sleep => self.homed.set(false),
            State::Door | State::DoorMoving => self.door_opened(),
            _ => {}
        }
    }

    /// Asks for a report, and returns the next that comes.
    pub(super) async fn ask(&self, bus: &Serial) -> Result<Status, Fault> {
        let reports = self.reports.get();
        // It is asked again after an alarm's silence or a restart, which lose the question.
        for _ in 0..MOST_QUESTIONS {
            let (banners, silence) = (self.banners.get(), self.silent_until.get());
            let excused = bus.now() < silence;
            bus.send(b"?");
            let news = || self.reports.get() > reports || self.banners.get() > banners;
            let heard = bus.within(bus.timeout(), bus.until(news)).await.is_some();
            if let Some(status) = self.status.get().filter(|_| self.reports.get() > reports) {
                return Ok(status);
            }
            self.missed.set(true);
            if !heard && !excused && self.silent_until.get() == silence {
                break;
            }
        }
        let message = "GRBL does not answer; check its power, cable and baud rate";
        Err(Fault::new(code::DEVICE_DOWN, message))
    }

    /// Sends a line and waits for its answer. GRBL delays that while its planner is full, which
    /// paces a program; and with one line out at a time, none can run after one that failed.
    pub(super) async fn command(&self, bus: &Serial, line: &str) -> Result<(), Fault> {
        self.may_go_on()?;
        self.reply.set(None);
        bus.send(line.as_bytes());
        bus.send(b"\n");
        let answered = || self.reply.get().is_some() || self.trouble.borrow().is_some();
        bus.until(answered).await;
        // An alarm or a reset also releases an `ok`.
        self.may_go_on()?;
        match self.reply.get() {
            Some(Err(code)) => Err(device_fault(format!(
                "GRBL refused `{line}`: {}",
                error_words(code)
            ))),
            _ => Ok(()),
        }
    }

    /// Holds the feed, and returns the status once the machine is at rest and will stay so.
    pub(super) async fn hold(&self, bus: &Serial) -> Result<Status, Fault> {
        // The first report may have been asked for before the hold.
        let (mut resting, mut misses) = (0, 0);
        let mut last_change = (None, bus.now());
        loop {
            bus.send(b"!");
            match self.ask(bus).await {
                Ok(status) if status.state == State::Home => return Ok(status),
                Ok(status) if status.state.moving() || status.state == State::Idle => {
                    resting = 0;
                    // It ignores `!` now, and is about to move.
                    if status.state == State::Restoring {
                        self.send_door(bus);
                    }
                    if last_change.0 != Some(status.position) {
                        last_change = (Some(status.position), bus.now());
                    } else if bus.now() >= last_change.1 + STUCK {
                        return Err(device_fault("GRBL does not complete its feed hold"));
                    }
                    bus.sleep(HOLD_POLL).await;
                }
                Ok(status) if resting > 0 => return Ok(status),
                Ok(_) => resting += 1,
                Err(silence) if misses > 0 => return Err(silence),
                Err(_) => misses += 1,
            }
        }
    }

    /// Holds, and returns once GRBL reports that it is at rest with spindle and coolant off.
    pub(super) async fn pause(&self, bus: &Serial) -> Result<(), Fault> {
        let parks = self.machine.get().parks();
        if !parks {
            self.send_door(bus);
        }
        for _ in 0..MOST_LOOKS {
            match self.hold(bus).await?.accessories_on {
                Some(false) => return Ok(()),
                Some(true) if parks => {
                    let message = "GRBL is built to park, so it cannot be held with spindle or coolant on, \
                        and is stopped instead; switch parking off in its firmware";
                    return Err(device_fault(message));
                }
                Some(true) => self.send_door(bus),
                None => {}
            }
        }
        let message =
            "GRBL does not report spindle and coolant off in a hold, and is stopped instead";
        Err(device_fault(message))
    }

    /// Ends a pause. GRBL itself then restores spindle and coolant, gives them time, and moves on.
    /// That is not awaited here, so that another hold can cut it short.
    pub(super) async fn resume(&self, bus: &Serial) -> Result<(), Fault> {
        // GRBL ignores `~` until the hold is complete. With its door closed again, `~` would also
        // end that stop, which is not ours to end.
        let held = |status: Status| matches!(status.state, State::Held | State::Holding);
        while held(self.ask(bus).await?) && self.may_go_on().is_ok() {
            bus.send(b"~");
            bus.sleep(HOLD_POLL).await;
        }
        self.own_door.set(None);
        Ok(())
    }

    fn send_door(&self, bus: &Serial) {
        let state = self.status.get().map(|status| status.state);
        // A stop by the real door does not become ours.
        if !matches!(state, Some(State::Door | State::DoorMoving)) {
            let due = self.own_door.get().unwrap_or(0);
            self.own_door.set(Some(due.saturating_add(1)));
            bus.send(&[SAFETY_DOOR]);
        }
    }

    /// Stops, and empties GRBL's queue with a reset. Only a reset at rest keeps the position.
    pub(super) async fn abort(&self, bus: &Serial) -> Result<Status, Fault> {
        let before = match self.homing.get() {
            true => None,
            false => self.hold(bus).await.ok(),
        };
        let banners = self.banners.get();
        self.send_reset(bus);
        let restarted = bus.until(|| self.banners.get() > banners);
        if (bus.within(ALARM_SILENCE + bus.timeout(), restarted).await).is_none() {
            self.resetting.set(false);
            self.homed.set(false);
            return Err(Fault::new(
                code::DEVICE_DOWN,
                "GRBL does not answer a reset",
            ));
        }
        let after = self.ask(bus).await?;
        // The banner may as well have come from a loss of power.
        if before.is_none_or(|before| before.position != after.position) {
            self.homed.set(false);
        }
        Ok(after)
    }

    pub(super) fn send_reset(&self, bus: &Serial) {
        self.resetting.set(true);
        bus.send(SOFT_RESET);
    }
}
