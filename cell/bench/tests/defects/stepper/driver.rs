//! The driver, with each [`Flaw`] beside the sound code that it replaces.

use std::cell::Cell;
use std::time::Duration;

use uniflow_drivers::axis::{Axis, AxisDriver, Drive, Move, Settings, Status};
use uniflow_drivers::{Driver, Effect, Modbus, OnHold};
use uniflow_value::{Args, Fault};

use super::{COMMAND, DISABLE, ENABLE, FORGET, Flaw, HOME, MOVE, ORDER, RESET, STATUS, STOP};

/// Long enough for a scan to show that a move has begun, if every reply comes at once.
const TIME_TO_START: Duration = Duration::from_millis(100);

/// The kit's driver, but for the flaws in what the kit would decide.
pub struct Stepper {
    kit: AxisDriver<Registers>,
    flaw: Flaw,
}

impl Stepper {
    pub fn new(settings: Settings, flaw: Flaw) -> Stepper {
        let registers = Registers {
            flaw,
            hit_limit: Cell::new(false),
            is_homing: Cell::new(false),
            has_homed: Cell::new(false),
        };
        let kit = AxisDriver::new(settings, registers);
        Stepper { kit, flaw }
    }
}

impl Driver for Stepper {
    type Bus = Modbus;

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        self.kit.scan(bus).await
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        self.kit.task(bus, name, args).await
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        match self.flaw {
            Flaw::DeadlineInWrongUnit => 1000 * self.kit.deadline(name, args),
            _ => self.kit.deadline(name, args),
        }
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        self.kit.stop(bus).await
    }

    fn on_hold(&self, name: &str, effect: Effect) -> OnHold {
        match (self.flaw, effect) {
            (Flaw::HoldDoesNotStop, Effect::Moves) => OnHold::Pause,
            _ => self.kit.on_hold(name, effect),
        }
    }

    async fn pause(&self, bus: &Modbus) -> Result<(), Fault> {
        match self.flaw {
            Flaw::HoldDoesNotStop => Ok(()),
            _ => self.kit.pause(bus).await,
        }
    }

    async fn resume(&self, bus: &Modbus) -> Result<(), Fault> {
        self.kit.resume(bus).await
    }

    fn lost(&self) {
        self.kit.lost();
    }
}

struct Registers {
    flaw: Flaw,
    hit_limit: Cell<bool>,
    is_homing: Cell<bool>,
    has_homed: Cell<bool>,
}

impl Registers {
    async fn send(
        &self,
        axis: &Axis,
        bus: &Modbus,
        command: u16,
        order: Move,
    ) -> Result<(), Fault> {
        let pulses = |rate: f64| (rate * axis.settings.scale()).ceil() as i32;
        let distance = order.target - axis.status().pulses;
        let numbers = [distance, pulses(order.speed), pulses(order.acceleration)];
        let mut words = numbers.map(|n| [(n >> 16) as u16, n as u16]).concat();
        words.push(command);
        match self.flaw {
            Flaw::ResendsTrigger => Ok(bus.write(ORDER, &words).await?),
            _ => Ok(bus.trigger(ORDER, &words).await.map(drop)?),
        }
    }

    async fn run(&self, axis: &Axis, bus: &Modbus, command: u16, order: Move) -> Result<(), Fault> {
        let trigger = async || self.send(axis, bus, command, order).await;
        match axis.run_to(bus, order.target, trigger).await {
            Err(_) if self.hit_limit.get() && self.flaw == Flaw::LimitIsArrival => Ok(()),
            Err(_) if self.hit_limit.get() => Err(axis.hit_limit()),
            result => result,
        }
    }

    async fn move_by_the_clock(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault> {
        let has_started_by = bus.now() + TIME_TO_START;
        self.send(axis, bus, MOVE, order).await?;
        bus.started();
        bus.sleep(has_started_by.saturating_sub(bus.now())).await;
        if !axis.may_go_on()?.moving && !self.hit_limit.get() {
            return Ok(());
        }
        while axis.watch(bus).await?.moving {}
        match axis.is_at(order.target) {
            true => Ok(()),
            false if self.hit_limit.get() => Err(axis.hit_limit()),
            false => Err(axis.off_target(order.target)),
        }
    }
}

impl Drive for Registers {
    async fn read(&self, bus: &Modbus) -> Result<Status, Fault> {
        let [status, alarm, high, low] = bus.read(STATUS).await?;
        self.hit_limit.set(status & 4 != 0);
        Ok(Status {
            pulses: i32::from(high) << 16 | i32::from(low),
            enabled: status & 1 != 0,
            moving: status & 2 != 0,
            alarm: (alarm != 0 && self.flaw != Flaw::IgnoresAlarm).then_some(alarm),
        })
    }

    fn absolute_position_is_valid(&self) -> Option<bool> {
        (self.flaw == Flaw::StaysHomed).then(|| self.has_homed.get())
    }

    async fn enable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        if self.flaw != Flaw::KeepsOldTarget {
            bus.write(COMMAND, &[FORGET]).await?;
        }
        bus.write(COMMAND, &[ENABLE]).await?;
        axis.becomes_enabled(bus, true).await
    }

    async fn disable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        bus.write(COMMAND, &[DISABLE]).await?;
        axis.becomes_enabled(bus, false).await
    }

    async fn home(&self, axis: &Axis, bus: &Modbus, speed: f64) -> Result<(), Fault> {
        let order = Move {
            target: 0,
            speed,
            acceleration: axis.settings.acceleration.usual,
        };
        self.is_homing.set(true);
        let result = self.run(axis, bus, HOME, order).await;
        self.is_homing.set(false);
        self.has_homed.set(result.is_ok());
        result
    }

    async fn move_to(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault> {
        match self.flaw {
            Flaw::TrustsOldStatus => self.move_by_the_clock(axis, bus, order).await,
            _ => self.run(axis, bus, MOVE, order).await,
        }
    }

    async fn stop(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        if self.flaw == Flaw::StopSkipsHoming && self.is_homing.get() {
            return Ok(());
        }
        bus.write(COMMAND, &[STOP]).await?;
        axis.comes_to_rest(bus).await;
        Ok(())
    }

    async fn reset(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        bus.write(COMMAND, &[RESET]).await?;
        axis.alarm_cleared(bus).await
    }
}
