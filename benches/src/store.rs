//! The store: a commit, and what a long list or a year of records adds to a wait.

use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use uniflow_app::{App, Settings};
use uniflow_store::{Batch, Record, Storage, Store};
use uniflow_value::Args;

use crate::cells;
use crate::process::{CellFile, Process};
use crate::report::Unit::Nanoseconds;
use crate::report::{Report, Target, burst, in_turns, timed};

const CELL: &str = "
variables: { serial: { initial: 0, retain: true }, codes: { initial: [''], retain: true } }
sequences:
  store:
    tasks:
      nothing: { steps: [{ delay: 0s }] }
      set: { steps: [{ set: { vars.serial: vars.serial + 1 } }] }
      record: { steps: [{ record: { serial: '${vars.serial}', verdict: pass }, count: good }] }
      add: { steps: [{ set: { 'vars.codes[size(vars.codes)]': SN-004012345000001 } }] }
cycle: store.nothing
";

fn open(file: &CellFile) -> App {
    let mut settings = Settings::default();
    settings.options.state = Some(file.folder().into());
    App::open(cells::plan(CELL), settings).unwrap()
}

pub fn commits(report: &mut Report) {
    let file = CellFile::new(CELL);
    let app = open(&file);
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

pub fn a_long_list(report: &mut Report) {
    let samplers = [9000, 100].map(|length| {
        let file = CellFile::new(CELL);
        let app = open(&file);
        let add = move || {
            let _kept = &file;
            cells::run(&app, "store", "add")
        };
        (0..length).for_each(|_| _ = add());
        burst(20, add)
    });
    let [long, short] = in_turns(8, Nanoseconds, samplers);
    let work = "Adding an item to a retained list of 9,000";
    report.ratio(work, &long, ("of 100", &short), Target::None);
}

/// A cell file whose state folder has `count` records, one every ten seconds up to now.
fn with_records(count: u32) -> CellFile {
    let (file, now) = (CellFile::new(CELL), SystemTime::now());
    let record = |age: u32| Record {
        time: now - Duration::from_secs(10) * age,
        kind: "record".into(),
        source: "store.record".into(),
        recipe: String::new(),
        cell_hash: "0123456789abcdef".into(),
        fields: Args::from_iter([("serial".into(), i64::from(count - age).into())]),
    };
    let mut store = Store::open(file.folder(), true).unwrap();
    for ages in Vec::from_iter((0..count).rev()).chunks(100_000) {
        let batch = Batch {
            records: ages.iter().copied().map(record).collect(),
            ..Batch::default()
        };
        store.commit(&batch).unwrap();
    }
    file
}

pub fn a_year_of_records(report: &mut Report) {
    let hour_ago = Timestamp::now() - Duration::from_secs(3600);
    let [year, day, empty] = [3_000_000, 8640, 0].map(with_records);
    let timing = |file: &CellFile, words: &str| {
        let (subcommand, options) = words.split_once(' ').unwrap();
        let mut command = file.uniflow(subcommand);
        command.args(options.split(' ')).arg("--state");
        command.arg(file.folder());
        burst(3, move || timed(|| Process::start(&mut command).finish()))
    };
    let once = "run --sim --quiet --cycles 1";
    let samplers = [&year, &empty].map(|file| timing(file, once));
    let [full, bare] = in_turns(10, Nanoseconds, samplers);
    let work = "`uniflow run` for one empty cycle, with 3 million records";
    report.ratio(work, &full, ("an empty store", &bare), Target::AtMost(1.2));

    let since = format!("records --sim --since {hour_ago}");
    let samplers = [&year, &day].map(|file| timing(file, &since));
    let [of_year, of_day] = in_turns(10, Nanoseconds, samplers);
    let work = "`uniflow records --since`, the last hour of a year";
    report.ratio(work, &of_year, ("of a day", &of_day), Target::AtMost(1.2));
}
