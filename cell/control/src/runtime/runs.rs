//! What the cell knows of each run, and the pump's events in the cell's terms.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use uniflow::{Control, EventKind as Pumped, FlowId, RunId, Signal};
use uniflow_drivers::Effect;
use uniflow_value::{Args, Fault, Refusal, code};

use super::Core;
use super::interrupt::{cancellation, is_interruption};
use crate::api::Answer;
use crate::{EventKind, Outcome, Plan, RunInfo, RunRecord, Severity, StepEnd, TaskId};

/// How many ended runs, of those started from outside, are remembered.
const HISTORY: usize = 4096;

/// Where a run leaves what it returns.
pub(crate) type Results = Rc<RefCell<Args>>;

pub(crate) struct Live {
    pub info: RunInfo,
    pub flow: usize,
    /// `None` for a parallel branch.
    pub task: Option<TaskId>,
    pub effect: Effect,
    /// Whether it is part of a task that was started from outside, not by the supervisor.
    pub direct: bool,
    /// Whether it may only stop devices and set safe states from now on.
    pub safe_only: bool,
    pub in_cleanup: bool,
    /// These two stay as they were when it was told to end.
    pub held: bool,
    pub paused: bool,
    pub results: Results,
    pub waiters: Vec<Answer<Arc<RunRecord>>>,
}

impl Live {
    /// Whether it is held or paused.
    pub(crate) fn is_halted(&self) -> bool {
        self.held || self.paused
    }

    /// Whether it only stops devices and sets safe states, so that nothing may hold it up.
    pub(crate) fn makes_safe(&self) -> bool {
        self.effect == Effect::Stops || self.safe_only
    }
}

pub(crate) struct Runs {
    live: RefCell<BTreeMap<RunId, Live>>,
    /// Read it to be woken when a run ends.
    ends: Signal<()>,
    /// Read it to be woken when runs become `safe_only`.
    pub restrictions: Signal<()>,
    history: RefCell<BTreeMap<u64, Arc<RunRecord>>>,
    /// The flows on which a breakpoint has paused a run that only makes things safe.
    wrongly_paused: RefCell<Vec<FlowId>>,
    /// For each flow, how its last task ended.
    pub last: RefCell<Vec<Option<Arc<RunRecord>>>>,
}

impl Runs {
    pub(super) fn new(plan: &Plan) -> Self {
        let last = RefCell::new(vec![None; plan.flows.len()]);
        Runs {
            live: RefCell::default(),
            ends: Signal::new(()),
            restrictions: Signal::new(()),
            history: RefCell::default(),
            wrongly_paused: RefCell::default(),
            last,
        }
    }

    pub(super) fn insert(&self, run: RunId, live: Live) {
        self.live.borrow_mut().insert(run, live);
    }

    /// Whether no run is live. A waiting step is woken when that may have changed.
    pub(crate) fn is_empty(&self) -> bool {
        self.none(|_| true)
    }

    /// The same, of the runs that `chosen` picks.
    pub(crate) fn none(&self, chosen: impl Fn(&Live) -> bool) -> bool {
        self.ends.get();
        !self.live.borrow().values().any(chosen)
    }

    pub(crate) fn with<R>(&self, run: RunId, read: impl FnOnce(&Live) -> R) -> Option<R> {
        self.live.borrow().get(&run).map(read)
    }

    pub(crate) fn with_mut<R>(&self, run: RunId, change: impl FnOnce(&mut Live) -> R) -> Option<R> {
        self.live.borrow_mut().get_mut(&run).map(change)
    }

    /// The live runs that `chosen` picks, oldest first.
    pub(crate) fn select(&self, chosen: impl Fn(&Live) -> bool) -> Vec<RunId> {
        self.live
            .borrow()
            .iter()
            .filter(|(_, live)| chosen(live))
            .map(|(run, _)| *run)
            .collect()
    }

    /// Breakpoints and single-stepping do not hold up a stop, nor the task of Aborting.
    pub(super) fn release_stops(&self, pump: &Control) {
        for flow in self.wrongly_paused.take() {
            pump.release(flow);
        }
    }

    /// Answers when the run has ended.
    pub(super) fn tell_end(&self, run: u64, answer: Answer<Arc<RunRecord>>) {
        if let Some(live) = self.live.borrow_mut().get_mut(&RunId(run)) {
            live.waiters.retain(Answer::is_wanted);
            return live.waiters.push(answer);
        }
        answer.send(self.ended(run));
    }

    pub(super) fn ended(&self, run: u64) -> Result<Arc<RunRecord>, Refusal> {
        self.history.borrow().get(&run).cloned().ok_or_else(|| {
            let message = format!("there is no run {run} among those running and the last {HISTORY} that were started directly");
            Refusal::new(code::UNKNOWN_RUN, message)
        })
    }
}

impl Core {
    /// The `flow.task.step` that a flow is in.
    pub(crate) fn step_of(&self, pump: &Control, flow: usize) -> String {
        let run = pump
            .main_run(self.flows[flow].id())
            .and_then(|run| pump.info(run));
        run.map(|run| dotted(&run.place)).unwrap_or_default()
    }

