//! What a ROS 2 node needs and r2r lacks or gets wrong. Nothing here knows about cells.

mod answers;
pub(crate) mod args;
pub(crate) mod clients;
mod ffi;
pub(crate) mod goals;
pub(crate) mod json;
pub(crate) mod lifecycle;
pub(crate) mod logging;
pub(crate) mod name;
pub(crate) mod parameters;
pub(crate) mod reach;
pub(crate) mod remap;
mod spin;
pub(crate) mod stamp;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use r2r::builtin_interfaces::msg::Time;
use r2r::{QosProfile, WrappedTypesupport};
pub(crate) use spin::{Spin, Spinner};

/// For state that a late subscriber must still get.
pub(crate) const LATCHED: QosProfile = QosProfile::default().transient_local().keep_last(1);

/// `value` as a ROS string. r2r panics on a NUL, which a user can write as `"\0"` in YAML.
pub(crate) fn text(value: impl ToString) -> String {
    value.to_string().replace('\0', "\\0")
}

/// A publisher that threads can share.
pub(crate) struct Topic<M: WrappedTypesupport>(Mutex<r2r::Publisher<M>>);

impl<M: WrappedTypesupport + 'static> Topic<M> {
    pub(crate) fn publish(&self, message: &M) {
        // This fails only once the node is gone, and logging would publish again.
        let _ = self.0.lock().publish(message);
    }

    /// Whether a message would reach anyone.
    pub(crate) fn is_heard(&self) -> bool {
        let count = self.0.lock().get_inter_process_subscription_count();
        count.is_ok_and(|count| count > 0)
    }
}

/// The time that messages are stamped with: the system's, or the last one on `/clock`.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<Option<Duration>>>);

impl Clock {
    /// Holds the clock at `time`, or returns it to the system's time.
    pub(crate) fn simulate(&self, time: Option<Duration>) {
        *self.0.lock() = time;
    }

    /// Takes a time from `/clock`, and says whether the clock is following it.
    pub(crate) fn tick(&self, time: Duration) -> bool {
        self.0.lock().as_mut().map(|held| *held = time).is_some()
    }

    pub(crate) fn now(&self) -> Time {
        self.ago(Duration::ZERO)
    }

    pub(crate) fn ago(&self, age: Duration) -> Time {
        let system = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        r2r::Clock::to_builtin_time(&self.0.lock().unwrap_or_else(system).saturating_sub(age))
    }
}
