//! What each kind of step in a sequence does.

use std::rc::Rc;
use std::time::Duration;

use uniflow::{Control, Cx, Failure, Outcome, Run, StartOptions};
use uniflow_drivers::Effect;
use uniflow_value::{Fault, Param, Shape, TimeSpan, Type, Value, code};

use super::assign::Change;
use super::frame::Frame;
use super::part_steps::Held;
use super::{Sequence, SetOutputs};
use crate::TaskId;
use crate::controller::{Child, Origin};
use crate::parts::Claim;
use crate::parts::{Asked, Commit, Expected};
use crate::parts::{Inbox, unfinished};
use uniflow_plan::{Action, Address, Formula, Join, PartChange, Work};

/// What the present step has under way.
pub(super) enum Doing {
    Nothing,
    Running(Child),
    Branches(Vec<Run>),
    /// The step is decided, and waits for these runs to clean up.
    Abandoning(Vec<Run>, Result<(), Failure>),
    Setting(Change),
    Storing(Commit),
    Asking(Asked),
    Claiming(Claim),
    Delaying(Duration),
    Expecting(Expected),
}

/// What comes of one turn of a step.
pub(super) enum Tick {
    Wait,
    Go(Address),
    Returned,
    Failed(Failure),
}

impl Sequence {
    /// Runs the present operation once. A fault is this step's own, and a stale one may pass.
    pub(super) fn tick(&mut self, cx: &mut Cx<()>) -> Result<Tick, Fault> {
        let frame = self.frame.clone();
        let Frame { cell, program, .. } = &*frame;
        let (run, onward) = (cx.run_id(), Ok(Tick::Go(self.at + 1)));
        let safe_only = cell.runs.is_safe_only(run);
        let action = &program.ops[self.at].action;
        if let Doing::Abandoning(runs, result) = &self.doing {
            return Ok(match result {
                _ if runs.iter().any(|run| run.outcome().is_none()) => Tick::Wait,
                Err(failure) => Tick::Failed(failure.clone()),
                Ok(()) => self.after_branches(),
            });
        }
        if safe_only
            && !self.winds_up(cx)
            && !matches!(self.doing, Doing::Running(_) | Doing::Branches(_))
        {
            return Err(Fault::new(
                code::STOPPED,
                "a part of it was ended while it was held or paused",
            ));
        }
        if safe_only && !self.is_harmless(action) {
            self.cut_short(cx);
            return Ok(Tick::Go(self.after()));
        }
        match action {
            Action::Run {
                task,
                args,
                into,
                target,
            } => self.run(cx, *task, args, into, *target),
            Action::Lanes { branches, join, .. } => self.branches(cx, branches, *join),
            Action::Set {
                targets,
                record,
                count,
                commit,
            } => self.set(cx, targets, record.as_deref(), *count, *commit),
            Action::Part(step) => self.part_step(cx, step),
            Action::Ask {
                message, choices, ..
            } => {
                if let Doing::Nothing = self.doing {
                    let names = choices.iter().map(|(name, _)| name.clone()).collect();
                    self.doing = Doing::Asking(Asked::new(
                        &cell.questions,
                        cell.plan.flows[frame.task.flow].name.clone(),
                        text(&frame, message),
                        names,
                    ));
                }
                let Doing::Asking(asked) = &self.doing else {
                    unreachable!("it was asked above")
                };
                Ok(asked
                    .answer
                    .get()
                    .map_or(Tick::Wait, |choice| Tick::Go(choices[choice].1)))
            }
            Action::Wait { condition, settle } => {
                let met = match frame.eval(condition) {
                    Err(fault) if fault.code == code::STALE => false,
                    value => value? == Value::Bool(true),
                };
                match &mut self.doing {
                    Doing::Nothing if !met => {
                        let kind = (frame.task, self.at);
                        self.doing = Doing::Expecting(cell.devices.expect(condition, kind));
                    }
                    Doing::Expecting(expected) if met => expected.came(),
                    _ => {}
                }
                if cx.settled(met, *settle) {
                    onward
                } else {
                    Ok(Tick::Wait)
                }
            }
            Action::Event { event, into } => {
                // The event is left for the next step that waits for one.
                if self.race.as_ref().is_some_and(|is_over| is_over.get()) {
                    return Ok(Tick::Wait);
                }
                let inbox = frame
                    .inbox
                    .as_ref()
                    .expect("a task that waits for events has one");
                let taken = match (inbox.take(*event), self.station) {
                    (Ok(None), Some(station)) => cell.stations.all[station].inbox.take(*event),
                    (taken, _) => taken,
                };
                let payload = taken.map_err(|lost| {
                    let (name, most) = (&cell.plan.events[*event], Inbox::CAPACITY);
                    Fault::new(code::OVERLOADED, format!("{lost} `{name}` events were lost: the task fell more than {most} behind"))
                })?;
                let Some(payload) = payload else {
                    return Ok(Tick::Wait);
                };
                if let Some(slot) = into {
                    let local = &program.locals[*slot];
                    frame.store(
                        *slot,
                        match local.shape {
                            Shape::Record(_) => local.shape.fit(&local.name, &payload)?,
                            _ => payload,
                        },
                    );
                }
                onward
            }
            Action::Post { event, payload } => {
                cell.post(*event, frame.eval_all(payload)?, Some(run));
                onward
            }
            Action::Delay(seconds) => {
                if let Doing::Nothing = self.doing {
                    let limits = Param::new("delay", Type::Float, "")
                        .range(0.0, TimeSpan::MAX.as_secs_f64());
                    let seconds = limits
                        .check(&frame.eval(seconds)?)?
                        .as_f64()
                        .unwrap_or_default();
                    self.doing = Doing::Delaying(
                        cx.elapsed() + Duration::from_nanos((seconds * 1e9).round() as u64),
                    );
                }
                if matches!(self.doing, Doing::Delaying(until) if cx.passed(until)) {
                    onward
                } else {
                    Ok(Tick::Wait)
                }
            }
            Action::If {
                condition,
                otherwise,
            }
            | Action::While {
                condition,
                exit: otherwise,
            } => match frame.eval(condition) {
                Ok(Value::Bool(true)) => onward,
                // A cleanup that is only making things safe does not wait for a lost device.
                Err(fault) if !safe_only => Err(fault),
                _ => Ok(Tick::Go(*otherwise)),
            },
            Action::Repeat { times: None, .. } => onward,
            Action::Repeat {
                times: Some(times),
                left,
                exit,
            } => {
                let remaining = match frame.counter(*left) {
                    Some(remaining) => remaining,
                    None => frame.eval(times)?.as_i64().unwrap_or_default(),
                };
                frame.store(*left, remaining.saturating_sub(1));
                if remaining > 0 {
                    onward
                } else {
                    Ok(Tick::Go(*exit))
                }
            }
            Action::For {
                list,
                kept,
                passes,
                item,
                index,
                exit,
            } => {
                let has_item = frame.next_item(list, [*kept, *passes, *item], *index)?;
                Ok(Tick::Go(if has_item { self.at + 1 } else { *exit }))
            }
            Action::Claim(zones) => {
                let claim = match std::mem::replace(&mut self.doing, Doing::Nothing) {
                    Doing::Claiming(claim) => claim,
                    _ => Claim::new(&cell.zones, cx, run, frame.task.flow, zones),
                };
                if !claim.take(cx) {
                    self.doing = Doing::Claiming(claim);
                    return Ok(Tick::Wait);
                }
                self.claims.push(Held::Zones(claim));
                onward
            }
            Action::Fail { code, message } => {
                Ok(Tick::Failed(Failure::new(code, text(&frame, message))))
            }
            Action::Return(results) => {
                frame.returned.set(Some(frame.eval_all(results)?));
                Ok(Tick::Returned)
            }
            Action::Log(message) => {
                cell.emitter.note(
                    &cell.plan.flows[frame.task.flow].name,
                    text(&frame, message),
                    false,
                );
                onward
            }
            Action::Command(command) => {
                cell.command(cx, &(*command).into(), &cell.plan.label(frame.task))?;
                onward
            }
            Action::Jump(_) | Action::Forget(_) | Action::End => {
                unreachable!("these are not steps")
            }
        }
    }

