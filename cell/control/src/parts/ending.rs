//! Ending runs from outside. What nothing may catch ends a run's callers at the same moment,
//! so that no timeout or parallel branch gets ahead of it while a device comes to rest.

use uniflow::{Control, Failure, Outcome, RunId, reason};
use uniflow_drivers::Effect;
use uniflow_value::{Fault, code};

use super::{Live, Runs};

/// Why the cell cancels a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndCause {
    Cancelled,
    DeviceStopped,
    /// The cell's `stop` or `complete`. Only these let the cleanup of a held run move.
    CellStopped,
    Guard,
    Aborted,
    ShutDown,
}

impl EndCause {
    /// Each with the reason that the pump is given, and the code and the message of the outcome.
    const ALL: [(EndCause, &str, &str, &str); 6] = [
        (
            Self::Cancelled,
            "cancelled",
            code::CANCELLED,
            "a cancel was requested",
        ),
        (
            Self::DeviceStopped,
            "stopped",
            code::STOPPED,
            "it was stopped",
        ),
        (
            Self::CellStopped,
            "cell stopped",
            code::STOPPED,
            "it was stopped",
        ),
        (Self::Guard, "guard", code::STOPPED, "a guard was opened"),
        (
            Self::Aborted,
            "aborted",
            code::ABORTED,
            "the cell was aborted",
        ),
        (
            Self::ShutDown,
            "shut_down",
            code::SHUT_DOWN,
            "the cell shut down",
        ),
    ];

    fn reason(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    fn of(reason: &str) -> Option<EndCause> {
        let known = Self::ALL.iter().find(|(_, known, ..)| *known == reason);
        let by_pump = (reason == reason::PUMP_STOPPED).then_some(EndCause::ShutDown);
        known.map(|(cause, ..)| *cause).or(by_pump)
    }

    /// The code and the message for any reason that a run was cancelled with.
    pub(crate) fn explain(reason: &str) -> (&'static str, &str) {
        let known = EndCause::of(reason).map(|cause| Self::ALL[cause as usize]);
        known.map_or((code::CANCELLED, reason), |(_, _, code, message)| {
            (code, message)
        })
    }
}

impl Runs {
    /// Cancels the live runs that `chosen` picks, those that a cleanup started too.
    pub(crate) fn cancel_where(
        &self,
        pump: &Control,
        cause: EndCause,
        chosen: impl Fn(&Live) -> bool,
    ) {
        for run in self.select(chosen) {
            self.cancel(pump, run, cause);
        }
    }

    /// Cancels a run, and fails its callers.
    pub(crate) fn cancel(&self, pump: &Control, run: RunId, cause: EndCause) {
        if pump.cancel(run, cause.reason()) {
            let name = self.with(run, Live::label).unwrap_or_default();
            self.fail_callers(pump, run, unfinished(&name, cause.reason()));
        }
    }

    /// Fails a run and its callers. False if it was ending already.
    pub(crate) fn fail(&self, pump: &Control, run: RunId, mut failure: Failure) -> bool {
        failure.origin = failure.origin.or_else(|| Some(pump.info(run)?.place));
        let failed = pump.fail(run, failure.clone());
        if failed {
            self.fail_callers(pump, run, failure);
        }
        failed
    }

    /// Fails all that `run` works for, except what must still get to its stops.
    pub(crate) fn fail_callers(&self, pump: &Control, run: RunId, mut failure: Failure) {
        let is_at_work = |live: &Live| !live.winds_up();
        let callers = self
            .lineage(run)
            .skip(1)
            .filter(|caller| self.is(*caller, is_at_work));
        for caller in callers.collect::<Vec<_>>() {
            failure.origin = failure.origin.or_else(|| Some(pump.info(caller)?.place));
            pump.fail(caller, failure.clone());
        }
    }

    /// For a run whose step fails. If a part of it is held or paused, nobody has told that part to
    /// go on, so the failure ends all its callers too and no `catch` can move anything.
    pub(crate) fn fail_if_halted(&self, pump: &Control, run: RunId, failure: &Failure) {
        if !self
            .halted(|live| descends(pump, Some(live.id()), run))
            .is_empty()
        {
            self.fail(pump, run, failure.clone());
        }
    }

    /// From now on these runs may only stop devices and set safe states. The moves that they have
    /// under way are cancelled where the run itself goes on, as a cleanup does.
    pub(crate) fn restrict(&self, pump: &Control, cause: EndCause, chosen: impl Fn(&Live) -> bool) {
        self.make_safe_only(&chosen);
        let is_device = |live: &Live| {
            let flow = &self.plan.flows[live.flow];
            flow.device.is_some() || flow.rust.is_some()
        };
        self.cancel_where(pump, cause, |live| {
            let goes_on = live.in_cleanup || live.is_urgent;
            chosen(live) && goes_on && live.effect != Effect::Stops && is_device(live)
        });
    }

    pub(crate) fn make_safe_only(&self, chosen: impl Fn(&Live) -> bool) {
        for run in self.select(chosen) {
            self.with_mut(run, |live| live.is_safe_only = true);
        }
        self.restrictions.update(|_| ());
    }

    /// Hears that a run has been cancelled or failed. If it was held or paused, nobody has told it
    /// to go on, so no cleanup that follows from its end may move.
    pub(crate) fn interrupted(&self, run: RunId, outcome: &Outcome) {
        self.with_mut(run, |live| live.is_interrupted = true);
        let is_halted = |live: &Live| live.is_halted() && !live.is_safe_only;
        if !self.is(run, is_halted) {
            return;
        }
        let top = match outcome {
            Outcome::Cancelled(why) if EndCause::of(why) == Some(EndCause::CellStopped) => None,
            // Its caller goes on, as when it has lost an `any`. Stepping through an `any` leaves
            // the other branches paused, so being paused does not count here.
            Outcome::Cancelled(why)
                if EndCause::of(why).is_none() && **why != *reason::PARENT_FAILED =>
            {
                let ending = |run: &RunId| self.is(*run, |live| live.is_interrupted);
                self.lineage(run)
                    .take_while(ending)
                    .last()
                    .filter(|_| self.is(run, |live| live.held))
            }
            _ => self.lineage(run).last(),
        };
        if let Some(top) = top {
            self.make_safe_only(|live| self.lineage(live.id()).any(|run| run == top));
        }
    }
}

/// Whether `run` is `ancestor`, or was started for it.
pub(crate) fn descends(pump: &Control, run: Option<RunId>, ancestor: RunId) -> bool {
    std::iter::successors(run, |run| pump.parent(*run)).any(|run| run == ancestor)
}

/// The failure of one that waited for `name`, which was cancelled.
pub(crate) fn unfinished(name: &str, reason: &str) -> Failure {
    let (code, why) = EndCause::explain(reason);
    Failure::new(code, format!("{name} did not finish: {why}"))
}

/// A fault as the failure of a run.
pub(crate) fn failure(fault: Fault) -> Failure {
    Failure::new(fault.code, fault.message)
}
