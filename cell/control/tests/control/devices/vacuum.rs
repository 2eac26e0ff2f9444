use uniflow_control::{Outcome, State};

use super::*;

fn blowing() -> (Shop, Started) {
    let mut shop = with(&format!("{CUP}, release_time: 5s"));
    assert!(shop.grips("it.close"));
    let started = shop.start_until("it.open", "off_a");
    shop.advance(ms(100));
    (shop, started)
}

#[test]
fn it_blows_for_the_release_time_with_the_vacuum_off() {
    let (mut shop, started) = blowing();
    shop.advance(ms(4850));
    assert!(shop.really("blowing"));
    shop.advance(ms(100));
    assert!(!shop.really("blowing") && !shop.really("conflict"));
    shop.finishes(started);
}

#[test]
fn the_blow_off_ends_however_the_task_does() {
    for command in ["stop", "abort", "hold_flow {flow: it}"] {
        let (mut shop, _started) = blowing();
        shop.tell(command).unwrap();
        shop.advance(ms(50));
        assert!(!shop.is_on("off_a"), "{command}");
        assert!(!shop.alarms().iter().any(|alarm| alarm.contains("cleanup")));
    }
    let (mut shop, started) = blowing();
    shop.cancel(started);
    assert!(!shop.is_on("off_a"));
    let rig = blowing().0.shutdown();
    assert_eq!(rig.get("io", "off_a"), Some(false.into()));
}

#[test]
fn single_stepping_never_pauses_with_the_blow_off_on() {
    let mut shop = with(CUP);
    shop.tell("step {flow: it}").unwrap();
    let started = shop.start("it.open", "").unwrap();
    let mut has_blown = false;
    for _step in 0..8 {
        shop.tell("step {flow: it}").unwrap();
        shop.advance(ms(100));
        has_blown |= shop.is_on("off_a");
        shop.advance(ms(1000));
        assert!(!shop.is_on("off_a"));
    }
    assert!(has_blown);
    shop.finishes(started);
}

#[test]
fn a_blow_that_a_hold_cut_short_is_given_again() {
    let (mut shop, started) = blowing();
    shop.done("it.hold", "");
    shop.advance(ms(60_000));
    shop.done("it.resume", "");
    shop.advance(ms(4000));
    assert!(shop.really("blowing"));
    shop.finishes(started);
    assert!(!shop.is_on("off_a"));
}

#[test]
fn a_blow_off_that_outlives_the_link_ends_on_reconnection_even_while_held() {
    for is_held in [false, true] {
        let (mut shop, started) = blowing();
        shop.unplug("io");
        if is_held {
            shop.done("it.hold", "");
        } else {
            shop.ends(started, Outcome::Failed, "device_down");
        }
        shop.advance(ms(10_000));
        assert!(shop.is_on("off_a"));
        shop.plug_in("io");
        assert!(!shop.is_on("off_a"));
    }
}

#[test]
fn a_blow_off_that_start_up_finds_on_goes_off() {
    let (shop, _started) = blowing();
    let rig = shop.rig().clone();
    drop(shop);
    rig.set("io", "off_a", true.into()).unwrap();
    let mut shop = around(&file(CUP, ""), Some(rig));
    shop.advance(ms(100));
    assert!(!shop.is_on("off_a"));
    shop.done("it.close", "");
    assert!(!shop.is_on("off_a") && !shop.really("conflict"));
}

#[test]
fn a_switch_that_stays_on_fails_both_tasks() {
    let mut shop = with(CUP);
    assert!(shop.grips("it.close"));
    shop.make("stuck_sensor", true);
    shop.fails_saying("it.open", "timeout", "io.a is true");
    assert!(!shop.is_on("off_a"));
    assert_eq!(shop.says("may_hold"), Some(true));
    shop.fails_saying("it.close", "timeout", "was on before");
    assert_eq!(shop.says("holding"), Some(false));
}

#[test]
fn a_cup_that_found_nothing_keeps_its_vacuum_and_notices_a_late_part() {
    let mut shop = with(CUP);
    shop.make("part_width", 0);
    assert!(!shop.grips("it.close"));
    shop.make("part_width", 10);
    assert_eq!(shop.says("holding"), Some(true));
}

#[test]
fn it_drops_on_an_abort_only_where_the_file_says_so() {
    let mut shop = with("driver: vacuum, valve: io.off_a, switch: io.a, drop_on_abort: true");
    assert!(shop.grips("it.close"));
    shop.go("stop", State::Stopped);
    shop.advance(ms(1000));
    assert!(shop.really("holding"));
    shop.go("abort", State::Aborted);
    shop.advance(ms(100));
    assert!(!shop.really("holding"));
}

#[test]
fn a_guard_on_its_signal_does_not_abort_a_cell_that_is_starting() {
    let mut shop = around(&file(CUP, "guards: { g: { open: it.holding } }"), None);
    shop.advance(ms(100));
    assert_eq!((shop.state(), shop.alarms()), (State::Stopped, Vec::new()));
    shop.rig()
        .inject("valves", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.reach(State::Aborted);
}
