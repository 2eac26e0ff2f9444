//! The test bench of a uniflow cell.
//!
//! A [`Scenario`] commands a cell, injects faults and says what it expects. It runs in virtual
//! time, on the wire, or with some devices real. A [`Sweep`] writes and runs a scenario for every
//! fault at every step, and a [`Soak`] strings random ones together. Under all three the bench
//! watches the cell's promises about hardware, on the simulators' side of the wire.
//!
//! ```
//! use uniflow_bench::{Scenario, Settings};
//! use uniflow_control::Registry;
//!
//! let mut registry = Registry::default();
//! uniflow_sim::register(&mut registry);
//! let scenario = Scenario::load("../../tests/scenarios/estop.yaml".as_ref(), &registry)?;
//! assert!(scenario.run(&Settings::default()).passed());
//! # Ok::<(), uniflow_file::Report>(())
//! ```

mod fault;
mod report;
mod scenario;
mod session;
mod soak;
mod subject;
mod sweep;
mod trial;

pub use report::{Baseline, Results};
pub use scenario::Scenario;
pub use session::{Mode, Settings};
pub use soak::{Soak, SoakReport, Usage};
pub use subject::Subject;
pub use sweep::{Covered, Finding, Sweep, SweepReport};
pub use trial::{Failure, Fate, Moment, Span, Trial, Verdict};
