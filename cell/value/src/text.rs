//! Text from a file, a device or a caller, made fit to show.

/// Whether a character could steer a terminal, forge a line, or spoil an XML report.
pub fn is_unprintable(c: char) -> bool {
    let is_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || is_layout || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with a stand-in for each character that [`is_unprintable`].
pub fn printable(text: &str) -> String {
    let safe = |c: char| match c {
        '\n' | '\t' => ' ',
        _ if is_unprintable(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.trim_end().chars().map(safe).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_keeps_its_letters_and_loses_what_steers() {
        let shown = super::printable("정렬 é\n\u{1b}[2J\u{202e}\u{2028}\u{ffff}\r\n");
        assert_eq!(shown, "정렬 é \u{fffd}[2J\u{fffd}\u{fffd}\u{fffd}");
    }
}
