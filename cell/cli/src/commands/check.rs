//! `uniflow check`

use std::path::PathBuf;

use uniflow_control::Registry;
use uniflow_value::printable;

use crate::exit::{Exit, complain, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cell files
    #[arg(required = true, value_name = "CELL")]
    cells: Vec<PathBuf>,
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let mut verdict = Ok(());
    for path in args.cells {
        match registry.load(&path) {
            Ok(plan) => {
                let sequences = plan.flows.iter().filter(|flow| flow.is_sequence()).count();
                let signals = plan
                    .signals
                    .iter()
                    .filter(|signal| signal.flow.is_some())
                    .count();
                print(format_args!(
                    "{}: no problems ({}, {}, {})",
                    printable(&path.to_string_lossy()),
                    count(plan.flows.len() - sequences, "device"),
                    count(signals, "signal"),
                    count(sequences, "sequence"),
                ))?;
            }
            Err(report) => {
                complain(report);
                verdict = Err(Exit::BAD_INPUT);
            }
        }
    }
    verdict
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}
