//! The text of a scrape. Each series keeps its lines, and is encoded again only once it changes.

use std::collections::{BTreeMap, HashSet};

use prometheus::TextEncoder;
use prometheus::core::Collector;
use prometheus::proto::{MetricFamily, MetricType};

/// A series, as scrapes see it.
pub(super) struct Published {
    pub series: Box<dyn Collector>,
    /// Gives a number that differs whenever the series does, or `None` to leave it out.
    pub stamp: Box<dyn Fn() -> Option<u64> + Send>,
}

#[derive(Default)]
pub(super) struct Exposition {
    metrics: BTreeMap<String, Metric>,
    ids: HashSet<u64>,
}

#[derive(Default)]
struct Metric {
    /// The lines `# HELP` and `# TYPE`.
    head: String,
    series: Vec<Entry>,
}

struct Entry {
    published: Published,
    /// The stamp that `lines` stand for.
    shown: Option<u64>,
    lines: Box<str>,
}

impl Exposition {
    pub(super) fn add(&mut self, published: Published) {
        let description = published.series.desc()[0];
        // Only a monitor that is attached to a second cell repeats a series.
        if self.ids.insert(description.id) {
            let metric = self.metrics.entry(description.fq_name.clone());
            metric.or_default().series.push(Entry {
                published,
                shown: None,
                lines: Box::default(),
            });
        }
    }

    /// The present text of every series, in pieces.
    pub(super) fn pieces(&mut self) -> Vec<&str> {
        let mut pieces = Vec::with_capacity(self.metrics.len() + self.ids.len());
        for Metric { head, series } in self.metrics.values_mut() {
            series.iter_mut().for_each(|entry| entry.refresh(head));
            if series.iter().any(|entry| entry.shown.is_some()) {
                pieces.push(&**head);
                pieces.extend(series.iter().map(|entry| &*entry.lines));
            }
        }
        pieces
    }
}

impl Entry {
    fn refresh(&mut self, head: &mut String) {
        let stamp = (self.published.stamp)();
        if std::mem::replace(&mut self.shown, stamp) == stamp {
            return;
        }
        let found = stamp.map_or(Vec::new(), |_| self.published.series.collect());
        // A gauge may have changed since its stamp was read, and may yet change back.
        if let [family] = &found[..]
            && family.get_field_type() == MetricType::GAUGE
        {
            self.shown = Some(family.get_metric()[0].get_gauge().get_value().to_bits());
        }
        let text = encode(&found);
        let lines = text.splitn(3, '\n').nth(2).unwrap_or_default();
        if head.is_empty() {
            head.push_str(&text[..text.len() - lines.len()]);
        }
        self.lines = lines.into();
    }
}

pub(super) fn encode(found: &[MetricFamily]) -> String {
    let text = TextEncoder.encode_to_string(found);
    text.expect("every metric has a name and a series")
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use prometheus::IntGauge;

    use super::super::family::Series;
    use super::*;

    #[test]
    fn a_gauge_that_changes_during_a_scrape_and_then_changes_back_is_shown_as_it_is() {
        let gauge = IntGauge::new("runs", "Runs.").unwrap();
        let (read, next) = (gauge.clone(), Cell::new(1));
        let mut exposition = Exposition::default();
        exposition.add(Published {
            series: Box::new(gauge.clone()),
            stamp: Box::new(move || Some(read.stamp()).inspect(|_| read.set(next.take()))),
        });
        assert!(exposition.pieces().concat().ends_with("runs 1\n"));
        gauge.set(0);
        assert!(exposition.pieces().concat().ends_with("runs 0\n"));
    }
}
