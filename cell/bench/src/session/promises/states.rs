//! Every state that ends in -ing ends, and its task is not skipped.

use std::time::Duration;

use uniflow_control::{EventKind, Plan, RunInfo, State};
use uniflow_plan::Work;

use super::{Since, View};
use crate::Failure;
use crate::session::Checked;

/// How long devices may take to come to rest, or to be given up, after the cleanups.
const TO_REST: Duration = Duration::from_secs(60);

/// A hold lets a task that cannot be held, such as a station's, run to its own deadline.
const TO_FINISH: Duration = Duration::from_secs(600);

pub(super) struct States {
    /// How long all the cleanups of the file may take, one after another.
    cleanups: Duration,
    /// Since when nothing but the controller has kept the present state from ending.
    waiting: Since,
    owes_task: bool,
}

impl States {
    pub(super) fn new(plan: &Plan) -> States {
        let timeouts = plan.tasks().filter_map(|task| match &plan[task].work {
            Work::Sequence(program) => program.cleanup.map(|_| program.cleanup_timeout),
            _ => None,
        });
        States {
            cleanups: timeouts.sum(),
            waiting: Since::default(),
            owes_task: false,
        }
    }

    pub(super) fn enter(&mut self, next: State, view: &View) -> Checked {
        let (left, plan) = (view.state, view.plan());
        let was_skipped = self.owes_task && left.when_done() == Some(next);
        // A stopped cell has nothing to wind down, and a device's own task may be left out as a move.
        self.owes_task = (left, next) != (State::Stopped, State::Stopping)
            && (plan.state_tasks.get(&next))
                .is_some_and(|task| plan.flows[task.flow].is_sequence());
        self.waiting = Since::default();
        if was_skipped {
            let seen = format!(
                "the cell is {next}, and `{}` has not run",
                plan.label(plan.state_tasks[&left])
            );
            return Err(Failure::new("the task of a state is not skipped", seen));
        }
        Ok(())
    }

    pub(super) fn hear(&mut self, event: &EventKind, view: &View) {
        if let EventKind::RunStarted { run } = event {
            self.owes_task = self.owes_task && !is_states_task(run, view);
        }
    }

    pub(super) fn check(&mut self, view: &View) -> Checked {
        let state = view.state;
        if state.when_done().is_none() {
            return Ok(());
        }
        let mut runs = view.runs.values();
        // The file says how long its own tasks take, and Completing waits for the cycle.
        let is_files_time = |run| state == State::Completing || is_states_task(run, view);
        let is_waiting = !runs.clone().any(is_files_time);
        let is_devices = |run: &RunInfo| {
            let plan = view.plan();
            plan.flow(&run.flow)
                .is_ok_and(|flow| !plan.flows[flow].is_sequence())
        };
        let is_finishing =
            matches!(state, State::Holding | State::Suspending) && runs.any(is_devices);
        let limit = self.cleanups + if is_finishing { TO_FINISH } else { TO_REST };
        if self.waiting.outlasts(limit, is_waiting, view.now) {
            let seen = format!(
                "the cell has been {state} for {limit:?}, with no task of that state at work"
            );
            return Err(Failure::new("every state that ends in -ing ends", seen));
        }
        Ok(())
    }
}

fn is_states_task(run: &RunInfo, view: &View) -> bool {
    let task = view.plan().state_tasks.get(&view.state);
    run.parent.is_none() && task.is_some_and(|task| view.is_task(run, *task))
}
