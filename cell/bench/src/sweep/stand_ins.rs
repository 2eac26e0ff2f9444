//! Answers and values for the remote devices of which the user has said nothing.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use uniflow_remote::Remote;

use super::text::{quoted, span};
use crate::scenario::Cue;
use crate::session::Watch;

/// An answer takes a quarter of its task's timeout, and at most this long.
const LONGEST: Duration = Duration::from_secs(1);

/// The cell's remote devices, the steps that stand in, and the tasks and signals that those are for.
pub(super) type StandIns = (Vec<(String, Arc<Remote>)>, Vec<String>, Vec<String>);

/// Each task that has no answer succeeds, and each result and signal is false, zero or empty.
pub(super) fn of(watch: &Watch) -> StandIns {
    let is_given = |name: &String| {
        let mut cues = watch.scripted.iter();
        cues.any(|(Cue::Signal(given, _) | Cue::Answer(given, ..))| given == name)
    };
    let (mut remotes, mut steps, mut made_up) = StandIns::default();
    for device in watch.script.devices() {
        let (remote, full) = (device.settings(), |own| format!("{}.{own}", device.name()));
        for (name, signal) in remote.signals.iter().map(|(own, it)| (full(own), it)) {
            if !is_given(&name) {
                let value = json!(signal.ty.blank());
                steps.push(format!("{{ set: {{ {}: {value} }} }}", quoted(&name)));
                made_up.push(name);
            }
        }
        for (name, task) in remote.tasks.iter().map(|(own, it)| (full(own), it)) {
            if !is_given(&name) {
                let (mut reply, after) = (json!({}), span(LONGEST.min(task.timeout.0 / 4)));
                (task.result_fields())
                    .for_each(|(_, field, ty)| field.write(&mut reply, &ty.blank()));
                steps.push(format!(
                    "{{ answer: {}, reply: {reply}, after: {after} }}",
                    quoted(&name)
                ));
                made_up.extend((!task.results.is_empty()).then_some(name));
            }
        }
        remotes.push((device.name().into(), remote.clone()));
    }
    (remotes, steps, made_up)
}
