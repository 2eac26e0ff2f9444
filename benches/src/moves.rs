//! The time from the end of one move to the start of the next, at the far end of a pty that keeps to
//! the time of a wire. The peer is a plain script that asks only the device that moves.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, from_value, json};
use serialport::{SerialPort, TTYPort};
use uniflow_drivers::{
    Cia402Config, DeviceConfig, LeadshineIclConfig, Robotiq2fConfig, Simulation,
};

use crate::cells;
use crate::process::PATIENCE;
use crate::report::Unit::Nanoseconds;
use crate::report::{Figure, Report, Sampler, Target, in_turns, nanos};
use crate::rtu::{CRC, GAP};

/// How many moves a turn has. Its sample is their mean, since a median would hide the unlucky ones.
const MOVES: usize = 24;

/// How finely the end of a move is found.
const STEP: Duration = Duration::from_micros(10);

const PULSES_PER_MM: u32 = 500;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Leadshine,
    Cia402,
    Gripper,
}

impl Kind {
    fn settings(self) -> Json {
        let mut axis = json!({
            "pulses_per_mm": PULSES_PER_MM, "limits": [0, 60], "speed": 400, "acceleration": 10000,
        });
        if self == Kind::Cia402 {
            (axis["velocity_scale"], axis["acceleration_scale"]) = (json!(1), json!(1));
            axis["registers"] = json!({
                "controlword": 0, "statusword": 1, "mode": 2, "mode_display": 3,
                "target_position": 4, "actual_position": 6, "profile_velocity": 8,
                "profile_acceleration": 10, "profile_deceleration": 12,
            });
            axis["order"] = json!("abcd");
        }
        match self {
            Kind::Gripper => json!({ "speed": 150 }),
            _ => axis,
        }
    }

    fn driver(self) -> (&'static str, Simulation) {
        fn of<C: DeviceConfig>(settings: Json) -> (&'static str, Simulation) {
            (C::DRIVER, from_value::<C>(settings).unwrap().simulator())
        }
        match self {
            Kind::Leadshine => of::<LeadshineIclConfig>(self.settings()),
            Kind::Cia402 => of::<Cia402Config>(self.settings()),
            Kind::Gripper => of::<Robotiq2fConfig>(self.settings()),
        }
    }
}

/// The first two units take turns. Each goes out by a new number of millimetres, and back to 2.
fn moves() -> Vec<(u8, u32)> {
    let mut random = fastrand::Rng::with_seed(1);
    let target = |n: usize| if n % 4 < 2 { random.u32(4..16) } else { 2 };
    let units = [1, 2].into_iter().cycle();
    units.zip((0..MOVES).map(target)).collect()
}

fn wire_time(bytes: usize, baud: u32) -> Duration {
    Duration::from_secs(10) * bytes as u32 / baud
}

/// A sleep would be late, and neither the wire nor a good script is.
fn wait_until(time: Instant) {
    while Instant::now() < time {}
}

/// Serves simulated devices. Gives the port, and how long all had stood still at each start of a move.
fn line(kind: Kind, count: u8, baud: u32) -> (TTYPort, Receiver<Duration>) {
    let (mut far, near) = TTYPort::pair().unwrap();
    far.set_timeout(Duration::from_secs(3600)).unwrap();
    let (tell, gaps) = mpsc::channel();
    thread::spawn(move || {
        let mut devices = Vec::from_iter((0..count).map(|_| kind.driver().1));
        let moves = |it: &Simulation| it.model().get("moving") == Some(true.into());
        let (epoch, mut frame) = (Instant::now(), [0; 256]);
        let (mut moving, mut time) = (None, Duration::ZERO);
        while far.read_exact(&mut frame[..8]).is_ok() {
            let began = epoch.elapsed();
            let length = 8 + usize::from(frame[1] == 16) * (1 + usize::from(frame[6]));
            far.read_exact(&mut frame[8..length]).unwrap();
            let heard = began + wire_time(length, baud);
            while let Some(index) = moving.filter(|_| time < heard) {
                let device: &mut Simulation = &mut devices[index];
                time = heard.min(time + STEP);
                device.model_mut().advance(time);
                moving = moving.filter(|_| moves(device));
            }
            let index = usize::from(frame[0] - 1);
            devices[index].model_mut().advance(heard);
            let reply = devices[index].answer_rtu(frame[0], &frame[..length]);
            if moving.is_none() && moves(&devices[index]) {
                let _ = tell.send(heard - time);
                (moving, time) = (Some(index), heard);
            }
            wait_until(epoch + heard + wire_time(reply.len(), baud));
            let _ = far.write_all(&reply);
        }
    });
    (near, gaps)
}

