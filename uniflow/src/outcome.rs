//! How a run ends, and why a start is refused.

use crate::Place;
use std::fmt;

/// The codes of the failures and refusals that the pump itself gives.
pub mod code {
    /// The flow is running another task.
    pub const BUSY: &str = "busy";
    /// The pump is stopping, or the would-be parent is ending.
    pub const STOPPING: &str = "stopping";
    /// The start can never work: another pump's flow, nesting past 256 runs, and the like.
    pub const INVALID: &str = "invalid";
    /// The flow has as many unfinished jobs as it may.
    pub const TOO_MANY_JOBS: &str = "too_many_jobs";
    /// A wait with [`Step::fail_after`](crate::Step::fail_after) ran out.
    pub const TIMEOUT: &str = "timeout";
    /// A cleanup did not finish by its deadline.
    pub const CLEANUP_TIMEOUT: &str = "cleanup_timeout";
    /// A run that was being joined was cancelled.
    pub const CHILD_CANCELLED: &str = "child_cancelled";
    /// A job gave no value.
    pub const JOB_FAILED: &str = "job_failed";
    /// A step, a condition or a hook panicked.
    pub const PANIC: &str = "panic";
}

/// The reasons that the pump itself gives when it cancels a run.
pub mod reason {
    /// The parent finished, switched task or finished its cleanup first.
    pub const PARENT_DONE: &str = "parent done";
    /// The parent failed. A cancelled parent passes on its own reason instead.
    pub const PARENT_FAILED: &str = "parent failed";
    /// The pump was stopped or dropped.
    pub const PUMP_STOPPED: &str = "pump stopped";
    /// Another run of a [`join_any`](crate::join_any) ended first.
    pub const OUTRUN: &str = "another run ended first";
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A step answered [`done`](crate::done), and the cleanup finished too.
    Done,
    /// A step failed or panicked, or the run was ended with a failure from outside.
    Failed(Failure),
    /// The run was cancelled, for this reason.
    Cancelled(String),
}

impl Outcome {
    /// Whether this is [`Outcome::Done`].
    pub fn is_done(&self) -> bool {
        *self == Self::Done
    }

    /// The failure, if the run failed.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// `done`, `failed` or `cancelled`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed(_) => "failed",
            Self::Cancelled(_) => "cancelled",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())?;
        match self {
            Self::Done => Ok(()),
            Self::Failed(failure) => write!(f, ": {failure}"),
            Self::Cancelled(reason) => write!(f, ": {reason}"),
        }
    }
}

/// What went wrong, and where it first did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// A short word for programs to match on. The pump's own are in [`code`].
    pub code: String,
    /// The cause, for people.
    pub message: String,
    /// Filled in by the first run that fails with it, and kept when a parent passes it on.
    pub origin: Option<Place>,
}

impl Failure {
    /// A failure that has no origin yet.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            origin: None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.message, self.code)?;
        if let Some(origin) = &self.origin {
            write!(f, " at {origin}")?;
        }
        f.write_str(")")
    }
}

impl std::error::Error for Failure {}

/// Why a task or a job was not started. Nothing of it has run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Refusal {
    /// A short word for programs to match on. The pump's own are in [`code`].
    pub code: String,
    /// The cause, for people.
    pub message: String,
}

impl Refusal {
    /// A refusal with this code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code, refusal.message)
    }
}

/// Runs user code, and turns a panic into its message.
#[inline]
pub(crate) fn guarded<R>(code: impl FnOnce() -> R) -> Result<R, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).map_err(panic_message)
}

#[cold]
fn panic_message(payload: Box<dyn std::any::Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(other) => other
            .downcast_ref::<&str>()
            .unwrap_or(&"a panic without a message")
            .to_string(),
    }
}
