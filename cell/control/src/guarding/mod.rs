//! What stands over the tasks: the supervisor, alarms, guards, interlocks, zones and rules.

mod alarms;
mod claims;
mod commands;
mod guards;
mod interlocks;
mod rules;
mod supervisor;
mod zones;

use std::rc::Rc;

use uniflow::Control;
use uniflow_value::{Fault, code};

pub(crate) use alarms::Alarms;
pub(crate) use claims::Claim;
pub(crate) use supervisor::Supervisor;
pub(crate) use zones::{Path, Zones};

use crate::Severity;
use crate::runtime::Core;
use crate::tasks::GroupTask;

/// Starts the standing watchers. In a round they act in this order.
pub(crate) fn stand(core: &Rc<Core>, pump: &Control) {
    (0..core.plan.guards.len()).for_each(|guard| guards::watch(core, pump, guard));
    (0..core.plan.interlocks.len()).for_each(|interlock| interlocks::watch(core, pump, interlock));
    let groups = &core.plan.production.groups;
    let lifts = |flow: &usize| groups.get(flow).is_some_and(|group| group.lift.is_some());
    for flow in (0..core.plan.flows.len()).filter(lifts) {
        GroupTask::watch_lift(core, pump, flow);
    }
    (0..core.plan.rules.len()).for_each(|rule| rules::watch(core, pump, rule));
    (0..core.plan.devices.len()).for_each(|device| watch_stops(core, pump, device));
    core.watch(pump, |core, pump| core.supervise(pump));
}

/// A stop that a device has not confirmed is an alarm until it does.
fn watch_stops(core: &Rc<Core>, pump: &Control, device: usize) {
    core.watch(pump, move |core, pump| {
        let name = &core.plan.wiring.devices[device].name;
        if core.stop_is_overdue(pump, device) {
            let message = format!("`{name}` has not confirmed that it is stopped and safe; that goes first when it answers");
            core.raise(Severity::Alarm, name, Fault::new(code::STOP_UNCONFIRMED, message), String::new());
        } else {
            core.alarm_gone(name, code::STOP_UNCONFIRMED);
        }
    });
}
