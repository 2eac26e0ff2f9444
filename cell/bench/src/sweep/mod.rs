//! The sweep: a scenario for every fault at every step, run on every core.
//!
//! The [`reference`] runs show the [`points`] at which the cell can be struck, and [`choices`] says
//! with which [`upset`]. Each of the [`cases`] plays a [`script`]. The [`runner`] lets cases share
//! their past in [`chains`], and their ending where that would be the same. [`deeper`] adds upsets.

mod cases;
mod chains;
mod choices;
mod coverage;
mod deeper;
mod gaps;
mod points;
mod reference;
mod report;
mod runner;
mod script;
mod stand_ins;
pub(crate) mod text;
mod upset;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::cases::Case;
pub(crate) use self::choices::pick;
pub(crate) use self::points::Phase;
pub(crate) use self::reference::Reference;
pub use self::report::{Covered, Finding, SweepReport};
use self::runner::Runner;
pub(crate) use self::script::approach;
pub(crate) use self::upset::Upset;
use crate::{Mode, Settings, Subject};

/// How a cell is swept.
#[derive(Clone)]
pub struct Sweep {
    /// How long a cell may go on, beyond twice its usual time, without finishing or stopping.
    pub patience: Duration,
    /// Only the cases whose title has all of these in it.
    pub only: Vec<String>,
    /// Only this many cases, picked at random with `seed`, and as many with a second fault.
    pub sample: Option<usize>,
    /// Whether a second fault or command strikes during the first one's hold, cleanup, stop and recovery.
    pub second_fault: bool,
    /// For how long, in real time, it then searches for failures that take several faults.
    pub explore: Option<Duration>,
    /// The seed of the sample and of the search.
    pub seed: u64,
    /// How many threads. By default, one for each core.
    pub threads: usize,
    /// Steps that come first in every case, each on one line, such as a remote device's answers.
    pub prepare: Vec<String>,
    /// Steps that an operator takes before each recovery, such as emptying a fixture.
    pub tidy: Vec<String>,
}

impl Default for Sweep {
    fn default() -> Self {
        Sweep {
            patience: Duration::from_secs(300),
            only: Vec::new(),
            sample: None,
            second_fault: false,
            explore: None,
            seed: 1,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            prepare: Vec::new(),
            tidy: Vec::new(),
        }
    }
}

/// All that it takes to write and to play the cases of one cell.
pub(crate) struct Bench<'a> {
    pub subject: &'a Arc<Subject>,
    pub settings: &'a Settings,
    pub sweep: &'a Sweep,
    pub reference: &'a Reference,
}

impl Sweep {
    /// Runs the cell without a fault, then every case. `progress` hears, after each case, how
    /// many are done, how many have failed and how many there are so far.
    ///
    /// If the cell fails without a fault, that is the one finding.
    pub fn run(
        &self,
        subject: &Arc<Subject>,
        settings: &Settings,
        progress: impl Fn(usize, usize, usize) + Sync,
    ) -> SweepReport {
        let began = Instant::now();
        let settings = &Settings {
            mode: Mode::Virtual,
            ..settings.clone()
        };
        let reference = match Reference::record(subject, settings, self) {
            Ok(reference) => reference,
            Err(_) if settings.is_interrupted() => {
                return SweepReport {
                    planned: 1,
                    ..SweepReport::default()
                };
            }
            Err(finding) => return SweepReport::of_broken_cell(*finding),
        };
        let bench = Bench {
            subject,
            settings,
            sweep: self,
            reference: &reference,
        };
        let runner = Runner {
            bench: &bench,
            tally: Mutex::default(),
            progress: &progress,
            frontier: (self.second_fault || self.explore.is_some()).then(Mutex::default),
        };
        let cases = bench.cases();
        let (not_tried, mut numbered) = (bench.not_tried(&cases), cases.len());
        let is_wanted = |case: &Case| {
            self.only
                .iter()
                .all(|words| bench.title(case).contains(words))
        };
        runner.run(&self.choose((1..).zip(cases).filter(|(_, case)| is_wanted(case))));
        if let Some(frontier) = runner.frontier.as_ref().filter(|_| self.second_fault) {
            let cases = frontier.lock().second_cases(&bench);
            let first = numbered + 1;
            numbered += cases.len();
            runner.run(&self.choose((first..).zip(cases)));
        }
        let left_out = numbered - runner.tally.lock().planned;
        if let Some(time) = self.explore {
            runner.explore(time, numbered + 1);
        }

        let (mut tally, not_watched) = (runner.tally.into_inner(), bench.not_watched());
        let points = reference.points.len();
        tally.reached.add(reference.reached);
        SweepReport {
            planned: tally.planned,
            cases: tally.done,
            left_out,
            points,
            findings: tally.findings.into_values().collect(),
            coverage: coverage::coverage(&subject.plan, &tally.reached),
            not_tried,
            not_watched,
            simulated: tally.simulated,
            took: began.elapsed(),
        }
    }

    /// All of `cases`, or a sample of them.
    fn choose(&self, cases: impl Iterator<Item = (usize, Case)>) -> Vec<(usize, Case)> {
        let mut chosen: Vec<_> = cases.collect();
        if let Some(count) = self.sample {
            fastrand::Rng::with_seed(self.seed).shuffle(&mut chosen);
            chosen.truncate(count);
            chosen.sort_by_key(|(number, _)| *number);
        }
        chosen
    }
}
