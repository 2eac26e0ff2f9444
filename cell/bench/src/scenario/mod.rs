//! A scenario: a cell, and the steps that test it.

mod check;
mod format;
mod names;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use uniflow_control::{Command, Outcome, Registry, TaskId};
use uniflow_drivers::DeviceId;
use uniflow_file::{Expr, Node, Problems, Report, Source};
use uniflow_remote::Answer;
use uniflow_sim::Quantity;
use uniflow_value::{Args, Value};

use crate::fault::Injection;
use crate::session::{Checked, Session, StepName};
use crate::{Failure, Mode, Settings, Subject, Trial, Verdict};

/// A checked scenario file.
pub struct Scenario {
    /// Its `name`, or else its file's.
    pub name: String,
    /// The cell that it tests.
    pub subject: Arc<Subject>,
    file: String,
    pub(crate) steps: Vec<Step>,
}

pub(crate) struct Step {
    pub line: usize,
    /// As written, on one line.
    pub text: String,
    pub action: Action,
    pub within: Duration,
    pub not_before: Duration,
    /// After this long it is left as it stands, which is no failure.
    pub interrupt_after: Option<Duration>,
    /// The devices that must be simulated for it.
    pub simulated: Vec<DeviceId>,
}

pub(crate) enum Action {
    Run(TaskId, Args, Ending),
    /// These two hold the code of the refusal that is expected, if one is.
    Start(TaskId, Args, Option<String>),
    Command(Command, Option<String>),
    /// A command that may be refused.
    Try(Command),
    Await(TaskId, Ending),
    Cancel(String),
    Post(String, Args),
    Cycles(u64),
    CompleteAfter(u64),
    /// With how many cycles follow the one under way.
    Settle(u64),
    Recover,
    Ready,
    Follow,
    Set(Vec<Setting>),
    /// How long the controller is down, and whether the devices lose power too.
    Restart(Duration, bool),
    Freeze(Duration),
    Fill(String),
    Empty(String),
    Fault(Injection),
    /// `None` is all.
    Repair(Option<String>),
    Delay(Duration),
    Expect(Condition),
    /// The condition keeps this value, for a time or to the end.
    Keep(Condition, bool, Option<Duration>),
    Reach(StepName, u32),
    Order(Vec<StepName>),
    /// Its code, and perhaps its source.
    Alarm(String, Option<String>),
    Violation(String),
}

/// How a run is expected to end.
pub(crate) struct Ending {
    pub outcome: Outcome,
    pub code: Option<String>,
    pub results: Args,
}

pub(crate) enum Setting {
    World(Quantity, Value),
    Remote(Cue),
}

/// What a remote device is to do.
#[derive(Clone)]
pub(crate) enum Cue {
    /// `None` makes it stale.
    Signal(String, Option<Value>),
    Answer(String, Answer, Duration),
}

pub(crate) type Condition = Expr<Reading>;

/// What a name in a condition stands for.
#[derive(Clone)]
pub(crate) enum Reading {
    /// What the controller believes: an index in the plan's signals.
    Signal(usize),
    /// What is so.
    World(Quantity),
    /// How often a remote device's task has been called.
    Calls(String),
    /// How many records of a kind are in the store.
    Records(String),
}

impl Scenario {
    /// Reads and checks a scenario, and the cell file that it names.
    pub fn load(path: &Path, registry: &Registry) -> Result<Scenario, Report> {
        Scenario::check(&Source::read(path)?, registry)
    }

    /// Checks a scenario. Its cell file is looked for beside it.
    pub fn check(source: &Source, registry: &Registry) -> Result<Scenario, Report> {
        let folder = Path::new(source.name()).parent().unwrap_or(Path::new(""));
        Scenario::read(source, |cell| Subject::load(&folder.join(cell), registry))
    }

    /// A scenario that the bench has written for a cell that it has already.
    pub(crate) fn written(text: &str, subject: &Arc<Subject>) -> Checked<Scenario> {
        let read = Scenario::read(&Source::new("case.yaml", text), |_| Ok(subject.clone()));
        read.map_err(|report| Failure::new("the steps are sound", &report.problems[0].message))
    }

    /// Reads and checks a file that is only a list of steps, and gives each on one line.
    pub fn load_steps(path: &Path, subject: &Subject) -> Result<Vec<String>, Report> {
        let (source, mut problems) = (Source::read(path)?, Problems::default());
        let root = source.parse(&mut problems);
        let nodes: Option<Vec<Node>> = root.and_then(|root| root.decode(&mut problems));
        let nodes = nodes.unwrap_or_default();
        check::steps(subject, &source, &nodes, &mut problems);
        match problems.is_empty() {
            true => Ok(nodes.iter().map(one_line).collect()),
            false => Err(problems.into_report(&source)),
        }
    }

