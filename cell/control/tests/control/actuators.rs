//! Whatever is on goes off when it must, and comes on only when it is told to.

use uniflow_control::*;
use uniflow_drivers::LinkFault;

use crate::shop::*;

const DOOR: &str = "guards: { door: { open: io.door, then: hold } }\n";
const BELT: &str = "rules: { feed: { output: io.belt, follows: '!io.part' } }\n";
/// Doses for two seconds, with the level set first.
const DOSE: &str = "
cycle: s.t
sequences:
  s:
    tasks:
      t:
        steps:
          - set: { io.level: 7 }
          - set: { io.valve: true }
          - { name: dose, delay: 2s }
          - { name: count, count: good }
          - { delay: 1h }
      pump: { steps: [{ set: { io.lamp: true } }] }
";

fn dosing(sections: &str) -> Shop {
    let mut shop = Shop::unhomed(&format!("{sections}{DOSE}"));
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.advance(ms(500));
    assert!(shop.is_on("valve"));
    shop
}

fn unplug(shop: &mut Shop, meanwhile: impl FnOnce(&mut Shop)) {
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.advance(ms(200));
    meanwhile(shop);
    shop.rig().clear_faults("plc").unwrap();
    shop.advance(ms(3000));
}

fn good(shop: &Shop) -> u64 {
    shop.snapshot().counts.good
}

#[test]
fn every_halt_shuts_the_valve_and_the_part_still_gets_its_whole_dose() {
    let halts = [
        ("hold", "unhold"),
        ("suspend", "unsuspend"),
        ("hold_flow {flow: s}", "unhold_flow {flow: s}"),
    ];
    for (halt, go_on) in halts {
        let mut shop = dosing("");
        shop.tell(halt).unwrap();
        shop.advance(ms(30));
        assert!(!shop.is_on("valve"), "{halt}");
        shop.advance(ms(60_000));
        shop.tell(go_on).unwrap();
        let get = |cell: &VirtualCell, name| cell.rig().get("io", name).unwrap();
        assert!(shop.run_until(ms(100), |cell| get(cell, "level") == 7.into()));
        assert!(
            !shop.is_on("valve"),
            "they come back in the order they came on"
        );
        assert!(shop.run_until(ms(100), |cell| get(cell, "valve") == true.into()));
        assert!(shop.status("s").held, "and only then does the step go on");
        shop.advance(ms(1450));
        assert_eq!(good(&shop), 0);
        shop.advance(ms(100));
        assert_eq!((good(&shop), shop.alarms()), (1, vec![]));
    }
}

#[test]
fn a_breakpoint_parks_the_outputs_of_its_task_and_of_the_rules() {
    let mut shop = dosing(BELT);
    shop.tell("breakpoint {flow: s, step: count}").unwrap();
    shop.advance(ms(3000));
    assert_eq!(
        (shop.is_on("valve"), shop.is_on("belt"), good(&shop)),
        (false, false, 0)
    );
    shop.tell("continue {flow: s}").unwrap();
    assert!(shop.run_until(ms(1000), |cell| cell.signal("cell.good") == Some(1.into())));
    assert!(shop.is_on("valve") && shop.is_on("belt"));
}

#[test]
fn a_branch_that_runs_on_waits_while_its_output_is_parked_for_another() {
    let steps = "steps: [{ set: { io.valve: true } }, { all: [{ steps: [{ delay: 1s }, { count: good }] }, { run: x.move_to, args: { position: 300 } }] }]";
    let mut shop = Shop::new(&task(steps));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 10.0);
    shop.done("x.hold", "");
    shop.advance(ms(5000));
    assert_eq!((shop.is_on("valve"), good(&shop)), (false, 0));
    shop.done("x.resume", "");
    shop.ends(started, Outcome::Done, "");
    assert_eq!((shop.is_on("valve"), good(&shop)), (true, 1));
}

#[test]
fn a_suspend_leaves_what_the_start_switched_on_and_a_hold_does_not() {
    let mut shop = dosing("supervisor: { states: { starting: s.pump } }");
    shop.go("suspend", State::Suspended);
    assert_eq!((shop.is_on("lamp"), shop.is_on("valve")), (true, false));
    shop.go("hold", State::Held);
    assert!(!shop.is_on("lamp"));
    shop.go("unhold", State::Execute);
    assert!(shop.is_on("lamp") && shop.is_on("valve"));
}

