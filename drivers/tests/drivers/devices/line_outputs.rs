//! A line device as an actuator, and through a hold.

use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::code;

use super::support::*;
use crate::links::support::{bus, wiring};

/// A supply whose outputs have these further keys.
fn supply(power: Json, volts: Json) -> SerialLineConfig {
    let with = |mut base: Json, more: Json| {
        base.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        base
    };
    let settings = json!({
        "outputs": {
            "power": with(json!({"on": "OUTP ON", "off": "OUTP OFF", "safe": false}), power),
            "volts": with(json!({"request": "VOLT {v:float}", "safe": 0, "range": [0, 30]}), volts),
        },
        "tasks": {
            "measure": {"request": "MEAS?", "reply": "{amps:float}", "timeout": "1min"},
            "read": {"request": "LON", "reply": "{code}", "timeout": "2s"},
            "listen": {"reply": "{heard}", "timeout": "2s"},
            "end": {"request": "LOFF", "stops": true},
            "bypass": {"request": "OUTP ON"},
        },
    });
    config(settings, json!({}))
}

fn plain() -> SerialLineConfig {
    supply(json!({}), json!({}))
}

fn acknowledging() -> SerialLineConfig {
    let answers = json!({"reply": "OK", "errors": ["ERR"]});
    supply(answers.clone(), answers)
}

fn reading_back() -> SerialLineConfig {
    supply(
        json!({"read_back": {"request": "OUTP?", "on": "1", "off": "0"}}),
        json!({"read_back": {"request": "VOLT?", "reply": "{v:float}"}}),
    )
}

fn up(config: SerialLineConfig) -> Bench {
    let mut bench = Bench::new(config);
    bench.up();
    bench
}

fn times_sent(bench: &Bench, line: &str) -> usize {
    String::from_utf8(bench.sent().concat())
        .unwrap()
        .lines()
        .filter(|sent| *sent == line)
        .count()
}

/// Starts a task whose answer takes this many seconds.
fn start_slow(bench: &mut Bench, task: &str, seconds: f64) -> CommandId {
    // This ends just after a scan, so the next request is the task's.
    bench.write("volts", 1).unwrap();
    bench.set("delay", seconds);
    let id = bench.start(task, &[]);
    bench.until(|bench| bench.reports().contains(&Report::Started(id)));
    bench.set("delay", 0.02);
    id
}

#[test]
fn outputs_are_set_shown_and_made_safe() {
    for config in [plain(), acknowledging(), reading_back()] {
        let mut bench = up(config);
        bench.write("volts", 12.5).unwrap();
        bench.write("power", true).unwrap();
        assert!(bench.says("power") && bench.truly("power"));
        assert_eq!((bench.reads("volts"), bench.truth("volts")), (12.5, 12.5));
        assert!(bench.write("volts", 31).is_err());
        bench.command(Command::Safe).unwrap();
        assert!(!bench.says("power") && !bench.truly("power"));
        assert_eq!((bench.reads("volts"), bench.truth("volts")), (0.0, 0.0));
    }
}

#[test]
fn an_output_that_cannot_be_read_is_made_safe_on_every_connection() {
    let mut bench = Bench::new(supply(json!({}), json!({"safe": "keep"})));
    for _ in 0..2 {
        bench.set("power", true);
        bench.clear_faults();
        bench.up();
        assert!(!bench.says("power") && !bench.truly("power"));
        assert_eq!(bench.signal("volts"), None);
        bench.write("volts", 5).unwrap();
        bench.inject(LinkFault::Unplugged);
        bench.until(|bench| bench.signal("power").is_none());
    }
}

#[test]
fn an_output_that_can_be_read_is_found_as_it_is() {
    let mut bench = Bench::new(reading_back());
    bench.set("power", true);
    bench.up();
    assert!(bench.says("power"));
    bench.set("power", false);
    bench.until(|bench| bench.signal("power") == Some(false.into()));
    assert_eq!(times_sent(&bench, "OUTP OFF"), 0);
}

#[test]
fn a_probe_sends_no_safe_value() {
    let port =
        bus(json!({"serial": {"port": "/nonexistent/tty", "baud": 115200}, "timeout": "20s"}));
    let config = supply(
        json!({}),
        json!({"read_back": {"request": "VOLT?", "reply": "{v:float}"}}),
    );
    let wiring = wiring(port, vec![DeviceSpec::new("psu", 0, config)]);
    let rig = Rig::new(&wiring);
    rig.set("psu", "power", true.into()).unwrap();
    let served = rig.serve(&wiring, |_| true).unwrap();
    assert!(probe(served.wiring(), &[]).unwrap().all_reachable());
    assert_eq!(rig.get("psu", "power"), Some(true.into()));
}

