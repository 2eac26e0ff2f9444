//! Runs cases on every core, and keeps what they show.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cases::Case;
use super::chains::chains;
use super::deeper::{Frontier, is_real};
use super::script::Played;
use super::upset::Upset;
use super::{Bench, Finding};
use crate::session::Reached;

/// How many cases the search picks before it learns from them. It does not depend on the number of
/// threads, so that a seed always gives the same cases.
const GENERATION: usize = 64;

pub(super) struct Runner<'a> {
    pub bench: &'a Bench<'a>,
    pub tally: Mutex<Tally>,
    pub progress: &'a (dyn Fn(usize, usize, usize) + Sync),
    /// Present if there are to be cases with more than one upset.
    pub frontier: Option<Mutex<Frontier>>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub planned: usize,
    pub done: usize,
    pub simulated: Duration,
    pub reached: Reached,
    pub findings: BTreeMap<usize, Finding>,
    /// The first finding of each group, which alone keeps its timeline.
    firsts: HashMap<String, usize>,
}

/// What makes a case's ending worth playing: a cell that is ready, and looks as none did before, or
/// an upset that none had. The last is for what a driver keeps to itself.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    Likeness(u64),
    Upset(Upset),
}

/// Cases that leave their cells alike share their ending.
#[derive(Default)]
struct Endings {
    /// The first case that has each mark.
    firsts: HashMap<Mark, usize>,
    /// The cases that have left their ending to another, by their index.
    skipped: Vec<(usize, [Mark; 2])>,
    failed: HashSet<Mark>,
}

impl Endings {
    fn is_first(&mut self, index: usize, marks: &[Mark; 2]) -> bool {
        let firsts = marks.each_ref().map(|mark| {
            let first = self.firsts.entry(mark.clone()).or_insert(index);
            *first = index.min(*first);
            *first
        });
        let is_first = firsts.contains(&index);
        self.skipped
            .extend((!is_first).then(|| (index, marks.clone())));
        is_first
    }
}

