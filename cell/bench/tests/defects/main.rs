//! Planted defects, by which the sweep is measured.
//!
//! Each list `from_*.yaml` in this folder names sound cells and edits that spoil them. An edited
//! cell passes `check` and runs clean cycles, so only a fault shows what is wrong with it.
//! [`defect::Defect`] has the keys of an entry.
//!
//! The measurement runs a whole sweep for each defect, so it needs a release build:
//!
//! ```sh
//! cargo test --release -p uniflow-bench --test defects -- --ignored --nocapture
//! ```
//!
//! With `UNIFLOW_DEFECT=TEXT`, every test takes only the defects that have that text in their name.

mod cell;
mod defect;
mod stepper;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use uniflow_bench::{Finding, Sweep, Verdict};

use crate::cell::Cell;
use crate::defect::Defect;

/// An error says what is wrong with one defect.
type Checked<T = ()> = Result<T, String>;

#[test]
fn each_defect_runs_clean_cycles_and_is_shown_by_its_scenario() {
    check_each(|defect| {
        let (sound, edited) = (Cell::sound(defect)?, Cell::edited(defect)?);
        let clean = edited.run(&defect.prepared(&[serde_json::json!({ "cycles": 3 })]))?;
        if !clean.passed() {
            return Err(format!("the edited cell fails with no fault:\n{clean}"));
        }
        let steps = defect.prepared(&defect.shown_by);
        let trial = sound.run(&steps)?;
        if !trial.passed() {
            return Err(format!("`shown_by` fails on the sound cell:\n{trial}"));
        }
        match edited.run(&steps)?.verdict {
            Verdict::Failed(_) => Ok(()),
            _ => Err("`shown_by` does not fail on the edited cell".into()),
        }
    });
}

#[test]
fn each_defect_is_found_by_the_case_that_it_names() {
    check_each(|defect| {
        let Some(title) = &defect.found_by else {
            return Ok(());
        };
        let sweep = Sweep {
            only: title.split('…').map(String::from).collect(),
            threads: 1,
            ..defect.sweep()
        };
        let (sound, edited) = (Cell::sound(defect)?, Cell::edited(defect)?);
        let report = edited.sweep(&sweep);
        let Some(finding) = report.findings.first().filter(|it| has_a_fault(it)) else {
            return Err(format!("`{title}` does not find it:\n{report}"));
        };
        let replay = edited.play(&finding.scenario)?;
        if replay.verdict != Verdict::Failed(finding.failure.clone().into()) {
            return Err(format!("the replay differs:\n{replay}\nfrom:\n{report}"));
        }
        let trial = sound.play(&finding.scenario.replace(&edited.path(), &sound.path()))?;
        match trial.passed() {
            true => Ok(()),
            false => Err(format!("`{title}` fails on the sound cell:\n{trial}")),
        }
    });
}

#[test]
#[ignore = "a whole sweep for each defect, which needs a release build"]
fn the_whole_sweep_finds_every_defect_that_is_not_known_to_be_missed() {
    let defects = defect::all();
    let (mut found, mut unexcused) = (0, Vec::new());
    for defect in &defects {
        let name = &defect.name;
        let excuse = match measure(defect) {
            Ok((failed, Some(Finding { title, failure, .. }))) => {
                let expected = failure.expected;
                println!("{name:<44} found  {failed:>5} failed  {title}; expected: {expected}");
                found += 1;
                continue;
            }
            Ok((failed, None)) => {
                let why = defect.missed.as_ref().unwrap_or(&defect.harm);
                println!("{name:<44} MISSED {failed:>5} failed  {why}");
                defect.missed.as_ref()
            }
            Err(error) => {
                println!("{name:<44} BROKEN {error}");
                None
            }
        };
        if excuse.is_none() {
            unexcused.push(name);
        }
    }
    println!("{found} of {} defects found", defects.len());
    assert!(unexcused.is_empty(), "not found: {unexcused:?}");
}

/// How many cases fail on the edited cell, and the first of them that the sound cell passes.
fn measure(defect: &Defect) -> Checked<(usize, Option<Finding>)> {
    let (sound, edited) = (Cell::sound(defect)?, Cell::edited(defect)?);
    let findings = edited.sweep(&defect.sweep()).findings;
    let is_due_to_the_edit = |finding: &Finding| {
        let scenario = finding.scenario.replace(&edited.path(), &sound.path());
        has_a_fault(finding) && sound.play(&scenario).is_ok_and(|trial| trial.passed())
    };
    Ok((
        findings.len(),
        findings.into_iter().find(is_due_to_the_edit),
    ))
}

fn has_a_fault(finding: &Finding) -> bool {
    finding.number != 0
}

/// Checks the defects on every core, and fails with all that is wrong.
fn check_each(check: impl Fn(&Defect) -> Checked + Sync) {
    let (defects, next) = (defect::all(), AtomicUsize::new(0));
    let work = || {
        let mut errors = Vec::new();
        while let Some(defect) = defects.get(next.fetch_add(1, Relaxed)) {
            if let Err(error) = check(defect) {
                errors.push(format!("{}: {error}", defect.name));
            }
        }
        errors
    };
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut errors: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        let ended = workers.into_iter().map(|worker| worker.join().unwrap());
        ended.flatten().collect()
    });
    errors.sort();
    assert!(errors.is_empty(), "\n{}", errors.join("\n\n"));
}
