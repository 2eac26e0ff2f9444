//! The one way in: every start is admitted here.

use super::Control;
use crate::clock::nanos;
use crate::flow::FlowCore;
use crate::record::{Phase, Record};
use crate::task::Entrant;
use crate::{EventKind, Flow, Place, Refusal, Run, RunId, Task, TaskId, code, untracked};
use std::any::Any;
use std::panic::Location;
use std::rc::Rc;

/// Stops a task that starts itself as its own child before it exhausts memory or the stack.
const MAX_DEPTH: usize = 256;

/// How a task comes to be started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartKind {
    /// On its own, by [`Control::start`].
    Root,
    /// By [`Cx::child`](crate::Cx::child), on another flow.
    Child,
    /// Beside whatever its flow is running: by [`Cx::lane`](crate::Cx::lane),
    /// [`Cx::child_beside`](crate::Cx::child_beside) or [`Control::start_beside`].
    Lane,
    /// By [`switch`](crate::switch), within a run.
    Switch,
}

/// A start, as the [admission hook](crate::Pump::admit) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Start<'a> {
    /// The flow, the task and its first step.
    pub place: &'a Place,
    /// The task itself, to downcast.
    pub task: &'a dyn Any,
    /// What [`Control::start_carrying`] was given, to downcast.
    pub payload: Option<&'a dyn Any>,
    /// How it comes to be started.
    pub kind: StartKind,
    /// The id that the run is going to have, or has already if this is a switch.
    pub run: RunId,
    /// The run that is going to own it.
    pub parent: Option<RunId>,
    /// Whether a cleanup is behind this start, directly or through its children.
    pub in_cleanup: bool,
}

impl Control {
    /// Starts `task` on `flow`, or says why not. Nothing is queued: a flow that is running a task,
    /// or cleaning up after one, refuses with [`code::BUSY`].
    ///
    /// The run belongs to nobody, even if a step starts it; see [`Cx::child`](crate::Cx::child).
    #[track_caller]
    pub fn start<T: Task>(&self, flow: &Flow<T::Flow>, task: T) -> Result<Run, Refusal> {
        self.launch(&flow.core, Entrant::new(flow, task), StartKind::Root, None)
    }

    /// As [`start`](Self::start), but in a lane of its own, so that a busy flow does not refuse
    /// it: for a stop, or a standing watcher. The flow counts as busy while it lasts.
    #[track_caller]
    pub fn start_beside<T: Task>(&self, flow: &Flow<T::Flow>, task: T) -> Result<Run, Refusal> {
        self.launch(&flow.core, Entrant::new(flow, task), StartKind::Lane, None)
    }

    #[track_caller]
    pub(crate) fn launch(
        &self,
        flow: &Rc<FlowCore>,
        entrant: Entrant,
        kind: StartKind,
        parent: Option<&Rc<Record>>,
    ) -> Result<Run, Refusal> {
        self.launch_from(Location::caller(), flow, entrant, kind, parent)
    }

    pub(crate) fn launch_from(
        &self,
        caller: &'static Location<'static>,
        flow: &Rc<FlowCore>,
        entrant: Entrant,
        kind: StartKind,
        parent: Option<&Rc<Record>>,
    ) -> Result<Run, Refusal> {
        if !flow.pump.is(&self.handle) {
            return Err(Refusal::new(
                code::INVALID,
                format!("{} is a flow of another pump", flow.name),
            ));
        }
        let now = self.fresh_clock().now();
        let id = RunId(self.last_run.get() + 1);
        let task = self.admit(flow, &entrant, kind, id, parent)?;
        self.last_run.set(id.0);

        let handle = Run::new(id, self.handle());
        let run = Rc::new(Record::new(
            handle.clone(),
            flow.clone(),
            self.agenda.clone(),
            parent,
            kind,
            task,
            now,
        ));
        if self.is_idle() {
            self.handle.0.busy.set(true);
        }
        let lists = [
            Some(&self.runs),
            Some(&flow.runs),
            parent.map(|parent| &parent.children),
        ];
        for runs in lists.into_iter().flatten() {
            runs.borrow_mut().insert(id, run.clone());
        }
        let parent = parent.map(|parent| parent.id);
        self.install(
            &run,
            entrant,
            task,
            EventKind::RunStarted {
                kind,
                parent,
                caller,
            },
        );
        if flow.main_run() == Some(id) {
            flow.busy_changed.changed();
            self.publish(flow);
        }
        // The admission hook may have ended the parent, too early to catch this child.
        if let Some(parent) = run.parent.as_ref().filter(|parent| is_winding_down(parent)) {
            self.cancel_children(parent);
        }
        Ok(handle)
    }

