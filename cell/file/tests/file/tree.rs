use uniflow_file::{MAX_FILE_BYTES, Source};
use uniflow_value::Value;

use crate::{assert_one_problem, load, problems, value};

#[test]
fn files_as_people_save_them_give_the_same_tree() {
    let clean = "a: {unit: 16, axis: y}\nb: {unit: 16, axis: \"on\"}\né한: |\n  one\n  two\n";
    for saved in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("%YAML 1.2\n---\n# 주석\n{clean}...\n"),
        format!("---\n{clean}---\n# nothing more\n"),
        clean.replace("16", "0x10").replace("}\n", "}\t# note\n"),
        clean.replace("\"on\"", "on").replace("y}", "!!str y,}"),
        clean.replace("é한", "e\u{301}\u{1112}\u{1161}\u{11ab}"),
        clean
            .replace("a: ", "a: &a ")
            .replace("b: {unit: 16", "b: {<<: *a"),
    ] {
        assert_eq!(value(&saved), value(clean), "{saved:?}");
    }
    assert!(value(clean).unwrap().to_string().contains("axis: \"y\""));
}

#[test]
fn own_keys_win_over_merged_ones_and_then_the_earlier_mapping() {
    let text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b], w: 3}";
    let merged = value(text).unwrap().to_string();
    assert!(merged.ends_with("{x: 3, y: 1, z: 2, w: 3}]"), "{merged}");
}

#[test]
fn scalars_mean_what_they_look_like() {
    for (text, meant) in [
        ("-0x1F", Value::Int(-31)),
        ("+5", 5.into()),
        ("0", 0.into()),
        ("0b101", 5.into()),
        ("1e3", 1000.0.into()),
        ("-.5", (-0.5).into()),
        ("True", true.into()),
        ("no", "no".into()),
        ("'010'", "010".into()),
        ("'1,5'", "1,5".into()),
        ("''", "".into()),
        ("1:30", "1:30".into()),
        ("10.0.0.1", "10.0.0.1".into()),
        ("[0,400]", vec![0.into(), 400.into()].into()),
    ] {
        assert_eq!(value(text), Ok(meant), "{text}");
    }
    assert_eq!(value("{0: 1,1: 2}").unwrap().to_string(), "{0: 1, 1: 2}");
}

#[test]
fn what_is_ambiguous_is_refused_with_the_cause() {
    for (text, words) in [
        (
            "position: 1,5",
            "1:11 `1,5` looks like a number with a decimal comma",
        ),
        (
            "{position: -1,5, speed: 2}",
            "1:12 `-1,5` looks like a number with a decimal",
        ),
        ("{delay: 1,5s}", "decimal comma"),
        ("{wait: io.air > 4,5}", "decimal comma"),
        ("limits: [0, 400,5]", "1:13 `400,5` looks like"),
        ("- 1,5", "decimal comma"),
        (
            "{wait: min(a, b) > 1}",
            "a comma ends the value before `b) > 1`",
        ),
        ("a:\n\tb: 1", "2:1 a tab is used for indentation"),
        ("a:\n  b: 1\n\tc: 2", "3:1 a tab is used for indentation"),
        ("a:\n  b: 1\n  \tc: 2", "3:1 a tab is used for indentation"),
        ("a:\n\t- 1", "2:1 a tab is used for indentation"),
        ("a: 1\n\u{a0}\u{a0}b: 1", "2:1 a special space (U+00A0)"),
        (
            "a:\u{a0}1\n\n# é\nb: 2",
            "1:3 a special space (U+00A0) stands",
        ),
        (
            "a: 1\r\nb:\u{3000}2\r\nc: 3",
            "2:3 a special space (U+3000) stands",
        ),
        (
            "a:\n  - 1\n  -\u{a0}2\n  - 3",
            "3:4 a special space (U+00A0) stands",
        ),
        ("```yaml\na: 1\n```", "1:1 a Markdown code fence"),
        ("unit: 010", "1:7 `010` has a leading zero"),
        ("x: .nan", "not a finite number"),
        ("x: -.inf", "not a finite number"),
        ("x: 1e999", "not a finite number"),
        ("x: 9223372036854775808", "too large"),
        ("a: 1\n---\nb: 2", "3:1 a second document"),
        ("wait: !io.part", "1:7 YAML reads a leading `!` as a tag"),
        ("wait: ! io.part", "as a tag"),
        ("wait: !!io.part", "as a tag"),
        ("{wait: !io.part, timeout: 1s}", "as a tag"),
        ("wait: !io.part && io.door", "as a tag"),
        ("wait: !(io.part || io.door)", "as a tag"),
        ("wait: !입력.부품", "as a tag"),
        ("{x: ${a}}", "in quotes"),
        ("x: a ? 1 : 2", "in quotes"),
        ("a: 1\nb: 2\na: 3", "3:1 the key `a` is repeated"),
        ("{16: a, 0x10: b}", "is repeated"),
        ("{é: 1, e\u{301}: 2}", "is repeated"),
        ("a: 1\n\0b: 2", "2:1 there is a NUL"),
        ("a: *b", "no anchor"),
        ("a: &a [*a]", "inside the value"),
        ("{<<: 1}", "merges mappings"),
        ("[a]: 1", "expected a key"),
        ("a: \"open", "closing quote"),
    ] {
        assert_one_problem(value(text), words);
    }
}

