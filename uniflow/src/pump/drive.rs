//! Running the pump: rounds, and the sleeps or jumps in time between them.

use super::Pump;
use crate::clock::{Deadline, NEVER, Nanos, duration, nanos};
use crate::{ClockKind, Control, Outcome, Run};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

/// On the manual clock steps take no time, so a flow that never waits would hold time still for
/// ever. After this many rounds at one instant, time moves on regardless.
const ROUNDS_PER_INSTANT: u32 = 100_000;

impl Pump {
    /// Runs until [`Handle::stop`](crate::Handle::stop) is called, then cleans up as
    /// [`shutdown`](Self::shutdown) does.
    pub fn run(&mut self) {
        // Only a pump on the manual clock comes to a dead end, and waits for news from outside.
        while !self.drive(Deadline::NEVER, |pump| pump.is_stopping()) {
            self.sleep(NEVER);
        }
        self.shutdown();
    }

    /// Runs for `time` on the logical clock, including whatever is due at its very end.
    pub fn run_for(&mut self, time: Duration) {
        self.run_within(time, |_| false);
    }

    /// Runs until `condition` holds after a round, for at most `limit` on the logical clock.
    /// Returns whether it came to hold.
    ///
    /// Like the other ways to run, it also returns once a stopped pump has cleaned up, and when a
    /// pump on the manual clock has nothing left that could ever happen by itself.
    pub fn run_until(
        &mut self,
        limit: Duration,
        mut condition: impl FnMut(&Control) -> bool,
    ) -> bool {
        self.run_within(limit, |pump| {
            let holds = condition(pump);
            // The next step is not to be charged with the condition's time.
            pump.clock.sample();
            holds
        }) || condition(self)
    }

    /// Runs until no flow of this pump, or of a linked one, has a task. Returns whether none has.
    pub fn run_until_idle(&mut self) -> bool {
        self.run_within(Duration::MAX, Self::all_idle) || self.all_idle()
    }

    /// Runs until `run` has ended, and returns how.
    ///
    /// # Panics
    /// On the manual clock, if the run is stuck. The message says what every run is waiting for.
    #[track_caller]
    pub fn finish(&mut self, run: &Run) -> Outcome {
        self.run_until(Duration::MAX, |_| run.outcome().is_some());
        match run.outcome() {
            Some(outcome) => outcome.clone(),
            None => panic!("run {} can never end: {:#?}", run.id(), self.runs()),
        }
    }

    /// Runs one round of this pump and of each linked one, without sleeping.
    pub fn round(&mut self) {
        self.clock.sample();
        self.control.run_round(&mut self.hooks);
        self.linked.iter_mut().for_each(Self::round);
    }

    /// The logical time at which the next round is due: now if there is work, `None` if only
    /// something from outside can bring any.
    pub fn next_deadline(&self) -> Option<Duration> {
        let (now, timer) = (self.fresh_clock().now(), self.next_timer());
        let time = if self.has_any_work() {
            now
        } else {
            timer
                .logical
                .max(now)
                .min(now.saturating_add(self.time_to_timer()))
        };
        (time != NEVER).then(|| duration(time))
    }

    /// Sets the manual clock forward to `time`, and those of linked pumps by as much. It runs no
    /// round, and leaves the other kinds of clock alone.
    pub fn advance_to(&mut self, time: Duration) {
        self.advance_by(nanos(time).saturating_sub(self.clock.now()));
    }

    /// Cancels every run, and runs their cleanups for at most
    /// [`Config::stop_timeout`](crate::Config). After that, starts and posts are refused.
    pub fn shutdown(&mut self) {
        if self.handle.is_gone() {
            return;
        }
        self.all().for_each(Control::begin_stop);
        let limit = self
            .fresh_clock()
            .after(nanos(self.config.stop_timeout))
            .real;
        if !self.all_idle() && !self.drive(Deadline::real(limit), Self::all_idle) {
            self.all().for_each(Control::abandon_runs);
            // Lets the hooks flush what those last steps wrote.
            self.round();
        }
        for pump in self.all() {
            pump.forget_runs();
            for post in pump.handle.close() {
                pump.shield("destructor", || drop(post));
            }
        }
    }

    /// Runs as `drive` does, but a stop ends it too, after the cleanups.
    fn run_within(&mut self, limit: Duration, mut finished: impl FnMut(&Self) -> bool) -> bool {
        let end = Deadline::logical(nanos(self.now().saturating_add(limit)));
        let mut holds = false;
        self.drive(end, |pump| {
            holds = finished(pump);
            holds || pump.is_stopping()
        });
        if self.is_stopping() {
            self.shutdown();
        }
        holds
    }

    fn all(&self) -> impl Iterator<Item = &Control> {
        std::iter::once(self)
            .chain(&self.linked)
            .map(|pump| &pump.control)
    }

