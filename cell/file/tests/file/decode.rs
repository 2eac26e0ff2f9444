use std::collections::BTreeMap;
use std::num::NonZeroU8;

use indexmap::IndexMap;
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use uniflow_file::{Node, Spanned};
use uniflow_value::{TimeSpan, Value};

use crate::{assert_one_problem, decode, problems, value};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Device {
    name: String,
    unit: u8,
    retries: Option<NonZeroU8>,
    speed: f32,
    enabled: bool,
    limits: Option<[f64; 2]>,
    scan: TimeSpan,
    link: Option<Link>,
    tags: Vec<String>,
    registers: BTreeMap<u16, Value>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Link {
    Loopback,
    Tcp(String),
    Serial { port: String, baud: Option<u32> },
}

#[test]
fn values_are_taken_as_their_targets_need() {
    let text = "{name: 007, unit: 0x10, speed: 2, limits: [0, 1.5], scan: 1500 ms, tags: , \
                link: {tcp: 1.50}, registers: {0x0A: {1: [no, -2]}}}";
    let device = Device {
        name: "007".into(),
        unit: 16,
        speed: 2.0,
        limits: Some([0.0, 1.5]),
        scan: TimeSpan::from_millis(1500),
        link: Some(Link::Tcp("1.50".into())),
        registers: [(10, value("'1': ['no', -2]").unwrap())].into(),
        ..Device::default()
    };
    assert_eq!(decode(text), Ok(device));
    assert_eq!(decode(""), Ok(Device::default()));
    assert_eq!(decode("retries: null"), Ok(Device::default()));
    assert_eq!(
        decode("[loopback, {loopback: }]"),
        Ok([Link::Loopback, Link::Loopback])
    );
}

#[test]
fn each_mistake_has_a_place_a_cause_and_a_suggestion() {
    for (text, words) in [
        ("uint: 1", "1:1 unknown key `uint`; did you mean `unit`?"),
        (
            "unit: 256",
            "1:7 expected a whole number from 0 to 255, found `256`",
        ),
        ("unit: 1.5", "expected a whole number, found `1.5`"),
        ("unit: 010", "leading zero"),
        ("unit: '1'", "remove the quotes"),
        ("unit:", "1:1 expected a whole number, found nothing"),
        ("unit:1", "a space after the colon"),
        (
            "retries: # to do",
            "1:1 expected a whole number, found nothing",
        ),
        ("retries: 0", "expected a whole number other than 0"),
        ("speed: 5 mm", "without a unit"),
        ("speed: 1e39", "a smaller number"),
        ("speed: .inf", "not a finite number"),
        ("speed: 1,5", "decimal comma"),
        (
            "enabled: yes",
            "expected true or false, found `yes`; write `true`",
        ),
        ("enabled: Off", "write `false`"),
        ("name: [a]", "1:1 expected text, found a list"),
        ("limits: [1, 2, 3]", "a list of 2 values, found 3"),
        ("limits: [1, x]", "1:13 expected a number"),
        ("scan: 5", "1:7 `5` has no unit"),
        ("scan:", "a value is missing"),
        (
            "link: seriel",
            "1:7 `seriel` is not one of the choices; did you mean `serial`?",
        ),
        ("link: serial", "1:7 the key `port` is missing"),
        ("link: {serial: {baud: 1}}", "1:8 the key `port` is missing"),
        (
            "link: {serial: {prot: a}}",
            "1:17 unknown key `prot`; did you mean `port`?",
        ),
        (
            "link: {serial: {port: a, baud: x}}",
            "1:32 expected a whole number",
        ),
        ("link: {tcp: a, loopback: }", "exactly one key"),
        ("link: {loopback: 1}", "expected no value"),
        ("tags: a", "expected a list"),
        ("registers: {x: 1}", "1:13 expected a whole number"),
        ("registers: {1: [2, 010]}", "1:20 `010` has a leading zero"),
    ] {
        assert_one_problem(decode::<Device>(text), words);
    }
}

#[test]
fn one_pass_finds_every_bad_member_and_invents_none() {
    let text = "\
a:
  unit: x
  nmae: a
  link: {serial: {port: [], baud: x}}
  limits: [x, 1]
  colour: red
b: {unit: 1}
c: 5
d: {tags: [[], a, {}], speed: x}
";
    let found = problems(decode::<BTreeMap<String, Device>>(text));
    let places: Vec<_> = found.iter().filter_map(|p| p.split(' ').next()).collect();
    let wanted = [
        "2:9", "3:3", "4:19", "4:35", "5:12", "6:3", "8:4", "9:12", "9:19", "9:31",
    ];
    assert_eq!(places, wanted, "{found:#?}");
}

#[test]
fn a_problem_behind_an_alias_counts_once() {
    assert_one_problem(
        decode::<Vec<Device>>("[&a {unit: x}, *a, {<<: *a}]"),
        "1:12",
    );
}

#[test]
fn twenty_thousand_problems_are_all_found() {
    let text: String = (0..10_000)
        .map(|n| format!("d{n}: {{unit: x, nmae: a}}\n"))
        .collect();
    assert_eq!(
        problems(decode::<BTreeMap<String, Device>>(&text)).len(),
        20_000
    );
}

#[test]
fn positions_and_subtrees_can_be_kept() {
    #[derive(Deserialize, JsonSchema)]
    struct Cell {
        devices: IndexMap<Spanned<String>, Node>,
        version: Option<Spanned<u8>>,
    }
    let text = "devices: {é: {unit: 010}}\nversion: 1";
    let cell: Cell = decode(text).unwrap();
    let (key, version) = (cell.devices.keys().next().unwrap(), cell.version.unwrap());
    assert_eq!(&text[key.span.range()], "é");
    assert_eq!((*version, &text[version.span.range()]), (1, "1"));
    assert_eq!(
        &text[cell.devices["é"].get("unit").unwrap().span().range()],
        "010"
    );

    let schema = schema_for!(Cell).to_value();
    assert_eq!(
        schema["properties"]["devices"]["additionalProperties"],
        true
    );
    assert_eq!(schema["properties"]["version"]["maximum"], 255);
}

#[test]
fn what_serde_buffers_is_still_explained_in_plain_words() {
    #[derive(Debug, Deserialize)]
    #[serde(tag = "driver", rename_all = "snake_case", deny_unknown_fields)]
    enum Tagged {
        Io {
            #[serde(rename = "unit")]
            _unit: u8,
        },
    }
    for (text, words) in [
        (
            "{driver: io, unit: 300}",
            "expected a whole number from 0 to 255, found `300`",
        ),
        (
            "{driver: io, uint: 1}",
            "1:14 unknown key `uint`; did you mean `unit`?",
        ),
        ("{driver: oi}", "1:10 `oi` is not one of the choices"),
        ("5", "expected a mapping, found `5`"),
    ] {
        assert_one_problem(decode::<Tagged>(text), words);
    }
}
