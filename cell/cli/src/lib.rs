//! The `uniflow` command as a library, so that a cell with drivers and flows of your own can be
//! checked, run and tested in the same way.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let registry = uniflow_cli::registry();
//!     // Add yours here, with `registry.driver::<C>()` and `registry.flow::<C>()`.
//!     uniflow_cli::main(registry)
//! }
//! ```

mod commands;
mod exit;
mod log;
mod session;

use std::process::ExitCode;

use clap::Parser;
pub use uniflow_app::registry;
use uniflow_control::Registry;

use commands::*;
use exit::Exit;

/// Checks and runs robot cells without ROS.
#[derive(Parser)]
#[command(name = "uniflow", version)]
#[command(after_help = "Exit codes: 0 done, 1 failed, 2 bad input.")]
enum Subcommand {
    /// Find the problems in cell files, without opening any link
    Check(check::Args),
    /// Run a cell, or the built-in demo on simulated devices
    Run(run::Args),
    /// Stop every device and set the safe states, when no controller runs
    Safe(safe::Args),
    /// Read every device once, and write nothing
    Probe(probe::Args),
    /// Check that each device's driver keeps its promises, against its simulator
    Conform(conform::Args),
    /// List a cell's flows, tasks and signals
    Describe(describe::Args),
    /// Draw a cell's sequences, for Mermaid or Graphviz
    Graph(graph::Args),
    /// Export a cell's records, as CSV or JSON Lines
    Records(records::Args),
    /// Run scenarios in virtual time, on the wire, or with some devices real
    Hil(hil::Args),
    /// Try every fault at every step of a cell's cycle, in virtual time
    Sweep(sweep::Args),
    /// Run a simulated cell for a long time under random faults
    Soak(soak::Args),
    /// Serve a cell's simulated devices to another process or controller
    Sim(sim::Args),
    /// Print the JSON Schema of a cell file, for editors
    Schema {
        /// Print that of a device profile instead
        #[arg(long)]
        profile: bool,
    },
}

/// Carries out the process's command line, with the drivers of `registry`.
///
/// Call it before starting any thread or opening any device: it takes charge of the process's
/// signals, and runs the program a second time as a real cell's [backstop](uniflow_app::backstop).
pub fn main(registry: Registry) -> ExitCode {
    let registry = &registry;
    uniflow_app::backstop(registry);
    let parsed = Subcommand::try_parse().inspect_err(reports::withdraw);
    let ended = match parsed.unwrap_or_else(|error| error.exit()) {
        Subcommand::Check(args) => check::run(args, registry),
        Subcommand::Run(args) => run::run(args, registry),
        Subcommand::Safe(args) => safe::run(args, registry),
        Subcommand::Probe(args) => probe::run(args, registry),
        Subcommand::Conform(args) => conform::run(args, registry),
        Subcommand::Describe(args) => describe::run(args, registry),
        Subcommand::Graph(args) => graph::run(args, registry),
        Subcommand::Records(args) => records::run(args, registry),
        Subcommand::Hil(args) => hil::run(args, registry),
        Subcommand::Sweep(args) => sweep::run(args, registry),
        Subcommand::Soak(args) => soak::run(args, registry),
        Subcommand::Sim(args) => sim::run(args, registry),
        Subcommand::Schema { profile: true } => {
            exit::print(format_args!("{:#}", uniflow_profile::schema()))
        }
        Subcommand::Schema { .. } => exit::print(format_args!("{:#}", registry.schema())),
    };
    ended.map_or_else(Exit::report, |()| ExitCode::SUCCESS)
}
