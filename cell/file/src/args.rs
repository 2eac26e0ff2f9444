//! A task's arguments or an event's payload, from a service call or the command line.

use uniflow_value::{Args, Refusal, code};

use crate::report::{Finding, quoted};
use crate::{Node, Problems, tree};

/// The size of the longest text that [`parse_args`] takes.
pub const MAX_ARGS_BYTES: usize = 64 << 10;

/// Reads a YAML or JSON mapping by the rules of a cell file. Empty text gives no arguments.
/// Text stays text: nothing in it is worked out as an expression.
pub fn parse_args(text: &str) -> Result<Args, Refusal> {
    if text.len() > MAX_ARGS_BYTES {
        let kib = MAX_ARGS_BYTES >> 10;
        let message = format!("the arguments are longer than the limit of {kib} KiB");
        return Err(Refusal::new(code::BAD_ARGUMENT, message));
    }
    // Most starts have none, and need not wait for the parser.
    if text.is_empty() {
        return Ok(Args::new());
    }
    let mut problems = Problems::default();
    let root = tree::parse(text, &mut problems).unwrap_or_default();
    if let Some(finding) = problems.first().cloned().or_else(|| shape(&root)) {
        return Err(refusal("the arguments", &finding));
    }
    let mut args = Args::new();
    for entry in root.as_map().unwrap_or_default() {
        let value = entry.value.to_value(&mut problems);
        if let Some(finding) = problems.first() {
            return Err(refusal(&quoted(&entry.key), finding));
        }
        args.extend(value.map(|value| (entry.key.to_string(), value)));
    }
    Ok(args)
}

fn shape(root: &Node) -> Option<Finding> {
    (root.as_map().is_none() && !root.is_null()).then(|| {
        let message = format!("expected a mapping, found {}", root.found());
        Finding::new(root.span, message, "write them like {position: 120}")
    })
}

fn refusal(place: &str, Finding { message, help, .. }: &Finding) -> Refusal {
    let joint = if help.is_empty() { "" } else { "; " };
    let message = format!("in {place}: {message}{joint}{help}");
    Refusal::new(code::BAD_ARGUMENT, message)
}
