//! Requests to bytes and replies to words, by tokio-modbus.
//!
//! Its client is never given the socket or the port. It would take a late, short or echoed reply
//! for an answer, so the master decides which bytes are the reply and only those are decoded.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_modbus::bytes::Bytes;
use tokio_modbus::client::{self, Client};
use tokio_modbus::slave::SlaveContext;
use tokio_modbus::{Request, Response, Slave};

use super::{Framing, Function, Operation, Table};

pub(super) struct Encoder {
    client: client::Context,
    frame: Capture,
}

impl Encoder {
    pub(super) fn new(framing: Framing) -> Self {
        let frame = Capture::default();
        let client = match framing {
            Framing::Tcp => client::tcp::attach(frame.clone()),
            Framing::Rtu => client::rtu::attach(frame.clone()),
        };
        Encoder { client, frame }
    }

    /// The whole frame of an operation that passed its check.
    pub(super) fn encode(&mut self, unit: u8, operation: Operation, words: &[u16]) -> Vec<u8> {
        let Operation { address, count, .. } = operation;
        let request = match operation.function {
            Function::Read(Table::Coil) => Request::ReadCoils(address, count),
            Function::Read(Table::DiscreteInput) => Request::ReadDiscreteInputs(address, count),
            Function::Read(Table::HoldingRegister) => Request::ReadHoldingRegisters(address, count),
            Function::Read(Table::InputRegister) => Request::ReadInputRegisters(address, count),
            Function::WriteCoil => Request::WriteSingleCoil(address, words[0] != 0),
            Function::WriteRegister => Request::WriteSingleRegister(address, words[0]),
            Function::WriteCoils => {
                Request::WriteMultipleCoils(address, words.iter().map(|bit| *bit != 0).collect())
            }
            Function::WriteRegisters => {
                Request::WriteMultipleRegisters(address, Cow::Borrowed(words))
            }
        };
        self.client.set_slave(Slave(unit));
        // One poll writes the request and leaves the call waiting for a reply.
        let mut cx = Context::from_waker(Waker::noop());
        let _ = self.client.call(request).as_mut().poll(&mut cx);
        std::mem::take(&mut self.frame.0.lock())
    }
}

/// Puts the values of a read's reply, whose length has been checked, in `words`.
pub(super) fn decode(pdu: &[u8], count: u16, words: &mut Vec<u16>) {
    words.clear();
    match Response::try_from(Bytes::copy_from_slice(pdu)) {
        Ok(Response::ReadCoils(bits) | Response::ReadDiscreteInputs(bits)) => {
            words.extend(bits.into_iter().take(count.into()).map(u16::from));
        }
        Ok(Response::ReadHoldingRegisters(read) | Response::ReadInputRegisters(read)) => {
            *words = read;
        }
        _ => {}
    }
}

/// A transport that keeps what is written to it and never answers.
#[derive(Clone, Debug, Default)]
struct Capture(Arc<Mutex<Vec<u8>>>);

impl AsyncRead for Capture {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

impl AsyncWrite for Capture {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
