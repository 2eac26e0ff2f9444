//! The results of scenarios and sweeps, for CI and for people.

mod baseline;
mod junit;
mod page;
#[cfg(test)]
mod tests;
mod text;
mod timeline;

use std::time::Duration;

pub use baseline::Baseline;
use indexmap::IndexSet;
use jiff::Timestamp;

use self::text::{counted, number};
use crate::{Covered, Finding, Subject, SweepReport, Trial, Verdict};

/// How many of a group's other cases are named.
const NAMED: usize = 50;

/// What one command has found so far. It reads as unfinished until [`Results::finish`].
pub struct Results {
    /// What it counts: `scenario` or `case`.
    unit: &'static str,
    command: String,
    folder: String,
    began: Timestamp,
    cells: IndexSet<String>,
    /// How many are to be run, or 0 until that is known.
    planned: usize,
    entries: Vec<Entry>,
    /// The time on the cell's clock, of all together.
    cell_time: Duration,
    /// How far a sweep went, in a sentence.
    extent: Option<String>,
    not_tried: Vec<String>,
    not_watched: Vec<String>,
    coverage: Vec<Covered>,
    /// Why it did not finish.
    unfinished: Option<String>,
}

/// A scenario, a group of like failures, or all the cases of a sweep that passed.
struct Entry {
    /// The scenario, or the group's first case.
    trial: Trial,
    cell: String,
    /// How many it stands for.
    size: usize,
    /// The titles and files of the group's next few cases.
    others: Vec<(String, String)>,
    replay: String,
}

struct Totals {
    passed: usize,
    failed: usize,
    not_run: usize,
}

impl Results {
    /// Those of `count` scenarios, which `command` begins to run now in `folder`.
    pub fn of_scenarios(count: usize, command: String, folder: String) -> Results {
        Results {
            unit: "scenario",
            planned: count,
            ..Results::of_sweep(command, folder)
        }
    }

    /// Those of a sweep, which `command` begins now in `folder`.
    pub fn of_sweep(command: String, folder: String) -> Results {
        Results {
            unit: "case",
            command,
            folder,
            began: Timestamp::now(),
            cells: IndexSet::new(),
            planned: 0,
            entries: Vec::new(),
            cell_time: Duration::ZERO,
            extent: None,
            not_tried: Vec::new(),
            not_watched: Vec::new(),
            coverage: Vec::new(),
            unfinished: Some("It is still running, or it was killed.".into()),
        }
    }

    /// Names a cell that is under test.
    pub fn add_cell(&mut self, subject: &Subject) {
        self.cells.insert(subject.plan.name.to_string());
    }

    /// Adds how a scenario went. `replay` is the command that runs it again.
    pub fn add_trial(&mut self, subject: &Subject, trial: Trial, replay: String) {
        self.add_cell(subject);
        self.cell_time += trial.took;
        self.entries.push(Entry {
            trial,
            cell: subject.plan.name.to_string(),
            size: 1,
            others: Vec::new(),
            replay,
        });
    }

    /// Adds what a sweep found. `replay` gives the command that runs a case again.
    pub fn add_sweep(
        &mut self,
        subject: &Subject,
        sweep: &SweepReport,
        replay: impl Fn(&Finding) -> String,
    ) {
        let entry = |name, size, verdict| Entry {
            trial: Trial {
                name,
                file: String::new(),
                mode: "virtual",
                took: Duration::ZERO,
                verdict,
                times: Default::default(),
            },
            cell: subject.plan.name.to_string(),
            size,
            others: Vec::new(),
            replay: String::new(),
        };
        for group in sweep.groups() {
            let (first, others) = (group[0], group[1..].iter().take(NAMED));
            let verdict = Verdict::Failed(first.failure.clone().into());
            let mut entry = entry(first.title.clone(), group.len(), verdict);
            (entry.trial.file, entry.trial.took) = (first.file_name(), first.failure.time);
            entry.others = Vec::from_iter(others.map(|it| (it.title.clone(), it.file_name())));
            entry.replay = replay(first);
            self.entries.push(entry);
        }
        let passed = sweep.cases.saturating_sub(sweep.findings.len());
        if passed > 0 {
            let name = format!("{} passed", counted(passed, self.unit));
            self.entries.push(entry(name, passed, Verdict::Passed));
        }
        self.add_cell(subject);
        (self.planned, self.cell_time) = (sweep.planned, sweep.simulated);
        (self.not_tried, self.not_watched) = (sweep.not_tried.clone(), sweep.not_watched.clone());
        self.coverage.clone_from(&sweep.coverage);
        self.extent = Some(extent(sweep));
    }

    /// The command has come to its end.
    pub fn finish(&mut self) {
        self.unfinished = None;
    }

    /// The command has ended early, for this cause.
    pub fn cut_short(&mut self, cause: &str) {
        self.unfinished = Some(cause.into());
    }

    fn totals(&self) -> Totals {
        let count = |is: fn(&Verdict) -> bool| -> usize {
            let entries = self.entries.iter().filter(|it| is(&it.trial.verdict));
            entries.map(|entry| entry.size).sum()
        };
        let failed = count(|verdict| matches!(verdict, Verdict::Failed(_)));
        let passed = count(|verdict| *verdict == Verdict::Passed);
        Totals {
            passed,
            failed,
            not_run: self.planned.saturating_sub(passed + failed),
        }
    }

    /// Whether the command has finished, and all that it was to run has passed.
    pub fn passed(&self) -> bool {
        self.unfinished.is_none() && self.planned > 0 && self.totals().passed == self.planned
    }

    fn headline(&self) -> String {
        let (totals, all) = (self.totals(), counted(self.planned, self.unit));
        match (totals.failed, self.unfinished.is_some()) {
            (0, true) => "The run did not finish".into(),
            (failed, true) => format!(
                "The run did not finish, and {} failed",
                counted(failed, self.unit)
            ),
            (0, false) if self.passed() => format!("{} of {all} passed", number(totals.passed)),
            (0, false) => format!("{} of {all} not run", number(totals.not_run)),
            (failed, false) => format!("{} of {all} failed", number(failed)),
        }
    }

    fn cell_names(&self) -> String {
        Vec::from_iter(self.cells.iter().map(String::as_str)).join(", ")
    }
}

impl Entry {
    /// How many of its cases are neither the first nor among `others`.
    fn unnamed(&self) -> usize {
        self.size - 1 - self.others.len()
    }
}

fn extent(sweep: &SweepReport) -> String {
    if sweep.findings.iter().any(|finding| finding.number == 0) {
        return "The run without a fault did not pass, so no fault was tried.".into();
    }
    let left_out = match sweep.left_out {
        0 => String::new(),
        count => format!(" The options have left out {}.", counted(count, "case")),
    };
    format!(
        "The setup and the cycle have {}.{left_out} The cases ran for {:.1} min of virtual time, in {:.1} s.",
        counted(sweep.points, "point"),
        sweep.simulated.as_secs_f64() / 60.0,
        sweep.took.as_secs_f64()
    )
}
