//! One pump thread runs many flows as chains of named, non-blocking steps.

mod clock;
mod config;
mod control;
mod cx;
mod doorbell;
mod event;
mod flow;
mod handle;
mod job;
mod latch;
mod names;
mod observe;
mod outcome;
mod pump;
mod record;
mod remote;
mod reply;
mod run;
mod signal;
mod step;
mod task;
mod timer;
mod track;

/// What `doorbell` is built from. Its model check swaps these for loom's.
mod sync {
    pub(crate) use std::sync::Mutex;
    pub(crate) use std::sync::atomic::AtomicBool;
    pub(crate) use std::thread;
}

pub use clock::{BadScale, ClockKind};
pub use config::Config;
pub use control::{
    Control, FlowStats, PumpStats, RunInfo, Start, StartKind, StartOptions, Visit, no_cleanup,
};
pub use cx::Cx;
pub use event::{Event, EventKind, RoundProfile};
pub use flow::Flow;
pub use handle::{Handle, PostError};
pub use job::{Executor, Inline, Job, JobError, JobFuture, JobResult, JobToken, Pool, join_jobs};
pub use latch::WaitError;
pub use names::{FlowId, Name, Place, StepId, StepName, TaskId};
#[cfg(feature = "tracing")]
pub use observe::Tracing;
pub use observe::{Console, Observer, Silent, Trace};
pub use outcome::{Failure, Outcome, Refusal, code, reason};
pub use pump::Pump;
pub use remote::{PumpThread, RemoteFlow, Status};
pub use reply::Reply;
pub use run::{Run, RunFuture, RunId};
pub use signal::Signal;
pub use step::{
    Step, StepFn, done, fail, fail_with, join_all, join_any, next, next_with, sleep, stay,
    stay_until, switch, wait, wait_until,
};
pub use task::Task;
pub use timer::Timer;
pub use track::{WaitsFor, untracked};

/// What nearly every flow needs: `use uniflow::prelude::*`.
pub mod prelude {
    pub use crate::{
        Cx, Flow, Job, Outcome, Pump, Run, Signal, Step, Task, Timer, done, fail, fail_with,
        join_all, join_any, join_jobs, next, next_with, sleep, stay, stay_until, switch, wait,
        wait_until,
    };
    pub use std::time::Duration;
}
