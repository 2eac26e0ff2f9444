//! The cases, and the steps that try each.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use uniflow_control::State;
use uniflow_drivers::Kind;
use uniflow_value::TimeSpan;

use super::Bench;
use super::points::{Phase, Point};
use super::script::{Script, approach, one_cycle};
use super::text::{quoted, span};
use super::upset::{PAUSE, Pause, Upset};
use crate::session::{Sight, Trail, own_task};

/// How long a hold or a breakpoint lasts the first time at each step of a sequence.
const LONG_PAUSE: Duration = Duration::from_secs(30);

/// How far apart the moments are at which a device that stands idle has the same fault.
const IDLE_APART: Duration = Duration::from_millis(100);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Case {
    /// An index in the reference's points.
    pub point: usize,
    pub upset: Upset,
    /// Further upsets, each with its time after the one before.
    pub then: Vec<(Duration, Upset)>,
}

/// A case that has been played until its cell is ready to start again.
pub(super) struct Struck<'a> {
    pub script: Script<'a>,
    pub title: String,
    /// When the last upset came.
    pub time: Duration,
}

impl Struck<'_> {
    /// What the cell has done since the last upset, if that was asked for.
    pub(super) fn aftermath(&mut self) -> Vec<Sight> {
        let trail = self.script.with(|session| session.watch.trail.take());
        let mut sights = trail.flatten().unwrap_or_default().sights;
        sights.iter_mut().for_each(|it| it.time -= self.time);
        sights
    }
}

