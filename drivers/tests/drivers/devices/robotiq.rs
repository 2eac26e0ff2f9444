use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::{Value, code};

use super::support::*;

const RESET: &str = "09 10 03 E8 00 03 06 00 00 00 00 00 00 73 30";
const ACTIVATE: &str = "09 10 03 E8 00 03 06 01 00 00 00 00 00 72 E1";
const CLOSE: &str = "09 10 03 E8 00 03 06 09 00 00 FF FF FF 42 29";
const OPEN: &str = "09 10 03 E8 00 03 06 09 00 00 00 FF FF 72 19";
const WRITTEN: &str = "09 10 03 E8 00 03 01 30";
const READ: &str = "09 03 07 D0 00 03 04 0E";
const ANY_WRITE: &str = "09 10";

fn settings(more: Json) -> Robotiq2fConfig {
    config(json!({}), more)
}

fn activated(more: Json, quirks: &[&str]) -> Bench {
    let mut bench = Bench::new(settings(more));
    quirks.iter().for_each(|quirk| bench.set(quirk, true));
    bench.up();
    bench.ok("activate", &[]);
    bench
}

fn holding() -> Bench {
    let mut bench = activated(json!({}), &[]);
    bench.set("part_width", 40);
    bench.ok("close", &[]);
    bench
}

