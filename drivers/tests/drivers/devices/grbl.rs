use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::{Value, code};

use super::support::*;

fn settings(more: Json) -> GrblConfig {
    let axes = json!({"x": {"limits": [-200, 0]}, "z": {"limits": [0, 50]}});
    config(json!({"axes": axes, "speed": 20}), more)
}

fn homed_with(config: GrblConfig, quirks: &[&str]) -> Bench {
    let mut bench = Bench::new(config);
    quirks.iter().for_each(|quirk| bench.set(quirk, true));
    bench.up();
    bench.ok("home", &[]);
    bench
}

fn homed(quirks: &[&str]) -> Bench {
    homed_with(settings(json!({})), quirks)
}

fn x(position: i32) -> [(&'static str, Value); 1] {
    [("x", position.into())]
}

fn moving(quirks: &[&str]) -> (Bench, CommandId) {
    let mut bench = homed(quirks);
    let id = bench.start("move_to", &x(-150));
    bench.until(|bench| bench.truth("x") < -20.0);
    (bench, id)
}

/// Settings with one program, `part`. Its file is read at once, and is gone afterwards.
fn with_program(text: &str, mut more: Json) -> GrblConfig {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("part.nc"), text).unwrap();
    more["programs"] = json!({"part": "part.nc"});
    let mut config = settings(more);
    config.locate(folder.path());
    let _ = config.describe();
    config
}

fn running(text: &str) -> (Bench, CommandId) {
    let mut bench = homed_with(with_program(text, json!({})), &[]);
    let id = bench.start("run", &[("program", "part".into())]);
    (bench, id)
}

fn sent(bench: &Bench) -> String {
    bench.sent().concat().into_iter().map(char::from).collect()
}

#[test]
fn start_up_waits_for_the_banner_and_moves_nothing() {
    let mut bench = Bench::new(settings(json!({})));
    bench.up();
    bench.stays("x");
    // No line goes to its boot loader.
    assert_eq!(bench.sent()[..2], [&b"!?"[..], b"\x18"]);
    assert!(bench.sent_at()[2].0 >= ms(800));
    assert_eq!(sent(&bench).replace('?', ""), "!\x18$$\n$I\n");
    assert_eq!(
        (bench.health(), bench.state()),
        (&Health::Up, "alarm".into())
    );
    assert!(!bench.says("homed") && !bench.says("faulted"));
    fails(bench.run("move_to", &x(-5)), code::NOT_HOMED, "run `home`");
}

#[test]
fn a_move_ends_at_rest_on_its_target_however_grbl_reports() {
    let quirks = [
        "no_reset_on_open",
        "reports_inches",
        "reports_work_position",
    ];
    for quirks in quirks.chunks(1).chain([&quirks[..], &[]]) {
        let mut bench = homed(quirks);
        bench.set("work_offset_x", -30);
        let began = bench.now();
        let results = bench.ok("move_to", &[("x", (-41).into()), ("z", 30.into())]);
        // The `ok` came at once, and a report then would still have said Idle.
        assert_eq!((bench.truth("x"), bench.truth("z")), (-41.0, 30.0));
        near((bench.now() - began).as_secs_f64(), 2.65, 0.06);
        near(results["x"].as_f64().unwrap(), -41.0, 0.003);
        near(bench.reads("z"), 30.0, 0.003);
        bench.ok("move_to", &[("z", 10.into())]);
        assert_eq!((bench.truth("x"), bench.truth("z")), (-41.0, 10.0));
        assert!(!sent(&bench).contains('\r'));
    }
}

#[test]
fn silence_while_homing_is_no_lost_link() {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("x", -190);
    bench.up();
    let id = bench.start("home", &[]);
    bench.wait(ms(6000));
    assert_eq!(
        (bench.health(), bench.state()),
        (&Health::Up, "home".into())
    );
    assert!(bench.says("moving"));
    bench.finish(id).unwrap();
    assert_eq!((bench.truth("x"), bench.reads("x")), (-1.0, -1.0));
    assert!(bench.says("homed"));
}

