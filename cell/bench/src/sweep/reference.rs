//! The runs without a fault, which show where faults can strike and what the cell should look like.

use std::collections::{HashMap, HashSet};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use uniflow_control::State;
use uniflow_remote::Remote;
use uniflow_value::{TimeSpan, Value};

use super::points::{Phase, Point, changes, points};
use super::script::{Script, approach, one_cycle};
use super::text::span;
use super::{Finding, Sweep, stand_ins};
use crate::session::{Reached, Session, Sight, StepName, Trail, Watch};
use crate::{Failure, Settings, Subject};

/// How long the setup and a cycle may take without a fault, unless the sweep has more patience.
const LIMIT: Duration = Duration::from_secs(3600);

/// No further cycle of the long run is watched once it has had this many looks, which take memory.
const MOST_SIGHTS: usize = 100_000;

/// How many cycles are watched, for the cell to fill and for steps that only some parts take.
pub(super) const LONG_RUN: u64 = 12;

#[derive(Default)]
pub(crate) struct Reference {
    /// The user's steps that come first in every case, and what stands in for those that are missing.
    pub prepare: Vec<String>,
    pub remotes: Vec<(String, Arc<Remote>)>,
    /// The remote tasks and signals for which the sweep has made up an answer or a value.
    pub made_up: Vec<String>,
    pub points: Vec<Point>,
    /// For each input, whether it never changes.
    pub is_steady: Vec<bool>,
    /// How long the setup and the batch take.
    pub took: [Duration; 2],
    /// How long the longest cycle of the long run takes.
    pub longest_cycle: Duration,
    /// How many cycles the long run had, if it was cut short.
    pub watched_only: Option<u64>,
    /// How the cell then stood, if it was the cell that did not go on.
    pub standstill: Option<String>,
    /// How long the setup or a cycle may take.
    limit: Duration,
    /// How often each step begins at most, in the setup and the batch, and in the long run.
    pub visits: [HashMap<StepName, u32>; 2],
    /// Whether the cell counts just the good parts that reach a sink, and drops none.
    pub counts_well: bool,
    pub drops_none: bool,
    pub has_parts: bool,
    /// Why the parts cannot be followed out of the cell, if that fails even with no fault.
    pub cannot_follow: Option<String>,
    /// Whether the cell then cannot even run one more cycle, as when its supply has run out.
    pub cannot_go_on: bool,
    pub reached: Reached,
}

type Recorded<T> = Result<T, Box<Finding>>;

impl Reference {
    /// A cell that cannot run its setup and a cycle, or breaks a rule in later ones, is a finding.
    pub(crate) fn record(
        subject: &Arc<Subject>,
        settings: &Settings,
        sweep: &Sweep,
    ) -> Recorded<Reference> {
        let mut reference = Reference {
            limit: LIMIT.max(sweep.patience),
            ..Reference::default()
        };
        let mut script = Script::new(subject, settings);
        script.play(&sweep.prepare);
        let stand_ins = script.with(|session| stand_ins::of(&session.watch));
        let (remotes, steps, made_up) = stand_ins.unwrap_or_default();
        (reference.remotes, reference.made_up) = (remotes, made_up);
        reference.prepare = steps.iter().chain(&sweep.prepare).cloned().collect();
        script.play(&steps);
        script.play(&[format!(
            "{{ cycles: 1, within: {} }}",
            span(reference.limit)
        )]);
        let first = script.with(|session| session.now()).unwrap_or_default();
        finish(script)?;

        let run = reference.long_run(subject, settings, sweep.patience + 2 * first)?;
        let parts = parts_to_fill(subject, &run);
        let [setup, batch] = reference.batch(subject, settings, parts)?;
        reference.took = [&setup, &batch].map(|it| it[it.len() - 1].time - it[0].time);
        let all = [&setup, &batch, &run].map(|sights| changes(sights));
        let is_steady = |input: usize| all.iter().all(|changes| !changes[input]);
        reference.is_steady = (0..subject.inputs.len()).map(is_steady).collect();
        let phases = [
            (Phase::Setup, setup),
            (Phase::Batch(parts), batch),
            (Phase::Run, run),
        ];
        reference.choose(
            phases
                .iter()
                .flat_map(|(phase, sights)| points(*phase, sights)),
        );
        Ok(reference)
    }

