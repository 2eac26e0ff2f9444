//! What led up to a failure, and what the cell was doing then.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use uniflow_control::{Alarm, Event, EventKind, Outcome, Plan, RunInfo, RunRecord, Snapshot};
use uniflow_value::{Value, code};

use super::Session;
use crate::{Failure, Fate, Moment, Span};

/// How many changes of signals are kept, and how many other events.
const KEPT: (usize, usize) = (100, 400);

/// The latest events, each with its number, and the steps of the scenario among them.
#[derive(Default)]
pub(crate) struct Story {
    /// Apart, or a heartbeat would crowd out all that a cell did before it hung.
    signals: VecDeque<(u64, Event)>,
    others: VecDeque<(u64, Event)>,
    count: u64,
}

const BENCH: &str = "bench";

impl Story {
    pub(super) fn keep(&mut self, event: Event) {
        // Positions change with every scan, and would crowd out all else.
        if matches!(
            event.kind,
            EventKind::Signal {
                value: Some(Value::Float(_)),
                ..
            } | EventKind::RunStarted { .. }
        ) {
            return;
        }
        let (kept, limit) = match event.kind {
            EventKind::Signal { .. } => (&mut self.signals, KEPT.0),
            _ => (&mut self.others, KEPT.1),
        };
        if kept.len() == limit {
            kept.pop_front();
        }
        self.count += 1;
        kept.push_back((self.count, event));
    }

    pub(super) fn note(&mut self, time: Duration, step: &str) {
        let (source, message) = (BENCH.into(), step.into());
        let kind = EventKind::Note {
            source,
            message,
            warning: true,
        };
        self.keep(Event { time, kind });
    }

    fn timeline(&self, plan: &Plan) -> Vec<Moment> {
        let moment = |event: &Event| {
            let (notable, text) = match &event.kind {
                EventKind::Step {
                    run,
                    from: Some(from),
                    ..
                } if from.timed_out => {
                    (true, format!("{}.{} timed out", task_name(run), from.step))
                }
                EventKind::Step { run, to, .. } => {
                    (false, format!("{}.{}.{}", run.flow, run.task, to.as_ref()?))
                }
                EventKind::RunEnded { record } => {
                    (record.outcome == Outcome::Failed, ending(record))
                }
                EventKind::State { state, .. } => (true, format!("the cell is {state}")),
                EventKind::AlarmRaised { alarm } => (true, alarm_line(alarm)),
                EventKind::Device {
                    name,
                    health,
                    message,
                    ..
                } => (true, format!("{name} is {} {message}", health.name())),
                EventKind::Signal { signal, value } => {
                    let name = Some(&plan.signals[*signal].name)
                        .filter(|name| !name.starts_with("cell."))?;
                    let value = value.as_ref().map_or("stale".into(), Value::to_string);
                    (false, format!("{name} is {value}"))
                }
                EventKind::Note {
                    source,
                    message,
                    warning,
                } => (*warning, format!("{source}: {message}")),
                _ => return None,
            };
            let time = event.time;
            Some(Moment {
                time,
                notable,
                text,
            })
        };
        // A signal from before the oldest step would stretch the timeline over a time it cannot show.
        let is_full = self.others.len() == KEPT.1;
        let first = if is_full { self.others[0].0 } else { 0 };
        let signals = self.signals.iter().filter(|(number, _)| *number > first);
        let mut events: Vec<_> = signals.chain(&self.others).collect();
        events.sort_by_key(|(number, _)| *number);
        events
            .iter()
            .filter_map(|(_, event)| moment(event))
            .collect()
    }

    /// The steps that have ended, and then those that `snapshot` has under way at `now`.
    fn spans(&self, snapshot: Option<&Snapshot>, now: Duration) -> Vec<Span> {
        let (mut spans, mut trails) = (Vec::new(), HashMap::<u64, Trail>::new());
        for (_, event) in &self.others {
            match &event.kind {
                EventKind::Step { run, from, to } => {
                    let trail = trails.entry(run.id).or_default();
                    // A restarted controller uses the ids of the runs that died with the last one.
                    if from.is_none() && trail.entered.is_some() {
                        *trail = Trail::default();
                    }
                    if let Some(from) = from {
                        let fate = if from.timed_out {
                            Fate::TimedOut
                        } else {
                            Fate::Done
                        };
                        trail.steps.push(spans.len());
                        trail.last = trail.last.or(to.is_none().then_some(spans.len()));
                        spans.push(Span {
                            task: task_name(run),
                            step: from.step.to_string(),
                            start: trail
                                .entered
                                .unwrap_or(event.time.saturating_sub(from.took)),
                            end: Some(event.time),
                            fate,
                        });
                    }
                    trail.entered = to.as_ref().map(|_| event.time);
                }
                EventKind::RunEnded { record } => {
                    let trail = trails.remove(&record.run.id).unwrap_or_default();
                    trail.blame(record, &mut spans);
                }
                _ => {}
            }
        }
        let flows = snapshot.iter().flat_map(|snapshot| &snapshot.flows);
        for status in flows.flat_map(|flow| &flow.runs) {
            let entered = trails.get(&status.run.id).and_then(|trail| trail.entered);
            spans.push(Span {
                task: task_name(&status.run),
                step: status.step.to_string(),
                start: entered.unwrap_or(now.saturating_sub(status.in_step)),
                end: None,
                fate: Fate::Waiting,
            });
        }
        spans
    }
}

