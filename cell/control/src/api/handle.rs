use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow_value::{Args, Fault, Refusal, Value, code};

use super::mailbox::{Mail, Mailbox, QueueStats, Responder, Urgent};
use super::reply::shut_down;
use super::{
    Answer, Body, Caller, Class, EventKind, Events, Reply, Request, RunRecord, Snapshot, Streams,
    reply,
};
use crate::{Command, PackMl, Plan};

/// A start that was accepted.
#[derive(Debug)]
pub struct Started {
    /// The run's id.
    pub run: u64,
    /// Answers when the run has ended and been cleaned up.
    pub ended: Reply<Arc<RunRecord>>,
}

/// Commands and watches a cell from any thread. No call blocks, and every request is answered once.
#[derive(Clone)]
pub struct CellHandle {
    pub(crate) plan: Arc<Plan>,
    pub(crate) mailbox: Arc<Mutex<Mailbox>>,
    pub(crate) streams: Arc<Mutex<Streams>>,
    pub(crate) pump: uniflow::Handle,
    pub(crate) caller: Caller,
}

impl CellHandle {
    /// The checked cell file that it runs.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Answers once every device has been heard from or found to be down.
    pub fn ready(&self) -> Reply<()> {
        self.ask(Mail::Ready)
    }

    /// A handle whose requests name `caller`, for the log and the records.
    pub fn called(&self, caller: impl Into<Caller>) -> CellHandle {
        CellHandle {
            caller: caller.into(),
            ..self.clone()
        }
    }

    /// Sends any request. A start is answered with its run, and all others with `None`.
    pub fn send(&self, request: Request) -> Reply<Option<Started>> {
        self.submit(request, Responder::Any)
    }

    /// Starts a task, or refuses with the cause. Nothing is queued behind a busy flow.
    pub fn start(&self, flow: &str, task: &str, args: Args) -> Reply<Started> {
        let (flow, task) = (flow.into(), task.into());
        self.submit(
            self.request(Body::Start { flow, task, args }),
            Responder::Run,
        )
    }

    /// Cancels a run with its children. Cancelling one that has ended is no error.
    pub fn cancel(&self, run: u64) -> Reply<()> {
        self.tell(Body::Cancel { run })
    }

    /// Cancels whatever a flow is running.
    pub fn cancel_flow(&self, flow: &str) -> Reply<()> {
        self.tell(Body::CancelFlow { flow: flow.into() })
    }

    /// Answers when a run has ended, at once if it has. The last 4,096 that were started from
    /// outside are remembered.
    pub fn outcome(&self, run: u64) -> Reply<Arc<RunRecord>> {
        self.ask(|answer| Mail::Outcome(run, answer))
    }

    /// Gives a command to the supervisor. Stop and abort overtake the queue.
    /// One that changes what the cell remembers is answered once that is on the disk.
    pub fn command(&self, command: impl Into<Command>) -> Reply<()> {
        self.tell(Body::Command(command.into()))
    }

    /// A controlled stop: stops every device and cancels every run, in any state. It overtakes the
    /// queue, and refuses every start that waits there, other than those that only stop a device.
    pub fn stop(&self) -> Result<(), Refusal> {
        self.overtake(|urgent| urgent.stop = Some(self.caller.clone()))
    }

    /// Aborts the cell, with an alarm that gives `source` and `cause`.
    pub fn abort(&self, source: &str, cause: Fault) -> Result<(), Refusal> {
        self.overtake(|urgent| {
            urgent.abort.get_or_insert((source.into(), cause));
        })
    }

    /// A cell that is not enabled refuses every start and every command that could move something,
    /// its own buttons' too. Disabling it also stops it.
    pub fn set_enabled(&self, enabled: bool) -> Result<(), Refusal> {
        self.overtake(|urgent| {
            if !enabled {
                urgent.stop = Some(self.caller.clone());
            }
            urgent.enabled = Some(enabled);
        })
    }

    /// Sets the clock of a cell that was started with [`Options::external_clock`](crate::Options).
    pub fn set_time(&self, stamp: Duration) {
        self.pump.set_time(stamp);
    }

    /// Posts an event to the steps that wait for it. A name that no step waits for is refused.
    pub fn post(&self, name: &str, payload: Args) -> Reply<()> {
        self.tell(Body::Post {
            event: name.into(),
            payload,
        })
    }

