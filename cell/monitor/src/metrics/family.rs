//! Makes series, and hands them to the registry.
//!
//! The `prometheus` crate's own vectors hash label values end to end, so that they take
//! ("axis1", "12") and ("axis11", "2") for one series, and they lock. Here each series is a metric
//! of its own with constant labels.

use std::collections::HashMap;
use std::sync::mpsc::Sender;

use prometheus::core::{Atomic, Collector, Desc, GenericCounter, GenericGauge};
use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramOpts, Opts};

/// The most series that one metric has. Later ones share a series whose labels are all [`OTHER`].
pub(crate) const MOST_SERIES: usize = 10_000;
const OTHER: &str = "(other)";

/// A counter, a gauge or a histogram.
pub(super) trait Series: Collector + Clone + 'static {
    fn make(options: HistogramOpts) -> prometheus::Result<Self>;
}

impl<P: Atomic + 'static> Series for GenericCounter<P> {
    fn make(options: HistogramOpts) -> prometheus::Result<Self> {
        Self::with_opts(options.common_opts)
    }
}

impl<P: Atomic + 'static> Series for GenericGauge<P> {
    fn make(options: HistogramOpts) -> prometheus::Result<Self> {
        Self::with_opts(options.common_opts)
    }
}

impl Series for Histogram {
    fn make(options: HistogramOpts) -> prometheus::Result<Self> {
        Self::with_opts(options)
    }
}

/// The way into a cell's registry, from any thread.
#[derive(Clone)]
pub(super) struct Publisher(Sender<Box<dyn Collector>>);

impl Publisher {
    pub(super) fn new(sender: Sender<Box<dyn Collector>>) -> Self {
        Publisher(sender)
    }

    pub(super) fn publish(&self, series: impl Collector + 'static) {
        // A cell may outlive its monitor.
        let _ = self.0.send(Box::new(series));
    }

    /// The metric `uniflow_NAME`, with no series yet.
    pub(super) fn family<M: Series, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
    ) -> Family<M, N> {
        Family {
            options: Opts::new(name, help).namespace("uniflow").into(),
            labels,
            series: HashMap::new(),
            publisher: self.clone(),
        }
    }

    /// The metric `uniflow_NAME`, which has no labels.
    pub(super) fn single<M: Series>(&self, name: &str, help: &str) -> M {
        self.family(name, help, []).with([])
    }

    /// The histogram `uniflow_NAME`, which has no labels.
    pub(super) fn histogram(&self, name: &str, help: &str, buckets: &[f64]) -> Histogram {
        self.family(name, help, []).buckets(buckets).with([])
    }
}

/// The series of one metric with `N` labels.
pub(super) struct Family<M, const N: usize> {
    options: HistogramOpts,
    labels: [&'static str; N],
    series: HashMap<[String; N], M>,
    publisher: Publisher,
}

impl<const N: usize> Family<Histogram, N> {
    pub(super) fn buckets(mut self, bounds: &[f64]) -> Self {
        self.options.buckets = bounds.into();
        self
    }
}

impl<M: Series, const N: usize> Family<M, N> {
    /// The series with these label values. Looking one up allocates, so keep those of hot paths.
    pub(super) fn with(&mut self, values: [&str; N]) -> M {
        self.find_or(values, |publisher, series| publisher.publish(series))
    }

    /// Adds a series that `refresh` sets at each scrape. It is left out when that gives false.
    pub(super) fn pulled(
        &mut self,
        values: [&str; N],
        refresh: impl Fn(&M) -> bool + Send + Sync + 'static,
    ) -> M {
        self.find_or(values, |publisher, series| {
            publisher.publish(Pulled { series, refresh })
        })
    }

    /// Whether to go on making series in advance, which must leave room for those that get used.
    pub(super) fn is_roomy(&self) -> bool {
        self.series.len() < MOST_SERIES / 2
    }

    fn find_or(&mut self, values: [&str; N], publish: impl FnOnce(&Publisher, M)) -> M {
        let mut key = values.map(String::from);
        if self.series.len() >= MOST_SERIES && !self.series.contains_key(&key) {
            key = [OTHER; N].map(String::from);
        }
        let series = self.series.entry(key).or_insert_with_key(|values| {
            let labels = self.labels.map(String::from).into_iter();
            let options = self.options.clone();
            let series = M::make(options.const_labels(labels.zip(values.clone()).collect()))
                .expect("the names of metrics and labels are constants, and valid");
            publish(&self.publisher, series.clone());
            series
        });
        series.clone()
    }
}

struct Pulled<M, F> {
    series: M,
    refresh: F,
}

impl<M: Series, F: Fn(&M) -> bool + Send + Sync> Collector for Pulled<M, F> {
    fn desc(&self) -> Vec<&Desc> {
        self.series.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        match (self.refresh)(&self.series) {
            true => self.series.collect(),
            false => Vec::new(),
        }
    }
}
