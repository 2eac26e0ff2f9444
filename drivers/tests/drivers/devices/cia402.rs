use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::code;

use super::axes::{self, Vendor, to};
use super::support::*;

pub const VENDOR: Vendor = Vendor {
    bench: |more| axes::bench::<Cia402Config>(base(), more),
    move_trigger: "01 06 00 00 00 3F",
    home_trigger: "01 06 00 00 00 1F",
};

pub fn base() -> Json {
    json!({
        "pulses_per_mm": 1000, "limits": [0, 400], "order": "cdab",
        "velocity_scale": 6, "acceleration_scale": 1000,
        "registers": {
            "controlword": 0, "statusword": 1, "mode": 2, "mode_display": 3,
            "target_position": 4, "actual_position": 6, "profile_velocity": 8,
            "profile_acceleration": 10, "profile_deceleration": 12, "error_code": 14,
            "homing_method": 15, "homing_speed": 16,
        },
    })
}

/// What was written to the controlword, without repeats.
fn controlwords(bench: &Bench) -> Vec<u16> {
    let mut frames = bench.sent();
    frames.retain(|frame| frame.starts_with(&hex("01 06 00 00")));
    frames.dedup();
    let word = |frame: &Vec<u8>| u16::from_be_bytes([frame[4], frame[5]]);
    frames.iter().map(word).collect()
}

#[test]
fn it_follows_the_profiles_sequences_and_clears_halt_only_to_start() {
    let mut bench = VENDOR.homed(&[]);
    bench.ok("move_to", &to(70.0));
    let enable = [0x106, 0x107, 0x10F];
    let clear_target = [0x13F, 0x10F];
    let (home, move_to) = ([0x01F, 0x10F], [0x03F, 0x00F]);
    let expected = [&enable[..], &clear_target, &home, &move_to].concat();
    assert_eq!(controlwords(&bench), expected);
    // 70000 pulses and 120 rpm, low word first.
    assert_eq!(bench.count("01 10 00 04 00 02 04 11 70 00 01"), 1);
    assert_eq!(bench.count("01 10 00 08 00 02 04 00 78 00 00"), 1);
}

/// How often the mode has been checked, and the speed and the ramp written.
fn set_ups(bench: &Bench) -> [usize; 3] {
    ["01 03 00 03", "01 10 00 08", "01 10 00 0A"].map(|frame| bench.count(frame))
}

#[test]
fn a_move_after_a_move_writes_only_what_differs() {
    let mut bench = VENDOR.homed(&[]);
    bench.ok("move_to", &to(10.0));
    let [modes, speeds, ramps] = set_ups(&bench);
    bench.wait(ms(2500));
    bench.ok("move_to", &to(20.0));
    assert_eq!(set_ups(&bench), [modes, speeds, ramps]);
    let began = bench.now();
    bench.ok("move_to", &[("position", 30.into()), ("speed", 2.into())]);
    assert!(bench.now() - began > ms(5000));
    assert_eq!(set_ups(&bench), [modes, speeds + 1, ramps]);
    let gently = [("position", 10.into()), ("acceleration", 5.into())];
    bench.ok("move_to", &gently);
    assert_eq!(set_ups(&bench), [modes, speeds + 2, ramps + 1]);
    assert_eq!(bench.truth("position"), 10.0);
}

#[test]
fn a_drive_that_may_have_forgotten_its_rates_is_given_them_again() {
    let troubles: [fn(&mut Bench); 5] = [
        |bench| bench.wait(ms(2100)),
        |bench| drop(bench.ok("home", &[])),
        |bench| bench.stop(),
        |bench| bench.freeze(ms(600)),
        |bench| {
            // Another master disables it and enables it again.
            bench.stranger(&hex("01 06 00 00 00 07 C8 08"));
            bench.until(|bench| !bench.says("enabled"));
            bench.stranger(&hex("01 06 00 00 00 0F C9 CE"));
        },
    ];
    for (index, trouble) in troubles.into_iter().enumerate() {
        let mut bench = VENDOR.homed(&[]);
        bench.ok("move_to", &to(10.0));
        trouble(&mut bench);
        bench.wait(ms(1000));
        let before = set_ups(&bench);
        bench.ok("move_to", &to(20.0));
        let after = set_ups(&bench);
        assert!((0..3).all(|it| after[it] > before[it]), "{index}");
    }
}

