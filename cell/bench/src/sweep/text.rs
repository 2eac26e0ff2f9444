//! The text of the scenarios that the sweep writes.

use std::time::Duration;

use crate::Subject;

/// The lines of a [`document`] before its first step.
pub(super) const HEAD: usize = 3;

/// Text as YAML takes it inside `{ }`.
pub(super) fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./".contains(c);
    match text.chars().all(is_plain)
        && text.contains(['_', '.'])
        && !text.starts_with(|c: char| !c.is_alphabetic())
    {
        true => text.into(),
        false => serde_json::Value::from(text).to_string(),
    }
}

/// A time as a file has it, to the millisecond.
pub(crate) fn span(time: Duration) -> String {
    match time.subsec_millis() {
        0 => format!("{}s", time.as_secs()),
        _ => format!("{}ms", time.as_millis()),
    }
}

/// A step in braces, with one more key.
pub(super) fn with_key(step: &str, key: &str, value: &str) -> String {
    let keys = step.strip_suffix(" }").unwrap_or(step);
    format!("{keys}, {key}: {value} }}")
}

/// A whole scenario file.
pub(crate) fn document(title: &str, subject: &Subject, steps: &[String]) -> String {
    let (title, cell) = (quoted(title), quoted(&subject.path.to_string_lossy()));
    format!(
        "name: {title}\ncell: {cell}\nsteps:\n  - {}\n",
        steps.join("\n  - ")
    )
}
