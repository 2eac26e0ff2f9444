//! A device moves only for a task of its own, and stands still when the cell says that it does.

use std::sync::Arc;

use uniflow_control::{EventKind, Outcome, RunInfo, RunRecord, State};
use uniflow_drivers::{DeviceId, Devices, Kind, TaskRole};
use uniflow_plan::{TaskPlan, Work};
use uniflow_value::Value;

use super::braking::Braking;
use super::position::Position;
use super::{GRACE, Last, Since, View};
use crate::fault::{Effect, Injection};
use crate::session::Checked;
use crate::subject::guard_name;
use crate::{Failure, Subject};

pub(super) struct Machines(Vec<Machine>);

/// A simulated device that can move.
struct Machine {
    name: Arc<str>,
    device: DeviceId,
    /// For a cylinder or a cup, the devices that have its valves. The checks of those outputs say
    /// when it may begin a stroke.
    valves_on: Vec<DeviceId>,
    is_gripper: bool,
    /// Its tasks that only power it or clear its alarm, which give it no reason to move.
    still_tasks: Vec<Arc<str>>,
    /// The checks of the actuators say when a motor may run. Here it moves only while it runs down.
    is_motor: bool,
    /// Its live runs, and whether it has had one since the last check.
    runs: usize,
    had_run: bool,
    is_moving: bool,
    /// Whether it stood still with nothing to do at the last check.
    was_idle: bool,
    /// The cell has just said that it is at rest, and that has not been judged yet.
    is_said_still: bool,
    excused: Last,
    /// When a fault last could move it unseen. So can that fault's repair.
    hidden: Last,
    /// When its task last began or went on. That order may still be on its way.
    resumed: Last,
    astray: Since,
    braking: Braking,
    positions: Vec<Position>,
}

impl Machines {
    pub(super) fn new(subject: &Subject, real: &[DeviceId]) -> Machines {
        let plan = &subject.plan;
        let machines = plan.flows.iter().enumerate().filter_map(|(index, flow)| {
            let device = subject.device(&flow.name).filter(|id| !real.contains(id))?;
            subject
                .names
                .spares()
                .get(&flow.name, "moving")
                .filter(|_| flow.kind != Kind::Io)?;
            let valves =
                (0..plan.signals.len()).filter(|it| plan.signals[*it].owner == Some(index));
            let valves_on: Vec<_> = valves.filter_map(|valve| plan.device_of(valve)).collect();
            let can_tell = match flow.device {
                Some(_) => flow.kind != Kind::Other,
                None => !valves_on.is_empty(),
            };
            let is_still = |task: &TaskPlan| {
                matches!(flow.kind, Kind::Axis(_) | Kind::Stage(_))
                    && matches!(task.role, Some(TaskRole::Enable | TaskRole::Reset))
            };
            let still_tasks = flow.tasks.iter().filter(|(_, task)| is_still(task));
            can_tell.then(|| Machine {
                still_tasks: still_tasks.map(|(name, _)| name.clone()).collect(),
                name: flow.name.clone(),
                device,
                valves_on,
                is_gripper: flow.kind == Kind::Gripper,
                is_motor: flow.kind == Kind::Motor,
                runs: 0,
                had_run: false,
                is_moving: false,
                was_idle: false,
                is_said_still: false,
                excused: Last::default(),
                hidden: Last::default(),
                resumed: Last::default(),
                astray: Since::default(),
                braking: Braking::default(),
                positions: Position::all_of(plan, index),
            })
        });
        Machines(machines.collect())
    }

    /// The motion and the positions that no simulator shows.
    pub(super) fn unwatched(subject: &Subject) -> Vec<String> {
        let (watched, mut unwatched) = (Machines::new(subject, &[]), Vec::new());
        for flow in subject.plan.flows.iter().filter(|flow| flow.moves) {
            let (name, spares) = (&flow.name, subject.names.spares());
            let mut lacks =
                |what: &str, why: String| unwatched.push(format!("the {what} of `{name}`, {why}"));
            if flow.is_sequence() || flow.driver == "group" {
                continue;
            } else if subject.device(name).is_none() {
                lacks("motion", "which has no simulator".into());
            } else if spares.get(name, "moving").is_none() {
                lacks("motion", "whose simulator has no `moving`".into());
            } else if !watched.0.iter().any(|machine| machine.name == *name) {
                lacks(
                    "motion",
                    "which is no axis, stage, gripper, motor or cylinder".into(),
                );
            }
            for coordinate in flow.coordinates().iter().map(|it| &it.name) {
                if spares.get(name, coordinate).is_none() {
                    lacks("position", format!("whose simulator has no `{coordinate}`"));
                }
            }
        }
        unwatched
    }

    fn on_buses(&mut self) -> impl Iterator<Item = &mut Machine> {
        self.0.iter_mut().filter(|machine| machine.is_on_a_bus())
    }

