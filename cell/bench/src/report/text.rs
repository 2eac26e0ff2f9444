//! Numbers and the user's own text, as a report shows them.

use std::time::Duration;

use maud::{Markup, html};
use uniflow_value::printable;

/// A word of more characters than this may break at its dots and slashes.
const LONG_WORD: usize = 20;

/// With its thousands set apart, as in `14,303`.
pub(super) fn number(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// As in `1 case` and `2 cases`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", number(count))
}

pub(super) fn seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}

/// Printable text that keeps its lines.
pub(super) fn lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(printable)).join("\n")
}

/// One line of text, whose long names a narrow screen may break.
pub(super) fn prose(text: &str) -> Markup {
    html! { @for word in printable(text).split_inclusive(' ') { (breakable(word)) } }
}

/// A command. Each word is a box, since a browser would break `--wire` after its hyphens.
pub(super) fn command(text: &str) -> Markup {
    html! {
        code.command {
            @for (index, word) in printable(text).split(' ').enumerate() {
                @if index > 0 { " " }
                span { (breakable(word)) }
            }
        }
    }
}

fn breakable(word: &str) -> Markup {
    if word.chars().count() <= LONG_WORD {
        return html! { (word) };
    }
    html! {
        @for (index, part) in word.split_inclusive(['.', '/']).enumerate() {
            // A decimal point is no place to break.
            @if index > 0 && part.starts_with(char::is_alphabetic) { wbr; }
            (part)
        }
    }
}