#[test]
fn parsing_goes_on_after_a_repeated_key_or_a_decimal_comma() {
    let found = problems(value("a: 1\na: 2\nb: 1,5\nc: {d: 2,5}\ne: 010\n"));
    let places: Vec<_> = found.iter().map(|problem| &problem[..3]).collect();
    assert_eq!(places, ["2:1", "3:4", "4:8", "5:4"]);
}

#[test]
fn nesting_is_limited_through_aliases_too() {
    let nested = |depth, core| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(value(&nested(64, "1")).is_ok());
    for text in [
        nested(65, "1"),
        "[".repeat(1_000_000),
        "- ".repeat(1_000_000),
        format!("- &a {}\n- {}", nested(40, "1"), nested(40, "*a")),
    ] {
        assert_one_problem(value(&text), "limit of 64");
    }
}

#[test]
fn aliases_may_be_many_but_may_not_multiply() {
    let anchor = format!("- &a [{}]\n", "{a: 1, b: 2}, ".repeat(50));
    let uses = load(&(anchor + &"- *a\n".repeat(2000)), |root, _| {
        Some(root.as_list()?.len())
    });
    assert_eq!(uses, Ok(2001));

    let mut laughs = String::from("- &a0 [x, x]\n");
    for n in 0..40 {
        laughs += &format!("- &a{} [*a{n}, *a{n}]\n", n + 1);
    }
    assert_one_problem(value(&laughs), "aliases");
    let long_text = format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(100));
    assert_one_problem(value(&long_text), "aliases");
}

#[test]
fn a_file_that_cannot_be_taken_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cell.yaml");
    assert_one_problem(Source::read(&path), "cannot read the file");
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        Source::read(&path).map(|source| source.text().len())
    };
    assert_one_problem(read(b"a: 1\nb: caf\xe9\n"), "2:7 the file is not UTF-8");
    assert_one_problem(read(b"\xff\xfea\0:\0"), "1:1 the file is not UTF-8");
    assert_eq!(read(&vec![b'#'; MAX_FILE_BYTES]), Ok(MAX_FILE_BYTES));
    assert_one_problem(read(&vec![b'#'; MAX_FILE_BYTES + 1]), "limit of 8 MiB");
    assert_one_problem(value(&"#".repeat(MAX_FILE_BYTES + 1)), "limit of 8 MiB");
}

#[test]
fn a_node_can_be_searched() {
    let many: String = (0..40).map(|n| format!("k{n}: {n}\n")).collect();
    let text = format!("한: {{list: [a, 007], none: }}\n{many}");
    let root = load(&text, |root, _| Some(root.clone())).unwrap();
    let at = |path: &[&str]| {
        &text[root
            .locate(&Vec::from_iter(path.iter().map(|s| s.to_string())))
            .range()]
    };
    assert_eq!(at(&["한", "list", "1"]), "007");
    assert_eq!(at(&["한", "list", "2", "x"]), "list");
    assert_eq!(at(&["한", "none"]), "none");
    assert_eq!(at(&["k39"]), "39");

    let number = root.get("k39").unwrap();
    assert_eq!((number.as_str(), number.scalar_text()), (None, Some("39")));
    assert!(root.without(&["k39"]).get("k39").is_none());
    assert!(root.get("한").unwrap().get("none").unwrap().is_null());
    assert_eq!(load("# empty\n", |root, _| Some(root.is_null())), Ok(true));
}
