//! The links' time, real or virtual.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::NEVER;

pub(crate) enum Clock {
    Real(Instant),
    Virtual(AtomicTime),
}

impl Clock {
    /// The time since the links were opened.
    pub(crate) fn now(&self) -> Duration {
        match self {
            Clock::Real(start) => start.elapsed(),
            Clock::Virtual(time) => time.get(),
        }
    }

    /// A time that, unlike [`now`](Self::now), goes on while the computer is suspended.
    pub(crate) fn uptime(&self) -> Duration {
        match self {
            Clock::Real(_) => clock_gettime(ClockId::Boottime)
                .try_into()
                .unwrap_or_default(),
            Clock::Virtual(time) => time.get(),
        }
    }
}

/// A time that threads share. It can hold [`NEVER`].
#[derive(Default)]
pub(crate) struct AtomicTime(AtomicU64);

impl AtomicTime {
    pub(crate) fn new(time: Duration) -> Self {
        let new = AtomicTime::default();
        new.set(time);
        new
    }

    pub(crate) fn get(&self) -> Duration {
        match self.0.load(SeqCst) {
            u64::MAX => NEVER,
            nanos => Duration::from_nanos(nanos),
        }
    }

    pub(crate) fn set(&self, time: Duration) {
        self.0
            .store(time.as_nanos().try_into().unwrap_or(u64::MAX), SeqCst);
    }
}
