//! A task of a remote device: one request, or one goal.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value as Json;
use uniflow::prelude::*;
use uniflow::{Outcome, no_cleanup};
use uniflow_value::{Args, code};

use crate::flow::RemoteFlow;
use crate::outside::Slot;
use crate::{Answer, Endpoint, OnHold};

/// How long a cancelled goal is waited for. Longer than the node waits, so that its answer comes first.
pub(crate) const CANCEL_TIMEOUT: Duration = Duration::from_secs(6);

pub(crate) struct CallTask {
    task: usize,
    request: Json,
    /// The call that is under way.
    slot: Option<Arc<Mutex<Slot>>>,
    /// The device's [`changes`](crate::motion::Motion::changes) when that was sent.
    sent_at: u64,
    /// Whether a hold has cancelled that call.
    interrupted: bool,
}

impl Task for CallTask {
    type Flow = RemoteFlow;

    fn entry(&mut self, _: &mut Cx<RemoteFlow>) -> Step<Self> {
        next(Self::call)
    }

    fn on_hold(&mut self, cx: &mut Cx<RemoteFlow>) {
        if let Some(slot) = self
            .slot
            .as_ref()
            .filter(|_| on_hold(self.endpoint(cx.flow)) != OnHold::Finish)
            .filter(|_| cx.flow.device.settings().own_stop() != Some(self.task))
        {
            slot.lock().cancel();
            self.interrupted = true;
            cx.flow.doorbell.update(|()| ());
        }
    }

    /// A goal is cancelled and waited for. A request cannot be taken back once it has been sent.
    fn cleanup(&mut self, cx: &mut Cx<RemoteFlow>, outcome: &Outcome) -> Step<Self> {
        if !outcome.is_done() && cx.flow.device.settings().runs_on(self.task) {
            cx.flow.cell.end_running();
        }
        let Some(slot) = &self.slot else {
            return no_cleanup();
        };
        if cx.is_first_tick() {
            slot.lock().cancel();
            give_up(cx.flow, slot);
        }
        cx.flow.doorbell.get();
        if self.endpoint(cx.flow).service.is_some() || slot.lock().answer.is_some() {
            return done();
        }
        cx.describe(format!("{} to end its goal", self.endpoint(cx.flow).name()));
        wait()
    }

    fn cleanup_timeout(&self) -> Option<Duration> {
        Some(CANCEL_TIMEOUT)
    }
}

impl CallTask {
    pub(crate) fn new(task: usize, request: Json) -> CallTask {
        CallTask {
            task,
            request,
            slot: None,
            sent_at: 0,
            interrupted: false,
        }
    }

    fn endpoint<'a>(&self, flow: &'a RemoteFlow) -> &'a Endpoint {
        &flow.device.settings().tasks[self.task]
    }

    fn call(&mut self, cx: &mut Cx<RemoteFlow>) -> Step<Self> {
        let (flow, endpoint) = (&*cx.flow, self.endpoint(cx.flow));
        let failed = |code, why: &str| fail(code, format!("{}: {why}", endpoint.name()));
        let Some(host) = &flow.host else {
            return failed(
                code::DEVICE_DOWN,
                "it can be reached only from the ROS node",
            );
        };
        let slot = self.slot.get_or_insert_with(|| {
            let slot = host.call(&flow.device, self.task, self.request.clone());
            if flow.device.settings().sets_moving(self.task) {
                (flow.motion.borrow_mut()).started(&flow.cell, cx, &slot, endpoint);
                flow.doorbell.update(|()| ());
            }
            if flow.device.settings().runs_on(self.task) {
                flow.motion.borrow_mut().start = Some((self.task, self.request.clone()));
                flow.cell.leave_running(cx);
            }
            self.sent_at = flow.motion.borrow().changes();
            slot
        });
        flow.doorbell.get();
        let answer = (slot.lock().answer.clone()).filter(|(_, delay)| cx.passed(*delay));
        let Some((answer, _)) = answer else {
            cx.describe(format!("an answer from {}", endpoint.name()));
            return wait().fail_after(endpoint.timeout.0);
        };
        self.slot.take().inspect(|slot| give_up(flow, slot));
        match (answer, std::mem::take(&mut self.interrupted)) {
            (Answer::Reply(reply), _) => match results(endpoint, &reply) {
                Ok(results) => {
                    if flow.device.settings().own_stop() == Some(self.task) {
                        flow.motion.borrow_mut().stopped(self.sent_at);
                    }
                    if on_hold(endpoint) != OnHold::Finish {
                        flow.cell.set_results(cx, results);
                    } else if let Err(fault) = flow.cell.set_measured(cx, results) {
                        return fail(fault.code, fault.message);
                    }
                    done()
                }
                Err(why) => failed(code::DEVICE_FAULT, &why),
            },
            (Answer::Unconfirmed(why), _) => failed(code::STOP_UNCONFIRMED, &why),
            (Answer::Withdrawn, true) => next(Self::call),
            (Answer::Failed(_), true) if on_hold(endpoint) == OnHold::Restart => next(Self::call),
            (Answer::Failed(_), true) => failed(
                code::STOPPED,
                "a hold cancelled it; `on_hold: restart` would send it again",
            ),
            (Answer::Failed(why), false) => failed(code::DEVICE_FAULT, &why),
            (Answer::Withdrawn, false) => failed(code::DEVICE_DOWN, "it was never sent"),
        }
    }
}

fn give_up(flow: &RemoteFlow, slot: &Mutex<Slot>) {
    slot.lock().is_given_up = true;
    flow.doorbell.update(|()| ());
}

pub(crate) fn on_hold(endpoint: &Endpoint) -> OnHold {
    endpoint.on_hold.unwrap_or(if endpoint.moves {
        OnHold::Cancel
    } else {
        OnHold::Finish
    })
}

pub(crate) fn results(endpoint: &Endpoint, reply: &Json) -> Result<Args, String> {
    endpoint.verdict().check(reply)?;
    let results = endpoint.result_fields().map(|(name, field, ty)| {
        let value = field
            .read(reply, ty)
            .ok_or_else(|| format!("the field `{field}` of its answer is not {ty}"));
        Ok((name.to_owned(), value?))
    });
    results.collect()
}
