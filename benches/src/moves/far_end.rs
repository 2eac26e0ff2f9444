//! Simulated devices at the far end of a pty, which keeps to the time of a wire.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serialport::{SerialPort, TTYPort};
use uniflow_drivers::{SerialSimulator, Simulation, Simulator};

use crate::rtu::{wait_until, wire_time};

/// How finely the end of a move is found.
const STEP: Duration = Duration::from_micros(10);

fn moves(device: &dyn Simulator) -> bool {
    device.get("moving") == Some(true.into())
}

/// Serves until the port is closed. Gives it, and how long all had stood still at each start of a move.
pub fn serve(mut devices: Vec<Simulation>, baud: u32) -> (TTYPort, Receiver<Duration>) {
    let (far, near) = TTYPort::pair().unwrap();
    let (tell, gaps) = mpsc::channel();
    thread::spawn(move || match &mut devices[..] {
        [Simulation::Serial(device)] => serve_bytes(far, device.as_mut(), baud, &tell),
        devices => serve_modbus(far, devices, baud, &tell),
    });
    (near, gaps)
}

fn serve_modbus(mut far: TTYPort, devices: &mut [Simulation], baud: u32, tell: &Sender<Duration>) {
    far.set_timeout(Duration::from_secs(3600)).unwrap();
    let (epoch, mut frame) = (Instant::now(), [0; 256]);
    let (mut moving, mut time) = (None, Duration::ZERO);
    while far.read_exact(&mut frame[..8]).is_ok() {
        let began = epoch.elapsed();
        let length = match frame[1] {
            15 | 16 => 9 + usize::from(frame[6]),
            _ => 8,
        };
        far.read_exact(&mut frame[8..length]).unwrap();
        let heard = began + wire_time(length, baud);
        while let Some(index) = moving.filter(|_| time < heard) {
            let device: &mut Simulation = &mut devices[index];
            time = heard.min(time + STEP);
            device.model_mut().advance(time);
            moving = moving.filter(|_| moves(device.model()));
        }
        let index = usize::from(frame[0] - 1);
        devices[index].model_mut().advance(heard);
        let reply = devices[index].answer_rtu(frame[0], &frame[..length]);
        if moving.is_none() && moves(devices[index].model()) {
            let _ = tell.send(heard - time);
            (moving, time) = (Some(index), heard);
        }
        wait_until(epoch + heard + wire_time(reply.len(), baud));
        let _ = far.write_all(&reply);
    }
}

/// The bytes that are under way in one direction, each with the time when it arrives.
#[derive(Default)]
struct Wire(VecDeque<(Duration, u8)>);

impl Wire {
    /// Takes the bytes that are sent now, and gives those that have arrived.
    fn pass(&mut self, sent: &[u8], now: Duration, baud: u32) -> Vec<u8> {
        for &byte in sent {
            let free = self.0.back().map_or(now, |last| last.0.max(now));
            self.0.push_back((free + wire_time(1, baud), byte));
        }
        let arrived = self.0.partition_point(|byte| byte.0 <= now);
        self.0.drain(..arrived).map(|byte| byte.1).collect()
    }
}

fn serve_bytes(
    mut far: TTYPort,
    device: &mut dyn SerialSimulator,
    baud: u32,
    tell: &Sender<Duration>,
) {
    far.set_timeout(Duration::ZERO).unwrap();
    let (epoch, mut bytes) = (Instant::now(), [0; 256]);
    let (mut down, mut up) = (Wire::default(), Wire::default());
    let mut still_since = Some(Duration::ZERO);
    loop {
        let count = match far.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::TimedOut => 0,
            Err(_) => return,
            Ok(count) => count,
        };
        let (now, mut said) = (epoch.elapsed(), Vec::new());
        device.advance(now);
        device.receive(&down.pass(&bytes[..count], now, baud));
        device.transmit(&mut said);
        let _ = far.write_all(&up.pass(&said, now, baud));
        if !moves(device) {
            still_since.get_or_insert(now);
        } else if let Some(since) = still_since.take() {
            let _ = tell.send(now - since);
        }
    }
}
