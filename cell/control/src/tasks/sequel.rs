//! Tells the outputs what the `wait` or `delay` after a `set` means for their restore.

use std::time::Duration;

use uniflow_plan::{Action, Address, Assignment, Place};

use super::Sequence;
use crate::parts::{Condition, Sequel};

/// A longer `delay` is taken for a part of the process, and is never repeated.
const LONGEST_RUN_UP: f64 = 10.0;
/// How many steps are looked ahead.
const HORIZON: usize = 64;

/// The most that a task does between a `wait` or a `delay` and its next `set` of an output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meanwhile {
    Nothing,
    Delays,
    SetsOthers,
    /// Something that takes no fixed time, so that the output's own time is not a dose.
    Works,
}

impl Sequence {
    /// The present step has ended well.
    pub(super) fn note_sequel(&self) {
        let outputs = &self.frame.cell.outputs;
        match self.op().action {
            Action::Set { .. } if self.parkable(self.at).next().is_some() => {
                let Some(next) = self.steps_after(self.at).next() else {
                    return;
                };
                let mut running_up = Vec::new();
                for signal in self.parkable(self.at) {
                    match self.sequel(next, signal) {
                        Some(sequel) if sequel.is_dose() => outputs.set_sequel(signal, sequel),
                        sequel => running_up.extend(sequel.map(|sequel| (signal, sequel))),
                    }
                }
                // The step waits for the effect of them all.
                let last = running_up
                    .into_iter()
                    .max_by_key(|(signal, _)| outputs.order_of(*signal));
                last.into_iter()
                    .for_each(|(signal, sequel)| outputs.set_sequel(signal, sequel));
            }
            Action::Wait { .. } | Action::Delay(_) => {
                let next = self.steps_after(self.at).take(1);
                next.flat_map(|at| self.parkable(at))
                    .for_each(|signal| outputs.end_dose(signal));
            }
            _ => {}
        }
    }

    /// What the step at `at` means for an output that was set just before it.
    fn sequel(&self, at: Address, signal: usize) -> Option<Sequel> {
        let program = &self.frame.program;
        let condition = || Condition {
            program: program.clone(),
            at,
            locals: uniflow::untracked(|| {
                self.frame.locals.iter().map(|local| local.get()).collect()
            }),
        };
        match &program.ops[at].action {
            Action::Wait { settle, .. } => match self.meanwhile(at, signal) {
                Meanwhile::Nothing if settle.is_zero() => Some(Sequel::OnUntil(condition())),
                Meanwhile::Nothing => Some(Sequel::OnForNow),
                Meanwhile::Delays => None,
                _ => Some(Sequel::RunsUpUntil(condition())),
            },
            Action::Delay(seconds) => match self.meanwhile(at, signal) {
                Meanwhile::Nothing => Some(Sequel::OnForNow),
                Meanwhile::Works => {
                    let seconds = uniflow::untracked(|| self.frame.eval(seconds))
                        .ok()?
                        .as_f64()?;
                    (0.0..=LONGEST_RUN_UP)
                        .contains(&seconds)
                        .then(|| Sequel::RunsUpFor(Duration::from_secs_f64(seconds)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn meanwhile(&self, after: Address, signal: usize) -> Meanwhile {
        let mut most = Meanwhile::Nothing;
        for at in self.steps_after(after) {
            most = most.max(match self.frame.program.ops[at].action {
                Action::Set { .. } if self.changes(at, signal) => {
                    return most;
                }
                Action::Set { .. } => Meanwhile::SetsOthers,
                Action::Delay(_) => Meanwhile::Delays,
                _ => return Meanwhile::Works,
            });
        }
        // The steps end with the output on.
        let program = &self.frame.program;
        let mut cleanup = program.cleanup.unwrap_or(program.ops.len())..program.ops.len();
        let is_delay = matches!(program.ops[after].action, Action::Delay(_));
        match self.is_branch() {
            true if is_delay => most.max(Meanwhile::Delays),
            false if cleanup.any(|at| self.changes(at, signal)) => most,
            _ if is_delay && most == Meanwhile::Delays => most,
            _ => Meanwhile::Works,
        }
    }

    /// Whether the step at `at` gives `signal` another value than the present step does.
    fn changes(&self, at: Address, signal: usize) -> bool {
        let value = |at| {
            let target = self
                .targets(at)
                .iter()
                .find(|target| target.place == Place::Signal(signal));
            target.map(|target| target.value.text())
        };
        value(at).is_some() && value(at) != value(self.at)
    }

    /// The steps that follow in a straight line, but for those that only keep the books.
    fn steps_after(&self, at: Address) -> impl Iterator<Item = Address> {
        let program = &self.frame.program;
        let acts = |at: &Address| match program.ops[*at].action {
            Action::Set { .. } => self.outputs_set_at(*at).next().is_some(),
            Action::Log(_) | Action::Post { .. } => false,
            _ => true,
        };
        let steps =
            std::iter::successors(program.step_from(at + 1), |at| program.step_from(at + 1));
        steps.take(HORIZON).filter(acts)
    }

    /// The outputs of the step at `at` that a hold switches off.
    fn parkable(&self, at: Address) -> impl Iterator<Item = usize> {
        let signals = &self.frame.cell.plan.signals;
        self.outputs_set_at(at)
            .filter(|signal| signals[*signal].is_switched_off_by_hold())
    }

    fn targets(&self, at: Address) -> &[Assignment] {
        match &self.frame.program.ops[at].action {
            Action::Set { targets, .. } => targets,
            _ => &[],
        }
    }

    fn outputs_set_at(&self, at: Address) -> impl Iterator<Item = usize> {
        self.targets(at)
            .iter()
            .filter_map(|target| match target.place {
                Place::Signal(signal) if self.frame.cell.plan.signals[signal].is_actuator() => {
                    Some(signal)
                }
                _ => None,
            })
    }
}
