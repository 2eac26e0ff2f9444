//! What a station's signals say about it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use uniflow::{Control, Signal};
use uniflow_value::{Fault, Value, code};

use super::{OnHold, StationConfig};
use crate::signals::{is_on, is_set};
use uniflow_control::{CellContext, Severity};

pub(super) const SIGNALS: [(&str, &str); 3] = [
    ("ready", "A cycle can start now"),
    ("busy", "It works, or may still be working"),
    ("faulted", "It has an error"),
];

/// The lasting state of a station.
pub(crate) struct Station {
    pub(super) cell: CellContext,
    pub(super) config: Arc<StationConfig>,
    /// Until when a cycle that was given up may still show. Its `done` must not pass for the next one's.
    abandoned_until: Signal<Duration>,
    /// A cycle was done and its run failed all the same, so a retry would work the part twice.
    pub(super) unreported: Signal<bool>,
    was_busy: Cell<bool>,
}

/// The handshake at one moment.
pub(super) struct View {
    pub start: bool,
    pub done: bool,
    pub acknowledge: bool,
    pub ready: bool,
    /// It says that it works, or a cycle that was given up may go on unseen.
    pub busy: bool,
    pub error: Option<Fault>,
    unreported: bool,
}

impl View {
    /// What an earlier cycle has left in the way of the next.
    pub(super) fn leftover(&self) -> Option<&'static str> {
        let leftovers = [
            (self.done, "still says `done` from an earlier cycle"),
            (self.start, "still has `start` on from an earlier cycle"),
            (
                self.acknowledge,
                "still has `acknowledge` on from an earlier cycle",
            ),
            (self.busy, "may still be working on an earlier cycle"),
            (
                self.unreported,
                "has done an earlier cycle whose handshake failed",
            ),
        ];
        leftovers
            .into_iter()
            .find_map(|(is_so, what)| is_so.then_some(what))
    }
}

impl Station {
    /// It publishes its signals, and raises its error as an alarm, for as long as the cell lives.
    pub(super) fn new(config: Arc<StationConfig>, cell: CellContext, pump: &Control) -> Rc<Self> {
        let this = Rc::new(Station {
            cell,
            config,
            abandoned_until: Signal::new(Duration::ZERO),
            unreported: Signal::new(false),
            was_busy: Cell::new(false),
        });
        let watched = this.clone();
        this.cell.watch(pump, move |_, pump| watched.publish(pump));
        this
    }

    fn publish(&self, pump: &Control) {
        let view = self.view(pump).ok();
        let values = view.as_ref().map(|view| {
            let (has_ended, faulted) = (view.done || view.error.is_some(), view.error.is_some());
            [
                view.ready && !faulted && view.leftover().is_none(),
                view.busy || (view.start && !has_ended),
                faulted,
            ]
        });
        // While the PLC cannot be read, it is taken to go on as it was last seen.
        if let Some([_, busy, _]) = values
            && self.was_busy.replace(busy) != busy
            && self.config.on_hold == OnHold::Finish
        {
            let longest = self.config.timeout.0 + self.config.handshake_timeout();
            self.cell.set_moving(busy.then_some(longest));
        }
        for signal in 0..SIGNALS.len() {
            self.cell
                .publish(signal, values.map(|values| values[signal].into()));
        }
        match view.map(|view| view.error) {
            Some(Some(error)) => self.cell.raise(Severity::Alarm, error),
            Some(None) => self.cell.clear(code::DEVICE_FAULT),
            None => {}
        }
    }

    /// Notes that `start` was or may have been seen by the PLC, and that nothing waits for the end.
    pub(super) fn abandon(&self, pump: &Control) {
        let unseen_for = match self.config.busy {
            Some(_) => self.config.handshake_timeout(),
            None => self.config.timeout.0,
        };
        self.abandoned_until.set(pump.now() + unseen_for);
    }

    fn error(&self) -> Result<Option<Fault>, Fault> {
        let config = &*self.config;
        let number = config
            .error_code
            .as_ref()
            .map(|input| self.cell.read(input))
            .transpose()?;
        let number = number
            .and_then(|number| number.as_i64())
            .filter(|number| *number != 0);
        let stands = is_on(&self.cell, &config.error)?.unwrap_or(number.is_some());
        Ok(stands.then(|| {
            let what = match number.map(|number| (number, config.errors.get(&number))) {
                Some((number, Some(meaning))) => format!("error {number}: {meaning}"),
                Some((number, None)) => format!("error {number}"),
                None => "an error".into(),
            };
            let message = format!(
                "`{}` reports {what}; remove its cause, then run `reset`",
                self.cell.name()
            );
            Fault::new(code::DEVICE_FAULT, message)
        }))
    }

    /// Fails if a signal of the handshake is stale. The caller is woken when the view may have changed.
    pub(super) fn view(&self, pump: &Control) -> Result<View, Fault> {
        let config = &*self.config;
        let mut view = View {
            done: self.cell.read(&config.done)? == Value::Bool(true),
            start: is_set(&self.cell, &config.start)?,
            acknowledge: is_set(&self.cell, &config.acknowledge)?,
            ready: is_on(&self.cell, &config.ready)?.unwrap_or(true),
            busy: is_on(&self.cell, &config.busy)?.unwrap_or(false),
            error: self.error()?,
            unreported: self.unreported.get(),
        };
        let until = self.abandoned_until.get();
        if until > pump.now() {
            if view.done || view.busy || view.error.is_some() {
                self.abandoned_until.set(Duration::ZERO);
            } else {
                pump.wake_at(until);
                view.busy = true;
            }
        }
        Ok(view)
    }
}
