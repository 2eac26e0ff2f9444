//! `~/records`. It has a stream of its own, so that a burst of steps cannot crowd a record out.

use std::sync::Arc;
use std::time::SystemTime;

use r2r::uniflow_msgs::msg::Record;
use uniflow_control::{CellHandle, EventKind};

use super::Outbound;
use crate::ros::json::to_json;
use crate::ros::text;

/// Subscribes at once, so that no record after this call is missed.
pub(super) fn publish(out: Arc<Outbound>, cell: &CellHandle) -> impl Future<Output = ()> + use<> {
    let events = cell.subscribe(4096, |kind| matches!(kind, EventKind::Record { .. }));
    async move {
        while let Ok(EventKind::Record { record }) =
            events.receiver.recv_async().await.map(|event| event.kind)
        {
            let time = record
                .time
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default();
            out.records.publish(&Record {
                stamp: r2r::Clock::to_builtin_time(&time),
                kind: text(&record.kind),
                source: text(&record.source),
                recipe: text(&record.recipe),
                cell_hash: text(&record.cell_hash),
                fields: to_json(&record.fields).to_string(),
            });
        }
    }
}
