//! Tells the [supervisor](crate::supervisor) what has happened, and carries out what it decides.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use uniflow::{Control, Outcome, Run};
use uniflow_drivers::{Effect, TaskRole};
use uniflow_plan::{Cause, PackMl, State, TaskId};
use uniflow_value::{Args, Fault, code};

use super::{Controller, Origin};
use crate::parts::{EndCause, Hold, Live, Owner, Rest, Ticket};
use crate::permit::Activity;
use crate::supervisor::{Action, Ending, Event, Stage};

/// What the supervisor has under way.
#[derive(Default)]
pub(super) struct Program {
    /// The task of the present state.
    task: RefCell<Option<Run>>,
    /// For each flow on a bus, the cell's latest stop of it.
    stops: RefCell<BTreeMap<usize, Ticket>>,
    /// The flows that have been given a task that moves since the cell last stopped them.
    pub moved: RefCell<BTreeSet<usize>>,
    /// Whether a part of the program was held or paused when it was interrupted.
    pub was_halted: Cell<bool>,
    /// A hold has switched off what a state's task had left on, and the program ends without it.
    has_lost_supply: Cell<bool>,
    /// The supervisor has had an event that the watchers of the outputs may not have acted on yet.
    has_news: Cell<bool>,
}

impl Controller {
    pub(super) fn tell_supervisor(self: &Rc<Self>, pump: &Control, event: Event) {
        // A watcher that gives an event must not come to depend on all that follows from it.
        uniflow::untracked(|| {
            let mut supervisor = self.permits.supervisor();
            let was_aborted = supervisor.state.is_aborted();
            let actions = supervisor.handle(event);
            if supervisor.state.is_aborted() && !was_aborted {
                self.permits.abort_cause.replace(self.alarms.latest_cause());
            }
            self.permits.set_supervisor(supervisor);
            self.program.has_news.set(true);
            for action in actions {
                self.carry_out(pump, action);
            }
        });
    }

    /// Aborts the cell, with an alarm for something that has happened and is over.
    pub(super) fn abort(self: &Rc<Self>, pump: &Control, source: &str, cause: Fault) {
        self.alarms.raise_once(source, cause, String::new());
        self.tell_supervisor(pump, Event::Command(PackMl::Abort));
    }

    /// Stops the cell though nobody commanded it.
    pub(super) fn force_stop(self: &Rc<Self>, pump: &Control) {
        let is_halted = uniflow::untracked(|| self.is_anything_halted());
        self.tell_supervisor(pump, Event::ForcedStop { is_halted });
    }

    fn is_anything_halted(&self) -> bool {
        self.program.was_halted.get() || !self.runs.halted(|_| true).is_empty()
    }

    fn carry_out(self: &Rc<Self>, pump: &Control, action: Action) {
        let (runs, program) = (&self.runs, &self.program);
        let is_held_by_cell = |live: &Live| live.holds.contains(&Hold::Cell);
        match action {
            Action::Restrict(cause) => runs.restrict(pump, cause, |_| true),
            Action::EndRuns(cause) => {
                self.forget_stations();
                program.task.take();
                // A `disable` that is on its way is as good as a stop, and is let through.
                runs.cancel_where(pump, cause, |live| {
                    !live.in_cleanup && (live.effect != Effect::Stops || !live.is_root())
                });
            }
            Action::EndRunsNotHeld => {
                let is_loose = |live: &Live| {
                    (!live.held || live.is_interrupted) && live.effect != Effect::Stops
                };
                runs.restrict(pump, EndCause::Guard, is_loose);
                // The task of a state goes on, with no more than its stops, so that the state can end.
                runs.cancel_where(pump, EndCause::Guard, |live| {
                    is_loose(live) && !live.in_cleanup && !live.is_urgent
                });
            }
            Action::EndTask => {
                if let Some(task) = program.task.take() {
                    runs.cancel(pump, task.id(), EndCause::CellStopped);
                }
            }
            Action::EndHeldRuns => {
                self.forget_stations();
                runs.cancel_where(pump, EndCause::CellStopped, is_held_by_cell);
            }
            Action::HoldRuns => {
                for run in runs.select(|live| live.is_root() && live.can_be_held()) {
                    runs.set_hold(pump, run, Hold::Cell, true);
                }
            }
            Action::ResumeRuns => {
                self.outputs.hold_ended();
                for run in runs.halted(is_held_by_cell) {
                    runs.set_hold(pump, run, Hold::Cell, false);
                }
            }
            Action::StopDevices => self.stop_devices(pump, 0..self.plan.flows.len()),
            Action::StopMovedDevices => self.stop_devices(pump, program.moved.take().into_iter()),
            Action::ForgetParked => {
                if self.outputs.is_supply_parked() {
                    program.has_lost_supply.set(true);
                    runs.restrict(pump, EndCause::CellStopped, |live| live.owner.is_program());
                }
                self.outputs.forget_parked(|_| true);
            }
            Action::MakeSafe => self.outputs.make_safe(),
            Action::Recover => {
                self.devices.port.rearm();
                self.alarms.reset();
            }
            Action::Arm => {
                program.has_lost_supply.set(false);
                self.outputs.arm();
            }
            Action::EndZoneOverrides => {
                (0..self.plan.zones.len()).for_each(|zone| self.end_override(pump, zone))
            }
            Action::StartTask { is_safe_only } => match self.start_state_task(pump, is_safe_only) {
                Ok(Some(task)) => drop(program.task.replace(Some(task))),
                Ok(None) => self.tell_supervisor(pump, Event::TaskEnded(Ending::Done)),
                Err(ending) => self.tell_supervisor(pump, Event::TaskEnded(ending)),
            },
            Action::StartCycle => self.start_stations(pump),
            Action::Exit => self.pump.stop(),
        }
    }

