//! A simulated PLC program that answers a station's handshake.

use std::time::Duration;

use indexmap::IndexMap;
use uniflow_drivers::settable::{flag, number, unknown};
use uniflow_drivers::{Devices, Simulator, WiredSimulator};
use uniflow_value::{Param, Type, Value};

use super::StationConfig;
use uniflow_control::{Contact, Input, Plan, Wire};

/// Arguments and results of the same names come first.
const NAMES: [&str; 7] = [
    "busy",
    "done",
    "cycles",
    "work_time",
    "alarm",
    "stall",
    "clears_start",
];

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    /// With the time that is left. It goes on when `start` falls.
    Working(Duration),
    Done,
}

pub(super) struct SimulatedPlc {
    start: Wire,
    acknowledge: Wire,
    done: Contact,
    ready: Contact,
    busy: Contact,
    error: Contact,
    error_code: Wire,
    /// Each with its value at the last start.
    args: IndexMap<String, (Wire, Option<Value>)>,
    /// Each with the value that it gets at the end of a cycle, once that has been set.
    results: IndexMap<String, (Wire, Type, Option<Value>)>,
    now: Duration,
    phase: Phase,
    was_started: bool,
    was_acknowledged: bool,
    cycles: i64,
    work_time: Duration,
    /// 0 for none.
    alarm: i64,
    alarm_shown: i64,
    stall: bool,
    clears_start: bool,
}

impl SimulatedPlc {
    pub(super) fn new(config: &StationConfig, plan: &Plan) -> Self {
        let contact = |input: &Option<Input>| {
            input
                .as_ref()
                .map(|input| input.contact(plan))
                .unwrap_or_default()
        };
        let (args, results) = (config.args.iter(), config.results.iter());
        SimulatedPlc {
            start: config.start.wire(plan),
            acknowledge: config.acknowledge.wire(plan),
            done: config.done.contact(plan),
            ready: contact(&config.ready),
            busy: contact(&config.busy),
            error: contact(&config.error),
            error_code: config
                .error_code
                .as_ref()
                .map(|input| input.wire(plan))
                .unwrap_or_default(),
            args: args
                .map(|(name, arg)| (name.clone(), (arg.to.wire(plan), None)))
                .collect(),
            results: results
                .map(|(name, result)| (name.clone(), (result.from.wire(plan), result.ty, None)))
                .collect(),
            now: Duration::ZERO,
            phase: Phase::Idle,
            was_started: false,
            was_acknowledged: false,
            cycles: 0,
            work_time: (config.timeout.0 / 4).min(Duration::from_secs(1)),
            alarm: 0,
            alarm_shown: 0,
            stall: false,
            clears_start: false,
        }
    }

    fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Working(_))
    }

    fn begin(&mut self, devices: &mut Devices) {
        for (wire, value) in self.args.values_mut() {
            *value = wire.get(devices);
        }
        if self.clears_start {
            self.start.set(devices, false.into());
            self.was_started = false;
        }
        self.cycles += 1;
        self.phase = Phase::Working(self.work_time);
    }

    fn end(&mut self, devices: &mut Devices) {
        for (wire, _, value) in self.results.values() {
            value
                .iter()
                .for_each(|value| wire.set(devices, value.clone()));
        }
        self.phase = Phase::Done;
    }
}

impl Simulator for SimulatedPlc {
    fn advance(&mut self, now: Duration) {
        let elapsed = now - std::mem::replace(&mut self.now, now);
        if let (Phase::Working(left), false) = (&mut self.phase, self.stall) {
            *left = left.saturating_sub(elapsed);
        }
    }

    fn names(&self) -> Vec<String> {
        let declared = self.results.keys().chain(self.args.keys());
        declared.cloned().chain(NAMES.map(String::from)).collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        if let Some((_, ty, value)) = self.results.get(name) {
            // The world learns a name's type from its value, so it needs one before it is set.
            let zero = [false.into(), 0.into(), "".into()]
                .iter()
                .find_map(|zero: &Value| zero.to(*ty));
            return value.clone().or(zero);
        }
        if let Some((_, value)) = self.args.get(name) {
            return value.clone();
        }
        Some(match name {
            "busy" => self.is_working().into(),
            "done" => (self.phase == Phase::Done).into(),
            "cycles" => self.cycles.into(),
            "work_time" => self.work_time.as_secs_f64().into(),
            "alarm" => (self.alarm != 0).into(),
            "stall" => self.stall.into(),
            "clears_start" => self.clears_start.into(),
            _ => return None,
        })
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        if let Some((wire, ty, result)) = self.results.get_mut(name) {
            if !wire.is_connected() {
                return Err(format!(
                    "`{name}` is worked out from other signals; set those"
                ));
            }
            *result = Some(
                Param::new(name, *ty, "")
                    .check(&value)
                    .map_err(|refusal| refusal.message)?,
            );
            return Ok(());
        }
        match name {
            "done" => {
                self.phase = if flag(name, &value)? {
                    Phase::Done
                } else {
                    Phase::Idle
                }
            }
            "work_time" => self.work_time = Duration::from_secs_f64(number(name, &value)?.max(0.0)),
            "alarm" => {
                self.alarm = value
                    .as_i64()
                    .map_or_else(|| flag(name, &value).map(i64::from), Ok)?
            }
            "stall" => self.stall = flag(name, &value)?,
            "clears_start" => self.clears_start = flag(name, &value)?,
            _ => return Err(unknown(name, &self.names())),
        }
        Ok(())
    }
}

impl WiredSimulator for SimulatedPlc {
    fn react(&mut self, devices: &mut Devices) {
        let (start, acknowledge) = (self.start.is_on(devices), self.acknowledge.is_on(devices));
        let has_start_risen = start & !std::mem::replace(&mut self.was_started, start);
        if acknowledge & !std::mem::replace(&mut self.was_acknowledged, acknowledge) {
            self.alarm = 0;
        }
        match self.phase {
            Phase::Working(_) if self.alarm != 0 => self.phase = Phase::Idle,
            Phase::Idle if has_start_risen && self.alarm == 0 => self.begin(devices),
            Phase::Working(Duration::ZERO) => self.end(devices),
            Phase::Done if acknowledge => self.phase = Phase::Idle,
            _ => {}
        }
        if std::mem::replace(&mut self.alarm_shown, self.alarm) != self.alarm {
            self.error_code.set(devices, self.alarm.into());
        }
        self.error.show(devices, self.alarm != 0);
        self.ready
            .show(devices, self.phase == Phase::Idle && self.alarm == 0);
        self.busy.show(devices, self.is_working());
        self.done.show(devices, self.phase == Phase::Done);
    }
}
