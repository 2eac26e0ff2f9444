//! What the checks may know of a cell at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use uniflow_control::{Alarm, DeviceHealth, Mode, Plan, RunInfo, State, TaskId};
use uniflow_drivers::{DeviceId, LinkFault};
use uniflow_plan::{Formula, Place, TaskPlan};
use uniflow_sim::World;
use uniflow_value::{Value, code};

use super::GRACE;
use crate::Subject;
use crate::fault::{Effect, Injection};

/// How long a write that has been sent may take to reach its device, in virtual time.
const IN_FLIGHT: Duration = Duration::from_millis(100);

pub(in crate::session) struct View<'a> {
    pub subject: &'a Subject,
    pub world: &'a World,
    pub real: &'a [DeviceId],
    pub is_virtual: bool,
    pub now: Duration,
    pub state: State,
    pub mode: Mode,
    pub signals: &'a [Option<Value>],
    pub health: &'a [DeviceHealth],
    pub alarms: &'a [Alarm],
    pub runs: &'a BTreeMap<u64, RunInfo>,
    /// Those of the runs that are held or paused.
    pub halted: &'a BTreeSet<u64>,
    pub struck: &'a [Injection],
    /// Whether the controller's process is frozen.
    pub is_frozen: bool,
}

impl View<'_> {
    pub(super) fn plan(&self) -> &Plan {
        &self.subject.plan
    }

    /// On the wire, a busy computer can hold a write up for much longer.
    pub(super) fn in_flight(&self) -> Duration {
        if self.is_virtual { IN_FLIGHT } else { GRACE }
    }

    /// How long the controller may take to read a device, or to find that it is silent.
    pub(super) fn time_to_read(&self, device: DeviceId) -> Duration {
        let wiring = &self.plan().wiring;
        let (device, bus) = (
            &wiring.devices[device],
            &wiring.buses[wiring.devices[device].bus].config,
        );
        // The defaults of both are within the grace.
        let given = [device.scan.or(bus.scan), device.timeout.or(bus.timeout)];
        GRACE + given.iter().flatten().map(|time| time.0).sum::<Duration>()
    }

    /// How long a stop may take to reach a device in virtual time, unless a fault holds up its bus.
    pub(super) fn time_to_stop(&self, device: DeviceId) -> Option<Duration> {
        let devices = &self.plan().wiring.devices;
        let is_near = |other: &DeviceId| {
            devices
                .get(*other)
                .is_some_and(|it| it.bus == devices[device].bus)
        };
        let holds_up = |fault: &Injection| {
            matches!(fault.effect, Effect::Link(..) | Effect::Switch(..))
                && fault.devices.iter().any(is_near)
        };
        let near = (0..devices.len()).filter(is_near);
        let is_clear = self.is_virtual
            && !self.struck.iter().any(holds_up)
            && !near.clone().any(|other| self.is_excused(other));
        let turns = IN_FLIGHT / 2 * near.count() as u32;
        is_clear.then(|| IN_FLIGHT + turns + self.time_to_read(device) - GRACE)
    }

    /// Whether a task of the cycle is paused, or held by itself.
    pub(super) fn is_cycle_paused(&self) -> bool {
        let stations = &self.plan().stations;
        let mut halted = self.halted.iter().filter_map(|id| self.runs.get(id));
        matches!(self.state, State::Execute | State::Completing)
            && halted.any(|run| stations.iter().any(|it| self.is_part_of(run, it.task)))
    }

    /// Whether the controller has no way to reach a device just now.
    pub(super) fn is_cut_off(&self, device: DeviceId) -> bool {
        let cuts = |fault: &Injection| {
            matches!(
                fault.effect,
                Effect::Link(LinkFault::Unplugged, _) | Effect::Link(_, 3..)
            ) && fault.devices.contains(&device)
        };
        matches!(
            self.health[device],
            DeviceHealth::Down | DeviceHealth::Connecting
        ) || self.is_frozen
            || self.struck.iter().any(cuts)
    }

    /// Whether a device cannot be reached, or the cell has said that it does not confirm its stop.
    pub(super) fn is_excused(&self, device: DeviceId) -> bool {
        self.is_cut_off(device) || self.has_unconfirmed_stop(device)
    }

    pub(super) fn has_unconfirmed_stop(&self, device: DeviceId) -> bool {
        let says_so = |alarm: &Alarm| {
            alarm.active
                && alarm.code == code::STOP_UNCONFIRMED
                && alarm.source == self.plan().wiring.devices[device].name
        };
        self.alarms.iter().any(says_so)
    }

    pub(super) fn is_task(&self, run: &RunInfo, task: TaskId) -> bool {
        self.plan().names(task) == (&*run.flow, &*run.task)
    }

    pub(super) fn task_of(&self, run: &RunInfo) -> Option<&TaskPlan> {
        let flow = self.plan().flow(&run.flow).ok()?;
        self.plan().flows[flow].tasks.get(&run.task)
    }

    /// Whether a run is part of one of `task`.
    pub(super) fn is_part_of(&self, run: &RunInfo, task: TaskId) -> bool {
        (self.runs.get(&run.root)).is_some_and(|root| self.is_task(root, task))
    }

    /// An expression's value by the controller's readings.
    pub(super) fn believed(&self, formula: &Formula) -> Option<Value> {
        eval(formula, |signal| self.signals[signal].clone())
    }

    /// An expression's value by what the simulated inputs show, whether or not they have been read.
    /// The cell's own values, and those of real devices, can come only from the controller.
    pub(super) fn shown(&self, formula: &Formula) -> Option<Value> {
        eval(formula, |signal| match &self.subject.terminals[signal] {
            Some(terminal) if !self.real.contains(&terminal.device) => {
                self.world.rig().with(|devices| terminal.read(devices))
            }
            _ => self.signals[signal].clone(),
        })
    }
}

fn eval(formula: &Formula, read: impl Fn(usize) -> Option<Value>) -> Option<Value> {
    let mut read = |place: &Place| match place {
        Place::Signal(signal) => read(*signal),
        Place::Local(_) => None,
    };
    formula.eval(&mut read).ok()
}
