use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::code;

use super::support::*;

fn scale() -> Json {
    json!({
        "signals": {"request": "SI", "reply": "S {_} {weight:float} g"},
        "tasks": {
            "weigh": {
                "request": "S", "reply": "S S {stable:float} g", "errors": ["S I"], "timeout": "3s",
            },
            "preset": {"request": "TA {tare:float} g", "reply": "TA A {tare:float} g"},
            "show": {"request": "D {text}"},
        },
    })
}

fn reader() -> Json {
    json!({
        "terminator": "\r",
        "tasks": {
            "read": {"request": "LON", "reply": "{code}", "errors": ["NoRead"], "timeout": "2s"},
            "listen": {"reply": "{code}", "timeout": "2s"},
        },
    })
}

fn up(base: Json, more: Json) -> Bench {
    let mut bench = Bench::new(config::<SerialLineConfig>(base, more));
    bench.up();
    bench
}

#[test]
fn a_polled_scale_gives_signals_and_typed_results() {
    let mut bench = up(scale(), json!({}));
    bench.set("weight", -12.5);
    bench.set("stable", 99.25);
    bench.wait(ms(200));
    assert_eq!(bench.reads("weight"), -12.5);
    // The task's answer fits the poll's pattern too, and neither is taken for the other.
    for delay in (0..110).step_by(5) {
        bench.wait(ms(delay));
        assert_eq!(bench.ok("weigh", &[])["stable"], 99.25.into());
        assert_eq!(bench.reads("weight"), -12.5);
    }
    assert_eq!(
        bench.ok("preset", &[("tare", 2.5.into())])["tare"],
        2.5.into()
    );
    assert!(bench.sent().contains(&b"TA 2.5 g\r\n".to_vec()));
}

#[test]
fn the_signals_are_newer_than_a_task_that_has_ended() {
    let mut bench = up(scale(), json!({}));
    for weight in [300.0, 0.0, 5.0] {
        bench.set("weight", weight);
        bench.ok("preset", &[("tare", 2.5.into())]);
        assert_eq!(bench.reads("weight"), weight);
    }
}

#[test]
fn a_task_that_is_done_stays_so_if_the_device_then_falls_silent() {
    let mut bench = up(scale(), json!({}));
    bench.wait(ms(30));
    bench.set("stall", true);
    bench.ok("show", &[("text", "hi".into())]);
    assert_eq!(bench.signal("weight"), None);
}

#[test]
fn a_scale_that_falls_silent_goes_stale_then_down_and_comes_back() {
    for more in [json!({}), json!({"signals": {"reply": "{weight:float} g"}})] {
        let mut bench = up(scale(), more);
        bench.set("weight", 7);
        bench.wait(ms(400));
        assert_eq!(bench.reads("weight"), 7.0);
        bench.set("stall", true);
        bench.wait(ms(1300));
        assert_eq!(bench.signal("weight"), None);
        bench.until(|bench| matches!(bench.health(), Health::Down(_)));
        bench.set("stall", false);
        bench.until(|bench| bench.signal("weight") == Some(7.0.into()));
    }
}

#[test]
fn a_line_with_no_value_makes_the_signal_stale_at_once() {
    let mut bench = up(scale(), json!({}));
    bench.set("stall", true);
    bench.wait(ms(300));
    bench.noise(b"S +\r\n");
    bench.wait(ms(1));
    assert_eq!(
        (bench.signal("weight"), bench.health()),
        (None, &Health::Up)
    );
}

#[test]
fn the_tail_of_a_line_that_began_before_the_port_opened_is_no_value() {
    let streams = json!({"signals": {"reply": "{weight:float} g"}});
    let mut bench = Bench::new(config::<SerialLineConfig>(json!({}), streams));
    bench.set("stall", true);
    bench.wait(ms(90));
    bench.noise(b"23");
    bench.wait(ms(20));
    bench.noise(b".4 g\r\n");
    bench.wait(ms(20));
    assert_eq!(bench.signal("weight"), None);
    bench.noise(b"123.4 g\r\n");
    bench.wait(ms(20));
    assert_eq!(bench.reads("weight"), 123.4);
}

