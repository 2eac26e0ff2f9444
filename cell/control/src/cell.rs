//! A cell on real links and the real clock.

use std::any::Any;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::production::Keeper;
use uniflow::{ClockKind, Config, Observer, Pump};
use uniflow_drivers::{DeviceSpec, LinkObserver, Links, Port, Served};
use uniflow_store::{Storage, Store};

use crate::runtime::Machine;
use crate::watchdog::watchdog;
use crate::{CellHandle, Event, Plan, Realtime};

/// How long a shutdown waits for cleanups and for devices to confirm that they are safe.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);

/// Hears every [`Event`] on the pump thread, and so misses none. It must not block.
pub type Listener = Box<dyn FnMut(&Event) + Send>;

/// How a cell is run.
#[derive(Default)]
pub struct Options {
    /// Hear the cell's events.
    pub listeners: Vec<Listener>,
    /// Hear the pump's own events, such as rounds and jobs. The flow `cell` is the supervisor's.
    pub observers: Vec<Box<dyn Observer + Send>>,
    /// Hears every transaction on a link.
    pub link_observer: Option<Arc<dyn LinkObserver>>,
    /// What Rust flows can ask for with [`CellContext::service`](crate::CellContext::service).
    pub services: Vec<Arc<dyn Any + Send + Sync>>,
    /// Simulators that stand in for some devices, or all. [`Cell`] keeps them running.
    pub simulators: Option<Served>,
    /// The folder of the store. A real cell whose file has something to store uses
    /// [`Plan::default_state_folder`] by default, and a simulated one then stores nothing.
    /// A cell with any simulated device has a store of its own in the folder.
    pub state: Option<PathBuf>,
    /// A store to use in place of that: the only one that a [`VirtualCell`](crate::VirtualCell) takes.
    pub storage: Option<Box<dyn Storage>>,
    /// Steps follow [`CellHandle::set_time`]. Refused while any device is real.
    pub external_clock: bool,
    /// Starts as after [`CellHandle::set_enabled`] with false.
    pub disabled: bool,
    /// How long the pump spins before it sleeps, for quicker reactions at the cost of a core.
    pub spin: Duration,
    /// Priority, CPU and locked memory.
    pub realtime: Realtime,
}

/// A running cell: its pump thread, its links and its watchdog.
///
/// Dropping it shuts it down as [`shutdown`](Self::shutdown) does.
pub struct Cell {
    handle: CellHandle,
    port: Arc<dyn Port>,
    /// Disconnects when the pump thread ends.
    pump_ended: flume::Receiver<()>,
    helpers: Vec<JoinHandle<()>>,
    // Dropped in this order, so that the last safe states reach the simulators.
    _links: Links,
    _simulators: Option<Served>,
}

