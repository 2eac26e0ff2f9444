//! Events as text.

use crate::{Event, EventKind};
use std::fmt;

impl EventKind<'_> {
    /// A short fixed name, such as `step` or `job_ended`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::RunStarted { .. } => "started",
            Self::Refused(_) => "refused",
            Self::StepEnded { .. } => "step",
            Self::TaskSwitched => "switched",
            Self::Interrupted(_) => "interrupted",
            Self::CleanupStarted(_) => "cleanup",
            Self::CleanupFailed(_) => "cleanup_failed",
            Self::RunEnded { .. } => "ended",
            Self::Held => "held",
            Self::Resumed => "resumed",
            Self::Paused => "paused",
            Self::Released => "released",
            Self::WaitsOnNothing => "stuck",
            Self::Panicked { .. } => "panicked",
            Self::SlowStep(_) => "slow_step",
            Self::JobSubmitted(_) => "job_submitted",
            Self::JobRefused(_) => "job_refused",
            Self::JobEnded { .. } => "job_ended",
            Self::JobAbandoned(_) => "job_abandoned",
            Self::SlowJob { .. } => "slow_job",
            Self::Woken(_) => "woken",
            Self::PostSubmitted { .. } => "post_submitted",
            Self::PostExecuted { .. } => "post_executed",
            Self::Round(_) => "round",
            Self::SlowRound(_) => "slow_round",
            Self::Linked => "linked",
        }
    }

    /// Whether this is the pump's own ticking (a round, a wake, a post), which metrics want and
    /// logs do not.
    pub fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Round(_)
                | Self::Woken(_)
                | Self::PostSubmitted { .. }
                | Self::PostExecuted { .. }
        )
    }
}

/// The details, without the label.
impl fmt::Display for EventKind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::RunStarted {
                parent: Some(parent),
                ..
            } => write!(f, "by run {parent}"),
            Self::RunStarted { caller, .. } => write!(f, "at {}:{}", caller.file(), caller.line()),
            Self::Refused(refusal) => refusal.fmt(f),
            Self::StepEnded {
                next,
                description,
                elapsed,
                timed_out,
                ..
            } => {
                let verb = if timed_out {
                    "timed out after"
                } else {
                    "after"
                };
                write!(
                    f,
                    "-> {} {verb} {elapsed:.1?}",
                    next.map_or("(end)", |next| next.step())
                )?;
                description.map_or(Ok(()), |description| write!(f, ": {description}"))
            }
            Self::Interrupted(outcome) | Self::CleanupStarted(outcome) => outcome.fmt(f),
            Self::CleanupFailed(failure) => failure.fmt(f),
            Self::RunEnded {
                outcome,
                steps,
                elapsed,
                ..
            } => {
                write!(
                    f,
                    "{outcome}; {steps} step{} in {elapsed:.1?}",
                    if steps == 1 { "" } else { "s" }
                )
            }
            Self::WaitsOnNothing => f.write_str("waits, but read nothing that could wake it"),
            Self::Panicked { what, message } => write!(f, "{what}: {message}"),
            Self::SlowStep(time) | Self::Woken(time) => write!(f, "{time:.1?}"),
            Self::JobSubmitted(label) | Self::JobRefused(label) | Self::JobAbandoned(label) => {
                f.write_str(label)
            }
            Self::JobEnded {
                label,
                elapsed,
                error: Some(error),
            } => write!(f, "{label} after {elapsed:.1?}: {error}"),
            Self::JobEnded { label, elapsed, .. } | Self::SlowJob { label, elapsed } => {
                write!(f, "{label} after {elapsed:.1?}")
            }
            Self::PostSubmitted { caller, .. } | Self::PostExecuted { caller, .. } => {
                write!(f, "from {}:{}", caller.file(), caller.line())
            }
            Self::Round(round) | Self::SlowRound(round) => write!(
                f,
                "{:.1?}: hooks {:.1?}, posts {:.1?}, {} turns, slowest {:.1?}",
                round.total, round.hooks, round.posts, round.turns, round.slowest_step
            ),
            Self::TaskSwitched
            | Self::Held
            | Self::Resumed
            | Self::Paused
            | Self::Released
            | Self::Linked => Ok(()),
        }
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = self.run.map_or(String::new(), |run| format!("#{run}"));
        let place = self.place.map_or(String::new(), ToString::to_string);
        let (time, label) = (self.time.as_secs_f64(), self.kind.label());
        let line = format!("{time:9.3} {run:>5} {place:<36} {label:<14} {}", self.kind);
        f.write_str(one_line(&line).trim_end())
    }
}

/// Names and descriptions are users' text: they may not break a line or drive a terminal.
pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
