//! Starting, refusing, cancelling and stopping a device's tasks.

use uniflow_control::*;
use uniflow_drivers::LinkFault;
use uniflow_file::parse_args;
use uniflow_value::{Args, Value};

use crate::shop::*;

#[test]
fn a_move_arrives_and_returns_its_position() {
    let mut shop = Shop::new("");
    let record = shop.done("x.move_to", "position: 120");
    near(shop.at("x"), 120.0);
    near(record.results["position"].as_f64().unwrap(), 120.0);
    shop.done("x.move_by", "distance: -20");
    near(shop.at("x"), 100.0);
    assert_eq!(shop.wait_for_outcome(record.run.id).outcome, Outcome::Done);
}

impl Shop {
    fn wait_for_outcome(&mut self, run: u64) -> std::sync::Arc<RunRecord> {
        let reply = self.handle().outcome(run);
        self.wait(reply).unwrap()
    }
}

#[test]
fn each_bad_start_is_refused_with_its_cause_and_nothing_moves() {
    let mut shop = Shop::unhomed("");
    shop.home("x");
    shop.refused("z.home", "", "unknown_flow", "no flow \"z\"");
    shop.refused("x.mvoe_to", "", "unknown_task", "did you mean `move_to`");
    shop.refused(
        "x.move_to",
        "position: far",
        "bad_argument",
        "must be a number",
    );
    shop.refused(
        "x.move_to",
        "",
        "bad_argument",
        "needs the argument `position`",
    );
    shop.refused(
        "x.move_to",
        "position: 400.5",
        "out_of_range",
        "upper limit of 400",
    );
    shop.refused(
        "x.move_by",
        "distance: -1",
        "out_of_range",
        "lower limit of 0",
    );
    shop.refused("y.move_to", "position: 10", "not_homed", "`y` is not homed");
    shop.refused("y.move_by", "distance: 10", "not_homed", "`y` is not homed");
    shop.refused("io.set", "level: 70000", "out_of_range", "65535");
    shop.refused(
        "io.set",
        "part: true",
        "bad_argument",
        "no argument \"part\"",
    );
    assert_eq!((shop.rests("x"), shop.rests("y")), (0.0, 0.0));
    assert_eq!(shop.alarms(), [""; 0]);

    let first = shop.start("x.move_to", "position: 100").unwrap();
    shop.refused("x.move_to", "position: 300", "busy", "busy with move_to");
    shop.ends(first, Outcome::Done, "");
    near(shop.at("x"), 100.0);
}

#[test]
fn a_cancelled_move_stops_and_does_not_resume_at_the_next_enable() {
    let mut shop = Shop::new("");
    let started = shop.start("x.move_to", "position: 400").unwrap();
    shop.pass("x", 50.0);
    let cancel = shop.handle().cancel(started.run);
    shop.wait(cancel).unwrap();
    shop.ends(started, Outcome::Cancelled, "cancelled");
    let stopped_at = shop.rests("x");
    assert!(stopped_at < 100.0);
    shop.done("x.disable", "");
    shop.done("x.enable", "");
    assert_eq!(shop.rests("x"), stopped_at);
}

#[test]
fn stop_hold_and_disable_are_never_busy() {
    for task in ["x.stop", "x.disable"] {
        let mut shop = Shop::new("");
        let moving = shop.start("x.move_to", "position: 400").unwrap();
        shop.pass("x", 50.0);
        shop.done(task, "");
        assert!(shop.rests("x") < 100.0, "{task}");
        shop.ends(moving, Outcome::Cancelled, "stopped");
    }
    let mut shop = Shop::new("");
    let moving = shop.start("x.move_by", "distance: 300").unwrap();
    shop.pass("x", 50.0);
    shop.done("x.hold", "");
    assert!(shop.rests("x") < 100.0);
    shop.done("x.resume", "");
    shop.ends(moving, Outcome::Done, "");
    near(shop.at("x"), 300.0);
}

#[test]
fn a_stop_refuses_every_start_received_before_it_and_none_after() {
    let mut shop = Shop::new("");
    let before = shop
        .handle()
        .start("x", "move_to", parse_args("position: 100").unwrap());
    let reset = shop.handle().command(PackMl::Reset);
    shop.handle().stop().unwrap();
    expect_refusal(shop.wait(before).map(drop), "stopped", "overtook");
    expect_refusal(shop.wait(reset), "stopped", "overtook");
    shop.refused("x.move_to", "position: 100", "wrong_state", "stopping");
    shop.reach(State::Stopped);
    assert_eq!(shop.rests("x"), 0.0);
    shop.done("x.move_to", "position: 10");
}

