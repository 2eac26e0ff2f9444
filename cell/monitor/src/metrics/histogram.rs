//! A histogram of times that one thread writes.
//!
//! The `prometheus` crate's own lets any thread write, at the price of four locked instructions an
//! observation. A step makes two observations, which would take as long as the step itself.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use prometheus::Opts;
use prometheus::core::{Collector, Desc, Describer};
use prometheus::proto::{self, Bucket, Metric, MetricFamily, MetricType};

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
}

impl Series for Histogram {
    type Shape = &'static Bounds;

    fn make(options: Opts, bounds: Self::Shape) -> prometheus::Result<Self> {
        Ok(Histogram(Arc::new(Counts {
            bounds,
            sum: AtomicU64::default(),
            buckets: Default::default(),
            description: options.describe()?,
        })))
    }

    fn stamp(&self) -> u64 {
        self.0.buckets.iter().map(|count| count.load(Acquire)).sum()
    }
}

impl Collector for Histogram {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.0.description]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let (counts, mut total) = (&*self.0, 0);
        let bucket = |(bound, count): (&f64, &AtomicU64)| {
            total += count.load(Acquire);
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(total);
            bucket
        };
        let mut histogram = proto::Histogram::default();
        let buckets = counts.bounds.iter().zip(&counts.buckets);
        histogram.set_bucket(buckets.map(bucket).collect());
        histogram.set_sample_count(total + counts.buckets[BUCKETS].load(Acquire));
        histogram.set_sample_sum(f64::from_bits(counts.sum.load(Relaxed)));

        let mut metric = Metric::from_label(counts.description.const_label_pairs.clone());
        metric.set_histogram(histogram);
        let mut family = MetricFamily::default();
        family.set_name(counts.description.fq_name.clone());
        family.set_help(counts.description.help.clone());
        family.set_field_type(MetricType::HISTOGRAM);
        family.set_metric(vec![metric]);
        vec![family]
    }
}

#[cfg(test)]
mod tests {
    use prometheus::{HistogramOpts, TextEncoder};

    use super::super::{COMPUTER_TIMES, MACHINE_TIMES};
    use super::*;

    #[test]
    fn it_reads_as_the_library_s_own_on_each_side_of_every_bound() {
        let text = |series: &dyn Collector| TextEncoder.encode_to_string(&series.collect());
        for bounds in [&MACHINE_TIMES, &COMPUTER_TIMES] {
            let options = Opts::new("time", "A time.").const_label("flow", "a\"b");
            let ours = Histogram::make(options.clone(), bounds).unwrap();
            let options = HistogramOpts::from(options).buckets(bounds.into());
            let theirs = prometheus::Histogram::with_opts(options).unwrap();
            for bound in bounds {
                let nanos = (bound * 1e9).round() as u64;
                for time in [0, nanos - 1, nanos, nanos + 1].map(Duration::from_nanos) {
                    ours.observe(time);
                    theirs.observe(time.as_secs_f64());
                }
            }
            assert_eq!(text(&ours).unwrap(), text(&theirs).unwrap());
            assert_eq!(ours.stamp(), theirs.get_sample_count());
        }
    }
}
