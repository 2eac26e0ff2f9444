//! Serves the mailbox, at the start of each round.

use std::rc::Rc;

use uniflow::{Control, RunId};
use uniflow_value::{Args, Refusal, code};

use super::{Core, Origin};
use crate::api::mailbox::{Request, Urgent};
use crate::api::{Answer, reply};
use crate::{EventKind, Started};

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
        if stop {
            self.stop(pump);
        }
        if let Some(enabled) = enabled {
            self.supervisor.set_enabled(enabled);
        }
        if shut_down {
            self.close(pump);
        }
    }

    fn serve_one(self: &Rc<Self>, pump: &Control, request: Request) {
        match request {
            Request::Start {
                flow,
                task,
                args,
                answer,
                ..
            } => self.serve_start(pump, flow, task, &args, answer),
            Request::Cancel { run, answer } => {
                let is_live = self.runs.with(RunId(run), |_| ()).is_some();
                if is_live {
                    self.cancel(pump, RunId(run), code::CANCELLED);
                }
                answer.send(if is_live {
                    Ok(())
                } else {
                    self.runs.ended(run).map(drop)
                });
            }
            Request::CancelFlow { flow, answer } => {
                answer.send(self.plan.flow(&flow).map(|flow| {
                    self.cancel_where(pump, code::CANCELLED, |live| {
                        live.flow == flow && live.effect != uniflow_drivers::Effect::Stops
                    });
                }))
            }
            Request::Command { command, answer } => {
                match self.command(pump, &command, "a client") {
                    Ok(()) if command.is_stored() => self.answer_when_stored(answer),
                    result => answer.send(result),
                }
            }
            Request::Get { signal, answer } => answer.send(Ok(self.signals[signal].get())),
            Request::Post {
                event,
                payload,
                answer,
            } => {
                self.post(event, payload);
                answer.send(Ok(()));
            }
            Request::Outcome { run, answer } => self.runs.tell_end(run, answer),
            Request::Snapshot(answer) if answer.is_wanted() => answer.send(Ok(self.snapshot(pump))),
            Request::Snapshot(_) => {}
            Request::Ready(answer) => {
                let mut awaiting = self.awaiting_ready.borrow_mut();
                awaiting.retain(Answer::is_wanted);
                awaiting.push(answer);
            }
        }
    }

    fn serve_start(
        self: &Rc<Self>,
        pump: &Control,
        flow: String,
        task: String,
        args: &Args,
        answer: Answer<Started>,
    ) {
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
                answer.send(Ok(Started { run, ended }));
            }
            Err(refusal) => {
                self.emit(EventKind::Refused {
                    flow,
                    task,
                    refusal: refusal.clone(),
                });
                answer.send(Err(refusal));
            }
        }
    }
}
