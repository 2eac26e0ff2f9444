//! Setting up: jog, teach, the speed override, groups, pallets and recipes.

use uniflow_control::*;
use uniflow_value::Value;

use crate::checker::finds_marked;
use crate::shop::*;

/// `y` lifts: 0 is up.
pub const GANTRY: &str = "
groups: { arm: { axes: { x: x, z: y }, clearance: { z: 5 } } }
poses:
  a: { at: { x: 100, z: 50 } }
  b: { at: { x: 160, z: 50 } }
  c: { at: { x: 110, z: 70 } }
  later: {}
pallets:
  tray: { first: a, row_end: b, column_end: c, rows: 3, columns: 4, initial: full }
";

fn jog(shop: &mut Shop, args: &str, renewals: usize) -> Started {
    let first = shop.start("x.jog", args).unwrap();
    for _ in 0..renewals {
        shop.advance(ms(200));
        assert_eq!(shop.start("x.jog", args).unwrap().run, first.run);
    }
    first
}

#[test]
fn a_jog_moves_only_while_it_is_renewed_and_stays_within_the_limits() {
    let mut shop = Shop::new("");
    let started = jog(&mut shop, "speed: 20", 10);
    shop.refused("x.jog", "speed: -20", "busy", "jog");
    assert!(shop.ends(started, Outcome::Done, "").took < ms(2600));
    assert!((25.0..50.0).contains(&shop.rests("x")), "{}", shop.at("x"));
    let started = jog(&mut shop, "speed: -50", 20);
    shop.ends(started, Outcome::Done, "");
    near(shop.rests("x"), 0.0);
    shop.refused("x.jog", "speed: 101", "out_of_range", "100");
}

#[test]
fn an_unhomed_axis_jogs_slowly() {
    let mut shop = Shop::unhomed("");
    shop.refused("x.jog", "speed: 100", "not_ready", "enable");
    shop.done("x.enable", "");
    let started = jog(&mut shop, "speed: 100", 10);
    shop.ends(started, Outcome::Done, "");
    assert!((5.0..=23.0).contains(&shop.rests("x")), "{}", shop.at("x"));
    assert_eq!(shop.signal("x.homed"), Some(false.into()));
}

#[test]
fn a_jog_obeys_interlocks_and_zones() {
    let mut shop = Shop::new(
        "interlocks: { i: { require: '!io.door', for: x.move_to } }\nzones: { b: { members: { m: { x: [15, 400] } } } }",
    );
    let started = shop.start("x.jog", "speed: 100").unwrap();
    shop.ends(started, Outcome::Failed, "zone");
    shop.input("door", true);
    shop.refused("x.jog", "speed: 1", "interlock", "io.door");
    assert_eq!(shop.rests("x"), 0.0);
}

#[test]
fn the_speed_override_scales_moves_and_their_deadlines_but_not_waits() {
    let mut shop = Shop::new(&task(
        "steps: [{ run: x.move_by, args: { distance: 200 }, timeout: 3s }, { wait: io.part, timeout: 1s }]",
    ));
    let full = shop.fails("s.t", "timeout");
    shop.tell("speed {percent: 10}").unwrap();
    let slow = shop.fails("s.t", "timeout");
    assert_eq!((&*full.origin, &*slow.origin), ("s.t.wait", "s.t.wait"));
    assert!(
        full.took < ms(3700) && (ms(21_000)..ms(21_400)).contains(&slow.took),
        "{full:?} {slow:?}"
    );
    expect_refusal(shop.tell("speed {percent: 101}"), "out_of_range", "100");
}

#[test]
fn a_group_travels_only_at_its_clearance_height() {
    let mut shop = Shop::unhomed(GANTRY);
    shop.refused("arm.move_to", "pose: a", "not_homed", "not homed");
    shop.done("arm.home", "");
    shop.done("arm.move_to", "pose: a");
    let started = shop
        .start("arm.move_to", "{pose: b, offset: {z: -10}}")
        .unwrap();
    let is = |cell: &VirtualCell, axis, name| cell.rig().get(axis, name).unwrap();
    let drags = |cell: &VirtualCell| {
        is(cell, "x", "moving") == true.into() && is(cell, "y", "position").as_f64().unwrap() > 5.1
    };
    assert!(!shop.run_until(ms(10_000), drags));
    shop.ends(started, Outcome::Done, "");
    assert_eq!((shop.at("x"), shop.at("y")), (160.0, 40.0));
    assert!(
        shop.done("arm.move_to", "pose: b").took < ms(700),
        "straight down needs no lift"
    );
    shop.done("arm.move_to", "{pose: {x: 10, z: 80}, above: true}");
    assert_eq!((shop.at("x"), shop.at("y")), (10.0, 5.0));

    shop.refused(
        "arm.move_to",
        "pose: later",
        "not_ready",
        "has not been taught",
    );
    shop.refused(
        "arm.move_to",
        "pose: {x: 20, z: 401}",
        "out_of_range",
        "`z` is 401",
    );
    shop.refused(
        "arm.move_to",
        "pose: {x: 20, y: 1}",
        "bad_argument",
        "no coordinate \"y\"",
    );
    assert_eq!((shop.rests("x"), shop.at("y")), (10.0, 5.0));
}

