//! What a user waits for at the desk: commands, scrapes and pages.

use std::thread::sleep;
use std::time::Duration;

use crate::cells::{many_devices, many_sequences};
use crate::demo::DEMO;
use crate::process::{CellFile, Process, free_address, get};
use crate::report::Unit::Nanoseconds;
use crate::report::{Figure, Report, Sampler, Target, burst, in_turns, timed};

/// Times the same work on a large cell and on the demo, and gives the large cell's figure.
fn both<'a>(report: &mut Report, work: &str, sampler: impl Fn(usize) -> Sampler<'a>) -> Figure {
    let [demo, large] = in_turns(5, Nanoseconds, [sampler(0), sampler(1)]);
    report.ratio(
        &format!("{work}, large cell"),
        &large,
        ("the demo", &demo),
        Target::None,
    );
    large
}

pub fn commands_and_pages(report: &mut Report) {
    let addresses: Vec<_> = (1..=64).map(|n| format!("127.0.0.1:{n}")).collect();
    let large = many_devices(&addresses) + &many_sequences(1000);
    let files = [DEMO, &large].map(CellFile::new);
    for subcommand in ["check", "describe"] {
        both(report, &format!("`uniflow {subcommand}`"), |size| {
            let mut command = files[size].uniflow(subcommand);
            burst(3, move || timed(|| Process::start(&mut command).finish()))
        });
    }
    both(report, "`uniflow run --sim`, to its first state", |size| {
        let file = &files[size];
        burst(2, move || {
            let mut running = None;
            timed(|| get(&running.insert(simulated(file)).1, "/state.json"))
        })
    });
    let scrape = both(report, "A scrape in which every series is new", |size| {
        let file = &files[size];
        burst(2, move || {
            let (_running, http) = simulated(file);
            get(&http, "/healthz");
            timed(|| get(&http, "/metrics"))
        })
    });
    report.alone("… by itself", &scrape, Target::AtMost(40e6));
    let running = files.each_ref().map(simulated);
    for (work, paths) in [
        ("A scrape of a cell at rest", &["/metrics"][..]),
        (
            "The live page's first data",
            &["/", "/cell.json", "/state.json", "/timeline.json"],
        ),
        ("The live page's update", &["/state.json"]),
    ] {
        both(report, work, |size| {
            let http = &running[size].1;
            burst(3, move || {
                // Longer than the server keeps an answer for others.
                sleep(Duration::from_millis(110));
                timed(|| paths.iter().for_each(|path| drop(get(http, path))))
            })
        });
    }
}

pub fn sweep(report: &mut Report) {
    let file = CellFile::new(DEMO);
    let mut command = file.uniflow("sweep");
    command.args(["--sample", "200"]);
    let times = (0..3).map(|_| timed(|| Process::start(&mut command).finish()));
    let times = Figure::new(times.collect(), Nanoseconds);
    report.alone(
        "`uniflow sweep`, 200 cases of the demo",
        &times,
        Target::None,
    );
}

fn simulated(file: &CellFile) -> (Process, String) {
    let (mut command, http) = (file.uniflow("run"), free_address());
    let process = Process::start(command.args(["--sim", "--quiet", "--http", &http]));
    (process, http)
}
