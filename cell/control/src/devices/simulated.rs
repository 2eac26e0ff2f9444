//! How these simulators take their inputs and faults by name.

use uniflow_value::{Param, Type, Value, suggest};

fn checked(param: Param, value: &Value) -> Result<Value, String> {
    param.check(value).map_err(|refusal| refusal.message)
}

pub(super) fn flag(name: &str, value: &Value) -> Result<bool, String> {
    Ok(checked(Param::new(name, Type::Bool, ""), value)? == Value::Bool(true))
}

pub(super) fn number(name: &str, value: &Value) -> Result<f64, String> {
    Ok(
        checked(Param::new(name, Type::Float, "").range(0.0, 1e9), value)?
            .as_f64()
            .unwrap_or_default(),
    )
}

pub(super) fn unknown(name: &str, known: &[String]) -> String {
    format!(
        "{name:?} cannot be set; {}",
        suggest(name, known.iter().map(String::as_str))
    )
}
