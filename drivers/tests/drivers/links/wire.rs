//! The links in real time, on loopback sockets and ptys.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use uniflow_drivers::*;
use uniflow_value::{Args, TimeSpan, code};

use super::motor::MotorConfig;
use super::support::*;

/// Long enough for a heavily loaded machine.
const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::from_millis(1500));

fn cell(link: BusConfig) -> Wiring {
    let io = io(json!({
        "lamp": { "coil": 0, "safe": false },
        "one": { "holding_register": 0 },
        "two": { "holding_register": 100 },
    }));
    let devices = vec![unit("io", 1, io), unit("motor", 2, MotorConfig::default())];
    wiring(
        BusConfig {
            timeout: TIMEOUT,
            ..link
        },
        devices,
    )
}

fn serve(wiring: &Wiring) -> (Rig, Served) {
    let rig = Rig::new(wiring);
    let served = rig.serve(wiring, |_| true).unwrap();
    (rig, served)
}

fn open(wiring: &Wiring) -> (Links, View, Arc<Log>) {
    let log = Arc::new(Log::default());
    let links = Links::open(wiring, || {}, Some(log.clone())).unwrap();
    let view = View::new(links.port());
    (links, view, log)
}

fn go(view: &View, id: CommandId, to: i64) {
    let (name, args) = ("go".into(), Args::from([("to".into(), to.into())]));
    view.port.send(1, Command::Task { id, name, args }).unwrap();
}

fn light(view: &View, id: CommandId) {
    let (signal, value) = (0, true.into());
    view.port
        .send(0, Command::Write { id, signal, value })
        .unwrap();
}

#[test]
fn every_link_reads_writes_moves_and_survives_bad_replies_and_unplugging() {
    let run = |link: fn() -> BusConfig| {
        let (rig, served) = serve(&cell(link()));
        rig.set("io", "one", 1.into()).unwrap();
        rig.set("io", "two", 2.into()).unwrap();
        let (_links, mut view, log) = open(served.wiring());
        light(&view, 1);
        go(&view, 2, 50);
        view.until(|view| view.finished.len() == 2);
        assert!(
            view.finished.values().all(Result::is_ok),
            "{:?}",
            view.finished
        );
        assert_eq!(rig.get("io", "lamp"), Some(true.into()));
        assert_eq!(view.signal(1, 0), Some(50.into()));

        for (fault, kind) in [
            (LinkFault::Late(ms(1700)), "timeout"),
            (LinkFault::Corrupt, "bad_reply"),
        ] {
            rig.inject("io", fault, 1).unwrap();
            view.until(|_| log.count(0, Some(kind)) > 0);
            let good = log.count(0, None);
            view.until(|_| log.count(0, None) > good + 10);
        }

        rig.inject("bus", LinkFault::Unplugged, 1).unwrap();
        view.until(|view| view.why_down(0).is_some() && view.signal(0, 1).is_none());
        rig.clear_faults("bus").unwrap();
        view.until(|view| view.is_up(0) && view.is_up(1));
        assert_eq!(rig.get("motor", "runs"), Some(1.into()));
        for (device, report) in &view.reports {
            if let (
                0,
                Report::Signal {
                    signal: n @ 1..,
                    value: Some(value),
                },
            ) = (device, report)
            {
                assert_eq!(*value, (*n as i64).into());
            }
        }
    };
    std::thread::scope(|scope| {
        for link in [tcp, rtu, rtu_over_tcp] {
            scope.spawn(move || run(link));
        }
    });
}

#[test]
fn closing_after_a_trip_leaves_the_devices_safe() {
    let (rig, served) = serve(&cell(rtu()));
    let (links, mut view, _) = open(served.wiring());
    light(&view, 1);
    go(&view, 2, 60_000);
    view.until(|view| {
        view.finished.contains_key(&1) && view.signal(1, 0).is_some_and(|at| at != 0.into())
    });
    view.port.trip();
    drop(links);
    assert_eq!(rig.get("io", "lamp"), Some(false.into()));
    assert_eq!(rig.get("motor", "moving"), Some(false.into()));
    let (signal, value) = (0, true.into());
    let refusal = view
        .port
        .send(
            0,
            Command::Write {
                id: 3,
                signal,
                value,
            },
        )
        .unwrap_err();
    assert_eq!(refusal.code, code::SHUT_DOWN);
}

