//! What the bench knows of a running cell: all its events, and the world beside it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow_control::{
    Alarm, CellHandle, DeviceHealth, Event, EventKind, Listener, Outcome, PackMl, RunInfo, State,
};
use uniflow_drivers::DeviceId;
use uniflow_remote::Script;
use uniflow_sim::{Quantity, World};
use uniflow_store::Memory;
use uniflow_value::Value;

use super::Checked;
use super::promises::Promises;
use super::story::Story;
use crate::fault::Injection;
use crate::scenario::{Condition, Cue, Reading};
use crate::{Failure, Subject};

/// A step's flow, task and own name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepName(pub [Arc<str>; 3]);

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// How often a step has begun since the last mark, and how many steps began before it first did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Visits {
    pub count: u32,
    pub first: u64,
}

/// A step's beginning.
pub(crate) struct Entry {
    pub name: StepName,
    /// Which time since the mark.
    pub nth: u32,
    pub run: RunInfo,
}

/// The listener's side, on the pump thread.
struct Ear {
    events: Vec<Event>,
    state: State,
    cycles: u64,
    /// The count of cycles at which the program is told to complete.
    last_cycle: Option<(u64, CellHandle)>,
}

impl Ear {
    fn new() -> Arc<Mutex<Ear>> {
        Arc::new(Mutex::new(Ear {
            events: Vec::new(),
            state: State::Stopped,
            cycles: 0,
            last_cycle: None,
        }))
    }
}

pub(crate) struct Watch {
    pub subject: Arc<Subject>,
    pub world: World,
    pub script: Arc<Script>,
    /// What outlives a controller.
    pub store: Memory,
    /// What has been said of remote devices, to be said again to the next controller.
    scripted: Vec<Cue>,
    /// When the present controller started.
    pub epoch: Duration,
    pub now: Duration,
    pub state: State,
    pub cycles: u64,
    pub signals: Vec<Option<Value>>,
    pub health: Vec<DeviceHealth>,
    pub alarms: Vec<Alarm>,
    /// The live runs, each with how often it has begun its task or its cleanup.
    pub runs: BTreeMap<u64, (RunInfo, u8)>,
    /// Each of them after its parent.
    pub children: BTreeSet<(Option<u64>, u64)>,
    /// Every step that has ever begun.
    pub visits: HashMap<StepName, Visits>,
    /// If present, each step is added as it begins.
    pub entered: Option<Vec<Entry>>,
    pub story: Story,
    /// The faults that have not been repaired.
    pub struck: Vec<Injection>,
    /// The conditions that must keep a value.
    pub kept: Vec<(Condition, bool)>,
    /// How many violations of the world the scenario expects.
    pub tolerated: usize,
    /// Whether something that must always hold has not.
    pub is_broken: bool,
    pub(super) promises: Promises,
    /// For each signal of a real device, what the world calls it.
    mirrors: HashMap<usize, Quantity>,
    steps_begun: u64,
    /// The count and the sum of the times of each step, and with no step's name of each task.
    times: HashMap<StepName, (u32, Duration)>,
    ear: Arc<Mutex<Ear>>,
    heard: Vec<Event>,
}

impl Watch {
    pub(super) fn new(subject: &Arc<Subject>, real: &[DeviceId], is_virtual: bool) -> Watch {
        let plan = &subject.plan;
        let mirror = |(index, signal): (usize, &uniflow_control::SignalPlan)| {
            let (flow, name) = signal.name.split_once('.')?;
            let device = subject.device(flow).filter(|id| real.contains(id))?;
            Some((index, Quantity::of_device(device, name)))
        };
        let mirrored = plan.signals.iter().enumerate().filter(|_| !real.is_empty());
        Watch {
            subject: subject.clone(),
            world: World::new(plan),
            store: Memory::default(),
            scripted: Vec::new(),
            epoch: Duration::ZERO,
            script: Arc::default(),
            now: Duration::ZERO,
            state: State::Stopped,
            cycles: 0,
            signals: vec![None; plan.signals.len()],
            health: vec![DeviceHealth::Connecting; plan.devices.len()],
            alarms: Vec::new(),
            runs: BTreeMap::new(),
            children: BTreeSet::new(),
            visits: HashMap::new(),
            entered: None,
            story: Story::default(),
            struck: Vec::new(),
            kept: Vec::new(),
            tolerated: usize::MAX,
            is_broken: false,
            promises: Promises::new(subject, real, is_virtual),
            mirrors: mirrored.filter_map(mirror).collect(),
            steps_begun: 0,
            times: HashMap::new(),
            ear: Ear::new(),
            heard: Vec::new(),
        }
    }

