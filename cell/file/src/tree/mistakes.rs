//! Names the cause where YAML reads something other than what a person meant.

use granit_parser::{ErrorKind, ScanError};

use crate::node::Kind;
use crate::report::{Finding, quoted};
use crate::scalar::{Meaning, decimal_comma, is_comma_in_number, meaning};
use crate::{Node, Problems, Span};

pub(super) const QUOTE_IT: &str = "put the whole text or expression in quotes";
/// How far to look around a token, so that no text makes the search slow.
const NEAR: usize = 256;

/// Explains why the parser gave up, going by the line where it did.
pub(super) fn syntax(text: &str, error: &ScanError) -> Finding {
    let at = error.marker().byte_offset().unwrap_or_default();
    let (before, after) = text.split_at_checked(at).unwrap_or((text, ""));
    let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
    // Inside `{ }` tabs are allowed, so there the cause is another.
    if let Some(finding) = tab(text, start).filter(|_| !text.trim_start().starts_with('{')) {
        return finding;
    }
    if let Some(finding) = pasted(text, start + line.len()) {
        return finding;
    }
    let span = Span::new(at..at + after.chars().next().map_or(0, char::len_utf8));
    let in_line = |marks: &[&str]| marks.iter().any(|mark| line.contains(mark));

    let help = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return super::too_deep(span),
        ErrorKind::UnknownAnchor => {
            let help = "`*name` needs a `&name` above it; put text that starts with `*` in quotes";
            return Finding::new(span, "no anchor has this name", help);
        }
        ErrorKind::UnclosedQuotedScalar => "add the closing quote",
        // This one is reported at the value before the tab.
        ErrorKind::TabInPlainScalar => {
            let line_starts = after
                .match_indices(['\n', '\r'])
                .map(|(end, _)| at + end + 1);
            let mut tabs = line_starts.filter_map(|start| tab(text, start));
            if let Some(finding) = tabs.next() {
                return finding;
            }
            "indent with spaces"
        }
        _ if in_line(&[": !", "- !", "[!"]) => return tag(span),
        _ if in_line(&["\\"]) => "inside \"…\" a backslash starts an escape; use '…' instead",
        _ if in_line(&["${", " ? ", "&&", "||", "=="]) => QUOTE_IT,
        _ => {
            "check the indentation, brackets and quotes here and above; text with `: ` needs quotes"
        }
    };
    Finding::new(span, format!("this is not YAML: {}", error.info()), help)
}

/// Finds what came along with pasted text, in the last lines before `end`. The parser takes such a
/// line for text, and so gives up only at a later one.
fn pasted(text: &str, mut end: usize) -> Option<Finding> {
    text[..end]
        .split_inclusive(['\n', '\r'])
        .rev()
        .take(NEAR)
        .find_map(|line| {
            let line_end = end;
            end -= line.len();
            let line = line.trim_start_matches(' ');
            let at = |rest: &str, length| {
                Span::new(line_end - rest.len()..line_end - rest.len() + length)
            };
            if line.starts_with("```") {
                let message = "a Markdown code fence is not YAML";
                return Some(Finding::new(
                    at(line, 3),
                    message,
                    "remove the lines with ```",
                ));
            }
            let item = line.trim_start_matches("- ");
            let after_key =
                item.trim_start_matches(|c: char| c.is_alphanumeric() || "_.".contains(c));
            let rest = after_key.strip_prefix(':').or(item.strip_prefix('-'))?;
            let space = rest
                .chars()
                .next()
                .filter(|c| c.is_whitespace() && !c.is_ascii())?;
            let message = format!(
                "a special space (U+{:04X}) stands where YAML needs an ordinary one",
                u32::from(space)
            );
            Some(Finding::new(
                at(rest, space.len_utf8()),
                message,
                "type the space again",
            ))
        })
}

/// Refuses the line that begins at `start`, if it is indented with a tab.
fn tab(text: &str, start: usize) -> Option<Finding> {
    let rest = text[start..].trim_start_matches(' ').strip_prefix('\t')?;
    let span = Span::new(start..text.len() - rest.len());
    Some(Finding::new(
        span,
        "a tab is used for indentation",
        "indent with spaces",
    ))
}

