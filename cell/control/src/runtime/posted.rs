//! Posted events. Every task that waits for one reads the same queue, each at its own pace.

use std::collections::VecDeque;

use uniflow::Signal;
use uniflow_value::{Args, Fault, Value, code};

use super::Core;
use crate::EventKind;

/// How many events of one name a task may fall behind by.
const KEPT: usize = 256;

#[derive(Default)]
pub(super) struct Posted(Signal<Queue>);

#[derive(Default)]
struct Queue {
    total: u64,
    latest: VecDeque<Value>,
}

impl Core {
    pub(crate) fn post(&self, event: usize, payload: Args) {
        self.posted[event].0.update(|queue| {
            if queue.latest.len() == KEPT {
                queue.latest.pop_front();
            }
            queue.latest.push_back(payload.clone().into());
            queue.total += 1;
        });
        self.emit(EventKind::Posted {
            name: self.plan.events[event].clone(),
            payload,
        });
    }

    /// How many have been posted so far: where a task that begins now starts to read.
    pub(crate) fn posted_so_far(&self, event: usize) -> u64 {
        uniflow::untracked(|| self.posted[event].0.with(|queue| queue.total))
    }

    /// The payload of the next event after the first `read`, which is then counted too.
    pub(crate) fn take_posted(&self, event: usize, read: &mut u64) -> Result<Option<Value>, Fault> {
        self.posted[event].0.with(|queue| {
            let oldest = queue.total - queue.latest.len() as u64;
            let Some(index) = read.checked_sub(oldest) else {
                let (lost, name) = (oldest - *read, &self.plan.events[event]);
                *read = oldest;
                let message = format!(
                    "{lost} `{name}` events were lost: the task fell more than {KEPT} behind"
                );
                return Err(Fault::new(code::OVERLOADED, message));
            };
            let payload = queue.latest.get(index as usize).cloned();
            *read += u64::from(payload.is_some());
            Ok(payload)
        })
    }
}