#[test]
fn closing_gives_up_on_a_device_that_cannot_be_made_safe_and_says_which() {
    let (links, mut view, _) = open(&cell(rtu()));
    view.port.send(0, Command::Safe(1)).unwrap();
    let start = Instant::now();
    drop(links);
    assert!(start.elapsed() < ms(20_000));
    view.until(|view| view.finished.contains_key(&1));
    assert_eq!(
        (view.finished[&1].is_err(), view.port.unconfirmed()),
        (true, vec![0])
    );
}

#[test]
fn a_link_that_cannot_be_opened_says_why_and_what_to_do() {
    let (_rig, served) = serve(&cell(rtu()));
    let (_first, mut view, _) = open(served.wiring());
    view.until(|view| view.is_up(0));
    let file = tempfile::NamedTempFile::new().unwrap();
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (wiring, expected) in [
        (cell(rtu()), "does not exist; plug the adapter in"),
        (served.wiring().clone(), "is in use by another program"),
        (
            cell(bus(
                json!({ "modbus_rtu": { "port": file.path(), "baud": 9600 } }),
            )),
            "as a serial port",
        ),
        (
            cell(bus(json!({ "modbus_tcp": { "address": closed } }))),
            "refused the connection",
        ),
    ] {
        let (_links, mut view, _) = open(&wiring);
        view.until(|view| view.why_down(0).is_some());
        assert!(
            view.why_down(0).unwrap().contains(expected),
            "{:?}",
            view.health
        );
    }
}

#[test]
fn a_peer_that_hangs_up_at_once_is_retried_with_pauses() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let start = Instant::now();
    let _links = open(&cell(bus(json!({ "modbus_tcp": { "address": address } }))));
    listener.incoming().take(4).for_each(drop);
    assert!(start.elapsed() >= ms(100 + 200 + 400));
}

#[test]
fn a_peer_that_streams_noise_for_ever_is_down_and_delays_no_other_bus() {
    for key in ["modbus_tcp", "modbus_rtu_over_tcp"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (_rig, served) = serve(&cell(tcp()));
        let mut wiring = served.wiring().clone();
        let config = bus(json!({ key: { "address": address } }));
        wiring.buses.push(BusSpec {
            name: "noisy".into(),
            config,
        });
        wiring.devices[1].bus = 1;
        let (links, mut view, log) = open(&wiring);
        let noise = std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take(3) {
                let _ = stream.read(&mut [0; 64]);
                while stream.write_all(&[2; 4096]).is_ok() {}
            }
        });
        view.until(|view| view.why_down(1).is_some() && view.is_up(0) && log.count(0, None) > 30);
        view.until(|_| noise.is_finished());
        drop(links);
    }
}

#[test]
fn simulated_and_real_devices_of_one_bus_get_a_link_each() {
    let wiring = cell(rtu());
    let served = Rig::new(&wiring)
        .serve(&wiring, |device| device == 1)
        .unwrap();
    let wakes = Arc::new(AtomicUsize::new(0));
    let counted = wakes.clone();
    let links = Links::open(
        served.wiring(),
        move || _ = counted.fetch_add(1, Ordering::SeqCst),
        None,
    )
    .unwrap();
    let mut view = View::new(links.port());
    view.until(|view| {
        view.is_up(1) && view.why_down(0).is_some() && wakes.load(Ordering::SeqCst) >= 2
    });
    assert!(view.why_down(0).unwrap().contains("/nonexistent/tty"));
}

