//! Posted events. Each run of a task that waits for some has an inbox of its own.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::{Rc, Weak};

use uniflow::{RunId, Signal};
use uniflow_value::Value;

/// How many events of one name a task may fall behind by.
const KEPT: usize = 256;

pub(crate) struct Posts {
    /// For each event, the inboxes that take it.
    inboxes: Vec<RefCell<Vec<Weak<Inbox>>>>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    /// Set once the run has been started.
    pub run: Cell<Option<RunId>>,
    queues: HashMap<usize, Signal<Queue>>,
}

#[derive(Default)]
struct Queue {
    payloads: VecDeque<Value>,
    lost: u64,
}

impl Posts {
    pub(crate) fn new(events: usize) -> Self {
        Posts {
            inboxes: (0..events).map(|_| RefCell::default()).collect(),
        }
    }

    /// An inbox for these events, from now until it is dropped.
    pub(crate) fn subscribe(&self, events: &[usize]) -> Rc<Inbox> {
        let queues = events
            .iter()
            .map(|event| (*event, Signal::default()))
            .collect();
        let inbox = Rc::new(Inbox {
            queues,
            ..Inbox::default()
        });
        for event in inbox.queues.keys() {
            let mut inboxes = self.inboxes[*event].borrow_mut();
            inboxes.retain(|inbox| inbox.strong_count() > 0);
            inboxes.push(Rc::downgrade(&inbox));
        }
        inbox
    }

    /// Gives an event to the runs that wait for it and that `listens` picks.
    pub(crate) fn deliver(&self, event: usize, payload: &Value, listens: impl Fn(RunId) -> bool) {
        let inboxes = self.inboxes[event].borrow();
        let open = inboxes.iter().filter_map(Weak::upgrade);
        for inbox in open.filter(|inbox| inbox.run.get().is_some_and(&listens)) {
            inbox.queues[&event].update(|queue| {
                if queue.payloads.len() == KEPT {
                    queue.payloads.pop_front();
                    queue.lost += 1;
                }
                queue.payloads.push_back(payload.clone());
            });
        }
    }
}

impl Inbox {
    pub(crate) const CAPACITY: usize = KEPT;

    /// The payload of the oldest event of this sort, or else how many did not fit.
    pub(crate) fn take(&self, event: usize) -> Result<Option<Value>, u64> {
        let queue = &self.queues[&event];
        if queue.with(|queue| queue.payloads.is_empty()) {
            return Ok(None);
        }
        queue.update(|queue| match std::mem::take(&mut queue.lost) {
            0 => Ok(queue.payloads.pop_front()),
            lost => Err(lost),
        })
    }
}
