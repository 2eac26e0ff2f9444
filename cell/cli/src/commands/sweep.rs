//! `uniflow sweep`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use uniflow_bench::{Finding, Mode, Results, Sweep};
use uniflow_control::Registry;
use uniflow_value::TimeSpan;

use super::bench::{Progress, Target, cannot_write, settings};
use super::reports::{Reporter, Reports};
use super::shell;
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
    /// With 2, also a second fault or command during the first one's hold, cleanup, stop and recovery
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    faults: u8,
    /// Then search this long for failures that take several faults, such as 10min
    #[arg(long = "for", value_name = "TIME")]
    explore: Option<TimeSpan>,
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
    let mut reporter = args
        .reports
        .begin(&args.target.files(), Results::of_sweep)?;
    let ended = sweep(args, registry, &mut reporter);
    reporter.end(ended)
}

fn sweep(args: Args, registry: &Registry, reporter: &mut Reporter) -> Result<(), Exit> {
    let (subject, sweep) = args.target.load(registry)?;
    let settings = settings(Mode::Virtual)?;
    reporter.results.add_cell(&subject);
    reporter.save()?;
    let sweep = Sweep {
        only: args.only,
        sample: args.sample.map(usize::from),
        second_fault: args.faults == 2,
        explore: args.explore.map(|time| time.0),
        threads: args.threads.map_or(sweep.threads, usize::from),
        ..sweep
    };
    let progress = Progress::new(Duration::from_secs(10));
    let report = sweep.run(&subject, &settings, |done, failed, all| {
        progress.show(|| format!("{done} of {all} cases, {failed} failed"));
    });
    progress.end();
    if report.planned == 0 {
        let example = "stall on x at x.move_to.arrive in the cycle";
        return Err(Exit::bad_input(format!(
            "no case has that in its title; titles are like `{example}`"
        )));
    }
    let replay = |finding: &Finding| shell::replay(&[], &args.out.join(finding.file_name()));
    reporter.results.add_sweep(&subject, &report, replay);
    reporter.conclude(&settings);
    print(&report)?;
    let replays = report
        .write_replays(&args.out)
        .map_err(cannot_write(&args.out))?;
    if let Some(first) = replays.first() {
        print(format_args!(
            "replay one with: {}",
            shell::replay(&[], first)
        ))?;
    }
    report.passed().then_some(()).ok_or(Exit::FAILED)
}
