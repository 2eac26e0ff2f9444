//! The pump's side of the links: commands on their way, and what devices report.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use uniflow::{Control, Signal};
use uniflow_drivers::{Command, CommandId, DeviceId, Health, Report};
use uniflow_value::{Args, Fault, Refusal, code};

use super::Core;
use crate::{DeviceHealth, EventKind, Plan, Severity};
use uniflow_plan::{Formula, Place};

/// How long a device that answers gets to confirm a stop before that is an alarm.
const CONFIRM_WITHIN: Duration = Duration::from_secs(10);

/// How far a command has come.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    Sent,
    Started,
    Finished(Result<Args, Fault>),
}

/// Follows one command. Reading it wakes the step when it changes.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub id: CommandId,
    pub progress: Signal<Progress>,
}

impl Ticket {
    pub(crate) fn is_finished(&self) -> bool {
        self.progress
            .with(|progress| matches!(progress, Progress::Finished(_)))
    }
}

struct Device {
    health: Signal<Health>,
    /// The command whose end leaves the device at rest.
    busy: Signal<Option<Ticket>>,
    /// The latest stop, when it was sent, and whether it also makes the outputs safe.
    stop: Signal<Option<(Ticket, Duration, bool)>>,
    /// The latest hold of an axis or a stage, and when it was sent.
    hold: Signal<Option<(Ticket, Duration)>>,
}

pub(super) struct Links {
    devices: Vec<Device>,
    open: RefCell<HashMap<CommandId, Ticket>>,
    last_id: Cell<CommandId>,
    /// How many devices have not been heard from yet.
    connecting: Cell<usize>,
    /// True until the end of the round in which the last of them was.
    starting: Signal<bool>,
    /// Kept between rounds for its allocation.
    reports: RefCell<Vec<(DeviceId, Report)>>,
}

impl Links {
    pub(super) fn new(plan: &Plan) -> Self {
        let device = |_| Device {
            health: Signal::new(Health::Connecting),
            busy: Signal::new(None),
            stop: Signal::new(None),
            hold: Signal::new(None),
        };
        Links {
            devices: plan.devices.iter().map(device).collect(),
            open: RefCell::default(),
            last_id: Cell::new(0),
            connecting: Cell::new(plan.devices.len()),
            starting: Signal::new(true),
            reports: RefCell::default(),
        }
    }
}

impl Core {
    /// Latches what the devices reported since the last round.
    pub(super) fn read_links(&self, pump: &Control) {
        let mut reports = self.links.reports.take();
        self.port
            .drain(&mut |device, report| reports.push((device, report)));
        for (device, report) in reports.drain(..) {
            match report {
                Report::Signal { signal, value } => {
                    let signal = self.plan.flows[self.plan.devices[device]].signals.start + signal;
                    self.set_signal(signal, value);
                    self.output_moved_on(signal);
                }
                Report::Started(id) => {
                    if let Some(ticket) = self.links.open.borrow().get(&id) {
                        ticket.progress.set(Progress::Started);
                    }
                }
                Report::Finished(id, result) => {
                    self.write_finished(pump, device, id, result.as_ref().err());
                    if let Some(ticket) = self.links.open.borrow_mut().remove(&id) {
                        ticket.progress.set(Progress::Finished(result));
                    }
                }
                Report::Health(health) => self.set_health(pump, device, health),
                Report::NextScan => self.glimpse_guards(),
            }
        }
        self.links.reports.replace(reports);
    }

    fn set_health(&self, pump: &Control, device: DeviceId, health: Health) {
        let flow = self.plan.devices[device];
        let name = &self.plan.flows[flow].name;
        let before = self.links.devices[device].health.get();
        self.links.devices[device].health.set(health.clone());
        let connecting = |health: &Health| usize::from(*health == Health::Connecting);
        self.links
            .connecting
            .set(self.links.connecting.get() + connecting(&health) - connecting(&before));

        let (state, message) = self.health(device);
        self.emit(EventKind::Device {
            device,
            name: name.clone(),
            health: state,
            message,
        });
        if let Health::Alarm(fault) | Health::Down(fault) = &before {
            self.alarm_gone(name, &fault.code);
        }
        match health {
            Health::Alarm(fault) | Health::Down(fault) => {
                self.raise(Severity::Alarm, name, fault, self.step_of(pump, flow))
            }
            Health::Up | Health::Connecting => {}
        }
        if matches!(state, DeviceHealth::Up | DeviceHealth::Alarm) {
            self.report_unsafe_outputs(flow);
        }
    }

    /// A device's health, and why it is not well.
    pub(crate) fn health(&self, device: DeviceId) -> (DeviceHealth, String) {
        self.links.devices[device]
            .health
            .with(|health| match health {
                Health::Connecting => (DeviceHealth::Connecting, String::new()),
                Health::Up => (DeviceHealth::Up, String::new()),
                Health::Alarm(fault) => (DeviceHealth::Alarm, fault.message.clone()),
                Health::Down(fault) => (DeviceHealth::Down, fault.message.clone()),
            })
    }

