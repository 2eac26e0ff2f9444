//! The e-stop and the guards: what they refuse, and what opening one does. Closing one does nothing.

use std::rc::Rc;

use uniflow::{Control, RunId};
use uniflow_drivers::Effect;
use uniflow_value::{Refusal, code};

use crate::runtime::Core;
use crate::{PackMl, Severity, State};
use uniflow_plan::Guard;
use uniflow_plan::Reaction;

impl Core {
    /// Why a guard counts as open, if it does. One that cannot be read does.
    fn open(&self, guard: &Guard) -> Option<Refusal> {
        let Guard { tripped, open, .. } = guard;
        let message = match self.test(open) {
            Some(false) => return None,
            Some(true) => format!("{tripped} ({})", self.explain(open)),
            None => format!(
                "{tripped}, for all that can be told ({})",
                self.explain(open)
            ),
        };
        Some(Refusal::new(guard.code, message))
    }

    /// The same, once the cell has heard from the guard's device. Until then nothing can start,
    /// and there is nothing to abort.
    fn tripped(&self, guard: &Guard) -> Option<Refusal> {
        let counts = |_: &_| !self.is_connecting(&guard.open) && !self.supervisor.is_closing();
        self.open(guard).filter(counts)
    }

    /// Notes the guards that are open now, since a later scan may shut them before this round's
    /// watchers look.
    pub(crate) fn glimpse_guards(&self) {
        for (guard, glimpse) in self.plan.guards.iter().zip(&self.glimpses) {
            if let Some(cause) = self.tripped(guard) {
                glimpse.set(Some(cause));
            }
        }
    }

    /// Refuses if a guard is open whose reaction in `state` is one that `matters`.
    fn check_guards(
        &self,
        state: State,
        matters: impl Fn(Reaction) -> bool,
    ) -> Result<(), Refusal> {
        let mode = self.supervisor.mode();
        let mut guards = self
            .plan
            .guards
            .iter()
            .filter(|guard| matters(guard.reaction(mode, state)));
        guards
            .find_map(|guard| self.open(guard))
            .map_or(Ok(()), Err)
    }

    /// Refuses a command that leads to `next` while a guard would undo it.
    pub(super) fn check_guards_for(&self, command: PackMl, next: State) -> Result<(), Refusal> {
        let matters = |reaction| {
            reaction == Reaction::Abort || (reaction == Reaction::Hold && command != PackMl::Clear)
        };
        self.check_guards(next, matters)?;
        next.when_done()
            .map_or(Ok(()), |then| self.check_guards(then, matters))
    }

    /// Refuses if `run`, or with `None` any run, may not move a device or energise an output now.
    pub(crate) fn may_move(&self, run: Option<RunId>) -> Result<(), Refusal> {
        let state = self.supervisor.state();
        self.check_guards(state, |reaction| reaction != Reaction::Ignore)?;
        if self.supervisor.is_closing() {
            return self.check_enabled();
        }
        if state.is_aborted() {
            return Err(self.wrong_state());
        }
        let is_safe_only = run.and_then(|run| self.runs.with(run, |live| live.safe_only));
        match is_safe_only == Some(true) || self.supervisor.keeps_still.get() {
            true => Err(Refusal::new(
                code::STOPPED,
                "this run may only stop devices and set safe states",
            )),
            false => Ok(()),
        }
    }

    /// Whether a run may only stop devices and set safe states. Once so, it stays so.
    /// A step that asks is woken when that may have changed.
    pub(crate) fn is_safe_only(&self, run: RunId) -> bool {
        self.runs.restrictions.get();
        let (safe_only, in_cleanup) = self
            .runs
            .with(run, |live| (live.safe_only, live.in_cleanup))
            .unwrap_or_default();
        let from_now = !safe_only && in_cleanup && self.may_move(None).is_err();
        if from_now {
            self.runs.with_mut(run, |live| live.safe_only = true);
        }
        safe_only || from_now
    }

    /// Holds the program if it can be held, and else stops it.
    pub(super) fn hold_or_stop(&self, pump: &Control) {
        use State::*;
        match self.supervisor.state() {
            state if state.after(PackMl::Hold).is_some() => self.enter(pump, Holding),
            Resetting | Starting | Completing => self.stop(pump),
            _ => {}
        }
    }

    /// Holds the program, and ends whatever else is running.
    fn hold_for_guard(&self, pump: &Control) {
        self.hold_or_stop(pump);
        let held = self
            .runs
            .select(|_| true)
            .into_iter()
            .filter(|run| pump.info(*run).is_some_and(|run| run.held));
        let held: std::collections::HashSet<u64> = held.map(|run| run.0).collect();
        let is_loose = |live: &crate::runtime::Live| {
            !held.contains(&live.info.id) && live.effect != Effect::Stops
        };
        self.restrict(pump, code::GUARD, is_loose);
        // The task of a state goes on, with no more than its stops, so that the state can end.
        let is_state_task =
            |live: &crate::runtime::Live| !live.direct && self.plan.flows[live.flow].is_sequence();
        self.cancel_where(pump, code::GUARD, |live| {
            is_loose(live) && !live.in_cleanup && !is_state_task(live)
        });
    }
}

pub(super) fn watch(core: &Rc<Core>, pump: &Control, index: usize) {
    let mut before = Reaction::Ignore;
    core.watch(pump, move |core, pump| {
        let guard = &core.plan.guards[index];
        let state = core.supervisor.state();
        let glimpse = core.glimpses[index].get();
        // This brings another turn, in which the guard is seen as it is.
        core.glimpses[index].set(None);
        let cause = core.tripped(guard).or(glimpse);
        let reaction = cause.as_ref().map_or(Reaction::Ignore, |_| {
            guard.reaction(core.supervisor.mode(), state)
        });
        let is_new = std::mem::replace(&mut before, reaction) != reaction;
        match (reaction, cause) {
            (Reaction::Abort, Some(cause)) => {
                core.raise(Severity::Alarm, &guard.name, cause, String::new());
                if is_new || !state.is_aborted() {
                    core.abort(pump);
                }
            }
            (Reaction::Hold, Some(cause)) => {
                core.raise(Severity::Warning, &guard.name, cause, String::new());
                if is_new {
                    core.hold_for_guard(pump);
                }
            }
            _ => core.alarm_gone(&guard.name, guard.code),
        }
    });
}
