//! The time from the end of one move to the start of the next, at the far end of a pty that keeps to
//! the time of a wire. The peer is a plain script that asks only the device that moves.

mod far_end;
mod io_module;
mod script;

use std::sync::mpsc::Receiver;
use std::time::Duration;

use serde_json::{Map, Value as Json, json};
use serialport::{SerialPort, TTYPort};
use uniflow_drivers::Simulation;

use crate::cells;
use crate::report::Unit::Nanoseconds;
use crate::report::{Figure, Report, Sampler, Target, in_turns, nanos};
use crate::rtu::{GAP, wire_time};
use io_module::IoModule;
use script::Script;

/// How many moves a turn has. Its sample is their mean, since a median would hide the unlucky ones.
const MOVES: usize = 24;

const PULSES_PER_MM: u32 = 500;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Leadshine,
    Cia402,
    Profile,
    Gripper,
    Cylinder,
    Station,
    Grbl,
}

/// The devices `d1`, `d2` and so on, and the line that they share.
#[derive(Clone, Copy)]
struct Line {
    kind: Kind,
    count: u8,
    baud: u32,
}

impl Line {
    fn device(self, unit: u8) -> Json {
        let axis = |mut device: Json| {
            (device["bus"], device["unit"]) = (json!("line"), json!(unit));
            (device["pulses_per_mm"], device["limits"]) = (json!(PULSES_PER_MM), json!([0, 60]));
            (device["speed"], device["acceleration"]) = (json!(400), json!(10_000));
            device
        };
        match self.kind {
            Kind::Leadshine => axis(json!({ "driver": "leadshine_icl" })),
            Kind::Profile => axis(json!({ "profile": "oriental_az" })),
            Kind::Cia402 => axis(json!({
                "driver": "cia402", "velocity_scale": 1, "acceleration_scale": 1, "order": "abcd",
                "registers": {
                    "controlword": 0, "statusword": 1, "mode": 2, "mode_display": 3,
                    "target_position": 4, "actual_position": 6, "profile_velocity": 8,
                    "profile_acceleration": 10, "profile_deceleration": 12,
                },
            })),
            Kind::Gripper => {
                json!({ "driver": "robotiq_2f", "bus": "line", "unit": unit, "speed": 150 })
            }
            Kind::Cylinder => json!({
                "driver": "cylinder", "extend": "io.q0", "extended": "io.i0", "retracted": "io.i1",
            }),
            Kind::Station => json!({
                "driver": "plc_station", "start": "io.q0", "acknowledge": "io.q1",
                "busy": "io.i0", "done": "io.i1", "timeout": "5s",
            }),
            Kind::Grbl => json!({
                "driver": "grbl", "bus": "line", "axes": { "x": { "limits": [-60, 0] } }, "speed": 80,
            }),
        }
    }

    /// The first two units take turns. Each goes out by a new number of millimetres, and back to 2.
    fn moves(self) -> Vec<(u8, u32)> {
        let (mut random, units) = (fastrand::Rng::with_seed(1), self.count.min(2));
        let is_out = |n: usize| (n / usize::from(units)).is_multiple_of(2);
        let target = |n| if is_out(n) { random.u32(4..16) } else { 2 };
        (1..=units).cycle().zip((0..MOVES).map(target)).collect()
    }

    fn step(self, (unit, to): (u8, u32)) -> Json {
        let (task, args) = match self.kind {
            Kind::Gripper => ("move", json!({ "opening": to })),
            Kind::Cylinder if to > 2 => ("extend", json!({})),
            Kind::Cylinder => ("retract", json!({})),
            Kind::Station => ("run", json!({})),
            Kind::Grbl => ("move_to", json!({ "x": -f64::from(to) })),
            _ => ("move_to", json!({ "position": to })),
        };
        json!({ "run": format!("d{unit}.{task}"), "args": args })
    }

    fn cell(self, port: &str) -> String {
        let device = |unit| (format!("d{unit}"), self.device(unit));
        let mut devices = Map::from_iter((1..=self.count).map(device));
        if matches!(self.kind, Kind::Cylinder | Kind::Station) {
            let signals = json!({
                "q0": { "coil": 0, "safe": false }, "q1": { "coil": 1, "safe": false },
                "i0": { "discrete_input": 0 }, "i1": { "discrete_input": 1 },
            });
            let io = json!({ "driver": "modbus_io", "bus": "line", "unit": 1, "signals": signals });
            devices.insert("io".into(), io);
        }
        let link = match self.kind {
            Kind::Grbl => "serial",
            _ => "modbus_rtu",
        };
        let steps = Vec::from_iter(self.moves().into_iter().map(|it| self.step(it)));
        let cell = json!({
            "buses": { "line": { link: { "port": port, "baud": self.baud } } },
            "devices": devices,
            "sequences": { "job": { "tasks": { "work": { "steps": steps } } } },
        });
        cell.to_string()
    }

