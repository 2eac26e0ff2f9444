//! What a step is given.

use crate::clock::{Deadline, duration, nanos};
use crate::record::Record;
use crate::task::Entrant;
use crate::{
    Control, Flow, Refusal, Run, RunId, StartKind, Step, StepFn, Task, fail_with, join_all,
};
use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

/// A step's view of its flow and its run. It dereferences to [`Control`], so a step can also
/// start, cancel, hold and query anything on its pump.
pub struct Cx<'a, F> {
    /// The flow's lasting state.
    pub flow: &'a mut F,
    this: &'a Flow<F>,
    pump: &'a Control,
    pub(crate) run: &'a Rc<Record>,
}

impl<'a, F: 'static> Cx<'a, F> {
    #[inline]
    pub(crate) fn new(
        this: &'a Flow<F>,
        flow: &'a mut F,
        pump: &'a Control,
        run: &'a Rc<Record>,
    ) -> Self {
        Self {
            flow,
            this,
            pump,
            run,
        }
    }

    /// The flow that this step runs on. Reach its state through [`flow`](Self::flow) only.
    pub fn this_flow(&self) -> &'a Flow<F> {
        self.this
    }

    /// The pump, borrowed apart from `self`, so that it can be used along with `&mut cx.flow`.
    pub fn control(&self) -> &'a Control {
        self.pump
    }

    /// This run's id.
    pub fn run_id(&self) -> RunId {
        self.run.id
    }

    /// Whether this step is part of a cleanup, or of a run that a cleanup started.
    pub fn in_cleanup(&self) -> bool {
        self.run.in_cleanup()
    }

    /// Whether this is the first time that the step's body runs since the step was entered.
    pub fn is_first_tick(&self) -> bool {
        self.run.ticks.get() == 1
    }

    /// The logical time since this step was entered, without the time spent held.
    pub fn elapsed(&self) -> Duration {
        duration(self.run.elapsed(self.pump.clock.now()))
    }

    /// Whether [`elapsed`](Self::elapsed) has reached `time`. If not, a waiting step is woken
    /// when it does.
    pub fn passed(&self, time: Duration) -> bool {
        let passed = self.elapsed() >= time;
        if !passed {
            self.pump.ask_wake(Deadline::logical(
                self.run.step_began.get().saturating_add(nanos(time)),
            ));
        }
        passed
    }

    /// Whether `condition` has been true for `time`, as with [`Step::settle`], for a step that has
    /// more to do on each turn than to test it. A hold starts the time over, and so does a
    /// [`Task::still_holds`] that answers false. A waiting step is woken when the time is up.
    pub fn settled(&self, condition: bool, time: Duration) -> bool {
        let now = self.pump.clock.now();
        let since = condition.then(|| self.run.true_since.get().unwrap_or(now));
        self.run.true_since.set(since);
        let Some(due) = since.map(|since| since.saturating_add(nanos(time))) else {
            return false;
        };
        if now < due {
            self.pump.ask_wake(Deadline::logical(due));
        }
        now >= due
    }

    /// Says in one line what the step is doing. It is reported with the next transition, then
    /// cleared.
    pub fn describe(&self, line: impl Into<String>) {
        self.run.description.replace(Some(line.into()));
    }

    /// Starts `task` on another flow as a child: it is cancelled and cleaned up, at the latest,
    /// before this task's cleanup.
    #[track_caller]
    pub fn child<T: Task>(&self, flow: &Flow<T::Flow>, task: T) -> Result<Run, Refusal> {
        self.pump.launch(
            &flow.core,
            Entrant::new(flow, task),
            StartKind::Child,
            Some(self.run),
        )
    }

    /// Starts `task` as a child on this same flow, beside this run: a parallel branch or a subtask.
    #[track_caller]
    pub fn lane(&self, task: impl Task<Flow = F>) -> Result<Run, Refusal> {
        self.child_beside(self.this, task)
    }

    /// As [`child`](Self::child), but in a lane of its own, so that a busy flow does not refuse it.
    #[track_caller]
    pub fn child_beside<T: Task>(&self, flow: &Flow<T::Flow>, task: T) -> Result<Run, Refusal> {
        self.pump.launch(
            &flow.core,
            Entrant::new(flow, task),
            StartKind::Lane,
            Some(self.run),
        )
    }

    /// Starts a [`child`](Self::child) and goes to `then` when it is done. If it is refused,
    /// fails or is cancelled, this run fails too.
    #[track_caller]
    pub fn call<T: Task<Flow = F>, C: Task>(
        &self,
        flow: &Flow<C::Flow>,
        task: C,
        then: impl StepFn<T>,
    ) -> Step<T> {
        match self.child(flow, task) {
            Ok(run) => join_all([run], then),
            Err(refusal) => fail_with(refusal),
        }
    }
}

impl<F> Deref for Cx<'_, F> {
    type Target = Control;

    fn deref(&self) -> &Control {
        self.pump
    }
}
