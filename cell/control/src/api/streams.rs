//! The streams in which events leave the pump.
//!
//! Handing an event over wakes its reader, which then competes for a core with the link that is
//! to send the step's command. So the pump holds events back for a moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use flume::TrySendError;

use super::{Event, EventKind};

/// How long events are held back: enough for a command to reach the wire.
const HELD_FOR: Duration = Duration::from_millis(1);
/// How many may be held back for one stream.
const MOST_HELD: usize = 256;

/// A bounded stream of events. When it is full, new events are dropped and counted.
pub struct Events {
    /// The events. It disconnects when the cell has shut down.
    pub receiver: flume::Receiver<Event>,
    dropped: Arc<AtomicU64>,
}

impl Events {
    /// How many events did not fit.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

struct Stream {
    sender: flume::Sender<Event>,
    wants: fn(&EventKind) -> bool,
    held: Vec<Event>,
    most_held: usize,
    dropped: Arc<AtomicU64>,
}

/// The sending ends of a cell's [`Events`].
#[derive(Default)]
pub(crate) struct Streams {
    streams: Vec<Stream>,
    /// When the events that are held back must go, on the cell's clock.
    due: Option<Duration>,
    /// Events dropped from full streams.
    pub dropped: u64,
    closed: bool,
}

impl Streams {
    pub(crate) fn add(&mut self, capacity: usize, wants: fn(&EventKind) -> bool) -> Events {
        let (sender, receiver) = flume::bounded(capacity);
        let dropped = Arc::<AtomicU64>::default();
        if !self.closed {
            self.streams.push(Stream {
                sender,
                wants,
                held: Vec::new(),
                most_held: MOST_HELD.min(capacity / 2),
                dropped: dropped.clone(),
            });
        }
        Events { receiver, dropped }
    }

    pub(crate) fn publish(&mut self, event: &Event) {
        let mut crowded = false;
        for stream in &mut self.streams {
            if (stream.wants)(&event.kind) {
                stream.held.push(event.clone());
                crowded |= stream.held.len() > stream.most_held;
                self.due.get_or_insert(event.time + HELD_FOR);
            }
        }
        // A simulated world checks that a part was recorded before the next write lets it go.
        if crowded || matches!(event.kind, EventKind::Record { .. }) {
            self.flush();
        }
    }

    pub(crate) fn due(&self) -> Option<Duration> {
        self.due
    }

    /// Hands over every event that is held back.
    pub(crate) fn flush(&mut self) {
        self.due = None;
        self.streams.retain_mut(|stream| {
            for event in stream.held.drain(..) {
                match stream.sender.try_send(event) {
                    Err(TrySendError::Disconnected(_)) => return false,
                    Err(TrySendError::Full(_)) => {
                        stream.dropped.fetch_add(1, Relaxed);
                        self.dropped += 1;
                    }
                    Ok(()) => {}
                }
            }
            true
        });
    }

    /// Ends the streams, after their last events.
    pub(crate) fn close(&mut self) {
        self.flush();
        self.streams.clear();
        self.closed = true;
    }
}