#[test]
fn a_safe_value_goes_out_at_once_while_a_task_waits_for_its_reply() {
    for config in [plain(), reading_back()] {
        let mut bench = up(config);
        bench.write("power", true).unwrap();
        bench.set("amps", 1.5);
        let task = start_slow(&mut bench, "measure", 50.0);
        bench.wait(ms(5000));
        assert!(bench.truly("power"));
        let (began, outputs) = (bench.now(), vec![bench.index("power")]);
        bench
            .command(|id| Command::MakeSafe { id, outputs })
            .unwrap();
        assert!(!bench.truly("power") && !bench.says("power") && bench.now() < began + ms(5));
        assert_eq!(bench.finish(task).unwrap()["amps"], 1.5.into());
    }
}

#[test]
fn an_output_that_a_long_task_leaves_unread_is_stale_until_the_task_ends() {
    let mut bench = up(reading_back());
    bench.write("power", true).unwrap();
    let id = start_slow(&mut bench, "measure", 3.0);
    assert_eq!(bench.signal("power"), Some(true.into()));
    bench.wait(ms(1200));
    assert_eq!(bench.signal("power"), None);
    bench.until(|bench| bench.outcome(id).is_some());
    assert_eq!(bench.signal("power"), Some(true.into()));
}

#[test]
fn an_acknowledgement_or_an_echo_is_not_the_answer_of_a_task_that_waits() {
    for (config, echoes) in [(acknowledging(), false), (plain(), true)] {
        let mut bench = up(config);
        if echoes {
            bench.inject(LinkFault::Echo);
        }
        let task = bench.start("listen", &[]);
        bench.wait(ms(100));
        bench
            .command(|id| Command::MakeSafe {
                id,
                outputs: vec![0, 1],
            })
            .unwrap();
        bench.wait(ms(100));
        bench.set("heard", "A17");
        assert_eq!(bench.finish(task).unwrap()["heard"], "A17".into());
    }
}

#[test]
fn a_line_that_could_answer_either_of_two_requests_is_no_result() {
    let mut bench = up(supply(json!({"reply": "{state:int}"}), json!({})));
    bench.set("stall", true);
    let task = bench.start("measure", &[]);
    bench.wait(ms(100));
    bench.set("stall", false);
    bench
        .command(|id| Command::MakeSafe {
            id,
            outputs: vec![0],
        })
        .unwrap();
    fails(
        bench.finish(task),
        code::DEVICE_FAULT,
        "may have answered a later request",
    );
}

#[test]
fn a_safe_value_stays_pending_until_it_is_acknowledged() {
    for fault in ["stall", "alarm"] {
        let mut bench = up(acknowledging());
        bench.write("power", true).unwrap();
        bench.set(fault, true);
        bench.send(Command::Safe(99));
        bench.wait(ms(10_000));
        assert_eq!((bench.outcome(99), bench.signal("power")), (None, None));
        bench.set(fault, false);
        bench.wait(ms(6000));
        assert!(
            bench.outcome(99).is_some() && !bench.truly("power"),
            "{fault}"
        );
    }
}

#[test]
fn a_write_that_gets_no_acknowledgement_is_sent_once_and_leaves_the_output_unknown() {
    let mut bench = up(acknowledging());
    bench.inject(LinkFault::Lost);
    fails(
        bench.write("power", true),
        code::TIMEOUT,
        "\"OUTP ON\" was sent",
    );
    assert_eq!(
        (bench.signal("power"), times_sent(&bench, "OUTP ON")),
        (None, 1)
    );
}

#[test]
fn a_task_that_sends_an_outputs_line_shows_in_its_signal() {
    let mut bench = up(plain());
    bench.ok("bypass", &[]);
    assert!(bench.says("power"));
}

#[test]
fn a_task_that_stops_does_not_wait_for_the_answer_of_the_one_that_it_ends() {
    let mut bench = up(plain());
    let task = start_slow(&mut bench, "measure", 50.0);
    let began = bench.now();
    bench.ok("end", &[]);
    assert!(times_sent(&bench, "LOFF") == 1 && bench.now() < began + ms(5));
    fails(bench.finish(task), code::STOPPED, "`end` overtook it");
}

