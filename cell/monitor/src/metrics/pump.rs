//! The health of the pump: its rounds, its wakes and its jobs.

use prometheus::IntCounter;
use uniflow::{Event, EventKind};

use super::family::Family;
use super::{COMPUTER_TIMES, Histogram, MACHINE_TIMES, Publisher};

/// The events that are only counted, by [`EventKind::label`].
const COUNTED: [&str; 15] = [
    "refused",
    "switched",
    "interrupted",
    "cleanup",
    "cleanup_failed",
    "held",
    "resumed",
    "paused",
    "released",
    "stuck",
    "panicked",
    "job_submitted",
    "slow_job",
    "slow_round",
    "linked",
];

pub(super) struct PumpMetrics {
    round: Histogram,
    wake: Histogram,
    post: Histogram,
    job: Histogram,
    jobs: Family<IntCounter, 1>,
    counted: [IntCounter; COUNTED.len()],
}

impl PumpMetrics {
    pub(super) fn new(new: &Publisher) -> Self {
        let mut jobs = new.family("jobs_total", "Jobs that are over.", ["outcome"]);
        for outcome in ["done", "failed", "refused", "abandoned"] {
            jobs.with([outcome]);
        }
        let help = "The pump's events that have no metric of their own.";
        let mut events = new.family("pump_events_total", help, ["event"]);
        PumpMetrics {
            round: new.histogram(
                "round_duration_seconds",
                "The time that a round of the pump takes.",
                &COMPUTER_TIMES,
            ),
            wake: new.histogram(
                "wake_latency_seconds",
                "From a wake, such as for a changed input, to the round that answers it.",
                &COMPUTER_TIMES,
            ),
            post: new.histogram(
                "post_latency_seconds",
                "From posting a callback to the pump until it runs.",
                &COMPUTER_TIMES,
            ),
            job: new.histogram(
                "job_duration_seconds",
                "From submitting a job until it ends.",
                &MACHINE_TIMES,
            ),
            jobs,
            counted: COUNTED.map(|event| events.with([event])),
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: &Event) {
        match event.kind {
            EventKind::StepEnded { .. } | EventKind::PostSubmitted { .. } => {}
            EventKind::Round(round) => self.round.observe(round.total),
            _ => self.observe_other(event),
        }
    }

    #[inline(never)]
    fn observe_other(&mut self, event: &Event) {
        match event.kind {
            EventKind::Woken(after) => self.wake.observe(after),
            EventKind::PostExecuted { waited, .. } => self.post.observe(waited),
            EventKind::JobEnded { elapsed, error, .. } => {
                self.job.observe(elapsed);
                self.jobs.with([error.map_or("done", |_| "failed")]).inc();
            }
            EventKind::JobRefused(_) => self.jobs.with(["refused"]).inc(),
            EventKind::JobAbandoned(_) => self.jobs.with(["abandoned"]).inc(),
            kind => {
                if let Some(index) = COUNTED.iter().position(|label| *label == kind.label()) {
                    self.counted[index].inc();
                }
            }
        }
    }
}
