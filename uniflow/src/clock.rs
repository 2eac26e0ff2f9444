//! The pump's logical clock, and the real time it is derived from.

use std::cell::Cell;
use std::time::Duration;

/// Time inside the crate. Sums saturate at [`NEVER`], so no timeout can overflow.
pub(crate) type Nanos = u64;
pub(crate) const NEVER: Nanos = Nanos::MAX;

#[inline]
pub(crate) fn nanos(duration: Duration) -> Nanos {
    let whole = duration.as_secs().saturating_mul(1_000_000_000);
    whole.saturating_add(duration.subsec_nanos().into())
}

#[inline]
pub(crate) fn duration(nanos: Nanos) -> Duration {
    Duration::from_nanos(nanos)
}

/// The clock behind `Instant`, without its conversions, which would be a tenth of a transition.
#[cfg(target_os = "linux")]
#[inline]
pub(crate) fn monotonic() -> Nanos {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn monotonic() -> Nanos {
    use std::{sync::LazyLock, time::Instant};
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanos(FIRST.elapsed())
}

/// Linux ends a thread's sleeps up to 50 µs late, to save power, unless it is asked not to.
fn sharpen_sleeps() {
    // If this is refused, timeouts are only that much later.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1));
}

/// What drives a pump's logical time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockKind {
    /// The system's monotonic clock, which can be scaled and frozen.
    #[default]
    Real,
    /// Stands still until it is advanced. It stands in for real time too, so step bodies take no
    /// time and the same inputs give the same events.
    Manual,
    /// Follows [`Handle::set_time`](crate::Handle::set_time), for example from ROS `/clock`.
    External,
}

/// A clock scale that is negative, infinite or not a number.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("a clock scale must be finite and not negative, but {0} was given")]
pub struct BadScale(pub f64);

/// A moment on each of the two clocks; it has come when either has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Deadline {
    pub logical: Nanos,
    pub real: Nanos,
}

impl Deadline {
    pub const NEVER: Self = Self {
        logical: NEVER,
        real: NEVER,
    };

    pub fn logical(logical: Nanos) -> Self {
        Self {
            logical,
            real: NEVER,
        }
    }

    pub fn real(real: Nanos) -> Self {
        Self {
            logical: NEVER,
            real,
        }
    }

    pub fn earliest(self, other: Self) -> Self {
        Self {
            logical: self.logical.min(other.logical),
            real: self.real.min(other.real),
        }
    }
}

/// Both times as last sampled, so that reading them is free and a step sees one instant.
pub(crate) struct Clock {
    pub kind: ClockKind,
    epoch: Nanos,
    real: Cell<Nanos>,
    logical: Cell<Nanos>,
    /// The source's latest time: real time, or what the outside clock has counted.
    source: Cell<Nanos>,
    /// Source and logical time at the last change of rate.
    anchor: Cell<(Nanos, Nanos)>,
    scale: Cell<f64>,
    frozen: Cell<bool>,
    /// Whether logical time is real time: the clock has never been scaled or frozen.
    is_plain: Cell<bool>,
}

impl Clock {
    pub fn new(kind: ClockKind, epoch: Nanos) -> Self {
        if kind != ClockKind::Manual {
            sharpen_sleeps();
        }
        Self {
            kind,
            epoch,
            real: Cell::new(0),
            logical: Cell::new(0),
            source: Cell::new(0),
            anchor: Cell::new((0, 0)),
            scale: Cell::new(1.0),
            frozen: Cell::new(false),
            is_plain: Cell::new(kind == ClockKind::Real),
        }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.logical.get()
    }

    #[inline]
    pub fn real(&self) -> Nanos {
        self.real.get()
    }

    /// Reads the system clock and returns the real time since the previous sample.
    #[inline]
    pub fn sample(&self) -> Nanos {
        if self.kind == ClockKind::Manual {
            return 0;
        }
        let real = monotonic() - self.epoch;
        if self.is_plain.get() {
            self.source.set(real);
            self.logical.set(real);
        } else if self.kind == ClockKind::Real {
            self.follow(real);
        }
        real - self.real.replace(real)
    }

    /// Moves logical time to match the source's.
    #[inline(never)]
    pub fn follow(&self, source: Nanos) {
        self.source.set(source);
        let (source_then, logical_then) = self.anchor.get();
        let (span, rate) = (source - source_then, self.rate());
        let span = if rate == 1.0 {
            span
        } else {
            (span as f64 * rate) as Nanos
        };
        self.logical
            .set(logical_then.saturating_add(span).min(NEVER - 1));
    }

    /// Moves the manual clock forward.
    pub fn advance_to(&self, time: Nanos) {
        let time = time.clamp(self.now(), NEVER - 1);
        self.logical.set(time);
        self.real.set(time);
    }

    #[inline]
    fn rate(&self) -> f64 {
        if self.frozen.get() {
            0.0
        } else {
            self.scale.get()
        }
    }

    pub fn scale(&self) -> f64 {
        self.scale.get()
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.get()
    }

    pub fn set_rate(&self, scale: f64, frozen: bool) {
        self.anchor.set((self.source.get(), self.now()));
        self.is_plain.set(false);
        self.scale.set(scale);
        self.frozen.set(frozen);
    }

    /// The moment that is `span` away on whichever clock gets there first.
    pub fn after(&self, span: Nanos) -> Deadline {
        Deadline {
            logical: self.now().saturating_add(span),
            real: self.real().saturating_add(span),
        }
    }

    #[inline]
    pub fn reached(&self, deadline: Deadline) -> bool {
        deadline.logical <= self.now() || deadline.real <= self.real()
    }

    /// Real time left until `deadline`, if the clock keeps its rate.
    pub fn until(&self, deadline: Deadline) -> Nanos {
        let left = |at: Nanos, now| {
            if at == NEVER {
                NEVER
            } else {
                at.saturating_sub(now)
            }
        };
        let logical = match (left(deadline.logical, self.now()), self.kind) {
            (left @ (0 | NEVER), _) | (left, ClockKind::Manual) => left,
            (_, ClockKind::External) => NEVER,
            // At rate zero this is infinite, which converts to NEVER.
            (left, ClockKind::Real) => (left as f64 / self.rate().abs()).ceil() as Nanos,
        };
        logical.min(left(deadline.real, self.real()))
    }
}
