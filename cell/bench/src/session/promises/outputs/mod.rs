//! Follows every output that is an actuator, and every motor: what its simulator shows, who changed
//! that, and which steps could have. The checks are in the modules below.

mod coming_on;
mod going_off;
mod motor;
mod read_back;
mod restoring;

use std::sync::Arc;
use std::time::Duration;

use uniflow_control::{EventKind, Plan, RunInfo, SignalPlan, State};
use uniflow_drivers::{DeviceId, HeldOutput, Output, SignalRole};
use uniflow_plan::{Action, Formula, Place, RuleKind, Work};
use uniflow_sim::Quantity;
use uniflow_value::Value;

use self::motor::Motor;
use self::read_back::Mismatch;
use super::{Last, Since, View};
use crate::Subject;
use crate::session::Checked;
use crate::subject::Terminal;

pub(super) struct Actuators(Vec<Actuator>);

struct Actuator {
    signal: usize,
    terminal: Terminal,
    output: Output,
    is_read_back: bool,
    /// Present if its signal is a motor's `running`.
    motor: Option<Motor>,
    rule: Option<usize>,
    writers: Vec<Writer>,
    value: Option<Value>,
    /// It has come on since the last check, and only the controller can have done that.
    was_switched_on: bool,
    history: History,
}

/// A step that can write an actuator.
struct Writer {
    flow: Arc<str>,
    /// No name stands for every step of the flow.
    step: Option<Arc<str>>,
    /// It is a `set`, and not one to the safe value.
    switches_on: bool,
}

/// What has happened to an actuator under the present controller.
#[derive(Default)]
struct History {
    /// The runs that are in one of its writers, and when one last was.
    writing: Vec<u64>,
    written: Last,
    /// The state whose task last wrote it. `None` if a client's task did, or none has.
    written_for: Option<State>,
    /// A step has written it since the cell stopped, or since the hold began.
    is_set_on_purpose: bool,
    /// The controller has switched it on since the last stop or abort, or a step has asked for that
    /// and a hold has come first.
    has_been_on: bool,
    /// When a client last let a paused or held task go on, unless it has gone off since.
    resumed: Last,
    /// It has come on in the present pause, which lasts until all that it switched off is restored.
    is_restored_in_pause: bool,
    /// A command to go on has been given since all that could have switched it off for good.
    is_armed: bool,
    may_come_on: Last,
    excused: Last,
    overdue: Since,
    /// The value that it had when the hold began, and must have again when that ends.
    before_hold: Option<Value>,
    mismatch: Option<Mismatch>,
}

impl Actuators {
    pub(super) fn new(subject: &Subject, real: &[DeviceId]) -> Actuators {
        let plan = &subject.plan;
        let actuators = plan
            .signals
            .iter()
            .enumerate()
            .filter_map(|(signal, spec)| {
                let output = spec.output.clone().filter(|output| !output.indicator)?;
                Some(Actuator {
                    signal,
                    terminal: subject.terminals[signal].clone()?,
                    output,
                    is_read_back: subject.is_read_back(signal),
                    motor: None,
                    rule: rule_of(plan, signal),
                    writers: writers(plan, signal),
                    value: None,
                    was_switched_on: false,
                    history: History::default(),
                })
            });
        let motors = (0..plan.flows.len()).filter_map(|flow| Actuator::of_motor(subject, flow));
        let is_simulated = |it: &Actuator| !real.contains(&it.terminal.device);
        Actuators(actuators.chain(motors).filter(is_simulated).collect())
    }

    pub(super) fn controller_dies(&mut self) {
        (self.0.iter_mut()).for_each(|actuator| actuator.history = History::default());
    }

    pub(super) fn controller_starts(&mut self, view: &View) {
        view.world.take_overwritten();
        for actuator in &mut self.0 {
            actuator.value = view
                .world
                .rig()
                .with(|devices| actuator.terminal.read(devices));
            actuator.note_foreign_change(false, view);
        }
    }

    /// Whether one is on that is not the valve of a cylinder or a cup.
    pub(super) fn is_any_live(&self, view: &View) -> bool {
        (self.0.iter()).any(|it| it.is_on() && it.spec(view).owner.is_none())
    }

    pub(super) fn may_have_resumed(&mut self, now: Duration) {
        (self.0.iter_mut()).for_each(|actuator| actuator.history.resumed.note(true, now));
    }