#[test]
fn a_listener_ignores_what_comes_in_a_hold_and_then_has_its_whole_time() {
    let mut bench = up(plain());
    let task = bench.start("listen", &[]);
    bench.wait(ms(1900));
    bench.hold();
    bench.set("heard", "IN THE HOLD");
    bench.wait(ms(100_000));
    bench.resume();
    bench.wait(ms(1900));
    bench.set("heard", "A17");
    assert_eq!(bench.finish(task).unwrap()["heard"], "A17".into());
}

#[test]
fn a_requests_time_stands_still_in_a_hold_and_outputs_are_restored_beside_it() {
    for is_answered in [true, false] {
        let mut bench = up(reading_back());
        bench.set("code", "");
        let task = bench.start("read", &[]);
        bench.wait(ms(1000));
        bench.hold();
        bench.wait(ms(100_000));
        bench.write("power", true).unwrap();
        assert!(bench.says("power") && bench.now() < ms(101_300));
        bench.resume();
        bench.wait(ms(900));
        assert_eq!(bench.outcome(task), None);
        if is_answered {
            bench.noise(b"A17\r\n");
        }
        bench.wait(ms(200));
        assert_eq!(bench.outcome(task).map(Result::is_ok), Some(is_answered));
        assert_eq!(times_sent(&bench, "LON"), 1);
    }
}

#[test]
fn a_request_that_is_still_waiting_for_the_line_is_not_sent_in_a_hold() {
    let mut bench = up(plain());
    start_slow(&mut bench, "measure", 5.0);
    bench.stop();
    let task = bench.start("read", &[]);
    bench.wait(ms(100));
    bench.hold();
    bench.wait(ms(10_000));
    assert_eq!(times_sent(&bench, "LON"), 0);
    bench.resume();
    bench.finish(task).unwrap();
}

#[test]
fn a_device_that_is_asked_who_it_is_is_down_while_it_is_silent_or_another() {
    let settings = json!({
        "identify": {"request": "*IDN?", "reply": "ACME,{_}"},
        "outputs": {"power": {"on": "OUTP ON", "off": "OUTP OFF", "safe": false}},
    });
    let mut bench = up(config(settings, json!({})));
    bench.set("stall", true);
    bench.until(|bench| matches!(bench.health(), Health::Down(_)));
    bench.until(|bench| bench.signal("power").is_none());
    for _ in 0..200 {
        bench.noise(b"OTHER,1\r\n");
        bench.wait(ms(100));
    }
    assert!(matches!(bench.health(), Health::Down(fault) if fault.message.contains("OTHER,1")));
    assert_eq!(times_sent(&bench, "OUTP OFF"), 1);
    bench.set("stall", false);
    bench.up();
}

#[test]
fn mistakes_in_outputs_are_all_named() {
    let wrong = json!({
        "signals": {"reply": "{taken:int}"},
        "outputs": {
            "taken": {"on": "A", "off": "B", "safe": false},
            "half": {"on": "A", "safe": false},
            "same": {"on": "A", "off": "A", "safe": false},
            "two": {"request": "{a:int},{b:int}", "safe": 0},
            "far": {"request": "V {v:float}", "safe": 40, "range": [0, 30]},
            "text": {"request": "D {t}", "safe": "a;b"},
            "lamp": {"on": "A", "off": "B", "safe": 0, "indicator": true, "on_hold": "keep"},
            "odd": {"on": "A", "off": "B", "safe": false, "read_back": {"request": "?", "reply": "{n:int}"}},
        },
        "tasks": {"set": {"request": "S"}, "idle": {"reply": "X", "stops": true}},
    });
    let found = mistakes(&config::<SerialLineConfig>(json!({}), wrong));
    for place in [
        "outputs.taken:",
        "outputs.half:",
        "outputs.same:",
        "outputs.two:",
        "outputs.far.safe:",
        "outputs.text.safe:",
        "outputs.lamp.safe:",
        "outputs.lamp.on_hold:",
        "outputs.odd.read_back:",
        "tasks.set:",
        "tasks.idle.stops:",
    ] {
        assert!(found.contains(place), "{place} {found}");
    }
}

#[test]
fn a_device_that_acknowledges_no_safe_value_is_down() {
    let mut bench = up(acknowledging());
    bench.set("stall", true);
    bench.send(Command::Safe(99));
    bench.wait(ms(6000));
    assert!(matches!(bench.health(), Health::Down(_)));
}

#[test]
fn a_write_is_not_refused_for_a_safe_value_that_was_lost_before_it() {
    let mut bench = up(acknowledging());
    bench.inject(LinkFault::Unheard);
    bench.send(Command::Safe(99));
    bench.wait(ms(500));
    bench.write("volts", 12).unwrap();
    assert!(bench.outcome(99).is_some() && bench.truth("volts") == 12.0);
}
