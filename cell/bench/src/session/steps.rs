//! Carries out a scenario's steps.

use std::time::Duration;

use uniflow_control::{Command, RunRecord, TaskId};
use uniflow_value::{Args, Refusal, Value};

use super::story::{alarm_line, ending};
use super::{Checked, INTERRUPTED, Session, StepName, Watch};
use crate::Failure;
use crate::scenario::{Action, Condition, Ending, Setting, Step};

/// How nearly a number that a task returns must be the one expected.
const NEARLY: f64 = 0.01;

/// What is expected of a step that changes the world.
pub(crate) const APPLIES: &str = "the step applies to the simulated world";

impl Session {
    /// Takes the steps in order, up to the first that fails.
    pub(crate) fn play(&mut self, steps: &[Step]) -> Checked {
        let is_violation = |step: &&Step| matches!(step.action, Action::Violation(_));
        let mut violations = self.watch.tolerated;
        self.watch.tolerated += steps.iter().filter(is_violation).count();
        for step in steps {
            let began = self.now();
            self.watch.story.note(began, &step.text);
            self.interruption = (step.interrupt_after).map(|time| began.saturating_add(time));
            let taken = self.take(step, violations);
            self.interruption = None;
            self.was_interrupted =
                matches!(&taken, Err(failure) if failure.expected == INTERRUPTED);
            let taken = if self.was_interrupted { Ok(()) } else { taken };
            let mut taken = taken.and_then(|()| self.watch.check_world());
            violations += usize::from(is_violation(&step));
            let took = self.now() - began;
            if taken.is_ok() && took < step.not_before {
                let expected = format!("it takes at least {:?}", step.not_before);
                taken = Err(Failure::new(expected, format!("it took {took:.3?}")));
            }
            if let Err(mut failure) = taken {
                (failure.line, failure.step) = (step.line, step.text.clone());
                self.illustrate(&mut failure);
                return Err(failure);
            }
        }
        Ok(())
    }

    /// `violations` is how many of the world's the steps before have expected.
    fn take(&mut self, step: &Step, violations: usize) -> Checked {
        let (world, within) = (&self.watch.world, step.within);
        match &step.action {
            Action::Run(task, args, ending) => {
                self.start(*task, args, &None)?;
                self.finish(*task, ending, within)
            }
            Action::Start(task, args, refused) => self.start(*task, args, refused),
            Action::Await(task, ending) => self.finish(*task, ending, within),
            Action::Cancel(flow) => {
                judge(self.answer(self.handle.cancel_flow(flow))?, &None).map(drop)
            }
            Action::Command(command, refused) => {
                judge(self.command(command.clone())?, refused).map(drop)
            }
            Action::Try(command) => match self.command(command.clone())? {
                Err(refusal) if is_a_mistake(&refusal) => {
                    judge::<()>(Err(refusal), &None).map(drop)
                }
                _ => Ok(()),
            },
            Action::Post(event, payload) => judge(
                self.answer(self.handle.post(event, payload.clone()))?,
                &None,
            )
            .map(drop),
            Action::Cycles(count) => self.cycles(*count, within),
            Action::CompleteAfter(count) => {
                self.watch.complete_after(Some(*count), &self.handle);
                Ok(())
            }
            Action::Settle(more) => self.settle(*more, within),
            Action::Recover => self.recover(within),
            Action::Ready => self.ready(within),
            Action::Follow => self.follow(within),
            Action::Set(settings) => {
                self.sample_now()?;
                settings.iter().try_for_each(|setting| self.set(setting))?;
                self.watch.promises.sample_soon();
                Ok(())
            }
            Action::Restart(down, power_cut) => self.restart(*down, *power_cut),
            Action::Freeze(time) => self.freeze(*time),
            Action::Fill(station) => applied(world.fill(station)),
            Action::Empty(station) => applied(world.empty(station)),
            Action::Fault(fault) => {
                self.sample_now()?;
                let struck = applied(fault.strike(&self.watch.world, &self.watch.script))?;
                self.watch.struck.push(struck);
                self.watch.promises.sample_soon();
                Ok(())
            }
            Action::Repair(target) => self.repair(target.as_deref()),
            Action::Delay(time) => self.pass(*time),
            Action::Expect(condition) => self.expect(
                within,
                format!("`{}`", condition.text()),
                |watch| watch.holds(condition),
                |watch| watch.explain(condition),
            ),
            Action::Keep(condition, value, time) => self.keep(condition, *value, *time),
            Action::Reach(name, nth) => self.expect(
                within,
                format!(
                    "`{name}` begins{}",
                    if *nth > 1 {
                        format!(" {nth} times")
                    } else {
                        String::new()
                    }
                ),
                |watch| watch.visits_of(name).count >= *nth,
                |watch| format!("it began {} times", watch.visits_of(name).count),
            ),
            Action::Order(names) => self.order(names),
            Action::Alarm(code, source) => self.alarm(code, source.as_ref(), within),
            Action::Violation(code) => self.expect(
                within,
                format!("the violation `{code}`"),
                |watch| {
                    watch
                        .world
                        .violation(violations)
                        .is_some_and(|found| found.code == code)
                },
                |watch| {
                    watch
                        .world
                        .violation(violations)
                        .map_or("none".into(), |found| found.to_string())
                },
            ),
        }
    }

