//! The pump's owner, and setting it up.

mod drive;

use crate::clock::{Deadline, nanos};
use crate::control::Hooks;
use crate::{ClockKind, Config, Control, EventKind, Executor, Observer, Refusal, Start};
use std::ops::Deref;
use std::time::Duration;

/// Runs flows, one step at a time, on the thread that made it.
///
/// It dereferences to [`Control`], which adds flows and starts tasks. Dropping it cancels every
/// run and waits, in bounded time, for the cleanups.
pub struct Pump {
    control: Control,
    hooks: Hooks,
    has_default_observer: bool,
    linked: Vec<Pump>,
}

impl Pump {
    /// A pump on the real clock, with default settings.
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    /// A pump on the manual clock, for tests and simulations: where another pump would sleep,
    /// this one jumps to its next deadline.
    pub fn manual() -> Self {
        Self::with(Config {
            clock: ClockKind::Manual,
            ..Config::default()
        })
    }

    /// A pump with these settings.
    pub fn with(config: Config) -> Self {
        Self {
            control: Control::new(config),
            hooks: Hooks::default(),
            has_default_observer: true,
            linked: Vec::new(),
        }
    }

    /// Adds an observer. The first one takes the place of the default [`Console`](crate::Console).
    pub fn observe(&mut self, observer: impl Observer) {
        let observers = self.control.observers.get_mut();
        if std::mem::take(&mut self.has_default_observer) {
            observers.clear();
        }
        if observer.listens() {
            observers.push(Box::new(observer));
        }
        self.control.observed = !observers.is_empty();
    }

    /// Sets the one hook that can refuse any start: from outside, of a child or lane, or by a task
    /// switch. It is asked last, so a start that it accepts does happen. If it panics, the start
    /// is refused. The flow of a step that is starting something cannot be borrowed from here.
    pub fn admit(&mut self, hook: impl FnMut(&Control, &Start) -> Result<(), Refusal> + 'static) {
        *self.control.admission.get_mut() = Some(Box::new(hook));
    }

    /// Runs jobs on `executor` from now on, in place of the built-in [`Pool`](crate::Pool).
    pub fn set_executor(&mut self, executor: impl Executor) {
        self.control.executor = Box::new(executor);
    }

    /// Adds a hook that runs first in every round: the place to latch inputs. An idle pump runs
    /// no rounds, so whoever has news for the hook calls [`Handle::wake`](crate::Handle::wake).
    pub fn before_round(&mut self, hook: impl FnMut(&Control) + 'static) {
        self.hooks.before.push(Box::new(hook));
        self.handle.0.doorbell.ring();
    }

    /// As [`before_round`](Self::before_round), for a hook that polls: rounds come at most
    /// `period` of real time apart.
    pub fn poll_every(&mut self, period: Duration, mut hook: impl FnMut(&Control) + 'static) {
        self.before_round(move |pump| {
            pump.ask_wake(Deadline::real(pump.clock.after(nanos(period).max(1)).real));
            hook(pump);
        });
    }

    /// Adds a hook that runs last in every round: the place to flush outputs.
    pub fn after_round(&mut self, hook: impl FnMut(&Control) + 'static) {
        self.hooks.after.push(Box::new(hook));
    }

    /// Runs `other` on this thread from now on, its rounds after this pump's. It keeps its own
    /// observers, clock and executor, and stops when this pump does. Their flows can share signals
    /// and other state without locks.
    pub fn link(&mut self, mut other: Pump) {
        self.emit_pump(EventKind::Linked);
        other.emit_pump(EventKind::Linked);
        let theirs = std::mem::take(&mut other.linked);
        self.linked.push(other);
        self.linked.extend(theirs);
    }
}

impl Default for Pump {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Pump {
    type Target = Control;

    #[inline]
    fn deref(&self) -> &Control {
        &self.control
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.shutdown();
    }
}
