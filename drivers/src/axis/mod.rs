//! The kit for an axis on Modbus, whoever made its drive.
//!
//! The kit has the settings ([`axis_config!`]), the tasks and signals, the homed flag, the PLCopen
//! state and the mechanics of a simulator ([`Carriage`]). You add a [`Drive`], which knows the
//! registers, and [`AxisDriver`] makes a driver of it.

mod carriage;
mod homing;
mod offer;
mod settings;
mod state;
mod triggers;
mod turns;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use uniflow_value::{Args, Fault, code};

pub use carriage::Carriage;
pub use settings::{AxisConfig, Ratio, Settings};
pub use state::{Axis, Status};
pub use triggers::End;

pub use crate::axis_config;
pub use crate::motion::{Checks, Rate, device_fault, need, no_fault};

use self::state::State;
use self::turns::Journey;
use crate::motion::{allowance, argument, homed, require, unhomed};
use crate::{Angle, Driver, Effect, Modbus, Modulo, OnHold};

/// What the link must know about an axis. A slower scan could miss a whole restart of the drive, and so leave it homed.
pub const TRAITS: crate::Traits = crate::Traits {
    slowest_scan: Duration::from_millis(200),
    ..crate::Traits::PLAIN
};

/// How often a trigger is sent in all, if each time the drive is seen not to have acted on it.
pub const TRIGGER_TRIES: usize = 3;

/// A drive that has shown no motion for this long is neither about to start nor settling.
pub const QUIET: Duration = Duration::from_millis(300);

/// A move in the drive's pulses, with its rates in the axis's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The count at which it is to end.
    pub target: i32,
    /// In millimetres or degrees per second.
    pub speed: f64,
    /// In millimetres or degrees per second squared.
    pub acceleration: f64,
}

impl Move {
    /// How many seconds it takes for this distance, with its ramps.
    fn seconds(self, distance: f64) -> f64 {
        let top = self.speed.min((distance * self.acceleration).sqrt());
        match top > 0.0 {
            true => distance / top + top / self.acceleration,
            false => 0.0,
        }
    }
}

