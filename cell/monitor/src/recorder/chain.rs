//! Finds the chain of steps that set a cycle's time, by walking back from its end and asking of
//! each step what it was waiting for last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use uniflow_control::{Outcome, Plan};

use super::spans::{Moment, Run, Runs};

/// A wait that ends this soon after another run's step is taken to have been ended by it.
const HANDOVER: Duration = Duration::from_millis(2);

/// A run's id, and the index of one of its spans.
pub(super) type At = (u64, usize);

/// What the cell file says about steps.
pub(super) struct Steps {
    /// The `flow.task.step` of those that another sequence can end: claims, events and conditions.
    waits: HashSet<String>,
    /// The flows whose steps are a driver's, which are only the inside of a sequence's step.
    devices: HashSet<String>,
}

/// The steps that set a cycle's time.
#[derive(Default)]
pub(super) struct Chain {
    /// One after the other, the innermost steps of sequences.
    pub links: Vec<At>,
    /// The links, the steps that they are part of, and what the devices did for them.
    pub marked: HashSet<At>,
}

impl Steps {
    pub(super) fn new(plan: &Plan) -> Self {
        let mut waits = HashSet::new();
        for task in plan.tasks() {
            for step in plan.outline(task).unwrap_or_default().steps {
                if matches!(
                    step.does.split(' ').next(),
                    Some("claim" | "event" | "wait")
                ) {
                    waits.insert(format!("{}.{}", plan.label(task), step.name));
                }
            }
        }
        let devices = plan.wiring.devices.iter().map(|spec| spec.name.clone());
        let devices = devices.collect();
        Steps { waits, devices }
    }

    fn is_wait(&self, run: &Run, step: &str) -> bool {
        let task = run.info.task.split('/').next().unwrap_or_default();
        self.waits
            .contains(&format!("{}.{task}.{step}", run.info.flow))
    }

    fn is_device(&self, run: &Run) -> bool {
        self.devices.contains(&*run.info.flow)
    }
}

/// Recorded runs, indexed for walking back through them.
pub(super) struct Walker<'a> {
    steps: &'a Steps,
    runs: &'a Runs<'a>,
    /// For a step, the child that it waited for longest.
    last_child: HashMap<At, &'a Run<'a>>,
    /// The steps of sequences, by when they ended.
    ends: BTreeMap<Moment, At>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(steps: &'a Steps, runs: &'a Runs<'a>) -> Self {
        let mut walker = Walker {
            steps,
            runs,
            last_child: HashMap::new(),
            ends: BTreeMap::new(),
        };
        for (id, run) in runs {
            if !steps.is_device(run) {
                let ends = run.spans.iter().enumerate();
                let ends = ends.filter_map(|(index, span)| Some((span.end?, (*id, index))));
                walker.ends.extend(ends);
            }
            // One that was cancelled, as the losers of an `any` are, kept nobody waiting.
            if let Some((end, record)) = run.end
                && record.outcome != Outcome::Cancelled
                && !run.spans.is_empty()
                && let Some(at) = walker.caller(run)
                && walker.end(at).is_some_and(|waited| end < waited)
            {
                let last = walker.last_child.entry(at).or_insert(run);
                if last.end.is_some_and(|(other, _)| other < end) {
                    *last = run;
                }
            }
        }
        walker
    }

    pub(super) fn chain(&self, cycle: &Run) -> Chain {
        let mut chain = Chain::default();
        let mut next = last_step(cycle);
        let mut until = u64::MAX;
        while let Some(at) = next
            && let Some(end) = self.end(at)
            && (cycle.start.order..until).contains(&end.order)
        {
            // Each turn goes back in time, so the walk ends whatever is missing from the record.
            until = end.order;
            let child = self.last_child.get(&at);
            if let Some(child) = child.filter(|child| !self.steps.is_device(child)) {
                next = last_step(child);
            } else if let Some(cause) = self.released_by(at) {
                next = Some(cause);
            } else {
                chain.links.push(at);
                let outer = |at: &At| self.caller(&self.runs[&at.0]);
                chain.marked.extend(std::iter::successors(Some(at), outer));
                if let Some(device) = child {
                    let spans = 0..device.spans.len();
                    chain.marked.extend(spans.map(|at| (device.info.id, at)));
                }
                next = self.before(at);
            }
        }
        chain.links.reverse();
        chain
    }

    fn end(&self, (run, index): At) -> Option<Moment> {
        self.runs[&run].spans[index].end
    }

    /// The step of its parent that started `run`.
    fn caller(&self, run: &Run) -> Option<At> {
        let parent = self.runs.get(&run.info.parent?)?;
        let after = parent.spans.partition_point(|span| span.start <= run.start);
        Some((parent.info.id, after.checked_sub(1)?))
    }

    /// The step that led to this one: in its own run, or else in the run that started it.
    fn before(&self, (mut run, mut index): At) -> Option<At> {
        while index == 0 {
            (run, index) = self.caller(&self.runs[&run])?;
        }
        Some((run, index - 1))
    }

    /// The step of another run that a wait was waiting for.
    fn released_by(&self, (id, index): At) -> Option<At> {
        let (run, end) = (&self.runs[&id], self.end((id, index))?);
        let span = &run.spans[index];
        if !self.steps.is_wait(run, span.step) || span.timed_out {
            return None;
        }
        let is_near = |moment: &Moment| {
            moment.time + HANDOVER >= end.time && moment.time > span.start.time + HANDOVER
        };
        let (moment, cause) = self.ends.range(..end).next_back()?;
        is_near(moment).then_some(*cause)
    }
}

fn last_step(run: &Run) -> Option<At> {
    Some((run.info.id, run.spans.len().checked_sub(1)?))
}