    pub(super) fn sample(&mut self, view: &View, guard: Option<usize>) {
        let mut changed = Vec::new();
        view.world.rig().with(|devices| {
            for actuator in &mut self.0 {
                actuator.history.is_armed &= guard.is_none();
                let value = actuator.terminal.read(devices);
                let device = actuator.terminal.device;
                let has_tripped = (actuator.motor.as_mut())
                    .is_some_and(|it| it.sample(devices, device, view.now));
                if value != actuator.value {
                    let has_lost_power = devices.get(device, "power_cycle") == Some(true.into());
                    changed.push((actuator, value, has_lost_power || has_tripped));
                }
            }
        });
        if changed.is_empty() {
            return;
        }
        let overwritten = view.world.take_overwritten();
        for (actuator, value, has_failed) in changed {
            let Terminal { device, name } = &actuator.terminal;
            let is_foreign =
                has_failed || overwritten.contains(&Quantity::of_device(*device, name));
            let was_on = actuator.is_on();
            actuator.value = value;
            match (is_foreign, was_on, actuator.is_on()) {
                (true, ..) => actuator.note_foreign_change(was_on, view),
                (false, false, true) => actuator.was_switched_on = true,
                (false, true, false) => actuator.note_switched_off(view),
                _ => {}
            }
        }
    }

    pub(super) fn enter(&mut self, next: State, view: &View) {
        use State::*;
        for actuator in &mut self.0 {
            // A state may come and go between two samples.
            actuator.note_permit(view, None);
            actuator.note_hold(next, view);
            let is_parked = next.is_holding() && !actuator.stays_on_hold();
            if is_parked || actuator.rule.is_some() || matches!(next, Stopping | Aborting) {
                actuator.note_write(view);
            }
            let history = &mut actuator.history;
            match next {
                Resetting | Starting | Unholding => history.is_armed = true,
                Aborting => (history.is_armed, history.has_been_on) = (false, false),
                Stopped => (history.is_set_on_purpose, history.has_been_on) = (false, false),
                Holding if view.state != Unholding => history.is_set_on_purpose = false,
                _ => {}
            }
        }
    }

    pub(super) fn hear(&mut self, event: &EventKind, view: &View) -> Checked {
        match event {
            EventKind::Step { run, to, .. } => {
                (self.0.iter_mut()).for_each(|actuator| actuator.note_step(run, to.as_ref(), view))
            }
            EventKind::RunEnded { record } => {
                (self.0.iter_mut()).for_each(|actuator| actuator.note_step(&record.run, None, view))
            }
            EventKind::RunStarted { run } => {
                if view
                    .task_of(run)
                    .is_some_and(|task| matches!(task.work, Work::Resume))
                {
                    self.may_have_resumed(view.now);
                }
                // As with a step that sets an output, it is now open what the program wants.
                for motor in self.0.iter_mut().filter(|it| it.is_motor_of(run)) {
                    motor.history.before_hold = None;
                    motor.note_write(view);
                }
            }
            EventKind::AlarmRaised { alarm } | EventKind::AlarmChanged { alarm } => {
                (self.0.iter_mut()).for_each(|actuator| actuator.note_alarm(alarm, view))
            }
            EventKind::Part { good: true } => {
                return self
                    .0
                    .iter()
                    .try_for_each(|actuator| actuator.check_good_part(view));
            }
            _ => {}
        }
        Ok(())
    }

    /// `guard` is the index of one that is open.
    pub(super) fn check(&mut self, view: &View, guard: Option<usize>) -> Checked {
        self.0.iter_mut().try_for_each(|actuator| {
            actuator.check_coming_on(view, guard)?;
            actuator.check_alarm(view)
        })
    }

    /// Holds a sample that was taken in the cell's present state against that state.
    pub(super) fn check_state(&mut self, view: &View, guard: Option<usize>) -> Checked {
        // One that cannot be restored fails the cycle, and then the others are rightly left off.
        let is_beyond_reach =
            |it: &Actuator| it.history.has_been_on && view.is_cut_off(it.terminal.device);
        if view.state == State::Execute && self.0.iter().any(is_beyond_reach) {
            (self.0.iter_mut()).for_each(|actuator| actuator.history.before_hold = None);
        }
        self.0.iter_mut().try_for_each(|actuator| {
            actuator.check_off(view, guard)?;
            actuator.check_restored(view)
        })
    }
}

