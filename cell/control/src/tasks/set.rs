//! The task `set` of a device that has outputs.

use std::rc::Rc;

use uniflow::Name;
use uniflow::prelude::*;
use uniflow_value::{Args, Value};

use crate::TaskId;
use crate::controller::Controller;
use crate::parts::{Write, failure};

pub(crate) struct SetOutputs {
    cell: Rc<Controller>,
    task: TaskId,
    values: Vec<(usize, Value)>,
    writes: Vec<Write>,
}

impl SetOutputs {
    pub(crate) fn new(cell: &Rc<Controller>, task: TaskId, args: &Args) -> Self {
        SetOutputs {
            cell: cell.clone(),
            task,
            values: Self::values(cell, task, args),
            writes: Vec::new(),
        }
    }

    /// Keeps only the safe values among `args`. True if there were others.
    pub(super) fn drop_unsafe(cell: &Controller, task: TaskId, args: &mut Args) -> bool {
        let before = args.len();
        args.retain(|name, value| {
            (cell.plan.signal_of(task.flow, name))
                .is_some_and(|signal| cell.outputs.is_harmless(signal, value))
        });
        args.len() < before
    }

    /// The outputs that `args` name.
    pub(crate) fn values(cell: &Controller, task: TaskId, args: &Args) -> Vec<(usize, Value)> {
        let signal = |(name, value): (&String, &Value)| {
            Some((cell.plan.signal_of(task.flow, name)?, value.clone()))
        };
        args.iter().filter_map(signal).collect()
    }
}

impl Task for SetOutputs {
    type Flow = ();

    fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
        if cx.is_first_tick() {
            match self.cell.outputs.write(cx.run_id(), &self.values) {
                Ok(writes) => self.writes = writes,
                Err(refusal) => return fail_with(failure(refusal)),
            }
        }
        match Write::all(&self.writes) {
            None => wait(),
            Some(Ok(())) => done(),
            Some(Err(fault)) => fail_with(failure(fault)),
        }
    }

    fn entry_name(&self) -> Option<Name> {
        Some(self.cell.step_names(self.task)[0])
    }
}
