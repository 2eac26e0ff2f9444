//! Stops, pauses and safe states. Each stays pending until the device confirms it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use indexmap::IndexSet;
use uniflow_value::{Args, Fault, code};

use super::{DeviceRunner, guarded, poll, stopped};
use crate::driver::context::Lane;
use crate::driver::erased::Work;
use crate::{CommandId, Report};

/// The pause before another attempt.
const RETRY: Duration = Duration::from_millis(100);

/// The most stops that wait for one confirmation, so that a dead device costs bounded memory.
const WAITING_LIMIT: usize = 1024;

/// Something that is tried again and again until it succeeds.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) pending: bool,
    pub(super) attempt: Option<Work>,
    retry_at: Duration,
    /// Why the last attempt failed.
    failure: Option<Fault>,
    /// How many attempts have ever failed.
    pub(super) failures: u64,
}

#[derive(Default)]
pub(super) struct Stops {
    standstill: Pending,
    pub(super) safe: Pending,
    /// A pause or a resumption that is under way.
    pausing: Option<Work>,
    /// The outputs that the next attempt is to make safe, and those of the present one.
    pub(super) owed: IndexSet<usize>,
    pub(super) attempted: IndexSet<usize>,
    /// Tells the present attempt that the next one is waiting.
    pub(super) more_owed: Rc<Cell<bool>>,
    /// The commands to finish, and what each waits for.
    waiting: VecDeque<(CommandId, Awaits)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    Rest,
    SafeState,
    Both,
}

impl Pending {
    pub(super) fn raise(&mut self) {
        self.pending = true;
        self.retry_at = Duration::ZERO;
        self.failure = None;
    }

    /// What bars other work: `Some(None)` during an attempt, and the cause between failed ones.
    pub(super) fn obstacle(&self, what: &str) -> Option<Option<Fault>> {
        let failure = self.failure.as_ref().filter(|_| self.attempt.is_none());
        let fault =
            |cause| Fault::new(code::NOT_READY, format!("{what} is not confirmed: {cause}"));
        self.pending.then(|| failure.map(fault))
    }

    pub(super) fn is_due(&self, runner: &DeviceRunner, now: Duration) -> bool {
        let idle = self.pending && self.attempt.is_none();
        if idle && now < self.retry_at {
            runner.context.wake_at(self.retry_at);
        }
        idle && now >= self.retry_at
    }

    pub(super) fn settle(&mut self, device: &str, now: Duration, result: Result<(), Fault>) {
        if let Err(cause) = &result
            && self.failure.as_ref() != Some(cause)
        {
            tracing::warn!(device, %cause, "a stop or safe state failed, and is being repeated");
        }
        self.attempt = None;
        self.pending = result.is_err();
        self.failures += u64::from(self.pending);
        self.failure = result.err();
        self.retry_at = now + RETRY;
    }
}

impl Stops {
    pub(super) fn await_rest(&mut self, id: CommandId) {
        self.waiting.push_back((id, Awaits::Rest));
    }

    /// See [`Pending::obstacle`].
    pub(super) fn obstacle(&self) -> Option<Option<Fault>> {
        match self.standstill.obstacle("its stop") {
            None if self.pausing.is_some() => Some(None),
            None => self.safe.obstacle("its safe state"),
            obstacle => obstacle,
        }
    }
}

impl DeviceRunner {
    pub(super) fn stop(&mut self, id: Option<CommandId>, safe: bool) {
        self.end_tasks(&stopped("it was stopped"));
        if self.moves() {
            self.demand_stop();
        }
        if safe {
            self.overtake_writes(|_| true);
            self.owe_safe_state(0..self.description.signals.len());
        }
        let awaits = if safe { Awaits::Both } else { Awaits::Rest };
        self.stops.waiting.extend(id.map(|id| (id, awaits)));
    }

    pub(super) fn make_safe(&mut self, id: CommandId, outputs: Vec<usize>) {
        self.overtake_writes(|signal| outputs.contains(&signal));
        self.owe_safe_state(outputs.into_iter());
        self.stops.waiting.push_back((id, Awaits::SafeState));
    }

