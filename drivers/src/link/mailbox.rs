//! The queues between the pump and the links: the one implementation of [`Port`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use uniflow_value::{Fault, Value, code};

use super::probe::Findings;
use crate::{Command, DeviceId, LinkObserver, Port, Report, Wiring};

/// The most tasks and writes that one device may have unfinished.
pub const QUEUE_LIMIT: usize = 1024;

/// Unread reports are kept one by one, so that no edge is lost, until there are this many.
const BACKLOG: usize = 8192;

pub(crate) enum Order {
    Command(Command),
    Trip,
    Rearm,
}

impl Order {
    pub(crate) fn is_stop(&self) -> bool {
        matches!(
            self,
            Order::Trip
                | Order::Command(Command::Stop(_) | Command::Safe(_) | Command::MakeSafe { .. })
        )
    }
}

pub(crate) enum Clock {
    Real(Instant),
    /// In nanoseconds.
    Virtual(AtomicU64),
}

pub(crate) struct Mailbox {
    pub(crate) clock: Clock,
    pub(crate) inboxes: Vec<Inbox>,
    pub(crate) devices: Vec<DeviceStatus>,
    pub(crate) observer: Option<Arc<dyn LinkObserver>>,
    /// Present when the links only probe.
    pub(crate) findings: Option<Mutex<Vec<Findings>>>,
    pub(crate) closed: AtomicBool,
    tripped: AtomicBool,
    outbox: Mutex<Outbox>,
    has_reports: AtomicBool,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// The orders for one bus.
#[derive(Default)]
pub(crate) struct Inbox {
    orders: Mutex<Vec<(DeviceId, Order)>>,
    has_orders: AtomicBool,
    pub(crate) bell: Notify,
}

/// What can be told of a device without asking its link.
#[derive(Default)]
pub(crate) struct DeviceStatus {
    bus: usize,
    /// Tasks and writes that have not finished.
    pub(crate) unfinished: AtomicUsize,
    /// Stops that the link has not taken yet.
    pub(crate) stops_in_transit: AtomicUsize,
    /// The link has a stop or safe state to confirm.
    pub(crate) stopping: AtomicBool,
    /// When the last good scan began, in nanoseconds plus one; zero for never.
    sampled: AtomicU64,
}

#[derive(Default)]
struct Outbox {
    reports: Vec<(DeviceId, Report)>,
    /// The length after the last merge.
    merged: usize,
}

impl DeviceStatus {
    pub(crate) fn sampled_at(&self, time: Duration) {
        self.sampled.store(time.as_nanos() as u64 + 1, Relaxed);
    }
}

impl Inbox {
    pub(crate) fn has_orders(&self) -> bool {
        self.has_orders.load(SeqCst)
    }

    pub(crate) fn take(&self, into: &mut Vec<(DeviceId, Order)>) {
        let mut orders = self.orders.lock();
        self.has_orders.store(false, SeqCst);
        mem::swap(&mut *orders, into);
    }
}

impl Mailbox {
    pub(crate) fn new(
        wiring: &Wiring,
        clock: Clock,
        wake: impl Fn() + Send + Sync + 'static,
        observer: Option<Arc<dyn LinkObserver>>,
    ) -> Self {
        let status = |bus| DeviceStatus {
            bus,
            ..DeviceStatus::default()
        };
        Mailbox {
            clock,
            inboxes: wiring.buses.iter().map(|_| Inbox::default()).collect(),
            devices: wiring.devices.iter().map(|d| status(d.bus)).collect(),
            observer,
            findings: None,
            closed: AtomicBool::new(false),
            tripped: AtomicBool::new(false),
            outbox: Mutex::default(),
            has_reports: AtomicBool::new(false),
            wake: Box::new(wake),
        }
    }

    pub(crate) fn now(&self) -> Duration {
        match &self.clock {
            Clock::Real(start) => start.elapsed(),
            Clock::Virtual(nanos) => Duration::from_nanos(nanos.load(Relaxed)),
        }
    }

    pub(crate) fn has_reports(&self) -> bool {
        self.has_reports.load(SeqCst)
    }

    /// Hands a device's reports to the pump, all at once.
    pub(crate) fn post(&self, device: DeviceId, reports: &mut Vec<Report>) {
        let mut outbox = self.outbox.lock();
        if !outbox.reports.is_empty() && matches!(reports.first(), Some(Report::Signal { .. })) {
            outbox.reports.push((device, Report::NextScan));
        }
        let reports = reports.drain(..).map(|report| (device, report));
        outbox.reports.extend(reports);
        if outbox.reports.len() > BACKLOG + 2 * outbox.merged {
            outbox.merge();
        }
        self.has_reports.store(true, SeqCst);
        drop(outbox);
        (self.wake)();
    }

