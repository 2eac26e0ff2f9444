//! `joint_states`: every axis, and every coordinate of every stage, in metres and radians.

use std::sync::Arc;
use std::time::Duration;

use r2r::sensor_msgs::msg::JointState;
use tokio::time::sleep;
use uniflow_control::{CellHandle, Plan, Snapshot};

use super::Outbound;
use crate::ros::{Clock, text};

const PERIOD: Duration = Duration::from_millis(40);
/// How often to look for a subscriber while there is none.
const UNHEARD_PERIOD: Duration = Duration::from_millis(500);

struct Joint {
    name: String,
    signal: usize,
    device: Option<usize>,
    to_si: f64,
}

pub(super) async fn publish(out: Arc<Outbound>, cell: CellHandle) {
    let joints = joints(cell.plan());
    while !joints.is_empty() {
        let heard = out.joints.is_heard();
        if heard && let Ok(snapshot) = cell.snapshot().await {
            out.joints.publish(&message(&joints, &snapshot, &out.clock));
        }
        sleep(if heard { PERIOD } else { UNHEARD_PERIOD }).await;
    }
}

fn joints(plan: &Plan) -> Vec<Joint> {
    let flows = plan.flows.iter().enumerate();
    let joints = flows.flat_map(|(index, flow)| {
        flow.coordinates().iter().filter_map(move |coordinate| {
            Some(Joint {
                name: match &*coordinate.name {
                    "position" => text(&flow.name),
                    name => text(format_args!("{}_{name}", flow.name)),
                },
                signal: plan.signal_of(index, &coordinate.name)?,
                device: flow.device,
                to_si: if coordinate.rotary {
                    1_f64.to_radians()
                } else {
                    1e-3
                },
            })
        })
    });
    joints.collect()
}

/// A joint whose position is stale is left out. The stamp is that of the oldest sample.
fn message(joints: &[Joint], snapshot: &Snapshot, clock: &Clock) -> JointState {
    let (mut message, mut oldest) = (JointState::default(), Duration::ZERO);
    for joint in joints {
        if let Some(position) = snapshot.signals[joint.signal]
            .as_ref()
            .and_then(|at| at.as_f64())
        {
            message.name.push(joint.name.clone());
            message.position.push(position * joint.to_si);
            let age = joint.device.and_then(|device| snapshot.devices[device].age);
            oldest = oldest.max(age.unwrap_or_default());
        }
    }
    message.header.stamp = clock.ago(oldest);
    message
}
