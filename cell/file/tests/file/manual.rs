use uniflow_value::Type;

use crate::{assert_one_problem, bare, compile, eval, signal, value};

/// Checks each row of the page's tables of values and of results.
#[test]
fn the_examples_of_the_manual_are_true() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/expressions.md");
    let page = std::fs::read_to_string(path).unwrap();
    let mut checked = 0;
    for table in page.split("\n\n").filter(|block| block.starts_with('|')) {
        for row in table.lines().skip(2) {
            let cell = |text: &str| text.trim_matches(['|', ' ', '`']).replace("\\|", "|");
            let cells: Vec<_> = row.split(" | ").map(cell).collect();
            let (compiled, result) = if table.starts_with("| Expression | Result") {
                (bare(&cells[0]), &cells[1])
            } else if table.starts_with("| YAML") {
                let want = match cells[1].as_str() {
                    "condition" => Type::Bool,
                    "number" => Type::Float,
                    "text" => Type::Text,
                    _ => Type::Any,
                };
                (compile(&cells[0], want), &cells[2])
            } else {
                if table.starts_with("| Name") {
                    let stated =
                        (!cells[1].starts_with("stale")).then(|| value(&cells[1]).unwrap());
                    assert_eq!(signal(&cells[0]).unwrap().1, stated, "{row}");
                }
                continue;
            };
            if let Some(words) = result.strip_prefix("refused: `") {
                assert_one_problem(compiled, words);
            } else if let Some(words) = result.strip_prefix("fault: `") {
                let fault = eval(&compiled.unwrap()).unwrap_err();
                assert!(fault.message.contains(words), "{row}: {fault}");
            } else {
                assert_eq!(
                    eval(&compiled.unwrap()),
                    Ok(value(result).unwrap()),
                    "{row}"
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 30, "{checked}");
}
