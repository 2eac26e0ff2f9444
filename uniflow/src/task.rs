//! Tasks, and the wrapper that lets the pump run one without knowing its type.

use crate::clock::{Deadline, Nanos, duration};
use crate::names::Label;
use crate::record::Record;
use crate::step::{Intent, Target, Until};
use crate::{Control, Cx, Failure, Flow, Name, Outcome, Step, StepFn, code};
use std::any::{Any, type_name};
use std::rc::Rc;
use std::time::Duration;

/// One operation of a flow. The value holds the arguments and state of one run, and its methods
/// are the steps. See the [crate's front page](crate) for an example.
#[expect(unused_variables, reason = "implementors copy these parameter names")]
pub trait Task: Sized + 'static {
    /// The lasting state of the flows that this task can run on.
    type Flow: 'static;

    /// The first step.
    fn entry(&mut self, cx: &mut Cx<Self::Flow>) -> Step<Self>;

    /// Runs once, just before [`entry`](Self::entry) first does, even if `entry` then waits.
    fn on_enter(&mut self, cx: &mut Cx<Self::Flow>) {}

    /// The first step of the cleanup, which runs exactly once however the task ends: even if it
    /// was cancelled before `entry` ran, and only after all its children have ended.
    ///
    /// Like any step it may wait or go on to others, until one answers `done`. A cleanup that
    /// fails or runs out of time turns a run that was done into a failed one; otherwise the run
    /// keeps its first cause.
    fn cleanup(&mut self, cx: &mut Cx<Self::Flow>, outcome: &Outcome) -> Step<Self> {
        Step::new(Intent::NoCleanup)
    }

    /// Called when the run is held, unless `entry` has yet to run.
    fn on_hold(&mut self, cx: &mut Cx<Self::Flow>) {}

    /// Called when a run that got [`on_hold`](Self::on_hold) goes on, before its step runs again.
    fn on_resume(&mut self, cx: &mut Cx<Self::Flow>) {}

    /// Whether the condition that the step last gave to [`Cx::settled`] still holds. The pump asks
    /// whenever something that it read changes, so that no glitch between two turns is missed.
    fn still_holds(&mut self, cx: &mut Cx<Self::Flow>) -> bool {
        true
    }

    /// The task's name, if not that of its type.
    fn name(&self) -> Option<Name> {
        None
    }

    /// The first step's name, if not `entry`.
    fn entry_name(&self) -> Option<Name> {
        None
    }

    /// The name of the cleanup's first step, if not `cleanup`.
    fn cleanup_name(&self) -> Option<Name> {
        None
    }

    /// The time the cleanup gets, if not [`Config::cleanup_timeout`](crate::Config). This and the
    /// names are asked once, at the start.
    fn cleanup_timeout(&self) -> Option<Duration> {
        None
    }
}

/// A task that is about to be started.
pub(crate) struct Entrant {
    pub body: Box<dyn Body>,
    pub name: Label,
    pub entry: Label,
    pub cleanup: Label,
    pub cleanup_timeout: Option<Duration>,
    pub payload: Option<Rc<dyn Any>>,
}

impl Entrant {
    pub fn new<T: Task>(flow: &Flow<T::Flow>, task: T) -> Self {
        Self {
            name: task
                .name()
                .map_or(Label::Path(type_name::<T>()), Label::Name),
            entry: task.entry_name().map_or(Label::Text("entry"), Label::Name),
            cleanup: task
                .cleanup_name()
                .map_or(Label::Text("cleanup"), Label::Name),
            cleanup_timeout: task.cleanup_timeout(),
            payload: None,
            body: Box::new(Active {
                task,
                flow: flow.clone(),
                step: Box::new(enter),
                until: None,
            }),
        }
    }
}

fn enter<T: Task>(task: &mut T, cx: &mut Cx<T::Flow>) -> Step<T> {
    if !cx.run.entered.replace(true) {
        crate::untracked(|| task.on_enter(cx));
    }
    task.entry(cx)
}

/// A step's answer with its timeout and condition worked out, and its types gone. The next step's
/// name and the timeout are left in the record, since copying them along is a transition's main cost.
pub(crate) enum Verdict {
    Next,
    Wait,
    Stay,
    /// The step has answered with a condition, which is to be run right away.
    Condition,
    Done,
    NoCleanup,
    Fail(Box<Failure>),
    Switch(Box<Entrant>),
}

fn wait(run: &Record, polled: bool, timeout: Nanos) -> Verdict {
    run.timeout.set(timeout);
    if polled { Verdict::Stay } else { Verdict::Wait }
}

pub(crate) trait Body {
    /// Runs the current step, or its condition, once.
    fn step(&mut self, pump: &Control, run: &Rc<Record>) -> Verdict;
    /// Whether the condition that the step waits for holds.
    fn sample(&mut self, pump: &Control, run: &Rc<Record>) -> bool;
    fn hold_changed(&mut self, pump: &Control, run: &Rc<Record>, held: bool);
    fn begin_cleanup(&mut self, outcome: Outcome);
    fn task(&self) -> &dyn Any;
}

