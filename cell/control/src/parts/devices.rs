//! The pump's side of the devices: their health, the commands on their way, and whether they are at rest.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use uniflow::{Control, Signal};
use uniflow_drivers::{Command, CommandId, DeviceId, Health, Port, SignalRole, motion_kind};
use uniflow_plan::{Formula, Plan, TaskId, signals_of};
use uniflow_value::{Args, Fault, Refusal, Value, code};

use super::{Alarms, Emitter, Expected, Signals};
use crate::{DeviceHealth, EventKind, Severity};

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

    pub(crate) fn result(&self) -> Option<Result<(), Fault>> {
        self.progress.with(|progress| match progress {
            Progress::Finished(result) => Some(result.as_ref().map(drop).map_err(Fault::clone)),
            _ => None,
        })
    }
}

/// Whether something stands still. The order is that of how much it matters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rest {
    Still,
    /// The device of this name does not say so, and there is no point in waiting for it.
    Unconfirmed(Arc<str>),
    Moving,
}

struct Device {
    health: Signal<Health>,
    /// The command whose end leaves the device at rest.
    busy: Signal<Option<Ticket>>,
    /// The stops, holds and safe states that it has yet to confirm, and when each was sent.
    pending: Signal<Vec<(Ticket, Duration)>>,
    last_stop: RefCell<Option<Ticket>>,
}

pub(crate) struct Devices {
    pub port: Arc<dyn Port>,
    plan: Arc<Plan>,
    emitter: Rc<Emitter>,
    signals: Rc<Signals>,
    alarms: Rc<Alarms>,
    on_buses: Vec<Device>,
    /// The health of [every device](Plan::every_device), and why it is not well.
    shown: RefCell<Vec<(DeviceHealth, String)>>,
    /// For each flow in Rust whose device moves, when it must have come to rest.
    moving: Vec<Signal<Option<Duration>>>,
    open: RefCell<HashMap<CommandId, Ticket>>,
    last_id: Cell<CommandId>,
    /// How many devices have not been heard from yet.
    connecting: Cell<usize>,
    /// True until the end of the round in which the last of them was.
    starting: Signal<bool>,
}

impl Devices {
    pub(crate) fn new(
        plan: &Arc<Plan>,
        port: Arc<dyn Port>,
        emitter: &Rc<Emitter>,
        signals: &Rc<Signals>,
        alarms: &Rc<Alarms>,
    ) -> Self {
        let device = |_| Device {
            health: Signal::new(Health::Connecting),
            busy: Signal::default(),
            pending: Signal::default(),
            last_stop: RefCell::default(),
        };
        let connecting = |_| (DeviceHealth::Connecting, String::new());
        Devices {
            port,
            plan: plan.clone(),
            emitter: emitter.clone(),
            signals: signals.clone(),
            alarms: alarms.clone(),
            on_buses: plan.devices.iter().map(device).collect(),
            shown: RefCell::new(plan.every_device().map(connecting).collect()),
            moving: plan.flows.iter().map(|_| Signal::default()).collect(),
            open: RefCell::default(),
            last_id: Cell::new(0),
            connecting: Cell::new(plan.devices.len()),
            starting: Signal::new(true),
        }
    }

    pub(crate) fn name(&self, device: DeviceId) -> &Arc<str> {
        &self.plan.flows[self.plan.devices[device]].name
    }

    /// Takes a link's word of how far a command has come.
    pub(crate) fn set_progress(&self, id: CommandId, progress: Progress) {
        let mut open = self.open.borrow_mut();
        let ticket = match progress {
            Progress::Finished(_) => open.remove(&id),
            _ => open.get(&id).cloned(),
        };
        ticket.map(|ticket| ticket.progress.set(progress));
    }

    /// Takes a link's word of a device's health. `step` is what its flow is doing.
    pub(crate) fn set_health(&self, device: DeviceId, health: Health, step: String) {
        let name = self.name(device);
        let (before, answered) = (self.on_buses[device].health.get(), self.answers(device));
        self.on_buses[device].health.set(health.clone());
        let connecting = |health: &Health| usize::from(*health == Health::Connecting);
        self.connecting
            .set(self.connecting.get() + connecting(&health) - connecting(&before));

        let (state, message) = match &health {
            Health::Connecting => (DeviceHealth::Connecting, String::new()),
            Health::Up => (DeviceHealth::Up, String::new()),
            Health::Alarm(fault) => (DeviceHealth::Alarm, fault.message.clone()),
            Health::Down(fault) => (DeviceHealth::Down, fault.message.clone()),
        };
        self.show_health(device, self.plan.devices[device], state, message);
        if let Health::Alarm(fault) | Health::Down(fault) = &before {
            self.alarms.gone(name, &fault.code);
        }
        if let Health::Alarm(fault) | Health::Down(fault) = health {
            self.alarms.raise(Severity::Alarm, name, fault, step);
        }
        if !answered && self.answers(device) {
            self.stop_if_found_moving(device);
        }
    }

