//! A device's output writes, in order, and its safe state.

use std::collections::VecDeque;
use std::time::Duration;

use uniflow_value::{Args, Fault, Param, Value, code};

use super::{DeviceRunner, TRIES, poll, stopped};
use crate::driver::context::Lane;
use crate::driver::erased::Work;
use crate::driver::slot::Progress;
use crate::{CommandId, Protocol};

const OVERTAKEN: &str = "the safe state overtook it";

/// A write's id, output and value.
type Write = (CommandId, usize, Value);

#[derive(Default)]
pub(super) struct Writes {
    queue: VecDeque<Write>,
    running: Option<(Write, Work)>,
    /// The safe state has overtaken the running write, which only waits for the reply that is due.
    overtaken: bool,
    /// The queue waits for a pending safe state until that has failed this often in all. An attempt
    /// that fails may have begun before the device was back.
    wait_until_failures: u64,
    /// Acknowledged writes, each with the number of the last scan that began before that.
    written: VecDeque<(CommandId, u64)>,
}

fn after_sending(mut fault: Fault) -> Fault {
    fault.message += "; the write was sent, and the device may have taken it";
    fault
}

impl DeviceRunner {
    pub(super) fn queue_write(&mut self, id: CommandId, signal: usize, value: Value) {
        if self.writes.queue.is_empty() {
            self.writes.wait_until_failures = self.stops.safe.failures + u64::from(TRIES);
        }
        match self.down().map_or_else(|| self.fit(signal, &value), Err) {
            Ok(value) => self.writes.queue.push_back((id, signal, value)),
            Err(fault) => self.finish(id, Err(fault)),
        }
    }

    /// `value` as the output's type, if it fits.
    fn fit(&self, signal: usize, value: &Value) -> Result<Value, Fault> {
        let spec = self.description.signals.get(signal);
        let Some((spec, output)) = spec.and_then(|s| Some((s, s.output.as_ref()?))) else {
            return Err(Fault::new(code::BAD_ARGUMENT, "the signal is no output"));
        };
        let param = Param::new(&spec.name, spec.ty, "");
        match output.range {
            Some([low, high]) => param.range(low, high).check(value),
            None => param.check(value),
        }
    }

    /// Whether the running write has reached the wire. It may have gone on to read back.
    fn has_sent_write(&self) -> bool {
        self.shared().write_sent.get()
    }

    /// Whether the running write is on the wire, or has a reply that it has not looked at yet.
    fn awaits_acknowledgement(&self) -> bool {
        let slot = &self.context.0.slots.borrow()[Lane::Write as usize];
        let is_out = matches!(slot.progress, Progress::Sent | Progress::Done(_));
        match self.protocol {
            Protocol::Modbus | Protocol::Client(_) => is_out && slot.writes,
            Protocol::Serial => self.has_sent_write(),
        }
    }

    pub(super) fn withdraw(&mut self, id: CommandId) {
        // One that is on the wire or past it finishes as it would have.
        let on_wire = self.has_sent_write();
        let Writes { queue, running, .. } = &mut self.writes;
        let place = queue.iter().position(|(queued, ..)| *queued == id);
        if place.and_then(|place| queue.remove(place)).is_some()
            || running
                .take_if(|((own, ..), _)| *own == id && !on_wire)
                .is_some()
        {
            self.finish(id, Err(stopped("the write was withdrawn")));
        }
    }

    /// Ends the writes to the outputs that `is_made_safe`. One to another output gives way. One
    /// that is on the wire is heard out, since the device may have taken it.
    pub(super) fn overtake_writes(&mut self, is_made_safe: impl Fn(usize) -> bool) {
        let on_wire = self.has_sent_write();
        let Writes {
            queue,
            running,
            overtaken,
            ..
        } = &mut self.writes;
        if let Some((write, _)) = running.take_if(|_| !on_wire) {
            queue.push_front(write);
        }
        *overtaken |= running
            .as_ref()
            .is_some_and(|((_, signal, _), _)| is_made_safe(*signal));
        let (ended, kept) = queue
            .drain(..)
            .partition(|(_, signal, _)| is_made_safe(*signal));
        *queue = kept;
        for (id, ..) in ended {
            self.finish(id, Err(stopped(OVERTAKEN)));
        }
    }

