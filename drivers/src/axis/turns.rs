//! A modulo axis, which turns without end although its drive counts in 32 bits.
//!
//! Drives differ in what they do when the count overflows, and an absolute target beyond it could
//! send the axis all the way back. So the count never gets there: before a move that would bring it
//! near, the drive is told to count from zero where it rests, and the kit keeps what was counted.
//! Each target is rounded to pulses from its exact angle, so rounding never adds up.

use std::cell::Cell;
use std::time::Duration;

use uniflow_value::Fault;

use super::{Axis, Drive, Move, Settings, Status, TRIGGER_TRIES, device_fault};
use crate::{Angle, Modbus, Modulo};

/// No move goes beyond this count, which leaves room for a homing.
pub(super) const MOST_COUNT: i64 = 3 << 29;
/// Only a count beyond this is set to zero, so that the change cannot be mistaken for anything else.
const LARGE_COUNT: u32 = 1 << 29;
/// The most pulses in a turn. A move of up to four turns then never has to rest on its way.
pub(super) const LONGEST_TURN: f64 = (1 << 28) as f64;

/// What a modulo axis knows beyond its drive's count. On any other axis it stays as it starts.
#[derive(Default)]
pub(super) struct Turns {
    /// The turn in which the axis was homed.
    home_turn: Cell<i64>,
    /// The pulses from there to the place where the drive counts zero.
    pub(super) origin: Cell<i64>,
    /// The drive has been told to count from zero, and has not been seen to.
    pub(super) is_zeroing: Cell<bool>,
    /// Where it last was while it was homed.
    last_known: Cell<Option<Angle>>,
    /// The exact target of the last move or homing.
    target: Cell<Option<Angle>>,
}

impl Turns {
    fn home(&self, settings: &Settings) -> Angle {
        Angle {
            turn: self.home_turn.get(),
            position: settings.home,
        }
    }

    /// Homing begins. The turns are counted on through it, so that a target which was worked out
    /// before is not thousands of turns away afterwards.
    pub(super) fn begin_homing(&self, settings: &Settings) {
        if let Some((modulo, known)) = settings.modulo.zip(self.last_known.get()) {
            let past_home = modulo.add(known, modulo.tolerance - settings.home);
            self.home_turn.set(past_home.turn);
        }
        self.origin.set(0);
        self.target.set(Some(self.home(settings)));
    }

    /// Whether the change from `before` to `after` is the zeroing that was asked for. If so, the
    /// position stays what it was, whatever small count the drive begins with.
    pub(super) fn take_zeroing(&self, axis: &Axis, before: Status, after: Status) -> bool {
        let is_zeroing = self.is_zeroing.get()
            && (before.enabled && after.enabled)
            && before.pulses.unsigned_abs() >= LARGE_COUNT
            && axis.distance(after.pulses, 0) <= axis.settings.tolerance;
        if is_zeroing {
            let counted = i64::from(before.pulses) - i64::from(after.pulses);
            self.origin.set(self.origin.get() + counted);
            self.is_zeroing.set(false);
        }
        is_zeroing
    }
}

impl Axis {
    /// The pulses from home to where it is.
    pub(super) fn total(&self) -> i64 {
        self.turns.origin.get() + i64::from(self.status().pulses)
    }

    pub(super) fn angle(&self, modulo: Modulo) -> Angle {
        let from_home = self.total() as f64 / self.settings.scale();
        modulo.add(self.turns.home(&self.settings), from_home)
    }

    /// The pulses from home to `angle`.
    pub(super) fn total_at(&self, modulo: Modulo, angle: Angle) -> i64 {
        let from_home = modulo.distance(self.turns.home(&self.settings), angle);
        (from_home * self.settings.scale()).round() as i64
    }

    pub(super) fn aim_at(&self, target: Angle) {
        self.turns.target.set(Some(target));
    }

    /// Its exact target while it is within tolerance of that, and otherwise where it is.
    pub(super) fn set_angle(&self, modulo: Modulo) -> Angle {
        let here = self.angle(modulo);
        let is_reached = |target: &Angle| modulo.distance(here, *target).abs() <= modulo.tolerance;
        self.turns.target.get().filter(is_reached).unwrap_or(here)
    }

