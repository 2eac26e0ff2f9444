//! The settings, signals and tasks that every axis has.

use uniflow_value::{Param, Signature, Type, code};

use crate::motion::{Checks, LONGEST_CREEP, Rate, homed, need, no_fault, unhomed};
use crate::{Coordinate, Description, Effect, Kind, Need, SignalSpec, TaskSpec};

/// Declares an axis's settings: those of every axis, then the vendor's own. They are one flat
/// struct because `#[serde(flatten)]` would let a mistyped key pass.
macro_rules! axis_config {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The drive's position units in one millimetre.
            pulses_per_mm: Option<f64>,
            /// The drive's position units in one degree, for a rotary axis.
            pulses_per_degree: Option<f64>,
            /// The soft limits, low then high.
            limits: [f64; 2],
            /// The position that the drive's zero has after homing. By default 0.
            #[serde(default)]
            home_position: f64,
            /// The speed of a move that gives none, per second. By default 20.
            speed: Option<f64>,
            /// The most speed that a move may ask for. By default 100, or `speed` if that is more.
            max_speed: Option<f64>,
            /// The acceleration of a move that gives none, per second squared. By default 200.
            acceleration: Option<f64>,
            /// The most that a move may ask for. By default 1000, or `acceleration` if that is more.
            max_acceleration: Option<f64>,
            /// The speed of the search for the home switch. By default 10.
            homing_speed: Option<f64>,
            /// How near its target a move must end. By default 0.1.
            tolerance: Option<f64>,
            $($fields)*
        }

        impl $name {
            fn axis(&self) -> $crate::axis::Settings {
                use $crate::axis::Settings;
                let speed = Settings::SPEED.or(self.speed, self.max_speed);
                Settings {
                    pulses_per_mm: self.pulses_per_mm,
                    pulses_per_degree: self.pulses_per_degree,
                    limits: self.limits,
                    home: self.home_position,
                    speed,
                    acceleration: Settings::ACCELERATION.or(self.acceleration, self.max_acceleration),
                    homing_speed: self.homing_speed.unwrap_or(speed.max.min(10.0)),
                    tolerance: self.tolerance.unwrap_or(0.1),
                }
            }
        }
    };
}
pub(crate) use axis_config;

pub(super) const POSITION: usize = 0;
pub(super) const HOMED: usize = 1;
pub(super) const ENABLED: usize = 2;
pub(super) const MOVING: usize = 3;
pub(super) const STATE: usize = 4;
pub(super) const FAULTED: usize = 5;

/// An axis's settings with their defaults, in millimetres or degrees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) pulses_per_mm: Option<f64>,
    pub(crate) pulses_per_degree: Option<f64>,
    pub(crate) limits: [f64; 2],
    pub(crate) home: f64,
    pub(crate) speed: Rate,
    pub(crate) acceleration: Rate,
    pub(crate) homing_speed: f64,
    pub(crate) tolerance: f64,
}

impl Settings {
    pub(crate) const SPEED: Rate = Rate {
        usual: 20.0,
        max: 100.0,
    };
    pub(crate) const ACCELERATION: Rate = Rate {
        usual: 200.0,
        max: 1000.0,
    };

    /// Pulses in one millimetre or degree.
    pub(crate) fn scale(&self) -> f64 {
        self.pulses_per_mm.or(self.pulses_per_degree).unwrap_or(1.0)
    }