    pub(super) fn controller_dies(&mut self) {
        for machine in &mut self.0 {
            machine.had_run |= std::mem::take(&mut machine.runs) > 0;
            machine.braking = Braking::default();
        }
    }

    pub(super) fn moved_by_hand(&mut self, device: Option<DeviceId>) {
        for machine in self.0.iter_mut().filter(|it| Some(it.device) == device) {
            machine.had_run = true;
            machine
                .positions
                .iter_mut()
                .for_each(Position::forget_offset);
        }
    }

    pub(super) fn sample(&mut self, view: &View) {
        view.world.rig().with(|devices| {
            for machine in self
                .0
                .iter_mut()
                .filter(|it| it.is_on_a_bus() || it.is_said_still)
            {
                let is_run =
                    machine.is_motor && devices.get(machine.device, "running") == Some(true.into());
                machine.is_moving = machine.moves(devices) && !is_run;
                for position in &mut machine.positions {
                    position.sample(devices, machine.device);
                }
            }
        });
    }

    pub(super) fn enter(&mut self, next: State, view: &View) {
        for machine in &mut self.0 {
            machine.is_said_still = match next {
                State::Held | State::Suspended => true,
                // An abort lets a spring push its cylinder back, and does not wait for that.
                State::Stopped => machine.is_on_a_bus() || view.state == State::Stopping,
                State::Aborted => machine.is_on_a_bus(),
                _ => false,
            };
            if matches!(next, State::Aborting | State::Stopping) && machine.runs > 0 {
                machine.braking.told.get_or_insert(view.now);
            }
        }
    }

