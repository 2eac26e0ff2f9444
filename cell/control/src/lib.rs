//! Runs a uniflow cell: devices, sequences, guards and the PackML supervisor,
//! all as flows on one pump.
//!
//! A [`Registry`] checks a file into a [`Plan`]. A [`Cell`] runs the plan on real links, and a
//! [`VirtualCell`] runs it against simulators in virtual time. Both are commanded through a
//! [`CellHandle`]. Flows written in Rust join in through [`FlowConfig`].
//!
//! ```
//! use uniflow_control::{Outcome, Registry, VirtualCell};
//! use uniflow_file::Source;
//!
//! let file = "sequences: { oven: { tasks: { bake: { steps: [{ delay: 20min }] } } } }";
//! let plan = Registry::default().check(&Source::new("oven.yaml", file))?;
//! let mut cell = VirtualCell::simple(plan);
//! let baked = cell.run("oven.bake", "")?;
//! assert_eq!((baked.outcome, baked.took.as_secs()), (Outcome::Done, 1200));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod blocks;
mod cell;
mod controller;
mod custom;
mod last_run;
mod log;
mod parts;
mod permit;
mod realtime;
mod registry;
mod state_folder;
mod supervisor;
mod tasks;
mod virtual_cell;
mod watchdog;

pub use api::*;
pub use cell::{Cell, Listener, Options, Shutdown};
pub use controller::Child;
pub use custom::{CellContext, FlowConfig, Launch, Launched};
pub use last_run::last_run;
pub use parts::{Expected, RunOn, Write};
pub use realtime::Realtime;
pub use registry::Registry;
pub use state_folder::state_folder;
pub use uniflow_plan::{
    Call, Command, Contact, Correction, FlowPlan, Input, Mode, Occupation, Outline, OutlineStep,
    Output, PackMl, Plan, Section, Severity, SignalPlan, State, TaskId, TaskPlan, Uses, Wire,
    command_signatures,
};
pub use uniflow_store::Record;
pub use virtual_cell::VirtualCell;
