//! Where every part is, and how parts pass between stations and carriers.
//!
//! A part that is gripped in its pocket is in both the pocket and the carrier, as it is for a sensor.

mod transport;

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use uniflow_value::{Args, Fault, Value};

use self::transport::{Nests, Queue};
use crate::ledger::Ledger;
use crate::model::{Model, Station};
use crate::names::Holder;
use crate::{Census, Part};

type Id = u64;

pub(crate) struct Parts {
    model: Arc<Model>,
    pockets: Vec<Option<Id>>,
    hands: Vec<Hand>,
    belts: Vec<Queue>,
    tables: Vec<Nests>,
    /// For each source since when it is empty, and for each sink since when it is full.
    since: Vec<Option<Duration>>,
    properties: HashMap<Id, Vec<Value>>,
    /// Kept once there is a controller whose records the world can see.
    pub ledger: Option<Ledger>,
    /// Counts the parts that have left. Its lists stay empty.
    pub totals: Census,
    /// Violations that the world has yet to record.
    pub faults: Vec<(&'static str, String)>,
}

/// What a carrier is doing.
#[derive(Clone, Copy, Default)]
struct Hand {
    part: Option<Id>,
    /// The station and the pocket that it is at.
    at: Option<(usize, usize)>,
}

impl Parts {
    pub(crate) fn new(model: &Arc<Model>) -> Self {
        let pockets = model.stations.last().map(|(_, last)| last.pockets.end);
        let mut parts = Parts {
            model: model.clone(),
            pockets: vec![None; pockets.unwrap_or(0)],
            hands: vec![Hand::default(); model.carriers.len()],
            belts: vec![Queue::new(); model.belts.len()],
            tables: model.tables.values().map(Nests::new).collect(),
            since: vec![None; model.stations.len()],
            properties: HashMap::default(),
            ledger: None,
            totals: Census::default(),
            faults: Vec::new(),
        };
        let stations = 0..model.stations.len();
        (stations.filter(|station| model.stations[*station].full))
            .for_each(|full| parts.fill(full));
        parts
    }

    /// The parts in a station or a carrier.
    pub(crate) fn held_by(&self, holder: Holder) -> impl Iterator<Item = Id> {
        let places = match holder {
            Holder::Station(station) => &self.pockets[self.model.stations[station].pockets.clone()],
            Holder::Carrier(carrier) => std::slice::from_ref(&self.hands[carrier].part),
        };
        places.iter().flatten().copied()
    }

    /// A property, or with `None` the id. Where there is no part it is false, zero or empty.
    pub(crate) fn property(&self, part: Option<Id>, property: Option<usize>) -> Value {
        match (part, property) {
            (_, None) => Value::Int(part.unwrap_or(0) as i64),
            (Some(part), Some(property)) => self.properties[&part][property].clone(),
            (None, Some(property)) => self.model.properties[property].ty.blank(),
        }
    }

    pub(crate) fn set_property(&mut self, holder: Holder, property: usize, value: Value) {
        let part = self.held_by(holder).next();
        if let Some(properties) = part.and_then(|part| self.properties.get_mut(&part)) {
            properties[property] = value;
        }
    }

    fn is_gripped(&self, part: Id) -> bool {
        self.hands.iter().any(|hand| hand.part == Some(part))
    }

    /// The part that lies loose in a pocket.
    fn loose(&self, pocket: usize) -> Option<Id> {
        self.pockets[pocket].filter(|part| !self.is_gripped(*part))
    }

    fn place_name(&self, station: usize, pocket: usize) -> String {
        let (
            name,
            Station {
                pockets, columns, ..
            },
        ) = (self.model.stations.get_index(station)).expect("a station");
        let nth = pocket - pockets.start;
        match pockets.len() {
            1 => name.clone(),
            _ => format!("{name}[{}, {}]", nth % columns, nth / columns),
        }
    }

    /// Puts new parts in a station's empty pockets.
    pub(crate) fn fill(&mut self, station: usize) {
        for pocket in self.model.stations[station].pockets.clone() {
            if self.pockets[pocket].is_some() || self.lacks_nest(station) {
                continue;
            }
            self.totals.supplied += 1;
            let id = self.totals.supplied;
            let values = self.model.properties.values().map(|property| {
                let value = &property.values[(id - 1) as usize % property.values.len()];
                let value = value.eval(&mut |()| Some(Value::Int(id as i64)));
                value.unwrap_or_else(|Fault { message, .. }| {
                    self.faults.push(("simulation", message));
                    property.ty.blank()
                })
            });
            self.properties.insert(id, values.collect());
            self.pockets[pocket] = Some(id);
        }
    }