    /// A device that has just connected has no task, so an earlier controller set it moving.
    fn stop_if_found_moving(&self, device: DeviceId) {
        let flow = self.plan.devices[device];
        let moving = self
            .plan
            .signal_for(flow, SignalRole::Moving)
            .filter(|_| self.plan.flows[flow].moves);
        if moving.is_some_and(|moving| self.signals[moving].get() == Some(true.into()))
            && self.oldest_pending(device).is_none()
        {
            let name = self.name(device);
            let message = format!("`{name}` was found moving with no task, and has been stopped");
            self.alarms
                .raise_once(name, Fault::new(code::NOT_SAFE, message), String::new());
            self.stop(device);
        }
    }

    /// Publishes the health of [any device](Plan::every_device), if it has changed.
    pub(crate) fn show_health(
        &self,
        device: usize,
        flow: usize,
        health: DeviceHealth,
        message: String,
    ) {
        let now = (health, message.clone());
        if std::mem::replace(&mut self.shown.borrow_mut()[device], now.clone()) != now {
            self.emitter.emit(EventKind::Device {
                device,
                name: self.plan.flows[flow].name.clone(),
                health,
                message,
            });
        }
    }

    /// The health of [any device](Plan::every_device), and why it is not well.
    pub(crate) fn health(&self, device: usize) -> (DeviceHealth, String) {
        self.shown.borrow()[device].clone()
    }

    pub(crate) fn answers(&self, device: DeviceId) -> bool {
        (self.on_buses[device].health)
            .with(|health| matches!(health, Health::Up | Health::Alarm(_)))
    }

    pub(crate) fn is_down(&self, device: DeviceId) -> bool {
        (self.on_buses[device].health).with(|health| matches!(health, Health::Down(_)))
    }

    /// Refuses if the device does not answer.
    pub(crate) fn reachable(&self, device: DeviceId) -> Result<(), Refusal> {
        let why = match self.on_buses[device].health.get() {
            Health::Connecting => "has not answered yet".into(),
            Health::Down(fault) => format!("is down: {}", fault.message),
            _ => return Ok(()),
        };
        Err(Refusal::new(
            code::DEVICE_DOWN,
            format!("`{}` {why}", self.name(device)),
        ))
    }

