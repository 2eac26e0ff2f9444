//! Step times that are kept, so that a slower cycle fails a later run.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::{Failure, Trial, Verdict};

/// What a step may always lose, in seconds, since its end waits for a scan.
const JITTER: f64 = 0.025;

/// For each mode and scenario, the mean seconds of each task and step.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Baseline(BTreeMap<String, BTreeMap<String, BTreeMap<String, f64>>>);

impl Baseline {
    /// Reads one that was saved.
    pub fn read(path: &Path) -> io::Result<Baseline> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// Saves it, as JSON.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::write(path, serde_json::to_string_pretty(self)? + "\n")
    }

    /// Takes the times of a trial that passed, in place of any earlier ones.
    pub fn keep(&mut self, trial: &Trial) {
        if trial.passed() {
            let of_mode = self.0.entry(trial.mode.into()).or_default();
            of_mode.insert(trial.name.clone(), trial.times.clone());
        }
    }

    /// Fails a trial in which something took more than `slack` (0.1 is a tenth) longer than here.
    pub fn judge(&self, trial: &mut Trial, slack: f64) {
        if !trial.passed() {
            return;
        }
        let Some(before) = self.0.get(trial.mode).and_then(|all| all.get(&trial.name)) else {
            let seen = format!(
                "it has no {} times for this scenario; save it again",
                trial.mode
            );
            trial.verdict = Verdict::Failed(Failure::new("the baseline knows the scenario", seen));
            return;
        };
        let pairs = trial
            .times
            .iter()
            .filter_map(|(name, now)| Some((name, *before.get(name)?, *now)));
        let mut slower: Vec<_> = pairs
            .filter(|(_, was, now)| *now > was * (1.0 + slack) + JITTER)
            .collect();
        slower.sort_by(|a, b| (b.2 - b.1).total_cmp(&(a.2 - a.1)));
        let mut lines = slower
            .iter()
            .map(|(name, was, now)| format!("{name} takes {now:.3} s, and took {was:.3} s"));
        if let Some(worst) = lines.next() {
            let expected = format!(
                "nothing is more than {:.0}% slower than the baseline",
                slack * 100.0
            );
            let mut failure = Failure::new(expected, worst);
            failure.doing = lines.collect();
            trial.verdict = Verdict::Failed(failure);
        }
    }
}
