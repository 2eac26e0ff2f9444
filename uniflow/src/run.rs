//! The handle to one run of a task.

use crate::latch::{Latch, WaitError, Watch};
use crate::{Control, Handle, Outcome, WaitsFor};
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

/// Numbers a pump's runs from 1, in the order they were started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A started task. A step can wait for it, another thread can block on it, and async code can
/// await it. Dropping the handle leaves the run alone.
#[derive(Clone)]
pub struct Run(Arc<Shared>);

struct Shared {
    id: RunId,
    outcome: OnceLock<Outcome>,
    ended: Arc<Latch>,
    cancel_sent: AtomicBool,
    pump: Handle,
}

impl Run {
    pub(crate) fn new(id: RunId, pump: Handle) -> Self {
        let ended = Latch::new(WaitsFor::Run(id));
        Self(Arc::new(Shared {
            id,
            outcome: OnceLock::new(),
            ended,
            cancel_sent: AtomicBool::new(false),
            pump,
        }))
    }

    pub(crate) fn set_outcome(&self, outcome: Outcome) {
        self.0.outcome.get_or_init(|| outcome);
    }

    pub(crate) fn announce(&self) {
        self.0.ended.open();
    }

    /// The run's id.
    pub fn id(&self) -> RunId {
        self.0.id
    }

    /// How the run ended, once its cleanup is over. A step that reads `None` and waits is woken
    /// by the end.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.0.ended.check();
        self.0.outcome.get()
    }

    /// Cancels the run at the start of the next round, from any thread. This is never refused for
    /// lack of room. [`Control::cancel`] acts at once.
    pub fn cancel(&self, reason: &str) {
        if !self.0.ended.is_open() && !self.0.cancel_sent.swap(true, Ordering::Relaxed) {
            self.0
                .pump
                .deliver(|mail| mail.cancels.push((self.id(), reason.to_owned())));
        }
    }

    /// Cancels the run at once if it is `pump`'s own, so that it takes no further step this round.
    pub(crate) fn cancel_from(&self, pump: &Control, reason: &str) {
        if pump.handle.is(&self.0.pump) {
            pump.cancel(self.id(), reason);
        } else {
            self.cancel(reason);
        }
    }

    /// Blocks until the run has ended. On the pump's own thread use
    /// [`Pump::finish`](crate::Pump::finish) instead.
    pub fn wait(&self, timeout: Duration) -> Result<&Outcome, WaitError> {
        self.0.ended.block(self.0.pump.thread(), timeout)?;
        Ok(self.ended_with())
    }

    fn ended_with(&self) -> &Outcome {
        self.0
            .outcome
            .get()
            .expect("the outcome is set before the latch opens")
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("id", &self.id())
            .field("outcome", &self.0.outcome.get())
            .finish()
    }
}

impl IntoFuture for Run {
    type Output = Outcome;
    type IntoFuture = RunFuture;

    fn into_future(self) -> RunFuture {
        RunFuture {
            run: self,
            watch: None,
        }
    }
}

/// What awaiting a [`Run`] polls. It works on any async runtime.
pub struct RunFuture {
    run: Run,
    watch: Option<Watch>,
}

impl Future for RunFuture {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome> {
        let Self { run, watch } = self.get_mut();
        run.0
            .ended
            .poll(watch, cx)
            .map(|()| run.ended_with().clone())
    }
}
