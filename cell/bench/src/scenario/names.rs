//! Resolves the names in a scenario's steps.

use uniflow_control::TaskId;
use uniflow_file::{Expr, Node, Resolved, Unresolved};
use uniflow_store::KINDS;
use uniflow_value::{Refusal, Type, Value, suggest};

use super::check::Checker;
use super::format::Name;
use super::{Condition, Cue, Reading, Setting};
use crate::Subject;
use crate::session::StepName;

/// A refusal of the form "cause; remedy".
fn unresolved(refusal: Refusal) -> Unresolved {
    let (message, help) = (refusal.message.rsplit_once("; ")).unwrap_or((&refusal.message, ""));
    let (message, help) = (message.into(), help.into());
    Unresolved { message, help }
}

fn remote_task(subject: &Subject, flow: &str, task: &str) -> Result<(), Unresolved> {
    subject.plan.task(flow, task).map_err(unresolved)?;
    subject.is_remote(flow).then_some(()).ok_or(Unresolved {
        message: format!("`{flow}` is not a remote device"),
        help: String::new(),
    })
}

fn resolve(subject: &Subject, path: &[&str]) -> Result<Resolved<Reading>, Unresolved> {
    let plan = &subject.plan;
    let name = path[..path.len().min(2)].join(".");
    // The signals of a ring's stations have longer names.
    let named = |used: usize| Some((plan.signal(&path[..used].join("."))?, used));
    let (to, ty, used) = match ((1..=path.len()).rev().find_map(named), path) {
        (Some((signal, used)), _) => (Reading::Signal(signal), plan.signals[signal].ty, used),
        (_, ["sim", rest @ ..]) => match subject.names.resolve(rest)? {
            Resolved::Reference { to, ty, used, .. } => (Reading::World(to), ty, used + 1),
            Resolved::Constant(value) => return Ok(Resolved::Constant(value)),
        },
        (_, ["records", kind, ..]) if KINDS.contains(kind) => {
            (Reading::Records(kind.to_string()), Type::Int, 2)
        }
        (_, ["records", kind, ..]) => {
            let message = format!("there is no kind of record `{kind}`");
            let help = suggest(kind, KINDS);
            return Err(Unresolved { message, help });
        }
        (_, ["calls", flow, task, ..]) => {
            remote_task(subject, flow, task)?;
            (Reading::Calls(format!("{flow}.{task}")), Type::Int, 3)
        }
        _ => {
            let help = match subject.names.resolve(path) {
                Ok(_) => format!("the simulated world's is `sim.{}`", path.join(".")),
                Err(_) => suggest(&name, plan.signals.iter().map(|signal| &*signal.name)),
            };
            let message = format!("the cell has no signal `{name}`");
            return Err(Unresolved { message, help });
        }
    };
    let choices = match to {
        Reading::Signal(signal) => plan.signals[signal].choices.clone(),
        _ => Default::default(),
    };
    Ok(Resolved::Reference {
        to,
        ty,
        choices,
        used,
    })
}