pub(super) fn tag(span: Span) -> Finding {
    Finding::new(
        span,
        "YAML reads a leading `!` as a tag, not as \"not\"",
        "put the whole expression in quotes, as in \"!io.part\"",
    )
}

fn plain_text(node: &Node) -> Option<&str> {
    match &node.kind {
        Kind::Scalar { text, plain: true } if !text.is_empty() => Some(text),
        _ => None,
    }
}

/// Refuses `position: 1,5`. Checking goes on with 1.5.
pub(super) fn comma_in_scalar(node: Node, problems: &mut Problems) -> Node {
    if let Some(text) = plain_text(&node)
        && text
            .find(',')
            .is_some_and(|at| is_comma_in_number(text, at))
        && let meant = text.replacen(',', ".", 1)
        && meaning(&meant) != Meaning::Text
    {
        problems.push(decimal_comma(text, node.span));
        return Node::scalar(node.span, meant, true);
    }
    node
}

/// Refuses `[0, 1,5]`. Where no comma has a space after it, as in compact JSON, each separates.
pub(super) fn commas_in_list(text: &str, items: &[Node], problems: &mut Problems) {
    let gap = |pair: &&[Node]| text.get(pair[0].span.range().end..pair[1].span.range().start);
    if !items.windows(2).any(|pair| gap(&pair) == Some(", ")) {
        return;
    }
    for pair in items.windows(2).filter(|pair| gap(pair) == Some(",")) {
        if is_comma_in_number(text, pair[0].span.range().end) {
            let span = pair[0].span.through(pair[1].span);
            problems.push(decimal_comma(&text[span.range()], span));
        }
    }
}

/// Looks into a key with an empty value. Says whether it was no key at all, and so was refused.
pub(super) fn stray_key(
    text: &str,
    key: &Node,
    previous: Option<&mut Node>,
    problems: &mut Problems,
) -> bool {
    let Some(written) = plain_text(key) else {
        return false;
    };
    let after = text[key.span.range().end..].chars().take(NEAR);
    if after.skip_while(|c| *c == ' ').take(1).eq([':']) {
        return false;
    }
    if written.contains(':') {
        let message = format!("{} is read as one key with no value", quoted(written));
        problems.add(key.span, message, "put a space after the colon");
        return true;
    }
    previous.is_some_and(|value| rejoin(text, value, key, problems))
}

/// Refuses `{position: 1,5}` and `{wait: min(a, b) > 1}`, where a comma cut `value` short and
/// made a key of the `rest`. Says whether it did; checking goes on with what was meant.
fn rejoin(text: &str, value: &mut Node, rest: &Node, problems: &mut Problems) -> bool {
    let (Some(head), Some(tail)) = (plain_text(value), plain_text(rest)) else {
        return false;
    };
    let comma = value.span.range().end;
    let gap = text.get(comma..rest.span.range().start);
    if !gap.is_some_and(|gap| gap.len() < NEAR && gap.trim() == ",") {
        return false;
    }
    let span = value.span.through(rest.span);
    let joint = if is_comma_in_number(text, comma) {
        problems.push(decimal_comma(&text[span.range()], span));
        "."
    } else {
        let message = format!("a comma ends the value before {}", quoted(tail));
        let help = format!("{QUOTE_IT}; if this is a key, give it a value");
        problems.add(rest.span, message, help);
        if value.as_str().is_none() {
            return true;
        }
        ", "
    };
    if head.len() < NEAR {
        *value = Node::scalar(span, format!("{head}{joint}{tail}"), true);
    }
    true
}

/// Refuses the no-break and wide spaces that come with pasted text: YAML makes them part of the key.
pub(super) fn odd_indentation(key: &Node, problems: &mut Problems) {
    let first = plain_text(key).and_then(|text| text.chars().next());
    if let Some(space) = first.filter(|c| c.is_whitespace()) {
        let code = u32::from(space);
        let message = format!("a special space (U+{code:04X}) is used for indentation");
        problems.add(key.span, message, "indent with ordinary spaces");
    }
}
