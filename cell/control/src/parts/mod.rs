//! The parts of a running cell. Each owns its state, and knows only parts that are above it here:
//!
//! | Part | Keeps |
//! |---|---|
//! | [`Emitter`] | The cell's time, and those who hear its events. |
//! | [`Signals`] | Every value that a condition can read. |
//! | [`Alarms`], [`Posts`], [`Runs`] | What stands, what was posted, and what is running. |
//! | [`Memory`], [`Tracking`], [`Variables`], [`Questions`] | What is stored, which workpiece is where, and what the operator is asked. |
//! | [`Devices`], [`Zones`] | The links' commands and reports, and who may travel where. |
//! | [`Permits`] | The situation from which [`permit`](crate::permit) decides. |
//! | [`Outputs`] | What each output should be, and what it is. |
//!
//! None calls the [`Controller`](crate::controller::Controller), which puts them together.

mod alarms;
mod claims;
mod devices;
mod emitter;
mod ending;
mod expected;
mod memory;
mod motors;
mod outputs;
mod permits;
mod posts;
mod questions;
mod runs;
mod signals;
mod stations;
mod tracking;
mod variables;
mod zones;

pub(crate) use alarms::Alarms;
pub(crate) use claims::Claim;
pub(crate) use devices::{Devices, Progress, Rest, Ticket};
pub(crate) use emitter::Emitter;
pub(crate) use ending::{EndCause, descends, failure, unfinished};
pub use expected::Expected;
pub(crate) use memory::{Commit, Memory, StoreLink};
pub(crate) use motors::{Motors, RunUp};
pub(crate) use outputs::{Condition, Dose, Loss, Outputs, came_back, went_blind};
pub use outputs::{RunOn, Write};
pub(crate) use permits::{Permits, Standing};
pub(crate) use posts::{Inbox, Posts};
pub(crate) use questions::{Asked, Questions};
pub(crate) use runs::{Hold, Live, Owner, Results, Runs, dotted};
pub(crate) use signals::Signals;
pub(crate) use stations::{Headway, Station, Stations, Waiting};
pub(crate) use tracking::{Begun, Position, Tracking};
pub(crate) use variables::Variables;
pub(crate) use zones::{Path, Zones};