    /// Whether a run that may only make things safe still takes this step.
    fn is_harmless(&self, action: &Action) -> bool {
        let cell = &self.frame.cell;
        match action {
            _ if matches!(self.doing, Doing::Running(_)) => true,
            Action::Run { task, .. } => {
                cell.plan[*task].effect == Effect::Stops
                    || matches!(cell.plan[*task].work, Work::Sequence(_) | Work::Set)
            }
            Action::If { .. } | Action::Lanes { .. } | Action::Set { .. } | Action::Log(_) => true,
            // The moves that the books would speak of have been skipped.
            Action::Part(step) => matches!(step.change, PartChange::Reject(..)),
            // A loop whose steps are skipped might never end.
            Action::While { .. } | Action::Repeat { .. } | Action::For { .. } => false,
            Action::Ask { .. }
            | Action::Wait { .. }
            | Action::Event { .. }
            | Action::Delay(_)
            | Action::Claim(_) => false,
            Action::Post { .. } | Action::Command(_) | Action::Fail { .. } | Action::Return(_) => {
                false
            }
            Action::Jump(_) | Action::Forget(_) | Action::End => {
                unreachable!("these are not steps")
            }
        }
    }

    fn run(
        &mut self,
        cx: &Cx<()>,
        task: TaskId,
        args: &[(String, Formula)],
        into: &[(String, usize)],
        target: Option<usize>,
    ) -> Result<Tick, Fault> {
        let frame = self.frame.clone();
        if let Doing::Nothing = self.doing {
            if !self.may_run(cx, task) {
                return Ok(Tick::Wait);
            }
            let mut bound = match target.and_then(|slot| frame.locals[slot].get()) {
                Some(Value::Map(first_try)) => (*first_try).clone(),
                _ => frame.cell.bind(task, &frame.eval_all(args)?)?,
            };
            if matches!(frame.cell.plan[task].work, Work::Set)
                && frame.cell.runs.is_safe_only(cx.run_id())
                && SetOutputs::drop_unsafe(&frame.cell, task, &mut bound)
            {
                self.cut_short(cx);
            }
            target.inspect(|slot| frame.store(*slot, bound.clone()));
            self.doing = Doing::Running(frame.cell.start(
                cx,
                task,
                bound,
                Origin::Child(cx.run_id()),
            )?);
        }
        let Doing::Running(child) = &self.doing else {
            unreachable!("it was started above")
        };
        Ok(match ended(&child.run, || frame.cell.plan.label(task)) {
            None => Tick::Wait,
            Some(Err(failure)) => Tick::Failed(failure),
            Some(Ok(())) => {
                for (name, slot) in into {
                    frame.locals[*slot].set(child.results.borrow().get(name).cloned());
                }
                Tick::Go(self.at + 1)
            }
        })
    }

