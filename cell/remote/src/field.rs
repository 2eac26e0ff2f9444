//! Paths into messages.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use uniflow_value::{Type, Value, suggest};

/// A field of a message, such as `data`, `pose.position.x` or `position[2]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Field(pub String);

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Field {
    fn parts(&self) -> impl Iterator<Item = &str> {
        self.0
            .split(['.', '[', ']'])
            .filter(|part| !part.is_empty())
    }

    /// Its value in `message`, if it has one of type `ty`. A NaN is no value.
    pub fn read(&self, message: &Json, ty: Type) -> Option<Value> {
        let found = self.parts().try_fold(message, |within, part| match within {
            Json::Array(items) => items.get(part.parse::<usize>().ok()?),
            _ => within.get(part),
        });
        Value::deserialize(found?).ok()?.to(ty)
    }

    /// Sets it in `message`. An item of a list can be set only if the list has it already.
    pub fn write(&self, message: &mut Json, value: &Value) {
        let mut place = message;
        for part in self.parts() {
            place = match part.parse::<usize>() {
                Ok(index) if place.get(index).is_some() => &mut place[index],
                _ if place.is_object() => &mut place[part],
                _ => {
                    *place = Json::Null;
                    &mut place[part]
                }
            };
        }
        *place = serde_json::json!(value);
    }

    /// Its type, going by `blank`, a message with every field. What lies in an empty list is
    /// [`Type::Any`].
    pub fn ty(&self, blank: &Json) -> Result<Type, String> {
        let mut within = blank;
        for part in self.parts() {
            within = match (within, part.parse::<usize>()) {
                (Json::Array(items), Ok(_)) if items.is_empty() => return Ok(Type::Any),
                (Json::Array(items), Ok(_)) => &items[0],
                (Json::Object(fields), _) => fields.get(part).ok_or_else(|| {
                    let hint = suggest(part, fields.keys().map(String::as_str));
                    format!("there is no field `{part}`; {hint}")
                })?,
                _ => return Err(format!("there is no field `{self}`")),
            };
        }
        Ok(Value::deserialize(within).map_or(Type::Any, |value| value.ty()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field(path: &str) -> Field {
        Field(path.into())
    }

    #[test]
    fn a_field_is_read_only_if_it_is_there_and_of_its_type() {
        let message = json!({"at": {"x": 2}, "joints": [0.5, null]});
        assert_eq!(field("at.x").read(&message, Type::Float), Some(2.0.into()));
        assert_eq!(
            field("joints[0]").read(&message, Type::Float),
            Some(0.5.into())
        );
        for (path, ty) in [
            ("at.x", Type::Bool),
            ("joints[1]", Type::Float),
            ("joints[2]", Type::Float),
        ] {
            assert_eq!(field(path).read(&message, ty), None, "{path}");
        }
    }

    #[test]
    fn writing_keeps_the_rest_of_the_message() {
        let mut message = json!({"at": {"x": 1}, "joints": [0, 0]});
        for path in ["at.y", "joints[1]", "new.deep"] {
            field(path).write(&mut message, &7.into());
        }
        assert_eq!(
            message,
            json!({"at": {"x": 1, "y": 7}, "joints": [0, 7], "new": {"deep": 7}})
        );
    }

    #[test]
    fn a_blank_message_tells_types_and_misspellings() {
        let blank = json!({"data": 0.0, "ranges": []});
        assert_eq!(field("data").ty(&blank), Ok(Type::Float));
        assert_eq!(field("ranges[9]").ty(&blank), Ok(Type::Any));
        assert!(
            field("daat")
                .ty(&blank)
                .unwrap_err()
                .contains("did you mean `data`")
        );
        assert!(field("data.x").ty(&blank).is_err());
    }
}
