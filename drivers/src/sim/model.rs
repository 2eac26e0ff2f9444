//! What a simulated device implements. One model serves the wire and virtual time.

use std::time::Duration;

use uniflow_value::Value;

use crate::{Devices, Exception, Table};

/// A simulated device, seen from the world around it.
pub trait Simulator: Send + 'static {
    /// Lets time pass until `now`, which never goes back. It is called before every other method
    /// and every few milliseconds, so it should be cheap while nothing moves.
    fn advance(&mut self, now: Duration);

    /// The names that [`get`](Self::get) or [`set`](Self::set) know.
    fn names(&self) -> Vec<String>;

    /// The ground truth, such as `position`, whatever the device would report.
    fn get(&self, name: &str) -> Option<Value>;

    /// Sets an input such as `part_width`, or injects a fault such as `alarm` or `power_cycle`.
    /// The error says why not.
    fn set(&mut self, name: &str, value: Value) -> Result<(), String>;
}

/// A simulated Modbus device. Requests reach it framed, checked and meant for its unit.
pub trait ModbusSimulator: Simulator {
    /// Fills `words`, which starts as zeros. A bit is 0 or 1.
    fn read(&mut self, table: Table, address: u16, words: &mut [u16]) -> Result<(), Exception>;

    /// Takes a write of coils or holding registers.
    fn write(&mut self, table: Table, address: u16, words: &[u16]) -> Result<(), Exception>;

    /// How it treats the protocol just now.
    fn quirks(&self) -> Quirks {
        Quirks::STANDARD
    }
}

/// How a simulated device treats the Modbus protocol.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// The functions that it knows. With 23, the write is followed by the read.
    pub functions: &'static [u8],
    /// False if it stays silent where it would refuse.
    pub exceptions: bool,
    /// What it answers to a frame with a bad CRC, if anything.
    pub bad_crc: Option<Exception>,
    /// It acknowledges every write with address 0.
    pub odd_replies: bool,
    /// It hears nothing, as while it boots.
    pub deaf: bool,
}

impl Quirks {
    /// As the standard has it.
    pub const STANDARD: Quirks = Quirks {
        functions: &[1, 2, 3, 4, 5, 6, 15, 16, 23],
        exceptions: true,
        bad_crc: None,
        odd_replies: false,
        deaf: false,
    };
}

/// A simulated device on a serial port of its own.
pub trait SerialSimulator: Simulator {
    /// A host has opened the port.
    fn opened(&mut self) {}

    /// Takes bytes from the host, in any pieces.
    fn receive(&mut self, bytes: &[u8]);

    /// Appends what it has to say by now. Asked after `receive`, and every few milliseconds.
    fn transmit(&mut self, out: &mut Vec<u8>);
}

/// A simulated device that is on no bus, but wired to the signals of those that are.
pub trait WiredSimulator: Simulator {
    /// Follows their outputs and sets their inputs. It is called just before the world acts.
    fn react(&mut self, devices: &mut Devices);
}

/// A simulated device of either protocol.
pub enum Simulation {
    /// It speaks Modbus.
    Modbus(Box<dyn ModbusSimulator>),
    /// It speaks plain bytes.
    Serial(Box<dyn SerialSimulator>),
}

impl Simulation {
    /// Wraps a Modbus device.
    pub fn modbus(device: impl ModbusSimulator) -> Self {
        Simulation::Modbus(Box::new(device))
    }

    /// Wraps a serial device.
    pub fn serial(device: impl SerialSimulator) -> Self {
        Simulation::Serial(Box::new(device))
    }

    /// The device, seen from the world.
    pub fn model(&self) -> &dyn Simulator {
        match self {
            Simulation::Modbus(device) => device.as_ref(),
            Simulation::Serial(device) => device.as_ref(),
        }
    }

    /// The device, to be changed by the world.
    pub fn model_mut(&mut self) -> &mut dyn Simulator {
        match self {
            Simulation::Modbus(device) => device.as_mut(),
            Simulation::Serial(device) => device.as_mut(),
        }
    }
}
