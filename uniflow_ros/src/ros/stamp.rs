//! Who sent a message, and when.

use std::time::{Duration, Instant, SystemTime};

use r2r::{WrappedServiceTypeSupport, WrappedTypesupport};
use r2r_rcl::{rosidl_message_type_support_t, rosidl_service_type_support_t};
use serde::{Deserialize, Serialize};

use super::ffi;

/// Identifies a process. It is the part of a DDS id that all its clients and publishers share.
pub(crate) type Sender = [u8; 12];

/// What the middleware knows about a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) sender: Sender,
    /// When it was first sent, in nanoseconds on the sender's clock. A resend keeps this time.
    pub(crate) sent: i64,
    /// This computer's clock when the message was taken, minus `sent`. That is the message's age,
    /// plus however far the sender's clock is behind.
    pub(crate) lag: i64,
    /// When it was taken from the middleware.
    pub(crate) taken: Instant,
}

impl Stamp {
    /// For a message that is being taken now. A middleware that keeps no times gives 0 as `sent`.
    pub(super) fn now(id: &[u8], sent: i64) -> Stamp {
        let (taken, now) = read_both_clocks();
        let sent = if sent == 0 { now } else { sent };
        Stamp {
            sender: id.first_chunk().copied().unwrap_or_default(),
            sent,
            lag: now.saturating_sub(sent),
            taken,
        }
    }
}

/// The steady clock and the wall clock at one moment. A thread that is preempted between the two
/// readings would misjudge an age by milliseconds, so it then reads again.
fn read_both_clocks() -> (Instant, i64) {
    let read = || (Instant::now(), SystemTime::UNIX_EPOCH.elapsed());
    let (steady, wall) = std::iter::repeat_with(read)
        .take(4)
        .find(|(steady, _)| steady.elapsed() < Duration::from_micros(20))
        .unwrap_or_else(read);
    (steady, wall.unwrap_or_default().as_nanos() as i64)
}

/// The same message or service, except that each message or request comes with its [`Stamp`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stamped<T> {
    message: T,
    /// r2r needs a default message, and that has no stamp.
    #[serde(skip)]
    stamp: Option<Stamp>,
}

impl<T> Stamped<T> {
    pub(crate) fn split(self) -> (T, Stamp) {
        let stamp = self.stamp.expect("r2r takes every message through `ffi`");
        (self.message, stamp)
    }
}

impl<M: WrappedTypesupport> WrappedTypesupport for Stamped<M> {
    type CStruct = M::CStruct;

    fn from_native(native: &M::CStruct) -> Self {
        Stamped {
            message: M::from_native(native),
            stamp: ffi::last_taken(),
        }
    }

    fn get_ts() -> &'static rosidl_message_type_support_t {
        M::get_ts()
    }

    fn create_msg() -> *mut M::CStruct {
        M::create_msg()
    }

    fn destroy_msg(native: *mut M::CStruct) {
        M::destroy_msg(native);
    }

    fn copy_to_native(&self, native: &mut M::CStruct) {
        self.message.copy_to_native(native);
    }
}

impl<S: WrappedServiceTypeSupport> WrappedServiceTypeSupport for Stamped<S> {
    type Request = Stamped<S::Request>;
    type Response = S::Response;

    fn get_ts() -> &'static rosidl_service_type_support_t {
        S::get_ts()
    }
}
