//! How a Rust flow's simulator reaches the simulated signals that its settings name.

use uniflow_drivers::{DeviceId, Devices, Rig};
use uniflow_value::Value;

use super::{Input, Output};
use crate::Plan;
use crate::samples::Samples;

/// One signal of a simulated device on a bus. One that leads nowhere reads nothing.
#[derive(Clone, Default)]
pub struct Wire(Option<(DeviceId, String)>);

impl Wire {
    fn new(plan: &Plan, signal: usize) -> Wire {
        let signal = &plan.signals[signal];
        let name = signal.name.split_once('.').map(|(_, name)| name.to_owned());
        let device = signal.flow.and_then(|flow| plan.flows[flow].device);
        Wire(device.zip(name))
    }

    /// Whether it leads to a device.
    pub fn is_connected(&self) -> bool {
        self.0.is_some()
    }

    /// The signal's value at the device.
    pub fn get(&self, devices: &Devices) -> Option<Value> {
        let (device, name) = self.0.as_ref()?;
        devices.get(*device, name)
    }

    /// Whether it is true.
    pub fn is_on(&self, devices: &Devices) -> bool {
        self.get(devices) == Some(Value::Bool(true))
    }

    /// Sets it. A value that its register cannot hold leaves it as it was.
    pub fn set(&self, devices: &mut Devices, value: Value) {
        if let Some((device, name)) = &self.0 {
            let _ = devices.set(*device, name, value);
        }
    }
}

/// A simulated sensor: it sets the signals of a condition so as to make that true or false.
#[derive(Clone, Default)]
pub struct Contact {
    /// Each signal, with its value for false and for true.
    wires: Vec<(Wire, [Value; 2])>,
    shown: Option<bool>,
}

impl Contact {
    /// Only a change is written, so whoever sets the signals by hand has the last word until then.
    pub fn show(&mut self, devices: &mut Devices, on: bool) {
        if self.shown.replace(on) != Some(on) {
            for (wire, values) in &self.wires {
                wire.set(devices, values[usize::from(on)].clone());
            }
        }
    }
}

impl Output {
    /// The output at its simulated device.
    pub fn wire(&self, plan: &Plan) -> Wire {
        Wire::new(plan, self.signal())
    }
}

impl Input {
    /// The input at its simulated device, if it is a signal's bare name.
    pub fn wire(&self, plan: &Plan) -> Wire {
        let signal = plan.signal(self.text().trim());
        signal.map_or_else(Wire::default, |signal| Wire::new(plan, signal))
    }

    /// The condition as a simulated sensor, be it `io.up`, `!io.down` or `io.pressure < -40`.
    /// It does nothing if no values are found that make the condition both true and false.
    pub fn contact(&self, plan: &Plan) -> Contact {
        let samples = Samples::new(plan, self.formula());
        let Samples { signals, rows, .. } = &samples;
        let gives = |row: &[Value], wanted: bool| samples.eval(row, None) == Some(wanted.into());
        let wires = rows.iter().find(|row| gives(row, true)).and_then(|on| {
            // In `io.up && io.air_ok`, the first signal is the sensor and the other is shared.
            let changes =
                |row: &&Vec<Value>| row.iter().zip(on).skip(1).filter(|(a, b)| a != b).count();
            let off = rows
                .iter()
                .filter(|row| gives(row, false))
                .min_by_key(changes)?;
            let wire = |(n, signal): (usize, &usize)| {
                (Wire::new(plan, *signal), [off[n].clone(), on[n].clone()])
            };
            Some(signals.iter().enumerate().map(wire).collect())
        });
        Contact {
            wires: wires.unwrap_or_default(),
            shown: None,
        }
    }
}

impl Plan {
    /// A simulator for every device that has one, on a bus or not, just powered up.
    pub fn rig(&self) -> Rig {
        let rig = Rig::new(&self.wiring);
        for flow in &self.flows {
            if let Some(simulator) = flow.rust.as_ref().and_then(|rust| rust.simulator(self)) {
                rig.attach(&flow.name, simulator);
            }
        }
        rig
    }
}
