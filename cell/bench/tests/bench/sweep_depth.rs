//! Where a sweep strikes, and how it goes on to a second fault and beyond.

use std::time::Duration;

use uniflow_bench::{Scenario, Settings, Sweep, SweepReport, Verdict};

use crate::{Folder, registry};

/// A fan runs in a hold. Nothing stops it when its air fails, which takes both to show.
const FAN: &str = r#"
buses: { plc: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 50ms } }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals: { air_ok: { discrete_input: 0 }, fan: { coil: 0, safe: false } }
sequences:
  job:
    tasks:
      work: { steps: [{ name: dwell, delay: 200ms }, { name: count, count: good }] }
      cool: { steps: [{ name: blow, set: { io.fan: true } }] }
cycle: job.work
supervisor: { states: { holding: job.cool } }
simulation:
  start: { io.air_ok: true }
  invariants: { runs_dry: { never: io.fan && !io.air_ok, for: 100ms } }
"#;

fn run(folder: &Folder, only: &str, sweep: Sweep) -> SweepReport {
    let sweep = Sweep {
        only: vec![only.into()],
        patience: Duration::from_secs(10),
        ..sweep
    };
    sweep.run(&folder.subject(), &Settings::default(), |_, _, _| {})
}

fn titles(report: &SweepReport) -> Vec<&str> {
    report.findings.iter().map(|it| &*it.title).collect()
}

/// Each finding's scenario fails just as its case did.
fn assert_replayed(folder: &Folder, report: &SweepReport) {
    let replays = report.write_replays(&folder.0.path().join("found"));
    for (replay, finding) in replays.unwrap().iter().zip(&report.findings) {
        let scenario = Scenario::load(replay, &registry()).unwrap();
        let Verdict::Failed(failure) = scenario.run(&Settings::default()).verdict else {
            panic!("{} passes", finding.title);
        };
        let found = &finding.failure;
        assert_eq!(
            (&failure.seen, failure.time, failure.line),
            (&found.seen, found.time, found.line)
        );
    }
}

#[test]
fn a_second_fault_finds_what_no_single_one_does() {
    let folder = Folder::new(FAN);
    let single = run(&folder, "", Sweep::default());
    assert!(single.passed(), "{single}");

    let sweep = Sweep {
        second_fault: true,
        ..Sweep::default()
    };
    let double = run(&folder, "hold at job.work.dwell in", sweep);
    let is_it =
        |title: &&str| title.contains("hold at") && title.contains(", then flipped on io.air_ok");
    let titles = titles(&double);
    assert!(!titles.is_empty() && titles.iter().all(is_it), "{double}");
    assert_replayed(&folder, &double);
}

#[test]
fn the_search_shrinks_a_failure_to_the_fault_that_matters_and_depends_only_on_its_seed() {
    // Now one fault is enough, and the search begins with cases that lack it.
    let cell = crate::edited(FAN, "io.fan && !io.air_ok", "\"!io.air_ok\"");
    let folder = Folder::new(&cell);
    let search = |threads| {
        let sweep = Sweep {
            explore: Some(Duration::ZERO),
            threads,
            ..Sweep::default()
        };
        run(&folder, "abort at", sweep)
    };
    let (report, again) = (search(1), search(2));
    let is_shrunk = |title: &&str| title.starts_with("flipped on") && !title.contains(", then");
    let found = titles(&report);
    assert!(!found.is_empty() && found.iter().all(is_shrunk), "{report}");
    assert_eq!(found, titles(&again));
    assert_replayed(&folder, &report);
}

#[test]
fn every_way_to_stop_or_pause_a_cell_has_cases() {
    let folder = Folder::new(crate::SMALL);
    for title in [
        "second stop at",
        "x.stop at",
        "freeze at",
        "long hold at",
        "suspend at",
        "hold_flow x at",
        "step job at",
        "long breakpoint at",
    ] {
        let sweep = Sweep {
            sample: Some(2),
            ..Sweep::default()
        };
        let report = run(&folder, title, sweep);
        assert!(report.passed(), "{title}: {report}");
    }
}

#[test]
fn a_case_that_fails_among_those_that_share_a_run_is_found_alone() {
    // Only a pause while it bakes leaves the heater on for too long.
    let cell = crate::edited(
        FAN,
        "{ name: count,",
        "{ name: open, set: { io.hot: true } }, { name: bake, delay: 900ms }, { name: shut, set: { io.hot: false } }, { name: count,",
    );
    let cell = crate::edited(
        &cell,
        "fan: { coil",
        "hot: { coil: 1, safe: false, on_hold: keep }, fan: { coil",
    );
    let cell = crate::edited(&cell, "io.fan && !io.air_ok, for: 100ms", "io.hot, for: 2s");
    let folder = Folder::new(&cell);
    let report = run(&folder, "suspend", Sweep::default());
    let steps = [
        "at job.work.bake",
        "450ms after job.work.bake",
        "at job.work.shut",
    ];
    let expected = ["", " #2"].map(|nth| steps.map(|it| format!("suspend {it}{nth} in the cycle")));
    let mut found = titles(&report);
    found.retain(|title| !title.contains("job.work.open"));
    assert_eq!(found, expected.concat(), "{report}");
    assert_replayed(&folder, &report);
}