#[test]
fn a_probe_shows_values_beside_their_words_and_writes_nothing() {
    let mut wiring = cell(rtu());
    wiring.devices[0] = unit(
        "io",
        1,
        io(json!({
            "air": { "input_register": 0, "type": "f32", "order": "cdab" },
            "alive": { "coil": 0, "heartbeat": "1ms" },
            "valve": { "coil": 1, "safe": false },
        })),
    );
    wiring.devices.push(DeviceSpec {
        timeout: Some(TimeSpan::from_millis(50)),
        ..unit("dead", 3, MotorConfig::default())
    });
    let (rig, served) = serve(&wiring);
    rig.set("io", "air", 1.0.into()).unwrap();
    rig.set("io", "valve", true.into()).unwrap();
    rig.inject("dead", LinkFault::Unplugged, 1).unwrap();
    let probe = probe(served.wiring(), &[]).unwrap();
    let table = probe.to_string();
    println!("{table}");
    for expected in [
        "io (modbus_io, unit 1): reachable, round trip",
        "air    1      0000 3F80",
        "holding register 0x0002: 0000 0000",
        "dead (motor, unit 3): UNREACHABLE",
        "% of the bus",
        "a stop waits at most",
    ] {
        assert!(table.contains(expected), "{expected}");
    }
    assert!(!probe.all_reachable());
    assert_eq!(
        [rig.get("io", "alive"), rig.get("io", "valve")],
        [Some(false.into()), Some(true.into())]
    );
}

#[test]
fn a_probe_says_what_a_faster_line_and_a_second_bus_would_give() {
    let line = bus(json!({ "modbus_rtu": { "port": "/nonexistent/tty", "baud": 9600 } }));
    let motor = |n: u8| unit(&format!("m{n}"), n, MotorConfig::default());
    let (rig, served) = serve(&wiring(line, (1..=4).map(motor).collect()));
    let table = probe(served.wiring(), &[]).unwrap().to_string();
    let [now, faster, split] = ["as it is", "at 115200 baud", "on two buses"].map(|name| {
        let line = table
            .lines()
            .find_map(|line| line.trim().strip_prefix(name));
        let numbers = line.expect(&table).split(' ').flat_map(str::parse::<f64>);
        Vec::from_iter(numbers)
    });
    // A write alone is 18 bytes longer than a read, which is 18.8 ms at the one rate and 1.6 ms at the other.
    assert!(now[0] - faster[0] > 17.0 && faster[1] < now[1], "{table}");
    assert!(split[0] == now[0] && split[1] < now[1], "{table}");

    assert!(table.contains("to read every device"), "{table}");
    rig.inject("m4", LinkFault::Unplugged, 1).unwrap();
    let table = probe(served.wiring(), &[]).unwrap().to_string();
    assert!(table.contains("the devices that answered"), "{table}");
}

fn stage() -> Wiring {
    let axes = json!({ "axes": { "x": { "limits": [0, 50] } }, "homing": "manual" });
    let stage: GrblConfig = serde_json::from_value(axes).unwrap();
    let link = json!({ "serial": { "port": "/nonexistent/tty", "baud": 115200 }, "timeout": "5s" });
    wiring(bus(link), vec![DeviceSpec::new("stage", 0, stage)])
}

// As met in github.com/esp-rs/espmonitor/issues/12.
#[test]
fn a_serial_device_comes_back_when_its_adapter_is_replugged() {
    let (rig, served) = serve(&stage());
    let (_links, mut view, log) = open(served.wiring());
    view.until(|view| view.signal(0, 0).is_some() && log.count(0, None) > 0);
    rig.inject("bus", LinkFault::Unplugged, 1).unwrap();
    view.until(|view| {
        view.why_down(0)
            .is_some_and(|why| why.contains("does not exist"))
    });
    assert_eq!(view.signal(0, 0), None);
    rig.clear_faults("bus").unwrap();
    view.until(|view| view.signal(0, 0).is_some());
}

#[test]
fn a_probe_opens_a_port_that_reboots_its_device_only_when_that_is_named() {
    let unnamed = probe(&stage(), &[]).unwrap();
    assert!(unnamed.all_reachable() && unnamed.to_string().contains("not opened"));
    let (_rig, served) = serve(&stage());
    let named = probe(served.wiring(), &["stage".into()])
        .unwrap()
        .to_string();
    assert!(named.contains("stage (grbl): reachable"), "{named}");
}

