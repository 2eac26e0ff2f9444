//! The one way in: every start of a task, whoever asks for it, is admitted here.

use std::rc::Rc;

use uniflow::{Control, Flow, FlowId, Run, RunId, Start, StartKind, StartOptions, Task};
use uniflow_drivers::Effect;
use uniflow_value::{Args, Refusal, Value, code};

use super::runs::Live;
use super::{Core, Results};
use crate::plan::Work;
use crate::tasks::{DeviceTask, GroupTask, Halt, Jog, Sequence, SetOutputs};
use crate::{RunInfo, State, TaskId};

/// Who starts a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// ROS, the command line, the bench.
    Outside,
    /// The supervisor, for a PackML state.
    Program,
    Child(RunId),
}

/// A start on its way to the admission hook.
pub(super) struct Starting {
    task: TaskId,
    args: Args,
    origin: Origin,
    results: Results,
}

/// A task that has been started.
pub struct Child {
    /// Its run, which a step can wait for or cancel.
    pub run: Run,
    pub(crate) results: Results,
}

impl Child {
    /// What it returned, once it is done.
    pub fn results(&self) -> Args {
        self.results.borrow().clone()
    }
}

/// One start, with all that the flow's host needs to carry it out.
pub(crate) struct Launcher<'a> {
    pub core: &'a Rc<Core>,
    pub pump: &'a Control,
    pub task: TaskId,
    pub args: Args,
    options: StartOptions,
}

impl Launcher<'_> {
    pub(crate) fn start<T: Task>(
        &self,
        flow: &Flow<T::Flow>,
        task: T,
    ) -> Result<Run, uniflow::Refusal> {
        self.pump.start_with(flow, task, self.options)
    }
}

/// A flow on the pump, whatever the type of its state.
pub(crate) trait Host {
    fn id(&self) -> FlowId;
    fn launch(&self, launcher: Launcher) -> Result<Run, uniflow::Refusal>;
}

impl Host for Flow<()> {
    fn id(&self) -> FlowId {
        Flow::id(self)
    }

    fn launch(&self, mut launcher: Launcher) -> Result<Run, uniflow::Refusal> {
        let (core, task, args) = (
            launcher.core,
            launcher.task,
            std::mem::take(&mut launcher.args),
        );
        match &core.plan[task].work {
            Work::Driver(_) | Work::MoveBy(_) => {
                launcher.start(self, DeviceTask::new(core, task, args))
            }
            Work::Set => launcher.start(self, SetOutputs::new(core, task, &args)),
            Work::Sequence(program) => {
                launcher.start(self, Sequence::new(core, task, program, &args))
            }
            Work::Stop | Work::Hold | Work::Resume => launcher.start(self, Halt::new(core, task)),
            Work::Jog => launcher.start(
                self,
                Jog::new(core, launcher.pump, task, args).map_err(for_pump)?,
            ),
            Work::Group(work) => launcher.start(
                self,
                GroupTask::new(core, task, *work, &args).map_err(for_pump)?,
            ),
            Work::Rust => unreachable!("a Rust flow has a host of its own"),
        }
    }
}

impl Core {
    /// Checks a caller's arguments and fills in the defaults. A relative move gets its absolute target.
    pub(crate) fn bind(&self, task: TaskId, given: &Args) -> Result<Args, Refusal> {
        let named = |refusal: Refusal| {
            Refusal::new(
                refusal.code,
                format!("{}: {}", self.plan.label(task), refusal.message),
            )
        };
        let mut args = self.plan[task].signature.bind(given).map_err(named)?;
        if matches!(self.plan[task].work, Work::MoveBy(_)) {
            // "Not homed" says more than a target worked out from a meaningless position.
            self.check_device(task, &args)?;
            let (flow, _) = self.plan.names(task);
            let here = self
                .plan
                .signal_of(task.flow, "position")
                .and_then(|signal| self.signals[signal].get()?.as_f64());
            let here = here.ok_or_else(|| {
                Refusal::new(
                    code::STALE,
                    format!("the position of `{flow}` is not known"),
                )
            })?;
            let distance = args
                .shift_remove("distance")
                .and_then(|distance| distance.as_f64())
                .unwrap_or_default();
            args.insert("position".into(), (here + distance).into());
            args = self.plan[self.plan.task(flow, "move_to")?]
                .signature
                .bind(&args)
                .map_err(named)?;
        }
        Ok(args)
    }

