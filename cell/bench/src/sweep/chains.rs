//! Brief upsets that leave no mark on a cell share one run of it, and so their past.
//!
//! A run stands for its cases only if nothing at all comes of them. Otherwise the case that was
//! struck last gets a cell of its own, and the others are tried again without it.

use std::time::Duration;

use indexmap::IndexMap;

use super::Bench;
use super::cases::Case;
use super::points::Phase;
use super::script::Played;
use super::text::span;
use crate::session::Watch;

/// How far apart two upsets of one run are at least, so that the first is over when the second comes.
const APART: Duration = Duration::from_millis(700);

/// Sorts cases, which are in the order of their points, into those that can share a run.
pub(super) fn chains(bench: &Bench, cases: &[(usize, Case)]) -> Vec<Vec<usize>> {
    let mut kinds = IndexMap::<_, Vec<(Duration, Vec<usize>)>>::new();
    for (index, (_, case)) in cases
        .iter()
        .enumerate()
        .filter(|(_, (_, it))| it.upset.is_brief())
    {
        let point = &bench.reference.points[case.point];
        let chains = kinds.entry((case.upset.kind(), point.phase)).or_default();
        let at = chains.iter().position(|(free, _)| *free <= point.began);
        let at = at.unwrap_or_else(|| {
            chains.push(Default::default());
            chains.len() - 1
        });
        chains[at].0 = point.time() + APART;
        chains[at].1.push(index);
    }
    kinds
        .into_values()
        .flatten()
        .map(|(_, chain)| chain)
        .collect()
}

impl Bench<'_> {
    /// Strikes as many of `chain` as it can in one run. Gives their places in it, and the run, which
    /// has no finding if they have all passed.
    pub(super) fn strike_chain(&self, chain: &[&Case]) -> (Vec<usize>, bool, Played) {
        let (limit, phase) = (self.limit(), self.reference.points[chain[0].point].phase);
        let mut script = self.begin(phase, chain[0].upset.preparation());
        let (mut struck, mut is_unmarked) = (Vec::new(), true);
        for (index, case) in chain.iter().enumerate() {
            let point = &self.reference.points[case.point];
            let has_begun = |watch: &Watch| watch.visits_of(&point.step).count >= point.nth;
            if index > 0 {
                // An earlier upset can have changed the order of the stations' steps.
                if script.with(|session| has_begun(&session.watch)) != Some(false) {
                    continue;
                }
                script.play(case.upset.preparation().as_slice());
            }
            script.wait(self.limit_for(point), |watch| {
                has_begun(watch) || watch.has_had_alarm || watch.is_at_rest()
            });
            let is_due =
                script.with(|it| has_begun(&it.watch) && self.is_unmarked(&it.watch, phase));
            if is_due != Some(true) {
                is_unmarked = false;
                break;
            }
            let delay = format!("{{ delay: {} }}", span(point.delay));
            let delay = Vec::from_iter((!point.delay.is_zero()).then_some(delay));
            script.play(&[delay, case.upset.onset(), case.upset.release(&span(limit))].concat());
            struck.push(index);
        }
        if is_unmarked {
            let upsets = [&chain[0].upset];
            script.play(&self.settling(&upsets));
            is_unmarked = script.with(|it| self.is_unmarked(&it.watch, phase)) == Some(true);
        }
        if is_unmarked {
            script.play(&[self.coming_to_rest(phase, &[]), self.ending(&[])].concat());
        }
        let played = script.finish(String::new());
        (struck, is_unmarked && played.finding.is_none(), played)
    }

    /// Whether there has been no alarm, and no sequence has taken a step more often than without a fault.
    fn is_unmarked(&self, watch: &Watch, phase: Phase) -> bool {
        let usual = &self.reference.visits[usize::from(phase == Phase::Run)];
        let mut steps =
            (watch.visits.iter()).filter(|(step, _)| self.subject.is_sequence(step.flow()));
        !watch.has_had_alarm
            && steps.all(|(step, visits)| visits.count <= usual.get(step).copied().unwrap_or(0))
    }
}
