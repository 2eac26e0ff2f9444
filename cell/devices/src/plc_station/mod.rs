//! A station behind a PLC handshake: its settings, and their checks.

mod sim;
mod station;
mod tasks;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use uniflow::Control;
use uniflow_drivers::{
    ConfigError, Description, Effect, Kind, SignalSpec, TaskSpec, WiredSimulator,
};
use uniflow_file::is_name;
use uniflow_value::{Args, Param, Signature, TimeSpan, Type, Value};

use self::station::Station;
use super::signals::connect_pulsed;
use uniflow_control::{CellContext, FlowConfig, Input, Launch, Launched, Output, Plan, Uses};

/// A machine that does one cycle at a time, through a handshake of I/O signals.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StationConfig {
    /// The output that asks for a cycle. It stays on until the cycle is done.
    start: Output,
    /// True from the end of a cycle until that is acknowledged.
    done: Input,
    /// The output that says that `done`, or an error, has been seen.
    acknowledge: Output,
    /// True when it can take a start.
    ready: Option<Input>,
    /// True while it works.
    busy: Option<Input>,
    /// True when it has an error.
    error: Option<Input>,
    /// The number of its error. Without `error`, any but 0 is one.
    error_code: Option<Input>,
    /// What each error number means.
    #[serde(default)]
    errors: IndexMap<i64, String>,
    /// The arguments of `run`, which are written before the start.
    #[serde(default)]
    args: IndexMap<String, Argument>,
    /// The results of `run`, which are read after `done`.
    #[serde(default)]
    results: IndexMap<String, Reading>,
    /// When a cycle has failed.
    timeout: TimeSpan,
    /// How long it gets to become ready, and to answer an acknowledgement. By default 2s.
    handshake_timeout: Option<TimeSpan>,
    /// `keep` says that the cell is held or stopped even while the PLC works on, or has paused by itself.
    #[serde(default)]
    on_hold: OnHold,
}

/// What a hold or a stop of the cell makes of a cycle that is under way.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OnHold {
    /// The cell waits until the PLC has finished it.
    #[default]
    Finish,
    /// The cell does not wait.
    Keep,
}

/// An argument of a station's cycle.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Argument {
    /// The output that it is written to.
    to: Output,
    /// Its type.
    #[serde(rename = "type")]
    ty: Type,
    /// What it means.
    #[serde(default)]
    description: String,
    /// Its value when the caller gives none.
    default: Option<Value>,
    /// The least number allowed.
    min: Option<f64>,
    /// The greatest number allowed.
    max: Option<f64>,
}

/// A result of a station's cycle.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reading {
    /// The signal that it is read from, or an expression.
    from: Input,
    /// Its type.
    #[serde(rename = "type")]
    ty: Type,
    /// What it means.
    #[serde(default)]
    description: String,
}

impl Argument {
    fn param(&self, name: &str) -> Param {
        let param = Param {
            min: self.min,
            max: self.max,
            ..Param::new(name, self.ty, &self.description)
        };
        match &self.default {
            Some(value) => param.default(value.clone()),
            None => param,
        }
    }

    fn mistake(&self, name: &str) -> Option<ConfigError> {
        let at = |key, message: String, help| {
            Some(ConfigError::new(&["args", name, key], message, help))
        };
        let is_limited = self.min.or(self.max).is_some();
        if self.ty == Type::Any {
            at(
                "type",
                "an output holds one type".into(),
                "choose from: bool, int, float, text",
            )
        } else if is_limited && !matches!(self.ty, Type::Int | Type::Float) {
            at(
                "type",
                "only a number has `min` and `max`".into(),
                "remove them",
            )
        } else if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            at("min", "`min` is above `max`".into(), "swap them")
        } else {
            let refusal = self.param(name).check(self.default.as_ref()?).err()?;
            at("default", refusal.message, "")
        }
    }
}

impl StationConfig {
    fn handshake_timeout(&self) -> Duration {
        self.handshake_timeout
            .map_or(Duration::from_secs(2), |time| time.0)
    }

