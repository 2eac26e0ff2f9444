//! What led up to a failure, and what the cell was doing then.

use std::collections::VecDeque;
use std::time::Duration;

use uniflow_control::{Alarm, Event, EventKind, Outcome, Plan, RunRecord, Snapshot};
use uniflow_value::Value;

use super::Session;
use crate::{Failure, Moment, Span};

/// How many events are kept.
const KEPT: usize = 400;

/// The latest events, and the steps of the scenario among them.
#[derive(Default)]
pub(crate) struct Story(VecDeque<Event>);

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
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(event);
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
        self.0.iter().filter_map(moment).collect()
    }

    fn spans(&self) -> impl Iterator<Item = Span> {
        self.0.iter().filter_map(|event| match &event.kind {
            EventKind::Step {
                run,
                from: Some(from),
                ..
            } => Some(Span {
                task: format!("{}.{}", run.flow, run.task),
                step: from.step.to_string(),
                start: event.time.saturating_sub(from.took),
                end: Some(event.time),
            }),
            _ => None,
        })
    }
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
    pub(super) fn illustrate(&self, failure: &mut Failure) {
        let (story, census) = (&self.watch.story, self.watch.world.census());
        failure.time = self.now();
        failure.timeline = story.timeline(&self.watch.subject.plan);
        failure.spans = story.spans().collect();
        if let Ok(snapshot) = self.snapshot() {
            failure.doing = doing(&snapshot);
            let running = snapshot.flows.iter().flat_map(|flow| &flow.runs);
            failure.spans.extend(running.map(|status| Span {
                task: format!("{}.{}", status.run.flow, status.run.task),
                step: status.step.to_string(),
                start: failure.time.saturating_sub(status.in_step),
                end: None,
            }));
        }
        let parts = census.parts.iter().take(12);
        let parts: Vec<_> = parts
            .map(|part| format!("{} in {}", part.id, part.place))
            .collect();
        if !parts.is_empty() {
            failure.doing.push(format!("parts: {}", parts.join(", ")));
        }
    }
}
