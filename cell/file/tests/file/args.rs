use uniflow_file::{MAX_ARGS_BYTES, parse_args};
use uniflow_value::{Args, code};

#[test]
fn yaml_and_json_give_the_same_arguments() {
    let args = Args::from([
        ("position".into(), 1.5.into()),
        ("name".into(), "${é}😀".into()),
    ]);
    for text in [
        "position: 1.5\nname: ${é}😀",
        "\u{feff}{position: 1.5, name: '${é}😀'}",
        r#"{"position":1.5,"name":"${e\u0301}\ud83d\ude00"}"#,
        "{\r\n\t\"position\": 15e-1,\r\n\t\"name\": \"${é}😀\"\r\n}",
    ] {
        assert_eq!(parse_args(text).as_ref(), Ok(&args), "{text}");
    }
    for text in ["", " \n", "{}", "null"] {
        assert_eq!(parse_args(text), Ok(Args::new()));
    }
}

#[test]
fn bad_arguments_are_refused_with_the_cause() {
    let long = format!("a: {}", "x".repeat(MAX_ARGS_BYTES - 2));
    assert!(parse_args(&long[..MAX_ARGS_BYTES]).is_ok());
    for (text, words) in [
        (long.as_str(), "limit of 64 KiB"),
        ("{position: 1,5}", "decimal comma"),
        ("{position: 010}", "in `position`: `010` has a leading zero"),
        (r#"{"position": NaN}"#, "not a finite number"),
        (
            r#"{"position": [null]}"#,
            "in `position`: a value is missing",
        ),
        ("{position:5}", "a space after the colon"),
        ("{a: 1, a: 2}", "repeated"),
        ("position=5", "expected a mapping"),
        ("{\n\t\"a\": 1\n\t\"b\": 2}", "not YAML"),
        ("[1]", "expected a mapping"),
        ("{position: 1", "not YAML"),
        (&"[".repeat(60_000), "limit of 64"),
    ] {
        let refusal = parse_args(text).unwrap_err();
        assert_eq!(refusal.code, code::BAD_ARGUMENT);
        assert!(refusal.message.contains(words), "{refusal}");
    }
}
