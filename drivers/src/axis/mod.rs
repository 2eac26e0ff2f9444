//! One axis, whoever made its drive: the tasks, the homed flag and the PLCopen state.
//! A vendor's folder adds a [`Drive`], which knows the registers.

mod carriage;
mod settings;
mod state;

use std::time::Duration;

use uniflow_value::{Args, Fault, code};

pub(crate) use carriage::Carriage;
pub(crate) use settings::{Settings, axis_config};
pub(crate) use state::{Axis, Status};

use self::state::State;
use crate::motion::{allowance, argument, homed, require};
use crate::{Driver, Modbus};

/// How often a trigger is sent in all, if each time the drive is seen not to have acted on it.
pub(crate) const TRIGGER_TRIES: usize = 3;

/// A drive that has shown no motion for this long is neither about to start nor settling.
pub(crate) const QUIET: Duration = Duration::from_millis(300);

/// A move in the drive's pulses, with its rates in the axis's own unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) target: i32,
    pub(crate) speed: f64,
    pub(crate) acceleration: f64,
}

/// A vendor's drive. Each procedure returns once a scan has shown its effect.
pub(crate) trait Drive: 'static {
    /// Reads what does not change while the drive is powered.
    async fn connect(&self, bus: &Modbus) -> Result<(), Fault>;
    async fn read(&self, bus: &Modbus) -> Result<Status, Fault>;
    fn alarm_words(&self, code: u16) -> String;
    /// Powers the motor without running an old target.
    async fn enable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    /// Releases a motor that is at rest.
    async fn disable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    async fn home(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    async fn move_to(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault>;
    /// Comes to rest and clears the target.
    async fn stop(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    /// Asks the drive to clear its alarm, without running an old target.
    async fn reset(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
}

/// The driver of an axis with the drive `D`.
pub struct AxisDriver<D> {
    axis: Axis,
    drive: D,
}

impl<D> AxisDriver<D> {
    pub(crate) fn new(settings: Settings, drive: D) -> Self {
        AxisDriver {
            axis: Axis::new(settings),
            drive,
        }
    }

    fn order(&self, args: &Args) -> Move {
        let settings = &self.axis.settings;
        let here = self.axis.status().pulses;
        Move {
            target: argument(args, "position").map_or(here, |to| settings.pulses(to)),
            speed: argument(args, "speed").unwrap_or(settings.speed.usual),
            acceleration: argument(args, "acceleration").unwrap_or(settings.acceleration.usual),
        }
    }
}

impl<D: Drive> Driver for AxisDriver<D> {
    type Bus = Modbus;

    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        self.drive.connect(bus).await
    }

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        let began = bus.now();
        let status = self.drive.read(bus).await?;
        let words = |code| self.drive.alarm_words(code);
        self.axis.sampled(bus, status, began, words);
        Ok(())
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        let AxisDriver { axis, drive } = self;
        let mut results = Args::new();
        if matches!(name, "home" | "move_to") {
            axis.ready()?;
            // A drive ignores a trigger while it runs, as it may for an earlier controller.
            if axis.status().moving {
                self.stop(bus).await?;
            }
        }
        match name {
            "enable" => drive.enable(axis, bus).await?,
            "disable" => {
                self.stop(bus).await?;
                drive.disable(axis, bus).await?;
            }
            "home" => {
                axis.set_homed(false);
                let _state = axis.enter(bus, State::Homing);
                drive.home(axis, bus).await?;
                axis.set_homed(true);
            }
            "move_to" => {
                require(axis.is_homed(), homed)?;
                let _state = axis.enter(bus, State::DiscreteMotion);
                drive.move_to(axis, bus, self.order(args)).await?;
                results.insert("position".into(), axis.position().into());
            }
            "reset" if axis.status().alarm.is_none() => {}
            "reset" => {
                drive.reset(axis, bus).await?;
                axis.alarm_cleared(bus).await?;
            }
            _ => return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`"))),
        }
        axis.publish(bus);
        Ok(results)
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        let settings = &self.axis.settings;
        match name {
            "move_to" => {
                let order = self.order(args);
                let distance = self.axis.distance(order.target, self.axis.status().pulses);
                let ramps = (order.speed / order.acceleration)
                    .min(2.0 * (distance / order.acceleration).sqrt());
                allowance(distance / order.speed + ramps)
            }
            "home" => {
                let [low, high] = settings.limits;
                let travel = high.max(settings.home) - low.min(settings.home);
                // The drive then leaves the switch and finds it again slowly.
                allowance(travel / settings.homing_speed + 5.0)
            }
            _ => self.stop_deadline() + Duration::from_secs(5),
        }
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        {
            let _state = self.axis.enter(bus, State::Stopping);
            self.drive.stop(&self.axis, bus).await?;
        }
        self.axis.publish(bus);
        Ok(())
    }

    fn lost(&self) {
        self.axis.forget();
    }
}
