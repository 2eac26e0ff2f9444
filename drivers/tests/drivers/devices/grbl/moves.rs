//! Moves, and the stops, holds and faults that interrupt them.

use super::*;

#[test]
fn a_move_ends_at_rest_on_its_target_however_grbl_reports() {
    let quirks = [
        "no_reset_on_open",
        "reports_inches",
        "reports_work_position",
        "skips_empty_dwell",
    ];
    for quirks in quirks.chunks(1).chain([&quirks[..], &[]]) {
        let mut bench = homed(quirks);
        bench.set("work_offset_x", -30);
        let began = bench.now();
        let results = bench.ok("move_to", &[("x", (-41).into()), ("z", 30.into())]);
        // The `ok` came at once, and a report then would still have said Idle.
        assert_eq!((bench.truth("x"), bench.truth("z")), (-41.0, 30.0));
        near((bench.now() - began).as_secs_f64(), 2.65, 0.1);
        near(results["x"].as_f64().unwrap(), -41.0, 0.003);
        near(bench.reads("z"), 30.0, 0.003);
        bench.ok("move_to", &[("z", 10.into())]);
        assert_eq!((bench.truth("x"), bench.truth("z")), (-41.0, 10.0));
        assert!(!sent(&bench).contains('\r'));
    }
}

#[test]
fn a_move_is_complete_soon_after_the_stage_has_come_to_rest() {
    let mut bench = homed(&[]);
    for position in [-10, -3, -27] {
        let id = bench.start("move_to", &x(position));
        bench.until(|bench| bench.truth("x") == f64::from(position));
        let rested = bench.now();
        bench.finish(id).unwrap();
        assert!(bench.now() - rested < ms(20), "{:?}", bench.now() - rested);
    }
}

#[test]
fn a_pending_stop_is_confirmed_on_reconnection_while_the_port_is_tripped() {
    let (mut bench, _) = moving(&["no_reset_on_open"]);
    bench.inject(LinkFault::Unplugged);
    bench.wait(ms(100));
    bench.port().trip();
    bench.clear_faults();
    bench.wait(ms(10_000));
    assert_eq!(bench.port().unconfirmed(), [0; 0]);
    assert!(bench.truth("x") > -40.0);
}

#[test]
fn a_stop_at_any_moment_keeps_the_position_and_empties_the_queue() {
    for delay in (0..60).chain([700, 1230]) {
        let mut bench = homed(&[]);
        let id = bench.start("move_to", &x(-150));
        bench.wait(ms(delay));
        bench.stop();
        fails(bench.finish(id), code::STOPPED, "");
        assert!(!bench.truly("moving"));
        bench.stays("x");
        assert!(bench.says("homed") && !bench.says("faulted"), "{delay}");
        assert_eq!(bench.state(), "idle");
        near(bench.reads("x"), bench.truth("x"), 0.001);
        bench.ok("move_to", &x(-3));
    }
}

#[test]
fn a_hold_at_any_moment_rests_and_then_finishes_the_move() {
    for delay in (0..700).step_by(7) {
        let mut bench = homed(&[]);
        let id = bench.start("move_to", &x(-11));
        bench.wait(ms(delay));
        bench.hold();
        bench.stays("x");
        bench.wait(ms(5000));
        bench.resume();
        bench.finish(id).unwrap();
        assert_eq!(bench.truth("x"), -11.0);
        bench.ok("move_to", &x(-10));
    }
}

#[test]
fn only_an_unhomed_stage_creeps_slowly_and_once_through_a_hold() {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("x", -50);
    bench.up();
    bench.ok("creep", &[("x", 5.into()), ("speed", 100.into())]);
    assert!(sent(&bench).contains("F1500.0"));
    let id = bench.start("creep", &[("x", 5.into()), ("z", 1.into())]);
    bench.wait(ms(120));
    bench.hold();
    assert!(bench.truth("x") < -41.0);
    bench.resume();
    bench.finish(id).unwrap();
    assert_eq!((bench.truth("x"), bench.truth("z")), (-40.0, 1.0));
    fails(bench.run("move_to", &x(-5)), code::NOT_HOMED, "");
    bench.ok("home", &[]);
    fails(bench.run("creep", &x(-1)), code::NOT_READY, "use `move_by`");
}

#[test]
fn held_homing_starts_again() {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("x", -100);
    bench.up();
    let id = bench.start("home", &[]);
    bench.wait(ms(1000));
    bench.hold();
    bench.stays("x");
    bench.resume();
    bench.finish(id).unwrap();
    assert_eq!(bench.truth("x"), -1.0);
}

#[test]
fn a_limit_switch_is_an_alarm_and_not_a_lost_link() {
    let (mut bench, id) = moving(&[]);
    bench.set("limit_switch", true);
    fails(bench.finish(id), code::DEVICE_FAULT, "limit switch");
    bench.set("limit_switch", false);
    bench.stays("x");
    let down = |report: &Report| matches!(report, Report::Health(Health::Down(_)));
    assert!(!bench.reports().iter().any(down));
    assert!(bench.says("faulted") && !bench.says("homed") && !bench.says("moving"));
    bench.ok("reset", &[]);
    assert_eq!(bench.health(), &Health::Up);
    bench.stays("x");
    bench.ok("home", &[]);
}

#[test]
fn a_stalled_move_times_out_and_does_not_go_on_when_freed() {
    let (mut bench, id) = moving(&[]);
    bench.set("stall", true);
    fails(bench.finish(id), code::TIMEOUT, "move_to");
    bench.wait(ms(1000));
    bench.set("stall", false);
    bench.stays("x");
}

#[test]
fn a_hold_that_makes_no_progress_is_ended_by_a_reset() {
    let (mut bench, _) = moving(&[]);
    let rig = bench.rig();
    rig.inject("bus", LinkFault::Lost, u32::MAX).unwrap();
    let stop = bench.id();
    bench.send(Command::Stop(stop));
    for _ in 0..60 {
        bench.noise(b"<Hold:1|MPos:-21.000,0.000,0.000>\r\n");
        bench.wait(ms(50));
    }
    assert!(sent(&bench).contains('\x18'));
    bench.clear_faults();
    bench.finish(stop).unwrap();
    assert!(!bench.says("homed"));
}

#[test]
fn an_open_door_ends_the_move_for_good() {
    let (mut bench, id) = moving(&[]);
    bench.set("door", true);
    fails(bench.finish(id), code::DEVICE_FAULT, "door");
    bench.wait(ms(1000));
    bench.set("door", false);
    bench.stays("x");
    bench.ok("reset", &[]);
    bench.stays("x");
    bench.ok("move_to", &x(-5));
}

#[test]
fn one_lost_or_damaged_report_changes_nothing() {
    for fault in [LinkFault::Lost, LinkFault::Split, LinkFault::Short] {
        let (mut bench, id) = moving(&[]);
        bench.inject(fault);
        bench.finish(id).unwrap();
        assert_eq!(bench.truth("x"), -150.0);
    }
}

#[test]
fn it_works_again_after_endless_bytes() {
    let mut bench = homed(&[]);
    for _ in 0..200 {
        bench.noise(&[b'<'; 4000]);
        bench.wait(ms(1));
    }
    bench.wait(ms(1000));
    bench.ok("move_to", &x(-5));
}
