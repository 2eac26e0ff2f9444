//! Our client against servers that others wrote, and their clients against our simulators.
//!
//! These need `cc`, libmodbus, `mbpoll`, `socat` and a `python3` with pymodbus, so they are ignored
//! by plain `cargo test`. `scripts/test` installs all that and runs them.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command as Program, Stdio};
use std::time::Instant;

use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::Value;

use super::support::*;

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/interop")
        .join(name)
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn output(program: &mut Program) -> String {
    let output = program
        .output()
        .unwrap_or_else(|error| panic!("{program:?}: {error}"));
    assert!(output.status.success(), "{program:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < ms(60_000), "waited in vain");
        std::thread::sleep(ms(5));
    }
}

/// A bus of this mode (`tcp`, `rtu` or `rtu_over_tcp`) at an address or a port.
fn link(mode: &str, at: &str) -> BusConfig {
    let place = match mode {
        "rtu" => json!({ "port": at, "baud": 115200 }),
        _ => json!({ "address": at }),
    };
    bus(json!({ format!("modbus_{mode}"): place, "timeout": "5s" }))
}

/// Starts `server`, and has our client read and write every table of it.
fn our_client_works_with(mut server: Program, mode: &str) {
    let folder = tempfile::tempdir().unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
    server.arg(mode);
    let _cable = (mode == "rtu").then(|| {
        let ends = [&ours, &theirs].map(|end| format!("pty,raw,echo=0,link={}", end.display()));
        let socat = Running(Program::new("socat").args(ends).spawn().expect("socat"));
        eventually(|| ours.exists() && theirs.exists());
        server.arg(&theirs);
        socat
    });
    let mut server = Running(server.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    let address = lines.next().expect("the server starts").unwrap();
    let at = if mode == "rtu" {
        ours.to_str().unwrap()
    } else {
        &address
    };

    let mut signals = json!({
        "on": { "discrete_input": 9 },
        "off": { "discrete_input": 10 },
        "pair": { "input_register": 200, "type": "u32", "order": "cdab" },
        "missing": { "input_register": 5000 },
        "coil": { "coil": 11, "safe": false },
        "float": { "holding_register": 0, "type": "f32", "safe": 0 },
        "float_high": { "holding_register": 0 },
        "word": { "holding_register": 5, "type": "i16", "safe": 7 },
        "bit": { "holding_register": 6, "bit": 3, "safe": "keep" },
        "bits": { "holding_register": 6 },
        "text": { "holding_register": 20, "type": "string", "length": 246, "safe": "" },
    });
    for n in 0..130 {
        signals[format!("r{n}")] = json!({ "input_register": n });
    }
    let config = io(signals);
    let names: Vec<_> = config
        .describe()
        .unwrap()
        .signals
        .into_iter()
        .map(|s| s.name)
        .collect();
    let index = |name: &str| names.iter().position(|known| known == name).unwrap();
    let log = std::sync::Arc::new(Log::default());
    let wiring = wiring(link(mode, at), vec![unit("io", 7, config)]);
    let links = Links::open(&wiring, || {}, Some(log.clone())).unwrap();
    let mut view = View::new(links.port());

    let written: [(_, Value); 5] = [
        ("coil", true.into()),
        ("float", 1.0.into()),
        ("word", (-2).into()),
        ("bit", true.into()),
        ("text", "x".repeat(246).into()),
    ];
    for (id, (name, value)) in (0..).zip(written.clone()) {
        let signal = index(name);
        view.port
            .send(0, Command::Write { id, signal, value })
            .unwrap();
    }
    view.until(|view| view.finished.len() == written.len());
    assert!(
        view.finished.values().all(Result::is_ok),
        "{:?}",
        view.finished
    );
    let read: [(_, Value); 7] = [
        ("on", true.into()),
        ("off", false.into()),
        ("pair", (1201 << 16 | 1200).into()),
        ("r124", 1124.into()),
        ("r129", 1129.into()),
        ("float_high", 0x3F80.into()),
        ("bits", 8.into()),
    ];
    for (name, value) in read.into_iter().chain(written) {
        assert_eq!(view.signal(0, index(name)), Some(value), "{name}");
    }
    assert_eq!(view.signal(0, index("missing")), None);
    assert!(format!("{:?}", view.health).contains("exception 2"));

    view.port.send(0, Command::Safe(9)).unwrap();
    view.until(|view| view.finished.contains_key(&9));
    let after = ["coil", "word", "bit"].map(|name| view.signal(0, index(name)).unwrap());
    assert_eq!(after, [false.into(), 7.into(), true.into()]);
    assert_eq!(
        log.count(0, Some("timeout")) + log.count(0, Some("bad_reply")),
        0
    );

    drop(server);
    view.until(|view| view.why_down(0).is_some() || log.count(0, Some("timeout")) > 0);
}

#[test]
#[ignore = "needs libmodbus and socat"]
fn our_client_works_with_libmodbus() {
    let folder = tempfile::tempdir().unwrap();
    let server = folder.path().join("server");
    let source = script("libmodbus_server.c");
    output(
        Program::new("cc")
            .arg(source)
            .args(["-lmodbus", "-o"])
            .arg(&server),
    );
    for mode in ["tcp", "rtu"] {
        our_client_works_with(Program::new(&server), mode);
    }
}

#[test]
#[ignore = "needs pymodbus and socat"]
fn our_client_works_with_pymodbus() {
    for mode in ["tcp", "rtu", "rtu_over_tcp"] {
        let mut server = Program::new("python3");
        server.arg(script("pymodbus_server.py"));
        our_client_works_with(server, mode);
    }
}

/// One simulated device, called `device`, served as unit 9 for other people's clients.
pub struct Exhibit {
    pub rig: Rig,
    mode: &'static str,
    at: String,
    _served: Served,
}

impl Exhibit {
    pub fn new(mode: &'static str, device: impl Device + 'static) -> Exhibit {
        let wiring = wiring(link(mode, "/unused"), vec![unit("device", 9, device)]);
        let rig = Rig::new(&wiring);
        let served = rig.serve(&wiring, |_| true).unwrap();
        let at = served.endpoints().remove(0).1;
        Exhibit {
            rig,
            mode,
            at,
            _served: served,
        }
    }

    pub fn get(&self, name: &str) -> Value {
        self.rig.get("device", name).unwrap()
    }

    /// Runs `mbpoll` with zero-based addresses, writing `values` if there are any.
    /// Gives the values that it read.
    #[track_caller]
    pub fn mbpoll(&self, options: &str, values: &str) -> Vec<String> {
        let mut mbpoll = Program::new("mbpoll");
        mbpoll
            .args(["-0", "-1", "-o", "10", "-a", "9", "-m", self.mode])
            .args(options.split(' '));
        match self.at.split_once(':') {
            Some((host, port)) => mbpoll.args(["-p", port, host]),
            None => mbpoll.args(["-b", "115200", "-P", "none", &self.at]),
        };
        let printed = output(mbpoll.args(values.split_whitespace()));
        let values = printed.lines().filter_map(|line| line.split_once("]:"));
        values.map(|(_, value)| value.trim().into()).collect()
    }

    /// Calls a method of pymodbus's client. Gives the registers, the bits or the exception.
    #[track_caller]
    pub fn pymodbus(&self, method: &str, keywords: Json) -> Json {
        let arguments = [self.mode, &self.at, "9", method, &keywords.to_string()];
        let script = script("pymodbus_client.py");
        serde_json::from_str(&output(Program::new("python3").arg(script).args(arguments))).unwrap()
    }
}

fn module(mode: &'static str) -> Exhibit {
    let module = Exhibit::new(
        mode,
        io(json!({
            "part": { "discrete_input": 9 },
            "first": { "discrete_input": 0 },
            "air": { "input_register": 4, "type": "f32", "order": "cdab" },
            "lamp": { "coil": 0, "safe": false },
            "horn": { "coil": 9, "safe": false },
            "count": { "holding_register": 2, "type": "i32", "safe": 0 },
        })),
    );
    module.rig.set("device", "part", true.into()).unwrap();
    module.rig.set("device", "air", 4.5.into()).unwrap();
    module
}

#[test]
#[ignore = "needs mbpoll"]
fn mbpoll_reads_and_writes_the_simulated_io() {
    for mode in ["tcp", "rtu"] {
        let module = module(mode);
        assert_eq!(module.mbpoll("-t 1 -r 0 -c 10", "").concat(), "0000000001");
        assert_eq!(module.mbpoll("-t 3:float -r 4", ""), ["4.5"]);
        module.mbpoll("-t 0 -r 9", "1");
        module.mbpoll("-t 4:int -B -r 2", "-- -200000");
        assert_eq!(
            [module.get("horn"), module.get("count")],
            [true.into(), (-200_000).into()]
        );
    }
}

#[test]
#[ignore = "needs pymodbus"]
fn pymodbus_reads_and_writes_the_simulated_io() {
    for mode in ["tcp", "rtu", "rtu_over_tcp"] {
        let module = module(mode);
        let read = |address| {
            module.pymodbus(
                "read_input_registers",
                json!({ "address": address, "count": 2 }),
            )
        };
        assert_eq!(
            [read(4), read(5)],
            [json!([0, 0x4090]), json!({ "exception": 2 })]
        );
        let coils: Vec<_> = (0..10).map(|n| n == 9).collect();
        module.pymodbus("write_coils", json!({ "address": 0, "values": coils }));
        assert_eq!(
            [module.get("lamp"), module.get("horn")],
            [false.into(), true.into()]
        );
        let both = json!({ "read_address": 2, "read_count": 2, "write_address": 3, "values": [5] });
        assert_eq!(module.pymodbus("readwrite_registers", both), json!([0, 5]));
    }
}

#[test]
#[ignore = "needs mbpoll and pymodbus"]
fn both_clients_move_the_simulated_leadshine_axis() {
    let config = json!({ "pulses_per_mm": 500, "limits": [-100, 400] });
    let config: LeadshineIclConfig = serde_json::from_value(config).unwrap();
    let axis = Exhibit::new("rtu", config);
    let arrives = |pulses: u16| {
        let position = json!({ "address": 0x602C, "count": 2 });
        eventually(|| {
            axis.pymodbus("read_holding_registers", position.clone()) == json!([0, pulses])
        });
        assert_eq!(
            axis.mbpoll("-t 4:int -B -r 24620", ""),
            [pulses.to_string()]
        );
        axis.get("position").as_f64().unwrap()
    };
    let start = arrives(0);
    axis.mbpoll("-r 15", "1");
    // Path 0: absolute, the target, 600 rpm, the ramps, no pause, run.
    axis.mbpoll("-r 25088", "1 0 5000 600 50 50 0 16");
    assert!((arrives(5000) - start - 10.0).abs() < 0.01);
    let path = json!({ "address": 0x6200, "values": [1, 0, 1000, 600, 50, 50, 0, 16] });
    axis.pymodbus("write_registers", path);
    assert!((arrives(1000) - start - 2.0).abs() < 0.01);
}

#[test]
#[ignore = "needs mbpoll and pymodbus"]
fn both_clients_move_the_simulated_robotiq_gripper() {
    let config: Robotiq2fConfig = serde_json::from_value(json!({})).unwrap();
    let gripper = Exhibit::new("rtu", config);
    let reaches = |status: &str| eventually(|| gripper.mbpoll("-t 4:hex -r 2000", "") == [status]);
    gripper.mbpoll("-r 1000", "0 0 0");
    gripper.mbpoll("-r 1000", "256 0 0");
    reaches("0x3100");
    gripper
        .rig
        .set("device", "part_width", 30.0.into())
        .unwrap();
    let close = json!({ "address": 1000, "values": [0x0900, 0x00FF, 0xFFFF] });
    gripper.pymodbus("write_registers", close);
    reaches("0xB900");
    assert_eq!(gripper.get("opening"), 30.0.into());
    gripper.mbpoll("-r 1000", "2304 0 65535");
    reaches("0xF900");
    assert_eq!(gripper.get("holding"), false.into());
}
