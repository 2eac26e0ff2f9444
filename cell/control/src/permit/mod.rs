//! The one place that says what may move, and what may be on. Both answers are pure functions of
//! the cell's [`Situation`].
//!
//! | The cell | New work | An actuator that is on |
//! |---|---|---|
//! | Shutting down, Aborting, Aborted | Barred | Off |
//! | Not active | Barred, but for the program's ending | Off if a rule drives it |
//! | Stopping | Only cleanups and its task | Off at the end |
//! | Holding, Held | The program's, and in Held a client's | Parked, unless it was set in the hold |
//! | A guard is open | Only what moves nothing | Parked if the work can go on later, else off |
//! | A stop button or a line PLC's stop stands | Not a client's | As the state says, and no rule's comes on at rest |
//! | A state that a rule does not list | | Off, or parked while the cycle is |
//!
//! A parked actuator is at its safe value, and is restored before its work goes on.

#[cfg(test)]
mod tests;

use uniflow_plan::State;

/// Whether the cell takes work at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Active,
    Inactive,
    Closing,
}

/// All that a permit depends on, apart from who asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Situation {
    pub state: State,
    pub activity: Activity,
    /// Stopping has run its cleanups and its task, and now switches off what is left.
    pub is_making_safe: bool,
    /// A command to go on has been given since start-up, the last abort and the last open guard.
    pub is_armed: bool,
    /// The e-stop is pressed, or a guard that is not ignored is open.
    pub guard_is_open: bool,
    /// A stop button is pressed, or a line PLC commands a stop.
    pub stop_stands: bool,
}

/// Why something is not permitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bar {
    ShutDown,
    Inactive,
    State,
    StopStands,
    Guard,
    /// The run may only stop devices and set safe states.
    SafeOnly,
    Held,
}

/// A start of a task, or a write to an output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    /// A client asked for it, and it is no cleanup's doing.
    pub is_direct: bool,
    /// It moves a device or switches an actuator on.
    pub moves: bool,
    /// These two are of the run that does it.
    pub is_safe_only: bool,
    pub is_held: bool,
}

/// Whether new work may begin. What only stops a device or sets a safe value needs no permit.
pub(crate) fn may_begin(cell: Situation, work: Work) -> Result<(), Bar> {
    use State::*;
    let is_coming_to_rest = matches!(cell.state, Holding | Suspending | Stopping | Clearing);
    let is_aborted = cell.state.is_aborted();
    let bars = [
        (cell.activity == Activity::Closing, Bar::ShutDown),
        (
            work.is_direct && cell.activity == Activity::Inactive,
            Bar::Inactive,
        ),
        (
            work.is_direct && (is_aborted || is_coming_to_rest),
            Bar::State,
        ),
        (work.moves && cell.guard_is_open, Bar::Guard),
        (
            work.moves && work.is_direct && cell.stop_stands,
            Bar::StopStands,
        ),
        (work.moves && is_aborted, Bar::State),
        (work.is_safe_only, Bar::SafeOnly),
        (work.moves && work.is_held, Bar::Held),
    ];
    match bars.into_iter().find(|(applies, _)| *applies) {
        Some((_, bar)) => Err(bar),
        None => Ok(()),
    }
}

/// What an actuator may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    /// It may be on, and may be switched on.
    On,
    /// It may stay as it is or go off, and may not come on.
    Keep,
    /// It must be at its safe value for now, and is restored when the permit is `On` again.
    Parked,
    /// It must be at its safe value, and what asked for it is forgotten.
    Off(Bar),
}

/// What wants an actuator on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Driver<'a> {
    /// A rule that runs in these states.
    Rule(&'a [State]),
    /// The cycle, or the task of a state.
    Program,
    /// A task that a client started.
    Client,
}

/// An output that is wanted at something other than its safe value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Actuator<'a> {
    pub driver: Driver<'a>,
    /// The work that it belongs to is held, suspended or paused, or a part of that is.
    pub is_halted: bool,
    /// It was switched on during the present hold, on purpose.
    pub was_set_in_hold: bool,
    /// The task of Holding or of Suspending has switched it on, and the cycle must not meet it.
    pub ends_with_halt: bool,
    /// It holds a part, which only an abort may drop.
    pub stays_on_stop: bool,
    /// It has `on_hold: keep` or `safe: keep`.
    pub stays_on_hold: bool,
}

/// What an actuator may do. An indicator needs no permit, until the cell shuts down.
pub(crate) fn permit(cell: Situation, actuator: Actuator) -> Permit {
    let permit = match by_state(cell, actuator) {
        Permit::Off(bar) => return Permit::Off(bar),
        _ if is_parked_with_its_work(actuator) => Permit::Parked,
        _ if cell.guard_is_open && can_go_on_later(cell.state, actuator) => Permit::Parked,
        _ if cell.guard_is_open => Permit::Off(Bar::Guard),
        permit => permit,
    };
    // Closing a guard must switch nothing on. Elsewhere, tasks wait for `unhold` or `continue`.
    let needs_arming = match actuator.driver {
        Driver::Rule(_) => true,
        Driver::Program => cell.state == State::Idle,
        Driver::Client => false,
    };
    match permit {
        Permit::Parked | Permit::Off(_) if actuator.stays_on_hold => Permit::Keep,
        Permit::On if needs_arming && !cell.is_armed => Permit::Keep,
        permit => permit,
    }
}

fn by_state(cell: Situation, actuator: Actuator) -> Permit {
    use State::*;
    let state = cell.state;
    let leads_to = |states: &[State]| state.when_done().is_some_and(|next| states.contains(&next));
    match actuator.driver {
        _ if cell.activity == Activity::Closing => Permit::Off(Bar::ShutDown),
        _ if state.is_aborted() => Permit::Off(Bar::State),
        Driver::Rule(_) if cell.activity == Activity::Inactive => Permit::Off(Bar::Inactive),
        Driver::Rule(states) if states.contains(&state) => match state {
            Stopping if cell.is_making_safe && !leads_to(states) => Permit::Off(Bar::State),
            _ if cell.stop_stands && (state == Stopping || state.is_at_rest()) => Permit::Keep,
            _ => Permit::On,
        },
        Driver::Rule(states) if leads_to(states) => match state {
            // It must be on again before the cycle is.
            Unholding | Unsuspending => Permit::On,
            _ => Permit::Keep,
        },
        Driver::Rule(_) => match state {
            Holding | Held | Suspending | Suspended => Permit::Parked,
            _ => Permit::Off(Bar::State),
        },
        Driver::Program | Driver::Client => match state {
            Stopping if cell.is_making_safe && !actuator.stays_on_stop => Permit::Off(Bar::State),
            Unholding | Unsuspending if actuator.ends_with_halt && !actuator.stays_on_hold => {
                Permit::Off(Bar::State)
            }
            Holding | Held if !actuator.was_set_in_hold => Permit::Parked,
            _ => Permit::On,
        },
    }
}

fn is_parked_with_its_work(actuator: Actuator) -> bool {
    let runs_while_held =
        matches!(actuator.driver, Driver::Rule(states) if states.contains(&State::Held));
    actuator.is_halted && !runs_while_held
}

/// Whether a guard that holds leaves the actuator's work in a state that a command continues.
fn can_go_on_later(state: State, actuator: Actuator) -> bool {
    match (state, actuator.driver) {
        (State::Idle, Driver::Client) => false,
        (State::Idle, _) => true,
        _ => (state == State::Execute || state.is_holding()) && !actuator.was_set_in_hold,
    }
}
