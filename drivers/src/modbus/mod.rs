//! Modbus: its requests, their framing, and the master that shares a bus among devices.

mod codec;
mod failure;
pub(crate) mod frame;
mod gateway;
mod ledger;
mod master;
mod operation;
mod receiver;
pub(crate) mod server;
mod turns;
mod words;

pub(crate) use frame::Framing;
pub(crate) use master::Master;
pub(crate) use operation::{Answer, Operation, Progress, Slot};
pub use operation::{Exception, Function, Table};
pub use words::Order;