/// Where one run's steps are among all the spans.
#[derive(Default)]
struct Trail {
    steps: Vec<usize>,
    /// The last step before its cleanup.
    last: Option<usize>,
    /// When its present step began. The time that a step took leaves out its holds.
    entered: Option<Duration>,
}

impl Trail {
    /// Marks the step in which the run failed or was cancelled.
    fn blame(&self, record: &RunRecord, spans: &mut [Span]) {
        let is_origin =
            |at: &usize| format!("{}.{}", spans[*at].task, spans[*at].step) == record.origin;
        let origin = self.steps.iter().copied().rfind(is_origin);
        // A device's task may time out in one step, and give up in the next.
        let is_marked = self
            .steps
            .iter()
            .any(|at| spans[*at].fate == Fate::TimedOut);
        let timed_out = origin.is_some() && record.code == code::TIMEOUT && !is_marked;
        let fate = match record.outcome {
            Outcome::Done => return,
            Outcome::Cancelled => Fate::Cancelled,
            Outcome::Failed if timed_out => Fate::TimedOut,
            Outcome::Failed => Fate::Failed,
        };
        if let Some(at) = origin.or(self.last)
            && spans[at].fate == Fate::Done
        {
            spans[at].fate = fate;
        }
    }
}

fn task_name(run: &RunInfo) -> String {
    format!("{}.{}", run.flow, run.task)
}

/// How a run ended, in a line.
pub(super) fn ending(record: &RunRecord) -> String {
    let RunRecord {
        run,
        code,
        message,
        origin,
        ..
    } = record;
    let ended = format!("{}.{} ended {}", run.flow, run.task, record.outcome.name());
    match (record.outcome, origin.is_empty()) {
        (Outcome::Done, _) => ended,
        (_, true) => format!("{ended} ({code}): {message}"),
        (_, false) => format!("{ended} ({code}) at {origin}: {message}"),
    }
}

pub(super) fn alarm_line(alarm: &Alarm) -> String {
    let Alarm {
        code,
        source,
        message,
        ..
    } = alarm;
    let severity = format!("{:?}", alarm.severity).to_lowercase();
    format!("{severity} `{code}` from {source}: {message}")
}

fn doing(snapshot: &Snapshot) -> Vec<String> {
    let mut lines = vec![format!("the cell is {}", snapshot.state)];
    lines.extend(snapshot.alarms.iter().map(alarm_line));
    let mut idle = Vec::new();
    for flow in &snapshot.flows {
        lines.extend(flow.runs.iter().map(|status| {
            let (task, step, seconds) =
                (&status.run.task, &status.step, status.in_step.as_secs_f64());
            let held = if status.held { ", held" } else { "" };
            format!(
                "{}.{task}.{step} for {seconds:.3} s{held}: {}",
                flow.name, status.waiting_for
            )
        }));
        let last = flow
            .last
            .as_ref()
            .filter(|last| last.outcome == Outcome::Failed);
        match (flow.runs.is_empty(), last) {
            (true, Some(last)) => lines.push(ending(last)),
            (true, None) => idle.push(&*flow.name),
            (false, _) => {}
        }
    }
    if !idle.is_empty() {
        lines.push(format!("idle: {}", idle.join(", ")));
    }
    lines
}

impl Session {
    /// Adds to a failure what the cell is doing, and what led to it.
    pub(crate) fn illustrate(&self, failure: &mut Failure) {
        let (story, census) = (&self.watch.story, self.watch.world.census());
        failure.time = self.now();
        failure.timeline = story.timeline(&self.watch.subject.plan);
        let snapshot = self.snapshot().ok();
        failure.spans = story.spans(snapshot.as_ref(), failure.time);
        if let Some(snapshot) = &snapshot {
            failure.doing = doing(snapshot);
        }
        let parts = census.parts.iter().take(12);
        let parts: Vec<_> = parts
            .map(|part| format!("part {} in {}", part.id, part.place))
            .collect();
        if !parts.is_empty() {
            failure.doing.push(parts.join(", "));
        }
    }
}
