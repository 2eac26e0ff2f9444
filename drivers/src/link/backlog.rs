//! The reports that the pump has not read yet, in bounded memory.
//!
//! Every report is kept until there are very many. Then whole scans are left out, but never one
//! that could break a guard or an interlock which the others would not: one with a number's lowest
//! or highest value, or with a new combination of switches, codes, texts and stale signals.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::{IndexMap, IndexSet};
use uniflow_value::Value;

use crate::{DeviceId, Health, Report};

/// How many reports are kept one by one.
const LIMIT: usize = 8192;

/// The most combinations that are kept. The signals of any further one are shown as stale for one
/// scan, which breaks every condition that it could have broken.
const COMBINATIONS: usize = 1024;

/// A whole number with no more values than this is taken for a code, of which each one matters.
const CODES: usize = 16;

/// A device, and one of its signals.
type Key = (DeviceId, usize);

#[derive(Default)]
pub(super) struct Backlog {
    pub(super) reports: Vec<(DeviceId, Report)>,
    /// The length after it was last thinned out.
    thinned: usize,
}

impl Backlog {
    /// Adds what one device has to report at one moment.
    pub(super) fn add(&mut self, device: DeviceId, reports: impl Iterator<Item = Report>) {
        let mut reports = reports.peekable();
        if !self.reports.is_empty() && matches!(reports.peek(), Some(Report::Signal { .. })) {
            self.reports.push((device, Report::NextScan));
        }
        self.reports.extend(reports.map(|report| (device, report)));
        if self.reports.len() > LIMIT + 2 * self.thinned {
            self.reports = thin_out(std::mem::take(&mut self.reports));
            self.thinned = self.reports.len();
        }
    }
}

/// What one signal's numbers were, over the whole backlog.
struct Spread {
    /// Each with the place of its report.
    lowest: (f64, usize),
    highest: (f64, usize),
    /// Its first few whole numbers.
    codes: HashSet<i64>,
}

fn thin_out(reports: Vec<(DeviceId, Report)>) -> Vec<(DeviceId, Report)> {
    let mut spreads: HashMap<Key, Spread> = HashMap::new();
    // Of a device's health, the latest and the latest loss are kept.
    let mut healths = HashMap::new();
    for (place, (device, report)) in reports.iter().enumerate() {
        match report {
            Report::Signal {
                signal,
                value: Some(value),
            } => {
                let Some(number) = value.as_f64() else {
                    continue;
                };
                let spread = spreads.entry((*device, *signal)).or_insert_with(|| Spread {
                    lowest: (number, place),
                    highest: (number, place),
                    codes: HashSet::new(),
                });
                if number < spread.lowest.0 {
                    spread.lowest = (number, place);
                } else if number > spread.highest.0 {
                    spread.highest = (number, place);
                }
                if spread.codes.len() <= CODES {
                    spread.codes.extend(value.as_i64());
                }
            }
            Report::Health(health) => {
                healths.insert((*device, matches!(health, Health::Down(_))), place);
            }
            _ => {}
        }
    }

    let mut scans = Scans::default();
    for (place, (device, report)) in reports.into_iter().enumerate() {
        match report {
            Report::Signal { signal, value } => {
                let spread = spreads.get(&(device, signal));
                scans.must_keep |=
                    spread.is_some_and(|s| place == s.lowest.1 || place == s.highest.1);
                let is_code = spread.is_some_and(|spread| spread.codes.len() <= CODES);
                scans.change((device, signal), value, is_code);
            }
            Report::NextScan => scans.end(device),
            Report::Health(ref health)
                if healths[&(device, matches!(health, Health::Down(_)))] != place => {}
            report => {
                scans.flush();
                scans.must_keep = true;
                scans.kept.push((device, report));
            }
        }
    }
    scans.flush();
    scans.kept
}

/// Goes through the scans in order. Each that it keeps shows every signal as it was at the time.
#[derive(Default)]
struct Scans {
    kept: Vec<(DeviceId, Report)>,
    /// The changes since the last scan that was kept.
    changes: IndexMap<Key, Option<Value>>,
    must_keep: bool,
    /// The signals that changed in a combination for which there was no room.
    lost: IndexSet<Key>,
    /// A hash of each signal's value apart from its size, and of them all together.
    hashes: HashMap<Key, u64>,
    combination: u64,
    seen: HashSet<u64>,
    /// The signals whose hash has changed in this scan.
    switched: Vec<Key>,
}