struct Active<T: Task> {
    task: T,
    flow: Flow<T::Flow>,
    step: Box<dyn StepFn<T>>,
    /// Takes the place of `step` once that has answered with a condition.
    until: Option<Waiting<T>>,
}

struct Waiting<T: Task> {
    until: Until<T>,
    timeout: Nanos,
    on_timeout: Option<Target<T>>,
}

impl<T: Task> Active<T> {
    #[inline(always)]
    fn go(&mut self, pump: &Control, run: &Record, target: Target<T>) -> Verdict {
        self.step = target.body;
        run.next_name.set(pump.resolve(target.label));
        Verdict::Next
    }

    fn time_out(
        &mut self,
        pump: &Control,
        run: &Record,
        limit: Nanos,
        target: Option<Target<T>>,
    ) -> Verdict {
        run.timed_out.set(true);
        if let Some(target) = target {
            return self.go(pump, run, target);
        }
        let mut message = format!("timed out after {:?}", duration(limit));
        if let Some(description) = &*run.description.borrow() {
            message = format!("{message}: {description}");
        }
        Verdict::Fail(Box::new(Failure::new(code::TIMEOUT, message)))
    }

    fn check(&mut self, mut waiting: Waiting<T>, pump: &Control, run: &Rc<Record>) -> Verdict {
        let Waiting { until, timeout, .. } = &mut waiting;
        let sample = (until.condition)(
            &mut self.task,
            &mut Cx::new(&self.flow, &mut self.flow.borrow_mut(), pump, run),
        );
        let now = pump.clock.now();
        match sample {
            Err(failure) => return Verdict::Fail(failure),
            Ok(false) => run.true_since.set(None),
            Ok(true) => {
                let since = run.true_since.get().unwrap_or(now);
                let settled = since.saturating_add(until.settle);
                if settled <= now {
                    return self.go(pump, run, waiting.until.then);
                }
                run.true_since.set(Some(since));
                pump.ask_wake(Deadline::logical(settled));
            }
        }
        let (polled, timeout) = (until.polled, *timeout);
        if run.elapsed(now) >= timeout {
            return self.time_out(pump, run, timeout, waiting.on_timeout);
        }
        self.until = Some(waiting);
        wait(run, polled, timeout)
    }
}

impl<T: Task> Body for Active<T> {
    fn step(&mut self, pump: &Control, run: &Rc<Record>) -> Verdict {
        if self.until.is_some()
            && let Some(waiting) = self.until.take()
        {
            return self.check(waiting, pump, run);
        }
        let answer = (self.step)(
            &mut self.task,
            &mut Cx::new(&self.flow, &mut self.flow.borrow_mut(), pump, run),
        );
        match answer.intent {
            Intent::Next(target) => self.go(pump, run, target),
            Intent::Wait { .. } if run.elapsed(pump.clock.now()) >= answer.timeout => {
                self.time_out(pump, run, answer.timeout, answer.on_timeout)
            }
            Intent::Wait { polled } => wait(run, polled, answer.timeout),
            Intent::Until(until) => {
                self.until = Some(Waiting {
                    until,
                    timeout: answer.timeout,
                    on_timeout: answer.on_timeout,
                });
                Verdict::Condition
            }
            Intent::Done => Verdict::Done,
            Intent::NoCleanup => Verdict::NoCleanup,
            Intent::Fail(failure) => Verdict::Fail(failure),
            Intent::Switch(successor) => Verdict::Switch(Box::new(successor(&self.flow))),
        }
    }

    fn sample(&mut self, pump: &Control, run: &Rc<Record>) -> bool {
        let mut state = self.flow.borrow_mut();
        let mut cx = Cx::new(&self.flow, &mut state, pump, run);
        match &mut self.until {
            Some(waiting) => (waiting.until.condition)(&mut self.task, &mut cx) == Ok(true),
            None => self.task.still_holds(&mut cx),
        }
    }

    fn hold_changed(&mut self, pump: &Control, run: &Rc<Record>, held: bool) {
        let hook = if held { T::on_hold } else { T::on_resume };
        hook(
            &mut self.task,
            &mut Cx::new(&self.flow, &mut self.flow.borrow_mut(), pump, run),
        );
    }

    fn begin_cleanup(&mut self, outcome: Outcome) {
        // Dropped last: should a destructor panic, the cleanup is already in place.
        let cleanup =
            Box::new(move |task: &mut T, cx: &mut Cx<T::Flow>| task.cleanup(cx, &outcome));
        let _old = (
            self.until.take(),
            std::mem::replace(&mut self.step, cleanup),
        );
    }

    fn task(&self) -> &dyn Any {
        &self.task
    }
}
