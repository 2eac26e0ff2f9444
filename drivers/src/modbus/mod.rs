//! Modbus: its requests, their framing, and the master that shares a bus among devices.

mod operation;
mod words;

pub(crate) use operation::{Answer, Operation, Progress, Slot};
pub use operation::{Exception, Function, Table};
pub use words::Order;
