//! Turns a scenario's steps into actions, or into all their problems at once.

use std::collections::HashSet;
use std::time::Duration;

use uniflow_control::{Command, Outcome, TaskId};
use uniflow_drivers::DeviceId;
use uniflow_file::{Node, Problems, Source, Spanned};
use uniflow_remote::Answer;
use uniflow_value::{Args, Value, suggest};

use super::format::{self, INTERRUPT, Name, VERBS};
use super::{Action, Cue, Ending, Setting, Step};
use crate::Subject;
use crate::fault::{Details, Injection, Kind};

/// How long an expectation waits, and how long work may take, where a step gives no `within`.
const SOON: Duration = Duration::from_secs(10);
const WORK: Duration = Duration::from_secs(300);

const VIOLATIONS: [&str; 5] = [
    "collision",
    "part_on_part",
    "wrong_part",
    "wrong_record",
    "invariant",
];

pub(super) struct Checker<'a> {
    pub subject: &'a Subject,
    pub problems: &'a mut Problems,
    /// The devices that the present step needs simulated.
    pub simulated: Vec<DeviceId>,
    started: HashSet<TaskId>,
    struck: Vec<String>,
}

pub(super) fn steps(
    subject: &Subject,
    source: &Source,
    nodes: &[Node],
    problems: &mut Problems,
) -> Vec<Step> {
    let ends: Vec<_> = source
        .text()
        .match_indices('\n')
        .map(|(at, _)| at)
        .collect();
    let mut checker = Checker {
        subject,
        problems,
        simulated: Vec::new(),
        started: HashSet::new(),
        struck: Vec::new(),
    };
    let steps = nodes.iter().filter_map(|node| {
        let line = 1 + ends.partition_point(|end| *end < node.span().range().start);
        checker.step(node, line)
    });
    steps.collect()
}