#[test]
fn it_works_in_every_byte_order_and_with_input_registers() {
    for order in ["abcd", "cdab", "badc", "dcba"] {
        let more = json!({"order": order, "input_registers": true, "homing_method": -2});
        let mut bench = (VENDOR.bench)(more);
        bench.up();
        bench.ok("enable", &[]);
        bench.ok("home", &[]);
        bench.ok("move_to", &to(70.0));
        assert_eq!(bench.truth("position"), 70.0);
        assert_eq!(
            (bench.count("01 03"), bench.count("01 06 00 0F FF FE")),
            (0, 1)
        );
    }
}

#[test]
fn a_target_stays_dead_on_a_drive_that_takes_no_set_point_while_halted() {
    let (mut bench, _) = VENDOR.moving(&["deaf_while_halted", "resumes_target"]);
    bench.stop();
    bench.ok("disable", &[]);
    bench.ok("enable", &[]);
    assert!(bench.truth("position") < 23.0);
    bench.stays("position");
    bench.ok("move_to", &to(5.0));
    assert_eq!(bench.truth("position"), 5.0);
}

#[test]
fn a_stopped_target_is_gone_even_for_another_master_that_clears_halt() {
    let (mut bench, _) = VENDOR.moving(&[]);
    bench.stop();
    bench.stranger(&hex("01 06 00 00 00 0F C9 CE"));
    bench.wait(ms(3000));
    assert!(bench.truth("position") < 23.0);
}

#[test]
fn safe_torque_off_fails_the_move_and_its_release_restarts_nothing() {
    let (mut bench, id) = VENDOR.moving(&["resumes_target"]);
    bench.set("sto", true);
    fails(
        bench.finish(id),
        code::DEVICE_FAULT,
        "switched its motor off",
    );
    fails(bench.run("enable", &[]), code::DEVICE_FAULT, "STO inputs");
    bench.set("sto", false);
    bench.stays("position");
    assert_eq!(bench.state(), "disabled");
}

#[test]
fn a_stop_never_enables_the_drive() {
    for delay in (0..150).step_by(2) {
        let mut bench = (VENDOR.bench)(json!({}));
        bench.up();
        bench.start("enable", &[]);
        bench.wait(ms(delay));
        let enabling = controlwords(&bench).contains(&0x10F);
        bench.stop();
        assert!(enabling || !bench.truly("enabled"), "{delay}");
        bench.ok("enable", &[]);
    }
}

#[test]
fn the_cell_file_can_word_a_vendors_alarm() {
    let alarms = json!([{"code": 0xFF01, "text": "brake resistor too hot"}]);
    let mut bench = (VENDOR.bench)(json!({"alarms": alarms}));
    bench.set("alarm", 0xFF01);
    bench.up();
    let cause = "0xff01: brake resistor too hot";
    fails(bench.run("enable", &[]), code::DEVICE_FAULT, cause);
}

#[test]
fn mistakes_in_the_register_map_are_all_named() {
    let mut registers = base()["registers"].clone();
    registers["controlword"] = 40001.into();
    registers["actual_position"] = 5.into();
    registers["homing_speed"] = 65535.into();
    registers["homing_method"] = Json::Null;
    let wrong = json!({"registers": registers, "homing_method": 17, "velocity_scale": 0});
    let found = mistakes(&config::<Cia402Config>(base(), wrong));
    for cause in [
        "registers.controlword: 40001 may be",
        "registers.actual_position: it overlaps `target_position`",
        "registers.homing_speed: it runs past",
        "homing_method: it has no register",
        "velocity_scale:",
    ] {
        assert!(found.contains(cause), "{found}");
    }
}
