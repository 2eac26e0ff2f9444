use std::ops::Deref;

use super::{Bus, Context, Protocol};

/// A driver's serial port. What arrives is given to [`Driver::received`](super::Driver::received).
pub struct Serial(Context);

impl Serial {
    /// Sends these bytes at once, and in one piece.
    pub fn send(&self, bytes: &[u8]) {
        self.0.0.outgoing.borrow_mut().extend_from_slice(bytes);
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