#[test]
fn what_was_parked_stays_off_when_the_work_is_ended_instead() {
    let ends: [fn(&mut Shop); 3] = [
        |shop| shop.tell("stop").unwrap(),
        |shop| shop.tell("complete").unwrap(),
        |shop| drop(shop.handle().cancel_flow("s")),
    ];
    for (halt, end) in ["hold", "suspend"]
        .into_iter()
        .flat_map(|halt| ends.map(|end| (halt, end)))
    {
        let mut shop = dosing(BELT);
        shop.tell(halt).unwrap();
        shop.advance(ms(500));
        end(&mut shop);
        let belt_was_on = shop.is_on("belt");
        let is_on = |cell: &VirtualCell, name| cell.rig().get("io", name) == Some(true.into());
        let comes_on =
            |cell: &VirtualCell| is_on(cell, "valve") || (is_on(cell, "belt") && !belt_was_on);
        assert!(!shop.run_until(ms(3000), comes_on), "{halt}");
    }
}

#[test]
fn the_task_of_holding_may_switch_on_until_a_guard_opens() {
    let mut shop = dosing(&format!(
        "{DOOR}supervisor: {{ states: {{ holding: s.pump }} }}"
    ));
    shop.go("hold", State::Held);
    shop.advance(ms(1000));
    assert!(shop.is_on("lamp"));
    shop.input("door", true);
    shop.input("door", false);
    shop.go("unhold", State::Execute);
    assert!(!shop.is_on("lamp") && shop.is_on("valve"));
}

#[test]
fn a_hold_that_an_output_does_not_take_aborts_the_cell() {
    let mut shop = dosing("");
    shop.rig()
        .set_world(|_, devices| devices.set(0, "valve", true.into()).unwrap());
    shop.go("hold", State::Aborted);
    assert!(!shop.states().contains(&State::Held));
    assert!(shop.alarms().contains(&"io.valve:not_safe".into()));
}

#[test]
fn stopped_means_off_whoever_switched_it_on() {
    let mut shop = Shop::unhomed("");
    shop.done(
        "io.set",
        "{ valve: true, level: 3, clamp: true, light: true }",
    );
    shop.go("stop", State::Stopped);
    let outputs =
        ["valve", "level", "clamp", "light"].map(|name| shop.rig().get("io", name).unwrap());
    assert_eq!(outputs, [false.into(), 0.into(), true.into(), true.into()]);
}

#[test]
fn a_second_stop_skips_neither_the_task_of_stopping_nor_the_safe_values() {
    let file = DOSE.replace("      pump:", "        cleanup: [{ delay: 1s }]\n      off: { steps: [{ set: { io.clamp: false } }, { set: { io.level: 0 } }, { log: ran }] }\n      pump:");
    let mut shop = Shop::unhomed(&format!(
        "supervisor: {{ states: {{ stopping: s.off }} }}{file}"
    ));
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.advance(ms(500));
    shop.tell("step {flow: s}").unwrap();
    for _ in 0..200 {
        shop.tell("stop").unwrap();
        shop.advance(ms(2));
    }
    assert_eq!(
        (shop.logged(), shop.is_on("valve")),
        (vec!["ran".into()], false)
    );
    assert!(shop.states().contains(&State::Stopped));
    let events = shop.events.lock().unwrap();
    let is_skip = |event: &Event| matches!(&event.kind, EventKind::Note { message, .. } if message.contains("s.off.set: skipped"));
    assert!(events.iter().any(is_skip));
}

#[test]
fn a_clients_task_that_fails_leaves_nothing_on() {
    let mut shop = Shop::unhomed(&task(
        "steps: [{ set: { io.valve: true, io.clamp: true } }, { wait: io.part, timeout: 1s }]",
    ));
    shop.fails("s.t", "timeout");
    shop.advance(ms(30));
    assert_eq!((shop.is_on("valve"), shop.is_on("clamp")), (false, true));
}