    fn all_idle(&self) -> bool {
        self.all().all(Control::is_idle)
    }

    fn advance_by(&self, span: Nanos) {
        for pump in self
            .all()
            .filter(|pump| pump.clock.kind == ClockKind::Manual)
        {
            pump.clock.advance_to(pump.clock.now().saturating_add(span));
        }
    }

    /// Real time until a timer of any of the pumps. A manual clock that is linked to another
    /// kind does not move with real time, so its timers count only once they are due.
    fn time_to_timer(&self) -> Nanos {
        let is_manual = |pump: &Control| pump.clock.kind == ClockKind::Manual;
        let times = self
            .all()
            .map(|pump| match pump.clock.until(pump.next_timer()) {
                1.. if is_manual(pump) != is_manual(self) => NEVER,
                time => time,
            });
        times.min().unwrap_or(NEVER)
    }

    /// Runs rounds until `finished`, and says whether that came before `end` or a dead end.
    fn drive(&mut self, end: Deadline, finished: impl FnMut(&Self) -> bool) -> bool {
        let has_finished = self.run_rounds(end, finished);
        self.expect_round_in(NEVER);
        has_finished
    }

    /// Tells watchdogs when the next round is due, counted from the clock's last sample.
    #[inline]
    fn expect_round_in(&self, span: Nanos) {
        if self.clock.kind != ClockKind::Manual {
            let due = self.clock.real().saturating_add(span);
            self.handle.0.round_due.store(due, Relaxed);
        }
    }

    fn run_rounds(&mut self, end: Deadline, mut finished: impl FnMut(&Self) -> bool) -> bool {
        let step_interval = nanos(self.config.step_interval);
        let mut rounds_this_instant = 0;
        self.clock.sample();
        loop {
            self.expect_round_in(0);
            if self.linked.is_empty() {
                // The last step's sample of the clock serves as this round's first.
                self.control.run_round(&mut self.hooks);
            } else {
                self.round();
            }
            if finished(self) {
                return true;
            }
            if step_interval > 0 && self.progressed.get() {
                self.pause(step_interval);
                rounds_this_instant = 0;
            }
            let goes_on = match self.clock.kind {
                ClockKind::Manual => self.jump_to_work(end, &mut rounds_this_instant),
                _ => self.wait_for_work(end),
            };
            if !goes_on {
                return false;
            }
        }
    }

    /// Sleeps until a round is due. False if `end` has come.
    #[inline(always)]
    fn wait_for_work(&self, end: Deadline) -> bool {
        if self.clock.reached(end) {
            return false;
        }
        if !self.has_any_work() {
            self.sleep(self.time_to_timer().min(self.clock.until(end)));
            self.clock.sample();
        } else if !self.progressed.get() {
            self.clock.sample();
        }
        true
    }

    /// Moves the manual clock to when a round is due. False at a dead end, or once the instant
    /// `end` has been played out in full.
    fn jump_to_work(&self, end: Deadline, rounds_this_instant: &mut u32) -> bool {
        let due = self.has_any_work() || self.time_to_timer() == 0;
        let past_end = self.clock.now() > end.logical.min(end.real);
        *rounds_this_instant += 1;
        if due && !past_end && *rounds_this_instant < ROUNDS_PER_INSTANT {
            return true;
        }
        *rounds_this_instant = 0;
        match (self.time_to_timer(), self.clock.until(end)) {
            (_, 0) => return false,
            (NEVER, NEVER) => return due,
            // A timer that is set for the present again and again counts as polling.
            (0, to_end) => self.advance_by(nanos(self.config.stay_interval).clamp(1, to_end)),
            (to_timer, to_end) => self.advance_by(to_timer.min(to_end)),
        }
        true
    }

    #[inline]
    fn has_any_work(&self) -> bool {
        self.has_work() || self.linked.iter().any(|pump| pump.has_work())
    }

    /// Lets `span` pass, whatever happens meanwhile.
    fn pause(&self, span: Nanos) {
        if self.clock.kind == ClockKind::Manual {
            self.advance_by(span);
        } else {
            self.expect_round_in(span);
            thread::sleep(duration(span));
            self.clock.sample();
        }
    }

    /// Sleeps for `span`, or until a doorbell rings.
    fn sleep(&self, span: Nanos) {
        self.expect_round_in(span);
        let (began, spin) = (Instant::now(), nanos(self.config.spin));
        while !self.all().any(|pump| pump.handle.0.doorbell.is_rung()) {
            let slept = nanos(began.elapsed());
            let left = span.saturating_sub(slept);
            if left == 0 {
                break;
            } else if slept < spin || left <= spin {
                std::hint::spin_loop();
            } else if span == NEVER {
                thread::park();
            } else {
                thread::park_timeout(duration(left - spin));
            }
        }
    }
}