    /// Makes `entrant` the run's task, from its first step.
    pub(super) fn install(
        &self,
        run: &Rc<Record>,
        entrant: Entrant,
        task: TaskId,
        event: EventKind,
    ) {
        let cleanup_timeout = entrant
            .cleanup_timeout
            .unwrap_or(self.config.cleanup_timeout);
        run.body.replace(Some(entrant.body));
        run.task.set(task);
        run.phase.set(Phase::Running);
        run.ending.set(false);
        run.outcome.take();
        run.entered.set(false);
        run.told_held.set(false);
        run.trajectory.borrow_mut().begin(self.config.trajectory);
        run.cleanup_name.set(self.resolve(entrant.cleanup));
        run.cleanup_timeout.set(nanos(cleanup_timeout));
        run.enter_step(self.resolve(entrant.entry), self.clock.now());
        self.emit(run, event);
        self.sync_hold(run);
        run.wake();
    }

    pub(super) fn admit(
        &self,
        flow: &FlowCore,
        entrant: &Entrant,
        kind: StartKind,
        run: RunId,
        parent: Option<&Rc<Record>>,
    ) -> Result<TaskId, Refusal> {
        let place = {
            let mut names = self.names.borrow_mut();
            let task = names.task(flow.id, &flow.name, entrant.name);
            let entry = names.resolve(entrant.entry);
            let step = names.step(task, entry);
            names.place(step).clone()
        };
        let start = Start {
            place: &place,
            task: entrant.body.task(),
            payload: entrant.payload.as_deref(),
            kind,
            run,
            parent: parent.map(|parent| parent.id),
            in_cleanup: parent.is_some_and(|parent| parent.in_cleanup()),
        };
        self.check_start(flow, &start, parent)
            .and_then(|()| self.ask_admission(&start))
            .inspect_err(|refusal| {
                self.emit_at(None, Some(place.step_id()), EventKind::Refused(refusal))
            })?;
        Ok(place.task_id())
    }

    fn check_start(
        &self,
        flow: &FlowCore,
        start: &Start,
        parent: Option<&Rc<Record>>,
    ) -> Result<(), Refusal> {
        if self.abandoning.get() || (self.stopping.get() && !start.in_cleanup) {
            return Err(Refusal::new(code::STOPPING, "the pump is stopping"));
        }
        if parent.is_some_and(|parent| is_winding_down(parent)) {
            return Err(Refusal::new(code::STOPPING, "the parent run is ending"));
        }
        if parent.is_some_and(|parent| parent.lineage().count() >= MAX_DEPTH) {
            return Err(Refusal::new(
                code::INVALID,
                format!("runs may nest {MAX_DEPTH} deep"),
            ));
        }
        match (start.kind, flow.main_run().and_then(|run| self.record(run))) {
            (StartKind::Root | StartKind::Child, Some(other)) => {
                let message = format!("{} is busy with {}", flow.name, self.place(&other).task());
                Err(Refusal::new(code::BUSY, message))
            }
            _ => Ok(()),
        }
    }

    fn ask_admission(&self, start: &Start) -> Result<(), Refusal> {
        let Ok(mut hook) = self.admission.try_borrow_mut() else {
            return Err(Refusal::new(
                code::INVALID,
                "the admission hook cannot start tasks",
            ));
        };
        let Some(hook) = hook.as_mut() else {
            return Ok(());
        };
        self.shield("hook", || untracked(|| hook(self, start)))
            .unwrap_or_else(|| Err(Refusal::new(code::PANIC, "the admission hook panicked")))
    }
}

/// Ending, and not in its cleanup, which may have children again.
fn is_winding_down(run: &Record) -> bool {
    run.ending.get() && run.phase.get() != Phase::Cleanup
}
