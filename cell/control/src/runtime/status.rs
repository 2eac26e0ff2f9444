//! Takes a [`Snapshot`], with the answer to "why is it waiting?" for every run.

use uniflow::{Control, Signal, WaitsFor};

use super::Core;
use crate::tasks::{DeviceTask, Sequence};
use crate::{DeviceStatus, FlowStatus, RunStatus, Snapshot};

impl Core {
    pub(super) fn snapshot(&self, pump: &Control) -> Snapshot {
        let last = self.runs.last.borrow().clone();
        let flows =
            self.plan
                .flows
                .iter()
                .zip(&self.flows)
                .zip(last)
                .map(|((flow, slot), last)| {
                    let runs = pump
                        .runs_of(slot.id())
                        .into_iter()
                        .filter_map(|run| self.run_status(pump, run));
                    FlowStatus {
                        name: flow.name.clone(),
                        runs: runs.collect(),
                        last,
                    }
                });
        let devices = self.plan.devices.iter().enumerate().map(|(device, flow)| {
            let (health, message) = self.health(device);
            DeviceStatus {
                name: self.plan.flows[*flow].name.clone(),
                health,
                message,
                age: self.port.age(device),
            }
        });
        Snapshot {
            time: pump.now(),
            state: self.supervisor.state(),
            mode: self.supervisor.mode(),
            flows: flows.collect(),
            devices: devices.collect(),
            signals: self.signals.iter().map(Signal::get).collect(),
            zones: self.zone_status(),
            alarms: self.alarms.list(),
            questions: self.questions.list(),
            counts: self.counts(),
        }
    }

    fn run_status(&self, pump: &Control, run: uniflow::RunInfo) -> Option<RunStatus> {
        let waiting_for = if run.paused {
            "a `step` or `continue` command".into()
        } else if run.held {
            "the end of the hold".into()
        } else {
            (pump.with_task(run.id, |task: &Sequence| task.waiting_for(pump)))
                .or_else(|| pump.with_task(run.id, DeviceTask::waiting_for))
                .or(run.description)
                .unwrap_or_else(|| self.reads(&run.waits_for))
        };
        Some(RunStatus {
            run: self.runs.with(run.id, |live| live.info.clone())?,
            step: run.place.shared_step(),
            in_step: run.in_step,
            time_left: run.time_left,
            waiting_for,
            held: run.held,
            paused: run.paused,
            cleaning_up: run.in_cleanup,
        })
    }

    /// What a step written in Rust has read, with the present values of the cell's signals.
    fn reads(&self, waits_for: &[WaitsFor]) -> String {
        let mut reads: Vec<_> = waits_for
            .iter()
            .filter_map(|what| match what {
                WaitsFor::Signal(None) | WaitsFor::Time(_) => None,
                WaitsFor::Signal(Some(name)) => Some(
                    match self
                        .plan
                        .signal(name)
                        .map(|signal| self.signals[signal].get())
                    {
                        Some(Some(value)) => format!("{name} (is {value})"),
                        Some(None) => format!("{name} (is stale)"),
                        None => name.to_string(),
                    },
                ),
                other => Some(other.to_string()),
            })
            .collect();
        reads.dedup();
        reads.join(", ")
    }
}
