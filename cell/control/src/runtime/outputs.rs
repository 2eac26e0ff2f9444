//! The one gate that every write to an output passes.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use uniflow::{Control, Failure, RunId};
use uniflow_drivers::{Command, CommandId, DeviceId};
use uniflow_value::{Fault, Refusal, Value, code};

use super::{Core, Origin, Progress, Ticket};
use crate::Severity;
use uniflow_plan::check_write_count;

const NOT_SAFE: &str = "not_safe";

/// Who writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writer {
    Run(RunId),
    /// A standing rule or an interlock, which work in every state.
    Standing,
}

#[derive(Default)]
pub(super) struct Outputs {
    /// For each output that is not safe, the outermost run that made it so.
    writers: RefCell<HashMap<usize, RunId>>,
    /// Writes of a safe value by a cleanup or for a hold, which must not be lost with the link.
    /// The run is one that is held, and would go on with outputs that are not as it left them.
    insisted: RefCell<HashMap<CommandId, Option<RunId>>>,
    /// Outputs that were found out of their safe state at start-up, and are still so.
    found_unsafe: RefCell<HashSet<usize>>,
    inspected: RefCell<HashSet<usize>>,
}

/// A write to an output. Dropping it withdraws it if it has not been sent, unless the value is safe.
#[must_use = "dropping a write withdraws it"]
pub struct Write {
    core: Rc<Core>,
    signal: usize,
    device: DeviceId,
    ticket: Ticket,
    is_safe: bool,
}

impl Write {
    /// `None` until the device has acknowledged it and been read again, or it has failed.
    /// A waiting step is woken when it has.
    pub fn result(&self) -> Option<Result<(), Fault>> {
        self.ticket.progress.with(|progress| match progress {
            Progress::Finished(Ok(_)) => Some(Ok(())),
            Progress::Finished(Err(Fault { code, message })) => {
                let name = &self.core.plan.signals[self.signal].name;
                Some(Err(Fault::new(
                    code.clone(),
                    format!("`{name}` was not set: {message}"),
                )))
            }
            _ => None,
        })
    }

    /// Takes it back unless it has been sent or its value is safe. Its result then has the code `stopped`.
    pub fn withdraw(&self) {
        if !self.is_safe && !uniflow::untracked(|| self.ticket.is_finished()) {
            // Only tasks and writes can be refused.
            let _ = self
                .core
                .port
                .send(self.device, Command::Withdraw(self.ticket.id));
        }
    }

    /// The result of several writes: the first that failed, or else `None` until all are done.
    pub fn all(writes: &[Write]) -> Option<Result<(), Fault>> {
        let failed = writes.iter().find_map(|write| write.result()?.err());
        failed.map(Err).or_else(|| {
            writes
                .iter()
                .all(|write| write.result().is_some())
                .then_some(Ok(()))
        })
    }
}

impl Drop for Write {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Core {
    /// Whether `value` is the output's safe one, as nearly as its register can hold it.
    pub(crate) fn is_safe(&self, signal: usize, value: &Value) -> bool {
        self.plan.signals[signal].safe_value().is_some_and(|safe| {
            match (safe.as_f64(), value.as_f64()) {
                (Some(safe), Some(value))
                    if self.plan.signals[signal].ty == uniflow_value::Type::Float =>
                {
                    (safe - value).abs() <= safe.abs() * f64::from(f32::EPSILON)
                }
                _ => safe == value,
            }
        })
    }

    /// Whether an output's device answers.
    pub(crate) fn answers(&self, output: usize) -> bool {
        let flow = self.plan.signals[output].flow;
        let device = flow.and_then(|flow| self.plan.flows[flow].device);
        device.is_some_and(|device| self.reachable(device).is_ok())
    }

    /// `value` as the output's type, if `writer` may write it now.
    pub(crate) fn permit(
        &self,
        writer: Writer,
        signal: usize,
        value: &Value,
    ) -> Result<Value, Refusal> {
        let plan = &self.plan.signals[signal];
        let value = plan.param(&plan.name).check(value)?;
        if let (Some(rule), Writer::Run(_)) = (&plan.rule, writer) {
            return Err(Refusal::new(
                code::BUSY,
                format!("`{}` is driven by the rule `{rule}`", plan.name),
            ));
        }
        if !self.is_safe(signal, &value) {
            if let Writer::Run(run) = writer {
                if let Some(owner) = plan
                    .owner
                    .filter(|owner| self.runs.with(run, |live| live.flow) != Some(*owner))
                {
                    return Err(Refusal::new(code::BUSY, self.plan.owned_by(signal, owner)));
                }
                self.may_move(Some(run))?;
                self.check_owner(&plan.name, plan.in_program, Origin::Child(run))?;
            }
            self.check_interlocks(&plan.interlocks, || plan.name.to_string())?;
        }
        Ok(value)
    }