    pub(super) fn listener(&self) -> Listener {
        let ear = self.ear.clone();
        Box::new(move |event| {
            let mut ear = ear.lock();
            ear.events.push(event.clone());
            match event.kind {
                EventKind::State { state, .. } => ear.state = state,
                EventKind::Cycle { .. } => ear.cycles += 1,
                _ => return,
            }
            // A command given here is taken before the next cycle can begin.
            let (cycles, may) = (ear.cycles, ear.state.after(PackMl::Complete).is_some());
            if let Some((_, cell)) = ear.last_cycle.take_if(|(last, _)| may && cycles >= *last) {
                cell.command(PackMl::Complete);
            }
        })
    }

    /// Has the program complete after this many more cycles, or with `None` go on.
    pub(super) fn complete_after(&self, cycles: Option<u64>, cell: &CellHandle) {
        let mut ear = self.ear.lock();
        ear.last_cycle = cycles.map(|cycles| (ear.cycles.saturating_add(cycles), cell.clone()));
    }

    /// The controller is gone, with all that it knew.
    pub(super) fn forget_controller(&mut self, now: Duration) {
        (self.epoch, self.state) = (now, State::Stopped);
        (self.ear, self.script) = (Ear::new(), Arc::default());
        self.signals.fill(None);
        self.health.fill(DeviceHealth::Connecting);
        self.alarms.clear();
        self.children.clear();
        for (run, _) in std::mem::take(&mut self.runs).into_values() {
            self.promises.set_busy(&run, false);
        }
    }

    pub(super) fn cue(&mut self, cue: &Cue) -> Result<(), String> {
        self.scripted.push(cue.clone());
        match cue.clone() {
            Cue::Signal(signal, value) => self.script.set(&signal, value),
            Cue::Answer(task, answer, after) => self.script.answer(&task, answer, after),
        }
    }

    pub(super) fn replay_script(&mut self) {
        for cue in std::mem::take(&mut self.scripted) {
            // It was sound the first time.
            let _ = self.cue(&cue);
        }
    }

    /// From here, steps are counted afresh.
    pub(crate) fn mark(&mut self) {
        self.visits.values_mut().for_each(|visits| visits.count = 0);
    }

    /// Catches up with the cell, and checks all that must always hold.
    pub(super) fn look(&mut self, now: Duration) -> Checked {
        self.catch_up(now).inspect_err(|_| self.is_broken = true)
    }

    fn catch_up(&mut self, now: Duration) -> Checked {
        self.now = now;
        // The world is read first: whatever commanded what it shows is then among the events.
        let is_due = self.promises.sample(&self.world, now);
        let mut heard = std::mem::take(&mut self.heard);
        std::mem::swap(&mut heard, &mut self.ear.lock().events);
        let mut all = Ok(());
        for mut event in heard.drain(..) {
            event.time += self.epoch;
            all = all.and(self.hear(&event));
            self.story.keep(event);
        }
        self.heard = heard;
        all?;
        if is_due {
            self.check_world()?;
            self.check_promises()?;
        }
        self.kept.iter().try_for_each(|(condition, wanted)| {
            let word = if *wanted { "always" } else { "never" };
            let is_kept = match condition.eval(&mut |reading| self.read(reading)) {
                Ok(value) => value == Value::Bool(*wanted),
                // While a killed controller comes back, it has no values to judge.
                Err(fault) => {
                    fault.code == uniflow_value::code::STALE
                        && self.health.contains(&DeviceHealth::Connecting)
                }
            };
            match is_kept {
                true => Ok(()),
                false => Err(Failure::new(
                    format!("{word} `{}`", condition.text()),
                    self.explain(condition),
                )),
            }
        })
    }

    pub(super) fn check_world(&self) -> Checked {
        match self.world.violation(self.tolerated) {
            None => Ok(()),
            Some(violation) => {
                let expected = format!(
                    "no violation in the simulated world, such as `{}`",
                    violation.code
                );
                Err(Failure::new(expected, violation.message))
            }
        }
    }