    /// The value of a signal such as `io.part`, or of a cell variable. `None` is stale.
    pub fn get(&self, name: &str) -> Reply<Option<Value>> {
        match self
            .plan
            .signal(name)
            .or_else(|| self.plan.signal(&format!("vars.{name}")))
        {
            Some(signal) => self.ask(|answer| Mail::Get(signal, answer)),
            None => {
                let hint = uniflow_value::suggest(
                    name,
                    self.plan.signals.iter().map(|signal| &*signal.name),
                );
                Reply::ready(Err(Refusal::new(
                    code::BAD_ARGUMENT,
                    format!("there is no signal or variable {name:?}; {hint}"),
                )))
            }
        }
    }

    /// Wakes the pump, so that steps that poll run now.
    pub fn wake(&self) {
        self.pump.wake();
    }

    /// The state of the whole cell. A stalled pump does not answer.
    pub fn snapshot(&self) -> Reply<Snapshot> {
        self.ask(Mail::Snapshot)
    }

    /// A stream of the events from now on that `wants` picks, holding at most `capacity`.
    /// They come about a millisecond late, so that their readers do not delay the devices,
    /// but always before the answer that their run has ended.
    pub fn subscribe(&self, capacity: usize, wants: fn(&EventKind) -> bool) -> Events {
        self.streams.lock().add(capacity, wants)
    }

    /// How long the pump has kept work waiting: zero while it sleeps, `None` once it is gone.
    pub fn busy_for(&self) -> Option<Duration> {
        (!self.mailbox.lock().closed).then(|| self.pump.stall_time())
    }

    /// Fails if the pump is gone, or has kept work waiting for longer than the cell's `watchdog`.
    pub fn health(&self) -> Result<(), Fault> {
        match self.busy_for().ok_or_else(shut_down)? {
            time if time > self.plan.watchdog => {
                let message = format!("the pump has been stalled for {time:.1?}");
                Err(Fault::new(code::PUMP_STALLED, message))
            }
            _ => Ok(()),
        }
    }

    /// The depth of the queues, and what did not fit.
    pub fn queues(&self) -> QueueStats {
        let dropped_events = self.streams.lock().dropped;
        let mailbox = self.mailbox.lock();
        QueueStats {
            depth: mailbox.depth(),
            dropped_events,
            ..mailbox.stats
        }
    }

    pub(crate) fn overtake(&self, ask: impl FnOnce(&mut Urgent)) -> Result<(), Refusal> {
        let mut mailbox = self.mailbox.lock();
        if mailbox.closed {
            return Err(shut_down());
        }
        mailbox.overtake(|_| true);
        ask(&mut mailbox.urgent);
        drop(mailbox);
        self.wake();
        Ok(())
    }

    fn request(&self, body: Body) -> Request {
        Request {
            caller: self.caller.clone(),
            body,
        }
    }

    fn tell(&self, body: Body) -> Reply<()> {
        self.submit(self.request(body), Responder::Plain)
    }

    fn submit<T>(&self, request: Request, responder: fn(Answer<T>) -> Responder) -> Reply<T> {
        let (answer, reply) = reply();
        let (class, responder) = (request.body.class(&self.plan), responder(answer));
        if class == Class::Overtakes {
            let taken = if request.body == Body::Command(PackMl::Abort.into()) {
                let message = format!("an abort was commanded by {}", request.caller);
                self.abort("cell", Fault::new(code::ABORTED, message))
            } else {
                self.called(request.caller).stop()
            };
            responder.send(taken.map(|()| None));
            return reply;
        }
        let mut mailbox = self.mailbox.lock();
        if let (
            Class::Halts,
            Body::Start {
                flow: stopped,
                task,
                ..
            },
        ) = (class, &request.body)
            && task != "hold"
        {
            mailbox.overtake(|body| matches!(body, Body::Start { flow, .. } if flow == stopped));
        }
        mailbox.push(Mail::Request(request, class, responder));
        drop(mailbox);
        self.wake();
        reply
    }

    fn ask<T>(&self, mail: impl FnOnce(Answer<T>) -> Mail) -> Reply<T> {
        let (answer, reply) = reply();
        self.mailbox.lock().push(mail(answer));
        self.wake();
        reply
    }
}
