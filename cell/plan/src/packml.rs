//! PackML states, commands and modes (ISA-TR88.00.02-2022), with the numbers that PLCs use.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares an enum whose variants have a PackML number and a name.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[allow(missing_docs)]
        pub enum $name { $($variant = $number,)* }

        impl $name {
            /// All of them, by number.
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            /// Its name in files, commands and metrics.
            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }

            /// The one with this PackML number.
            pub fn from_number(number: i64) -> Option<Self> {
                Self::ALL.iter().copied().find(|one| *one as i64 == number)
            }

            /// The one with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|one| one.name() == name)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

numbered! {
    /// The state of the cell. It starts in `Stopped`.
    State {
        Clearing = 1 "clearing",
        Stopped = 2 "stopped",
        Starting = 3 "starting",
        Idle = 4 "idle",
        Suspended = 5 "suspended",
        Execute = 6 "execute",
        Stopping = 7 "stopping",
        Aborting = 8 "aborting",
        Aborted = 9 "aborted",
        Holding = 10 "holding",
        Held = 11 "held",
        Unholding = 12 "unholding",
        Suspending = 13 "suspending",
        Unsuspending = 14 "unsuspending",
        Resetting = 15 "resetting",
        Completing = 16 "completing",
        Completed = 17 "completed",
    }
}

numbered! {
    /// A command that changes the state.
    PackMl {
        Reset = 1 "reset",
        Start = 2 "start",
        Stop = 3 "stop",
        Hold = 4 "hold",
        Unhold = 5 "unhold",
        Suspend = 6 "suspend",
        Unsuspend = 7 "unsuspend",
        Abort = 8 "abort",
        Clear = 9 "clear",
        Complete = 10 "complete",
    }
}

numbered! {
    /// The mode of the cell. It starts in `Production`, and the program does not start in `Manual`.
    Mode {
        Production = 1 "production",
        Maintenance = 2 "maintenance",
        Manual = 3 "manual",
    }
}

impl PackMl {
    /// Whether it brings the cell to rest.
    pub fn halts(self) -> bool {
        matches!(
            self,
            PackMl::Abort | PackMl::Stop | PackMl::Hold | PackMl::Suspend
        )
    }
}

impl State {
    /// The state that `command` leads to, if it is allowed here.
    pub fn after(self, command: PackMl) -> Option<State> {
        use State::*;
        Some(match (command, self) {
            (PackMl::Reset, Stopped | Completed) => Resetting,
            (PackMl::Start, Idle) => Starting,
            (PackMl::Stop, Clearing | Stopped | Stopping | Aborting | Aborted) => return None,
            (PackMl::Stop, _) => Stopping,
            // PackML has only the first two. A hold that is lost would let the cell go on by itself.
            (PackMl::Hold, Execute | Suspended | Suspending | Unsuspending | Unholding) => Holding,
            (PackMl::Unhold, Held) => Unholding,
            (PackMl::Suspend, Execute) => Suspending,
            (PackMl::Unsuspend, Suspended) => Unsuspending,
            (PackMl::Abort, Aborting | Aborted) => return None,
            (PackMl::Abort, _) => Aborting,
            (PackMl::Clear, Aborted) => Clearing,
            (PackMl::Complete, Execute | Held | Suspended) => Completing,
            _ => return None,
        })
    }

    /// Where this state leads when its work is done. `None` if it lasts until a command.
    pub fn when_done(self) -> Option<State> {
        use State::*;
        Some(match self {
            Resetting => Idle,
            Starting | Unholding | Unsuspending => Execute,
            Stopping | Clearing => Stopped,
            Holding => Held,
            Suspending => Suspended,
            Aborting => Aborted,
            Completing => Completed,
            _ => return None,
        })
    }

    /// Whether the program is at rest, so that all flows may be commanded directly.
    pub fn is_at_rest(self) -> bool {
        matches!(self, State::Stopped | State::Idle | State::Completed)
    }

    /// Whether the program is under way, held or not, and is not being stopped.
    pub fn is_at_work(self) -> bool {
        !self.is_at_rest()
            && !self.is_aborted()
            && !matches!(self, State::Stopping | State::Clearing)
    }

    /// Whether the cycle is held or suspended, or on its way into or out of that.
    pub fn is_holding(self) -> bool {
        use State::*;
        matches!(
            self,
            Holding | Held | Unholding | Suspending | Suspended | Unsuspending
        )
    }

    /// Whether the cell is aborting or aborted.
    pub fn is_aborted(self) -> bool {
        matches!(self, State::Aborting | State::Aborted)
    }
}
