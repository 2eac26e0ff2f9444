//! A histogram of times that one thread writes.
//!
//! The `prometheus` crate's own lets any thread write, at the price of four locked instructions an
//! observation. A step makes two observations, which would take as long as the step itself.
//!
//! It also writes its own lines. The crate's encoder would escape the labels and format the bound
//! anew for each of them, which is most of the time of a large cell's scrape.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use prometheus::Opts;
use prometheus::core::{Desc, Describer};
use prometheus::proto::LabelPair;

use super::exposition::Reading;
use super::family::Series;

const BUCKETS: usize = 24;

/// The upper bounds of the buckets, in seconds.
pub(super) type Bounds = [f64; BUCKETS];

#[derive(Clone)]
pub(super) struct Histogram(Arc<Counts>);

#[repr(C)] // Keeps what an observation touches together, at the front.
struct Counts {
    bounds: &'static Bounds,
    /// The bits of an `f64`.
    sum: AtomicU64,
    /// Not cumulative. The last is for what is past every bound.
    buckets: [AtomicU64; BUCKETS + 1],
    description: Desc,
    /// As in a scrape, without the braces.
    labels: String,
}

impl Histogram {
    /// Only one thread may call this, or observations would be lost.
    #[inline]
    pub(super) fn observe(&self, time: Duration) {
        let Counts {
            bounds,
            sum,
            buckets,
            ..
        } = &*self.0;
        let seconds = time.as_secs_f64();
        let total = f64::from_bits(sum.load(Relaxed)) + seconds;
        sum.store(total.to_bits(), Relaxed);
        let bucket = &buckets[bounds.iter().take_while(|bound| seconds > **bound).count()];
        // A scrape that sees the count also sees the sum.
        bucket.store(bucket.load(Relaxed) + 1, Release);
    }

    /// The lines `# HELP` and `# TYPE` of its metric.
    pub(super) fn head(&self) -> String {
        let Desc { fq_name, help, .. } = self.description();
        format!("# HELP {fq_name} {help}\n# TYPE {fq_name} histogram\n")
    }

    /// The lines of one or more series of a metric.
    pub(super) fn lines(series: &[Histogram]) -> String {
        let (Histogram(first), mut text) = (&series[0], String::new());
        let bounds = first
            .bounds
            .iter()
            .map(f64::to_string)
            .chain(["+Inf".into()]);
        let bounds: Vec<_> = bounds.map(|bound| format!("le=\"{bound}\"}} ")).collect();
        for Histogram(counts) in series {
            counts.write(&first.description.fq_name, &bounds, &mut text);
        }
        text
    }
}

impl Counts {
    /// Each of `bounds` is a bucket's last label, as far as its count.
    fn write(&self, name: &str, bounds: &[String], text: &mut String) {
        let (start, labels) = match &*self.labels {
            "" => ([name, "_bucket{"].concat(), String::new()),
            labels => (
                [name, "_bucket{", labels, ","].concat(),
                ["{", labels, "}"].concat(),
            ),
        };
        let (mut total, mut digits) = (0, itoa::Buffer::new());
        for (bound, count) in bounds.iter().zip(&self.buckets) {
            total += count.load(Acquire);
            text.extend([&start, bound, digits.format(total), "\n"]);
        }
        let sum = f64::from_bits(self.sum.load(Relaxed)).to_string();
        text.extend([name, "_sum", &labels, " ", &sum, "\n"]);
        text.extend([name, "_count", &labels, " ", digits.format(total), "\n"]);
    }
}

fn label_text(label: &LabelPair) -> String {
    let value = label.value().replace('\\', r"\\");
    let value = value.replace('\n', r"\n").replace('"', r#"\""#);
    format!("{}=\"{value}\"", label.name())
}

impl Series for Histogram {
    type Shape = &'static Bounds;

    fn make(options: Opts, bounds: Self::Shape) -> prometheus::Result<Self> {
        let description = options.describe()?;
        let labels: Vec<_> = description
            .const_label_pairs
            .iter()
            .map(label_text)
            .collect();
        Ok(Histogram(Arc::new(Counts {
            bounds,
            sum: AtomicU64::default(),
            buckets: Default::default(),
            description,
            labels: labels.join(","),
        })))
    }

    fn description(&self) -> &Desc {
        &self.0.description
    }

    fn reading(self) -> Reading {
        Reading::Histogram(self)
    }
}

#[cfg(test)]
mod tests {
    use prometheus::HistogramOpts;
    use prometheus::core::Collector;

    use super::super::exposition::encode;
    use super::super::{COMPUTER_TIMES, MACHINE_TIMES};
    use super::*;

    #[test]
    fn it_reads_as_the_library_s_own_on_each_side_of_every_bound() {
        let plain = Opts::new("time", "A time.");
        let labelled = plain.clone().const_label("step", "\\n\n\t検査");
        let labelled = labelled.const_label("flow", "a\"b");
        for (bounds, options) in [(&MACHINE_TIMES, plain), (&COMPUTER_TIMES, labelled)] {
            let ours = Histogram::make(options.clone(), bounds).unwrap();
            let options = HistogramOpts::from(options).buckets(bounds.into());
            let theirs = prometheus::Histogram::with_opts(options).unwrap();
            for bound in bounds {
                let nanos = (bound * 1e9).round() as u64;
                for time in [0, nanos - 1, nanos, nanos + 1].map(Duration::from_nanos) {
                    ours.observe(time);
                    theirs.observe(time.as_secs_f64());
                    let text = ours.head() + &Histogram::lines(std::slice::from_ref(&ours));
                    assert_eq!(text, encode(&theirs.collect()));
                }
            }
        }
    }
}