    /// Whether an input has this value throughout the runs without a fault.
    pub(super) fn is_usual(&self, input: usize, value: &Value) -> bool {
        let usual = self
            .points
            .first()
            .and_then(|it| it.scene.inputs[input].as_ref());
        self.is_steady[input] && usual == Some(value)
    }

    /// Watches the program for as long as it goes on by itself, up to [`LONG_RUN`] cycles of at most `limit`.
    fn long_run(
        &mut self,
        subject: &Arc<Subject>,
        settings: &Settings,
        limit: Duration,
    ) -> Recorded<Vec<Sight>> {
        let (mut script, steps) = (
            Script::new(subject, settings),
            approach(Phase::Run, &span(self.limit)),
        );
        let (start, before) = steps.split_last().expect("it has steps");
        script.play(&self.prepare);
        script.play(before);
        let first = script.with(|session| session.watch.cycles).unwrap_or(0);
        let mut sights = watch(&mut script, start, |script| {
            for done in 0..LONG_RUN {
                let began = script.with(|session| session.now()).unwrap_or_default();
                script.wait(limit, |it| {
                    it.cycles > first + done || it.is_at_rest() || it.world.needs_a_person()
                });
                let seen = script.with(|session| {
                    let (took, watch) = (session.now() - began, &session.watch);
                    let sights = watch.trail.as_ref().map_or(0, |it| it.sights.len());
                    (took, watch.cycles - first, watch.state, sights)
                });
                let Some((took, cycles, state, sights)) = seen else {
                    return;
                };
                if cycles > done || state == State::Completed {
                    self.longest_cycle = self.longest_cycle.max(took);
                }
                if cycles <= done || sights > MOST_SIGHTS || state == State::Completed {
                    let is_whole = state == State::Completed || cycles >= LONG_RUN;
                    self.watched_only = (!is_whole).then_some(cycles);
                    let stands = script.with(|session| standstill(session, limit));
                    self.standstill = stands.filter(|_| !is_whole && cycles <= done);
                    return;
                }
            }
        });
        if script.with(|session| has_failed(&session.watch)) == Some(true) {
            script.play(&["{ expect: \"!cell.aborted\" }".into()]);
        }
        self.reached.add(finish(script)?);
        sights.iter_mut().for_each(|it| it.scene.cycles -= first);
        // A cycle that did not end, as when the supply has run out, shows nothing that is usual.
        let ends = |it: &Sight| it.scene.state == State::Completed;
        let cycles = sights
            .last()
            .map_or(0, |last| last.scene.cycles + u64::from(ends(last)));
        sights.truncate(sights.partition_point(|it| it.scene.cycles < cycles).max(1));
        Ok(sights)
    }

    /// Watches the setup, and then a batch of `parts`.
    fn batch(
        &mut self,
        subject: &Arc<Subject>,
        settings: &Settings,
        parts: u64,
    ) -> Recorded<[Vec<Sight>; 2]> {
        let (mut script, limit) = (Script::new(subject, settings), span(self.limit));
        let steps = approach(Phase::Batch(parts), &limit);
        let (start, before) = steps.split_last().expect("it has steps");
        script.play(&self.prepare);
        let setup = watch(&mut script, &before[0], |script| script.play(&before[1..]));
        let all = span((self.limit * parts as u32).min(TimeSpan::MAX));
        let completes = format!("{{ expect: cell.completed, within: {all} }}");
        let batch = watch(&mut script, start, |script| {
            script.play(slice::from_ref(&completes))
        });
        script.with(|session| {
            let (census, good) = (
                session.watch.world.census(),
                subject.plan.signal("cell.good"),
            );
            let good = good.and_then(|good| session.watch.signals[good].as_ref()?.as_i64());
            self.has_parts = census.supplied > 0;
            self.counts_well = subject.names.has_sink() && good == Some(census.made as i64);
            self.drops_none = census.dropped == 0 && self.has_parts;
        });
        let is_sound = script.failure.is_none();
        script.play(&[format!("{{ follow: {limit} }}")]);
        let is_gap = |session: &Session| !session.watch.is_broken && !has_failed(&session.watch);
        if is_sound && script.with_failed(is_gap) == Some(true) {
            let told = |it: Box<Failure>| [vec![it.seen], it.doing].concat().join("; ");
            self.cannot_follow = script.failure.take().map(told);
            let (mut again, cycle) = (Script::new(subject, settings), one_cycle(&limit));
            again.play(&[&self.prepare, &steps[..], &[completes, cycle]].concat());
            self.cannot_go_on = again.failure.is_some();
        }
        self.reached.add(finish(script)?);
        Ok([setup, batch])
    }

