//! What is known of an axis from scan to scan, and whether its position can be trusted.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use uniflow_value::{Fault, Value, code};

use super::homing::Search;
use super::turns::Turns;
use super::{Settings, offer};
use crate::Context;
use crate::motion::{device_fault, require};

/// How long a drive may take to show that it was enabled, released or reset.
const REACTION: Duration = Duration::from_secs(2);
/// No drive loses power, boots and answers again in less than this.
const RESTART: Duration = Duration::from_millis(500);

/// What every drive can tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// The measured position.
    pub pulses: i32,
    /// The motor is powered.
    pub enabled: bool,
    /// The motor is running.
    pub moving: bool,
    /// The drive's alarm code.
    pub alarm: Option<u16>,
}

/// The PLCopen states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Disabled,
    Standstill,
    Homing,
    DiscreteMotion,
    Stopping,
    ErrorStop,
}

pub(super) const STATE_NAMES: [&str; 6] = [
    "disabled",
    "standstill",
    "homing",
    "discrete_motion",
    "stopping",
    "error_stop",
];

#[derive(Clone, Copy)]
struct Sample {
    status: Status,
    /// When its scan began, so nothing in it is older.
    began: Duration,
    /// The longest that the drive went unheard since the sample before.
    silence: Duration,
    /// A task or a stop was under way.
    commanded: bool,
    /// That task was a motion, or that stop ended one.
    was_sent_off: bool,
    /// Since when every scan has shown it enabled, with no time between two for a restart.
    enabled_since: Option<Duration>,
}

impl Sample {
    fn enabled_since(self, now: Duration) -> Option<Duration> {
        self.enabled_since.filter(|_| now - self.began < RESTART)
    }
}

/// The state that an axis's scan and its tasks share.
pub struct Axis {
    /// Its settings.
    pub settings: Settings,
    sample: Cell<Option<Sample>>,
    homed: Cell<bool>,
    /// The position has jumped since the move began, so its target means another place.
    has_jumped: Cell<bool>,
    activity: Cell<Option<State>>,
    /// A motion has begun since the last sample that had no activity.
    was_sent_off: Cell<bool>,
    /// It counts only in the state `Homing`.
    pub(super) search: Cell<Option<Search>>,
    pub(super) turns: Turns,
    alarm: RefCell<Option<Fault>>,
    state_names: [Value; 6],
}

/// Keeps the axis in a state until it is dropped.
pub(super) struct Activity<'a>(&'a Axis, State);

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        let later = self.0.activity.get().filter(|state| *state != self.1);
        self.0.activity.set(later);
    }
}

fn jump_fault() -> Fault {
    Fault::new(
        code::NOT_HOMED,
        "its position jumped, as when the drive restarts; run `home` again",
    )
}

impl Axis {
    pub(super) fn new(settings: Settings) -> Self {
        Axis {
            settings,
            sample: Cell::new(None),
            homed: Cell::new(false),
            has_jumped: Cell::new(false),
            activity: Cell::new(None),
            was_sent_off: Cell::new(false),
            search: Cell::new(None),
            turns: Turns::default(),
            alarm: RefCell::new(None),
            state_names: STATE_NAMES.map(Value::from),
        }
    }

    /// The latest status. While there is none, the drive counts as disabled.
    pub fn status(&self) -> Status {
        self.sample.get().map_or_else(Status::default, |s| s.status)
    }

    /// Nothing in the latest status is older than this.
    pub fn sampled_at(&self) -> Duration {
        self.sample.get().map_or(Duration::ZERO, |s| s.began)
    }

    /// Whether the drive has been enabled from `time` until now, and so has kept what was written to it.
    pub fn has_stayed_enabled(&self, bus: &Context, time: Duration) -> bool {
        let since = self.sample.get().and_then(|it| it.enabled_since(bus.now()));
        since.is_some_and(|since| since <= time)
    }

    /// Where it is, in its own unit.
    pub fn position(&self) -> f64 {
        match self.settings.modulo {
            Some(modulo) => self.angle(modulo).position,
            None => self.settings.position(self.status().pulses),
        }
    }

