use std::sync::{Arc, Mutex};

use uniflow_control::{Outcome, State};

use super::*;

const BARE: &str =
    "driver: plc_station, start: io.off_a, acknowledge: io.off_b, done: io.a, timeout: 10s";

fn working(settings: &str) -> (Shop, Started) {
    let mut shop = with(settings);
    let started = shop.start_until("it.run", "off_a");
    shop.advance(ms(100));
    (shop, started)
}

fn is_lowered(shop: &Shop) -> bool {
    !shop.is_on("off_a") && !shop.is_on("off_b")
}

#[test]
fn a_cycle_goes_through_the_handshake_in_order() {
    let mut shop = with(STATION);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    shop.rig().set_world(move |_, devices| {
        let is_on = |name| devices.get(devices.id("io").unwrap(), name) == Some(true.into());
        log.lock()
            .unwrap()
            .push(["off_a", "a", "off_b"].map(|name| u8::from(is_on(name))));
    });
    shop.make("force", 12.5);
    assert_eq!(shop.says("ready"), Some(true));
    assert_eq!(
        shop.done("it.run", "program: 7").results["force"],
        12.5.into()
    );
    assert_eq!(shop.truth("program"), 7.into());
    let mut seen = seen.lock().unwrap().clone();
    seen.dedup();
    // Start, done, acknowledge.
    assert_eq!(
        seen,
        [
            [0, 0, 0],
            [1, 0, 0],
            [1, 1, 0],
            [0, 1, 0],
            [0, 0, 1],
            [0, 0, 0]
        ]
    );
    shop.done("it.run", "");
    assert_eq!(
        (shop.truth("program"), shop.truth("cycles")),
        (1.into(), 2.into())
    );
}

#[test]
fn a_bad_argument_writes_nothing() {
    let mut shop = with(STATION);
    shop.refused("it.run", "program: 10", "out_of_range", "limit of 9");
    shop.refused("it.run", "program: 1.5", "bad_argument", "whole number");
    let mut shop = with(&STATION.replace(", max: 9", ""));
    let started = shop.start("it.run", "program: 70000").unwrap();
    shop.ends(started, Outcome::Failed, "out_of_range");
    assert_eq!(shop.truth("cycles"), 0.into());
}

#[test]
fn results_are_this_cycles_wherever_in_a_slow_scan_it_ends() {
    // The registers are read in one request and `done` in another, in either order.
    for (done, force) in [("io.a", "io.force"), ("'io.code == 1'", "io.b")] {
        let is_bit = force == "io.b";
        let ty = if is_bit { "bool" } else { "float" };
        let settings = format!(
            "{}, results: {{ force: {{ from: {force}, type: {ty} }} }}",
            BARE.replace("io.a", done)
        );
        let mut shop = with(&settings);
        shop.rig()
            .inject("io", LinkFault::Late(ms(20)), u32::MAX)
            .unwrap();
        for cycle in 0..30 {
            let value: Value = if is_bit {
                (cycle % 2 == 0).into()
            } else {
                f64::from(cycle).into()
            };
            shop.make("work_time", 0.3 + f64::from(cycle) * 0.005);
            shop.make("force", value.clone());
            assert_eq!(shop.done("it.run", "").results["force"], value);
        }
    }
}

#[test]
fn a_leftover_done_is_refused_until_a_reset() {
    let mut shop = with(STATION);
    shop.make("done", true);
    assert_eq!(shop.says("ready"), Some(false));
    shop.fails_saying("it.run", "not_ready", "still says `done`");
    assert!(is_lowered(&shop) && shop.really("done"));
    assert_eq!(shop.rig().get("io", "program"), Some(0.into()));
    shop.done("it.reset", "");
    assert_eq!(shop.truth("cycles"), 0.into());
    shop.done("it.run", "");
}

#[test]
fn a_reset_of_an_idle_station_signals_nothing() {
    let mut shop = with(BARE);
    shop.rig().set_world(|_, devices| {
        assert_eq!(
            devices.get(devices.id("io").unwrap(), "off_b"),
            Some(false.into())
        );
    });
    assert!(shop.done("it.reset", "").took < ms(100));
}

#[test]
fn the_done_of_a_cancelled_cycle_never_passes_for_the_next_ones() {
    for settings in [STATION, BARE] {
        let (mut shop, started) = working(settings);
        shop.cancel(started);
        assert!(is_lowered(&shop) && shop.really("busy"));
        assert_eq!(shop.says("busy"), Some(true));
        shop.fails_saying("it.run", "not_ready", "may still be working");
        assert!((ms(800)..ms(1100)).contains(&shop.done("it.reset", "").took));
        shop.done("it.run", "");
        assert_eq!(shop.truth("cycles"), 2.into());
    }
}

