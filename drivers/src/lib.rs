//! Modbus and serial links, device drivers and their simulators for uniflow cells.
#![allow(dead_code)]

mod description;
mod driver;
mod modbus;
mod port;
mod sim;

pub use description::*;
pub use driver::erased::AnyDriver;
pub use driver::*;
pub use modbus::{Exception, Function, Order, Table};
pub use port::*;
pub use sim::*;

/// Gives every driver of this crate to `registry`.
pub fn builtin_drivers(registry: &mut impl Registrar) {
    let _ = registry;
}
