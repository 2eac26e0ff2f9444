//! What a hold has switched off is on again before the cycle goes on.

use uniflow_control::State;

use super::{Actuator, View};
use crate::Failure;
use crate::session::Checked;

impl Actuator {
    /// The cell is about to enter `next`.
    pub(super) fn note_hold(&mut self, next: State, view: &View) {
        if view.state == State::Execute && next.is_holding() {
            // A write that is under way leaves it open what the cycle wants.
            let is_programs = self.rule.is_some() || self.history.written_for.is_some();
            let is_relied_on = is_programs
                && self.is_on()
                && !self.stays_on_hold()
                && !self.is_being_written(view);
            self.motor
                .iter_mut()
                .for_each(|motor| motor.note_hold(view));
            self.history.before_hold = self.value.clone().filter(|_| is_relied_on);
        } else if !next.is_holding() && next != State::Execute {
            self.history.before_hold = None;
        }
    }

    pub(super) fn check_restored(&mut self, view: &View) -> Checked {
        let Some(before) = self.history.before_hold.take() else {
            return Ok(());
        };
        let is_as_before = |value| self.output.shows(&before, value);
        // A rule may change its mind during a hold.
        let wanted = self.rule(view).map(|(follows, _)| view.believed(follows));
        if wanted
            .as_ref()
            .is_some_and(|wanted| !wanted.as_ref().is_some_and(is_as_before))
        {
            return Ok(());
        }
        if view.state != State::Execute || view.is_cycle_paused() {
            self.history.before_hold = Some(before);
            return Ok(());
        }
        let wrong = match self.value.as_ref().is_some_and(is_as_before) {
            true => self
                .motor
                .as_ref()
                .and_then(|motor| motor.wrong_speed(view)),
            false => Some(format!("{}, which was {before}", self.shown(view))),
        };
        let Some(wrong) = wrong else { return Ok(()) };
        let seen = format!("the cell is execute, and {wrong}");
        Err(Failure::new(
            "what a hold switched off is restored before the work goes on",
            seen,
        ))
    }
}
