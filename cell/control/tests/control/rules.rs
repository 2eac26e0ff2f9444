//! Lights, buttons, the user's alarms and a line PLC's registers.

use uniflow_control::*;
use uniflow_drivers::LinkFault;

use crate::shop::*;

#[test]
fn a_light_follows_and_blinks_in_every_state() {
    let mut shop = Shop::unhomed(
        "rules: { red: { output: io.light, follows: cell.aborted, blinks: io.part, period: 400ms } }",
    );
    shop.go("abort", State::Aborted);
    shop.advance(ms(500));
    assert!(shop.is_on("light"));
    shop.go("abort", State::Aborted);
    shop.advance(ms(500));
    assert!(shop.is_on("light"), "it comes back after the safe state");
    shop.input("part", true);
    let samples: Vec<bool> = (0..40)
        .map(|_| (shop.advance(ms(50)), shop.is_on("light")).1)
        .collect();
    assert_eq!(
        samples
            .windows(2)
            .filter(|pair| pair[0] != pair[1])
            .count()
            .div_ceil(2),
        5
    );
    shop.input("part", false);
    shop.go("clear", State::Stopped);
    shop.advance(ms(100));
    shop.refused("io.set", "light: true", "busy", "driven by the rule `red`");
    assert!(!shop.is_on("light"));
    shop.input("part", true);
    assert_eq!(shop.shutdown().get("io", "light"), Some(false.into()));
}

#[test]
fn an_indicator_obeys_interlocks_and_comes_back_by_itself() {
    let mut shop = Shop::unhomed(
        "rules: { r: { output: io.light, follows: io.part } }\ninterlocks: { i: { require: '!io.door', for: io.light } }",
    );
    shop.input("part", true);
    assert!(shop.is_on("light"));
    shop.input("door", true);
    assert!(!shop.is_on("light"));
    shop.input("door", false);
    assert!(shop.is_on("light"));
}

#[test]
fn a_button_that_is_already_pressed_at_start_up_or_reconnect_is_not_an_edge() {
    let file = "rules: { go: { when: io.button, command: [reset, start] } }";
    let mut shop = Shop::found(file, |rig| rig.set("io", "button", true.into()).unwrap());
    shop.advance(ms(1000));
    assert_eq!(shop.state(), State::Stopped);
    shop.input("button", false);
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.advance(ms(5000));
    shop.input("button", true);
    shop.rig().clear_faults("plc").unwrap();
    shop.advance(ms(10_000));
    assert_eq!(
        (shop.signal("io.button"), shop.state()),
        (Some(true.into()), State::Stopped)
    );

    for state in [State::Idle, State::Execute] {
        shop.input("button", false);
        shop.input("button", true);
        shop.advance(ms(1000));
        assert_eq!(shop.state(), state);
    }
}

#[test]
fn an_alarm_latches_and_holds_the_cell_and_a_warning_goes_with_its_cause() {
    let mut shop = Shop::unhomed(
        "rules:
  leak: { when: io.air > 8, settle: 200ms, alarm: 'Air is at ${io.air} bar', command: hold }
  refill: { when: io.part, warning: Refill the feeder }",
    );
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.input("air", 9.0);
    shop.input("air", 1.0);
    assert_eq!(shop.alarms(), [""; 0]);
    shop.input("air", 9.0);
    shop.input("part", true);
    shop.reach(State::Held);
    assert_eq!(shop.alarms(), ["refill:refill", "leak:leak"]);
    expect_refusal(shop.tell("unhold"), "wrong_state", "Air is at 9 bar");
    shop.input("air", 1.0);
    shop.input("part", false);
    assert_eq!(
        (shop.alarms(), shop.state()),
        (vec!["leak:leak".into()], State::Held)
    );
    assert_eq!(
        [shop.signal("cell.alarm"), shop.signal("cell.warning")],
        [Some(true.into()), Some(false.into())]
    );
    shop.go("unhold", State::Execute);
}

#[test]
fn a_starved_cell_suspends_and_goes_on_by_itself_unless_it_was_held() {
    let mut shop = Shop::unhomed(
        "rules: { starved: { when: '!io.part', warning: No parts, command: suspend } }",
    );
    shop.go("reset", State::Idle);
    shop.go("start", State::Suspended);
    shop.input("part", true);
    assert_eq!(shop.state(), State::Execute);
    shop.go("suspend", State::Suspended);
    shop.advance(ms(1000));
    assert_eq!(
        shop.state(),
        State::Suspended,
        "the rule did not suspend it"
    );
    shop.input("part", false);
    shop.input("part", true);
    assert_eq!(shop.state(), State::Suspended, "nor did it then");
    shop.go("unsuspend", State::Execute);
    shop.input("part", false);
    shop.go("hold", State::Held);
    shop.input("part", true);
    assert_eq!(shop.state(), State::Held);
}