#[test]
fn a_group_travels_no_further_once_its_lift_is_not_up() {
    let mishaps: [fn(&mut Shop); 3] = [
        |shop| shop.rig().set("y", "alarm", true.into()).unwrap(),
        |shop| drop(shop.done("y.disable", "")),
        |shop| drop(shop.done("y.move_to", "position: 8")),
    ];
    for (mishap, held) in mishaps.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut shop = Shop::new(GANTRY);
        let started = shop.start("arm.move_to", "pose: {x: 400, z: 50}").unwrap();
        shop.pass("x", 20.0);
        if held {
            shop.tell("hold_flow {flow: arm}").unwrap();
        }
        mishap(&mut shop);
        let record = shop.ends(started, Outcome::Failed, "interlock");
        assert!(record.message.contains("only with `y` at 5"), "{record:?}");
        assert!(shop.rests("x") < 150.0);
    }
}

#[test]
fn a_group_that_was_paused_before_its_travel_checks_its_lift() {
    let mut shop = Shop::new(GANTRY);
    shop.tell("breakpoint {flow: arm, step: travel}").unwrap();
    let started = shop.start("arm.move_to", "pose: a").unwrap();
    shop.advance(ms(2000));
    shop.done("y.move_to", "position: 50");
    shop.tell("continue {flow: arm}").unwrap();
    shop.ends(started, Outcome::Failed, "interlock");
    assert_eq!(shop.rests("x"), 0.0);
}

#[test]
fn a_group_that_had_no_way_to_go_does_not_travel_low_if_it_is_moved_meanwhile() {
    let mut shop = Shop::new(GANTRY);
    shop.done("arm.move_to", "pose: a");
    shop.tell("breakpoint {flow: arm, step: travel}").unwrap();
    let started = shop.start("arm.move_to", "pose: a").unwrap();
    shop.done("x.move_to", "position: 20");
    shop.tell("continue {flow: arm}").unwrap();
    shop.ends(started, Outcome::Failed, "interlock");
    assert_eq!(shop.rests("x"), 20.0);
}

#[test]
fn a_groups_lift_is_free_once_its_travel_is_over() {
    let mut shop = Shop::new(GANTRY);
    shop.tell("breakpoint {flow: arm, step: lower}").unwrap();
    let started = shop.start("arm.move_to", "pose: a").unwrap();
    shop.advance(ms(5000));
    shop.done("y.move_to", "position: 20");
    shop.tell("continue {flow: arm}").unwrap();
    shop.ends(started, Outcome::Done, "");
}

#[test]
fn no_catch_moves_a_held_axis_of_a_group_whose_other_axis_fails() {
    let steps = "steps:
- { run: table.move_to, args: { pose: { x: 300, y: 300 } }, catch: [{ run: x.move_to, args: { position: 0 } }] }";
    let group = "groups: { table: { axes: { x: x, y: y }, clearance: {} } }\n";
    let mut shop = Shop::new(&format!("{group}{}", task(steps)));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.tell("hold_flow {flow: x}").unwrap();
    shop.rig().set("y", "alarm", true.into()).unwrap();
    shop.ends(started, Outcome::Failed, "device_fault");
    assert!(shop.rests("x") > 50.0);
}

#[test]
fn two_corners_of_a_pallet_cannot_be_in_one_place() {
    let pallets = "  row: { first: a, row_end: b, column_end: a, rows: 1, columns: 4 }
  heap: { first: a, row_end: a, column_end: c, rows: 3, columns: 4 }  # `first` and `row_end`";
    finds_marked(&format!("{DEVICES}{GANTRY}{pallets}"));
    let mut shop = Shop::new(GANTRY);
    shop.done("arm.move_to", "pose: a");
    expect_refusal(shop.tell("teach {pose: c}"), "bad_argument", "in one place");
}

