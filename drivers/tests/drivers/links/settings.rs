//! Mistakes in the settings of buses and of `modbus_io`.

use serde_json::{Value as Json, from_value, json};
use uniflow_drivers::*;

use super::motor::MotorConfig;
use super::support::*;

fn said(errors: impl IntoIterator<Item = ConfigError>) -> String {
    let line = |e: ConfigError| format!("{}: {}; {}\n", e.path.join("."), e.message, e.help);
    errors.into_iter().map(line).collect()
}

fn checked(wiring: &Wiring) -> String {
    said(wiring.check().into_iter().map(|(_, error)| error))
}

/// The place of the signal `s`, or what is wrong with it.
fn place(addressing: Option<&str>, signal: Json) -> String {
    let config = json!({ "addressing": addressing, "signals": { "s": signal } });
    match from_value::<ModbusIoConfig>(config).unwrap().describe() {
        Ok(description) => description.signals[0].description.clone(),
        Err(errors) => said(errors),
    }
}

#[test]
fn an_address_like_40001_is_taken_only_the_way_that_the_file_says() {
    for (table, number) in [
        ("holding_register", 40001),
        ("holding_register", 40000),
        ("holding_register", 400001),
        ("holding_register", 30001),
        ("input_register", 30010),
        ("discrete_input", 10001),
    ] {
        let error = place(None, json!({ table: number }));
        assert!(
            error.contains("`addressing: modicon` or `addressing: zero_based`"),
            "{error}"
        );
    }
    for (addressing, table, number, expected) in [
        ("modicon", "holding_register", 40001, "holding register 0"),
        (
            "modicon",
            "holding_register",
            410001,
            "holding register 10000",
        ),
        ("modicon", "input_register", 30010, "input register 9"),
        ("modicon", "discrete_input", 10001, "discrete input 0"),
        ("modicon", "coil", 1, "coil 0"),
        (
            "zero_based",
            "holding_register",
            40001,
            "holding register 40001",
        ),
        ("one_based", "holding_register", 1, "holding register 0"),
    ] {
        assert_eq!(place(Some(addressing), json!({ table: number })), expected);
    }
    for (addressing, table, number) in [
        ("modicon", "holding_register", 5),
        ("modicon", "holding_register", 30001),
        ("modicon", "coil", 10001),
        ("modicon", "coil", 40001),
        ("one_based", "coil", 0),
        ("zero_based", "coil", 65536),
    ] {
        let error = place(Some(addressing), json!({ table: number }));
        assert!(error.contains("there is no"), "{number}: {error}");
    }
}

#[test]
fn each_mistake_in_a_signal_is_named_at_its_key() {
    for (signal, expected) in [
        (json!({}), "signals.s: the signal has no address"),
        (
            json!({ "coil": 0, "input_register": 0 }),
            "s.input_register: the signal has two",
        ),
        (json!({ "coil": 0, "type": "f32" }), "s.type:"),
        (json!({ "coil": 0, "scale": 2 }), "s.scale:"),
        (json!({ "coil": 0, "safe": 0 }), "must be true or false"),
        (json!({ "coil": 0, "safe": "off" }), "s.safe:"),
        (
            json!({ "input_register": 0, "scale": 0.1, "debounce": "5ms" }),
            "s.debounce:",
        ),
        (
            json!({ "coil": 0, "safe": false, "debounce": "5ms" }),
            "s.debounce:",
        ),
        (json!({ "discrete_input": 0, "safe": false }), "s.safe:"),
        (json!({ "input_register": 0, "bit": 16 }), "from 0 to 15"),
        (
            json!({ "input_register": 0, "type": "string" }),
            "s.length:",
        ),
        (
            json!({ "input_register": 0, "scale": 0 }),
            "other than zero",
        ),
        (json!({ "input_register": 0, "range": [5, 1] }), "s.range:"),
        (
            json!({ "input_register": 65535, "type": "u32" }),
            "past address 65535",
        ),
        (
            json!({ "holding_register": 0, "safe": 70000 }),
            "holds 0 to 65535",
        ),
        (
            json!({ "holding_register": 0, "safe": 0, "range": [4, 20] }),
            "outside `range`",
        ),
        (
            json!({ "holding_register": 0, "type": "f32", "heartbeat": "1s" }),
            "s.heartbeat:",
        ),
    ] {
        let error = place(None, signal);
        assert!(error.contains(expected), "{error}");
    }
    let overlap = io(json!({
        "a": { "holding_register": 0, "type": "u32", "safe": 0 },
        "b": { "holding_register": 1, "bit": 3, "safe": false },
    }));
    assert!(
        said(overlap.describe().unwrap_err()).contains("`a` already writes holding register 1")
    );
}

#[test]
fn each_mistake_in_a_bus_is_named_at_its_key() {
    let port = json!({ "port": "/dev/ttyUSB0", "baud": 9600 });
    let at = |address| json!({ "modbus_tcp": { "address": address } });
    for (config, expected) in [
        (json!({}), "has no kind"),
        (
            json!({ "modbus_rtu": port, "serial": port }),
            "serial: the bus is both",
        ),
        (at("plc:70000"), "modbus_tcp.address:"),
        (at("tcp://plc:502"), "not a host name"),
        (at("192.168.001.010:502"), "leading zeros"),
        (at("192.168.1"), "not a host name"),
        (at(""), "not a host name"),
        (
            json!({ "modbus_rtu_over_tcp": { "address": "gateway" } }),
            "has no port",
        ),
        (
            json!({ "modbus_rtu": { "port": "COM3", "baud": 9600 } }),
            "modbus_rtu.port:",
        ),
        (
            json!({ "modbus_rtu": { "port": "/tty", "baud": 0 } }),
            "modbus_rtu.baud:",
        ),
        (
            json!({ "modbus_rtu": { "port": "/tty", "baud": 9600, "data_bits": 7 } }),
            "data_bits:",
        ),
        (json!({ "modbus_rtu": port, "timeout": "0s" }), "timeout:"),
        (json!({ "modbus_rtu": port, "scan": "0s" }), "scan:"),
    ] {
        let error = checked(&wiring(bus(config), Vec::new()));
        assert!(error.contains(expected), "{expected}: {error}");
    }
    for good in ["plc", "plc-1.local:5020", "10.0.0.1", "[::1]:502", "[::1]"] {
        assert_eq!(checked(&wiring(bus(at(good)), Vec::new())), "");
    }
}

#[test]
fn devices_that_cannot_share_their_bus_are_refused() {
    let motor = |name, id| unit(name, id, MotorConfig::default());
    let serial = bus(json!({ "serial": { "port": "/tty", "baud": 9600 } }));
    let unnumbered = || DeviceSpec::new("a", 0, MotorConfig::default());
    for (link, devices, expected) in [
        (
            rtu(),
            vec![motor("a", 1), motor("b", 1)],
            "`a` is already unit 1",
        ),
        (rtu(), vec![motor("a", 0)], "broadcast"),
        (rtu(), vec![unnumbered()], "needs its `unit`"),
        (
            serial,
            vec![motor("a", 1)],
            "driver `motor` cannot use `bus`",
        ),
    ] {
        let error = checked(&wiring(link, devices));
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(
        checked(&wiring(tcp(), vec![unnumbered(), motor("b", 255)])),
        ""
    );

    let mut twice = wiring(rtu(), Vec::new());
    twice.buses.push(twice.buses[0].clone());
    assert_eq!(twice.check()[0].0, Place::Bus(1));
}
