//! What runs are doing, and statistics.

use super::Control;
use crate::clock::{NEVER, Nanos, duration};
use crate::record::{Phase, Record, Runs};
use crate::{FlowId, Outcome, Place, RunId, Task, WaitsFor};
use std::sync::Arc;
use std::time::Duration;

/// A snapshot of a live run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunInfo {
    /// The run's id.
    pub id: RunId,
    /// The run that owns it.
    pub parent: Option<RunId>,
    /// Its oldest ancestor, or itself.
    pub root: RunId,
    /// Whether it was started in a lane, beside whatever else its flow runs.
    pub is_lane: bool,
    /// Its flow, task and step.
    pub place: Place,
    /// How many steps it has left behind.
    pub ordinal: u64,
    /// Logical time since its start.
    pub elapsed: Duration,
    /// Logical time in this step, without the time spent held.
    pub in_step: Duration,
    /// Time until this step's timeout, if it has one.
    pub time_left: Option<Duration>,
    /// What the step last said with [`Cx::describe`](crate::Cx::describe).
    pub description: Option<String>,
    /// What would wake it.
    pub waits_for: Vec<WaitsFor>,
    /// How its task ends, once that is decided.
    pub ending: Option<Outcome>,
    /// Whether it is in its cleanup, or was started for one.
    pub in_cleanup: bool,
    /// Whether it is held.
    pub held: bool,
    /// Whether it is paused at a breakpoint or by single-stepping.
    pub paused: bool,
}

/// A step that a run has been through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The step's name.
    pub step: Arc<str>,
    /// Logical time in it.
    pub elapsed: Duration,
    /// How often its body or condition ran.
    pub ticks: u64,
}

/// Totals for one flow, lanes included. `Time` is always `Duration` outside this crate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlowStats<Time = Duration> {
    /// Steps left.
    pub steps: u64,
    /// Turns that a body or condition had.
    pub ticks: u64,
    /// Real time spent in those.
    pub body: Time,
    /// The longest of them.
    pub longest_tick: Time,
    /// Steps that their timeout ended.
    pub timeouts: u64,
    /// Runs that ended done.
    pub done: u64,
    /// Runs that failed.
    pub failed: u64,
    /// Runs that were cancelled.
    pub cancelled: u64,
}

impl FlowStats<Nanos> {
    #[inline]
    pub(super) fn count_tick(&mut self, took: Nanos) {
        self.ticks += 1;
        self.body += took;
        self.longest_tick = self.longest_tick.max(took);
    }

    #[inline]
    pub(super) fn count_step(&mut self, timed_out: bool) {
        self.steps += 1;
        self.timeouts += u64::from(timed_out);
    }

    pub(super) fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Done => self.done += 1,
            Outcome::Failed(_) => self.failed += 1,
            Outcome::Cancelled(_) => self.cancelled += 1,
        }
    }
}

/// Totals for a pump's rounds. `Time` is always `Duration` outside this crate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PumpStats<Time = Duration> {
    /// Rounds run.
    pub rounds: u64,
    /// Posts run.
    pub posts: u64,
    /// Real time spent in rounds.
    pub busy: Time,
    /// The longest round.
    pub longest_round: Time,
}

impl Control {
    /// Whether no flow is running a task.
    pub fn is_idle(&self) -> bool {
        self.runs.borrow().is_empty()
    }

    /// Whether the pump has begun to stop, so that only cleanups can start tasks.
    pub fn is_stopping(&self) -> bool {
        self.stopping.get()
    }

    /// Every flow's id and name, in the order they were added.
    pub fn flows(&self) -> Vec<(FlowId, Arc<str>)> {
        self.flows
            .borrow()
            .iter()
            .map(|(flow, _)| (flow.id, flow.name.clone()))
            .collect()
    }

    /// A snapshot of a run, unless it is over.
    pub fn info(&self, run: RunId) -> Option<RunInfo> {
        self.record(run).map(|run| self.snapshot(&run))
    }

    /// A flow's run and then its lanes, oldest first. Empty if the flow is idle.
    pub fn runs_of(&self, flow: FlowId) -> Vec<RunInfo> {
        self.core(flow)
            .map_or_else(Vec::new, |flow| self.snapshots(&flow.runs))
    }

    /// Every live run, oldest first.
    pub fn runs(&self) -> Vec<RunInfo> {
        self.snapshots(&self.runs)
    }