impl Checker<'_> {
    fn step(&mut self, node: &Node, line: usize) -> Option<Step> {
        let before = self.problems.len();
        let step: format::Step = node.decode(self.problems)?;
        let verb = self.verb(node, self.problems.len() == before)?;
        let action = self.action(verb, node, &step);
        let simulated = std::mem::take(&mut self.simulated);
        let action = action?;
        let usual = match action {
            Action::Cycles(count) => WORK.saturating_mul(count.try_into().unwrap_or(u32::MAX)),
            Action::Run(..) | Action::Await(..) | Action::Reach(..) => WORK,
            _ => SOON,
        };
        let not_before = step.not_before.unwrap_or_default().0;
        let within = [
            step.within,
            step.settle,
            step.recover,
            step.ready,
            step.follow,
        ];
        let within = within.into_iter().flatten().next();
        let within = within.map_or(usual + not_before, |time| time.0);
        if not_before > within {
            let span = node.locate(&["not_before".into()]);
            self.problems
                .add(span, "`not_before` is later than `within`", "");
        }
        let text = node.to_string();
        let text = text[1..text.len() - 1].to_owned();
        Some(Step {
            line,
            text,
            action,
            within,
            not_before,
            interrupt_after: step.interrupt_after.map(|time| time.0),
            simulated,
        })
    }

    /// What a step does, if that is one thing and its other keys go with it.
    fn verb(&mut self, node: &Node, is_well_spelt: bool) -> Option<&'static str> {
        let mut verbs = VERBS.iter().filter(|(verb, _)| node.get(verb).is_some());
        let Some((verb, keys)) = verbs.next() else {
            if is_well_spelt {
                let known: Vec<_> = VERBS.iter().map(|(verb, _)| *verb).collect();
                let help = format!("give one of: {}", known.join(", "));
                self.problems
                    .add(node.span(), "the step does nothing", help);
            }
            return None;
        };
        for entry in node.as_map()?.iter().filter(|_| is_well_spelt) {
            let key = &*entry.key;
            // No step could follow these two before they have ended.
            let interrupts = key == INTERRUPT && !matches!(*verb, "restart" | "freeze");
            if key != *verb && !interrupts && !keys.contains(&key) {
                let help = match keys {
                    [] => "a step does one thing".into(),
                    _ => format!(
                        "a step does one thing, and this one takes: {}",
                        keys.join(", ")
                    ),
                };
                let message = format!("`{key}` does not go with `{verb}`");
                self.problems.add(entry.key_span, message, help);
            }
        }
        let value = node.get(verb)?;
        let is_empty = value.as_list().is_some_and(<[_]>::is_empty)
            || value.as_map().is_some_and(<[_]>::is_empty);
        if value.is_null() || is_empty {
            self.problems
                .add(value.span(), format!("`{verb}` needs a value"), "");
            return None;
        }
        Some(verb)
    }

    fn action(&mut self, verb: &str, node: &Node, step: &format::Step) -> Option<Action> {
        let (args, refused) = (step.args.clone(), step.refused.clone());
        let lasting = step.lasting.map(|time| time.0);
        Some(match verb {
            "run" => {
                let task = self.start(step.run.as_ref()?, &args, true)?;
                Action::Run(task, args, self.ending(task, node, step))
            }
            "start" => {
                let task = self.start(step.start.as_ref()?, &args, refused.is_none())?;
                Action::Start(task, args, refused)
            }
            "await" => {
                let task = self.awaited(step.awaited.as_ref()?)?;
                Action::Await(task, self.ending(task, node, step))
            }
            "cancel" => Action::Cancel(self.flow(step.cancel.as_ref()?)?),
            "command" => {
                let name = step.command.as_ref()?;
                let command = self.command(name, &args, refused.is_none())?;
                Action::Command(command, refused)
            }
            "try" => Action::Try(self.command(step.tried.as_ref()?, &args, true)?),
            "post" => Action::Post(self.event(step.post.as_ref()?)?, args),
            "cycles" => Action::Cycles(self.cycles(step.cycles.as_ref()?)?),
            "complete_after" => Action::CompleteAfter(self.cycles(step.complete_after.as_ref()?)?),
            "settle" => Action::Settle(step.more.into()),
            "recover" => self.has_cycle(node.span()).then_some(Action::Recover)?,
            "ready" => Action::Ready,
            "follow" => self.has_cycle(node.span()).then_some(Action::Follow)?,
            "set" => {
                let settings = step
                    .set
                    .iter()
                    .filter_map(|(name, node)| self.setting(name, node));
                Action::Set(settings.collect())
            }
            "answer" => self.answer(step.answer.as_ref()?, step)?,
            "fill" => Action::Fill(self.station(step.fill.as_ref()?)?),
            "empty" => Action::Empty(self.station(step.empty.as_ref()?)?),
            "fault" => Action::Fault(self.fault(step.fault.as_ref()?, node, step)?),
            "repair" => self.repair(step.repair.as_ref()?)?,
            "restart" => {
                self.started.clear();
                Action::Restart(step.restart?.0, step.power_cut)
            }
            "freeze" => Action::Freeze(step.freeze?.0),
            "delay" => Action::Delay(step.delay?.0),
            "expect" => Action::Expect(self.condition(step.expect.as_ref()?)?),
            "always" => Action::Keep(self.condition(step.always.as_ref()?)?, true, lasting),
            "never" => Action::Keep(self.condition(step.never.as_ref()?)?, false, lasting),
            "reach" => {
                let nth = step.nth.map_or(1, u32::from);
                Action::Reach(self.step_name(step.reach.as_ref()?)?, nth)
            }
            "order" => Action::Order(
                step.order
                    .iter()
                    .filter_map(|name| self.step_name(name))
                    .collect(),
            ),
            "alarm" => Action::Alarm(step.alarm.as_ref()?.value.clone(), step.source.clone()),
            _ => Action::Violation(self.among(
                "kind of violation",
                step.violation.as_ref()?,
                VIOLATIONS,
            )?),
        })
    }

    /// Arguments that are meant to be refused need not be sound.
    fn start(&mut self, name: &Name, args: &Args, must_be_sound: bool) -> Option<TaskId> {
        let task = self.task(name)?;
        if must_be_sound {
            self.started.insert(task);
            self.allowed(name, self.subject.plan[task].signature.bind(args))?;
        }
        Some(task)
    }

    fn awaited(&mut self, name: &Name) -> Option<TaskId> {
        let task = self.task(name)?;
        if !self.started.contains(&task) {
            let message = format!("no earlier step starts `{}`", name.value);
            self.problems
                .add(name.span, message, "use `run`, or `start` it first");
        }
        Some(task)
    }

    fn ending(&mut self, task: TaskId, node: &Node, step: &format::Step) -> Ending {
        let known = &self.subject.plan[task].signature.results;
        for name in step.results.keys() {
            if !known.iter().any(|result| result.name == *name) {
                let help = suggest(name, known.iter().map(|result| &*result.name));
                let span = node.locate(&["results".into(), name.clone()]);
                self.problems
                    .add(span, format!("the task has no result `{name}`"), help);
            }
        }
        if step.code.is_some() && step.outcome.is_none() {
            let (span, help) = (
                node.locate(&["code".into()]),
                "add `outcome: failed` or `cancelled`",
            );
            self.problems
                .add(span, "a run that is done has no code", help);
        }
        Ending {
            outcome: step.outcome.map_or(Outcome::Done, Outcome::from),
            code: step.code.clone(),
            results: step.results.clone(),
        }
    }

    /// With `is_meant`, the flow that it names must be one of the cell's.
    fn command(&mut self, name: &Name, args: &Args, is_meant: bool) -> Option<Command> {
        let command = self.allowed(name, Command::parse(name, args))?;
        if let Some(Value::Text(flow)) = args.get("flow").filter(|_| is_meant) {
            self.allowed(name, self.subject.plan.flow(flow))?;
        }
        Some(command)
    }

    fn has_cycle(&mut self, span: uniflow_file::Span) -> bool {
        let has = !self.subject.plan.stations.is_empty();
        if !has {
            let help = "name there the FLOW.TASK that makes one part";
            self.problems
                .add(span, "the cell file has no `cycle:`", help);
        }
        has
    }

    fn cycles(&mut self, count: &Spanned<u64>) -> Option<u64> {
        if count.value == 0 {
            self.problems
                .add(count.span, "no cycle would run", "give 1 or more");
        }
        self.has_cycle(count.span).then_some(count.value)
    }

    fn answer(&mut self, name: &Name, step: &format::Step) -> Option<Action> {
        self.remote_task(name)?;
        let answer = match (&step.reply, &step.fail) {
            (Some(reply), None) => Answer::Reply(serde_json::json!(reply)),
            (None, Some(cause)) => Answer::Failed(cause.clone()),
            _ => {
                let help = "give one of `reply` and `fail`";
                self.problems
                    .add(name.span, "it is not clear what the answer is", help);
                return None;
            }
        };
        let cue = Cue::Answer(name.value.clone(), answer, step.after.unwrap_or_default().0);
        Some(Action::Set(vec![Setting::Remote(cue)]))
    }

    fn fault(
        &mut self,
        kind: &Spanned<Kind>,
        node: &Node,
        step: &format::Step,
    ) -> Option<Injection> {
        for key in ["times", "by", "value"] {
            if let Some(entry) = node.entry(key).filter(|_| !kind.takes(key)) {
                let message = format!("this fault takes no `{key}`");
                self.problems.add(entry.key_span, message, "remove it");
            }
        }
        let Some(on) = &step.on else {
            let help = "name a bus, a device, an input or a carrier with `on`";
            self.problems
                .add(kind.span, "the fault strikes nothing", help);
            return None;
        };
        self.struck.push(on.value.clone());
        let details = Details {
            times: step.times,
            by: step.by.map(|time| time.0),
            value: step.value.clone(),
        };
        let injection = self.found(on, Injection::new(self.subject, kind.value, on, details))?;
        self.simulated.extend(&injection.devices);
        Some(injection)
    }

    fn repair(&mut self, name: &Name) -> Option<Action> {
        let struck = self.struck.clone();
        let known = struck.iter().map(String::as_str).chain(["all"]);
        let name = self.among("earlier fault on", name, known)?;
        Some(Action::Repair((name != "all").then_some(name)))
    }
}
