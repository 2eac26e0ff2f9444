//! All the simulated devices of a cell behind one lock, with the world around them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use uniflow_value::{Value, suggest};

use super::fault::Faults;
use crate::modbus::Framing;
use crate::{DeviceId, LinkFault, Protocol, Simulation, Simulator, WiredSimulator, Wiring};

/// A simulator for every device of a cell. Serve it with [`Rig::serve`], or give it to
/// [`VirtualLinks`](crate::VirtualLinks); either then keeps its time. Clones share the devices.
#[derive(Clone)]
pub struct Rig(Arc<Mutex<State>>);

type World = Box<dyn FnMut(Duration, &mut Devices) + Send>;

pub(crate) struct State {
    pub(super) devices: Devices,
    world: Option<World>,
    pub(crate) tick: Duration,
    /// Counts the changes of what is unplugged.
    pub(crate) revision: u64,
    pub(super) buses: Vec<BusState>,
    /// Each device's bus and faults.
    pub(super) links: Vec<(usize, Faults)>,
}

pub(super) struct BusState {
    name: String,
    framing: Option<Framing>,
    protocol: Protocol,
    /// How long a request for an unplugged device holds up the others' replies.
    pub(super) gateway_timeout: Duration,
    pub(super) faults: Faults,
}

/// The simulated devices, as the world sees them.
pub struct Devices {
    names: Vec<String>,
    simulations: Vec<Simulation>,
    /// Their ids follow those of `simulations`.
    wired: Vec<Box<dyn WiredSimulator>>,
    now: Duration,
    /// The rig's time when its present runner, whose clock starts at zero, took it over.
    epoch: Duration,
}

impl Devices {
    /// The device called `name`.
    pub fn id(&self, name: &str) -> Option<DeviceId> {
        self.names.iter().position(|known| known == name)
    }

    /// The rig's time.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// What [`get`](Self::get) and [`set`](Self::set) know of a device.
    pub fn names(&self, device: DeviceId) -> Vec<String> {
        self.model(device).names()
    }

    /// A device's ground truth.
    pub fn get(&self, device: DeviceId, name: &str) -> Option<Value> {
        self.model(device).get(name)
    }

    /// Brings a device's ground truth up to [`now`](Self::now), from as much as a tick before.
    pub fn catch_up(&mut self, device: DeviceId) {
        self.at(device, self.now - self.epoch);
    }

    /// Sets a device's input, or injects a fault of the device itself.
    pub fn set(&mut self, device: DeviceId, name: &str, value: Value) -> Result<(), String> {
        let now = self.now - self.epoch;
        match device.checked_sub(self.simulations.len()) {
            Some(wired) => self.wired[wired].set(name, value),
            None => self.at(device, now).model_mut().set(name, value),
        }
    }

    fn model(&self, device: DeviceId) -> &dyn Simulator {
        match device.checked_sub(self.simulations.len()) {
            Some(wired) => self.wired[wired].as_ref(),
            None => self.simulations[device].model(),
        }
    }

    /// One device, brought up to the runner's time `now`.
    pub(super) fn at(&mut self, device: DeviceId, now: Duration) -> &mut Simulation {
        self.now = self.now.max(self.epoch + now);
        let simulation = &mut self.simulations[device];
        simulation.model_mut().advance(self.now);
        simulation
    }

    pub(super) fn simulation(&mut self, device: DeviceId) -> &mut Simulation {
        &mut self.simulations[device]
    }
}

impl State {
    /// Brings every device up to `now`, and lets the world act.
    pub(crate) fn tick(&mut self, now: Duration) {
        for device in 0..self.links.len() {
            self.devices.at(device, now);
        }
        let mut wired = std::mem::take(&mut self.devices.wired);
        for device in &mut wired {
            device.advance(self.devices.now);
            device.react(&mut self.devices);
        }
        self.devices.wired = wired;
        if let Some(world) = &mut self.world {
            world(self.devices.now, &mut self.devices);
        }
    }

    fn unknown(&self, name: &str) -> String {
        let buses = self.buses.iter().map(|bus| bus.name.as_str());
        let hint = suggest(
            name,
            self.devices.names.iter().map(String::as_str).chain(buses),
        );
        format!("no simulated device or bus is called {name:?}; {hint}")
    }

    /// The bus that `name` is or is on, and the device if it is one.
    fn find(&self, name: &str) -> Result<(usize, Option<DeviceId>), String> {
        let device = self.devices.id(name);
        if device.is_some_and(|id| id >= self.links.len()) {
            return Err(format!("`{name}` has no link; name its I/O device"));
        }
        let device = device.map(|id| (self.links[id].0, Some(id)));
        let bus = self.buses.iter().position(|bus| bus.name == name);
        let found = device.or(bus.map(|bus| (bus, None)));
        found.ok_or_else(|| self.unknown(name))
    }

    fn faults(&mut self, bus: usize, device: Option<DeviceId>) -> &mut Faults {
        match device {
            Some(device) => &mut self.links[device].1,
            None => &mut self.buses[bus].faults,
        }
    }
}

