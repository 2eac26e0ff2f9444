//! Takes samples in turns, and prints each figure beside what it is judged by.

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Takes one turn's samples.
pub type Sampler<'a> = Box<dyn FnMut() -> Vec<f64> + 'a>;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    /// Follows the number.
    Other(&'static str),
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The row is there for scale.
    None,
}

/// Samples of one thing, sorted.
pub struct Figure {
    samples: Vec<f64>,
    unit: Unit,
}

impl Figure {
    pub fn new(mut samples: Vec<f64>, unit: Unit) -> Self {
        samples.sort_by(f64::total_cmp);
        Figure { samples, unit }
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    pub fn quantile(&self, share: f64) -> f64 {
        self.samples[(self.samples.len() as f64 * share).ceil() as usize - 1]
    }

    /// One quantile, as a figure to judge.
    pub fn at(&self, share: f64) -> Figure {
        Figure::new(vec![self.quantile(share)], self.unit)
    }

    fn show(&self, value: f64) -> String {
        match (self.unit, value) {
            (Unit::Other(unit), _) => format!("{}{unit}", rounded(value)),
            (_, ..1e3) => format!("{} ns", rounded(value)),
            (_, ..1e6) => format!("{} µs", rounded(value / 1e3)),
            (_, ..1e9) => format!("{} ms", rounded(value / 1e6)),
            _ => format!("{} s", rounded(value / 1e9)),
        }
    }
}

/// The median, and in brackets the 99th percentile.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(self.quantile(0.5)))?;
        match self.samples.len() {
            1 => Ok(()),
            _ => write!(f, " ({})", self.show(self.quantile(0.99))),
        }
    }
}

fn rounded(value: f64) -> String {
    let digits = match value {
        _ if value.fract() == 0.0 => 0,
        ..0.1 => 3,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.digits$}")
}

pub fn nanos(time: Duration) -> f64 {
    time.as_secs_f64() * 1e9
}

pub fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    std::hint::black_box(work());
    nanos(began.elapsed())
}

/// `count` samples a turn. One more goes first and is dropped, since the others have had the cache.
pub fn burst<'a>(count: usize, mut sample: impl FnMut() -> f64 + 'a) -> Sampler<'a> {
    Box::new(move || {
        // Whatever had the last turn may still be spinning.
        sleep(Duration::from_millis(12));
        sample();
        (0..count).map(|_| sample()).collect()
    })
}

/// Gives the samplers `turns` turns each, in rotation, so that a disturbance falls on all alike.
pub fn in_turns<const N: usize>(turns: usize, unit: Unit, mut all: [Sampler; N]) -> [Figure; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..turns {
        for (sampler, samples) in all.iter_mut().zip(&mut samples) {
            samples.extend(sampler());
        }
    }
    samples.map(|samples| Figure::new(samples, unit))
}

#[derive(Default)]
pub struct Report {
    met: usize,
    missed: usize,
    skipped: usize,
}

impl Report {
    pub fn begin() -> Self {
        println!("| Work | uniflow | Beside | | Ratio | Target | |\n|---|---|---|---|---|---|---|");
        Report::default()
    }

    /// Judges the ratio of two medians.
    pub fn ratio(&mut self, work: &str, ours: &Figure, peer: (&str, &Figure), target: Target) {
        let (name, peer) = peer;
        let ratio = ours.quantile(0.5) / peer.quantile(0.5);
        let verdict = self.judge(ratio, target, rounded);
        let ratio = rounded(ratio);
        println!("| {work} | {ours} | {name} | {peer} | {ratio} | {verdict} |");
    }

    /// Judges a median by itself.
    pub fn alone(&mut self, work: &str, ours: &Figure, target: Target) {
        let verdict = self.judge(ours.quantile(0.5), target, |limit| ours.show(limit));
        println!("| {work} | {ours} | | | | {verdict} |");
    }

    pub fn skip(&mut self, work: &str, why: &str) {
        self.skipped += 1;
        println!("| {work} | | {why} | | | | not measured |");
    }

    fn judge(&mut self, value: f64, target: Target, show: impl Fn(f64) -> String) -> String {
        let (sign, limit, met) = match target {
            Target::AtMost(limit) => ('≤', limit, value <= limit),
            Target::AtLeast(limit) => ('≥', limit, value >= limit),
            Target::None => return "|".into(),
        };
        *(if met { &mut self.met } else { &mut self.missed }) += 1;
        let verdict = if met { "met" } else { "**missed**" };
        format!("{sign} {} | {verdict}", show(limit))
    }

    /// Says whether every target that was measured is met.
    pub fn end(self) -> bool {
        let (met, missed, skipped) = (self.met, self.missed, self.skipped);
        println!("\n{met} targets met, {missed} missed, {skipped} rows not measured.");
        missed == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_decides_and_one_miss_fails_the_check() {
        let ours = Figure::new(vec![900.0, 10.0, 20.0], Unit::Nanoseconds);
        let peer = Figure::new(vec![40.0], Unit::Nanoseconds);
        assert_eq!(ours.to_string(), "20 ns (900 ns)");
        let passes = |target| {
            let mut report = Report::default();
            report.ratio("work", &ours, ("peer", &peer), target);
            report.alone("work", &ours, Target::AtMost(20.0));
            report.end()
        };
        assert!(passes(Target::AtMost(0.5)) && passes(Target::None));
        assert!(!passes(Target::AtMost(0.49)) && !passes(Target::AtLeast(0.51)));
    }
}