#[test]
fn homing_has_a_deadline_of_its_own() {
    let mut bench = Bench::new(settings(json!({"homing_timeout": "5s"})));
    bench.set("x", -190);
    bench.up();
    fails(bench.run("home", &[]), code::TIMEOUT, "5.0s");
    bench.wait(ms(50));
    bench.stays("x");
    assert!(!bench.says("homed") && !bench.says("faulted"));
}

#[test]
fn an_alarm_before_the_ok_means_that_homing_failed() {
    let mut bench = homed(&[]);
    bench.set("homing_fails", true);
    fails(bench.run("home", &[]), code::DEVICE_FAULT, "alarm 9");
    bench.wait(ms(5000));
    assert!(!bench.says("homed") && matches!(bench.health(), Health::Alarm(_)));
    bench.set("homing_fails", false);
    bench.ok("reset", &[]);
    assert!(!bench.says("homed") && !bench.says("faulted"));
    bench.ok("home", &[]);
}

#[test]
fn manual_homing_moves_nothing() {
    let mut bench = homed_with(settings(json!({"homing": "manual"})), &[]);
    assert!(bench.says("homed") && !sent(&bench).contains("$H"));
    bench.ok("move_to", &x(-5));
}

#[test]
fn an_unexpected_banner_fails_the_move_and_unhomes() {
    let (mut bench, id) = moving(&[]);
    bench.set("power_cycle", true);
    fails(bench.finish(id), code::NOT_HOMED, "restarted");
    bench.stays("x");
    assert!(!bench.says("homed"));
    bench.ok("home", &[]);
    bench.ok("move_to", &x(-10));
    assert_eq!(bench.truth("x"), -10.0);
}

#[test]
fn a_restart_whose_banner_is_lost_shows_in_the_coordinates() {
    for time in [500, 3000] {
        let mut bench = homed_with(settings(json!({"homing": "manual"})), &[]);
        let id = bench.start("move_to", &x(-30));
        bench.wait(ms(time));
        bench.set("power_cycle", true);
        bench.inject(LinkFault::Lost);
        bench.wait(ms(3000));
        assert_eq!(bench.finish(id).is_ok(), time == 3000);
        assert_eq!((bench.health(), bench.says("homed")), (&Health::Up, false));
    }
    // Going there is no restart.
    let mut bench = homed(&[]);
    bench.ok("move_to", &x(0));
    bench.wait(ms(1000));
    assert!(bench.says("homed"));
}

