//! Telling the observers.

use super::Control;
use crate::clock::duration;
use crate::outcome::guarded;
use crate::record::Record;
use crate::{Event, EventKind, Place, RunId, StepId, untracked};

impl Control {
    /// Reports something that happened to `run`, in its current step.
    #[inline]
    pub(crate) fn emit(&self, run: &Record, kind: EventKind) {
        if self.observed {
            self.emit_at(Some(run.id), Some(self.step_id(run)), kind);
        }
    }

    /// Reports something that happened to the pump as a whole.
    #[inline]
    pub(crate) fn emit_pump(&self, kind: EventKind) {
        if self.observed {
            self.emit_at(None, None, kind);
        }
    }

    /// Observers are never given the `Control`, so its tables can stay borrowed while they run.
    pub(super) fn emit_at(&self, run: Option<RunId>, step: Option<StepId>, kind: EventKind) {
        let names = self.names.borrow();
        let place = step.map(|step| names.place(step));
        let event = Event {
            time: duration(self.clock.now()),
            run,
            place,
            kind,
        };
        let mut observers = self.observers.borrow_mut();
        untracked(|| {
            for index in 0..observers.len() {
                if let Err(message) = guarded(|| observers[index].event(&event)) {
                    let kind = EventKind::Panicked {
                        what: "observer",
                        message: &message,
                    };
                    for observer in observers.iter_mut() {
                        // Reporting a panic in the report of a panic would never end.
                        let _ = guarded(|| observer.event(&Event { kind, ..event }));
                    }
                }
            }
        });
    }

    /// Runs user code that belongs to no step, and reports a panic in it.
    pub(crate) fn shield<R>(&self, what: &'static str, code: impl FnOnce() -> R) -> Option<R> {
        guarded(code)
            .map_err(|message| {
                self.emit_pump(EventKind::Panicked {
                    what,
                    message: &message,
                })
            })
            .ok()
    }

    pub(crate) fn step_id(&self, run: &Record) -> StepId {
        run.step.get().unwrap_or_else(|| {
            let step = self
                .names
                .borrow_mut()
                .step(run.task.get(), run.step_name.get());
            run.step.set(Some(step));
            step
        })
    }

    pub(crate) fn place(&self, run: &Record) -> Place {
        let step = self.step_id(run);
        self.names.borrow().place(step).clone()
    }
}
