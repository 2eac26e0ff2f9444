//! Keeps a dead unit behind a gateway from being taken for the death of all.
//!
//! A gateway waits for a dead unit for a second or two, and meanwhile answers for nobody. So when
//! one of several units on a socket is silent, it is not asked again until the line is heard to be
//! free, and until then the others' silence is not held against them.

use std::time::Duration;

use crate::link::{NEVER, TRIES};

pub(super) struct Gateway {
    /// The longest that it may hold its line. Zero where there can be no gateway.
    timeout: Duration,
    pub(super) hold: Option<Hold>,
}

/// The line may be held for a unit that has not answered.
pub(super) struct Hold {
    pub(super) unit: usize,
    /// When that request was sent.
    pub(super) since: Duration,
    /// When the unit is down, if nothing has been heard by then.
    pub(super) down_at: Duration,
    /// The other units, once for each request that has gone unanswered since.
    pub(super) excused: Vec<usize>,
}

impl Gateway {
    pub(super) fn new(timeout: Duration) -> Self {
        Gateway {
            timeout,
            hold: None,
        }
    }

    /// Notes that the request which `unit` was sent at `since` has gone unanswered for `timeout`.
    /// True if that is no fault of the unit's.
    pub(super) fn excuses(&mut self, unit: usize, since: Duration, timeout: Duration) -> bool {
        match &mut self.hold {
            Some(hold) if hold.unit != unit => {
                hold.excused.push(unit);
                return true;
            }
            None if self.timeout > timeout => {
                let down_at = since + timeout * TRIES.into();
                self.hold = Some(Hold {
                    unit,
                    since,
                    down_at,
                    excused: Vec::new(),
                });
            }
            _ => {}
        }
        false
    }

    /// Whether a request for `unit` must wait, since it would only lengthen the gateway's queue.
    /// `others_ask` says that another unit's request is ready to show whether the line is free.
    pub(super) fn bars(&self, unit: usize, is_urgent: bool, others_ask: bool) -> bool {
        self.hold
            .as_ref()
            .is_some_and(|hold| match hold.unit == unit {
                true => others_ask || !hold.excused.is_empty(),
                false => {
                    !is_urgent
                        && hold.excused.iter().filter(|other| **other == unit).count()
                            >= TRIES.into()
                }
            })
    }

    /// When a gateway would have freed its line.
    pub(super) fn end(&self) -> Duration {
        self.hold
            .as_ref()
            .map_or(NEVER, |hold| hold.since + self.timeout)
    }

    pub(super) fn due(&self) -> Duration {
        self.hold
            .as_ref()
            .map_or(NEVER, |hold| hold.down_at)
            .min(self.end())
    }
}
