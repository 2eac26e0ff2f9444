//! The moments of a run without a fault at which the sweep strikes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use uniflow_control::State;

use super::text::span;
use crate::session::{Scene, Sight, StepName};

/// A pause this long between two steps is also struck in its middle.
const LONG_PAUSE: Duration = Duration::from_millis(100);

/// What the cell has been told to do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Setup,
    /// It makes this many parts, and then runs empty.
    Batch(u64),
    /// It goes on making parts.
    Run,
}

pub(crate) struct Point {
    pub phase: Phase,
    pub step: StepName,
    /// The step that started its run, and the flow of the outermost run.
    pub caller: Option<StepName>,
    pub outermost: Arc<str>,
    /// Which time the step has begun in this phase, and when.
    pub nth: u32,
    pub began: Duration,
    /// How far into the step.
    pub delay: Duration,
    /// False for all but one of the points of an instant, which only commands can tell apart.
    pub is_new_moment: bool,
    pub scene: Scene,
    /// For each input, whether it changes before the next moment.
    pub will_change: Vec<bool>,
}

impl Point {
    pub(super) fn time(&self) -> Duration {
        self.began + self.delay
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.delay.is_zero() {
            true => write!(f, "at {}", self.step)?,
            false => write!(f, "{} after {}", span(self.delay), self.step)?,
        }
        if self.nth > 1 {
            write!(f, " #{}", self.nth)?;
        }
        f.write_str(match (self.phase, self.scene.state) {
            (Phase::Setup, _) => " in the setup",
            (_, State::Completing) => " in the cycle, running empty",
            _ => " in the cycle",
        })?;
        (self.caller.iter()).try_for_each(|caller| write!(f, ", for {caller}"))
    }
}

/// The beginning of every step, and the middle of every long pause.
pub(super) fn points(phase: Phase, sights: &[Sight]) -> Vec<Point> {
    let entries = sights.iter().enumerate();
    let entries = entries.flat_map(|(look, sight)| sight.entered.iter().map(move |it| (look, it)));
    let (mut entries, mut points) = (entries.peekable(), Vec::new());
    while let Some((look, entry)) = entries.next() {
        let began = sights[look].time;
        let next = entries.peek().map(|(look, _)| *look);
        let (is_last, next) = (next.is_none(), next.unwrap_or(sights.len() - 1));
        let point = |delay, is_new_moment, look, until| Point {
            phase,
            step: entry.name.clone(),
            caller: entry.caller.clone(),
            outermost: entry.outermost.clone(),
            nth: entry.nth,
            began,
            delay,
            is_new_moment,
            scene: scene_at(sights, look),
            will_change: changes(&sights[look..=until]),
        };
        let pause = sights[next].time - began;
        if pause >= LONG_PAUSE {
            let delay = Duration::from_millis((pause / 2).as_millis() as u64);
            let middle = sights.partition_point(|sight| sight.time < began + delay);
            points.push(point(Duration::ZERO, true, look, middle));
            points.push(point(delay, true, middle, next));
        } else {
            // Of the steps that begin at one moment, the last knows best who is busy.
            points.push(point(
                Duration::ZERO,
                is_last || !pause.is_zero(),
                look,
                next,
            ));
        }
    }
    points
}

/// A part must be aloft a little before and after, to be sure of dropping it.
fn scene_at(sights: &[Sight], look: usize) -> Scene {
    let mut scene = sights[look].scene.clone();
    let around = &sights[look.saturating_sub(2)..sights.len().min(look + 3)];
    (scene.carrying).retain(|carrier| around.iter().all(|it| it.scene.carrying.contains(carrier)));
    scene
}

/// For each input, whether it changes within `sights`.
pub(super) fn changes(sights: &[Sight]) -> Vec<bool> {
    let first = sights[0].scene.inputs.iter().enumerate();
    let changes = |(index, first)| {
        sights
            .iter()
            .any(|it| it.scene.inputs.get(index) != Some(first))
    };
    first.map(changes).collect()
}
