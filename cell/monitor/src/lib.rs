//! Shows what a uniflow cell does and where its time goes: Prometheus metrics, a live page, and a
//! recorder of the last events.
//!
//! ```
//! use uniflow_control::{Cell, Options, Registry};
//! use uniflow_file::Source;
//! use uniflow_monitor::{Listening, Monitor};
//!
//! let mut registry = Registry::default();
//! uniflow_monitor::register(&mut registry);
//! let file = "sequences: { oven: { tasks: { bake: { steps: [{ delay: 20min }] } } } }";
//! let plan = registry.check(&Source::new("oven.yaml", file))?;
//!
//! let (monitor, mut options) = (Monitor::new(&plan), Options::default());
//! monitor.attach(&mut options);
//! let listening = Listening::bind("127.0.0.1:0")?;
//! let cell = Cell::start(plan, options)?;
//! let server = monitor.serve(listening, cell.handle())?;
//! println!("http://{}/", server.address());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod http;
mod metrics;
mod recorder;
mod settings;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use uniflow_control::{CellHandle, Event, Options, Plan, Registry};

pub use self::chain::{Chain, Chains, Cycle, Link};
pub use self::http::{Listening, Server};
pub use self::metrics::LinkTotals;
use self::metrics::Metrics;
use self::recorder::Recorder;
pub use self::recorder::Saver;
use self::settings::Settings;

/// Where the metrics and the page are served unless the user says otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:9464";

/// Lets cell files have a `monitor` section.
pub fn register(registry: &mut Registry) {
    registry.section::<Settings>();
}

/// The metrics and the recent past of one cell. Clones share them.
#[derive(Clone)]
pub struct Monitor {
    plan: Arc<Plan>,
    settings: Arc<Settings>,
    metrics: Arc<Metrics>,
    recorder: Arc<Recorder>,
    /// The cell's state folder, if it was given one.
    state: Arc<OnceLock<PathBuf>>,
    simulated: bool,
}

impl Monitor {
    /// A monitor for one cell that is about to be built from `plan`.
    pub fn new(plan: &Arc<Plan>) -> Self {
        let settings: Settings = plan.section().cloned().unwrap_or_default();
        Monitor {
            metrics: Arc::new(Metrics::new(plan)),
            recorder: Arc::new(Recorder::new(settings.events)),
            settings: Arc::new(settings),
            plan: plan.clone(),
            state: Arc::default(),
            simulated: false,
        }
    }

    /// Says whether the cell is simulated. Its traces are then kept apart from the real cell's.
    pub fn simulated(self, simulated: bool) -> Self {
        Monitor { simulated, ..self }
    }

    /// Makes the cell that is built with `options` report here. It replaces their link observer.
    /// Traces are saved under their `state` folder, so set that first.
    pub fn attach(&self, options: &mut Options) {
        if let Some(folder) = &options.state {
            self.state.get_or_init(|| folder.clone());
        }
        let mut cell = self.metrics.of_cell(&self.plan, &self.settings.export);
        let (recorder, mut chains) = (self.recorder.clone(), Chains::new(&self.plan));
        options.listeners.push(Box::new(move |event: &Event| {
            cell.hear(event);
            recorder.record(event);
            if let Some(cycle) = chains.hear(event) {
                recorder.record_cycle(cycle);
            }
        }));
        options.observers.push(self.metrics.of_pump(&self.plan));
        options.link_observer = Some(self.metrics.links.clone());
    }

    /// Serves the page, `/metrics`, `/healthz` and `/trace.json` on a thread of its own.
    pub fn serve(&self, listening: Listening, cell: &CellHandle) -> io::Result<Server> {
        Server::start(listening, self.clone(), cell.clone())
    }

    /// Starts the thread that writes a trace to disk after each alarm.
    pub fn save_traces(&self) -> io::Result<Saver> {
        Saver::start(self.clone())
    }

    /// What has been asked of the device with this index in [`Plan::devices`].
    pub fn link_totals(&self, device: usize) -> LinkTotals {
        self.metrics.links.totals(device)
    }

    /// Every metric, in Prometheus's text format. Those of the queues need `cell`.
    pub fn metrics(&self, cell: Option<&CellHandle>) -> String {
        self.metrics.scrape(cell).collect()
    }

    /// The last events and signal changes, in the JSON trace format that Perfetto opens.
    pub fn trace(&self) -> String {
        recorder::trace(&self.plan, &self.recorder.read_all())
    }
}
