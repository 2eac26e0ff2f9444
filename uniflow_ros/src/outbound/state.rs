//! `~/state`: on every change, and once a second, so that a peer can tell that the cell is alive.

use std::sync::Arc;
use std::time::Duration;

use r2r::uniflow_msgs::msg::{self, CellState, FlowState};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use uniflow_control::{CellHandle, FlowStatus, Severity, Snapshot};

use super::Outbound;
use crate::inbound::Gate;
use crate::ros::{Clock, text};

/// Changes within this time go out together, which bounds the snapshots asked of the pump.
const SHORTEST_GAP: Duration = Duration::from_millis(50);
const LONGEST_GAP: Duration = Duration::from_secs(1);

pub(super) async fn publish(
    out: Arc<Outbound>,
    cell: CellHandle,
    gate: Arc<Gate>,
    changed: Arc<Notify>,
) {
    loop {
        if let Ok(snapshot) = cell.snapshot().await {
            let active = gate.is_active();
            out.state
                .publish(&message(&cell.plan().name, active, &snapshot, &out.clock));
        }
        sleep(SHORTEST_GAP).await;
        let _ = timeout(LONGEST_GAP - SHORTEST_GAP, changed.notified()).await;
    }
}

fn message(name: &str, active: bool, snapshot: &Snapshot, clock: &Clock) -> CellState {
    let alarms = snapshot.alarms.iter().map(|alarm| msg::Alarm {
        warning: alarm.severity == Severity::Warning,
        code: text(&alarm.code),
        source: text(&alarm.source),
        step: text(&alarm.step),
        message: text(&alarm.message),
        raised: clock.ago(snapshot.time.saturating_sub(alarm.time)),
        first: alarm.first,
        active: alarm.active,
        acknowledged: alarm.acknowledged,
    });
    let questions = snapshot.questions.iter().map(|question| msg::Question {
        id: question.id,
        flow: text(&question.flow),
        message: text(&question.message),
        choices: question.choices.iter().map(text).collect(),
    });
    CellState {
        stamp: clock.now(),
        name: text(name),
        active,
        state: snapshot.state as u8,
        state_name: snapshot.state.name().into(),
        mode: snapshot.mode.name().into(),
        flows: snapshot.flows.iter().map(flow).collect(),
        alarms: alarms.collect(),
        questions: questions.collect(),
        cycles: snapshot.counts.cycles,
        good: snapshot.counts.good,
        rejected: snapshot.counts.rejected,
    }
}

fn flow(flow: &FlowStatus) -> FlowState {
    let name = text(&flow.name);
    let Some(status) = flow.runs.first() else {
        return FlowState {
            name,
            ..Default::default()
        };
    };
    FlowState {
        name,
        run_id: status.run.id,
        task: text(&status.run.task),
        step: text(&status.step),
        waiting_for: text(&status.waiting_for),
        held: status.held,
        paused: flow.runs.iter().any(|run| run.paused),
    }
}
