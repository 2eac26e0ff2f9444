//! A simulated Robotiq gripper, and the part between its fingers.

use std::time::Duration;

use uniflow_value::Value;

use super::registers::*;
use super::{Robotiq2fConfig, Side};
use crate::motion::{Switches, alarm_code, flag, number, unknown};
use crate::{Exception, ModbusSimulator, Quirks, Simulator, Table};

const BOOT: Duration = Duration::from_secs(1);
const WATCHDOG: Duration = Duration::from_secs(1);
/// How long the quirks `late_start` and `slow_reset` delay an order.
const LATE: Duration = Duration::from_millis(100);

const SWITCHES: [&str; 3] = ["stall", "late_start", "slow_reset"];
/// The fingers are jammed, and the gripper does not notice.
const STALL: usize = 0;
const LATE_START: usize = 1;
const SLOW_RESET: usize = 2;

pub(super) struct SimulatedRobotiq {
    config: Robotiq2fConfig,
    switches: Switches<3>,
    now: Duration,
    opening: f64,
    part_width: f64,
    holding: bool,
    boots_until: Duration,
    memory: Memory,
}

/// What a power cycle forgets.
#[derive(Default)]
struct Memory {
    /// As last written, and as last acted on.
    written: Order,
    order: Order,
    /// When a delayed order will be acted on.
    due: Option<Duration>,
    activation: Activation,
    /// Activation opens, closes and opens. These are the strokes still to come.
    strokes: u8,
    fingers: Fingers,
    fault: u8,
    heard_at: Duration,
}

impl SimulatedRobotiq {
    pub(super) fn new(config: Robotiq2fConfig) -> Self {
        SimulatedRobotiq {
            config,
            switches: Switches::new(SWITCHES),
            now: Duration::ZERO,
            opening: config.stroke(),
            part_width: 0.0,
            holding: false,
            boots_until: Duration::ZERO,
            memory: Memory::default(),
        }
    }

    fn act(&mut self) {
        let memory = &mut self.memory;
        let (before, order) = (memory.order, memory.written);
        memory.order = order;
        if order.activate != before.activate && memory.fault != TOO_HOT {
            memory.fault = 0;
        }
        if !order.activate {
            memory.activation = Activation::Reset;
        } else if !before.activate {
            (memory.activation, memory.strokes) = (Activation::Running, 3);
        }
        if (order.go, order.target) != (before.go, before.target) {
            memory.fingers = Fingers::Moving;
        }
    }

    /// Where the fingers are heading, and how fast.
    fn aim(&self) -> Option<(f64, f64)> {
        let Memory { order, fingers, .. } = self.memory;
        let [slowest, fastest] = self.config.speeds();
        let regrips = fingers == self.config.gripping_contact() && !self.holding && order.force > 0;
        match self.memory.activation {
            _ if self.memory.fault != 0 || self.switches[STALL] => None,
            Activation::Running => {
                let open = f64::from(self.memory.strokes % 2);
                Some((self.config.stroke() * open, fastest))
            }
            Activation::Done if order.go && (fingers == Fingers::Moving || regrips) => {
                let speed = slowest + (fastest - slowest) * f64::from(order.speed) / 255.0;
                Some((self.config.opening(order.target), speed))
            }
            _ => None,
        }
    }

    fn travel(&mut self, target: f64, most: f64) {
        let (from, width) = (self.opening, self.part_width);
        let arrives = (target - from).abs() <= most;
        let to = match arrives {
            true => target,
            false => from + most.copysign(target - from),
        };
        let meets_part = match self.config.grip {
            Side::Outside => to < width && width <= from,
            Side::Inside => from <= width && width < to,
        };
        let memory = &mut self.memory;
        self.holding = meets_part && width > 0.0 && memory.activation == Activation::Done;
        self.opening = if self.holding { width } else { to };
        if self.holding {
            memory.fingers = self.config.gripping_contact();
        } else if arrives && memory.activation == Activation::Done {
            memory.fingers = Fingers::AtTarget;
        } else if arrives {
            memory.strokes -= 1;
            if memory.strokes == 0 {
                memory.activation = Activation::Done;
            }
        }
    }

