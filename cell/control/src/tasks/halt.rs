//! The tasks `stop`, `hold` and `resume`, which every device that moves has.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;

use uniflow::Name;
use uniflow::prelude::*;
use uniflow_drivers::Effect;
use uniflow_value::code;

use crate::TaskId;
use crate::controller::Controller;
use crate::parts::{Rest, Ticket, failure};
use uniflow_plan::Work;

/// Runs beside the flow's own task, and acts on it. `F` is the flow's state.
pub(crate) struct Halt<F> {
    cell: Rc<Controller>,
    task: TaskId,
    /// By flow, the stops that it has sent.
    stops: HashMap<usize, Ticket>,
    flow: PhantomData<F>,
}

impl<F> Halt<F> {
    pub(crate) fn new(cell: &Rc<Controller>, task: TaskId) -> Self {
        Halt {
            cell: cell.clone(),
            task,
            stops: HashMap::new(),
            flow: PhantomData,
        }
    }
}

impl<F: 'static> Task for Halt<F> {
    type Flow = F;

    fn on_enter(&mut self, cx: &mut Cx<F>) {
        let cell = &self.cell;
        // Starting a stop has cancelled the other runs, and starting a hold has held them.
        for flow in cell.plan.with_axes(self.task.flow) {
            match (&cell.plan[self.task].work, cell.plan.flows[flow].device) {
                (Work::Resume, _) => cell.resume_flow(cx, flow),
                (Work::Stop, Some(device)) => {
                    drop(self.stops.insert(flow, cell.devices.stop(device)))
                }
                _ => {}
            }
        }
    }

    fn entry(&mut self, cx: &mut Cx<F>) -> Step<Self> {
        let (cell, flows) = (&self.cell, self.cell.plan.with_axes(self.task.flow));
        let work = &cell.plan[self.task].work;
        if let Work::Resume = work {
            return done();
        }
        // The flow is free for the next task by the time a stop is done.
        let is_ending =
            |live: &crate::parts::Live| flows.contains(&live.flow) && live.effect != Effect::Stops;
        if matches!(work, Work::Stop) && !cell.runs.none(is_ending) {
            return wait();
        }
        for flow in flows {
            let rest = cell.devices.rest(cx, flow, self.stops.get(&flow));
            let reachable = cell.plan.flows[flow]
                .device
                .map(|device| cell.devices.reachable(device));
            match (rest, reachable) {
                (Rest::Moving, _) => return wait(),
                (_, Some(Err(down))) => return fail_with(failure(down)),
                (Rest::Unconfirmed(name), _) => {
                    return fail(
                        code::TIMEOUT,
                        format!("`{name}` has not confirmed the stop"),
                    );
                }
                (Rest::Still, _) => {}
            }
        }
        done()
    }

    fn entry_name(&self) -> Option<Name> {
        Some(self.cell.step_names(self.task)[0])
    }
}
