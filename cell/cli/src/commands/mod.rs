//! One file for each subcommand: its arguments, and what it does.

pub(crate) mod check;
pub(crate) mod describe;
pub(crate) mod graph;
pub(crate) mod probe;
pub(crate) mod run;
