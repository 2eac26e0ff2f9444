//! Retained values, records and questions.

use uniflow_control::*;
use uniflow_store::{Memory, Storage};
use uniflow_value::Value;

use crate::production::GANTRY;
use crate::shop::*;

const TESTER: &str = "
recipes: { small: {}, large: {} }
recipe: small
variables:
  serial: { initial: 0, retain: true }
  seen: { initial: { first: 0 }, retain: true }
  codes: { initial: [none], retain: true }
  scratch: 0
sequences:
  s:
    tasks:
      t:
        steps:
          - record: { serial: '${vars.serial + 1}', barcode: '007' }
            set: { vars.serial: vars.serial + 1, vars.scratch: 1, 'vars.codes[size(vars.codes)]': '007', \"vars.seen['last']\": 7 }
            count: good
            retry: 1
          - log: stored
";

fn kinds(store: &Memory) -> Vec<String> {
    store
        .records()
        .into_iter()
        .map(|record| record.kind)
        .collect()
}

#[test]
fn what_is_retained_outlives_a_kill_and_nothing_else_does() {
    let (store, file) = (Memory::default(), format!("{GANTRY}{TESTER}"));
    let mut shop = Shop::stored(&file, &store);
    shop.done("arm.home", "");
    shop.done("s.t", "");
    for line in [
        "teach {pose: later}",
        "recipe {name: large}",
        "speed {percent: 50}",
        "pocket {pallet: tray, state: empty, row: 1, column: 1}",
    ] {
        shop.tell(line).unwrap();
    }
    let kept = [
        "vars.serial",
        "vars.seen",
        "vars.codes",
        "poses.later",
        "recipe.name",
        "cell.speed",
        "cell.good",
        "tray.pockets",
        "tray.full",
    ];
    let before = kept.map(|name| shop.signal(name).unwrap().to_string());
    assert_eq!(
        before[..4],
        [
            "1",
            "{first: 0, last: 7}",
            "[\"none\", \"007\"]",
            "{x: 0, z: 5}"
        ]
    );
    drop(shop);

    let shop = Shop::stored(&file, &store);
    assert_eq!(
        kept.map(|name| shop.signal(name).unwrap().to_string()),
        before
    );
    assert_eq!(
        (shop.signal("vars.scratch"), shop.alarms()),
        (Some(0.into()), vec![])
    );
    assert_eq!(
        kinds(&store),
        ["record", "teach", "recipe", "override", "correction"]
    );
    let record = &store.records()[0];
    assert_eq!(
        (&*record.source, &*record.recipe, record.cell_hash.len()),
        ("s.t", "small", 64)
    );
    assert_eq!(
        (&record.fields["serial"], &record.fields["barcode"]),
        (&Value::Int(1), &Value::from("007"))
    );
}

#[test]
fn a_record_and_its_changes_are_stored_together_and_before_the_next_step() {
    let mut seen = Vec::new();
    for kill_at in 0..8 {
        let mut store = Memory::default();
        let mut shop = Shop::stored(TESTER, &store);
        shop.start("s.t", "").unwrap();
        shop.advance(ms(kill_at));
        let published = shop
            .events
            .lock()
            .unwrap()
            .iter()
            .any(|event| matches!(event.kind, EventKind::Record { .. }));
        let went_on = !shop.logged().is_empty();
        drop(shop);
        let values = store.values().unwrap();
        let stored = store.records().len() == 1;
        assert_eq!(
            [
                values.contains_key("vars.serial"),
                values.contains_key("cell.good"),
                went_on,
                published
            ],
            [stored; 4]
        );
        seen.push(stored);
    }
    assert!(seen.contains(&true) && seen.contains(&false));
}

#[test]
fn a_record_that_cannot_be_written_fails_the_step_and_is_written_once_when_it_can() {
    let store = Memory::default();
    let mut shop = Shop::stored(TESTER, &store);
    store.set_failing(true);
    shop.fails("s.t", "store");
    expect_refusal(
        shop.tell("set {variable: serial, value: 9}"),
        "store",
        "could not be stored",
    );
    shop.tell("reset_alarms").unwrap();
    assert_eq!(
        (shop.alarms(), shop.logged(), kinds(&store)),
        (vec!["store:store".into()], vec![], vec![])
    );
    store.set_failing(false);
    shop.advance(ms(1100));
    assert_eq!(kinds(&store), ["record", "correction"]);
    assert!(!shop.snapshot().alarms[0].active);
}

#[test]
fn a_shutdown_stores_what_no_step_waited_for() {
    let mut store = Memory::default();
    let mut shop = Shop::stored(&task("steps: [{ count: rejected }]"), &store);
    assert_eq!(shop.done("s.t", "").took, ms(0));
    shop.shutdown();
    assert_eq!(store.values().unwrap()["cell.rejected"], Value::Int(1));
}

#[test]
fn editing_the_cell_file_loses_no_stored_value_and_uses_none_that_no_longer_fits() {
    let (store, file) = (Memory::default(), format!("{GANTRY}{TESTER}"));
    let mut shop = Shop::stored(&file, &store);
    for line in [
        "set {variable: serial, value: 41}",
        "recipe {name: large}",
        "pocket {pallet: tray, state: empty}",
    ] {
        shop.tell(line).unwrap();
    }
    let edited = format!(
        "{}recipes: {{ small: {{ a: 1 }} }}\nrecipe: small\nvariables: {{ serial: {{ initial: '', retain: true }} }}",
        GANTRY.replace("rows: 3", "rows: 2")
    );
    let shop = Shop::stored(&edited, &store);
    let mut alarms = shop.alarms();
    alarms.sort();
    assert_eq!(
        alarms,
        [
            "recipe.name:stored_value",
            "tray.pockets:stored_value",
            "vars.serial:stored_value"
        ]
    );
    assert_eq!(
        ["vars.serial", "recipe.a", "tray.full"].map(|name| shop.signal(name)),
        [None, None, None]
    );
    shop.shutdown();
    Shop::stored("", &store).shutdown();
    assert_eq!(
        Shop::stored(&file, &store).signal("vars.serial"),
        Some(41.into())
    );

    Shop::stored(&edited, &store)
        .tell("set {variable: serial, value: A1}")
        .unwrap();
    let replaced = store
        .records()
        .into_iter()
        .find(|record| record.kind == "replaced")
        .unwrap();
    assert_eq!(replaced.fields["was"], Value::Int(41));
}

#[test]
fn a_variable_keeps_its_type_and_a_bounded_size() {
    let mut shop = Shop::unhomed(TESTER);
    for (args, cause) in [
        ("variable: serial, value: 1.5", "a whole number"),
        ("variable: codes, value: 7", "must be a list"),
        ("variable: codes, value: [7]", "must be text"),
        ("variable: seen, value: []", "must be a mapping"),
        ("variable: seral, value: 1", "did you mean `serial`"),
    ] {
        expect_refusal(shop.tell(&format!("set {{{args}}}")), "bad_argument", cause);
    }
    shop.tell("set {variable: codes, value: [a, b]}").unwrap();
    let reply = shop.handle().get("codes");
    assert_eq!(
        shop.wait(reply).unwrap().unwrap().to_string(),
        "[\"a\", \"b\"]"
    );
    let nests = "vars: { list: [] }\nsteps: [{ repeat: forever, steps: [{ set: { 'list[0]': '${list}' } }] }]";
    Shop::unhomed(&task(nests)).fails("s.t", "out_of_range");
}

#[test]
fn a_question_is_answered_by_command_or_input_also_while_held_and_is_recorded() {
    let file = format!(
        "rules: {{ r: {{ when: io.button, answer: retry }} }}\n{}",
        task(
            "steps: [{ repeat: 3, steps: [{ ask: 'Part ${io.order}?', timeout: 10s, choices: { retry: [{ log: again }], skip: [{ log: skipped }] } }] }]"
        )
    );
    let store = Memory::default();
    let mut shop = Shop::stored(&file, &store);
    expect_refusal(
        shop.tell("answer {choice: skip}"),
        "wrong_state",
        "no such question",
    );
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(10));
    let question = shop.snapshot().questions.remove(0);
    assert_eq!(
        (
            &*question.message,
            question.choices.join(" "),
            shop.signal("cell.asking")
        ),
        ("Part 0?", "retry skip".into(), Some(true.into()))
    );
    expect_refusal(
        shop.tell("answer {choice: skp}"),
        "bad_argument",
        "did you mean `skip`",
    );
    shop.input("button", true);
    expect_refusal(
        shop.tell(&format!(
            "answer {{choice: skip, question: {}}}",
            question.id
        )),
        "wrong_state",
        "no such question",
    );
    shop.tell("hold_flow {flow: s}").unwrap();
    shop.tell("answer {choice: skip}").unwrap();
    assert_eq!(shop.logged(), ["again"]);
    shop.tell("unhold_flow {flow: s}").unwrap();
    assert!(
        shop.ends(started, Outcome::Failed, "timeout")
            .message
            .contains("an answer (retry, skip)")
    );
    assert_eq!(
        (shop.logged(), shop.snapshot().questions.len()),
        (vec!["again".into(), "skipped".into()], 0)
    );
    let answers: Vec<_> = store
        .records()
        .iter()
        .map(|record| format!("{} {}", record.source, record.fields["answer"]))
        .collect();
    assert_eq!(answers, ["the rule `r` \"retry\"", "a client \"skip\""]);
}