    /// Writes all of `values`, in order, or none if any is refused.
    pub(crate) fn write(
        self: &Rc<Self>,
        writer: Writer,
        values: &[(usize, Value)],
    ) -> Result<Vec<Write>, Refusal> {
        check_write_count(values.len())?;
        let permitted = values
            .iter()
            .map(|(signal, value)| Ok((*signal, self.permit(writer, *signal, value)?)));
        let permitted: Vec<_> = permitted.collect::<Result<_, Refusal>>()?;
        Ok(permitted
            .into_iter()
            .map(|(signal, value)| self.write_permitted(writer, signal, value))
            .collect())
    }

    fn write_permitted(self: &Rc<Self>, writer: Writer, signal: usize, value: Value) -> Write {
        let flow = &self.plan.flows[self.plan.signals[signal]
            .flow
            .expect("an output has a device")];
        let device = flow.device.expect("an output's device is on a bus");
        let is_safe = self.is_safe(signal, &value);
        let ticket = self.send(device, |id| Command::Write {
            id,
            signal: signal - flow.signals.start,
            value,
        });
        self.outputs.writers.borrow_mut().remove(&signal);
        self.output_moved_on(signal);
        if let Writer::Run(run) = writer {
            let (root, for_cleanup, held) = self
                .runs
                .with(run, |live| (live.info.root, live.in_cleanup, live.held))
                .unwrap_or_default();
            if !is_safe {
                self.outputs
                    .writers
                    .borrow_mut()
                    .insert(signal, RunId(root));
            } else if (for_cleanup || held) && uniflow::untracked(|| ticket.is_finished()) {
                self.stop_device(device, true);
            } else if for_cleanup || held {
                let held = (!for_cleanup).then_some(run);
                self.outputs.insisted.borrow_mut().insert(ticket.id, held);
            }
        }
        Write {
            core: self.clone(),
            signal,
            device,
            ticket,
            is_safe,
        }
    }

    pub(super) fn write_finished(
        &self,
        pump: &Control,
        device: DeviceId,
        id: CommandId,
        fault: Option<&Fault>,
    ) {
        let insisted = self.outputs.insisted.borrow_mut().remove(&id);
        let Some((held, fault)) = insisted.zip(fault) else {
            return;
        };
        // Only the whole device's safe state stays pending over a lost link.
        self.stop_device(device, true);
        if let Some(run) = held {
            let name = &self.plan.wiring.devices[device].name;
            let message =
                format!("`{name}` did not take a hold, and is made safe instead: {fault}");
            self.fail(pump, run, Failure::new(code::STOP_UNCONFIRMED, message));
        }
    }

    /// The outermost run behind an output's present value, unless that is the safe one.
    pub(crate) fn take_writer(&self, signal: usize) -> Option<RunId> {
        self.outputs.writers.borrow_mut().remove(&signal)
    }

    /// Whether a run has given the output a value other than its safe one.
    pub(crate) fn has_writer(&self, signal: usize) -> bool {
        self.outputs.writers.borrow().contains_key(&signal)
    }

    /// Warns of the outputs that a device's first scan found out of their safe state.
    pub(super) fn report_unsafe_outputs(&self, flow: usize) {
        if !self.outputs.inspected.borrow_mut().insert(flow) {
            return;
        }
        for signal in self.plan.flows[flow].signals.clone() {
            let plan = &self.plan.signals[signal];
            if let (Some(safe), Some(found), None) =
                (plan.safe_value(), self.signals[signal].get(), &plan.rule)
                && !self.is_safe(signal, &found)
            {
                let message = format!(
                    "`{}` was {found} at start-up and has been left so; its safe state is {safe}",
                    plan.name
                );
                self.raise(
                    Severity::Warning,
                    &plan.name,
                    Fault::new(NOT_SAFE, message),
                    String::new(),
                );
                self.outputs.found_unsafe.borrow_mut().insert(signal);
            }
        }
    }

    /// The signal is no longer as start-up found it.
    pub(super) fn output_moved_on(&self, signal: usize) {
        let plan = &self.plan.signals[signal];
        if plan.output.is_some() && self.outputs.found_unsafe.borrow_mut().remove(&signal) {
            self.alarm_gone(&plan.name, NOT_SAFE);
        }
    }
}
