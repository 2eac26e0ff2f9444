//! Decides whether a request reaches the cell.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use uniflow_control::{CellHandle, Reply, Started};
use uniflow_value::{Refusal, code};

use crate::ros::args;
use crate::ros::{SERVICE_DEPTH, Spinner};

/// The code of a refusal by a node that is not in the lifecycle state "active".
const INACTIVE: &str = "inactive";

#[derive(Default)]
pub(crate) struct Gate {
    /// The configured cell, and whether the node is active.
    cell: Mutex<Option<(CellHandle, bool)>>,
    fence: Mutex<Fence>,
}

/// A stop overtakes the starts that still wait in the middleware's queues, and those must not run
/// after it. So a stop raises a fence, which refuses starts until a spin finds the queues empty.
#[derive(Default)]
struct Fence {
    /// While this is above zero the fence is up. No queue holds more than it starts at.
    spins_left: usize,
    /// Whether this spin took a start, or the stop itself.
    stirred: bool,
    waiting: Vec<oneshot::Sender<()>>,
}

impl Fence {
    /// Says whether it is still up.
    fn end_spin(&mut self) -> bool {
        let stirred = std::mem::take(&mut self.stirred);
        self.spins_left = if stirred {
            self.spins_left.saturating_sub(1)
        } else {
            0
        };
        if self.spins_left == 0 {
            self.waiting.clear();
        }
        self.spins_left > 0
    }
}

impl Gate {
    pub(super) fn new(spinner: &mut Spinner) -> Arc<Gate> {
        let gate = Arc::new(Gate::default());
        let this = gate.clone();
        spinner.after_round(move || this.fence.lock().end_spin());
        gate
    }

    /// Lets requests through to `cell`: all if `active`, and else those that cannot move it.
    pub(crate) fn open(&self, cell: &CellHandle, active: bool) {
        *self.cell.lock() = Some((cell.clone(), active));
    }

    pub(crate) fn close(&self) {
        *self.cell.lock() = None;
    }

    /// The cell, for a request that cannot move it.
    pub(crate) fn configured(&self) -> Result<CellHandle, Refusal> {
        let cell = self.cell.lock().as_ref().map(|(cell, _)| cell.clone());
        cell.ok_or_else(|| Refusal::new(INACTIVE, "the node is not configured"))
    }

    /// The cell, if the node is active.
    pub(crate) fn active<T>(&self, ask: impl FnOnce(&CellHandle) -> T) -> Result<T, Refusal> {
        // Asking under the lock puts the request ahead of the stop that deactivation gives.
        match &*self.cell.lock() {
            Some((cell, true)) => Ok(ask(cell)),
            _ => Err(Refusal::new(INACTIVE, "the node is not active")),
        }
    }

    /// Fails if a stop has overtaken the request in hand. Only for the spin thread.
    pub(super) fn pass_fence(&self) -> Result<(), Refusal> {
        let mut fence = self.fence.lock();
        fence.stirred = true;
        match fence.spins_left {
            0 => Ok(()),
            _ => Err(Refusal::new(code::STOPPED, "a stop overtook this request")),
        }
    }

    /// Raises the fence, and completes when it is down again. Only for the spin thread.
    pub(super) fn raise_fence(&self) -> impl Future<Output = ()> + use<> {
        let (mut fence, (sender, lowered)) = (self.fence.lock(), oneshot::channel());
        (fence.spins_left, fence.stirred) = (SERVICE_DEPTH + 1, true);
        // Under an endless flood of stops and starts, the older stops are answered early.
        if fence.waiting.len() >= 16 {
            fence.waiting.clear();
        }
        fence.waiting.push(sender);
        async { drop(lowered.await) }
    }

    /// Only for the spin thread.
    pub(super) fn start(
        &self,
        flow: &str,
        task: &str,
        args: &str,
    ) -> Result<Reply<Started>, Refusal> {
        let passed = self.pass_fence();
        match self.configured() {
            Ok(cell) if cell.plan().only_stops(flow, task) => {
                Ok(cell.start(flow, task, args::parse(args)?))
            }
            _ => {
                let args = passed.and_then(|()| args::parse(args))?;
                self.active(|cell| cell.start(flow, task, args))
            }
        }
    }
}
