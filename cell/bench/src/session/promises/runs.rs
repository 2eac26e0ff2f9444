//! A run ends after its children, and after its one cleanup.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use uniflow_control::{EventKind, Plan, RunInfo, TaskId};
use uniflow_plan::Work;

use crate::Failure;
use crate::session::Checked;

pub(super) struct Runs {
    /// The flow and name of each task that has cleanup steps.
    with_cleanup: HashSet<(Arc<str>, Arc<str>)>,
    /// The live runs, by their parent and their own id.
    children: BTreeMap<(Option<u64>, u64), RunInfo>,
    /// How often each has begun its task or its cleanup.
    beginnings: HashMap<u64, u8>,
}

impl Runs {
    pub(super) fn new(plan: &Plan) -> Runs {
        let has_cleanup = |task: &TaskId| match &plan[*task].work {
            Work::Sequence(program) => program
                .cleanup
                .and_then(|at| program.step_from(at))
                .is_some(),
            _ => false,
        };
        let names = plan
            .tasks()
            .filter(has_cleanup)
            .map(|task| plan.names(task));
        Runs {
            with_cleanup: names
                .map(|(flow, task)| (flow.into(), task.into()))
                .collect(),
            children: BTreeMap::new(),
            beginnings: HashMap::new(),
        }
    }

    pub(super) fn hear(&mut self, event: &EventKind) -> Checked {
        match event {
            EventKind::RunStarted { run } => {
                self.children.insert((run.parent, run.id), run.clone());
            }
            EventKind::Step {
                run, from: None, ..
            } => {
                let count = self.beginnings.entry(run.id).or_default();
                *count = count.saturating_add(1);
            }
            EventKind::RunEnded { record } => return self.check_ending(&record.run),
            _ => {}
        }
        Ok(())
    }

    fn check_ending(&mut self, run: &RunInfo) -> Checked {
        let RunInfo { id, flow, task, .. } = run;
        self.children.remove(&(run.parent, *id));
        let cleanups = self.beginnings.remove(id).unwrap_or(0).saturating_sub(1);
        let mut children = self.children.range((Some(*id), 0)..=(Some(*id), u64::MAX));
        if let Some((_, child)) = children.next() {
            let seen = format!(
                "`{flow}.{task}` ended before `{}.{}`",
                child.flow, child.task
            );
            return Err(Failure::new("children end first", seen));
        }
        if cleanups != 1 && self.with_cleanup.contains(&(flow.clone(), task.clone())) {
            let seen = format!("that of `{flow}.{task}` ran {cleanups} times");
            return Err(Failure::new("a cleanup runs exactly once", seen));
        }
        Ok(())
    }
}
