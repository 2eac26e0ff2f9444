//! Modbus and serial links, device drivers and their simulators for uniflow cells.

mod description;
mod driver;
mod link;
mod modbus;
mod modbus_io;
mod port;
mod sim;

pub use description::*;
pub use driver::erased::AnyDriver;
pub use driver::*;
pub use link::{
    BusConfig, BusSpec, DeviceSpec, Links, Parity, Place, PortConfig, Probe, SocketConfig,
    VirtualLinks, Wiring, probe,
};
pub use modbus_io::ModbusIoConfig;
pub use modbus::{Exception, Function, Order, Table};
pub use port::*;
pub use sim::*;

/// Gives every driver of this crate to `registry`.
pub fn builtin_drivers(registry: &mut impl Registrar) {
    registry.driver::<ModbusIoConfig>();
}