    fn stop_devices(self: &Rc<Self>, pump: &Control, flows: impl Iterator<Item = usize>) {
        self.program.moved.take();
        for flow in flows.filter(|flow| self.plan.flows[*flow].moves) {
            let plan = &self.plan.flows[flow];
            self.outputs.end_running(flow);
            if let Some(device) = plan.device {
                self.program
                    .stops
                    .borrow_mut()
                    .insert(flow, self.devices.stop(device));
            }
            // The built-in `stop` would add nothing, but a driver's own may.
            if let Some(task) = self.plan.task_for(flow, TaskRole::Stop) {
                let origin = Origin::Program {
                    is_urgent: true,
                    is_safe_only: true,
                };
                let started = (self.bind(task, &Args::new()))
                    .and_then(|args| self.start(pump, task, args, origin));
                if let Err(refusal) = started {
                    self.alarms
                        .raise_once(&plan.name, refusal, self.plan.label(task));
                }
            }
        }
    }

    /// Starts the present state's task, if it has one. If that is refused, this is how it ended.
    fn start_state_task(
        self: &Rc<Self>,
        pump: &Control,
        is_safe_only: bool,
    ) -> Result<Option<Run>, Ending> {
        use State::*;
        let state = self.permits.state();
        self.program.was_halted.set(false);
        let Some(task) = self.plan.state_tasks.get(&state).copied() else {
            return Ok(None);
        };
        let has_no_supply =
            self.program.has_lost_supply.get() && matches!(state, Stopping | Completing);
        let is_urgent =
            has_no_supply || matches!(state, Holding | Suspending | Stopping | Aborting | Clearing);
        let is_safe_only =
            is_safe_only || has_no_supply || (is_urgent && self.permits.check_moves().is_err());
        self.start_for_state(
            pump,
            task,
            Origin::Program {
                is_urgent,
                is_safe_only,
            },
        )
    }

    pub(super) fn start_for_state(
        self: &Rc<Self>,
        pump: &Control,
        task: TaskId,
        origin: Origin,
    ) -> Result<Option<Run>, Ending> {
        self.program.was_halted.set(false);
        let is_safe_only = matches!(
            origin,
            Origin::Program {
                is_safe_only: true,
                ..
            }
        );
        match (self.bind(task, &Args::new())).and_then(|args| self.start(pump, task, args, origin))
        {
            Ok(child) => Ok(Some(child.run)),
            // It would only move something, and is left out as such a step of a sequence would be.
            Err(refusal)
                if is_safe_only && matches!(&*refusal.code, code::STOPPED | code::GUARD) =>
            {
                let message = format!(
                    "`{}` is skipped: {}",
                    self.plan.label(task),
                    refusal.message
                );
                self.emitter.note("cell", message, true);
                Ok(None)
            }
            Err(refusal) => {
                self.alarms.raise_once(
                    &self.plan.flows[task.flow].name,
                    refusal,
                    self.plan.label(task),
                );
                Err(Ending::Failed)
            }
        }
    }

