//! What a cell was doing at each moment of a run, from which the sweep learns where it can strike.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use uniflow_control::State;
use uniflow_drivers::SignalRole;
use uniflow_value::Value;

use super::{StepName, Watch};

/// A look at the cell.
pub(crate) struct Sight {
    pub time: Duration,
    /// The steps that have begun since the look before.
    pub entered: Vec<Entry>,
    pub scene: Scene,
}

/// A step's beginning.
pub(crate) struct Entry {
    pub name: StepName,
    /// Which time since the last mark.
    pub nth: u32,
    /// The step that started its run.
    pub caller: Option<StepName>,
    /// The flow of the run that was started from outside.
    pub outermost: Arc<str>,
}

/// What is going on at some moment.
#[derive(Clone)]
pub(crate) struct Scene {
    pub state: State,
    /// The step of each run, outermost first.
    pub steps: Vec<StepName>,
    /// Whether a run is held or paused.
    pub is_halted: bool,
    /// The motors that run on after their tasks.
    running: Vec<Arc<str>>,
    /// The carriers with a part aloft.
    pub carrying: Vec<String>,
    /// The true value of each of the subject's inputs.
    pub inputs: Vec<Option<Value>>,
    /// The runs of the first station so far.
    pub cycles: u64,
    /// How many of the world's parts are under way.
    pub parts: usize,
}

#[derive(Default)]
pub(crate) struct Trail {
    pub sights: Vec<Sight>,
    pub(super) entered: Vec<Entry>,
    /// Whether it also has the looks at which no step began and the state stayed.
    is_dense: bool,
    /// When a step last began or the state changed.
    quiet_since: Duration,
}

/// In a long step, a dense trail's looks are this fraction of its time apart, to save memory.
const THINNING: u32 = 64;

impl Trail {
    pub(crate) fn dense() -> Trail {
        Trail {
            is_dense: true,
            ..Trail::default()
        }
    }

    pub(super) fn look(&mut self, watch: &Watch, has_sampled: bool) {
        let last = self.sights.last().map(|last| &last.scene);
        let is_as_before = |last: &Scene| {
            (last.state, last.is_halted) == (watch.state, !watch.halted.is_empty())
                && self.entered.is_empty()
        };
        let has_news = !last.is_some_and(is_as_before);
        if has_news {
            self.quiet_since = watch.now;
        }
        let apart = watch.now.saturating_sub(self.quiet_since) / THINNING;
        let is_due = (self.sights.last()).is_none_or(|last| watch.now >= last.time + apart);
        if has_news || (self.is_dense && has_sampled && is_due) {
            self.sights.push(Sight {
                time: watch.now,
                entered: std::mem::take(&mut self.entered),
                scene: Scene::of(watch),
            });
        }
    }
}

impl Scene {
    pub(crate) fn of(watch: &Watch) -> Scene {
        let (subject, world) = (&watch.subject, &watch.world);
        let carrying = (subject.names.carriers()).filter(|carrier| world.is_carrying(carrier));
        let plan = &subject.plan;
        let running = plan.flows.iter().enumerate().filter_map(|(index, flow)| {
            let running = plan.signal_for(index, SignalRole::Running)?;
            (watch.signals[running] == Some(true.into())).then(|| flow.name.clone())
        });
        let inputs = subject.inputs.iter();
        Scene {
            state: watch.state,
            steps: watch.steps.values().cloned().collect(),
            is_halted: !watch.halted.is_empty(),
            running: running.collect(),
            carrying: carrying.map(String::from).collect(),
            inputs: inputs.map(|input| world.read(&input.quantity)).collect(),
            cycles: watch.cycles,
            parts: world.parts_under_way().len(),
        }
    }

    /// The flows that have a run, outermost first.
    pub(crate) fn busy(&self) -> IndexSet<&Arc<str>> {
        self.steps.iter().map(StepName::flow).collect()
    }

    /// Whether a flow has a run, or is a motor that is running.
    pub(crate) fn is_at_work(&self, flow: &Arc<str>) -> bool {
        self.steps.iter().any(|step| step.flow() == flow) || self.running.contains(flow)
    }
}
