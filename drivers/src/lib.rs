//! Modbus and serial links, device drivers and their simulators for uniflow cells.

mod description;
mod port;

pub use description::*;
pub use port::*;
