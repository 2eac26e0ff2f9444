//! Devices that are built from I/O signals, as Rust flows on the pump.

use crate::Registry;

pub(crate) fn register(_registry: &mut Registry) {}
