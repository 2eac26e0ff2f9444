//! The task `set` of a device that has outputs.

use std::rc::Rc;

use uniflow::Name;
use uniflow::prelude::*;
use uniflow_value::{Args, Value};

use crate::TaskId;
use crate::runtime::{Core, Write, Writer, failure};

pub(crate) struct SetOutputs {
    core: Rc<Core>,
    task: TaskId,
    values: Vec<(usize, Value)>,
    writes: Vec<Write>,
}

impl SetOutputs {
    pub(crate) fn new(core: &Rc<Core>, task: TaskId, args: &Args) -> Self {
        SetOutputs {
            core: core.clone(),
            task,
            values: Self::values(core, task, args),
            writes: Vec::new(),
        }
    }

    /// Keeps only the safe values among `args`. True if there were others.
    pub(super) fn drop_unsafe(core: &Core, task: TaskId, args: &mut Args) -> bool {
        let before = args.len();
        args.retain(|name, value| {
            (core.plan.signal_of(task.flow, name)).is_some_and(|signal| core.is_safe(signal, value))
        });
        args.len() < before
    }

    /// The outputs that `args` name.
    pub(crate) fn values(core: &Core, task: TaskId, args: &Args) -> Vec<(usize, Value)> {
        let signal = |(name, value): (&String, &Value)| {
            Some((core.plan.signal_of(task.flow, name)?, value.clone()))
        };
        args.iter().filter_map(signal).collect()
    }
}

impl Task for SetOutputs {
    type Flow = ();

    fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
        if cx.is_first_tick() {
            match self.core.write(Writer::Run(cx.run_id()), &self.values) {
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
        Some(self.core.step_names(self.task)[0])
    }
}
