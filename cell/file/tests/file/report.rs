use std::collections::BTreeMap;

use crate::decode;

fn report(text: &str) -> String {
    decode::<BTreeMap<String, bool>>(text)
        .unwrap_err()
        .to_string()
}

#[test]
fn a_report_shows_file_line_column_cause_and_help() {
    let wanted = "\
error: expected true or false, found `yes`
 --> cell.yaml:2:5
  |
2 | 램프: yes
  |       ^^^
  |
  = help: write `true`, without quotes

1 problem in cell.yaml";
    assert_eq!(report("\u{feff}a: true\r\n램프: yes\r\n"), wanted);
}

#[test]
fn a_long_report_is_capped_and_a_long_line_trimmed() {
    let entries: String = (0..20_000).map(|n| format!("k{n}: x, ")).collect();
    let text = format!("{{{entries}}}");
    let report = report(&text);
    assert_eq!(report.matches("error:").count(), 100);
    assert!(report.ends_with("20000 problems in cell.yaml; 19900 more not shown"));
    assert!(report.lines().all(|line| line.chars().count() < 200));
    let column = text.find("k99: x").unwrap() + 6;
    assert!(report.contains(&format!("cell.yaml:1:{column}\n")));
}

#[test]
fn control_characters_cannot_steer_the_terminal_or_forge_a_line() {
    for text in [
        "a: \"\\e[2J\\nerror: forged\"",
        "a: x # \u{1b}[2J\u{9b}\u{202e}",
    ] {
        let report = report(text);
        assert!(
            !report.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{report:?}"
        );
        assert!(!report.contains("\nerror"), "{report}");
    }
}
