//! `uniflow soak`

use std::time::Duration;

use uniflow_bench::{Mode, Soak};
use uniflow_control::Registry;
use uniflow_value::TimeSpan;

use super::bench::{Progress, Target, settings};
use crate::exit::{Exit, print};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limit").args(["cycles", "time"]).required(true).multiple(true))]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Run in real time, against simulators on sockets and ptys
    #[arg(long)]
    wire: bool,
    /// End after this many cycles
    #[arg(long, value_name = "N")]
    cycles: Option<u64>,
    /// End after this much real time, such as 30min
    #[arg(long = "for", value_name = "TIME")]
    time: Option<TimeSpan>,
    /// The mean number of undisturbed cycles between two faults
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(..=1000))]
    between: u64,
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let (subject, sweep) = args.target.load(registry)?;
    let soak = Soak {
        cycles: args.cycles,
        time: args.time.map(|time| time.0),
        between: args.between,
        sweep,
    };
    let mode = if args.wire {
        Mode::Wire(Vec::new())
    } else {
        Mode::Virtual
    };
    let progress = Progress::new(Duration::from_secs(60));
    let report = soak.run(&subject, &settings(mode)?, |report| {
        let faults: u64 = report.faults.values().sum();
        progress.show(|| {
            format!(
                "{:.0?}: {} cycles, {faults} faults",
                report.took, report.cycles
            )
        });
    });
    progress.end();
    print(&report)?;
    report.passed().then_some(()).ok_or(Exit::FAILED)
}
