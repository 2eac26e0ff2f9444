//! Claims on zones: granted in turn, all of a claim's zones or none.

use std::rc::Rc;

use uniflow::{Control, RunId};

use super::{Zones, descends};

/// A run that holds or wants some zones.
#[derive(PartialEq)]
pub(super) struct Claimant {
    pub run: RunId,
    pub flow: usize,
    /// Those asked for that neither this run nor one that it works for holds already.
    wanted: Vec<usize>,
}

/// A place in the queue for some zones, and then the hold on them. Dropping it gives up either.
pub(crate) struct Claim {
    zones: Rc<Zones>,
    claimant: Rc<Claimant>,
}

impl Claim {
    pub(crate) fn new(
        zones: &Rc<Zones>,
        pump: &Control,
        run: RunId,
        flow: usize,
        wanted: &[usize],
    ) -> Self {
        let is_new = |zone: &usize| !zones.is_held_for(pump, *zone, run);
        let wanted = wanted.iter().copied().filter(is_new).collect();
        let claimant = Rc::new(Claimant { run, flow, wanted });
        for zone in &claimant.wanted {
            zones.states[*zone].update(|state| state.waiting.push(claimant.clone()));
        }
        Claim {
            zones: zones.clone(),
            claimant,
        }
    }

    /// Takes all of its zones, or none.
    pub(crate) fn take(&self, pump: &Control) -> bool {
        let free = self.obstacle(pump).is_none();
        for zone in self.claimant.wanted.iter().filter(|_| free) {
            self.zones.states[*zone].update(|state| {
                state.waiting.retain(|waiter| *waiter != self.claimant);
                state.holder = Some(self.claimant.clone());
            });
        }
        free
    }

    /// What keeps it from its zones, in words.
    pub(crate) fn obstacle(&self, pump: &Control) -> Option<String> {
        let zones = &self.zones;
        // One that is first in line and has nothing to wait for is never passed.
        let passes =
            |first: &Claimant| self.may_pass(pump) && zones.obstacle(first, &|_| false).is_some();
        zones.obstacle(&self.claimant, &passes)
    }

    /// One that holds a zone or stands in one may go first, since those ahead may be waiting for it to leave.
    fn may_pass(&self, pump: &Control) -> bool {
        let (zones, Claimant { run, flow, .. }) = (&self.zones, &*self.claimant);
        let name = &zones.plan.flows[*flow].name;
        zones.plan.zones.iter().enumerate().any(|(index, zone)| {
            let mut own = zone.members.iter().filter(|member| member.name == *name);
            zones.is_held_for(pump, index, *run) || own.any(|member| zones.is_inside(member, None))
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        for zone in &self.claimant.wanted {
            self.zones.states[*zone].update(|state| {
                state.waiting.retain(|waiter| *waiter != self.claimant);
                state.holder.take_if(|holder| *holder == self.claimant);
            });
        }
    }
}

impl Zones {
    /// Whether `run`, or one that it works for, holds the zone.
    fn is_held_for(&self, pump: &Control, zone: usize, run: RunId) -> bool {
        let holder = self.states[zone].with(|state| state.holder.clone());
        holder.is_some_and(|holder| descends(pump, Some(run), holder.run))
    }

    /// What keeps `claimant` from its zones. `passes` says whether it may go before the first in line.
    fn obstacle(&self, claimant: &Claimant, passes: &dyn Fn(&Claimant) -> bool) -> Option<String> {
        let name = |claimant: &Claimant| &self.plan.flows[claimant.flow].name;
        claimant.wanted.iter().find_map(|&zone| {
            let (holder, first) = self.states[zone]
                .with(|state| (state.holder.clone(), state.waiting.first().cloned()));
            let why = holder
                .map(|holder| format!("`{}` holds it", name(&holder)))
                .or_else(|| self.occupant(zone, name(claimant)))
                .or_else(|| {
                    let first =
                        first.filter(|first| first.run != claimant.run && !passes(first))?;
                    Some(format!("`{}` is first in line", name(&first)))
                })?;
            Some(format!("zone `{}`: {why}", self.plan.zones[zone].name))
        })
    }
}