#[test]
fn a_line_from_before_its_trigger_is_not_its_answer() {
    let mut bench = up(reader(), json!({}));
    bench.set("code", "NEW");
    bench.wait(ms(100));
    bench.noise(b"OLD\rHALF");
    bench.wait(ms(10));
    let id = bench.start("read", &[]);
    bench.wait(ms(5));
    bench.noise(b"-OLD\r");
    assert_eq!(bench.finish(id).unwrap()["code"], "NEW".into());
}

#[test]
fn the_late_answer_to_a_request_that_was_given_up_is_not_the_next_ones() {
    for cancelled in [true, false] {
        let mut bench = up(reader(), json!({}));
        bench.set("code", "FIRST");
        bench.wait(ms(100));
        bench.set("delay", 2.5);
        let first = bench.start("read", &[]);
        if cancelled {
            bench.wait(ms(10));
            bench.stop();
        }
        assert!(bench.finish(first).is_err());
        bench.set("delay", 0.6);
        bench.set("stall", true);
        bench.set("code", "SECOND");
        bench.set("stall", false);
        assert_eq!(bench.ok("read", &[])["code"], "SECOND".into());
    }
}

#[test]
fn a_reader_that_sends_unasked_answers_only_a_task_that_listens_already() {
    let mut bench = up(reader(), json!({}));
    bench.set("code", "MISSED");
    bench.wait(ms(100));
    let id = bench.start("listen", &[]);
    bench.wait(ms(500));
    bench.set("code", "0042 é");
    assert_eq!(bench.finish(id).unwrap()["code"], "0042 é".into());
    assert!(bench.sent().is_empty());
}

#[test]
fn no_read_silence_and_a_stranger_each_fail_with_their_cause() {
    let mut bench = up(reader(), json!({}));
    bench.set("code", "");
    fails(bench.run("read", &[]), code::DEVICE_FAULT, "\"NoRead\"");
    bench.set("stall", true);
    fails(
        bench.run("read", &[]),
        code::TIMEOUT,
        "no line came within 2s",
    );
    let id = bench.start("listen", &[]);
    bench.wait(ms(1500));
    bench.noise(b"caf\xE9\r");
    fails(bench.finish(id), code::TIMEOUT, "the last was");
}

#[test]
fn an_echo_and_a_longer_line_end_are_not_part_of_the_answer() {
    let mut bench = up(reader(), json!({}));
    bench.set("stall", true);
    bench.inject(LinkFault::Echo);
    for _ in 0..2 {
        let id = bench.start("read", &[]);
        bench.wait(ms(50));
        bench.noise(b"A1\r\n");
        assert_eq!(bench.finish(id).unwrap()["code"], "A1".into());
    }
}

#[test]
fn an_argument_cannot_add_a_command() {
    let mut bench = up(scale(), json!({"signals": null, "allow": "/"}));
    for text in [
        "a\r\nZ",
        "a\rZ",
        "a;Z",
        "a\u{1b}Z",
        "a\"Z",
        "a\u{85}Z",
        &"a".repeat(2000),
    ] {
        fails(
            bench.run("show", &[("text", text.into())]),
            code::BAD_ARGUMENT,
            "",
        );
    }
    assert!(bench.sent().is_empty());
    bench.ok("show", &[("text", "lot 12/3-a".into())]);
    assert_eq!(bench.sent().concat(), b"D lot 12/3-a\r\n");
}

#[test]
fn it_works_again_after_endless_bytes() {
    let mut bench = up(scale(), json!({}));
    for _ in 0..200 {
        bench.noise(&[b'9'; 4000]);
        bench.wait(ms(1));
    }
    bench.set("weight", 3);
    bench.until(|bench| bench.signal("weight") == Some(3.0.into()));
}

