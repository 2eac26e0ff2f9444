//! The promises about hardware, checked all the time on the simulators' side of the wire.

use std::sync::Arc;
use std::time::Duration;

use uniflow_control::{DeviceHealth, Outcome, RunInfo, RunRecord, State};
use uniflow_drivers::{DeviceId, Kind, LinkFault};
use uniflow_sim::World;
use uniflow_value::Value;

use super::{Checked, GLANCE, Watch};
use crate::fault::Effect;
use crate::{Failure, Subject};

/// How long the cell has to stop a device, to make an output safe, or to notice a change.
const GRACE: Duration = Duration::from_secs(2);

/// How far a position may seem to be off, in mm or degrees.
const SLIP: f64 = 0.5;

pub(super) struct Promises {
    machines: Vec<Machine>,
    real: Vec<DeviceId>,
    is_virtual: bool,
    next_sample: Duration,
    /// Since when each output should have been safe and was not, and each guard has been ignored.
    unsafe_since: Vec<Since>,
    open_since: Vec<Since>,
}

/// A simulated device on a bus that can move.
struct Machine {
    name: Arc<str>,
    device: DeviceId,
    is_gripper: bool,
    /// Its live runs, and whether it has had one since the last check.
    runs: usize,
    had_run: bool,
    moving: bool,
    /// Whether it stood still with nothing to do at the last check.
    was_parked: bool,
    astray_since: Since,
    homed: Option<usize>,
    coordinates: Vec<Coordinate>,
}

struct Coordinate {
    name: String,
    signal: usize,
    truth: f64,
    /// What the controller believed less what was so, once it was homed.
    offset: Option<f64>,
    wrong_since: Since,
}

/// Since when something has been so.
#[derive(Clone, Copy, Default)]
struct Since(Option<Duration>);

impl Since {
    /// Notes whether it is so now, and returns whether it has been for too long.
    fn outlasts_grace(&mut self, is_so: bool, now: Duration) -> bool {
        self.0 = is_so.then(|| self.0.unwrap_or(now));
        self.0.is_some_and(|since| now > since + GRACE)
    }
}

impl Promises {
    pub(super) fn new(subject: &Subject, real: &[DeviceId], is_virtual: bool) -> Promises {
        let plan = &subject.plan;
        let machines = plan
            .devices
            .iter()
            .enumerate()
            .filter_map(|(device, index)| {
                let flow = &plan.flows[*index];
                let coordinates = flow.coordinates().iter().filter_map(|coordinate| {
                    Some(Coordinate {
                        name: coordinate.name.clone(),
                        signal: plan.signal_of(*index, &coordinate.name)?,
                        truth: f64::NAN,
                        offset: None,
                        wrong_since: Since::default(),
                    })
                });
                let moves = !matches!(flow.kind, Kind::Io | Kind::Other);
                (moves && !real.contains(&device)).then(|| Machine {
                    name: flow.name.clone(),
                    device,
                    is_gripper: flow.kind == Kind::Gripper,
                    runs: 0,
                    had_run: false,
                    moving: false,
                    was_parked: false,
                    astray_since: Since::default(),
                    homed: plan.signal_of(*index, "homed"),
                    coordinates: coordinates.collect(),
                })
            });
        Promises {
            machines: machines.collect(),
            real: real.into(),
            is_virtual,
            next_sample: Duration::ZERO,
            unsafe_since: vec![Since::default(); subject.outputs.len()],
            open_since: vec![Since::default(); subject.guards.len()],
        }
    }

    pub(super) fn has_real(&self) -> bool {
        !self.real.is_empty()
    }

    pub(super) fn is_real(&self, device: DeviceId) -> bool {
        self.real.contains(&device)
    }

    /// Reads the simulators, if it is time to.
    pub(super) fn sample(&mut self, world: &World, now: Duration) -> bool {
        if now < self.next_sample {
            return false;
        }
        self.next_sample = now + GLANCE;
        world.rig().with(|devices| {
            for machine in &mut self.machines {
                machine.moving = devices.get(machine.device, "moving") == Some(Value::Bool(true));
                for coordinate in &mut machine.coordinates {
                    let truth = devices.get(machine.device, &coordinate.name);
                    coordinate.truth = truth.and_then(|truth| truth.as_f64()).unwrap_or(f64::NAN);
                }
            }
        });
        true
    }

    pub(super) fn set_busy(&mut self, run: &RunInfo, has_begun: bool) {
        if let Some(machine) = self.machines.iter_mut().find(|one| one.name == run.flow) {
            machine.had_run = true;
            machine.runs = if has_begun {
                machine.runs + 1
            } else {
                machine.runs.saturating_sub(1)
            };
        }
    }

