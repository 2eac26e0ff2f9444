//! Modbus RTU at 115,200 baud, on a pty whose far end keeps to the time that a wire would take.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serialport::{SerialPort, TTYPort};
use uniflow_app::App;

use crate::cells;
use crate::process::PATIENCE;
use crate::report::Unit::{Nanoseconds, Other};
use crate::report::{Figure, Report, Target, nanos};

const UNITS: u8 = 8;
const BAUD: u32 = 115_200;
pub const CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_MODBUS);
/// The silence that the standard asks before a request, at this rate.
pub const GAP: Duration = Duration::from_micros(1750);
const WRITE_REGISTER: u8 = 6;

pub fn wire_time(bytes: usize, baud: u32) -> Duration {
    Duration::from_secs(10) * bytes as u32 / baud
}

/// A sleep would be late, and neither the wire nor a good script is.
pub fn wait_until(time: Instant) {
    while Instant::now() < time {}
}

/// A read of ten registers, from a device that answers at once, and the gap after it.
fn transaction() -> Duration {
    wire_time(8 + 25, BAUD) + GAP
}

/// A cell that keeps the bus full, and the time and function of each of its requests.
fn saturated() -> (App, Receiver<(Instant, u8)>) {
    let (mut far, near) = TTYPort::pair().unwrap();
    far.set_timeout(PATIENCE).unwrap();
    let port = near.name().unwrap();
    let devices =
        (1..=UNITS).map(|n| format!("  d{n}: {{ driver: reader, bus: rs485, unit: {n} }}\n"));
    let bus = format!("{{ modbus_rtu: {{ port: {port}, baud: {BAUD} }}, scan: 1ms }}");
    let (heard, requests) = mpsc::channel();
    let app = cells::open(&format!(
        "buses: {{ rs485: {bus} }}\ndevices:\n{}",
        String::from_iter(devices)
    ));
    thread::spawn(move || {
        let (mut request, mut near) = ([0; 8], Some(near));
        while far.read_exact(&mut request).is_ok() {
            let began = Instant::now();
            // From now on the pty closes when the cell does.
            near.take();
            let _ = heard.send((began, request[1]));
            let mut reply = request.to_vec();
            if request[1] != WRITE_REGISTER {
                reply = vec![request[0], request[1], 2 * request[5]];
                reply.resize(3 + 2 * usize::from(request[5]), 0);
                reply.extend(CRC.checksum(&reply).to_le_bytes());
            }
            wait_until(began + wire_time(request.len() + reply.len(), BAUD));
            let _ = far.write_all(&reply);
        }
    });
    app.handle().ready().wait().unwrap();
    (app, requests)
}

pub fn scans(report: &mut Report) {
    let (_app, requests) = saturated();
    let times: Vec<_> = requests.iter().skip(50).take(1000).collect();
    let cycles = times.windows(2).map(|pair| nanos(pair[1].0 - pair[0].0));
    let cycles = Figure::new(cycles.collect(), Nanoseconds);
    let wire = Figure::new(vec![nanos(transaction())], Nanoseconds);
    report.ratio(
        "An RTU read at 115,200 baud",
        &cycles,
        ("the wire", &wire),
        Target::None,
    );
    let share = 100.0 * nanos(transaction()) / cycles.quantile(0.5);
    let share = Figure::new(vec![share], Other("%"));
    report.alone(
        "… as a share of what the wire allows",
        &share,
        Target::AtLeast(90.0),
    );
}

pub fn stops(report: &mut Report) {
    let (app, requests) = saturated();
    let samples = (0..100).map(|_| {
        // Long enough for every unit to have been stopped, and at any point of a transaction.
        sleep(Duration::from_micros(fastrand::u64(50_000..55_000)));
        requests.try_iter().for_each(drop);
        let began = Instant::now();
        app.handle().stop().unwrap();
        let mut coming = std::iter::from_fn(|| requests.recv_timeout(PATIENCE).ok());
        let (time, _) = coming.find(|request| request.1 == WRITE_REGISTER).unwrap();
        nanos(time - began)
    });
    let stops = Figure::new(samples.collect(), Nanoseconds);
    let wire = Figure::new(vec![nanos(transaction())], Nanoseconds);
    report.ratio(
        "Stop to wire, on a full RTU bus",
        &stops,
        ("one transaction", &wire),
        Target::None,
    );
}
