//! A device's output writes, in order, and its safe state.

use std::collections::VecDeque;
use std::time::Duration;

use uniflow_value::{Args, Fault, Param, Value, code};

use super::{DeviceRunner, poll, stopped};
use crate::CommandId;
use crate::driver::context::Lane;
use crate::driver::erased::Work;
use crate::modbus::Progress;

/// A write's id, output and value.
type Write = (CommandId, usize, Value);

#[derive(Default)]
pub(super) struct Writes {
    queue: VecDeque<Write>,
    running: Option<(Write, Work)>,
    has_sent: bool,
    /// Acknowledged writes, each with the number of the last scan that began before that.
    written: VecDeque<(CommandId, u64)>,
}

impl DeviceRunner {
    pub(super) fn queue_write(&mut self, id: CommandId, signal: usize, value: Value) {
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
        let slots = self.context.0.slots.borrow();
        let slot = &slots[Lane::Write as usize];
        let is_sent = matches!(slot.progress, Progress::Sent | Progress::Done(_));
        self.writes.has_sent || (is_sent && !slot.operation.is_read())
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

    /// Ends the writes to `outputs`. One to another output gives way, unless it is on the wire.
    pub(super) fn overtake_writes(&mut self, outputs: &[usize]) {
        let on_wire = self.has_sent_write();
        let Writes { queue, running, .. } = &mut self.writes;
        let gives_way =
            |((_, signal, _), _): &mut (Write, Work)| !on_wire || outputs.contains(signal);
        if let Some((write, _)) = running.take_if(gives_way) {
            queue.push_front(write);
        }
        let (ended, kept) = (queue.drain(..)).partition(|(_, signal, _)| outputs.contains(signal));
        *queue = kept;
        for (id, ..) in ended {
            self.finish(id, Err(stopped("the safe state overtook it")));
        }
    }

    pub(super) fn end_writes(&mut self, fault: &Fault) {
        let writes = std::mem::take(&mut self.writes);
        let written = writes.written.into_iter().map(|(id, _)| id);
        let queued = writes.queue.into_iter().map(|(id, ..)| id);
        for id in written
            .chain(writes.running.map(|((id, ..), _)| id))
            .chain(queued)
        {
            self.finish(id, Err(fault.clone()));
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
            self.stops.safe.attempt = Some(self.write_safe_values());
            return true;
        }
        self.writes.has_sent = self.writes.running.is_some() && self.has_sent_write();
        if let Some(((id, ..), work)) = &mut self.writes.running {
            let id = *id;
            match poll(&self.context, Lane::Write, work) {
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
        if !self.is_up() {
            return false;
        }
        let Some((id, signal, value)) = self.writes.queue.pop_front() else {
            return false;
        };
        match self.stops.safe.obstacle("its safe state").flatten() {
            Some(fault) => self.finish(id, Err(fault)),
            None => {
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
        Box::pin(async move {
            let mut result = Ok(());
            for (signal, safe) in outputs {
                result = result.and(driver.clone().write(signal, safe).await);
            }
            context.scanned_now().await;
            result
        })
    }
}
