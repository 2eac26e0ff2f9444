use std::time::Duration;

use uniflow_bench::{Settings, Soak, Sweep, SweepReport};

use crate::{ACTUATORS, CONVEYOR, Folder, SMALL, edited, shipped};

pub fn sweep(folder: &Folder, only: &[&str], sample: Option<usize>) -> SweepReport {
    let sweep = Sweep {
        only: only.iter().map(|words| words.to_string()).collect(),
        sample,
        // A sample may lose GRBL's answer to homing, which is given up after two minutes.
        patience: Duration::from_secs(if sample.is_some() { 300 } else { 10 }),
        ..Sweep::default()
    };
    sweep.run(&folder.subject(), &Settings::default(), |_, _, _| {})
}

const DEMO: &str = "pick_and_place";

#[test]
fn a_cell_with_every_kind_of_actuator_passes_a_sample_of_its_cases() {
    let report = sweep(&Folder::new(ACTUATORS), &[], Some(60));
    assert!(report.passed() && report.cases == 60, "{report}");
}

#[test]
fn a_cell_with_every_kind_of_block_passes_a_sample_of_its_cases() {
    let cell = std::fs::read_to_string(crate::repo("cell/bench/tests/bench/blocks.yaml")).unwrap();
    let report = sweep(&Folder::new(&cell), &[], Some(60));
    assert!(report.passed() && report.cases == 60, "{report}");
}

#[test]
fn a_sample_of_each_shipped_cells_cases_passes() {
    for cell in [DEMO, "press", "filling", "rotary_table"] {
        let report = sweep(&Folder::new(&shipped(cell)), &[], Some(25));
        assert!(report.passed() && report.cases == 25, "{cell}: {report}");
    }
}

#[test]
fn the_shipped_cells_recover_from_a_jammed_cylinder() {
    for (cell, jam) in [("press", "stall on lift"), ("filling", "stall on feeder")] {
        let report = sweep(
            &Folder::new(&shipped(cell)),
            &[jam, "extend.pressurise in"],
            None,
        );
        assert!(report.passed(), "{cell}: {report}");
    }
}

#[test]
fn a_cell_that_fails_with_no_fault_is_the_one_finding() {
    let report = sweep(
        &Folder::new(&edited(SMALL, "after: 300ms", "after: 3s")),
        &[],
        None,
    );
    assert_eq!(
        (report.findings.len(), &*report.findings[0].title),
        (1, "no fault at all")
    );
}

#[test]
fn replays_replace_those_of_an_earlier_sweep_and_nothing_else() {
    let folder = Folder::new(&edited(SMALL, "after: 300ms", "after: 3s"));
    let (out, own) = (folder.0.path(), folder.0.path().join("case-mine.yaml"));
    std::fs::write(&own, "mine").unwrap();
    let replays = sweep(&folder, &[], None).write_replays(out).unwrap();
    SweepReport::default().write_replays(out).unwrap();
    assert!(own.exists() && !replays[0].exists());
}

#[test]
fn a_soak_is_the_same_for_one_seed_and_stops_at_what_it_finds() {
    let soak = |cell: &str, seed| {
        let sweep = Sweep {
            seed,
            ..Sweep::default()
        };
        let soak = Soak {
            cycles: Some(40),
            time: None,
            between: 0,
            sweep,
        };
        soak.run(&Folder::new(cell).subject(), &Settings::default(), |_| {})
    };
    let [first, again, other] = [1, 1, 2].map(|seed| soak(SMALL, seed));
    assert!(first.failure.is_none() && first.faults.len() > 8, "{first}");
    assert_eq!(
        (&first.faults, first.simulated),
        (&again.faults, again.simulated)
    );
    assert_ne!(first.faults, other.faults);
    // After a fault of the axis, this setup cannot make the cell ready again.
    let careless = soak(&edited(SMALL, "{ run: x.reset }, ", ""), 1);
    assert_eq!(careless.failure.unwrap().expected, "the cell can be reset");
}

#[test]
fn a_hold_during_a_weighing_is_no_fault_though_it_stops_the_pump() {
    let report = sweep(
        &Folder::new(&shipped("filling")),
        &["hold at scale.weigh"],
        None,
    );
    assert!(report.passed() && report.cases > 1, "{report}");
}

#[test]
fn a_conveyor_passes_a_sample_of_its_cases_on_each_drive() {
    for profile in ["delta_ms300", "abb_acs580"] {
        let cell = edited(CONVEYOR, "delta_ms300", profile);
        let report = sweep(&Folder::new(&cell), &[], Some(60));
        assert!(report.passed() && report.cases == 60, "{profile}: {report}");
    }
}

#[test]
fn a_motor_is_struck_while_it_runs_on_after_its_task() {
    let only = ["stall on belt", "after job.cycle.arrive"];
    let report = sweep(&Folder::new(CONVEYOR), &only, None);
    assert!(report.passed() && report.cases == 1, "{report}");
}
