//! Keeps the sockets' thread awake for a moment after news that a step is likely to answer.
//!
//! Waking a thread takes about as long as the pump needs to answer, so a link that has not gone to
//! sleep sends the answer that much sooner.

use std::cell::Cell;
use std::time::Duration;

/// How long it stays awake, unless an order comes first.
const AWAKE: Duration = Duration::from_micros(60);
/// How long it then sleeps as usual. Waiting in vain so takes under 6% of a core.
const REST: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct BusyWait {
    /// When the last one ends or ended, unless it was answered.
    until: Cell<Option<Duration>>,
}

impl BusyWait {
    pub(super) fn begin(&self, now: Duration) {
        if self.until.get().is_none_or(|until| now >= until + REST) {
            self.until.set(Some(now + AWAKE));
        }
    }

    pub(super) fn answered(&self) {
        self.until.set(None);
    }

    pub(super) fn is_active(&self, now: Duration) -> bool {
        self.until.get().is_some_and(|until| now < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many microseconds of a second it is awake for, with news in each.
    fn awake(is_answered: bool) -> usize {
        let busy_wait = BusyWait::default();
        let is_awake = |now: &Duration| {
            busy_wait.begin(*now);
            let is_active = busy_wait.is_active(*now);
            if is_answered {
                busy_wait.answered();
                assert!(!busy_wait.is_active(*now));
            }
            is_active
        };
        let times = (0..1_000_000).map(Duration::from_micros);
        times.filter(is_awake).count()
    }

    #[test]
    fn news_that_nobody_answers_costs_a_bounded_share_of_a_core() {
        assert!((50_000..60_000).contains(&awake(false)));
        assert_eq!(awake(true), 1_000_000);
    }
}
