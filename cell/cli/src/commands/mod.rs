//! One file for each subcommand: its arguments, and what it does.

mod bench;
pub(crate) mod check;
pub(crate) mod conform;
pub(crate) mod describe;
pub(crate) mod graph;
pub(crate) mod hil;
pub(crate) mod probe;
pub(crate) mod records;
pub(crate) mod reports;
pub(crate) mod run;
pub(crate) mod safe;
mod shell;
pub(crate) mod sim;
mod sim_copy;
pub(crate) mod soak;
pub(crate) mod sweep;
