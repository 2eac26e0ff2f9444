//! A pump's settings.

use crate::ClockKind;
use std::time::Duration;

/// Settings for [`Pump::with`](crate::Pump::with).
///
/// ```
/// use uniflow::{Config, prelude::*};
///
/// let pump = Pump::with(Config { stay_interval: Duration::from_millis(5), ..Config::default() });
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    /// What drives logical time. Default: the real clock.
    pub clock: ClockKind,
    /// The pause after a round in which a flow moved on. Default: none.
    pub step_interval: Duration,
    /// The longest pause between two polls of a step that answers [`stay`](crate::stay).
    /// Default: 20 ms.
    pub stay_interval: Duration,
    /// How long the pump spins before it sleeps, and before a deadline. This buys microsecond
    /// reactions with a busy core; `Duration::MAX` never sleeps. Default: no spinning.
    pub spin: Duration,
    /// The time a cleanup gets unless its task says otherwise. Default: 5 s.
    pub cleanup_timeout: Duration,
    /// The time all cleanups together get when the pump stops. Default: 30 s.
    pub stop_timeout: Duration,
    /// How many posts may be queued. Default: 4,096.
    pub post_capacity: usize,
    /// How many steps a run's trajectory remembers. Default: 16.
    pub trajectory: usize,
    /// A step body that takes longer is reported. Default: 10 ms.
    pub slow_step: Duration,
    /// A round that takes longer is reported. Default: 50 ms.
    pub slow_round: Duration,
    /// A job that takes longer is reported. Default: 5 s.
    pub slow_job: Duration,
    /// How many unfinished jobs a flow may have. Default: 64.
    pub jobs_per_flow: usize,
    /// The most threads the built-in job pool starts. Default: 8.
    pub job_threads: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            clock: ClockKind::Real,
            step_interval: Duration::ZERO,
            stay_interval: Duration::from_millis(20),
            spin: Duration::ZERO,
            cleanup_timeout: Duration::from_secs(5),
            stop_timeout: Duration::from_secs(30),
            post_capacity: 4096,
            trajectory: 16,
            slow_step: Duration::from_millis(10),
            slow_round: Duration::from_millis(50),
            slow_job: Duration::from_secs(5),
            jobs_per_flow: 64,
            job_threads: 8,
        }
    }
}
