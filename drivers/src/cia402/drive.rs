//! How a CiA 402 drive is enabled, moved and stopped.
//!
//! The halt bit is cleared only by the write that starts a new motion, so an old target has no
//! moment in which to run. The drive acts on edges of the controlword, so writing the same word
//! twice starts nothing twice.

use std::cell::Cell;
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::Cia402Config;
use super::map::{Map, Object};
use super::profile::*;
use crate::axis::{Axis, Drive, Move, QUIET, Status, TRIGGER_TRIES};
use crate::motion::{Checks, device_fault};
use crate::{Modbus, Sent};

const HALTED: u16 = ENABLE_OPERATION | HALT;

/// The registers' side of a CiA 402 axis.
pub struct Cia402 {
    config: Cia402Config,
    map: Map,
    /// The most that an encoder at rest changes from scan to scan.
    jitter: u32,
    statusword: Cell<u16>,
    pulses: Cell<Option<i32>>,
    /// The move that was completed last, unless the drive has been told anything since.
    last_move: Cell<Option<SetUp>>,
}

/// For how long after a move the drive is taken to have its rates. After a longer pause, someone
/// may have changed them with the maker's tool.
const TRUSTED: Duration = Duration::from_secs(3);

/// What was written to the drive for a move, besides its target.
#[derive(Clone, Copy)]
struct SetUp {
    speed: u32,
    ramp: u32,
    /// When that move ended.
    time: Duration,
}

impl Cia402 {
    pub(super) fn new(config: Cia402Config) -> Self {
        let settings = config.axis();
        Cia402 {
            map: config.map(&mut Checks::default()),
            jitter: (settings.tolerance * settings.scale() / 4.0).max(2.0) as u32,
            config,
            statusword: Cell::new(0),
            pulses: Cell::new(None),
            last_move: Cell::new(None),
        }
    }

    /// An object that is not mapped reads 0.
    async fn get(&self, bus: &Modbus, object: Object) -> Result<u32, Fault> {
        let words = &mut [0; 2][..object.words()];
        if let Some(place) = self.map.place(object) {
            bus.read_into(place.table, place.address, words).await?;
        }
        Ok(self.config.order_of(object).join(words) as u32)
    }

    /// An object that is not mapped keeps the value stored in the drive.
    async fn put(&self, bus: &Modbus, object: Object, value: u32) -> Result<(), Fault> {
        let words = &mut [0; 2][..object.words()];
        self.config.order_of(object).split(value.into(), words);
        match self.map.place(object) {
            Some(place) => Ok(bus.write(place.address, words).await?),
            None => Ok(()),
        }
    }

    async fn control(&self, bus: &Modbus, word: u16) -> Result<(), Fault> {
        self.last_move.set(None);
        self.put(bus, Object::Controlword, word.into()).await
    }

    /// Raises the start bit, and waits a moment for the statusword to show that it was `taken`.
    /// It is sent again only if it shows nothing and the write was not acknowledged either.
    async fn start(
        &self,
        axis: &Axis,
        bus: &Modbus,
        word: u16,
        taken: impl Fn(u16) -> bool,
    ) -> Result<(), Fault> {
        let place = self.map.place(Object::Controlword);
        let address = place.expect("the controlword is always mapped").address;
        for _ in 0..TRIGGER_TRIES {
            let sent = bus.trigger(address, &[word | START]).await?;
            bus.started();
            let end = bus.now() + QUIET;
            bus.scanned_now().await;
            axis.may_go_on()?;
            while !taken(self.statusword.get()) && axis.sampled_at() < end {
                axis.watch(bus).await?;
            }
            if taken(self.statusword.get()) || sent == Sent::Acknowledged {
                return Ok(());
            }
        }
        Err(device_fault("the drive does not take the command"))
    }

    fn has(&self, bit: u16) -> bool {
        self.statusword.get() & bit != 0
    }

    fn power(&self) -> Power {
        Power::of(self.statusword.get())
    }

    /// Halts with the start bit low, and puts `mode` in force.
    async fn prepare(&self, axis: &Axis, bus: &Modbus, mode: u16) -> Result<(), Fault> {
        self.control(bus, HALTED).await?;
        let end = bus.now() + 3 * QUIET;
        while self.get(bus, Object::ModeDisplay).await? & 0xFF != u32::from(mode) {
            if axis.sampled_at() >= end {
                return Err(device_fault(format!(
                    "the drive does not enter mode {mode}"
                )));
            }
            self.put(bus, Object::Mode, mode.into()).await?;
            bus.scanned().await;
        }
        Ok(())
    }