#[test]
fn mistakes_in_the_settings_are_all_named() {
    let wrong = json!({
        "terminator": "\\r\\n",
        "allow": "\t",
        "signals": {"request": "Q {n:int}", "reply": "{w:real}"},
        "tasks": {"stop": {"request": "A\rB"}, "empty": {}, "any": {"request": "{_}"}},
    });
    let found = mistakes(&config::<SerialLineConfig>(json!({}), wrong));
    for cause in [
        "terminator: `\\r\\n` is taken letter by letter",
        "allow:",
        "signals.request: a scan has no arguments",
        "signals.reply: \"real\" is not a type",
        "tasks.stop: \"stop\" cannot name",
        "tasks.stop.request: it holds the end of a line",
        "tasks.empty: it has no `reply`",
        "tasks.any.request:",
    ] {
        assert!(found.contains(cause), "{cause}: {found}");
    }
}

#[test]
fn a_stray_line_does_not_make_a_polls_answer_pass_for_the_next_tasks() {
    let more = json!({
        "signals": {"request": "SI", "reply": "{weight:float} g"},
        "tasks": {"weigh": {"request": "S", "reply": "{stable:float} g"}},
    });
    let mut bench = up(scale(), more);
    bench.set("weight", 1);
    bench.set("stable", 2);
    bench.set("delay", 0.08);
    bench.wait(ms(500));
    let sent = bench.sent().len();
    bench.until(|bench| bench.sent().len() > sent);
    bench.noise(b"LOW BATTERY\r\n");
    assert_eq!(bench.ok("weigh", &[])["stable"], 2.0.into());
}

#[test]
fn a_request_with_no_terminator_cannot_end_in_text() {
    let settings = |request| {
        let more = json!({"request_terminator": "", "tasks": {"show": {"request": request}}});
        mistakes(&config::<SerialLineConfig>(scale(), more))
    };
    assert!(settings("D{text}").contains("tasks.show.request: nothing ends `text`"));
    assert_eq!(settings("\u{2}D{text}\u{3}"), "");
}

#[test]
fn a_stray_byte_from_long_before_does_not_swallow_the_answer() {
    let mut bench = up(reader(), json!({}));
    bench.set("code", "A17");
    bench.wait(ms(100));
    bench.noise(b"\0");
    bench.wait(ms(3000));
    assert_eq!(bench.ok("read", &[])["code"], "A17".into());
}

#[test]
fn a_line_that_is_too_long_or_has_no_end_is_not_called_silence() {
    for (line, cause) in [
        ("9".repeat(5000) + "\r", "longer than 4096"),
        ("A17".into(), "`end_after`"),
    ] {
        let mut bench = up(reader(), json!({}));
        bench.set("stall", true);
        let id = bench.start("read", &[]);
        bench.wait(ms(10));
        bench.noise(line.as_bytes());
        fails(bench.finish(id), code::TIMEOUT, cause);
    }
}

#[test]
fn a_line_can_end_by_silence() {
    let mut bench = up(scale(), json!({"end_after": "30ms"}));
    bench.set("stable", 12.5);
    bench.inject(LinkFault::Split);
    assert_eq!(bench.ok("weigh", &[])["stable"], 12.5.into());
    assert_eq!(bench.reads("weight"), 0.0);

    let mut bench = up(
        json!({"signals": {"reply": "{weight:float}"}}),
        json!({"end_after": "30ms"}),
    );
    bench.set("weight", 7);
    bench.wait(ms(400));
    assert_eq!(bench.reads("weight"), 7.0);
}

#[test]
fn a_waveform_of_100_000_points_is_one_result() {
    let scope = json!({"tasks": {"fetch": {"request": "CURV?", "reply": "{wave:floats}", "timeout": "5min"}}});
    let mut bench = up(scope, json!({}));
    let wave = uniflow_value::Value::List(
        (0..100_000)
            .map(|n| (f64::from(n) / -1024.0).into())
            .collect(),
    );
    bench.set("wave", wave.clone());
    assert!(bench.ok("fetch", &[])["wave"] == wave);
}