    /// Waits for `what`, or fails with what was `seen` instead.
    pub(super) fn expect(
        &mut self,
        within: Duration,
        what: impl std::fmt::Display,
        is_met: impl FnMut(&Watch) -> bool,
        seen: impl FnOnce(&Watch) -> String,
    ) -> Checked {
        match self.until(within, is_met)? {
            true => Ok(()),
            false => Err(Failure::new(
                format!("{what} within {within:?}"),
                seen(&self.watch),
            )),
        }
    }

    fn start(&mut self, task: TaskId, args: &Args, refused: &Option<String>) -> Checked {
        self.watch.mark();
        let (flow, name) = self.handle.plan().names(task);
        let started = self.answer(self.handle.start(flow, name, args.clone()))?;
        let started = judge(started, refused)?;
        self.started
            .extend(started.map(|started| (task, started.run)));
        Ok(())
    }

    fn finish(&mut self, task: TaskId, wanted: &Ending, within: Duration) -> Checked {
        let mut expected = format!(
            "`{}` ends {}",
            self.handle.plan().label(task),
            wanted.outcome.name()
        );
        expected.extend(wanted.code.iter().map(|code| format!(" ({code})")));
        let end = self.handle.outcome(self.started[&task]);
        let record = match self.answer_within(&end, within)? {
            Some(Ok(record)) => record,
            Some(Err(refusal)) => return Err(Failure::new(expected, refusal.message)),
            None => {
                return Err(Failure::new(
                    format!("{expected} within {within:?}"),
                    "it is still running",
                ));
            }
        };
        let has_code = wanted.code.as_ref().is_none_or(|code| *code == record.code);
        if record.outcome != wanted.outcome || !has_code {
            return Err(Failure::new(expected, ending(&record)));
        }
        wanted
            .results
            .iter()
            .try_for_each(|(name, value)| result(&record, name, value))
    }

    pub(super) fn command(&mut self, command: impl Into<Command>) -> Checked<Result<(), Refusal>> {
        let command = command.into();
        self.watch.will_command(&command);
        let answer = self.answer(self.handle.command(command))?;
        // A stop is answered before it is taken, and what follows it in the queue is not.
        let _ = self.answer(self.handle.ready())?;
        self.watch.promises.commanded(None, self.watch.now);
        Ok(answer)
    }

    fn set(&mut self, setting: &Setting) -> Checked {
        applied(match setting {
            Setting::Remote(cue) => self.watch.cue(cue),
            Setting::World(quantity, value) => {
                self.watch.promises.moved_by_hand(quantity.device());
                self.watch.world.write(quantity, value.clone())
            }
        })
    }

