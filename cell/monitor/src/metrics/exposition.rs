//! The text of a scrape.
//!
//! The `prometheus` crate encodes a metric's counters or gauges, and again only once one of them
//! has changed. Histograms, which have nine tenths of the lines, write their own as they are sent,
//! so that the many megabytes of a large cell are never in memory at once.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};
use prometheus::{Opts, TextEncoder};
use rustc_hash::FxHashSet;

use super::Histogram;

/// How many histograms are sent at a time. Each takes about 2.5 kB.
const AT_A_TIME: usize = 50;

/// A series, as scrapes see it.
pub(super) struct Published {
    /// A hash of its name and labels.
    pub id: u64,
    /// The name and the help that it shares with the rest of its metric.
    pub metric: Arc<Opts>,
    pub reading: Reading,
}

pub(super) enum Reading {
    Number(Number),
    Histogram(Histogram),
}

/// A counter or a gauge.
pub(super) struct Number {
    pub kind: MetricType,
    pub labels: Vec<LabelPair>,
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
    name: String,
    help: String,
    numbers: Vec<Number>,
    /// The bits of the numbers that `text` shows.
    shown: Vec<Option<u64>>,
    text: String,
    histograms: Vec<Histogram>,
}

impl Exposition {
    pub(super) fn add(
        &mut self,
        Published {
            id,
            metric,
            reading,
        }: Published,
    ) {
        // Only a monitor that is attached to a second cell repeats a series.
        if self.ids.insert(id) {
            let entry = self.metrics.entry(metric.name.clone());
            let metric = entry.or_insert_with(|| Metric {
                name: metric.fq_name(),
                help: metric.help.clone(),
                ..Metric::default()
            });
            match reading {
                Reading::Number(number) => metric.numbers.push(number),
                Reading::Histogram(histogram) => metric.histograms.push(histogram),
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
        if now != self.shown {
            self.shown = now;
            self.text = self.encode_shown();
        }
        &self.text
    }

    fn encode_shown(&mut self) -> String {
        let mut present: Vec<_> = (self.numbers.iter_mut().zip(&self.shown))
            .filter_map(|(number, bits)| Some((number, f64::from_bits((*bits)?))))
            .collect();
        let Some((first, _)) = present.first() else {
            return String::new();
        };
        let mut family = MetricFamily::default();
        family.set_name(self.name.clone());
        family.set_help(self.help.clone());
        family.set_field_type(first.kind);
        let samples = present.iter_mut().map(|(it, value)| it.lend_sample(*value));
        family.set_metric(samples.collect());
        let text = encode(std::slice::from_ref(&family));
        for ((number, _), mut sample) in present.into_iter().zip(family.take_metric()) {
            number.labels = sample.take_label();
        }
        text
    }
}

impl Number {
    /// The sample takes its labels, which must be put back. A copy costs more than encoding them.
    fn lend_sample(&mut self, value: f64) -> proto::Metric {
        let mut sample = proto::Metric::from_label(take(&mut self.labels));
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

    use prometheus::IntGauge;

    use super::super::{MACHINE_TIMES, Publisher};
    use super::*;

    fn exposing<T>(make: impl FnOnce(Publisher) -> T) -> (Exposition, T) {
        let (sender, arrivals) = std::sync::mpsc::channel();
        let (mut exposition, made) = (Exposition::default(), make(Publisher::new(sender)));
        arrivals.try_iter().for_each(|it| exposition.add(it));
        (exposition, made)
    }

    #[test]
    fn many_histograms_are_written_a_few_at_a_time_and_only_when_their_turn_comes() {
        let (mut exposition, all) = exposing(|new| {
            let mut times = new.shaped::<Histogram, 1>("time", "A time.", ["step"], &MACHINE_TIMES);
            Vec::from_iter((0..1001).map(|n| times.with([&n.to_string()])))
        });
        let pieces = exposition.pieces();
        all[1000].observe(Duration::from_secs(1));
        let pieces: Vec<_> = pieces.collect();
        assert!(pieces.iter().all(|piece| piece.len() < 150_000));
        assert_eq!(pieces.concat(), all[0].head() + &Histogram::lines(&all));
    }

    #[test]
    fn a_gauge_that_changes_during_a_scrape_and_then_changes_back_is_shown_as_it_is() {
        let (mut exposition, gauge) = exposing(|new| {
            let (mut runs, next) = (new.family("runs", "Runs.", []), Cell::new(1));
            runs.pulled([], move |gauge: &IntGauge| {
                gauge.add(next.take());
                true
            })
        });
        assert!(String::from_iter(exposition.pieces()).ends_with("runs 1\n"));
        gauge.set(0);
        assert!(String::from_iter(exposition.pieces()).ends_with("runs 0\n"));
    }

    #[test]
    fn each_series_keeps_its_labels_while_others_come_and_go() {
        let (mut exposition, [a, b]) = exposing(|new| {
            let mut levels = new.family("level", "A level.", ["tank"]);
            ["a", "b"].map(|tank| levels.pulled([tank], |gauge: &IntGauge| gauge.get() > 0))
        });
        let mut lines = |levels: [i64; 2]| {
            a.set(levels[0]);
            b.set(levels[1]);
            let text = String::from_iter(exposition.pieces()).replace("uniflow_level", "");
            text.lines().skip(2).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(lines([0, 2]), r#"{tank="b"} 2"#);
        assert_eq!(lines([0, 0]), "");
        assert_eq!(lines([1, 3]), r#"{tank="a"} 1, {tank="b"} 3"#);
    }
}
