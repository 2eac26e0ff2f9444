//! Stopped and Aborted mean off, and so do Held and an open guard for all that does not stay on a hold.

use uniflow_control::State;

use super::super::GRACE;
use super::{Actuator, View};
use crate::Failure;
use crate::session::Checked;
use crate::subject::guard_name;

impl Actuator {
    /// Whether the cell, by being in its state, says that this is off.
    fn is_said_off(&self, view: &View) -> bool {
        let (state, history) = (view.state, &self.history);
        let is_its_state = self.rule(view).map(|(_, states)| states.contains(&state));
        match (state, is_its_state) {
            (State::Aborted, _) => true,
            (State::Held | State::Suspended, _) if self.stays_on_hold() => false,
            (State::Stopped | State::Held | State::Suspended, Some(is_its_state)) => !is_its_state,
            (State::Stopped, None) if self.spec(view).stays_on_stop => false,
            (State::Stopped | State::Held, None) => !history.is_set_on_purpose,
            (State::Suspended, None) => history.written_for == Some(State::Execute),
            _ => false,
        }
    }

    /// Whether the cycle has switched it on, and a hold would switch it off.
    fn is_the_cycles(&self) -> bool {
        self.history.written_for == Some(State::Execute) && !self.stays_on_hold()
    }

    /// Whether its rule has no business in the present state, which need not have waited for it.
    fn is_out_of_its_states(&self, view: &View) -> bool {
        matches!(view.state, State::Idle | State::Execute | State::Completed)
            && self
                .rule(view)
                .is_some_and(|(_, states)| !states.contains(&view.state))
    }

    pub(super) fn check_off(&mut self, view: &View, guard: Option<usize>) -> Checked {
        let is_on = self.is_on() && self.output.safe.is_some();
        let is_excused = is_on && (self.is_unreported() || view.is_excused(self.terminal.device));
        self.history.excused.excuse(is_on, is_excused, view.now);
        let is_judged = is_on && !self.history.excused.is_within(GRACE, view.now);
        let (guard, state) = (guard.filter(|_| !self.stays_on_hold()), view.state);
        // A device that has fallen silent may not have heard its safe value.
        let is_read = view.signals[self.signal].is_some();
        let is_paused = is_on && self.is_the_cycles() && view.is_cycle_paused();
        self.history.is_restored_in_pause &= is_paused;
        let is_paused = is_paused && !self.history.is_restored_in_pause;
        let is_unwanted = guard.is_some() || is_paused || self.is_out_of_its_states(view);
        let is_due = is_judged && is_read && is_unwanted;
        let is_overdue = self.history.overdue.outlasts(GRACE, is_due, view.now);
        let expected = match guard {
            _ if is_judged && self.is_said_off(view) => format!("{state} means off"),
            _ if !is_overdue => return Ok(()),
            Some(guard) => format!(
                "actuators are off while {} stands",
                guard_name(&view.plan().guards[guard])
            ),
            None if is_paused => "a pause switches off the cycle's actuators".into(),
            None => "a rule drives an actuator only in its states".into(),
        };
        Err(Failure::new(
            expected,
            format!("the cell is {state}, and {}", self.shown(view)),
        ))
    }
}
