//! Virtual time, and everything else that a user waits for.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use uniflow_app::{App, Settings};
use uniflow_control::{Options, Outcome};
use uniflow_sim::World;

use crate::cells::{self, many_devices, many_sequences};
use crate::process::{CellFile, Process, free_address, get};
use crate::report::Unit::{Nanoseconds, Other};
use crate::report::{Figure, Report, Sampler, Target, burst, in_turns, nanos, timed};
use crate::scale::DEMO;

pub fn virtual_time(report: &mut Report) {
    let mut cell = World::new(&cells::plan(DEMO)).start_virtual(Options::default());
    let mut speed = |task| {
        let began = cell.now();
        let time = timed(|| assert_eq!(cell.run(task, "").unwrap().outcome, Outcome::Done));
        nanos(cell.now() - began) / time
    };
    speed("line.setup");
    let speeds = (0..200).map(|_| speed("line.cycle")).collect::<Vec<_>>();
    // The median alone: the 99th percentile of a speed is its best case.
    let speed = Figure::new(speeds, Other("× real time")).at(0.5);
    report.alone("The demo in virtual time", &speed, Target::AtLeast(1000.0));
}

/// Times the same work on a large cell and on the demo.
fn both<'a>(report: &mut Report, work: &str, sampler: impl Fn(usize) -> Sampler<'a>) {
    let [demo, large] = in_turns(5, Nanoseconds, [sampler(0), sampler(1)]);
    report.ratio(
        &format!("{work}, large cell"),
        &large,
        ("the demo", &demo),
        Target::None,
    );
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
    both(report, "A scrape in which every series is new", |size| {
        let file = &files[size];
        burst(2, move || {
            let (_running, http) = simulated(file);
            get(&http, "/healthz");
            timed(|| get(&http, "/metrics"))
        })
    });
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

pub fn storing(report: &mut Report) {
    let text = "
variables: { serial: { initial: 0, retain: true } }
sequences:
  store:
    tasks:
      set: { steps: [{ set: { vars.serial: vars.serial + 1 } }] }
      record: { steps: [{ record: { serial: '${vars.serial}', verdict: pass }, count: good }] }
";
    let (file, mut settings) = (CellFile::new(text), Settings::default());
    settings.options.state = Some(file.folder().into());
    let app = App::open(cells::plan(text), settings).unwrap();
    let mut plain = std::fs::File::create(file.folder().join("plain")).unwrap();
    let mut append = || plain.write_all(&[0; 100]).and_then(|()| plain.sync_all());
    // The pause is long enough for the store to empty its log, which it then has to begin anew.
    for (when, count, pause) in [("in a row", 20, 0), ("after a pause", 2, 150)] {
        let pause = || sleep(Duration::from_millis(pause));
        let store = |task| {
            let app = &app;
            burst(count, move || {
                pause();
                cells::run(app, "store", task)
            })
        };
        let sync = burst(count, || {
            pause();
            timed(|| append().unwrap())
        });
        let [set, record, sync] = in_turns(8, Nanoseconds, [store("set"), store("record"), sync]);
        let sync = ("a write and an fsync", &sync);
        report.ratio(
            &format!("A retained write, {when}"),
            &set,
            sync,
            Target::None,
        );
        report.ratio(&format!("A record, {when}"), &record, sync, Target::None);
    }
}

fn simulated(file: &CellFile) -> (Process, String) {
    let (mut command, http) = (file.uniflow("run"), free_address());
    let process = Process::start(command.args(["--sim", "--quiet", "--http", &http]));
    (process, http)
}