    pub(crate) fn unit(&self) -> &'static str {
        match self.pulses_per_degree {
            Some(_) => "deg",
            None => "mm",
        }
    }

    /// 1 or -1: the way from home to the middle of the travel.
    pub(crate) fn inward(&self) -> f64 {
        (self.limits[0] / 2.0 + self.limits[1] / 2.0 - self.home).signum()
    }

    pub(crate) fn position(&self, pulses: i32) -> f64 {
        self.home + f64::from(pulses) / self.scale()
    }

    pub(crate) fn pulses(&self, position: f64) -> i32 {
        ((position - self.home) * self.scale()).round() as i32
    }

    pub(crate) fn check(&self, checks: &mut Checks) {
        match (self.pulses_per_mm, self.pulses_per_degree) {
            (Some(scale), None) => checks.positive("pulses_per_mm", scale),
            (None, Some(scale)) => checks.positive("pulses_per_degree", scale),
            _ => checks.fail(
                &[],
                "an axis needs exactly one scale",
                "write `pulses_per_mm`, or `pulses_per_degree` for a rotary axis",
            ),
        }
        checks.limits(&["limits"], self.limits);
        checks.between("home_position", self.home, [-1e9, 1e9]);
        let most = f64::from(i32::MAX);
        let beyond = |limit: &f64| ((limit - self.home) * self.scale()).abs() > most;
        if self.limits.iter().any(beyond) {
            let message = "a limit lies beyond what the drive's 32-bit position can hold";
            checks.fail(&["limits"], message, "check the limits and the scale");
        }
        checks.rate("speed", self.speed);
        checks.rate("acceleration", self.acceleration);
        checks.positive("homing_speed", self.homing_speed);
        checks.positive("tolerance", self.tolerance);
    }

    pub(crate) fn description(&self) -> Description {
        let unit = self.unit();
        let flag = |name, meaning| SignalSpec::input(name, Type::Bool, meaning);
        let states = "The PLCopen state: disabled, standstill, homing, discrete_motion, stopping \
                      or error_stop";
        Description {
            kind: Kind::Axis(Coordinate {
                name: "position".into(),
                limits: self.limits,
                home: self.home,
                rotary: self.pulses_per_degree.is_some(),
            }),
            signals: vec![
                SignalSpec::input("position", Type::Float, format!("Where it is, in {unit}")),
                flag("homed", "The position can be trusted"),
                flag("enabled", "The motor is powered"),
                flag("moving", "The motor is running"),
                SignalSpec::one_of("state", &super::state::STATE_NAMES, states),
                flag("faulted", "The drive has an alarm"),
            ],
            tasks: self.tasks(),
        }
    }

    fn tasks(&self) -> Vec<TaskSpec> {
        let unit = self.unit();
        let [low, high] = self.limits;
        let position = |what| Param::new("position", Type::Float, format!("{what}, in {unit}"));
        let move_to = Signature::new("move_to", "Moves to an absolute position")
            .arg(position("The target").range(low, high))
            .arg(self.speed.param("speed", format!("In {unit}/s")))
            .arg((self.acceleration).param("acceleration", format!("In {unit}/s²")))
            .result(position("Where it came to rest"));
        let distance = Param::new("distance", Type::Float, format!("In {unit}"));
        let slowly = format!("In {unit}/s, and no more than the homing speed");
        let creep = Signature::new("creep", "Moves an unhomed axis a short way, slowly")
            .arg(distance.range(-LONGEST_CREEP, LONGEST_CREEP))
            .arg(self.speed.param("speed", slowly));
        let task = |signature, step, effect, needs| TaskSpec {
            signature,
            step,
            effect,
            needs,
        };
        let sound = || no_fault("reset");
        vec![
            task(
                Signature::new("enable", "Powers the motor, where it stands"),
                "power_on",
                Effect::Moves,
                vec![sound()],
            ),
            task(
                Signature::new("disable", "Stops the motor, then releases it"),
                "power_off",
                Effect::Stops,
                vec![],
            ),
            task(
                Signature::new("home", "Finds the home switch"),
                "find_home",
                Effect::Moves,
                vec![sound(), enabled()],
            ),
            task(
                move_to,
                "arrive",
                Effect::Moves,
                vec![sound(), homed(), enabled()],
            ),
            task(
                creep,
                "arrive",
                Effect::Moves,
                vec![sound(), unhomed(), enabled()],
            ),
            task(
                Signature::new("reset", "Clears the drive's alarm"),
                "clear_alarm",
                Effect::Still,
                vec![],
            ),
        ]
    }
}

pub(super) fn enabled() -> Need {
    let message = "is not enabled; run `enable` first";
    need("enabled", true, code::NOT_READY, message)
}