    /// Takes a station's loose parts out of the cell, as scrap or as made.
    pub(crate) fn empty(&mut self, station: usize, scrap: bool) {
        for pocket in self.model.stations[station].pockets.clone() {
            if let Some(part) = self.loose(pocket) {
                self.pockets[pocket] = None;
                self.remove(part);
                self.totals.scrapped += u64::from(scrap);
                self.totals.made += u64::from(!scrap);
            }
        }
    }

    /// Moves each station's first loose part on to the next station.
    pub(crate) fn convey(&mut self, stations: &[usize]) {
        for pair in stations.windows(2).rev() {
            let [from, to] = [0, 1].map(|end| self.model.stations[pair[end]].pockets.clone());
            let Some(pocket) = from
                .into_iter()
                .find(|pocket| self.loose(*pocket).is_some())
            else {
                continue;
            };
            let free = to.clone().find(|pocket| self.pockets[*pocket].is_none());
            let (part, to) = (
                self.pockets[pocket].expect("it is loose"),
                free.unwrap_or(to.start),
            );
            if self.enter(part, pair[1], to) {
                self.pockets[pocket] = None;
                self.judge(part, pair[1], to);
            }
        }
    }

    /// Brings a part into a pocket, unless another is there.
    fn enter(&mut self, part: Id, station: usize, pocket: usize) -> bool {
        if self.lacks_nest(station) {
            let place = self.place_name(station, pocket);
            let message = format!("part {part} was brought to `{place}`, where no nest stood");
            self.faults.push(("collision", message));
            return false;
        }
        let there = *self.pockets[pocket].get_or_insert(part);
        if there != part {
            let place = self.place_name(station, pocket);
            let message = format!("part {part} was put on part {there} in `{place}`");
            self.faults.push(("part_on_part", message));
        }
        there == part
    }

    /// Asks whether a station accepts the part that was left in it.
    fn judge(&mut self, part: Id, station: usize, pocket: usize) {
        self.audit(part);
        let Some(accepts) = &self.model.stations[station].accepts else {
            return;
        };
        let mut read = |property: &Option<usize>| Some(self.property(Some(part), *property));
        if accepts.eval(&mut read) != Ok(Value::Bool(true)) {
            let (place, values) = (self.place_name(station, pocket), accepts.explain(&mut read));
            let wanted = accepts.text();
            let message =
                format!("part {part} was left in `{place}`, which needs `{wanted}` ({values})");
            self.faults.push(("wrong_part", message));
        }
    }

    /// The controller has stored a record with these fields.
    pub(crate) fn note_record(&mut self, fields: &Args) {
        let parts = self.properties.iter().map(|(id, part)| (*id, &part[..]));
        let ledger = self.ledger.as_mut();
        let wrong = ledger.and_then(|ledger| ledger.enter(&self.model, fields, parts));
        self.faults.extend(wrong.map(|what| ("wrong_record", what)));
    }

    fn audit(&mut self, part: Id) {
        let (ledger, properties) = (self.ledger.as_mut(), &self.properties[&part]);
        let wrong = ledger.and_then(|ledger| ledger.audit(&self.model, part, properties));
        self.faults.extend(wrong.map(|what| ("wrong_record", what)));
    }

    fn remove(&mut self, part: Id) {
        self.audit(part);
        self.properties.remove(&part);
        self.ledger
            .iter_mut()
            .for_each(|ledger| ledger.forget(part));
    }

    /// Lets sources and sinks do their work.
    pub(crate) fn supply_and_remove(&mut self, now: Duration) {
        for index in 0..self.since.len() {
            let station = &self.model.stations[index];
            let mut pockets = station.pockets.clone();
            let (is_ready, delay) = match (station.supply, station.remove) {
                (Some(delay), _) => (pockets.all(|at| self.pockets[at].is_none()), delay),
                (_, Some(delay)) => (pockets.all(|at| self.loose(at).is_some()), delay),
                _ => continue,
            };
            let is_ready = is_ready && !self.lacks_nest(index);
            self.since[index] = is_ready.then(|| self.since[index].unwrap_or(now));
            if self.since[index]
                .take_if(|since| now >= *since + delay)
                .is_some()
            {
                match station.supply {
                    Some(_) => self.fill(index),
                    None => self.empty(index, station.scrap),
                }
            }
        }
    }

