//! Cases with more than one upset: a second in every aftermath, and a search beyond that.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use indexmap::IndexMap;
use uniflow_control::{PackMl, State};

use super::cases::Case;
use super::choices::pick;
use super::script::Played;
use super::upset::Upset;
use super::{Bench, Finding};
use crate::session::{APPLIES, Scene, Sight};

/// The most upsets in one case of the search.
const MOST_UPSETS: usize = 6;

/// The search strikes up to this long after a step has begun.
const SCATTER: Duration = Duration::from_millis(60);

/// The situations that upsets have led to, each with one way to bring it about.
#[derive(Default)]
pub(super) struct Frontier(IndexMap<u64, Opening>);

struct Opening {
    /// The number of the case that leads to it, and how long after its last upset.
    number: usize,
    case: Case,
    after: Duration,
    scene: Scene,
    /// Whether a device's fault there could show anything that it does not elsewhere.
    is_for_faults: bool,
    /// How often the search has struck there.
    tries: u32,
}

fn hash(what: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}

impl Frontier {
    /// Notes the situations in a case's aftermath. Of several ways to one, it keeps the first case's.
    pub(super) fn add(&mut self, bench: &Bench, number: usize, case: &Case, aftermath: &[Sight]) {
        let kind = case
            .then
            .last()
            .map_or(&case.upset, |(_, upset)| upset)
            .kind();
        for Sight {
            time,
            entered,
            scene,
        } in aftermath
        {
            let is_usual = |step| bench.reference.reached.steps.contains(step);
            let is_producing =
                matches!(scene.state, State::Execute | State::Completing) && !scene.is_halted;
            let begun = entered.last().map(|entry| &entry.name);
            if is_producing && begun.is_none_or(is_usual) && case.then.is_empty() {
                continue;
            }
            let mut work = Vec::from_iter(
                scene
                    .steps
                    .iter()
                    .filter(|it| bench.subject.is_sequence(it.flow())),
            );
            work.sort_by_key(|step| &step.0);
            // Of the parallel branches of a setup, only the one that has just gone on counts.
            work.retain(|_| scene.state != State::Resetting);
            let (state, caller) = (
                (scene.state, scene.is_halted),
                entered.last().map(|it| &it.caller),
            );
            let situations = [
                (hash((state, begun, caller, &scene.carrying)), true),
                (hash((state, kind)), true),
                (hash((state, work)), false),
            ];
            for (situation, is_for_faults) in situations {
                if self
                    .0
                    .get(&situation)
                    .is_none_or(|known| known.number > number)
                {
                    let opening = Opening {
                        number,
                        case: case.clone(),
                        after: Duration::from_millis(time.as_nanos().div_ceil(1_000_000) as u64),
                        scene: scene.clone(),
                        is_for_faults,
                        tries: 0,
                    };
                    self.0.insert(situation, opening);
                }
            }
        }
    }

    /// Puts the situations in an order that does not depend on which thread found them.
    pub(super) fn settle(&mut self) {
        (self.0).sort_by_cached_key(|situation, it| (it.number, it.after, *situation));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Every upset that applies, in every situation.
    pub(super) fn second_cases(&self, bench: &Bench) -> Vec<Case> {
        let openings = self.0.values();
        let cases = openings.flat_map(|it| {
            it.upsets(bench)
                .into_iter()
                .map(|upset| it.with(Duration::ZERO, upset))
        });
        let cases: indexmap::IndexSet<_> = cases.collect();
        cases.into_iter().collect()
    }

    /// A case at random, which strikes where the search has struck least.
    pub(super) fn pick(&mut self, bench: &Bench, random: &mut fastrand::Rng) -> Option<Case> {
        let places = (0..4).filter_map(|_| random.choice(0..self.0.len()));
        let open = places.filter(|at| self.0[*at].case.upsets().len() < MOST_UPSETS);
        let at = open.min_by_key(|at| self.0[*at].tries)?;
        let opening = &mut self.0[at];
        (opening.tries, opening.is_for_faults) = (opening.tries + 1, true);
        let late = random.u64(0..=SCATTER.as_millis() as u64) * random.u64(0..=1);
        Some(opening.with(
            Duration::from_millis(late),
            pick(opening.upsets(bench), random),
        ))
    }
}

impl Opening {
    fn upsets(&self, bench: &Bench) -> Vec<Upset> {
        let (scene, busy) = (&self.scene, self.scene.busy());
        let mut flows = Vec::from_iter(busy.first().into_iter().chain(busy.last()).copied());
        flows.dedup();
        let mut upsets = bench.commands(&flows, scene);
        let others = [PackMl::Complete, PackMl::Reset].into_iter();
        let taken = others.filter(|command| scene.state.after(*command).is_some());
        upsets.extend(taken.map(|command| Upset::Command(command.name())));
        upsets.extend(bench.outages());
        if self.is_for_faults {
            upsets.extend(bench.interventions(&flows, scene));
            upsets.extend(bench.faults(scene, |_| true));
        }
        upsets
    }

    fn with(&self, late: Duration, upset: Upset) -> Case {
        let mut case = self.case.clone();
        case.then.push((self.after + late, upset));
        case
    }
}

/// A part that was to be dropped may have been put down by the time that a later upset comes.
pub(super) fn is_real(finding: &Finding, case: &Case) -> bool {
    case.then.is_empty() || finding.failure.expected != APPLIES
}

impl Bench<'_> {
    /// Plays a case to its end, and gives what it did after its last upset too.
    pub(super) fn play_out(&self, case: &Case) -> (Played, Vec<Sight>) {
        let mut struck = self.strike(case, true);
        struck.script.play(&self.ending(&case.upsets()));
        let aftermath = struck.aftermath();
        struck.script.cut_short();
        let mut played = struck.script.finish(struck.title);
        played.finding.take_if(|finding| !is_real(finding, case));
        (played, aftermath)
    }

    /// Leaves out every upset without which a case still fails in the same way.
    pub(super) fn shrink(&self, mut case: Case, mut finding: Finding) -> Finding {
        loop {
            let fails_alike = |shorter: Case| {
                let found = self.play_out(&shorter).0.finding?;
                (found.group() == finding.group()).then_some((shorter, found))
            };
            match self.shorter(&case).into_iter().find_map(fails_alike) {
                Some(shorter) => (case, finding) = shorter,
                None => return finding,
            }
        }
    }

    /// The cases that have one upset fewer.
    fn shorter(&self, case: &Case) -> Vec<Case> {
        let mut cases = Vec::new();
        for index in (0..case.then.len()).rev() {
            let mut shorter = case.clone();
            let (after, _) = shorter.then.remove(index);
            cases.push(shorter.clone());
            // The next one keeps its time, or else takes the place of the one that has gone.
            if let Some(&(own, _)) = shorter.then.get(index) {
                for time in [after + own, after] {
                    shorter.then[index].0 = time;
                    cases.push(shorter.clone());
                }
            }
        }
        if let Some(((after, second), rest)) = case.then.split_first() {
            let points = &self.reference.points;
            let time = |at: usize| points[at].time();
            let near = (0..points.len()).filter(|at| points[*at].phase == points[case.point].phase);
            let later = near.min_by_key(|at| time(*at).abs_diff(time(case.point) + *after));
            cases.extend(
                [Some(case.point), later]
                    .into_iter()
                    .flatten()
                    .map(|point| Case {
                        point,
                        upset: second.clone(),
                        then: rest.to_vec(),
                    }),
            );
        }
        cases
    }
}
