//! What the node, the command line, the monitor and the bench see of a running cell.

mod event;
mod handle;
pub(crate) mod mailbox;
mod reply;
mod request;
mod snapshot;
mod streams;

pub use event::{Event, EventKind, RunInfo, StepEnd};
pub use handle::{CellHandle, Started};
pub use mailbox::QueueStats;
pub use reply::Reply;
pub(crate) use reply::{Answer, reply, shut_down};
pub use request::{Body, Caller, Class, Request};
pub use snapshot::*;
pub use streams::Events;
pub(crate) use streams::Streams;
