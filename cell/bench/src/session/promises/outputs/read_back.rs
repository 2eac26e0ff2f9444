//! An output that is lost or found on is an alarm, and the cycle that relied on it counts no good part.

use std::time::Duration;

use uniflow_control::{Alarm, RunInfo, Severity};

use super::super::{GRACE, Since};
use super::{Actuator, View};
use crate::Failure;
use crate::session::Checked;

/// The output is not as the controller left it.
pub(super) struct Mismatch {
    since: Duration,
    is_lost: bool,
    has_alarm: bool,
    /// Since when the controller could have read it, and has raised no alarm.
    unreported: Since,
    /// The run of the cycle that relied on it.
    cycle: Option<u64>,
}

impl Actuator {
    /// Something other than the controller has given it its present value.
    pub(super) fn note_foreign_change(&mut self, was_on: bool, view: &View) {
        let (spec, is_on) = (self.spec(view), self.is_on(view));
        let is_lost = was_on && self.history.has_been_on;
        let is_found = is_on && spec.safe_value().is_some();
        let is_read_back = view.subject.is_read_back(self.signal);
        // A write that crosses the change can hide it from any controller.
        let can_be_seen = is_read_back && !self.is_being_written(view);
        let is_cycle = |run: &&RunInfo| {
            view.plan()
                .cycle
                .is_some_and(|cycle| view.is_task(run, cycle))
        };
        let cycle = view.runs.values().find(is_cycle).filter(|cycle| {
            let is_clients = cycle.parent.is_none() && view.state.is_at_rest() && spec.in_program;
            is_lost && (self.rule.is_some() || self.history.written_for.is_some() || is_clients)
        });
        let history = &mut self.history;
        history.excused.note(is_on, view.now);
        history.before_hold = None;
        history.is_armed &= !is_lost;
        // What cannot be read back goes off only with the next stop.
        history.is_set_on_purpose |= !is_read_back;
        history.mismatch = (can_be_seen && (is_lost || is_found)).then(|| Mismatch {
            since: view.now,
            is_lost,
            has_alarm: false,
            unreported: Since::default(),
            cycle: cycle.map(|run| run.id),
        });
        view.alarms
            .iter()
            .for_each(|alarm| self.note_alarm(alarm, view));
    }

    /// A step that writes it at about the same time can hide the mismatch.
    pub(super) fn note_write_near_mismatch(&mut self, view: &View) {
        (self.history.mismatch)
            .take_if(|it| !it.has_alarm && view.now <= it.since + view.in_flight());
    }

    /// An alarm about its device will do too: it is how a loss of power shows first.
    pub(super) fn note_alarm(&mut self, alarm: &Alarm, view: &View) {
        let device = &view.plan().wiring.devices[self.terminal.device].name;
        let name = &*self.spec(view).name;
        if let Some(mismatch) = &mut self.history.mismatch {
            let is_about_it =
                alarm.source == name || alarm.source == *device || alarm.message.contains(name);
            mismatch.has_alarm |= is_about_it && alarm.severity == Severity::Alarm;
        }
    }

    pub(super) fn check_alarm(&mut self, view: &View) -> Checked {
        let Some(mismatch) = &mut self.history.mismatch else {
            return Ok(());
        };
        let is_unreported = !mismatch.has_alarm && !view.is_cut_off(self.terminal.device);
        if !mismatch.unreported.outlasts(GRACE, is_unreported, view.now) {
            return Ok(());
        }
        let what = if mismatch.is_lost { "lost" } else { "found on" };
        let seen = format!(
            "`{}` was {what}, and no alarm says so",
            self.spec(view).name
        );
        Err(Failure::new(
            "an output that is lost or found on is an alarm",
            seen,
        ))
    }

    /// A part has been counted good.
    pub(super) fn check_good_part(&self, view: &View) -> Checked {
        let Some(mismatch) = &self.history.mismatch else {
            return Ok(());
        };
        // No controller knows of a loss before its next reading comes, or fails to.
        let reading = &view.signals[self.signal];
        let could_know = mismatch.has_alarm
            || reading.is_none()
            || *reading == self.value
            || view.now > mismatch.since + GRACE;
        if could_know
            && mismatch
                .cycle
                .is_some_and(|run| view.runs.contains_key(&run))
        {
            let seen = format!(
                "`{}` was lost in this cycle, and its part was counted good",
                self.spec(view).name
            );
            return Err(Failure::new(
                "work that relied on a lost output counts no good part",
                seen,
            ));
        }
        Ok(())
    }
}
