//! The text of a scrape.
//!
//! The `prometheus` crate encodes a metric's counters or gauges, and again only once one of them
//! has changed. Histograms, which have nine tenths of the lines, write their own as they are sent,
//! so that the many megabytes of a large cell are never in memory at once.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::core::Collector;
use prometheus::proto::{self, MetricFamily, MetricType};
use rustc_hash::FxHashSet;

use super::Histogram;

/// How many histograms are sent at a time. Each takes about 2.5 kB.
const AT_A_TIME: usize = 50;

/// A series, as scrapes see it.
pub(super) enum Published {
    Number(Number),
    Histogram(Histogram),
}

/// A counter or a gauge.
pub(super) struct Number {
    pub series: Box<dyn Collector>,
    pub kind: MetricType,
    /// Gives its value, or `None` to leave it out.
    pub read: Box<dyn Fn() -> Option<f64> + Send>,
}

/// A part of a scrape.
enum Piece {
    Text(String),
    Histograms(Vec<Histogram>),
}

#[derive(Default)]
pub(super) struct Exposition {
    metrics: BTreeMap<String, Metric>,
    ids: FxHashSet<u64>,
}

/// The series of one name, which are all numbers or all histograms.
#[derive(Default)]
struct Metric {
    numbers: Vec<Number>,
    /// The bits of the numbers that `text` shows.
    shown: Vec<Option<u64>>,
    text: String,
    histograms: Vec<Histogram>,
}

impl Exposition {
    pub(super) fn add(&mut self, published: Published) {
        let description = match &published {
            Published::Number(number) => number.series.desc()[0],
            Published::Histogram(histogram) => histogram.description(),
        };
        // Only a monitor that is attached to a second cell repeats a series.
        if self.ids.insert(description.id) {
            let metric = self.metrics.entry(description.fq_name.clone()).or_default();
            match published {
                Published::Number(number) => metric.numbers.push(number),
                Published::Histogram(histogram) => metric.histograms.push(histogram),
            }
        }
    }

    /// The text of every series, in pieces.
    pub(super) fn pieces(&mut self) -> impl Iterator<Item = String> + use<> {
        let mut pieces = Vec::new();
        for metric in self.metrics.values_mut() {
            pieces.push(Piece::Text(match metric.histograms.first() {
                Some(histogram) => histogram.head(),
                None => metric.text_of_numbers().into(),
            }));
            let groups = metric.histograms.chunks(AT_A_TIME);
            pieces.extend(groups.map(|group| Piece::Histograms(group.into())));
        }
        pieces.into_iter().map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Histograms(group) => Histogram::lines(&group),
        })
    }
}

impl Metric {
    fn text_of_numbers(&mut self) -> &str {
        let read = |number: &Number| (number.read)().map(f64::to_bits);
        let now: Vec<_> = self.numbers.iter().map(read).collect();
        if now == self.shown {
            return &self.text;
        }
        let samples = (self.numbers.iter().zip(&now))
            .filter_map(|(number, bits)| Some(number.sample(f64::from_bits((*bits)?))));
        let (first, mut family) = (&self.numbers[0], MetricFamily::default());
        family.set_name(first.series.desc()[0].fq_name.clone());
        family.set_help(first.series.desc()[0].help.clone());
        family.set_field_type(first.kind);
        family.set_metric(samples.collect());
        self.text = match family.get_metric() {
            [] => String::new(),
            _ => encode(&[family]),
        };
        self.shown = now;
        &self.text
    }
}

impl Number {
    fn sample(&self, value: f64) -> proto::Metric {
        let labels = self.series.desc()[0].const_label_pairs.clone();
        let mut sample = proto::Metric::from_label(labels);
        if self.kind == MetricType::COUNTER {
            let mut counter = proto::Counter::default();
            counter.set_value(value);
            sample.set_counter(counter);
        } else {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            sample.set_gauge(gauge);
        }
        sample
    }
}

pub(super) fn encode(found: &[MetricFamily]) -> String {
    let text = TextEncoder.encode_to_string(found);
    text.expect("every metric has a name and a series")
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use prometheus::{IntGauge, Opts};

    use super::super::MACHINE_TIMES;
    use super::super::family::Series;
    use super::*;

    #[test]
    fn many_histograms_are_written_a_few_at_a_time_and_only_when_their_turn_comes() {
        let mut exposition = Exposition::default();
        let all = Vec::from_iter((0..1001).map(|n| {
            let options = Opts::new("time", "A time.").const_label("step", n.to_string());
            Histogram::make(options, &MACHINE_TIMES).unwrap()
        }));
        (all.iter().cloned()).for_each(|series| exposition.add(series.published()));
        let pieces = exposition.pieces();
        all[1000].observe(Duration::from_secs(1));
        let pieces: Vec<_> = pieces.collect();
        assert!(pieces.iter().all(|piece| piece.len() < 100_000));
        assert_eq!(pieces.concat(), all[0].head() + &Histogram::lines(&all));
    }

    #[test]
    fn a_gauge_that_changes_during_a_scrape_and_then_changes_back_is_shown_as_it_is() {
        let gauge = IntGauge::new("runs", "Runs.").unwrap();
        let (read, next) = (gauge.clone(), Cell::new(1));
        let mut exposition = Exposition::default();
        exposition.add(Published::Number(Number {
            series: Box::new(gauge.clone()),
            kind: MetricType::GAUGE,
            read: Box::new(move || Some(read.get() as f64).inspect(|_| read.set(next.take()))),
        }));
        exposition.pieces().for_each(drop);
        assert_eq!(gauge.get(), 1);
        gauge.set(0);
        assert!(String::from_iter(exposition.pieces()).ends_with("runs 0\n"));
    }
}