    fn read(
        source: &Source,
        load: impl FnOnce(&str) -> Result<Arc<Subject>, Report>,
    ) -> Result<Scenario, Report> {
        let mut problems = Problems::default();
        let root = source.parse(&mut problems);
        let file = root
            .as_ref()
            .and_then(|root| root.decode::<format::File>(&mut problems));
        let (Some(root), Some(file)) = (root, file) else {
            return Err(problems.into_report(source));
        };
        let subject = match load(&file.cell) {
            Err(report) if report.problems[0].line == 0 => {
                let message = format!("{}: {}", report.file, report.problems[0].message);
                problems.add(
                    file.cell.span,
                    message,
                    "the path starts at the scenario's folder",
                );
                return Err(problems.into_report(source));
            }
            loaded => loaded?,
        };
        if file.steps.is_empty() {
            let steps = root.locate(&["steps".into()]);
            problems.add(
                steps,
                "the scenario has no steps",
                "it would pass without testing anything",
            );
        }
        let steps = check::steps(&subject, source, &file.steps, &mut problems);
        if !problems.is_empty() {
            return Err(problems.into_report(source));
        }
        let stem = Path::new(source.name()).file_stem().unwrap_or_default();
        Ok(Scenario {
            name: file.name.unwrap_or(stem.to_string_lossy().into()),
            file: source.name().into(),
            subject,
            steps,
        })
    }

    /// Runs it on a new cell, and leaves that cell's devices stopped and safe however it ends.
    ///
    /// If a step cannot apply to a real device, nothing is opened and nothing is run.
    pub fn run(&self, settings: &Settings) -> Trial {
        let obstacles = self.obstacles(settings);
        if !obstacles.is_empty() {
            return self.not_run(settings, obstacles);
        }
        let mut trial = self.not_run(settings, obstacles);
        let ended = Session::open(&self.subject, settings).and_then(|mut session| {
            let played = session.play(&self.steps);
            (trial.took, trial.times) = (session.now(), session.watch.mean_times());
            both(played, session.close())
        });
        trial.verdict = ended.map_or_else(Verdict::Failed, |()| Verdict::Passed);
        trial
    }

    /// Its trial if it is left out, for these reasons.
    pub fn not_run(&self, settings: &Settings, reasons: Vec<String>) -> Trial {
        Trial {
            name: self.name.clone(),
            file: self.file.clone(),
            mode: settings.mode.name(),
            took: Duration::ZERO,
            verdict: Verdict::NotRun(reasons),
            times: Default::default(),
        }
    }

    /// Why it cannot be run like this.
    fn obstacles(&self, settings: &Settings) -> Vec<String> {
        if settings.is_interrupted() {
            return vec!["the bench was interrupted".into()];
        }
        let real = settings.mode.real_devices(&self.subject);
        let of_step = |step: &Step| {
            let Step { line, text, .. } = step;
            if matches!(step.action, Action::Restart(..) | Action::Freeze(_))
                && settings.mode != Mode::Virtual
            {
                return Some(format!("line {line}: `{text}` needs virtual time"));
            }
            let (_, name) = real.iter().find(|(id, _)| step.simulated.contains(id))?;
            Some(format!(
                "line {line}: `{text}` cannot apply to the real `{name}`"
            ))
        };
        self.steps.iter().filter_map(of_step).collect()
    }
}

/// The first failure, with word of the second.
pub(crate) fn both(first: Checked, second: Checked) -> Checked {
    match (first, second) {
        (Err(mut first), Err(second)) => {
            first
                .doing
                .insert(0, format!("and at the end, {}", second.seen));
            Err(first)
        }
        (first, second) => first.and(second),
    }
}

/// A node as YAML on one line, with its numbers as they were written.
fn one_line(node: &Node) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    if let Some(entries) = node.as_map() {
        let entry = |entry: &uniflow_file::Entry| {
            format!("{}: {}", quoted(&entry.key), one_line(&entry.value))
        };
        format!(
            "{{ {} }}",
            Vec::from_iter(entries.iter().map(entry)).join(", ")
        )
    } else if let Some(items) = node.as_list() {
        format!(
            "[{}]",
            Vec::from_iter(items.iter().map(one_line)).join(", ")
        )
    } else {
        node.as_str()
            .map_or_else(|| node.scalar_text().unwrap_or("null").into(), quoted)
    }
}
