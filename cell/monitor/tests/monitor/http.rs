use std::io::{Read, Write};
use std::net::TcpStream;

use uniflow_control::Outcome;
use uniflow_monitor::Listening;

use crate::support::*;

const CELL: &str = "
sequences:
  oven:
    tasks:
      bake: { steps: [{ name: bake, delay: 1ms }] }
      hang: { steps: [{ log: stall }] }
";

fn bake(real: &RealCell) {
    let started = real.cell.handle().start("oven", "bake", Default::default());
    let ended = started.wait().unwrap().ended.wait_timeout(PATIENCE);
    assert_eq!(ended.unwrap().unwrap().outcome, Outcome::Done);
}

#[test]
fn it_serves_the_page_and_the_metrics_and_takes_no_orders() {
    let real = real_cell(CELL);
    bake(&real);
    let runs = "runs_total{flow='oven',outcome='done',task='bake'}";
    until(|| sample(&get(&real.server, "/metrics").1, runs) == Some(1.0));
    assert!(get(&real.server, "/").1.starts_with("<!doctype html>"));
    assert_eq!(get(&real.server, "/healthz"), (200, "ok\n".into()));
    assert_eq!(get(&real.server, "/../Cargo.toml").0, 404);
    let post = "POST /state.json HTTP/1.1\r\nHost: localhost\r\n\r\n";
    assert_eq!(send(real.server.address(), post).0, 405);
}

#[test]
fn on_loopback_it_answers_to_no_name_that_a_stranger_could_own() {
    let real = real_cell(CELL);
    for (host, status) in [
        ("localhost:9464", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1:9464", 200),
        ("[::1]:9464", 200),
        ("rebound.test:9464", 403),
        ("localhost.rebound.test", 403),
        ("127.0.0.1.rebound.test", 403),
        ("", 403),
    ] {
        let request = format!("GET /state.json HTTP/1.1\r\nHost: {host}\r\n\r\n");
        until(|| send(real.server.address(), &request).0 != 503);
        assert_eq!(send(real.server.address(), &request).0, status, "{host}");
    }
}

#[test]
fn a_port_in_use_is_named_and_a_dropped_server_frees_it() {
    let real = real_cell(CELL);
    let address = real.server.address().to_string();
    let error = Listening::bind(&address).unwrap_err().to_string();
    assert!(
        error.contains(&address) && error.contains("in use"),
        "{error}"
    );
    let mut idle = TcpStream::connect(&address).unwrap();
    assert_eq!(get(&real.server, "/").0, 200);
    drop(real);
    assert!(matches!(idle.read(&mut [0]), Ok(0) | Err(_)));
    until(|| Listening::bind(&address).is_ok());

    let error = Listening::bind("9464").unwrap_err().to_string();
    assert!(error.contains("write HOST:PORT"), "{error}");
}

#[test]
fn clients_that_stall_are_pushed_out_and_hold_up_nothing() {
    let real = real_cell(CELL);
    let connect = |request: &str| {
        let mut stream = TcpStream::connect(real.server.address()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    let mut silent: Vec<_> = (0..60).map(|_| connect("GET /met")).collect();
    let _deaf: Vec<_> = (0..10)
        .map(|_| connect("GET /metrics HTTP/1.0\r\n\r\n"))
        .collect();
    bake(&real);
    assert_eq!(get(&real.server, "/metrics").0, 200);

    let mut open = 0;
    for stream in &mut silent {
        stream.set_nonblocking(true).unwrap();
        let read = stream.read(&mut [0]);
        open += u32::from(read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock));
    }
    assert!(open <= 32, "{open} are still connected");
}

#[test]
fn a_stalled_pump_shows_everywhere_and_is_asked_only_once() {
    let real = real_cell(&format!("{CELL}watchdog: 200ms"));
    let handle = real.cell.handle();
    let _started = handle.start("oven", "hang", Default::default());
    until(|| get(&real.server, "/healthz").1.contains("stalled"));
    assert_eq!(get(&real.server, "/healthz").0, 503);
    for _ in 0..3 {
        let answer = get(&real.server, "/state.json");
        assert_eq!(answer, (503, "the pump does not answer\n".into()));
    }
    let metrics = get(&real.server, "/metrics").1;
    assert_eq!(sample(&metrics, "pump_up"), Some(0.0));
    assert_eq!(sample(&metrics, "queue_depth"), Some(1.0));
    assert!(sample(&metrics, "pump_busy_seconds").unwrap() > 3.0);

    real.let_go.send(()).unwrap();
    until(|| get(&real.server, "/state.json").1.contains("pump_stalled"));
    let alarm = "alarm_standing{code='pump_stalled',severity='alarm',source='cell'}";
    assert_eq!(sample(&get(&real.server, "/metrics").1, alarm), Some(1.0));

    let RealCell { cell, server, .. } = real;
    cell.shutdown();
    let answer = get(&server, "/healthz");
    assert_eq!(answer, (503, "the cell has shut down\n".into()));
}