    /// Writes a move's mode and rates, except those that the drive still has from the move before.
    async fn set_up(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<SetUp, Fault> {
        let config = &self.config;
        let speed = in_units("speed", order.speed, config.velocity_scale)?;
        let ramp = in_units("ramp", order.acceleration, config.acceleration_scale)?;
        let time = bus.now();
        let last = (self.last_move.take())
            .filter(|last| time < last.time + TRUSTED && axis.has_stayed_enabled(bus, last.time));
        if last.is_none() {
            self.prepare(axis, bus, PROFILE_POSITION).await?;
        }
        if last.is_none_or(|last| last.speed != speed) {
            self.put(bus, Object::Velocity, speed).await?;
        }
        if last.is_none_or(|last| last.ramp != ramp) {
            self.put(bus, Object::Acceleration, ramp).await?;
            self.put(bus, Object::Deceleration, ramp).await?;
        }
        Ok(SetUp { speed, ramp, time })
    }

    /// Makes the place where it stands the drive's set-point.
    async fn clear_target(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.prepare(axis, bus, PROFILE_POSITION).await?;
        let here = axis.status().pulses;
        self.put(bus, Object::Target, here as u32).await?;
        self.control(bus, HALTED | REPLACE_MOVE | START).await?;
        // A drive that takes no set-point while halted stays halted until it is given a new one.
        let end = bus.now() + QUIET;
        bus.scanned().await;
        while !self.has(ACKNOWLEDGED) && axis.sampled_at() < end {
            bus.scanned().await;
        }
        self.control(bus, self.resting_word()).await
    }

    /// A controlword that stops the drive, and cannot enable it.
    fn resting_word(&self) -> u16 {
        match self.power() {
            Power::Enabled => HALTED,
            _ => QUICK_STOP | HALT,
        }
    }
}

/// A rate in the drive's own units.
fn in_units(what: &str, rate: f64, scale: f64) -> Result<u32, Fault> {
    let units = (rate * scale).round();
    if (1.0..=f64::from(i32::MAX)).contains(&units) {
        return Ok(units as u32);
    }
    let message =
        format!("a {what} of {rate} is {units} of the drive's units, which it cannot take");
    Err(Fault::new(code::OUT_OF_RANGE, message))
}

impl Drive for Cia402 {
    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        // A pending stop comes before the first scan, and must know whether the drive is enabled.
        let statusword = self.get(bus, Object::Statusword).await?;
        self.statusword.set(statusword as u16);
        self.pulses.set(None);
        Ok(())
    }

    async fn read(&self, bus: &Modbus) -> Result<Status, Fault> {
        let mut statusword = self.get(bus, Object::Statusword).await? as u16;
        let runs = |word| {
            Power::of(word) == Power::Enabled
                && word & (TARGET_REACHED | ACKNOWLEDGED | MODE_ERROR) == 0
        };
        while runs(statusword) && bus.asks_again().await {
            statusword = self.get(bus, Object::Statusword).await? as u16;
        }
        let pulses = self.get(bus, Object::Position).await? as i32;
        let alarm = match Power::of(statusword) {
            Power::Fault => Some(self.get(bus, Object::ErrorCode).await? as u16),
            _ => None,
        };
        self.statusword.set(statusword);
        let before = self.pulses.replace(Some(pulses));
        let enabled = self.power() == Power::Enabled;
        // The profile has no bit for "running", and says nothing of a motor that coasts.
        let moving = match enabled {
            true => !self.has(TARGET_REACHED),
            false => before.is_some_and(|before| before.abs_diff(pulses) > self.jitter),
        };
        Ok(Status {
            pulses,
            enabled,
            moving,
            alarm,
        })
    }

    fn alarm_words(&self, code: u16) -> String {
        let own = self.config.alarms.iter().find(|alarm| alarm.code == code);
        let cause = own.map_or(error_words(code), |alarm| &alarm.text);
        format!("drive alarm {code:#06x}: {cause}")
    }

