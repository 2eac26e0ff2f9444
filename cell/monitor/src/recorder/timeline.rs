//! What the page draws: a cycle or the last seconds, as steps in a lane for each flow.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use uniflow_control::{EventKind, Plan};

use super::Entry;
use super::chain::{At, Chain, Steps, Walker};
use super::spans::{self, Rows, Run, Runs};

/// How many cycles the page can choose from.
const CYCLES: usize = 24;
/// How much a live timeline shows.
const LIVE: Duration = Duration::from_secs(30);

/// What to show. A cycle that there is no record of gives the next best.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Window {
    /// The cycle with this run id.
    Cycle(u64),
    LastCycle,
    Live,
}

pub(crate) struct Timeline(Steps);

impl Timeline {
    pub(crate) fn new(plan: &Plan) -> Self {
        Timeline(Steps::new(plan))
    }

    /// Times are in seconds on the cell's clock, which reads `now`.
    pub(crate) fn json(&self, entries: &[Arc<Entry>], window: Window, now: Duration) -> Value {
        let now = now.max(entries.last().map_or(now, |entry| entry.event.time));
        let runs = spans::runs(entries);
        let cycles = whole_cycles(entries, &runs);
        let chosen = match window {
            Window::Live => None,
            Window::LastCycle => cycles.last(),
            Window::Cycle(id) => cycles
                .iter()
                .find(|run| run.info.id == id)
                .or(cycles.last()),
        };
        let end_of = |run: &Run| run.end.map_or(now, |(end, _)| end.time);
        let (from, to) = match chosen {
            Some(cycle) => (cycle.start.time, end_of(cycle)),
            None => (now.saturating_sub(LIVE), now),
        };

        let walker = Walker::new(&self.0, &runs);
        let listed = chosen.or(cycles.last());
        let mut chain = listed.map(|cycle| walker.chain(cycle)).unwrap_or_default();
        let began = listed.map_or(from, |cycle| cycle.start.time);
        let link = |&(run, index): &At| {
            let (info, span) = (runs[&run].info, &runs[&run].spans[index]);
            let end = span.end.map_or(now, |end| end.time);
            let took = end.saturating_sub(span.start.time.max(began)).as_secs_f64();
            json!({ "flow": info.flow, "task": info.task, "step": span.step, "took": took })
        };
        let links: Vec<_> = chain.links.iter().map(link).collect();
        // A live timeline marks every cycle in view, and lists the last.
        let earlier = cycles.iter().rev().skip(1);
        for cycle in earlier.take_while(|cycle| chosen.is_none() && end_of(cycle) > from) {
            let Chain { links, marked } = walker.chain(cycle);
            chain.links.extend(links);
            chain.marked.extend(marked);
        }
        let cycle = |run: &&Run| {
            let (start, end) = (run.start.time.as_secs_f64(), end_of(run).as_secs_f64());
            json!({ "run": run.info.id, "start": start, "end": end })
        };
        // It is known even of a cycle with too many events to be on record whole.
        let cycle_time = entries
            .iter()
            .rev()
            .find_map(|entry| match entry.event.kind {
                EventKind::Cycle { took, .. } => Some(took.as_secs_f64()),
                _ => None,
            });
        json!({
            "cycle_time": cycle_time,
            "from": from.as_secs_f64(),
            "to": to.as_secs_f64(),
            "cycle": chosen.map(|cycle| cycle.info.id),
            "cycles": cycles.iter().map(cycle).collect::<Vec<_>>(),
            "chain": links,
            "spans": visible(&runs, &chain, [from, to, now]),
        })
    }
}

/// The last cycles that are on record from start to end, oldest first.
fn whole_cycles<'a>(entries: &[Arc<Entry>], runs: &'a Runs) -> Vec<&'a Run<'a>> {
    let mut started = HashSet::new();
    let mut cycles = Vec::new();
    for entry in entries {
        match &entry.event.kind {
            EventKind::RunStarted { run } => drop(started.insert(run.id)),
            EventKind::Cycle { run, .. } if started.contains(run) => cycles.push(&runs[run]),
            _ => {}
        }
    }
    cycles.split_off(cycles.len().saturating_sub(CYCLES))
}

fn visible(runs: &Runs, chain: &Chain, [from, to, now]: [Duration; 3]) -> Vec<Value> {
    let links: HashSet<_> = chain.links.iter().collect();
    let (mut rows, mut shown) = (Rows::default(), Vec::new());
    for (id, run) in runs {
        let mut row = None;
        for (index, span) in run.spans.iter().enumerate() {
            let (start, end) = (span.start.time, span.end.map_or(now, |end| end.time));
            // A sliver that no screen could show would only cost a row.
            if end.min(to).saturating_sub(start.max(from)) <= (to - from) / 2000 {
                continue;
            }
            shown.push(json!({
                "flow": run.info.flow,
                "task": run.info.task,
                "step": span.step,
                "row": *row.get_or_insert_with(|| rows.place(run)),
                "start": start.as_secs_f64(),
                "end": end.as_secs_f64(),
                "open": span.end.is_none(),
                "timed_out": span.timed_out,
                "link": links.contains(&(*id, index)),
                "marked": chain.marked.contains(&(*id, index)),
            }));
        }
    }
    shown
}