    fn owe_safe_state(&mut self, signals: impl Iterator<Item = usize>) {
        let has_safe_value = |signal: &usize| self.safe_value(*signal).is_some();
        let outputs: Vec<_> = signals.filter(has_safe_value).collect();
        if !outputs.is_empty() {
            self.stops.owed.extend(outputs);
            self.stops.more_owed.set(true);
            self.stops.safe.raise();
        }
    }

    /// Whether a stop or a safe state is pending.
    pub(crate) fn is_stopping(&self) -> bool {
        self.stops.standstill.pending || self.stops.safe.pending
    }

    /// An attempt that is under way goes on: nothing can have started since it began.
    pub(super) fn demand_stop(&mut self) {
        self.stops.pausing = None;
        self.stops.standstill.raise();
    }

    /// The device is down. What is pending starts afresh when it is back.
    pub(super) fn suspend_stops(&mut self) {
        self.stops.pausing = None;
        self.stops.owed.extend(self.stops.attempted.drain(..));
        for demand in [&mut self.stops.standstill, &mut self.stops.safe] {
            demand.attempt = None;
            demand.retry_at = Duration::ZERO;
            demand.failure = None;
        }
    }

    pub(super) fn abandon_stops(&mut self, fault: &Fault) {
        let failed = |(id, _)| Report::Finished(id, Err(fault.clone()));
        self.reports
            .extend(self.stops.waiting.drain(..).map(failed));
    }

    pub(super) fn step_stop(&mut self, now: Duration) -> bool {
        let stops = &mut self.stops;
        if let Some(work) = stops.standstill.attempt.as_mut().or(stops.pausing.as_mut()) {
            let Some(result) = poll(&self.context, Lane::Stop, work) else {
                return false;
            };
            match (stops.pausing.take(), result) {
                (None, result) => stops.standstill.settle(&self.name, now, result),
                (Some(_), Ok(())) => {}
                (Some(_), Err(fault)) => self.end_running(Err(fault)),
            }
        } else if !self.tasks.is_running() && self.stops.standstill.is_due(self, now) {
            self.stops.standstill.attempt = Some(self.limited(self.driver.clone().stop()));
        } else if let Some(pause) = self.tasks.pause_change(now) {
            let driver = self.driver.clone();
            let work = if pause {
                driver.pause()
            } else {
                driver.resume()
            };
            self.stops.pausing = Some(self.limited(work));
        } else {
            return false;
        }
        true
    }

    fn limited(&self, work: Work) -> Work {
        let allowed = guarded(|| self.driver.stop_deadline());
        let context = self.context.clone();
        Box::pin(async move {
            let allowed = allowed?;
            context.within(allowed, work).await.unwrap_or_else(|| {
                let message = format!("it did not come to rest within {allowed:.1?}");
                Err(Fault::new(code::TIMEOUT, message))
            })
        })
    }

    /// Finishes the stops and holds that have come true.
    pub(super) fn confirm(&mut self) {
        let pending = self.is_stopping();
        let stops = &mut self.stops;
        let status = &self.mailbox.devices[self.settings.id];
        if status.stopping.load(SeqCst) != pending {
            status.stopping.store(pending, SeqCst);
        }
        if stops.waiting.is_empty() {
            return;
        }
        let moving = stops.standstill.pending || stops.pausing.is_some() || self.tasks.is_active();
        let mut excess = stops.waiting.len().saturating_sub(WAITING_LIMIT);
        stops.waiting.retain(|&(id, awaits)| {
            let is_pending = (moving && awaits != Awaits::SafeState)
                || (stops.safe.pending && awaits != Awaits::Rest);
            let result = if !is_pending {
                Ok(Args::new())
            } else if excess > 0 {
                excess -= 1;
                Err(stopped("a later stop took its place"))
            } else {
                return true;
            };
            self.reports.push(Report::Finished(id, result));
            false
        });
    }
}
