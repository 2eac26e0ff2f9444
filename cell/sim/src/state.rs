//! The living world: what it reads from the simulated devices on each tick, and what it does to them.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use uniflow_control::{CellHandle, EventKind, Events};
use uniflow_drivers::Devices;
use uniflow_value::{Fault, Type, Value};

use crate::check::ATTENDED;
use crate::lag::{DeadTime, approach};
use crate::model::{Duty, Grip, Input, Member, Model, Reaction};
use crate::names::What;
use crate::operator::Operator;
use crate::parts::Parts;
use crate::values::Values;
use crate::{Quantity, Violation};

const MOST_VIOLATIONS: usize = 100;
/// Questions and records that may come between two ticks.
const MOST_UNHEARD: usize = 1024;

pub(crate) struct State {
    pub model: Arc<Model>,
    pub parts: Parts,
    pub violations: Vec<Violation>,
    /// The cell to abort on a violation.
    pub cell: Option<CellHandle>,
    /// The true values that simulators do not have: behind a stuck sensor, or of a real device.
    pub hidden: HashMap<Quantity, Value>,
    /// The devices' values that the world has changed since they were last asked for.
    pub overwritten: Vec<Quantity>,
    /// The cell's questions and records, and who answers.
    pub heard: Option<(Events, Operator)>,
    values: Values,
    pub variables: Vec<Value>,
    now: Duration,
    inputs: Vec<Kept>,
    /// For each carrier, whether it was closed, and the width that its gripper was last told.
    grips: Vec<(bool, f64)>,
    /// These three act on an edge, and remember the level.
    reacted: Vec<bool>,
    collided: Vec<bool>,
    broken: Vec<bool>,
}

/// What the world remembers of an input.
#[derive(Clone, Default)]
struct Kept {
    /// What it last made it, and that number before it was rounded.
    last: Option<Value>,
    exact: f64,
    goals: DeadTime,
}

impl State {
    pub(crate) fn new(model: Arc<Model>, devices: &mut Devices) -> State {
        let mut state = State {
            parts: Parts::new(&model),
            violations: Vec::new(),
            cell: None,
            heard: None,
            hidden: HashMap::default(),
            overwritten: Vec::new(),
            values: Values::new(&model),
            variables: model.variables.values().cloned().collect(),
            now: devices.now(),
            inputs: vec![Kept::default(); model.inputs.len()],
            grips: vec![(false, f64::NAN); model.carriers.len()],
            reacted: vec![false; model.reactions.len()],
            collided: vec![false; model.zones.len()],
            broken: vec![false; model.invariants.len()],
            model: model.clone(),
        };
        for (target, value) in &model.start {
            state.apply(devices, target, value.clone());
        }
        // The world was at rest before it began: inputs have had time to follow, one after another.
        for _ in 0..=model.inputs.len() {
            let changed = state.look(&model, devices, true);
            state.transport(&model, 0.0);
            state.carry(&model, devices);
            state.drive_inputs(&model, devices, None);
            if !changed {
                break;
            }
        }
        state
    }

    pub(crate) fn read(&self, devices: &Devices, quantity: &Quantity) -> Option<Value> {
        let parts = &self.parts;
        Some(match &quantity.0 {
            What::Device(device, name) => {
                return match self.hidden.get(quantity) {
                    Some(hidden) => Some(hidden.clone()),
                    None => devices.get(*device, name),
                };
            }
            What::Variable(index) => self.variables[*index].clone(),
            What::Part(holder, property) => {
                parts.property(parts.held_by(*holder).next(), *property)
            }
            What::Occupied(holder) => parts.held_by(*holder).next().is_some().into(),
            What::Count(holder) => Value::Int(parts.held_by(*holder).count() as i64),
            What::OnBelt(belt) => Value::Int(parts.count_on_belt(*belt) as i64),
            What::Covered(belt, sensor) => {
                (parts.covers(*belt, self.model.belts[*belt].sensors[*sensor])).into()
            }
            What::OnTable(table) => Value::Int(parts.count_on_table(*table) as i64),
            What::InPosition(table) => parts.is_in_position(*table).into(),
            What::Made => Value::Int(parts.delivered(false) as i64),
            What::Scrapped => Value::Int(parts.delivered(true) as i64),
            What::Dropped => Value::Int(parts.totals.dropped as i64),
        })
    }

    pub(crate) fn write(
        &mut self,
        devices: &mut Devices,
        quantity: &Quantity,
        value: Value,
    ) -> Result<(), String> {
        let fit = |ty: Type| value.to(ty).ok_or_else(|| format!("{value} is not {ty}"));
        match &quantity.0 {
            What::Device(device, name) => match self.hidden.get_mut(quantity) {
                Some(hidden) => *hidden = value,
                None => {
                    let is_new = !self.overwritten.contains(quantity)
                        && devices.get(*device, name).as_ref() != Some(&value);
                    devices.set(*device, name, value)?;
                    self.overwritten.extend(is_new.then(|| quantity.clone()));
                }
            },
            What::Variable(index) => self.variables[*index] = fit(self.variables[*index].ty())?,
            What::Part(holder, Some(property)) => {
                let value = fit(self.model.properties[*property].ty)?;
                self.parts.set_property(*holder, *property, value);
            }
            _ => return Err("it can only be read".into()),
        }
        Ok(())
    }