    fn order(&self, device: DeviceId, order: Order) -> Result<(), Fault> {
        let status = &self.devices[device];
        let inbox = &self.inboxes[status.bus];
        // Deciding under the lock puts every task either before a trip, which ends it, or after.
        let mut orders = inbox.orders.lock();
        let closed = self.closed.load(SeqCst);
        if let Order::Command(Command::Task { .. } | Command::Write { .. }) = order {
            if closed {
                return Err(Fault::new(code::SHUT_DOWN, "its link is closed"));
            } else if self.tripped.load(SeqCst) {
                let message = "its link has tripped to the safe state";
                return Err(Fault::new(code::WRONG_STATE, message));
            } else if status.unfinished.load(SeqCst) >= QUEUE_LIMIT {
                let message = format!("{QUEUE_LIMIT} commands are already waiting for it");
                return Err(Fault::new(code::OVERLOADED, message));
            }
            status.unfinished.fetch_add(1, SeqCst);
        } else if order.is_stop() {
            status.stops_in_transit.fetch_add(1, SeqCst);
        }
        if !closed {
            orders.push((device, order));
            inbox.has_orders.store(true, SeqCst);
            drop(orders);
            inbox.bell.notify_one();
        }
        Ok(())
    }

    fn set_tripped(&self, tripped: bool) {
        if self.tripped.swap(tripped, SeqCst) != tripped {
            for device in 0..self.devices.len() {
                // Only tasks and writes are ever refused.
                let _ = self.order(device, if tripped { Order::Trip } else { Order::Rearm });
            }
        }
    }
}

impl Outbox {
    /// Keeps one report for each signal: its latest value, in the place of its first, so that it
    /// still comes before whatever followed from it. Of health, it keeps the latest and the
    /// latest loss. Ahead of all that goes the first change of each switch, or its going stale, so
    /// that a pulse is still seen.
    fn merge(&mut self) {
        let mut firsts = Vec::new();
        let mut places = HashMap::new();
        let mut kept: Vec<Option<(DeviceId, Report)>> = Vec::new();
        let mut health = HashMap::new();
        for (device, report) in self.reports.drain(..) {
            match &report {
                Report::Signal { signal, value } => match places.entry((device, *signal)) {
                    Entry::Occupied(place) => {
                        kept[*place.get()] = Some((device, report));
                        continue;
                    }
                    Entry::Vacant(place) => {
                        place.insert(kept.len());
                        if matches!(value, None | Some(Value::Bool(_))) {
                            firsts.push((device, report.clone()));
                        }
                    }
                },
                Report::Health(state) => {
                    let key = (device, matches!(state, crate::Health::Down(_)));
                    if let Some(earlier) = health.insert(key, kept.len()) {
                        kept[earlier] = None;
                    }
                }
                Report::Started(_) | Report::Finished(..) => {}
                Report::NextScan => continue,
            }
            kept.push(Some((device, report)));
        }
        let end = firsts.last().map(|(device, _)| (*device, Report::NextScan));
        self.reports.extend(firsts.into_iter().chain(end));
        self.reports.extend(kept.into_iter().flatten());
        self.merged = self.reports.len();
    }
}

impl Port for Mailbox {
    fn send(&self, device: DeviceId, command: Command) -> Result<(), Fault> {
        self.order(device, Order::Command(command))
    }

    fn drain(&self, each: &mut dyn FnMut(DeviceId, Report)) {
        if !self.has_reports() {
            return;
        }
        let mut outbox = self.outbox.lock();
        self.has_reports.store(false, SeqCst);
        let Outbox { reports, .. } = mem::take(&mut *outbox);
        drop(outbox);
        for (device, report) in reports {
            each(device, report);
        }
    }

    fn age(&self, device: DeviceId) -> Option<Duration> {
        let sampled = self.devices[device].sampled.load(Relaxed).checked_sub(1)?;
        Some(self.now().saturating_sub(Duration::from_nanos(sampled)))
    }

    fn trip(&self) {
        self.set_tripped(true);
    }

    fn is_tripped(&self) -> bool {
        self.tripped.load(SeqCst)
    }

    fn rearm(&self) {
        self.set_tripped(false);
    }

    fn unconfirmed(&self) -> Vec<DeviceId> {
        // The link sets `stopping` before it counts a stop as taken, so this order misses none.
        let pending =
            |d: &DeviceStatus| d.stops_in_transit.load(SeqCst) > 0 || d.stopping.load(SeqCst);
        let all = 0..self.devices.len();
        all.filter(|id| pending(&self.devices[*id])).collect()
    }
}
