//! Holds the controller's records against the parts that they speak of.

use std::collections::HashSet;

use uniflow_value::{Args, Value};

use crate::model::{Model, Records};

/// The parts in the cell that have a record. The methods give what is wrong, if anything is.
#[derive(Default)]
pub(crate) struct Ledger(HashSet<u64>);

impl Ledger {
    /// Enters a record for the first of `parts` that it names. One that names none is no part's.
    pub(crate) fn enter<'a>(
        &mut self,
        model: &Model,
        fields: &Args,
        parts: impl Iterator<Item = (u64, &'a [Value])>,
    ) -> Option<String> {
        let rule = model.records.as_ref()?;
        let name = fields.get(model.properties.get_index(rule.by)?.0)?;
        let named = parts.filter(|(_, part)| is_same(&part[rule.by], name));
        let (id, part) = named.min_by_key(|(id, _)| *id)?;
        if !self.0.insert(id) {
            return Some(format!("part {id} has a second record"));
        }
        if !rule.covers(id, part) {
            let wanted = rule.of.text();
            return Some(format!("part {id} has a record, though not `{wanted}`"));
        }
        model.properties.keys().zip(part).find_map(|(key, truth)| {
            let said = fields.get(key).filter(|said| !is_same(said, truth))?;
            Some(format!(
                "the record of part {id} has {said} for `{key}`, which is {truth}"
            ))
        })
    }

    /// A part is put down, falls or leaves. By now it must have its record.
    pub(crate) fn audit(&self, model: &Model, id: u64, part: &[Value]) -> Option<String> {
        let rule = model.records.as_ref()?;
        (rule.covers(id, part) && !self.0.contains(&id))
            .then(|| format!("part {id} has no record, though `{}`", rule.of.text()))
    }

    pub(crate) fn forget(&mut self, id: u64) {
        self.0.remove(&id);
    }
}

impl Records {
    fn covers(&self, id: u64, part: &[Value]) -> bool {
        let mut read = |property: &Option<usize>| {
            Some(property.map_or(Value::Int(id as i64), |index| part[index].clone()))
        };
        self.of.eval(&mut read) == Ok(Value::Bool(true))
    }
}

fn is_same(one: &Value, other: &Value) -> bool {
    one.to(other.ty()).as_ref() == Some(other) || other.to(one.ty()).as_ref() == Some(one)
}
