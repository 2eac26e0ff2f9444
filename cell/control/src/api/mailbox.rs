//! The queues between callers' threads and the pump.

use std::collections::VecDeque;
use std::sync::Arc;

use uniflow_value::{Refusal, Value, code};

use super::reply::shut_down;
use super::{Answer, Body, Class, Request, RunRecord, Snapshot, Started};

/// How many requests, and apart from them how many posted events, may wait for the pump.
const CAPACITY: usize = 1024;
/// How many holds and cancels may wait. None is ever refused: one more stops the whole cell.
const HALT_CAPACITY: usize = 16 * CAPACITY;

/// One thing for the pump to do or to tell.
pub(crate) enum Mail {
    Request(Request, Class, Responder),
    Outcome(u64, Answer<Arc<RunRecord>>),
    Get(usize, Answer<Option<Value>>),
    Snapshot(Answer<Snapshot>),
    Ready(Answer<()>),
}

/// Where a request's answer goes, by what its caller wants to know.
pub(crate) enum Responder {
    Any(Answer<Option<Started>>),
    Run(Answer<Started>),
    Plain(Answer<()>),
}

impl Responder {
    pub(crate) fn send(self, result: Result<Option<Started>, Refusal>) {
        match self {
            Responder::Any(answer) => answer.send(result),
            Responder::Run(answer) => answer.send(result.and_then(|run| run.ok_or_else(overtaken))),
            Responder::Plain(answer) => answer.send(result.map(drop)),
        }
    }
}

/// Each has room of its own, so that a flood of one sort shuts no other out.
#[derive(Clone, Copy)]
enum Quota {
    Requests,
    Posts,
    Halts,
}

impl Mail {
    fn refuse(self, refusal: Refusal) {
        match self {
            Mail::Request(.., responder) => responder.send(Err(refusal)),
            Mail::Outcome(_, answer) => answer.send(Err(refusal)),
            Mail::Get(_, answer) => answer.send(Err(refusal)),
            Mail::Snapshot(answer) => answer.send(Err(refusal)),
            Mail::Ready(answer) => answer.send(Err(refusal)),
        }
    }

    fn quota(&self) -> Quota {
        match self {
            Mail::Request(_, Class::Halts, _) => Quota::Halts,
            Mail::Request(request, ..) if matches!(request.body, Body::Post { .. }) => Quota::Posts,
            _ => Quota::Requests,
        }
    }
}

fn overtaken() -> Refusal {
    Refusal::new(code::STOPPED, "a stop overtook this request")
}

/// What overtakes the queue. Any number of callers share one.
#[derive(Default)]
pub(crate) struct Urgent {
    pub stop: Option<super::Caller>,
    /// The source and cause of an abort.
    pub abort: Option<(String, Refusal)>,
    pub shut_down: bool,
    pub enabled: Option<bool>,
}

/// The depth of the pump's queues, and what did not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueStats {
    /// Requests and posted events that wait for the pump.
    pub depth: usize,
    /// Requests refused because the queue was full.
    pub refused_requests: u64,
    /// Posted events refused because the queue was full.
    pub refused_posts: u64,
    /// Events dropped from full streams.
    pub dropped_events: u64,
}

/// What a cell that has shut down in good order could not do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    /// What could not be stored, and why.
    pub unstored: Option<String>,
    /// The devices with an actuator that reads back as not safe.
    pub not_safe: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    pub urgent: Urgent,
    pub stats: QueueStats,
    pub closed: bool,
    /// Present once the pump has seen a shutdown through, and absent if it died.
    pub ending: Option<Ending>,
    queue: VecDeque<Mail>,
    /// How many wait, by [`Quota`].
    waiting: [usize; 3],
    /// Whether a start may be waiting, so that a device's stop must look for it.
    has_starts: bool,
}

impl Mailbox {
    pub(crate) fn push(&mut self, mail: Mail) {
        let quota = mail.quota();
        let waiting = self.waiting[quota as usize];
        let refused = match (quota, mail) {
            (_, mail) if self.closed => return mail.refuse(shut_down()),
            (Quota::Halts, Mail::Request(request, _, responder)) if waiting >= HALT_CAPACITY => {
                self.overtake(|_| true);
                self.urgent.stop = Some(request.caller);
                return responder.send(Ok(None));
            }
            (Quota::Requests, mail) if waiting >= CAPACITY => {
                self.stats.refused_requests += 1;
                mail
            }
            (Quota::Posts, mail) if waiting >= CAPACITY => {
                self.stats.refused_posts += 1;
                mail
            }
            (_, mail) => return self.enqueue(mail),
        };
        let message = format!("{CAPACITY} requests are waiting already; try again");
        refused.refuse(Refusal::new(code::OVERLOADED, message));
    }

    fn enqueue(&mut self, mail: Mail) {
        self.waiting[mail.quota() as usize] += 1;
        self.has_starts |= matches!(mail, Mail::Request(_, Class::Moves, _));
        self.queue.push_back(mail);
    }

    pub(crate) fn pop(&mut self) -> Option<Mail> {
        let mail = self.queue.pop_front()?;
        self.waiting[mail.quota() as usize] -= 1;
        Some(mail)
    }

    /// Refuses what waits and what comes later.
    pub(crate) fn close(&mut self, ending: Option<Ending>) {
        *self = Mailbox {
            closed: true,
            ending,
            stats: self.stats,
            ..Mailbox::default()
        };
    }

    pub(crate) fn depth(&self) -> usize {
        self.queue.len()
    }

    /// Refuses the waiting requests that could set something moving, of those that `chosen` picks.
    pub(crate) fn overtake(&mut self, chosen: impl Fn(&Body) -> bool) {
        if !std::mem::take(&mut self.has_starts) {
            return;
        }
        self.waiting = [0; 3];
        for mail in std::mem::take(&mut self.queue) {
            match &mail {
                Mail::Request(request, Class::Moves, _) if chosen(&request.body) => {
                    mail.refuse(overtaken())
                }
                _ => self.enqueue(mail),
            }
        }
    }
}
