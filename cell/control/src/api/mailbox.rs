//! The queues between callers' threads and the pump.

use std::collections::VecDeque;
use std::sync::Arc;

use uniflow_value::{Args, Refusal, code};

use super::reply::shut_down;
use super::{Answer, Command, RunRecord, Snapshot, Started};

/// How many requests, and apart from them how many posted events, may wait for the pump.
pub(crate) const CAPACITY: usize = 1024;

pub(crate) enum Request {
    Start {
        flow: String,
        task: String,
        args: Args,
        /// Whether it is a `stop`, a `hold` or a `disable`, which no stop refuses.
        stops: bool,
        answer: Answer<Started>,
    },
    Cancel {
        run: u64,
        answer: Answer<()>,
    },
    CancelFlow {
        flow: String,
        answer: Answer<()>,
    },
    Command {
        command: Command,
        answer: Answer<()>,
    },
    Post {
        event: usize,
        payload: Args,
        answer: Answer<()>,
    },
    Outcome {
        run: u64,
        answer: Answer<Arc<RunRecord>>,
    },
    Get {
        signal: usize,
        answer: Answer<Option<uniflow_value::Value>>,
    },
    Snapshot(Answer<Snapshot>),
    Ready(Answer<()>),
}

impl Request {
    pub(crate) fn refuse(self, refusal: Refusal) {
        match self {
            Request::Start { answer, .. } => answer.send(Err(refusal)),
            Request::Outcome { answer, .. } => answer.send(Err(refusal)),
            Request::Get { answer, .. } => answer.send(Err(refusal)),
            Request::Snapshot(answer) => answer.send(Err(refusal)),
            Request::Cancel { answer, .. }
            | Request::CancelFlow { answer, .. }
            | Request::Command { answer, .. }
            | Request::Post { answer, .. }
            | Request::Ready(answer) => answer.send(Err(refusal)),
        }
    }

    fn can_move(&self) -> bool {
        match self {
            Request::Start { stops, .. } => !stops,
            Request::Command { command, .. } => command.can_move(),
            _ => false,
        }
    }
}

/// What overtakes the queue. Any number of callers share one.
#[derive(Default)]
pub(crate) struct Urgent {
    pub stop: bool,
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

#[derive(Default)]
pub(crate) struct Mailbox {
    pub urgent: Urgent,
    pub stats: QueueStats,
    pub closed: bool,
    /// Whether the devices had been made safe by the time it closed.
    pub in_good_order: bool,
    requests: VecDeque<Request>,
    /// How many of the requests are posted events, which have a quota of their own.
    posts: usize,
}

impl Mailbox {
    pub(crate) fn push(&mut self, request: Request) {
        let is_post = matches!(request, Request::Post { .. });
        let (waiting, refused) = match is_post {
            true => (self.posts, &mut self.stats.refused_posts),
            false => (
                self.requests.len() - self.posts,
                &mut self.stats.refused_requests,
            ),
        };
        if self.closed {
            request.refuse(shut_down());
        } else if waiting >= CAPACITY {
            *refused += 1;
            let message = format!("{CAPACITY} requests are waiting already; try again");
            request.refuse(Refusal::new(code::OVERLOADED, message));
        } else {
            self.posts += usize::from(is_post);
            self.requests.push_back(request);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Request> {
        let request = self.requests.pop_front()?;
        self.posts -= usize::from(matches!(request, Request::Post { .. }));
        Some(request)
    }

    /// Refuses what waits and what comes later.
    pub(crate) fn close(&mut self, in_good_order: bool) {
        *self = Mailbox {
            closed: true,
            in_good_order,
            stats: self.stats,
            ..Mailbox::default()
        };
    }

    pub(crate) fn depth(&self) -> usize {
        self.requests.len()
    }

    /// Refuses every waiting request that could set something moving.
    pub(crate) fn overtake(&mut self) {
        for request in std::mem::take(&mut self.requests) {
            if request.can_move() {
                request.refuse(Refusal::new(code::STOPPED, "a stop overtook this request"));
            } else {
                self.requests.push_back(request);
            }
        }
    }
}