/// The mean of the gaps inside a turn.
fn mean(gaps: &Receiver<Duration>, turn: impl FnOnce()) -> Vec<f64> {
    gaps.try_iter().for_each(drop);
    turn();
    let gaps = Vec::from_iter(gaps.try_iter().map(nanos));
    assert_eq!(gaps.len(), MOVES);
    vec![gaps[1..].iter().sum::<f64>() / (MOVES - 1) as f64]
}

fn uniflow(kind: Kind, count: u8, baud: u32) -> Sampler<'static> {
    let (port, gaps) = line(kind, count, baud);
    let device = |unit: u8| {
        let mut device = kind.settings();
        device["driver"] = kind.driver().0.into();
        (device["bus"], device["unit"]) = ("line".into(), unit.into());
        (format!("d{unit}"), device)
    };
    let (setup, task, argument): (&[_], _, _) = match kind {
        Kind::Gripper => (&["activate"], "move", "opening"),
        _ => (&["enable", "home"], "move_to", "position"),
    };
    let step = |(unit, to)| json!({ "run": format!("d{unit}.{task}"), "args": { argument: to } });
    let steps = Vec::from_iter(moves().into_iter().map(step));
    let cell = json!({
        "buses": { "line": { "modbus_rtu": { "port": port.name(), "baud": baud } } },
        "devices": serde_json::Map::from_iter((1..=count).map(device)),
        "sequences": { "job": { "tasks": { "work": { "steps": steps } } } },
    });
    let app = cells::open(&cell.to_string());
    app.handle().ready().wait().unwrap();
    drop(port);
    for flow in ["d1", "d2"] {
        setup
            .iter()
            .for_each(|task| _ = cells::run(&app, flow, task));
    }
    Box::new(move || mean(&gaps, || _ = cells::run(&app, "job", "work")))
}

struct Script {
    port: TTYPort,
    quiet_at: Instant,
}

impl Script {
    fn ask(&mut self, mut frame: Vec<u8>, reply_length: usize) -> Vec<u8> {
        frame.extend(CRC.checksum(&frame).to_le_bytes());
        wait_until(self.quiet_at);
        self.port.write_all(&frame).unwrap();
        let mut reply = vec![0; reply_length];
        self.port.read_exact(&mut reply).unwrap();
        self.quiet_at = Instant::now() + GAP;
        reply
    }

    fn read(&mut self, unit: u8, address: u16, count: u8) -> Vec<u8> {
        let [high, low] = address.to_be_bytes();
        let reply = self.ask(
            vec![unit, 3, high, low, 0, count],
            5 + 2 * usize::from(count),
        );
        reply[3..].to_vec()
    }

    fn write(&mut self, unit: u8, address: u16, words: &[u16]) {
        let ([high, low], count) = (address.to_be_bytes(), words.len() as u8);
        let mut frame = match count {
            1 => vec![unit, 6, high, low],
            _ => vec![unit, 16, high, low, 0, count, 2 * count],
        };
        frame.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self.ask(frame, 8);
    }

    /// The gripper's maker asks for 5 ms from one request to it to the next.
    fn gripper_status(&mut self, unit: u8, asked: &mut Instant) -> Vec<u8> {
        wait_until(*asked + Duration::from_millis(5));
        *asked = Instant::now().max(self.quiet_at);
        self.read(unit, 0x07D0, 3)
    }

