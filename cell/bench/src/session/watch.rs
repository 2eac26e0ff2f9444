//! What the bench knows of a running cell: all its events, and the world beside it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow_control::{
    Alarm, CellHandle, Command, DeviceHealth, Event, EventKind, Listener, Mode, Outcome, PackMl,
    RunInfo, Severity, State,
};
use uniflow_drivers::DeviceId;
use uniflow_remote::{RemoteFault, Script};
use uniflow_sim::{Quantity, World};
use uniflow_store::Memory;
use uniflow_value::Value;

use super::Checked;
use super::promises::{Promises, View};
use super::reached::Reached;
use super::story::Story;
use super::trail::{Entry, Trail};
use crate::fault::{Effect, Injection};
use crate::scenario::{Condition, Cue, Reading};
use crate::{Failure, Subject};

/// A step's flow, task and own name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepName(pub [Arc<str>; 3]);

impl StepName {
    pub(crate) fn of(run: &RunInfo, step: &Arc<str>) -> StepName {
        StepName([run.flow.clone(), run.task.clone(), step.clone()])
    }

    pub(crate) fn flow(&self) -> &Arc<str> {
        &self.0[0]
    }
}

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

/// Where the listener, on the pump thread, leaves the cell's events.
struct Inbox {
    events: Vec<Event>,
    state: State,
    cycles: u64,
    /// The count of cycles at which the program is told to complete.
    last_cycle: Option<(u64, CellHandle)>,
}