    /// Refuses if a task's device is down, or one of the task's needs is not met.
    pub(crate) fn check_ready(&self, task: TaskId, args: &Args) -> Result<(), Refusal> {
        let flow = &self.plan.flows[task.flow];
        flow.device
            .map_or(Ok(()), |device| self.reachable(device))?;
        for (signal, need) in &self.plan[task].needs {
            let waived = need
                .unless
                .is_some_and(|name| args.get(name) == Some(&Value::Bool(true)));
            match self.signals[*signal].get() {
                _ if waived => {}
                Some(value) if value == Value::Bool(need.value) => {}
                Some(_) => {
                    let message = format!("`{}` {}", flow.name, need.refusal.message);
                    return Err(Refusal::new(need.refusal.code.clone(), message));
                }
                None => {
                    let message = format!("`{}` is stale", self.plan.signals[*signal].name);
                    return Err(Refusal::new(code::STALE, message));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn all_heard_from(&self) -> bool {
        self.connecting.get() == 0
    }

    /// Ends the start-up, at the end of a round in which the flows have seen every device.
    pub(crate) fn end_start_up(&self) {
        if self.all_heard_from() {
            self.starting.set(false);
        }
    }

    /// Whether an expression is stale only because the cell has just started.
    pub(crate) fn is_connecting(&self, formula: &Formula) -> bool {
        let is_stale = |signal: &usize| self.signals[*signal].with(Option::is_none);
        let mut stale = signals_of(formula).filter(is_stale).peekable();
        let is_unheard = |signal: usize| match self.plan.device_of(signal) {
            Some(device) => self.on_buses[device]
                .health
                .with(|it| *it == Health::Connecting),
            // A Rust flow's signals follow from those of some device, later in the round.
            None => self.starting.get(),
        };
        stale.peek().is_some() && stale.all(is_unheard)
    }

    /// [`Port::set_guarding`], for the devices whose signals `formula` reads.
    pub(crate) fn set_guarding(&self, formula: &Formula, is_guarding: bool) {
        for device in signals_of(formula).filter_map(|signal| self.plan.device_of(signal)) {
            self.port.set_guarding(device, is_guarding);
        }
    }

    fn new_id(&self) -> CommandId {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    /// A step begins to wait for what `formula` reads. Waits of one `kind` take about the same time.
    pub(crate) fn expect(&self, formula: &Formula, kind: impl Hash) -> Expected {
        let device = |signal| self.plan.device_of(signal);
        let mut devices = Vec::from_iter(signals_of(formula).filter_map(device));
        devices.sort_unstable();
        devices.dedup();
        Expected::new(self.port.clone(), self.new_id(), devices, motion_kind(kind))
    }

    /// Sends a command. If the link refuses it, the ticket says so.
    pub(crate) fn send(
        &self,
        device: DeviceId,
        command: impl FnOnce(CommandId) -> Command,
    ) -> Ticket {
        let id = self.new_id();
        let ticket = Ticket {
            id,
            progress: Signal::new(Progress::Sent),
        };
        match self.port.send(device, command(id)) {
            Ok(()) => drop(self.open.borrow_mut().insert(id, ticket.clone())),
            Err(fault) => drop(ticket.progress.set(Progress::Finished(Err(fault)))),
        }
        ticket
    }

    /// Sends a command that stays pending until the device confirms it, and is an alarm if that takes long.
    pub(crate) fn demand(
        &self,
        device: DeviceId,
        command: impl FnOnce(CommandId) -> Command,
    ) -> Ticket {
        let ticket = self.send(device, command);
        self.on_buses[device].pending.update(|pending| {
            pending.retain(|(ticket, _)| !uniflow::untracked(|| ticket.is_finished()));
            pending.push((ticket.clone(), self.emitter.now()));
        });
        ticket
    }

    /// Notes that the device is not at rest until `ticket` has finished.
    pub(crate) fn busy_with(&self, device: DeviceId, ticket: &Ticket) {
        (self.on_buses[device].busy).update(|busy| *busy = Some(ticket.clone()));
    }

    pub(crate) fn stop(&self, device: DeviceId) -> Ticket {
        let last_stop = &self.on_buses[device].last_stop;
        // A device that is down can be sent nothing else, so the stop that waits for it will do.
        let will_do =
            |stop: &Ticket| uniflow::untracked(|| !stop.is_finished() && !self.answers(device));
        let waiting = last_stop.take().filter(will_do);
        let ticket = waiting.unwrap_or_else(|| self.demand(device, Command::Stop));
        last_stop.replace(Some(ticket.clone()));
        ticket
    }

    /// Whether a stop has been sent to the device after this command.
    pub(crate) fn was_stopped_since(&self, device: DeviceId, command: &Ticket) -> bool {
        let stop = self.on_buses[device].last_stop.borrow();
        stop.as_ref().is_some_and(|stop| stop.id > command.id)
    }

    /// Brings a device to rest, and keeps its task.
    pub(crate) fn hold(&self, device: DeviceId) -> Ticket {
        // What does not travel may finish its task first, under that task's own deadline.
        match self.plan.flows[self.plan.devices[device]].coordinates() {
            [] => self.send(device, Command::Hold),
            _ => self.demand(device, Command::Hold),
        }
    }

    /// Says that the device of a flow in Rust must be at rest by `deadline`, or with `None` that it is.
    pub(crate) fn set_moving(&self, flow: usize, deadline: Option<Duration>) {
        self.moving[flow].set(deadline);
    }

    /// When the oldest command that is not confirmed was sent.
    pub(crate) fn oldest_pending(&self, device: DeviceId) -> Option<Duration> {
        self.on_buses[device].pending.with(|pending| {
            let oldest = pending.iter().find(|(ticket, _)| !ticket.is_finished());
            oldest.map(|(_, sent)| *sent)
        })
    }

    /// Whether a stop, a hold or a safe state is pending on a device that is down, or has been for too long.
    pub(crate) fn is_overdue(&self, pump: &Control, device: DeviceId) -> bool {
        (self.oldest_pending(device)).is_some_and(|sent| {
            self.is_down(device) || pump.has_come(sent + self.plan.stop_limit(device))
        })
    }

    /// Whether a flow's device is at rest, and has confirmed the stop `awaited`, if there is one.
    pub(crate) fn rest(&self, pump: &Control, flow: usize, awaited: Option<&Ticket>) -> Rest {
        let plan = &self.plan.flows[flow];
        let is_given_up = match (plan.device, self.moving[flow].get()) {
            (None, None) => return Rest::Still,
            (None, Some(deadline)) => pump.has_come(deadline),
            (Some(device), _) => {
                let busy = self.on_buses[device].busy.get();
                if busy.iter().chain(awaited).all(Ticket::is_finished) {
                    return Rest::Still;
                }
                self.is_down(device) || self.is_overdue(pump, device)
            }
        };
        match is_given_up {
            true => Rest::Unconfirmed(plan.name.clone()),
            false => Rest::Moving,
        }
    }
}
