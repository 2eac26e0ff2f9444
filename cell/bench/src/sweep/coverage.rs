//! How much of a cell's file the cases have reached.

use std::collections::HashSet;
use std::sync::Arc;

use uniflow_control::{PackMl, Plan, State, TaskId};
use uniflow_plan::Work;

use super::Covered;
use crate::session::{Reached, StepName, own_task};

/// The ways out of a step that decides, as an outline labels them.
const DECISIONS: [&str; 7] = [
    "true", "false", "again", "done", "answer", "needed", "skipped",
];

pub(super) fn coverage(plan: &Plan, reached: &Reached) -> Vec<Covered> {
    let ways = reached.ways.iter();
    let ways: HashSet<_> = ways
        .map(|(StepName([flow, task, step]), to)| {
            ((&**flow, own_task(task)), &**step, to.as_deref())
        })
        .collect();
    let (mut branches, mut handlers) = (Vec::new(), Vec::new());
    for task in plan.tasks() {
        branches.extend(branches_of(plan, task, &ways));
        handlers.extend(handlers_of(plan, task, reached));
    }
    vec![
        covered("steps", steps(plan, reached)),
        covered("branches", branches),
        covered("handlers", handlers),
        covered("pairs of state and command", commands(reached)),
    ]
}

/// `all` names each thing, and says whether it was reached.
fn covered(what: &'static str, all: Vec<(String, bool)>) -> Covered {
    let reached = all.iter().filter(|(_, is_reached)| *is_reached).count();
    let missed = all.into_iter().filter(|(_, is_reached)| !is_reached);
    Covered {
        what,
        reached,
        missed: missed.map(|(name, _)| name).collect(),
    }
}

fn steps(plan: &Plan, reached: &Reached) -> Vec<(String, bool)> {
    let sequences = plan.flows.iter().filter(|flow| flow.is_sequence());
    let steps = sequences.flat_map(|flow| {
        let steps = flow.tasks.values().flat_map(|task| &task.steps);
        steps.map(|(task, step)| StepName([&flow.name, task, step].map(Arc::clone)))
    });
    steps
        .map(|step| (step.to_string(), reached.steps.contains(&step)))
        .collect()
}

type Ways<'a> = HashSet<((&'a str, &'a str), &'a str, Option<&'a str>)>;

fn branches_of(plan: &Plan, task: TaskId, ways: &Ways) -> Vec<(String, bool)> {
    let (steps, mut branches) = (plan.outline(task).unwrap_or_default().steps, Vec::new());
    for step in &steps {
        for (label, to) in step
            .next
            .iter()
            .filter(|(label, _)| DECISIONS.contains(label))
        {
            let to = to.map(|to| &*steps[to].name);
            let name = format!(
                "{}.{} ({label}: {})",
                plan.label(task),
                step.name,
                to.unwrap_or("the end")
            );
            branches.push((name, ways.contains(&(plan.names(task), &step.name, to))));
        }
    }
    branches
}

fn handlers_of(plan: &Plan, task: TaskId, reached: &Reached) -> Vec<(String, bool)> {
    let Work::Sequence(program) = &plan[task].work else {
        return Vec::new();
    };
    let ((flow, own), mut handlers) = (plan.names(task), Vec::new());
    for (index, handler) in program.handlers.iter().enumerate() {
        let within = |inner| std::iter::successors(inner, |at: &usize| program.handlers[*at].outer);
        let mut steps = program.ops.iter().filter(|op| op.action.is_step());
        let first = steps.find(|op| within(op.handler).any(|at| at == index));
        let keys = [
            handler.retry.as_ref().map(|_| "retry"),
            handler.on_timeout.map(|_| "on_timeout"),
            handler.catch.map(|_| "catch"),
        ];
        for key in keys.into_iter().flatten() {
            let name = format!("{flow}.{own}.{} ({key})", first.map_or("", |op| &op.name));
            handlers.push((
                name,
                reached
                    .handlers
                    .contains(&(flow.into(), own.into(), index, key)),
            ));
        }
    }
    handlers
}

/// The commands that PackML allows in each state.
fn commands(reached: &Reached) -> Vec<(String, bool)> {
    let pairs =
        (State::ALL.iter()).flat_map(|state| PackMl::ALL.iter().map(move |it| (*state, *it)));
    let allowed = pairs.filter(|(state, command)| state.after(*command).is_some());
    let named = |(state, command)| {
        let is_reached = reached.commands.contains(&(state, command));
        (format!("{command} in {state}"), is_reached)
    };
    allowed.map(named).collect()
}
