//! A line device's outputs: their settings, and the lines that set them and read them back.

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_value::{Args, Param, TimeSpan, Type, Value};

use super::dialect::{Exchange, Reader};
use super::pattern::Pattern;
use crate::{HeldOutput, Output, SignalSpec};

/// One output: `on` and `off` for a switch, or else a `request` with one field.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutputLines {
    /// What is sent to switch it on.
    on: Option<String>,
    /// What is sent to switch it off.
    off: Option<String>,
    /// What is sent to set it, with one field for the value, such as "VOLT {volts:float}".
    request: Option<String>,
    /// The pattern of the acknowledgement. Leave it out only if the device answers nothing.
    reply: Option<String>,
    /// Patterns of answers that refuse the value.
    #[serde(default)]
    errors: Vec<String>,
    /// How long the acknowledgement may take. By default the device's `timeout`.
    timeout: Option<TimeSpan>,
    /// The query that reads it back. Without one, its signal is the last value sent.
    read_back: Option<ReadBack>,
    /// Its value whenever it may not be on; `keep` leaves it alone.
    safe: Value,
    /// Low and high. A write outside is refused.
    range: Option<[f64; 2]>,
    /// The step between the numbers that the device can hold, if it rounds what it is sent.
    resolution: Option<f64>,
    /// Says that it acts on nothing, as a lamp or a display does, and so may be on in every state.
    #[serde(default)]
    indicator: bool,
    /// What a hold does to it: `safe` unless given, or `keep`.
    on_hold: Option<HeldOutput>,
    /// Says that the device clears it by itself, so it need not read back as it was set.
    #[serde(default)]
    self_clearing: bool,
    /// What it means, with its unit.
    #[serde(default)]
    description: String,
}

/// The query that reads an output back, and its answers.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadBack {
    /// What is sent at every scan, such as "OUTP?".
    request: String,
    /// The answer of a switch that is on.
    on: Option<String>,
    /// The answer of a switch that is off.
    off: Option<String>,
    /// The answer of any other output, with one field for the value.
    reply: Option<String>,
}

/// A checked output.
pub(super) struct LineOutput {
    pub(super) name: String,
    description: String,
    pub(super) spec: Output,
    pub(super) request: Wording,
    /// It has no request of its own.
    pub(super) acknowledgement: Exchange,
    /// The query, and its answer.
    pub(super) read_back: Option<(String, Wording)>,
}

/// How a value stands in a line.
pub(super) enum Wording {
    Switch {
        on: Pattern,
        off: Pattern,
    },
    Field {
        line: Pattern,
        name: String,
        ty: Type,
    },
}

impl Wording {
    /// `key` holds the line of an output that is no switch.
    fn new(reader: &mut Reader, key: &str, [on, off, line]: [&Option<String>; 3]) -> Option<Self> {
        let mut pattern = |own, text| match key {
            "request" => reader.request(own, text),
            _ => reader.reply(own, text),
        };
        let wording = match (on, off, line) {
            (Some(on), Some(off), None) => {
                let (on, off) = pattern("on", on).zip(pattern("off", off))?;
                let differ = on.read(&off.write(&Args::new())).is_none()
                    && off.read(&on.write(&Args::new())).is_none();
                let is_plain = on.fields().chain(off.fields()).next().is_none();
                (differ && is_plain).then_some(Wording::Switch { on, off })
            }
            (None, None, Some(line)) => {
                let line = pattern(key, line)?;
                let field = match line.fields().collect::<Vec<_>>()[..] {
                    [(name, ty)] if ty != Type::Any => Some((name.to_string(), ty)),
                    _ => None,
                };
                field.map(|(name, ty)| Wording::Field { line, name, ty })
            }
            _ => None,
        };
        if wording.is_none() {
            let help =
                format!("give two different lines `on` and `off`, or a `{key}` with one field");
            reader.fail("", "it does not say how its value is written", &help);
        }
        wording
    }

    pub(super) fn ty(&self) -> Type {
        match self {
            Wording::Switch { .. } => Type::Bool,
            Wording::Field { ty, .. } => *ty,
        }
    }

