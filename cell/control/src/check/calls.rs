//! Checks that span tasks: recursion, what parallel branches share, the order of claims,
//! and targets that reach an axis through a task's arguments.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use uniflow_drivers::Effect;
use uniflow_file::Span;

use super::Checker;
use crate::plan::{Action, Address, Place, Work};
use crate::{Plan, TaskId};

/// How deep tasks may call one another.
const DEEPEST: usize = 64;
/// A bound on the sum, over all tasks, of what each can reach. It keeps checking quick.
const MOST_REACHED: usize = 5_000_000;

/// Something that only one run may use at a time, or only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Resource {
    Flow(usize),
    Output(usize),
    Zone(usize),
    RelativeMove,
}

/// What the compiler noticed in one task.
#[derive(Default)]
pub(super) struct Notes {
    /// Where each operation is written.
    pub spans: Vec<Span>,
    pub parallels: Vec<Vec<(Range<Address>, Span)>>,
    pub claims: Vec<(Vec<usize>, Range<Address>, Span)>,
    pub retries: Vec<(Range<Address>, Span)>,
    /// What is given to which argument, by index, of which task.
    pub passed: Vec<(TaskId, usize, Passed)>,
}

pub(super) enum Passed {
    Number(f64, Span),
    /// The caller's own argument, unchanged.
    Argument(usize),
}

type Resources = BTreeSet<Resource>;

/// The limits that an argument meets further down: the lower and the upper, each with its task.
type Limits = [Option<(f64, TaskId)>; 2];

#[derive(Default)]
struct Reach {
    resources: HashMap<TaskId, Resources>,
    depth: HashMap<TaskId, usize>,
    limits: HashMap<(TaskId, usize), Limits>,
    /// Which zone is asked for while which is held, and where.
    nested_claims: Vec<(usize, usize, Span)>,
}

fn ops(plan: &Plan, task: TaskId) -> &[crate::plan::Op] {
    match &plan[task].work {
        Work::Sequence(program) => &program.ops,
        _ => &[],
    }
}

fn actions(plan: &Plan, task: TaskId) -> impl Iterator<Item = &Action> {
    ops(plan, task).iter().map(|op| &op.action)
}

/// For each of `count` nodes, its group of nodes that can all reach each other.
/// A group has a lower number than any that leads to it.
fn groups(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    for _ in 0..count {
        graph.add_node(());
    }
    graph.extend_with_edges(edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))));
    let mut groups = vec![0; count];
    for (group, nodes) in kosaraju_scc(&graph).into_iter().enumerate() {
        nodes
            .into_iter()
            .for_each(|node| groups[node.index()] = group);
    }
    groups
}

impl Checker {
    pub(super) fn check_calls(&mut self) {
        let mut notes: Vec<_> = std::mem::take(&mut self.notes).into_iter().collect();
        notes.sort_by_key(|(task, _)| *task);
        let index: HashMap<_, _> = notes
            .iter()
            .enumerate()
            .map(|(i, (task, _))| (*task, i))
            .collect();
        let mut calls = Vec::new();
        for (caller, (task, notes)) in notes.iter().enumerate() {
            for (action, span) in actions(&self.plan, *task).zip(&notes.spans) {
                if let Action::Run { task, .. } = action {
                    calls.extend(index.get(task).map(|callee| (caller, *callee, *span)));
                }
            }
        }
        let group = groups(notes.len(), calls.iter().map(|&(from, to, _)| (from, to)));
        let mut recursive = false;
        for &(caller, callee, span) in calls
            .iter()
            .filter(|(from, to, _)| group[*from] == group[*to])
        {
            let [caller, callee] = [caller, callee].map(|i| self.plan.label(notes[i].0));
            let message = format!("recursion: `{callee}` leads back to `{caller}`");
            self.problem(span, message, "use `while` or `repeat`");
            recursive = true;
        }

        notes.sort_by_key(|(task, _)| group[index[task]]);
        let (mut reach, mut reached) = (Reach::default(), 0);
        for (task, notes) in &notes {
            self.check_task(*task, notes, &mut reach, recursive);
            reached += reach.resources[task].len();
            if reached > MOST_REACHED {
                let message = "too many tasks reach too many devices and outputs to be checked";
                return self.problem(notes.spans[0], message, "split the cell");
            }
        }
        self.check_claim_order(&reach.nested_claims);
        self.mark_program(&reach);
    }

