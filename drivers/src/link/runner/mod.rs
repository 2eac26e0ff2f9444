//! Runs one driver: its health and reports here, and its scans and commands in the modules below.

mod age;
mod scans;
mod stops;
mod tasks;
mod writes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};
use std::time::Duration;

use uniflow_value::{Args, Fault, Value, code};

use super::backoff::Backoff;
use super::mailbox::{Mailbox, Order};
use super::wiring::DeviceSettings;
use crate::driver::context::{Lane, Shared};
use crate::driver::erased::{DynDriver, Work};
use crate::driver::slot::Progress;
use crate::{Command, CommandId, Context, Description, DeviceSpec, Health, Protocol, Report};

/// This many failures in a row put a device down.
pub(crate) const TRIES: u8 = 3;

pub(crate) const NEVER: Duration = Duration::MAX;

enum Phase {
    /// Waits for this time, to connect.
    Offline(Duration),
    Connecting(Work),
    /// Connected: it can be stopped, but has not been scanned yet.
    Connected,
    Up,
}

pub(crate) struct DeviceRunner {
    pub(crate) settings: DeviceSettings,
    pub(crate) context: Context,
    /// It has reported the end of a command, or a switch that changed.
    pub(crate) has_news: bool,
    /// Why it has just gone down while its link was open.
    pub(crate) given_up: Option<Fault>,
    pub(crate) name: String,
    protocol: Protocol,
    driver: Rc<dyn DynDriver>,
    description: Description,
    mailbox: Arc<Mailbox>,
    phase: Phase,
    health: Health,
    backoff: Backoff,
    scan: Option<scans::Scan>,
    next_scan: Duration,
    failed_scans: u8,
    age: age::Age,
    tasks: tasks::Tasks,
    writes: writes::Writes,
    stops: stops::Stops,
    /// Reports that wait for the signals that they follow from.
    reports: Vec<Report>,
    due: Duration,
}

impl DeviceRunner {
    pub(crate) fn new(spec: &DeviceSpec, settings: DeviceSettings, mailbox: Arc<Mailbox>) -> Self {
        let description = spec.device.description();
        let description = description.expect("the device's settings passed their check");
        let context = Context(Rc::new(Shared {
            timeout: settings.timeout,
            write_single: spec.write_single,
            signals: vec![None; description.signals.len()].into(),
            in_control: mailbox.findings.is_none().into(),
            probing: mailbox.findings.is_some(),
            ..Shared::default()
        }));
        let status = &mailbox.devices[settings.id];
        status.signals.store(description.signals.len(), SeqCst);
        DeviceRunner {
            settings,
            has_news: false,
            given_up: None,
            name: spec.name.clone(),
            protocol: spec.device.protocol(),
            driver: spec.device.new_driver().attach(context.clone()),
            context,
            description,
            mailbox,
            phase: Phase::Offline(NEVER),
            health: Health::Connecting,
            backoff: Backoff::default(),
            scan: None,
            next_scan: NEVER,
            failed_scans: 0,
            age: Default::default(),
            tasks: Default::default(),
            writes: Default::default(),
            stops: Default::default(),
            reports: Vec::new(),
            due: NEVER,
        }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.context.0
    }

    /// When it must be stepped next.
    pub(crate) fn due(&self) -> Duration {
        self.due
    }

    /// Something that a future may be waiting for has happened.
    pub(crate) fn wake(&mut self) {
        self.due = Duration::ZERO;
    }

    /// Begins a scan, unless one is under way.
    pub(crate) fn scan_now(&mut self) {
        self.next_scan = Duration::ZERO;
        self.wake();
    }

    pub(crate) fn is_up(&self) -> bool {
        matches!(self.phase, Phase::Up)
    }

    pub(crate) fn is_connecting(&self) -> bool {
        matches!(self.phase, Phase::Connecting(_))
    }

    pub(crate) fn is_scanning(&self) -> bool {
        self.scan.is_some()
    }

    pub(crate) fn link_opened(&mut self) {
        if let Phase::Offline(NEVER) = self.phase {
            self.phase = Phase::Offline(Duration::ZERO);
            self.wake();
        }
    }

    pub(crate) fn link_closed(&mut self, now: Duration, fault: Fault) {
        self.go_down(now, fault);
        self.phase = Phase::Offline(NEVER);
        self.given_up = None;
    }

