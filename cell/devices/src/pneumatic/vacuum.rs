//! The settings of `vacuum`, and their checks.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow::Control;
use uniflow_drivers::{ConfigError, Description, WiredSimulator};
use uniflow_value::{Args, TimeSpan, Type};

use super::actuator::{Actuator, Parts};
use super::sim::SimulatedActuator;
use super::{Role, reject_drop};
use crate::signals::{connect, connect_pulsed};
use uniflow_control::{CellContext, FlowConfig, Input, Launch, Launched, Output, Plan, Uses};

/// A vacuum cup, which grips on `close` and lets go on `open`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VacuumConfig {
    /// The output that switches the vacuum on.
    valve: Output,
    /// The output that blows the part off.
    blow_off: Option<Output>,
    /// True when there is vacuum enough to hold a part. With no switch, `true` assumes so.
    switch: Input,
    /// How long the vacuum gets to build up before there is taken to be no part. By default 500ms.
    grip_time: Option<TimeSpan>,
    /// How long it blows, or else vents, to let go. By default 200ms.
    release_time: Option<TimeSpan>,
    /// When a switch that stays on has failed the task. By default two seconds past those times.
    timeout: Option<TimeSpan>,
    /// Allows `safe: false` on the valve, which lets go of the part.
    #[serde(default)]
    drop_on_abort: bool,
}

impl VacuumConfig {
    /// By side.
    fn times(&self) -> [Duration; 2] {
        [(self.release_time, 200), (self.grip_time, 500)]
            .map(|(given, usual)| given.unwrap_or(TimeSpan::from_millis(usual)).0)
    }

    fn timeout(&self) -> Duration {
        let [release, grip] = self.times();
        self.timeout
            .map_or(release.max(grip) + Duration::from_secs(2), |time| time.0)
    }

    fn parts(&self) -> Parts {
        let is_sensed = self.switch.signals().next().is_some();
        Parts {
            role: Role::Cup,
            valves: [None, Some(self.valve.clone())],
            ends: [None, is_sensed.then(|| self.switch.clone())],
            holding: Some(self.switch.clone()),
            blow_off: self.blow_off.clone(),
            travel: self.times(),
            timeout: self.timeout(),
            halts: false,
        }
    }
}

impl FlowConfig for VacuumConfig {
    const DRIVER: &'static str = "vacuum";
    type Flow = Rc<Actuator>;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let mistake = |(key, time): (&str, Duration)| {
            if time.is_zero() {
                Some(ConfigError::new(
                    &[key],
                    format!("`{key}` cannot be zero"),
                    "lengthen it, or leave it out",
                ))
            } else {
                let message = format!("the timeout must be longer than `{key}`, which is {time:?}");
                (self.timeout() <= time).then(|| {
                    ConfigError::new(&["timeout"], message, "lengthen it, or leave it out")
                })
            }
        };
        let times = ["release_time", "grip_time"].into_iter().zip(self.times());
        match Vec::from_iter(times.filter_map(mistake)) {
            mistakes if mistakes.is_empty() => Ok(Role::Cup.description()),
            mistakes => Err(mistakes),
        }
    }

    fn connect(&mut self, uses: &mut Uses) {
        uses.input(&mut self.switch, Type::Bool);
        if let Some(valve) = connect(uses, &mut self.valve)
            && valve.safe == Some(false)
            && !self.drop_on_abort
        {
            reject_drop(uses, &self.valve, &valve);
        }
        uses.keep_on_stop(&self.valve);
        if let Some(blow_off) = &mut self.blow_off {
            connect_pulsed(uses, blow_off, "would blow for ever");
        }
    }

    fn build(self: Arc<Self>, cell: CellContext, pump: &Control) -> Self::Flow {
        Actuator::new(self.parts(), cell, pump)
    }

    fn start(&self, task: &str, _: &Args, launch: Launch<Self::Flow>) -> Launched {
        Role::Cup.start(task, launch)
    }

    fn simulator(&self, plan: &Plan) -> Option<Box<dyn WiredSimulator>> {
        Some(Box::new(SimulatedActuator::new(&self.parts(), plan)))
    }
}
