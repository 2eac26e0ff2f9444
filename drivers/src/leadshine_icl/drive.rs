//! How an iCL-RS drive is read, moved and stopped.

use std::cell::Cell;

use uniflow_value::{Fault, code};

use super::registers::*;
use super::{HomingSwitch, LeadshineIclConfig};
use crate::Modbus;
use crate::axis::{Axis, Drive, End, Move, QUIET, Status};
use crate::motion::device_fault;

const MOST_RPM: f64 = 3000.0;

/// The registers' side of a Leadshine axis.
pub struct Leadshine {
    config: LeadshineIclConfig,
    pulses_per_revolution: Cell<u16>,
    swapped: Cell<bool>,
    stored_homing_mode: Cell<u16>,
    commanded: Cell<i32>,
    /// Latched, since reading the status may clear the drive's bit.
    homing_done: Cell<bool>,
}

impl Leadshine {
    pub(super) fn new(config: LeadshineIclConfig) -> Self {
        Leadshine {
            config,
            pulses_per_revolution: Cell::new(0),
            swapped: Cell::new(false),
            stored_homing_mode: Cell::new(0),
            commanded: Cell::new(0),
            homing_done: Cell::new(false),
        }
    }

    /// Reads whole pairs of words from the PR area, in the manual's order.
    async fn read_pairs<const N: usize>(&self, bus: &Modbus, at: u16) -> Result<[u16; N], Fault> {
        let mut words = bus.read::<N>(at).await?;
        if self.swapped.get() {
            swap_pairs(&mut words);
        }
        Ok(words)
    }

    async fn status(&self, bus: &Modbus) -> Result<u16, Fault> {
        let [status] = bus.read(STATUS).await?;
        // The bit may be left over from an earlier homing, so motion takes it back.
        let kept = self.homing_done.get() && status & RUNNING == 0;
        self.homing_done.set(status & HOMING_DONE != 0 || kept);
        Ok(status)
    }

    fn to_rpm(&self, axis: &Axis, rate: f64) -> f64 {
        60.0 * rate * axis.settings.scale() / f64::from(self.pulses_per_revolution.get())
    }

    fn rpm(&self, axis: &Axis, speed: f64) -> Result<u16, Fault> {
        let rpm = self.to_rpm(axis, speed);
        if (1.0..=MOST_RPM).contains(&rpm.round()) {
            return Ok(rpm.round() as u16);
        }
        let unit = axis.settings.unit();
        let message = format!("{speed} {unit}/s is {rpm:.1} rpm; the drive does 1 to {MOST_RPM}");
        Err(Fault::new(code::OUT_OF_RANGE, message))
    }

    /// In milliseconds per 1000 rpm, and never steeper than asked.
    fn ramp(&self, axis: &Axis, acceleration: f64) -> Result<u16, Fault> {
        let ramp = (1e6 / self.to_rpm(axis, acceleration) - 1e-6).ceil();
        if ramp <= f64::from(i16::MAX) {
            return Ok(ramp.max(1.0) as u16);
        }
        let unit = axis.settings.unit();
        let message = format!("{acceleration} {unit}/s² is gentler than the drive can accelerate");
        Err(Fault::new(code::OUT_OF_RANGE, message))
    }

    /// Sends a trigger once. Whether it was taken shows only in what the drive then does.
    async fn trigger(&self, bus: &Modbus, address: u16, words: &[u16]) -> Result<(), Fault> {
        match bus.trigger(address, words).await {
            Err(refused) if refused.exception != CHECK_FAILED => Err(refused.into()),
            _ => Ok(()),
        }
    }

    /// Starts a motion, and follows it until `complete` holds at rest.
    async fn run(
        &self,
        axis: &Axis,
        bus: &Modbus,
        (address, words): (u16, &[u16]),
        may_be_brief: bool,
        complete: impl Fn(bool) -> bool,
    ) -> Result<End, Fault> {
        let (origin, was_running) = (self.commanded.get(), Cell::new(false));
        let trigger = async || {
            self.trigger(bus, address, words).await?;
            // A task's read goes before the scans, which on a full bus can miss a brief motion.
            was_running.set(may_be_brief && self.status(bus).await? & RUNNING != 0);
            Ok(())
        };
        let has_run = || was_running.get() || self.commanded.get() != origin;
        axis.follow(bus, trigger, has_run, complete).await
    }