/// A vendor's drive. Each procedure returns once a scan has shown its effect.
#[allow(async_fn_in_trait, unused_variables)]
pub trait Drive: 'static {
    /// Reads what does not change while the drive is powered.
    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        Ok(())
    }
    /// Reads the status, and then the position, so that the position is no older than the status.
    async fn read(&self, bus: &Modbus) -> Result<Status, Fault>;
    /// What an alarm code means.
    fn alarm_words(&self, code: u16) -> String {
        format!("drive alarm {code:#06x}")
    }
    /// Powers the motor without running an old target.
    async fn enable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    /// Releases a motor that is at rest.
    async fn disable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    /// Runs the drive's homing at `speed`, after which its count is zero.
    async fn home(&self, axis: &Axis, bus: &Modbus, speed: f64) -> Result<(), Fault>;
    /// Whether its homing is known to travel to a switch, and not just to set the count to zero.
    async fn homes_by_search(&self, bus: &Modbus) -> Result<bool, Fault> {
        Ok(true)
    }
    /// For a drive with an absolute encoder: whether its latest status vouches for its count. The
    /// axis is then homed from when it connects.
    fn absolute_position_is_valid(&self) -> Option<bool> {
        None
    }
    /// How far the axis must move after homing, to leave a limit switch on which that has ended.
    fn pull_off(&self) -> f64 {
        0.0
    }
    /// The move as the drive will make it, if it rounds the rates. This tells when it will end.
    fn rounded(&self, axis: &Axis, order: Move) -> Move {
        order
    }
    /// Moves, and returns once it rests at the target.
    async fn move_to(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault>;
    /// For `modulo`: tells a drive at rest to count from zero where it stands, and moves nothing.
    /// The kit waits for the count to show it, and repeats this if it does not.
    async fn zero_count(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        Err(device_fault(
            "the drive's count is nearly full, and only homing sets it to zero; run `home`",
        ))
    }
    /// Comes to rest and clears the target.
    async fn stop(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
    /// Clears the drive's alarm, without running an old target.
    async fn reset(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault>;
}

/// The driver of an axis with the drive `D`.
pub struct AxisDriver<D> {
    axis: Axis,
    drive: D,
    /// A `creep` is held.
    paused: Cell<bool>,
}

impl<D> AxisDriver<D> {
    /// `settings` must have passed [`Settings::check`].
    pub fn new(settings: Settings, drive: D) -> Self {
        AxisDriver {
            axis: Axis::new(settings),
            drive,
            paused: Cell::new(false),
        }
    }

    /// The target of a `move_to` on a modulo axis.
    fn target_angle(&self, args: &Args) -> Option<(Modulo, Angle)> {
        let modulo = self.axis.settings.modulo?;
        Some((modulo, modulo.target(self.axis.set_angle(modulo), args)?))
    }

    fn journey(&self, args: &Args) -> Journey {
        let (axis, settings) = (&self.axis, &self.axis.settings);
        let mut journey = Journey {
            total: match (self.target_angle(args), argument(args, "position")) {
                (Some((modulo, angle)), _) => axis.total_at(modulo, angle),
                (None, Some(position)) => settings.pulses(position).into(),
                (None, None) => axis.total(),
            },
            speed: argument(args, "speed").unwrap_or(settings.speed.usual),
            acceleration: argument(args, "acceleration").unwrap_or(settings.acceleration.usual),
        };
        if let Some(distance) = argument(args, "distance") {
            journey.total += (distance * settings.scale()).round() as i64;
            journey.speed = journey.speed.min(settings.homing_speed);
        }
        journey
    }

    /// A hold pauses this task instead of restarting it, which would cover the distance again.
    async fn creep(&self, bus: &Modbus, args: &Args) -> Result<(), Fault>
    where
        D: Drive,
    {
        let AxisDriver {
            axis,
            drive,
            paused,
        } = self;
        require(!axis.is_homed(), unhomed)?;
        axis.begin_move();
        let journey = self.journey(args);
        loop {
            bus.until(|| !paused.get()).await;
            let _state = axis.enter(bus, State::DiscreteMotion);
            axis.may_go_on()?;
            let mut moving = pin!(journey.make(axis, drive, bus));
            let unless_paused = poll_fn(|cx| match paused.get() {
                true => Poll::Ready(None),
                false => moving.as_mut().poll(cx).map(Some),
            });
            if let Some(result) = unless_paused.await {
                return result;
            }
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
        if let Some(is_valid) = self.drive.absolute_position_is_valid() {
            self.axis.vouch(is_valid);
        }
        let words = |code| self.drive.alarm_words(code);
        self.axis.sampled(bus, status, began, words);
        Ok(())
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        let AxisDriver { axis, drive, .. } = self;
        self.paused.set(false);
        let mut results = Args::new();
        if matches!(name, "home" | "move_to" | "creep") {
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
            "home" => homing::home(axis, drive, bus).await?,
            "move_to" => {
                require(axis.is_homed(), homed)?;
                axis.begin_move();
                let _state = axis.enter(bus, State::DiscreteMotion);
                let journey = self.journey(args);
                if let Some((_, angle)) = self.target_angle(args) {
                    axis.aim_at(angle);
                }
                journey.make(axis, drive, bus).await?;
                results.insert("position".into(), axis.position().into());
            }
            "creep" => self.creep(bus, args).await?,
            "reset" if axis.status().alarm.is_none() => {}
            "reset" => drive.reset(axis, bus).await?,
            _ => return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`"))),
        }
        axis.publish(bus);
        Ok(results)
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        let settings = &self.axis.settings;
        match name {
            "move_to" | "creep" => {
                let journey = self.journey(args);
                let distance = journey.total.abs_diff(self.axis.total()) as f64 / settings.scale();
                let ramps = (journey.speed / journey.acceleration)
                    .min(2.0 * (distance / journey.acceleration).sqrt());
                let rests = journey.zeroings(&self.axis) as f64 * (ramps + 3.0);
                allowance(distance / journey.speed + ramps + rests)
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
            // A zeroing that has not shown by now was overtaken, and a later one is a restart.
            self.axis.turns.is_zeroing.set(false);
        }
        self.axis.publish(bus);
        Ok(())
    }

    fn on_hold(&self, name: &str, effect: Effect) -> OnHold {
        match (name, effect) {
            ("creep", _) => OnHold::Pause,
            (_, Effect::Moves) => OnHold::Restart,
            _ => OnHold::Finish,
        }
    }

    async fn pause(&self, bus: &Modbus) -> Result<(), Fault> {
        self.paused.set(true);
        self.stop(bus).await
    }

    async fn resume(&self, _: &Modbus) -> Result<(), Fault> {
        self.paused.set(false);
        Ok(())
    }

    fn lost(&self) {
        self.axis.forget();
    }
}