    /// The oldest run on `flow`.
    pub fn main_run(&self, flow: FlowId) -> Option<RunId> {
        self.core(flow)?.main_run()
    }

    /// The run that owns `run`.
    pub fn parent(&self, run: RunId) -> Option<RunId> {
        Some(self.record(run)?.parent.as_ref()?.id)
    }

    /// The oldest ancestor of a live run, or the run itself.
    pub fn root(&self, run: RunId) -> Option<RunId> {
        self.record(run)?.lineage().last().map(|root| root.id)
    }

    /// Reads a live run's task, if it is a `T` and is not the one whose code is running.
    pub fn with_task<T: Task, R>(&self, run: RunId, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.record(run)?
            .body
            .try_borrow()
            .ok()?
            .as_ref()?
            .task()
            .downcast_ref()
            .map(read)
    }

    /// The last [`Config::trajectory`](crate::Config) steps that a live run has left in its
    /// current task, oldest first.
    pub fn trajectory(&self, run: RunId) -> Vec<Visit> {
        let Some(run) = self.record(run) else {
            return Vec::new();
        };
        let trajectory = run.trajectory.borrow();
        let visits = trajectory.iter().map(|left| Visit {
            step: self.text(left.name),
            elapsed: duration(left.elapsed),
            ticks: left.ticks.into(),
        });
        visits.collect()
    }

    /// A flow's totals since it was added.
    pub fn flow_stats(&self, flow: FlowId) -> FlowStats {
        let FlowStats {
            steps,
            ticks,
            body,
            longest_tick,
            timeouts,
            done,
            failed,
            cancelled,
        } = self
            .core(flow)
            .map(|flow| *flow.stats.borrow())
            .unwrap_or_default();
        let (body, longest_tick) = (duration(body), duration(longest_tick));
        FlowStats {
            steps,
            ticks,
            body,
            longest_tick,
            timeouts,
            done,
            failed,
            cancelled,
        }
    }

    /// The pump's totals since it was made.
    pub fn stats(&self) -> PumpStats {
        let PumpStats {
            rounds,
            posts,
            busy,
            longest_round,
        } = *self.stats.borrow();
        PumpStats {
            rounds,
            posts,
            busy: duration(busy),
            longest_round: duration(longest_round),
        }
    }

    /// Sets the totals of the pump and of every flow back to zero.
    pub fn reset_stats(&self) {
        self.stats.take();
        for (flow, _) in self.flows.borrow().iter() {
            flow.stats.take();
        }
    }

    fn snapshots(&self, runs: &Runs) -> Vec<RunInfo> {
        runs.borrow()
            .values()
            .map(|run| self.snapshot(run))
            .collect()
    }

    fn snapshot(&self, run: &Record) -> RunInfo {
        let now = self.fresh_clock().now();
        let (in_step, timeout) = (run.elapsed(now), run.timeout.get());
        RunInfo {
            id: run.id,
            parent: run.parent.as_ref().map(|parent| parent.id),
            root: run.lineage().last().map_or(run.id, |root| root.id),
            is_lane: run.is_lane,
            place: self.place(run),
            ordinal: run.ordinal.get(),
            elapsed: duration(now - run.began),
            in_step: duration(in_step),
            time_left: (timeout != NEVER).then(|| duration(timeout.saturating_sub(in_step))),
            description: run.description.borrow().clone(),
            waits_for: self.waits_for(run),
            ending: run.outcome.borrow().clone(),
            in_cleanup: run.in_cleanup(),
            held: run.held.get(),
            paused: run.paused.get(),
        }
    }

    fn waits_for(&self, run: &Record) -> Vec<WaitsFor> {
        if matches!(run.phase.get(), Phase::Draining | Phase::Closing) {
            return run
                .children
                .borrow()
                .keys()
                .copied()
                .map(WaitsFor::Run)
                .collect();
        }
        let (wait, timer) = (run.wait.borrow(), run.timer.get());
        let left = |time: Nanos, now| (time != NEVER).then(|| duration(time.saturating_sub(now)));
        let time = left(timer.logical, self.clock.now()).or(left(timer.real, self.clock.real()));
        let sources = wait.sources.iter().map(|source| source.what.clone());
        let latches = wait.watches.iter().map(|watch| watch.latch.what.clone());
        sources
            .chain(latches)
            .chain(time.map(WaitsFor::Time))
            .chain(wait.polled.then_some(WaitsFor::Poll))
            .collect()
    }
}
