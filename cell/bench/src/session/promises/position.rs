//! While an axis counts as homed, it is where the controller believes.

use uniflow_control::Plan;
use uniflow_drivers::{DeviceId, Devices, SignalRole};
use uniflow_value::Value;

use super::{GRACE, Since, View};
use crate::Failure;
use crate::session::Checked;

/// How far a position may seem to be off, in mm or degrees.
const SLIP: f64 = 0.5;

/// One coordinate of an axis or a stage.
pub(super) struct Position {
    name: String,
    signal: usize,
    homed: usize,
    pub truth: f64,
    /// What the controller believed less what was so, once it was homed.
    offset: Option<f64>,
    wrong: Since,
}

impl Position {
    pub(super) fn all_of(plan: &Plan, flow: usize) -> Vec<Position> {
        let coordinates = plan.flows[flow].coordinates().iter();
        let positions = coordinates.enumerate().filter_map(|(index, coordinate)| {
            Some(Position {
                name: coordinate.name.clone(),
                signal: plan.signal_for(flow, SignalRole::Position(index))?,
                homed: plan.signal_for(flow, SignalRole::Homed)?,
                truth: f64::NAN,
                offset: None,
                wrong: Since::default(),
            })
        });
        positions.collect()
    }

    pub(super) fn sample(&mut self, devices: &Devices, device: DeviceId) {
        let truth = devices.get(device, &self.name);
        self.truth = truth.and_then(|truth| truth.as_f64()).unwrap_or(f64::NAN);
    }

    pub(super) fn forget_offset(&mut self) {
        self.offset = None;
    }

    /// A position can be compared only while its device `is_steady`: at rest, and being read.
    pub(super) fn check(&mut self, is_steady: bool, view: &View) -> Checked {
        let believed = view.signals[self.signal].as_ref().and_then(Value::as_f64);
        let believed = believed.filter(|_| view.signals[self.homed] == Some(Value::Bool(true)));
        let error = believed.map(|believed| believed - self.truth);
        let at_rest = error.filter(|_| is_steady);
        self.offset = error.and(self.offset);
        // What is steady at first is the offset: a stage that is homed by hand may have one.
        let is_off = at_rest.is_some_and(|error| (error - self.offset.unwrap_or(0.0)).abs() > SLIP);
        if at_rest.is_some() && !is_off {
            self.offset.get_or_insert(0.0);
        }
        if !self.wrong.outlasts(GRACE, is_off, view.now) {
            return Ok(());
        }
        if self.offset.is_none() {
            self.offset = at_rest;
            return Ok(());
        }
        let (name, believed) = (
            &view.plan().signals[self.signal].name,
            believed.unwrap_or_default(),
        );
        let seen = format!(
            "`{name}` is {:.2}, and believed to be {believed:.2}",
            self.truth
        );
        Err(Failure::new(
            "an axis that has lost its position is not homed",
            seen,
        ))
    }
}
