//! `modbus_io` at work.

use serde_json::{from_value, json};
use uniflow_drivers::*;
use uniflow_value::{Value, code};

use super::support::*;

/// The function, address and count of each different read.
fn reads(bench: &Bench, from: usize) -> Vec<(u8, u16, u16)> {
    let word = |frame: &[u8], at: usize| u16::from_be_bytes([frame[at], frame[at + 1]]);
    let frames = &bench.sent()[from..];
    let mut reads: Vec<_> = frames
        .iter()
        .map(|f| (f[1], word(f, 2), word(f, 4)))
        .collect();
    reads.sort_unstable();
    reads.dedup();
    reads
}

fn alarm(bench: &Bench) -> String {
    match bench.health() {
        Health::Alarm(fault) => fault.message.clone(),
        other => panic!("no alarm, but {other:?}"),
    }
}

// As met in github.com/nmakel/solaredge_modbus/issues/43.
#[test]
fn every_type_and_order_has_the_words_that_manuals_give() {
    let cases: Vec<(_, Value, &[u16])> = vec![
        (json!({}), 65535.into(), &[0xFFFF]),
        (json!({ "type": "i16" }), (-2).into(), &[0xFFFE]),
        (json!({ "order": "badc" }), 0x1122.into(), &[0x2211]),
        (
            json!({ "type": "u32" }),
            0x11223344.into(),
            &[0x1122, 0x3344],
        ),
        (
            json!({ "type": "u32", "order": "cdab" }),
            0x11223344.into(),
            &[0x3344, 0x1122],
        ),
        (
            json!({ "type": "u32", "order": "badc" }),
            0x11223344.into(),
            &[0x2211, 0x4433],
        ),
        (
            json!({ "type": "u32", "order": "DCBA" }),
            0x11223344.into(),
            &[0x4433, 0x2211],
        ),
        (
            json!({ "type": "i32" }),
            (-200_000).into(),
            &[0xFFFC, 0xF2C0],
        ),
        (
            json!({ "type": "f32", "order": "cdab" }),
            1.0.into(),
            &[0, 0x3F80],
        ),
        (
            json!({ "type": "f32" }),
            3.4028235e38.into(),
            &[0x7F7F, 0xFFFF],
        ),
        (json!({ "type": "f32" }), 4.2.into(), &[0x4086, 0x6666]),
        (json!({ "type": "f64" }), (-2.5).into(), &[0xC004, 0, 0, 0]),
        (
            json!({ "type": "i64", "order": "cdab" }),
            (-2).into(),
            &[0xFFFE, 0xFFFF, 0xFFFF, 0xFFFF],
        ),
        (
            json!({ "type": "u64", "order": "dcba" }),
            0x1122334455667789_i64.into(),
            &[0x8977, 0x6655, 0x4433, 0x2211],
        ),
        (json!({ "type": "i16", "scale": 0.1 }), 0.3.into(), &[3]),
        (json!({ "scale": 0.5, "offset": -40 }), 20.0.into(), &[120]),
        (json!({ "bit": 15 }), true.into(), &[0x8000]),
        (json!({ "type": "bool" }), true.into(), &[1]),
        (
            json!({ "type": "string", "length": 5 }),
            "ABC".into(),
            &[0x4142, 0x4300, 0],
        ),
        (
            json!({ "type": "string", "length": 4, "order": "badc" }),
            "ABCD".into(),
            &[0x4241, 0x4443],
        ),
    ];
    for (mut signal, value, words) in cases {
        signal["holding_register"] = 0.into();
        signal["safe"] = "keep".into();
        let mut signals = json!({ "value": signal });
        for n in 0..words.len() {
            signals[format!("w{n}")] = json!({ "holding_register": n });
        }
        let mut bench = bench(tcp(), io(signals));
        bench.write("value", value.clone()).unwrap();
        for (n, word) in words.iter().enumerate() {
            assert_eq!(
                bench.get(&format!("w{n}")),
                i64::from(*word).into(),
                "{signal}"
            );
        }
        assert_eq!(bench.signal("value"), Some(value), "{signal}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_nothing_is_written() {
    let mut bench = bench(
        rtu(),
        io(json!({
            "word": { "holding_register": 0, "safe": 0 },
            "volts": { "holding_register": 1, "scale": 0.001, "range": [0, 10], "safe": 0 },
            "text": { "holding_register": 2, "type": "string", "length": 4, "safe": "keep" },
            "input": { "holding_register": 4 },
        })),
    );
    let cases: [(_, Value); 9] = [
        ("word", 65536.into()),
        ("word", (-1).into()),
        ("word", 1.5.into()),
        ("volts", 10.1.into()),
        ("volts", f64::NAN.into()),
        ("text", "12345".into()),
        ("text", "a\r\n".into()),
        ("text", "é".into()),
        ("input", 1.into()),
    ];
    for (signal, value) in cases {
        assert!(
            bench.write(signal, value.clone()).is_err(),
            "{signal} = {value}"
        );
    }
    assert!(writes(&bench).is_empty());
}

#[test]
fn neighbours_are_merged_within_the_protocols_limits() {
    let mut signals = json!({
        "c0": { "coil": 0 }, "c9": { "coil": 9 }, "far": { "coil": 500 },
        "d": { "discrete_input": 3 },
        "h0": { "holding_register": 0 }, "h9": { "holding_register": 9 }, "h19": { "holding_register": 19 },
    });
    for n in 0..70 {
        signals[format!("i{n}")] = json!({ "input_register": 2 * n, "type": "u32" });
    }
    let mut bench = bench(rtu(), io(signals));
    let from = bench.sent().len();
    bench.wait(ms(500));
    let expected = [
        (1, 0, 10),
        (1, 500, 1),
        (2, 3, 1),
        (3, 0, 10),
        (3, 19, 1),
        (4, 0, 124),
        (4, 124, 16),
    ];
    assert_eq!(reads(&bench, from), expected);
}

#[test]
fn a_device_that_refuses_or_ignores_reads_across_gaps_is_read_without_them() {
    for quirk in ["refuse_gaps", "ignore_gaps"] {
        let signals = json!({ "a": { "input_register": 0 }, "b": { "input_register": 1 }, "c": { "input_register": 5 } });
        let mut bench = Bench::new(io(signals));
        bench.set(quirk, true);
        bench.set("c", 7);
        bench.up();
        let from = bench.sent().len();
        bench.wait(ms(100));
        assert_eq!(bench.signal("c"), Some(7.into()));
        assert_eq!(reads(&bench, from), [(4, 0, 2), (4, 5, 1)], "{quirk}");
    }
}

#[test]
fn an_address_that_the_device_lacks_is_stale_and_named_while_its_neighbours_work() {
    let has = wiring(
        tcp(),
        vec![unit("io", 1, io(json!({ "a": { "coil": 0 } })))],
    );
    let asks = json!({ "a": { "coil": 0 }, "typo": { "coil": 1 } });
    let asks = wiring(tcp(), vec![unit("io", 1, io(asks))]);
    let mut links = VirtualLinks::new(&asks, &Rig::new(&has), || {}, None);
    let mut view = View::new(links.port());
    links.advance_to(ms(100));
    view.drain();
    assert_eq!(
        (view.signal(0, 0), view.signal(0, 1)),
        (Some(false.into()), None)
    );
    let health = format!("{:?}", view.health[&0]);
    assert!(
        health.contains("`typo` cannot be read") && health.contains("exception 2"),
        "{health}"
    );
}

// As met in github.com/OpenEMS/openems/issues/86.
#[test]
fn a_value_outside_its_range_is_stale_and_an_alarm() {
    // A 32-bit value that is read one register off.
    let mut bench = bench(
        tcp(),
        io(json!({
            "true": { "input_register": 0, "type": "u32" },
            "off_by_one": { "input_register": 1, "type": "u32", "range": [0, 1000] },
        })),
    );
    bench.set("true", 230);
    bench.wait(ms(50));
    assert_eq!(bench.signal("off_by_one"), None);
    assert!(alarm(&bench).contains("`off_by_one` is outside its range"));
    bench.set("true", 0);
    bench.wait(ms(50));
    assert_eq!(bench.health(), &Health::Up);
}

#[test]
fn words_that_hold_no_number_are_stale() {
    let mut bench = bench(
        tcp(),
        io(json!({
            "high": { "input_register": 0 },
            "float": { "input_register": 0, "type": "f32" },
            "huge": { "input_register": 0, "type": "u64" },
        })),
    );
    bench.set("high", 0xFFFF);
    bench.wait(ms(50));
    assert_eq!((bench.signal("float"), bench.signal("huge")), (None, None));
}

#[test]
fn a_bounce_is_not_seen_and_a_steady_change_is() {
    let mut bench = bench(
        tcp(),
        io(json!({ "part": { "discrete_input": 0, "debounce": "50ms" } })),
    );
    for _ in 0..5 {
        for on in [true, false] {
            bench.set("part", on);
            bench.wait(ms(30));
        }
    }
    assert_eq!(bench.reports().len(), 2);
    bench.set("part", true);
    bench.wait(ms(75));
    assert_eq!(bench.signal("part"), Some(true.into()));
}

#[test]
fn a_write_ends_after_all_inputs_have_been_sampled_again() {
    let link = bus(json!({ "modbus_tcp": { "address": "localhost" }, "scan": "10s" }));
    let mut bench = bench(
        link,
        io(json!({ "valve": { "coil": 0, "safe": false }, "open": { "discrete_input": 0 } })),
    );
    bench
        .rig()
        .set_world(|_, io| io.set(0, "open", io.get(0, "valve").unwrap()).unwrap());
    bench.write("valve", true).unwrap();
    assert_eq!(bench.signal("open"), Some(true.into()));
    assert!(bench.now() < ms(20));
}

#[test]
fn a_withdrawn_write_is_never_sent() {
    let mut bench = bench(
        rtu(),
        io(json!({ "a": { "coil": 0, "safe": false }, "b": { "coil": 1, "safe": false } })),
    );
    bench.inject(LinkFault::Late(ms(100)));
    bench.wait(ms(30));
    for (id, signal) in [(1, 0), (2, 1)] {
        bench.send(Command::Write {
            id,
            signal,
            value: true.into(),
        });
    }
    bench.wait(ms(10));
    for id in [2, 1] {
        bench.send(Command::Withdraw(id));
        assert_eq!(bench.finish(id).unwrap_err().code, code::STOPPED);
    }
    bench.wait(ms(500));
    assert!(writes(&bench).is_empty());
}

// As met in github.com/makerbase-motor/MKS-SERVO42D-57D/issues/34.
#[test]
fn an_output_is_written_once_and_never_again_by_a_scan_or_a_retry() {
    let mut bench = bench(
        rtu(),
        io(json!({ "home": { "holding_register": 0, "safe": 0 } })),
    );
    bench.inject(LinkFault::Lost);
    bench.write("home", 1).unwrap();

    // Now the register starts something and clears itself.
    bench
        .rig()
        .set_world(|_, io| io.set(0, "home", 0.into()).unwrap());
    bench.inject(LinkFault::Lost);
    let fault = bench.write("home", 1).unwrap_err();
    assert!(fault.message.contains("repeat: true"), "{fault}");
    bench.wait(ms(2000));
    assert_eq!(writes(&bench).len(), 2);
}

#[test]
fn a_lost_write_is_repeated_if_it_is_the_safe_value_or_the_file_allows_it() {
    let mut bench = bench(
        rtu(),
        io(json!({
            "lamp": { "coil": 0, "safe": false, "repeat": true },
            "valve": { "coil": 1, "safe": false },
        })),
    );
    bench.write("valve", true).unwrap();
    for (signal, value) in [("lamp", true), ("valve", false)] {
        bench.inject(LinkFault::Unheard);
        bench.write(signal, value).unwrap();
        assert_eq!(bench.get(signal), value.into());
    }
}

#[test]
fn an_output_is_found_as_it_is_and_made_safe_only_when_told() {
    let mut bench = Bench::new(io(json!({
        "lamp": { "coil": 0, "safe": false },
        "valve": { "coil": 1, "safe": false },
        "grip": { "coil": 2, "safe": "keep" },
    })));
    bench.set("valve", true);
    bench.set("grip", true);
    bench.wait(ms(500));
    bench.stop();
    assert_eq!(
        (bench.signal("valve"), writes(&bench).len()),
        (Some(true.into()), 0)
    );

    bench.command(Command::Safe).unwrap();
    assert_eq!(
        writes(&bench),
        [[5, 0, 1, 0, 0], [5, 0, 0, 0, 0]],
        "the unsafe one goes first"
    );
    assert_eq!(
        (bench.signal("valve"), bench.get("grip")),
        (Some(false.into()), true.into())
    );
}

#[test]
fn a_safe_state_stays_pending_through_a_lost_link_and_a_refusal() {
    let mut bench = bench(tcp(), io(json!({ "valve": { "coil": 0, "safe": false } })));
    bench.write("valve", true).unwrap();
    bench.inject(LinkFault::Unplugged);
    bench.until(is_down);
    bench.send(Command::Safe(9));
    bench.wait(ms(5000));
    assert_eq!(
        (bench.port().unconfirmed(), bench.outcome(9)),
        (vec![0], None)
    );
    bench.clear_faults();
    bench.inject(LinkFault::Exception(4));
    bench.finish(9).unwrap();
    assert_eq!(
        (bench.get("valve"), bench.port().unconfirmed()),
        (false.into(), vec![])
    );
}

#[test]
fn bits_of_one_register_and_a_heartbeat_in_it_leave_each_other_alone() {
    let mut bench = bench(
        rtu(),
        io(json!({
            "word": { "holding_register": 0 },
            "run": { "holding_register": 0, "bit": 1, "safe": false },
            "alive": { "holding_register": 0, "bit": 0, "heartbeat": "10ms" },
        })),
    );
    bench.set("word", 0xA000);
    for turn in 0..60 {
        bench.wait(ms(turn % 23));
        bench.write("run", turn % 2 == 0).unwrap();
        bench.wait(ms(40));
        let word = bench.get("word").as_i64().unwrap();
        assert_eq!(word & !1, if turn % 2 == 0 { 0xA002 } else { 0xA000 });
    }
}

#[test]
fn the_heartbeat_counts_and_wraps_and_ends_on_a_trip() {
    let mut bench = Bench::new(io(
        json!({ "alive": { "holding_register": 0, "heartbeat": "100ms" } }),
    ));
    bench.set("alive", 65533);
    bench.wait(ms(990));
    assert_eq!(bench.get("alive"), 7.into());
    bench.port().trip();
    bench.wait(ms(2000));
    assert_eq!(bench.get("alive"), 7.into());
    bench.port().rearm();
    bench.wait(ms(40));
    assert_eq!(bench.get("alive"), 8.into());
}

#[test]
fn when_the_watched_heartbeat_stops_the_other_signals_are_stale() {
    let mut bench = bench(
        tcp(),
        io(json!({
            "estop_ok": { "discrete_input": 0 },
            "plc_alive": { "input_register": 0, "watchdog": "1s" },
        })),
    );
    bench.wait(ms(5000));
    assert_eq!(bench.health(), &Health::Up);
    bench.set("stall", true);
    bench.wait(ms(1050));
    assert!(alarm(&bench).contains("`plc_alive` has not changed"));
    assert_eq!(bench.signal("estop_ok"), None);
    bench.set("stall", false);
    bench.wait(ms(50));
    assert_eq!(
        (bench.health(), bench.signal("estop_ok")),
        (&Health::Up, Some(false.into()))
    );
}

#[test]
fn a_device_without_single_writes_gets_functions_15_and_16() {
    let signals =
        json!({ "c": { "coil": 0, "safe": true }, "h": { "holding_register": 0, "safe": 7 } });
    let config: ModbusIoConfig =
        from_value(json!({ "write_multiple": true, "signals": signals })).unwrap();
    let mut bench = bench(rtu(), config);
    bench.command(Command::Safe).unwrap();
    assert_eq!(
        writes(&bench),
        [&[15, 0, 0, 0, 1, 1, 1][..], &[16, 0, 0, 0, 1, 2, 0, 7]]
    );
}

#[test]
fn inputs_that_are_frozen_from_the_start_are_never_believed() {
    let mut bench = Bench::new(io(json!({
        "estop_ok": { "discrete_input": 0 },
        "plc_alive": { "input_register": 0, "watchdog": "1s" },
    })));
    bench.set("stall", true);
    bench.up();
    assert!(alarm(&bench).contains("has not changed"));
    assert_eq!(bench.signal("estop_ok"), None);
}
