//! The settings of `modbus_io`, and their checks.

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::address::Addressing;
use super::driver::ModbusIo;
use super::point::Point;
use super::signal::{Signal, mistake};
use super::simulator::SimulatedIo;
use crate::{ConfigError, Description, DeviceConfig, Kind, SignalSpec, Simulation, Table};

/// Remote I/O, a PLC, or any other Modbus device whose registers are its whole interface.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModbusIoConfig {
    /// Its inputs and outputs, by name.
    signals: IndexMap<String, Signal>,
    /// How addresses are written. Unless given they are zero-based, and one like 40001 is refused.
    addressing: Option<Addressing>,
    /// The most unused registers that one read may span: 8 unless given, and 16 bits for each.
    max_gap: Option<u8>,
    /// Write single coils and registers with functions 15 and 16, for devices that lack 5 and 6.
    #[serde(default)]
    write_multiple: bool,
}

impl ModbusIoConfig {
    fn check(&self) -> Result<Vec<Point>, Vec<ConfigError>> {
        let (mut points, mut errors) = (Vec::new(), Vec::new());
        // For each word that is written, who writes which of its bits.
        let mut writers: HashMap<(Table, usize), Vec<(&str, u16)>> = HashMap::new();
        for (name, signal) in &self.signals {
            let point = signal.point(name, self.addressing).and_then(|point| {
                let mask = point.bit.map_or(0xFFFF, |bit| point.order.bytes(1 << bit));
                let written = point.output.is_some() || point.heartbeat.is_some();
                for address in point.span.clone().filter(|_| written) {
                    let others = writers.entry((point.table, address)).or_default();
                    if let Some((other, _)) = others.iter().find(|(_, bits)| bits & mask != 0) {
                        let cause = format!("`{other}` already writes {} {address}", point.table);
                        return mistake("", cause, "give each output a place of its own");
                    }
                    others.push((name, mask));
                }
                Ok(point)
            });
            match point {
                Ok(point) => points.push(point),
                Err((key, cause, cure)) => {
                    let path = ["signals", name, key];
                    errors.push(ConfigError::new(
                        &path[..2 + usize::from(!key.is_empty())],
                        cause,
                        cure,
                    ));
                }
            }
        }
        if self.signals.is_empty() {
            let cure = "add one, such as `part: { discrete_input: 0 }`";
            errors.push(ConfigError::new(
                &["signals"],
                "the device has no signals",
                cure,
            ));
        }
        if errors.is_empty() {
            Ok(points)
        } else {
            Err(errors)
        }
    }

    fn points(&self) -> Vec<Point> {
        self.check().expect("the settings passed `describe`")
    }
}

impl DeviceConfig for ModbusIoConfig {
    const DRIVER: &'static str = "modbus_io";
    type Driver = ModbusIo;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let spec = |(point, signal): (Point, &Signal)| SignalSpec {
            ty: point.value_type(),
            description: match signal.description.as_str() {
                "" => format!("{} {}", point.table, point.span.start),
                given => given.into(),
            },
            name: point.name,
            choices: Default::default(),
            output: point.output,
        };
        Ok(Description {
            kind: Kind::Io,
            signals: self
                .check()?
                .into_iter()
                .zip(self.signals.values())
                .map(spec)
                .collect(),
            tasks: Vec::new(),
        })
    }

    fn driver(&self) -> ModbusIo {
        ModbusIo::new(
            self.points(),
            self.max_gap.unwrap_or(8).into(),
            self.write_multiple,
        )
    }

    fn simulator(&self) -> Simulation {
        Simulation::modbus(SimulatedIo::new(self.points()))
    }
}
