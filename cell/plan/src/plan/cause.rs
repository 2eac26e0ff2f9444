//! What a failure means to the steps around it.

use uniflow_value::code;

/// Why a run failed, as far as that decides what may be done about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The work went wrong. `retry`, `on_timeout` and `catch` may take it up.
    Fault,
    /// Something that protects the machine or its records refused. Nothing may catch it.
    Protection,
    /// It only passes on a cancel, a stop or an abort. Nothing may catch it, and it is no alarm.
    Interruption,
}

impl Cause {
    /// The cause behind a failure's code.
    pub fn of(failure_code: &str) -> Cause {
        match failure_code {
            code::CANCELLED | code::STOPPED | code::ABORTED | code::SHUT_DOWN => {
                Cause::Interruption
            }
            code::INTERLOCK | code::ESTOP | code::GUARD | code::WRONG_STATE => Cause::Protection,
            code::INACTIVE | code::STORE | code::PANIC => Cause::Protection,
            _ => Cause::Fault,
        }
    }
}