    /// The turn that it is in, or was in when that was last known.
    pub(super) fn known_turn(&self, modulo: Modulo) -> i64 {
        if self.is_homed() {
            self.turns.last_known.set(Some(self.angle(modulo)));
        }
        self.turns.last_known.get().map_or(0, |angle| angle.turn)
    }
}

/// A move whose target is in pulses from home, which may be more than the drive can count.
#[derive(Clone, Copy)]
pub(super) struct Journey {
    pub(super) total: i64,
    pub(super) speed: f64,
    pub(super) acceleration: f64,
}

impl Journey {
    /// The count at which it ends, unless the drive is zeroed first.
    fn count(self, axis: &Axis) -> i64 {
        self.total.saturating_sub(axis.turns.origin.get())
    }

    /// The most times that the drive must be zeroed for it.
    pub(super) fn zeroings(self, axis: &Axis) -> u64 {
        let is_modulo = axis.settings.modulo.is_some();
        match self.count(axis).unsigned_abs() {
            count if is_modulo && count > MOST_COUNT as u64 => 1 + count / MOST_COUNT as u64,
            _ => 0,
        }
    }

    pub(super) async fn make(
        self,
        axis: &Axis,
        drive: &impl Drive,
        bus: &Modbus,
    ) -> Result<(), Fault> {
        let most = match axis.settings.modulo {
            Some(_) => MOST_COUNT,
            None => i32::MAX.into(),
        };
        loop {
            if self.zeroings(axis) > 0 && axis.status().pulses.unsigned_abs() >= LARGE_COUNT {
                zero_count(axis, drive, bus).await?;
            }
            let order = Move {
                target: self.count(axis).clamp(-most, most) as i32,
                speed: self.speed,
                acceleration: self.acceleration,
            };
            let distance = axis.distance(axis.status().pulses, order.target);
            let takes = Duration::try_from_secs_f64(drive.rounded(axis, order).seconds(distance));
            let motion = drive.move_to(axis, bus, order);
            bus.timed((), takes.unwrap_or_default(), motion).await?;
            if self.zeroings(axis) == 0 {
                return Ok(());
            }
        }
    }
}

async fn zero_count(axis: &Axis, drive: &impl Drive, bus: &Modbus) -> Result<(), Fault> {
    if drive.absolute_position_is_valid().is_some() {
        // What the kit keeps is gone when the controller restarts, and the encoder would still be believed.
        return Err(device_fault(
            "the count of its absolute encoder is nearly full",
        ));
    }
    // What the axis moves between the last count and the zeroing would be lost, so it must have settled.
    let mut last = axis.status().pulses;
    let end = bus.now() + super::QUIET;
    while std::mem::replace(&mut last, axis.watch(bus).await?.pulses) != last && bus.now() < end {}
    let is_zeroing = &axis.turns.is_zeroing;
    is_zeroing.set(true);
    for _ in 0..TRIGGER_TRIES {
        drive.zero_count(axis, bus).await?;
        let is_done = axis.reacts(bus, |_| !is_zeroing.get()).await;
        axis.may_go_on()?;
        if is_done {
            return Ok(());
        }
    }
    Err(device_fault(
        "the drive does not set its count to zero, and that is nearly full; run `home`",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::axis::AxisConfig;

    #[test]
    fn a_million_indexes_each_end_on_the_nearest_pulse() {
        let settings = r#"{"pulses_per_turn": [1000000, 3], "modulo": 360}"#;
        let axis = Axis::new(serde_json::from_str::<AxisConfig>(settings).unwrap().axis());
        let (modulo, mut angle) = (axis.settings.modulo.unwrap(), Angle::default());
        for index in 1..=1_000_000_i64 {
            angle = modulo.add(angle, 360.0 / 7.0);
            let nearest = (index * 1_000_000 + 10) / 21;
            assert_eq!(axis.total_at(modulo, angle), nearest, "index {index}");
        }
    }
}