    /// Repairs the faults of one target, or of all, the last first.
    pub(super) fn repair(&mut self, target: Option<&str>) -> Checked {
        let Watch {
            struck,
            world,
            script,
            ..
        } = &mut self.watch;
        let chosen = struck.extract_if(.., |fault| target.is_none_or(|target| fault.on == target));
        let mut chosen = chosen.collect::<Vec<_>>().into_iter().rev();
        applied(chosen.try_for_each(|fault| fault.repair(world, script)))
    }

    fn keep(&mut self, condition: &Condition, value: bool, time: Option<Duration>) -> Checked {
        self.watch.kept.push((condition.clone(), value));
        let passed = self.pass(time.unwrap_or_default());
        if time.is_some() {
            self.watch.kept.pop();
        }
        passed
    }

    fn order(&self, names: &[StepName]) -> Checked {
        let list = |names: &[&StepName]| {
            Vec::from_iter(names.iter().map(ToString::to_string)).join(", then ")
        };
        let wanted = Vec::from_iter(names);
        let mut seen = wanted.clone();
        seen.retain(|name| self.watch.visits_of(name).count > 0);
        seen.sort_by_key(|name| self.watch.visits_of(name).first);
        match (seen == wanted, seen.is_empty()) {
            (true, _) => Ok(()),
            (_, true) => Err(Failure::new(list(&wanted), "none of them has begun")),
            (_, false) => Err(Failure::new(list(&wanted), list(&seen))),
        }
    }

    fn alarm(&mut self, code: &str, source: Option<&String>, within: Duration) -> Checked {
        let from = source
            .map(|source| format!(" from {source}"))
            .unwrap_or_default();
        self.expect(
            within,
            format!("the alarm `{code}`{from}"),
            |watch| {
                let mut alarms = watch.alarms.iter();
                alarms
                    .any(|alarm| alarm.code == code && source.is_none_or(|it| *it == alarm.source))
            },
            Watch::list_alarms,
        )
    }
}

impl Watch {
    pub(super) fn list_alarms(&self) -> String {
        match self.alarms.is_empty() {
            true => "no alarm".into(),
            false => Vec::from_iter(self.alarms.iter().map(alarm_line)).join("; "),
        }
    }
}

/// Compares an answer with the refusal that is expected, if one is.
pub(super) fn judge<T>(answer: Result<T, Refusal>, refused: &Option<String>) -> Checked<Option<T>> {
    let seen = match (answer, refused) {
        (Ok(value), None) => return Ok(Some(value)),
        (Err(refusal), Some(code)) if refusal.code == *code => return Ok(None),
        (Ok(_), Some(_)) => "it was accepted".into(),
        (Err(Refusal { code, message }), _) => format!("it was refused ({code}): {message}"),
    };
    let expected = refused
        .as_ref()
        .map(|code| format!("it is refused ({code})"));
    Err(Failure::new(
        expected.unwrap_or("it is accepted".into()),
        seen,
    ))
}

fn applied<T>(result: Result<T, String>) -> Checked<T> {
    result.map_err(|cause| Failure::new(APPLIES, cause))
}

fn result(record: &RunRecord, name: &str, wanted: &Value) -> Checked {
    let got = record.results.get(name);
    let is_met = match (got.and_then(Value::as_f64), wanted.as_f64()) {
        (Some(got), Some(wanted)) => (got - wanted).abs() <= NEARLY,
        _ => got == Some(wanted),
    };
    let seen = got.map_or("there is none".into(), |got| format!("it is {got}"));
    is_met
        .then_some(())
        .ok_or_else(|| Failure::new(format!("the result `{name}` is {wanted}"), seen))
}

/// Whether a command was refused for what it names, and so would be in every state.
fn is_a_mistake(refusal: &Refusal) -> bool {
    refusal.code == uniflow_value::code::BAD_ARGUMENT || refusal.code.starts_with("unknown_")
}