#[test]
fn simulators_answer_on_a_serial_port_that_is_given_to_them() {
    use serialport::{SerialPort, TTYPort};
    let (mut ours, theirs) = TTYPort::pair().unwrap();
    ours.set_timeout(ms(60_000)).unwrap();
    let wiring = cell(rtu());
    let _served = Rig::new(&wiring)
        .serve_at(&wiring, |_| true, |_| theirs.name())
        .unwrap();
    ours.write_all(&[1, 3, 0, 0, 0, 1, 0x84, 0x0A]).unwrap();
    let mut reply = [0; 7];
    ours.read_exact(&mut reply).unwrap();
    assert_eq!(reply, [1, 3, 2, 0, 0, 0xB8, 0x44]);
}

/// Blocks the thread of device 0's link while `gate` is locked, as a wedged USB driver would.
#[derive(Default)]
struct Wedge {
    gate: Mutex<()>,
    entered: AtomicUsize,
    log: Log,
}

impl LinkObserver for Wedge {
    fn transaction(&self, device: DeviceId, took: Duration, error: Option<&'static str>) {
        if device == 0 {
            self.entered.fetch_add(1, Ordering::SeqCst);
            drop(self.gate.lock());
        }
        self.log.transaction(device, took, error);
    }
}

#[test]
fn a_port_that_blocks_delays_no_other_bus() {
    for other in [rtu, tcp] {
        let (_blocked_rig, blocked) = serve(&cell(rtu()));
        let (rig, served) = serve(&cell(other()));
        let mut wiring = blocked.wiring().clone();
        wiring.buses.push(BusSpec {
            name: "other".into(),
            config: served.wiring().buses[0].config.clone(),
        });
        wiring.devices[1].bus = 1;
        let wedge = Arc::new(Wedge::default());
        let links = Links::open(&wiring, || {}, Some(wedge.clone())).unwrap();
        let mut view = View::new(links.port());
        let gate = wedge.gate.lock().unwrap();
        let entered = wedge.entered.load(Ordering::SeqCst);
        view.until(|_| wedge.entered.load(Ordering::SeqCst) > entered);
        let before = wedge.log.count(0, None);

        go(&view, 1, 60_000);
        view.until(|view| view.signal(1, 0).is_some_and(|at| at != 0.into()));
        view.port.send(1, Command::Stop(2)).unwrap();
        view.until(|view| view.finished.contains_key(&2));
        assert_eq!(rig.get("motor", "moving"), Some(false.into()));
        assert_eq!(wedge.log.count(0, None), before);
        drop(gate);
    }
}

#[test]
fn a_link_whose_thread_is_blocked_goes_stale_by_the_watchdogs_clock_and_recovers() {
    let (rig, served) = serve(&cell(rtu()));
    let wedge = Arc::new(Wedge::default());
    let links = Links::open(served.wiring(), || {}, Some(wedge.clone())).unwrap();
    let mut view = View::new(links.port());
    view.until(|view| view.is_up(0));
    let gate = wedge.gate.lock().unwrap();
    let entered = wedge.entered.load(Ordering::SeqCst);
    view.until(|_| wedge.entered.load(Ordering::SeqCst) > entered);
    light(&view, 1);
    view.until(|view| {
        view.port.watch(ms(300));
        view.why_down(0).is_some_and(|why| why.contains("blocked"))
    });
    view.port.watch(Duration::MAX);
    assert!(view.signal(0, 1).is_none() && view.finished[&1].is_err());
    rig.set("io", "one", 7.into()).unwrap();
    drop(gate);
    view.until(|view| view.is_up(0));
    assert_eq!(
        (view.signal(0, 1), rig.get("io", "lamp")),
        (Some(7.into()), Some(false.into()))
    );
}

/// After an orderly close the kernel goes on sending what it holds. With the cable back in, an old
/// trigger would then reach the device after the new connection's stop.
#[test]
fn a_connection_that_is_given_up_is_reset_so_that_nothing_on_it_arrives_later() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let link = bus(json!({ "modbus_tcp": { "address": address } }));
    let _links = open(&wiring(link, vec![unit("m", 1, MotorConfig::default())]));
    let (mut stream, _) = listener.accept().unwrap();
    let end = stream.read_to_end(&mut Vec::new()).map_err(|e| e.kind());
    assert_eq!(end, Err(std::io::ErrorKind::ConnectionReset));
}