#[test]
fn a_groups_speed_is_checked_against_its_axes_for_every_recipe() {
    let steps = "steps: [{ run: arm.lift, args: { speed: recipe.v } }]  # with the recipe `b`";
    let recipes = "recipes: { a: { v: 100 }, b: { v: 500 } }\n";
    finds_marked(&format!("{DEVICES}{GANTRY}{recipes}{}", task(steps)));
}

#[test]
fn a_held_stage_refuses_a_lower_speed_that_it_would_ignore() {
    let mut shop = Shop::staged();
    shop.done("stage.home", "");
    let started = shop.start("stage.move_to", "x: 100").unwrap();
    shop.advance(ms(1000));
    shop.done("stage.hold", "");
    expect_refusal(
        shop.tell("speed {percent: 5}"),
        "wrong_state",
        "stop it first",
    );
    shop.done("stage.stop", "");
    shop.ends(started, Outcome::Cancelled, "stopped");
    shop.tell("speed {percent: 5}").unwrap();
}

#[test]
fn a_pallet_is_worked_pocket_by_pocket_and_follows_its_taught_corners() {
    let steps = "vars: { i: 0 }
steps:
- set: { i: tray.first_full }
- { run: arm.move_to, args: { pose: '${tray.poses[i]}' } }
- set: { 'tray.pockets[i]': empty }";
    let mut shop = Shop::new(&format!("{GANTRY}{}", task(steps)));
    shop.tell("pocket {pallet: tray, state: empty}").unwrap();
    shop.tell("pocket {pallet: tray, state: full, row: 2, column: 2}")
        .unwrap();
    shop.tell("pocket {pallet: tray, state: full, row: 3, column: 4}")
        .unwrap();
    expect_refusal(
        shop.tell("pocket {pallet: tray, state: full, row: 4, column: 1}"),
        "out_of_range",
        "rows 1 to 3",
    );
    expect_refusal(
        shop.tell("pocket {pallet: tray, state: ful}"),
        "bad_argument",
        "did you mean `full`",
    );
    expect_refusal(
        shop.tell("pocket {pallet: tray, state: full, row: 1}"),
        "bad_argument",
        "both",
    );
    shop.done("s.t", "");
    assert_eq!(
        (shop.at("x"), shop.at("y"), shop.signal("tray.full")),
        (125.0, 60.0, Some(1.into()))
    );

    let moving = shop.start("arm.move_to", "pose: {x: 190, z: 50}").unwrap();
    shop.advance(ms(100));
    expect_refusal(shop.tell("teach {pose: b}"), "busy", "moving");
    shop.ends(moving, Outcome::Done, "");
    shop.tell("teach {pose: b}").unwrap();
    shop.done("s.t", "");
    assert_eq!(
        (shop.at("x"), shop.at("y"), shop.signal("tray.first_full")),
        (200.0, 70.0, Some((-1).into()))
    );
    shop.fails("s.t", "expression");
    expect_refusal(
        Shop::unhomed(GANTRY).tell("teach {pose: b}"),
        "not_homed",
        "`x`",
    );
}

#[test]
fn a_recipe_changes_only_at_rest_by_command_or_register_and_homing_stays() {
    let mut shop = Shop::new(&format!(
        "recipes: {{ small: {{ number: 1, reach: 20 }}, large: {{ number: 2, reach: 40.5 }} }}
supervisor: {{ plc: {{ recipe: io.level, recipe_command: io.order }} }}
{}",
        task("steps: [{ run: x.move_to, args: { position: recipe.reach } }]")
    ));
    shop.fails("s.t", "stale");
    expect_refusal(
        shop.tell("recipe {name: smal}"),
        "bad_argument",
        "did you mean `small`",
    );
    shop.tell("recipe {name: small}").unwrap();
    let started = shop.start("s.t", "").unwrap();
    expect_refusal(shop.tell("recipe {name: large}"), "busy", "running");
    shop.ends(started, Outcome::Done, "");
    near(shop.at("x"), 20.0);
    shop.go("reset", State::Idle);
    shop.input("order", 2);
    shop.done("s.t", "");
    near(shop.at("x"), 40.5);
    assert_eq!(
        (shop.rig().get("io", "level"), shop.signal("recipe.name")),
        (Some(2.into()), Some(Value::from("large")))
    );
    shop.go("start", State::Execute);
    expect_refusal(shop.tell("recipe {name: small}"), "wrong_state", "execute");
}