    /// Ends every write. One that the device has acknowledged is done, though no scan will follow.
    /// On a serial line, where a write may have no answer, only that scan shows that it was heard.
    pub(super) fn end_writes(&mut self, fault: &Fault) {
        while let Some((id, _)) = self.writes.written.pop_front() {
            let result = match self.protocol {
                Protocol::Modbus | Protocol::Client(_) => Ok(Args::new()),
                Protocol::Serial => Err(after_sending(fault.clone())),
            };
            self.finish(id, result);
        }
        // Its acknowledgement may have come just before the link closed.
        let is_sent = self.has_sent_write();
        let running = self.writes.running.as_mut().filter(|_| is_sent);
        match running
            .and_then(|((id, ..), work)| Some((*id, poll(&self.context, Lane::Write, work)?)))
        {
            Some((id, result)) => {
                self.writes.running = None;
                self.finish(id, result.map(|()| Args::new()));
            }
            None => self.fail_running_write(fault.clone()),
        }
        while let Some((id, ..)) = self.writes.queue.pop_front() {
            self.finish(id, Err(fault.clone()));
        }
    }

    fn fail_running_write(&mut self, mut fault: Fault) {
        if let Some(((id, ..), _)) = self.writes.running.take() {
            if self.has_sent_write() {
                fault = after_sending(fault);
            }
            self.finish(id, Err(fault));
        }
    }

    /// Whether the write lane is busy with the safe state, which goes before tasks.
    pub(crate) fn is_making_safe(&self) -> bool {
        self.stops.safe.attempt.is_some()
    }

    pub(super) fn safe_value(&self, signal: usize) -> Option<&Value> {
        let output = self.description.signals.get(signal)?.output.as_ref()?;
        output.safe.as_ref()
    }

    pub(super) fn step_writes(&mut self, now: Duration) -> bool {
        let scanned = self.shared().scan_done.get();
        while let Some(&(id, _)) = self.writes.written.front().filter(|w| w.1 < scanned) {
            self.writes.written.pop_front();
            self.finish(id, Ok(Args::new()));
        }
        if let Some(work) = &mut self.stops.safe.attempt {
            let Some(result) = poll(&self.context, Lane::Write, work) else {
                return false;
            };
            let stops = &mut self.stops;
            let attempted = std::mem::take(&mut stops.attempted);
            if result.is_err() {
                stops.owed.extend(attempted);
            }
            stops.safe.settle(&self.name, now, result);
            if !stops.safe.pending && !stops.owed.is_empty() {
                stops.safe.raise();
            }
            return true;
        }
        if self.writes.running.is_none() && self.stops.safe.is_due(self, now) {
            self.stops.attempted = std::mem::take(&mut self.stops.owed);
            self.stops.more_owed.set(false);
            self.stops.safe.attempt = Some(self.write_safe_values());
            return true;
        }
        if let Some(((id, ..), work)) = &mut self.writes.running {
            let id = *id;
            match poll(&self.context, Lane::Write, work) {
                None if self.writes.overtaken && !self.awaits_acknowledgement() => {
                    self.fail_running_write(stopped(OVERTAKEN));
                }
                None => return false,
                Some(Ok(())) => {
                    let begun = self.shared().scans_begun.get();
                    self.writes.written.push_back((id, begun));
                    self.shared().hurry.set(true);
                }
                Some(Err(fault)) => self.finish(id, Err(fault)),
            }
            self.writes.running = None;
            return true;
        }
        let safe = &self.stops.safe;
        if !self.is_up() || (safe.pending && safe.failures < self.writes.wait_until_failures) {
            return false;
        }
        let Some((id, signal, value)) = self.writes.queue.pop_front() else {
            return false;
        };
        match self.stops.safe.obstacle("its safe state").flatten() {
            Some(fault) => self.finish(id, Err(fault)),
            None => {
                self.shared().write_sent.set(false);
                self.writes.overtaken = false;
                let work = self.driver.clone().write(signal, value.clone());
                self.writes.running = Some(((id, signal, value), work));
            }
        }
        true
    }

    /// Writes each safe value that is owed, since the last sample may be out of date; first those known to
    /// differ. One that is refused does not hold back the others.
    fn write_safe_values(&self) -> Work {
        let known = self.shared().signals.borrow();
        let with_value = |signal: &usize| Some((*signal, self.safe_value(*signal)?.clone()));
        let mut outputs: Vec<_> = self.stops.attempted.iter().filter_map(with_value).collect();
        outputs.sort_by_key(|(signal, safe)| known[*signal].as_ref() == Some(safe));
        let (driver, context) = (self.driver.clone(), self.context.clone());
        let more_owed = self.stops.more_owed.clone();
        Box::pin(async move {
            let mut result = Ok(());
            for (signal, safe) in outputs {
                result = result.and(driver.clone().write(signal, safe).await);
            }
            // Further outputs do not wait for this scan: the one after them will do for all.
            let begun = context.0.scans_begun.get();
            context.0.hurry.set(true);
            context
                .until(|| context.0.scan_done.get() > begun || more_owed.get())
                .await;
            result
        })
    }
}