#[test]
fn a_start_that_a_killed_controller_left_on_is_no_new_cycle() {
    let plan = file(BARE, "");
    let mut shop = around(&plan, None);
    shop.rig().set("io", "off_a", true.into()).unwrap();
    shop.advance(ms(100));
    shop.fails_saying("it.run", "not_ready", "still has `start` on");
    shop.done("it.reset", "");
    assert!(!shop.really("busy") && !shop.really("done") && is_lowered(&shop));
    assert_eq!(shop.truth("cycles"), 1.into());
}

#[test]
fn an_error_fails_the_cycle_in_words_and_is_an_alarm_until_reset() {
    for settings in [STATION.to_owned(), STATION.replace("error: io.d, ", "")] {
        let (mut shop, started) = working(&settings);
        shop.make("alarm", 3);
        let record = shop.ends(started, Outcome::Failed, "device_fault");
        assert!(record.message.contains("error 3: no air"), "{record:?}");
        assert!(is_lowered(&shop));
        shop.fails("it.run", "device_fault");
        shop.tell("reset_alarms").unwrap();
        assert_eq!(
            (shop.alarms(), shop.says("faulted")),
            (vec!["it:device_fault".into()], Some(true))
        );
        shop.done("it.reset", "");
        shop.tell("reset_alarms").unwrap();
        assert!(shop.alarms().is_empty());
        shop.done("it.run", "");
    }
}

#[test]
fn every_wait_has_a_deadline_and_leaves_the_handshake_lowered() {
    let mut shop = with(STATION);
    shop.input("b", false);
    shop.fails_saying("it.run", "timeout", "was not ready within 2s");
    shop.input("b", true);
    shop.make("stall", true);
    shop.fails_saying("it.run", "timeout", "was not done within 10s");
    assert!(is_lowered(&shop));
    shop.fails_saying("it.reset", "timeout", "did not end its cycle");
    shop.rig().set_world(|_, devices| {
        devices
            .set(devices.id("io").unwrap(), "a", true.into())
            .unwrap()
    });
    shop.advance(ms(50));
    shop.fails_saying("it.reset", "timeout", "did not clear");
    assert!(is_lowered(&shop));
}

/// Has `fault` strike the write of `start`.
fn with_start_struck(fault: LinkFault, clears_start: bool) -> (Shop, Started) {
    let mut shop = around(
        &file(STATION, "").replace("scan: 10ms", "scan: 200ms"),
        None,
    );
    shop.make("clears_start", clears_start);
    shop.tell("breakpoint {flow: it, step: start}").unwrap();
    let started = shop.start("it.run", "").unwrap();
    shop.advance(ms(50));
    assert_eq!(shop.status("it").step.as_ref(), "start");
    shop.rig().inject("io", fault, 1).unwrap();
    shop.tell("continue {flow: it}").unwrap();
    (shop, started)
}

#[test]
fn a_start_whose_reply_was_lost_runs_one_cycle() {
    for clears_start in [false, true] {
        let (mut shop, started) = with_start_struck(LinkFault::Lost, clears_start);
        assert!(shop.ends(started, Outcome::Done, "").took > ms(1000));
        assert_eq!(shop.truth("cycles"), 1.into());
    }
}

#[test]
fn a_start_that_never_arrived_is_not_sent_again() {
    let (mut shop, started) = with_start_struck(LinkFault::Unheard, false);
    let record = shop.ends(started, Outcome::Failed, "timeout");
    assert!(record.message.contains("not sent again"), "{record:?}");
    assert_eq!(shop.truth("cycles"), 0.into());
}

#[test]
fn a_cycle_outlasts_a_lost_link_but_not_a_restart_of_the_plc() {
    let (mut shop, started) = working(STATION);
    shop.unplug("io");
    assert_eq!(shop.says("busy"), None);
    shop.plug_in("io");
    shop.finishes(started);
    assert_eq!(shop.truth("cycles"), 1.into());

    let (mut shop, started) = working(STATION);
    shop.input("power_cycle", true);
    let record = shop.ends(started, Outcome::Failed, "device_fault");
    assert!(record.message.contains("may have restarted"));
}

#[test]
fn start_is_lowered_by_a_stop_an_abort_an_exit_and_after_a_lost_link() {
    for (command, state) in [("stop", State::Stopped), ("abort", State::Aborted)] {
        let (mut shop, _started) = working(STATION);
        shop.go(command, state);
        assert!(is_lowered(&shop));
    }
    assert_eq!(
        working(STATION).0.shutdown().get("io", "off_a"),
        Some(false.into())
    );
    let (mut shop, started) = working(STATION);
    shop.unplug("io");
    shop.cancel(started);
    shop.plug_in("io");
    assert!(is_lowered(&shop));
}