    /// A carrier is now at this station and pocket, or at none. Its part goes with it.
    pub(crate) fn travel(&mut self, carrier: usize, at: Option<(usize, usize)>) {
        let before = std::mem::replace(&mut self.hands[carrier].at, at);
        let Some(part) = self.hands[carrier].part.filter(|_| before != at) else {
            return;
        };
        if let Some((_, pocket)) = before {
            self.pockets[pocket].take_if(|there| *there == part);
        }
        if let Some((station, pocket)) = at {
            self.enter(part, station, pocket);
        }
    }

    /// The part that a carrier holds, or would if it closed.
    pub(crate) fn within_grasp(&self, carrier: usize) -> Option<Id> {
        let Hand { part, at } = self.hands[carrier];
        part.or_else(|| self.loose(at?.1))
    }

    pub(crate) fn grip(&mut self, carrier: usize) {
        self.hands[carrier].part = self.within_grasp(carrier);
    }

    /// A carrier lets go. Its part stays in the pocket that it is in, or else falls.
    pub(crate) fn let_go(&mut self, carrier: usize) {
        let Some(part) = self.hands[carrier].part.take() else {
            return;
        };
        match self.hands[carrier].at {
            Some((station, pocket)) if self.pockets[pocket] == Some(part) => {
                self.judge(part, station, pocket);
            }
            _ => {
                self.remove(part);
                self.totals.dropped += 1;
            }
        }
    }

    /// Whether a carrier has a part that is in no pocket.
    pub(crate) fn is_aloft(&self, carrier: usize) -> bool {
        self.hands[carrier].part.is_some() && self.hands[carrier].at.is_none()
    }

    /// The parts made, or scrapped: those that have left, and those that wait in a sink.
    pub(crate) fn delivered(&self, scrap: bool) -> u64 {
        let sinks = self.model.stations.values();
        let sinks = sinks.filter(|station| station.remove.is_some() && station.scrap == scrap);
        let waiting = sinks.flat_map(|sink| sink.pockets.clone().filter_map(|at| self.loose(at)));
        waiting.count() as u64 + [self.totals.made, self.totals.scrapped][usize::from(scrap)]
    }

    /// The parts that have left their supply or tray, and have not come to a sink or a tray.
    pub(crate) fn under_way(&self) -> Vec<Part> {
        let is_store = |station: &Station| station.supply.is_some() || station.pockets.len() > 1;
        let stores = (self.model.stations.values()).filter(|station| is_store(station));
        let stored: HashSet<_> = stores
            .flat_map(|store| store.pockets.clone().filter_map(|at| self.loose(at)))
            .collect();
        let mut parts = self.census().parts;
        parts.retain(|part| !stored.contains(&part.id));
        parts
    }

    pub(crate) fn has_run_out(&self) -> bool {
        let is_spent = |station: &Station| {
            let has_parts = (station.pockets.clone()).any(|at| self.pockets[at].is_some());
            station.supply.is_none() && !(station.full && has_parts)
        };
        self.totals.supplied > 0 && self.model.stations.values().all(is_spent)
    }

    /// Each part in the cell, as its place and then its properties.
    pub(crate) fn described(&self) -> impl Iterator<Item = Value> {
        self.census().parts.into_iter().flat_map(|part| {
            std::iter::once(Value::from(&*part.place)).chain(self.properties[&part.id].clone())
        })
    }

    pub(crate) fn census(&self) -> Census {
        let mut parts = Vec::new();
        for (index, station) in self.model.stations.values().enumerate() {
            for pocket in station.pockets.clone().filter(|_| station.remove.is_none()) {
                let place = self.place_name(index, pocket);
                parts.extend(self.loose(pocket).map(|id| Part { id, place }));
            }
        }
        parts.extend(self.in_transit());
        for (hand, name) in self.hands.iter().zip(self.model.carriers.keys()) {
            parts.extend(hand.part.map(|id| Part {
                id,
                place: name.clone(),
            }));
        }
        Census {
            made: self.delivered(false),
            scrapped: self.delivered(true),
            parts,
            ..self.totals.clone()
        }
    }
}
