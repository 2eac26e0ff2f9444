//! The `monitor` section of the cell file.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_control::{Plan, Section};
use uniflow_file::{Node, Problems, Spanned};
use uniflow_value::{Type, suggest};

use crate::metrics::MOST_SERIES;

/// What the cell reports beyond its standard metrics, and what it records.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Monitor")]
pub(crate) struct Format {
    /// Signals to export as the metric `uniflow_signal`, such as `io.air`.
    export: Vec<Spanned<String>>,
    /// The record of the last events, which is saved when an alarm is raised.
    recorder: RecorderFormat,
}

/// The record of the last events, which is saved when an alarm is raised.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Recorder")]
struct RecorderFormat {
    /// Where traces are saved, as an absolute path. By default `traces` in the state folder.
    folder: Option<Spanned<String>>,
    /// How many traces the folder keeps: 20 by default, and 0 saves none.
    keep: Option<Spanned<usize>>,
    /// How many events are kept in memory, and as many signal changes: 4096 by default.
    events: Option<Spanned<usize>>,
}

/// The section, checked.
#[derive(Clone)]
pub(crate) struct Settings {
    /// Indices in the plan's signals.
    pub export: Vec<usize>,
    pub folder: Option<PathBuf>,
    pub keep: usize,
    pub events: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            export: Vec::new(),
            folder: None,
            keep: 20,
            events: 4096,
        }
    }
}

impl Section for Settings {
    const KEY: &'static str = "monitor";
    type Format = Format;

    fn check(node: &Node, plan: &Plan, problems: &mut Problems) -> Option<Self> {
        let Format { export, recorder } = node.decode(problems)?;
        if let Some(name) = export.get(MOST_SERIES) {
            let message = format!("more than {MOST_SERIES} signals are exported");
            problems.add(name.span, message, "export those that a dashboard shows");
        }
        let export = export
            .iter()
            .filter_map(|name| signal(name, plan, problems));
        let export = export.collect();

        let default = Settings::default();
        Some(Settings {
            export,
            folder: recorder.folder.and_then(|path| folder(path, problems)),
            keep: within(recorder.keep, 0..=1000, problems).unwrap_or(default.keep),
            events: within(recorder.events, 100..=100_000, problems).unwrap_or(default.events),
        })
    }
}

fn signal(name: &Spanned<String>, plan: &Plan, problems: &mut Problems) -> Option<usize> {
    let Some(index) = plan.signal(&name.value) else {
        let help = suggest(&name.value, plan.signals.iter().map(|signal| &*signal.name));
        problems.add(name.span, format!("there is no signal `{name}`"), help);
        return None;
    };
    let ty = plan.signals[index].ty;
    if matches!(ty, Type::Text | Type::Any) {
        let help = "a metric holds a number, or true or false";
        problems.add(name.span, format!("`{name}` holds {ty}"), help);
    }
    Some(index)
}

/// Under `ros2 launch` or systemd, a relative path would start from a folder that nobody chose.
fn folder(text: Spanned<String>, problems: &mut Problems) -> Option<PathBuf> {
    let path = PathBuf::from(&text.value);
    if path.is_relative() {
        let help = "write the whole path, such as /var/lib/uniflow/traces";
        problems.add(text.span, "the folder must be an absolute path", help);
        return None;
    }
    Some(path)
}

fn within(
    number: Option<Spanned<usize>>,
    range: RangeInclusive<usize>,
    problems: &mut Problems,
) -> Option<usize> {
    let Spanned { value, span } = number?;
    if !range.contains(&value) {
        let help = format!("give a number from {} to {}", range.start(), range.end());
        problems.add(span, format!("{value} is out of range"), help);
    }
    Some(value)
}
