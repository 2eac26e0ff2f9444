//! Claims within one process, which meet as those of two would. No link is opened.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::Barrier;
use std::thread;

use serde_json::json;
use uniflow_drivers::{BusSpec, DeviceSpec, ModbusIoConfig, Wiring};
use uniflow_process::{Claim, Outputs};

/// A port that no other test has.
fn port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn outputs(address: String, unit: u8, settings: serde_json::Value) -> Outputs {
    let config = serde_json::from_value(json!({ "modbus_tcp": { "address": address } })).unwrap();
    let io: ModbusIoConfig = serde_json::from_value(settings).unwrap();
    let (name, unit) = ("bus".into(), Some(unit));
    Outputs::of(&Wiring {
        buses: vec![BusSpec { name, config }],
        devices: vec![DeviceSpec {
            unit,
            ..DeviceSpec::new("io", 0, io)
        }],
    })
}

fn coil(host: &str, port: u16, unit: u8, coil: u16) -> Outputs {
    let settings = json!({ "signals": { "s": { "coil": coil, "safe": false } } });
    outputs(format!("{host}:{port}"), unit, settings)
}

#[test]
fn only_the_same_output_is_refused_and_only_while_it_is_held() {
    let (_listener, port) = port();
    let claim = |host, unit, at| Claim::new("a cell".into(), coil(host, port, unit, at));
    let held = claim("127.0.0.1", 255, 7).unwrap();
    for host in [
        "127.0.0.1",
        "LocalHost",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "0.0.0.0",
    ] {
        let refusal = claim(host, 0, 7).err().expect(host);
        assert_eq!(refusal.kind(), ErrorKind::ResourceBusy);
    }
    assert!(claim("127.0.0.1", 255, 8).is_ok() && claim("127.0.0.1", 2, 7).is_ok());
    drop(held);
    assert!(claim("127.0.0.1", 255, 7).is_ok());
}

#[test]
fn addresses_are_those_on_the_wire_however_many_there_are_and_however_they_are_written() {
    let signal = |n: u16| (format!("s{n}"), json!({ "coil": n, "safe": "keep" }));
    let mut signals: serde_json::Map<_, _> = (1..=1500).map(signal).collect();
    signals.insert(
        "alive".into(),
        json!({ "input_register": 1, "watchdog": "5s" }),
    );
    let settings = json!({ "addressing": "one_based", "signals": signals });
    let lines = outputs("127.0.0.1".into(), 1, settings).lines();
    assert_eq!(lines.len(), 1500);
    assert!(lines.contains("coil 0 of unit 1 at 127.0.0.1:502"));
}

#[test]
fn of_several_that_start_together_exactly_one_gets_through() {
    let (_listener, port) = port();
    let (wanted, together) = (coil("127.0.0.1", port, 1, 0), Barrier::new(4));
    for _round in 0..20 {
        let claim = || {
            together.wait();
            Claim::new("a cell".into(), wanted.clone())
        };
        let claims =
            thread::scope(|scope| [(); 4].map(|()| scope.spawn(claim)).map(|it| it.join()));
        assert_eq!(claims.iter().flatten().flatten().count(), 1);
    }
}
