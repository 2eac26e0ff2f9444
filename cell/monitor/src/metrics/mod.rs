//! The Prometheus metrics.
//!
//! The pump and the links own handles to their series and only ever touch atomics. A new series
//! reaches the scrapes through a channel, so a scrape holds no lock that the pump could want.

mod cell;
mod exposition;
mod family;
mod flows;
mod histogram;
mod links;
mod pump;
mod stopwatch;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{Gauge, IntCounter, IntGauge};
use uniflow::Observer;
use uniflow_control::{CellHandle, Plan};

use self::cell::CellMetrics;
use self::exposition::{Exposition, Published};
pub(crate) use self::family::MOST_SERIES;
use self::family::Publisher;
use self::flows::FlowMetrics;
use self::histogram::{Bounds, Histogram};
use self::links::LinkMetrics;
pub use self::links::LinkTotals;
use self::pump::PumpMetrics;

/// Bucket bounds, in seconds, for what a machine does: steps, tasks and cycles.
const MACHINE_TIMES: Bounds = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0,
    5.0, 7.5, 10.0, 15.0, 30.0, 60.0, 180.0, 600.0,
];

/// Bucket bounds, in seconds, for what a computer does: rounds, wakes and round trips.
const COMPUTER_TIMES: Bounds = [
    2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 1.5e-4, 2e-4, 3e-4, 5e-4, 7.5e-4, 0.001, 0.002, 0.003,
    0.005, 0.0075, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0,
];

/// Every series of one cell.
pub(crate) struct Metrics {
    pub links: Arc<LinkMetrics>,
    /// Traces that were saved, and that could not be.
    pub traces: [IntCounter; 2],
    publisher: Publisher,
    scraping: Mutex<Scraping>,
}

/// What only scrapes touch.
struct Scraping {
    arrivals: Receiver<Published>,
    exposition: Exposition,
    process: Option<Box<dyn Collector>>,
    up: IntGauge,
    busy: Gauge,
    depth: IntGauge,
    /// Requests, posts and events that did not fit.
    overflows: [IntCounter; 3],
}

impl Metrics {
    pub(crate) fn new(plan: &Plan) -> Self {
        let (sender, arrivals) = mpsc::channel();
        let new = Publisher::new(sender);
        let info = |name, help, label, value| {
            new.family::<IntGauge, 1>(name, help, [label])
                .with([value])
                .set(1);
        };
        let version = env!("CARGO_PKG_VERSION");
        info("build_info", "The version of uniflow.", "version", version);
        info("cell_info", "The cell's name.", "name", &plan.name);

        let help = "What did not fit a queue: requests and posts are refused, events dropped.";
        let mut overflows = new.family("queue_overflows_total", help, ["queue"]);
        let help = "Traces written after an alarm.";
        let mut traces = new.family("traces_total", help, ["outcome"]);
        Metrics {
            links: Arc::new(LinkMetrics::new(&new, &plan.wiring)),
            traces: ["saved", "failed"].map(|outcome| traces.with([outcome])),
            scraping: Mutex::new(Scraping {
                arrivals,
                exposition: Exposition::default(),
                process: process(),
                up: new.single("pump_up", "Whether the pump is running and not stalled."),
                busy: new.single(
                    "pump_busy_seconds",
                    "How long the pump has been in its present round.",
                ),
                depth: new.single("queue_depth", "Requests and posts that wait for the pump."),
                overflows: ["requests", "posts", "events"].map(|queue| overflows.with([queue])),
            }),
            publisher: new,
        }
    }

    /// What turns the cell's events into metrics.
    pub(crate) fn of_cell(&self, plan: &Plan, export: &[usize]) -> CellMetrics {
        CellMetrics::new(&self.publisher, plan, export)
    }

    /// What turns the pump's events into metrics.
    pub(crate) fn of_pump(&self, plan: &Plan) -> Box<dyn Observer + Send> {
        let mut pump = PumpMetrics::new(&self.publisher);
        let mut flows = FlowMetrics::new(&self.publisher, plan);
        Box::new(move |event: &uniflow::Event| {
            pump.observe(event);
            flows.observe(event);
        })
    }

    /// The text of a scrape, in pieces. They hold no lock, so a slow reader holds up no other.
    pub(crate) fn scrape(&self, cell: Option<&CellHandle>) -> impl Iterator<Item = String> + use<> {
        let scraping = &mut *self.scraping.lock();
        for series in scraping.arrivals.try_iter() {
            scraping.exposition.add(series);
        }
        if let Some(cell) = cell {
            scraping.read(cell);
        }
        let process = scraping
            .process
            .as_ref()
            .map(|process| exposition::encode(&process.collect()));
        scraping.exposition.pieces().chain(process)
    }
}

impl Scraping {
    fn read(&self, cell: &CellHandle) {
        self.up.set(cell.health().is_ok().into());
        self.busy
            .set(cell.busy_for().unwrap_or_default().as_secs_f64());
        let queues = cell.queues();
        self.depth.set(queues.depth as i64);
        let totals = [
            queues.refused_requests,
            queues.refused_posts,
            queues.dropped_events,
        ];
        for (counter, total) in self.overflows.iter().zip(totals) {
            counter.inc_by(total.saturating_sub(counter.get()));
        }
    }
}

/// What the system tells of this process.
fn process() -> Option<Box<dyn Collector>> {
    #[cfg(target_os = "linux")]
    return Some(Box::new(
        prometheus::process_collector::ProcessCollector::new(std::process::id() as _, "uniflow"),
    ));
    #[cfg(not(target_os = "linux"))]
    None
}
