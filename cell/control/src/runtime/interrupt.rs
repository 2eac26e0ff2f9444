//! Ending runs from outside. What nothing may catch ends a run's callers at the same moment,
//! so that no timeout or parallel branch gets ahead of it while a device comes to rest.

use uniflow::{Control, Failure, RunId};
use uniflow_drivers::Effect;
use uniflow_value::code;

use super::{Core, Live};

impl Core {
    /// Cancels the live runs that `chosen` picks, those that a cleanup started too. `reason` is a code.
    pub(crate) fn cancel_where(
        &self,
        pump: &Control,
        reason: &str,
        chosen: impl Fn(&Live) -> bool,
    ) {
        for run in self.runs.select(chosen) {
            self.cancel(pump, run, reason);
        }
    }

    /// Cancels a run, and fails its callers. `reason` is a code.
    pub(crate) fn cancel(&self, pump: &Control, run: RunId, reason: &str) {
        if pump.cancel(run, reason) {
            let name = self
                .runs
                .with(run, |live| format!("{}.{}", live.info.flow, live.info.task));
            self.fail_callers(pump, run, unfinished(&name.unwrap_or_default(), reason));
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

    /// Fails all that `run` works for, except cleanups and the like, which must get to their stops.
    pub(crate) fn fail_callers(&self, pump: &Control, run: RunId, mut failure: Failure) {
        let is_at_work = |caller: &RunId| {
            self.runs
                .with(*caller, |live| !live.in_cleanup && !live.safe_only)
                == Some(true)
        };
        let callers = std::iter::successors(pump.parent(run), |run| pump.parent(*run));
        for caller in callers.filter(is_at_work).collect::<Vec<_>>() {
            failure.origin = failure.origin.or_else(|| Some(pump.info(caller)?.place));
            pump.fail(caller, failure.clone());
        }
        // A stop of the cell may clear up after a held cycle, and says so by its state.
        let is_stopped = failure.code == code::STOPPED && pump.parent(run).is_none();
        let root = pump.root(run).filter(|root| {
            !is_stopped && self.runs.with(*root, |live| live.safe_only) == Some(false)
        });
        if let Some(root) = root.filter(|root| self.has_halted(pump, *root)) {
            self.make_safe_only(|live| live.info.root == root.0);
        }
    }

    /// Whether `run` or a part of it is held or paused. Nobody has told that to go on, so when it is
    /// ended no cleanup and no `catch` may move.
    pub(crate) fn has_halted(&self, pump: &Control, run: RunId) -> bool {
        let halted = self.runs.select(Live::is_halted);
        halted
            .into_iter()
            .any(|part| descends(pump, Some(part), run))
    }

    /// Keeps the cleanups of a branch that another has outrun from moving, if a part of it is held.
    /// Being paused does not count: stepping through an `any` leaves its other branches so.
    pub(crate) fn keep_still_if_held(&self, pump: &Control, branch: RunId) {
        let is_part = |live: &Live| descends(pump, Some(RunId(live.info.id)), branch);
        if !self
            .runs
            .select(|live| live.held && is_part(live))
            .is_empty()
        {
            self.make_safe_only(is_part);
        }
    }

    fn make_safe_only(&self, chosen: impl Fn(&Live) -> bool) {
        for run in self.runs.select(chosen) {
            self.runs.with_mut(run, |live| live.safe_only = true);
        }
        self.runs.restrictions.update(|_| ());
    }

    /// From now on these runs may only stop devices and set safe states. What a cleanup among them
    /// has set moving is cancelled.
    pub(crate) fn restrict(&self, pump: &Control, reason: &str, chosen: impl Fn(&Live) -> bool) {
        self.make_safe_only(&chosen);
        let is_sequence = |live: &Live| {
            self.plan.flows[live.flow].device.is_none() && self.plan.flows[live.flow].rust.is_none()
        };
        self.cancel_where(pump, reason, |live| {
            chosen(live) && live.in_cleanup && live.effect != Effect::Stops && !is_sequence(live)
        });
    }
}

/// Whether `run` is `ancestor`, or was started for it.
pub(crate) fn descends(pump: &Control, run: Option<RunId>, ancestor: RunId) -> bool {
    std::iter::successors(run, |run| pump.parent(*run)).any(|run| run == ancestor)
}

/// The failure of one that waited for `name`, which was cancelled.
pub(crate) fn unfinished(name: &str, reason: &str) -> Failure {
    let (code, why) = cancellation(reason);
    Failure::new(code, format!("{name} did not finish: {why}"))
}

/// Whether `retry`, `on_timeout` and `catch` may see a failure with this code.
pub(crate) fn is_catchable(code: &str) -> bool {
    let protects = matches!(
        code,
        code::INTERLOCK
            | code::STORE
            | code::ESTOP
            | code::GUARD
            | code::WRONG_STATE
            | uniflow::code::PANIC
    );
    !protects && !is_interruption(code)
}

/// Whether a failure with this code only passes on a cancel, a stop or an abort.
pub(crate) fn is_interruption(code: &str) -> bool {
    matches!(
        code,
        code::CANCELLED | code::STOPPED | code::ABORTED | code::SHUT_DOWN
    )
}

/// The code and message for the reason that a run was cancelled with.
pub(super) fn cancellation(reason: &str) -> (&'static str, &str) {
    match reason {
        code::CANCELLED => (code::CANCELLED, "a cancel was requested"),
        code::STOPPED => (code::STOPPED, "it was stopped"),
        code::ABORTED => (code::ABORTED, "the cell was aborted"),
        code::GUARD => (code::STOPPED, "a guard was opened"),
        code::SHUT_DOWN | uniflow::reason::PUMP_STOPPED => (code::SHUT_DOWN, "the cell shut down"),
        other => (code::CANCELLED, other),
    }
}
