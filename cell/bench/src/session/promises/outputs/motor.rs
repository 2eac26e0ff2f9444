//! A motor is judged as an output that is on while its drive obeys a command to run, and that only
//! its task `run` or its rule may switch on. Whether it has come to rest is judged with the other machines.

use std::sync::Arc;
use std::time::Duration;

use uniflow_control::RunInfo;
use uniflow_drivers::{DeviceId, Devices, HeldOutput, Output, SignalRole, TaskRole};
use uniflow_plan::Own;
use uniflow_value::Value;

use super::{Actuator, History, View, Writer};
use crate::Subject;

/// How far from its speed a motor counts as up to it. Drives say so themselves within a tenth.
const TOLERANCE: f64 = 0.15;
/// A motor whose speed has not changed for this long is not on a ramp.
const STEADY: Duration = Duration::from_millis(100);

pub(super) struct Motor {
    name: Arc<str>,
    speed: f64,
    changed_at: Duration,
    /// Its steady speed and the speed override when the hold began.
    before_hold: Option<(f64, Option<Value>)>,
}

impl Actuator {
    pub(super) fn of_motor(subject: &Subject, flow: usize) -> Option<Actuator> {
        let plan = &subject.plan;
        let (signal, run) = (
            plan.signal_for(flow, SignalRole::Running)?,
            plan.task_for(flow, TaskRole::Run)?,
        );
        let flow = &plan.flows[flow];
        let steps = plan[run].steps.iter();
        let writer = |(_, step): &(_, Arc<str>)| Writer {
            flow: flow.name.clone(),
            step: Some(step.clone()),
            switches_on: false,
        };
        Some(Actuator {
            signal,
            terminal: subject.terminals[signal].clone()?,
            output: Output {
                safe: Some(false.into()),
                on_hold: match flow.stays_on_hold {
                    true => HeldOutput::Keep,
                    false => HeldOutput::Safe,
                },
                ..Output::default()
            },
            is_read_back: true,
            motor: Some(Motor {
                name: flow.name.clone(),
                speed: 0.0,
                changed_at: Duration::ZERO,
                before_hold: None,
            }),
            rule: super::rule_of(plan, signal),
            writers: steps.map(writer).collect(),
            value: None,
            was_switched_on: false,
            history: History::default(),
        })
    }

    /// Whether it is the motor that `run` is a task of.
    pub(super) fn is_motor_of(&self, run: &RunInfo) -> bool {
        self.motor.as_ref().is_some_and(|it| it.name == run.flow)
    }
}

impl Motor {
    /// Reads its simulator, and returns whether its drive has tripped.
    pub(super) fn sample(&mut self, devices: &Devices, device: DeviceId, now: Duration) -> bool {
        let speed = devices.get(device, "speed").and_then(|it| it.as_f64());
        let before = std::mem::replace(&mut self.speed, speed.unwrap_or(f64::NAN));
        if self.speed != before {
            self.changed_at = now;
        }
        let alarm = devices.get(device, "alarm");
        !matches!(alarm, None | Some(Value::Bool(false) | Value::Int(0)))
    }

    pub(super) fn note_hold(&mut self, view: &View) {
        let is_steady = self.speed != 0.0 && view.now >= self.changed_at + STEADY;
        self.before_hold = is_steady.then(|| (self.speed, speed_override(view)));
    }

    /// What is wrong with its speed, now that the work goes on after a hold.
    pub(super) fn wrong_speed(&self, view: &View) -> Option<String> {
        let (name, speed, (before, percent)) = (&self.name, self.speed, self.before_hold.as_ref()?);
        let is_off = (speed - before).abs() > TOLERANCE * before.abs();
        (is_off && *percent == speed_override(view))
            .then(|| format!("`{name}.speed` is {speed:.1}, which was {before:.1}"))
    }
}

fn speed_override(view: &View) -> Option<Value> {
    view.signals[Own::Speed.index()].clone()
}
