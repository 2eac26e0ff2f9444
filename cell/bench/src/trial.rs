//! How a scenario went.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use uniflow_value::printable;

/// One run of a scenario.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The scenario's name.
    pub name: String,
    /// The scenario's file.
    pub file: String,
    /// `virtual`, `wire` or `mixed`.
    pub mode: &'static str,
    /// How long it took on the cell's clock.
    pub took: Duration,
    /// How it ended.
    pub verdict: Verdict,
    /// The mean time of each `flow.task.step` and `flow.task`, in seconds.
    pub times: BTreeMap<String, f64>,
}

/// The three ways that a scenario ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// All was as expected.
    Passed,
    /// Something was not.
    Failed(Box<Failure>),
    /// It was not run, for these reasons, such as steps that cannot apply to a real device.
    NotRun(Vec<String>),
}

/// What went wrong, and what the cell was doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// The line of the scenario's step, or 0 if it was in none.
    pub line: usize,
    /// That step.
    pub step: String,
    /// The cell's clock.
    pub time: Duration,
    /// What was expected.
    pub expected: String,
    /// What was seen.
    pub seen: String,
    /// The cell's state and alarms, then a line for each run of each flow, then the parts.
    pub doing: Vec<String>,
    /// What happened just before, oldest first.
    pub timeline: Vec<Moment>,
    /// The steps that ran just before, and those still running.
    pub spans: Vec<Span>,
}

/// One line of a failure's timeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    /// When.
    pub time: Duration,
    /// Whether the bench did it, or it is an alarm or a change of state.
    pub notable: bool,
    /// What.
    pub text: String,
}

/// A step, from its start to its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Its flow and task, as `flow.task`.
    pub task: String,
    /// Its name.
    pub step: String,
    /// When it began.
    pub start: Duration,
    /// When it ended, if it has.
    pub end: Option<Duration>,
    /// How it ended.
    pub fate: Fate,
}

/// What became of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// Its task went on from it, or was done.
    Done,
    /// Its time ran out, whether or not its task could cope with that.
    TimedOut,
    /// Its task failed in it.
    Failed,
    /// Its task was cancelled in it.
    Cancelled,
    /// It has not ended.
    Waiting,
}

impl Trial {
    /// Whether it ran, and all was as expected.
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }
}

impl Failure {
    pub(crate) fn new(expected: impl Into<String>, seen: impl Into<String>) -> Box<Failure> {
        Box::new(Failure {
            expected: expected.into(),
            seen: seen.into(),
            ..Failure::default()
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 {
            let time = self.time.as_secs_f64();
            writeln!(
                f,
                "  line {} at {time:.3} s: {}",
                self.line,
                printable(&self.step)
            )?;
        }
        writeln!(f, "  expected: {}", printable(&self.expected))?;
        write!(f, "  seen:     {}", printable(&self.seen))?;
        (self.doing.iter()).try_for_each(|line| write!(f, "\n    {}", printable(line)))
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, file, mode) = (printable(&self.name), printable(&self.file), self.mode);
        let took = self.took.as_secs_f64();
        match &self.verdict {
            Verdict::Passed => write!(f, "passed   {name} ({took:.1} s, {mode})"),
            Verdict::Failed(failure) => write!(f, "FAILED   {name} ({file}, {mode})\n{failure}"),
            Verdict::NotRun(reasons) => {
                write!(f, "NOT RUN  {name} ({file}, {mode})")?;
                (reasons.iter()).try_for_each(|reason| write!(f, "\n  {}", printable(reason)))
            }
        }
    }
}
