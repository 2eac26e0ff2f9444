//! Setting the cell's variables, and taking up stored values at the start.

use uniflow_value::{Args, Fault, Param, Refusal, Type, Value, code};

use crate::plan::{Own, named};
use crate::runtime::Core;
use crate::{Severity, SignalPlan};

const MISFIT: &str = "stored_value";
/// Bounds on a list or a mapping, so that a loop cannot fill the memory or the stack.
const MOST_ITEMS: usize = 10_000;
const DEEPEST: usize = 16;

fn bad(message: String) -> Refusal {
    Refusal::new(code::BAD_ARGUMENT, message)
}

fn items(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::List(items) => Box::new(items.iter()),
        Value::Map(fields) => Box::new(fields.values()),
        _ => Box::new(std::iter::empty()),
    }
}

/// The type that all of a first value's items have, and that later ones must have.
pub(crate) fn item_type(first: &Value) -> Option<Type> {
    let widened = |item: &Value| match item.ty() {
        Type::Int => Type::Float,
        ty => ty,
    };
    let ty = items(first).next().map(widened);
    ty.filter(|ty| items(first).all(|item| widened(item) == *ty))
}

/// A variable keeps the shape of its first value: a list stays a list, of the same sort of items.
pub(crate) fn check_shape(name: &str, first: Option<&Value>, value: &Value) -> Result<(), Refusal> {
    fn fits(value: &Value, depth: usize, room: &mut usize) -> bool {
        items(value).all(|item| {
            room.checked_sub(1).map(|left| *room = left).is_some()
                && depth < DEEPEST
                && fits(item, depth + 1, room)
        })
    }
    if value.ty() == Type::Any && !fits(value, 0, &mut { MOST_ITEMS }) {
        return Err(Refusal::new(
            code::OUT_OF_RANGE,
            format!("`{name}` may hold {MOST_ITEMS} items, nested {DEEPEST} deep"),
        ));
    }
    let (first, shape) = match (first, value) {
        (Some(first @ Value::List(_)), Value::List(_))
        | (Some(first @ Value::Map(_)), Value::Map(_)) => (first, None),
        (Some(first @ Value::List(_)), _) => (first, Some("a list")),
        (Some(first @ Value::Map(_)), _) => (first, Some("a mapping")),
        _ => return Ok(()),
    };
    if let Some(shape) = shape {
        return Err(bad(format!("`{name}` must be {shape}, not {value}")));
    }
    let ty = item_type(first);
    match ty.and_then(|ty| Some((ty, items(value).find(|item| item.to(ty).is_none())?))) {
        Some((ty, item)) => Err(bad(format!(
            "each item of `{name}` must be {ty}, not {item}"
        ))),
        None => Ok(()),
    }
}

/// A list or a mapping with one item replaced or added. A list grows only at its end.
pub(crate) fn with_item(
    name: &str,
    whole: Option<Value>,
    key: &Value,
    item: Value,
) -> Result<Value, Fault> {
    match (whole, key) {
        (Some(Value::List(items)), Value::Int(index))
            if (0..=items.len() as i64).contains(index) =>
        {
            let mut items = items.to_vec();
            items.splice(
                *index as usize..items.len().min(*index as usize + 1),
                [item],
            );
            Ok(items.into())
        }
        (Some(Value::Map(fields)), Value::Text(key)) => {
            let mut fields = (*fields).clone();
            fields.insert(key.to_string(), item);
            Ok(fields.into())
        }
        (None, _) => Err(Fault::new(code::STALE, format!("`{name}` has no value"))),
        _ => Err(Fault::new(
            code::EXPRESSION,
            format!("`{name}` has no item {key}"),
        )),
    }
}