    pub(crate) fn close(&mut self) {
        let fault = Fault::new(code::SHUT_DOWN, "its link is closed");
        self.end_tasks(&fault);
        self.end_writes(&fault);
        self.abandon_stops(&fault);
        self.publish();
    }

    pub(crate) fn received(&mut self, now: Duration, bytes: &[u8]) {
        self.shared().now.set(now);
        self.shared().lane.set(Lane::Scan);
        if let Some(findings) = &self.mailbox.findings {
            findings.lock()[self.settings.id].was_heard = true;
        }
        if let Err(fault) = guarded(|| self.driver.received(bytes)) {
            self.go_down(now, fault);
        }
        self.wake();
    }

    pub(crate) fn order(&mut self, now: Duration, order: Order) {
        self.shared().now.set(now);
        let is_stop = order.is_stop();
        match order {
            Order::Command(Command::Task { id, name, args }) => self.queue_task(id, name, args),
            Order::Command(Command::Write { id, signal, value }) => {
                self.queue_write(id, signal, value);
            }
            Order::Command(Command::Withdraw(id)) => {
                self.shared().forecast.borrow_mut().forget(Some(id));
                self.withdraw(id);
            }
            Order::Command(Command::Expect { id, kind }) => self.expect(now, id, kind),
            Order::Command(Command::Came(id)) => {
                self.shared().forecast.borrow_mut().learn(Some(id))
            }
            Order::Command(Command::Stop(id)) => self.stop(Some(id), false),
            Order::Command(Command::Safe(id)) => self.stop(Some(id), true),
            Order::Command(Command::MakeSafe { id, outputs }) => self.make_safe(id, outputs),
            Order::Command(Command::Hold(id)) => self.hold(id),
            Order::Command(Command::Resume) => self.resume(),
            Order::Trip => {
                self.shared().in_control.set(false);
                self.withdraw_heartbeat();
                self.stop(None, true);
            }
            Order::Rearm => self.shared().in_control.set(true),
        }
        if is_stop {
            if matches!(self.phase, Phase::Offline(time) if time != NEVER) && self.is_stopping() {
                self.phase = Phase::Offline(now);
            }
            let status = &self.mailbox.devices[self.settings.id];
            status.stopping.store(true, SeqCst);
            status.stops_in_transit.fetch_sub(1, SeqCst);
        }
        self.wake();
    }

    /// Drops a scan that is about to write, as for a heartbeat. The next scan writes nothing.
    fn withdraw_heartbeat(&mut self) {
        let slots = self.shared().slots.borrow();
        let slot = &slots[Lane::Scan as usize];
        let is_about_to_write = slot.progress == Progress::Waiting && slot.writes;
        drop(slots);
        if is_about_to_write {
            self.scan = None;
        }
    }

    /// Polls everything until nothing more can happen at this time.
    pub(crate) fn step(&mut self, now: Duration) {
        self.shared().now.set(now);
        self.check_age(now);
        loop {
            self.shared().wake_at.set(None);
            let mut progress = self.step_connection(now);
            if matches!(self.phase, Phase::Connected | Phase::Up) {
                progress |= self.step_stop(now);
                progress |= self.step_writes(now);
                progress |= self.step_tasks(now);
                progress |= self.step_scan(now);
            }
            if !progress {
                break;
            }
        }
        self.confirm();
        self.publish();
        self.wake_for_age();
        self.due = self.shared().wake_at.get().unwrap_or(NEVER);
    }

    fn step_connection(&mut self, now: Duration) -> bool {
        match &mut self.phase {
            Phase::Offline(time) if now >= *time => {
                self.phase = Phase::Connecting(self.driver.clone().connect());
            }
            Phase::Offline(time) => {
                self.context.wake_at(*time);
                return false;
            }
            Phase::Connecting(work) => match poll(&self.context, Lane::Scan, work) {
                None => return false,
                Some(Ok(())) => {
                    self.phase = Phase::Connected;
                    self.next_scan = now;
                }
                Some(Err(fault)) => self.go_down(now, fault),
            },
            Phase::Connected | Phase::Up => return false,
        }
        true
    }