    /// Starts a task with arguments from [`bind`](Self::bind).
    pub(crate) fn start(
        self: &Rc<Self>,
        pump: &Control,
        task: TaskId,
        args: Args,
        origin: Origin,
    ) -> Result<Child, Refusal> {
        let plan = &self.plan[task];
        let parent = if let Origin::Child(parent) = origin {
            Some(parent)
        } else {
            None
        };
        let is_subtask =
            parent.and_then(|parent| self.runs.with(parent, |live| live.flow)) == Some(task.flow);
        // The task of `holding`, say, runs while the cycle of the same sequence is held.
        let beside_program = origin == Origin::Program
            && self.supervisor.is_holding()
            && matches!(plan.work, Work::Sequence(_));
        let beside = is_subtask
            || beside_program
            || plan.effect == Effect::Stops
            || matches!(plan.work, Work::Resume);
        let options = StartOptions {
            name: Some(self.flows[task.flow].names[task.task].0),
            parent,
            beside,
        };

        let args = self.slowed(task, args)?;
        let results = Results::default();
        self.starting.replace(Some(Starting {
            task,
            args: args.clone(),
            origin,
            results: results.clone(),
        }));
        let host = self
            .hosts
            .borrow()
            .get(task.flow)
            .cloned()
            .ok_or_else(crate::api::shut_down)?;
        let started = host.launch(Launcher {
            core: self,
            pump,
            task,
            args,
            options,
        });
        self.starting.take();
        let run = started.map_err(|refusal| match &*refusal.code {
            uniflow::code::STOPPING => Refusal::new(code::STOPPED, refusal.message),
            _ => Refusal::new(refusal.code, refusal.message),
        })?;
        if plan.effect == Effect::Stops && !matches!(plan.work, Work::Hold) {
            self.cancel_where(pump, code::STOPPED, |live| {
                live.flow == task.flow && live.effect != Effect::Stops
            });
        }
        Ok(Child { run, results })
    }

    /// A task's arguments under the speed override.
    fn slowed(&self, task: TaskId, mut args: Args) -> Result<Args, Refusal> {
        let (plan, factor) = (&self.plan[task], uniflow::untracked(|| self.speed()));
        let is_drivers = matches!(plan.work, Work::Driver(_) | Work::MoveBy(_));
        if factor >= 1.0 || !is_drivers || self.plan.flows[task.flow].coordinates().is_empty() {
            return Ok(args);
        }
        if let (Some(Value::Float(speed)), Ok(param)) =
            (args.get_mut("speed"), plan.signature.param("speed"))
        {
            *speed = (*speed * factor).max(param.min.unwrap_or(0.0));
        } else if plan.effect == Effect::Moves
            && !matches!(&*plan.signature.name, "home" | "enable" | "reset")
        {
            let message = format!(
                "`{}` cannot be slowed down; set the speed override to 100",
                self.plan.label(task)
            );
            return Err(Refusal::new(code::WRONG_STATE, message));
        }
        Ok(args)
    }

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
            self.check_state(flow, origin)?;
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
        self.check_state(task.flow, origin)?;
        let parent = if let Origin::Child(parent) = origin {
            Some(parent)
        } else {
            None
        };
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

    /// Refuses what was asked for from outside, if the cell's state leaves no room for it.
    fn check_state(&self, flow: usize, origin: Origin) -> Result<(), Refusal> {
        let (state, flow) = (self.supervisor.state(), &self.plan.flows[flow]);
        let is_direct = match origin {
            Origin::Outside => true,
            Origin::Program => false,
            Origin::Child(parent) => self
                .runs
                .with(parent, |live| live.direct && !live.in_cleanup)
                .unwrap_or(true),
        };
        if !is_direct {
            return Ok(());
        }
        self.check_enabled()?;
        match state {
            State::Aborting | State::Aborted | State::Clearing | State::Stopping => {
                Err(self.wrong_state())
            }
            _ if flow.in_program && !state.is_at_rest() => {
                let message = format!(
                    "`{}` belongs to the program while the cell is {state}; stop the cell first",
                    flow.name
                );
                Err(Refusal::new(code::BUSY, message))
            }
            _ => Ok(()),
        }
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

fn for_pump(refusal: Refusal) -> uniflow::Refusal {
    uniflow::Refusal::new(refusal.code, refusal.message)
}