    /// Whether the drive's own profile has reached `target`, to within its rounding.
    fn commands(&self, target: i32) -> bool {
        self.commanded.get().abs_diff(target) <= 1
    }

    async fn warning(&self, bus: &Modbus) -> Result<u16, Fault> {
        let [_, warning] = self.read_pairs(bus, WARNING - 1).await?;
        Ok(warning)
    }

    /// Replaces the target, which after a quick stop could run at the next enable, with a move
    /// by nothing. That is harmless whenever it runs, and however often.
    async fn clear_target(&self, bus: &Modbus) -> Result<(), Fault> {
        let path = [RELATIVE, 0, 0, 1, 100, 100, 0, RUN_PATH];
        Ok(bus.write(PATHS, &path).await?)
    }

    fn homing_mode(&self) -> u16 {
        let stored = self.stored_homing_mode.get();
        let direction = self.config.homing_direction;
        let switch = match self.config.homing_switch {
            Some(HomingSwitch::Home) => USE_HOME_SWITCH,
            Some(HomingSwitch::Limit) => 0,
            None => stored & USE_HOME_SWITCH,
        };
        // Unless it is told to go on to an end position, homing stops a little off zero.
        stored & !(HOMING_DIRECTION | USE_HOME_SWITCH)
            | direction.unwrap_or(stored & HOMING_DIRECTION)
            | switch
            | GO_TO_HOMING_END
    }
}

