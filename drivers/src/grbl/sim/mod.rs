//! A simulated GRBL 1.1 controller and its stage, as the world around it sees them.

mod firmware;
mod planner;

use std::time::Duration;

use uniflow_value::Value;

use self::firmware::Firmware;
use super::message::HARD_LIMIT;
use super::{AXIS_NAMES, GrblConfig, Homing};
use crate::motion::{Switches, alarm_code, flag, number, unknown};
use crate::{SerialSimulator, Simulator};

const SWITCHES: [&str; 13] = [
    "stall",
    "limit_switch",
    "door",
    "homing_fails",
    "no_reset_on_open",
    "reports_inches",
    "reports_work_position",
    "releases_motors",
    "grblhal",
    "stock_codes",
    "has_parking",
    "ignores_door_command",
    "skips_empty_dwell",
];
/// Motion makes no progress.
const STALL: usize = 0;
/// A limit switch is pressed, and trips as soon as anything moves.
const LIMIT_SWITCH: usize = 1;
const DOOR: usize = 2;
const HOMING_FAILS: usize = 3;
const NO_RESET_ON_OPEN: usize = 4;
const REPORTS_INCHES: usize = 5;
const REPORTS_WORK_POSITION: usize = 6;
const RELEASES_MOTORS: usize = 7;
/// It is a grblHAL that cannot be unlocked until it is homed.
const GRBLHAL: usize = 8;
/// It lacks what `more_codes` lists.
const STOCK_CODES: usize = 9;
/// It lists parking among its build options.
const HAS_PARKING: usize = 10;
const IGNORES_DOOR_COMMAND: usize = 11;
/// It answers a dwell of no time at once, as FluidNC does.
const SKIPS_EMPTY_DWELL: usize = 12;

const OFFSET_NAMES: [&str; 3] = ["work_offset_x", "work_offset_y", "work_offset_z"];

pub(super) struct SimulatedGrbl(Firmware);

impl SimulatedGrbl {
    pub(super) fn new(config: &GrblConfig) -> Self {
        let mut home = [0.0; 3];
        for (index, axis) in config.axes() {
            home[index] = axis.home();
        }
        let homes = config.homing == Homing::Switches;
        let switches = Switches::new(SWITCHES);
        let mut firmware = Firmware::new(home, homes, config.speed().max, switches);
        firmware.more_words = config.more_words();
        SimulatedGrbl(firmware)
    }
}

fn axis_of(names: [&str; 3], name: &str) -> Option<usize> {
    names.iter().position(|known| *known == name)
}

impl Simulator for SimulatedGrbl {
    fn advance(&mut self, now: Duration) {
        self.0.advance(now);
    }

    fn names(&self) -> Vec<String> {
        let own = ["moving", "alarm", "power_cycle"];
        let names = [
            &AXIS_NAMES[..],
            &own,
            &["spindle", "coolant"],
            &OFFSET_NAMES,
        ];
        self.0.switches.names_after(&names.concat())
    }

    fn get(&self, name: &str) -> Option<Value> {
        let firmware = &self.0;
        if let Some(axis) = axis_of(AXIS_NAMES, name) {
            return Some((firmware.origin[axis] + firmware.planner.position[axis]).into());
        }
        match name {
            "moving" => Some((firmware.planner.moving() && !firmware.switches[STALL]).into()),
            "spindle" => Some(firmware.accessories().spindle.into()),
            "coolant" => Some(firmware.accessories().coolant.into()),
            "alarm" => Some(firmware.alarmed.into()),
            "power_cycle" => Some(firmware.booting().into()),
            _ => firmware.switches.get(name).or_else(|| {
                Some(firmware.planner.gcode.systems[0][axis_of(OFFSET_NAMES, name)?].into())
            }),
        }
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        let firmware = &mut self.0;
        if let Some(axis) = axis_of(AXIS_NAMES, name) {
            // The motors have no encoders, so GRBL does not notice.
            firmware.origin[axis] = number(name, &value)? - firmware.planner.position[axis];
        } else if let Some(axis) = axis_of(OFFSET_NAMES, name) {
            firmware.planner.gcode.systems[0][axis] = number(name, &value)?;
        } else if name == "alarm" {
            if let Some(code) = alarm_code(&value, HARD_LIMIT)? {
                firmware.raise(code);
            }
        } else if name == "power_cycle" {
            if flag(name, &value)? {
                firmware.power_up();
            }
        } else {
            let result = firmware.switches.set(name, &value);
            return result.unwrap_or_else(|| Err(unknown(name, &self.names())));
        }
        Ok(())
    }
}

impl SerialSimulator for SimulatedGrbl {
    fn opened(&mut self) {
        if !self.0.switches[NO_RESET_ON_OPEN] {
            self.0.power_up();
        }
        self.0.output.clear();
    }

    fn receive(&mut self, bytes: &[u8]) {
        self.0.receive(bytes);
    }

    fn transmit(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.0.output);
    }
}
