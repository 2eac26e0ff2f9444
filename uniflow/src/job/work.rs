//! The part of a job that travels to the executor.

use crate::latch::{Latch, WaitError, lock};
use crate::outcome::guarded;
use crate::{Handle, WaitsFor};
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::thread::ThreadId;
use std::time::Duration;

/// What a job returns. `?` works on any error, and on strings.
pub type JobResult<V> = Result<V, Box<dyn Error + Send + Sync>>;

/// Lets a running job see that nobody wants its value any more.
#[derive(Clone)]
pub struct JobToken {
    cancelled: Arc<Latch>,
    pump: ThreadId,
}

impl JobToken {
    pub(super) fn new(label: Arc<str>, pump: ThreadId) -> Self {
        Self {
            cancelled: Latch::new(WaitsFor::Job(label)),
            pump,
        }
    }

    pub(super) fn cancel(&self) {
        self.cancelled.open();
    }

    /// Whether the job was abandoned or has timed out.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_open()
    }

    /// Sleeps for `time`, or returns an error as soon as the job is cancelled. Under the
    /// [`Inline`](crate::Inline) executor, where jobs take no time, it returns at once.
    pub fn sleep(&self, time: Duration) -> JobResult<()> {
        match self.cancelled.block(self.pump, time) {
            Err(WaitError::Timeout | WaitError::OnPumpThread) => Ok(()),
            _ => Err("the job was cancelled".into()),
        }
    }
}

/// Where a job leaves its value.
pub(super) struct Value<V>(Arc<Mutex<Option<V>>>);

impl<V> Value<V> {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(None)))
    }

    pub fn take(&self) -> Option<V> {
        lock(&self.0).take()
    }
}

impl<V> Clone for Value<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// How a job's work ended.
pub(crate) enum Ending {
    Done,
    Failed(String),
    Panicked(String),
    /// It never ran to its end.
    Dropped,
}

/// Reports to the pump when dropped, so that the pump hears even if the executor never runs it.
pub(super) struct Work<V> {
    id: u64,
    token: JobToken,
    value: Value<V>,
    pump: Handle,
    ending: Ending,
}

impl<V> Work<V> {
    pub fn new(id: u64, token: JobToken, value: Value<V>, pump: Handle) -> Self {
        Self {
            id,
            token,
            value,
            pump,
            ending: Ending::Dropped,
        }
    }

    pub fn run(self, work: impl FnOnce(&JobToken) -> JobResult<V>) {
        if !self.token.is_cancelled() {
            let result = guarded(|| work(&self.token));
            self.end(result);
        }
    }

    pub async fn drive(self, work: impl Future<Output = JobResult<V>>) {
        let (mut work, mut watch) = (std::pin::pin!(work), None);
        let cancelled = self.token.cancelled.clone();
        let result = std::future::poll_fn(|cx| {
            if cancelled.poll(&mut watch, cx).is_ready() {
                return Poll::Ready(None);
            }
            match guarded(|| work.as_mut().poll(cx)) {
                Ok(poll) => poll.map(|result| Some(Ok(result))),
                Err(panic) => Poll::Ready(Some(Err(panic))),
            }
        });
        if let Some(result) = result.await {
            self.end(result);
        }
    }

    fn end(mut self, result: Result<JobResult<V>, String>) {
        self.ending = match result {
            Ok(Ok(value)) => {
                *lock(&self.value.0) = Some(value);
                Ending::Done
            }
            Ok(Err(error)) => {
                let causes = std::iter::successors(Some(&*error as &dyn Error), |&e| e.source());
                Ending::Failed(
                    causes
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(": "),
                )
            }
            Err(panic) => Ending::Panicked(panic),
        };
    }
}

impl<V> Drop for Work<V> {
    fn drop(&mut self) {
        let ending = std::mem::replace(&mut self.ending, Ending::Dropped);
        self.pump.deliver(|mail| mail.jobs.push((self.id, ending)));
    }
}
