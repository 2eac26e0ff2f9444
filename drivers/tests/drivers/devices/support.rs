use std::time::Duration;

use serde_json::Value as Json;
use uniflow_drivers::{Bench, DeviceConfig, Health, LinkFault, Simulation};
use uniflow_value::{Args, Fault, Value};

pub use crate::links::support::ms;

/// `base` with the keys of `more` added or replaced.
pub fn config<C: DeviceConfig>(mut base: Json, more: Json) -> C {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    serde_json::from_value(base).unwrap()
}

/// Every mistake in the settings, as `path: message`, one on each line.
pub fn mistakes(config: &impl DeviceConfig) -> String {
    let errors = config.describe().err().unwrap_or_default().into_iter();
    let lines = errors.map(|error| format!("{}: {}\n", error.path.join("."), error.message));
    lines.collect()
}

pub fn hex(text: &str) -> Vec<u8> {
    let byte = |digits| u8::from_str_radix(digits, 16).unwrap();
    text.split_whitespace().map(byte).collect()
}

#[track_caller]
pub fn answers(device: &mut Simulation, request: &str, reply: &str) {
    let request = hex(request);
    assert_eq!(device.answer_rtu(request[0], &request), hex(reply));
}

#[track_caller]
pub fn fails(result: Result<Args, Fault>, code: &str, cause: &str) {
    let fault = result.unwrap_err();
    assert!(
        fault.code == code && fault.message.contains(cause),
        "{fault:?}"
    );
}

#[track_caller]
pub fn near(value: f64, expected: f64, within: f64) {
    assert!(
        (value - expected).abs() <= within,
        "{value} is not {expected}"
    );
}

/// Short ways to say what most tests say.
pub trait Shorthand {
    fn truth(&self, name: &str) -> f64;
    fn truly(&self, name: &str) -> bool;
    fn says(&self, name: &str) -> bool;
    fn reads(&self, name: &str) -> f64;
    fn state(&self) -> String;
    fn ok(&mut self, task: &str, args: &[(&str, Value)]) -> Args;
    /// How many of the frames sent begin with these bytes.
    fn count(&self, start: &str) -> usize;
    /// Lets the fault strike the next frame that begins with these bytes.
    fn strike(&mut self, start: &str, fault: LinkFault, replay: impl Fn() -> Bench);
    fn unplug_device(&mut self);
    fn replug(&mut self);
    /// Checks that this coordinate does not change for some seconds.
    fn stays(&mut self, name: &str);
}

impl Shorthand for Bench {
    fn truth(&self, name: &str) -> f64 {
        self.get(name).as_f64().unwrap()
    }

    fn truly(&self, name: &str) -> bool {
        self.get(name).as_bool().unwrap()
    }

    #[track_caller]
    fn says(&self, name: &str) -> bool {
        self.signal(name).unwrap().as_bool().unwrap()
    }

    #[track_caller]
    fn reads(&self, name: &str) -> f64 {
        self.signal(name).unwrap().as_f64().unwrap()
    }

    fn state(&self) -> String {
        self.signal("state").unwrap().as_str().unwrap().into()
    }

    #[track_caller]
    fn ok(&mut self, task: &str, args: &[(&str, Value)]) -> Args {
        self.run(task, args).unwrap()
    }

    fn count(&self, start: &str) -> usize {
        let start = hex(start);
        let sent = self.sent_at().iter();
        sent.filter(|(_, frame)| frame.starts_with(&start)).count()
    }

    /// Virtual time repeats exactly, so a twin that `replay` builds shows when the frame will go.
    fn strike(&mut self, start: &str, fault: LinkFault, replay: impl Fn() -> Bench) {
        let (mut twin, before) = (replay(), self.count(start));
        twin.until(|twin| twin.count(start) > before);
        let start = hex(start);
        let mut sent = twin.sent_at().iter().skip(self.sent_at().len());
        let earlier = sent.position(|(_, frame)| frame.starts_with(&start));
        let rig = self.rig();
        let harmless = LinkFault::Late(Duration::ZERO);
        if let Some(count @ 1..) = earlier {
            rig.inject("bus", harmless, count as u32).unwrap();
        }
        self.inject(fault);
    }

    fn unplug_device(&mut self) {
        let rig = self.rig();
        rig.inject("device", LinkFault::Unplugged, 1).unwrap();
        self.until(|bench| matches!(bench.health(), Health::Down(_)));
    }

    fn replug(&mut self) {
        self.clear_faults();
        self.up();
    }

    #[track_caller]
    fn stays(&mut self, name: &str) {
        let before = self.truth(name);
        self.wait(ms(3000));
        assert_eq!(self.truth(name), before, "{name} moved");
    }
}
