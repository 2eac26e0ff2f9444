//! The shape of a variable that holds a list or a mapping.

use uniflow_value::{Fault, Refusal, Type, Value, code};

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
pub fn check_shape(name: &str, first: Option<&Value>, value: &Value) -> Result<(), Refusal> {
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
pub fn with_item(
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