impl Runner<'_> {
    /// Does `work` for each of `items`, on every thread, until it is done or interrupted.
    fn for_each<T: Sync>(&self, items: &[T], work: impl Fn(&T) + Sync) {
        let (next, settings) = (AtomicUsize::new(0), self.bench.settings);
        let take = || {
            items
                .get(next.fetch_add(1, Relaxed))
                .filter(|_| !settings.is_interrupted())
        };
        let thread = || std::iter::from_fn(take).for_each(&work);
        let threads = self.bench.sweep.threads.clamp(1, items.len().max(1));
        std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(thread))));
    }

    /// Counts a run that stands for `cases` more cases. Its finding is that of the case `number`.
    fn count(&self, cases: usize, number: usize, played: Played) {
        if self.bench.settings.is_interrupted() {
            return;
        }
        let tally = &mut *self.tally.lock();
        tally.done += cases;
        tally.simulated += played.took;
        tally.reached.add(played.reached);
        if let Some(finding) = played.finding {
            let first = tally.firsts.entry(finding.group()).or_insert(number);
            let later = number.max(std::mem::replace(first, number.min(*first)));
            let is_alone = later == *first;
            tally.findings.insert(number, Finding { number, ..finding });
            if let Some(later) = tally.findings.get_mut(&later).filter(|_| !is_alone) {
                (later.failure.timeline, later.failure.spans) = Default::default();
            }
        }
        (self.progress)(tally.done, tally.findings.len(), tally.planned);
    }

    /// Runs cases, each with its number.
    pub(super) fn run(&self, cases: &[(usize, Case)]) {
        self.tally.lock().planned += cases.len();
        let passed = self.run_chains(cases);
        let alone = Vec::from_iter((0..cases.len()).filter(|index| !passed.contains(index)));
        let endings = Mutex::new(Endings::default());
        self.for_each(&alone, |index| {
            let (number, case) = &cases[*index];
            let (played, marks) = self.play(*number, case, |marks| {
                endings.lock().is_first(*index, marks)
            });
            if played.finding.is_some() {
                endings.lock().failed.extend(marks.into_iter().flatten());
            }
            self.count(1, *number, played);
        });
        // An ending that has failed stands for no other.
        let Endings {
            mut skipped,
            failed,
            ..
        } = endings.into_inner();
        skipped.retain(|(_, marks)| marks.iter().any(|mark| failed.contains(mark)));
        {
            let mut tally = self.tally.lock();
            tally.done = tally.done.saturating_sub(skipped.len());
        }
        self.for_each(&skipped, |(index, _)| {
            let (number, case) = &cases[*index];
            self.count(1, *number, self.play(*number, case, |_| true).0);
        });
        self.frontier.iter().for_each(|it| it.lock().settle());
    }

    /// Plays a case, and its ending if its marks make it `is_wanted`. Gives those marks too.
    fn play(
        &self,
        number: usize,
        case: &Case,
        is_wanted: impl FnOnce(&[Mark; 2]) -> bool,
    ) -> (Played, Option<[Mark; 2]>) {
        let frontier = self.frontier.as_ref().filter(|_| case.then.is_empty());
        let (mut struck, upsets) = (self.bench.strike(case, frontier.is_some()), case.upsets());
        if let Some(frontier) = frontier {
            let aftermath = struck.aftermath();
            frontier.lock().add(self.bench, number, case, &aftermath);
        }
        let likeness = struck
            .script
            .with(|session| session.likeness().unwrap_or_default());
        let marks = likeness.map(|it| {
            [
                Mark::Likeness(it),
                Mark::Upset(upsets[upsets.len() - 1].clone()),
            ]
        });
        if marks.as_ref().is_none_or(is_wanted) {
            struck.script.play(&self.bench.ending(&upsets));
        }
        let mut played = struck.script.finish(struck.title);
        played.finding.take_if(|finding| !is_real(finding, case));
        (played, marks)
    }

    /// Gives the indices of the cases that have passed in a shared run.
    fn run_chains(&self, cases: &[(usize, Case)]) -> HashSet<usize> {
        let passed = Mutex::new(HashSet::new());
        // A second upset needs the aftermath of each first one by itself.
        let chains = self.frontier.is_none().then(|| chains(self.bench, cases));
        self.for_each(&chains.unwrap_or_default(), |chain| {
            let mut left = chain.clone();
            while left.len() > 1 && !self.bench.settings.is_interrupted() {
                let chain = Vec::from_iter(left.iter().map(|index| &cases[*index].1));
                let (struck, has_passed, mut played) = self.bench.strike_chain(&chain);
                played.finding = None;
                if has_passed {
                    let struck = struck.iter().rev().map(|at| left.remove(*at));
                    passed.lock().extend(struck);
                } else {
                    left.remove(struck.last().copied().unwrap_or(0));
                }
                self.count(if has_passed { struck.len() } else { 0 }, 0, played);
            }
        });
        passed.into_inner()
    }

    /// Tries random cases of several upsets for `time` or one generation, and shrinks each that
    /// fails. They are numbered from `number` on.
    pub(super) fn explore(&self, time: Duration, mut number: usize) {
        let (bench, began) = (self.bench, Instant::now());
        let mut random = fastrand::Rng::with_seed(bench.sweep.seed);
        let Some(frontier) = &self.frontier else {
            return;
        };
        let mut known = HashSet::new();
        let mut has_time = true;
        while has_time && frontier.lock().len() > 0 && !bench.settings.is_interrupted() {
            let cases = (0..GENERATION).filter_map(|_| frontier.lock().pick(bench, &mut random));
            let cases = Vec::from_iter((number..).zip(cases));
            number += cases.len();
            self.tally.lock().planned += cases.len();
            let results = Mutex::new(BTreeMap::new());
            self.for_each(&cases, |(number, case)| {
                let (mut played, aftermath) = bench.play_out(case);
                played.finding = (played.finding.take()).map(|it| bench.shrink(case.clone(), it));
                frontier.lock().add(bench, *number, case, &aftermath);
                results.lock().insert(*number, played);
            });
            frontier.lock().settle();
            for (number, mut played) in results.into_inner() {
                // Many cases can shrink to one.
                (played.finding).take_if(|finding| !known.insert(finding.title.clone()));
                self.count(1, number, played);
            }
            has_time = began.elapsed() < time;
        }
    }
}
