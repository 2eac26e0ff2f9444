//! Devices that are built from I/O signals, as Rust flows on the pump.
//!
//! They use only what [`FlowConfig`](crate::FlowConfig) offers to any other crate.

mod plc_station;
mod pneumatic;
mod signals;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry
        .flow::<pneumatic::CylinderConfig>()
        .flow::<pneumatic::VacuumConfig>()
        .flow::<plc_station::StationConfig>();
}
