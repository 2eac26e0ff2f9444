//! Cylinders, pneumatic grippers and vacuum cups. All are an [`Actuator`]: valves
//! send it to one of two sides, and sensors or time say when it is there.

mod actuator;
mod cylinder;
mod sim;
mod stroke;
mod vacuum;

use std::rc::Rc;

use uniflow_drivers::{Description, Effect, Kind, Need, SignalSpec, TaskSpec};
use uniflow_value::{Fault, Param, Signature, Type, code};

pub(super) use cylinder::CylinderConfig;
pub(super) use vacuum::VacuumConfig;

use self::actuator::{Actuator, Reset};
use self::stroke::Stroke;
use super::signals::Switched;
use uniflow_control::{Launch, Launched, Output, Uses};

/// The sides, as indices. A gripper is at work when it grips, and a cylinder when it is extended.
const REST: usize = 0;
const WORK: usize = 1;

const RESET: &str = "reset";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Cylinder,
    /// A gripper, which grips by opening if `inside`.
    Fingers {
        inside: bool,
    },
    Cup,
}

impl Role {
    /// The task that goes to each side.
    fn tasks(self) -> [&'static str; 2] {
        match self {
            Role::Cylinder => ["retract", "extend"],
            Role::Fingers { inside: true } => ["close", "open"],
            Role::Fingers { inside: false } | Role::Cup => ["open", "close"],
        }
    }

    fn start(self, task: &str, launch: Launch<Rc<Actuator>>) -> Launched {
        match task {
            RESET => launch.task(Reset),
            _ => launch.task(Stroke::new(self, task)),
        }
    }

    fn side_of(self, task: &str) -> usize {
        usize::from(task == self.tasks()[WORK])
    }

    /// The signals are in the order in which [`Actuator`] publishes them.
    fn description(self) -> Description {
        let flag = |(name, meaning)| SignalSpec::input(name, Type::Bool, meaning);
        let moves = |signature| TaskSpec {
            signature,
            step: "travel",
            effect: Effect::Moves,
            needs: Vec::new(),
        };
        let reset = TaskSpec {
            signature: Signature::new(RESET, "Believes its sensors again, after a jam"),
            step: "forget",
            effect: Effect::Still,
            needs: Vec::new(),
        };
        let moving = ("moving", "It has not yet done what its valves ask");
        let [rest, work] = self.tasks();
        if self == Role::Cylinder {
            let ends = [
                ("retracted", "It is in, and stays so"),
                ("extended", "It is out, and stays so"),
            ];
            return Description {
                kind: Kind::Other,
                signals: [ends[REST], ends[WORK], moving].map(flag).into(),
                tasks: vec![
                    moves(Signature::new(work, "Moves the rod out")),
                    moves(Signature::new(rest, "Moves the rod in")),
                    reset,
                ],
            };
        }
        let holding = ("holding", "It grips a part");
        let may_hold = ("may_hold", "It grips a part, or that cannot be ruled out");
        let tells = |task, what| {
            moves(Signature::new(task, what).result(Param::new(holding.0, Type::Bool, holding.1)))
        };
        let force = Param::new("force", Type::Bool, "Even if a part may fall").default(false);
        let mut activate = moves(Signature::new("activate", "Makes it ready to grip").arg(force));
        activate.needs.push(Need {
            signal: may_hold.0,
            value: false,
            unless: Some("force"),
            refusal: Fault::new(
                code::NOT_READY,
                "may be holding a part, which activation would drop; \
                 secure the part, then run `activate` with `force: true`",
            ),
        });
        Description {
            kind: Kind::Gripper,
            signals: [holding, may_hold, moving].map(flag).into(),
            tasks: vec![
                activate,
                tells(rest, "Lets go"),
                tells(work, "Grips a part, or nothing"),
                reset,
            ],
        }
    }
}

/// The side that valves in these states ask for: none if both are off, or both on.
/// A valve that the device lacks has no state.
fn side_asked(rest: Option<bool>, work: Option<bool>) -> Option<usize> {
    match (rest, work) {
        (Some(rest), Some(work)) if rest == work => None,
        (_, Some(work)) => Some(usize::from(work)),
        (rest, None) => rest.map(|rest| usize::from(!rest)),
    }
}

/// Refuses a valve whose safe state would let go of a part.
fn reject_drop(uses: &mut Uses, valve: &Output, Switched { name, .. }: &Switched) {
    uses.reject(
        valve,
        format!("the safe state of `{name}` lets go of a part at every abort and exit"),
        "give it `safe: keep`; if the part is meant to fall, write `drop_on_abort: true` here",
    );
}
