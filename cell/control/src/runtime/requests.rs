//! Serves the mailbox, at the start of each round.

use std::rc::Rc;

use uniflow::{Control, RunId};
use uniflow_value::{Args, Refusal, code};

use super::{Core, Origin};
use crate::api::mailbox::{Mail, Urgent};
use crate::api::{Answer, reply};
use crate::{Body, EventKind, Request, Started};

/// How many requests one round takes, so that a flood does not hold the steps up.
const PER_ROUND: usize = 64;

impl Core {
    pub(super) fn serve(self: &Rc<Self>, pump: &Control) {
        for served in 0.. {
            let mut mailbox = self.mailbox.lock();
            let urgent = std::mem::take(&mut mailbox.urgent);
            let request = if served < PER_ROUND {
                mailbox.pop()
            } else {
                None
            };
            let more = mailbox.depth() > 0;
            drop(mailbox);
            self.serve_urgent(pump, urgent);
            match request {
                Some(request) => self.serve_one(pump, request),
                None if more => return self.pump.wake(),
                None => break,
            }
        }
        if self.all_heard_from() {
            self.awaiting_ready
                .take()
                .into_iter()
                .for_each(|answer| answer.send(Ok(())));
        }
    }

    fn serve_urgent(
        self: &Rc<Self>,
        pump: &Control,
        Urgent {
            stop,
            abort,
            shut_down,
            enabled,
        }: Urgent,
    ) {
        if let Some((source, cause)) = abort {
            self.raise_once(&source, cause, String::new());
            self.abort(pump);
        }
        if stop.is_some() {
            self.stop(pump);
        }
        if let Some(enabled) = enabled {
            self.supervisor.set_enabled(enabled);
        }
        if shut_down {
            self.close(pump);
        }
    }

    fn serve_one(self: &Rc<Self>, pump: &Control, mail: Mail) {
        match mail {
            Mail::Request(request, _, responder) => {
                let is_stored =
                    matches!(&request.body, Body::Command(command) if command.is_stored());
                match self.carry_out(pump, request) {
                    Ok(_) if is_stored => self.answer_when_stored(responder),
                    result => responder.send(result),
                }
            }
            Mail::Get(signal, answer) => answer.send(Ok(self.signals[signal].get())),
            Mail::Outcome(run, answer) => self.runs.tell_end(run, answer),
            Mail::Snapshot(answer) if answer.is_wanted() => answer.send(Ok(self.snapshot(pump))),
            Mail::Snapshot(_) => {}
            Mail::Ready(answer) => {
                let mut awaiting = self.awaiting_ready.borrow_mut();
                awaiting.retain(Answer::is_wanted);
                awaiting.push(answer);
            }
        }
    }

    fn carry_out(
        self: &Rc<Self>,
        pump: &Control,
        Request { caller, body }: Request,
    ) -> Result<Option<Started>, Refusal> {
        match body {
            Body::Start { flow, task, args } => {
                return self.serve_start(pump, flow, task, &args).map(Some);
            }
            Body::Cancel { run } if self.runs.with(RunId(run), |_| ()).is_some() => {
                self.cancel(pump, RunId(run), code::CANCELLED)
            }
            Body::Cancel { run } => drop(self.runs.ended(run)?),
            Body::CancelFlow { flow } => {
                let flow = self.plan.flow(&flow)?;
                self.cancel_where(pump, code::CANCELLED, |live| {
                    live.flow == flow && live.effect != uniflow_drivers::Effect::Stops
                });
            }
            Body::Command(command) => self.command(pump, &command, caller.as_str())?,
            Body::Post { event, payload } => {
                let event = self.plan.event(&event)?;
                if !payload.values().all(uniflow_value::Value::is_finite) {
                    let message = "the payload holds a NaN or an infinity";
                    return Err(Refusal::new(code::BAD_ARGUMENT, message));
                }
                self.post(event, payload);
            }
        }
        Ok(None)
    }

    fn serve_start(
        self: &Rc<Self>,
        pump: &Control,
        flow: String,
        task: String,
        args: &Args,
    ) -> Result<Started, Refusal> {
        let start = || -> Result<_, Refusal> {
            let task = self.plan.task(&flow, &task)?;
            let args = self.bind(task, args)?;
            // Starting a jog again renews it.
            let running = pump.main_run(self.flows[task.flow].id());
            let renews = |run: &RunId| {
                pump.with_task(*run, |jog: &crate::tasks::Jog| jog.renew(pump, task, &args))
                    == Some(true)
            };
            match running
                .filter(renews)
                .filter(|run| pump.info(*run).is_some_and(|run| run.ending.is_none()))
            {
                Some(run) => Ok(run),
                None => Ok(self.start(pump, task, args, Origin::Outside)?.run.id()),
            }
        };
        match start() {
            Ok(RunId(run)) => {
                let (tell, ended) = reply();
                self.runs.tell_end(run, tell);
                Ok(Started { run, ended })
            }
            Err(refusal) => {
                self.emit(EventKind::Refused {
                    flow,
                    task,
                    refusal: refusal.clone(),
                });
                Err(refusal)
            }
        }
    }
}
