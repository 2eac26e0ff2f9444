//! The PackML state machine: entering each state, its task, and when it is done.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use uniflow::{Control, Outcome, Run, RunId, Signal};
use uniflow_drivers::Effect;
use uniflow_value::{Args, Refusal, code};

use crate::runtime::{Core, Live, Origin, is_interruption};
use crate::{EventKind, Mode, State};
use uniflow_plan::{Own, Work};

pub(crate) struct Supervisor {
    state: Signal<State>,
    mode: Signal<Mode>,
    closing: Signal<bool>,
    enabled: Cell<bool>,
    /// False after a panic in the cell's own machinery.
    trusted: Cell<bool>,
    /// The alarm that led to the last abort.
    abort_cause: RefCell<String>,
    /// How far the present state has come.
    phase: RefCell<Phase>,
    /// The run of `execute`'s task, which lives on through a hold.
    cycle: RefCell<Option<Run>>,
    /// The runs that Holding or Suspending has held.
    held: RefCell<Vec<RunId>>,
    /// Whether nothing may move until the stop that is under way has ended.
    pub(super) keeps_still: Cell<bool>,
    /// Whether a rule gave the last `suspend`, and so may undo it.
    pub(super) suspended_by_rule: Cell<bool>,
}

#[derive(Clone)]
enum Phase {
    /// Waiting for the cell to come to rest, before the state's task, if that is wanted.
    Settling {
        run_task: bool,
    },
    Running(Run),
}

impl Supervisor {
    pub(crate) fn new(enabled: bool) -> Self {
        Supervisor {
            state: Signal::new(State::Stopped),
            mode: Signal::new(Mode::Production),
            closing: Signal::new(false),
            enabled: Cell::new(enabled),
            trusted: Cell::new(true),
            abort_cause: RefCell::default(),
            phase: RefCell::new(Phase::Settling { run_task: false }),
            cycle: RefCell::default(),
            held: RefCell::default(),
            keeps_still: Cell::new(false),
            suspended_by_rule: Cell::new(false),
        }
    }

    pub(crate) fn state(&self) -> State {
        self.state.get()
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode.get()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.get()
    }

    /// Whether the cycle is held.
    pub(crate) fn is_holding(&self) -> bool {
        use State::*;
        matches!(
            self.state(),
            Holding | Held | Unholding | Suspending | Suspended | Unsuspending
        )
    }

    /// Whether only the cell's going on may resume this outermost run.
    pub(super) fn keeps_held(&self, root: RunId) -> bool {
        let is_cycle = self
            .cycle
            .borrow()
            .as_ref()
            .is_some_and(|cycle| cycle.id() == root);
        (is_cycle && self.is_holding()) || self.held.borrow().contains(&root)
    }

    /// The cell's going on is no longer to resume this run.
    pub(super) fn leave_held(&self, run: RunId) {
        self.held.borrow_mut().retain(|held| *held != run);
    }

    pub(crate) fn set_enabled(&self, enabled: bool) {
        self.enabled.set(enabled);
    }

    pub(crate) fn lose_trust(&self) {
        self.trusted.set(false);
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.trusted.get()
    }
}

impl Core {
    pub(crate) fn show_state(&self, state: State, mode: Mode) {
        let changed = self.supervisor.state.set(state) | self.supervisor.mode.set(mode);
        if changed {
            self.emit(EventKind::State { state, mode });
        }
        self.set_own(Own::State, state as i64);
        self.set_own(Own::Mode, mode as i64);
        State::ALL
            .iter()
            .for_each(|one| self.set_own(Own::InState(*one), *one == state));
        Mode::ALL
            .iter()
            .for_each(|one| self.set_own(Own::InMode(*one), *one == mode));
    }

    pub(crate) fn check_enabled(&self) -> Result<(), Refusal> {
        if self.supervisor.is_closing() {
            Err(Refusal::new(code::SHUT_DOWN, "the cell is shutting down"))
        } else if !self.supervisor.enabled.get() {
            Err(Refusal::new(code::WRONG_STATE, "the cell is not active"))
        } else {
            Ok(())
        }
    }

