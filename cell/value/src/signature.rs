use serde::Serialize;

use crate::{Args, Choices, Refusal, Type, Value, code, suggest};

/// One argument or result of a task.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Param {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: Type,
    /// What it means, with its unit.
    pub description: String,
    /// Whether a caller must give it.
    pub required: bool,
    /// Used when the caller gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// The least number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// The greatest number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// The texts allowed.
    #[serde(skip_serializing_if = "Choices::is_open")]
    pub choices: Choices,
}

impl Param {
    /// A required argument, or a result.
    pub fn new(name: impl Into<String>, ty: Type, description: impl Into<String>) -> Self {
        let (name, description) = (name.into(), description.into());
        Param {
            name,
            ty,
            description,
            required: true,
            default: None,
            min: None,
            max: None,
            choices: Choices::default(),
        }
    }

    /// May be left out, and is then absent.
    pub fn optional(self) -> Self {
        Param {
            required: false,
            ..self
        }
    }

    /// May be left out, and is then `value`.
    pub fn default(self, value: impl Into<Value>) -> Self {
        Param {
            default: Some(value.into()),
            ..self.optional()
        }
    }

    /// Must lie between `min` and `max`, both included.
    pub fn range(self, min: f64, max: f64) -> Self {
        Param {
            min: Some(min),
            max: Some(max),
            ..self
        }
    }

    /// Must be one of these texts.
    pub fn one_of<'a>(self, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let choices = choices.into_iter().collect();
        Param { choices, ..self }
    }

    /// `value` as this parameter's type, if it is of that type, finite and allowed.
    pub fn check(&self, value: &Value) -> Result<Value, Refusal> {
        let Param { name, ty, .. } = self;
        let bad = |what: String| Refusal::new(code::BAD_ARGUMENT, what);
        let typed = value
            .to(*ty)
            .ok_or_else(|| bad(format!("`{name}` must be {ty}, not {value}")))?;
        if !typed.is_finite() {
            return Err(bad(format!("`{name}` must be finite, not {value}")));
        }
        if let Some(hint) = self.choices.instead_of(&typed) {
            return Err(bad(format!("there is no {name} {value}; {hint}")));
        }
        let beyond = |side: &str, limit: f64| {
            let message = format!("`{name}` is {value}, beyond its {side} limit of {limit}");
            Err(Refusal::new(code::OUT_OF_RANGE, message))
        };
        match (typed.as_f64(), self.min, self.max) {
            (Some(x), Some(min), _) if x < min => beyond("lower", min),
            (Some(x), _, Some(max)) if x > max => beyond("upper", max),
            _ => Ok(typed),
        }
    }
}

/// What a task is called, takes and returns.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Signature {
    /// The task's name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Its arguments.
    pub args: Vec<Param>,
    /// What it returns when it is done.
    pub results: Vec<Param>,
}

impl Signature {
    /// A task that takes and returns nothing.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let (name, description) = (name.into(), description.into());
        Signature {
            name,
            description,
            args: Vec::new(),
            results: Vec::new(),
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, param: Param) -> Self {
        self.args.push(param);
        self
    }

    /// Adds a result.
    pub fn result(mut self, param: Param) -> Self {
        self.results.push(param);
        self
    }

    /// The argument called `name`.
    pub fn param(&self, name: &str) -> Result<&Param, Refusal> {
        self.args
            .iter()
            .find(|param| param.name == name)
            .ok_or_else(|| {
                let hint = suggest(name, self.args.iter().map(|param| param.name.as_str()));
                let message = format!("`{}` has no argument {name:?}; {hint}", self.name);
                Refusal::new(code::BAD_ARGUMENT, message)
            })
    }

    /// Checks a caller's arguments, and fills in the defaults.
    pub fn bind(&self, given: &Args) -> Result<Args, Refusal> {
        for name in given.keys() {
            self.param(name)?;
        }
        let mut bound = Args::with_capacity(self.args.len());
        for param in &self.args {
            if let Some(value) = given.get(&param.name).or(param.default.as_ref()) {
                bound.insert(param.name.clone(), param.check(value)?);
            } else if param.required {
                let message = format!("`{}` needs the argument `{}`", self.name, param.name);
                return Err(Refusal::new(code::BAD_ARGUMENT, message));
            }
        }
        Ok(bound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind(given: &[(&str, Value)]) -> Result<Args, Refusal> {
        Signature::new("move_to", "")
            .arg(Param::new("position", Type::Float, "").range(0.0, 400.0))
            .arg(Param::new("speed", Type::Float, "").default(50))
            .bind(
                &given
                    .iter()
                    .map(|(name, value)| (name.to_string(), value.clone()))
                    .collect(),
            )
    }

    #[test]
    fn integers_widen_and_defaults_fill_in() {
        let bound = bind(&[("position", 400.into())]).unwrap();
        assert_eq!(bound["position"], Value::Float(400.0));
        assert_eq!(bound["speed"], Value::Float(50.0));
    }

    #[test]
    fn each_bad_argument_is_refused_with_its_cause() {
        for (name, value, code, cause) in [
            (
                "position",
                400.5.into(),
                code::OUT_OF_RANGE,
                "upper limit of 400",
            ),
            (
                "position",
                (-1).into(),
                code::OUT_OF_RANGE,
                "lower limit of 0",
            ),
            ("position", f64::NAN.into(), code::BAD_ARGUMENT, "finite"),
            (
                "position",
                "12".into(),
                code::BAD_ARGUMENT,
                "must be a number",
            ),
            (
                "positon",
                1.into(),
                code::BAD_ARGUMENT,
                "did you mean `position`",
            ),
            (
                "speed",
                1.into(),
                code::BAD_ARGUMENT,
                "needs the argument `position`",
            ),
        ] {
            let refusal = bind(&[(name, value)]).unwrap_err();
            assert_eq!(refusal.code, code);
            assert!(refusal.message.contains(cause), "{refusal}");
        }
    }
}
