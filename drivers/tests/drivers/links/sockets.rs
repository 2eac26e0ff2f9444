//! Devices on loopback sockets: Modbus servers with habits of their own, and the `tcp` bus.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::sync::{Arc, mpsc};

use serde_json::{from_value, json};
use uniflow_drivers::*;
use uniflow_value::Args;

use super::support::*;

/// A Modbus TCP server with one holding register.
#[derive(Default)]
struct Server {
    word: AtomicU16,
    writes: AtomicUsize,
    connections: AtomicUsize,
}

impl Server {
    /// Answers one request, with the transaction id that `id` makes of the request's.
    fn answer(&self, stream: &mut TcpStream, id: fn(u16) -> u16) -> Option<()> {
        let mut request = [0; 12];
        stream.read_exact(&mut request).ok()?;
        let mut reply = request.to_vec();
        if request[7] == 6 {
            self.word
                .store(u16::from_be_bytes([request[10], request[11]]), SeqCst);
            self.writes.fetch_add(1, SeqCst);
        } else {
            let [high, low] = self.word.load(SeqCst).to_be_bytes();
            reply.splice(5.., [5, request[6], 3, 2, high, low]);
        }
        reply[..2].copy_from_slice(&id(u16::from_be_bytes([request[0], request[1]])).to_be_bytes());
        stream.write_all(&reply).ok()
    }
}

/// Links to a server that gives each connection, with its number, to `talk`.
fn connect(timeout: &str, talk: fn(&Server, &mut TcpStream, usize)) -> (Arc<Server>, Links, View) {
    let (listener, server) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<Server>::default(),
    );
    let link =
        json!({ "modbus_tcp": { "address": listener.local_addr().unwrap() }, "timeout": timeout });
    let served = server.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            talk(
                &served,
                &mut stream,
                served.connections.fetch_add(1, SeqCst),
            );
        }
    });
    let device = io(json!({ "word": { "holding_register": 0, "safe": 0 } }));
    let links = Links::open(&wiring(bus(link), vec![unit("io", 1, device)]), || {}, None).unwrap();
    let view = View::new(links.port());
    (server, links, view)
}

#[track_caller]
fn stays_up_and_takes_each_write_once(talk: fn(&Server, &mut TcpStream, usize)) {
    let (server, _links, mut view) = connect("2s", talk);
    view.until(|view| view.is_up(0));
    for id in 1..=5 {
        let value = (id as i64).into();
        view.port
            .send(
                0,
                Command::Write {
                    id,
                    signal: 0,
                    value,
                },
            )
            .unwrap();
        view.until(|view| view.finished.contains_key(&id));
        assert_eq!(
            (&view.finished[&id], view.signal(0, 0)),
            (&Ok(Args::new()), Some((id as i64).into()))
        );
    }
    assert_eq!(server.writes.load(SeqCst), 5);
    assert!(
        !view
            .reports
            .iter()
            .any(|(_, report)| matches!(report, Report::Health(Health::Down(_))))
    );
}

#[test]
fn a_server_may_close_after_each_reply() {
    stays_up_and_takes_each_write_once(|server, stream, _| {
        server.answer(stream, |id| id);
        // It is slow to close, so the next request is on its way by then.
        let _ = stream.peek(&mut [0]);
    });
}

#[test]
fn a_server_may_turn_a_new_connection_away_for_a_moment() {
    let (server, _links, mut view) = connect("2s", |server, stream, number| match number {
        0 => (0..3).for_each(|_| _ = server.answer(stream, |id| id)),
        1 => {}
        _ => while server.answer(stream, |id| id).is_some() {},
    });
    view.until(|_| server.connections.load(SeqCst) > 2);
    server.word.store(7, SeqCst);
    view.until(|view| view.signal(0, 0) == Some(7.into()));
    assert!(
        !view
            .reports
            .iter()
            .any(|(_, report)| matches!(report, Report::Health(Health::Down(_))))
    );
}

#[test]
fn a_server_may_swap_the_transaction_id_or_leave_it_zero() {
    stays_up_and_takes_each_write_once(
        |server, stream, _| while server.answer(stream, u16::swap_bytes).is_some() {},
    );
    stays_up_and_takes_each_write_once(
        |server, stream, _| while server.answer(stream, |_| 0).is_some() {},
    );
}

