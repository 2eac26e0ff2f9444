//! Which upsets apply to a cell at some moment.

use std::sync::Arc;
use std::time::Duration;

use uniflow_control::{FlowPlan, PackMl, State};
use uniflow_drivers::{Kind, LinkFault};
use uniflow_value::Value;

use super::Bench;
use super::text::span;
use super::upset::{PAUSE, Pause, REPLY_FAULTS, Upset};
use crate::fault::opposite;
use crate::session::Scene;

/// A simulator's own faults that can strike at any time, and those that show only during a task.
pub(super) const ANY_TIME: [&str; 2] = ["alarm", "power_cycle"];
pub(super) const IN_A_TASK: [&str; 3] = ["stall", "limit_switch", "stuck_sensor"];

/// How long a process stays frozen beyond its watchdog's limit.
const FROZEN: Duration = Duration::from_secs(1);

fn fault(kind: &'static str, on: &Arc<str>) -> Upset {
    let (on, detail) = (on.clone(), None);
    Upset::Fault { kind, on, detail }
}

fn with(kind: &'static str, on: &Arc<str>, key: &'static str, value: String) -> Upset {
    let (on, detail) = (on.clone(), Some((key, value)));
    Upset::Fault { kind, on, detail }
}

impl Bench<'_> {
    /// The commands that race with each step of these flows, since they act between two rounds of the pump.
    pub(crate) fn commands(&self, flows: &[&Arc<str>], scene: &Scene) -> Vec<Upset> {
        let mut upsets = vec![Upset::Command("stop"), Upset::Command("abort")];
        upsets.extend(flows.iter().map(|flow| Upset::Cancel(Arc::clone(flow))));
        let takes_hold = scene.state.after(PackMl::Hold).is_some();
        upsets.extend(takes_hold.then_some(Upset::Pause(Pause::Hold, PAUSE)));
        upsets
    }

    /// What else an operator can do while these flows are at work.
    pub(crate) fn interventions(&self, flows: &[&Arc<str>], scene: &Scene) -> Vec<Upset> {
        let (plan, mut upsets) = (&self.subject.plan, vec![Upset::SecondStop]);
        let mut pause = |pause| upsets.push(Upset::Pause(pause, PAUSE));
        if scene.state == State::Execute {
            pause(Pause::Suspend);
        }
        for flow in plan.flows.iter().filter(|it| flows.contains(&&it.name)) {
            pause(Pause::HoldFlow(flow.name.clone()));
            if flow.is_sequence() {
                pause(Pause::Step(flow.name.clone()));
            }
        }
        let can_stop = |flow: &&FlowPlan| flow.moves && plan.only_stops(&flow.name, "stop");
        let at_work = plan.flows.iter().filter(|it| scene.is_at_work(&it.name));
        upsets.extend(
            at_work
                .filter(can_stop)
                .map(|it| Upset::StopDevice(it.name.clone())),
        );
        upsets
    }

    /// What can happen to the controller's computer, in virtual time.
    pub(super) fn outages(&self) -> [Upset; 3] {
        [
            Upset::Restart { power_cut: false },
            Upset::Restart { power_cut: true },
            Upset::Freeze(self.subject.plan.watchdog + FROZEN),
        ]
    }

    /// What can go wrong in a scene. `will_change` says of an input whether its value changes soon,
    /// since a sensor that sticks as it is does nothing until then.
    pub(crate) fn faults(&self, scene: &Scene, will_change: impl Fn(usize) -> bool) -> Vec<Upset> {
        let flows = self.subject.plan.flows.iter();
        let mut upsets = Vec::from_iter(flows.flat_map(|flow| self.of_device(flow, scene)));
        upsets.extend(self.of_buses(scene));
        for (index, input) in self.subject.inputs.iter().enumerate() {
            let (name, will_change) = (&input.name, will_change(index));
            match &scene.inputs[index] {
                Some(Value::Bool(now)) if input.is_sensor => {
                    let values = [false, true].into_iter();
                    let values = values.filter(|value| value != now || will_change);
                    upsets.extend(
                        values.map(|it| with("stuck_sensor", name, "value", it.to_string())),
                    );
                }
                _ if input.is_sensor => {
                    upsets.extend(will_change.then(|| fault("stuck_sensor", name)))
                }
                Some(now) if self.reference.is_usual(index, now) && opposite(now).is_some() => {
                    upsets.push(fault("flipped", name))
                }
                _ => {}
            }
        }
        upsets.extend((scene.carrying.iter()).map(|it| fault("dropped_part", &it.as_str().into())));
        upsets
    }

    /// What only shows during a task strikes a device that is at work.
    fn of_device(&self, flow: &FlowPlan, scene: &Scene) -> Vec<Upset> {
        let (name, is_busy, mut upsets) = (&flow.name, scene.is_at_work(&flow.name), Vec::new());
        if self.subject.is_remote(name) {
            return self.of_remote(name, scene);
        }
        if flow.device.is_some() {
            let applies = |kind: &&str| {
                let probe = match *kind {
                    "corrupt" => LinkFault::Corrupt,
                    "exception" => LinkFault::Exception(4),
                    "echo" => LinkFault::Echo,
                    _ => LinkFault::Lost,
                };
                self.subject.names.spares().inject(name, probe, 0).is_ok()
            };
            let of_replies = REPLY_FAULTS
                .into_iter()
                .filter(|_| is_busy || flow.kind == Kind::Io);
            upsets.extend(of_replies.filter(applies).map(|kind| fault(kind, name)));
            upsets.push(fault("unplugged", name));
        }
        let switches = ANY_TIME
            .into_iter()
            .chain(IN_A_TASK.into_iter().filter(|_| is_busy));
        let switches = switches.filter(|switch| self.subject.switch(name, switch).is_some());
        upsets.extend(switches.map(|switch| fault(switch, name)));
        upsets
    }

    fn of_remote(&self, name: &Arc<str>, scene: &Scene) -> Vec<Upset> {
        let mut upsets = vec![fault("vanished", name)];
        let Some(step) = scene.steps.iter().find(|step| step.flow() == name) else {
            return upsets;
        };
        let device = self.reference.remotes.iter().find(|(it, _)| it == &**name);
        if let Some(task) = device.and_then(|(_, remote)| remote.tasks.get(&*step.0[1])) {
            let late = [task.timeout.0 / 2, task.timeout.0];
            upsets.extend(late.map(|by| with("late", name, "by", span(by))));
            upsets.push(fault("failed", name));
            let cancels = ["stop", "hold"]
                .into_iter()
                .filter(|_| task.action.is_some());
            upsets.extend(cancels.map(|command| Upset::Deaf(name.clone(), command)));
        }
        upsets
    }

    /// Each bus that has a device at work, or I/O, is unplugged.
    fn of_buses(&self, scene: &Scene) -> impl Iterator<Item = Upset> {
        let plan = &self.subject.plan;
        let is_at_work = move |bus: usize| {
            let devices = plan.wiring.devices.iter().zip(&plan.devices);
            let mut flows =
                (devices.filter(|(it, _)| it.bus == bus)).map(|(_, flow)| &plan.flows[*flow]);
            flows.any(|flow| flow.kind == Kind::Io || scene.is_at_work(&flow.name))
        };
        let buses = plan.wiring.buses.iter().enumerate();
        buses
            .filter(move |(index, bus)| {
                is_at_work(*index) && self.subject.device(&bus.name).is_none()
            })
            .map(|(_, bus)| fault("unplugged", &bus.name.as_str().into()))
    }
}

/// One of `upsets`, with each kind as likely as any other.
pub(crate) fn pick(mut upsets: Vec<Upset>, random: &mut fastrand::Rng) -> Upset {
    let kinds: indexmap::IndexSet<_> = upsets.iter().map(Upset::kind).collect();
    let kind = random.choice(kinds);
    upsets.retain(|upset| Some(upset.kind()) == kind);
    random.choice(upsets).unwrap_or(Upset::Command("stop"))
}
