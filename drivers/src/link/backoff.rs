use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(2);

/// The pauses between attempts to reach something, doubling up to a cap.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// While a stop is pending something may still be moving, so the pauses stay short.
    pub(crate) fn next(&mut self, stop_pending: bool) -> Duration {
        self.0 = (self.0 * 2).clamp(SHORTEST, LONGEST);
        if stop_pending {
            self.0.min(2 * SHORTEST)
        } else {
            self.0
        }
    }

    pub(crate) fn reset(&mut self) {
        self.0 = Duration::ZERO;
    }
}
