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

/// An output that an interlock guards.
struct Guarded {
    output: usize,
    drive: Drive,
    /// Whether it is to be made safe. That outlasts a break which ends before the device hears of it.
    is_forced: bool,
}

pub(super) fn watch(core: &Rc<Core>, pump: &Control, index: usize) {
    let guarded = |&output: &usize| Guarded {
        output,
        drive: Drive::new(output),
        is_forced: false,
    };
    let mut outputs: Vec<_> = core.plan.interlocks[index]
        .outputs
        .iter()
        .map(guarded)
        .collect();
    core.watch(pump, move |core, pump| {
        let interlock = &core.plan.interlocks[index];
        let is_broken =
            core.test(&interlock.require) != Some(true) && !core.is_connecting(&interlock.require);
        let cause = |what: &str| {
            core.check_interlocks(&[index], || what.into())
                .expect_err("it is broken")
        };
        let is_guarded = |task| core.plan[task].interlocks.contains(&index);
        let guarded_runs = || core.runs.select(|live| live.task.is_some_and(is_guarded));
        for run in is_broken.then(guarded_runs).unwrap_or_default() {
            let label = core
                .runs
                .with(run, |live| format!("{}.{}", live.info.flow, live.info.task));
            core.fail(pump, run, failure(cause(&label.unwrap_or_default())));
        }
        for Guarded {
            output,
            drive,
            is_forced,
        } in &mut outputs
        {
            let plan = &core.plan.signals[*output];
            // A rule makes its own output safe. `safe: keep` has no state to force.
            let Some(safe) = plan.safe_value().filter(|_| plan.rule.is_none()) else {
                continue;
            };
            if is_broken {
                let writer = core.take_writer(*output);
                let is_on = core.signals[*output]
                    .get()
                    .is_some_and(|value| !core.is_safe(*output, &value));
                let failed =
                    writer.is_some_and(|run| core.fail(pump, run, failure(cause(&plan.name))));
                if is_on && !failed && !*is_forced {
                    core.raise_once(&interlock.name, cause(&plan.name), String::new());
                }
                let may_be_on = core.signals[*output].get().is_none() && core.answers(*output);
                *is_forced |= is_on || may_be_on || writer.is_some();
            } else if drive.is_written() || core.has_writer(*output) {
                *is_forced = false;
                drive.forget();
            }
            if *is_forced {
                drive.keep_at(core, pump, safe);
            }
        }
    });
}
