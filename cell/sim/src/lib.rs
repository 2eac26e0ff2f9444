//! The simulated world of a uniflow cell.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use serde::Serialize;
use uniflow_control::{Cell, CellHandle, Options, Plan, Registry, VirtualCell};
use uniflow_drivers::{Rig, Served};

/// Lets cell files have a `simulation:` section.
pub fn register(_registry: &mut Registry) {}

/// A cell's simulated devices.
#[derive(Clone)]
pub struct World {
    plan: Arc<Plan>,
    rig: Rig,
}

/// What has become of the parts.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Census {
    pub supplied: u64,
    pub made: u64,
    pub dropped: u64,
    pub parts: Vec<Part>,
    pub violations: Vec<Violation>,
}

/// A part in the cell.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Part {
    pub id: u64,
    pub place: String,
}

/// Something that must never happen.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Violation {
    pub time: Duration,
    pub code: &'static str,
    pub message: String,
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} parts made", self.made)
    }
}

#[allow(missing_docs)]
impl World {
    pub fn new(plan: &Arc<Plan>) -> World {
        World { plan: plan.clone(), rig: Rig::new(&plan.wiring) }
    }
    pub fn rig(&self) -> &Rig {
        &self.rig
    }
    pub fn serve(&self) -> io::Result<Served> {
        self.rig.serve(&self.plan.wiring, |_| true)
    }
    pub fn watch(&self, _cell: &CellHandle) {}
    pub fn start(&self, mut options: Options) -> io::Result<Cell> {
        options.simulators = Some(self.serve()?);
        Cell::start(self.plan.clone(), options)
    }
    pub fn start_virtual(&self, options: Options) -> VirtualCell {
        let mut cell = VirtualCell::new(self.plan.clone(), self.rig.clone(), options);
        cell.ready();
        cell
    }
    pub fn census(&self) -> Census {
        Census::default()
    }
}