    fn serve(self) -> (TTYPort, Receiver<Duration>) {
        let devices = match self.kind {
            Kind::Cylinder | Kind::Station => vec![Simulation::modbus(IoModule::new(self.kind))],
            _ => {
                let plan = cells::plan(&self.cell("/dev/null"));
                Vec::from_iter(
                    plan.wiring
                        .devices
                        .iter()
                        .map(|it| it.device.new_simulator()),
                )
            }
        };
        far_end::serve(devices, self.baud)
    }

    fn under_uniflow(self) -> Sampler<'static> {
        let (port, gaps) = self.serve();
        let app = cells::open(&self.cell(&port.name().unwrap()));
        app.handle().ready().wait().unwrap();
        drop(port);
        let setup: &[_] = match self.kind {
            Kind::Leadshine | Kind::Cia402 | Kind::Profile => &["enable", "home"],
            Kind::Gripper => &["activate"],
            Kind::Grbl => &["home"],
            Kind::Cylinder | Kind::Station => &[],
        };
        for unit in 1..=self.count.min(2) {
            for task in setup {
                cells::run(&app, &format!("d{unit}"), task);
            }
        }
        Box::new(move || mean(&gaps, || _ = cells::run(&app, "job", "work")))
    }

    fn under_a_script(self, is_careful: bool) -> Sampler<'static> {
        let (port, gaps) = self.serve();
        let mut script = Script::new(port, self.kind, is_careful);
        (1..=self.count.min(2)).for_each(|unit| script.set_up(unit));
        Box::new(move || {
            let make = |(unit, to)| script.make(unit, to);
            mean(&gaps, || self.moves().into_iter().for_each(make))
        })
    }
}

/// The mean of the gaps inside a turn.
fn mean(gaps: &Receiver<Duration>, turn: impl FnOnce()) -> Vec<f64> {
    gaps.try_iter().for_each(drop);
    turn();
    let gaps = Vec::from_iter(gaps.try_iter().map(nanos));
    assert_eq!(gaps.len(), MOVES);
    vec![gaps[1..].iter().sum::<f64>() / (MOVES - 1) as f64]
}

pub fn between(report: &mut Report) {
    for (kind, count, baud, what, target) in [
        (Kind::Leadshine, 3, 115_200, "3 Leadshine drives", 0.85),
        (Kind::Leadshine, 6, 115_200, "6 Leadshine drives", 0.85),
        (Kind::Leadshine, 12, 115_200, "12 Leadshine drives", 0.85),
        (Kind::Leadshine, 4, 38_400, "4 at 38,400 baud", 0.85),
        (Kind::Cia402, 3, 115_200, "3 CiA 402 drives", 1.0),
        (Kind::Profile, 3, 115_200, "3 Oriental AZ drives", 1.0),
        (Kind::Gripper, 2, 115_200, "2 Robotiq grippers", 1.0),
        (Kind::Cylinder, 1, 115_200, "a cylinder", 1.0),
        (Kind::Station, 1, 115_200, "a PLC station", 1.0),
        (Kind::Grbl, 1, 115_200, "a GRBL stage", 1.0),
    ] {
        let line = Line { kind, count, baud };
        // GRBL says when a move has ended, so the link has nothing to learn.
        let turns = if kind == Kind::Grbl { 3 } else { 9 };
        // They do not take turns, since the scans of a cell at rest would take a core from the script.
        let [theirs] = in_turns(3, Nanoseconds, [line.under_a_script(false)]);
        let [ours] = in_turns(turns, Nanoseconds, [line.under_uniflow()]);
        let work = format!("Between two moves, {what}");
        let peer = ("a plain script", &theirs);
        report.ratio(&work, &ours, peer, Target::AtMost(target));
        if kind == Kind::Leadshine && count <= 4 {
            // The status's reply, the position's request and reply, and the next move's request.
            let wire = wire_time(7 + 8 + 13 + 25, baud) + 2 * GAP;
            let wire = Figure::new(vec![nanos(wire)], Nanoseconds);
            report.ratio("… floor: the wire", &wire, peer, Target::None);
        } else if !matches!(kind, Kind::Leadshine | Kind::Cia402 | Kind::Profile) {
            let [careful] = in_turns(3, Nanoseconds, [line.under_a_script(true)]);
            let floor = ("a script with the same checks", &careful);
            report.ratio(&work, &ours, floor, Target::None);
        }
    }
}
