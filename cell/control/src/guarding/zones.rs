//! Zones: who is inside by position, and which moves need the claim.

use std::rc::Rc;

use uniflow::{Control, Failure, RunId, Signal};
use uniflow_drivers::Coordinate;
use uniflow_value::{Args, Fault, Refusal, Value, code, suggest};

use super::claims::Claimant;
use crate::runtime::{Core, descends};
use crate::{Plan, Severity, TaskId, ZoneStatus};
use uniflow_plan::{Axis, Extent, Member, Way, Work, Zone};

const OVERRIDDEN: &str = "zone_override";

/// Where a move takes each coordinate of its flow.
pub(crate) type Path = Vec<Travel>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Travel {
    Stays,
    To(f64),
    /// As in a G-code program.
    Anywhere,
}

#[derive(Default)]
pub(super) struct ZoneState {
    pub holder: Option<Rc<Claimant>>,
    pub waiting: Vec<Rc<Claimant>>,
    overridden: bool,
}

pub(crate) struct Zones {
    pub(super) states: Vec<Signal<ZoneState>>,
    /// For each flow, the move that it has under way.
    paths: Vec<Signal<Option<(RunId, Path)>>>,
    /// For each flow, the zones and members that it has an axis in.
    memberships: Vec<Vec<(usize, usize)>>,
}

impl Zones {
    pub(crate) fn new(plan: &Plan) -> Self {
        let mut memberships = vec![Vec::new(); plan.flows.len()];
        for (zone, members) in plan.zones.iter().map(|zone| &zone.members).enumerate() {
            for (member, Member { extents, .. }) in members.iter().enumerate() {
                extents
                    .iter()
                    .for_each(|extent| memberships[extent.axis.flow].push((zone, member)));
            }
        }
        Zones {
            states: plan.zones.iter().map(|_| Signal::default()).collect(),
            paths: plan.flows.iter().map(|_| Signal::default()).collect(),
            memberships,
        }
    }

    pub(crate) fn set_path(&self, flow: usize, path: Option<(RunId, Path)>) {
        self.paths[flow].set(path);
    }

    pub(crate) fn end_path(&self, flow: usize, run: RunId) {
        if uniflow::untracked(|| {
            self.paths[flow].with(|path| path.as_ref().is_some_and(|(mover, _)| *mover == run))
        }) {
            self.set_path(flow, None);
        }
    }
}

impl Core {
    /// Where a coordinate is, if that is known.
    pub(crate) fn position(&self, axis: &Axis) -> Option<f64> {
        let position = self.signals[axis.position].get()?.as_f64();
        position.filter(|_| self.signals[axis.homed].get() == Some(Value::Bool(true)))
    }

    /// Whether a coordinate is in its range, or gets there on its way.
    fn reaches(&self, extent: &Extent, travel: Travel) -> bool {
        let [low, high] = extent.range;
        match (self.position(&extent.axis), travel) {
            (None, _) | (_, Travel::Anywhere) => true,
            (Some(here), Travel::Stays) => (low..=high).contains(&here),
            (Some(here), Travel::To(there)) => here.min(there) <= high && here.max(there) >= low,
        }
    }

    /// Whether a member is inside or on its way in. `proposed` stands in for one flow's present move.
    pub(super) fn is_inside(&self, member: &Member, proposed: Option<(usize, &Path)>) -> bool {
        member.extents.iter().all(|extent| {
            let travel = match proposed {
                Some((flow, path)) if flow == extent.axis.flow => path[extent.axis.coordinate],
                _ => self.zones.paths[extent.axis.flow].with(|path| {
                    path.as_ref()
                        .map_or(Travel::Stays, |(_, path)| path[extent.axis.coordinate])
                }),
            };
            self.reaches(extent, travel)
        })
    }

    /// The first member other than `own` that is inside, in words.
    pub(super) fn occupant(&self, zone: usize, own: &str) -> Option<String> {
        let member = self.plan.zones[zone]
            .members
            .iter()
            .find(|member| *member.name != *own && self.is_inside(member, None))?;
        let places = member.extents.iter().map(|extent| {
            let name = &self.plan.signals[extent.axis.position].name;
            self.position(&extent.axis)
                .map_or(format!("{name} is unknown or not homed"), |here| {
                    format!("{name} is {here:.2}")
                })
        });
        Some(format!(
            "`{}` is inside ({})",
            member.name,
            places.collect::<Vec<_>>().join(", ")
        ))
    }

    /// The way that a task takes its flow, if it travels at all.
    fn path_of(&self, task: TaskId, args: &Args) -> Option<Path> {
        let plan = &self.plan[task];
        // A jog travels by the moves that it starts.
        let way = plan.way.filter(|_| !matches!(plan.work, Work::Jog))?;
        let travel = |coordinate: &Coordinate| match way {
            Way::ToTarget if !args.is_empty() => args
                .get(&coordinate.name)
                .and_then(Value::as_f64)
                .map_or(Travel::Stays, Travel::To),
            Way::Home => Travel::To(coordinate.home),
            _ => Travel::Anywhere,
        };
        let coordinates = self.plan.flows[task.flow].coordinates();
        Some(coordinates.iter().map(travel).collect())
    }