    fn branches(
        &mut self,
        cx: &mut Cx<()>,
        branches: &[(std::sync::Arc<str>, Address)],
        join: Join,
    ) -> Result<Tick, Fault> {
        let any = join == Join::Any;
        if let Doing::Nothing = self.doing {
            let race = any.then(Rc::default);
            let starts = branches.iter().map(|(_, start)| *start);
            let ends = starts.skip(1).chain([self.after()]);
            let start = |((name, start), end): (&(std::sync::Arc<str>, Address), Address)| {
                let options = StartOptions {
                    name: Some(cx.name(name)),
                    parent: Some(cx.run_id()),
                    beside: true,
                };
                cx.start_with(
                    cx.this_flow(),
                    Sequence::branch(self.frame.clone(), *start..end, race.clone()),
                    options,
                )
            };
            // They are refused all or none: for nesting too deep, or while the pump stops.
            let started = branches
                .iter()
                .zip(ends)
                .map(start)
                .collect::<Result<_, _>>();
            self.doing = Doing::Branches(
                started.map_err(|refusal| Fault::new(refusal.code, refusal.message))?,
            );
        }
        let Doing::Branches(runs) = &self.doing else {
            unreachable!("they were started above")
        };
        let ends: Vec<_> = runs
            .iter()
            .filter_map(|run| ended(run, || "a branch".into()))
            .collect();
        let all_ended = ends.len() == runs.len();
        // One branch's failure must not cut short another's stop.
        let must_wait = join == Join::AllFinished
            || self.frame.cell.runs.is_safe_only(cx.run_id())
            || (cx.in_cleanup() && !any);
        if !all_ended && (must_wait || ends.is_empty() || (!any && ends.iter().all(Result::is_ok)))
        {
            return Ok(Tick::Wait);
        }
        self.abandon(cx, ends.into_iter().collect());
        self.tick(cx)
    }