    async fn enable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        loop {
            axis.sound()?;
            let power = self.power();
            let command = match power {
                Power::Enabled => return self.clear_target(axis, bus).await,
                Power::SwitchedOn => ENABLE_OPERATION,
                Power::Ready => SWITCH_ON,
                Power::QuickStop => DISABLE_VOLTAGE,
                _ => SHUTDOWN,
            };
            self.control(bus, command | HALT).await?;
            bus.started();
            if !axis.reacts(bus, |_| self.power() != power).await {
                return Err(device_fault(format!(
                    "the drive stays in \"{}\"; check its main power and its STO inputs",
                    power.name()
                )));
            }
        }
    }

    async fn disable(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.control(bus, DISABLE_VOLTAGE | HALT).await?;
        axis.becomes_enabled(bus, false).await
    }

    async fn homes_by_search(&self, bus: &Modbus) -> Result<bool, Fault> {
        let method = match self.config.homing_method {
            Some(method) => method,
            None => self.get(bus, Object::HomingMethod).await? as i8,
        };
        // Methods 33 and 34 go to the next index pulse, and 35 and 37 nowhere. Those below zero
        // are the vendor's own.
        // At a speed of the drive's own, the travel may be over between two scans.
        Ok((1..=30).contains(&method) && self.map.place(Object::HomingSpeed).is_some())
    }

    async fn home(&self, axis: &Axis, bus: &Modbus, speed: f64) -> Result<(), Fault> {
        let speed = in_units("speed", speed, self.config.velocity_scale)?;
        self.prepare(axis, bus, HOMING).await?;
        self.put(bus, Object::HomingSpeed, speed).await?;
        if let Some(method) = self.config.homing_method {
            let method = i16::from(method) as u16;
            self.put(bus, Object::HomingMethod, method.into()).await?;
        }
        axis.watch(bus).await?;
        // These bits still tell of the homing before. Only a method that moves nothing leaves
        // them as they are, and the drive's position is then zero.
        let progress = |statusword| statusword & (TARGET_REACHED | ACKNOWLEDGED | MODE_ERROR);
        let before = progress(self.statusword.get());
        let changed = |statusword| progress(statusword) != before;
        self.start(axis, bus, ENABLE_OPERATION, changed).await?;
        let began = changed(self.statusword.get()) || axis.is_at(0);
        let mut quiet_from = bus.now();
        while !(began && progress(self.statusword.get()) == TARGET_REACHED | ACKNOWLEDGED) {
            if self.has(MODE_ERROR) {
                return Err(device_fault("the drive reports a homing error"));
            } else if !self.has(TARGET_REACHED) {
                quiet_from = bus.now();
            } else if axis.sampled_at() >= quiet_from + QUIET {
                return Err(device_fault("homing ended without finding home"));
            }
            axis.watch(bus).await?;
        }
        self.control(bus, HALTED).await?;
        // The position was read after the status, but the drive may zero it a moment later.
        axis.watch(bus).await.map(drop)
    }

    async fn move_to(&self, axis: &Axis, bus: &Modbus, order: Move) -> Result<(), Fault> {
        let set_up = self.set_up(axis, bus, order).await?;
        self.put(bus, Object::Target, order.target as u32).await?;
        // Only the start bit raises the acknowledgement, so a status without it still holds.
        let free = !self.has(ACKNOWLEDGED) || axis.reacts(bus, |_| !self.has(ACKNOWLEDGED)).await;
        axis.may_go_on()?;
        if free {
            let taken = |statusword| statusword & ACKNOWLEDGED != 0;
            let word = ENABLE_OPERATION | REPLACE_MOVE;
            self.start(axis, bus, word, taken).await?;
        }
        if !(free && self.has(ACKNOWLEDGED)) {
            return Err(device_fault("the drive does not take the set-point"));
        }
        // Only from here on does "target reached" speak of this move.
        self.control(bus, ENABLE_OPERATION).await?;
        let (mut last, mut quiet_from) = (axis.status().pulses, bus.now());
        loop {
            let status = axis.watch(bus).await?;
            let creeps = std::mem::replace(&mut last, status.pulses).abs_diff(status.pulses);
            if self.has(MODE_ERROR) {
                return Err(device_fault(error_words(0x8611)));
            } else if !status.moving && axis.is_at(order.target) {
                let time = bus.now();
                self.last_move.set(Some(SetUp { time, ..set_up }));
                return Ok(());
            } else if creeps > self.jitter || status.moving && !self.has(LIMIT) {
                quiet_from = bus.now();
            } else if axis.sampled_at() >= quiet_from + QUIET {
                return Err(match self.has(LIMIT) {
                    true => axis.hit_limit(),
                    false => axis.off_target(order.target),
                });
            }
        }
    }

    async fn zero_count(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.prepare(axis, bus, HOMING).await?;
        for method in HOME_HERE {
            // With any other method in force, the start bit would send the axis to its switch.
            let is_taken = self.put(bus, Object::HomingMethod, method).await.is_ok()
                && self.get(bus, Object::HomingMethod).await? & 0xFF == method;
            if is_taken {
                let is_zero = |_| axis.is_at(0);
                self.start(axis, bus, ENABLE_OPERATION, is_zero).await?;
                return self.control(bus, HALTED).await;
            }
        }
        Err(device_fault(
            "the drive takes neither homing method 35 nor 37, and its count is nearly full; run `home`",
        ))
    }

    async fn stop(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.control(bus, self.resting_word()).await?;
        axis.comes_to_rest(bus).await;
        match self.power() {
            Power::Enabled => self.clear_target(axis, bus).await,
            // A drive that is not enabled takes no set-point, so `enable` clears it.
            _ => Ok(()),
        }
    }

    async fn reset(&self, axis: &Axis, bus: &Modbus) -> Result<(), Fault> {
        self.control(bus, DISABLE_VOLTAGE | HALT).await?;
        bus.scanned().await;
        self.control(bus, FAULT_RESET | HALT).await?;
        axis.alarm_cleared(bus).await
    }
}