#[test]
fn a_shutdown_tries_a_store_that_has_just_failed_once_more() {
    let store = Memory::default();
    let mut shop = Shop::stored(TESTER, &store);
    store.set_failing(true);
    shop.fails("s.t", "store");
    store.set_failing(false);
    shop.shutdown();
    assert_eq!(kinds(&store), ["record"]);
}

#[test]
fn a_retry_that_could_make_a_record_twice_is_refused() {
    let steps = "steps:
- { record: { a: 1 }, set: { io.lamp: true }, retry: 1 }  # would be made twice
- { record: { a: 1 }, timeout: 1s, retry: 1 }  # would be made twice
- { record: { a: 1 }, retry: 1 }";
    crate::checker::finds_marked(&format!("{DEVICES}{}", task(steps)));
}

#[test]
fn stored_pockets_are_not_taken_for_those_of_a_tray_turned_round() {
    let store = Memory::default();
    Shop::stored(GANTRY, &store)
        .tell("pocket {pallet: tray, state: empty, row: 1, column: 4}")
        .unwrap();
    let turned = GANTRY.replace("rows: 3, columns: 4", "rows: 4, columns: 3");
    assert_eq!(
        Shop::stored(&turned, &store).alarms(),
        ["tray.pockets:stored_value"]
    );
    assert_eq!(
        Shop::stored(GANTRY, &store).signal("tray.first_empty"),
        Some(3.into())
    );
}

