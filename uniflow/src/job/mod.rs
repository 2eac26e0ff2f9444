//! Blocking work, done off the pump thread.

mod board;
mod executor;
mod work;

pub(crate) use board::{Board, Slot};
pub use executor::{Executor, Inline, JobFuture, Pool};
pub(crate) use work::Ending;
pub use work::{JobResult, JobToken};

use crate::clock::nanos;
use crate::step::Target;
use crate::{Cx, Failure, Step, StepFn, Task, code, wait_until};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use work::{Value, Work};

/// Why a job gave no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// It returned an error, or panicked. The text includes the error's sources.
    #[error("{0}")]
    Failed(String),
    /// Its [deadline](Job::within) passed.
    #[error("it timed out")]
    TimedOut,
    /// It was never submitted: its flow has [too many](crate::Config::jobs_per_flow) unfinished.
    #[error("its flow has too many unfinished jobs")]
    Refused,
    /// It was abandoned, or its value has been taken.
    #[error("it was abandoned, or its value was taken")]
    Gone,
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        let code = match error {
            JobError::TimedOut => code::TIMEOUT,
            JobError::Refused => code::TOO_MANY_JOBS,
            JobError::Failed(_) | JobError::Gone => code::JOB_FAILED,
        };
        Self::new(code, error.to_string())
    }
}

/// Work submitted by [`Cx::job`] or [`Cx::job_future`], which any later step can read.
///
/// It belongs to its run, not to this handle: it goes on if the handle is dropped, and is
/// abandoned if the run ends first.
pub struct Job<V> {
    slot: Rc<Slot>,
    value: Value<V>,
}

impl<V: 'static> Job<V> {
    /// Gives the job a deadline, in real time from its submission. When that passes, the job is
    /// told to stop and reads as [`JobError::TimedOut`].
    #[must_use = "this is the handle to the job"]
    pub fn within(self, limit: Duration) -> Self {
        self.slot.set_deadline(nanos(limit));
        self
    }

    /// Whether it has yet to end. A step that asks and waits is woken when it does.
    pub fn is_pending(&self) -> bool {
        self.slot.result().is_none()
    }

    /// The result, or `None` while it is pending, in which case a step that waits is woken when
    /// it ends. A value can be taken once; after that it is [`JobError::Gone`].
    pub fn take(&self) -> Option<Result<V, JobError>> {
        Some(
            self.slot
                .result()?
                .and_then(|()| self.value.take().ok_or(JobError::Gone)),
        )
    }

    /// Waits for the job and goes to `step` with its value. If it gives none, the run fails.
    pub fn then<T: Task, S>(self, mut step: S) -> Step<T>
    where
        S: FnMut(&mut T, &mut Cx<T::Flow>, V) -> Step<T> + 'static,
        V: Clone,
    {
        let slot = self.slot.clone();
        let ended = move |_: &mut T, _: &mut Cx<T::Flow>| match slot.result() {
            Some(Err(error)) => {
                let message = format!("job {}: {error}", slot.label);
                Err(Box::new(Failure {
                    message,
                    ..error.into()
                }))
            }
            result => Ok(result.is_some()),
        };
        let mut value = None;
        let with_value = move |task: &mut T, cx: &mut Cx<T::Flow>| match value
            .get_or_insert_with(|| self.value.take().ok_or(JobError::Gone))
        {
            Ok(value) => step(task, cx, value.clone()),
            Err(error) => crate::fail_with(error.clone()),
        };
        Step::until(false, ended, Target::called::<S>(with_value))
    }
}

impl<V> fmt::Debug for Job<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.slot.label).finish()
    }
}

/// Goes to `then` once none of this run's jobs is pending, however they ended.
pub fn join_jobs<T: Task>(then: impl StepFn<T>) -> Step<T> {
    wait_until(|_, cx| !cx.any_job_pending(), then)
}

impl<F: 'static> Cx<'_, F> {
    /// Runs blocking `work` on the pump's [`Executor`]. It has to be `Send`, so it cannot reach
    /// flow state: give it what it needs, and read its value in a later step.
    ///
    /// ```
    /// # use uniflow::prelude::*;
    /// struct Measure;
    ///
    /// impl Task for Measure {
    ///     type Flow = u32;
    ///     fn entry(&mut self, cx: &mut Cx<u32>) -> Step<Self> {
    ///         let job = cx.job("parse", |_| Ok("42".parse()?));
    ///         job.within(Duration::from_secs(60)).then(Self::store)
    ///     }
    /// }
    ///
    /// impl Measure {
    ///     fn store(&mut self, cx: &mut Cx<u32>, reading: u32) -> Step<Self> {
    ///         *cx.flow = reading;
    ///         done()
    ///     }
    /// }
    ///
    /// let mut pump = Pump::new();
    /// let gauge = pump.add("gauge", 0);
    /// pump.start(&gauge, Measure)?;
    /// pump.run_until_idle();
    /// assert_eq!(*gauge.borrow(), 42);
    /// # Ok::<(), uniflow::Refusal>(())
    /// ```
    pub fn job<V: Send + 'static>(
        &self,
        label: impl Into<Arc<str>>,
        work: impl FnOnce(&JobToken) -> JobResult<V> + Send + 'static,
    ) -> Job<V> {
        self.submit(label.into(), |executor, job| {
            executor.execute(Box::new(|| job.run(work)))
        })
    }

    /// As [`job`](Self::job), for a future. One that is abandoned or times out is dropped.
    /// A future that needs a runtime, such as tokio, needs an [`Executor`] that spawns onto it.
    pub fn job_future<V: Send + 'static>(
        &self,
        label: impl Into<Arc<str>>,
        work: impl Future<Output = JobResult<V>> + Send + 'static,
    ) -> Job<V> {
        self.submit(label.into(), |executor, job| {
            executor.spawn(Box::pin(job.drive(work)))
        })
    }

    /// Whether any of this run's jobs has yet to end. A step that asks and waits is woken by an end.
    pub fn any_job_pending(&self) -> bool {
        self.run
            .jobs
            .borrow()
            .iter()
            .any(|slot| slot.result().is_none())
    }

    /// Abandons this run's pending jobs. One that has not started never will.
    pub fn clear_jobs(&self) {
        self.abandon_jobs(self.run);
    }

    fn submit<V>(&self, label: Arc<str>, hand_over: impl FnOnce(&dyn Executor, Work<V>)) -> Job<V> {
        let (slot, accepted) = self.open_job(self.run, label);
        let value = Value::new();
        if accepted {
            let work = Work::new(slot.id, slot.token.clone(), value.clone(), self.handle());
            crate::untracked(|| hand_over(&*self.executor, work));
        }
        Job { slot, value }
    }
}