    fn hear(&mut self, event: &Event) -> Checked {
        match &event.kind {
            EventKind::RunStarted { run } => {
                self.promises.set_busy(run, true);
                self.runs.insert(run.id, (run.clone(), 0));
                self.children.insert((run.parent, run.id));
            }
            EventKind::Step { run, from, to } => {
                match (from, self.runs.get_mut(&run.id)) {
                    (Some(from), _) => self.add_time(run, &from.step, from.took),
                    (None, Some((_, starts))) => *starts = starts.saturating_add(1),
                    (None, None) => {}
                }
                to.iter().for_each(|step| self.enter(run, step));
            }
            EventKind::RunEnded { record } => {
                self.promises.set_busy(&record.run, false);
                if record.outcome == Outcome::Done {
                    self.add_time(&record.run, &Arc::default(), record.took);
                }
                self.children.remove(&(record.run.parent, record.run.id));
                let ended = self.runs.remove(&record.run.id);
                self.check_arrival(record)?;
                return self.check_ending(record, ended.map_or(0, |(_, starts)| starts));
            }
            EventKind::State { state, .. } => self.state = *state,
            EventKind::Cycle { .. } => self.cycles += 1,
            EventKind::Device { device, health, .. } => self.health[*device] = *health,
            EventKind::Signal { signal, value } => {
                self.signals[*signal] = value.clone();
                if let Some((quantity, value)) = self.mirrors.get(signal).zip(value.clone()) {
                    self.world.mirror(quantity, value);
                }
            }
            EventKind::AlarmRaised { alarm } => self.alarms.push(alarm.clone()),
            EventKind::AlarmCleared { alarm } => {
                (self.alarms)
                    .retain(|one| (&one.source, &one.code) != (&alarm.source, &alarm.code));
            }
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, run: &RunInfo, step: &Arc<str>) {
        let name = StepName([run.flow.clone(), run.task.clone(), step.clone()]);
        let logged = self.entered.as_mut().map(|entered| (entered, name.clone()));
        let visits = self.visits.entry(name).or_default();
        self.steps_begun += 1;
        visits.count = visits.count.saturating_add(1);
        if visits.count == 1 {
            visits.first = self.steps_begun;
        }
        if let Some((entered, name)) = logged {
            let (nth, run) = (visits.count, run.clone());
            entered.push(Entry { name, nth, run });
        }
    }

    fn add_time(&mut self, run: &RunInfo, step: &Arc<str>, took: Duration) {
        let name = StepName([run.flow.clone(), run.task.clone(), step.clone()]);
        let (count, sum) = self.times.entry(name).or_default();
        (*count, *sum) = (*count + 1, *sum + took);
    }

    pub(crate) fn mean_times(&self) -> BTreeMap<String, f64> {
        let mean = |(name, (count, sum)): (&StepName, &(u32, Duration))| {
            let seconds = (*sum / *count).as_micros() as f64 / 1e6;
            (name.to_string().trim_end_matches('.').to_owned(), seconds)
        };
        self.times.iter().map(mean).collect()
    }

    pub(crate) fn visits_of(&self, step: &StepName) -> Visits {
        self.visits.get(step).copied().unwrap_or_default()
    }

    fn read(&self, reading: &Reading) -> Option<Value> {
        match reading {
            Reading::Signal(signal) => self.signals[*signal].clone(),
            Reading::World(quantity) => self.world.read(quantity),
            Reading::Records(kind) => Some(Value::Int(self.store.count(kind) as i64)),
            Reading::Calls(task) => Some(Value::Int(self.script.calls(task).0 as i64)),
        }
    }

    pub(super) fn holds(&self, condition: &Condition) -> bool {
        condition.eval(&mut |reading| self.read(reading)) == Ok(Value::Bool(true))
    }

    pub(super) fn explain(&self, condition: &Condition) -> String {
        let values = condition.explain(&mut |reading| self.read(reading));
        match condition.eval(&mut |reading| self.read(reading)) {
            Err(fault) if fault.code != uniflow_value::code::STALE => fault.message,
            Ok(value) if values.is_empty() => format!("it is {value}"),
            _ => values,
        }
    }
}
