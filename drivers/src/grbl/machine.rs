//! GRBL's own settings, and how long its moves take under them.

use super::message::Point;

/// In millimetres and seconds.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub(super) reports_inches: bool,
    /// It switches its motors off after each move.
    pub(super) releases_motors: bool,
    pub(super) homing_speed: f64,
    /// It is built to move to a parking place when its door opens, or has not said that it is not.
    pub(super) has_parking: bool,
    laser_mode: bool,
    top_speeds: Point,
    accelerations: Point,
}

/// A straight move, in the machine's frame. An axis without a target stays.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub(super) targets: [Option<f64>; 3],
    pub(super) speed: f64,
}

impl Machine {
    pub(super) const FACTORY: Machine = Machine {
        reports_inches: false,
        releases_motors: false,
        homing_speed: 500.0 / 60.0,
        has_parking: true,
        laser_mode: false,
        top_speeds: [500.0 / 60.0; 3],
        accelerations: [10.0; 3],
    };

    /// The same, with the setting `$key=value`.
    pub(super) fn with(mut self, key: u16, value: f64) -> Machine {
        let axis = usize::from(key % 10);
        match key {
            1 => self.releases_motors = value != 255.0,
            13 => self.reports_inches = value != 0.0,
            25 if value > 0.0 => self.homing_speed = value / 60.0,
            32 => self.laser_mode = value != 0.0,
            110..=112 if value > 0.0 => self.top_speeds[axis] = value / 60.0,
            120..=122 if value > 0.0 => self.accelerations[axis] = value,
            _ => {}
        }
        self
    }

    /// Whether the door command would set it moving.
    pub(super) fn parks(&self) -> bool {
        self.has_parking && !self.laser_mode
    }

    pub(super) fn move_time(&self, from: Point, leg: Leg) -> f64 {
        let (mut squares, mut slowest, mut ramps) = (0.0, 0.0f64, 0.0f64);
        for (axis, target) in leg.targets.into_iter().enumerate() {
            let distance = target.map_or(0.0, |target| (target - from[axis]).abs());
            squares += distance * distance;
            slowest = slowest.max(distance / self.top_speeds[axis]);
            ramps = ramps.max(2.0 * (distance / self.accelerations[axis]).sqrt());
        }
        ramps.min(self.braking_time()) + slowest.max(squares.sqrt() / leg.speed)
    }

    /// The longest that any axis needs to come down from its top speed.
    pub(super) fn braking_time(&self) -> f64 {
        let time = |axis: usize| self.top_speeds[axis] / self.accelerations[axis];
        (0..3).map(time).fold(0.0, f64::max)
    }
}
