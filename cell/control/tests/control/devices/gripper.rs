//! What pneumatic fingers and vacuum cups have in common.

use uniflow_control::{Outcome, State};

use super::*;

const SENSING: [&str; 7] = [
    GRIPPER,
    CUP,
    "driver: cylinder, close: io.keep_a, holding: io.a, travel_time: 300ms",
    "driver: cylinder, open: io.keep_a, opened: '!io.a', empty: io.b, holding: io.c, travel_time: 300ms",
    "driver: cylinder, grip: inside, open: io.keep_a, close: io.off_a, closed: io.a, empty: io.b, travel_time: 300ms",
    "driver: vacuum, valve: io.keep_a, switch: 'io.kpa < -40'",
    "driver: vacuum, valve: io.keep_a, switch: 'io.a && io.force >= 4.5'",
];

/// The tasks that grip and let go.
fn tasks(settings: &str) -> [&'static str; 2] {
    match settings.contains("inside") {
        true => ["it.open", "it.close"],
        false => ["it.close", "it.open"],
    }
}

fn holding(settings: &str, sections: &str) -> Shop {
    let (mut shop, [grip, release]) = (around(&file(settings, sections), None), tasks(settings));
    assert!(!shop.grips(release), "{settings}");
    assert!(shop.grips(grip) && shop.really("holding"), "{settings}");
    shop
}

#[test]
fn each_tells_a_part_from_nothing() {
    for settings in SENSING {
        let (mut shop, [grip, release]) = (holding(settings, ""), tasks(settings));
        assert_eq!(
            ["holding", "may_hold", "moving"].map(|name| shop.says(name)),
            [true, true, false].map(Some)
        );
        assert!(!shop.grips(release) && !shop.really("holding"));
        shop.make("part_width", 0);
        let started = shop.start(grip, "").unwrap();
        let holds = |cell: &VirtualCell| cell.signal("it.holding") == Some(true.into());
        assert!(!shop.run_until(ms(2000), holds), "{settings}");
        assert_eq!(
            shop.ends(started, Outcome::Done, "").results["holding"],
            false.into()
        );
        assert_eq!(shop.says("may_hold"), Some(false));
        assert!(!shop.really("conflict"));
    }
}

#[test]
fn a_drop_between_tasks_interrupts_the_carrying_move() {
    let sections = "
sequences: { arm: { tasks: { carry: { steps: [{ delay: 10s }] } } } }
interlocks: { gripped: { require: it.holding, for: arm.carry } }";
    for settings in SENSING {
        let mut shop = holding(settings, sections);
        let carry = shop.start("arm.carry", "").unwrap();
        shop.advance(ms(1000));
        shop.make("part_width", 0);
        let took = shop.ends(carry, Outcome::Failed, "interlock").took;
        assert!((ms(1000)..ms(1150)).contains(&took), "{took:?} {settings}");
    }
}

#[test]
fn no_stop_abort_exit_or_restart_drops_the_part() {
    for settings in SENSING {
        let mut shop = holding(settings, "");
        shop.done("it.stop", "");
        shop.go("stop", State::Stopped);
        shop.go("abort", State::Aborted);
        shop.go("clear", State::Stopped);
        let mut shop = around(&file(settings, ""), Some(shop.shutdown()));
        assert_eq!(shop.says("holding"), Some(true), "{settings}");
        shop.advance(ms(5000));
        assert!(shop.really("holding"), "{settings}");
    }
}

#[test]
fn a_grip_that_is_cancelled_or_held_halfway_keeps_its_valve() {
    for settings in [GRIPPER, CUP] {
        let mut shop = with(settings);
        let started = shop.start_until("it.close", "keep_a");
        shop.done("it.hold", "");
        shop.advance(ms(10_000));
        shop.cancel(started);
        shop.advance(ms(1000));
        assert!(shop.really("holding") && shop.is_on("keep_a"));
        assert_eq!(shop.says("holding"), Some(true));
    }
}

#[test]
fn over_a_lost_link_holding_is_stale_and_never_false() {
    for settings in SENSING {
        let mut shop = holding(settings, "");
        shop.unplug("io");
        assert_eq!(
            (shop.says("holding"), shop.says("may_hold")),
            (None, Some(true))
        );
        shop.rig().clear_faults("io").unwrap();
        let is_empty = |cell: &VirtualCell| cell.signal("it.holding") == Some(false.into());
        assert!(!shop.run_until(ms(60_000), is_empty), "{settings}");
        assert_eq!(shop.says("holding"), Some(true));
    }
}

#[test]
fn fingers_that_have_lost_both_valves_may_still_hold() {
    let mut shop = holding(GRIPPER, "");
    shop.input("power_cycle", true);
    shop.advance(ms(10_000));
    assert_eq!(
        (shop.says("holding"), shop.says("may_hold")),
        (None, Some(true))
    );
    assert!(
        !shop.is_on("keep_a"),
        "nothing is commanded on reconnection"
    );
}

#[test]
fn activation_is_refused_while_a_part_may_be_held_unless_forced() {
    for settings in [GRIPPER, CUP] {
        with(settings).done("it.activate", "");
        let mut shop = holding(settings, "");
        shop.refused("it.activate", "", "not_ready", "force: true");
        assert!(shop.done("it.activate", "force: true").results.is_empty());
        assert!(!shop.really("holding"));
    }
}

#[test]
fn fingers_that_never_left_the_open_end_hold_nothing() {
    let mut shop = with(GRIPPER);
    shop.make("stall", true);
    shop.fails("it.close", "timeout");
    assert_eq!(shop.says("holding"), Some(false));
}

#[test]
fn with_no_sensor_a_grip_is_assumed_only_after_its_time() {
    for settings in [
        "driver: cylinder, close: io.keep_a, holding: true, travel_time: 500ms",
        "driver: vacuum, valve: io.keep_a, switch: true",
    ] {
        let mut shop = with(settings);
        let record = shop.done("it.close", "");
        assert!(record.took >= ms(500) && record.results["holding"] == true.into());
        assert!(!shop.grips("it.open") && !shop.really("holding"));
    }
}

#[test]
fn one_sequence_runs_on_grippers_of_every_make() {
    let sections = "
sequences:
  s:
    tasks:
      t:
        steps:
          - { run: it.activate }
          - { run: it.close }
          - { wait: 'it.holding && it.may_hold && !it.moving', timeout: 1s }
          - { run: it.open }
          - { wait: '!it.holding', timeout: 1s }";
    for settings in [GRIPPER, CUP, "driver: robotiq_2f, bus: sensors"] {
        let mut shop = around(&file(settings, sections), None);
        shop.make("part_width", 30);
        shop.done("s.t", "");
    }
}

#[test]
fn an_interlock_on_opening_covers_activating() {
    let mut shop = around(
        &file(
            CUP,
            "interlocks: { over_nest: { require: far.a, for: it.open } }",
        ),
        None,
    );
    shop.refused("it.activate", "force: true", "interlock", "over_nest");
}