impl Checker<'_> {
    pub(super) fn found<T>(&mut self, name: &Name, result: Result<T, Unresolved>) -> Option<T> {
        let report = |Unresolved { message, help }| self.problems.add(name.span, message, help);
        result.map_err(report).ok()
    }

    pub(super) fn allowed<T>(&mut self, name: &Name, result: Result<T, Refusal>) -> Option<T> {
        self.found(name, result.map_err(unresolved))
    }

    pub(super) fn among<'a>(
        &mut self,
        what: &str,
        name: &Name,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<String> {
        let known: Vec<_> = known.into_iter().collect();
        if !known.contains(&name.as_str()) {
            let message = format!("there is no {what} `{}`", name.value);
            self.problems.add(name.span, message, suggest(name, known));
            return None;
        }
        Some(name.value.clone())
    }

    pub(super) fn flow(&mut self, name: &Name) -> Option<String> {
        self.allowed(name, self.subject.plan.flow(name))?;
        Some(name.value.clone())
    }

    pub(super) fn task(&mut self, name: &Name) -> Option<TaskId> {
        let (flow, task) = name.split_once('.').unwrap_or((name, ""));
        self.allowed(name, self.subject.plan.task(flow, task))
    }

    pub(super) fn remote_task(&mut self, name: &Name) -> Option<()> {
        let (flow, task) = name.split_once('.').unwrap_or((name, ""));
        self.found(name, remote_task(self.subject, flow, task))
    }

    pub(super) fn event(&mut self, name: &Name) -> Option<String> {
        let cell = self.subject.plan.describe();
        let events = cell["events"].as_array().into_iter().flatten();
        self.among(
            "step that waits for the event",
            name,
            events.filter_map(|event| event.as_str()),
        )
    }

    pub(super) fn station(&mut self, name: &Name) -> Option<String> {
        self.among("station", name, self.subject.names.stations())
    }

    /// A step as logs name it: `flow.task.step`, where a parallel branch's task is `task/step`.
    pub(super) fn step_name(&mut self, name: &Name) -> Option<StepName> {
        let plan = &self.subject.plan;
        // A step that is named after what it runs has a dot of its own, and so has its branch.
        for flow in &plan.flows {
            let mut steps = flow.tasks.values().flat_map(|task| &task.steps);
            let named =
                |(task, step): &(_, _)| StepName([&flow.name, task, step].map(Clone::clone));
            if name.starts_with(&*flow.name)
                && let Some(step) = steps.find(|step| named(step).to_string() == name.value)
            {
                return Some(named(step));
            }
        }
        let mut parts = name.splitn(3, '.');
        let [flow, task, step] = [(); 3].map(|()| parts.next().unwrap_or(""));
        let found = &plan.flows[self.allowed(name, plan.flow(flow))?];
        let steps = found.tasks.values().flat_map(|task| &task.steps);
        let known: Vec<_> = steps
            .map(|(task, step)| format!("{flow}.{task}.{step}"))
            .collect();
        // Steps written in Rust are not known before they run.
        let is_rust = match found.tasks.get(task) {
            Some(task) => task.steps.is_empty(),
            None => !found.is_sequence(),
        };
        if !is_rust {
            self.among("step", name, known.iter().map(String::as_str))?;
        }
        Some(StepName([flow, task, step].map(Into::into)))
    }

    pub(super) fn condition(&mut self, node: &Node) -> Option<Condition> {
        let mut resolve = |path: &[&str]| resolve(self.subject, path);
        let condition = Expr::compile(node, Type::Bool, &mut resolve, self.problems)?;
        for (_, reading) in condition.references() {
            if let Reading::World(quantity) = reading {
                self.simulated.extend(quantity.device());
            }
        }
        Some(condition)
    }

    pub(super) fn setting(&mut self, name: &Name, node: &Node) -> Option<Setting> {
        let plan = &self.subject.plan;
        let signal = plan.signal(name).map(|signal| &plan.signals[signal]);
        let is_remote = |flow: usize| self.subject.is_remote(&plan.flows[flow].name);
        if let Some(signal) = signal.filter(|signal| signal.flow.is_some_and(is_remote)) {
            let value = match node.is_null() {
                true => None,
                false => Some(self.value(node, signal.ty)?),
            };
            return Some(Setting::Remote(Cue::Signal(name.value.clone(), value)));
        }
        let target = self
            .subject
            .names
            .target(name.strip_prefix("sim.").unwrap_or(name));
        let (quantity, ty) = self.found(name, target)?;
        self.simulated.extend(quantity.device());
        Some(Setting::World(quantity, self.value(node, ty)?))
    }

    fn value(&mut self, node: &Node, ty: Type) -> Option<Value> {
        let value = match (ty, node.scalar_text()) {
            (Type::Text, Some(text)) => text.into(),
            _ => node.to_value(self.problems)?,
        };
        let fitting = value.to(ty);
        if fitting.is_none() {
            self.problems
                .add(node.span(), format!("expected {ty}, found {value}"), "");
        }
        fitting
    }
}
