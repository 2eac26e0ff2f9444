//! The devices that are built from I/O signals.

mod cylinder;
mod faults;
mod gripper;
mod manual;
mod plc_station;
mod settings;
mod vacuum;
mod waiting;

use uniflow_control::{Outcome, Started, VirtualCell};
use uniflow_drivers::{LinkFault, Rig};
use uniflow_value::Value;

use crate::shop::{Shop, ms, plan_in};

const IO: &str = "
buses:
  valves: { modbus_tcp: { address: '127.0.0.1:1' }, scan: 10ms, timeout: 100ms }
  sensors: { modbus_tcp: { address: '127.0.0.1:2' }, scan: 10ms, timeout: 100ms }
devices:
  far: { driver: modbus_io, bus: sensors, unit: 1, signals: { a: { discrete_input: 0 } } }
  io:
    driver: modbus_io
    bus: valves
    unit: 1
    signals:
      keep_a: { coil: 0, safe: keep }
      keep_b: { coil: 1, safe: keep }
      off_a: { coil: 2, safe: false }
      off_b: { coil: 3, safe: false }
      on_a: { coil: 4, safe: true }
      repeated: { coil: 9, safe: false, repeat: true }
      program: { holding_register: 0, safe: keep }
      force: { input_register: 0, type: f32 }
      code: { input_register: 2 }
      kpa: { input_register: 3, type: i16 }
      a: { discrete_input: 0 }
      b: { discrete_input: 1 }
      c: { discrete_input: 2 }
      d: { discrete_input: 3 }
";

const CYLINDER: &str = "driver: cylinder, extend: io.off_a, retract: io.off_b, \
                        extended: io.a, retracted: io.b, travel_time: 1s";
const GRIPPER: &str = "driver: cylinder, close: io.keep_a, open: io.keep_b, \
                       opened: io.a, empty: io.b, travel_time: 300ms";
const CUP: &str = "driver: vacuum, valve: io.keep_a, blow_off: io.off_a, switch: io.a";
const STATION: &str = "driver: plc_station, start: io.off_a, acknowledge: io.off_b, done: io.a, \
    ready: io.b, busy: io.c, error: io.d, error_code: io.code, errors: { 3: no air }, timeout: 10s, \
    args: { program: { to: io.program, type: int, default: 1, min: 1, max: 9 } }, \
    results: { force: { from: io.force, type: float } }";

/// A cell file whose device `it` has these settings.
fn file(settings: &str, sections: &str) -> String {
    format!("{IO}  it: {{ {settings} }}\n{sections}")
}

fn with(settings: &str) -> Shop {
    around(&file(settings, ""), None)
}

/// A controller that has just started, on new simulators or on those that another one left.
fn around(file: &str, rig: Option<Rig>) -> Shop {
    let plan = plan_in(&crate::shop::registry(), file);
    let rig = rig.unwrap_or_else(|| plan.rig());
    let mut shop = Shop::unhomed("");
    *shop = VirtualCell::new(plan, rig, Default::default());
    shop.ready();
    shop
}

impl Shop {
    /// The simulator's ground truth.
    fn truth(&self, name: &str) -> Value {
        self.rig().get("it", name).unwrap()
    }

    fn really(&self, name: &str) -> bool {
        self.truth(name) == Value::Bool(true)
    }

    /// What the controller believes.
    fn says(&self, name: &str) -> Option<bool> {
        self.signal(&format!("it.{name}"))?.as_bool()
    }

    fn make(&mut self, name: &str, value: impl Into<Value>) {
        self.rig().set("it", name, value.into()).unwrap();
        self.advance(ms(50));
    }

    /// Runs a gripper's task, and gives its result `holding`.
    #[track_caller]
    fn grips(&mut self, task: &str) -> bool {
        self.done(task, "").results["holding"].as_bool().unwrap()
    }

    #[track_caller]
    fn fails_saying(&mut self, task: &str, code: &str, cause: &str) {
        let record = self.fails(task, code);
        assert!(record.message.contains(cause), "{record:?}");
    }

    /// Starts a task, and runs until this output is on at the device.
    #[track_caller]
    fn start_until(&mut self, task: &str, output: &str) -> Started {
        let started = self.start(task, "").unwrap();
        let is_on = |cell: &VirtualCell| cell.rig().get("io", output) == Some(true.into());
        assert!(self.run_until(ms(5000), is_on), "`{output}` never came on");
        started
    }

    #[track_caller]
    fn finishes(&mut self, started: Started) {
        self.ends(started, Outcome::Done, "");
    }

    #[track_caller]
    fn cancel(&mut self, started: Started) {
        let _ = self.handle().cancel(started.run);
        self.ends(started, Outcome::Cancelled, "cancelled");
    }

    fn unplug(&mut self, device: &str) {
        self.rig().inject(device, LinkFault::Unplugged, 1).unwrap();
        self.advance(ms(1000));
    }

    fn plug_in(&mut self, device: &str) {
        self.rig().clear_faults(device).unwrap();
        let signal = format!("{device}.a");
        assert!(self.run_until(ms(60_000), |cell| cell.signal(&signal).is_some()));
        self.advance(ms(50));
    }
}