impl Rig {
    /// Every device of `wiring`, just powered up.
    pub fn new(wiring: &Wiring) -> Rig {
        let devices = wiring.devices.iter();
        let bus = |spec: &crate::BusSpec| BusState {
            name: spec.name.clone(),
            framing: spec.config.medium().framing,
            protocol: spec.config.medium().protocol,
            gateway_timeout: Duration::ZERO,
            faults: Faults::default(),
        };
        Rig(Arc::new(Mutex::new(State {
            devices: Devices {
                names: devices.clone().map(|spec| spec.name.clone()).collect(),
                simulations: devices
                    .clone()
                    .map(|spec| spec.device.new_simulator())
                    .collect(),
                wired: Vec::new(),
                now: Duration::ZERO,
                epoch: Duration::ZERO,
            },
            world: None,
            tick: Duration::from_millis(5),
            revision: 0,
            buses: wiring.buses.iter().map(bus).collect(),
            links: devices.map(|spec| (spec.bus, Faults::default())).collect(),
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Adds a device that is on no bus. [`Devices`] then knows it by `name`, like any other.
    pub fn attach(&self, name: &str, device: Box<dyn WiredSimulator>) {
        let devices = &mut self.lock().devices;
        devices.names.push(name.into());
        devices.wired.push(device);
    }

    /// Has `world` called every 5 ms, and after each Modbus write and all serial input.
    /// It runs under the rig's lock, so it must not call the rig.
    pub fn set_world(&self, world: impl FnMut(Duration, &mut Devices) + Send + 'static) {
        self.lock().world = Some(Box::new(world));
    }

    /// A new runner's clock starts at zero, and the rig's goes on.
    pub(crate) fn take_over(&self) {
        let devices = &mut self.lock().devices;
        devices.epoch = devices.now;
    }

    /// Lets `time` pass with no controller, between one [`VirtualLinks`](crate::VirtualLinks) and the next.
    pub fn run_alone(&self, time: Duration) {
        self.take_over();
        let (mut state, mut now) = (self.lock(), Duration::ZERO);
        while now < time {
            now = time.min(now + state.tick);
            state.tick(now);
        }
    }

    /// Looks at or changes several devices at one instant.
    pub fn with<T>(&self, work: impl FnOnce(&mut Devices) -> T) -> T {
        work(&mut self.lock().devices)
    }

    /// [`Devices::get`], by the device's name.
    pub fn get(&self, device: &str, name: &str) -> Option<Value> {
        self.with(|devices| devices.get(devices.id(device)?, name))
    }

    /// [`Devices::set`], by the device's name.
    pub fn set(&self, device: &str, name: &str, value: Value) -> Result<(), String> {
        let mut state = self.lock();
        let id = state
            .devices
            .id(device)
            .ok_or_else(|| state.unknown(device))?;
        state.devices.set(id, name, value)
    }

    /// Lets `fault` strike the next `times` replies of a device, or of any device on a bus, after
    /// the faults that are already waiting. [`u32::MAX`] is until [cleared](Self::clear_faults).
    pub fn inject(&self, target: &str, fault: LinkFault, times: u32) -> Result<(), String> {
        let mut state = self.lock();
        let (bus, device) = state.find(target)?;
        match (fault, state.buses[bus].framing) {
            (LinkFault::Long | LinkFault::Foreign | LinkFault::Exception(_), None) => {
                return Err(format!(
                    "`{target}` does not speak Modbus, so {fault:?} cannot strike it"
                ));
            }
            (LinkFault::Echo | LinkFault::Corrupt, _)
                if matches!(state.buses[bus].protocol, Protocol::Client(_)) =>
            {
                return Err(format!(
                    "the bytes of `{target}` are its client library's, so {fault:?} cannot strike it"
                ));
            }
            (LinkFault::Echo, Some(Framing::Tcp)) => {
                return Err(format!("`{target}` uses Modbus TCP, which has no echo"));
            }
            (LinkFault::Echo, _) => state.faults(bus, device).echo = true,
            (LinkFault::Unplugged, _) => state.faults(bus, device).unplugged = true,
            _ if times == 0 => {}
            _ => state.faults(bus, device).queue.push_back((fault, times)),
        }
        state.revision += 1;
        Ok(())
    }

    /// Makes a bus behave as a gateway that waits this long for a device that is unplugged.
    pub fn set_gateway_timeout(&self, bus: &str, time: Duration) -> Result<(), String> {
        let mut state = self.lock();
        let (bus, _) = state.find(bus)?;
        state.buses[bus].gateway_timeout = time;
        Ok(())
    }

    /// Ends what was injected into this device or bus.
    pub fn clear_faults(&self, target: &str) -> Result<(), String> {
        let mut state = self.lock();
        let (bus, device) = state.find(target)?;
        *state.faults(bus, device) = Faults::default();
        Ok(())
    }
}
