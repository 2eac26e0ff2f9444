//! Tells the outputs what the `wait` or `delay` after a `set` means for their restore.

use std::time::Duration;

use uniflow::Cx;
use uniflow_plan::{Action, Address, Place, Program};

use super::Sequence;
use crate::parts::{Condition, Sequel};

/// A longer `delay` is taken for a part of the process, of which only this much is repeated.
const LONGEST_RUN_UP: Duration = Duration::from_secs(10);

impl Sequence {
    /// The present step has ended well, and the run goes on from `next`.
    pub(super) fn note_sequel(&mut self, cx: &Cx<()>, next: Address) {
        let (program, outputs) = (&self.frame.program, &self.frame.cell.outputs);
        let set = self.last_set.take();
        match (&self.op().action, set) {
            (Action::Set { .. }, _) => {
                let Some(next) = program.step_from(next) else {
                    return;
                };
                self.last_set = Some(self.at).filter(|at| self.parkable(*at).next().is_some());
                if matches!(
                    program.ops[next].action,
                    Action::Wait {
                        settle: Duration::ZERO,
                        ..
                    }
                ) {
                    for signal in self
                        .parkable(self.at)
                        .filter(|signal| is_set_after(program, next, *signal))
                    {
                        outputs.set_sequel(signal, Sequel::OnUntil(self.condition(next)));
                    }
                }
            }
            (action @ (Action::Wait { .. } | Action::Delay(_)), Some(set)) => {
                let is_spent = |signal: &usize| is_set_after(program, self.at, *signal);
                for signal in self.parkable(set).filter(is_spent) {
                    outputs.set_sequel(signal, Sequel::Spent);
                }
                if let Some(signal) =
                    outputs.restored_last(self.parkable(set).filter(|signal| !is_spent(signal)))
                {
                    outputs.set_sequel(
                        signal,
                        match action {
                            Action::Delay(_) => Sequel::RunsUpFor(cx.elapsed().min(LONGEST_RUN_UP)),
                            _ => Sequel::RunsUpUntil(self.condition(self.at)),
                        },
                    );
                }
            }
            _ => {}
        }
    }

    /// The outputs of the `set` at `at` that a hold switches off.
    fn parkable(&self, at: Address) -> impl Iterator<Item = usize> {
        let signals = &self.frame.cell.plan.signals;
        signals_set_at(&self.frame.program, at)
            .filter(|signal| signals[*signal].is_switched_off_by_hold())
    }

    fn condition(&self, at: Address) -> Condition {
        let locals =
            uniflow::untracked(|| self.frame.locals.iter().map(|local| local.get()).collect());
        Condition {
            program: self.frame.program.clone(),
            at,
            locals,
        }
    }
}

fn signals_set_at(program: &Program, at: Address) -> impl Iterator<Item = usize> {
    let targets = match &program.ops[at].action {
        Action::Set { targets, .. } => &targets[..],
        _ => &[],
    };
    targets.iter().filter_map(|target| match target.place {
        Place::Signal(signal) => Some(signal),
        Place::Local(_) => None,
    })
}

/// Whether `signal` is set after the step at `at`, before any step that could rely on it.
fn is_set_after(program: &Program, at: Address, signal: usize) -> bool {
    let is_bookkeeping = |at: &Address| match &program.ops[*at].action {
        Action::Set { targets, .. } => targets.is_empty(),
        action => matches!(action, Action::Log(_) | Action::Post { .. }),
    };
    let mut next = std::iter::successors(program.step_from(at + 1), |at| program.step_from(at + 1));
    next.find(|at| !is_bookkeeping(at))
        .is_some_and(|at| signals_set_at(program, at).any(|set| set == signal))
}