#[test]
fn a_rules_actuator_runs_only_with_the_program_and_never_comes_on_by_itself() {
    let mut shop = Shop::unhomed(&format!(
        "{DOOR}estop: {{ pressed: io.estop }}\n{BELT}{DOSE}"
    ));
    let belt_after = |shop: &mut Shop, act: &dyn Fn(&mut Shop)| {
        act(shop);
        shop.advance(ms(1000));
        shop.is_on("belt")
    };
    for (line, runs) in [
        ("acknowledge", false),
        ("reset", false),
        ("start", true),
        ("suspend", true),
        ("unsuspend", true),
        ("door", false),
        ("unhold", true),
        ("estop", false),
        ("clear", false),
        ("reset", false),
        ("start", true),
        ("stop", false),
    ] {
        let act = |shop: &mut Shop| match line {
            "door" | "estop" => [true, false]
                .into_iter()
                .for_each(|on| shop.input(line, on)),
            _ => shop.tell(line).unwrap(),
        };
        assert_eq!(belt_after(&mut shop, &act), runs, "after {line}");
    }
}

#[test]
fn a_rule_that_lists_stopped_runs_through_a_stop_but_waits_for_a_command_after_a_guard() {
    let rule = "rules: { oil: { output: io.belt, follows: true, states: [stopped, idle] } }";
    let mut shop = Shop::unhomed(&format!("{DOOR}{rule}"));
    shop.advance(ms(500));
    assert!(!shop.is_on("belt"));
    shop.go("reset", State::Idle);
    shop.advance(ms(100));
    shop.tell("stop").unwrap();
    assert!(
        !shop.run_until(ms(1000), |cell| cell.rig().get("io", "belt")
            == Some(false.into()))
    );
    shop.input("door", true);
    shop.input("door", false);
    shop.go("stop", State::Stopped);
    assert!(!shop.is_on("belt"));
}

#[test]
fn an_interlock_that_switches_a_rules_actuator_off_fails_the_cycle_and_its_end_restarts_nothing() {
    let mut shop = dosing(&format!(
        "{BELT}interlocks: {{ shut: {{ require: '!io.door', for: io.belt }} }}"
    ));
    shop.input("door", true);
    shop.input("door", false);
    shop.go("clear", State::Stopped);
    shop.advance(ms(3000));
    assert_eq!((shop.is_on("belt"), good(&shop)), (false, 0));
}

#[test]
fn a_rules_actuator_does_not_come_on_because_its_link_is_back() {
    let mut shop =
        Shop::unhomed("rules: { r: { output: io.belt, follows: io.part, states: [idle] } }");
    shop.go("reset", State::Idle);
    unplug(&mut shop, |shop| shop.input("part", true));
    assert_eq!((shop.is_on("belt"), shop.state()), (false, State::Aborted));
}

#[test]
fn an_output_that_is_lost_fails_its_work_and_no_part_is_counted() {
    for time_away in [100, 2500] {
        let mut shop = dosing("");
        unplug(&mut shop, |shop| {
            shop.rig().set("io", "valve", false.into()).unwrap();
            shop.advance(ms(time_away));
        });
        assert_eq!((shop.state(), good(&shop)), (State::Aborted, 0));
        assert!(!shop.is_on("valve"));
    }
}

#[test]
fn an_output_that_outlasts_a_lost_link_is_not_lost() {
    let mut shop = dosing("");
    unplug(&mut shop, |_| {});
    assert_eq!((shop.state(), good(&shop)), (State::Execute, 1));
}

#[test]
fn a_part_is_not_counted_if_its_output_was_switched_off_while_it_was_stale() {
    let psu = "  psu:
    driver: serial_line
    bus: usb
    outputs:
      power: { on: OUTP ON, off: OUTP OFF, safe: false, read_back: { request: 'OUTP?', on: '1', off: '0' } }
";
    let steps = "steps: [{ set: { psu.power: true } }, { delay: 2s }, { set: { psu.power: false } }, { count: good }]";
    let file = format!(
        "buses: {{ usb: {{ serial: {{ port: /nonexistent/usb, baud: 115200 }} }} }}\ndevices:\n{psu}{}",
        task(steps)
    );
    let mut cell = VirtualCell::simple(plan_in(&registry(), &file));
    let run = cell.start("s.t", "").unwrap();
    cell.advance(ms(500));
    cell.rig().set("psu", "power_cycle", true.into()).unwrap();
    let ended = cell.wait(run.ended).unwrap();
    assert_eq!(
        (ended.outcome, cell.snapshot().counts.good),
        (Outcome::Failed, 0)
    );
    assert!(ended.message.contains("stale while it was on"), "{ended:?}");
}

