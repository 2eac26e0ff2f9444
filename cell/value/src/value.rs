use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Named values, in the order given: a task's arguments or results, an event's payload.
pub type Args = IndexMap<String, Value>;

/// A signal's reading, an argument, a variable or a result. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a boolean, number, text, list or mapping")]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A real number.
    Float(f64),
    /// Text.
    Text(Arc<str>),
    /// A list.
    List(Arc<[Value]>),
    /// A mapping.
    Map(Arc<Args>),
}

/// What kind of [`Value`] something holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// True or false.
    Bool,
    /// A whole number.
    Int,
    /// A real number. An integer is accepted and widened.
    Float,
    /// Text.
    Text,
    /// Known only when it runs: a list, a mapping, an event's payload, a service's reply.
    Any,
}

impl Type {
    /// False, zero or empty text.
    pub fn blank(self) -> Value {
        match self {
            Type::Bool => false.into(),
            Type::Int => 0.into(),
            Type::Float => 0.0.into(),
            Type::Text | Type::Any => "".into(),
        }
    }

    /// Whether a value of type `given` may be stored where `self` is wanted.
    /// [`Type::Any`] passes here and is checked by [`Value::to`] when it runs.
    pub fn accepts(self, given: Type) -> bool {
        self == given
            || matches!(
                (self, given),
                (Type::Float, Type::Int) | (Type::Any, _) | (_, Type::Any)
            )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Bool => "true or false",
            Type::Int => "a whole number",
            Type::Float => "a number",
            Type::Text => "text",
            Type::Any => "any value",
        })
    }
}

impl Value {
    /// This value's type. Lists and mappings are [`Type::Any`].
    pub fn ty(&self) -> Type {
        match self {
            Value::Bool(_) => Type::Bool,
            Value::Int(_) => Type::Int,
            Value::Float(_) => Type::Float,
            Value::Text(_) => Type::Text,
            Value::List(_) | Value::Map(_) => Type::Any,
        }
    }

    /// The same value as type `ty`, if it is one or is an integer that widens to it.
    pub fn to(&self, ty: Type) -> Option<Value> {
        match (self, ty) {
            (Value::Int(n), Type::Float) => Some(Value::Float(*n as f64)),
            _ => (ty == Type::Any || ty == self.ty()).then(|| self.clone()),
        }
    }

    /// False if a NaN or an infinity is anywhere inside.
    pub fn is_finite(&self) -> bool {
        match self {
            Value::Float(x) => x.is_finite(),
            Value::List(items) => items.iter().all(Value::is_finite),
            Value::Map(fields) => fields.values().all(Value::is_finite),
            _ => true,
        }
    }

    /// The boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Value::Bool(b) => Some(*b),
            _ => None,
        }
    }

    /// The whole number, if it is one.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Value::Int(n) => Some(*n),
            _ => None,
        }
    }

    /// The number, whole or real.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Int(n) => Some(*n as f64),
            Value::Float(x) => Some(*x),
            _ => None,
        }
    }

    /// The text, if it is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// As in a message: text is quoted, with control characters escaped.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(b) => b.fmt(f),
            Value::Int(n) => n.fmt(f),
            Value::Float(x) if x.abs() >= 1e15 => write!(f, "{x:e}"),
            Value::Float(x) => x.fmt(f),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Value::Map(fields) => {
                let show = |(key, value): (&String, _)| format!("{}: {value}", key.escape_debug());
                let fields: Vec<_> = fields.iter().map(show).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => Int, i64 => Int, f64 => Float, &str => Text, String => Text);
value_from!(Vec<Value> => List, Args => Map);