#[test]
fn check_tries_every_recipe_and_every_pocket() {
    finds_marked(&format!(
        "{DEVICES}{GANTRY}  wide: {{ first: c, row_end: b, column_end: far, rows: 2, columns: 2 }}  # in row 2, column 2: `x` is 440
recipes:
  small: {{ reach: 20, depth: 1 }}
  large: {{ reach: 300, depth: 335 }}
sequences:
  s:
    tasks:
      go: {{ args: {{ to: float }}, steps: [{{ run: x.move_to, args: {{ position: to }} }}] }}
      t:
        args: {{ i: int }}
        steps:
          - {{ run: x.move_to, args: {{ position: recipe.reach }} }}
          - {{ run: x.move_to, args: {{ position: recipe.reach * 2 }} }}  # with the recipe `large`: `position` is 600
          - {{ run: go, args: {{ to: recipe.reach + poses.b.x }} }}  # 460 is passed on
          - {{ run: arm.move_to, args: {{ pose: '${{tray.poses[i]}}', offset: {{ z: '${{recipe.depth}}' }} }} }}  # with the recipe `large`: in row 3, column 1: `z` is 405
          - {{ run: arm.move_to, args: {{ pose: latr }} }}  # did you mean `later`
          - {{ run: arm.move_to, args: {{ pose: later }} }}
          - {{ run: arm.move_to, args: {{ pose: 'tray.poses[i]' }} }}  # taken as text
          - {{ set: {{ 'tray.pockets[i]': emtpy }} }}  # did you mean `empty`
          - {{ set: {{ 'tray.pockets[j]': empty }} }}  # `j`
          - {{ set: {{ recipe.reach: 1 }} }}  # cannot be set
          - {{ ask: Well?, choices: {{ ok: [] }} }}  # has no timeout
          - {{ all: [{{ run: arm.lift }}, {{ run: y.home }}] }}  # `y` is used by two
rules: {{ r: {{ when: io.button, answer: okay }} }}  # no `ask` has the choice
"
    ).replace("  later: {}\n", "  later: {}\n  far: { at: { x: 390, z: 50 } }\n"));
}

#[test]
fn an_output_of_a_cylinder_can_only_be_made_safe_by_others() {
    let cylinder = "  ram: { driver: cylinder, extend: io.valve, travel_time: 100ms }\n";
    let mut shop = Shop::unhomed(cylinder);
    shop.refused("io.set", "valve: true", "busy", "driven by `ram`");
    shop.done("ram.extend", "");
    shop.done("io.set", "valve: false");
    let steps = "steps:\n- set: { io.valve: false }\n- set: { io.valve: true }  # driven by `ram`";
    finds_marked(&format!("{DEVICES}{cylinder}{}", task(steps)));
}

#[test]
fn one_step_sets_a_whole_tray() {
    let file = |state: &str| {
        let steps = format!("steps:\n- set: {{ tray.pockets: {state} }}  # did you mean `empty`");
        format!("{GANTRY}{}", task(&steps))
    };
    let mut shop = Shop::unhomed(&file("empty"));
    shop.done("s.t", "");
    assert_eq!(shop.signal("tray.empty"), Some(12.into()));
    crate::checker::finds_marked(&format!("{DEVICES}{}", file("emty")));
}

#[test]
fn check_does_not_take_a_variable_offset_for_a_pockets_number() {
    let steps = "vars: { up: 0.0 }
steps: [{ run: arm.move_to, args: { pose: '${tray.poses[0]}', offset: { z: '${-10.0 * up}' } } }]";
    Shop::new(&format!("{GANTRY}{}", task(steps))).done("s.t", "");
}

#[test]
fn a_groups_hold_is_done_when_its_axes_are_at_rest() {
    let mut shop = Shop::new(GANTRY);
    let started = shop.start("arm.move_to", "pose: {x: 300}").unwrap();
    shop.pass("x", 50.0);
    shop.done("arm.hold", "");
    shop.rests("x");
    shop.done("arm.resume", "");
    shop.ends(started, Outcome::Done, "");
    near(shop.at("x"), 300.0);
}

#[test]
fn a_groups_stop_stops_its_axes_whoever_moves_them() {
    let mut shop = Shop::new(GANTRY);
    let started = shop.start("x.move_to", "position: 300").unwrap();
    shop.pass("x", 50.0);
    shop.done("arm.stop", "");
    assert!(shop.rests("x") < 100.0);
    shop.ends(started, Outcome::Cancelled, "stopped");
}