    /// The refusal for something that the present state does not allow.
    pub(crate) fn wrong_state(&self) -> Refusal {
        let state = self.supervisor.state();
        let message = match self.supervisor.abort_cause.borrow() {
            cause if state.is_aborted() => {
                format!("the cell is {state} ({cause}); give the command `clear`")
            }
            _ => format!("the cell is {state}"),
        };
        Refusal::new(code::WRONG_STATE, message)
    }

    /// Enters a state other than Stopping and Aborting.
    pub(super) fn enter(&self, pump: &Control, state: State) {
        let supervisor = &self.supervisor;
        supervisor.keeps_still.set(false);
        if let Phase::Running(run) = supervisor.phase.replace(Phase::Settling { run_task: true }) {
            pump.cancel(run.id(), code::STOPPED);
        }
        match state {
            State::Holding | State::Suspending => {
                supervisor.suspended_by_rule.set(false);
                let is_free = |run: &RunId| {
                    pump.info(*run)
                        .is_some_and(|run| !run.held && run.ending.is_none())
                };
                let roots = self
                    .runs
                    .select(|live| live.info.parent.is_none() && live.effect != Effect::Stops);
                for run in roots.into_iter().filter(is_free) {
                    pump.hold(run);
                    supervisor.held.borrow_mut().push(run);
                }
            }
            State::Execute => supervisor
                .held
                .take()
                .into_iter()
                .for_each(|run| pump.resume(run)),
            // Finishing a held cycle would move the machine with no command to go on.
            State::Completing if supervisor.is_holding() => {
                let cycle = supervisor.cycle.take().map(|cycle| cycle.id());
                for run in supervisor.held.take().into_iter().chain(cycle) {
                    pump.cancel(run, code::STOPPED);
                }
            }
            _ => {}
        }
        self.show_state(state, supervisor.mode());
    }

    /// Comes before a stop that nobody commanded, which must not set a held cell moving.
    pub(super) fn keep_still_if_halted(&self) {
        let halted = self.runs.select(Live::is_halted);
        if self.supervisor.is_holding() || !halted.is_empty() {
            self.supervisor.keeps_still.set(true);
        }
    }

    /// A controlled stop, in any state. Cleanups may still move, unless this is the second stop.
    pub(crate) fn stop(&self, pump: &Control) {
        let state = self.supervisor.state();
        match state {
            State::Clearing => return self.abort(pump),
            State::Stopping => self.restrict(pump, code::STOPPED, |_| true),
            _ => {}
        }
        if !state.is_aborted() {
            self.end_program(
                pump,
                code::STOPPED,
                State::Stopping,
                !matches!(state, State::Stopped | State::Stopping),
            );
        }
        self.stop_devices(false);
    }

    /// Stops everything and sets the safe states, in any state. The caller raises the alarm.
    pub(crate) fn abort(&self, pump: &Control) {
        if !self.supervisor.state().is_aborted() {
            self.supervisor
                .abort_cause
                .replace(self.alarms.latest_cause());
            self.restrict(pump, code::ABORTED, |_| true);
            self.end_program(pump, code::ABORTED, State::Aborting, true);
        }
        self.stop_devices(true);
    }

    /// As an abort, after which the pump stops.
    pub(crate) fn close(&self, pump: &Control) {
        if self.supervisor.closing.set(true) {
            self.restrict(pump, code::SHUT_DOWN, |_| true);
            pump.cancel_all(code::SHUT_DOWN);
            // A store that is failing gets a last try.
            self.memory.await_latest();
            self.stop_devices(true);
        }
    }

    fn end_program(&self, pump: &Control, reason: &str, state: State, run_task: bool) {
        // A `disable` that is on its way is as good as a stop, and is let through.
        self.cancel_where(pump, reason, |live| {
            !live.in_cleanup && (live.effect != Effect::Stops || live.info.parent.is_some())
        });
        self.supervisor.held.take();
        self.supervisor.cycle.take();
        self.supervisor.phase.replace(Phase::Settling { run_task });
        self.show_state(state, self.supervisor.mode());
    }

