//! Finds the coils and registers that an I/O device's driver writes, by watching it write.
//!
//! Only the driver knows how its settings become addresses. So it sets each of its outputs in
//! virtual time, against a stand-in that notes where. No link is opened.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow_drivers::*;
use uniflow_value::{Type, Value};

/// In virtual time. A driver that takes longer is taken to write anywhere.
const LIMIT: Duration = Duration::from_secs(600);

type Written = Arc<Mutex<HashMap<(Table, usize), u16>>>;

/// Heartbeats are among them. `None` if it cannot be told.
pub(crate) fn written_addresses(
    spec: &DeviceSpec,
    description: &Description,
) -> Option<BTreeSet<String>> {
    let written = Written::default();
    let config = BusConfig {
        modbus_tcp: Some(SocketConfig::new("dry-run")),
        ..BusConfig::default()
    };
    let name = spec.name.clone();
    let watched = Watched(spec.device.clone(), written.clone());
    let wiring = Wiring {
        devices: vec![DeviceSpec::new(&name, 0, watched)],
        buses: vec![BusSpec { name, config }],
    };
    let mut links = VirtualLinks::new(&wiring, &Rig::new(&wiring), || {}, None);
    let port = links.port();
    let mut await_reports = |mut count: usize, counts: fn(&Report) -> Option<bool>| {
        let mut all_good = true;
        while count > 0 && all_good && links.advance_until_report(LIMIT) < LIMIT {
            port.drain(&mut |_, report| {
                if let Some(is_good) = counts(&report) {
                    all_good &= is_good;
                    count = count.saturating_sub(1);
                }
            });
        }
        (count == 0 && all_good).then_some(())
    };

    await_reports(1, |report| match report {
        Report::Health(health) => Some(!matches!(health, Health::Down(_))),
        _ => None,
    })?;
    let signals = description.signals.iter().enumerate();
    let writes = signals.flat_map(|(signal, spec)| values(spec).map(move |value| (signal, value)));
    let writes: Vec<_> = writes.zip(0..).collect();
    for batch in writes.chunks(QUEUE_LIMIT) {
        for ((signal, value), id) in batch.iter().cloned() {
            port.send(0, Command::Write { id, signal, value }).ok()?;
        }
        await_reports(batch.len(), |report| match report {
            Report::Finished(_, result) => Some(result.is_ok()),
            _ => None,
        })?;
    }
    let name = |(table, address): &(Table, usize)| format!("{table} {address}");
    Some(written.lock().keys().map(name).collect())
}

/// What to set a signal to. A switch gets both values, which a driver may write to two places.
fn values(signal: &SignalSpec) -> impl Iterator<Item = Value> {
    let values = signal.output.as_ref().map(|output| {
        let [low, high] = output.range.unwrap_or_default();
        let number = 0f64.max(low).min(high);
        match (signal.ty, &output.safe) {
            (Type::Bool, _) => vec![true.into(), false.into()],
            (_, Some(safe)) => vec![safe.clone()],
            (Type::Int, None) => vec![Value::Int(number.ceil() as i64)],
            (Type::Float, None) => vec![Value::Float(number)],
            (Type::Text | Type::Any, None) => vec!["".into()],
        }
    });
    values.into_iter().flatten()
}

/// A device with its own driver, and a [`StandIn`] for its simulator.
struct Watched(Arc<dyn Device>, Written);

impl Device for Watched {
    fn driver_name(&self) -> &'static str {
        self.0.driver_name()
    }

    fn protocol(&self) -> Protocol {
        self.0.protocol()
    }

    fn traits(&self) -> Traits {
        self.0.traits()
    }

    fn description(&self) -> Result<Description, Vec<ConfigError>> {
        self.0.description()
    }

    fn new_driver(&self) -> AnyDriver {
        self.0.new_driver()
    }

    fn new_simulator(&self) -> Simulation {
        Simulation::modbus(StandIn(self.1.clone()))
    }
}

/// Keeps what is written to it, and reads as zero elsewhere.
struct StandIn(Written);

impl ModbusSimulator for StandIn {
    fn read(&mut self, table: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        let written = self.0.lock();
        for (word, address) in words.iter_mut().zip(usize::from(address)..) {
            *word = written.get(&(table, address)).copied().unwrap_or(0);
        }
        Ok(())
    }

    fn write(&mut self, table: Table, address: u16, words: &[u16]) -> Result<(), Exception> {
        let places = (usize::from(address)..).map(|address| (table, address));
        self.0.lock().extend(places.zip(words.iter().copied()));
        Ok(())
    }
}

impl Simulator for StandIn {
    fn advance(&mut self, _: Duration) {}

    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    fn get(&self, _: &str) -> Option<Value> {
        None
    }

    fn set(&mut self, name: &str, _: Value) -> Result<(), String> {
        Err(format!("a dry run has no `{name}`"))
    }
}
