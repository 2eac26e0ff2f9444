//! Flows written in Rust that a cell file lists among its devices.

mod context;
mod settings;
mod wire;

use std::rc::Rc;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use uniflow::{Control, Flow, FlowId, Run, Task};
use uniflow_drivers::{ConfigError, Description, Rig, WiredSimulator};
use uniflow_value::Args;

pub use context::CellContext;
pub use settings::{Call, Input, Output, Uses};
pub use wire::{Contact, Wire};

use crate::Plan;
use crate::plan::Work;
use crate::runtime::{Host, Launcher};
use crate::tasks::Halt;

/// The settings of a flow written in Rust, as [`Registry::flow`](crate::Registry::flow) takes them.
///
/// Its tasks are started like any other: from ROS, from the command line or by a sequence, past the
/// same limits and interlocks. If one of them moves, the flow also gets `stop`, `hold` and `resume`.
pub trait FlowConfig: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What `driver:` says in the cell file.
    const DRIVER: &'static str;

    /// The flow's lasting state.
    type Flow: 'static;

    /// Checks the settings, and says which signals and tasks the flow offers.
    fn describe(&self) -> Result<Description, Vec<ConfigError>>;

    /// Resolves each [`Input`], [`Output`] and [`Call`] of the settings, once all names are known.
    fn connect(&mut self, _uses: &mut Uses) {}

    /// Makes the flow's state, on the pump thread, for a cell that is being built.
    fn build(self: Arc<Self>, cell: CellContext, pump: &Control) -> Self::Flow;

    /// Launches the task called `task`, one of those described. `args` have passed its signature.
    fn start(&self, task: &str, args: &Args, launch: Launch<Self::Flow>) -> Launched;

    /// A model of the hardware behind the flow's signals, which [`Plan::rig`] knows by the flow's name.
    fn simulator(&self, _plan: &Plan) -> Option<Box<dyn WiredSimulator>> {
        None
    }
}

impl Plan {
    /// A simulator for every device that has one, on a bus or not, just powered up.
    pub fn rig(&self) -> Rig {
        let rig = Rig::new(&self.wiring);
        for flow in &self.flows {
            if let Some(simulator) = flow.rust.as_ref().and_then(|rust| rust.simulator(self)) {
                rig.attach(&flow.name, simulator);
            }
        }
        rig
    }
}

/// Takes the [`Task`] that [`FlowConfig::start`] chooses.
pub struct Launch<'a, F> {
    flow: &'a Flow<F>,
    launcher: &'a Launcher<'a>,
}

/// What [`Launch::task`] gives, for [`FlowConfig::start`] to return.
pub struct Launched(Result<Run, uniflow::Refusal>);

impl<F: 'static> Launch<'_, F> {
    /// Starts `task`, if the cell admits it.
    pub fn task(self, task: impl Task<Flow = F>) -> Launched {
        Launched(self.launcher.start(self.flow, task))
    }
}

/// Any [`FlowConfig`], behind a pointer.
pub(crate) trait AnyFlow: Send + Sync {
    fn description(&self) -> Result<Description, Vec<ConfigError>>;
    fn connect(&mut self, uses: &mut Uses);
    fn simulator(&self, plan: &Plan) -> Option<Box<dyn WiredSimulator>>;
    fn host(self: Arc<Self>, pump: &Control, cell: CellContext) -> Rc<dyn Host>;
}

impl<C: FlowConfig> AnyFlow for C {
    fn description(&self) -> Result<Description, Vec<ConfigError>> {
        self.describe()
    }

    fn connect(&mut self, uses: &mut Uses) {
        FlowConfig::connect(self, uses);
    }

    fn simulator(&self, plan: &Plan) -> Option<Box<dyn WiredSimulator>> {
        FlowConfig::simulator(self, plan)
    }

    fn host(self: Arc<Self>, pump: &Control, cell: CellContext) -> Rc<dyn Host> {
        let name = cell.name().to_owned();
        Rc::new(RustHost {
            flow: pump.add(name, self.clone().build(cell, pump)),
            settings: self,
        })
    }
}

struct RustHost<C: FlowConfig> {
    settings: Arc<C>,
    flow: Flow<C::Flow>,
}

impl<C: FlowConfig> Host for RustHost<C> {
    fn id(&self) -> FlowId {
        self.flow.id()
    }

    fn launch(&self, launcher: Launcher) -> Result<Run, uniflow::Refusal> {
        let task = &launcher.core.plan[launcher.task];
        match task.work {
            Work::Rust => {
                self.settings
                    .start(
                        &task.signature.name,
                        &launcher.args,
                        Launch {
                            flow: &self.flow,
                            launcher: &launcher,
                        },
                    )
                    .0
            }
            _ => launcher.start(&self.flow, Halt::new(launcher.core, launcher.task)),
        }
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/rust-flows.md")]
struct RustFlows;