#[test]
fn a_cleanup_after_an_abort_makes_no_record_without_its_variables() {
    let body = "steps: [{ delay: 1h }]
cleanup: [{ record: { n: 1 }, set: { vars.air: io.air }, count: good }]";
    let mut shop = Shop::unhomed(&format!("variables: {{ air: 0.0 }}\n{}", task(body)));
    let started = shop.start("s.t", "").unwrap();
    let unplugged = uniflow_drivers::LinkFault::Unplugged;
    shop.rig().inject("plc", unplugged, u32::MAX).unwrap();
    shop.advance(ms(5000));
    shop.tell("abort").unwrap();
    shop.ends(started, Outcome::Cancelled, "aborted");
    assert_eq!(shop.signal("cell.good"), Some(0.into()));
}

#[test]
fn a_record_that_cannot_be_made_behind_an_open_guard_still_sets_its_safe_values() {
    let body = "steps: [{ set: { io.valve: true } }, { delay: 1h }]
cleanup: [{ record: { n: 1 }, set: { io.valve: false, vars.at: x.position } }]";
    let sections = "variables: { at: 0.0 }\nguards: { door: { open: io.door, then: hold } }\n";
    let mut shop = Shop::unhomed(&format!("{sections}{}", task(body)));
    let _started = shop.start("s.t", "").unwrap();
    let unplugged = uniflow_drivers::LinkFault::Unplugged;
    shop.rig().inject("x", unplugged, u32::MAX).unwrap();
    shop.advance(ms(5000));
    shop.input("door", true);
    shop.advance(ms(100));
    assert!(!shop.is_on("valve"));
}
