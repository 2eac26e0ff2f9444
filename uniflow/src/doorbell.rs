//! How other threads reach the pump: a flag that wakes it, and mail behind a lock.
//!
//! The tests compile this file a second time, against loom.

use super::sync::{AtomicBool, Mutex, thread};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub(crate) struct Doorbell<M> {
    rung: AtomicBool,
    mail: Mutex<M>,
    owner: thread::Thread,
}

impl<M> Doorbell<M> {
    /// A doorbell that unparks the calling thread.
    pub fn new(mail: M) -> Self {
        Self {
            rung: AtomicBool::new(false),
            mail: Mutex::new(mail),
            owner: thread::current(),
        }
    }

    /// Whatever was written before this call is visible after the next `answer`.
    pub fn ring(&self) {
        // Always a write, even when already rung: that is what publishes the caller's data.
        if !self.rung.swap(true, AcqRel) {
            self.owner.unpark();
        }
    }

    /// Changes the mail, then rings.
    pub fn deliver<R>(&self, change: impl FnOnce(&mut M) -> R) -> R {
        let result = self.mail(change);
        self.ring();
        result
    }

    pub fn mail<R>(&self, access: impl FnOnce(&mut M) -> R) -> R {
        access(&mut self.mail.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The owner may park while this is false: the next ring unparks it.
    #[inline]
    pub fn is_rung(&self) -> bool {
        self.rung.load(Acquire)
    }

    /// Whether it rang since the last answer. The mail is to be read after this, never before.
    #[inline]
    pub fn answer(&self) -> bool {
        self.is_rung() && self.rung.swap(false, AcqRel)
    }
}