    fn after_branches(&self) -> Tick {
        let returned = self.frame.returned.take();
        let tick = if returned.is_some() && !self.is_in_own_cleanup() {
            Tick::Returned
        } else {
            Tick::Go(self.after())
        };
        self.frame.returned.set(returned);
        tick
    }

    /// Decides the present step, and cancels what it has under way.
    pub(super) fn abandon(&mut self, cx: &Cx<()>, result: Result<(), Failure>) {
        let runs = match std::mem::replace(&mut self.doing, Doing::Nothing) {
            Doing::Running(child) => vec![child.run],
            Doing::Branches(runs) | Doing::Abandoning(runs, _) => runs,
            _ => Vec::new(),
        };
        if let (false, Err(failure)) = (runs.is_empty(), &result) {
            self.frame
                .cell
                .runs
                .fail_if_halted(cx, cx.run_id(), failure);
        }
        let reason = if result.is_ok() {
            uniflow::reason::OUTRUN
        } else {
            uniflow::reason::PARENT_FAILED
        };
        for run in &runs {
            cx.cancel(run.id(), reason);
        }
        self.doing = Doing::Abandoning(runs, result);
    }

    /// Why the present step has not ended.
    pub(crate) fn waiting_for(&self, pump: &Control) -> String {
        let (frame, plan) = (&self.frame, &self.frame.cell.plan);
        let names = |runs: &[Run]| {
            let live = runs.iter().filter_map(|run| pump.info(run.id()));
            live.map(|run| format!("{}.{}", run.place.flow(), run.place.task()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        match (&self.doing, &self.op().action) {
            (Doing::Running(_), Action::Run { task, .. }) => plan.label(*task),
            (Doing::Branches(runs), _) => names(runs),
            (Doing::Abandoning(runs, _), _) => format!("the cleanup of {}", names(runs)),
            (Doing::Setting(_), _) => "the outputs to be acknowledged".into(),
            (Doing::Storing(_), _) => "the store".into(),
            (Doing::Asking(asked), _) => format!(
                "an answer ({}): {}",
                asked.question.choices.join(", "),
                asked.question.message
            ),
            (Doing::Claiming(claim), _) => claim.obstacle(pump).unwrap_or_default(),
            (Doing::Delaying(until), _) => format!("a delay of {until:.3?}"),
            (_, Action::Wait { condition, settle }) if frame.eval(condition) == Ok(true.into()) => {
                format!("{} to stay true for {settle:?}", frame.explain(condition))
            }
            (
                _,
                Action::Wait { condition, .. }
                | Action::If { condition, .. }
                | Action::While { condition, .. },
            ) => frame.explain(condition),
            (_, Action::Event { event, .. }) => format!("the event `{}`", plan.events[*event]),
            (_, Action::Run { .. } | Action::Set { .. }) => {
                "a value that is stale, or an actuator's run-up".into()
            }
            _ => "a value that is stale".into(),
        }
    }
}

/// How a child ended, if it has. Its cancellation is a failure that nothing catches.
pub(super) fn ended(run: &Run, name: impl FnOnce() -> String) -> Option<Result<(), Failure>> {
    Some(match run.outcome()? {
        Outcome::Done => Ok(()),
        Outcome::Failed(failure) => Err(failure.clone()),
        Outcome::Cancelled(reason) => Err(unfinished(&name(), reason)),
    })
}

/// A message. One that cannot be filled in is still worth having as it was written.
pub(super) fn text(frame: &Frame, message: &Formula) -> String {
    match frame.eval(message) {
        Ok(text) => text.as_str().unwrap_or_default().to_owned(),
        Err(fault) => format!("{} ({fault})", message.text()),
    }
}
