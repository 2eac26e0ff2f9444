//! A device that a Rust flow has left running, such as a remote conveyor. It has the permit of an
//! output, and is parked and restored among the outputs. Its flow does the stopping and starting.

use uniflow::{Control, RunId};
use uniflow_plan::State;
use uniflow_value::{Fault, Value};

use super::keeping::note;
use super::{Demand, Loss, Outputs, Phase};
use crate::permit::Permit;

/// What a flow must do about a device that it has left running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOn {
    /// Nothing.
    Stay,
    /// Stop it, unless it has been stopped.
    Halt,
    /// Start it again, and give the result to [`restarted`](crate::CellContext::restarted).
    Restart,
}

pub(super) struct Running {
    pub demand: Demand,
    /// Those of the task that started it.
    interlocks: Vec<usize>,
}

impl Outputs {
    /// `run` has set the device of `flow` going. With `None`, nothing wants it to run any more.
    pub(crate) fn set_running(&self, flow: usize, run: Option<RunId>) {
        let running = run.and_then(|run| {
            self.runs.with(run, |live| Running {
                demand: uniflow::untracked(|| self.demand(Value::Bool(true), live.owner)),
                interlocks: live.interlocks.clone(),
            })
        });
        match running {
            Some(running) => self.running.borrow_mut().insert(flow, running),
            None => self.running.borrow_mut().remove(&flow),
        };
        self.report_running(flow);
    }

    /// One turn for the device of `flow`. It is restarted only if it `is_free` of a call.
    pub(crate) fn follow_running(
        &self,
        pump: &Control,
        flow: usize,
        is_free: bool,
    ) -> Result<RunOn, Loss> {
        let running = (self.running.borrow().get(&flow))
            .map(|it| (it.demand.clone(), self.signals.broken(&it.interlocks)));
        let Some((demand, broken)) = running else {
            return Ok(RunOn::Stay);
        };
        let (phase, answer) = match (self.permit_of(&demand, false, false), demand.phase) {
            (Permit::Off(_), _) => {
                self.set_running(flow, None);
                // A stop and an abort run the flow's own `stop`.
                let state = self.permits.state();
                let is_stopped =
                    state.is_aborted() || state == State::Stopping || self.permits.is_closing();
                return Ok(if is_stopped { RunOn::Stay } else { RunOn::Halt });
            }
            (Permit::Parked, _) | (Permit::Keep, Phase::Parked | Phase::Queued) => {
                (Phase::Parked, RunOn::Halt)
            }
            (_, Phase::Parked) => {
                // Its turn comes in the next round at the earliest, when the outputs have queued too.
                pump.wake_at(pump.now());
                (Phase::Queued, RunOn::Stay)
            }
            (_, Phase::Queued) if !is_free || !self.has_turn(demand.turn()) => {
                (Phase::Queued, RunOn::Stay)
            }
            (_, phase) => match (broken, phase) {
                (Some(broken), _) => {
                    let fault = self.signals.forbidden(broken, &self.plan.flows[flow].name);
                    return self.lose_running(flow, fault).map_or(Ok(RunOn::Halt), Err);
                }
                (None, Phase::Queued) => (Phase::Restoring, RunOn::Restart),
                (None, phase) => (phase, RunOn::Stay),
            },
        };
        self.set_running_phase(flow, |_| phase);
        Ok(answer)
    }

    pub(crate) fn restarted(&self, flow: usize) {
        self.set_running_phase(flow, |phase| {
            if phase == Phase::Restoring {
                Phase::Written
            } else {
                phase
            }
        });
    }

    pub(crate) fn lose_running(&self, flow: usize, fault: Fault) -> Option<Loss> {
        let Demand { owner, phase, .. } = self.running.borrow().get(&flow)?.demand;
        self.set_running(flow, None);
        Some(Loss {
            owner,
            was_restoring: phase != Phase::Written,
            source: self.plan.flows[flow].name.clone(),
            fault,
        })
    }

    fn set_running_phase(&self, flow: usize, next: impl Fn(Phase) -> Phase) {
        if let Some(Running { demand, .. }) = self.running.borrow_mut().get_mut(&flow) {
            demand.phase = next(demand.phase);
        }
        self.report_running(flow);
    }

    /// Among the parked outputs, the devices are numbered after the signals.
    fn report_running(&self, flow: usize) {
        let demand = (self.running.borrow().get(&flow)).map(|running| running.demand.clone());
        let parked = demand.filter(|demand| demand.phase != Phase::Written);
        let restoring = parked
            .as_ref()
            .filter(|demand| demand.phase != Phase::Parked);
        let number = self.plan.signals.len() + flow;
        note(&self.restoring, number, restoring.map(Demand::turn));
        note(&self.parked, number, parked.map(|demand| demand.owner));
    }
}
