use uniflow_control::{Outcome, State};

use super::*;

const TIMED: &str = "driver: cylinder, extend: io.off_a, travel_time: 1s";

fn position(shop: &Shop) -> f64 {
    shop.truth("position").as_f64().unwrap()
}

#[test]
fn a_stroke_ends_at_its_sensor_and_the_valves_are_never_on_together() {
    let mut shop = with(CYLINDER);
    shop.advance(ms(1000));
    assert!(!shop.is_on("off_a") && !shop.is_on("off_b"));
    assert_eq!(shop.says("retracted"), Some(true));
    for (task, end, other) in [
        ("it.extend", "extended", "retracted"),
        ("it.retract", "retracted", "extended"),
    ] {
        let took = shop.done(task, "").took;
        assert!((ms(800)..ms(900)).contains(&took), "{took:?}");
        assert!(shop.really(end));
        assert_eq!(
            [end, other, "moving"].map(|name| shop.says(name)),
            [true, false, false].map(Some)
        );
    }
    assert!(!shop.really("conflict"));
}

#[test]
fn an_end_is_given_up_as_soon_as_the_valve_changes() {
    let mut shop = with(CYLINDER);
    shop.make("stall", true);
    let _started = shop.start_until("it.extend", "off_a");
    shop.advance(ms(50));
    assert!(shop.really("retracted"));
    assert_eq!(
        (shop.says("retracted"), shop.says("moving")),
        (Some(false), Some(true))
    );
}

#[test]
fn without_sensors_a_stroke_takes_the_travel_time_once() {
    let mut shop = with(TIMED);
    assert_eq!(shop.says("retracted"), Some(true));
    assert!(
        shop.done("it.retract", "").took > ms(900),
        "start-up saw no stroke"
    );
    assert!(shop.done("it.extend", "").took >= ms(1000));
    assert!(shop.really("extended"));
    assert!(shop.done("it.extend", "").took < ms(50));
}

#[test]
fn with_both_valves_off_and_no_sensor_its_place_is_unknown() {
    let shop = with(&format!("{TIMED}, retract: io.off_b"));
    assert_eq!(
        (shop.says("retracted"), shop.says("extended")),
        (None, None)
    );
}

#[test]
fn a_jam_times_out_with_the_sensors_values_and_takes_the_air_off() {
    let mut shop = with(CYLINDER);
    shop.make("stall", true);
    shop.fails_saying(
        "it.extend",
        "timeout",
        "did not extend within 4s: io.b is true, io.a is false",
    );
    assert!(!shop.is_on("off_a"));
}

#[test]
fn after_a_jam_reset_believes_the_sensor_that_never_went_off() {
    let mut shop = with(CYLINDER);
    shop.make("stall", true);
    shop.fails("it.extend", "timeout");
    shop.make("stall", false);
    shop.fails_saying("it.retract", "timeout", "doubted until `reset`");
    shop.done("it.reset", "");
    assert_eq!(shop.says("retracted"), Some(true));
    shop.done("it.retract", "");
}

#[test]
fn a_sensor_that_is_stuck_on_is_never_an_arrival() {
    let mut shop = with(&format!("{TIMED}, extended: io.a"));
    shop.input("a", true);
    shop.make("stuck_sensor", true);
    for _attempt in 0..2 {
        shop.fails_saying("it.extend", "timeout", "was on before it set out");
    }
    shop.fails("it.retract", "timeout");
    shop.input("a", false);
    shop.make("stuck_sensor", false);
    shop.done("it.extend", "");
}

#[test]
fn a_stale_sensor_is_never_an_arrival_and_nothing_starts_without_it() {
    let mut shop = with(&format!("{TIMED}, extended: '!far.a'"));
    shop.advance(ms(50));
    shop.unplug("far");
    shop.fails_saying("it.extend", "stale", "far.a is stale");
    assert!(!shop.is_on("off_a"));
    assert_eq!(shop.says("retracted"), None);

    shop.plug_in("far");
    let started = shop.start_until("it.extend", "off_a");
    shop.unplug("far");
    shop.ends(started, Outcome::Failed, "stale");
}

#[test]
fn a_hold_takes_the_air_off_two_valves_and_resume_finishes_the_stroke() {
    let mut shop = with(CYLINDER);
    let started = shop.start_until("it.extend", "off_a");
    shop.advance(ms(300));
    shop.done("it.hold", "");
    shop.advance(ms(60_000));
    assert!((0.3..0.5).contains(&position(&shop)));
    shop.done("it.resume", "");
    shop.finishes(started);
    assert!(shop.really("extended"));
}

#[test]
fn a_hold_that_is_lost_with_the_link_goes_first_when_that_is_back() {
    let mut shop = with(CYLINDER);
    let _started = shop.start_until("it.extend", "off_a");
    shop.rig().inject("io", LinkFault::Unplugged, 1).unwrap();
    shop.tell("hold_flow {flow: it}").unwrap();
    shop.advance(ms(5000));
    assert!(shop.alarms().contains(&"io:stop_unconfirmed".into()));
    shop.plug_in("io");
    assert!(!shop.is_on("off_a"));
}

#[test]
fn a_hold_that_is_refused_is_repeated_until_the_valve_is_off() {
    let mut shop = with(CYLINDER);
    let started = shop.start_until("it.extend", "off_a");
    shop.advance(ms(100));
    shop.rig().inject("io", LinkFault::Exception(4), 3).unwrap();
    shop.tell("hold_flow {flow: it}").unwrap();
    shop.advance(ms(5000));
    assert!(!shop.is_on("off_a") && !shop.really("extended"));
    shop.tell("unhold_flow {flow: it}").unwrap();
    shop.ends(started, Outcome::Done, "");
}

#[test]
fn a_stop_takes_the_air_off_two_valves_and_never_reverses_one() {
    for (settings, goes_on) in [(CYLINDER, false), (TIMED, true)] {
        let mut shop = with(settings);
        let started = shop.start_until("it.extend", "off_a");
        shop.advance(ms(300));
        shop.done("it.stop", "");
        shop.ends(started, Outcome::Cancelled, "stopped");
        shop.advance(ms(2000));
        assert_eq!(
            (shop.is_on("off_a"), shop.really("extended")),
            (goes_on, goes_on)
        );
        assert!(position(&shop) > 0.3);
    }
}

#[test]
fn an_abort_sets_the_safe_state_and_clearing_it_moves_nothing() {
    let mut shop = with(TIMED);
    let _started = shop.start_until("it.extend", "off_a");
    shop.go("abort", State::Aborted);
    shop.go("clear", State::Stopped);
    shop.advance(ms(2000));
    assert!(!shop.is_on("off_a") && shop.really("retracted"));
}

#[test]
fn a_valve_that_drops_out_fails_the_stroke() {
    let mut shop = with(TIMED);
    let started = shop.start_until("it.extend", "off_a");
    shop.advance(ms(300));
    shop.input("off_a", false);
    let record = shop.ends(started, Outcome::Failed, "output_lost");
    assert!(record.message.contains("`io.off_a` was set to true"));
}

#[test]
fn a_valve_stays_off_if_the_other_cannot_be_switched_off() {
    let mut shop = with(CYLINDER);
    shop.done("it.extend", "");
    shop.rig().set_world(|_, devices| {
        let io = devices.id("io").unwrap();
        devices.set(io, "off_a", true.into()).unwrap();
    });
    shop.fails("it.retract", "not_safe");
    assert!(!shop.really("conflict"));
}