    pub(super) fn hear(&mut self, event: &EventKind, view: &View) -> Checked {
        let (run, has_begun) = match event {
            EventKind::RunStarted { run } => (run, true),
            EventKind::RunEnded { record } => (&record.run, false),
            EventKind::Pace { run, halted } => {
                let flow = view.runs.get(run).map(|run| &run.flow);
                (self.0.iter_mut().filter(|it| Some(&it.name) == flow))
                    .for_each(|machine| machine.note_order(*halted, view));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let Some(machine) = self.0.iter_mut().find(|it| it.may_move_for(run)) else {
            return Ok(());
        };
        machine.had_run = true;
        machine.is_said_still &= !has_begun;
        if has_begun {
            machine.note_order(view.plan().only_stops(&run.flow, &run.task), view);
        }
        machine.runs = machine
            .runs
            .saturating_add_signed(if has_begun { 1 } else { -1 });
        match event {
            EventKind::RunEnded { record } => machine.check_arrival(record, view),
            _ => Ok(()),
        }
    }

    /// `guard` is the index of one that is open.
    pub(super) fn check(&mut self, view: &View, guard: Option<usize>) -> Checked {
        for machine in &mut self.0 {
            let is_hidden = machine.is_hidden(view) || machine.has_lost_part(view);
            machine.hidden.note(is_hidden, view.now);
        }
        self.on_buses().try_for_each(|machine| {
            let is_excused = machine.is_moving && view.is_excused(machine.device);
            machine
                .excused
                .excuse(machine.is_moving, is_excused, view.now);
            if !machine.is_motor {
                machine.check_motion(view, guard)?;
                machine.check_braking(view)?;
            }
            let is_steady = machine.was_idle && !view.is_cut_off(machine.device);
            (machine.positions.iter_mut()).try_for_each(|position| position.check(is_steady, view))
        })
    }

    /// Held, Suspended, Stopped and Aborted are true from the moment that the cell says so.
    pub(super) fn check_still(&mut self, view: &View) -> Checked {
        for machine in &mut self.0 {
            if std::mem::take(&mut machine.is_said_still)
                && machine.is_moving
                && !machine.may_be_unseen(view)
            {
                let (name, state) = (&machine.name, view.state);
                return Err(Failure::new(
                    format!("{state} means still"),
                    format!("the cell is {state}, and `{name}` is moving"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn left_moving(&self, view: &View) -> Option<String> {
        let mut reachable =
            (self.0.iter()).filter(|it| it.is_on_a_bus() && !view.is_cut_off(it.device));
        let moving = view
            .world
            .rig()
            .with(|devices| reachable.find(|it| it.moves(devices)))?;
        Some(format!("`{}` is still moving", moving.name))
    }
}

impl Machine {
    fn is_on_a_bus(&self) -> bool {
        self.valves_on.is_empty()
    }

    fn may_move_for(&self, run: &RunInfo) -> bool {
        run.flow == self.name && !self.still_tasks.contains(&run.task)
    }

    fn moves(&self, devices: &Devices) -> bool {
        devices.get(self.device, "moving") == Some(Value::Bool(true))
    }

    /// It is to stop, or else to go on.
    fn note_order(&mut self, must_stop: bool, view: &View) {
        match must_stop {
            true => drop(self.braking.told.get_or_insert(view.now)),
            false => {
                self.braking = Braking::default();
                self.resumed.note(true, view.now);
            }
        }
    }

    fn check_braking(&mut self, view: &View) -> Checked {
        let Some(told) = self.braking.told.filter(|_| self.is_moving) else {
            return Ok(());
        };
        let Some(allowed) = view.time_to_stop(self.device) else {
            self.braking = Braking::default();
            return Ok(());
        };
        if view.now < told + allowed {
            return Ok(());
        }
        let time = view.world.rig().with(|devices| {
            devices.catch_up(self.device);
            (self.positions.iter_mut()).for_each(|position| position.sample(devices, self.device));
            devices.now()
        });
        let place = self.positions.iter().map(|position| position.truth);
        if !self.braking.runs_on(time, place.collect()) {
            return Ok(());
        }
        let (name, late) = (&self.name, view.now - told);
        Err(Failure::new(
            "a device that is held, paused or stopped slows down at once",
            format!(
                "`{name}` keeps its speed {late:.0?} later, while the cell is {}",
                view.state
            ),
        ))
    }

    /// Fingers that press on a part close further when it falls.
    fn has_lost_part(&self, view: &View) -> bool {
        self.is_gripper
            && view
                .struck
                .iter()
                .any(|fault| matches!(fault.effect, Effect::Drop))
    }

    /// Whether it is a cylinder with a fault of its own, of its valves or of some sensor.
    fn is_hidden(&self, view: &View) -> bool {
        let hides = |fault: &Injection| match fault.effect {
            Effect::Stuck(..) | Effect::Flip(..) => true,
            Effect::Switch(..) => {
                let mut own = self.valves_on.iter().chain([&self.device]);
                own.any(|it| fault.devices.contains(it))
            }
            _ => false,
        };
        !self.is_on_a_bus() && view.struck.iter().any(hides)
    }

    /// Whether a fault can hide its motion from the controller.
    fn may_be_unseen(&self, view: &View) -> bool {
        self.hidden.is_within(GRACE, view.now)
            || self.excused.is_within(GRACE, view.now)
            || self.valves_on.iter().any(|device| view.is_excused(*device))
    }

    fn check_motion(&mut self, view: &View, guard: Option<usize>) -> Checked {
        let is_cycles =
            |run: &RunInfo| (view.plan().stations.iter()).any(|it| view.is_part_of(run, it.task));
        let is_halted = |run: &RunInfo| {
            let is_cell_held = matches!(view.state, State::Held | State::Suspended);
            view.halted.contains(&run.id) || (is_cell_held && is_cycles(run))
        };
        let is_held = (view.runs.values().filter(|run| self.may_move_for(run))).all(is_halted);
        let has_no_task = !std::mem::take(&mut self.had_run) && is_held;
        let is_moving = self.is_moving && !self.hidden.is_within(GRACE, view.now);
        let has_order = view.is_virtual && self.resumed.is_within(view.in_flight(), view.now);
        let was_idle = std::mem::replace(&mut self.was_idle, has_no_task && !self.is_moving);
        let (name, state) = (&self.name, view.state);
        // One that has missed its stop still has its move to do, once it is free to.
        let has_order = has_order || view.has_unconfirmed_stop(self.device);
        if is_moving && has_no_task && was_idle && !has_order {
            let seen =
                format!("`{name}` began to move with no task to do, while the cell is {state}");
            return Err(Failure::new("nothing moves until it is commanded", seen));
        }
        let is_astray =
            is_moving && (has_no_task || guard.is_some()) && !view.is_cut_off(self.device);
        if !self.astray.outlasts(GRACE, is_astray, view.now) {
            return Ok(());
        }
        let expected = match guard {
            Some(guard) => format!(
                "nothing moves while {} stands",
                guard_name(&view.plan().guards[guard])
            ),
            None => "a device stops when its task ends or is held".into(),
        };
        Err(Failure::new(
            expected,
            format!("`{name}` has moved for {GRACE:?} more, while the cell is {state}"),
        ))
    }

    /// In virtual time the simulator can be asked at the very moment that a move is called done.
    fn check_arrival(&self, record: &RunRecord, view: &View) -> Checked {
        let RunInfo { flow, task, .. } = &record.run;
        let travels = |task: &TaskPlan| {
            matches!(task.role, Some(TaskRole::MoveTo | TaskRole::Home))
                || matches!(task.work, Work::MoveBy(_))
        };
        let is_move =
            record.outcome == Outcome::Done && view.task_of(&record.run).is_some_and(travels);
        if is_move && view.is_virtual && view.world.rig().with(|devices| self.moves(devices)) {
            let seen = format!("`{flow}.{task}` was done while `{flow}` was moving");
            return Err(Failure::new("a move is done only when it has ended", seen));
        }
        Ok(())
    }
}
