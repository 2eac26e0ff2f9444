//! The drive's registers, in front of a carriage.

use std::time::Duration;

use uniflow_drivers::axis::{Carriage, Settings};
use uniflow_drivers::{Exception, ModbusSimulator, Quirks, Simulator, Table, settable};
use uniflow_value::Value;

use super::{COMMAND, DISABLE, ENABLE, FORGET, HOME, MOVE, ORDER, RESET, STOP};

const OVERVOLTAGE: u16 = 1;

pub struct SimulatedStepper {
    motor: Carriage,
    /// The target, speed and acceleration of a move that is under way, or that an alarm has cut short.
    unfinished: Option<(i32, f64, f64)>,
}

impl SimulatedStepper {
    pub fn new(settings: Settings) -> Self {
        SimulatedStepper {
            motor: Carriage::new(settings, OVERVOLTAGE),
            unfinished: None,
        }
    }

    fn go_on(&mut self) {
        if let Some((target, speed, acceleration)) = self.unfinished {
            self.motor.go(target, speed, acceleration);
        }
    }
}

impl Simulator for SimulatedStepper {
    fn advance(&mut self, now: Duration) {
        let motor = &mut self.motor;
        motor.advance(now);
        if motor.booting() || motor.enabled && !motor.running() {
            self.unfinished = None;
        }
    }

    fn names(&self) -> Vec<String> {
        self.motor.names()
    }

    fn get(&self, name: &str) -> Option<Value> {
        self.motor.get(name)
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        let result = self.motor.set(name, &value);
        result.unwrap_or_else(|| Err(settable::unknown(name, &self.names())))
    }
}

impl ModbusSimulator for SimulatedStepper {
    fn read(&mut self, _: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        let (motor, start) = (&self.motor, usize::from(address));
        let registers = [
            motor.enabled as u16 | (motor.running() as u16) << 1 | (motor.limited as u16) << 2,
            motor.alarm.unwrap_or(0),
            (motor.pulses() >> 16) as u16,
            motor.pulses() as u16,
        ];
        let asked = registers.get(start..start + words.len());
        words.copy_from_slice(asked.ok_or(Exception::ADDRESS)?);
        Ok(())
    }

    fn write(&mut self, _: Table, address: u16, words: &[u16]) -> Result<(), Exception> {
        let motor = &mut self.motor;
        let number = |at: usize| i32::from(words[at]) << 16 | i32::from(words[at + 1]);
        match (address, words) {
            (ORDER, [_, _, _, _, _, _, HOME]) if motor.enabled => {
                self.unfinished = None;
                motor.home(number(2).into(), number(4).into());
            }
            (ORDER, [_, _, _, _, _, _, MOVE]) if motor.enabled => {
                let target = motor.pulses().wrapping_add(number(0));
                self.unfinished = Some((target, number(2).into(), number(4).into()));
                self.go_on();
            }
            (COMMAND, [ENABLE]) if motor.enabled || motor.alarm.is_some() => {}
            (COMMAND, [ENABLE]) => {
                motor.enabled = true;
                self.go_on();
            }
            (COMMAND, [DISABLE]) => motor.release(),
            (COMMAND, [STOP]) => motor.brake(4.0),
            (COMMAND, [RESET]) => motor.alarm = None,
            (COMMAND, [FORGET]) => self.unfinished = None,
            _ => return Err(Exception::VALUE),
        }
        Ok(())
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            deaf: self.motor.booting(),
            ..Quirks::STANDARD
        }
    }
}
