//! The result of a posted callback.

use crate::WaitsFor;
use crate::latch::{Latch, WaitError, Watch, lock};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::thread::ThreadId;
use std::time::Duration;

/// The result of [`Handle::post`](crate::Handle::post). Block on it, await it, check it from a
/// step, or drop it: the callback runs either way.
pub struct Reply<R> {
    value: Arc<Mutex<Option<R>>>,
    latch: Arc<Latch>,
    pump: ThreadId,
    watch: Option<Watch>,
}

/// The pump's end of a reply. Dropping it unanswered tells the other end that nothing will come.
pub(crate) struct Answer<R> {
    value: Arc<Mutex<Option<R>>>,
    latch: Arc<Latch>,
}

impl<R> Answer<R> {
    pub fn send(self, value: R) {
        *lock(&self.value) = Some(value);
    }
}

impl<R> Drop for Answer<R> {
    fn drop(&mut self) {
        self.latch.open();
    }
}

impl<R> Reply<R> {
    pub(crate) fn new(pump: ThreadId) -> (Answer<R>, Self) {
        let (value, latch) = (Arc::new(Mutex::new(None)), Latch::new(WaitsFor::Reply));
        (
            Answer {
                value: value.clone(),
                latch: latch.clone(),
            },
            Self {
                value,
                latch,
                pump,
                watch: None,
            },
        )
    }

    /// Blocks until the callback has run. After a timeout it is still going to run.
    pub fn wait(&self, timeout: Duration) -> Result<R, WaitError> {
        self.latch.block(self.pump, timeout)?;
        self.result()
    }

    /// The result, or `None` while the callback is queued. A step that reads `None` and waits
    /// is woken by the answer. The result can be taken once.
    pub fn take(&self) -> Option<Result<R, WaitError>> {
        self.latch.check().then(|| self.result())
    }

    fn result(&self) -> Result<R, WaitError> {
        lock(&self.value).take().ok_or(WaitError::Gone)
    }
}

impl<R> Future for Reply<R> {
    type Output = Result<R, WaitError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        this.latch.poll(&mut this.watch, cx).map(|()| this.result())
    }
}

impl<R> std::fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reply")
            .field("answered", &self.latch.is_open())
            .finish()
    }
}