impl Scans {
    fn change(&mut self, key: Key, value: Option<Value>, is_code: bool) {
        let mut hasher = DefaultHasher::new();
        (key, value.is_some()).hash(&mut hasher);
        match &value {
            Some(Value::Bool(on)) => on.hash(&mut hasher),
            Some(Value::Text(text)) => text.hash(&mut hasher),
            Some(Value::Int(code)) if is_code => code.hash(&mut hasher),
            _ => {}
        }
        let hash = hasher.finish();
        let before = self.hashes.insert(key, hash).unwrap_or(0);
        self.combination ^= before ^ hash;
        self.switched.extend((before != hash).then_some(key));
        self.changes.insert(key, value);
    }

    fn end(&mut self, device: DeviceId) {
        let is_new = !self.seen.contains(&self.combination);
        let has_room = self.seen.len() < COMBINATIONS;
        if is_new && has_room {
            self.seen.insert(self.combination);
        } else if is_new {
            self.lost.extend(&self.switched);
        }
        self.switched.clear();
        if std::mem::take(&mut self.must_keep) || (is_new && has_room) {
            self.flush();
            self.kept.push((device, Report::NextScan));
        }
    }

    fn flush(&mut self) {
        let report = |((device, signal), value)| (device, Report::Signal { signal, value });
        let lost = self
            .lost
            .drain(..)
            .filter(|key| self.changes.contains_key(key));
        let stale: Vec<_> = lost.map(|key| report((key, None))).collect();
        let end = stale.last().map(|(device, _)| (*device, Report::NextScan));
        self.kept.extend(stale.into_iter().chain(end));
        self.kept.extend(self.changes.drain(..).map(report));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Scan = Vec<Option<Value>>;

    /// The scans that a late reader sees of these.
    fn read_late(scans: impl Iterator<Item = Scan>) -> Vec<Scan> {
        let (mut backlog, mut last) = (Backlog::default(), Scan::new());
        for scan in scans {
            let changed = (0..scan.len()).filter(|n| last.get(*n) != Some(&scan[*n]));
            let report = |signal: usize| Report::Signal {
                signal,
                value: scan[signal].clone(),
            };
            backlog.add(0, changed.map(report));
            last = scan;
        }
        assert!(backlog.reports.len() < 8 * LIMIT);
        let (mut seen, mut now) = (Vec::new(), vec![None; last.len()]);
        for (_, report) in backlog.reports {
            match report {
                Report::Signal { signal, value } => now[signal] = value,
                _ => seen.push(now.clone()),
            }
        }
        assert_eq!(now, last);
        seen
    }

    #[test]
    fn a_spike_a_dip_a_code_and_a_stale_moment_are_kept() {
        let seen = read_late((0..100_000).map(|n| {
            let pressure = match n {
                5000 => Some(9.5),
                6000 => Some(0.5),
                7000 => None,
                _ => Some(5.0 + f64::from(n % 97) / 100.0),
            };
            let mode = if n == 3000 { 3 } else { 1 + 4 * (n % 2) };
            vec![pressure.map(Value::Float), Some(Value::Int(mode.into()))]
        }));
        for pressure in [Some(9.5.into()), Some(0.5.into()), None] {
            assert!(seen.iter().any(|scan| scan[0] == pressure), "{pressure:?}");
        }
        assert!(seen.iter().any(|scan| scan[1] == Some(3.into())));
    }

    #[test]
    fn two_switches_are_seen_on_together_if_and_only_if_they_were() {
        for together in [false, true] {
            let switches = |n| [n % 4 == 0, n % 4 == 2 || (together && n == 4000)];
            let seen = read_late((0..50_000).map(|n| switches(n).map(|on| Some(on.into())).into()));
            assert_eq!(seen.contains(&vec![Some(true.into()); 2]), together);
        }
    }

    #[test]
    fn signals_with_more_combinations_than_there_is_room_for_are_shown_as_stale() {
        let scan = |n: u32| vec![Some(n.to_string().as_str().into()), Some(true.into())];
        let seen = read_late((0..100_000).map(scan));
        assert!(seen.iter().any(|scan| scan[0].is_none()));
        assert!(seen.iter().all(|scan| scan[1].is_some()));
    }
}