#[test]
fn a_line_plc_sees_the_state_and_commands_by_changing_a_register() {
    let file = "supervisor: { plc: { state: io.level, command: io.order } }";
    let mut shop = Shop::found(file, |rig| rig.set("io", "order", 1.into()).unwrap());
    shop.advance(ms(500));
    assert_eq!(
        shop.rig().get("io", "level"),
        Some(2.into()),
        "a leftover command is none"
    );
    for (command, state) in [(0, 2), (1, 4), (2, 6), (99, 6), (8, 9), (9, 2)] {
        shop.input("order", command);
        shop.advance(ms(1000));
        assert_eq!(
            shop.rig().get("io", "level"),
            Some(state.into()),
            "after {command}"
        );
    }
}

#[test]
fn an_alarm_that_stops_the_program_does_so_when_its_sensor_is_lost() {
    let mut shop =
        Shop::unhomed("rules: { hot: { when: io.air > 80, alarm: Hot, command: stop } }");
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.reach(State::Stopped);
    let alarms = shop.snapshot().alarms;
    let hot = alarms.iter().find(|alarm| alarm.source == "hot").unwrap();
    assert!(hot.message.contains("io.air is stale"), "{hot:?}");
}

#[test]
fn a_recipe_can_be_chosen_for_an_alarm_that_reads_it() {
    let mut shop = Shop::unhomed(
        "recipes: { a: { most: 80 } }
rules: { hot: { when: io.air > recipe.most, alarm: Hot, command: abort } }",
    );
    shop.go("reset", State::Aborted);
    shop.go("clear", State::Stopped);
    shop.tell("recipe {name: a}").unwrap();
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
}

#[test]
fn an_alarm_whose_rate_has_nothing_to_divide_by_yet_lets_the_cell_start() {
    let mut shop = Shop::unhomed(
        "rules: { scrap: { when: cell.rejected / cell.good > 0.2, alarm: Scrap, command: hold } }",
    );
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.advance(ms(1000));
    assert_eq!((shop.state(), shop.alarms()), (State::Execute, vec![]));
}

#[test]
fn a_plc_that_is_in_stop_still_has_its_outputs_made_safe() {
    let plc = "  cpu:
    driver: modbus_io
    bus: plc
    unit: 2
    signals:
      alive: { input_register: 0, watchdog: 1s }
      belt: { coil: 0, safe: false }
      pump: { coil: 1, safe: false }
rules: { belt: { output: cpu.belt, follows: io.part, states: [idle] } }
interlocks: { shut: { require: '!io.door', for: cpu.pump } }";
    let mut shop = Shop::unhomed(plc);
    shop.done("cpu.set", "pump: true");
    shop.go("reset", State::Idle);
    let outputs = |shop: &Shop| ["belt", "pump"].map(|name| shop.rig().get("cpu", name).unwrap());
    shop.input("part", true);
    shop.rig().set("cpu", "stall", true.into()).unwrap();
    shop.advance(ms(3000));
    assert_eq!(
        (shop.signal("cpu.belt"), outputs(&shop)),
        (None, [true.into(), true.into()])
    );
    shop.input("part", false);
    shop.input("door", true);
    assert_eq!(outputs(&shop), [false.into(), false.into()]);
}

#[test]
fn a_recipe_that_comes_in_one_scan_with_a_command_goes_first() {
    let mut shop = Shop::unhomed(
        "recipes: { a: { number: 1 }, b: { number: 2 } }
recipe: a
supervisor: { plc: { command: io.order, recipe_command: io.order } }",
    );
    shop.go("reset", State::Idle);
    shop.input("order", 2);
    assert_eq!(
        (shop.state(), shop.signal("recipe.name")),
        (State::Execute, Some("b".into()))
    );
}

#[test]
fn an_alarm_that_divides_by_a_dead_sensor_counts_as_met() {
    let mut shop =
        Shop::unhomed("rules: { low: { when: 100 / io.air > 50, alarm: Low, command: abort } }");
    shop.input("air", 6.0);
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.input("air", 0.0);
    shop.reach(State::Aborted);
}
