//! A task with its arguments, as it is typed, and how it ended.

use uniflow_control::{CellHandle, Outcome, Plan, Reply, RunRecord, Started, TaskId};
use uniflow_value::{Args, Fault, Refusal, Value, code, printable};

/// A task of the cell, with arguments that fit it.
pub(crate) struct TaskCall {
    task: TaskId,
    args: Args,
}

impl TaskCall {
    /// Reads `FLOW.TASK ARGS`.
    pub(crate) fn parse(plan: &Plan, text: &str) -> Result<TaskCall, Refusal> {
        let (name, args) = first_word(text);
        TaskCall::new(plan, name, args)
    }

    pub(crate) fn new(plan: &Plan, name: &str, args: &str) -> Result<TaskCall, Refusal> {
        let (flow, task) = name.split_once('.').ok_or_else(|| {
            Refusal::new(
                code::UNKNOWN_TASK,
                format!("name a task as FLOW.TASK, not as {name:?}"),
            )
        })?;
        let (task, args) = (plan.task(flow, task)?, mapping(args)?);
        plan[task].signature.bind(&args)?;
        Ok(TaskCall { task, args })
    }

    pub(super) fn start(&self, cell: &CellHandle) -> Reply<Started> {
        let (flow, task) = cell.plan().names(self.task);
        cell.start(flow, task, self.args.clone())
    }
}

/// The first word of `text`, and the rest.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// A YAML or JSON mapping. On one line, its braces may be left out.
pub(super) fn mapping(text: &str) -> Result<Args, Refusal> {
    match text.trim() {
        line if line.starts_with('{') || line.contains('\n') => uniflow_file::parse_args(text),
        line if line.contains(':') || line.is_empty() || line.starts_with('#') => {
            uniflow_file::parse_args(&format!("{{{line}\n}}"))
        }
        line => {
            let message = format!("write arguments like `position: 120, speed: 50`, not {line:?}");
            Err(Refusal::new(code::BAD_ARGUMENT, message))
        }
    }
}

/// One YAML value.
pub(super) fn value(text: &str) -> Result<Value, Refusal> {
    Ok(uniflow_file::parse_args(&format!("value: {text}"))?["value"].clone())
}

/// The line to print for a run that is done, or why it is not.
pub(super) fn verdict(record: &RunRecord) -> Result<String, Fault> {
    let name = format!("{}.{}", record.run.flow, record.run.task);
    let message = match record.outcome {
        Outcome::Done if record.results.is_empty() => return Ok(format!("{name} done")),
        Outcome::Done => {
            return Ok(printable(&format!(
                "{name} done: {}",
                Value::from(record.results.clone())
            )));
        }
        Outcome::Failed => format!("{name} failed at {}: {}", record.origin, record.message),
        Outcome::Cancelled => format!("{name} was cancelled: {}", record.message),
    };
    Err(Fault::new(record.code.clone(), message))
}
