//! What a pneumatic device is made of, and what its signals say about it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use uniflow::{Control, Cx, Step, Task, done};
use uniflow_value::{Fault, Value};

use super::{REST, Role, WORK};
use crate::signals::{is_on, is_set};
use uniflow_control::{CellContext, Input, Output};

/// The settings of any such device, with each pair by side.
pub(super) struct Parts {
    pub role: Role,
    /// A lone valve goes to its side when it is on, and to the other when it is off.
    pub valves: [Option<Output>; 2],
    /// A gripper reaches its working end only when it is empty. A cup's is its switch.
    pub ends: [Option<Input>; 2],
    pub holding: Option<Input>,
    pub blow_off: Option<Output>,
    pub travel: [Duration; 2],
    pub timeout: Duration,
    /// Both valves go off when a stroke is cut short.
    pub halts: bool,
}

/// The lasting state of a cylinder, a gripper or a cup.
pub(crate) struct Actuator {
    pub(super) cell: CellContext,
    pub(super) parts: Parts,
    /// The side that the valves last asked for, if any, and since when. It outlasts a lost link.
    asked: Cell<Option<(Option<usize>, Duration)>>,
    /// The valves are as start-up found them, which is taken to be how they have long been.
    as_found: Cell<bool>,
    /// An end sensor was on while the device belonged at the other end, and has not gone off since.
    stuck: [Cell<bool>; 2],
}

/// The task `reset`. A jam looks like a sensor that is stuck on, and only a person can tell which it was.
pub(super) struct Reset;

impl Task for Reset {
    type Flow = Rc<Actuator>;

    fn entry(&mut self, cx: &mut Cx<Self::Flow>) -> Step<Self> {
        cx.flow.stuck.iter().for_each(|stuck| stuck.set(false));
        cx.flow.publish(cx);
        done()
    }
}

/// What is known at one moment. `None` is unknown.
pub(super) struct View {
    pub asked: Option<usize>,
    pub at: [Option<bool>; 2],
    pub holding: Option<bool>,
    may_hold: bool,
    moving: bool,
}

impl Actuator {
    /// It publishes its signals for as long as the cell lives.
    pub(super) fn new(parts: Parts, cell: CellContext, pump: &Control) -> Rc<Self> {
        let this = Rc::new(Actuator {
            cell,
            parts,
            asked: Cell::new(None),
            as_found: Cell::new(true),
            stuck: Default::default(),
        });
        let watched = this.clone();
        this.cell.watch(pump, move |_, pump| watched.publish(pump));
        this
    }

    fn publish(&self, pump: &Control) {
        let view = self.view(pump).ok();
        let moving = view.as_ref().map(|view| view.moving);
        // `moving` ends by itself after `timeout`, so that is never overrun.
        let time = (moving == Some(true)).then_some(self.parts.timeout);
        self.cell.set_moving(time);
        let values = match (self.parts.role, view) {
            (Role::Cylinder, Some(view)) => [view.at[REST], view.at[WORK], moving],
            (Role::Cylinder, None) => [None; 3],
            (_, Some(view)) => [view.holding, Some(view.may_hold), moving],
            (_, None) => [None, Some(true), None],
        };
        for (signal, value) in values.into_iter().enumerate() {
            self.cell.publish(signal, value.map(Value::Bool));
        }
    }

    /// A task trusts no travel time that this controller has not seen pass.
    pub(super) fn take_over(&self) {
        self.as_found.set(false);
    }

    /// The side that the valves read back as asking for.
    fn read_valves(&self) -> Result<Option<usize>, Fault> {
        let read = |valve| is_set(&self.cell, valve);
        let [rest, work] = self
            .parts
            .valves
            .each_ref()
            .map(|valve| valve.as_ref().map(read).transpose());
        Ok(super::side_asked(rest?, work?))
    }

    /// Fails if a valve or a sensor is stale. The caller is woken when the view may have changed.
    pub(super) fn view(&self, pump: &Control) -> Result<View, Fault> {
        let Parts {
            role,
            ends,
            holding,
            travel,
            timeout,
            ..
        } = &self.parts;
        let asked = self.read_valves()?;
        let since = match self.asked.get() {
            Some((before, since)) if before == asked => since,
            before => {
                self.as_found.set(self.as_found.get() && before.is_none());
                self.asked.set(Some((asked, pump.now())));
                pump.now()
            }
        };
        let sense = |sensor| is_on(&self.cell, sensor);
        let on = [sense(&ends[REST])?, sense(&ends[WORK])?];
        let part = sense(holding)?;
        let has_passed = |time: Duration| {
            let passed = self.as_found.get() || pump.now() >= since + time;
            if !passed {
                pump.wake_at(since + time);
            }
            passed
        };
        let has_travelled = asked.is_some_and(|side| has_passed(travel[side]));

        let at = [REST, WORK].map(|side| {
            let belongs_elsewhere = asked == Some(1 - side);
            let stuck = &self.stuck[side];
            stuck.set(
                on[side] == Some(true) && (stuck.get() || (belongs_elsewhere && has_travelled)),
            );
            // A part stops a gripper short of its sensor, and so does the lack of one a cup.
            let may_stop_short = side == WORK && *role != Role::Cylinder;
            match on[side] {
                _ if belongs_elsewhere || stuck.get() || on[1 - side] == Some(true) => Some(false),
                Some(false) if may_stop_short => asked.map(|_| has_travelled),
                Some(on) => Some(on),
                None => asked.map(|_| has_travelled),
            }
        });
        let is_empty = part == Some(false) || (*role != Role::Cup && on[WORK] == Some(true));
        let has_arrived = asked.map(|side| at[side] == Some(true));
        let holding = match is_empty {
            true => Some(false),
            false => at[WORK],
        };
        Ok(View {
            asked,
            at,
            holding,
            may_hold: !(at[REST] == Some(true) || (is_empty && at[WORK] != Some(false))),
            moving: has_arrived == Some(false) && !has_passed(*timeout),
        })
    }

    /// What the end sensors say, for a stroke to `side` that has not ended.
    pub(super) fn explain(&self, side: usize) -> String {
        let sensors = self.parts.ends.iter().flatten();
        let readings = Vec::from_iter(sensors.map(|sensor| self.cell.explain(sensor))).join(", ");
        match self.stuck[side].get() {
            true => format!(
                "{readings}, and that sensor was on before it set out, so it is doubted until `reset`"
            ),
            false => readings,
        }
    }
}
