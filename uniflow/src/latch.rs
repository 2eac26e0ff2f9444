//! Something that finishes once, which threads, futures and steps can all wait for.

use crate::track::{self, WaitsFor};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread, ThreadId};
use std::time::{Duration, Instant};

/// Why waiting from outside the pump gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WaitError {
    /// The time ran out.
    #[error("timed out")]
    Timeout,
    /// The caller is the pump's own thread, which cannot wait for itself.
    #[error("blocking here would deadlock the pump, which runs on this thread")]
    OnPumpThread,
    /// The callback panicked, or the pump went away before it ran.
    #[error("no answer will come: the callback panicked or the pump is gone")]
    Gone,
}

/// No user code runs under the crate's locks, so a poisoned one still holds good data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Latch {
    pub what: WaitsFor,
    open: AtomicBool,
    watchers: Mutex<Watchers>,
}

#[derive(Default)]
struct Watchers {
    last_key: u64,
    wakers: Vec<(u64, Waker)>,
}

impl Latch {
    pub fn new(what: WaitsFor) -> Arc<Self> {
        Arc::new(Self {
            what,
            open: AtomicBool::new(false),
            watchers: Mutex::default(),
        })
    }

    pub fn open(&self) {
        self.open.store(true, Ordering::Release);
        let wakers = std::mem::take(&mut lock(&self.watchers).wakers);
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire)
    }

    /// As `is_open`, and a step that finds it shut is woken when it opens.
    pub fn check(self: &Arc<Self>) -> bool {
        let open = self.is_open();
        if !open {
            track::read_latch(self);
        }
        open
    }

    /// Asks to be woken, or returns `None` if it is open already.
    pub fn watch(self: &Arc<Self>, waker: &Waker) -> Option<Watch> {
        let mut watchers = lock(&self.watchers);
        if self.is_open() {
            return None;
        }
        watchers.last_key += 1;
        let key = watchers.last_key;
        watchers.wakers.push((key, waker.clone()));
        Some(Watch {
            latch: self.clone(),
            key,
        })
    }

    pub fn poll(self: &Arc<Self>, watch: &mut Option<Watch>, cx: &Context) -> Poll<()> {
        *watch = self.watch(cx.waker());
        if watch.is_some() {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }

    pub fn block(self: &Arc<Self>, pump: ThreadId, timeout: Duration) -> Result<(), WaitError> {
        let (began, _watch) = (Instant::now(), self.watch(&unparker()));
        while !self.is_open() {
            if thread::current().id() == pump {
                return Err(WaitError::OnPumpThread);
            }
            thread::park_timeout(
                timeout
                    .checked_sub(began.elapsed())
                    .ok_or(WaitError::Timeout)?,
            );
        }
        Ok(())
    }
}

/// A waker's place on a latch, given up on drop so that waits which end early leave nothing.
pub(crate) struct Watch {
    pub latch: Arc<Latch>,
    key: u64,
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.latch.watchers)
            .wakers
            .retain(|(key, _)| *key != self.key);
    }
}

/// A waker that unparks the calling thread.
pub(crate) fn unparker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}
