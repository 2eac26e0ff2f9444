//! What one run of a sequence's task remembers. Its parallel branches share it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use uniflow::{Name, Signal};
use uniflow_value::{Args, Fault, Value, code};

use crate::TaskId;
use crate::runtime::Core;
use uniflow_plan::{Action, Address, Formula, Place, Program};

pub(super) struct Frame {
    pub core: Rc<Core>,
    pub task: TaskId,
    pub program: Arc<Program>,
    /// The name of each operation.
    pub names: Rc<[Name]>,
    pub locals: Vec<Signal<Option<Value>>>,
    /// How many of each posted event it has read, or were posted before it began.
    pub events_read: RefCell<HashMap<usize, u64>>,
    /// What it has returned.
    pub returned: Cell<Option<Args>>,
}

impl Frame {
    pub(super) fn new(core: &Rc<Core>, task: TaskId, program: &Arc<Program>, args: &Args) -> Self {
        let given = core.plan[task]
            .signature
            .args
            .iter()
            .map(|param| args.get(&param.name).cloned());
        let initial = program
            .locals
            .iter()
            .skip(given.len())
            .map(|local| local.initial.clone());
        Frame {
            core: core.clone(),
            task,
            program: program.clone(),
            names: core.step_names(task).clone(),
            locals: given.chain(initial).map(Signal::new).collect(),
            events_read: RefCell::new(
                program
                    .events
                    .iter()
                    .map(|event| (*event, core.posted_so_far(*event)))
                    .collect(),
            ),
            returned: Cell::new(None),
        }
    }

    pub(super) fn read(&self, place: &Place) -> Option<Value> {
        match place {
            Place::Signal(signal) => self.core.signals[*signal].get(),
            Place::Local(slot) => self.locals[*slot].get(),
        }
    }

    pub(super) fn eval(&self, formula: &Formula) -> Result<Value, Fault> {
        formula
            .eval(&mut |place| self.read(place))
            .map_err(|fault| {
                let is_unset = |(_, place): &&(_, Place)| {
                    matches!(place, Place::Local(_)) && self.read(place).is_none()
                };
                match formula.references().iter().find(is_unset) {
                    Some((name, _)) => Fault::new(
                        code::STALE,
                        format!("`{name}` has no value: the step that fills it has not finished"),
                    ),
                    None => fault,
                }
            })
    }

    pub(super) fn eval_all(&self, named: &[(String, Formula)]) -> Result<Args, Fault> {
        named
            .iter()
            .map(|(name, formula)| Ok((name.clone(), self.eval(formula)?)))
            .collect()
    }

    /// An expression with the present values of what it reads.
    pub(super) fn explain(&self, formula: &Formula) -> String {
        format!(
            "`{}` ({})",
            formula.text(),
            formula.explain(&mut |place| self.read(place))
        )
    }

    /// Empties the `into` of the step at `at`, so that should it fail and be caught, the last pass's
    /// results do not stand for this one's. Those that its own arguments read are kept.
    pub(super) fn forget_results(&self, at: Address) {
        match &self.program.ops[at].action {
            Action::Event {
                into: Some(slot), ..
            } => drop(self.locals[*slot].set(None)),
            Action::Run { args, into, .. } => {
                let read = args.iter().flat_map(|(_, formula)| formula.references());
                for (_, slot) in into {
                    if read.clone().all(|(_, place)| *place != Place::Local(*slot)) {
                        self.locals[*slot].set(None);
                    }
                }
            }
            _ => {}
        }
    }

    /// A local that the interpreter counts in.
    pub(super) fn counter(&self, slot: usize) -> Option<i64> {
        self.locals[slot].get()?.as_i64()
    }

    pub(super) fn store(&self, slot: usize, value: impl Into<Value>) {
        self.locals[slot].set(Some(value.into()));
    }
}
