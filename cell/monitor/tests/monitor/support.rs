use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;
use uniflow_control::{Cell, Event, EventKind, Options, Plan, Registry, VirtualCell};
use uniflow_file::{Report, Source};
use uniflow_monitor::{Listening, Monitor, Server};

pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn check(file: &str) -> Result<Arc<Plan>, Report> {
    let mut registry = Registry::default();
    uniflow_monitor::register(&mut registry);
    registry.check(&Source::new("test.yaml", file))
}

fn monitored(file: &str) -> (Arc<Plan>, Monitor, Options) {
    let plan = check(file).unwrap_or_else(|report| panic!("{report}"));
    let (monitor, mut options) = (Monitor::new(&plan), Options::default());
    monitor.attach(&mut options);
    (plan, monitor, options)
}

pub fn virtual_cell(file: &str) -> (VirtualCell, Monitor) {
    let (plan, monitor, options) = monitored(file);
    let mut cell = VirtualCell::new(plan.clone(), plan.rig(), options);
    cell.ready();
    (cell, monitor)
}

/// A served cell with no devices, whose pump stalls in a `log` step until it is let go.
pub struct RealCell {
    pub let_go: mpsc::Sender<()>,
    pub cell: Cell,
    pub server: Server,
}

pub fn real_cell(file: &str) -> RealCell {
    let (plan, monitor, mut options) = monitored(file);
    let (let_go, held) = mpsc::channel();
    let held = Mutex::new(held);
    options.listeners.push(Box::new(move |event: &Event| {
        if matches!(&event.kind, EventKind::Note { message, .. } if message == "stall") {
            let _ = held.lock().unwrap().recv();
        }
    }));
    options.storage = Options::without_store().storage;
    let cell = Cell::start(plan, options).unwrap();
    let server = monitor.serve(loopback(), cell.handle()).unwrap();
    RealCell {
        let_go,
        cell,
        server,
    }
}

pub fn loopback() -> Listening {
    Listening::bind("127.0.0.1:0").unwrap()
}

/// The value of `uniflow_SERIES`, whose labels are in alphabetical order and may use `'` for `"`.
pub fn sample(text: &str, series: &str) -> Option<f64> {
    let prefix = format!("uniflow_{} ", series.replace('\'', "\""));
    let value = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
    Some(value.parse().unwrap())
}

#[track_caller]
pub fn expect(monitor: &Monitor, samples: &[(&str, f64)]) {
    let text = monitor.metrics(None);
    for (series, value) in samples {
        let found = sample(&text, series);
        let is_right = found.is_some_and(|found| (found - value).abs() < 1e-6);
        assert!(is_right, "{series} is {found:?}, not {value}");
    }
}

/// The status and the body.
pub fn send(address: SocketAddr, request: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.into())
}

/// With HTTP/1.0, the body does not come in chunks.
pub fn get(server: &Server, path: &str) -> (u16, String) {
    let request = format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
    send(server.address(), &request)
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never came true");
        std::thread::sleep(Duration::from_millis(10));
    }
}
