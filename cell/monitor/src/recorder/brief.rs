//! Copies of events without what can be large, which a full ring would multiply by thousands.

use std::sync::Arc;

use uniflow_control::{Event, EventKind, Record, RunRecord};
use uniflow_value::{Args, Refusal, Value};

/// The most that is kept of one thing: characters of a text, or bytes of text and items of a value.
const LARGEST: usize = 300;

pub(super) fn event(event: &Event) -> Event {
    let kind = match &event.kind {
        EventKind::Posted { name, .. } => EventKind::Posted {
            name: name.clone(),
            payload: Default::default(),
        },
        EventKind::Refused {
            flow,
            task,
            refusal,
        } => EventKind::Refused {
            flow: text(flow),
            task: text(task),
            refusal: Refusal::new(refusal.code.clone(), text(&refusal.message)),
        },
        EventKind::Note {
            source,
            message,
            warning,
        } => EventKind::Note {
            source: source.clone(),
            message: text(message),
            warning: *warning,
        },
        EventKind::Signal { signal, value: new } => EventKind::Signal {
            signal: *signal,
            value: new.as_ref().map(value),
        },
        EventKind::RunEnded { record } if !record.results.values().all(is_small) => {
            let results = fields(&record.results);
            let record = Arc::new(RunRecord {
                results,
                ..RunRecord::clone(record)
            });
            EventKind::RunEnded { record }
        }
        EventKind::Record { record } if !record.fields.values().all(is_small) => {
            let fields = fields(&record.fields);
            let record = Arc::new(Record {
                fields,
                ..Record::clone(record)
            });
            EventKind::Record { record }
        }
        kind => kind.clone(),
    };
    let time = event.time;
    Event { time, kind }
}

fn text(text: &str) -> String {
    text.chars().take(LARGEST).collect()
}

fn value(whole: &Value) -> Value {
    match whole {
        _ if is_small(whole) => whole.clone(),
        Value::Text(long) => text(long).into(),
        Value::List(items) => format!("(a list of {})", items.len()).into(),
        _ => "(a large mapping)".into(),
    }
}

fn fields(fields: &Args) -> Args {
    let field = |(name, whole): (&String, _)| (name.clone(), value(whole));
    fields.iter().map(field).collect()
}

fn is_small(value: &Value) -> bool {
    fn take(size: usize, room: &mut usize) -> bool {
        room.checked_sub(size).map(|left| *room = left).is_some()
    }
    fn fits(value: &Value, room: &mut usize) -> bool {
        take(1, room)
            && match value {
                Value::Text(text) => take(text.len(), room),
                Value::List(items) => items.iter().all(|item| fits(item, room)),
                Value::Map(fields) => fields
                    .iter()
                    .all(|(key, item)| take(key.len(), room) && fits(item, room)),
                _ => true,
            }
    }
    fits(value, &mut { LARGEST })
}