    /// What running `task` can use, itself included unless it is a subtask of `caller`'s flow.
    fn used_by(&self, task: TaskId, caller: Option<usize>, reach: &Reach, used: &mut Resources) {
        let plan = &self.plan[task];
        if plan.effect != Effect::Stops && caller != Some(task.flow) {
            used.insert(Resource::Flow(task.flow));
        }
        match plan.work {
            Work::MoveBy(_) => drop(used.insert(Resource::RelativeMove)),
            Work::Rust | Work::Group(_) => {
                used.extend(self.uses.get(&task.flow).into_iter().flatten())
            }
            _ => used.extend(reach.resources.get(&task).into_iter().flatten()),
        }
    }

    fn used_in(&self, task: TaskId, range: Range<Address>, reach: &Reach) -> Resources {
        let mut used = Resources::new();
        for action in ops(&self.plan, task)[range.clone()]
            .iter()
            .map(|op| &op.action)
        {
            match action {
                // Its retries go to the same target, so only a wider retry would repeat it.
                Action::Run {
                    task: axis,
                    target: Some(_),
                    ..
                } if range.len() == 1 => {
                    used.insert(Resource::Flow(axis.flow));
                }
                Action::Run { task: callee, .. } => {
                    self.used_by(*callee, Some(task.flow), reach, &mut used)
                }
                Action::Claim(zones) => used.extend(zones.iter().copied().map(Resource::Zone)),
                Action::Set { targets, .. } => used.extend(targets.iter().filter_map(|target| {
                    match &target.place {
                        Place::Signal(id) => self.plan.signals[*id]
                            .output
                            .as_ref()
                            .map(|_| Resource::Output(*id)),
                        Place::Local(_) => None,
                    }
                })),
                _ => {}
            }
        }
        used
    }

    fn check_task(&mut self, task: TaskId, notes: &Notes, reach: &mut Reach, recursive: bool) {
        let callees = actions(&self.plan, task)
            .zip(&notes.spans)
            .filter_map(|(action, span)| match action {
                Action::Run { task, .. } => Some((*task, *span)),
                _ => None,
            });
        let mut depth = 0;
        for (callee, span) in callees.collect::<Vec<_>>() {
            let below = reach.depth.get(&callee).map_or(0, |depth| depth + 1);
            depth = depth.max(below);
            if below == DEEPEST {
                self.problem(
                    span,
                    format!("tasks call one another more than {DEEPEST} deep"),
                    "flatten them",
                );
            }
            let comes_back = reach
                .resources
                .get(&callee)
                .is_some_and(|used| used.contains(&Resource::Flow(task.flow)));
            if comes_back && callee.flow != task.flow && !recursive {
                let (callee, flow) = (self.plan.label(callee), &self.plan.flows[task.flow].name);
                let message =
                    format!("`{callee}` runs a task of `{flow}`, which is busy waiting for it");
                self.problem(
                    span,
                    message,
                    "a flow runs one task at a time; move that task to another sequence",
                );
            }
        }
        for branches in &notes.parallels {
            self.check_parallel(task, branches, reach);
        }
        for (range, span) in &notes.retries {
            if self
                .used_in(task, range.clone(), reach)
                .contains(&Resource::RelativeMove)
            {
                let help = "put `retry` on the `move_by` step itself, or use `move_to`";
                self.problem(*span, "this retry would repeat a relative move", help);
            }
        }
        for (held, range, span) in &notes.claims {
            for resource in self.used_in(task, range.clone(), reach) {
                if let Resource::Zone(wanted) = resource
                    && !held.contains(&wanted)
                {
                    reach
                        .nested_claims
                        .extend(held.iter().map(|held| (*held, wanted, *span)));
                }
            }
        }
        self.check_passed(task, notes, reach);
        self.mark_travel(task, reach);
        let used = self.used_in(task, 0..notes.spans.len(), reach);
        reach.resources.insert(task, used);
        reach.depth.insert(task, depth);
    }

