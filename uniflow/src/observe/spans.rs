//! The observer that speaks `tracing`.

use super::offload::{Item, Offload};
use crate::{Event, EventKind, Observer, Outcome, Place, RunId};
use std::collections::HashMap;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Level, Span, dispatcher, info_span};

/// Reports to [`tracing`], with target `uniflow`: a `run` span per run, under its parent's, and a
/// `step` span per step. Transitions are `DEBUG` events, starts and ends `INFO`, trouble `WARN`
/// and panics `ERROR`. Rounds, wakes and posts are left out.
///
/// The subscriber that is current on the pump thread is called from a thread of its own, so a
/// slow one never stalls the pump. When it is 4,096 events behind, further ones are dropped and
/// counted in a warning. The `time` field holds the pump's time, in seconds.
#[derive(Default)]
pub struct Tracing {
    entries: Option<Offload<Entry>>,
}

struct Entry {
    time: f64,
    run: Option<RunId>,
    place: Option<Place>,
    label: &'static str,
    level: Level,
    text: String,
    effect: Effect,
}

/// What an event does to its run's spans.
enum Effect {
    Start {
        parent: Option<RunId>,
    },
    /// Opens a span for the event's own step.
    Enter,
    Leave {
        next: Option<Place>,
    },
    End,
    None,
}

impl Observer for Tracing {
    fn event(&mut self, event: &Event) {
        if event.kind.is_routine() || LevelFilter::current() == LevelFilter::OFF {
            return;
        }
        let effect = match event.kind {
            EventKind::RunStarted { parent, .. } => Effect::Start { parent },
            EventKind::TaskSwitched | EventKind::CleanupStarted(_) => Effect::Enter,
            EventKind::StepEnded { next, .. } => Effect::Leave {
                next: next.cloned(),
            },
            EventKind::RunEnded { .. } => Effect::End,
            _ => Effect::None,
        };
        let level = level(event.kind);
        let text = if level <= LevelFilter::current() {
            super::text::one_line(&event.kind.to_string())
        } else {
            String::new()
        };
        let entries = self.entries.get_or_insert_with(|| {
            let subscriber = dispatcher::get_default(Dispatch::clone);
            Offload::start(move |items| {
                let mut spans = Spans::default();
                dispatcher::with_default(&subscriber, move || {
                    items.iter().for_each(|item| spans.take(item))
                });
            })
        });
        let (time, label) = (event.time.as_secs_f64(), event.kind.label());
        entries.send(Entry {
            time,
            run: event.run,
            place: event.place.cloned(),
            label,
            level,
            text,
            effect,
        });
    }
}

fn level(kind: EventKind) -> Level {
    use EventKind as Kind;
    match kind {
        Kind::Panicked { .. } => Level::ERROR,
        Kind::RunEnded {
            outcome: Outcome::Failed(_),
            ..
        }
        | Kind::StepEnded {
            timed_out: true, ..
        }
        | Kind::JobEnded { error: Some(_), .. }
        | Kind::Refused(_)
        | Kind::CleanupFailed(_)
        | Kind::WaitsOnNothing
        | Kind::JobRefused(_)
        | Kind::JobAbandoned(_)
        | Kind::SlowStep(_)
        | Kind::SlowJob { .. }
        | Kind::SlowRound(_) => Level::WARN,
        Kind::StepEnded { .. }
        | Kind::JobSubmitted(_)
        | Kind::JobEnded { .. }
        | Kind::CleanupStarted(_) => Level::DEBUG,
        _ => Level::INFO,
    }
}

/// Each live run's span, and that of its step.
#[derive(Default)]
struct Spans(HashMap<RunId, (Span, Span)>);

impl Spans {
    fn take(&mut self, item: Item<Entry>) {
        match item {
            Item::Message(entry) => self.record(&entry),
            Item::Dropped(count) => {
                // The ends of some runs may be among them, which would leave those spans open for ever.
                self.0.clear();
                tracing::warn!(target: "uniflow", count, "events were dropped: the subscriber is too slow");
            }
        }
    }

    fn record(&mut self, entry: &Entry) {
        let (Some(id), Some(place)) = (entry.run, &entry.place) else {
            return log(entry, None);
        };
        let step_span = |run: &Span, place: &Place| info_span!(target: "uniflow", parent: run, "step", task = place.task(), step = place.step());
        if let Effect::Start { parent } = entry.effect {
            let parent = parent.and_then(|parent| self.0.get(&parent)?.0.id());
            let run = info_span!(target: "uniflow", parent: parent, "run", id = id.0, flow = place.flow(), task = place.task());
            self.0.insert(id, (run, Span::none()));
        }
        let Some((run, step)) = self.0.get_mut(&id) else {
            return log(entry, None);
        };
        if matches!(entry.effect, Effect::Start { .. } | Effect::Enter) {
            *step = step_span(run, place);
        }
        log(entry, step.id().or(run.id()));
        match &entry.effect {
            Effect::Leave { next } => {
                *step = next
                    .as_ref()
                    .map_or(Span::none(), |next| step_span(run, next))
            }
            Effect::End => drop(self.0.remove(&id)),
            _ => {}
        }
    }
}

fn log(entry: &Entry, parent: Option<tracing::Id>) {
    let Entry {
        time, label, text, ..
    } = entry;
    let (run, at) = (
        entry.run.map(|run| run.0),
        entry.place.as_ref().map(ToString::to_string),
    );
    // The macro needs its level at compile time.
    macro_rules! at_level {
        ($level:expr) => {
            tracing::event!(target: "uniflow", parent: parent, $level, time, run, at, "{label} {text}")
        };
    }
    match entry.level {
        Level::ERROR => at_level!(Level::ERROR),
        Level::WARN => at_level!(Level::WARN),
        Level::INFO => at_level!(Level::INFO),
        _ => at_level!(Level::DEBUG),
    }
}
