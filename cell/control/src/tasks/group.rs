//! The tasks of an axis group: stages of moves, each side by side, one stage after another.

use std::collections::VecDeque;
use std::rc::Rc;

use indexmap::IndexMap;
use uniflow::prelude::*;
use uniflow::{Name, Run};
use uniflow_value::{Args, Refusal, Value};

use super::actions::ended;
use crate::TaskId;
use crate::plan::{Axis, GroupWork};
use crate::runtime::{Core, Origin, failure};

/// A target this near is no travel, and needs no lift.
const NEAR: f64 = 0.1;

/// The index of its step's name, and the tasks that run in it.
type Stage = (usize, Vec<(TaskId, Args)>);

pub(crate) struct GroupTask {
    core: Rc<Core>,
    task: TaskId,
    stages: VecDeque<Stage>,
    running: Vec<(TaskId, Run)>,
}

impl Task for GroupTask {
    type Flow = ();

    fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
        if cx.is_first_tick() {
            self.running.clear();
            for (task, args) in self
                .stages
                .pop_front()
                .map(|(_, tasks)| tasks)
                .unwrap_or_default()
            {
                match self.core.start(cx, task, args, Origin::Child(cx.run_id())) {
                    Ok(child) => self.running.push((task, child.run)),
                    Err(refusal) => return fail_with(failure(refusal)),
                }
            }
        }
        let ends: Vec<_> = self
            .running
            .iter()
            .filter_map(|(task, run)| ended(run, || self.core.plan.label(*task)))
            .collect();
        let all_ended = ends.len() == self.running.len();
        match (ends.into_iter().collect(), self.entry_name()) {
            (Err(failure), _) => fail_with::<Self>(failure as uniflow::Failure),
            (Ok(()), _) if !all_ended => wait(),
            (Ok(()), Some(name)) => next(Self::entry).named(name),
            (Ok(()), None) => done(),
        }
    }

    /// The name of the next stage.
    fn entry_name(&self) -> Option<Name> {
        Some(self.core.step_names(self.task)[self.stages.front()?.0])
    }
}

impl GroupTask {
    /// Refuses if any of its moves would be, so that it does not stop halfway for that.
    pub(crate) fn new(
        core: &Rc<Core>,
        task: TaskId,
        work: GroupWork,
        args: &Args,
    ) -> Result<Self, Refusal> {
        let (plan, group) = (&core.plan, &core.plan.production.groups[&task.flow]);
        let axes: Vec<&Axis> = group.axes.values().collect();
        let moves = |targets: &mut dyn Iterator<Item = (usize, f64)>| {
            // The coordinates of one stage device go in one move.
            let mut by_flow: IndexMap<usize, Args> = IndexMap::new();
            for (axis, target) in targets.map(|(index, target)| (axes[index], target)) {
                let given = by_flow.entry(axis.flow).or_default();
                given.insert(
                    plan.flows[axis.flow].coordinates()[axis.coordinate]
                        .name
                        .clone(),
                    target.into(),
                );
                given.extend(
                    args.get("speed")
                        .map(|speed| ("speed".into(), speed.clone())),
                );
            }
            let bind = |(flow, given): (usize, Args)| {
                let task = plan.task(&plan.flows[flow].name, "move_to")?;
                let bound = core.bind(task, &given)?;
                if work != GroupWork::Home {
                    core.check_device(task, &bound)?;
                }
                Ok((task, bound))
            };
            by_flow
                .into_iter()
                .map(bind)
                .collect::<Result<Vec<_>, Refusal>>()
        };
        let lift = moves(&mut group.lift.into_iter())?;
        let lifts = |index: usize| group.lift.is_some_and(|(lift, _)| lift == index);
        let stages = match work {
            GroupWork::Lift => vec![lift],
            GroupWork::MoveTo => {
                let targets = plan.targets(task.flow, args, |pose| core.signals[pose].get())?;
                let targets = || {
                    targets
                        .iter()
                        .enumerate()
                        .filter_map(|(index, target)| Some((index, (*target)?)))
                };
                let above = args.get("above") == Some(&Value::Bool(true));
                let is_far = |(index, target): (usize, f64)| {
                    core.position(axes[index])
                        .is_none_or(|here| (here - target).abs() > NEAR)
                };
                let travels = targets().any(|target| !lifts(target.0) && is_far(target));
                vec![
                    if travels || above { lift } else { Vec::new() },
                    moves(&mut targets().filter(|(index, _)| !lifts(*index)))?,
                    moves(&mut targets().filter(|(index, _)| lifts(*index) && !above))?,
                ]
            }
            GroupWork::Home => {
                let each = |name: &str, chosen: &dyn Fn(usize) -> bool| {
                    let mut flows: Vec<_> = axes
                        .iter()
                        .map(|axis| axis.flow)
                        .filter(|flow| chosen(*flow))
                        .collect();
                    flows.sort_unstable();
                    flows.dedup();
                    let tasks = flows
                        .into_iter()
                        .filter_map(|flow| plan.task(&plan.flows[flow].name, name).ok());
                    tasks
                        .map(|task| Ok((task, core.bind(task, &Args::new())?)))
                        .collect::<Result<Vec<_>, Refusal>>()
                };
                let lifting = group.lift.map(|(index, _)| axes[index].flow);
                vec![
                    each("enable", &|_| true)?,
                    each("home", &|flow| Some(flow) == lifting)?,
                    lift,
                    each("home", &|flow| Some(flow) != lifting)?,
                ]
            }
        };
        let stages = stages
            .into_iter()
            .enumerate()
            .filter(|(_, tasks)| !tasks.is_empty())
            .collect();
        Ok(GroupTask {
            core: core.clone(),
            task,
            stages,
            running: Vec::new(),
        })
    }
}
