//! Stopwatches that wake the steps which ask them.

use crate::Control;
use crate::clock::{Deadline, Nanos, duration, nanos};
use std::cell::Cell;
use std::time::Duration;

/// A stopwatch on the pump's logical clock. It starts when first used, and keeps counting while
/// its flow is held. [`Cx::elapsed`](crate::Cx::elapsed) is the one built into every step.
///
/// ```
/// # use uniflow::prelude::*;
/// let mut pump = Pump::manual();
/// let timer = Timer::new();
/// timer.restart(&pump);
/// pump.run_for(Duration::from_secs(3));
/// assert!(timer.passed(&pump, Duration::from_secs(3)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Timer {
    started: Cell<Option<Nanos>>,
    real: bool,
}

impl Timer {
    /// A timer on logical time.
    pub fn new() -> Self {
        Self::default()
    }

    /// A timer on real time, which scaling and freezing leave alone.
    pub fn real() -> Self {
        Self {
            real: true,
            ..Self::default()
        }
    }

    /// Counts from now.
    pub fn restart(&self, pump: &Control) {
        self.started.set(Some(self.now(pump)));
    }

    /// The time since the start.
    pub fn elapsed(&self, pump: &Control) -> Duration {
        let (started, now) = self.span(pump);
        duration(now.saturating_sub(started))
    }

    /// Whether `time` has passed since the start. If not, a waiting step is woken when it has.
    pub fn passed(&self, pump: &Control, time: Duration) -> bool {
        let (started, now) = self.span(pump);
        let due = started.saturating_add(nanos(time));
        if now < due {
            pump.ask_wake(if self.real {
                Deadline::real(due)
            } else {
                Deadline::logical(due)
            });
        }
        now >= due
    }

    /// Whether `condition` has been true at every call for `time`. One false starts it over.
    pub fn held_for(&self, pump: &Control, condition: bool, time: Duration) -> bool {
        if !condition {
            self.started.set(None);
        }
        condition && self.passed(pump, time)
    }

    fn now(&self, pump: &Control) -> Nanos {
        let clock = pump.fresh_clock();
        if self.real { clock.real() } else { clock.now() }
    }

    fn span(&self, pump: &Control) -> (Nanos, Nanos) {
        let now = self.now(pump);
        let started = self.started.get().unwrap_or(now);
        self.started.set(Some(started));
        (started, now)
    }
}
