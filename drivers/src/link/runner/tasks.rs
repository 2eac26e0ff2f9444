//! A device's tasks: one at a time, under a deadline, with hold and resume.

use std::collections::VecDeque;
use std::time::Duration;

use uniflow_value::{Args, Fault, code};

use super::{DeviceRunner, guarded, poll, stopped};
use crate::driver::context::Lane;
use crate::driver::erased::Work;
use crate::{CommandId, Effect, OnHold, Report};

#[derive(Default)]
pub(super) struct Tasks {
    queue: VecDeque<Task>,
    running: Option<Running>,
    held: bool,
    /// When its last motion was seen to have ended, if no other has started since.
    done_since: Option<Duration>,
}

struct Task {
    id: CommandId,
    name: String,
    args: Args,
    effect: Effect,
    /// [`Report::Started`] has been sent, perhaps before a hold.
    started: bool,
}

struct Running {
    task: Task,
    work: Work<Args>,
    on_hold: OnHold,
    allowed: Duration,
    deadline: Duration,
    /// Since when the device has been told to pause.
    paused: Option<Duration>,
}

impl Tasks {
    /// Whether a hold is still waiting for the running task to end or pause.
    pub(super) fn is_active(&self) -> bool {
        self.held && self.running.as_ref().is_some_and(|r| r.paused.is_none())
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn is_moving(&self) -> bool {
        (self.running.as_ref()).is_some_and(|r| r.task.effect == Effect::Moves)
    }

    /// `Some(true)` if the device must now be paused, and `Some(false)` if resumed.
    pub(super) fn pause_change(&mut self, now: Duration) -> Option<bool> {
        let running = self.running.as_mut()?;
        match (running.on_hold, self.held, running.paused) {
            (OnHold::Pause, true, None) => running.paused = Some(now),
            (OnHold::Pause, false, Some(since)) => {
                running.deadline = running.deadline.saturating_add(now - since);
                running.paused = None;
            }
            _ => return None,
        }
        Some(self.held)
    }
}

impl DeviceRunner {
    pub(super) fn queue_task(&mut self, id: CommandId, name: String, args: Args) {
        let mut specs = self.description.tasks.iter();
        let Some(effect) = specs.find(|t| t.signature.name == name).map(|t| t.effect) else {
            let fault = Fault::new(code::UNKNOWN_TASK, format!("it has no task {name:?}"));
            return self.finish(id, Err(fault));
        };
        if let Some(fault) = self.down() {
            return self.finish(id, Err(fault));
        }
        if effect == Effect::Stops {
            self.end_tasks(&stopped(&format!("`{name}` overtook it")));
        }
        self.tasks.queue.push_back(Task {
            id,
            name,
            args,
            effect,
            started: false,
        });
    }

    pub(super) fn hold(&mut self, id: CommandId) {
        self.stops.await_rest(id);
        let tasks = &mut self.tasks;
        tasks.held = tasks.running.is_some() || !tasks.queue.is_empty();
        if let Some(running) = tasks.running.take_if(|r| r.on_hold == OnHold::Restart) {
            tasks.queue.push_front(running.task);
            self.demand_stop();
        }
    }

    pub(super) fn resume(&mut self) {
        self.tasks.held = false;
    }

    /// Fails the running task and all that wait.
    pub(super) fn end_tasks(&mut self, fault: &Fault) {
        self.end_running(Err(fault.clone()));
        while let Some(task) = self.tasks.queue.pop_front() {
            self.finish(task.id, Err(fault.clone()));
        }
        (self.tasks.held, self.tasks.done_since) = (false, None);
    }

    pub(super) fn end_running(&mut self, result: Result<Args, Fault>) {
        let Some(Running { task, paused, .. }) = self.tasks.running.take() else {
            return;
        };
        // A task that ends as its device is paused would leave the device paused.
        if (result.is_err() && task.effect == Effect::Moves) || paused.is_some() {
            self.demand_stop();
        }
        self.tasks.held &= !self.tasks.queue.is_empty();
        self.finish(task.id, result);
    }

    pub(super) fn step_tasks(&mut self, now: Duration) -> bool {
        let Some(running) = &mut self.tasks.running else {
            return self.start_task(now);
        };
        let mut result = poll(&self.context, Lane::Task, &mut running.work);
        let taken = self.context.0.started.take() || matches!(result, Some(Ok(_)));
        if taken && !running.task.started {
            running.task.started = true;
            self.reports.push(Report::Started(running.task.id));
            let done_since = self.tasks.done_since.take();
            if let Some((observer, since)) = self.mailbox.observer.as_ref().zip(done_since) {
                observer.stood(self.settings.id, now - since);
            }
        }
        if matches!(result, Some(Ok(_))) && running.task.effect == Effect::Moves {
            let seen = self.context.0.forecast.borrow_mut().ended_at.take();
            self.tasks.done_since = Some(seen.unwrap_or(now));
        }
        if result.is_none() && running.paused.is_none() {
            self.context.wake_at(running.deadline);
            if now >= running.deadline {
                let (name, allowed) = (&running.task.name, running.allowed);
                let message = format!("`{name}` did not finish within {allowed:.1?}");
                result = Some(Err(Fault::new(code::TIMEOUT, message)));
            }
        }
        result.map(|result| self.end_running(result)).is_some()
    }

    fn start_task(&mut self, now: Duration) -> bool {
        if self.tasks.queue.is_empty() || self.tasks.held || !self.is_up() {
            return false;
        }
        // A stop that keeps failing bars motion, but not the `reset` that may cure it.
        let obstacle = match self.stops.obstacle() {
            Some(None) => return false,
            obstacle => obstacle.flatten().or_else(|| self.unread()),
        };
        let Some(task) = self.tasks.queue.pop_front() else {
            return false;
        };
        let terms = match obstacle {
            Some(fault) if task.effect == Effect::Moves => Err(fault),
            _ => guarded(|| {
                let allowed = self.driver.deadline(&task.name, &task.args);
                (allowed, self.driver.on_hold(&task.name, task.effect))
            }),
        };
        match terms {
            Ok((allowed, on_hold)) => {
                self.shared().started.set(false);
                self.shared().forecast.borrow_mut().ended_at = None;
                let driver = self.driver.clone();
                self.tasks.running = Some(Running {
                    work: driver.task(task.name.clone(), task.args.clone()),
                    task,
                    on_hold,
                    allowed,
                    deadline: now.saturating_add(allowed),
                    paused: None,
                });
            }
            Err(fault) => self.finish(task.id, Err(fault)),
        }
        true
    }
}
