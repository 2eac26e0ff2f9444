//! Carries out a [`Command`], whoever gives it: a client, a button, a PLC or a step.

use std::rc::Rc;

use uniflow::{Control, Failure, RunId};
use uniflow_plan::{Command, Mode, PackMl, State};
use uniflow_value::{Args, Refusal, code, suggest};

use super::Controller;
use crate::Class;
use crate::parts::{Hold, Live};
use crate::permit::Bar;
use crate::supervisor::Event;

/// Steps written in Rust are not known before they run, so their breakpoints are only counted.
const MOST_RUST_BREAKPOINTS: usize = 1024;
const LONGEST_STEP_NAME: usize = 256;

impl Controller {
    /// `caller` is for the log and the records.
    pub(crate) fn command(
        self: &Rc<Self>,
        pump: &Control,
        command: &Command,
        caller: &str,
    ) -> Result<(), Refusal> {
        if !Class::of(command).is_always_taken() {
            self.permits.check_active()?;
        }
        match command {
            Command::PackMl(command) => self.packml(pump, *command, caller)?,
            Command::Mode(mode) => self.set_mode(*mode)?,
            Command::Acknowledge => self.alarms.acknowledge_all(),
            Command::ResetAlarms => self.alarms.reset(),
            Command::HoldFlow { flow } => self.hold_flow(pump, self.plan.flow(flow)?),
            Command::UnholdFlow { flow } => {
                let flow = self.plan.flow(flow)?;
                self.permits.check_work(None, true)?;
                self.check_resume(flow)?;
                self.resume_flow(pump, flow);
            }
            Command::Step { flow } | Command::Continue { flow } => {
                let flow = self.flow_id(self.plan.flow(flow)?);
                pump.set_single_step(flow, matches!(command, Command::Step { .. }));
                pump.release(flow);
            }
            Command::Breakpoint { flow, step, on } => self.breakpoint(pump, flow, step, *on)?,
            Command::Override { zone, on } => self.override_zone(pump, zone, *on, caller)?,
            Command::Set { variable, value } => self.set_variable(variable, value, caller)?,
            Command::Teach { pose } => self.teach(pose, caller)?,
            Command::Speed { percent } => self.set_speed(*percent, caller)?,
            Command::Recipe { name } => self.choose_recipe(name, caller)?,
            Command::RecipeNumber(number) => self.choose_recipe_number(*number, caller)?,
            Command::Answer { choice, question } => {
                self.questions.answer(*question, choice, caller)?
            }
            Command::Pocket {
                pallet,
                pocket,
                state,
            } => self.correct_pocket(pallet, *pocket, state, caller)?,
            Command::Part { part, correction } => {
                self.check_not_at_work()?;
                let is_at_rest = self.permits.state().is_at_rest();
                (self.tracking.borrow_mut()).correct(part, correction, caller, is_at_rest)?
            }
        }
        Ok(())
    }

    fn set_mode(&self, mode: Mode) -> Result<(), Refusal> {
        let mut supervisor = self.permits.supervisor();
        let state = supervisor.state;
        if !matches!(state, State::Stopped | State::Idle | State::Aborted) {
            return Err(wrong_state(format!(
                "the mode changes in stopped, idle or aborted, and the cell is {state}"
            )));
        }
        supervisor.mode = mode;
        self.permits.set_supervisor(supervisor);
        Ok(())
    }

    /// Holds what a flow is running, with all that it has started.
    pub(super) fn hold_flow(&self, pump: &Control, flow: usize) {
        self.outputs.hold_running(flow, true);
        for run in self
            .runs
            .select(|live| live.flow == flow && live.can_be_held())
        {
            self.runs.set_hold(pump, run, Hold::Command, true);
        }
    }

    pub(crate) fn resume_flow(&self, pump: &Control, flow: usize) {
        self.outputs.hold_running(flow, false);
        for run in self.runs.select(|live| live.flow == flow) {
            self.runs.set_hold(pump, run, Hold::Command, false);
        }
    }

    /// Refuses to resume a flow that is held with the whole cell, until that has been told to go on.
    pub(super) fn check_resume(&self, flow: usize) -> Result<(), Refusal> {
        let is_held_by_cell = |live: &Live| {
            self.runs.is(RunId(live.info.root), |root| {
                root.holds.contains(&Hold::Cell)
            })
        };
        let state = self.permits.state();
        if matches!(state, State::Unholding | State::Unsuspending)
            || (self.runs).none(|live| live.flow == flow && is_held_by_cell(live))
        {
            return Ok(());
        }
        Err(wrong_state(format!(
            "the cell is {state}; unhold the whole cell first"
        )))
    }