#[test]
fn a_write_that_is_acknowledged_and_not_applied_fails_and_changes_no_variable() {
    let steps = "steps: [{ set: { io.valve: true, vars.n: vars.n + 1 }, retry: 2 }]";
    let mut shop = Shop::unhomed(&format!("variables: {{ n: 0 }}\n{}", task(steps)));
    shop.rig().inject("io", LinkFault::Exception(4), 1).unwrap();
    shop.done("s.t", "");
    assert_eq!(shop.signal("vars.n"), Some(1.into()));
    shop.done("io.set", "valve: false");
    shop.rig()
        .set_world(|_, devices| devices.set(0, "valve", false.into()).unwrap());
    shop.fails("s.t", "output_lost");
    assert_eq!(shop.signal("vars.n"), Some(1.into()));
}

#[test]
fn a_set_that_waits_for_its_output_loses_no_change_of_a_parallel_branch() {
    let steps = "steps: [{ all: [{ set: { io.valve: true, vars.n: vars.n + 1, vars.was: io.valve } }, { set: { vars.n: vars.n + 10 } }] }]";
    let mut shop = Shop::unhomed(&format!(
        "variables: {{ n: 0, was: true }}\n{}",
        task(steps)
    ));
    shop.done("s.t", "");
    assert_eq!(
        [shop.signal("vars.n"), shop.signal("vars.was")],
        [Some(11.into()), Some(false.into())]
    );
}

#[test]
fn an_output_that_comes_on_in_an_aborted_cell_is_an_alarm_and_is_made_safe() {
    let mut shop = Shop::unhomed("");
    shop.go("abort", State::Aborted);
    unplug(&mut shop, |shop| shop.input("valve", true));
    assert!(!shop.is_on("valve") && shop.alarms().contains(&"io.valve:not_safe".into()));
}

