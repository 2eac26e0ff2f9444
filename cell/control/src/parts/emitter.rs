//! Sends the cell's events to its listeners and streams, stamped with the cell's time.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow::{ClockKind, Control};

use crate::api::Streams;
use crate::{Event, EventKind, Listener};

pub(crate) struct Emitter {
    pub streams: Arc<Mutex<Streams>>,
    now: Cell<Duration>,
    listeners: RefCell<Vec<Listener>>,
}

impl Emitter {
    pub(crate) fn new(listeners: Vec<Listener>) -> Self {
        Emitter {
            streams: Arc::default(),
            now: Cell::default(),
            listeners: RefCell::new(listeners),
        }
    }

    pub(crate) fn now(&self) -> Duration {
        self.now.get()
    }

    pub(crate) fn advance_to(&self, time: Duration) {
        self.now.set(self.now.get().max(time));
    }

    pub(crate) fn emit(&self, kind: EventKind) {
        let event = Event {
            time: self.now.get(),
            kind,
        };
        let mut listeners = self.listeners.borrow_mut();
        listeners.iter_mut().for_each(|listener| listener(&event));
        self.streams.lock().publish(&event);
    }

    pub(crate) fn note(&self, source: &str, message: String, warning: bool) {
        self.emit(EventKind::Note {
            source: source.into(),
            message,
            warning,
        });
    }

    /// Hands over the events that have been held back long enough, at the end of a round.
    pub(crate) fn flush(&self, pump: &Control) {
        let mut streams = self.streams.lock();
        match streams.due() {
            // Any other clock may stand still.
            Some(due) if due > pump.now() && pump.clock_kind() == ClockKind::Real => {
                pump.wake_at(due)
            }
            Some(_) => streams.flush(),
            None => {}
        }
    }
}