    fn mistakes(&self) -> Vec<ConfigError> {
        let mut errors: Vec<_> = self
            .args
            .iter()
            .filter_map(|(name, arg)| arg.mistake(name))
            .collect();
        let args = self.args.keys().map(|name| ("args", name));
        for (key, name) in args.chain(self.results.keys().map(|name| ("results", name))) {
            if !is_name(name) {
                let help = uniflow_file::NAME_HELP;
                errors.push(ConfigError::new(
                    &[key, name],
                    format!("{name:?} cannot be a name"),
                    help,
                ));
            }
        }
        for (key, time) in [
            ("timeout", self.timeout.0),
            ("handshake_timeout", self.handshake_timeout()),
        ] {
            if time.is_zero() {
                errors.push(ConfigError::new(
                    &[key],
                    "every cycle would time out",
                    "lengthen it",
                ));
            }
        }
        if !self.errors.is_empty() && self.error_code.is_none() {
            let help = "give `error_code`, the signal that holds the number";
            errors.push(ConfigError::new(
                &["errors"],
                "nothing says which of these errors it has",
                help,
            ));
        }
        errors
    }

    fn check_start_is_sent_once(&self, uses: &mut Uses, start: usize) {
        let signal = &uses.plan().signals[start];
        if signal.output.as_ref().is_some_and(|output| output.repeats) {
            let message = format!(
                "`{}` is written again if its reply is lost, which could start a second cycle",
                signal.name
            );
            uses.reject(&self.start, message, "remove its `repeat: true`");
        }
    }

    /// A write to `acknowledge` is what has its device read afresh, so the results must be there.
    fn check_results_device(&self, uses: &mut Uses, acknowledge: usize) {
        let plan = uses.plan();
        let is_elsewhere = |signal: &usize| {
            let flow = plan.signals[*signal].flow;
            flow.is_some() && flow != plan.signals[acknowledge].flow
        };
        let mut signals = self
            .results
            .values()
            .flat_map(|result| result.from.signals());
        if let Some(stray) = signals.find(is_elsewhere) {
            let message = format!(
                "`{}` is on another device than `acknowledge`, so it could be from before `done`",
                plan.signals[stray].name
            );
            uses.reject(
                &self.acknowledge,
                message,
                "put the results and the handshake on one device",
            );
        }
    }
}

impl FlowConfig for StationConfig {
    const DRIVER: &'static str = "plc_station";
    type Flow = Rc<Station>;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let mistakes = self.mistakes();
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let mut run = Signature::new("run", "Runs one cycle");
        run.args
            .extend(self.args.iter().map(|(name, arg)| arg.param(name)));
        let result =
            |(name, result): (&String, &Reading)| Param::new(name, result.ty, &result.description);
        run.results.extend(self.results.iter().map(result));
        let reset = Signature::new(
            "reset",
            "Acknowledges an error, or what an earlier cycle left",
        );
        let task = |signature, step, effect| TaskSpec {
            signature,
            step,
            effect,
            needs: Vec::new(),
        };
        Ok(Description {
            kind: Kind::Other,
            signals: station::SIGNALS
                .map(|(name, meaning)| SignalSpec::input(name, Type::Bool, meaning))
                .into(),
            tasks: vec![
                task(run, "work", Effect::Moves),
                task(reset, "acknowledge", Effect::Still),
            ],
        })
    }

    fn connect(&mut self, uses: &mut Uses) {
        if let Some(start) = connect_pulsed(uses, &mut self.start, "would ask for a cycle") {
            self.check_start_is_sent_once(uses, start);
        }
        let acknowledge = connect_pulsed(
            uses,
            &mut self.acknowledge,
            "would acknowledge what nobody saw",
        );
        let optional = [&mut self.ready, &mut self.busy, &mut self.error];
        for input in optional.into_iter().flatten().chain([&mut self.done]) {
            uses.input(input, Type::Bool);
        }
        if let Some(code) = &mut self.error_code {
            uses.input(code, Type::Int);
        }
        for arg in self.args.values_mut() {
            uses.output(&mut arg.to, arg.ty);
        }
        // The handshake reads these back itself, and knows when the PLC may clear them.
        let args = self.args.values().map(|arg| &arg.to);
        for output in args.chain([&self.start, &self.acknowledge]) {
            uses.self_clearing(output);
        }
        for result in self.results.values_mut() {
            uses.input(&mut result.from, result.ty);
        }
        if let Some(acknowledge) = acknowledge {
            self.check_results_device(uses, acknowledge);
        }
    }

    fn build(self: Arc<Self>, cell: CellContext, pump: &Control) -> Self::Flow {
        Station::new(self, cell, pump)
    }

    fn start(&self, task: &str, args: &Args, launch: Launch<Self::Flow>) -> Launched {
        launch.task(tasks::Handshake::new((task == "run").then(|| args.clone())))
    }

    fn simulator(&self, plan: &Plan) -> Option<Box<dyn WiredSimulator>> {
        Some(Box::new(sim::SimulatedPlc::new(self, plan)))
    }
}
