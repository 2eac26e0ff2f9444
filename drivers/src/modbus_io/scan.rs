//! Reads the blocks of a scan, and finds out which reads the device will not answer.
//!
//! A device may meet a read with a refusal or with silence because it is too long, spans a gap or
//! holds a register that cannot be read. Such a block is split until only the signal at fault is
//! left. Silence is put down to the read only if another read is answered meanwhile.

use std::time::Duration;

use uniflow_value::Fault;

use super::driver::ModbusIo;
use super::point::ReadBack;
use crate::link::TRIES;
use crate::{Exception, Modbus, Refused};

/// How long a read that gets no answer is left out. Each attempt holds up the bus for `timeout`.
const SILENT_PAUSE: Duration = Duration::from_secs(10);

enum Failure {
    Refused(Refused),
    Silence,
}

impl ModbusIo {
    /// Reads every block into the samples.
    pub(super) async fn read_blocks(&self, bus: &Modbus) -> Result<(), Refused> {
        if self.was_lost.take() {
            self.check_presence(bus).await;
        }
        let mut index = 0;
        // One silent read a scan is tried again, since a few would make the other signals stale.
        let mut may_retry = true;
        while index < self.blocks.borrow().len() {
            let silent_until = self.blocks.borrow()[index].silent_until;
            let is_left_out = silent_until
                .is_some_and(|time| bus.now() < time || !std::mem::take(&mut may_retry));
            index += usize::from(is_left_out || self.read_block(bus, index).await?);
        }
        Ok(())
    }

    /// Reads a single signal, an input if there is one. If that gets no answer, the device goes
    /// down, and the next time it is another signal.
    async fn check_presence(&self, bus: &Modbus) {
        let readable = self
            .points
            .iter()
            .filter(|point| point.read_back != ReadBack::Never);
        let mut candidates: Vec<_> = readable.collect();
        candidates.sort_by_key(|point| point.is_written());
        let turn = self.presence_turn.replace(self.presence_turn.get() + 1);
        if let Some(point) = turn
            .checked_rem(candidates.len())
            .map(|place| candidates[place])
        {
            let mut words = vec![0; point.span.len()];
            // A refusal is an answer too.
            let _ = bus
                .read_into(point.table, point.address(), &mut words)
                .await;
        }
        self.presence_turn.set(turn);
    }

    /// False if the block was taken out of the plan, perhaps for smaller ones.
    async fn read_block(&self, bus: &Modbus, index: usize) -> Result<bool, Refused> {
        let (table, span, silent_until) = {
            let block = &self.blocks.borrow()[index];
            (block.table, block.span.clone(), block.silent_until)
        };
        let mut words = self.buffer.take();
        words.resize(span.len(), 0);
        let address = span.start as u16;
        let mut result = Ok(false);
        if self.is_up.get() && silent_until.is_none() {
            // Searching would let the other inputs grow old, so a read that falls silent now puts
            // the device down. The scan that brings it back then finds that read.
            result = bus
                .read_into(table, address, &mut words)
                .await
                .map(|()| true);
        } else {
            for _ in 0..if silent_until.is_some() { 1 } else { TRIES } {
                result = bus.read_once(table, address, &mut words).await;
                if result != Ok(false) {
                    break;
                }
                self.check_presence(bus).await;
            }
        }
        match result {
            Ok(true) => {
                self.take_words(index, words, bus.now());
                Ok(true)
            }
            Ok(false) => self.take_failure(index, Failure::Silence, bus.now()),
            Err(refused) => self.take_failure(index, Failure::Refused(refused), bus.now()),
        }
    }

    fn take_words(&self, index: usize, words: Vec<u16>, now: Duration) {
        let block = &mut self.blocks.borrow_mut()[index];
        block.silent_until = None;
        if words != block.words {
            let mut samples = self.samples.borrow_mut();
            for &n in &block.points {
                let point = &self.points[n];
                let place = point.span.start - block.span.start..point.span.end - block.span.start;
                if block.words.get(place.clone()) != Some(&words[place.clone()]) {
                    samples[n].take(point, Ok(&words[place]), now);
                    self.was_read[n].set(true);
                    self.changed.borrow_mut().push(n);
                }
            }
        }
        self.buffer.set(std::mem::replace(&mut block.words, words));
    }

    fn take_failure(&self, index: usize, failure: Failure, now: Duration) -> Result<bool, Refused> {
        let mut blocks = self.blocks.borrow_mut();
        let about_the_request = [Exception::FUNCTION, Exception::ADDRESS, Exception::VALUE];
        let (cause, may_be_write_only) = match failure {
            Failure::Refused(refused)
                if !about_the_request.contains(&refused.exception) && !blocks[index].has_gaps =>
            {
                return Err(refused);
            }
            // An address that does not exist is more often a typo.
            Failure::Refused(refused) => (
                Fault::from(refused).message,
                refused.exception != Exception::ADDRESS,
            ),
            Failure::Silence => (
                "gives no good answer to that read, and answers others".into(),
                true,
            ),
        };
        let parts = blocks[index].split(&self.points);
        if !parts.is_empty() {
            blocks.splice(index..=index, parts);
            return Ok(false);
        }
        let block = &mut blocks[index];
        let is_unreadable_output = |n: &usize| {
            let point = &self.points[*n];
            // A bit cannot be written without knowing the rest of its register.
            point.is_written()
                && point.bit.is_none()
                && point.read_back == ReadBack::Assumed
                && !self.was_read[*n].get()
        };
        if may_be_write_only && block.points.iter().all(is_unreadable_output) {
            for n in blocks.remove(index).points {
                let name = &self.points[n].name;
                tracing::warn!(
                    "`{name}` cannot be read back, so its signal is the last value written; `read_back: false` says that this is meant"
                );
                self.take_as_write_only(n);
            }
            return Ok(false);
        }
        block.words.clear();
        block.silent_until = matches!(failure, Failure::Silence).then_some(now + SILENT_PAUSE);
        let mut samples = self.samples.borrow_mut();
        for &n in &block.points {
            let point = &self.points[n];
            let cure = match point.is_written() {
                true => {
                    "check the address, or say with `read_back` where it is read, or that it cannot be"
                }
                false => "check the address",
            };
            let trouble = format!("`{}` cannot be read: it {cause}; {cure}", point.name);
            if samples[n].trouble.as_ref() != Some(&trouble) {
                samples[n].take(point, Err(trouble), now);
                self.changed.borrow_mut().push(n);
            }
        }
        Ok(true)
    }
}
