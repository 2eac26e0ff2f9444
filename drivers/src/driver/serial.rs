use std::ops::Deref;

use super::context::Lane;
use super::{Bus, Context, Protocol};

/// A driver's serial port. What arrives is given to [`Driver::received`](super::Driver::received).
pub struct Serial(Context);

impl Serial {
    /// Sends these bytes at once, and in one piece.
    pub fn send(&self, bytes: &[u8]) {
        let shared = &self.0.0;
        shared.outgoing.borrow_mut().extend_from_slice(bytes);
        if shared.lane.get() == Lane::Write {
            shared.write_sent.set(true);
        }
    }
}

impl Bus for Serial {
    const PROTOCOL: Protocol = Protocol::Serial;
}

impl From<Context> for Serial {
    fn from(context: Context) -> Self {
        Serial(context)
    }
}

impl Deref for Serial {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}
