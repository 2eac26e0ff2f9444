//! `uniflow sweep`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use uniflow_bench::{Mode, Sweep};
use uniflow_control::Registry;

use super::bench::{Progress, Reports, Target, cannot_write, settings};
use crate::exit::{Exit, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Only the cases with this in their title, such as a fault, a device or a step
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Only this many cases, picked at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// How many cases run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The folder for the scenarios that replay the failures
    #[arg(long, value_name = "FOLDER", default_value = "sweep-failures")]
    out: PathBuf,
    #[command(flatten)]
    reports: Reports,
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let (subject, sweep) = args.target.load(registry)?;
    let sweep = Sweep {
        only: args.only,
        sample: args.sample.map(usize::from),
        threads: args.threads.map_or(sweep.threads, usize::from),
        ..sweep
    };
    let progress = Progress::new(Duration::from_secs(10));
    let report = sweep.run(&subject, &settings(Mode::Virtual)?, |done, failed, all| {
        progress.show(|| format!("{done} of {all} cases, {failed} failed"));
    });
    progress.end();
    if report.planned == 0 {
        let example = "stall on x at x.move_to.arrive in the cycle";
        return Err(Exit::bad_input(format!(
            "no case has that in its title; titles are like `{example}`"
        )));
    }
    print(&report)?;
    args.reports.write(&report.trials())?;
    let replays = report
        .write_replays(&args.out)
        .map_err(cannot_write(&args.out))?;
    if let Some(first) = replays.first() {
        print(format_args!(
            "replay one with: uniflow hil {}",
            first.display()
        ))?;
    }
    report.passed().then_some(()).ok_or(Exit::FAILED)
}
