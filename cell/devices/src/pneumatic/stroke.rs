//! The task that sends a pneumatic device to one side, and a cup's blow-off.

use std::rc::Rc;

use uniflow::no_cleanup;
use uniflow::prelude::*;
use uniflow_value::{Args, Fault, Value, code};

use super::actuator::Actuator;
use super::{REST, Role, WORK};
use crate::signals::{Writer, failed, name, once_written};
use uniflow_control::{Expected, Output};

type Device = Rc<Actuator>;

pub(super) struct Stroke {
    side: usize,
    /// Whether the task's signature has the result `holding`.
    tells: bool,
    writer: Writer,
    has_begun: bool,
    /// A hold has undone some of the stroke, so it begins again.
    was_interrupted: bool,
    blowing: Option<Run>,
    arrival: Option<Expected>,
}

impl Stroke {
    pub(super) fn new(role: Role, task: &str) -> Self {
        Stroke {
            side: role.side_of(task),
            tells: role != Role::Cylinder && task != "activate",
            writer: Writer::default(),
            has_begun: false,
            was_interrupted: false,
            blowing: None,
            arrival: None,
        }
    }

    /// The output that works against this stroke.
    fn opposing<'a>(&self, device: &'a Actuator) -> Option<&'a Output> {
        let blow_off = device.parts.blow_off.as_ref().filter(|_| self.side == WORK);
        device.parts.valves[1 - self.side].as_ref().or(blow_off)
    }

    fn begin_again(&mut self) -> Option<Step<Self>> {
        std::mem::take(&mut self.was_interrupted).then(|| next(Self::entry))
    }

    /// Break before make: the other valve is off, and reads back so, before this one goes on.
    fn vent(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        let (device, cell) = (&**cx.flow, &cx.flow.cell);
        if let Some(again) = self.begin_again() {
            return again;
        }
        let opposing = self.opposing(device);
        self.has_begun = true;
        let written = self.writer.switch(cell, cx, opposing, false);
        once_written(written, || match opposing {
            Some(valve) if cell.read_back(valve) != Some(Value::Bool(false)) => {
                failed(overruled(device, valve))
            }
            _ if device.parts.valves[self.side].is_some() => next(Self::pressurise),
            _ if device.parts.blow_off.is_some() => next(Self::blow_off),
            _ => next(Self::travel),
        })
    }

    fn pressurise(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        let (cell, valve) = (&cx.flow.cell, &cx.flow.parts.valves[self.side]);
        self.begin_again().unwrap_or_else(|| {
            once_written(self.writer.switch(cell, cx, valve, true), || {
                next(Self::travel)
            })
        })
    }

    fn blow_off(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        if cx.is_first_tick() {
            match cx.lane(Blow::default()) {
                Ok(run) => self.blowing = Some(run),
                Err(refusal) => return fail_with(refusal),
            }
        }
        match self.blowing.as_ref().and_then(Run::outcome) {
            None => wait(),
            Some(Outcome::Done) => next(Self::travel),
            Some(Outcome::Failed(failure)) => fail_with(failure.clone()),
            // A hold cut it short.
            Some(Outcome::Cancelled(_)) => next(Self::entry),
        }
    }

    fn travel(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        if let Some(again) = self.begin_again() {
            return again;
        }
        let (device, side) = (&**cx.flow, self.side);
        let view = match device.view(cx) {
            Ok(view) => view,
            Err(fault) => return failed(fault),
        };
        if view.asked != Some(side) {
            let valve = device.parts.valves[side].as_ref().or(self.opposing(device));
            return failed(overruled(device, valve.expect("it has a valve")));
        }
        if view.at[side] != Some(true) {
            if let Some(sensor) = device.parts.ends[side]
                .as_ref()
                .filter(|_| cx.is_first_tick())
            {
                self.arrival = Some(device.cell.expect(sensor, device.parts.role.tasks()[side]));
            }
            return wait().timeout(device.parts.timeout, Self::give_up);
        }
        self.arrival.iter_mut().for_each(Expected::came);
        if self.tells {
            let holding = (
                "holding".to_owned(),
                Value::Bool(view.holding == Some(true)),
            );
            device.cell.set_results(cx, Args::from_iter([holding]));
        }
        done()
    }

    fn give_up(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        let Actuator { cell, parts, .. } = &**cx.flow;
        let message = format!(
            "`{}` did not {} within {:?}: {}; check the air, the sensors, and that nothing is jammed",
            cell.name(),
            parts.role.tasks()[self.side],
            parts.timeout,
            cx.flow.explain(self.side),
        );
        fail(code::TIMEOUT, message)
    }
}

impl Task for Stroke {
    type Flow = Device;

    /// Nothing moves whose end could not be seen.
    fn entry(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        match cx.flow.view(cx) {
            Ok(_) => {
                cx.flow.take_over();
                next(Self::vent)
            }
            Err(fault) => failed(fault),
        }
    }

    /// Valves stay as they are, since changing one is a movement too, unless both off is safe.
    fn cleanup(&mut self, cx: &mut Cx<Device>, outcome: &Outcome) -> Step<Self> {
        let Actuator { cell, parts, .. } = &**cx.flow;
        if outcome.is_done() || !self.has_begun || !parts.halts {
            self.writer.withdraw();
            return no_cleanup();
        }
        self.writer
            .make_safe(cell, cx, parts.valves.iter().flatten(), outcome)
    }

    fn on_hold(&mut self, cx: &mut Cx<Device>) {
        let Actuator { cell, parts, .. } = &**cx.flow;
        if let Some(valve) = parts.valves[self.side]
            .as_ref()
            .filter(|_| parts.halts && self.has_begun)
        {
            self.writer.withdraw();
            self.was_interrupted = true;
            // Should this be lost, the cell fails the stroke and keeps the safe state pending.
            drop(cell.write(cx, valve, false));
        }
    }
}

fn overruled(device: &Actuator, valve: &Output) -> Fault {
    let message = format!(
        "`{}` does not read back as it was set; check that its device kept its power, \
         and that nothing else writes it",
        name(&device.cell, valve)
    );
    Fault::new(code::DEVICE_FAULT, message)
}

/// One puff of air. It is a run of its own so that only a cleanup ends it: that is not held or
/// single-stepped, and what it writes stays pending over a lost link.
#[derive(Default)]
struct Blow {
    writer: Writer,
    began: Option<Duration>,
}

impl Task for Blow {
    type Flow = Device;

    fn entry(&mut self, cx: &mut Cx<Device>) -> Step<Self> {
        let Actuator { cell, parts, .. } = &**cx.flow;
        once_written(
            self.writer.switch(cell, cx, &parts.blow_off, true),
            || match cx.passed(*self.began.get_or_insert(cx.elapsed()) + parts.travel[REST]) {
                true => done(),
                false => wait(),
            },
        )
    }

    fn cleanup(&mut self, cx: &mut Cx<Device>, outcome: &Outcome) -> Step<Self> {
        let Actuator { cell, parts, .. } = &**cx.flow;
        self.writer.make_safe(cell, cx, &parts.blow_off, outcome)
    }

    fn on_hold(&mut self, cx: &mut Cx<Device>) {
        cx.cancel(cx.run_id(), "a hold ends the puff");
    }
}
