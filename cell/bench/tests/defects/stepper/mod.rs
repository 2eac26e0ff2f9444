//! A made-up stepper drive. The setting `flaw` plants one mistake in its driver, and the simulator
//! is the same whatever that says.
//!
//! | Register | Content |
//! |---|---|
//! | 0 | Status: bit 0 enabled, 1 running, 2 stopped by a limit switch |
//! | 1 | Alarm code, or 0 |
//! | 2, 3 | Position in pulses, high word first |
//! | 10 to 15 | Distance, speed and acceleration in pulses, two words each |
//! | 16 | Command |
//!
//! A move is by a distance, from where the motor is when the command arrives. The drive keeps a
//! move that an alarm has cut short, and finishes it at the next `ENABLE` unless told to `FORGET`.

mod driver;
mod simulator;

use uniflow_drivers::axis::{self, axis_config};
use uniflow_drivers::{ConfigError, Description, DeviceConfig, Simulation, Traits};

use self::driver::Stepper;
use self::simulator::SimulatedStepper;

const STATUS: u16 = 0;
const ORDER: u16 = 10;
const COMMAND: u16 = 16;

const ENABLE: u16 = 1;
const DISABLE: u16 = 2;
const HOME: u16 = 3;
const MOVE: u16 = 4;
const STOP: u16 = 5;
const RESET: u16 = 6;
const FORGET: u16 = 7;

/// A mistake that a driver's author could make.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    None,
    /// It asks to be paused in a hold, and does nothing in `pause`.
    HoldDoesNotStop,
    /// It takes homing for something that cannot be interrupted, and reports the stop as done.
    StopSkipsHoming,
    /// It starts a move with a write that the link may repeat.
    ResendsTrigger,
    /// It believes the status a fixed time after it began to send a move.
    TrustsOldStatus,
    /// It vouches for the count once the drive has homed, as if the encoder were absolute.
    StaysHomed,
    /// It does not look at the alarm code.
    IgnoresAlarm,
    /// It powers the motor without having the drive forget an unfinished move.
    KeepsOldTarget,
    /// Its deadlines are a thousand times too long, as when milliseconds are taken for seconds.
    DeadlineInWrongUnit,
    /// It takes a move that a limit switch has ended for complete.
    LimitIsArrival,
}

axis_config! {
    /// An axis with the made-up drive.
    pub struct StepperConfig {
        /// The mistake in its driver.
        pub flaw: Flaw,
    }
}

impl DeviceConfig for StepperConfig {
    const DRIVER: &'static str = "stepper";
    const TRAITS: Traits = axis::TRAITS;
    type Driver = Stepper;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        self.axis().describe()
    }

    fn driver(&self) -> Stepper {
        Stepper::new(self.axis(), self.flaw)
    }

    fn simulator(&self) -> Simulation {
        Simulation::modbus(SimulatedStepper::new(self.axis()))
    }
}