impl Cell {
    /// Opens the links and starts the pump. Nothing moves until it is commanded.
    /// It does not wait for the devices to answer: [`CellHandle::ready`] does.
    pub fn start(plan: Arc<Plan>, mut options: Options) -> io::Result<Cell> {
        let simulators = options.simulators.take();
        let wiring = simulators.as_ref().map_or(&plan.wiring, Served::wiring);
        // A simulated device is never where the file says that the real one is.
        let is_real = |(device, written): &(&DeviceSpec, &DeviceSpec)| {
            wiring.buses[device.bus].config == plan.wiring.buses[written.bus].config
        };
        let mut real = wiring
            .devices
            .iter()
            .zip(&plan.wiring.devices)
            .filter(is_real);
        if let Some((device, _)) = real.next().filter(|_| options.external_clock) {
            let message = format!(
                "simulated time cannot be used while a device is real, and `{}` is",
                device.name
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }

        let realtime = options.realtime;
        realtime.prepare()?;

        let waker = Arc::new(OnceLock::<uniflow::Handle>::new());
        let wake = {
            let waker = waker.clone();
            move || waker.get().into_iter().for_each(uniflow::Handle::wake)
        };
        let (mut memory, mut helpers) = (Default::default(), Vec::new());
        if let Some(mut storage) = open_store(&plan, &mut options, simulators.is_some())? {
            let stored = storage.values().map_err(io::Error::other)?;
            let (keeper, thread) = Keeper::spawn(storage, wake.clone())?;
            memory = (keeper, stored);
            helpers.push(thread);
        }
        let observer = options.link_observer.take();
        let links = realtime
            .above()
            .spawning(|| Links::open(wiring, wake, observer))?;
        let port = links.port();
        let clock = if options.external_clock {
            ClockKind::External
        } else {
            ClockKind::Real
        };
        let config = Config {
            clock,
            spin: options.spin,
            stop_timeout: Duration::from_secs(1),
            ..Config::default()
        };

        let ((built, handles), (alive, pump_ended)) = (flume::bounded(1), flume::bounded::<()>(0));
        let pump_port = port.clone();
        let executor = realtime.executor(config.job_threads)?;
        let run = move || {
            let _alive = alive;
            let mut pump = Pump::with(config);
            if let Some(executor) = executor {
                pump.set_executor(executor);
            }
            waker.get_or_init(|| pump.handle());
            let mut machine = Machine::new(pump, plan, pump_port, options, memory);
            // The log subscribes before the first round, and so misses nothing.
            let _ = built.send((
                machine.handle.clone(),
                crate::log::subscribe(&machine.handle),
            ));
            machine.pump.run();
        };
        let pump = realtime.spawning(|| thread::Builder::new().name("pump".into()).spawn(run))?;
        let (handle, events) = handles
            .recv()
            .map_err(|_| io::Error::other("a flow panicked while the cell was being built"))?;
        helpers.push(pump);
        let mut cell = Cell {
            handle,
            port,
            pump_ended,
            helpers,
            _links: links,
            _simulators: simulators,
        };

        let (handle, port, pump_ended) = (
            cell.handle.clone(),
            cell.port.clone(),
            cell.pump_ended.clone(),
        );
        cell.helpers.push(realtime.above().spawning(|| {
            thread::Builder::new()
                .name("watchdog".into())
                .spawn(move || watchdog(&handle, &*port, &pump_ended))
        })?);
        cell.helpers.push(
            thread::Builder::new()
                .name("log".into())
                .spawn(move || crate::log::write(&events))?,
        );
        Ok(cell)
    }

    /// Commands and watches the cell.
    pub fn handle(&self) -> &CellHandle {
        &self.handle
    }

    /// Stops every device, sets the safe states and runs the cleanups, which may not move anything,
    /// in bounded time. Returns the devices that did not confirm it.
    pub fn shutdown(mut self) -> Vec<String> {
        self.close();
        let devices = &self.handle.plan.wiring.devices;
        self.port
            .unconfirmed()
            .into_iter()
            .map(|device| devices[device].name.clone())
            .collect()
    }

    fn close(&mut self) {
        if self.helpers.is_empty() {
            return;
        }
        let has_ended = |deadline| {
            self.pump_ended.recv_deadline(deadline) == Err(flume::RecvTimeoutError::Disconnected)
        };
        let _ = self.handle.overtake(|urgent| urgent.shut_down = true);
        if !has_ended(Instant::now() + SHUTDOWN_TIMEOUT) {
            self.port.trip();
            self.handle.pump.stop();
            if !has_ended(Instant::now() + Duration::from_secs(2)) {
                // A pump that is stuck in a step cannot be waited for.
                return self.helpers.clear();
            }
        }
        self.helpers
            .drain(..)
            .for_each(|thread| drop(thread.join()));
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.close();
    }
}

fn open_store(
    plan: &Plan,
    options: &mut Options,
    simulated: bool,
) -> io::Result<Option<Box<dyn Storage>>> {
    let folder = match (options.storage.take(), options.state.take()) {
        (Some(storage), _) => return Ok(Some(storage)),
        (None, Some(folder)) => folder,
        (None, None) if simulated || !plan.production.needs_store => return Ok(None),
        (None, None) => plan.default_state_folder().ok_or_else(|| {
            io::Error::other(
                "there is no home folder to keep the cell's state in; name a state folder",
            )
        })?,
    };
    let store = Store::open(&folder, simulated).map_err(io::Error::other)?;
    match store.is_new() {
        true => tracing::warn!(
            "nothing is stored for this cell yet, so it starts from its file; its state goes to {}",
            store.path().display()
        ),
        false => tracing::info!("the cell's state is in {}", store.path().display()),
    }
    Ok(Some(Box::new(store)))
}
