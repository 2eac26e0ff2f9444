//! The pump's books on jobs. Results show here at the start of a round, never in the middle.

use super::work::Ending;
use super::{JobError, JobToken};
use crate::clock::{NEVER, Nanos, duration, nanos};
use crate::record::{Record, add};
use crate::track::Source;
use crate::{Control, EventKind, WaitsFor};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

/// Real times, each with a job's id.
type Deadlines = Rc<RefCell<BTreeSet<(Nanos, u64)>>>;

type InFlight = (Rc<Slot>, Rc<Record>);

#[derive(Default)]
pub(crate) struct Board {
    last_id: Cell<u64>,
    /// Jobs that the executor still has, abandoned ones too: they count against their flow's cap,
    /// or work that hangs would pile up without bound.
    in_flight: RefCell<BTreeMap<u64, InFlight>>,
    deadlines: Deadlines,
}

impl Board {
    #[inline]
    pub fn first_deadline(&self) -> Nanos {
        self.deadlines
            .borrow()
            .first()
            .map_or(NEVER, |(time, _)| *time)
    }
}

pub(crate) struct Slot {
    pub id: u64,
    pub label: Arc<str>,
    pub token: JobToken,
    submitted: Nanos,
    deadline: Cell<Nanos>,
    deadlines: Deadlines,
    result: OnceCell<Result<(), JobError>>,
    ended: Rc<Source>,
}

impl Slot {
    pub fn result(&self) -> Option<Result<(), JobError>> {
        if self.result.get().is_none() {
            self.ended.read();
        }
        self.result.get().cloned()
    }

    pub fn set_deadline(&self, limit: Nanos) {
        let mut deadlines = self.deadlines.borrow_mut();
        let deadline = self.submitted.saturating_add(limit);
        deadlines.remove(&(self.deadline.replace(deadline), self.id));
        if deadline != NEVER && self.result.get().is_none() {
            deadlines.insert((deadline, self.id));
        }
    }

    fn settle(&self, result: Result<(), JobError>) {
        self.set_deadline(NEVER);
        self.result.get_or_init(|| result);
        self.token.cancel();
        self.ended.changed();
    }
}

impl Control {
    /// Books a job, and says whether it may be handed to the executor.
    pub(super) fn open_job(&self, run: &Rc<Record>, label: Arc<str>) -> (Rc<Slot>, bool) {
        add(&self.jobs.last_id, 1);
        let slot = Rc::new(Slot {
            id: self.jobs.last_id.get(),
            token: JobToken::new(label.clone(), self.handle.thread()),
            ended: Source::new(WaitsFor::Job(label.clone())),
            label,
            submitted: self.clock.real(),
            deadline: Cell::new(NEVER),
            deadlines: self.jobs.deadlines.clone(),
            result: OnceCell::new(),
        });
        let accepted = run.flow.jobs_in_flight.get() < self.config.jobs_per_flow;
        if accepted {
            run.flow.jobs_in_flight.update(|count| count + 1);
            run.jobs.borrow_mut().push(slot.clone());
            self.jobs
                .in_flight
                .borrow_mut()
                .insert(slot.id, (slot.clone(), run.clone()));
            self.emit(run, EventKind::JobSubmitted(&slot.label));
        } else {
            slot.settle(Err(JobError::Refused));
            self.emit(run, EventKind::JobRefused(&slot.label));
        }
        (slot, accepted)
    }

    /// The executor is through with a job.
    pub(crate) fn job_returned(&self, id: u64, ending: Ending) {
        let Some((slot, run)) = self.jobs.in_flight.borrow_mut().remove(&id) else {
            return;
        };
        run.flow.jobs_in_flight.update(|count| count - 1);
        let result = match ending {
            Ending::Done => Ok(()),
            Ending::Failed(message) => Err(message),
            Ending::Dropped => Err("the executor dropped it".into()),
            Ending::Panicked(message) => {
                self.emit(
                    &run,
                    EventKind::Panicked {
                        what: "job",
                        message: &message,
                    },
                );
                Err(format!("it panicked: {message}"))
            }
        };
        if slot.result.get().is_none() {
            self.end_job(&slot, &run, result.map_err(JobError::Failed));
        }
    }

    #[inline]
    pub(crate) fn expire_jobs(&self) {
        if !self.jobs.deadlines.borrow().is_empty() {
            self.expire_each();
        }
    }

    #[inline(never)]
    fn expire_each(&self) {
        while self.jobs.first_deadline() <= self.clock.real() {
            let first = self.jobs.deadlines.borrow_mut().pop_first();
            let job = first.and_then(|(_, id)| self.jobs.in_flight.borrow().get(&id).cloned());
            if let Some((slot, run)) = job {
                self.end_job(&slot, &run, Err(JobError::TimedOut));
            }
        }
    }

    pub(crate) fn abandon_jobs(&self, run: &Record) {
        for slot in run.jobs.take() {
            slot.settle(Err(JobError::Gone));
            self.emit(run, EventKind::JobAbandoned(&slot.label));
        }
    }

    fn end_job(&self, slot: &Slot, run: &Record, result: Result<(), JobError>) {
        let took = self.clock.real() - slot.submitted;
        let error = result.as_ref().err().map(ToString::to_string);
        slot.settle(result);
        run.jobs.borrow_mut().retain(|other| other.id != slot.id);
        add(&run.job_time, took);
        let (label, elapsed) = (&*slot.label, duration(took));
        self.emit(
            run,
            EventKind::JobEnded {
                label,
                elapsed,
                error: error.as_deref(),
            },
        );
        if took > nanos(self.config.slow_job) {
            self.emit(run, EventKind::SlowJob { label, elapsed });
        }
    }
}
