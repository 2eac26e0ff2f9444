//! Steps, tasks and flows. The pump's ids index arrays of series, so a step costs no look-up.

use std::time::Duration;

use prometheus::{Counter, Gauge, IntCounter, IntGauge};
use rustc_hash::FxHashMap;
use uniflow::{Event, EventKind, Place, RunId};
use uniflow_control::{Outcome, Plan};

use super::family::Family;
use super::stopwatch::Stopwatch;
use super::{Histogram, MACHINE_TIMES, Publisher};

/// The flow of the supervisor, the guards and the rules, whose steps never end.
const STANDING_FLOW: &str = "cell";

pub(super) struct FlowMetrics {
    families: Families,
    /// By the pump's ids, filled in at first use.
    flows: Vec<Option<Flow>>,
    tasks: Vec<Option<Task>>,
    steps: Vec<Option<Step>>,
    runs: FxHashMap<RunId, Run>,
}

struct Families {
    step_durations: Family<Histogram, 3>,
    timeouts: Family<IntCounter, 3>,
    task_durations: Family<Histogram, 2>,
    outcomes: Family<IntCounter, 3>,
    live: Family<IntGauge, 1>,
    slow: Family<IntCounter, 1>,
    body: Family<Counter, 1>,
    ages: Family<Gauge, 1>,
    watches: FxHashMap<String, Stopwatch>,
}

struct Step {
    duration: Histogram,
    timeouts: IntCounter,
}

struct Task {
    duration: Histogram,
    outcomes: [IntCounter; Outcome::ALL.len()],
}

struct Flow {
    live: IntGauge,
    slow: IntCounter,
    body: Counter,
    /// How many of its runs are [`Run::is_due`].
    due: usize,
    /// Runs while any is, from the flow's last change of step.
    age: Stopwatch,
}

#[derive(Default)]
struct Run {
    flow: usize,
    parent: Option<RunId>,
    children: usize,
    held: bool,
    paused: bool,
}

impl Run {
    /// Whether it is this run that should be getting on, rather than a child or an operator.
    fn is_due(&self) -> bool {
        self.children == 0 && !self.held && !self.paused
    }
}