    /// The way between two readings, in the axis's unit.
    pub fn distance(&self, from: i32, to: i32) -> f64 {
        f64::from(from.abs_diff(to)) / self.settings.scale()
    }

    /// Whether the measured position is within tolerance of `target`.
    pub fn is_at(&self, target: i32) -> bool {
        self.distance(self.status().pulses, target) <= self.settings.tolerance
    }

    pub(crate) fn set_homed(&self, homed: bool) {
        self.homed.set(homed);
    }

    /// Takes an absolute encoder's word, before a scan's result. Once the position has been
    /// doubted, only homing or a new connection restores the trust.
    pub(super) fn vouch(&self, is_valid: bool) {
        let is_first = self.sample.get().is_none();
        self.homed.set(is_valid && (is_first || self.homed.get()));
    }

    /// A target is about to be worked out from the position as it is now.
    pub(super) fn begin_move(&self) {
        self.has_jumped.set(false);
    }

    pub(super) fn is_homed(&self) -> bool {
        self.homed.get()
    }

    /// Fails unless the drive is enabled and has no alarm.
    pub(super) fn ready(&self) -> Result<(), Fault> {
        self.sound()?;
        require(self.status().enabled, offer::enabled)
    }

    /// Fails with the drive's alarm, if it has one.
    pub fn sound(&self) -> Result<(), Fault> {
        self.alarm.borrow().clone().map_or(Ok(()), Err)
    }

    /// Waits for a status newer than everything sent so far, and fails if the motion cannot go on.
    pub async fn watch(&self, bus: &Context) -> Result<Status, Fault> {
        bus.scanned().await;
        self.may_go_on()
    }

    /// The latest status, unless the motion cannot go on.
    pub fn may_go_on(&self) -> Result<Status, Fault> {
        self.sound()?;
        if self.activity.get() == Some(State::DiscreteMotion) && self.has_jumped.get() {
            return Err(jump_fault());
        }
        if self.activity.get() == Some(State::Homing)
            && self.search.get().is_some_and(|search| search.has_overrun)
        {
            return Err(device_fault(
                "homing has run past every place where its switch can be; check the switch, and the direction of homing",
            ));
        }
        match self.status() {
            status if status.enabled => Ok(status),
            _ => Err(device_fault("the drive switched its motor off")),
        }
    }

    /// Whether the drive comes to meet `condition` in the time that a drive takes to react.
    pub async fn reacts(&self, bus: &Context, condition: impl Fn(Status) -> bool) -> bool {
        let end = bus.now() + REACTION;
        loop {
            bus.scanned().await;
            let met = condition(self.status());
            if met || self.sampled_at() >= end {
                return met;
            }
        }
    }

    /// Waits for the alarm to go after a reset, and fails if it stays.
    pub async fn alarm_cleared(&self, bus: &Context) -> Result<(), Fault> {
        self.reacts(bus, |status| status.alarm.is_none()).await;
        self.sound().map_err(|alarm| {
            device_fault(format!(
                "{alarm}; it stays after a reset, so remove its cause and power the drive off and on"
            ))
        })
    }

    /// Why a move is not complete, although the drive has ended it.
    pub fn off_target(&self, target: i32) -> Fault {
        let (unit, tolerance) = (self.settings.unit(), self.settings.tolerance);
        let distance = self.distance(self.status().pulses, target);
        device_fault(format!(
            "it rests {distance:.3} {unit} from its target, and `tolerance` is {tolerance} {unit}"
        ))
    }

    /// A switch that trips within the soft limits shows that the position is wrong.
    pub fn hit_limit(&self) -> Fault {
        self.homed.set(false);
        device_fault("a limit switch stopped it; free the axis, then run `home` again")
    }

