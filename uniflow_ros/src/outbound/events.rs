//! `~/events`, and the one stream from the pump that feeds everything else that needs events.

use std::sync::Arc;

use r2r::uniflow_msgs::msg;
use tokio::sync::Notify;
use uniflow_control::{CellHandle, Event, EventKind, State};

use super::Outbound;
use super::diagnostics::Steps;
use crate::inbound::Inbound;
use crate::ros::json::to_json;
use crate::ros::text;

const CAPACITY: usize = 8192;

/// Subscribes at once, so that no event after this call is missed.
pub(super) fn publish(
    out: Arc<Outbound>,
    cell: &CellHandle,
    inbound: &Inbound,
    changed: Arc<Notify>,
    steps: Arc<Steps>,
) -> impl Future<Output = ()> + use<> {
    // Signals change with every scan of a moving axis, and have `joint_states` and the bridge.
    let events = cell.subscribe(CAPACITY, |kind| !matches!(kind, EventKind::Signal { .. }));
    let (gate, progress) = (inbound.gate.clone(), inbound.progress.clone());
    async move {
        while let Ok(event) = events.receiver.recv_async().await {
            if let EventKind::State {
                state: State::Stopping | State::Aborting,
                ..
            } = event.kind
            {
                gate.cell_is_stopping();
            }
            changed.notify_one();
            steps.record(&event.kind);
            if out.events.is_heard() {
                let (stamp, dropped) = (out.clock.now(), events.dropped());
                out.events.publish(&msg::Event {
                    stamp,
                    dropped,
                    ..message(&event)
                });
            }
            if matches!(
                event.kind,
                EventKind::Step { .. } | EventKind::RunEnded { .. }
            ) {
                let _ = progress.send(event);
            }
            // A stream that is never empty would otherwise keep this thread from other tasks.
            tokio::task::consume_budget().await;
        }
    }
}

fn message(event: &Event) -> msg::Event {
    let (run, step) = match &event.kind {
        EventKind::RunStarted { run } => (Some(run), None),
        EventKind::Step { run, to, .. } => (Some(run), to.as_ref()),
        EventKind::RunEnded { record } => (Some(&record.run), None),
        _ => (None, None),
    };
    let detail = to_json(event);
    msg::Event {
        kind: detail["kind"].as_str().unwrap_or_default().into(),
        run_id: run.map_or(0, |run| run.id),
        flow: run.map(|run| text(&run.flow)).unwrap_or_default(),
        task: run.map(|run| text(&run.task)).unwrap_or_default(),
        step: step.map(text).unwrap_or_default(),
        detail: detail.to_string(),
        ..Default::default()
    }
}
