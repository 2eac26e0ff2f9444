//! Plays steps on a new cell, and keeps them as the scenario that replays it all exactly.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::Finding;
use super::points::Phase;
use super::text::{HEAD, document, span, with_key};
use crate::scenario::{Step, both};
use crate::session::{Checked, Reached, Session, Watch};
use crate::{Failure, Scenario, Settings, Subject};

/// After a failure it plays nothing more, and only adds the steps to its scenario.
pub(super) struct Script<'a> {
    subject: &'a Arc<Subject>,
    session: Option<Session>,
    lines: Vec<String>,
    pub failure: Option<Box<Failure>>,
}

/// What a script has shown.
pub(super) struct Played {
    pub finding: Option<Finding>,
    pub took: Duration,
    pub reached: Reached,
}

/// The steps that take a stopped cell into a phase. A state has `limit` to end in.
pub(crate) fn approach(phase: Phase, limit: &str) -> Vec<String> {
    let mut steps = vec!["{ command: reset }".into()];
    if phase != Phase::Setup {
        steps.push(format!(
            "{{ expect: cell.idle || cell.aborted, within: {limit} }}"
        ));
        if let Phase::Batch(parts) = phase {
            steps.push(format!("{{ complete_after: {parts} }}"));
        }
        steps.push("{ command: start }".into());
    }
    steps
}

pub(super) fn one_cycle(limit: &str) -> String {
    format!("{{ cycles: 1, within: {limit} }}")
}

fn unless_it_panics<T>(work: impl FnOnce() -> Checked<T>) -> Checked<T> {
    let panicked = |_| Err(Failure::new("nothing panics", "a panic, printed above"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
}

impl<'a> Script<'a> {
    pub(super) fn new(subject: &'a Arc<Subject>, settings: &Settings) -> Script<'a> {
        let (session, failure) = match unless_it_panics(|| Session::open(subject, settings)) {
            Ok(session) => (Some(session), None),
            Err(failure) => (None, Some(failure)),
        };
        Script {
            subject,
            session,
            lines: Vec::new(),
            failure,
        }
    }

    /// Looks at the session, unless there has been a failure.
    pub(super) fn with<T>(&mut self, work: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.session
            .as_mut()
            .filter(|_| self.failure.is_none())
            .map(work)
    }

    /// Looks at the session if there has been one.
    pub(super) fn with_failed<T>(&self, work: impl FnOnce(&Session) -> T) -> Option<T> {
        self.session
            .as_ref()
            .filter(|_| self.failure.is_some())
            .map(work)
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Session) -> Checked<T>) -> Option<T> {
        let done = self.with(|session| unless_it_panics(|| work(session)))?;
        done.map_err(|failure| self.failure = Some(failure)).ok()
    }

    /// The steps of `lines`, numbered as they will be in the scenario.
    fn read(&mut self, lines: &[String]) -> Vec<Step> {
        let (subject, before) = (self.subject, self.lines.len());
        let read = |_: &mut Session| Scenario::written(&document("", subject, lines), subject);
        let scenario = (!lines.is_empty()).then(|| self.attempt(read)).flatten();
        let mut steps = scenario.map_or(Vec::new(), |it| it.steps);
        (steps.iter_mut().zip(1..)).for_each(|(step, nth)| step.line = HEAD + before + nth);
        steps
    }

    pub(super) fn play(&mut self, lines: &[String]) {
        let steps = self.read(lines);
        self.lines.extend_from_slice(lines);
        self.attempt(|session| session.play(&steps));
    }

    /// Plays `lines` until `time` has passed, and leaves the step that is then under way as it stands.
    /// Gives how many of them it has played to their ends.
    pub(super) fn play_for(&mut self, lines: &[String], time: Duration) -> usize {
        let end = self
            .with(|session| session.now() + time)
            .unwrap_or_default();
        let mut steps = self.read(lines);
        for (index, (line, step)) in lines.iter().zip(&mut steps).enumerate() {
            let Some(left) = self.with(|session| end.saturating_sub(session.now())) else {
                self.lines.extend_from_slice(&lines[index..]);
                return lines.len();
            };
            let left = Duration::from_millis(left.as_nanos().div_ceil(1_000_000) as u64);
            step.interrupt_after = Some(left);
            self.attempt(|session| session.play(std::slice::from_ref(step)));
            if self.with(|session| session.was_interrupted) == Some(true) {
                (self.lines).push(with_key(line, "interrupt_after", &span(left)));
                return index;
            }
            self.lines.push(line.clone());
        }
        lines.len()
    }

    /// Lets the cell run until `done`, and returns whether it came to that within `limit`.
    pub(super) fn wait(&mut self, limit: Duration, done: impl FnMut(&Watch) -> bool) -> bool {
        let (began, had_failed) = (self.with(|session| session.now()), self.failure.is_some());
        let is_done = self.attempt(|session| session.until(limit, done));
        if let (Some(began), Some(session)) = (began, &self.session) {
            let took = session.now() - began + Duration::from_millis(1);
            self.lines.push(format!("{{ delay: {} }}", span(took)));
            if let Some(failure) = self.failure.as_mut().filter(|_| !had_failed) {
                session.illustrate(failure);
            }
        }
        is_done == Some(true)
    }

    /// Leaves out the steps after the one that failed.
    pub(super) fn cut_short(&mut self) {
        let line = self.failure.as_ref().map_or(0, |failure| failure.line);
        if line > HEAD {
            self.lines.truncate(line - HEAD);
        }
    }

    /// Shuts the cell down, just as at the end of a scenario.
    pub(super) fn finish(self, title: String) -> Played {
        let (mut took, mut reached) = Default::default();
        let closed = self.session.map_or(Ok(()), |mut session| {
            (took, reached) = (session.now(), session.watch.take_reached());
            unless_it_panics(|| session.close())
        });
        let ended = both(self.failure.map_or(Ok(()), Err), closed);
        let finding = ended.err().map(|failure| Finding {
            number: 0,
            scenario: document(&title, self.subject, &self.lines),
            title,
            failure: *failure,
        });
        Played {
            finding,
            took,
            reached,
        }
    }
}
