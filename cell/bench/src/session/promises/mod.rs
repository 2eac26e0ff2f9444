//! The promises about hardware, checked all the time on the simulators' side of the wire.
//!
//! The checks take the cell's word for its state, its runs and its alarms, and the simulators' word
//! for what moves and what is on. They never ask the controller what it permits.

mod braking;
mod commands;
mod motion;
mod outputs;
mod position;
mod runs;
mod states;
mod stops;
#[cfg(test)]
mod tests;
mod view;

use std::time::Duration;

use uniflow_control::{Command, EventKind, PackMl};
use uniflow_drivers::DeviceId;

use self::commands::Commands;
use self::motion::Machines;
use self::outputs::Actuators;
use self::runs::Runs;
use self::states::States;
use self::stops::Stops;
pub(super) use self::view::View;
use super::{Checked, SAMPLE_PERIOD};
use crate::Subject;

/// How long the cell has to notice a change and to act on it. What the cell says is so, as by
/// saying Held, gets no such time.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Promises {
    machines: Machines,
    actuators: Actuators,
    stops: Stops,
    commands: Commands,
    states: States,
    runs: Runs,
    next_sample: Duration,
    /// Whether the last sample was taken after the cell entered its present state.
    is_current: bool,
}

/// Since when something has been so.
#[derive(Clone, Copy, Default)]
struct Since(Option<Duration>);

impl Since {
    /// Notes whether it is so now, and returns whether it has been for longer than `limit`.
    fn outlasts(&mut self, limit: Duration, is_so: bool, now: Duration) -> bool {
        self.0 = is_so.then(|| self.0.unwrap_or(now));
        self.0.is_some_and(|since| now > since + limit)
    }
}

/// When something was last so.
#[derive(Clone, Copy, Default)]
struct Last(Option<Duration>);

impl Last {
    fn note(&mut self, is_so: bool, now: Duration) {
        if is_so {
            self.0 = Some(now);
        }
    }

    /// Like `note`, for the excuse of something that is wrong. An excuse ends with the wrong.
    fn excuse(&mut self, is_wrong: bool, is_excused: bool, now: Duration) {
        self.note(is_excused, now);
        self.0 = self.0.filter(|_| is_wrong);
    }

    fn is_within(self, time: Duration, now: Duration) -> bool {
        self.0.is_some_and(|last| now <= last + time)
    }
}

impl Promises {
    pub(super) fn new(subject: &Subject, real: &[DeviceId]) -> Promises {
        Promises {
            machines: Machines::new(subject, real),
            actuators: Actuators::new(subject, real),
            stops: Stops::new(&subject.plan),
            commands: Commands::new(&subject.plan),
            states: States::new(&subject.plan),
            runs: Runs::new(&subject.plan),
            next_sample: Duration::ZERO,
            is_current: true,
        }
    }

    /// What the checks cannot see of a cell whose devices are all simulated, each with the reason.
    pub(crate) fn unwatched(subject: &Subject) -> Vec<String> {
        let mut unwatched = Machines::unwatched(subject);
        unwatched.extend(outputs::unwatched(subject));
        unwatched
    }

    /// A controller is about to start, which knows nothing of what an earlier one did.
    pub(super) fn controller_starts(&mut self, view: &View) {
        self.actuators.controller_starts(view);
        self.commands = Commands::new(view.plan());
        self.commands.sample(view);
    }

    /// The controller has been killed, with all its runs.
    pub(super) fn controller_dies(&mut self, view: &View) {
        self.machines.controller_dies();
        self.actuators.controller_dies();
        self.states = States::new(view.plan());
        self.runs = Runs::new(view.plan());
    }

    /// The bench gives a command, or with `None` has had its answer.
    pub(super) fn commanded(&mut self, command: Option<&Command>, now: Duration) {
        self.commands.given = match command {
            Some(Command::PackMl(command)) => Some(*command),
            Some(Command::UnholdFlow { .. } | Command::Step { .. } | Command::Continue { .. }) => {
                self.actuators.may_have_resumed(now);
                None
            }
            _ => None,
        };
    }

    /// The scenario has moved a device by hand, which one without an encoder cannot know.
    pub(super) fn moved_by_hand(&mut self, device: Option<DeviceId>) {
        self.machines.moved_by_hand(device);
    }

    /// Whether an e-stop, a guard or a stop stands that must refuse `command` just now.
    pub(super) fn must_refuse(&self, command: PackMl, view: &View) -> bool {
        let next = view.state.after(command);
        next.is_some_and(|next| self.stops.check_start(next, view).is_err())
    }

    /// Whether an actuator is on that could do harm if it is left so.
    pub(super) fn is_anything_live(&mut self, view: &View) -> bool {
        self.actuators.is_any_live(view)
    }

    /// Has the next look read the simulators, however lately the last one did.
    pub(super) fn sample_soon(&mut self) {
        self.next_sample = Duration::ZERO;
    }

    /// Reads the simulators if it is time to, and returns whether it was.
    pub(super) fn sample(&mut self, view: &View) -> bool {
        if view.now < self.next_sample {
            return false;
        }
        (self.next_sample, self.is_current) = (view.now + SAMPLE_PERIOD, true);
        self.machines.sample(view);
        self.stops.sample(view);
        self.actuators.sample(view, self.stops.open_guard());
        self.commands.sample(view);
        true
    }

    /// Takes in an event. `view` is as it was just before that.
    pub(super) fn hear(&mut self, event: &EventKind, view: &View) -> Checked {
        let mut checked = Ok(());
        if let EventKind::State { state, .. } = *event
            && state != view.state
        {
            self.is_current = false;
            self.sample_soon();
            self.machines.enter(state, view);
            self.actuators.enter(state, view);
            checked = (self.stops.check_start(state, view))
                .and(self.commands.check_start(state, view))
                .and(self.states.enter(state, view));
        }
        self.states.hear(event, view);
        checked
            .and(self.runs.hear(event))
            .and(self.machines.hear(event, view))
            .and(self.actuators.hear(event, view))
    }

    /// Judges the last sample.
    pub(super) fn check(&mut self, view: &View) -> Checked {
        let guard = self.stops.open_guard();
        self.stops.check_effect(view)?;
        self.machines.check(view, guard)?;
        self.actuators.check(view, guard)?;
        // On the wire a sample can be older than the state, and then says nothing about it.
        if self.is_current {
            self.actuators.check_state(view, guard)?;
            self.machines.check_still(view)?;
        }
        self.states.check(view)
    }

    /// After a shutdown every simulated device that can be reached stands still and is safe.
    pub(super) fn check_shutdown(&self, view: &View) -> Checked {
        let left = self.machines.left_moving(view);
        match left.or_else(|| outputs::left_on(view)) {
            Some(seen) => Err(crate::Failure::new(
                "a shutdown leaves every device stopped and safe",
                seen,
            )),
            None => Ok(()),
        }
    }
}
