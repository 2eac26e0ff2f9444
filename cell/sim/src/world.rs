//! A cell's simulated devices with the world around them.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use uniflow_control::{Cell, CellHandle, Options, Plan, VirtualCell};
use uniflow_drivers::{Devices, Rig, Served};
use uniflow_value::Value;

use crate::model::Model;
use crate::names::index_of;
use crate::state::State;
use crate::{Census, Part, Quantity, Violation};

/// A simulator for every device of a cell, and what its `simulation:` section declares.
/// Clones share them.
#[derive(Clone)]
pub struct World {
    plan: Arc<Plan>,
    rig: Rig,
    /// Locked after the rig, whose tick takes it.
    state: Arc<Mutex<State>>,
}

impl World {
    /// The world of `plan` as it starts. With no `simulation:` section there are only the devices.
    pub fn new(plan: &Arc<Plan>) -> World {
        let (rig, model) = (plan.rig(), Model::of(plan));
        let state = rig.with(|devices| State::new(model.clone(), devices));
        let state = Arc::new(Mutex::new(state));
        let ticked = state.clone();
        rig.set_world(move |now, devices| ticked.lock().tick(&model, now, devices));
        let plan = plan.clone();
        World { plan, rig, state }
    }

    /// The simulated devices.
    pub fn rig(&self) -> &Rig {
        &self.rig
    }

    /// Serves every device on loopback sockets and ptys, for [`Options::simulators`].
    pub fn serve(&self) -> io::Result<Served> {
        self.rig.serve(&self.plan.wiring, |_| true)
    }

    /// From now on a violation aborts this cell, with an alarm from the source `simulation`.
    /// One that has happened already does so at once.
    pub fn watch(&self, cell: &CellHandle) {
        let mut state = self.state.lock();
        let earlier = state.violations.first().filter(|_| state.cell.is_none());
        if let Some(Violation { code, message, .. }) = earlier {
            let _ = cell.abort("simulation", uniflow_value::Fault::new(*code, message));
        }
        state.listen(cell);
        state.cell = Some(cell.clone());
    }

    /// Starts a watched cell on the wire, with every device simulated.
    pub fn start(&self, mut options: Options) -> io::Result<Cell> {
        options.simulators = Some(self.serve()?);
        let cell = Cell::start(self.plan.clone(), options)?;
        self.watch(cell.handle());
        Ok(cell)
    }

    /// Starts a watched cell in virtual time, and runs it until its devices have answered.
    pub fn start_virtual(&self, options: Options) -> VirtualCell {
        let mut cell = VirtualCell::new(self.plan.clone(), self.rig.clone(), options);
        self.watch(cell.handle());
        cell.ready();
        cell
    }

    /// Where every part is, and what has gone wrong.
    pub fn census(&self) -> Census {
        let state = self.state.lock();
        Census {
            violations: state.violations.clone(),
            ..state.parts.census()
        }
    }

    /// The parts that have left their supply or tray, and have not come to a sink or a tray.
    pub fn parts_under_way(&self) -> Vec<Part> {
        self.state.lock().parts.under_way()
    }

    /// Whether the parts that the world began with have all been taken, and it has no supply of more.
    pub fn has_run_out(&self) -> bool {
        self.state.lock().parts.has_run_out()
    }

    /// The world's variables, its counts, and every part's place and properties, to compare two worlds by.
    pub fn contents(&self) -> Vec<Value> {
        let state = self.state.lock();
        let parts = &state.parts;
        let counts = [
            parts.delivered(false),
            parts.delivered(true),
            parts.totals.dropped,
        ];
        let counts = counts.map(|count| Value::Int(count as i64));
        let variables = state.variables.iter().cloned();
        variables.chain(counts).chain(parts.described()).collect()
    }

    /// The violation that came after `earlier` others, if there has been one.
    pub fn violation(&self, earlier: usize) -> Option<Violation> {
        self.state.lock().violations.get(earlier).cloned()
    }

    fn with<T>(&self, work: impl FnOnce(&mut State, &mut Devices) -> T) -> T {
        self.rig
            .with(|devices| work(&mut self.state.lock(), devices))
    }

    /// The true value, whatever a stuck sensor says.
    pub fn read(&self, quantity: &Quantity) -> Option<Value> {
        self.with(|state, devices| state.read(devices, quantity))
    }

    /// Changes the true value. An input that follows an expression keeps it until that changes.
    pub fn write(&self, quantity: &Quantity, value: Value) -> Result<(), String> {
        self.with(|state, devices| state.write(devices, quantity, value))
    }

    /// The devices' values that the world or a test has changed since the last call. This tells an
    /// output that was changed behind the controller's back from one that the controller wrote.
    pub fn take_overwritten(&self) -> Vec<Quantity> {
        std::mem::take(&mut self.state.lock().overwritten)
    }

    /// Makes a sensor report `value` whatever is true, or with `None` repairs it.
    pub fn stick(&self, sensor: &Quantity, value: Option<Value>) -> Result<(), String> {
        if sensor.device().is_none() {
            return Err("only a device's input can stick".into());
        }
        self.with(|state, devices| {
            let truth = state.read(devices, sensor).ok_or("it has no value")?;
            state.hidden.remove(sensor);
            state.write(devices, sensor, value.clone().unwrap_or(truth.clone()))?;
            state.hidden.extend(value.map(|_| (sensor.clone(), truth)));
            Ok(())
        })
    }

    /// Has the world take `value` in place of a simulator's, for a device that is real.
    pub fn mirror(&self, quantity: &Quantity, value: Value) {
        self.state.lock().hidden.insert(quantity.clone(), value);
    }

    /// Whether the cell asks a question that the simulated operator does not answer.
    pub fn needs_a_person(&self) -> bool {
        let state = self.state.lock();
        (state.heard.as_ref()).is_some_and(|(_, operator)| operator.is_at_a_loss)
    }

    /// Whether a carrier holds a part clear of every station.
    pub fn is_carrying(&self, carrier: &str) -> bool {
        let state = self.state.lock();
        let carrier = state.model.carriers.get_index_of(carrier);
        carrier.is_some_and(|carrier| state.parts.is_aloft(carrier))
    }

    /// Lets the part fall that a carrier holds clear of every station.
    pub fn drop_part(&self, carrier: &str) -> Result<(), String> {
        let mut state = self.state.lock();
        match state.model.carriers.get_index_of(carrier) {
            Some(index) if state.parts.is_aloft(index) => state.parts.let_go(index),
            _ => return Err(format!("`{carrier}` is carrying no part")),
        }
        Ok(())
    }

    /// Puts new parts in a station's empty pockets, as an operator would.
    pub fn fill(&self, station: &str) -> Result<(), String> {
        self.at_station(station, |state, index| state.parts.fill(index))
    }

    /// Takes a station's parts out as an operator would. Those of a sink count as they would
    /// have, and any others as scrapped.
    pub fn empty(&self, station: &str) -> Result<(), String> {
        self.at_station(station, |state, index| {
            let station = &state.model.stations[index];
            let scrap = station.scrap || station.remove.is_none();
            state.parts.empty(index, scrap);
        })
    }

    fn at_station(&self, name: &str, work: impl FnOnce(&mut State, usize)) -> Result<(), String> {
        let mut state = self.state.lock();
        let index = index_of(&state.model.stations, "station", name);
        work(&mut state, index.map_err(|unknown| unknown.message)?);
        Ok(())
    }
}