#[test]
fn a_move_cancelled_before_it_was_sent_never_moves() {
    let mut shop = Shop::new("");
    let started = shop.start("x.move_to", "position: 100").unwrap();
    drop(shop.handle().cancel(started.run));
    shop.ends(started, Outcome::Cancelled, "cancelled");
    assert_eq!(shop.rests("x"), 0.0);
}

#[test]
fn a_full_queue_refuses_with_a_reason_and_a_flood_of_posts_leaves_room() {
    let mut shop = Shop::new(&task("steps: [{ event: go, timeout: never }]"));
    let posts: Vec<_> = (0..1030)
        .map(|_| shop.handle().post("go", Args::new()))
        .collect();
    let start = shop
        .handle()
        .start("x", "move_to", parse_args("position: 1").unwrap());
    let answers: Vec<_> = posts.into_iter().map(|post| shop.wait(post)).collect();
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 1024);
    expect_refusal(answers[1029].clone(), "overloaded", "1024");
    assert_eq!(shop.handle().queues().refused_posts, 6);
    assert!(shop.wait(start).is_ok());
}

#[test]
fn a_device_that_is_lost_in_mid_move_is_stopped_unhomed_and_recovered_in_place() {
    let mut shop = Shop::new("");
    let moving = shop
        .start("x.move_to", "{position: 400, speed: 20}")
        .unwrap();
    shop.pass("x", 10.0);
    shop.rig()
        .inject("x", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.ends(moving, Outcome::Failed, "device_down");
    shop.advance(ms(100));
    assert_eq!(shop.alarms(), ["x:device_down", "x:stop_unconfirmed"]);
    assert!(
        shop.snapshot().alarms[0].first && shop.snapshot().alarms[0].step == "x.move_to.arrive"
    );
    assert_eq!(shop.signal("x.position"), None);
    shop.refused("x.home", "", "device_down", "`x` is down");
    shop.tell("reset_alarms").unwrap();
    assert_eq!(shop.alarms().len(), 2, "their causes stand");
    shop.done("y.move_to", "position: 10");

    shop.rig().clear_faults("x").unwrap();
    assert!(shop.run_until(ms(30_000), |cell| {
        cell.snapshot().alarms.iter().all(|alarm| !alarm.active)
    }));
    assert!(shop.rests("x") < 399.0, "the stop went first");
    shop.refused("x.move_to", "position: 10", "not_homed", "home");
    shop.tell("acknowledge").unwrap();
    assert!(
        shop.snapshot()
            .alarms
            .iter()
            .all(|alarm| alarm.acknowledged)
    );
    shop.tell("reset_alarms").unwrap();
    assert_eq!(shop.alarms(), [""; 0]);
    shop.home("x");
    shop.done("x.move_to", "position: 10");
}

#[test]
fn start_up_moves_nothing_and_switches_off_an_output_that_is_not_safe() {
    let mut shop = Shop::found("", |rig| rig.set("io", "valve", Value::Bool(true)).unwrap());
    assert_eq!(shop.rests("x"), 0.0);
    assert!(!shop.is_on("valve"));
    assert_eq!(shop.alarms(), ["io.valve:not_safe"]);
    shop.tell("reset_alarms").unwrap();
    assert_eq!(shop.alarms(), [""; 0]);
}

#[test]
fn a_shutdown_stops_motion_and_sets_safe_states_but_keeps_a_clamp() {
    let mut shop = Shop::new(&task(
        "steps: [{ set: { io.valve: true, io.clamp: true, io.level: 7 } }, { run: x.move_to, args: { position: 400 } }]
cleanup: [{ run: y.move_to, args: { position: 50 } }, { set: { io.clamp: false } }]",
    ));
    shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    let rig = shop.shutdown();
    let get = |device, name| rig.get(device, name).unwrap();
    assert_eq!(
        [get("x", "moving"), get("io", "valve"), get("io", "clamp")],
        [false.into(), false.into(), true.into()]
    );
    assert_eq!(
        [get("io", "level"), get("y", "position")],
        [0.into(), 0.0.into()]
    );
}

#[test]
fn a_cell_that_is_not_enabled_starts_nothing() {
    let mut shop = Shop::new("");
    shop.handle().set_enabled(false).unwrap();
    shop.advance(ms(1000));
    shop.refused("x.move_to", "position: 10", "inactive", "not active");
    expect_refusal(shop.tell("reset"), "inactive", "not active");
    shop.handle().set_enabled(true).unwrap();
    shop.reach(State::Stopped);
    shop.done("x.move_to", "position: 10");
}
