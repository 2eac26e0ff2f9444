//! Whether a part is between the fingers, which the gripper tells only some of the time.

use std::time::Duration;

use super::registers::{Fingers, Status};
use super::{Robotiq2fConfig, Side};

/// How far the fingers may creep into a part before it counts as lost, in mm.
const SLIP: f64 = 2.0;
/// How long they must then rest in contact to count as gripping again.
const REGRIP: Duration = Duration::from_millis(200);

/// Each case but the first has the fingers' position when it began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Grip {
    Empty,
    Held(u8),
    /// The gripper keeps its contact flag while it closes in after a part that has moved or gone.
    Slipping(u8, Duration),
    /// No grip is confirmed, and none can be ruled out.
    Possible(u8),
}

impl Robotiq2fConfig {
    /// The contact that is a grip. The other is an obstacle.
    pub(super) fn gripping_contact(&self) -> Fingers {
        match self.grip {
            Side::Outside => Fingers::ContactClosing,
            Side::Inside => Fingers::ContactOpening,
        }
    }
}

impl Grip {
    /// With no history, fingers that rest part of the way may rest on something.
    pub(super) fn first(config: &Robotiq2fConfig, status: Status) -> Grip {
        let gap = config.opening(status.position);
        // Stock fingers stop some counts short of the ends.
        match (SLIP..config.stroke() * 0.95).contains(&gap) {
            true => Grip::Possible(status.position),
            false => Grip::Empty,
        }
    }

    pub(super) fn next(self, config: &Robotiq2fConfig, status: Status, now: Duration) -> Grip {
        let here = status.position;
        let (Grip::Held(at) | Grip::Slipping(at, _) | Grip::Possible(at)) = self else {
            let grips = status.activated() && status.go;
            return match grips && status.fingers == config.gripping_contact() {
                true => Grip::Held(here),
                false => Grip::Empty,
            };
        };
        if !status.activated() {
            // The fingers lock without power, and their position means nothing until activation.
            return Grip::Possible(at);
        }
        let stayed = here.abs_diff(at) <= 1;
        if !status.go || status.fingers == Fingers::Moving {
            return if stayed { self } else { Grip::Empty };
        }
        if status.fingers != config.gripping_contact() {
            return Grip::Empty;
        }
        match self {
            Grip::Held(_) if (config.opening(here) - config.opening(at)).abs() <= SLIP => self,
            Grip::Slipping(_, since) if stayed && now < since + REGRIP => self,
            Grip::Held(_) | Grip::Slipping(..) if !stayed => Grip::Slipping(here, now),
            _ => Grip::Held(here),
        }
    }
}
