//! Scales, barcode readers, power supplies and other devices that talk in lines, as the cell file describes them.

mod dialect;
mod driver;
mod output;
mod pattern;
mod questions;
mod sim;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_value::TimeSpan;

use self::dialect::Dialect;
use crate::{ConfigError, Description, DeviceConfig, Simulation};

/// A device that talks in lines of text, on a serial port or a socket of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SerialLineConfig {
    /// What ends each of the device's lines. By default "\r\n".
    terminator: Option<String>,
    /// For a device whose lines have no terminator: the silence that ends one, such as 50ms.
    end_after: Option<TimeSpan>,
    /// What ends each request. By default the same.
    request_terminator: Option<String>,
    /// The line whose fields are the device's signals.
    signals: Option<SignalsLine>,
    /// What it can switch or set, by name.
    #[serde(default)]
    outputs: IndexMap<String, output::OutputLines>,
    /// Asks who it is, which shows that the right device is there and still answers.
    identify: Option<IdentifyLine>,
    /// The device's tasks, by name.
    #[serde(default)]
    tasks: IndexMap<String, TaskLines>,
    /// What a text argument may hold besides letters, digits, spaces, `.`, `_` and `-`.
    #[serde(default)]
    allow: String,
}

/// The line whose fields are the device's signals.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignalsLine {
    /// What is sent at every scan. Without it, the device must keep sending unasked.
    request: Option<String>,
    /// The pattern of the line, such as "S S {weight:float} g".
    reply: String,
}

/// How to ask a device who it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IdentifyLine {
    /// What is sent, such as "*IDN?".
    request: String,
    /// The pattern that the answer must fit, such as "ACME,PS30,{_}".
    reply: String,
}

/// One task: a request, a reply, or both.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TaskLines {
    /// What the task does.
    #[serde(default)]
    description: String,
    /// What is sent. Its fields are the task's arguments. Without it, the task only listens.
    request: Option<String>,
    /// The pattern of the answer. Its fields are the task's results.
    reply: Option<String>,
    /// Patterns of answers that fail the task, such as "NoRead".
    #[serde(default)]
    errors: Vec<String>,
    /// How long the answer may take. By default the device's `timeout`.
    timeout: Option<TimeSpan>,
    /// Says that it only makes things safer. It is then sent at once, and allowed in every state.
    #[serde(default)]
    stops: bool,
}

impl SerialLineConfig {
    fn dialect(&self) -> Dialect {
        Dialect::new(self).expect("the settings passed their check")
    }
}

impl DeviceConfig for SerialLineConfig {
    const DRIVER: &'static str = "serial_line";
    type Driver = driver::SerialLine;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        Ok(Dialect::new(self)?.description())
    }

    fn listens(&self, task: &str) -> bool {
        self.tasks
            .get(task)
            .is_some_and(|task| task.request.is_none())
    }

    fn driver(&self) -> Self::Driver {
        driver::SerialLine::new(self.dialect())
    }

    fn simulator(&self) -> Simulation {
        Simulation::serial(sim::SimulatedLine::new(self.dialect()))
    }
}
