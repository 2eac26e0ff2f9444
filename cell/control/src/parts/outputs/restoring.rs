//! Parks an output, and brings it back.
//!
//! An output that is on again has not yet had its effect: a clamp must close, and a spindle must
//! run up. The task has said how it waits for that, in the step after the `set`, so a restore waits
//! in the same way.

use std::sync::Arc;
use std::time::Duration;

use uniflow::{Control, Timer};
use uniflow_plan::{Action, Address, Place, Program};
use uniflow_value::{Fault, Value, code};

use super::{Outputs, Phase, Slot};
use crate::parts::devices::has_come;
use crate::parts::{Owner, Rest};

/// The condition of a `wait` step, with the values that its task's own names had.
#[derive(Clone)]
pub(crate) struct Condition {
    pub program: Arc<Program>,
    pub at: Address,
    pub locals: Vec<Option<Value>>,
}

/// What the step after the `set` means for the output.
#[derive(Clone)]
pub(crate) enum Sequel {
    /// The task sets the output again as soon as this is true, so it is not restored then.
    OnUntil(Condition),
    /// The task's next step sets the output again.
    Spent,
    /// The task went on only once this was true.
    RunsUpUntil(Condition),
    RunsUpFor(Duration),
}

/// An output is on again, and its effect is awaited.
pub(super) struct RunUp {
    since: Duration,
    settling: Timer,
}

impl Outputs {
    pub(crate) fn set_sequel(&self, signal: usize, sequel: Sequel) {
        if let Some(demand) = &mut self.all[&signal].slot.borrow_mut().demand {
            demand.sequel = Some(sequel);
        }
    }

    /// The one of `signals` that would be restored last.
    pub(crate) fn restored_last(&self, signals: impl Iterator<Item = usize>) -> Option<usize> {
        let order = |signal| {
            Some((
                self.all[&signal].slot.borrow().demand.as_ref()?.order,
                signal,
            ))
        };
        signals.filter_map(order).max().map(|(_, signal)| signal)
    }

    /// How often a hold has switched off what a task had switched on.
    pub(crate) fn parkings(&self) -> u64 {
        self.parkings.get()
    }

    /// Whether a hold has switched off what the task of a state had left on, such as the air.
    pub(crate) fn is_supply_parked(&self) -> bool {
        self.parked().contains(&Owner::Program)
    }

    /// `fault`, with a word on what the hold has switched off, since that is often its cause.
    pub(crate) fn blame_hold(&self, mut fault: Fault) -> Fault {
        let name = |signal: &usize| format!("`{}`", self.plan.signals[*signal].name);
        let names: Vec<_> =
            uniflow::untracked(|| self.parked.with(|all| all.keys().map(name).collect()));
        if !names.is_empty() {
            let names = names.join(", ");
            fault.message += &format!(
                "; the hold has switched off {names}, and what must stay on needs `on_hold: keep`"
            );
        }
        fault
    }

    pub(super) fn park(&self, signal: usize, slot: &mut Slot) {
        if let Some(demand) = slot
            .demand
            .as_mut()
            .filter(|demand| demand.phase == Phase::Written)
        {
            let is_by_task = !matches!(demand.owner, Owner::Rule(_));
            self.parkings
                .set(self.parkings.get() + u64::from(is_by_task));
            // What had already ceased to be true is not the output's effect.
            demand.sequel.take_if(|sequel| {
                matches!(sequel, Sequel::RunsUpUntil(condition) if !uniflow::untracked(|| self.is_met(condition)))
            });
        }
        slot.run_up = None;
        slot.set_phase(Phase::Parked);
        self.make_safe_if_on(signal, slot);
    }

    /// Whether the task has no more use for the output.
    pub(super) fn is_spent(&self, sequel: Option<&Sequel>) -> bool {
        match sequel {
            Some(Sequel::OnUntil(condition)) => self.is_met(condition),
            sequel => matches!(sequel, Some(Sequel::Spent)),
        }
    }

    /// Whether a queued output is the next to be restored. What is to go off goes first.
    pub(super) fn has_turn(&self, order: u64) -> bool {
        self.restoring
            .with(|all| all.values().all(|other| *other >= order))
            && self.going_off.with(|all| all.is_empty())
    }

    /// Whether an output that is on again has had its effect.
    pub(super) fn has_run_up(
        &self,
        pump: &Control,
        signal: usize,
        slot: &mut Slot,
    ) -> Result<bool, Fault> {
        let plan = &self.plan.signals[signal];
        if plan
            .owner
            .is_some_and(|flow| self.devices.rest(pump, flow, None) == Rest::Moving)
        {
            return Ok(false);
        }
        let run_up = slot.run_up.get_or_insert_with(|| RunUp {
            since: pump.now(),
            settling: Timer::new(),
        });
        let condition = match slot
            .demand
            .as_ref()
            .and_then(|demand| demand.sequel.as_ref())
        {
            Some(Sequel::RunsUpFor(time)) => return Ok(has_come(pump, run_up.since + *time)),
            Some(Sequel::RunsUpUntil(condition)) => condition,
            _ => return Ok(true),
        };
        let op = &condition.program.ops[condition.at];
        let (
            Action::Wait {
                condition: formula,
                settle,
            },
            Some(timeout),
        ) = (&op.action, op.timeout)
        else {
            return Ok(true);
        };
        let has_settled = run_up
            .settling
            .held_for(pump, self.is_met(condition), *settle);
        if !has_settled && has_come(pump, run_up.since + timeout) {
            let (name, text) = (&plan.name, formula.text());
            let message = format!(
                "`{name}` was restored, and `{text}` did not come true again within {timeout:?}"
            );
            return Err(Fault::new(code::TIMEOUT, message));
        }
        Ok(has_settled)
    }

    fn is_met(
        &self,
        Condition {
            program,
            at,
            locals,
        }: &Condition,
    ) -> bool {
        let mut read = |place: &Place| match place {
            Place::Signal(signal) => self.signals[*signal].get(),
            Place::Local(slot) => locals[*slot].clone(),
        };
        matches!(&program.ops[*at].action, Action::Wait { condition, .. } if condition.eval(&mut read) == Ok(true.into()))
    }
}
