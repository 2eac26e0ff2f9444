//! Interlocks: conditions that a task or an output needs in order to start and to go on.

use std::rc::Rc;

use uniflow::Control;
use uniflow_value::{Refusal, code};

use super::rules::Drive;
use crate::runtime::{Core, failure};

impl Core {
    /// Refuses `what`, a task or an output, if one of these interlocks is broken. A stale one is.
    pub(crate) fn check_interlocks(
        &self,
        interlocks: &[usize],
        what: impl Fn() -> String,
    ) -> Result<(), Refusal> {
        let mut interlocks = interlocks.iter().map(|index| &self.plan.interlocks[*index]);
        let Some(broken) = interlocks.find(|interlock| self.test(&interlock.require) != Some(true))
        else {
            return Ok(());
        };
        let (name, require) = (&broken.name, &broken.require);
        let message = format!(
            "the interlock `{name}` forbids `{}`: it needs `{}`, and {}",
            what(),
            require.text(),
            self.explain(require)
        );
        Err(Refusal::new(code::INTERLOCK, message))
    }
}

pub(super) fn watch(core: &Rc<Core>, pump: &Control, index: usize) {
    let mut drives: Vec<_> = core.plan.interlocks[index]
        .outputs
        .iter()
        .map(|output| Drive::new(*output))
        .collect();
    core.watch(pump, move |core, pump| {
        let interlock = &core.plan.interlocks[index];
        if core.test(&interlock.require) == Some(true) || core.is_connecting(&interlock.require) {
            return drives.iter_mut().for_each(Drive::forget);
        }
        let cause = |what: &str| {
            core.check_interlocks(&[index], || what.into())
                .expect_err("it is broken")
        };
        for run in core.runs.select(|live| {
            live.task
                .is_some_and(|task| interlock.tasks.contains(&task))
        }) {
            let label = core
                .runs
                .with(run, |live| format!("{}.{}", live.info.flow, live.info.task));
            pump.fail(run, failure(cause(&label.unwrap_or_default())));
        }
        for (drive, &output) in drives.iter_mut().zip(&interlock.outputs) {
            let plan = &core.plan.signals[output];
            // A rule makes its own output safe. `safe: keep` has no state to force.
            let Some(safe) = plan.safe_value().filter(|_| plan.rule.is_none()) else {
                continue;
            };
            let writer = core.take_writer(output);
            let is_on = core.signals[output]
                .get()
                .is_some_and(|value| !core.is_safe(output, &value));
            let failed = writer.is_some_and(|run| pump.fail(run, failure(cause(&plan.name))));
            if is_on && !failed && !drive.has_written() {
                core.raise_once(&interlock.name, cause(&plan.name), String::new());
            }
            if is_on || writer.is_some() || drive.has_written() {
                drive.keep_at(core, pump, safe);
            }
        }
    });
}
