//! Carries out a [`Command`], whoever gives it: a client, a button, a PLC or a step.

use uniflow::{Control, RunId};
use uniflow_value::{Refusal, code, suggest};

use crate::runtime::{Core, Live};
use crate::{Command, Mode, PackMl, State};

impl Core {
    /// `giver` is for the log.
    pub(crate) fn command(
        &self,
        pump: &Control,
        command: &Command,
        giver: &str,
    ) -> Result<(), Refusal> {
        if crate::Class::of(command) == crate::Class::Moves {
            self.check_enabled()?;
        }
        let state = self.supervisor.state();
        match command {
            Command::PackMl(command) => self.packml(pump, *command, giver)?,
            Command::Mode(mode)
                if matches!(state, State::Stopped | State::Idle | State::Aborted) =>
            {
                self.show_state(state, *mode)
            }
            Command::Mode(_) => {
                return Err(wrong_state(format!(
                    "the mode changes in stopped, idle or aborted, and the cell is {state}"
                )));
            }
            Command::Acknowledge => self.acknowledge_alarms(),
            Command::ResetAlarms => self.reset_alarms(),
            Command::HoldFlow { flow } => self.hold_flow(pump, self.plan.flow(flow)?),
            Command::UnholdFlow { flow } => {
                let flow = self.plan.flow(flow)?;
                self.may_move(None)?;
                self.check_resume(flow)?;
                self.resume_flow(pump, flow);
            }
            Command::Step { flow } | Command::Continue { flow } => {
                let flow = self.flows[self.plan.flow(flow)?].id();
                pump.set_single_step(flow, matches!(command, Command::Step { .. }));
                pump.release(flow);
            }
            Command::Breakpoint { flow, step, on } => self.breakpoint(pump, flow, step, *on)?,
            Command::Override { zone, on } => self.override_zone(pump, zone, *on, giver)?,
            Command::Set { variable, value } => self.set_variable(variable, value, giver)?,
            Command::Teach { pose } => self.teach(pose, giver)?,
            Command::Speed { percent } => self.set_speed(*percent, giver)?,
            Command::Recipe { name } => self.choose_recipe(name, giver)?,
            Command::RecipeNumber(number) => self.choose_recipe_number(*number, giver)?,
            Command::Answer { choice, question } => self.answer(*question, choice, giver)?,
            Command::Pocket {
                pallet,
                pocket,
                state,
            } => self.correct_pocket(pallet, *pocket, state, giver)?,
        }
        Ok(())
    }

    /// Holds what a flow is running, with all that it has started.
    pub(crate) fn hold_flow(&self, pump: &Control, flow: usize) {
        let runs = self
            .runs
            .select(|live| live.flow == flow && !live.makes_safe());
        for run in runs {
            pump.hold(run);
            self.supervisor.leave_held(run);
        }
    }

    pub(crate) fn resume_flow(&self, pump: &Control, flow: usize) {
        // A hold of the whole cell may have come since this was asked for.
        let is_free = |live: &Live| !self.supervisor.keeps_held(RunId(live.info.root));
        let runs = self.runs.select(|live| live.flow == flow && is_free(live));
        runs.into_iter().for_each(|run| pump.resume(run));
    }

    /// Refuses to resume a flow that is held with the whole cell.
    pub(crate) fn check_resume(&self, flow: usize) -> Result<(), Refusal> {
        let is_kept = |live: &Live| self.supervisor.keeps_held(RunId(live.info.root));
        if self.runs.none(|live| live.flow == flow && is_kept(live)) {
            return Ok(());
        }
        let state = self.supervisor.state();
        Err(wrong_state(format!(
            "the cell is {state}; unhold the whole cell first"
        )))
    }

    fn packml(&self, pump: &Control, command: PackMl, giver: &str) -> Result<(), Refusal> {
        let state = self.supervisor.state();
        match (command, state.after(command)) {
            // These two hold in every state, for the tasks that were started directly.
            (PackMl::Stop, _) => self.stop(pump),
            (PackMl::Abort, _) => {
                self.raise_once(
                    "cell",
                    Refusal::new(code::ABORTED, format!("an abort was commanded by {giver}")),
                    String::new(),
                );
                self.abort(pump);
            }
            (_, Some(next)) => {
                self.check_command(command, next)?;
                if matches!(command, PackMl::Clear | PackMl::Reset) {
                    self.port.rearm();
                    self.reset_alarms();
                }
                if matches!(command, PackMl::Reset | PackMl::Start) {
                    self.end_overrides(pump);
                }
                self.enter(pump, next);
            }
            (_, None) => {
                let allowed: Vec<_> = PackMl::ALL
                    .iter()
                    .filter(|one| state.after(**one).is_some())
                    .map(|one| one.name())
                    .collect();
                let hint = if allowed.is_empty() {
                    "wait".into()
                } else {
                    format!("it takes: {}", allowed.join(", "))
                };
                return Err(wrong_state(format!(
                    "`{command}` is not allowed while the cell is {state}; {hint}"
                )));
            }
        }
        self.note("cell", format!("`{command}` from {giver}"), false);
        Ok(())
    }

    fn check_command(&self, command: PackMl, next: State) -> Result<(), Refusal> {
        if matches!(command, PackMl::Hold | PackMl::Suspend) {
            return Ok(());
        }
        if !self.supervisor.is_trusted() {
            return Err(wrong_state(
                "the controller itself has panicked; restart it".into(),
            ));
        }
        self.check_guards_for(command, next)?;
        self.check_rules_for(command)?;
        if command == PackMl::Start && self.supervisor.mode() == Mode::Manual {
            return Err(wrong_state(
                "the program does not start in manual mode".into(),
            ));
        }
        if matches!(command, PackMl::Reset | PackMl::Start) {
            let in_the_way = self
                .runs
                .select(|live| self.plan.flows[live.flow].in_program);
            if let Some(run) = in_the_way
                .first()
                .and_then(|run| self.runs.with(*run, |live| live.info.clone()))
            {
                let message = format!(
                    "the program needs `{}`, which is busy with `{}`",
                    run.flow, run.task
                );
                return Err(Refusal::new(code::BUSY, message));
            }
        }
        Ok(())
    }

    /// `step` is a step's name, or `TASK.STEP`.
    fn breakpoint(&self, pump: &Control, flow: &str, step: &str, on: bool) -> Result<(), Refusal> {
        let index = self.plan.flow(flow)?;
        let (plan, id) = (&self.plan.flows[index], self.flows[index].id());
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
            // Steps written in Rust are not known before they run.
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
