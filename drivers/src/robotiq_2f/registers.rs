//! The gripper's three command and three status registers, from its instruction manual.
//! Names in brackets are the manual's.

pub(super) const COMMAND: u16 = 0x03E8;
pub(super) const STATUS: u16 = 0x07D0;

const ACTIVATE: u8 = 1 << 0;
const GO: u8 = 1 << 3;

pub(super) const TOO_HOT: u8 = 0x08;
pub(super) const NO_TRAFFIC: u8 = 0x09;
pub(super) const OVERCURRENT: u8 = 0x0E;

/// What the gripper is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    /// (rACT) A rising edge runs the full stroke. It must stay set afterwards.
    pub(super) activate: bool,
    /// (rGTO) Clear, it stops the fingers, and the gripper no longer senses a part.
    pub(super) go: bool,
    /// (rPR) 0 is open and 255 closed.
    pub(super) target: u8,
    pub(super) speed: u8,
    pub(super) force: u8,
}

/// (gSTA)
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Activation {
    #[default]
    Reset = 0,
    Running = 1,
    Done = 3,
}

/// (gOBJ) It means nothing unless `go` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fingers {
    #[default]
    Moving = 0,
    ContactOpening = 1,
    ContactClosing = 2,
    AtTarget = 3,
}

/// What the gripper tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Status {
    /// (gACT, gGTO, gPR) The order that this status belongs to.
    pub(super) activate: bool,
    pub(super) go: bool,
    pub(super) target: u8,
    pub(super) activation: Activation,
    pub(super) fingers: Fingers,
    /// (kFLT, gFLT) The controller's in the high half, the gripper's in the low one.
    pub(super) fault: u8,
    /// (gPO)
    pub(super) position: u8,
    /// (gCU) About 10 mA a count.
    pub(super) current: u8,
}

fn action_bits(activate: bool, go: bool) -> u8 {
    (u8::from(activate) * ACTIVATE) | (u8::from(go) * GO)
}

impl Order {
    pub(super) fn words(self) -> [u16; 3] {
        let action = action_bits(self.activate, self.go);
        [[action, 0], [0, self.target], [self.speed, self.force]].map(u16::from_be_bytes)
    }

    pub(super) fn from_words(words: [u16; 3]) -> Self {
        let [[action, _], [_, target], [speed, force]] = words.map(u16::to_be_bytes);
        Order {
            activate: action & ACTIVATE != 0,
            go: action & GO != 0,
            target,
            speed,
            force,
        }
    }
}

impl Status {
    pub(super) fn words(self) -> [u16; 3] {
        let bits = action_bits(self.activate, self.go)
            | (self.activation as u8) << 4
            | (self.fingers as u8) << 6;
        let bytes = [
            [bits, 0],
            [self.fault, self.target],
            [self.position, self.current],
        ];
        bytes.map(u16::from_be_bytes)
    }

    pub(super) fn from_words(words: [u16; 3]) -> Self {
        let [[bits, _], [fault, target], [position, current]] = words.map(u16::to_be_bytes);
        Status {
            activate: bits & ACTIVATE != 0,
            go: bits & GO != 0,
            target,
            activation: match bits >> 4 & 3 {
                0 => Activation::Reset,
                3 => Activation::Done,
                _ => Activation::Running,
            },
            fingers: match bits >> 6 {
                0 => Fingers::Moving,
                1 => Fingers::ContactOpening,
                2 => Fingers::ContactClosing,
                _ => Fingers::AtTarget,
            },
            fault,
            position,
            current,
        }
    }

    /// Whether it takes moves, now or once it has cooled down.
    pub(super) fn activated(self) -> bool {
        self.activate && self.activation == Activation::Done && !needs_activation(self.fault)
    }

    pub(super) fn moving(self) -> bool {
        let travels = self.activated() && self.go && self.fingers == Fingers::Moving;
        travels || self.activation == Activation::Running && !self.faulted()
    }

    /// The codes left out only say that a command waits or never ran, or that the line was idle.
    pub(super) fn faulted(self) -> bool {
        !matches!(self.fault, 0 | 0x04 | 0x05 | 0x07 | NO_TRAFFIC)
    }
}

pub(super) fn needs_activation(fault: u8) -> bool {
    matches!(fault & 0xF, 0x03 | 0x0A..)
}

pub(super) fn fault_words(fault: u8) -> String {
    let cause = match (fault >> 4, fault & 0xF) {
        (0x4, _) => "its controller has no 24 V supply",
        (0x5, _) => "its controller finds no gripper",
        (0x9, _) => "its controller is booting",
        (0xC, _) => "its controller is in emergency stop",
        (0xE, _) => "overcurrent in its controller",
        (0, 0x03) => "the brake has failed",
        (0, TOO_HOT) => "too hot; it recovers by itself once it has cooled",
        (0, 0x0A) => "the supply voltage is too low",
        (0, 0x0B) => "an emergency release is under way",
        (0, 0x0C) => "an internal error",
        (0, 0x0D) => "activation failed; is something between the fingers?",
        (0, OVERCURRENT) => "overcurrent",
        (0, 0x0F) => "an emergency release has ended",
        _ => "a code that the manual does not list",
    };
    format!("gripper fault {fault:#04x}: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_replies_decode_as_the_manual_explains_them() {
        let decode = |words| {
            let status = Status::from_words(words);
            assert_eq!(status.words(), words);
            (status.activation, status.fingers, status.position)
        };
        use {Activation::*, Fingers::*};
        assert_eq!(decode([0x1100, 0, 0]), (Running, Moving, 0));
        assert_eq!(decode([0x3100, 0, 0]), (Done, Moving, 0));
        assert_eq!(decode([0x3900, 0, 0xBB10]), (Done, Moving, 187));
        assert_eq!(decode([0xB900, 0xFF, 0xBD00]), (Done, ContactClosing, 189));
        assert_eq!(decode([0xF900, 0, 0x0D00]), (Done, AtTarget, 13));
        assert!(!Status::from_words([0x3100, 0, 0]).moving());
        assert!(Status::from_words([0x3900, 0, 0xBB10]).moving());
    }
}