#[test]
fn a_held_cycle_is_acknowledged_only_after_the_hold() {
    let (mut shop, started) = working(STATION);
    shop.done("it.hold", "");
    shop.advance(ms(60_000));
    assert!(shop.really("done"));
    shop.done("it.resume", "");
    shop.finishes(started);
    assert_eq!(shop.truth("cycles"), 1.into());
}

#[test]
fn arguments_are_written_again_after_a_hold_before_the_start() {
    let mut shop = with(STATION);
    let started = shop.start("it.run", "program: 7").unwrap();
    shop.advance(ms(0));
    shop.done("it.hold", "");
    shop.advance(ms(50));
    assert_eq!(shop.rig().get("io", "program"), Some(7.into()));
    shop.input("program", 0);
    assert_eq!(shop.truth("cycles"), 0.into());
    shop.done("it.resume", "");
    shop.finishes(started);
    assert_eq!(shop.truth("program"), 7.into());
}

fn reach(shop: &mut Shop, step: &str) {
    let is_there = |cell: &VirtualCell| {
        let flows = cell.snapshot().flows;
        (flows.iter().flat_map(|flow| &flow.runs)).any(|run| &*run.step == step)
    };
    assert!(shop.run_until(ms(5000), is_there), "never at `{step}`");
}

#[test]
fn arguments_that_were_lost_at_a_breakpoint_are_written_again() {
    let mut shop = with(STATION);
    shop.tell("breakpoint {flow: it, step: start}").unwrap();
    let started = shop.start("it.run", "program: 7").unwrap();
    reach(&mut shop, "start");
    shop.input("program", 0);
    shop.tell("breakpoint {flow: it, step: start, on: false}")
        .unwrap();
    shop.tell("continue {flow: it}").unwrap();
    shop.finishes(started);
    assert_eq!(shop.truth("program"), 7.into());
}

#[test]
fn a_hold_takes_back_a_start_that_waits_for_the_wire() {
    let mut shop = with(STATION);
    shop.tell("breakpoint {flow: it, step: start}").unwrap();
    let started = shop.start("it.run", "").unwrap();
    reach(&mut shop, "start");
    shop.rig().inject("io", LinkFault::Late(ms(80)), 5).unwrap();
    shop.advance(ms(30));
    shop.tell("breakpoint {flow: it, step: start, on: false}")
        .unwrap();
    shop.tell("continue {flow: it}").unwrap();
    shop.advance(ms(1));
    shop.tell("hold_flow {flow: it}").unwrap();
    shop.advance(ms(3000));
    assert_eq!(shop.truth("cycles"), 0.into());
    shop.tell("unhold_flow {flow: it}").unwrap();
    shop.finishes(started);
    assert_eq!(shop.truth("cycles"), 1.into());
}

#[test]
fn a_cycle_whose_handshake_fails_after_its_end_is_not_repeated_until_a_reset() {
    let mut shop = with(STATION);
    let started = shop.start("it.run", "").unwrap();
    reach(&mut shop, "finish");
    shop.unplug("io");
    assert_eq!(shop.wait(started.ended).unwrap().outcome, Outcome::Failed);
    shop.plug_in("io");
    shop.fails_saying("it.run", "not_ready", "handshake failed");
    shop.done("it.reset", "");
    shop.done("it.run", "");
    assert_eq!(shop.truth("cycles"), 2.into());
}

#[test]
fn a_start_whose_reply_is_lost_is_not_sent_again_after_a_hold() {
    for hold_after in (0..400).step_by(20) {
        let mut shop = with(BARE);
        shop.make("clears_start", true);
        shop.tell("breakpoint {flow: it, step: start}").unwrap();
        let started = shop.start("it.run", "").unwrap();
        reach(&mut shop, "start");
        shop.rig().inject("io", LinkFault::Lost, 2).unwrap();
        shop.tell("breakpoint {flow: it, step: start, on: false}")
            .unwrap();
        shop.tell("continue {flow: it}").unwrap();
        shop.advance(ms(hold_after));
        shop.tell("hold_flow {flow: it}").unwrap();
        shop.advance(ms(5000));
        shop.tell("unhold_flow {flow: it}").unwrap();
        let record = shop.wait(started.ended).unwrap();
        assert_eq!(
            (&*record.message, shop.truth("cycles")),
            ("", 1.into()),
            "{hold_after}"
        );
    }
}
