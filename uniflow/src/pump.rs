//! The pump's owner: setting it up, and running it.

use crate::clock::{Deadline, NEVER, Nanos, duration, nanos};
use crate::control::Hooks;
use crate::{
    ClockKind, Config, Control, EventKind, Executor, Observer, Outcome, Refusal, Run, Start,
};
use std::ops::Deref;
use std::thread;
use std::time::{Duration, Instant};

/// On the manual clock steps take no time, so a flow that never waits would hold time still for
/// ever. After this many rounds at one instant, time moves on regardless.
const ROUNDS_PER_INSTANT: u32 = 100_000;

/// Runs flows, one step at a time, on the thread that made it.
///
/// It dereferences to [`Control`], which adds flows and starts tasks. Dropping it cancels every
/// run and waits, in bounded time, for the cleanups.
pub struct Pump {
    control: Control,
    hooks: Hooks,
    has_default_observer: bool,
    linked: Vec<Pump>,
}

impl Pump {
    /// A pump on the real clock, with default settings.
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    /// A pump on the manual clock, for tests and simulations: where another pump would sleep,
    /// this one jumps to its next deadline.
    pub fn manual() -> Self {
        Self::with(Config {
            clock: ClockKind::Manual,
            ..Config::default()
        })
    }

    /// A pump with these settings.
    pub fn with(config: Config) -> Self {
        Self {
            control: Control::new(config),
            hooks: Hooks::default(),
            has_default_observer: true,
            linked: Vec::new(),
        }
    }

    /// Adds an observer. The first one takes the place of the default [`Console`](crate::Console).
    pub fn observe(&mut self, observer: impl Observer) {
        let observers = self.control.observers.get_mut();
        if std::mem::take(&mut self.has_default_observer) {
            observers.clear();
        }
        if observer.listens() {
            observers.push(Box::new(observer));
        }
        self.control.observed = !observers.is_empty();
    }

    /// Sets the one hook that can refuse any start: from outside, of a child or lane, or by a task
    /// switch. It is asked last, so a start that it accepts does happen. If it panics, the start
    /// is refused. The flow of a step that is starting something cannot be borrowed from here.
    pub fn admit(&mut self, hook: impl FnMut(&Control, &Start) -> Result<(), Refusal> + 'static) {
        *self.control.admission.get_mut() = Some(Box::new(hook));
    }

    /// Runs jobs on `executor` from now on, in place of the built-in [`Pool`](crate::Pool).
    pub fn set_executor(&mut self, executor: impl Executor) {
        self.control.executor = Box::new(executor);
    }

    /// Adds a hook that runs first in every round: the place to latch inputs. An idle pump runs
    /// no rounds, so whoever has news for the hook calls [`Handle::wake`](crate::Handle::wake).
    pub fn before_round(&mut self, hook: impl FnMut(&Control) + 'static) {
        self.hooks.before.push(Box::new(hook));
        self.handle.0.doorbell.ring();
    }

    /// As [`before_round`](Self::before_round), for a hook that polls: rounds come at most
    /// `period` of real time apart.
    pub fn poll_every(&mut self, period: Duration, mut hook: impl FnMut(&Control) + 'static) {
        self.before_round(move |pump| {
            pump.ask_wake(Deadline::real(pump.clock.after(nanos(period).max(1)).real));
            hook(pump);
        });
    }

    /// Adds a hook that runs last in every round: the place to flush outputs.
    pub fn after_round(&mut self, hook: impl FnMut(&Control) + 'static) {
        self.hooks.after.push(Box::new(hook));
    }

    /// Runs `other` on this thread from now on, its rounds after this pump's. It keeps its own
    /// observers, clock and executor, and stops when this pump does. Their flows can share signals
    /// and other state without locks.
    pub fn link(&mut self, mut other: Pump) {
        self.emit_pump(EventKind::Linked);
        other.emit_pump(EventKind::Linked);
        let theirs = std::mem::take(&mut other.linked);
        self.linked.push(other);
        self.linked.extend(theirs);
    }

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
        let (now, alarm) = (self.fresh_clock().now(), self.next_alarm());
        let time = if self.all().any(Control::has_work) {
            now
        } else {
            alarm
                .logical
                .max(now)
                .min(now.saturating_add(self.time_to_alarm()))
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

    /// Real time until an alarm of any of the pumps. A manual clock that is linked to another
    /// kind does not move with real time, so its alarms count only once they are due.
    fn time_to_alarm(&self) -> Nanos {
        let is_manual = |pump: &Control| pump.clock.kind == ClockKind::Manual;
        let times = self
            .all()
            .map(|pump| match pump.clock.until(pump.next_alarm()) {
                1.. if is_manual(pump) != is_manual(self) => NEVER,
                time => time,
            });
        times.min().unwrap_or(NEVER)
    }

    /// Runs rounds until `finished`, and says whether that came before `end` or a dead end.
    fn drive(&mut self, end: Deadline, mut finished: impl FnMut(&Self) -> bool) -> bool {
        let manual = self.clock.kind == ClockKind::Manual;
        let step_interval = nanos(self.config.step_interval);
        let mut busy_rounds = 0;
        self.clock.sample();
        loop {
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
                busy_rounds = 0;
            }
            let has_work = self.all().any(Control::has_work);
            if has_work
                && manual
                && busy_rounds < ROUNDS_PER_INSTANT
                && self.clock.now() <= end.logical.min(end.real)
            {
                busy_rounds += 1;
                continue;
            }
            if self.clock.reached(end) {
                return false;
            } else if manual {
                busy_rounds = 0;
                match self.time_to_alarm().min(self.clock.until(end)) {
                    NEVER if has_work => {}
                    NEVER => return false,
                    // An alarm that is asked for again and again at this instant must not hold time still.
                    span => self.advance_by(span.max(1)),
                }
            } else if !has_work {
                self.sleep(self.time_to_alarm().min(self.clock.until(end)));
                self.clock.sample();
            } else if !self.progressed.get() {
                self.clock.sample();
            }
        }
    }

    /// Lets `span` pass, whatever happens meanwhile.
    fn pause(&self, span: Nanos) {
        if self.clock.kind == ClockKind::Manual {
            self.advance_by(span);
        } else {
            thread::sleep(duration(span));
            self.clock.sample();
        }
    }

    /// Sleeps for `span`, or until a doorbell rings.
    fn sleep(&self, span: Nanos) {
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

impl Default for Pump {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Pump {
    type Target = Control;

    #[inline]
    fn deref(&self) -> &Control {
        &self.control
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.shutdown();
    }
}
