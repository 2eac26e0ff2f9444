//! Leadshine iCL-RS closed-loop steppers, in their PR (path) mode.

mod drive;
mod registers;
mod sim;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::axis::{AxisDriver, axis_config};
use crate::motion::Checks;
use crate::{ConfigError, Description, DeviceConfig, Kind, Simulation};

axis_config! {
    /// A Leadshine iCL-RS axis, on Modbus RTU.
    pub struct LeadshineIclConfig {
        /// The direction bit of homing, 0 or 1. By default the one stored in the drive.
        homing_direction: Option<u16>,
        /// The switch that homing looks for. By default the one stored in the drive.
        homing_switch: Option<HomingSwitch>,
        /// How far it moves off a limit switch that it has homed on. By default 1.
        pull_off: Option<f64>,
        /// Whether the drive swaps each pair of words that is read from 0x6000 up. By default the
        /// driver finds out from the drive's own soft limits, if one still has its factory value.
        swapped_reads: Option<bool>,
    }
}

/// The switch that homing looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum HomingSwitch {
    /// A switch of its own.
    Home,
    /// The limit switch at that end.
    Limit,
}

impl LeadshineIclConfig {
    fn pull_off(&self) -> f64 {
        self.pull_off.unwrap_or(1.0)
    }
}

impl DeviceConfig for LeadshineIclConfig {
    const DRIVER: &'static str = "leadshine_icl";
    const TRAITS: crate::Traits = crate::axis::TRAITS;
    type Driver = AxisDriver<drive::Leadshine>;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let mut checks = Checks::default();
        self.axis().check(&mut checks);
        let direction = self.homing_direction.unwrap_or(0);
        checks.between("homing_direction", direction.into(), [0.0, 1.0]);
        checks.positive("pull_off", self.pull_off());
        checks.finish()?;
        let mut description = self.axis().description();
        if let (Kind::Axis(axis), Some(HomingSwitch::Limit)) =
            (&mut description.kind, self.homing_switch)
        {
            axis.home += self.axis().inward() * self.pull_off();
        }
        Ok(description)
    }

    fn driver(&self) -> Self::Driver {
        AxisDriver::new(self.axis(), drive::Leadshine::new(self.clone()))
    }

    fn simulator(&self) -> Simulation {
        let swapped = self.swapped_reads.unwrap_or(false);
        Simulation::modbus(sim::SimulatedLeadshine::new(self.axis(), swapped))
    }
}
