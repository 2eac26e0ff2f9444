//! What the sweep cannot try or cannot see in a cell, so that "0 failed" claims no more than it should.

use std::collections::HashSet;

use uniflow_control::FlowPlan;
use uniflow_drivers::Kind;
use uniflow_plan::{Guard, Place};

use super::Bench;
use super::cases::Case;
use super::choices::{ANY_TIME, IN_A_TASK};
use super::upset::Upset;
use crate::fault::opposite;
use crate::session::Promises;
use crate::subject::guard_name;

/// The kind and the target of each fault that has a case.
type Tried<'a> = HashSet<(&'a str, &'a str)>;

impl Bench<'_> {
    /// The faults that none of `cases` has, each with the reason.
    pub(super) fn not_tried(&self, cases: &[Case]) -> Vec<String> {
        let tried = cases.iter().filter_map(|case| match &case.upset {
            Upset::Fault { kind, on, .. } => Some((*kind, &**on)),
            _ => None,
        });
        let (tried, subject): (Tried, _) = (tried.collect(), self.subject);
        let guards = subject
            .plan
            .guards
            .iter()
            .filter(|guard| !self.can_open(guard, &tried));
        let guards = guards.map(|it| {
            format!(
                "{}, which no single simulated input sets off",
                guard_name(it)
            )
        });
        let mut gaps = Vec::from_iter(guards);
        gaps.extend(
            subject
                .plan
                .flows
                .iter()
                .filter_map(|flow| self.spared(flow, &tried)),
        );
        for (input, is_steady) in subject.inputs.iter().zip(&self.reference.is_steady) {
            if *is_steady && !is_struck(&input.name, &tried) {
                gaps.push(format!(
                    "faults of `{}`, which is no bit and never changes",
                    input.name
                ));
            }
        }
        let carriers =
            (subject.names.carriers()).filter(|it| !tried.contains(&("dropped_part", it)));
        gaps.extend(carriers.map(|it| {
            format!("`dropped_part` on `{it}`, which never has a part clear of every station")
        }));
        gaps.extend(self.reference.watched_only.map(|cycles| {
            let why = self.reference.standstill.as_deref();
            let why = why.unwrap_or("no more are watched of cycles as long as these");
            format!("steps that first come after cycle {cycles}, since with no fault {why}")
        }));
        let made_up = self.reference.made_up.iter();
        gaps.extend(made_up.map(|it| {
            format!("values of `{it}` other than false, zero or empty, which `--prepare` can give")
        }));
        gaps
    }

    /// What happens in a case and is not judged, each with the reason.
    pub(super) fn not_watched(&self) -> Vec<String> {
        let (reference, mut gaps) = (self.reference, Promises::unwatched(self.subject));
        let what = match reference.cannot_go_on {
            true => "whether the cell makes parts again",
            false => "the parts beyond one cycle",
        };
        let why = reference.cannot_follow.iter();
        gaps.extend(
            why.map(|why| format!("{what} after a recovery, since even with no fault {why}")),
        );
        if !reference.has_parts {
            gaps.push("the parts, since the simulated world has none".into());
            return gaps;
        }
        if !reference.drops_none {
            gaps.push("parts that fall, since some do with no fault".into());
        }
        if !reference.counts_well {
            gaps.push(
                "the count of good parts, which with no fault differs from `world.made`".into(),
            );
        }
        gaps
    }

    /// The faults that a device of its kind can have, and that this one was spared.
    fn spared(&self, flow: &FlowPlan, tried: &Tried) -> Option<String> {
        let (name, subject) = (&*flow.name, self.subject);
        if flow.is_sequence() || flow.driver == "group" {
            return None;
        } else if subject.is_remote(name) {
            let is_idle = !tried.contains(&("failed", name)) && flow.moves;
            return is_idle
                .then(|| format!("faults in the tasks of `{name}`, which never has one"));
        } else if subject.device(name).is_none() {
            return Some(format!("faults of `{name}`, which has no simulator"));
        }
        let usual: &[_] = match (&flow.kind, flow.device) {
            (_, None) => &[],
            (Kind::Axis(_) | Kind::Stage(_), _) => {
                &["alarm", "power_cycle", "stall", "limit_switch"]
            }
            (Kind::Gripper | Kind::Motor, _) => &["alarm", "power_cycle", "stall"],
            (Kind::Io | Kind::Other, _) => &["power_cycle"],
        };
        let has = |switch: &&str| subject.switch(name, switch).is_some();
        let list = |faults: Vec<&str>| format!("`{}` on `{name}`", faults.join("`, `"));
        let lacking = Vec::from_iter(usual.iter().copied().filter(|switch| !has(switch)));
        let own = ANY_TIME.into_iter().chain(IN_A_TASK).filter(has);
        let unused = Vec::from_iter(own.filter(|switch| !tried.contains(&(switch, name))));
        if !lacking.is_empty() {
            return Some(format!(
                "{}, which its simulator does not have",
                list(lacking)
            ));
        }
        let is_idle = !unused.is_empty() && flow.kind != Kind::Io;
        is_idle.then(|| format!("{}, which is never at work", list(unused)))
    }

    /// Whether the fault of one input opens a guard that is closed at the start.
    fn can_open(&self, guard: &Guard, tried: &Tried) -> bool {
        let (subject, first) = (self.subject, &self.reference.points[0].scene.inputs);
        let index = |signal: usize| {
            let name = &subject.plan.signals[signal].name;
            subject.inputs.iter().position(|input| input.name == *name)
        };
        let mut struck = (0..first.len()).filter(|it| is_struck(&subject.inputs[*it].name, tried));
        struck.any(|struck| {
            let mut read = |place: &Place| match *place {
                Place::Signal(signal) if index(signal) == Some(struck) => {
                    opposite(first[struck].as_ref()?)
                }
                Place::Signal(signal) => first[index(signal)?].clone(),
                Place::Local(_) => None,
            };
            guard.open.eval(&mut read) == Ok(true.into())
        })
    }
}

fn is_struck(input: &str, tried: &Tried) -> bool {
    tried.contains(&("flipped", input)) || tried.contains(&("stuck_sensor", input))
}
