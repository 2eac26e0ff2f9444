//! `modbus_io`: any Modbus device, as inputs and outputs that the cell file lists.

mod config;
mod driver;
mod plan;
mod point;
mod simulator;

pub use config::ModbusIoConfig;