    fn set_up(&mut self, kind: Kind, unit: u8) {
        match kind {
            Kind::Leadshine => self.write(unit, 0x000F, &[1]),
            Kind::Cia402 => {
                let split = |rate: u32| [((rate >> 16) as u16), rate as u16];
                self.write(unit, 2, &[1]);
                self.write(unit, 8, &[400, 10_000, 10_000].map(split).concat());
                for word in [6, 7, 15] {
                    self.write(unit, 0, &[word]);
                }
            }
            Kind::Gripper => {
                self.write(unit, 0x03E8, &[0x0100, 0, 0]);
                while self.read(unit, 0x07D0, 1)[0] & 0x30 != 0x30 {}
            }
        }
    }

    /// Starts a move, asks for the status until it has ended, and then reads where.
    fn make(&mut self, kind: Kind, unit: u8, to: u32) {
        let pulses = (to * PULSES_PER_MM) as u16;
        match kind {
            Kind::Leadshine => {
                self.write(unit, 0x6200, &[1, 0, pulses, 1200, 34, 34, 0, 0x10]);
                while self.read(unit, 0x1003, 1)[1] & 0x04 != 0 {}
                self.read(unit, 0x602A, 4);
            }
            Kind::Cia402 => {
                self.write(unit, 4, &[0, pulses]);
                self.write(unit, 0, &[0x3F]);
                self.write(unit, 0, &[0x0F]);
                while self.read(unit, 1, 1)[0] & 0x04 == 0 {}
                self.read(unit, 6, 2);
            }
            Kind::Gripper => {
                let mut asked = Instant::now().max(self.quiet_at);
                self.write(unit, 0x03E8, &[0x0900, 228 - to as u16 * 225 / 85, 0xFF80]);
                while self.gripper_status(unit, &mut asked)[0] & 0xC0 == 0 {}
            }
        }
    }
}

fn script(kind: Kind, count: u8, baud: u32) -> Sampler<'static> {
    let ((mut port, gaps), quiet_at) = (line(kind, count, baud), Instant::now());
    port.set_timeout(PATIENCE).unwrap();
    let mut script = Script { port, quiet_at };
    (1..=2).for_each(|unit| script.set_up(kind, unit));
    Box::new(move || {
        let make = |(unit, to)| script.make(kind, unit, to);
        mean(&gaps, || moves().into_iter().for_each(make))
    })
}

pub fn between(report: &mut Report) {
    for (kind, what, count, baud, target) in [
        (Kind::Leadshine, "Leadshine drives", 3, 115_200, 0.85),
        (Kind::Leadshine, "Leadshine drives", 6, 115_200, 0.85),
        (Kind::Leadshine, "Leadshine drives", 12, 115_200, 0.85),
        (Kind::Leadshine, "Leadshine drives", 4, 38_400, 0.85),
        (Kind::Cia402, "CiA 402 drives", 3, 115_200, 1.0),
        (Kind::Gripper, "Robotiq grippers", 2, 115_200, 1.0),
    ] {
        // They do not take turns, since the scans of a cell at rest would take a core from the script.
        let [theirs] = in_turns(3, Nanoseconds, [script(kind, count, baud)]);
        let [ours] = in_turns(15, Nanoseconds, [uniflow(kind, count, baud)]);
        let work = format!("Between two moves, {count} {what} at {baud} baud");
        let peer = ("a plain script", &theirs);
        report.ratio(&work, &ours, peer, Target::AtMost(target));
        if kind == Kind::Leadshine && count <= 4 {
            // The status's reply, the position's request and reply, and the next move's request.
            let wire = wire_time(7 + 8 + 13 + 25, baud) + 2 * GAP;
            let wire = Figure::new(vec![nanos(wire)], Nanoseconds);
            report.ratio("… floor: the wire", &wire, peer, Target::None);
        }
    }
}
