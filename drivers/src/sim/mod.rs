//! Simulated devices, and the rig that serves them on the wire and in virtual time.

mod model;

pub use model::{Manners, ModbusSimulator, SerialSimulator, Simulation, Simulator};
