//! The one way in: every start of a task, whoever asks for it, is admitted here.

use uniflow::{Control, RunId, Start, StartKind};
use uniflow_drivers::Effect;
use uniflow_value::{Args, Refusal, Value, code};

use super::runs::Live;
use super::start::{Starting, for_pump};
use super::{Core, Origin, Results};
use crate::tasks::SetOutputs;
use crate::{RunInfo, State, TaskId};
use uniflow_plan::Work;

impl Core {
    /// The pump's admission hook.
    pub(super) fn admit(&self, pump: &Control, start: &Start) -> Result<(), uniflow::Refusal> {
        let Some(flow) = self.flow_index(start.place.flow_id()) else {
            return Ok(());
        };
        // A Rust flow can also start its own tasks, or switch to one, with no word to the cell.
        let Starting {
            task,
            args,
            origin,
            results,
        } = match self.starting.take() {
            Some(starting) => starting,
            None => match self.declared_as(flow, start) {
                Some(task) => {
                    let origin = start.parent.map_or(Origin::Outside, Origin::Child);
                    let origin = if start.kind == StartKind::Switch {
                        Origin::Child(start.run)
                    } else {
                        origin
                    };
                    Starting {
                        task,
                        args: Args::new(),
                        origin,
                        results: Results::default(),
                    }
                }
                None => return self.admit_part(flow, start).map_err(for_pump),
            },
        };
        let path = self.check(pump, task, &args, origin).map_err(for_pump)?;
        if start.kind == StartKind::Switch {
            self.runs.with_mut(start.run, |live| live.task = Some(task));
            return Ok(());
        }
        let name = self.plan.flows[flow]
            .tasks
            .get_index(task.task)
            .expect("a task of this flow")
            .0
            .clone();
        let mut live = self.new_run(flow, name, start, origin);
        (live.task, live.effect, live.results) = (Some(task), self.plan[task].effect, results);
        if let Some(path) = path {
            self.zones.set_path(flow, Some((start.run, path)));
        }
        self.runs.insert(start.run, live);
        Ok(())
    }

    /// The declared task that a Rust type such as `MoveTo` stands for.
    fn declared_as(&self, flow: usize, start: &Start) -> Option<TaskId> {
        let flow_plan = &self.plan.flows[flow];
        let plain = |name: &str| name.replace('_', "").to_lowercase();
        flow_plan.rust.as_ref()?;
        let task = flow_plan
            .tasks
            .keys()
            .position(|name| plain(name) == plain(start.place.task()))?;
        Some(TaskId { flow, task })
    }

    /// Admits a parallel branch, or a Rust flow's undeclared task, as part of what started it.
    fn admit_part(&self, flow: usize, start: &Start) -> Result<(), Refusal> {
        if start.kind == StartKind::Switch {
            return Ok(());
        }
        let origin = start.parent.map_or(Origin::Outside, Origin::Child);
        if origin == Origin::Outside {
            self.check_state(origin)?;
            self.check_flow(flow, origin)?;
            self.may_move(None)?;
        }
        let live = self.new_run(flow, start.place.task().into(), start, origin);
        self.runs.insert(start.run, live);
        Ok(())
    }

    fn new_run(
        &self,
        flow: usize,
        task: std::sync::Arc<str>,
        start: &Start,
        origin: Origin,
    ) -> Live {
        let inherited = start.parent.and_then(|parent| {
            self.runs
                .with(parent, |live| (live.info.root, live.direct, live.safe_only))
        });
        let (root, direct, safe_only) = inherited.unwrap_or_else(|| {
            (
                start.run.0,
                origin == Origin::Outside,
                origin == Origin::Program && self.may_move(None).is_err(),
            )
        });
        let info = RunInfo {
            id: start.run.0,
            parent: start.parent.map(|run| run.0),
            root,
            flow: self.plan.flows[flow].name.clone(),
            task,
        };
        Live {
            info,
            flow,
            task: None,
            effect: Effect::Moves,
            direct,
            safe_only,
            in_cleanup: start.in_cleanup,
            held: false,
            paused: false,
            results: Results::default(),
            waiters: Vec::new(),
        }
    }

