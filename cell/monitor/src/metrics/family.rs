//! Makes series, and hands them to the scrapes.
//!
//! The `prometheus` crate's own vectors hash label values end to end, so that they take
//! ("axis1", "12") and ("axis11", "2") for one series, and they lock. Here each series is a metric
//! of its own with constant labels.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use prometheus::Opts;
use prometheus::core::{Atomic, Collector, Desc, GenericCounter, GenericGauge, Number as _};
use prometheus::proto::MetricType;

use super::exposition::{Number, Published, Reading};
use super::histogram::{Bounds, Histogram};

/// The most series that one metric has. Later ones share a series whose labels are all [`OTHER`].
pub(crate) const MOST_SERIES: usize = 10_000;
const OTHER: &str = "(other)";

/// A counter, a gauge or a histogram.
pub(super) trait Series: Clone {
    /// What it takes besides its names: a histogram's bounds.
    type Shape: Copy;

    fn make(options: Opts, shape: Self::Shape) -> prometheus::Result<Self>;

    fn description(&self) -> &Desc;

    /// How scrapes get its value.
    fn reading(self) -> Reading;
}

/// A counter or a gauge.
pub(super) trait Scalar: Collector + Clone + 'static {
    const KIND: MetricType;

    fn with_options(options: Opts) -> prometheus::Result<Self>;

    fn value(&self) -> f64;
}

impl<P: Atomic + 'static> Scalar for GenericCounter<P> {
    const KIND: MetricType = MetricType::COUNTER;

    fn with_options(options: Opts) -> prometheus::Result<Self> {
        Self::with_opts(options)
    }

    fn value(&self) -> f64 {
        self.get().into_f64()
    }
}

impl<P: Atomic + 'static> Scalar for GenericGauge<P> {
    const KIND: MetricType = MetricType::GAUGE;

    fn with_options(options: Opts) -> prometheus::Result<Self> {
        Self::with_opts(options)
    }

    fn value(&self) -> f64 {
        self.get().into_f64()
    }
}

impl<M: Scalar> Series for M {
    type Shape = ();

    fn make(options: Opts, (): ()) -> prometheus::Result<Self> {
        Self::with_options(options)
    }

    fn description(&self) -> &Desc {
        self.desc()[0]
    }

    fn reading(self) -> Reading {
        number(self, |_| true)
    }
}

fn number<M: Scalar>(series: M, refresh: impl Fn(&M) -> bool + Send + 'static) -> Reading {
    Reading::Number(Number {
        kind: M::KIND,
        labels: series.description().const_label_pairs.clone(),
        read: Box::new(move || refresh(&series).then(|| series.value())),
    })
}

/// The way into a cell's scrapes, from any thread.
#[derive(Clone)]
pub(super) struct Publisher(Sender<Published>);

impl Publisher {
    pub(super) fn new(sender: Sender<Published>) -> Self {
        Publisher(sender)
    }

    /// The counter or gauge `uniflow_NAME`, with no series yet.
    pub(super) fn family<M: Series<Shape = ()>, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
    ) -> Family<M, N> {
        self.shaped(name, help, labels, ())
    }

    /// The same for a histogram.
    pub(super) fn shaped<M: Series, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        shape: M::Shape,
    ) -> Family<M, N> {
        Family {
            options: Opts::new(name, help).namespace("uniflow").into(),
            shape,
            labels,
            series: HashMap::new(),
            publisher: self.clone(),
        }
    }

    /// The counter or gauge `uniflow_NAME`, which has no labels.
    pub(super) fn single<M: Series<Shape = ()>>(&self, name: &str, help: &str) -> M {
        self.family(name, help, []).with([])
    }

    /// The histogram `uniflow_NAME`, which has no labels.
    pub(super) fn histogram(&self, name: &str, help: &str, bounds: &'static Bounds) -> Histogram {
        self.shaped(name, help, [], bounds).with([])
    }
}

/// The series of one metric with `N` labels.
pub(super) struct Family<M: Series, const N: usize> {
    options: Arc<Opts>,
    shape: M::Shape,
    labels: [&'static str; N],
    series: HashMap<[String; N], M>,
    publisher: Publisher,
}

impl<M: Series, const N: usize> Family<M, N> {
    /// The series with these label values. Looking one up allocates, so keep those of hot paths.
    pub(super) fn with(&mut self, values: [&str; N]) -> M {
        self.find_or_add(values, M::reading)
    }

    /// Adds a series that `refresh` sets at each scrape. It is left out when that gives false.
    pub(super) fn pulled(
        &mut self,
        values: [&str; N],
        refresh: impl Fn(&M) -> bool + Send + 'static,
    ) -> M
    where
        M: Scalar,
    {
        self.find_or_add(values, |series| number(series, refresh))
    }

    fn find_or_add(&mut self, values: [&str; N], reading: impl FnOnce(M) -> Reading) -> M {
        let mut key = values.map(String::from);
        if self.series.len() >= MOST_SERIES && !self.series.contains_key(&key) {
            key = [OTHER; N].map(String::from);
        }
        let series = self.series.entry(key).or_insert_with_key(|values| {
            let labels = self.labels.map(String::from).into_iter();
            let labels = labels.zip(values.clone()).collect();
            let series = M::make(Opts::clone(&self.options).const_labels(labels), self.shape)
                .expect("the names of metrics and labels are constants, and valid");
            // A cell may outlive its monitor.
            let _ = self.publisher.0.send(Published {
                id: series.description().id,
                metric: self.options.clone(),
                reading: reading(series.clone()),
            });
            series
        });
        series.clone()
    }

    /// Whether to go on making series in advance, which must leave room for those that get used.
    pub(super) fn is_roomy(&self) -> bool {
        self.series.len() < MOST_SERIES / 2
    }
}
