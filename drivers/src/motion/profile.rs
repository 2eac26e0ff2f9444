//! A trapezoidal motion profile, for the simulators.

/// Distances and speeds below this are rounding errors.
const TINY: f64 = 1e-6;

/// A body on a line. Each phase is solved exactly, so the result does not depend on the time step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Motion {
    pub(crate) position: f64,
    velocity: f64,
    plan: Option<Plan>,
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    /// `None` is wherever braking ends.
    target: Option<f64>,
    speed: f64,
    acceleration: f64,
}

/// A stretch of constant acceleration.
struct Phase {
    acceleration: f64,
    seconds: f64,
    last: bool,
}

impl Motion {
    pub(crate) fn at(position: f64) -> Self {
        Motion {
            position,
            ..Motion::default()
        }
    }

    /// Whether it has somewhere to go.
    pub(crate) fn busy(&self) -> bool {
        self.plan.is_some()
    }

    pub(crate) fn velocity(&self) -> f64 {
        self.velocity
    }

    /// Heads for `target`, from whatever it is doing.
    pub(crate) fn go(&mut self, target: f64, speed: f64, acceleration: f64) {
        self.plan = Some(Plan {
            target: Some(target),
            speed: speed.max(TINY * 10.0),
            acceleration: acceleration.max(TINY),
        });
    }

    /// Ramps down, `factor` times as hard as the move would have.
    pub(crate) fn brake(&mut self, factor: f64) {
        if let Some(plan) = self.plan.as_mut().filter(|plan| plan.target.is_some()) {
            plan.target = None;
            plan.acceleration *= factor;
        }
    }

    /// Stops dead.
    pub(crate) fn freeze(&mut self) {
        *self = Motion::at(self.position);
    }

    /// Runs for `seconds`, and returns what is left of them after coming to rest.
    pub(crate) fn advance(&mut self, mut seconds: f64) -> f64 {
        // The longest plan brakes, turns, speeds up, cruises and ramps down. The bound only
        // guards against rounding that would make no progress.
        for _ in 0..8 {
            let Some(plan) = self.plan else {
                return seconds;
            };
            let phase = self.phase(plan);
            let time = phase.seconds.min(seconds);
            self.position += (self.velocity + phase.acceleration * time / 2.0) * time;
            self.velocity += phase.acceleration * time;
            if time < phase.seconds {
                break;
            }
            seconds -= time;
            if phase.last {
                *self = Motion::at(plan.target.unwrap_or(self.position));
            }
        }
        0.0
    }

    fn phase(&self, plan: Plan) -> Phase {
        let rate = plan.acceleration;
        let brake = |last| Phase {
            acceleration: -rate.copysign(self.velocity),
            seconds: self.velocity.abs() / rate,
            last,
        };
        let Some(target) = plan.target else {
            return brake(true);
        };
        let direction = (target - self.position).signum();
        let distance = (target - self.position).abs();
        let speed = self.velocity * direction;
        let spare = distance - speed * speed / (2.0 * rate);
        if spare.abs() <= TINY && (speed >= 0.0 || distance <= TINY) {
            return brake(true);
        }
        if speed < -TINY || spare < 0.0 {
            return brake(false);
        }
        let peak = (rate * distance + speed * speed / 2.0).sqrt();
        let change = peak.min(plan.speed) - speed;
        let (acceleration, seconds) = match change.abs() > TINY {
            true => (rate.copysign(change) * direction, change.abs() / rate),
            false => (0.0, spare / speed),
        };
        Phase {
            acceleration,
            seconds,
            last: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Motion;

    #[test]
    fn a_move_takes_the_time_that_the_formula_gives() {
        let mut motion = Motion::at(10.0);
        motion.go(110.0, 50.0, 100.0);
        let left = motion.advance(10.0);
        assert_eq!(motion.position, 110.0);
        assert!((10.0 - left - 2.5).abs() < 1e-6, "{left}");
    }

    #[test]
    fn any_change_of_mind_ends_at_the_last_target_within_the_speed() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut motion = Motion::default();
            let mut target = 0.0;
            for _ in 0..3 {
                target = (random.f64() - 0.5) * 10f64.powi(random.i32(-3..3));
                motion.go(target, 5.0 + 95.0 * random.f64(), 50.0 + 1e4 * random.f64());
                motion.advance(random.f64() * 0.2);
            }
            for _ in 0..2000 {
                motion.advance(random.f64() * 0.1);
                assert!(motion.velocity().abs() <= 100.0);
            }
            assert!(!motion.busy());
            assert_eq!(motion.position, target);
        }
    }
}
