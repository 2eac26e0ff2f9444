//! The pump as other threads see it.

use crate::clock::{NEVER, Nanos, duration, monotonic, nanos};
use crate::doorbell::Doorbell;
use crate::job::Ending;
use crate::remote::Busy;
use crate::{Control, Reply, RunId, WaitError};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// Why a post was not queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PostError {
    /// [`Config::post_capacity`](crate::Config::post_capacity) posts are queued already.
    #[error("the pump's post queue is full")]
    Full,
    /// The pump has stopped.
    #[error("the pump is gone")]
    Gone,
}

/// Reaches a pump from any thread. It may outlive the pump.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub doorbell: Doorbell<Mail>,
    pub epoch: Nanos,
    /// When the oldest unanswered wake came, or `NEVER`.
    pub woken_at: AtomicU64,
    /// When the round in progress began, or `NEVER` between rounds.
    pub round_began: AtomicU64,
    /// When the oldest unread mail came, or `NEVER`.
    pub mailed_at: AtomicU64,
    /// When the thread that drives the pump means to run its next round, or `NEVER`.
    pub round_due: AtomicU64,
    pub busy: Busy,
    pub stop: AtomicBool,
    gone: AtomicBool,
    thread: ThreadId,
    post_capacity: usize,
}

pub(crate) struct Post {
    pub callback: Box<dyn FnOnce(&Control) + Send>,
    pub caller: &'static Location<'static>,
    pub sent: Nanos,
}

/// Posts are capped. The other lists hold an entry or so per live run or job.
#[derive(Default)]
pub(crate) struct Mail {
    pub posts: Vec<Post>,
    pub cancels: Vec<(RunId, String)>,
    pub woken: Vec<RunId>,
    pub jobs: Vec<(u64, Ending)>,
    /// How far the outside clock has moved forward in all.
    pub outside_time: Nanos,
    outside_stamp: Option<Duration>,
}

impl Mail {
    /// Empties the lists, and keeps the outside clock.
    pub fn take(&mut self) -> Self {
        let kept = Self {
            outside_time: self.outside_time,
            outside_stamp: self.outside_stamp,
            ..Self::default()
        };
        std::mem::replace(self, kept)
    }
}

impl Handle {
    pub(crate) fn new(post_capacity: usize) -> Self {
        Self(Arc::new(Shared {
            doorbell: Doorbell::new(Mail::default()),
            epoch: monotonic(),
            woken_at: AtomicU64::new(NEVER),
            round_began: AtomicU64::new(NEVER),
            mailed_at: AtomicU64::new(NEVER),
            round_due: AtomicU64::new(NEVER),
            busy: Busy::default(),
            stop: AtomicBool::new(false),
            gone: AtomicBool::new(false),
            thread: thread::current().id(),
            post_capacity,
        }))
    }

    /// Makes the pump run a round soon. Whatever was written before this call is visible to that
    /// round's hooks. Many wakes may share a round, but none is lost.
    pub fn wake(&self) {
        self.stamp(&self.0.woken_at);
        self.0.doorbell.ring();
    }

    /// Runs `callback` on the pump thread, in order with other posts, before the next round's steps.
    #[track_caller]
    pub fn post<R: Send + 'static>(
        &self,
        callback: impl FnOnce(&Control) -> R + Send + 'static,
    ) -> Result<Reply<R>, PostError> {
        let (answer, reply) = Reply::new(self.thread());
        let callback = Box::new(move |pump: &Control| answer.send(callback(pump)));
        // A refused post is dropped out here, since its destructors must not run under the lock.
        let mut post = Some(Post {
            callback,
            caller: Location::caller(),
            sent: self.age(),
        });
        self.0.doorbell.mail(|mail| {
            if self.is_gone() {
                return Err(PostError::Gone);
            }
            if mail.posts.len() >= self.0.post_capacity {
                return Err(PostError::Full);
            }
            mail.posts.extend(post.take());
            Ok(())
        })?;
        self.wake();
        Ok(reply)
    }

    /// Asks the pump to cancel every run, clean up, and return from [`Pump::run`](crate::Pump::run).
    pub fn stop(&self) {
        self.0.stop.store(true, Release);
        self.wake();
    }

    /// Gives a pump on [`ClockKind::External`](crate::ClockKind) the outside clock's time.
    ///
    /// Logical time moves by the difference from the previous call. When the outside clock jumps
    /// back, as after the reset of a simulator, logical time goes on from where it is.
    pub fn set_time(&self, stamp: Duration) {
        self.deliver(|mail| {
            let passed = stamp.saturating_sub(mail.outside_stamp.replace(stamp).unwrap_or(stamp));
            mail.outside_time = mail.outside_time.saturating_add(nanos(passed));
        });
    }

    /// How long the round in progress has been running, or zero between rounds.
    pub fn round_time(&self) -> Duration {
        let began = self.0.round_began.load(Relaxed);
        duration(self.age().saturating_sub(began))
    }

    /// How long the pump has kept work waiting: in one round, or between rounds with a wake or a
    /// timer overdue, as when its thread gets no CPU. It is zero for a pump that is at rest, and
    /// asking does not wake it. For watchdogs.
    pub fn stall_time(&self) -> Duration {
        if self.is_gone() {
            return Duration::ZERO;
        }
        // The time is read first, so that a caller that is itself held up does not blame the pump.
        let (now, shared) = (self.age(), &*self.0);
        let times = [
            &shared.round_began,
            &shared.round_due,
            &shared.woken_at,
            &shared.mailed_at,
        ];
        let since = times
            .map(|time| time.load(Relaxed))
            .into_iter()
            .fold(NEVER, Nanos::min);
        duration(now.saturating_sub(since))
    }

    /// Blocks until no flow is running a task, or none has been at some moment since the call.
    pub fn wait_idle(&self, timeout: Duration) -> Result<(), WaitError> {
        self.0.busy.wait(self.thread(), timeout)
    }

    /// Whether the pump has stopped or been dropped.
    pub fn is_gone(&self) -> bool {
        self.0.gone.load(Acquire)
    }

    /// Refuses posts from now on, and returns those that will never run.
    pub(crate) fn close(&self) -> Vec<Post> {
        self.0.doorbell.mail(|mail| {
            self.0.gone.store(true, Release);
            std::mem::take(&mut mail.posts)
        })
    }

    pub(crate) fn deliver(&self, change: impl FnOnce(&mut Mail)) {
        self.stamp(&self.0.mailed_at);
        self.0.doorbell.deliver(change);
    }

    /// Notes the time, unless an earlier one is still unanswered. A ring must follow, since only
    /// the round that answers it clears the note.
    fn stamp(&self, time: &AtomicU64) {
        if time.load(Relaxed) == NEVER {
            time.store(self.age(), Relaxed);
        }
    }

    pub(crate) fn age(&self) -> Nanos {
        monotonic() - self.0.epoch
    }

    pub(crate) fn thread(&self) -> ThreadId {
        self.0.thread
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Handle")
            .field("gone", &self.is_gone())
            .finish()
    }
}