    fn come_up(&mut self, scan: Duration) {
        tracing::debug!(device = self.name, "device is up");
        self.phase = Phase::Up;
        self.backoff.reset();
        self.shared().alarm_changed.set(true);
        if let Some(findings) = &self.mailbox.findings {
            let signals = 0..self.description.signals.len();
            let findings = &mut findings.lock()[self.settings.id];
            findings.raw = signals.map(|signal| self.driver.raw(signal)).collect();
            findings.scan = scan;
            self.next_scan = NEVER;
        }
    }

    /// Gives the device up for now. What was running fails, and a stop stays pending.
    pub(crate) fn go_down(&mut self, now: Duration, fault: Fault) {
        let fault = Fault::new(code::DEVICE_DOWN, fault.message);
        self.publish();
        let was_fresh = self.is_up() && !self.age.is_stale;
        self.age = Default::default();
        self.scan = None;
        self.failed_scans = 0;
        let shared = &self.context.0;
        for (signal, known) in shared.signals.borrow_mut().iter_mut().enumerate() {
            if known.take().is_some() && was_fresh {
                let value = None;
                self.reports.push(Report::Signal { signal, value });
            }
        }
        shared.changed.borrow_mut().clear();
        shared.alarm.take();
        self.set_health(Health::Down(fault.clone()));
        self.end_tasks(&fault);
        self.end_writes(&fault);
        self.suspend_stops();
        self.given_up = Some(fault);
        self.phase = Phase::Offline(now + self.backoff.next(self.is_stopping()));
        // A driver that panics here is down already.
        let _ = guarded(|| self.driver.lost());
        self.confirm();
        self.publish();
        self.wake();
    }

    fn set_health(&mut self, health: Health) {
        if self.health != health {
            self.health = health.clone();
            self.reports.push(Report::Health(health));
        }
    }

    /// Why a new task or write cannot be taken, if it cannot.
    fn down(&self) -> Option<Fault> {
        match &self.health {
            Health::Down(fault) => Some(fault.clone()),
            _ => None,
        }
    }

    /// Ends a task or a write.
    fn finish(&mut self, id: CommandId, result: Result<Args, Fault>) {
        self.reports.push(Report::Finished(id, result));
    }

    fn publish(&mut self) {
        let shared = &self.context.0;
        if self.is_up() {
            let mut changed = shared.changed.borrow_mut();
            if self.age.is_stale {
                changed.clear();
            }
            let alarm = shared
                .alarm_changed
                .take()
                .then(|| shared.alarm.borrow().clone());
            let health = alarm.map(|alarm| alarm.map_or(Health::Up, Health::Alarm));
            let health = health.filter(|health| *health != self.health);
            if !changed.is_empty() || health.is_some() {
                changed.sort_unstable();
                changed.dedup();
                self.health = health.clone().unwrap_or_else(|| self.health.clone());
                let values = shared.signals.borrow();
                let signals = changed.drain(..).map(|signal| {
                    let value = values[signal].clone();
                    Report::Signal { signal, value }
                });
                let news = signals.chain(health.map(Report::Health));
                self.reports.splice(..0, news);
            }
        }
        if !self.reports.is_empty() {
            self.has_news |= self.reports.iter().any(|report| match report {
                Report::Signal { value, .. } => matches!(value, Some(Value::Bool(_))),
                report => matches!(report, Report::Finished(..)),
            });
            self.mailbox.post(self.settings.id, &mut self.reports);
        }
    }
}

/// Polls a driver's future once. Nothing needs waking: the runner polls again after every event.
fn poll<T>(context: &Context, lane: Lane, work: &mut Work<T>) -> Option<Result<T, Fault>> {
    context.0.lane.set(lane);
    let mut cx = std::task::Context::from_waker(Waker::noop());
    match guarded(|| work.as_mut().poll(&mut cx)) {
        Ok(Poll::Pending) => None,
        Ok(Poll::Ready(result)) => Some(result),
        Err(fault) => Some(Err(fault)),
    }
}

/// Keeps one driver's panic from taking the bus, and so the other devices' stops, with it.
fn guarded<T>(call: impl FnOnce() -> T) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| Fault::new(code::DEVICE_FAULT, "its driver panicked"))
}

fn stopped(what: &str) -> Fault {
    Fault::new(code::STOPPED, what)
}
