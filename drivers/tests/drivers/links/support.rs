use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, from_value, json};
use uniflow_drivers::*;
use uniflow_value::{Args, Fault, Value};

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn io(signals: Json) -> ModbusIoConfig {
    from_value(json!({ "signals": signals })).unwrap()
}

pub fn bus(config: Json) -> BusConfig {
    from_value(config).unwrap()
}

pub fn tcp() -> BusConfig {
    bus(json!({ "modbus_tcp": { "address": "127.0.0.1:1" } }))
}

pub fn rtu() -> BusConfig {
    bus(json!({ "modbus_rtu": { "port": "/nonexistent/tty", "baud": 115200 } }))
}

pub fn rtu_over_tcp() -> BusConfig {
    bus(json!({ "modbus_rtu_over_tcp": { "address": "127.0.0.1:1" } }))
}

pub fn unit(name: &str, unit: u8, device: impl Device + 'static) -> DeviceSpec {
    DeviceSpec {
        unit: Some(unit),
        ..DeviceSpec::new(name, 0, device)
    }
}

pub fn wiring(config: BusConfig, devices: Vec<DeviceSpec>) -> Wiring {
    let name = "bus".into();
    let buses = vec![BusSpec { name, config }];
    Wiring { buses, devices }
}

/// A bench whose device is up.
pub fn bench(bus: BusConfig, device: impl Device + 'static) -> Bench {
    let mut bench = Bench::on(bus, unit("device", 1, device));
    bench.up();
    bench
}

/// The RTU frames that wrote something.
pub fn writes(bench: &Bench) -> Vec<Vec<u8>> {
    let frames = bench.sent().into_iter().filter(|frame| frame[1] > 4);
    frames
        .map(|frame| frame[1..frame.len() - 2].to_vec())
        .collect()
}

pub fn is_down(bench: &Bench) -> bool {
    matches!(bench.health(), Health::Down(_))
}

#[derive(Default)]
pub struct Log(pub Mutex<Vec<(DeviceId, Option<&'static str>)>>);

impl LinkObserver for Log {
    fn transaction(&self, device: DeviceId, _: Duration, error: Option<&'static str>) {
        self.0.lock().unwrap().push((device, error));
    }
}

impl Log {
    pub fn count(&self, device: DeviceId, error: Option<&str>) -> usize {
        let log = self.0.lock().unwrap();
        log.iter()
            .filter(|entry| **entry == (device, error))
            .count()
    }
}

/// What a controller knows of several devices.
pub struct View {
    pub port: Arc<dyn Port>,
    pub signals: HashMap<(DeviceId, usize), Option<Value>>,
    pub health: HashMap<DeviceId, Health>,
    pub finished: HashMap<CommandId, Result<Args, Fault>>,
    pub reports: Vec<(DeviceId, Report)>,
}

impl View {
    pub fn new(port: Arc<dyn Port>) -> View {
        View {
            port,
            signals: HashMap::new(),
            health: HashMap::new(),
            finished: HashMap::new(),
            reports: Vec::new(),
        }
    }

    pub fn drain(&mut self) {
        self.port.drain(&mut |device, report| {
            self.reports.push((device, report.clone()));
            match report {
                Report::Signal { signal, value } => {
                    drop(self.signals.insert((device, signal), value))
                }
                Report::Health(health) => drop(self.health.insert(device, health)),
                Report::Finished(id, result) => assert!(self.finished.insert(id, result).is_none()),
                Report::Started(_) | Report::NextScan => {}
            }
        });
    }

    pub fn signal(&self, device: DeviceId, signal: usize) -> Option<Value> {
        self.signals.get(&(device, signal)).cloned().flatten()
    }

    pub fn is_up(&self, device: DeviceId) -> bool {
        self.health.get(&device) == Some(&Health::Up)
    }

    pub fn why_down(&self, device: DeviceId) -> Option<String> {
        match self.health.get(&device) {
            Some(Health::Down(fault)) => Some(fault.message.clone()),
            _ => None,
        }
    }

    /// Waits in real time.
    #[track_caller]
    pub fn until(&mut self, mut condition: impl FnMut(&View) -> bool) {
        let start = Instant::now();
        while !condition(self) {
            assert!(
                start.elapsed() < ms(60_000),
                "waited in vain: {:?}",
                self.health
            );
            std::thread::sleep(ms(1));
            self.drain();
        }
    }
}
