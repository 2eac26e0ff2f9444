//! When to look at a device whose motion is about to end.
//!
//! A driver says how long a motion should take. The device adds a time of its own, to start and to
//! settle, which is learnt from the motions before. A forecast only moves scans: what is complete
//! is still for the driver to judge, from the device's status.

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use indexmap::IndexMap;

use super::Context;
use crate::CommandId;

/// For how long from the time of the forecast the device is asked again and again.
const WATCH: Duration = Duration::from_millis(50);

/// The least time between two such looks, which on a socket would otherwise be microseconds.
const APART: Duration = Duration::from_millis(1);

/// How many kinds of motion are remembered for one device.
const KINDS: usize = 256;

/// The first step to a later time, in seconds, after a look that came too early.
const LATER: f64 = 300e-6;

/// The first step to an earlier time. A look that is too early costs a whole request, so it is small.
const EARLIER: f64 = 0.2e-6;

/// What a device adds to the time of a motion, and how that was last changed, in seconds.
#[derive(Clone, Copy)]
struct Guess {
    extra: f64,
    step: f64,
}

impl Default for Guess {
    fn default() -> Self {
        let (extra, step) = (0.0, -2.0 * LATER);
        Guess { extra, step }
    }
}

impl Guess {
    /// The search begins anew, from a time at which the motion had not ended.
    fn anew(missed: f64) -> Guess {
        let (extra, step) = (missed, LATER);
        Guess { extra, step }
    }

    /// The motion had not ended at `missed`, and had at `seen`. Steps in one direction grow.
    fn after(self, missed: f64, seen: f64) -> Guess {
        let Guess { extra, step } = self;
        let step = match (missed < extra, step < 0.0) {
            (true, true) => (1.4 * step).min(seen - extra),
            (true, false) => ((LATER - step) / 4.0).min(seen - extra).min(-EARLIER),
            (false, true) => (-step / 2.0).max(LATER),
            (false, false) => 2.0 * step,
        };
        let next = extra.min(seen) + step;
        match next < missed.min(extra) || seen > extra + WATCH.as_secs_f64() {
            true => Guess::anew(missed),
            false => Guess {
                extra: next.min(seen),
                step,
            },
        }
    }
}

/// Who awaits an end: the device's own task, or the pump with a command of this id.
type Owner = Option<CommandId>;

/// A motion under way.
struct Motion {
    owner: Owner,
    kind: u64,
    takes: Duration,
    /// Nothing is known of the first of its kind, unless it says what it takes.
    guess: Option<Guess>,
    /// When the device took it.
    began: Option<Duration>,
    /// When the last look but one began, and the last.
    looks: [Duration; 2],
}

impl Motion {
    fn end(&self) -> Option<Duration> {
        let takes = (self.takes.as_secs_f64() + self.guess?.extra).max(0.0);
        (self.began?).checked_add(Duration::try_from_secs_f64(takes).ok()?)
    }

    fn next_look(&self, now: Duration) -> Option<Duration> {
        let (end, last) = (self.end()?, self.looks[1]);
        let next = if last < end { end } else { last + APART };
        (now.saturating_sub(end) < WATCH).then_some(next)
    }

    /// The guess for the next of its kind, now that the last look has shown its end.
    fn lesson(&self) -> Option<Guess> {
        let on_time = self.began?.as_secs_f64() + self.takes.as_secs_f64();
        let [missed, seen] = self.looks.map(|look| look.as_secs_f64() - on_time);
        Some(match self.guess.zip(self.end()) {
            None => Guess::anew(missed),
            // A look at the very time of the forecast must not be rounded to one before it.
            Some((guess, end)) if self.looks[0] >= end => {
                guess.after(missed.max(guess.extra), seen)
            }
            Some((guess, _)) => guess.after(missed, seen),
        })
    }
}