    /// Marks the steps whose timeout the speed override stretches.
    fn mark_travel(&mut self, task: TaskId, reach: &Reach) {
        let Work::Sequence(program) = &self.plan[task].work else {
            return;
        };
        let travels = |(at, op): (Address, &crate::plan::Op)| {
            let end = if let Action::Lanes { after, .. } = op.action {
                after
            } else {
                at + 1
            };
            op.timeout.is_some()
                && self
                    .used_in(task, at..end, reach)
                    .iter()
                    .any(|resource| match resource {
                        Resource::Flow(flow) => !self.plan.flows[*flow].coordinates().is_empty(),
                        resource => matches!(resource, Resource::Zone(_)),
                    })
        };
        let marks: Vec<bool> = program.ops.iter().enumerate().map(travels).collect();
        if let Work::Sequence(program) = &mut self.plan.flows[task.flow].tasks[task.task].work {
            let ops = std::sync::Arc::get_mut(program)
                .into_iter()
                .flat_map(|program| &mut program.ops);
            ops.zip(marks)
                .for_each(|(op, travels)| op.travels = travels);
        }
    }

    fn check_parallel(&mut self, task: TaskId, branches: &[(Range<Address>, Span)], reach: &Reach) {
        let mut taken = Resources::new();
        for (range, span) in branches {
            let used = self.used_in(task, range.clone(), reach);
            let shared = used
                .intersection(&taken)
                .find_map(|resource| match resource {
                    Resource::Flow(flow) => Some(&self.plan.flows[*flow].name),
                    Resource::Output(signal) => Some(&self.plan.signals[*signal].name),
                    _ => None,
                });
            if let Some(name) = shared {
                let message = format!("`{name}` is used by two parallel branches");
                self.problem(
                    *span,
                    message,
                    "it can do one thing at a time; put these steps one after the other",
                );
            }
            taken.extend(used);
        }
    }

    fn check_passed(&mut self, task: TaskId, notes: &Notes, reach: &mut Reach) {
        for (callee, index, passed) in &notes.passed {
            let below = reach
                .limits
                .get(&(*callee, *index))
                .copied()
                .unwrap_or_default();
            let is_beyond =
                |side: usize, x: f64, limit: f64| if side == 0 { x < limit } else { x > limit };
            match passed {
                Passed::Number(x, span) => {
                    for (side, (limit, at)) in (0..2).filter_map(|side| Some((side, below[side]?)))
                    {
                        if is_beyond(side, *x, limit) {
                            let (at, side) = (self.plan.label(at), ["lower", "upper"][side]);
                            let message = format!(
                                "{x} is passed on to `{at}`, beyond its {side} limit of {limit}"
                            );
                            self.problem(*span, message, "change the value, or the limit");
                        }
                    }
                }
                Passed::Argument(own) => {
                    let param = &self.plan[*callee].signature.args[*index];
                    let direct =
                        [param.min, param.max].map(|limit| limit.map(|limit| (limit, *callee)));
                    let limits = reach.limits.entry((task, *own)).or_default();
                    for side in 0..2 {
                        for new in [direct[side], below[side]].into_iter().flatten() {
                            if limits[side].is_none_or(|(old, _)| is_beyond(side, old, new.0)) {
                                limits[side] = Some(new);
                            }
                        }
                    }
                }
            }
        }
    }

    fn check_claim_order(&mut self, nested: &[(usize, usize, Span)]) {
        let group = groups(
            self.plan.zones.len(),
            nested.iter().map(|&(held, wanted, _)| (held, wanted)),
        );
        for &(held, wanted, span) in nested
            .iter()
            .filter(|(held, wanted, _)| group[*held] == group[*wanted])
        {
            let [held, wanted] = [held, wanted].map(|zone| self.plan.zones[zone].name.clone());
            let message = format!(
                "this can deadlock: it claims `{wanted}` while it holds `{held}`, and elsewhere the order is the other way round"
            );
            self.problem(
                span,
                message,
                format!("claim both at once: `claim: [{held}, {wanted}]`"),
            );
        }
    }

    /// Marks the flows that belong to the program while it runs.
    fn mark_program(&mut self, reach: &Reach) {
        let mut used = Resources::new();
        for task in self.plan.state_tasks.values() {
            self.used_by(*task, None, reach, &mut used);
        }
        for resource in used {
            let flow = match resource {
                Resource::Flow(flow) => Some(flow),
                Resource::Output(signal) => {
                    self.plan.signals[signal].in_program = true;
                    self.plan.signals[signal].flow
                }
                _ => None,
            };
            flow.into_iter()
                .for_each(|flow| self.plan.flows[flow].in_program = true);
        }
    }
}
