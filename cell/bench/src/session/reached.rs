//! Which ways through its file a cell has taken, and which commands it was given in which state.

use std::collections::HashSet;
use std::sync::Arc;

use uniflow_control::{EventKind, Outcome, PackMl, RunInfo, State};

use super::StepName;

#[derive(Default)]
pub(crate) struct Reached {
    pub steps: HashSet<StepName>,
    /// A step, and the one that followed it unless its task ended there.
    pub ways: HashSet<(StepName, Option<Arc<str>>)>,
    /// A flow, a task, the number of one of its handlers, and the key that took a failure up.
    pub handlers: HashSet<(Arc<str>, Arc<str>, usize, &'static str)>,
    pub commands: HashSet<(State, PackMl)>,
    /// The last steps of runs, which count as a way out only if the run is done.
    leaving: Vec<(u64, StepName)>,
}

impl Reached {
    pub(crate) fn add(&mut self, other: Reached) {
        self.steps.extend(other.steps);
        self.ways.extend(other.ways);
        self.handlers.extend(other.handlers);
        self.commands.extend(other.commands);
    }

    /// `runs` gives a live run by its id.
    pub(super) fn hear<'a>(
        &mut self,
        event: &EventKind,
        runs: impl Fn(&u64) -> Option<&'a RunInfo>,
    ) {
        match event {
            EventKind::Step {
                run,
                from: Some(from),
                to,
            } => match (StepName::of(run, &from.step), to) {
                (from, Some(_)) => drop(self.ways.insert((from, to.clone()))),
                (from, None) => self.leaving.push((run.id, from)),
            },
            EventKind::RunEnded { record } => {
                let left = self.leaving.extract_if(.., |(id, _)| *id == record.run.id);
                let done = left.filter(|_| record.outcome == Outcome::Done);
                self.ways.extend(done.map(|(_, step)| (step, None)));
            }
            EventKind::Handled { run, handler, by } => {
                let of =
                    |run: &RunInfo| (run.flow.clone(), own_task(&run.task).into(), *handler, *by);
                self.handlers.extend(runs(run).map(of));
            }
            _ => {}
        }
    }
}

/// The task of the file that a run's task is, or is a parallel branch of.
pub(crate) fn own_task(task: &str) -> &str {
    task.split_once('/').map_or(task, |(own, _)| own)
}