    /// Keeps each point at which the cell is as it has not been before. The first cycle and the
    /// later ones differ in what is left from the part before. Of the long run only new steps count.
    fn choose(&mut self, all: impl Iterator<Item = Point>) {
        let (mut steps, mut situations) = (HashSet::new(), HashSet::new());
        let mut first_cycle = None;
        for point in all {
            let visits = &mut self.visits[usize::from(point.phase == Phase::Run)];
            let most = visits.entry(point.step.clone()).or_default();
            *most = point.nth.max(*most);
            let scene = &point.scene;
            let is_later = scene.cycles > *first_cycle.get_or_insert(scene.cycles);
            let step = (
                point.step.clone(),
                point.caller.clone(),
                point.delay.is_zero(),
            );
            let around = (scene.state, scene.steps.clone(), scene.parts, is_later);
            let is_new_situation = situations.insert((step.clone(), point.is_new_moment, around));
            if steps.insert(step) || (is_new_situation && point.phase != Phase::Run) {
                self.points.push(point);
            }
        }
    }
}

/// Whether the cell has aborted, and not for want of parts.
fn has_failed(watch: &Watch) -> bool {
    watch.state == State::Aborted && !watch.world.has_run_out()
}

/// Why a cell has not ended a cycle within `limit`.
fn standstill(session: &Session, limit: Duration) -> String {
    let watch = &session.watch;
    match watch.is_at_rest() || watch.world.needs_a_person() {
        true => watch.situation(),
        false => format!(
            "the next took more than {} s, which `--patience` can raise",
            limit.as_secs()
        ),
    }
}

/// Plays `first` and then `rest`, and gives every look at the cell meanwhile.
fn watch(script: &mut Script, first: &String, rest: impl FnOnce(&mut Script)) -> Vec<Sight> {
    script.with(|session| session.watch.trail = Some(Trail::dense()));
    script.play(slice::from_ref(first));
    rest(script);
    let trail = script.with(|session| session.watch.trail.take());
    trail.flatten().unwrap_or_default().sights
}

fn finish(script: Script) -> Recorded<Reached> {
    let played = script.finish("no fault at all".into());
    played
        .finding
        .map_or(Ok(played.reached), |it| Err(it.into()))
}

/// How many parts it takes until each station has had one and the cell is full: two at least.
fn parts_to_fill(subject: &Subject, run: &[Sight]) -> u64 {
    let (mut seen, mut brings_news) = (HashSet::new(), [false; LONG_RUN as usize + 1]);
    for sight in run {
        for entry in &sight.entered {
            brings_news[sight.scene.cycles as usize] |= seen.insert(&entry.name);
        }
    }
    let most = run.iter().map(|sight| sight.scene.parts).max();
    let full = run.iter().find(|sight| Some(sight.scene.parts) == most);
    let needs = [
        2,
        subject.plan.stations.len() as u64,
        brings_news.iter().take_while(|is_so| **is_so).count() as u64,
        full.map_or(0, |full| full.scene.cycles + 1),
    ];
    let done = run.last().map_or(0, |last| last.scene.cycles) + 1;
    needs.into_iter().max().unwrap_or(1).min(done)
}
