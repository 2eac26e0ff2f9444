//! What can go wrong between a controller and a simulated device.

use std::collections::VecDeque;
use std::time::Duration;

/// A fault of the link. All but the last two strike one reply at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkFault {
    /// The device acts, and its reply is lost.
    Lost,
    /// The request is lost.
    Unheard,
    /// The reply comes this much later.
    Late(Duration),
    /// The reply comes in two pieces, 10 ms apart.
    Split,
    /// A bit of the reply is flipped. On TCP, which has its own checksum, it is in the header.
    Corrupt,
    /// The reply is cut off.
    Short,
    /// The reply is well framed, with one word too many. Modbus only.
    Long,
    /// The reply is well framed, and from another unit. Modbus only.
    Foreign,
    /// The device does not act, and answers with this exception code. Modbus only.
    Exception(u8),
    /// Every byte sent on the bus comes back, until cleared. Not on Modbus TCP.
    Echo,
    /// Until cleared: a bus's socket or port is gone, or a device's own cable is out.
    Unplugged,
}

/// The faults of one bus or one device.
#[derive(Default)]
pub(super) struct Faults {
    pub(super) echo: bool,
    pub(super) unplugged: bool,
    /// Each with the number of times left; [`u32::MAX`] never runs out.
    pub(super) queue: VecDeque<(LinkFault, u32)>,
}

impl Faults {
    /// The next fault, if it is one that `applies`.
    pub(super) fn take(&mut self, applies: impl Fn(LinkFault) -> bool) -> Option<LinkFault> {
        let (fault, times) = self
            .queue
            .front_mut()
            .filter(|(fault, _)| applies(*fault))?;
        let fault = *fault;
        match *times {
            u32::MAX => {}
            1 => drop(self.queue.pop_front()),
            _ => *times -= 1,
        }
        Some(fault)
    }
}