fn force() -> [(&'static str, Value); 1] {
    [("force", true.into())]
}

#[test]
fn the_simulator_answers_the_manuals_frames_with_the_manuals_replies() {
    let gripper = &mut settings(json!({"counts": [13, 230]})).simulator();
    let (read_one, read_three) = ("09 04 07 D0 00 01 30 0F", "09 04 07 D0 00 03 B1 CE");
    let mut now = ms(0);
    let mut pass = |gripper: &mut Simulation, time: u64| {
        for _ in 0..time {
            now += ms(1);
            gripper.model_mut().advance(now);
            gripper.answer_rtu(9, &hex(READ));
        }
    };
    answers(gripper, RESET, WRITTEN);
    answers(gripper, ACTIVATE, WRITTEN);
    answers(gripper, read_one, "09 04 02 11 00 54 A1");
    pass(gripper, 2000);
    answers(gripper, read_one, "09 04 02 31 00 4D 61");
    gripper.model_mut().set("part_width", 16.06.into()).unwrap();
    answers(gripper, CLOSE, WRITTEN);
    pass(gripper, 1000);
    answers(gripper, read_three, "09 04 06 B9 00 00 FF BD 00 5C 9A");
    answers(gripper, OPEN, WRITTEN);
    pass(gripper, 5);
    answers(gripper, read_three, "09 04 06 39 00 00 00 BB 10 71 06");
    pass(gripper, 1000);
    answers(gripper, read_three, "09 04 06 F9 00 00 00 0D 00 17 AA");
    answers(gripper, READ, "09 03 06 F9 00 00 00 0D 00 56 4C");
}

#[test]
fn the_driver_sends_the_manuals_frames_and_no_others_at_the_grippers_pace() {
    let mut bench = activated(json!({"speed": 150, "force": 100}), &[]);
    bench.ok("close", &[]);
    bench.ok("open", &[]);
    let mut sent = bench.sent();
    sent.retain(|frame| *frame != hex(READ));
    assert_eq!(sent, [RESET, ACTIVATE, CLOSE, OPEN].map(hex));
    let mut pairs = bench.sent_at().windows(2);
    assert!(pairs.all(|pair| pair[1].0 - pair[0].0 >= ms(5)));
}

#[test]
fn start_up_writes_nothing_and_only_activate_activates() {
    let mut bench = Bench::new(settings(json!({})));
    bench.wait(ms(3000));
    assert!(!bench.says("activated") && !bench.says("holding") && !bench.says("may_hold"));
    fails(bench.run("close", &[]), code::NOT_READY, "run `activate`");
    bench.stop();
    assert_eq!(bench.count(ANY_WRITE), 0);
}

#[test]
fn contact_is_a_grasp_with_its_width_and_differs_from_closing_on_nothing() {
    for quirks in [&[][..], &["late_start"]] {
        let mut bench = activated(json!({}), quirks);
        for (width, holds) in [(0.0, false), (40.0, true), (0.0, false), (12.0, true)] {
            bench.set("part_width", width);
            let results = bench.ok("close", &[]);
            assert_eq!(results["holding"], holds.into());
            near(results["opening"].as_f64().unwrap(), width, 0.4);
            assert_eq!(
                (bench.says("holding"), bench.truly("holding")),
                (holds, holds)
            );
            assert_eq!(bench.ok("open", &[])["holding"], false.into());
            assert_eq!(
                (bench.truth("opening"), bench.says("holding")),
                (85.0, false)
            );
        }
    }
}

#[test]
fn move_goes_to_a_gap_on_every_model() {
    for model in ["2f_85", "2f_140", "Hand-E"] {
        let mut bench = activated(json!({"model": model}), &[]);
        for gap in [30.0, 45.0, 45.0] {
            let results = bench.ok("move", &[("opening", gap.into())]);
            near(results["opening"].as_f64().unwrap(), gap, 0.35);
            near(bench.truth("opening"), gap, 0.35);
        }
    }
}

#[test]
fn holding_falls_soon_after_a_drop_between_tasks() {
    let mut bench = holding();
    bench.wait(ms(5000));
    assert!(bench.says("holding"));
    bench.set("part_width", 0);
    bench.wait(ms(100));
    assert!(!bench.says("holding") && bench.truth("opening") > 30.0);
    let reports = bench.reports().len();
    bench.wait(ms(2000));
    let (signal, value) = (bench.index("holding"), Some(true.into()));
    assert!(!bench.reports()[reports..].contains(&Report::Signal { signal, value }));
    assert!(!bench.says("may_hold"));
}

#[test]
fn a_part_that_slips_is_held_again_and_a_gentle_grip_still_senses_a_drop() {
    let mut bench = holding();
    bench.set("part_width", 30);
    bench.wait(ms(1000));
    assert!(bench.says("holding"));
    bench.ok("close", &[("force", 0.into())]);
    bench.set("part_width", 0);
    bench.wait(ms(200));
    assert!(!bench.says("holding"));
}

#[test]
fn closing_again_or_harder_never_lets_holding_flicker() {
    let mut bench = holding();
    let reports = bench.reports().len();
    for force in [25, 80] {
        let results = bench.ok("close", &[("force", force.into())]);
        assert_eq!(results["holding"], true.into());
    }
    assert_eq!(bench.count("09 10 03 E8 00 03 06 09 00 00 FF 3B CC"), 1);
    let index = bench.index("holding");
    let of_holding = |r: &Report| matches!(r, Report::Signal { signal, .. } if *signal == index);
    assert!(!bench.reports()[reports..].iter().any(of_holding));
}

#[test]
fn no_stop_lets_go_of_a_part_or_stops_sensing_it() {
    let mut bench = holding();
    let writes = bench.count(ANY_WRITE);
    bench.stop();
    bench.command(Command::Safe).unwrap();
    bench.port().trip();
    bench.unplug_device();
    bench.replug();
    bench.stays("opening");
    assert_eq!(bench.count(ANY_WRITE), writes);
    assert!(bench.says("holding") && bench.truly("holding"));
}

#[test]
fn a_stop_at_any_moment_of_a_close_halts_the_fingers_and_never_hides_a_part() {
    for delay in (0..250).step_by(4) {
        let mut bench = activated(json!({}), &["late_start"]);
        bench.set("part_width", 80);
        bench.start("close", &[]);
        bench.wait(ms(delay));
        bench.stop();
        bench.stays("opening");
        assert!(bench.says("may_hold") || !bench.truly("holding"), "{delay}");
        assert!(bench.truly("holding") || !bench.says("holding"), "{delay}");
        assert_eq!(bench.ok("close", &[])["holding"], true.into());
    }
}

#[test]
fn a_held_close_goes_on_when_resumed() {
    let mut bench = activated(json!({}), &[]);
    bench.set("part_width", 20);
    let id = bench.start("close", &[]);
    bench.wait(ms(400));
    bench.hold();
    bench.stays("opening");
    bench.resume();
    assert_eq!(bench.finish(id).unwrap()["holding"], true.into());
}

#[test]
fn a_stop_ends_an_activation() {
    let mut bench = Bench::new(settings(json!({})));
    bench.up();
    bench.start("activate", &[]);
    bench.wait(ms(300));
    bench.stop();
    bench.stays("opening");
    assert!(!bench.says("activated"));
    bench.ok("activate", &[]);
}

#[test]
fn activation_is_refused_while_a_part_may_be_held_unless_forced() {
    let mut bench = holding();
    fails(bench.run("activate", &[]), code::NOT_READY, "force: true");
    bench.set("power_cycle", true);
    bench.wait(ms(4000));
    bench.stop();
    assert_eq!(
        (bench.signal("holding"), bench.says("may_hold")),
        (None, true)
    );
    fails(bench.run("activate", &[]), code::NOT_READY, "force: true");
    fails(bench.run("open", &[]), code::NOT_READY, "run `activate`");
    assert!(bench.truly("holding"));
    bench.ok("activate", &force());
    assert!(!bench.truly("holding") && !bench.says("holding") && !bench.says("may_hold"));
}

#[test]
fn fingers_found_part_of_the_way_at_start_up_may_hold_something() {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("opening", 40);
    bench.up();
    fails(
        bench.run("activate", &[]),
        code::NOT_READY,
        "may be holding",
    );
}

#[test]
fn power_lost_in_mid_close_is_never_followed_by_an_activation() {
    let mut bench = activated(json!({}), &[]);
    let id = bench.start("close", &[]);
    bench.wait(ms(400));
    bench.set("power_cycle", true);
    let writes = bench.count(ANY_WRITE);
    assert!(bench.finish(id).is_err());
    bench.stays("opening");
    bench.stop();
    assert_eq!(bench.count(ANY_WRITE), writes);
    assert!(bench.says("may_hold") && !bench.says("activated"));
}

#[test]
fn activate_confirms_the_reset_before_it_gives_the_edge() {
    // After an emergency stop the gripper shows 0x05, and misses an edge that comes too soon.
    let mut bench = activated(json!({}), &["slow_reset"]);
    bench.set("alarm", 5);
    bench.wait(ms(100));
    bench.ok("activate", &[]);
    assert!(!bench.truly("alarm") && !bench.truly("moving"));
    bench.ok("close", &[]);
}

#[test]
fn a_fault_is_told_in_words_and_is_never_reset_unasked() {
    let mut bench = activated(json!({}), &[]);
    let id = bench.start("close", &[]);
    bench.wait(ms(300));
    bench.set("alarm", true);
    fails(bench.finish(id), code::DEVICE_FAULT, "overcurrent");
    bench.stays("opening");
    assert!(matches!(bench.health(), Health::Alarm(_)) && bench.says("faulted"));
    bench.ok("activate", &force());
    assert_eq!(bench.health(), &Health::Up);
}

#[test]
fn a_move_that_overheating_ended_does_not_go_on_after_cooling() {
    let mut bench = activated(json!({}), &[]);
    let id = bench.start("close", &[]);
    bench.wait(ms(300));
    bench.set("alarm", 8);
    fails(bench.finish(id), code::DEVICE_FAULT, "too hot");
    bench.wait(ms(500));
    bench.set("alarm", false);
    bench.stays("opening");
    assert_eq!(bench.health(), &Health::Up);
}

#[test]
fn an_order_is_repeated_only_when_the_status_shows_that_it_was_lost() {
    for (fault, expected) in [(LinkFault::Lost, 1), (LinkFault::Unheard, 2)] {
        let prepare = || {
            let mut bench = Bench::new(settings(json!({})));
            bench.up();
            let id = bench.start("activate", &[]);
            (bench, id)
        };
        let (mut bench, id) = prepare();
        bench.strike(ACTIVATE, fault, || prepare().0);
        bench.finish(id).unwrap();
        assert_eq!((bench.count(RESET), bench.count(ACTIVATE)), (1, expected));
    }
}

#[test]
fn jammed_fingers_time_out() {
    let mut bench = activated(json!({}), &[]);
    bench.set("stall", true);
    fails(bench.run("close", &[]), code::TIMEOUT, "close");
    bench.wait(ms(200));
    bench.set("stall", false);
    bench.stays("opening");
}

#[test]
fn an_inside_grip_holds_by_opening() {
    let mut bench = activated(json!({"grip": "inside"}), &[]);
    bench.ok("close", &[]);
    bench.set("part_width", 50);
    assert_eq!(bench.ok("open", &[])["holding"], true.into());
    assert_eq!(bench.ok("close", &[])["holding"], false.into());
}

#[test]
fn mistakes_in_the_settings_are_all_named() {
    let wrong = json!({"speed": 200, "force": 255, "counts": [230, 3]});
    assert_eq!(mistakes(&settings(wrong)).lines().count(), 3);
}
