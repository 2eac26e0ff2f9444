//! What every driver can do, whatever its bus: report, wait and tell the time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use uniflow_value::{Fault, Value};

use super::forecast::Forecast;
use super::slot::Slot;

/// The part of every [`Bus`](super::Bus) that is the same.
#[derive(Clone)]
pub struct Context(pub(crate) Rc<Shared>);

/// The things that one device does side by side, most urgent first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    Stop,
    Task,
    Write,
    #[default]
    Scan,
}

impl Lane {
    pub(crate) const ALL: [Lane; 4] = [Lane::Stop, Lane::Task, Lane::Write, Lane::Scan];
}

/// What a driver and its runner leave for each other.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) now: Cell<Duration>,
    /// The earliest time that a waiting future asked to be polled at.
    pub(crate) wake_at: Cell<Option<Duration>>,
    /// The lane that is being polled.
    pub(crate) lane: Cell<Lane>,
    pub(crate) timeout: Duration,
    pub(crate) write_single: bool,
    pub(crate) signals: RefCell<Vec<Option<Value>>>,
    /// The signals that changed since the runner last looked.
    pub(crate) changed: RefCell<Vec<usize>>,
    pub(crate) alarm: RefCell<Option<Fault>>,
    pub(crate) alarm_changed: Cell<bool>,
    pub(crate) started: Cell<bool>,
    pub(crate) scans_begun: Cell<u64>,
    /// The number of the latest scan that succeeded.
    pub(crate) scan_done: Cell<u64>,
    /// The next scan is wanted at once.
    pub(crate) hurry: Cell<bool>,
    /// When the scan under way began, or last [asked again](Context::asks_again).
    pub(crate) look_began: Cell<Duration>,
    pub(crate) forecast: RefCell<Forecast>,
    /// When a Modbus device last gave a good reply.
    pub(crate) heard_at: Cell<Duration>,
    /// The longest time between two such replies, since its driver last took this.
    pub(crate) silence: Cell<Duration>,
    pub(crate) in_control: Cell<bool>,
    pub(crate) probing: bool,
    /// The running write has reached the wire.
    pub(crate) write_sent: Cell<bool>,
    /// The request of each lane, on a bus that has a master.
    pub(crate) slots: RefCell<[Slot; 4]>,
    /// Serial bytes to send.
    pub(crate) outgoing: RefCell<Vec<u8>>,
}

impl Shared {
    pub(crate) fn heard(&self, now: Duration) {
        let silence = now.saturating_sub(self.heard_at.replace(now));
        self.silence.set(self.silence.get().max(silence));
    }
}

impl Context {
    /// The time since the links were opened.
    pub fn now(&self) -> Duration {
        self.0.now.get()
    }

    /// How long the device may take to answer: its `timeout` setting.
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// False while the links are tripped or only probing: a heartbeat must not be sent.
    pub fn in_control(&self) -> bool {
        self.0.in_control.get()
    }

    /// True if the links only probe: nothing may be written, not even a safe value.
    pub fn is_probing(&self) -> bool {
        self.0.probing
    }

    /// Gives the value of the signal at this index of the description. Only changes are passed on.
    /// A number that is not finite counts as stale.
    pub fn report(&self, signal: usize, value: impl Into<Value>) {
        self.set(signal, Some(value.into()).filter(Value::is_finite));
    }

    /// Says that this one signal is not known.
    pub fn report_stale(&self, signal: usize) {
        self.set(signal, None);
    }

    fn set(&self, signal: usize, value: Option<Value>) {
        let mut signals = self.0.signals.borrow_mut();
        let count = signals.len();
        let known = &mut signals[signal];
        if *known != value {
            *known = value;
            let mut changed = self.0.changed.borrow_mut();
            changed.push(signal);
            // Nobody looks while the device is not up, and it may report for ever meanwhile.
            if changed.len() > 2 * count {
                changed.sort_unstable();
                changed.dedup();
            }
        }
    }

    /// Raises or clears the device's own alarm. It fails no task: the task decides that.
    pub fn alarm(&self, alarm: Option<Fault>) {
        let mut known = self.0.alarm.borrow_mut();
        if *known != alarm {
            *known = alarm;
            self.0.alarm_changed.set(true);
        }
    }

    /// Says that the device has taken the running task.
    pub fn started(&self) {
        self.0.started.set(true);
        self.0.forecast.borrow_mut().begin(None, self.now());
    }

    /// Waits for a whole scan that begins after this call, so that its status is newer than
    /// everything sent so far. Not for use in `connect` or `scan`.
    pub async fn scanned(&self) {
        let begun = self.0.scans_begun.get();
        self.until(|| self.0.scan_done.get() > begun).await;
    }

    /// As [`scanned`](Self::scanned), but that scan begins as soon as it can, and goes
    /// before those of idle devices.
    pub async fn scanned_now(&self) {
        self.0.hurry.set(true);
        self.scanned().await;
    }

    /// Waits until `condition` holds. It is looked at again after every scan and all received bytes.
    pub async fn until(&self, mut condition: impl FnMut() -> bool) {
        poll_fn(|_| match condition() {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }

    /// Waits for this long.
    pub async fn sleep(&self, time: Duration) {
        self.within(time, std::future::pending::<()>()).await;
    }

    /// The result of `work`, or `None` if it takes longer than `time`, in which case it is dropped.
    pub async fn within<T>(&self, time: Duration, work: impl Future<Output = T>) -> Option<T> {
        let end = self.now().saturating_add(time);
        let mut work = pin!(work);
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(result) => Poll::Ready(Some(result)),
            Poll::Pending if self.now() >= end => Poll::Ready(None),
            Poll::Pending => {
                self.wake_at(end);
                Poll::Pending
            }
        })
        .await
    }

    pub(crate) fn wake_at(&self, time: Duration) {
        let earliest = self.0.wake_at.get().map_or(time, |other| other.min(time));
        self.0.wake_at.set(Some(earliest));
    }
}
