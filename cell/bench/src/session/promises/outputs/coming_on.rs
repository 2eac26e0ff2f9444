//! Nothing comes on by itself. It takes a step that writes it, the end of a hold, or a rule that
//! has been told to go on since the cause of its last stop went.

use uniflow_control::State;
use uniflow_value::Value;

use super::{Actuator, View};
use crate::Failure;
use crate::session::Checked;
use crate::subject::guard_name;

/// Why an actuator may not come on.
enum Bar {
    Guard(usize),
    State,
    NoCommand,
    NoStep,
}

impl Actuator {
    fn bar(&self, view: &View, guard: Option<usize>) -> Option<Bar> {
        let (state, history) = (view.state, &self.history);
        let is_resuming = matches!(state, State::Unholding | State::Unsuspending);
        let is_resumed = history.resumed.0.is_some();
        if let Some(guard) = guard {
            return Some(Bar::Guard(guard));
        }
        if state.is_aborted() {
            return Some(Bar::State);
        }
        if let Some((_, states)) = self.rule(view) {
            let is_its_state =
                states.contains(&state) || (is_resuming && states.contains(&State::Execute));
            return match is_its_state {
                // Going on from a pause is as good a command as `unhold`.
                true if is_resumed && view.is_cycle_paused() => None,
                true => (!history.is_armed).then_some(Bar::NoCommand),
                false => Some(Bar::State),
            };
        }
        // What the setup left on is restored by `start`, if a guard was opened in Idle.
        let is_restored =
            history.has_been_on && (is_resuming || state == State::Starting || is_resumed);
        (history.writing.is_empty() && !is_restored).then_some(Bar::NoStep)
    }

    pub(super) fn note_permit(&mut self, view: &View, guard: Option<usize>) {
        let may = self.bar(view, guard).is_none();
        self.history.may_come_on.note(may, view.now);
        // The controller's write changes nothing if the output was on already.
        self.history.has_been_on |= may && self.is_on();
    }

    pub(super) fn note_switched_off(&mut self, view: &View) {
        let mut interlocks = self.spec(view).interlocks.iter();
        let is_met = |at: &usize| {
            view.believed(&view.plan().interlocks[*at].require) == Some(Value::Bool(true))
        };
        self.history.is_armed &= interlocks.all(is_met);
        // A stop and each further abort write the safe values, whatever has been read.
        if view.state.is_aborted() || view.state == State::Stopping {
            self.note_write(view);
        }
        // The command to go on may have been given since the write. On the wire, nobody can tell.
        if view.is_virtual && !self.history.resumed.is_within(view.in_flight(), view.now) {
            self.history.resumed = Default::default();
        }
    }

    pub(super) fn check_coming_on(&mut self, view: &View, guard: Option<usize>) -> Checked {
        self.note_permit(view, guard);
        if !std::mem::take(&mut self.was_switched_on) {
            return Ok(());
        }
        let was_on_its_way = self
            .history
            .may_come_on
            .is_within(view.in_flight(), view.now);
        let why = match self.bar(view, guard).filter(|_| !was_on_its_way) {
            None => {
                (self.history.has_been_on, self.history.is_restored_in_pause) = (true, true);
                return Ok(());
            }
            Some(Bar::Guard(guard)) => {
                format!("while {} stands", guard_name(&view.plan().guards[guard]))
            }
            Some(Bar::State) => format!("while the cell is {}", view.state),
            Some(Bar::NoCommand) => "with no `reset`, `start` or `unhold` first".into(),
            Some(Bar::NoStep) => "with no step that sets it".into(),
        };
        let seen = format!("`{}` came on {why}", self.spec(view).name);
        Err(Failure::new("nothing comes on by itself", seen))
    }
}
