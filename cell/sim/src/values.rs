//! The watched values and the formulas over them. A formula is worked out again only when
//! something that it reads has changed, since the world ticks 200 times a second.

use std::time::Duration;

use uniflow_value::{Fault, Value, code};

use crate::model::{Delayed, Formula, Model, Slot};

pub(crate) struct Values {
    slots: Vec<Option<Value>>,
    /// Which slots have changed in this tick.
    changed: Vec<bool>,
    /// Each formula's result, and since when it has had it.
    results: Vec<Option<(Value, Duration)>>,
}

impl Values {
    pub(crate) fn new(model: &Model) -> Self {
        Values {
            slots: vec![None; model.watched.len()],
            changed: vec![false; model.watched.len()],
            results: vec![None; model.formulas.len()],
        }
    }

    /// Returns whether the value is new.
    pub(crate) fn store(&mut self, slot: Slot, value: &Option<Value>) -> bool {
        let is_new = self.slots[slot] != *value;
        if is_new {
            self.slots[slot].clone_from(value);
        }
        self.changed[slot] = is_new;
        is_new
    }

    /// Brings the formulas up to date. Gives the faults of those that have just lost their result.
    pub(crate) fn work_out(&mut self, model: &Model, now: Duration, all: bool) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (formula, result) in model.formulas.iter().zip(&mut self.results) {
            let mut slots = formula.references().iter();
            if !all && !slots.any(|(_, slot)| self.changed[*slot]) {
                continue;
            }
            match formula.eval(&mut |slot| self.slots[*slot].clone()) {
                Ok(value) if result.as_ref().is_some_and(|(old, _)| *old == value) => {}
                Ok(value) => *result = Some((value, now)),
                // A simulator may have no value yet, such as an argument before the first start.
                Err(fault) if fault.code == code::STALE => *result = None,
                Err(fault) if result.take().is_some() || all => faults.push(fault),
                Err(_) => {}
            }
        }
        faults
    }

    pub(crate) fn has_changed(&self, slot: Slot) -> bool {
        self.changed[slot]
    }

    pub(crate) fn is_on(&self, slot: Slot) -> bool {
        self.slots[slot] == Some(Value::Bool(true))
    }

    /// NaN, which is in no range, if it has no value.
    pub(crate) fn number(&self, slot: Slot) -> f64 {
        let value = self.slots[slot].as_ref();
        value.and_then(Value::as_f64).unwrap_or(f64::NAN)
    }

    pub(crate) fn result(&self, formula: Formula) -> Option<&Value> {
        self.results[formula].as_ref().map(|(value, _)| value)
    }

    /// The result, once it has lasted long enough.
    pub(crate) fn settled(&self, delayed: Delayed, now: Duration) -> Option<&Value> {
        let (value, since) = self.results[delayed.formula].as_ref()?;
        (now >= *since + delayed.after).then_some(value)
    }

    pub(crate) fn has_held(&self, delayed: Delayed, now: Duration) -> bool {
        self.settled(delayed, now) == Some(&Value::Bool(true))
    }

    /// The formula with the present values of what it reads.
    pub(crate) fn explain(&self, model: &Model, formula: Formula) -> String {
        let formula = &model.formulas[formula];
        let values = formula.explain(&mut |slot| self.slots[*slot].clone());
        format!("`{}` ({values})", formula.text())
    }
}