#[test]
fn a_device_with_nothing_to_make_safe_leaves_nothing_unconfirmed() {
    let line = "  line: { driver: modbus_io, bus: plc, unit: 2, signals: { state: { holding_register: 0, safe: keep } } }";
    let mut shop = Shop::unhomed(line);
    shop.rig()
        .inject("line", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.advance(ms(2000));
    shop.go("abort", State::Aborted);
    assert!(!shop.alarms().contains(&"line:stop_unconfirmed".into()));
}

#[test]
fn an_event_that_is_posted_to_a_halted_task_starts_nothing() {
    let steps =
        "steps: [{ name: pedal, event: go, timeout: never }, { count: good }, { delay: 1h }]";
    for (halt, go_on) in [
        ("hold", "unhold"),
        ("hold_flow {flow: s}", "unhold_flow {flow: s}"),
    ] {
        let mut shop = Shop::unhomed(&format!(
            "cycle: s.t\nrules: {{ p: {{ when: io.button, post: go }} }}\n{}",
            task(steps)
        ));
        shop.go("reset", State::Idle);
        shop.go("start", State::Execute);
        let press = |shop: &mut Shop| {
            [true, false]
                .into_iter()
                .for_each(|on| shop.input("button", on))
        };
        shop.tell(halt).unwrap();
        press(&mut shop);
        shop.tell(go_on).unwrap();
        shop.advance(ms(1000));
        assert_eq!(good(&shop), 0);
        press(&mut shop);
        assert_eq!(good(&shop), 1);
    }
}

#[test]
fn a_stop_button_is_obeyed_as_it_is_found_and_refuses_starts_while_it_stands() {
    let button = "rules: { halt: { when: io.button, command: stop } }\n";
    let mut shop = Shop::found(&format!("{button}{DOSE}"), |rig| {
        rig.set("io", "button", true.into()).unwrap()
    });
    shop.advance(ms(1000));
    expect_refusal(shop.tell("reset"), "wrong_state", "`halt` still stands");
    shop.refused(
        "io.set",
        "valve: true",
        "wrong_state",
        "`halt` still stands",
    );
    shop.refused("x.enable", "", "wrong_state", "`halt` still stands");
    shop.input("button", false);
    shop.go("reset", State::Idle);
    unplug(&mut shop, |shop| shop.input("button", true));
    assert_eq!(shop.state(), State::Stopped);
}

#[test]
fn a_line_plcs_stop_abort_and_hold_are_obeyed_after_a_lost_link_and_its_start_is_not() {
    for (number, state) in [
        (3, State::Stopped),
        (8, State::Aborted),
        (4, State::Held),
        (10, State::Execute),
    ] {
        let mut shop = dosing("supervisor: { plc: { command: io.order } }");
        unplug(&mut shop, |shop| shop.input("order", number));
        assert_eq!(shop.state(), state);
        let go_on = ["reset", "clear", "unhold"].map(|command| shop.tell(command).is_ok());
        assert_eq!(go_on, [false; 3]);
    }
}

#[test]
fn the_results_of_a_step_that_was_not_reached_are_not_those_of_the_last_pass() {
    for shape in [
        "{ steps: [{ run: may_fail }, { run: read, into: r }], catch: [] }",
        "{ steps: [{ run: may_wait }, { run: read, into: r }], timeout: 100ms, on_timeout: [] }",
        "{ any: [{ steps: [{ run: may_wait }, { run: read, into: r }] }, { delay: 100ms }] }",
    ] {
        let mut shop = Shop::unhomed(&format!(
            "variables: {{ n: 0 }}
sequences:
  s:
    tasks:
      may_fail: {{ steps: [{{ if: vars.n == 2, then: [{{ fail: no }}] }}] }}
      may_wait: {{ steps: [{{ if: vars.n == 2, then: [{{ delay: 1s }}] }}] }}
      read: {{ results: {{ n: int }}, steps: [{{ return: {{ n: vars.n }} }}] }}
      t: {{ steps: [{{ repeat: 2, steps: [{{ set: {{ vars.n: vars.n + 1 }} }}, {shape}, {{ if: r.n > 0, then: [{{ count: good }}] }}] }}] }}"
        ));
        shop.fails("s.t", "stale");
        assert_eq!(good(&shop), 1, "{shape}");
    }
}

#[test]
fn check_names_the_line_to_add_where_a_file_would_lose_something() {
    let rule = |follows: &str| {
        format!(
            "estop: {{ pressed: io.estop }}\nrules: {{ r: {{ output: io.belt, {follows} }} }}{DOSE}"
        )
    };
    let indicator = Some("add `indicator: true`");
    let clamped = "interlocks: { held: { require: io.valve, for: x.move_to } }";
    let psu = "  psu: { driver: serial_line, bus: usb, tasks: { off: { request: OUTP OFF } } }\n";
    let cleanup = task("steps: []\ncleanup: [{ run: psu.off }]");
    for (sections, help) in [
        (rule("follows: cell.aborted"), indicator),
        (rule("follows: '!cell.execute'"), indicator),
        (rule("follows: cell.execute || cell.idle"), indicator),
        (rule("follows: cell.state == 9"), indicator),
        (rule("follows: cell.alarm"), indicator),
        (rule("follows: io.estop"), indicator),
        (rule("blinks: io.part"), indicator),
        (rule("follows: io.part, states: [aborted]"), indicator),
        (BELT.into(), Some("add `states: [")),
        (
            format!("supervisor: {{ states: {{ stopping: s.pump }} }}{DOSE}"),
            indicator,
        ),
        (clamped.into(), Some("add `on_hold: keep` to `io.valve`")),
        (format!("{psu}{cleanup}"), Some("add `stops: true`")),
        (
            format!("{}{cleanup}", psu.replace("OFF }", "OFF, stops: true }")),
            None,
        ),
        (clamped.replace("io.valve", "io.clamp"), None),
        (rule("follows: cell.idle, states: [idle]"), None),
        (
            rule("follows: io.part && !cell.held && !io.estop && !cell.alarm"),
            None,
        ),
        (rule("follows: cell.execute || cell.completing"), None),
    ] {
        let devices = DEVICES.replace(
            "devices:",
            "  usb: { serial: { port: /nonexistent/usb, baud: 9600 } }\ndevices:",
        );
        let source = uniflow_file::Source::new("shop.yaml", format!("{devices}{sections}"));
        match (
            registry()
                .check(&source)
                .map_err(|report| report.to_string()),
            help,
        ) {
            (Ok(_), None) => {}
            (Err(report), Some(help)) if report.contains(help) && report.contains("1 problem") => {}
            (checked, _) => panic!("{sections}\n{checked:?}"),
        }
    }
}

#[test]
fn a_group_does_not_lift_for_a_move_that_an_interlock_forbids() {
    let group = "groups: { arm: { axes: { x: x, z: y }, clearance: { z: 20 } } }";
    let far = "pose: { x: 50, z: 0 }";
    let mut shop = Shop::new(&format!(
        "{group}\ninterlocks: {{ shut: {{ require: io.part, for: x.move_to, except: x.home }} }}"
    ));
    shop.refused("arm.move_to", far, "interlock", "`shut`");
    assert_eq!(shop.rests("y"), 0.0);
    let up = "interlocks: { up: { require: y.position > 19, for: x.move_to, except: x.home } }";
    Shop::new(&format!("{group}\n{up}")).done("arm.move_to", far);
}

#[test]
fn an_axis_that_is_found_moving_is_stopped_with_an_alarm() {
    let mut first = Shop::new("");
    first.start("x.move_to", "position: 400").unwrap();
    first.pass("x", 10.0);
    let (plan, rig) = (first.handle().plan().clone(), first.rig().clone());
    drop(first);
    let mut second = VirtualCell::new(plan, rig.clone(), Options::default());
    second.advance(ms(1000));
    assert_eq!(rig.get("x", "moving"), Some(false.into()));
    assert!(
        second
            .snapshot()
            .alarms
            .iter()
            .any(|alarm| (&*alarm.source, &*alarm.code) == ("x", "not_safe"))
    );
}

#[test]
fn a_rule_is_refused_where_its_actuator_could_not_go_off_or_would_be_missed() {
    let cases = [
        (
            "{ output: io.clamp, follows: cell.execute }",
            "`safe: keep`",
        ),
        (
            "{ output: io.belt, follows: '!io.estop' }",
            "for `setup` too",
        ),
    ];
    for (rule, cause) in cases {
        let file = format!(
            "{DEVICES}estop: {{ pressed: io.estop }}\nsetup: s.pump\nrules: {{ it: {rule} }}{DOSE}"
        );
        let report = registry()
            .check(&uniflow_file::Source::new("shop.yaml", &file))
            .expect_err(rule);
        assert!(report.to_string().contains(cause), "{report}");
    }
}

#[test]
fn no_rule_switches_on_while_a_stop_button_is_pressed_or_when_it_is_let_go() {
    let mut shop = Shop::unhomed(
        "rules:
  jog: { output: io.belt, follows: io.part, states: [stopped, idle] }
  halt: { when: io.button, command: stop }",
    );
    shop.go("reset", State::Idle);
    shop.input("button", true);
    shop.input("part", true);
    assert!(!shop.is_on("belt"));
    shop.input("button", false);
    assert!(!shop.is_on("belt"));
    shop.go("reset", State::Idle);
    shop.advance(ms(50));
    assert!(shop.is_on("belt"));
}

#[test]
fn nothing_starts_while_a_hold_button_is_pressed_or_cannot_be_read() {
    let mut shop = Shop::unhomed("rules: { halt: { when: io.button, command: hold } }");
    shop.input("button", true);
    expect_refusal(shop.tell("reset"), "wrong_state", "`halt`");
    shop.input("button", false);
    unplug(&mut shop, |shop| {
        shop.refused("x.enable", "", "wrong_state", "`halt`")
    });
    shop.done("x.enable", "");
}

#[test]
fn an_output_that_clears_itself_is_made_safe_if_it_is_found_on() {
    let file = DEVICES.replace("belt: { coil: 4,", "belt: { coil: 4, self_clearing: true,");
    let plan = plan_in(&registry(), &file);
    let rig = uniflow_drivers::Rig::new(&plan.wiring);
    rig.set("io", "belt", true.into()).unwrap();
    let mut cell = VirtualCell::new(plan, rig, Options::default());
    cell.advance(ms(200));
    assert_eq!(cell.rig().get("io", "belt"), Some(false.into()));
}