#[test]
fn a_reopened_port_leaves_it_unhomed_and_at_rest_whether_or_not_it_reboots() {
    for quirks in [&[][..], &["no_reset_on_open"]] {
        let (mut bench, id) = moving(quirks);
        bench.inject(LinkFault::Unplugged);
        fails(bench.finish(id), code::DEVICE_DOWN, "");
        bench.replug();
        bench.stays("x");
        assert!(!bench.says("homed") && bench.truth("x") > -40.0);
        assert_eq!(
            (bench.health(), bench.port().unconfirmed()),
            (&Health::Up, vec![])
        );
        bench.ok("home", &[]);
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
fn a_program_far_larger_than_grbls_buffers_runs_whole() {
    let steps = "X-0.25 Z0.1 (is this ok? yes! ~ 45°)\r\n".repeat(300);
    let (mut bench, id) = running(&format!("%\r\nG91 G1 F3000\r\n{steps}M2\r\n%\r\n"));
    bench.wait(ms(2000));
    bench.hold();
    bench.stays("x");
    let holds = sent(&bench).matches('!').count();
    bench.resume();
    bench.finish(id).unwrap();
    near(bench.truth("x"), -76.0, 1e-6);
    near(bench.truth("z"), 30.0, 1e-6);
    assert_eq!(sent(&bench).matches('!').count(), holds);
    // The modes that it left behind do not change a move.
    bench.ok("move_to", &x(-70));
    assert_eq!(bench.truth("x"), -70.0);
}

#[test]
fn no_line_runs_after_one_that_grbl_refuses() {
    let config = with_program(
        "G1 X-5 F600\n\nG41\nG0 Z40\n",
        json!({"more_codes": ["G41"]}),
    );
    let mut bench = homed_with(config, &["stock_codes"]);
    let id = bench.start("run", &[("program", "part".into())]);
    let cause = "`part` line 3: GRBL refused `G41`: error 20 (an unsupported G-code)";
    fails(bench.finish(id), code::DEVICE_FAULT, cause);
    bench.wait(ms(3000));
    assert!(!sent(&bench).contains("Z40") && bench.says("homed"));
}

#[test]
fn a_program_that_would_leave_the_limits_does_not_start() {
    let (mut bench, id) = running("G0 X-5\nG0 Z45\n");
    bench.set("work_offset_z", 10);
    let cause = "line 2: it would go to z = 55.000";
    fails(bench.finish(id), code::OUT_OF_RANGE, cause);
    assert_eq!(bench.truth("x"), -1.0);
}

#[test]
fn a_program_whose_way_cannot_be_foreseen_is_stopped_at_the_limits() {
    let (mut bench, id) = running("G55\nG1 Z500 F600\n");
    fails(bench.finish(id), code::OUT_OF_RANGE, "it reached z");
    bench.wait(ms(3000));
    assert!(bench.truth("z") < 53.0);
}

#[test]
fn a_program_does_not_inherit_the_offset_of_the_one_before() {
    let (mut bench, id) = running("G0 X-10\nG92 X0\n");
    bench.finish(id).unwrap();
    bench.run("run", &[("program", "part".into())]).unwrap();
    assert_eq!(bench.truth("x"), -10.0);
}

#[test]
fn a_programs_name_is_never_a_path_or_a_command() {
    let offer = with_program("G0 X-5", json!({})).describe().unwrap();
    let run = offer.tasks.iter().find(|task| task.signature.name == "run");
    let program = run.unwrap().signature.param("program").unwrap();
    for name in ["part.nc", "../part", "part\n$RST=*"] {
        let refusal = program.check(&name.into()).unwrap_err();
        assert!(refusal.message.contains("no program"), "{refusal}");
    }
    program.check(&"part".into()).unwrap();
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

#[test]
fn mistakes_in_the_settings_and_the_programs_are_all_named() {
    let axes = json!({"x": {"limits": [0, -200]}, "y": {"limits": [0, 50], "home": -1}});
    let found = mistakes(&with_program(
        "G0 X1\n$H",
        json!({"axes": axes, "speed": 0}),
    ));
    for start in ["axes.x.limits:", "axes.y.home:", "speed:", "programs.part:"] {
        assert!(found.contains(start), "{found}");
    }
    assert!(found.contains("part.nc: line 2"), "{found}");
    let missing = settings(json!({"axes": {}, "programs": {"a": "missing.nc", "b": "."}}));
    let found = mistakes(&missing);
    for cause in ["needs an axis", "cannot read missing.nc", "is not a file"] {
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn a_program_cannot_move_an_axis_that_has_no_limits() {
    let config = with_program("G0 X-1 (not Y)\nG0 Z2 Y-500", json!({}));
    let expected = "programs.part: line 2: it uses Y, which has no limits\n";
    assert_eq!(mistakes(&config), expected);
}

#[test]
fn what_grbl_would_refuse_or_what_leaves_the_limits_is_found_by_the_check() {
    for (text, cause) in [
        ("G0 X-5\nT2 M06", "line 2: GRBL 1.1 has no `M6`"),
        ("G1 X-5", "no feed rate"),
        ("G53 G0 X-900", "line 1: it would go to x = -900.000"),
        ("G53 G0 X-5\nG91 X6", "line 2: it would go to x = 1.000"),
    ] {
        let found = mistakes(&with_program(text, json!({})));
        assert!(found.contains(cause), "{found}");
    }
    let more = json!({"more_codes": ["M6", "G43", "G81", "H"]});
    let config = with_program("T2 M6\nG43 H2 Z5\nG81 X-9 Z2 R1 F90\nX-5 R2\nG80", more);
    homed_with(config, &[]).ok("run", &[("program", "part".into())]);
}

#[test]
fn a_change_of_offset_and_the_bulge_of_an_arc_are_foreseen() {
    for text in [
        "G92 X0\nG1 X-900 F600",
        "G18 G91 G3 Z20 K10 F600\nG2 Z-20 K-10\nG2 Z20 K10",
    ] {
        let (mut bench, id) = running(text);
        fails(bench.finish(id), code::OUT_OF_RANGE, "it would go to x");
        assert_eq!((bench.truth("x"), bench.truth("z")), (-1.0, 0.0));
    }
}

#[test]
fn the_headers_that_cam_programs_write_run_in_the_simulator() {
    let (mut bench, id) = running(
        "G17 G21 G90 G91.1 G94 G80\nG28 G91 Z0\nG90\nT1\nS8000 M3\nG00 G40 G54\nM8\nG0 X-5\nG1 Z3S700F900\nM30",
    );
    bench.finish(id).unwrap();
    assert_eq!((bench.truth("x"), bench.truth("z")), (-5.0, 3.0));
}

#[test]
fn a_board_that_lets_go_of_its_motors_is_homed_only_if_its_axes_cannot_move() {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("releases_motors", true);
    bench.up();
    fails(bench.run("home", &[]), code::NOT_READY, "`$1=255`");
    assert!(!bench.says("homed") && !sent(&bench).contains("$H"));
    homed_with(
        settings(json!({"self_locking": true})),
        &["releases_motors"],
    );
}

#[test]
fn a_restart_while_idle_is_an_alarm_that_does_not_bar_homing() {
    let mut bench = homed(&[]);
    bench.set("power_cycle", true);
    bench.wait(ms(3000));
    let is_told = |report: &Report| matches!(report, Report::Health(Health::Alarm(fault)) if fault.code == code::NOT_HOMED);
    assert!(bench.reports().iter().any(is_told));
    assert!(bench.health() == &Health::Up && !bench.says("homed") && !bench.says("faulted"));
}

#[test]
fn a_grblhal_that_must_be_homed_is_no_fault_and_recovers_from_a_limit() {
    let (mut bench, id) = moving(&["grblhal"]);
    bench.set("alarm", true);
    assert!(bench.finish(id).is_err());
    bench.wait(ms(2000));
    bench.ok("reset", &[]);
    assert!(!bench.says("faulted"));
    bench.ok("home", &[]);
    bench.set("alarm", 10);
    bench.wait(ms(100));
    assert!(
        matches!(bench.health(), Health::Alarm(fault) if fault.message.ends_with("its e-stop input is active"))
    );
}

#[test]
fn a_version_that_is_not_supported_is_named() {
    let mut bench = Bench::new(settings(json!({})));
    bench.wait(ms(100));
    bench.noise(b"\r\nGrbl 0.9j ['$' for help]\r\n");
    bench.wait(ms(10));
    assert!(matches!(bench.health(), Health::Down(fault) if fault.message.contains("GRBL 0.9")));
}

const CUT: &str = "M3 S1000\nM8\nG1 X-60 F1200\n";

/// Whether the spindle is on, and whether the coolant is.
fn outputs(bench: &Bench) -> [bool; 2] {
    [bench.truly("spindle"), bench.truly("coolant")]
}

fn cutting(quirks: &[&str]) -> (Bench, CommandId) {
    let mut bench = homed_with(with_program(CUT, json!({})), quirks);
    let id = bench.start("run", &[("program", "part".into())]);
    bench.until(|bench| bench.truth("x") < -20.0);
    assert_eq!(outputs(&bench), [true; 2]);
    (bench, id)
}

/// Held, resumed, and one second into the spindle's run-up.
fn restoring() -> (Bench, CommandId) {
    let (mut bench, id) = cutting(&[]);
    bench.hold();
    bench.resume();
    bench.wait(ms(1000));
    assert!(bench.truly("spindle") && !bench.truly("moving"));
    (bench, id)
}

fn millis_of(bench: &mut Bench, work: impl FnOnce(&mut Bench)) -> u128 {
    let began = bench.now();
    work(bench);
    (bench.now() - began).as_millis()
}

#[test]
fn a_hold_switches_spindle_and_coolant_off_and_they_are_back_before_the_motion() {
    let (mut bench, id) = cutting(&[]);
    // Braking takes 100 ms.
    assert!(millis_of(&mut bench, Bench::hold) < 160);
    assert_eq!(outputs(&bench), [false; 2]);
    bench.stays("x");
    assert_eq!(
        (outputs(&bench), bench.state()),
        ([false; 2], "hold".into())
    );
    bench.resume();
    bench.until(|bench| bench.truly("spindle"));
    let run_up = millis_of(&mut bench, |bench| {
        bench.until(|bench| bench.truly("moving"))
    });
    assert!(run_up >= 4000 && outputs(&bench) == [true; 2]);
    bench.finish(id).unwrap();
    assert_eq!(bench.truth("x"), -60.0);
    let door = Some(Value::from("door"));
    let says_door =
        |report: &Report| matches!(report, Report::Signal { value, .. } if *value == door);
    assert!(!bench.reports().iter().any(says_door));
}

#[test]
fn a_hold_at_any_moment_of_a_program_leaves_nothing_on_and_cuts_nothing_dry() {
    for delay in (0..60).chain((60..900).step_by(13)) {
        let (mut bench, id) = running("M3 S1000\nG4 P0.1\nM8\nG1 X-9 F1200\nM5\n");
        bench.wait(ms(delay));
        bench.hold();
        assert_eq!(outputs(&bench), [false; 2], "{delay}");
        bench.stays("x");
        assert_eq!(outputs(&bench), [false; 2], "{delay}");
        bench.resume();
        bench.until(|bench| {
            assert!(
                !bench.truly("moving") || outputs(bench) == [true; 2],
                "{delay}"
            );
            bench.outcome(id).is_some()
        });
        bench.finish(id).unwrap();
    }
}

#[test]
fn a_hold_with_nothing_on_takes_no_longer_than_braking_and_resumes_at_once() {
    let (mut bench, _) = moving(&[]);
    let held = millis_of(&mut bench, Bench::hold);
    assert!(held < 160, "{held}");
    bench.resume();
    assert!(
        millis_of(&mut bench, |bench| bench
            .until(|bench| bench.truly("moving")))
            < 30
    );
}

#[test]
fn a_hold_survives_the_loss_of_any_one_exchange() {
    for delay in (0..150).step_by(2) {
        let (mut bench, id) = cutting(&[]);
        let hold = bench.id();
        bench.send(Command::Hold(hold));
        if delay > 0 {
            bench.wait(ms(delay));
        }
        bench.inject(LinkFault::Lost);
        bench.finish(hold).unwrap();
        assert_eq!(outputs(&bench), [false; 2], "{delay}");
        bench.wait(ms(1000));
        bench.resume();
        bench.finish(id).unwrap();
    }
}

#[test]
fn a_board_that_cannot_be_held_with_its_spindle_off_is_stopped() {
    for (quirk, cause) in [
        ("has_parking", "built to park"),
        (
            "ignores_door_command",
            "does not report spindle and coolant off",
        ),
    ] {
        let (mut bench, id) = cutting(&[quirk]);
        bench.hold();
        assert_eq!(outputs(&bench), [false; 2]);
        fails(bench.finish(id), code::DEVICE_FAULT, cause);
        assert!(bench.says("homed"));
        assert_eq!(sent(&bench).contains('\u{84}'), quirk != "has_parking");
        // With nothing on, it is held like any other.
        let id = bench.start("move_to", &x(-100));
        bench.wait(ms(500));
        bench.hold();
        bench.resume();
        bench.finish(id).unwrap();
    }
}

#[test]
fn a_hold_during_the_run_up_switches_the_spindle_off_at_once() {
    let (mut bench, id) = restoring();
    assert!(millis_of(&mut bench, Bench::hold) < 60);
    for _ in 0..2 {
        assert_eq!(outputs(&bench), [false; 2]);
        bench.stays("x");
    }
    bench.resume();
    bench.finish(id).unwrap();
}

#[test]
fn a_stop_while_cutting_held_or_running_up_leaves_all_off_and_keeps_the_position() {
    let mut held = cutting(&[]);
    held.0.hold();
    for (mut bench, id) in [cutting(&[]), held, restoring()] {
        assert!(millis_of(&mut bench, Bench::stop) < 200);
        fails(bench.finish(id), code::STOPPED, "");
        bench.resume();
        for _ in 0..2 {
            bench.stays("x");
            assert_eq!(outputs(&bench), [false; 2]);
        }
        bench.ok("move_to", &x(-5));
    }
}

#[test]
fn the_real_door_ends_a_held_task_however_briefly_it_opens() {
    for open_for in [5, 1000] {
        let mut held = cutting(&[]);
        held.0.hold();
        for (mut bench, id) in [held, restoring()] {
            let at = bench.truth("x");
            bench.set("door", true);
            bench.wait(ms(open_for));
            bench.set("door", false);
            bench.wait(ms(20));
            bench.resume();
            fails(bench.finish(id), code::DEVICE_FAULT, "door is open");
            bench.wait(ms(6000));
            assert_eq!((bench.truth("x"), outputs(&bench)), (at, [false; 2]));
        }
    }
}

#[test]
fn the_doors_switch_ends_a_held_task_even_if_its_message_is_lost() {
    let (mut bench, id) = cutting(&[]);
    bench.hold();
    bench.noise(b"<Door:1|MPos:-21.000,0.000,0.000|FS:0,0|Pn:D>\r\n");
    bench.wait(ms(10));
    bench.resume();
    fails(bench.finish(id), code::DEVICE_FAULT, "door is open");
}

#[test]
fn a_program_that_does_not_switch_off_leaves_nothing_on() {
    let (mut bench, id) = cutting(&[]);
    bench.finish(id).unwrap();
    assert_eq!((bench.truth("x"), outputs(&bench)), (-60.0, [false; 2]));
}

#[test]
fn a_stop_and_a_safe_state_switch_off_what_somebody_else_left_on() {
    for command in [Command::Stop, Command::Safe] {
        let mut bench = homed(&[]);
        bench.stranger(b"M3S1000M8\n");
        bench.until(|bench| outputs(bench) == [true; 2]);
        bench.command(command).unwrap();
        assert_eq!(outputs(&bench), [false; 2]);
    }
}

/// A new driver, asked for the safe state, on a board that does not reboot and has these lines to run.
fn inherited(lines: &[u8]) -> (Bench, CommandId) {
    let mut bench = Bench::new(settings(json!({})));
    bench.set("no_reset_on_open", true);
    bench.set("x", -100);
    bench.stranger(lines);
    bench.freeze(ms(200));
    let id = bench.id();
    bench.send(Command::Safe(id));
    bench.wait(ms(1));
    assert!(bench.truly("moving"));
    (bench, id)
}

#[test]
fn a_board_that_a_dead_controller_left_cutting_is_safe_within_half_a_second() {
    let (mut bench, id) = inherited(b"$X\nM3S1000M8G1X-90F1200\n");
    assert_eq!(outputs(&bench), [true; 2]);
    let took = millis_of(&mut bench, |bench| drop(bench.finish(id).unwrap()));
    assert!(took < 500, "{took}");
    assert_eq!(outputs(&bench), [false; 2]);
    bench.stays("x");
}

#[test]
fn a_board_that_a_dead_controller_left_homing_is_stopped_after_its_timeout() {
    let (mut bench, id) = inherited(b"$H\n");
    let took = millis_of(&mut bench, |bench| {
        bench.until(|bench| !bench.truly("moving"))
    });
    assert!(took < 520, "{took}");
    bench.finish(id).unwrap();
    assert!(!bench.says("faulted"));
}