    fn status(&self) -> Status {
        let memory = &self.memory;
        let Order { activate, go, .. } = memory.order;
        let fault = match memory.activation {
            _ if memory.fault != 0 => memory.fault,
            _ if self.now >= memory.heard_at + WATCHDOG => NO_TRAFFIC,
            Activation::Reset if go => 0x07,
            Activation::Running if go => 0x05,
            _ => 0,
        };
        Status {
            activate,
            go,
            target: memory.written.target,
            activation: memory.activation,
            fingers: if go { memory.fingers } else { Fingers::Moving },
            fault,
            position: self.config.count(self.opening),
            current: if self.aim().is_some() { 16 } else { 0 },
        }
    }

    fn set_alarm(&mut self, code: Option<u8>) {
        match code {
            Some(code) => self.memory.fault = code,
            None if needs_activation(self.memory.fault) => {}
            None => self.memory.fault = 0,
        }
    }
}

/// The part of a three-word block that a request names.
fn block(address: u16, count: usize, start: u16) -> Option<std::ops::Range<usize>> {
    let first = usize::from(address.checked_sub(start)?);
    (first + count <= 3).then_some(first..first + count)
}

impl Simulator for SimulatedRobotiq {
    fn advance(&mut self, now: Duration) {
        let elapsed = now - std::mem::replace(&mut self.now, now);
        if let Some((target, speed)) = self.aim().filter(|_| !elapsed.is_zero()) {
            self.travel(target, speed * elapsed.as_secs_f64());
        }
        if self.memory.due.take_if(|due| now >= *due).is_some() {
            self.act();
        }
    }

    fn names(&self) -> Vec<String> {
        self.switches.names_after(&[
            "opening",
            "holding",
            "moving",
            "part_width",
            "alarm",
            "power_cycle",
        ])
    }

    fn get(&self, name: &str) -> Option<Value> {
        Some(match name {
            "opening" => self.opening.into(),
            "holding" => self.holding.into(),
            "moving" => self.aim().is_some().into(),
            "part_width" => self.part_width.into(),
            "alarm" => (self.memory.fault != 0).into(),
            "power_cycle" => (self.now < self.boots_until).into(),
            _ => return self.switches.get(name),
        })
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        match name {
            "opening" => self.opening = number(name, &value)?.clamp(0.0, self.config.stroke()),
            "part_width" => self.part_width = number(name, &value)?.max(0.0),
            "alarm" => self.set_alarm(alarm_code(&value, OVERCURRENT)?),
            "power_cycle" => {
                if flag(name, &value)? {
                    self.memory = Memory::default();
                    self.boots_until = self.now + BOOT;
                }
            }
            _ => {
                let result = self.switches.set(name, &value);
                return result.unwrap_or_else(|| Err(unknown(name, &self.names())));
            }
        }
        self.holding &= self.opening == self.part_width;
        Ok(())
    }
}

impl ModbusSimulator for SimulatedRobotiq {
    fn read(&mut self, _: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        let status = block(address, words.len(), STATUS).map(|at| (self.status().words(), at));
        let order = || {
            Some((
                self.memory.written.words(),
                block(address, words.len(), COMMAND)?,
            ))
        };
        let (all, range) = status.or_else(order).ok_or(Exception::ADDRESS)?;
        words.copy_from_slice(&all[range]);
        self.memory.heard_at = self.now;
        Ok(())
    }

    fn write(&mut self, _: Table, address: u16, words: &[u16]) -> Result<(), Exception> {
        let mut all = self.memory.written.words();
        all[block(address, words.len(), COMMAND).ok_or(Exception::ADDRESS)?].copy_from_slice(words);
        let order = Order::from_words(all);
        let late = match order.activate {
            true => order.go && self.switches[LATE_START],
            false => self.switches[SLOW_RESET],
        };
        self.memory.written = order;
        self.memory.heard_at = self.now;
        self.memory.due = late.then_some(self.now + LATE);
        if !late {
            self.act();
        }
        Ok(())
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            functions: &[3, 4, 6, 16, 23],
            exceptions: false,
            deaf: self.now < self.boots_until,
            ..Quirks::STANDARD
        }
    }
}