    /// The watcher that takes each state to its end.
    pub(super) fn supervise(self: &Rc<Self>, pump: &Control) {
        // The other watchers look at a new state before this one judges whether the cell is at rest.
        if self.program.has_news.take() {
            return pump.wake_at(pump.now());
        }
        if let Some(ending) = self.take_task_ending() {
            self.tell_supervisor(pump, Event::TaskEnded(ending));
        } else if self.permits.supervisor().is_settling() {
            match self.rest(pump) {
                Rest::Moving => return,
                Rest::Still => self.tell_supervisor(pump, Event::Settled),
                Rest::Unconfirmed(name) => {
                    if self.permits.state().is_holding() {
                        let message = format!(
                            "`{name}` has not confirmed that it is at rest, so the cell cannot be held"
                        );
                        self.alarms.raise_once(
                            &name,
                            Fault::new(code::STOP_UNCONFIRMED, message),
                            String::new(),
                        );
                    }
                    self.tell_supervisor(pump, Event::Unconfirmed);
                }
            }
        } else {
            return;
        }
        self.program.has_news.set(false);
        pump.wake_at(pump.now());
    }

    fn take_task_ending(&self) -> Option<Ending> {
        let ended = (self.program.task.borrow_mut()).take_if(|run| run.outcome().is_some())?;
        Some(self.ending(ended.outcome()?))
    }

    pub(super) fn ending(&self, outcome: &Outcome) -> Ending {
        match outcome {
            Outcome::Done => Ending::Done,
            Outcome::Failed(failure) if Cause::of(&failure.code) != Cause::Interruption => {
                Ending::Failed
            }
            _ => Ending::Interrupted {
                is_halted: self.is_anything_halted(),
            },
        }
    }

    /// Whether all that the present stage waits for has come to rest.
    fn rest(&self, pump: &Control) -> Rest {
        let supervisor = self.permits.supervisor();
        let is_closing = supervisor.activity == Activity::Closing;
        // A client that keeps stopping a device must not keep the state from ending.
        let is_clients_stop = |live: &Live| {
            live.effect == Effect::Stops && matches!(live.owner, Owner::Task(_)) && live.is_root()
        };
        let is_at_work = |live: &Live| !is_clients_stop(live);
        let is_not_held = |live: &Live| is_at_work(live) && (!live.held || live.is_interrupted);
        let is_ending_station =
            |live: &Live| live.is_root() && live.owner.is_program() && live.is_interrupted;
        let (has_runs, stops_devices) = match supervisor.state {
            _ if is_closing => (
                !self.runs.none(|_| true) || !self.memory.has_flushed(),
                true,
            ),
            State::Stopping | State::Aborting => (!self.runs.none(is_at_work), true),
            // A device that was out of reach during the abort may only now be coming to rest.
            State::Clearing => (false, true),
            State::Holding | State::Suspending => (!self.runs.none(is_not_held), false),
            State::Completing if !self.runs.none(|live| live.owner.is_program()) => {
                return Rest::Moving;
            }
            // Its supplies are not restored, so the other stations must not go on until it has ended.
            State::Unholding | State::Unsuspending if !self.runs.none(is_ending_station) => {
                return Rest::Moving;
            }
            _ => {
                return if self.outputs.is_restoring() {
                    Rest::Moving
                } else {
                    Rest::Still
                };
            }
        };
        if has_runs {
            return Rest::Moving;
        }
        let stops = self.program.stops.borrow();
        // Only Held and Stopped say that a cylinder has ended its stroke.
        let waits_for_strokes =
            !is_closing && (supervisor.state.is_holding() || supervisor.stage == Stage::MakingSafe);
        let flows = (0..self.plan.flows.len())
            .filter(|flow| waits_for_strokes || self.plan.flows[*flow].device.is_some());
        let devices = flows.map(|flow| {
            self.devices
                .rest(pump, flow, stops.get(&flow).filter(|_| stops_devices))
        });
        devices.fold(self.outputs.rest(), Rest::max)
    }
}
