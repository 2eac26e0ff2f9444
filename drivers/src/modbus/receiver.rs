//! Picks the reply to the request in flight out of whatever arrives.

use std::ops::Range;

use super::frame::{RTU_LIMIT, Shape, TcpFrame, crc_holds, tcp_frame};
use super::ledger::Ledger;

#[derive(Default)]
pub(super) struct Receiver {
    /// The frame in flight, or the last one.
    pub(super) sent: Vec<u8>,
    pub(super) bytes: Vec<u8>,
    /// Whether the adapter returns every byte sent. Unknown until a read has been answered.
    pub(super) echoes: Option<bool>,
    /// The echo of the frame in flight has been taken off.
    echoed: bool,
    /// A reply to an earlier request came during this one.
    pub(super) late: bool,
    /// The length of the frame that was last handed out.
    spent: usize,
}

pub(super) enum Heard {
    Nothing,
    /// The reply's PDU is this part of `bytes`.
    Reply(Range<usize>),
    /// The reply came, and does not fit.
    Misfit,
    /// The TCP stream is out of step.
    Broken,
}

impl Receiver {
    pub(super) fn begin(&mut self) {
        self.echoed = false;
        self.late = false;
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.spent = 0;
    }

    /// Whether part of a TCP frame is waiting for its rest.
    pub(super) fn is_partial(&self) -> bool {
        self.bytes.len() > self.spent
    }

    /// `shape` is that of the request in flight, if there is one.
    pub(super) fn tcp(&mut self, bytes: &[u8], shape: Option<Shape>) -> Heard {
        self.bytes.extend_from_slice(bytes);
        loop {
            self.bytes.drain(..std::mem::take(&mut self.spent));
            self.spent = match tcp_frame(&self.bytes) {
                TcpFrame::Incomplete => return Heard::Nothing,
                TcpFrame::Broken => return Heard::Broken,
                TcpFrame::Whole(length) => length,
            };
            let frame = &self.bytes[..self.spent];
            match shape.filter(|_| frame[..2] == self.sent[..2]) {
                None => self.late = true,
                Some(shape) => {
                    let fits = shape.opens(&frame[7..]) == Some(frame.len() - 7)
                        || shape.is_like(&frame[7..]);
                    return match fits && frame[6] == self.sent[6] {
                        true => Heard::Reply(7..frame.len()),
                        false => Heard::Misfit,
                    };
                }
            }
        }
    }

    /// Frames are told by length and CRC, since a USB adapter's latency hides the gaps.
    pub(super) fn rtu(&mut self, bytes: &[u8], shape: Shape, ledger: &mut Ledger) -> Heard {
        self.bytes.extend_from_slice(bytes);
        let unit = self.sent[0];
        let mut at = 0;
        while at < self.bytes.len() {
            let rest = &self.bytes[at..];
            if rest[0] != unit {
                at += 1;
                continue;
            }
            // The reply to function 5 or 6 is a copy of the request, and so is the odd read's.
            let may_be_echo = || {
                !self.echoed
                    && (self.echoes != Some(false) || shape.rtu_frame(unit, &self.sent).is_none())
            };
            if rest.starts_with(&self.sent) && may_be_echo() {
                self.bytes.drain(..at + self.sent.len());
                (at, self.echoed, self.echoes) = (0, true, Some(true));
            } else if self.sent.starts_with(rest) && may_be_echo() {
                break;
            } else if let Some(length) = ledger.credit(unit, rest) {
                if ledger.is_settled() {
                    // What came before the reply may be a spoiled echo, unless it is too short.
                    if !self.echoed && !self.late && at < self.sent.len() / 2 {
                        self.echoes = Some(false);
                    }
                    return Heard::Reply(at + 1..at + length - 2);
                }
                self.bytes.drain(..at + length);
                (at, self.late) = (0, true);
            } else if rest
                .get(..8)
                .is_some_and(|f| shape.is_like(&f[1..6]) && crc_holds(f))
            {
                // It stays in the ledger, since this may be the odd reply to an earlier write.
                return Heard::Reply(at + 1..at + 6);
            } else {
                at += 1;
            }
        }
        self.bytes
            .drain(..self.bytes.len().saturating_sub(RTU_LIMIT));
        Heard::Nothing
    }
}
