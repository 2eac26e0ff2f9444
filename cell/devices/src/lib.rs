//! Devices that are built from I/O signals, as Rust flows on the pump.
//!
//! They use only what [`FlowConfig`](uniflow_control::FlowConfig) offers to any other crate.

mod plc_station;
mod pneumatic;
mod signals;

use uniflow_control::Registry;

/// Adds the drivers `cylinder`, `vacuum` and `plc_station`.
pub fn register(registry: &mut Registry) {
    registry
        .flow::<pneumatic::CylinderConfig>()
        .flow::<pneumatic::VacuumConfig>()
        .flow::<plc_station::StationConfig>();
}