#[test]
fn without_transaction_ids_a_late_reply_cannot_meet_the_next_request() {
    let (server, _links, mut view) = connect("200ms", |server, stream, _| {
        server.answer(stream, |_| 0);
        // It leaves the second request unanswered, and no third may come on this connection.
        let mut rest = Vec::new();
        let _ = stream.read_to_end(&mut rest);
        server.writes.fetch_max(rest.len(), SeqCst);
    });
    view.until(|_| server.connections.load(SeqCst) > 2);
    assert_eq!(server.writes.load(SeqCst), 12);
}

#[test]
fn any_other_transaction_id_is_named() {
    let (_, _links, mut view) =
        connect(
            "200ms",
            |server, stream, _| while server.answer(stream, |_| 4660).is_some() {},
        );
    view.until(|view| {
        view.why_down(0)
            .is_some_and(|why| why.contains("transaction id 4660"))
    });
}

fn supply(address: impl ToString, more: serde_json::Value) -> Wiring {
    let mut settings =
        json!({ "outputs": { "power": { "on": "ON", "off": "OFF", "safe": false } } });
    settings
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    let config: SerialLineConfig = from_value(settings).unwrap();
    let link = bus(json!({ "tcp": { "address": address.to_string() } }));
    wiring(link, vec![DeviceSpec::new("psu", 0, config)])
}

#[test]
fn an_instrument_on_a_socket_gets_its_last_safe_value_before_an_orderly_close() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let links = Links::open(
        &supply(listener.local_addr().unwrap(), json!({})),
        || {},
        None,
    )
    .unwrap();
    let (heard, hears) = mpsc::channel();
    std::thread::spawn(move || {
        let mut text = String::new();
        let end = listener.accept().unwrap().0.read_to_string(&mut text);
        heard.send((text, end.is_ok()))
    });
    let mut view = View::new(links.port());
    view.port
        .send(
            0,
            Command::Write {
                id: 1,
                signal: 0,
                value: true.into(),
            },
        )
        .unwrap();
    view.until(|view| view.finished.contains_key(&1));
    view.port.trip();
    drop(links);
    assert_eq!(hears.recv().unwrap(), ("OFF\r\nON\r\nOFF\r\n".into(), true));
}

#[test]
fn an_instrument_that_falls_silent_gets_a_new_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let identify = json!({ "identify": { "request": "*IDN?", "reply": "ACME" } });
    let mut wiring = supply(listener.local_addr().unwrap(), identify);
    wiring.devices[0].timeout = Some(uniflow_value::TimeSpan::from_millis(20));
    let _links = Links::open(&wiring, || {}, None).unwrap();
    let (mut first, _) = listener.accept().unwrap();
    first.set_read_timeout(Some(ms(60_000))).unwrap();
    let began = std::time::Instant::now();
    while first.read(&mut [0; 64]).is_ok_and(|length| length > 0) {
        assert!(began.elapsed() < ms(30_000));
    }
    listener.accept().unwrap();
}

#[test]
fn a_probe_calls_an_instrument_reachable_only_if_it_has_answered() {
    for (more, said) in [
        (json!({}), "NOT KNOWN"),
        (
            json!({ "identify": { "request": "*IDN?", "reply": "ACME" } }),
            "): reachable",
        ),
    ] {
        let wiring = supply("127.0.0.1:1", more);
        let served = Rig::new(&wiring).serve(&wiring, |_| true).unwrap();
        let table = probe(served.wiring(), &[]).unwrap().to_string();
        assert!(table.contains(said), "{table}");
    }
}

#[test]
fn a_grbl_on_a_socket_homes_and_moves() {
    let stage: GrblConfig = from_value(json!({ "axes": { "x": { "limits": [-50, 0] } } })).unwrap();
    let mut bench = Bench::on(
        bus(json!({ "tcp": { "address": "127.0.0.1:23" } })),
        DeviceSpec::new("stage", 0, stage),
    );
    bench.up();
    bench.run("home", &[]).unwrap();
    bench.run("move_to", &[("x", (-20).into())]).unwrap();
    assert_eq!(bench.get("x"), (-20.0).into());
}

#[test]
fn a_port_without_direction_control_says_so() {
    let plain = wiring(
        rtu(),
        vec![unit("io", 255, io(json!({ "a": { "coil": 0 } })))],
    );
    let served = Rig::new(&plain).serve(&plain, |_| true).unwrap();
    let mut wiring = served.wiring().clone();
    wiring.buses[0]
        .config
        .modbus_rtu
        .as_mut()
        .unwrap()
        .direction = Direction::Rts;
    assert_eq!(wiring.check(), []);
    let table = probe(&wiring, &[]).unwrap().to_string();
    assert!(table.contains("has no RS-485 direction control"), "{table}");
}
