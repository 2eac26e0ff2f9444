//! How any thread can tell that the whole process was frozen.
//!
//! The watchdog thread keeps renewing a lease. After a freeze the threads wake in any order, so
//! each looks at the lease before it writes to a device, and the first to find it run out trips.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;

use super::NEVER;
use super::clock::{AtomicTime, Clock};

pub(super) struct Lease {
    /// On the clock that also counts a suspend.
    until: AtomicTime,
    /// How long it lasts. The lock lets one thread at a time deal with a lapse.
    term: Mutex<Duration>,
    lapses: AtomicU64,
    /// The watchdog has not heard of the last lapse yet.
    unreported: AtomicBool,
}

impl Lease {
    /// A lease that never runs out until it has been renewed once.
    pub(super) fn new() -> Self {
        Lease {
            until: AtomicTime::new(NEVER),
            term: Mutex::new(NEVER),
            lapses: AtomicU64::new(0),
            unreported: AtomicBool::new(false),
        }
    }

    /// Calls `trip` if the lease has run out. Gives how often that has happened so far.
    pub(super) fn check(&self, clock: &Clock, trip: impl FnOnce()) -> u64 {
        let until = self.until.get();
        if until != NEVER && clock.uptime() > until {
            let term = self.term.lock();
            self.extend(clock, *term, trip);
        }
        self.lapses.load(SeqCst)
    }

    /// As [`check`](Self::check), and lets it last for `term` from now. Gives whether it has run
    /// out since the last renewal.
    pub(super) fn renew(&self, clock: &Clock, term: Duration, trip: impl FnOnce()) -> bool {
        let mut held = self.term.lock();
        *held = term;
        self.extend(clock, term, trip);
        self.unreported.swap(false, SeqCst)
    }

    pub(super) fn has_unreported_lapse(&self) -> bool {
        self.unreported.load(SeqCst)
    }

    fn extend(&self, clock: &Clock, term: Duration, trip: impl FnOnce()) {
        let now = clock.uptime();
        if now > self.until.get() {
            self.unreported.store(true, SeqCst);
            trip();
            self.lapses.fetch_add(1, SeqCst);
        }
        // This comes last, so that no thread gets past the lease before the trip is complete.
        self.until.set(now.saturating_add(term));
    }
}