impl Inbox {
    fn new() -> Arc<Mutex<Inbox>> {
        Arc::new(Mutex::new(Inbox {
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
    pub scripted: Vec<Cue>,
    /// When the present controller started.
    pub epoch: Duration,
    pub now: Duration,
    pub state: State,
    mode: Mode,
    pub cycles: u64,
    pub signals: Vec<Option<Value>>,
    pub health: Vec<DeviceHealth>,
    pub alarms: Vec<Alarm>,
    /// The live runs, by their ids.
    pub runs: BTreeMap<u64, RunInfo>,
    /// The step of each, and those that are held or paused.
    pub steps: BTreeMap<u64, StepName>,
    pub halted: BTreeSet<u64>,
    pub(super) is_frozen: bool,
    /// Whether there has ever been an alarm.
    pub has_had_alarm: bool,
    /// Every step that has ever begun.
    pub visits: HashMap<StepName, Visits>,
    reached: Reached,
    /// If present, each look is added to it.
    pub trail: Option<Trail>,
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
    /// The devices that are not simulated.
    pub(super) real: Vec<DeviceId>,
    is_virtual: bool,
    /// For each signal of a real device, what the world calls it.
    mirrors: HashMap<usize, Quantity>,
    steps_begun: u64,
    /// The count and the sum of the times of each step, and with no step's name of each task.
    times: HashMap<StepName, (u32, Duration)>,
    inbox: Arc<Mutex<Inbox>>,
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
            mode: Mode::Production,
            state: State::Stopped,
            cycles: 0,
            signals: vec![None; plan.signals.len()],
            health: vec![DeviceHealth::Connecting; plan.devices.len()],
            alarms: Vec::new(),
            runs: BTreeMap::new(),
            visits: HashMap::new(),
            steps: BTreeMap::new(),
            halted: BTreeSet::new(),
            is_frozen: false,
            has_had_alarm: false,
            reached: Reached::default(),
            trail: None,
            story: Story::default(),
            struck: Vec::new(),
            kept: Vec::new(),
            tolerated: usize::MAX,
            is_broken: false,
            promises: Promises::new(subject, real),
            real: real.into(),
            is_virtual,
            mirrors: mirrored.filter_map(mirror).collect(),
            steps_begun: 0,
            times: HashMap::new(),
            inbox: Inbox::new(),
            heard: Vec::new(),
        }
    }

    pub(super) fn listener(&self) -> Listener {
        let inbox = self.inbox.clone();
        Box::new(move |event| {
            let mut inbox = inbox.lock();
            inbox.events.push(event.clone());
            match event.kind {
                EventKind::State { state, .. } => inbox.state = state,
                EventKind::Fed { .. } => inbox.cycles += 1,
                _ => return,
            }
            // A command given here is taken before the next cycle can begin.
            let (cycles, may) = (inbox.cycles, inbox.state.after(PackMl::Complete).is_some());
            if let Some((_, cell)) = inbox.last_cycle.take_if(|(last, _)| may && cycles >= *last) {
                cell.command(PackMl::Complete);
            }
        })
    }

    /// Has the program complete after this many more cycles, or with `None` go on.
    pub(super) fn complete_after(&self, cycles: Option<u64>, cell: &CellHandle) {
        let mut inbox = self.inbox.lock();
        inbox.last_cycle = cycles.map(|cycles| (inbox.cycles.saturating_add(cycles), cell.clone()));
    }

    /// The controller is gone, with all that it knew.
    pub(super) fn forget_controller(&mut self, now: Duration) {
        (self.epoch, self.state, self.mode) = (now, State::Stopped, Mode::Production);
        (self.inbox, self.script) = (Inbox::new(), Arc::default());
        self.signals.fill(None);
        self.health.fill(DeviceHealth::Connecting);
        self.alarms.clear();
        self.runs.clear();
        self.steps.clear();
        self.halted.clear();
        self.judge(Promises::controller_dies);
    }

    /// Lets the checks of the promises see the cell as it is now.
    pub(super) fn judge<T>(&mut self, work: impl FnOnce(&mut Promises, &View) -> T) -> T {
        let view = View {
            subject: &self.subject,
            world: &self.world,
            real: &self.real,
            is_virtual: self.is_virtual,
            now: self.now,
            state: self.state,
            mode: self.mode,
            signals: &self.signals,
            health: &self.health,
            alarms: &self.alarms,
            runs: &self.runs,
            halted: &self.halted,
            struck: &self.struck,
            is_frozen: self.is_frozen,
        };
        work(&mut self.promises, &view)
    }

    /// Notes a command that the bench is about to give.
    pub(super) fn will_command(&mut self, command: &Command) {
        if matches!(command, Command::PackMl(PackMl::Reset | PackMl::Start)) {
            self.mark();
        }
        if let Command::PackMl(command) = command {
            self.reached.commands.insert((self.state, *command));
        }
        self.promises.commanded(Some(command), self.now);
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
        for fault in &self.struck {
            if let Effect::Remote(vanished @ RemoteFault::Vanished) = fault.effect {
                self.script.strike(&fault.on, vanished);
            }
        }
    }

    /// All that the cell has reached so far.
    pub(crate) fn take_reached(&mut self) -> Reached {
        self.reached.steps.extend(self.visits.keys().cloned());
        std::mem::take(&mut self.reached)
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
        // On the wire the world is read first: whatever commanded what it shows is then among the
        // events. In virtual time it has stood still since they happened, and is read after them.
        let mut is_due = !self.is_virtual && self.judge(Promises::sample);
        let mut heard = std::mem::take(&mut self.heard);
        std::mem::swap(&mut heard, &mut self.inbox.lock().events);
        let mut all = Ok(());
        for mut event in heard.drain(..) {
            event.time += self.epoch;
            all = all.and(self.judge(|promises, view| promises.hear(&event.kind, view)));
            self.hear(&event);
            self.story.keep(event);
        }
        self.heard = heard;
        all?;
        is_due |= self.is_virtual && self.judge(Promises::sample);
        if let Some(mut trail) = self.trail.take() {
            trail.look(self, is_due);
            self.trail = Some(trail);
        }
        if is_due {
            self.script.advance(now);
            self.check_world()?;
            self.judge(Promises::check)?;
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

    fn hear(&mut self, event: &Event) {
        self.reached.hear(&event.kind, |id| self.runs.get(id));
        match &event.kind {
            EventKind::RunStarted { run } => {
                self.runs.insert(run.id, run.clone());
            }
            EventKind::Step { run, from, to } => {
                if let Some(from) = from {
                    self.add_time(run, &from.step, from.took);
                }
                if from.is_none() {
                    // Nothing holds a cleanup.
                    self.halted.remove(&run.id);
                }
                to.iter().for_each(|step| self.enter(run, step));
            }
            EventKind::RunEnded { record } => {
                if record.outcome == Outcome::Done {
                    self.add_time(&record.run, &Arc::default(), record.took);
                }
                self.runs.remove(&record.run.id);
                self.steps.remove(&record.run.id);
                self.halted.remove(&record.run.id);
            }
            EventKind::Pace { run, halted: true } => drop(self.halted.insert(*run)),
            EventKind::Pace { run, .. } => drop(self.halted.remove(run)),
            EventKind::State { state, mode } => (self.state, self.mode) = (*state, *mode),
            EventKind::Fed { .. } => self.cycles += 1,
            EventKind::Device { device, health, .. } if *device < self.health.len() => {
                self.health[*device] = *health
            }
            EventKind::Signal { signal, value } => {
                self.signals[*signal] = value.clone();
                if let Some((quantity, value)) = self.mirrors.get(signal).zip(value.clone()) {
                    self.world.mirror(quantity, value);
                }
            }
            EventKind::AlarmRaised { alarm } => {
                self.has_had_alarm |= alarm.severity == Severity::Alarm;
                self.alarms.push(alarm.clone());
            }
            EventKind::AlarmChanged { alarm } => {
                let is_it =
                    |one: &&mut Alarm| (&one.source, &one.code) == (&alarm.source, &alarm.code);
                (self.alarms.iter_mut().filter(is_it)).for_each(|one| one.clone_from(alarm));
            }
            EventKind::AlarmCleared { alarm } => {
                (self.alarms)
                    .retain(|one| (&one.source, &one.code) != (&alarm.source, &alarm.code));
            }
            _ => {}
        }
    }

    fn enter(&mut self, run: &RunInfo, step: &Arc<str>) {
        let name = StepName::of(run, step);
        let visits = self.visits.entry(name.clone()).or_default();
        self.steps_begun += 1;
        visits.count = visits.count.saturating_add(1);
        if visits.count == 1 {
            visits.first = self.steps_begun;
        }
        if let Some(trail) = &mut self.trail {
            trail.entered.push(Entry {
                name: name.clone(),
                nth: visits.count,
                caller: run
                    .parent
                    .and_then(|parent| self.steps.get(&parent))
                    .cloned(),
                outermost: self.runs.get(&run.root).unwrap_or(run).flow.clone(),
            });
        }
        self.steps.insert(run.id, name);
    }

    fn add_time(&mut self, run: &RunInfo, step: &Arc<str>, took: Duration) {
        let (count, sum) = self.times.entry(StepName::of(run, step)).or_default();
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