    /// Every reason to refuse a task. Gives the way that it will travel, if it does.
    fn check(
        &self,
        pump: &Control,
        task: TaskId,
        args: &Args,
        origin: Origin,
    ) -> Result<Option<crate::guarding::Path>, Refusal> {
        let plan = &self.plan[task];
        if plan.effect == Effect::Stops {
            return Ok(None);
        }
        let resumes = matches!(plan.work, Work::Resume);
        if resumes {
            (self.plan.with_axes(task.flow).into_iter())
                .try_for_each(|flow| self.check_resume(flow))?;
        }
        self.check_state(origin)?;
        if !resumes {
            self.check_flow(task.flow, origin)?;
        }
        let parent = origin.parent();
        let is_winding_up =
            origin == Origin::Program || parent.is_some_and(|parent| self.is_safe_only(parent));
        match plan.work {
            // Its steps are checked one by one, and may be no more than stops.
            Work::Sequence(_) if is_winding_up => {}
            // The gate checks each output, and lets safe values through.
            Work::Set => {}
            _ if plan.effect == Effect::Moves
                || parent.is_some_and(|parent| self.is_safe_only(parent)) =>
            {
                self.may_move(parent)?
            }
            _ => {}
        }
        self.check_device(task, args)?;
        self.check_interlocks(&plan.interlocks, || self.plan.label(task))?;
        if let Work::Set = plan.work {
            for (signal, value) in SetOutputs::values(self, task, args) {
                self.permit(
                    super::Writer::Run(parent.unwrap_or(RunId(0))),
                    signal,
                    &value,
                )?;
            }
        }
        self.check_zones(pump, task, args, parent)
    }

    /// Whether it was asked for from outside, and is no cleanup's doing.
    fn is_direct(&self, origin: Origin) -> bool {
        match origin {
            Origin::Outside => true,
            Origin::Program => false,
            Origin::Child(parent) => self
                .runs
                .with(parent, |live| live.direct && !live.in_cleanup)
                .unwrap_or(true),
        }
    }

    /// Refuses what was asked for from outside, if the cell's state leaves no room for it.
    fn check_state(&self, origin: Origin) -> Result<(), Refusal> {
        if !self.is_direct(origin) {
            return Ok(());
        }
        self.check_enabled()?;
        match self.supervisor.state() {
            State::Aborting | State::Aborted | State::Clearing | State::Stopping => {
                Err(self.wrong_state())
            }
            _ => Ok(()),
        }
    }

    fn check_flow(&self, flow: usize, origin: Origin) -> Result<(), Refusal> {
        let flow = &self.plan.flows[flow];
        self.check_owner(&flow.name, flow.in_program, origin)
    }

    /// Keeps what is started directly off a flow or an output that the running program uses.
    pub(super) fn check_owner(
        &self,
        name: &str,
        in_program: bool,
        origin: Origin,
    ) -> Result<(), Refusal> {
        let state = self.supervisor.state();
        if in_program && !state.is_at_rest() && self.is_direct(origin) {
            let message = format!(
                "`{name}` belongs to the program while the cell is {state}; stop the cell first"
            );
            return Err(Refusal::new(code::BUSY, message));
        }
        Ok(())
    }

    /// Refuses if the device is down, or one of the task's needs is not met.
    pub(crate) fn check_device(&self, task: TaskId, args: &Args) -> Result<(), Refusal> {
        let flow = &self.plan.flows[task.flow];
        flow.device
            .map_or(Ok(()), |device| self.reachable(device))?;
        for (signal, need) in &self.plan[task].needs {
            let waived = need
                .unless
                .is_some_and(|name| args.get(name) == Some(&Value::Bool(true)));
            match self.signals[*signal].get() {
                _ if waived => {}
                Some(value) if value == Value::Bool(need.value) => {}
                Some(_) => {
                    return Err(Refusal::new(
                        need.refusal.code.clone(),
                        format!("`{}` {}", flow.name, need.refusal.message),
                    ));
                }
                None => {
                    return Err(Refusal::new(
                        code::STALE,
                        format!("`{}` is stale", self.plan.signals[*signal].name),
                    ));
                }
            }
        }
        Ok(())
    }
}