    /// The value in `text`, if it is such a line.
    pub(super) fn read(&self, text: &str) -> Option<Value> {
        match self {
            Wording::Switch { on, .. } if on.read(text).is_some() => Some(true.into()),
            Wording::Switch { off, .. } => off.read(text).map(|_| false.into()),
            Wording::Field { line, .. } => line.read(text)?.into_values().next(),
        }
    }

    /// The pattern for `value`, and what to fill it with.
    pub(super) fn of(&self, value: &Value) -> (&Pattern, Args) {
        match self {
            Wording::Switch { on, .. } if *value == Value::Bool(true) => (on, Args::new()),
            Wording::Switch { off, .. } => (off, Args::new()),
            Wording::Field { line, name, .. } => {
                (line, Args::from([(name.clone(), value.clone())]))
            }
        }
    }
}

impl OutputLines {
    pub(super) fn check(&self, name: &str, reader: &mut Reader) -> Option<LineOutput> {
        let request = Wording::new(reader, "request", [&self.on, &self.off, &self.request]);
        let acknowledgement = reader.answers(&self.reply, &self.errors, self.timeout);
        let request = request?;
        let ty = request.ty();
        let read_back = self.read_back.as_ref().and_then(|lines| {
            let reader = &mut reader.under("read_back");
            let query = reader.query(&lines.request);
            let answer = Wording::new(reader, "reply", [&lines.on, &lines.off, &lines.reply])?;
            if answer.ty() != ty {
                let message = format!("it reads back {}, and the output is {ty}", answer.ty());
                reader.fail("", message, "write the two alike");
            }
            Some((query?, answer))
        });
        Some(LineOutput {
            name: name.into(),
            description: self.description.clone(),
            spec: self.spec(name, ty, reader),
            request,
            acknowledgement,
            read_back,
        })
    }

    fn spec(&self, name: &str, ty: Type, reader: &mut Reader) -> Output {
        let is_number = matches!(ty, Type::Int | Type::Float);
        let is_kept = self.safe.as_str() == Some("keep");
        let rules = [
            (
                "range",
                self.range
                    .is_some_and(|range| !is_number || !range.is_sorted()),
                "a number's low limit, then its high one",
            ),
            (
                "resolution",
                self.resolution
                    .is_some_and(|step| ty != Type::Float || !(step.is_finite() && step > 0.0)),
                "the step of a `float`, above zero",
            ),
            (
                "on_hold",
                self.on_hold.is_some() && self.indicator,
                "actuators; a hold leaves an indicator as it is",
            ),
            (
                "on_hold",
                self.on_hold == Some(HeldOutput::Safe) && (is_kept || self.self_clearing),
                "outputs that have a safe value and can be restored",
            ),
        ];
        for (key, _, scope) in rules.into_iter().filter(|(_, broken, _)| *broken) {
            reader.fail(
                key,
                format!("`{key}` is for {scope}"),
                "remove it, or change the output",
            );
        }
        let range = self.range.filter(|range| is_number && range.is_sorted());
        let param = Param::new(name, ty, "");
        let param = match range {
            Some([low, high]) => param.range(low, high),
            None => param,
        };
        let safe = (!is_kept).then(|| param.check(&self.safe)).transpose();
        let help = "give a value that the output can hold, or `keep`";
        Output {
            safe: safe
                .map_err(|fault| reader.fail("safe", fault.message, help))
                .unwrap_or(None),
            range,
            resolution: self.resolution.unwrap_or(0.0),
            repeats: false,
            indicator: self.indicator,
            on_hold: self.on_hold.unwrap_or_default(),
            self_clearing: self.self_clearing,
        }
    }
}

impl LineOutput {
    pub(super) fn signal(&self) -> SignalSpec {
        let description = match (self.description.as_str(), &self.read_back) {
            ("", Some(_)) => "An output, as the device reads it back",
            ("", None) => "An output, as it was last sent",
            (given, _) => given,
        };
        SignalSpec {
            output: Some(self.spec.clone()),
            ..SignalSpec::input(&self.name, self.request.ty(), description)
        }
    }
}
