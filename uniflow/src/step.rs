//! What a step can answer.

use crate::clock::{NEVER, Nanos, nanos};
use crate::names::Label;
use crate::task::Entrant;
use crate::{Cx, Failure, Flow, Outcome, Run, StepName, Task, code, reason};
use std::any::type_name;
use std::time::Duration;

/// A step of task `T`: usually a method, `fn(&mut self, &mut Cx<Flow>) -> Step<Self>`.
pub trait StepFn<T: Task>: FnMut(&mut T, &mut Cx<T::Flow>) -> Step<T> + 'static {}

impl<T: Task, S: FnMut(&mut T, &mut Cx<T::Flow>) -> Step<T> + 'static> StepFn<T> for S {}

/// A step's answer: wait, go to another step of task `T`, or end. It is made by [`next`],
/// [`wait`], [`stay`], [`done`], [`fail`] and their relatives.
#[must_use = "a step's answer does nothing unless it is returned"]
pub struct Step<T: Task> {
    pub(crate) intent: Intent<T>,
    pub(crate) timeout: Nanos,
    /// Where a timeout leads. With none, the run fails.
    pub(crate) on_timeout: Option<Target<T>>,
}

pub(crate) enum Intent<T: Task> {
    Next(Target<T>),
    Wait {
        polled: bool,
    },
    Until(Until<T>),
    Done,
    /// The answer of a task that has no cleanup of its own.
    NoCleanup,
    Fail(Box<Failure>),
    Switch(Successor<T::Flow>),
}

type Successor<F> = Box<dyn FnOnce(&Flow<F>) -> Entrant>;
type Condition<T> =
    Box<dyn FnMut(&mut T, &mut Cx<<T as Task>::Flow>) -> Result<bool, Box<Failure>>>;

/// A step to go to. A function item has no size, so boxing it allocates nothing.
pub(crate) struct Target<T: Task> {
    pub body: Box<dyn StepFn<T>>,
    pub label: Label,
}

impl<T: Task> Target<T> {
    #[inline]
    pub fn new<S: StepFn<T>>(step: S) -> Self {
        Self::called::<S>(step)
    }

    /// A step that bears the name of function `S`.
    #[inline]
    pub fn called<S>(step: impl StepFn<T>) -> Self {
        Self {
            body: Box::new(step),
            label: Label::Path(type_name::<S>()),
        }
    }

    fn with<A: Clone + 'static, S>(mut step: S, argument: A) -> Self
    where
        S: FnMut(&mut T, &mut Cx<T::Flow>, A) -> Step<T> + 'static,
    {
        Self::called::<S>(move |task, cx| step(task, cx, argument.clone()))
    }
}

/// A wait during which only the condition runs, not the body that asked for it.
pub(crate) struct Until<T: Task> {
    pub condition: Condition<T>,
    pub then: Target<T>,
    pub settle: Nanos,
    pub polled: bool,
}

impl<T: Task> Step<T> {
    #[inline]
    pub(crate) fn new(intent: Intent<T>) -> Self {
        Self {
            intent,
            timeout: NEVER,
            on_timeout: None,
        }
    }

    pub(crate) fn until(
        polled: bool,
        condition: impl FnMut(&mut T, &mut Cx<T::Flow>) -> Result<bool, Box<Failure>> + 'static,
        then: Target<T>,
    ) -> Self {
        Self::new(Intent::Until(Until {
            condition: Box::new(condition),
            then,
            settle: 0,
            polled,
        }))
    }

    /// Goes to `step` if this one is still waiting `limit` after it was entered.
    ///
    /// The body runs first, so its own result beats the deadline. Zero fires at once, and
    /// `Duration::MAX` never does. Time spent held does not count.
    #[inline]
    pub fn timeout(self, limit: Duration, step: impl StepFn<T>) -> Self {
        Self {
            timeout: nanos(limit),
            on_timeout: Some(Target::new(step)),
            ..self
        }
    }

    /// As [`timeout`](Self::timeout), for a step that takes an argument.
    pub fn timeout_with<A: Clone + 'static>(
        self,
        limit: Duration,
        step: impl FnMut(&mut T, &mut Cx<T::Flow>, A) -> Step<T> + 'static,
        argument: A,
    ) -> Self {
        Self {
            timeout: nanos(limit),
            on_timeout: Some(Target::with(step, argument)),
            ..self
        }
    }

    /// As [`timeout`](Self::timeout), but fails the run with [`code::TIMEOUT`].
    pub fn fail_after(self, limit: Duration) -> Self {
        Self {
            timeout: nanos(limit),
            on_timeout: None,
            ..self
        }
    }

    /// Makes the condition of [`wait_until`] or [`stay_until`] hold for `time` without a break.
    /// Settling just as the timeout expires counts as success.
    ///
    /// # Panics
    /// On an answer that has no condition, which fails the run rather than skip the settling.
    #[track_caller]
    pub fn settle(mut self, time: Duration) -> Self {
        match &mut self.intent {
            Intent::Until(until) => until.settle = nanos(time),
            _ => panic!("only wait_until and stay_until can settle"),
        }
        self
    }

    /// Names the step that was mentioned last, in place of its function's name.
    ///
    /// In `wait_until(c, a).named(x).timeout(t, b).named(y)`, `a` is called `x` and `b` is `y`.
    #[inline]
    pub fn named(mut self, name: impl Into<StepName>) -> Self {
        if let (Some(target), _)
        | (_, Intent::Next(target) | Intent::Until(Until { then: target, .. })) =
            (&mut self.on_timeout, &mut self.intent)
        {
            target.label = name.into().0;
        }
        self
    }
}