    /// Refuses if the device does not answer.
    pub(crate) fn reachable(&self, device: DeviceId) -> Result<(), Refusal> {
        let why = match self.health(device) {
            (DeviceHealth::Connecting, _) => "has not answered yet".into(),
            (DeviceHealth::Down, why) => format!("is down: {why}"),
            _ => return Ok(()),
        };
        Err(Refusal::new(
            code::DEVICE_DOWN,
            format!("`{}` {why}", self.plan.wiring.devices[device].name),
        ))
    }

    pub(super) fn all_heard_from(&self) -> bool {
        self.links.connecting.get() == 0
    }

    /// Ends the start-up, at the end of a round in which the flows have seen every device.
    pub(super) fn end_start_up(&self) {
        if self.all_heard_from() {
            self.links.starting.set(false);
        }
    }

    /// Whether an expression is stale only because the cell has just started.
    pub(crate) fn is_connecting(&self, formula: &Formula) -> bool {
        let mut stale = formula
            .references()
            .iter()
            .filter_map(|(_, place)| match place {
                Place::Signal(signal) => self.signals[*signal]
                    .with(Option::is_none)
                    .then_some(*signal),
                Place::Local(_) => None,
            })
            .peekable();
        let connecting = |device: DeviceId| self.health(device).0 == DeviceHealth::Connecting;
        stale.peek().is_some()
            && stale.all(|signal| {
                match self.plan.signals[signal]
                    .flow
                    .and_then(|flow| self.plan.flows[flow].device)
                {
                    Some(device) => connecting(device),
                    // A Rust flow's signals follow from those of some device, later in the round.
                    None => self.links.starting.get(),
                }
            })
    }

    /// Sends a command. If the link refuses it, the ticket says so.
    pub(crate) fn send(
        &self,
        device: DeviceId,
        command: impl FnOnce(CommandId) -> Command,
    ) -> Ticket {
        let id = self.links.last_id.get() + 1;
        self.links.last_id.set(id);
        let ticket = Ticket {
            id,
            progress: Signal::new(Progress::Sent),
        };
        match self.port.send(device, command(id)) {
            Ok(()) => drop(self.links.open.borrow_mut().insert(id, ticket.clone())),
            Err(fault) => drop(ticket.progress.set(Progress::Finished(Err(fault)))),
        }
        ticket
    }

    /// Notes that the device is not at rest until `ticket` has finished.
    pub(crate) fn busy_with(&self, device: DeviceId, ticket: &Ticket) {
        self.links.devices[device]
            .busy
            .update(|busy| *busy = Some(ticket.clone()));
    }

    /// Stops a device and, if `safe`, puts its outputs in their safe state.
    pub(crate) fn stop_device(&self, device: DeviceId, safe: bool) -> Ticket {
        let stop = &self.links.devices[device].stop;
        // A device that is down can be sent nothing else, so the stop that waits for it will do.
        let (pending, is_down) = uniflow::untracked(|| {
            (
                stop.get().filter(|(ticket, ..)| !ticket.is_finished()),
                self.reachable(device).is_err(),
            )
        });
        if let Some((ticket, ..)) = pending
            .as_ref()
            .filter(|(_, _, was_safe)| is_down && (*was_safe || !safe))
        {
            return ticket.clone();
        }
        let ticket = self.send(device, if safe { Command::Safe } else { Command::Stop });
        let since = pending.map_or(self.now(), |(_, since, _)| since);
        stop.update(|stop| *stop = Some((ticket.clone(), since, safe)));
        self.busy_with(device, &ticket);
        ticket
    }

    /// Whether a stop has been sent to the device after this command.
    pub(crate) fn was_stopped_since(&self, device: DeviceId, command: &Ticket) -> bool {
        let stop = self.links.devices[device].stop.get();
        stop.is_some_and(|(stop, ..)| stop.id > command.id)
    }

    /// Brings a device to rest, and keeps its task.
    pub(crate) fn hold_device(&self, device: DeviceId) {
        let ticket = self.send(device, Command::Hold);
        self.busy_with(device, &ticket);
        // Other devices may finish their task first, under its own deadline.
        if !self.plan.flows[self.plan.devices[device]]
            .coordinates()
            .is_empty()
        {
            self.links.devices[device]
                .hold
                .update(|hold| *hold = Some((ticket, self.now())));
        }
    }

    /// Whether a device stands still, or else there is no point in waiting for it to say so.
    pub(crate) fn is_settled(&self, pump: &Control, device: DeviceId) -> bool {
        let busy = self.links.devices[device].busy.get();
        busy.is_none_or(|ticket| ticket.is_finished())
            || self.health(device).0 == DeviceHealth::Down
            || self.stop_is_overdue(pump, device)
    }

    /// Whether a stop or a hold is pending on a device that is down, or has been for too long.
    pub(crate) fn stop_is_overdue(&self, pump: &Control, device: DeviceId) -> bool {
        let Device { stop, hold, .. } = &self.links.devices[device];
        let stop = stop.get().map(|(ticket, since, _)| (ticket, since));
        let pending = stop
            .into_iter()
            .chain(hold.get())
            .filter(|(ticket, _)| !ticket.is_finished());
        let Some(since) = pending.map(|(_, since)| since).min() else {
            return false;
        };
        let late = pump.now() >= since + CONFIRM_WITHIN;
        if !late {
            pump.wake_at(since + CONFIRM_WITHIN);
        }
        late || self.health(device).0 == DeviceHealth::Down
    }
}