    /// The scenario has moved a device by hand, which one without an encoder cannot know.
    pub(super) fn shoved(&mut self, device: Option<DeviceId>) {
        let machines = self
            .machines
            .iter_mut()
            .filter(|one| Some(one.device) == device);
        for machine in machines {
            machine.had_run = true;
            (machine.coordinates.iter_mut()).for_each(|coordinate| coordinate.offset = None);
        }
    }
}

impl Watch {
    /// Whether the controller has no way to reach a device just now.
    fn is_cut_off(&self, device: DeviceId) -> bool {
        let cuts = |fault: &crate::fault::Injection| {
            matches!(
                fault.effect,
                Effect::Link(LinkFault::Unplugged, _) | Effect::Link(_, 3..)
            ) && fault.devices.contains(&device)
        };
        matches!(
            self.health[device],
            DeviceHealth::Down | DeviceHealth::Connecting
        ) || self.struck.iter().any(cuts)
    }

    pub(super) fn check_promises(&mut self) -> Checked {
        for index in 0..self.promises.machines.len() {
            self.check_motion(index)?;
            self.check_position(index)?;
        }
        self.check_outputs()?;
        self.check_guards()
    }

    /// A device moves only for a task of its own, and not while the cell is held.
    fn check_motion(&mut self, index: usize) -> Checked {
        let is_cut_off = self.is_cut_off(self.promises.machines[index].device);
        let machine = &mut self.promises.machines[index];
        let in_program = || {
            let program = self
                .subject
                .plan
                .cycle
                .map(|task| self.subject.plan.names(task));
            let mut own = self
                .runs
                .values()
                .filter(|(run, _)| run.flow == machine.name);
            let root = |run: &RunInfo| {
                self.runs
                    .get(&run.root)
                    .map(|(root, _)| (&*root.flow, &*root.task))
            };
            own.all(|(run, _)| root(run) == program)
        };
        let is_held = matches!(self.state, State::Held | State::Suspended) && in_program();
        let is_free = !std::mem::take(&mut machine.had_run) && (machine.runs == 0 || is_held);
        // Fingers that press on a part close further when it falls.
        let has_lost_part = machine.is_gripper
            && self
                .struck
                .iter()
                .any(|fault| matches!(fault.effect, Effect::Drop));
        let is_astray = is_free && machine.moving && !has_lost_part;
        let was_parked = std::mem::replace(&mut machine.was_parked, is_free && !machine.moving);
        let (name, state) = (&machine.name, self.state);
        if is_astray && was_parked {
            let seen =
                format!("`{name}` began to move with no task to do, while the cell is {state}");
            return Err(Failure::new("nothing moves until it is commanded", seen));
        }
        if machine
            .astray_since
            .outlasts_grace(is_astray && !is_cut_off, self.now)
        {
            let seen = format!("`{name}` has moved for {GRACE:?} more, while the cell is {state}");
            return Err(Failure::new(
                "a device stops when its task ends or is held",
                seen,
            ));
        }
        Ok(())
    }

    /// While an axis counts as homed, it is where the controller believes.
    fn check_position(&mut self, index: usize) -> Checked {
        let is_cut_off = self.is_cut_off(self.promises.machines[index].device);
        let machine = &mut self.promises.machines[index];
        let homed = machine
            .homed
            .and_then(|signal| self.signals[signal].as_ref());
        for coordinate in &mut machine.coordinates {
            let believed = self.signals[coordinate.signal]
                .as_ref()
                .and_then(Value::as_f64);
            let believed = believed.filter(|_| homed == Some(&Value::Bool(true)));
            let error = believed.map(|believed| believed - coordinate.truth);
            let at_rest = error.filter(|_| machine.was_parked && !is_cut_off);
            coordinate.offset = error.and(coordinate.offset);
            // What is steady at first is the offset: a stage that is homed by hand may have one.
            let is_off = at_rest
                .is_some_and(|error| (error - coordinate.offset.unwrap_or(0.0)).abs() > SLIP);
            if at_rest.is_some() && !is_off {
                coordinate.offset.get_or_insert(0.0);
            }
            if !coordinate.wrong_since.outlasts_grace(is_off, self.now) {
                continue;
            }
            if coordinate.offset.is_none() {
                coordinate.offset = at_rest;
                continue;
            }
            let (believed, truth) = (believed.unwrap_or_default(), coordinate.truth);
            let seen = format!(
                "`{}.{}` is {truth:.2}, and believed to be {believed:.2}",
                machine.name, coordinate.name
            );
            return Err(Failure::new(
                "an axis that has lost its position is not homed",
                seen,
            ));
        }
        Ok(())
    }

