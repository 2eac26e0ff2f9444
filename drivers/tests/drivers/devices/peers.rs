//! Other people's clients against our simulators, and all our drivers on the wire.

use serde_json::json;
use uniflow_drivers::*;
use uniflow_value::{Args, Value};

use super::support::config;
use crate::links::peers::{Exhibit, eventually};
use crate::links::support::{View, bus, rtu, tcp, unit};

#[test]
#[ignore = "needs mbpoll and pymodbus"]
fn both_clients_move_the_simulated_cia402_axis() {
    for mode in ["tcp", "rtu"] {
        let settings: Cia402Config = config(super::cia402::base(), json!({}));
        let axis = Exhibit::new(mode, settings);
        let shows = |status: &str| eventually(|| axis.mbpoll("-t 4:hex -r 1", "") == [status]);
        for (command, status) in [("6", "0x0631"), ("7", "0x0633"), ("15", "0x0637")] {
            axis.mbpoll("-r 0", command);
            shows(status);
        }
        axis.mbpoll("-r 2", "1");
        // mbpoll puts the low word of a 32-bit number first, as this drive does.
        axis.mbpoll("-t 4:int -r 4", "70000");
        axis.mbpoll("-t 4:int -r 8", "3000 5000000 5000000");
        axis.pymodbus("write_register", json!({"address": 0, "value": 0x3F}));
        shows("0x1637");
        assert_eq!(axis.get("position"), 70.0.into());
        let position = json!({"address": 6, "count": 2});
        assert_eq!(
            axis.pymodbus("read_holding_registers", position),
            json!([0x1170, 1])
        );
    }
}

#[test]
fn every_driver_works_on_the_wire() {
    let serial = |port| bus(json!({"serial": {"port": port, "baud": 115_200}}));
    let links = [
        rtu(),
        tcp(),
        serial("/nonexistent/a"),
        serial("/nonexistent/b"),
    ];
    let buses = links.into_iter().enumerate().map(|(index, link)| BusSpec {
        name: format!("bus{index}"),
        config: BusConfig {
            // Long enough for a heavily loaded machine.
            timeout: Some("5s".parse().unwrap()),
            ..link
        },
    });
    let none = || json!({});
    let axis = json!({"pulses_per_mm": 500, "limits": [0, 400]});
    let stage = json!({"axes": {"x": {"limits": [-200, 0]}}});
    let reader = json!({"tasks": {"read": {"request": "LON", "reply": "{code}"}}});
    let on = |bus, spec| DeviceSpec { bus, ..spec };
    let devices = vec![
        unit("x", 1, config::<LeadshineIclConfig>(axis, none())),
        unit("hand", 9, config::<Robotiq2fConfig>(none(), none())),
        on(
            1,
            unit(
                "y",
                1,
                config::<Cia402Config>(super::cia402::base(), none()),
            ),
        ),
        DeviceSpec::new("stage", 2, config::<GrblConfig>(stage, none())),
        DeviceSpec::new("reader", 3, config::<SerialLineConfig>(reader, none())),
    ];
    let buses = buses.collect();
    let wiring = Wiring { buses, devices };
    let rig = Rig::new(&wiring);
    rig.set("hand", "part_width", 70.into()).unwrap();
    rig.set("reader", "code", "A-17".into()).unwrap();
    let served = rig.serve(&wiring, |_| true).unwrap();
    let links = Links::open(served.wiring(), || {}, None).unwrap();
    let mut view = View::new(links.port());

    let tasks = [
        (0, "enable", none()),
        (0, "home", none()),
        (0, "move_to", json!({"position": 5.0})),
        (1, "activate", none()),
        (1, "close", none()),
        (2, "enable", none()),
        (2, "home", none()),
        (2, "move_to", json!({"position": 6.0})),
        (3, "home", none()),
        (3, "move_to", json!({"x": -4.0})),
        (4, "read", none()),
    ];
    for (id, (device, name, args)) in (0..).zip(tasks.clone()) {
        let (name, args) = (name.into(), serde_json::from_value(args).unwrap());
        (view.port.send(device, Command::Task { id, name, args })).unwrap();
    }
    view.until(|view| view.finished.len() == tasks.len());
    assert!(
        view.finished.values().all(Result::is_ok),
        "{:?}",
        view.finished
    );
    for (device, name, value) in [
        ("x", "position", Value::from(5.0)),
        ("hand", "holding", true.into()),
        ("y", "position", 6.0.into()),
        ("stage", "x", (-4.0).into()),
    ] {
        assert_eq!(rig.get(device, name), Some(value));
    }
    let code = Args::from([("code".into(), "A-17".into())]);
    assert_eq!(view.finished[&10], Ok(code));
}