    fn stop_devices(&self, safe: bool) {
        for (device, flow) in self.plan.devices.iter().enumerate() {
            let has = |wanted: fn(&Work) -> bool| {
                self.plan.flows[*flow]
                    .tasks
                    .values()
                    .any(|task| wanted(&task.work))
            };
            if has(|work| matches!(work, Work::Stop))
                || (safe && has(|work| matches!(work, Work::Set)))
            {
                self.stop_device(device, safe);
            }
        }
    }

    /// The standing watcher that takes each state to its end.
    pub(super) fn supervise(self: &Rc<Self>, pump: &Control) {
        let (supervisor, state) = (&self.supervisor, self.supervisor.state());
        let at_rest = || (0..self.plan.devices.len()).all(|device| self.is_settled(pump, device));
        if supervisor.is_closing() {
            if self.runs.is_empty() && at_rest() && self.has_flushed() {
                self.pump.stop();
            }
            return;
        }
        let cycle = supervisor.cycle.borrow().clone();
        if let Some(outcome) = cycle.as_ref().and_then(Run::outcome) {
            supervisor.cycle.take();
            if !outcome.is_done() {
                return self.program_ended(pump, outcome);
            }
        }
        if state == State::Execute && supervisor.cycle.borrow().is_none() {
            supervisor.cycle.replace(self.start_state_task(pump, state));
        }
        let Some(next) = state.when_done() else {
            return;
        };
        let phase = supervisor.phase.borrow().clone();
        match phase {
            Phase::Settling { run_task } => {
                let is_settled = match state {
                    State::Stopping | State::Aborting => self.runs.is_empty() && at_rest(),
                    State::Holding | State::Suspending => self.is_all_held(pump) && at_rest(),
                    State::Completing => self.runs.none(|live| !live.direct),
                    _ => true,
                };
                if is_settled && run_task && self.plan.state_tasks.contains_key(&state) {
                    match self.start_state_task(pump, state) {
                        Some(run) => drop(supervisor.phase.replace(Phase::Running(run))),
                        None if state == State::Aborting => self.enter(pump, next),
                        None => {}
                    }
                } else if is_settled {
                    self.enter(pump, next);
                }
            }
            Phase::Running(run) => match run.outcome() {
                None => {}
                Some(outcome) if outcome.is_done() || state == State::Aborting => {
                    self.enter(pump, next)
                }
                Some(outcome) => self.program_ended(pump, outcome),
            },
        }
    }

    /// False while a cleanup, which no hold touches, is still at work in what was to be held.
    fn is_all_held(&self, pump: &Control) -> bool {
        self.runs.none(|live| {
            let is_held = |run: uniflow::RunInfo| run.held && run.ending.is_none();
            (!live.direct || self.supervisor.keeps_held(RunId(live.info.root)))
                && !pump.info(RunId(live.info.id)).is_some_and(is_held)
        })
    }

    /// Starts the state's task, if it has one. A refusal aborts the cell.
    fn start_state_task(self: &Rc<Self>, pump: &Control, state: State) -> Option<Run> {
        let task = *self.plan.state_tasks.get(&state)?;
        match self
            .bind(task, &Args::new())
            .and_then(|args| self.start(pump, task, args, Origin::Program))
        {
            Ok(child) => {
                // Reading it has this watcher woken at its end.
                child.run.outcome();
                return Some(child.run);
            }
            Err(refusal) => self.raise_once(
                &self.plan.flows[task.flow].name,
                refusal,
                self.plan.label(task),
            ),
        }
        self.abort(pump);
        None
    }

    /// A task of the program was cancelled, which stops the cell, or failed, which aborts it.
    fn program_ended(&self, pump: &Control, outcome: &Outcome) {
        match outcome {
            Outcome::Failed(failure) if !is_interruption(&failure.code) => self.abort(pump),
            _ => {
                self.keep_still_if_halted();
                self.stop(pump)
            }
        }
    }
}