    /// After an abort the outputs are safe.
    fn check_outputs(&mut self) -> Checked {
        for (index, output) in self.subject.outputs.iter().enumerate() {
            let is_unsafe = self.state == State::Aborted
                && !self.is_cut_off(output.device)
                && !output.is_safe(self.world.read(&output.quantity));
            if self.promises.unsafe_since[index].outlasts_grace(is_unsafe, self.now) {
                let seen = format!("`{}` is not {}", output.name, output.safe);
                return Err(Failure::new(
                    "outputs are safe once the cell has aborted",
                    seen,
                ));
            }
        }
        Ok(())
    }

    /// The e-stop and the guards take effect, unless the controller is being lied to.
    fn check_guards(&mut self) -> Checked {
        let is_starting = self.health.contains(&DeviceHealth::Connecting);
        let is_deceived = self
            .struck
            .iter()
            .any(|fault| matches!(fault.effect, Effect::Stuck(..)));
        for (index, guard) in self.subject.guards.iter().enumerate() {
            let (Some(open), Some(aborts)) = (&guard.open, guard.aborts) else {
                continue;
            };
            let is_running = match aborts {
                true => !self.state.is_aborted(),
                false => self.state == State::Execute,
            };
            let is_open = || open.eval(&mut |input| self.world.read(input)) == Ok(true.into());
            let is_ignored = is_running && !is_deceived && !is_starting && is_open();
            if self.promises.open_since[index].outlasts_grace(is_ignored, self.now) {
                let seen = format!(
                    "`{}` has been true for {GRACE:?}, and the cell is {}",
                    open.text(),
                    self.state
                );
                return Err(Failure::new(format!("{} takes effect", guard.name), seen));
            }
        }
        Ok(())
    }

    /// A run ends after its children and its one cleanup, and a move only once it has arrived.
    pub(super) fn check_ending(&self, record: &RunRecord, starts: u8) -> Checked {
        let RunInfo { id, flow, task, .. } = &record.run;
        let mut children = self.children.range((Some(*id), 0)..=(Some(*id), u64::MAX));
        if let Some((child, _)) = children.next().map(|(_, child)| &self.runs[child]) {
            let seen = format!(
                "`{flow}.{task}` ended before `{}.{}`",
                child.flow, child.task
            );
            return Err(Failure::new("children end first", seen));
        }
        if starts != 2
            && self
                .subject
                .cleanups
                .contains(&(flow.clone(), task.clone()))
        {
            let seen = format!(
                "that of `{flow}.{task}` ran {} times",
                starts.saturating_sub(1)
            );
            return Err(Failure::new("a cleanup runs exactly once", seen));
        }
        Ok(())
    }

    /// In virtual time the simulators can be asked at the very moment that a move is called done.
    pub(super) fn check_arrival(&self, record: &RunRecord) -> Checked {
        let RunInfo { flow, task, .. } = &record.run;
        let is_move =
            record.outcome == Outcome::Done && matches!(&**task, "move_to" | "move_by" | "home");
        let mut machines = self
            .promises
            .machines
            .iter()
            .filter(|_| is_move && self.promises.is_virtual);
        match machines.find(|machine| machine.name == *flow) {
            Some(machine) if self.world.rig().get(&machine.name, "moving") == Some(true.into()) => {
                let seen = format!("`{flow}.{task}` was done while `{flow}` was moving");
                Err(Failure::new("a move is done only when it has ended", seen))
            }
            _ => Ok(()),
        }
    }

    /// After a shutdown every simulated device that can be reached stands still and is safe.
    pub(super) fn check_shutdown(&self) -> Checked {
        let expected = "a shutdown leaves every device stopped and safe";
        let can_tell = |device| !self.is_cut_off(device) && !self.promises.is_real(device);
        let mut machines = self
            .promises
            .machines
            .iter()
            .filter(|one| can_tell(one.device));
        let is_moving = |name| self.world.rig().get(name, "moving") == Some(true.into());
        if let Some(machine) = machines.find(|machine| is_moving(&machine.name)) {
            return Err(Failure::new(
                expected,
                format!("`{}` is still moving", machine.name),
            ));
        }
        let mut outputs = self
            .subject
            .outputs
            .iter()
            .filter(|one| can_tell(one.device));
        match outputs.find(|output| !output.is_safe(self.world.read(&output.quantity))) {
            Some(output) => Err(Failure::new(
                expected,
                format!("`{}` is not {}", output.name, output.safe),
            )),
            None => Ok(()),
        }
    }
}
