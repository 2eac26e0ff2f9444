//! Notes what a step reads, so that it can sleep until one of those things changes.
//!
//! The notes are per thread rather than per pump. That is what lets a signal be read without a
//! context argument, and be shared by linked pumps.

use crate::RunId;
use crate::latch::Latch;
use crate::record::Record;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

/// One thing that would wake a waiting step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitsFor {
    /// A change of a signal, with its name if it has one.
    Signal(Option<Arc<str>>),
    /// The flow of this name becoming idle or busy.
    Flow(Arc<str>),
    /// The end of a run.
    Run(RunId),
    /// The end of the job with this label.
    Job(Arc<str>),
    /// The answer to a post.
    Reply,
    /// A timer, a settling time or a timeout, this far away.
    Time(Duration),
    /// The next poll: the step answered [`stay`](crate::stay).
    Poll,
}

impl fmt::Display for WaitsFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal(Some(name)) => write!(f, "signal {name}"),
            Self::Signal(None) => f.write_str("a signal"),
            Self::Flow(name) => write!(f, "flow {name}"),
            Self::Run(id) => write!(f, "run {id}"),
            Self::Job(label) => write!(f, "job {label}"),
            Self::Reply => f.write_str("a reply"),
            Self::Time(left) => write!(f, "{left:.1?} to pass"),
            Self::Poll => f.write_str("the next poll"),
        }
    }
}

/// The part of a signal that steps wait on.
pub(crate) struct Source {
    pub what: WaitsFor,
    pub version: Cell<u64>,
    /// The last pass that noted it, so that many reads make one note.
    noted_in: Cell<u64>,
    /// Runs, each with the wait it was in. Those that have moved on are weeded out lazily.
    waiters: RefCell<Vec<(Weak<Record>, u64)>>,
}

impl Source {
    pub fn new(what: WaitsFor) -> Rc<Self> {
        Rc::new(Self {
            what,
            version: Cell::new(0),
            noted_in: Cell::new(0),
            waiters: RefCell::default(),
        })
    }

    #[inline]
    pub fn read(self: &Rc<Self>) {
        let pass = PASS.get();
        if pass != 0 && self.noted_in.replace(pass) != pass {
            note(Read::Source(self.clone(), self.version.get()));
        }
    }

    pub fn changed(&self) {
        self.version.set(self.version.get() + 1);
        for waiter in self.waiters.borrow_mut().drain(..) {
            if let Some(run) = still_waiting(&waiter) {
                run.input_changed();
            }
        }
    }

    pub fn subscribe(&self, run: &Rc<Record>) {
        let mut waiters = self.waiters.borrow_mut();
        if waiters.len() == waiters.capacity() {
            waiters.retain(|waiter| still_waiting(waiter).is_some());
            // Room for as many again keeps the weeding at constant cost per subscription.
            let live = waiters.len();
            waiters.reserve(live);
        }
        waiters.push((Rc::downgrade(run), run.wait_number.get()));
    }
}

fn still_waiting((run, wait_number): &(Weak<Record>, u64)) -> Option<Rc<Record>> {
    run.upgrade()
        .filter(|run| run.wait_number.get() == *wait_number)
}

pub(crate) enum Read {
    /// A source, and its version when first read.
    Source(Rc<Source>, u64),
    Latch(Arc<Latch>),
}

thread_local! {
    /// The number of the pass whose reads are being noted, or zero.
    static PASS: Cell<u64> = const { Cell::new(0) };
    static LAST_PASS: Cell<u64> = const { Cell::new(0) };
    static READS: RefCell<Vec<Read>> = const { RefCell::new(Vec::new()) };
    /// The length of `READS`, which has a destructor and so is slower to reach.
    static NOTED: Cell<usize> = const { Cell::new(0) };
}

fn note(read: Read) {
    READS.with_borrow_mut(|reads| reads.push(read));
    NOTED.set(NOTED.get() + 1);
}

pub(crate) fn read_latch(latch: &Arc<Latch>) {
    if PASS.get() != 0 {
        note(Read::Latch(latch.clone()));
    }
}

/// Puts the outer pass back, during a panic too.
struct Restore(u64);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        PASS.set(self.0);
    }
}

/// Runs `code`, which must not unwind, and adds what it read to `into`.
#[inline(always)]
pub(crate) fn tracked<R>(into: &RefCell<Vec<Read>>, code: impl FnOnce() -> R) -> R {
    LAST_PASS.set(LAST_PASS.get() + 1);
    let _outer = Restore(PASS.replace(LAST_PASS.get()));
    let first = NOTED.get();
    let result = code();
    if NOTED.get() > first {
        hand_over(first, into);
    }
    result
}

fn hand_over(first: usize, into: &RefCell<Vec<Read>>) {
    READS.with_borrow_mut(|reads| into.borrow_mut().extend(reads.drain(first..)));
    NOTED.set(first);
}

/// Runs `code` without making the current step depend on what it reads.
#[inline]
pub fn untracked<R>(code: impl FnOnce() -> R) -> R {
    let _outer = Restore(PASS.replace(0));
    code()
}
