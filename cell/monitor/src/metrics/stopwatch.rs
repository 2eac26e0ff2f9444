//! Time that goes on passing while the pump sleeps, or is stalled.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rustix::time::{ClockId, clock_gettime};

/// Behind the exact clock by a few milliseconds at most, and several times quicker to read.
#[cfg(target_os = "linux")]
const QUICK: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const QUICK: ClockId = ClockId::Monotonic;

/// A stopwatch in real time that one thread works and any other reads, without a lock.
#[derive(Clone)]
pub(super) struct Stopwatch {
    /// The lowest bit says whether it runs. The rest is its reading in microseconds: as it stands
    /// if it is stopped, or as it would have been at the clock's zero if it runs.
    state: Arc<AtomicI64>,
}

impl Stopwatch {
    /// Stopped, at zero.
    pub(super) fn new() -> Self {
        Stopwatch {
            state: Arc::default(),
        }
    }

    /// Runs or stops it, from the reading that it has.
    pub(super) fn set_running(&self, running: bool) {
        self.set(self.micros(), running, ClockId::Monotonic);
    }

    /// Runs or stops it, from zero. Every step does this, so it takes the quick clock.
    pub(super) fn reset(&self, running: bool) {
        self.set(0, running, QUICK);
    }

    pub(super) fn seconds(&self) -> f64 {
        self.micros() as f64 / 1e6
    }

    fn set(&self, micros: i64, running: bool, clock: ClockId) {
        let state = (micros - read(clock, running)) << 1 | i64::from(running);
        self.state.store(state, Relaxed);
    }

    fn micros(&self) -> i64 {
        let state = self.state.load(Relaxed);
        (state >> 1) + read(ClockId::Monotonic, state & 1 == 1)
    }
}

/// The clock in microseconds, or zero for a stopwatch that is not running.
fn read(clock: ClockId, running: bool) -> i64 {
    let time = running.then(|| clock_gettime(clock));
    time.map_or(0, |time| time.tv_sec * 1_000_000 + time.tv_nsec / 1000)
}
