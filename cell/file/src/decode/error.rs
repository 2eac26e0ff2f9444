//! Serde's errors, in the words of someone who writes cell files.

use std::fmt;

use serde::de::{self, Expected, Unexpected};
use uniflow_value::suggest;

use crate::report::{Finding, quoted};
use crate::{Node, Problems, Span};

#[derive(Debug)]
pub(super) struct Error {
    cause: Cause,
    help: String,
    span: Option<Span>,
    /// The indices of the members that lead to it, innermost first.
    pub path: Vec<usize>,
}

#[derive(Debug)]
enum Cause {
    Said(String),
    /// Something of this description was wanted; the node says what was found.
    Wanted(String),
    MissingKey(&'static str),
    UnknownKey(String),
    /// It only follows from a problem that is already recorded.
    Silent,
}

impl Error {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Error::of(Cause::Said(message.into()), help.into())
    }

    fn of(cause: Cause, help: String) -> Self {
        Error {
            cause,
            help,
            span: None,
            path: Vec::new(),
        }
    }

    /// Blames `node`, unless something inside it has been blamed.
    /// One that was `resumed` lacked members, so no complaint about it as a whole is believed.
    pub fn at(mut self, node: &Node, mut place: Span, resumed: &[usize]) -> Self {
        if self.span.is_some() {
            return self;
        }
        match &self.cause {
            _ if !resumed.is_empty() => self.cause = Cause::Silent,
            Cause::Wanted(_) if node.is_null() => {
                self.cause = Cause::Said("a value is missing".into());
            }
            Cause::Wanted(what) => {
                self.cause = Cause::Said(format!("expected {what}, found {}", node.found()));
            }
            Cause::UnknownKey(key) => place = node.entry(key).map_or(place, |e| e.key_span),
            _ => {}
        }
        self.span = Some(place);
        self
    }

    pub fn in_member(mut self, index: usize) -> Self {
        self.path.push(index);
        self
    }

    /// Gives up on the rest of the list or mapping that it came from.
    pub fn whole(mut self) -> Self {
        self.path.clear();
        self
    }

    /// The key that the mapping at hand lacks, if that is the cause.
    pub fn missing_key(&self) -> Option<&'static str> {
        match (&self.cause, self.span) {
            (Cause::MissingKey(key), None) => Some(key),
            _ => None,
        }
    }

    pub fn silenced(self) -> Self {
        let cause = Cause::Silent;
        Error { cause, ..self }
    }

    pub fn record(self, problems: &mut Problems) {
        if !matches!(self.cause, Cause::Silent) {
            problems.add(self.span.unwrap_or_default(), self.to_string(), self.help);
        }
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Error::new(finding.message, finding.help)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Said(message) => f.write_str(message),
            Cause::Wanted(what) => write!(f, "expected {what}"),
            Cause::MissingKey(key) => write!(f, "the key `{key}` is missing"),
            Cause::UnknownKey(key) => write!(f, "unknown key {}", quoted(key)),
            Cause::Silent => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        if message.starts_with("data did not match any variant") {
            Error::new("this has none of the forms that are allowed here", "")
        } else if let Some(key) = message.strip_prefix("unknown field `") {
            let key = key.strip_suffix('`').unwrap_or(key);
            Error::of(Cause::UnknownKey(key.into()), String::new())
        } else if message.starts_with("a ") && message.contains(" or ") {
            // An untagged enum gives its `expecting` list as the whole message.
            Error::of(Cause::Wanted(message), String::new())
        } else {
            Error::new(message, "")
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(b) => format!("`{b}`"),
            Unexpected::Unsigned(n) => format!("`{n}`"),
            Unexpected::Signed(n) => format!("`{n}`"),
            Unexpected::Float(x) => format!("`{x:?}`"),
            Unexpected::Str(text) => quoted(text),
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "a mapping".into(),
            Unexpected::Unit => "nothing".into(),
            _ => "something else".into(),
        };
        Error::new(format!("expected {}, found {found}", plain(expected)), "")
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(len: usize, expected: &dyn Expected) -> Self {
        let message = format!("expected {}, found {len} values", plain(expected));
        Error::new(message, "")
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let message = format!("{} is not one of the choices", quoted(name));
        Error::new(message, suggest(name, known.iter().copied()))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let help = suggest(key, known.iter().copied());
        Error::of(Cause::UnknownKey(key.into()), help)
    }

    fn missing_field(key: &'static str) -> Self {
        Error::of(Cause::MissingKey(key), format!("add `{key}: …`"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Error::new(format!("`{key}` is given under two names"), "remove one")
    }
}

/// Translates what serde's own visitors say they expect.
fn plain(expected: &dyn Expected) -> String {
    let said = expected.to_string();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| said.starts_with(prefix));
    match said.as_str() {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number, not negative and not too large",
        "i8" | "i16" | "i32" | "i64" | "isize" => "a whole number, not too large",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" | "path string" => "text (in quotes, if it looks like a number)",
        "a character" => "one character",
        "a sequence" => "a list",
        "unit" => "no value",
        "string or map" | "variant identifier" | "map with a single key" => "one choice",
        _ if starts(&["a nonzero"]) => "a whole number other than 0",
        _ if starts(&["a map", "struct ", "internally tagged", "adjacently tagged"]) => "a mapping",
        _ if starts(&["a tuple", "tuple "]) => "a list of another length",
        _ => return said.replace("an array", "a list"),
    }
    .into()
}