    /// A write by one of the world's own rules.
    fn apply(&mut self, devices: &mut Devices, target: &Quantity, value: Value) {
        if let Err(cause) = self.write(devices, target, value.clone()) {
            let name = match &target.0 {
                What::Device(_, name) => name,
                _ => "a value",
            };
            self.violate(
                "simulation",
                format!("`{name}` cannot be set to {value}: {cause}"),
            );
        }
    }

    fn violate(&mut self, code: &'static str, message: String) {
        if let Some(cell) = &self.cell {
            // A cell that has shut down has nothing left to abort.
            let _ = cell.abort("simulation", Fault::new(code, message.clone()));
        }
        if self.violations.len() < MOST_VIOLATIONS {
            let time = self.now;
            self.violations.push(Violation {
                time,
                code,
                message,
            });
        }
    }

    pub(crate) fn tick(&mut self, model: &Model, now: Duration, devices: &mut Devices) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.now, now));
        if self.look(model, devices, false) || elapsed == now {
            self.find_collisions(model);
        }
        self.attend(model, devices);
        self.transport(model, elapsed.as_secs_f64());
        self.carry(model, devices);
        self.parts.supply_and_remove(now);
        self.drive_inputs(model, devices, Some(elapsed.as_secs_f64()));
        self.react(model, devices);
        for (index, (name, never)) in model.invariants.iter().enumerate() {
            if rises(&mut self.broken[index], self.values.has_held(*never, now)) {
                let what = self.values.explain(model, never.formula);
                self.violate("invariant", format!("`{name}` is broken: {what}"));
            }
        }
        for (code, message) in std::mem::take(&mut self.parts.faults) {
            self.violate(code, message);
        }
    }

    /// Reads all that is watched. Returns whether anything has changed.
    fn look(&mut self, model: &Model, devices: &Devices, is_first: bool) -> bool {
        let mut changed = false;
        for (slot, quantity) in model.watched.iter().enumerate() {
            changed |= self.values.store(slot, &self.read(devices, quantity));
        }
        if changed || is_first {
            for fault in self.values.work_out(model, self.now, is_first) {
                self.violate("simulation", fault.message);
            }
        }
        changed
    }

    fn find_collisions(&mut self, model: &Model) {
        for (index, (zone, members)) in model.zones.iter().enumerate() {
            let is_inside = |member: &&Member| {
                let mut ranges = member.ranges.iter();
                ranges
                    .all(|(axis, [low, high])| (*low..=*high).contains(&self.values.number(*axis)))
            };
            let mut inside = members.iter().filter(is_inside);
            let pair = inside.next().zip(inside.next());
            let is_new = rises(&mut self.collided[index], pair.is_some());
            if let Some((one, other)) = pair.filter(|_| is_new) {
                let (one, other) = (&one.name, &other.name);
                self.violate(
                    "collision",
                    format!("`{one}` and `{other}` met in zone `{zone}`"),
                );
            }
        }
    }

    fn carry(&mut self, model: &Model, devices: &mut Devices) {
        for (index, carrier) in model.carriers.values().enumerate() {
            let (values, axes) = (&self.values, &carrier.axes);
            if axes.is_empty() || axes.iter().any(|axis| values.has_changed(*axis)) {
                let is_near =
                    |(axis, at): &(_, f64)| (values.number(*axis) - at).abs() <= carrier.tolerance;
                let reach = (carrier.reaches.iter()).find(|reach| reach.pose.iter().all(is_near));
                (self.parts).travel(index, reach.map(|reach| (reach.station, reach.pocket)));
            }
            let is_closed = match carrier.grip {
                Grip::Fingers { holding, .. } => values.is_on(holding),
                Grip::Jaws(on) | Grip::Suction(on) => values.result(on) == Some(&Value::Bool(true)),
            };
            let has_closed = rises(&mut self.grips[index].0, is_closed);
            if !is_closed {
                self.parts.let_go(index);
            } else if has_closed || matches!(carrier.grip, Grip::Suction(_)) {
                self.parts.grip(index);
            }
            if let Grip::Fingers { width, .. } = &carrier.grip {
                let part = self.parts.within_grasp(index);
                let between = self.parts.property(part, Some(0)).as_f64().unwrap_or(0.0);
                if std::mem::replace(&mut self.grips[index].1, between) != between {
                    self.apply(devices, width, between.into());
                }
            }
        }
    }

    fn transport(&mut self, model: &Model, seconds: f64) {
        for (index, table) in model.tables.values().enumerate() {
            (self.parts).turn_table(index, table, self.values.number(table.axis));
        }
        for (index, belt) in model.belts.values().enumerate() {
            let speed = self.values.result(belt.speed).and_then(Value::as_f64);
            let distance = speed.unwrap_or(0.0) * seconds;
            if distance > 0.0 {
                self.parts.run_belt(index, belt, distance);
            }
        }
    }

    /// `seconds` have passed since the last tick. With `None`, the world has been at rest for ever.
    fn drive_inputs(&mut self, model: &Model, devices: &mut Devices, seconds: Option<f64>) {
        let now = seconds.map_or(Duration::MAX, |_| self.now);
        for (index, (target, input)) in model.inputs.iter().enumerate() {
            let number = |formula| self.values.result(formula).and_then(Value::as_f64);
            let kept = &mut self.inputs[index];
            match *input {
                Input::Follows(delayed) => {
                    let value = self.values.settled(delayed, now);
                    if let Some(value) = value.filter(|it| kept.last.as_ref() != Some(it)).cloned()
                    {
                        kept.last = Some(value.clone());
                        self.apply(devices, target, value);
                    }
                }
                Input::Rate(rate, [low, high]) => {
                    let rise = number(rate).unwrap_or(0.0) * seconds.unwrap_or(0.0);
                    if rise != 0.0 {
                        self.shift(devices, index, target, |from| {
                            (from + rise).clamp(low, high)
                        });
                    }
                }
                Input::Lag {
                    goal,
                    lag,
                    dead_time,
                } => {
                    let is_given = || {
                        target.device().is_none() || model.start.iter().any(|(it, _)| it == target)
                    };
                    match (number(goal), seconds) {
                        (Some(goal), Some(seconds)) => {
                            let goal = kept.goals.pass(goal, now, dead_time);
                            let step = |from| approach(from, goal, seconds, lag);
                            self.shift(devices, index, target, step);
                        }
                        (Some(goal), None) => {
                            kept.goals = DeadTime::default();
                            kept.goals.pass(goal, Duration::ZERO, dead_time);
                            if !is_given() {
                                self.shift(devices, index, target, |_| goal);
                            }
                        }
                        (None, _) => {}
                    }
                }
            }
        }
    }

    /// Moves a number by a step that may be too small for its register to show.
    fn shift(
        &mut self,
        devices: &mut Devices,
        input: usize,
        target: &Quantity,
        step: impl Fn(f64) -> f64,
    ) {
        let (Some(present), kept) = (self.read(devices, target), &self.inputs[input]) else {
            return;
        };
        // Something else may have set it since, and a part's property may be another part's by now.
        let is_ours = target.device().is_some() && kept.last.as_ref() == Some(&present);
        let exact = step(present.as_f64().filter(|_| !is_ours).unwrap_or(kept.exact));
        let value = match present.ty() {
            Type::Int => Value::Int(exact.round() as i64),
            _ => Value::Float(exact),
        };
        self.apply(devices, target, value);
        (self.inputs[input].last, self.inputs[input].exact) = (self.read(devices, target), exact);
    }

    fn react(&mut self, model: &Model, devices: &mut Devices) {
        for (index, reaction) in model.reactions.iter().enumerate() {
            let is_due = self.values.has_held(reaction.when, self.now);
            if rises(&mut self.reacted[index], is_due) {
                self.act(model, reaction, devices);
            }
        }
    }

    fn act(&mut self, model: &Model, reaction: &Reaction, devices: &mut Devices) {
        if let Some(station) = reaction.empty {
            self.parts.empty(station, model.stations[station].scrap);
        }
        self.parts.convey(&reaction.along);
        if let Some(station) = reaction.fill {
            self.parts.fill(station);
        }
        for (target, formula) in &reaction.set {
            if let Some(value) = self.values.result(*formula).cloned() {
                self.apply(devices, target, value);
            }
        }
    }

    /// From now on takes this cell's questions and records.
    pub(crate) fn listen(&mut self, cell: &CellHandle) {
        let wants = |kind: &_| matches!(kind, EventKind::Asked { .. } | EventKind::Record { .. });
        self.heard = Some((cell.subscribe(MOST_UNHEARD, wants), Operator::default()));
        self.parts.ledger.get_or_insert_default().follow(cell);
    }

    fn attend(&mut self, model: &Model, devices: &mut Devices) {
        let (Some((events, operator)), Some(cell)) = (&mut self.heard, &self.cell) else {
            return;
        };
        for event in events.receiver.try_iter() {
            match event.kind {
                EventKind::Asked { question } => operator.hear(question, self.now),
                EventKind::Record { record } => self.parts.note_record(&record.fields),
                _ => {}
            }
        }
        let late = (self.parts.ledger.as_mut()).and_then(|it| it.collect(model, cell, self.now));
        (self.parts.faults).extend(late.map(|what| ("wrong_record", what)));
        let yes = Some(&Value::Bool(true));
        let attended = || (model.variables.get_index_of(ATTENDED)).map(|at| &self.variables[at]);
        let fits =
            |duty: &&Duty| self.values.result(duty.act.when.formula) == yes && attended() == yes;
        match operator.attend(cell, self.now, model.duties.iter().filter(fits)) {
            Ok(Some(duty)) => self.act(model, &duty.act, devices),
            Ok(None) => {}
            Err(cause) => self.violate("simulation", cause),
        }
    }
}

/// Remembers a level, and returns whether it has just come on.
fn rises(before: &mut bool, now: bool) -> bool {
    !std::mem::replace(before, now) && now
}
