//! What a sweep found.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use indexmap::IndexMap;
use uniflow_value::printable;

use crate::Failure;

/// The last line of a replay, by which those of an earlier sweep are known.
const SIGNATURE: &str = "# Written by `uniflow sweep`. Replay it with `uniflow hil`.\n";

/// How many of the things of one kind that were not reached the summary names.
const MOST_MISSED: usize = 12;

/// A case that failed.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Its number among all the cell's cases. The run without a fault is 0.
    pub number: usize,
    /// The fault, and where it struck.
    pub title: String,
    /// The scenario that replays it exactly.
    pub scenario: String,
    /// What went wrong. Only the first finding of a group has a timeline.
    pub failure: Failure,
}

/// How much of one kind of thing in the cell the cases have reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Covered {
    /// The kind, such as `steps`.
    pub what: &'static str,
    /// How many were reached.
    pub reached: usize,
    /// The names of the others.
    pub missed: Vec<String>,
}

/// The result of a sweep. Its `Display` is a summary, with like failures taken together.
#[derive(Clone, Debug, Default)]
pub struct SweepReport {
    /// How many cases were to be run.
    pub planned: usize,
    /// How many were. Fewer, if the sweep was interrupted.
    pub cases: usize,
    /// How many more there are, which `only` or `sample` has left out.
    pub left_out: usize,
    /// How many moments of the setup and the cycle have cases.
    pub points: usize,
    /// The cases that failed, in order.
    pub findings: Vec<Finding>,
    /// What the cases have reached.
    pub coverage: Vec<Covered>,
    /// The faults for which there is no case, each with the reason.
    pub not_tried: Vec<String>,
    /// What happens in the cases and is not judged, each with the reason.
    pub not_watched: Vec<String>,
    /// The virtual time of all cases.
    pub simulated: Duration,
    /// The real time of the sweep.
    pub took: Duration,
}

impl Finding {
    /// What like findings have in common: what was expected, and the first name in what was seen.
    pub(crate) fn group(&self) -> String {
        let Failure { expected, seen, .. } = &self.failure;
        let name = seen.split('`').nth(1).unwrap_or_default();
        format!("{expected} {}", name.split('[').next().unwrap_or_default())
    }

    /// The name of its replay's file.
    pub fn file_name(&self) -> String {
        format!("case-{:05}.yaml", self.number)
    }
}

impl SweepReport {
    pub(super) fn of_broken_cell(finding: Finding) -> SweepReport {
        SweepReport {
            planned: 1,
            cases: 1,
            findings: vec![finding],
            ..SweepReport::default()
        }
    }

    /// Whether some cases were run, all that were planned, and none failed.
    pub fn passed(&self) -> bool {
        self.findings.is_empty() && self.cases == self.planned && self.cases > 0
    }

    /// The findings, with those together that failed in the same way.
    pub fn groups(&self) -> Vec<Vec<&Finding>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            groups.entry(finding.group()).or_default().push(finding);
        }
        groups.into_values().collect()
    }

    /// Writes each finding's replay into `folder`, in place of those of an earlier sweep.
    pub fn write_replays(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry?.path();
            let is_named = path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("case-"));
            if is_named && fs::read_to_string(&path).is_ok_and(|text| text.ends_with(SIGNATURE)) {
                fs::remove_file(path)?;
            }
        }
        let write = |finding: &Finding| {
            let path = folder.join(finding.file_name());
            fs::create_dir_all(folder)?;
            fs::write(&path, format!("{}{SIGNATURE}", finding.scenario)).map(|()| path)
        };
        self.findings.iter().map(write).collect()
    }
}

impl fmt::Display for Covered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Covered {
            what,
            reached,
            missed,
        } = self;
        write!(f, "reached {reached} of {} {what}", reached + missed.len())?;
        let (shown, more) = missed.split_at(missed.len().min(MOST_MISSED));
        if !shown.is_empty() {
            write!(f, "; missed {}", printable(&shown.join(", ")))?;
        }
        match more.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.groups() {
            let (first, more) = (group[0], group.len() - 1);
            writeln!(
                f,
                "FAILED  {} ({})\n{}",
                printable(&first.title),
                first.file_name(),
                first.failure
            )?;
            for other in group.iter().skip(1).take(3) {
                writeln!(
                    f,
                    "  also: {} ({})",
                    printable(&other.title),
                    other.file_name()
                )?;
            }
            if more > 3 {
                writeln!(f, "  and {} more like it", more - 3)?;
            }
            writeln!(f)?;
        }
        (self.coverage.iter()).try_for_each(|covered| writeln!(f, "{covered}"))?;
        for (how, gaps) in [("TRIED", &self.not_tried), ("WATCHED", &self.not_watched)] {
            (gaps.iter()).try_for_each(|gap| writeln!(f, "NOT {how}: {}", printable(gap)))?;
        }
        if self.left_out > 0 {
            writeln!(
                f,
                "`--only` or `--sample` has left out {} more",
                self.left_out
            )?;
        }
        if self.cases < self.planned {
            match self.points {
                0 => writeln!(f, "interrupted in the run without a fault")?,
                _ => writeln!(
                    f,
                    "interrupted, with {} cases not run",
                    self.planned - self.cases
                )?,
            }
        }
        let SweepReport { cases, points, .. } = self;
        let (failed, hours) = (self.findings.len(), self.simulated.as_secs_f64() / 3600.0);
        let (untried, unwatched) = (self.not_tried.len(), self.not_watched.len());
        write!(
            f,
            "{cases} cases at {points} points, {failed} failed; {untried} not tried, \
             {unwatched} not watched; {hours:.1} h simulated in {:.1?}",
            self.took
        )
    }
}
