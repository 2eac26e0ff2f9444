//! What an unquoted word or number means: YAML 1.2, less what readers disagree about.

use crate::Span;
use crate::report::{Finding, quoted};

/// A scalar's meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text,
    /// Fine as text, but refused as a number.
    Doubtful(Doubt),
}

/// Why something that looks like a number is not taken as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    LeadingZero,
    NotFinite,
    TooLarge,
}

impl Doubt {
    pub fn finding(self, text: &str, span: Span) -> Finding {
        let (cause, help) = match self {
            Doubt::LeadingZero => (
                "has a leading zero, so it could be octal, decimal or text",
                "write a number without the zero, and text in quotes",
            ),
            Doubt::NotFinite => ("is not a finite number", "if it is text, put it in quotes"),
            Doubt::TooLarge => ("is too large a number", "if it is text, put it in quotes"),
        };
        Finding::new(span, format!("{} {cause}", quoted(text)), help)
    }
}

pub(crate) fn meaning(text: &str) -> Meaning {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match (text, unsigned) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Meaning::Null,
        ("true" | "True" | "TRUE", _) => Meaning::Bool(true),
        ("false" | "False" | "FALSE", _) => Meaning::Bool(false),
        // The last two are what Python and JavaScript write into JSON.
        (_, ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "NaN" | "Infinity") => {
            Meaning::Doubtful(Doubt::NotFinite)
        }
        _ if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            number(unsigned, if text.starts_with('-') { -1 } else { 1 })
        }
        _ => Meaning::Text,
    }
}

fn number(unsigned: &str, sign: i8) -> Meaning {
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, unsigned),
    };
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        if radix == 10 && digits.len() > 1 && digits.starts_with('0') {
            return Meaning::Doubtful(Doubt::LeadingZero);
        }
        return match i128::from_str_radix(digits, radix) {
            Ok(n) => Meaning::Int(n * i128::from(sign)),
            Err(_) => Meaning::Doubtful(Doubt::TooLarge),
        };
    }
    match unsigned.parse::<f64>() {
        Ok(x) if x.is_finite() => Meaning::Float(x * f64::from(sign)),
        Ok(_) => Meaning::Doubtful(Doubt::NotFinite),
        Err(_) => Meaning::Text,
    }
}

/// Whether the byte at `at` is a comma with a digit on each side.
pub(crate) fn is_comma_in_number(text: &str, at: usize) -> bool {
    let around = text.as_bytes().get(at.wrapping_sub(1)..at + 2);
    matches!(around, Some([b'0'..=b'9', b',', b'0'..=b'9']))
}

pub(crate) fn decimal_comma(text: &str, span: Span) -> Finding {
    Finding::new(
        span,
        format!("{} looks like a number with a decimal comma", quoted(text)),
        "write a decimal point, as in `1.5`; separate values with a comma and a space; put text in quotes",
    )
}

/// What to tell someone who wrote `word` for a boolean, if other programs would take it as one.
pub(crate) fn boolean_help(word: &str) -> Option<String> {
    let among = |words: [&str; 5]| words.iter().any(|w| w.eq_ignore_ascii_case(word));
    if among(["y", "yes", "on", "1", "true"]) {
        Some("write `true`, without quotes".into())
    } else if among(["n", "no", "off", "0", "false"]) {
        Some("write `false`, without quotes".into())
    } else {
        None
    }
}