    pub(super) fn enter(&self, bus: &Context, state: State) -> Activity<'_> {
        self.activity.set(Some(state));
        self.was_sent_off
            .update(|was| was || state != State::Stopping);
        self.publish(bus);
        Activity(self, state)
    }

    pub(super) fn forget(&self) {
        self.homed.set(false);
        self.turns.is_zeroing.set(false);
        self.sample.set(None);
    }

    /// Takes the result of a scan that began at `began`.
    pub(super) fn sampled(
        &self,
        bus: &Context,
        status: Status,
        began: Duration,
        alarm_words: impl Fn(u16) -> String,
    ) {
        let enabled_since = self.sample.get().and_then(|it| it.enabled_since(bus.now()));
        let commanded = self.activity.get().is_some();
        let sample = Sample {
            status,
            began,
            silence: bus.0.silence.take(),
            commanded,
            was_sent_off: self.was_sent_off.get(),
            enabled_since: status.enabled.then(|| enabled_since.unwrap_or(bus.now())),
        };
        self.was_sent_off.update(|was| was && commanded);
        if let Some(mut search) = self.search.get().filter(|_| status.moving) {
            search.follow(self, status.pulses);
            self.search.set(Some(search));
        }
        let mut before = self.sample.replace(Some(sample));
        if let Some(before) = &mut before
            && self.turns.take_zeroing(self, before.status, status)
        {
            before.status.pulses = status.pulses;
        }
        let mut has_lost_position = false;
        if before.is_some_and(|before| self.jumped(before, sample, bus.now())) {
            has_lost_position = self.homed.take();
            self.has_jumped.set(true);
        }
        if before.map(|before| before.status.alarm) != Some(status.alarm) {
            self.alarm
                .replace(status.alarm.map(|code| device_fault(alarm_words(code))));
        }
        // A jump is an alarm for one scan. It is over by then, and must not bar the homing.
        bus.alarm(
            self.sound()
                .err()
                .or_else(|| has_lost_position.then(jump_fault)),
        );
        self.publish(bus);
    }

    /// Whether no motion of the axis explains the change between two samples.
    fn jumped(&self, before: Sample, after: Sample, now: Duration) -> bool {
        let Settings {
            speed,
            homing_speed,
            tolerance,
            ..
        } = self.settings;
        let change = self.distance(before.status.pulses, after.status.pulses);
        let slack = 3.0 * tolerance + self.distance(0, 2);
        let active = |sample: Sample| sample.commanded || sample.status.moving;
        let driven = active(before) || active(after);
        let held = before.status.enabled && after.status.enabled && !driven;
        let elapsed = (now - before.began).as_secs_f64();
        let reach = match held {
            true => 0.0,
            false => 2.0 * speed.max.max(homing_speed) * elapsed,
        };
        // A drive that restarts counts from zero again, wherever the axis stands. The outage can
        // be too short for the link to give up, and long enough for any distance to be in reach.
        let travels = |sample: Sample| sample.was_sent_off || sample.status.moving;
        let has_returned = change > slack;
        let restarted = self.is_at(0)
            && match travels(before) || travels(after) {
                // The scan before may have read its position before its silence.
                true => after.silence >= RESTART || (before.silence >= RESTART && has_returned),
                false => has_returned,
            };
        change > reach + slack || restarted
    }

    pub(super) fn publish(&self, bus: &Context) {
        let Some(Sample { status, .. }) = self.sample.get() else {
            return;
        };
        let state = match self.activity.get() {
            _ if status.alarm.is_some() => State::ErrorStop,
            _ if !status.enabled => State::Disabled,
            Some(state) => state,
            None if status.moving => State::DiscreteMotion,
            None => State::Standstill,
        };
        bus.report(offer::POSITION, self.position());
        bus.report(offer::HOMED, self.homed.get());
        bus.report(offer::ENABLED, status.enabled);
        bus.report(offer::MOVING, status.moving);
        bus.report(offer::STATE, self.state_names[state as usize].clone());
        bus.report(offer::FAULTED, status.alarm.is_some());
        if let Some(modulo) = self.settings.modulo {
            bus.report(offer::TURN, self.known_turn(modulo));
            bus.report(offer::SET_POSITION, self.set_angle(modulo).position);
        }
    }
}