#[derive(Default)]
pub(crate) struct Forecast {
    motions: Vec<Motion>,
    guesses: IndexMap<u64, Guess>,
    /// The latest guess, from which a new kind of motion starts if it says what it takes.
    latest: Guess,
    /// When the look began that showed the end of the last motion.
    pub(crate) ended_at: Option<Duration>,
}

impl Forecast {
    pub(crate) fn expect(&mut self, owner: Owner, kind: u64, takes: Duration) {
        let guess = self.guesses.get(&kind).copied();
        self.motions.push(Motion {
            owner,
            kind,
            takes,
            guess: guess.or((!takes.is_zero()).then_some(self.latest)),
            began: None,
            looks: Default::default(),
        });
    }

    pub(crate) fn begin(&mut self, owner: Owner, now: Duration) {
        if let Some(motion) = self.motions.iter_mut().find(|it| it.owner == owner) {
            (motion.began, motion.looks) = (Some(now), [now; 2]);
        }
    }

    /// When the device should be looked at next, if that is not left to its usual scans.
    pub(crate) fn next_look(&self, now: Duration) -> Option<Duration> {
        self.motions.iter().filter_map(|it| it.next_look(now)).min()
    }

    /// A look that began at `time` has been answered.
    pub(crate) fn looked(&mut self, time: Duration) {
        for motion in self.motions.iter_mut().filter(|it| time > it.looks[1]) {
            motion.looks = [motion.looks[1], time];
        }
    }

    /// The last look has shown the end.
    pub(crate) fn learn(&mut self, owner: Owner) {
        let motion = self.motions.iter().find(|it| it.owner == owner);
        if let Some((motion, guess)) = motion.and_then(|it| Some((it, it.lesson()?))) {
            (self.latest, self.ended_at) = (guess, Some(motion.looks[1]));
            self.guesses.insert(motion.kind, guess);
            if self.guesses.len() > KINDS {
                // One at random, so that a round of more kinds than this does not lose them all.
                self.guesses.swap_remove_index(motion.kind as usize % KINDS);
            }
        }
        self.forget(owner);
    }

    pub(crate) fn forget(&mut self, owner: Owner) {
        self.motions.retain(|it| it.owner != owner);
    }
}

/// The `kind` of a [`Command::Expect`](crate::Command::Expect): the same in every run of a program.
pub fn motion_kind(name: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl Context {
    /// Runs `motion`, which calls [`started`](Self::started) as the device takes it, and returns once
    /// a scan has shown its end. The link keeps the bus free for a scan at the time of that end.
    ///
    /// It `takes` this long from its start, or zero if that is not known. The link learns by how much
    /// that is off, for each `kind` and time.
    pub async fn timed<T, E>(
        &self,
        kind: impl Hash,
        takes: Duration,
        motion: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        struct UnderWay<'a>(&'a RefCell<Forecast>);
        impl Drop for UnderWay<'_> {
            fn drop(&mut self) {
                self.0.borrow_mut().forget(None);
            }
        }
        let (forecast, kind) = (UnderWay(&self.0.forecast), (kind, takes.as_millis()));
        forecast
            .0
            .borrow_mut()
            .expect(None, motion_kind(kind), takes);
        let result = motion.await?;
        forecast.0.borrow_mut().learn(None);
        Ok(result)
    }

    /// For a scan whose first request has just shown that the device still moves: whether to ask that
    /// again before it reads the rest, because the end of a [timed](Self::timed) motion is due.
    pub async fn asks_again(&self) -> bool {
        let (forecast, began) = (&self.0.forecast, self.0.look_began.get());
        let is_due = |it: &Motion| it.end() <= Some(began) && it.next_look(self.now()).is_some();
        if !forecast.borrow().motions.iter().any(is_due) {
            return false;
        }
        forecast.borrow_mut().looked(began);
        self.sleep((began + APART).saturating_sub(self.now())).await;
        self.0.look_began.set(self.now());
        true
    }
}
