//! How a transaction can fail, and what to tell the user once that has put a device down.

use uniflow_value::{Fault, code};

use super::frame::{EXCEPTION, Shape};
use super::{Exception, Framing};
use crate::link::{DeviceSettings, Medium};

#[derive(Clone, Copy)]
pub(super) enum Failure {
    Silence,
    Late,
    Closed,
    BadReply(Misfit),
    Gateway(Exception),
}

/// Which part of a reply is wrong.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    /// It is cut off, or its checksum or header is wrong.
    Corrupt,
    TransactionId(u16),
    Unit(u8),
    Function(u8),
    /// The bytes that its PDU has, and should have.
    Length(usize, usize),
}

impl Misfit {
    /// What is wrong with a well-framed reply from `unit`, to a request of `shape` for `asked`.
    pub(super) fn of(asked: u8, shape: Shape, unit: u8, pdu: &[u8]) -> Misfit {
        let (Shape::Read(function, _) | Shape::Write([function, ..])) = shape;
        let due = if pdu[0] & EXCEPTION == 0 {
            shape.length()
        } else {
            2
        };
        match pdu[0] & !EXCEPTION {
            _ if unit != asked => Misfit::Unit(unit),
            other if other != function => Misfit::Function(other),
            _ if pdu.len() != due => Misfit::Length(pdu.len(), due),
            _ => Misfit::Corrupt,
        }
    }
}

impl Failure {
    /// One of [`ERROR_KINDS`](crate::ERROR_KINDS).
    pub(super) fn kind(self) -> &'static str {
        match self {
            Failure::Silence | Failure::Late => "timeout",
            Failure::Closed => "disconnected",
            Failure::BadReply(_) => "bad_reply",
            Failure::Gateway(_) => "exception",
        }
    }

    pub(super) fn explain(
        self,
        medium: &Medium,
        DeviceSettings { unit, timeout, .. }: DeviceSettings,
    ) -> Fault {
        let line = match (medium.framing, medium.is_socket()) {
            (Some(Framing::Tcp), _) => "that it speaks Modbus TCP, and its `unit`",
            (_, true) => "its wiring, `unit`, baud rate and parity",
            (_, false) => {
                "its wiring, `unit`, baud rate and parity, and whether the port needs `direction`"
            }
        };
        let cause = match self {
            Failure::Silence => format!("gives no answer in {timeout:?}; check its power, {line}"),
            Failure::Late => format!("answers later than {timeout:?}; raise its `timeout`"),
            Failure::Closed => format!("closes the connection instead of answering; check {line}"),
            Failure::BadReply(Misfit::Corrupt) => {
                format!("gives replies that are corrupt or cut off; check {line}")
            }
            Failure::BadReply(Misfit::TransactionId(id)) => {
                format!(
                    "answers with the transaction id {id}, which is not its request's; check its firmware"
                )
            }
            Failure::BadReply(Misfit::Unit(other)) => {
                format!(
                    "is answered for by unit {other}; if that is the device, give it `unit: {other}`"
                )
            }
            Failure::BadReply(Misfit::Function(other)) => {
                format!(
                    "answers with function {other}, which is not its request's; check that the bus has no other master"
                )
            }
            Failure::BadReply(Misfit::Length(got, wanted)) => {
                format!(
                    "answers with {got} bytes where {wanted} are due; check the addresses and types, and `max_read`"
                )
            }
            Failure::Gateway(exception) => {
                format!("is not reached: {exception}; check its power and `unit`")
            }
        };
        Fault::new(
            code::DEVICE_DOWN,
            format!("unit {unit} at {} {cause}", medium.endpoint),
        )
    }
}
