//! A simulated cylinder, gripper or cup, and the part at its fingers.

use std::time::Duration;

use uniflow_drivers::settable::{flag, number, unknown};
use uniflow_drivers::{Devices, Simulator, WiredSimulator};
use uniflow_value::Value;

use super::actuator::Parts;
use super::{REST, Role, WORK};
use uniflow_control::{Contact, Input, Plan, Wire};

/// The share of its travel time that a stroke takes, since that setting is an upper bound.
const PACE: f64 = 0.8;
/// How far along its stroke a gripper meets a part of any width.
const CONTACT: f64 = 0.6;
/// With no world to say otherwise, there is always a part this wide to grip. In mm.
const USUAL_PART: f64 = 20.0;

pub(super) struct SimulatedActuator {
    role: Role,
    travel: [Duration; 2],
    valves: [Option<Wire>; 2],
    blow_off: Wire,
    ends: [Contact; 2],
    part_sensor: Contact,
    now: Duration,
    is_wired_up: bool,
    /// With both valves off, or both on, it stands still.
    asked: Option<usize>,
    /// From 0 at rest to 1 at work.
    position: f64,
    part_width: f64,
    holding: bool,
    blowing: bool,
    /// Outputs that oppose each other have been on together.
    conflict: bool,
    stall: bool,
    stuck_sensor: bool,
}

impl SimulatedActuator {
    pub(super) fn new(parts: &Parts, plan: &Plan) -> Self {
        let contact = |sensor: &Option<Input>| {
            sensor
                .as_ref()
                .map(|sensor| sensor.contact(plan))
                .unwrap_or_default()
        };
        SimulatedActuator {
            role: parts.role,
            travel: parts.travel,
            valves: parts
                .valves
                .each_ref()
                .map(|valve| valve.as_ref().map(|valve| valve.wire(plan))),
            blow_off: parts
                .blow_off
                .as_ref()
                .map(|output| output.wire(plan))
                .unwrap_or_default(),
            ends: match parts.role {
                Role::Cup => Default::default(),
                _ => parts.ends.each_ref().map(contact),
            },
            part_sensor: contact(&parts.holding),
            now: Duration::ZERO,
            is_wired_up: false,
            asked: None,
            position: 0.0,
            part_width: USUAL_PART,
            holding: false,
            blowing: false,
            conflict: false,
            stall: false,
            stuck_sensor: false,
        }
    }

    fn is_at(&self, side: usize) -> bool {
        self.position == side as f64
    }

    /// The side that it is moving to.
    fn heading(&self) -> Option<usize> {
        let is_blocked = |side: usize| self.stall || (side == WORK && self.holding);
        self.asked
            .filter(|side| !self.is_at(*side) && !is_blocked(*side))
    }

    /// A made-up gap between the fingers, which is the part's width while they hold it.
    fn opening(&self) -> f64 {
        let width = if self.part_width > 0.0 {
            self.part_width
        } else {
            USUAL_PART
        };
        match self.role {
            Role::Fingers { inside: true } => width * self.position / CONTACT,
            Role::Fingers { inside: false } => width * (1.0 - self.position) / (1.0 - CONTACT),
            _ => width * (1.0 - self.position),
        }
    }

    fn settle_grip(&mut self) {
        let has_part = self.part_width > 0.0;
        match self.role {
            Role::Cup => self.holding = has_part && self.is_at(WORK) && !self.blowing,
            _ => self.holding &= has_part,
        }
    }
}

impl Simulator for SimulatedActuator {
    fn advance(&mut self, now: Duration) {
        let elapsed = now - std::mem::replace(&mut self.now, now);
        let Some(side) = self.heading().filter(|_| !elapsed.is_zero()) else {
            return;
        };
        let (from, step) = (
            self.position,
            elapsed.div_duration_f64(self.travel[side]) / PACE,
        );
        let to = (from + if side == WORK { step } else { -step }).clamp(0.0, 1.0);
        let can_grip = matches!(self.role, Role::Fingers { .. }) && self.part_width > 0.0;
        self.holding = can_grip && side == WORK && (from..=to).contains(&CONTACT);
        self.position = if self.holding { CONTACT } else { to };
    }

    fn names(&self) -> Vec<String> {
        let own: &[&str] = match self.role {
            Role::Cylinder => &["extended", "retracted", "position"],
            Role::Fingers { .. } => &["holding", "opening", "part_width"],
            Role::Cup => &["holding", "opening", "part_width", "blowing"],
        };
        let shared = ["moving", "conflict", "stall", "stuck_sensor"];
        own.iter()
            .chain(&shared)
            .map(|name| name.to_string())
            .collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        let grips = self.role != Role::Cylinder;
        Some(match name {
            "extended" if !grips => self.is_at(WORK).into(),
            "retracted" if !grips => self.is_at(REST).into(),
            "position" if !grips => self.position.into(),
            "holding" if grips => self.holding.into(),
            "opening" if grips => self.opening().into(),
            "part_width" if grips => self.part_width.into(),
            "blowing" if self.role == Role::Cup => self.blowing.into(),
            "moving" => self.heading().is_some().into(),
            "conflict" => self.conflict.into(),
            "stall" => self.stall.into(),
            "stuck_sensor" => self.stuck_sensor.into(),
            _ => return None,
        })
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        match name {
            "part_width" if self.role != Role::Cylinder => {
                self.part_width = number(name, &value)?.max(0.0)
            }
            "stall" => self.stall = flag(name, &value)?,
            "stuck_sensor" => self.stuck_sensor = flag(name, &value)?,
            _ => return Err(unknown(name, &self.names())),
        }
        self.settle_grip();
        Ok(())
    }
}

impl WiredSimulator for SimulatedActuator {
    fn react(&mut self, devices: &mut Devices) {
        let [rest, work] = self
            .valves
            .each_ref()
            .map(|valve| valve.as_ref().map(|valve| valve.is_on(devices)));
        self.asked = super::side_asked(rest, work);
        self.blowing = self.blow_off.is_on(devices);
        self.conflict |= work == Some(true) && (rest == Some(true) || self.blowing);
        let is_first = !std::mem::replace(&mut self.is_wired_up, true);
        if is_first {
            self.position = self.asked.unwrap_or(REST) as f64;
        }
        self.settle_grip();
        if is_first || !self.stuck_sensor {
            for side in [REST, WORK] {
                let on = self.is_at(side);
                self.ends[side].show(devices, on);
            }
            self.part_sensor.show(devices, self.holding);
        }
    }
}
