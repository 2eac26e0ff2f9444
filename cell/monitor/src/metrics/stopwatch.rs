//! Time that goes on passing while the pump sleeps, or is stalled.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

/// A stopwatch in real time that one thread works and any other reads, without a lock.
#[derive(Clone)]
pub(super) struct Stopwatch {
    origin: Instant,
    /// The lowest bit says whether it runs. The rest is its reading in microseconds: as it stands
    /// if it is stopped, or as it would have been at `origin` if it runs.
    state: Arc<AtomicI64>,
}

impl Stopwatch {
    /// Stopped, at zero.
    pub(super) fn new() -> Self {
        Stopwatch {
            origin: Instant::now(),
            state: Arc::default(),
        }
    }

    /// Runs or stops it, from the reading that it has.
    pub(super) fn set_running(&self, running: bool) {
        self.set(self.micros(), running);
    }

    /// Runs or stops it, from zero.
    pub(super) fn reset(&self, running: bool) {
        self.set(0, running);
    }

    pub(super) fn seconds(&self) -> f64 {
        self.micros() as f64 / 1e6
    }

    fn set(&self, micros: i64, running: bool) {
        let state = (micros - self.since_origin(running)) << 1 | i64::from(running);
        self.state.store(state, Relaxed);
    }

    fn micros(&self) -> i64 {
        let state = self.state.load(Relaxed);
        (state >> 1) + self.since_origin(state & 1 == 1)
    }

    fn since_origin(&self, running: bool) -> i64 {
        match running {
            true => self.origin.elapsed().as_micros() as i64,
            false => 0,
        }
    }
}