impl Actuator {
    fn spec<'a>(&self, view: &'a View) -> &'a SignalPlan {
        &view.plan().signals[self.signal]
    }

    /// An output with `safe: keep` has no safe value, and counts as on when it is not 0.
    fn is_on(&self) -> bool {
        self.value
            .as_ref()
            .is_some_and(|value| match (&self.output.safe, value) {
                (Some(_), _) => !self.output.is_safe(value),
                (None, Value::Bool(on)) => *on,
                (None, _) => value.as_f64().is_some_and(|number| number != 0.0),
            })
    }

    fn stays_on_hold(&self) -> bool {
        let output = &self.output;
        output.safe.is_none() || output.self_clearing || output.on_hold == HeldOutput::Keep
    }

    /// What its rule follows, and in which states.
    fn rule<'a>(&self, view: &'a View) -> Option<(&'a Formula, &'a [State])> {
        let rule = &view.plan().rules[self.rule?];
        match &rule.kind {
            RuleKind::Follow { value, .. } => Some((value, &rule.states)),
            _ => None,
        }
    }

    /// Whether a step's write, or a motor's command, may be on its way to it.
    fn is_being_written(&self, view: &View) -> bool {
        !self.history.writing.is_empty()
            || self.history.written.is_within(view.in_flight(), view.now)
            || view.runs.values().any(|run| self.is_motor_of(run))
    }

    /// A run has left its step, for `next` if there is one.
    fn note_step(&mut self, run: &RunInfo, next: Option<&Arc<str>>, view: &View) {
        if let Some(at) = self.history.writing.iter().position(|id| *id == run.id) {
            self.note_permit(view, None);
            self.history.writing.swap_remove(at);
            self.history.written.note(true, view.now);
        }
        let Some(next) = next else { return };
        let is_next = |writer: &&Writer| {
            writer.flow == run.flow && writer.step.as_ref().is_none_or(|step| step == next)
        };
        if let Some(writer) = self.writers.iter().find(is_next) {
            let task = view.plan().state_tasks.get(&view.state);
            let history = &mut self.history;
            history.writing.push(run.id);
            history.has_been_on |= writer.switches_on;
            let mut stations = view.plan().stations.iter();
            history.written_for = match task.filter(|task| view.is_part_of(run, **task)) {
                Some(_) => Some(view.state),
                None if view.state.is_at_rest() => None,
                None => {
                    (stations.any(|it| view.is_part_of(run, it.task))).then_some(State::Execute)
                }
            };
            (history.is_set_on_purpose, history.before_hold) = (true, None);
            self.note_write(view);
        }
    }

    fn shown(&self, view: &View) -> String {
        let value = self
            .value
            .as_ref()
            .map_or("unknown".into(), Value::to_string);
        format!("`{}` is {value}", self.spec(view).name)
    }
}

fn rule_of(plan: &Plan, signal: usize) -> Option<usize> {
    let mut kinds = plan.rules.iter().map(|rule| &rule.kind);
    kinds.position(|kind| matches!(kind, RuleKind::Follow { output, .. } if *output == signal))
}

/// The `set` steps that name an output, its device's own `set`, and the cylinder or station that owns it.
fn writers(plan: &Plan, signal: usize) -> Vec<Writer> {
    let spec = &plan.signals[signal];
    let writer = |flow: usize, step, switches_on| Writer {
        flow: plan.flows[flow].name.clone(),
        step,
        switches_on,
    };
    let own = spec.flow.map(|it| writer(it, Some("write".into()), false));
    let mut writers = Vec::from_iter(own);
    writers.extend(spec.owner.map(|owner| writer(owner, None, false)));
    for task in plan.tasks() {
        let Work::Sequence(program) = &plan[task].work else {
            continue;
        };
        for op in &program.ops {
            let Action::Set { targets, .. } = &op.action else {
                continue;
            };
            let sets = (targets.iter()).filter(|it| it.place == Place::Signal(signal));
            writers.extend(sets.map(|set| {
                let constant = set.value.eval(&mut |_: &Place| None);
                let is_safe = constant.is_ok_and(|value| spec.is_safe(&value));
                writer(task.flow, Some(op.name.clone()), !is_safe)
            }));
        }
    }
    writers
}

/// The actuators whose simulators do not say whether they are on, and those that no stop switches off.
pub(super) fn unwatched(subject: &Subject) -> impl Iterator<Item = String> {
    let plan = &subject.plan;
    let motors = (0..plan.flows.len()).filter_map(|it| plan.signal_for(it, SignalRole::Running));
    let outputs = (0..plan.signals.len()).filter(|signal| plan.signals[*signal].is_actuator());
    let is_kept =
        |it: &&SignalPlan| it.is_actuator() && it.owner.is_none() && it.safe_value().is_none();
    let kept = plan
        .signals
        .iter()
        .filter(is_kept)
        .map(|it| format!("whether `{}` goes off, since it has `safe: keep`", it.name));
    let unseen = (outputs.chain(motors)).filter(|signal| subject.terminals[*signal].is_none());
    let unseen = unseen.map(|it| format!("`{}`, which no simulator shows", plan.signals[it].name));
    unseen.chain(kept)
}

/// An output that a shutdown has not made safe. That takes in the indicators too.
pub(super) fn left_on(view: &View) -> Option<String> {
    let mut signals = view.plan().signals.iter().zip(&view.subject.terminals);
    signals.find_map(|(spec, terminal)| {
        let (safe, terminal) = (spec.safe_value()?, terminal.as_ref()?);
        let can_tell = !view.is_cut_off(terminal.device) && !view.real.contains(&terminal.device);
        let value = view.world.rig().with(|devices| terminal.read(devices))?;
        (can_tell && !spec.is_safe(&value)).then(|| format!("`{}` is not {safe}", spec.name))
    })
}
