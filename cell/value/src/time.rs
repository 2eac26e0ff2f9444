use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

/// A duration as people write it: a number and one unit, such as `1.5s` or `1500 ms`.
///
/// `m` is refused, since it may mean minutes or a mistyped `ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeSpan(pub Duration);

impl TimeSpan {
    /// The longest: a year, so that adding spans to a clock cannot overflow.
    pub const MAX: Duration = Duration::from_secs(365 * 24 * 3600);

    /// This many milliseconds.
    pub const fn from_millis(ms: u64) -> Self {
        TimeSpan(Duration::from_millis(ms))
    }
}

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let unit = &text.trim()[number.len()..];
        let number = number.trim();
        if number.contains(',') {
            return Err(format!(
                "`{text}` has a comma; write a decimal point, as in `1.5s`"
            ));
        }
        let Ok(amount) = number.parse::<f64>() else {
            return Err(format!(
                "`{text}` is not a duration; write one like `1.5s` or `200ms`"
            ));
        };
        let nanos = match unit {
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" | "sec" => 1e9,
            "min" => 60e9,
            "h" => 3600e9,
            "" => {
                return Err(format!(
                    "`{text}` has no unit; write `{number}s` or `{number}ms`"
                ));
            }
            _ => {
                return Err(format!(
                    "`{unit}` is not a unit of time; use us, ms, s, min or h"
                ));
            }
        } * amount;
        if !(0.0..=Self::MAX.as_nanos() as f64).contains(&nanos) {
            return Err(format!("`{text}` must be between zero and a year"));
        }
        Ok(TimeSpan(Duration::from_nanos(nanos.round() as u64)))
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = crate::Value::deserialize(deserializer)?;
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        text.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for TimeSpan {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A number and a unit, such as 1.5s or 200ms",
            "type": "string",
            "pattern": r"^\s*[0-9.eE+-]+\s*(us|µs|μs|ms|s|sec|min|h)\s*$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_duration_agree() {
        for text in [
            "1.5s",
            "1500 ms",
            " 1.5 s ",
            "1500000µs",
            "0.025min",
            "1500\u{a0}ms",
        ] {
            assert_eq!(text.parse(), Ok(TimeSpan::from_millis(1500)), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_the_cause() {
        for (text, cause) in [
            ("5", "no unit"),
            ("1,5s", "comma"),
            ("5m", "not a unit"),
            ("-1s", "between zero"),
            ("1e99s", "between zero"),
            ("nan s", "between zero"),
            ("soon", "not a duration"),
        ] {
            let error = text.parse::<TimeSpan>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
