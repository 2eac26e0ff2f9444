//! Times uniflow beside its peers and the machine's floors, and prints tables in Markdown.
//! `docs/performance.md` has the method.

mod cells;
mod demo;
mod device;
mod floors;
mod modbus;
mod moves;
mod process;
mod pump;
mod report;
mod ros;
mod rtu;
mod scale;
mod store;
mod wide;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use report::Report;

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Args {
    /// What to time. Default: everything
    groups: Vec<Group>,
    /// Exit with 1 if a median misses its target
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    peers: pump::Peers,
    /// Plays a floor, in a process of its own.
    #[arg(long, hide = true, num_args = 1..)]
    floor: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Moves,
    Demo,
    Pump,
    Modbus,
    Rtu,
    Ros,
    Rest,
    Scale,
    Store,
    Wide,
    Realtime,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if let Some((floor, arguments)) = args.floor.split_first() {
        floors::play(floor, arguments);
    }
    let mut report = Report::begin();
    let wanted = |group: &&Group| args.groups.is_empty() || args.groups.contains(group);
    for group in Group::value_variants().iter().filter(wanted) {
        let report = &mut report;
        // A pump changes its thread's timer slack, which later processes would inherit.
        let time = || match group {
            Group::Moves => moves::between(report),
            Group::Demo => {
                demo::part_to_part(report);
                demo::virtual_time(report);
            }
            Group::Pump => {
                pump::transitions(report, &args.peers);
                pump::wakes(report);
                pump::timeouts(report);
            }
            Group::Modbus => {
                modbus::reads(report);
                modbus::reactions(report);
            }
            Group::Rtu => {
                rtu::scans(report);
                rtu::stops(report);
            }
            Group::Ros => {
                ros::requests(report);
                ros::states(report);
            }
            Group::Rest => scale::at_rest(report),
            Group::Scale => scale::many_devices(report),
            Group::Store => {
                store::commits(report);
                store::a_long_list(report);
                store::a_year_of_records(report);
            }
            Group::Wide => {
                wide::commands_and_pages(report);
                wide::sweep(report);
            }
            Group::Realtime => modbus::under_load(report),
        };
        std::thread::scope(|scope| _ = scope.spawn(time));
    }
    let all_met = report.end();
    ExitCode::from(u8::from(args.check && !all_met))
}
