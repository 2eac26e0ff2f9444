//! The cells that are timed, with a driver and a Rust flow of their own.

use std::fmt::Write;
use std::sync::Arc;

use uniflow::{Control, prelude::*};
use uniflow_app::{App, Settings};
use uniflow_control::{CellContext, FlowConfig, Launch, Launched, Options, Outcome, Plan, Uses};
use uniflow_drivers::{
    ConfigError, Description, DeviceConfig, Driver, Effect, Kind, Modbus, Simulation, TaskSpec,
};
use uniflow_file::Source;
use uniflow_value::{Args, Fault, Signature};

use crate::report::nanos;

pub fn plan(text: &str) -> Arc<Plan> {
    let mut registry = uniflow_app::registry();
    registry.driver::<Reader>();
    registry.flow::<Hopper>();
    let plan = registry.check(&Source::new("cell.yaml", text));
    plan.unwrap_or_else(|report| panic!("{report}"))
}

/// A cell in this process, opened as `uniflow run` opens it.
pub fn open(text: &str) -> App {
    let settings = Settings {
        options: Options::without_store(),
        ..Settings::default()
    };
    App::open(plan(text), settings).unwrap()
}

/// How long a task takes, by the cell's own clock.
pub fn run(app: &App, flow: &str, task: &str) -> f64 {
    let started = app.handle().start(flow, task, Args::new()).wait().unwrap();
    let record = started.ended.wait().unwrap();
    assert_eq!(record.outcome, Outcome::Done, "{record:?}");
    nanos(record.took)
}

/// A bus for a [`Device`](crate::device::Device), which may keep a request waiting for long.
pub fn tcp_bus(address: &str, scan: &str) -> String {
    let bus = format!("modbus_tcp: {{ address: '{address}' }}, scan: {scan}, timeout: 60s");
    format!("buses: {{ plc: {{ {bus} }} }}\n")
}

/// The settings of a `modbus_io` device that is read with one request.
pub fn registers(bus: &str, count: usize) -> String {
    let signals = (0..count).map(|n| format!("r{n}: {{ holding_register: {n} }}"));
    let signals = signals.collect::<Vec<_>>().join(", ");
    format!("{{ driver: modbus_io, bus: {bus}, unit: 1, signals: {{ {signals} }} }}")
}

pub const PANEL: &str = "
devices:
  io: { driver: modbus_io, bus: plc, signals: { button: { coil: 0 }, lamp: { coil: 1, safe: false } } }
sequences:
  panel:
    tasks:
      nothing: { steps: [{ delay: 0s }] }
      follow:
        steps:
          - repeat: forever
            steps:
              - { wait: io.button, timeout: never }
              - set: { io.lamp: true }
              - { wait: '!io.button', timeout: never }
              - set: { io.lamp: false }
";

/// A device at each address, scanned at 100 Hz, with 2,000 signals to 64 devices.
pub fn many_devices(addresses: &[String]) -> String {
    let (mut buses, mut devices) = (String::new(), String::new());
    for (n, address) in addresses.iter().enumerate() {
        let bus = format!("{{ modbus_tcp: {{ address: '{address}' }}, scan: 10ms }}");
        writeln!(buses, "  b{n}: {bus}").unwrap();
        let device = registers(&format!("b{n}"), 31 + usize::from(n % 4 == 0));
        writeln!(devices, "  d{n}: {device}").unwrap();
    }
    format!("buses:\n{buses}devices:\n{devices}")
}

/// Sequences `s0`, `s1` and so on, each with the tasks `park` and `nothing`.
pub fn many_sequences(count: usize) -> String {
    let tasks = "
    tasks:
      nothing: { steps: [{ delay: 0s }] }
      park:
        vars: { n: 0 }
        steps:
          - set: { n: n + 1 }
          - { if: n > 1, then: [{ log: again }] }
          - { wait: vars.go && n > 0, timeout: never }
";
    let sequences: String = (0..count).map(|n| format!("  s{n}:{tasks}")).collect();
    format!("variables: {{ go: false }}\nsequences:\n{sequences}")
}

fn offering(task: &str, effect: Effect) -> Result<Description, Vec<ConfigError>> {
    Ok(Description {
        kind: Kind::Other,
        signals: Vec::new(),
        tasks: vec![TaskSpec {
            signature: Signature::new(task, "For timing"),
            step: "entry",
            effect,
            needs: Vec::new(),
        }],
    })
}

/// A driver whose scan and whose task `read` each read ten registers, and whose stop writes one.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct Reader {}

impl DeviceConfig for Reader {
    const DRIVER: &'static str = "reader";
    type Driver = Reader;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        offering("read", Effect::Moves)
    }

    fn driver(&self) -> Reader {
        Reader {}
    }

    fn simulator(&self) -> Simulation {
        unreachable!("these cells are never simulated")
    }
}

impl Driver for Reader {
    type Bus = Modbus;

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        Ok(bus.read::<10>(0).await.map(drop)?)
    }

    async fn task(&self, bus: &Modbus, _: &str, _: &Args) -> Result<Args, Fault> {
        self.scan(bus).await.map(|()| Args::new())
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        Ok(bus.write(0, &[0]).await?)
    }
}

/// How many transitions the task `hop` of the driver `hopper` makes.
pub const HOPS: u64 = 10_000;

/// Goes to and fro between two steps, this many times.
pub struct Hop(pub u64);

impl Task for Hop {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        next(Self::back)
    }
}

impl Hop {
    fn back(&mut self, _: &mut Cx<()>) -> Step<Self> {
        self.0 -= 1;
        if self.0 == 0 {
            done()
        } else {
            next(Self::entry)
        }
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Hopper {}

impl FlowConfig for Hopper {
    const DRIVER: &'static str = "hopper";
    type Flow = ();

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        offering("hop", Effect::Still)
    }

    fn connect(&mut self, _: &mut Uses) {}

    fn build(self: Arc<Self>, _: CellContext, _: &Control) {}

    fn start(&self, _: &str, _: &Args, launch: Launch<()>) -> Launched {
        launch.task(Hop(HOPS / 2))
    }
}