impl Drive for Leadshine {
    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        let [pulses] = bus.read(PULSES_PER_REVOLUTION).await?;
        if !(200..=51200).contains(&pulses) {
            return Err(device_fault(format!(
                "it claims {pulses} pulses per revolution; is this unit a Leadshine iCL-RS drive?"
            )));
        }
        self.pulses_per_revolution.set(pulses);
        let mut words: [u16; 6] = bus.read(SOFT_LIMITS).await?;
        let is_factory = |words: &[u16]| {
            words[..2] == FACTORY_SOFT_LIMITS[0] || words[2..4] == FACTORY_SOFT_LIMITS[1]
        };
        let as_read = words;
        swap_pairs(&mut words);
        let found = (is_factory(&as_read) != is_factory(&words)).then_some(is_factory(&words));
        let swapped = self.config.swapped_reads.or(found).ok_or_else(|| {
            device_fault(
                "the drive's soft limits have been changed, so they do not show its word order; \
                 set `swapped_reads` to true or false",
            )
        })?;
        self.swapped.set(swapped);
        let mode = if swapped { words[4] } else { as_read[4] };
        self.stored_homing_mode.set(mode);
        Ok(())
    }

    async fn read(&self, bus: &Modbus) -> Result<Status, Fault> {
        let mut status = self.status(bus).await?;
        while status & (RUNNING | FAULT) == RUNNING && bus.asks_again().await {
            status = self.status(bus).await?;
        }
        let positions: [u16; 4] = self.read_pairs(bus, POSITIONS).await?;
        let alarm = match status & FAULT {
            0 => None,
            _ => Some(bus.read::<1>(ALARM).await?[0]),
        };
        self.commanded.set(join(&positions[..2]));
        Ok(Status {
            pulses: join(&positions[2..]),
            enabled: status & ENABLED != 0,
            moving: status & RUNNING != 0,
            alarm,
        })
    }

    fn alarm_words(&self, code: u16) -> String {
        alarm_words(code)
    }

    async fn enable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.clear_target(bus).await?;
        bus.write(FORCE_ENABLE, &[1]).await?;
        bus.started();
        axis.becomes_enabled(bus, true).await?;
        // A released drive may have ignored the clearing, and be starting on the old target.
        self.stop(axis, bus).await
    }

    async fn disable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        bus.write(FORCE_ENABLE, &[0]).await?;
        match axis.reacts(bus, |status| !status.enabled).await {
            true => Ok(()),
            false => Err(device_fault(
                "the motor is still powered, by the drive's enable input; \
                 set register 0x0145 to 0 or 8, save, and restart the drive",
            )),
        }
    }

    fn pull_off(&self) -> f64 {
        match self.homing_mode() & USE_HOME_SWITCH {
            0 => self.config.pull_off(),
            _ => 0.0,
        }
    }

    async fn home(&self, axis: &Axis, bus: &Modbus, speed: f64) -> Result<(), Fault> {
        self.rpm(axis, axis.settings.homing_speed)?;
        let fast = self.to_rpm(axis, speed).round().max(1.0) as u16;
        let ramp = self.ramp(axis, axis.settings.acceleration.usual)?;
        bus.write(HOMING_MODE, &[self.homing_mode()]).await?;
        let rates = [0, 0, fast, fast.div_ceil(4), ramp, ramp];
        bus.write(HOMING_END, &rates).await?;
        // A bit that was clear cannot be left over, so its rising shows that the homing ran.
        let was_clear = !self.homing_done.replace(false);
        let complete =
            |ran| (ran || was_clear) && self.homing_done.get() && self.commands(0) && axis.is_at(0);
        // An axis that is at home homes at once, and its position does not show it.
        let end = self
            .run(axis, bus, (COMMAND, &[HOME]), true, complete)
            .await?;
        if let End::Complete = end {
            return Ok(());
        }
        Err(device_fault(match (self.warning(bus).await?, end) {
            (LIMIT_WHILE_HOMING, _) => "homing ran into a limit switch",
            (HOMING_TOO_FAR, _) => "homing ran too far without finding its switch",
            (_, End::NeverRan) => "the drive did not start homing",
            _ => "homing ended without finding home",
        }))
    }

    fn rounded(&self, axis: &Axis, order: Move) -> Move {
        let (rpm, ramp) = (
            self.rpm(axis, order.speed),
            self.ramp(axis, order.acceleration),
        );
        let one = self.to_rpm(axis, 1.0);
        Move {
            target: order.target,
            speed: rpm.map_or(order.speed, |rpm| f64::from(rpm) / one),
            acceleration: ramp.map_or(order.acceleration, |ramp| 1e6 / f64::from(ramp) / one),
        }
    }

    async fn move_to(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault> {
        let rpm = self.rpm(axis, order.speed)?;
        let ramp = self.ramp(axis, order.acceleration)?;
        let [high, low] = split(order.target);
        let path = [ABSOLUTE, high, low, rpm, ramp, ramp, 0, RUN_PATH];
        let complete = |_| self.commands(order.target) && axis.is_at(order.target);
        match self.run(axis, bus, (PATHS, &path), false, complete).await? {
            End::Complete => Ok(()),
            _ if self.commands(order.target) => Err(axis.off_target(order.target)),
            _ if self.warning(bus).await? == LIMIT_IN_PATH => Err(axis.hit_limit()),
            End::Short => Err(axis.off_target(order.target)),
            End::NeverRan => Err(device_fault("the drive did not start the move")),
        }
    }

    async fn zero_count(&self, _: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.trigger(bus, COMMAND, &[ZERO_HERE]).await
    }

    async fn stop(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        // One status at rest is not enough: it can predate a start that was just triggered.
        let mut rested_at = None;
        loop {
            // Like any trigger it can be dropped, and repeating it does no harm.
            if rested_at.is_none() {
                bus.write(COMMAND, &[QUICK_STOP]).await?;
            }
            bus.scanned().await;
            let rest = (!axis.status().moving).then_some(self.commanded.get());
            // A released motor follows the hand that pushes it, and no command can stop that.
            if rested_at.is_some() && (rest == rested_at || !axis.status().enabled) {
                break;
            }
            rested_at = rest;
        }
        match axis.status().alarm {
            Some(_) => Ok(()),
            None => self.clear_target(bus).await,
        }
    }

    async fn reset(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.clear_target(bus).await?;
        // The drive may act late on a trigger, and the reset must not overtake that one.
        bus.sleep(QUIET).await;
        bus.write(CONTROL, &[RESET_ALARM]).await?;
        // The motor is powered again as the alarm clears, with the same risk as in `enable`.
        axis.alarm_cleared(bus).await?;
        self.stop(axis, bus).await
    }
}
