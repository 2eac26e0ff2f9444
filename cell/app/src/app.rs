//! Opens a cell, on its own links or on simulators.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use uniflow_control::{Cell, CellHandle, Options, Plan, Shutdown};
use uniflow_monitor::{Listening, Monitor, Saver, Server};
use uniflow_sim::World;
use uniflow_value::Refusal;

use crate::batch::{Batch, Counter};

/// How a cell is opened.
#[derive(Default)]
pub struct Settings {
    /// Simulates every device, on loopback sockets and ptys, and opens no link that the file names.
    pub sim: bool,
    /// Where to serve the live page and the metrics.
    pub http: Option<SocketAddr>,
    /// Services, listeners and the clock. The monitor's listeners and the simulators are added.
    pub options: Options,
}

/// A running cell with its monitor. Dropping it shuts it down.
pub struct App {
    // The cell is dropped first, so that the monitor sees it to its end.
    cell: Cell,
    server: Option<Server>,
    _saver: Saver,
    monitor: Monitor,
    counter: Counter,
    world: Option<World>,
}

impl App {
    /// Opens the links and starts the pump. Nothing moves until it is commanded.
    /// If the HTTP address cannot be had, no link is opened.
    pub fn open(plan: Arc<Plan>, settings: Settings) -> io::Result<App> {
        let Settings {
            sim,
            http,
            mut options,
        } = settings;
        let listening = http
            .map(|address| Listening::bind(&address.to_string()))
            .transpose()?;
        let (monitor, counter) = (Monitor::new(&plan).simulated(sim), Counter::default());
        monitor.attach(&mut options);
        options.listeners.push(counter.listener());
        let saver = monitor.save_traces()?;
        let world = sim.then(|| World::new(&plan));
        let cell = match &world {
            Some(world) => world.start(options)?,
            None => Cell::start(plan, options)?,
        };
        let server = listening
            .map(|listening| monitor.serve(listening, cell.handle()))
            .transpose()?;
        Ok(App {
            cell,
            server,
            _saver: saver,
            monitor,
            counter,
            world,
        })
    }

    /// Commands and watches the cell.
    pub fn handle(&self) -> &CellHandle {
        self.cell.handle()
    }

    /// Its metrics and its recent past.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// The simulated world, unless the devices are real.
    pub fn world(&self) -> Option<&World> {
        self.world.as_ref()
    }

    /// Where the live page and the metrics are served.
    pub fn http(&self) -> Option<SocketAddr> {
        self.server.as_ref().map(Server::address)
    }

    /// A batch of this many cycles, or with `None` of as many as come before a `complete` command.
    /// Nothing moves until it is [run](Batch::run).
    pub fn batch(&self, cycles: Option<u64>) -> Result<Batch, Refusal> {
        Batch::new(self.handle().clone(), self.counter.clone(), cycles)
    }

    /// Stops every device and sets the safe states. Returns what could not be done.
    pub fn shutdown(self) -> Shutdown {
        self.cell.shutdown()
    }
}