/// Goes to `step` in the next round. Going to the same step again enters it anew.
#[inline]
pub fn next<T: Task>(step: impl StepFn<T>) -> Step<T> {
    Step::new(Intent::Next(Target::new(step)))
}

/// As [`next`], for a step that takes an argument. It gets a clone each time it runs.
pub fn next_with<T: Task, A: Clone + 'static>(
    step: impl FnMut(&mut T, &mut Cx<T::Flow>, A) -> Step<T> + 'static,
    argument: A,
) -> Step<T> {
    Step::new(Intent::Next(Target::with(step, argument)))
}

/// Sleeps until a signal, timer, run or job that this step read changes, then runs it again.
#[inline]
pub fn wait<T: Task>() -> Step<T> {
    Step::new(Intent::Wait { polled: false })
}

/// Runs this step again in every round, and at least once per
/// [`stay_interval`](crate::Config::stay_interval). For state that is not in signals.
#[inline]
pub fn stay<T: Task>() -> Step<T> {
    Step::new(Intent::Wait { polled: true })
}

/// Goes to `then` once `condition` holds. The condition runs at once, and again whenever
/// something it read changes. The step's body does not run again, so it can give a command and
/// wait for the result.
pub fn wait_until<T: Task>(
    mut condition: impl FnMut(&mut T, &mut Cx<T::Flow>) -> bool + 'static,
    then: impl StepFn<T>,
) -> Step<T> {
    Step::until(
        false,
        move |task, cx| Ok(condition(task, cx)),
        Target::new(then),
    )
}

/// As [`wait_until`], but the condition is polled like [`stay`].
pub fn stay_until<T: Task>(
    mut condition: impl FnMut(&mut T, &mut Cx<T::Flow>) -> bool + 'static,
    then: impl StepFn<T>,
) -> Step<T> {
    Step::until(
        true,
        move |task, cx| Ok(condition(task, cx)),
        Target::new(then),
    )
}

/// Goes to `then` after `time` from now, not counting time spent held. The step's body does not
/// run again.
pub fn sleep<T: Task>(time: Duration, then: impl StepFn<T>) -> Step<T> {
    let mut due = None;
    wait_until(
        move |_, cx| cx.passed(*due.get_or_insert_with(|| cx.elapsed().saturating_add(time))),
        then,
    )
}

/// Goes to `then` once all `runs` are done. The first that is not fails this run too.
pub fn join_all<T: Task>(runs: impl IntoIterator<Item = Run>, then: impl StepFn<T>) -> Step<T> {
    let runs: Vec<Run> = runs.into_iter().collect();
    let all_done = move |_: &mut T, _: &mut Cx<T::Flow>| {
        runs.iter()
            .try_fold(true, |all, run| Ok(is_done(run)? && all))
    };
    Step::until(false, all_done, Target::new(then))
}

/// Waits for the first of `runs` to end, cancels the others and waits for their cleanup. Then it
/// goes to `then` if that first run was done, and otherwise fails.
pub fn join_any<T: Task>(runs: impl IntoIterator<Item = Run>, then: impl StepFn<T>) -> Step<T> {
    let runs: Vec<Run> = runs.into_iter().collect();
    if runs.is_empty() {
        return fail(code::INVALID, "there is no run to wait for");
    }
    let mut first = None;
    let decided = move |_: &mut T, cx: &mut Cx<T::Flow>| {
        first = first.or_else(|| runs.iter().position(|run| run.outcome().is_some()));
        let Some(first) = first else { return Ok(false) };
        runs.iter()
            .for_each(|run| run.cancel_from(cx, reason::OUTRUN));
        Ok(runs.iter().all(|run| run.outcome().is_some()) && is_done(&runs[first])?)
    };
    Step::until(false, decided, Target::new(then))
}

fn is_done(run: &Run) -> Result<bool, Box<Failure>> {
    match run.outcome() {
        None => Ok(false),
        Some(Outcome::Done) => Ok(true),
        Some(Outcome::Failed(failure)) => Err(Box::new(failure.clone())),
        Some(Outcome::Cancelled(reason)) => {
            let message = format!("run {} was cancelled: {reason}", run.id());
            Err(Box::new(Failure::new(code::CHILD_CANCELLED, message)))
        }
    }
}

/// Ends the task well.
#[inline]
pub fn done<T: Task>() -> Step<T> {
    Step::new(Intent::Done)
}

/// Fails the run, with a `code` for programs and a `message` for people.
pub fn fail<T: Task>(code: impl Into<String>, message: impl Into<String>) -> Step<T> {
    fail_with(Failure::new(code, message))
}

/// Fails the run with a refusal, a job's error, or a child's failure, which keeps its origin.
pub fn fail_with<T: Task>(failure: impl Into<Failure>) -> Step<T> {
    Step::new(Intent::Fail(Box::new(failure.into())))
}

/// Ends this task as done, cleanup included, and hands the run to another task of the same flow.
/// If the admission hook refuses that task, the run fails.
pub fn switch<T: Task>(task: impl Task<Flow = T::Flow>) -> Step<T> {
    Step::new(Intent::Switch(Box::new(|flow| Entrant::new(flow, task))))
}