impl Bench<'_> {
    /// Every upset that applies, at every point.
    pub(super) fn cases(&self) -> Vec<Case> {
        let (mut cases, mut seen) = (Vec::new(), HashSet::new());
        let mut last_struck = HashMap::<Upset, &Point>::new();
        for (index, point) in self.reference.points.iter().enumerate() {
            let is_first = point.delay.is_zero() && seen.insert(&point.step);
            for upset in self.upsets_at(point, is_first) {
                if (last_struck.get(&upset)).is_some_and(|last| self.repeats(&upset, last, point)) {
                    continue;
                }
                last_struck.insert(upset.clone(), point);
                cases.push(Case {
                    point: index,
                    upset,
                    then: Vec::new(),
                });
            }
        }
        cases
    }

    /// Whether a fault strikes a device that is idle, and was so when it was struck just before.
    fn repeats(&self, upset: &Upset, last: &Point, point: &Point) -> bool {
        let Upset::Fault { on, .. } = upset else {
            return false;
        };
        let plan = &self.subject.plan;
        let has_tasks = plan
            .flow(on)
            .is_ok_and(|it| plan.flows[it].kind != Kind::Io);
        let is_idle = !last.scene.is_at_work(on) && !point.scene.is_at_work(on);
        let is_soon = last.phase == point.phase && point.time() < last.time() + IDLE_APART;
        has_tasks && is_idle && is_soon
    }

    fn upsets_at(&self, point: &Point, is_first: bool) -> Vec<Upset> {
        let (plan, scene, [flow, task, step]) = (&self.subject.plan, &point.scene, &point.step.0);
        let mut flows = vec![flow, &point.outermost];
        flows.dedup();
        let mut upsets = self.commands(&flows, scene);
        if is_first && point.nth == 1 && self.subject.is_sequence(flow) {
            let breakpoint = Pause::Breakpoint(flow.clone(), format!("{}.{step}", own_task(task)));
            let hold = (scene.state == State::Execute).then_some(Pause::Hold);
            let pauses = hold.into_iter().chain([breakpoint.clone()]);
            upsets.push(Upset::Pause(breakpoint, PAUSE));
            upsets.extend(pauses.map(|pause| Upset::Pause(pause, LONG_PAUSE)));
        }
        if point.is_new_moment {
            upsets.extend(self.interventions(&flows, scene));
            let runs_empty = plan.stations.len() > 1 && scene.state == State::Execute;
            upsets.extend(runs_empty.then_some(Upset::Command("complete")));
            upsets.extend(self.outages());
            upsets.extend(self.faults(scene, |input| point.will_change[input]));
        }
        upsets
    }

    /// The title of a case's first upset.
    pub(super) fn title(&self, case: &Case) -> String {
        format!("{} {}", case.upset, self.reference.points[case.point])
    }

    /// How long the cell may take to finish or to stop.
    pub(crate) fn limit(&self) -> Duration {
        let (reference, [setup, batch]) = (self.reference, self.reference.took);
        self.beyond_twice(setup + batch.max(reference.longest_cycle))
    }

    /// How long the cell may take to come to a point.
    pub(super) fn limit_for(&self, point: &Point) -> Duration {
        self.limit().max(self.beyond_twice(point.time()))
    }

    fn beyond_twice(&self, usual: Duration) -> Duration {
        Duration::from_secs((self.sweep.patience + 2 * usual).as_secs()).min(TimeSpan::MAX)
    }

    /// A new cell that has just been given the command that begins `phase`, and `first` before that.
    pub(super) fn begin(&self, phase: Phase, first: Option<String>) -> Script<'_> {
        let mut steps = self.reference.prepare.clone();
        steps.extend(approach(phase, &span(self.limit())));
        steps.splice(steps.len() - 1..steps.len() - 1, first);
        let mut script = Script::new(self.subject, self.settings);
        script.play(&steps);
        script
    }

    /// Plays a case until its cell is ready to start again. With `is_traced` its aftermath is kept.
    pub(super) fn strike(&self, case: &Case, is_traced: bool) -> Struck<'_> {
        let (point, limit) = (&self.reference.points[case.point], span(self.limit()));
        let (mut script, mut title) = (
            self.begin(point.phase, case.upset.preparation()),
            self.title(case),
        );
        let (step, nth) = (quoted(&point.step.to_string()), point.nth);
        let within = span(self.limit_for(point));
        let mut steps = vec![format!("{{ reach: {step}, nth: {nth}, within: {within} }}")];
        steps.extend(
            (!point.delay.is_zero()).then(|| format!("{{ delay: {} }}", span(point.delay))),
        );
        script.play(&steps);

        let (mut upsets, mut releases) = (vec![&case.upset], Vec::new());
        for (after, next) in &case.then {
            steps = upsets[upsets.len() - 1].onset();
            let onset = steps.len();
            releases.splice(0..0, upsets[upsets.len() - 1].release(&limit));
            steps.extend(releases.iter().cloned());
            steps.extend(self.coming_to_rest(point.phase, &upsets));
            steps.extend(self.ending(&upsets));
            let played = script.play_for(&steps, *after);
            // A pause that was cut short must still be ended.
            releases.drain(..played.saturating_sub(onset).min(releases.len()));
            releases.retain(|step| !step.starts_with("{ repair:"));
            if let Some(state) = script.with(|session| session.watch.state) {
                title += &format!(", then {next} {} later while {state}", span(*after));
            }
            upsets.push(next);
        }
        let time = script.with(|session| {
            session.watch.trail = is_traced.then(Trail::default);
            session.now()
        });
        let last = upsets[upsets.len() - 1];
        steps = [last.onset(), last.release(&limit), releases].concat();
        steps.extend(self.coming_to_rest(point.phase, &upsets));
        script.play(&steps);
        Struck {
            script,
            title,
            time: time.unwrap_or_default(),
        }
    }

    /// The cell finishes or stops as it must after these upsets, and is made ready again.
    pub(super) fn coming_to_rest(&self, phase: Phase, upsets: &[&Upset]) -> Vec<String> {
        let mut steps = self.settling(upsets);
        if phase == Phase::Setup {
            // A fault that the setup has not noticed is still there for the first cycle.
            steps.push("{ try: start }".into());
            steps.extend(self.settling(&[]));
        }
        steps.extend(self.sweep.tidy.iter().cloned());
        steps.push(format!("{{ ready: {} }}", span(self.limit())));
        steps.extend(self.audit(upsets, 0));
        steps
    }

    /// The cell comes to rest, as it must after these upsets. If it has come through them, it first
    /// runs another cycle, since a reset could wipe out the harm that they have done.
    pub(crate) fn settling(&self, upsets: &[&Upset]) -> Vec<String> {
        let more = u8::from(self.reference.standstill.is_none());
        let settle = format!("{{ settle: {}, more: {more} }}", span(self.limit()));
        let outcome = match upsets {
            [only] => only.outcome(),
            _ => None,
        };
        let outcome = outcome.map(|condition| format!("{{ expect: {} }}", quoted(condition)));
        [settle].into_iter().chain(outcome).collect()
    }

    /// A cell that is ready makes parts again, and those that were in it leave.
    pub(super) fn ending(&self, upsets: &[&Upset]) -> Vec<String> {
        let limit = span(self.limit());
        let mut steps = Vec::from_iter(match self.reference.cannot_follow {
            None => Some(format!("{{ follow: {limit} }}")),
            Some(_) => (!self.reference.cannot_go_on).then(|| one_cycle(&limit)),
        });
        steps.extend(self.audit(upsets, 0));
        steps
    }

    /// No part is lost or miscounted. `dropped` parts had fallen before these upsets.
    pub(crate) fn audit(&self, upsets: &[&Upset], dropped: u64) -> Vec<String> {
        // A gripper that was jammed lets go once it is freed, wherever a second upset has left it.
        let is_jam = |upset: &Upset| match upset {
            Upset::Fault { kind, on, .. } => *kind == "stall" && self.subject.is_gripper(on),
            _ => false,
        };
        let may_drop =
            (upsets.iter()).any(|it| it.may_drop_a_part() || (upsets.len() > 1 && is_jam(it)));
        let conditions = [
            (self.reference.drops_none && !may_drop)
                .then(|| format!("sim.world.dropped == {dropped}")),
            (self.reference.counts_well).then(|| "cell.good <= sim.world.made".into()),
        ];
        let conditions = conditions.into_iter().flatten();
        conditions
            .map(|it| format!("{{ expect: {} }}", quoted(&it)))
            .collect()
    }
}

impl Case {
    pub(super) fn upsets(&self) -> Vec<&Upset> {
        let later = self.then.iter().map(|(_, upset)| upset);
        [&self.upset].into_iter().chain(later).collect()
    }
}