impl FlowMetrics {
    pub(super) fn new(new: &Publisher, plan: &Plan) -> Self {
        let mut families = Families::new(new);
        for flow in &plan.flows {
            families.flow(&flow.name);
            for (name, task) in &flow.tasks {
                if families.outcomes.is_roomy() {
                    families.task(&flow.name, name);
                }
                for (task, step) in &task.steps {
                    if families.step_durations.is_roomy() {
                        families.step([&flow.name, task, step]);
                    }
                }
            }
        }
        FlowMetrics {
            families,
            flows: Vec::new(),
            tasks: Vec::new(),
            steps: Vec::new(),
            runs: FxHashMap::default(),
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: &Event) {
        let Some(place) = event.place else { return };
        // Nearly every event is the end of a step whose series are at hand.
        if let EventKind::StepEnded {
            elapsed, timed_out, ..
        } = event.kind
            && let Some(Some(step)) = self.steps.get(place.step_id().index())
            && let Some(Some(flow)) = self.flows.get(place.flow_id().index())
        {
            return step.count(flow, elapsed, timed_out);
        }
        self.observe_other(event);
    }

    #[inline(never)]
    fn observe_other(&mut self, event: &Event) {
        let (Some(run), Some(place)) = (event.run, event.place) else {
            return;
        };
        if place.flow() == STANDING_FLOW {
            return;
        }
        let families = &mut self.families;
        let flow = slot(&mut self.flows, place.flow_id().index())
            .get_or_insert_with(|| families.flow(place.flow()));
        match event.kind {
            EventKind::StepEnded {
                elapsed, timed_out, ..
            } => {
                let step =
                    slot(&mut self.steps, place.step_id().index()).get_or_insert_with(|| {
                        families.step([place.flow(), place.task(), place.step()])
                    });
                step.count(flow, elapsed, timed_out);
            }
            EventKind::RunStarted { parent, .. } => {
                flow.live.inc();
                flow.recount(false, true);
                let started = Run {
                    flow: place.flow_id().index(),
                    parent,
                    ..Run::default()
                };
                self.runs.insert(run, started);
                self.change(parent, |parent| parent.children += 1);
            }
            EventKind::RunEnded {
                outcome,
                elapsed,
                body,
                ..
            } => {
                flow.body.inc_by(body.as_secs_f64());
                if let Some(ended) = self.runs.remove(&run) {
                    flow.live.dec();
                    flow.recount(ended.is_due(), false);
                    self.change(ended.parent, |parent| parent.children -= 1);
                }
                self.count(place, outcome, elapsed);
            }
            EventKind::SlowStep(_) => flow.slow.inc(),
            EventKind::Held => self.change(event.run, |run| run.held = true),
            EventKind::Resumed => self.change(event.run, |run| run.held = false),
            EventKind::Paused => self.change(event.run, |run| run.paused = true),
            EventKind::Released | EventKind::Interrupted(_) => {
                self.change(event.run, |run| run.paused = false);
            }
            _ => {}
        }
    }

    fn change(&mut self, run: Option<RunId>, change: impl FnOnce(&mut Run)) {
        if let Some(run) = run.and_then(|run| self.runs.get_mut(&run))
            && let Some(flow) = &mut self.flows[run.flow]
        {
            let was_due = run.is_due();
            change(run);
            flow.recount(was_due, run.is_due());
        }
    }

    fn count(&mut self, place: &Place, outcome: &uniflow::Outcome, took: Duration) {
        // A parallel branch is part of its task's run, and the losers of an `any` are no mishap.
        if place.task().contains('/') {
            return;
        }
        let task = slot(&mut self.tasks, place.task_id().index())
            .get_or_insert_with(|| self.families.task(place.flow(), place.task()));
        let outcome = match outcome {
            uniflow::Outcome::Done => Outcome::Done,
            uniflow::Outcome::Failed(_) => Outcome::Failed,
            uniflow::Outcome::Cancelled(_) => Outcome::Cancelled,
        };
        task.outcomes[outcome as usize].inc();
        if outcome == Outcome::Done {
            task.duration.observe(took);
        }
    }
}

impl Step {
    #[inline]
    fn count(&self, flow: &Flow, took: Duration, timed_out: bool) {
        self.duration.observe(took);
        if timed_out {
            self.timeouts.inc();
        }
        flow.age.reset(flow.due > 0);
    }
}

impl Flow {
    fn recount(&mut self, was_due: bool, is_due: bool) {
        self.due = self.due + usize::from(is_due) - usize::from(was_due);
        self.age.reset(self.due > 0);
    }
}

impl Families {
    fn new(new: &Publisher) -> Self {
        let step = ["flow", "task", "step"];
        let help = "Time in a step, however it ended, without the time held.";
        let step_durations = new.shaped("step_duration_seconds", help, step, &MACHINE_TIMES);
        let help = "From start to end of the runs that ended done.";
        let task_durations = new.shaped(
            "task_duration_seconds",
            help,
            ["flow", "task"],
            &MACHINE_TIMES,
        );
        Families {
            step_durations,
            task_durations,
            timeouts: new.family("step_timeouts_total", "Steps that timed out.", step),
            outcomes: new.family(
                "runs_total",
                "Runs that have ended.",
                ["flow", "task", "outcome"],
            ),
            live: new.family(
                "flow_runs",
                "Runs under way, parallel branches included.",
                ["flow"],
            ),
            slow: new.family(
                "slow_steps_total",
                "Turns of a step whose code kept the pump too long.",
                ["flow"],
            ),
            body: new.family(
                "flow_pump_seconds_total",
                "The pump's time that went to the code of a flow's ended runs.",
                ["flow"],
            ),
            ages: new.family(
                "flow_step_age_seconds",
                "Time since a flow changed step; 0 if idle, held, paused or waiting for a child.",
                ["flow"],
            ),
            watches: FxHashMap::default(),
        }
    }

    fn step(&mut self, names: [&str; 3]) -> Step {
        Step {
            duration: self.step_durations.with(names),
            timeouts: self.timeouts.with(names),
        }
    }

    fn task(&mut self, flow: &str, task: &str) -> Task {
        Task {
            duration: self.task_durations.with([flow, task]),
            outcomes: Outcome::ALL.map(|outcome| self.outcomes.with([flow, task, outcome.name()])),
        }
    }

    fn flow(&mut self, flow: &str) -> Flow {
        let age = self.watches.entry(flow.into());
        let age = age.or_insert_with(Stopwatch::new).clone();
        let watch = age.clone();
        self.ages.pulled([flow], move |gauge| {
            gauge.set(watch.seconds());
            true
        });
        Flow {
            live: self.live.with([flow]),
            slow: self.slow.with([flow]),
            body: self.body.with([flow]),
            due: 0,
            age,
        }
    }
}

fn slot<T>(slots: &mut Vec<Option<T>>, index: usize) -> &mut Option<T> {
    if index >= slots.len() {
        slots.resize_with(index + 1, || None);
    }
    &mut slots[index]
}