impl Core {
    /// `value` as the type of a variable or a pallet's pockets, if it fits.
    pub(crate) fn fit(&self, signal: usize, value: &Value) -> Result<Value, Refusal> {
        let SignalPlan {
            name, ty, initial, ..
        } = &self.plan.signals[signal];
        let value = match (self.plan.pallet_of(signal), value) {
            // One state stands for a tray that is full of it.
            (Some(pallet), Value::Text(_)) => {
                vec![value.clone(); pallet.rows * pallet.columns].into()
            }
            _ => Param::new(&**name, *ty, "").check(value)?,
        };
        check_shape(name, initial.as_ref(), &value)?;
        if let (Some(pallet), Value::List(pockets)) = (self.plan.pallet_of(signal), &value) {
            if pockets.len() != pallet.rows * pallet.columns {
                return Err(bad(format!(
                    "`{name}` has {} pockets, not {}",
                    pallet.rows * pallet.columns,
                    pockets.len()
                )));
            }
            pockets
                .iter()
                .try_for_each(|state| pallet.check_state(state))?;
        }
        Ok(value)
    }

    /// Sets a value that [fits](Self::fit), and has it stored if it is retained.
    pub(crate) fn assign(&self, signal: usize, value: Value) {
        let plan = &self.plan.signals[signal];
        if plan.retained {
            let misfit = self.memory.misfits.borrow_mut().remove(&signal);
            if let Some(old) = misfit {
                // The record is the old value's last place.
                let _ = self.record(
                    "replaced",
                    "cell",
                    Args::from([("name".into(), (*plan.name).into()), ("was".into(), old)]),
                );
                self.alarm_gone(&plan.name, MISFIT);
            }
            self.remember(signal, value.clone());
        }
        self.show(signal, Some(value));
    }

    /// Sets a signal, with those that follow from it.
    fn show(&self, signal: usize, value: Option<Value>) {
        let production = &self.plan.production;
        if let Some(pallet) = self.plan.pallet_of(signal) {
            pallet
                .tallies(value.as_ref())
                .into_iter()
                .for_each(|(signal, value)| self.set_signal(signal, value));
        } else if &*self.plan.signals[signal].name == "recipe.name" {
            let chosen = value
                .as_ref()
                .and_then(|name| production.recipes.get(name.as_str()?));
            for (signal, value) in chosen.unwrap_or(&production.recipes[0]) {
                self.set_signal(*signal, chosen.map(|_| value.clone()));
            }
        }
        self.set_signal(signal, value);
    }

    /// Takes up what was stored. A value that no longer fits the cell file stays in the store,
    /// and its signal is stale, with an alarm, until it is set.
    pub(crate) fn restore(&self, stored: Args) {
        for (name, value) in stored.clone() {
            let Some(signal) = self
                .plan
                .signal(&name)
                .filter(|signal| self.plan.signals[*signal].retained)
            else {
                continue;
            };
            match self.fit_stored(signal, &value, &stored) {
                Ok(value) => self.show(signal, Some(value)),
                Err(why) => {
                    self.show(signal, None);
                    let message = format!(
                        "the stored `{name}` no longer fits the cell file, and is not used until it is set anew: {why}"
                    );
                    self.raise(
                        Severity::Alarm,
                        &name,
                        Fault::new(MISFIT, message),
                        String::new(),
                    );
                    self.memory.misfits.borrow_mut().insert(signal, value);
                }
            }
        }
    }

    fn fit_stored(&self, signal: usize, value: &Value, stored: &Args) -> Result<Value, Refusal> {
        let (production, name) = (&self.plan.production, &*self.plan.signals[signal].name);
        if name == "recipe.name" {
            named(
                &production.recipes,
                "recipe",
                value.as_str().unwrap_or_default(),
            )?;
        } else if let Some(pallet) = self.plan.pallet_of(signal) {
            let columns = stored
                .get(&format!("{name}.columns"))
                .and_then(Value::as_i64);
            if let Some(columns) = columns.filter(|columns| *columns != pallet.columns as i64) {
                return Err(bad(format!(
                    "it was stored for a tray of {columns} columns"
                )));
            }
        } else if signal == Own::Speed.index() {
            crate::api::speed_param().check(value)?;
        } else if let Some(pose) = name
            .strip_prefix("poses.")
            .and_then(|name| production.poses.get(name))
        {
            let targets = self.plan.targets(
                pose.group,
                &Args::from([("pose".into(), value.clone())]),
                |_| None,
            )?;
            if targets.contains(&None) {
                return Err(bad(format!("{value} lacks a coordinate")));
            }
        }
        self.fit(signal, value)
    }
}