    /// Refuses a move into a zone without its claim. Gives the move's path if a zone cares about it.
    pub(crate) fn check_zones(
        &self,
        pump: &Control,
        task: TaskId,
        args: &Args,
        parent: Option<RunId>,
    ) -> Result<Option<Path>, Refusal> {
        let memberships = &self.zones.memberships[task.flow];
        let Some(path) = self.path_of(task, args).filter(|_| !memberships.is_empty()) else {
            return Ok(None);
        };
        for &(zone, member) in memberships {
            let member = &self.plan.zones[zone].members[member];
            let (holder, overridden) =
                self.zones.states[zone].with(|state| (state.holder.clone(), state.overridden));
            let was_inside = self.is_inside(member, None);
            let ends_outside = member.extents.iter().filter(|extent| extent.axis.flow == task.flow).any(|extent| {
                matches!(path[extent.axis.coordinate], Travel::To(there) if !(extent.range[0]..=extent.range[1]).contains(&there))
            });
            // Leaving needs no claim, or two members that met inside could never part.
            if overridden
                || (was_inside && ends_outside)
                || !self.is_inside(member, Some((task.flow, &path)))
            {
                continue;
            }
            let obstacle = match holder {
                Some(holder) if !descends(pump, parent, holder.run) => {
                    Some(format!("`{}` holds it", self.plan.flows[holder.flow].name))
                }
                None if !was_inside => {
                    Some("that needs its claim, or the command `override`".into())
                }
                _ => self.occupant(zone, &member.name),
            };
            if let Some(obstacle) = obstacle {
                let message = format!(
                    "`{}` would move `{}` in zone `{}`, and {obstacle}",
                    self.plan.label(task),
                    member.name,
                    self.plan.zones[zone].name
                );
                return Err(Refusal::new(code::ZONE, message));
            }
        }
        Ok(Some(path))
    }

    /// Lets moves into a zone through without its claim, until the program starts.
    pub(super) fn override_zone(
        &self,
        pump: &Control,
        name: &str,
        on: bool,
        giver: &str,
    ) -> Result<(), Refusal> {
        let Some(zone) = self.plan.zones.iter().position(|zone| *zone.name == *name) else {
            let hint = suggest(name, self.plan.zones.iter().map(|zone| &*zone.name));
            return Err(Refusal::new(
                code::BAD_ARGUMENT,
                format!("there is no zone {name:?}; {hint}"),
            ));
        };
        if on && !self.supervisor.state().is_at_rest() {
            return Err(self.wrong_state());
        }
        self.record(
            "override",
            giver,
            Args::from([("zone".into(), name.into()), ("on".into(), on.into())]),
        )?;
        if on {
            self.zones.states[zone].update(|state| state.overridden = true);
            let message =
                format!("zone `{name}` is overridden by {giver}: nothing keeps its members apart");
            self.raise(
                Severity::Warning,
                name,
                Fault::new(OVERRIDDEN, message),
                String::new(),
            );
        } else {
            self.end_override(pump, zone);
        }
        Ok(())
    }

    pub(super) fn end_overrides(&self, pump: &Control) {
        (0..self.plan.zones.len()).for_each(|zone| self.end_override(pump, zone));
    }

    /// Fails the moves in the zone too, running or held: nothing has kept their way clear.
    fn end_override(&self, pump: &Control, zone: usize) {
        let Zone { name, members } = &self.plan.zones[zone];
        if !self.zones.states[zone].with(|state| state.overridden) {
            return;
        }
        self.zones.states[zone].update(|state| state.overridden = false);
        self.alarm_gone(name, OVERRIDDEN);
        let inside = members.iter().filter(|member| self.is_inside(member, None));
        for extent in inside.flat_map(|member| &member.extents) {
            if let Some((run, _)) = self.zones.paths[extent.axis.flow].get() {
                let message = format!("the override of zone `{name}` ended during a move in it");
                self.fail(pump, run, Failure::new(code::ZONE, message));
            }
        }
    }

    pub(crate) fn zone_status(&self) -> Vec<ZoneStatus> {
        let name = |claimant: &Rc<Claimant>| self.plan.flows[claimant.flow].name.clone();
        let zones = self
            .plan
            .zones
            .iter()
            .zip(&self.zones.states)
            .map(|(zone, state)| {
                let inside = zone
                    .members
                    .iter()
                    .filter(|member| self.is_inside(member, None));
                state.with(|state| ZoneStatus {
                    name: zone.name.clone(),
                    holder: state.holder.as_ref().map(name),
                    inside: inside.map(|member| member.name.clone()).collect(),
                    waiting: state.waiting.iter().map(name).collect(),
                    overridden: state.overridden,
                })
            });
        zones.collect()
    }
}
