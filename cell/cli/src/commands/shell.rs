//! Commands that can be pasted into a shell.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use uniflow_value::printable;

/// The command that started this process.
pub(super) fn this_command() -> String {
    line(env::args_os())
}

/// The command that runs a scenario again. It names this program, which may have drivers of its own.
pub(super) fn replay(options: &[OsString], scenario: &Path) -> String {
    let program = env::args_os().next().unwrap_or("uniflow".into());
    line([&[program, "hil".into()], options, &[argument(scenario)]].concat())
}

/// A path that cannot be taken for an option.
pub(super) fn argument(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes().starts_with(b"-") {
        true => Path::new(".").join(path).into(),
        false => path.into(),
    }
}

fn line(words: impl IntoIterator<Item = OsString>) -> String {
    Vec::from_iter(words.into_iter().map(|word| quoted(&word))).join(" ")
}

fn quoted(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./,:".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if printable(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        // No report can show these bytes as they are.
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