    pub(super) fn observe(&self, event: &uniflow::Event) {
        if event.kind.is_routine() {
            return;
        }
        self.now.set(self.now.get().max(event.time));
        if let Pumped::Panicked { what, message } = event.kind {
            self.panicked(event, what, message);
        }
        let (Some(id), Some(place)) = (event.run, event.place) else {
            return;
        };
        let Some(run) = self.runs.with(id, |live| live.info.clone()) else {
            return;
        };
        match event.kind {
            Pumped::RunStarted { .. } => {
                self.emit(EventKind::RunStarted { run: run.clone() });
                self.emit(EventKind::Step {
                    run,
                    from: None,
                    to: Some(place.shared_step()),
                });
            }
            Pumped::CleanupStarted(_) | Pumped::TaskSwitched => {
                self.emit(EventKind::Step {
                    run,
                    from: None,
                    to: Some(place.shared_step()),
                });
            }
            Pumped::StepEnded {
                next,
                elapsed,
                timed_out,
                ..
            } => {
                let from = StepEnd {
                    step: place.shared_step(),
                    id: place.step_id().index(),
                    took: elapsed,
                    timed_out,
                };
                // What follows the last step of a task is its cleanup.
                if next.is_none() {
                    self.runs.with_mut(id, |live| live.in_cleanup = true);
                }
                self.emit(EventKind::Step {
                    run,
                    from: Some(from),
                    to: next.map(uniflow::Place::shared_step),
                });
            }
            Pumped::RunEnded {
                outcome, elapsed, ..
            } => self.run_ended(id, outcome, elapsed),
            Pumped::CleanupFailed(failure) => {
                let message = format!(
                    "the cleanup of `{}.{}` failed: {}",
                    run.flow, run.task, failure.message
                );
                self.raise_once(
                    &run.flow,
                    Fault::new("cleanup_failed", message),
                    dotted(place),
                );
            }
            Pumped::Paused if self.runs.with(id, Live::makes_safe) == Some(true) => {
                self.runs.wrongly_paused.borrow_mut().push(place.flow_id());
                self.pump.wake();
            }
            Pumped::Held | Pumped::Resumed | Pumped::Paused | Pumped::Released => {
                self.runs.with_mut(id, |live| match event.kind {
                    Pumped::Held | Pumped::Resumed => {
                        live.held = matches!(event.kind, Pumped::Held)
                    }
                    _ => live.paused = matches!(event.kind, Pumped::Paused),
                });
                self.note(
                    &run.flow,
                    format!("{}: {}", dotted(place), event.kind.label()),
                    false,
                );
            }
            Pumped::SlowStep(_) | Pumped::SlowJob { .. } | Pumped::JobRefused(_) => {
                self.note(
                    &run.flow,
                    format!("{}: {} {}", dotted(place), event.kind.label(), event.kind),
                    true,
                );
            }
            _ => {}
        }
    }

    /// Any panic aborts the cell. One outside a task's own code may have cost it a guard.
    fn panicked(&self, event: &uniflow::Event, what: &str, message: &str) {
        let flow = event
            .place
            .and_then(|place| self.flow_index(place.flow_id()));
        if flow.is_none() && what != "observer" {
            self.port.trip();
            self.supervisor.lose_trust();
        }
        let source = flow.map_or("cell", |flow| &self.plan.flows[flow].name);
        let cause = Fault::new(
            uniflow::code::PANIC,
            format!("a {what} panicked: {message}"),
        );
        // An observer or a hook that panics every time must not keep the pump busy with aborts.
        if !uniflow::untracked(|| self.supervisor.state().is_aborted()) {
            self.mailbox
                .lock()
                .urgent
                .abort
                .get_or_insert((source.into(), cause));
            self.pump.wake();
        }
    }

    fn run_ended(&self, id: RunId, outcome: &uniflow::Outcome, took: Duration) {
        let Some(live) = self.runs.live.borrow_mut().remove(&id) else {
            return;
        };
        self.runs.ends.update(|_| ());
        self.zones.end_path(live.flow, id);
        let (kind, code, message, origin) = match outcome {
            uniflow::Outcome::Done => (Outcome::Done, "", "", None),
            uniflow::Outcome::Failed(failure) => (
                Outcome::Failed,
                &*failure.code,
                &*failure.message,
                failure.origin.as_ref(),
            ),
            uniflow::Outcome::Cancelled(reason) => {
                let (code, message) = cancellation(reason);
                (Outcome::Cancelled, code, message, None)
            }
        };
        let record = Arc::new(RunRecord {
            run: live.info,
            outcome: kind,
            code: code.into(),
            message: message.into(),
            origin: origin.map(dotted).unwrap_or_default(),
            results: live.results.borrow().clone(),
            took,
        });
        self.emit(EventKind::RunEnded {
            record: record.clone(),
        });
        if live.task.is_some() {
            self.runs.last.borrow_mut()[live.flow] = Some(record.clone());
        }
        if kind == Outcome::Done && live.task.is_some() && live.task == self.plan.cycle {
            self.cycles.set(self.cycles.get() + 1);
            self.emit(EventKind::Cycle { run: id.0, took });
        }
        if record.run.parent.is_none() {
            if kind == Outcome::Failed && !is_interruption(code) {
                let source = origin.map_or(&*record.run.flow, uniflow::Place::flow);
                self.raise_once(
                    source,
                    Fault::new(record.code.clone(), message),
                    record.origin.clone(),
                );
            }
            let mut history = self.runs.history.borrow_mut();
            history.extend(live.direct.then(|| (id.0, record.clone())));
            if history.len() > HISTORY {
                history.pop_first();
            }
        }
        if live.waiters.iter().any(Answer::is_wanted) {
            self.streams.lock().flush();
        }
        live.waiters
            .into_iter()
            .for_each(|waiter| waiter.send(Ok(record.clone())));
    }

    /// Raises an alarm for something that has happened and is over.
    pub(crate) fn raise_once(&self, source: &str, fault: Fault, step: String) {
        let (code, stands) = (
            fault.code.clone(),
            self.alarms.is_active(source, &fault.code),
        );
        self.raise(Severity::Alarm, source, fault, step);
        if !stands {
            self.alarm_gone(source, &code);
        }
    }
}

pub(crate) fn dotted(place: &uniflow::Place) -> String {
    format!("{}.{}.{}", place.flow(), place.task(), place.step())
}