    fn packml(
        self: &Rc<Self>,
        pump: &Control,
        command: PackMl,
        caller: &str,
    ) -> Result<(), Refusal> {
        let supervisor = self.permits.supervisor();
        let state = supervisor.state;
        if !supervisor.takes(command) {
            let allowed = PackMl::ALL
                .iter()
                .filter(|one| state.after(**one).is_some());
            let hint = match Vec::from_iter(allowed.map(|one| one.name())) {
                allowed if allowed.is_empty() => "wait".into(),
                allowed => format!("it takes: {}", allowed.join(", ")),
            };
            return Err(wrong_state(format!(
                "`{command}` is not allowed while the cell is {state}; {hint}"
            )));
        }
        if let Some(next) = state.after(command).filter(|_| !command.halts()) {
            self.check_going_on(command, next)?;
        }
        self.is_suspended_by_rule.set(false);
        if command == PackMl::Abort {
            self.abort(
                pump,
                "cell",
                Refusal::new(code::ABORTED, format!("an abort was commanded by {caller}")),
            );
        } else {
            self.tell_supervisor(pump, Event::Command(command));
        }
        self.emitter
            .note("cell", format!("`{command}` from {caller}"), false);
        Ok(())
    }

    fn check_going_on(&self, command: PackMl, next: State) -> Result<(), Refusal> {
        if !self.is_trusted.get() {
            return Err(wrong_state(
                "the controller itself has panicked; restart it".into(),
            ));
        }
        self.permits
            .check_command(command, next)
            .map_err(|refusal| match &*refusal.code {
                code::WRONG_STATE => self.outputs.blame_hold(refusal),
                _ => refusal,
            })?;
        if command == PackMl::Start && self.permits.supervisor().mode == Mode::Manual {
            return Err(wrong_state(
                "the program does not start in manual mode".into(),
            ));
        }
        let needs_flows = matches!(command, PackMl::Reset | PackMl::Start);
        let in_the_way = self
            .runs
            .select(|live| needs_flows && self.plan.flows[live.flow].in_program);
        match in_the_way
            .first()
            .and_then(|run| self.runs.with(*run, |live| live.info.clone()))
        {
            Some(run) => {
                let message = format!(
                    "the program needs `{}`, which is busy with `{}`",
                    run.flow, run.task
                );
                Err(Refusal::new(code::BUSY, message))
            }
            None => Ok(()),
        }
    }

    /// Lets moves into a zone through without its claim, until the program starts.
    fn override_zone(
        &self,
        pump: &Control,
        name: &str,
        on: bool,
        caller: &str,
    ) -> Result<(), Refusal> {
        let zone = self.zones.named(name)?;
        if on && !self.permits.state().is_at_rest() {
            return Err(self.permits.refusal(Bar::State));
        }
        let fields = Args::from([("zone".into(), name.into()), ("on".into(), on.into())]);
        self.memory.record("override", caller, fields)?;
        match on {
            true => self.zones.begin_override(zone, caller),
            false => self.end_override(pump, zone),
        }
        Ok(())
    }

    pub(super) fn end_override(&self, pump: &Control, zone: usize) {
        for run in self.zones.end_override(zone) {
            let message = format!(
                "the override of zone `{}` ended during a move in it",
                self.plan.zones[zone].name
            );
            self.runs.fail(pump, run, Failure::new(code::ZONE, message));
        }
    }

    /// `step` is a step's name, or `TASK.STEP`.
    fn breakpoint(&self, pump: &Control, flow: &str, step: &str, on: bool) -> Result<(), Refusal> {
        let index = self.plan.flow(flow)?;
        let (plan, id) = (&self.plan.flows[index], self.flow_id(index));
        let steps = || {
            plan.tasks.iter().flat_map(|(task, plan)| {
                plan.steps
                    .iter()
                    .map(move |(lane, step)| (task, lane, step))
            })
        };
        let is_named = |task: &str, name: &str| {
            name == step
                || step
                    .strip_prefix(task)
                    .and_then(|rest| rest.strip_prefix('.'))
                    == Some(name)
        };
        let mut found: Vec<_> = steps()
            .filter(|(task, _, name)| is_named(task, name))
            .map(|(_, lane, name)| (Some(&**lane), &**name))
            .collect();
        if plan.rust.is_some() {
            let mut known = self.rust_breakpoints.borrow_mut();
            if !known.contains(step)
                && (known.len() >= MOST_RUST_BREAKPOINTS || step.len() > LONGEST_STEP_NAME)
            {
                let message = format!(
                    "breakpoints can name {MOST_RUST_BREAKPOINTS} steps in Rust, of {LONGEST_STEP_NAME} bytes each"
                );
                return Err(Refusal::new(code::OUT_OF_RANGE, message));
            }
            known.insert(step.into());
            found.push((None, step));
        } else if found.is_empty() {
            let hint = suggest(step, steps().map(|(_, _, name)| &**name));
            return Err(Refusal::new(
                code::BAD_ARGUMENT,
                format!("`{flow}` has no step {step:?}; {hint}"),
            ));
        }
        for (lane, name) in found {
            match on {
                true => pump.set_breakpoint(id, lane, name),
                false => pump.clear_breakpoint(id, lane, name),
            }
        }
        Ok(())
    }
}

fn wrong_state(message: String) -> Refusal {
    Refusal::new(code::WRONG_STATE, message)
}
