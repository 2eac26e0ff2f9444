//! Tells whether two cells at rest look the same, so that they would go on in the same way.

use std::hash::{DefaultHasher, Hash, Hasher};

use uniflow_drivers::Kind;
use uniflow_value::Value;

use super::{Checked, Session};
use crate::subject::Input;

impl Session {
    /// A hash of the controller's signals, alarms and parts, of the simulators, and of the world's
    /// parts and variables.
    pub(crate) fn likeness(&self) -> Checked<u64> {
        let (snapshot, watch) = (self.snapshot()?, &self.watch);
        let (plan, hasher) = (&watch.subject.plan, &mut DefaultHasher::new());
        for (signal, value) in plan.signals.iter().zip(&snapshot.signals) {
            let flow = signal.name.split('.').next().unwrap_or_default();
            let is_sensor = |input: &Input| input.is_sensor && input.name == signal.name;
            match value {
                // What a rule drives, such as a lamp that blinks, follows from the rest.
                _ if signal.rule.is_some() => {}
                // A temperature or a loop's output is never the same twice.
                Some(Value::Float(number))
                    if watch.subject.is_block(flow)
                        || watch.subject.inputs.iter().any(is_sensor) =>
                {
                    format!("{number:.1e}").hash(hasher)
                }
                _ => add(value.as_ref(), hasher),
            }
        }
        for alarm in &snapshot.alarms {
            (&alarm.code, &alarm.source).hash(hasher);
        }
        for part in &snapshot.parts {
            (&part.place, &part.moving_to, &part.done, &part.cut_short).hash(hasher);
            part.rejected.is_some().hash(hasher);
            (part.fields.values()).for_each(|field| add(Some(field), hasher));
        }
        (watch.world.contents().iter()).for_each(|value| add(Some(value), hasher));
        watch.store.count("record").hash(hasher);
        watch.world.rig().with(|devices| {
            // An I/O device's values are among the signals.
            let flows = plan.flows.iter().filter(|flow| flow.kind != Kind::Io);
            for device in flows.filter_map(|flow| devices.id(&flow.name)) {
                for name in devices.names(device) {
                    add(devices.get(device, &name).as_ref(), hasher);
                }
            }
        });
        Ok(hasher.finish())
    }
}

fn add(value: Option<&Value>, hasher: &mut DefaultHasher) {
    match value {
        Some(Value::Float(number)) if number.abs() < 1e-9 => 0.hash(hasher),
        Some(Value::Float(number)) => format!("{number:.8e}").hash(hasher),
        Some(Value::List(items)) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| add(Some(item), hasher));
        }
        Some(Value::Map(fields)) => {
            Vec::from_iter(fields.keys()).hash(hasher);
            fields.values().for_each(|field| add(Some(field), hasher));
        }
        other => other.map(Value::to_string).hash(hasher),
    }
}
