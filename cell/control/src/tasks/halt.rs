//! The tasks `stop`, `hold` and `resume`, which every device that moves has.

use std::marker::PhantomData;
use std::rc::Rc;

use uniflow::Name;
use uniflow::prelude::*;
use uniflow_drivers::Effect;
use uniflow_value::code;

use crate::TaskId;
use crate::runtime::{Core, failure};
use uniflow_plan::Work;

/// Runs beside the flow's own task, and acts on it. `F` is the flow's state.
pub(crate) struct Halt<F> {
    core: Rc<Core>,
    task: TaskId,
    flow: PhantomData<F>,
}

impl<F> Halt<F> {
    pub(crate) fn new(core: &Rc<Core>, task: TaskId) -> Self {
        Halt {
            core: core.clone(),
            task,
            flow: PhantomData,
        }
    }
}

impl<F: 'static> Task for Halt<F> {
    type Flow = F;

    fn on_enter(&mut self, cx: &mut Cx<F>) {
        let core = &self.core;
        // Starting a stop has cancelled the other runs, and starting a hold has held them.
        for flow in core.plan.with_axes(self.task.flow) {
            match (&core.plan[self.task].work, core.plan.flows[flow].device) {
                (Work::Resume, _) => core.resume_flow(cx, flow),
                (Work::Stop, Some(device)) => drop(core.stop_device(device, false)),
                _ => {}
            }
        }
    }

    fn entry(&mut self, cx: &mut Cx<F>) -> Step<Self> {
        let (core, flows) = (&self.core, self.core.plan.with_axes(self.task.flow));
        let work = &core.plan[self.task].work;
        if let Work::Resume = work {
            return done();
        }
        // The flow is free for the next task by the time a stop is done.
        let is_ending = |live: &crate::runtime::Live| {
            flows.contains(&live.flow) && live.effect != Effect::Stops
        };
        if matches!(work, Work::Stop) && !core.runs.none(is_ending) {
            return wait();
        }
        let flows = flows.iter().map(|flow| &core.plan.flows[*flow]);
        for (name, device) in flows.filter_map(|flow| Some((&flow.name, flow.device?))) {
            if !core.is_settled(cx, device) {
                return wait();
            }
            if let Err(down) = core.reachable(device) {
                return fail_with(failure(down));
            }
            if core.stop_is_overdue(cx, device) {
                return fail(
                    code::TIMEOUT,
                    format!("`{name}` has not confirmed the stop"),
                );
            }
        }
        done()
    }

    fn entry_name(&self) -> Option<Name> {
        Some(self.core.step_names(self.task)[0])
    }
}
