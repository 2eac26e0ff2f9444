//! Starting a task: its arguments, and who carries it out. [Admission](super::admission) decides.

use std::rc::Rc;

use uniflow::{Control, Flow, FlowId, Run, RunId, StartOptions, Task};
use uniflow_drivers::Effect;
use uniflow_value::{Args, Refusal, code};

use super::{Core, Results};
use crate::TaskId;
use crate::tasks::{DeviceTask, GroupTask, Halt, Jog, Sequence, SetOutputs};
use uniflow_plan::Work;

/// Who starts a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// ROS, the command line, the bench.
    Outside,
    /// The supervisor, for a PackML state.
    Program,
    Child(RunId),
}

impl Origin {
    pub(super) fn parent(self) -> Option<RunId> {
        match self {
            Origin::Child(parent) => Some(parent),
            _ => None,
        }
    }
}

/// A start on its way to the admission hook.
pub(super) struct Starting {
    pub task: TaskId,
    pub args: Args,
    pub origin: Origin,
    pub results: Results,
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
            Work::Jog => launcher.start(self, Jog::new(core, launcher.pump, task, args)),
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
        let parent = origin.parent();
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

        self.check_speed(task)?;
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
        if plan.effect == Effect::Stops {
            for flow in self.plan.with_axes(task.flow) {
                match plan.work {
                    Work::Hold => self.hold_flow(pump, flow),
                    _ => self.cancel_where(pump, code::STOPPED, |live| {
                        live.flow == flow && live.effect != Effect::Stops
                    }),
                }
            }
        }
        Ok(Child { run, results })
    }
}

pub(super) fn for_pump(refusal: Refusal) -> uniflow::Refusal {
    uniflow::Refusal::new(refusal.code, refusal.message)
}
