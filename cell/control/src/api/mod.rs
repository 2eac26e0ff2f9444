//! What the node, the command line, the monitor and the bench see of a running cell.

mod command;
mod event;
mod handle;
pub(crate) mod mailbox;
mod packml;
mod reply;
mod snapshot;
mod streams;

pub(crate) use command::speed_param;
pub use command::{Command, command_signatures};
pub use event::{Event, EventKind, RunInfo, StepEnd};
pub use handle::{CellHandle, Started};
pub use mailbox::QueueStats;
pub use packml::{Mode, PackMl, State};
pub use reply::Reply;
pub(crate) use reply::{Answer, reply, shut_down};
pub use snapshot::*;
pub use streams::Events;
pub(crate) use streams::Streams;
