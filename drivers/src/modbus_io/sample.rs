//! What is known of one signal from scan to scan.

use std::time::Duration;

use uniflow_value::Value;

use super::point::Point;

/// A signal that has been away from its settled value for this many times its `debounce`, without
/// keeping another, is stale. Its old value is no longer true, whatever the new one is.
const UNSETTLED: u32 = 4;

#[derive(Clone, Default)]
pub(super) struct Sample {
    /// Empty until it has been read.
    pub(super) words: Vec<u16>,
    /// Why it is not known, for the device's alarm.
    pub(super) trouble: Option<String>,
    /// What the words say, and since when.
    pub(super) latest: Option<Value>,
    since: Duration,
    /// The same, debounced.
    pub(super) settled: Option<Value>,
    /// Since when `latest` has differed from that.
    away_since: Duration,
    pub(super) is_unsettled: bool,
    pub(super) has_changed: bool,
    /// Its watchdog has run out.
    pub(super) frozen: bool,
    pub(super) next_beat: Duration,
}

impl Sample {
    /// Takes the words that were read, or why there are none.
    pub(super) fn take(&mut self, point: &Point, words: Result<&[u16], String>, now: Duration) {
        let first = self.words.is_empty();
        let value = words.as_ref().ok().and_then(|words| point.decode(words));
        // The other bits of a register may change without this signal changing.
        if first || value != self.latest {
            self.since = now;
            self.has_changed |= !first;
        }
        if self.latest == self.settled {
            self.away_since = now;
        }
        if first || value.is_none() || point.debounce.is_zero() {
            self.settled.clone_from(&value);
        }
        words
            .as_deref()
            .unwrap_or_default()
            .clone_into(&mut self.words);
        (self.latest, self.trouble) = (value, words.err());
    }

    /// Lets its debounce and its watchdog run. Gives whether that changed anything.
    pub(super) fn age(&mut self, point: &Point, now: Duration) -> bool {
        let before = (self.is_unsettled, self.frozen);
        let steady = now - self.since;
        let settles = steady >= point.debounce && self.settled != self.latest;
        if settles {
            self.settled.clone_from(&self.latest);
        }
        let has_strayed =
            self.settled != self.latest && now - self.away_since > point.debounce * UNSETTLED;
        self.is_unsettled = (self.is_unsettled || has_strayed) && steady < point.debounce;
        self.frozen = point.watchdog.is_some_and(|limit| steady > limit);
        settles || before != (self.is_unsettled, self.frozen)
    }

    pub(super) fn complaint(&self, point: &Point) -> Option<String> {
        let name = &point.name;
        if self.trouble.is_some() {
            return self.trouble.clone();
        }
        if self.is_unsettled {
            return Some(format!(
                "`{name}` keeps changing, and holds no value for its `debounce`; \
                 if it is a measurement, remove `debounce` and give its `wait` or rule a `settle`"
            ));
        }
        // An output is shown as it is found, so that it can be seen not to be safe.
        let [low, high] = point.range.filter(|_| point.output.is_none())?;
        let number = self.settled.as_ref().and_then(Value::as_f64);
        let inside = number.is_some_and(|number| (low..=high).contains(&number));
        (!inside).then(|| {
            format!(
                "`{name}` is outside its range of {low} to {high}; \
                 check the sensor, then its address, type and order with `uniflow probe`"
            )
        })
    }
}
