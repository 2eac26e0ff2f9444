//! What the node tells the world about its cell. Each part is a task that reads the cell through
//! its handle, so a slow subscriber can delay only that task.

mod diagnostics;
mod events;
mod joints;
mod records;
mod state;

use std::sync::Arc;

use r2r::QosProfile;
use r2r::diagnostic_msgs::msg::DiagnosticArray;
use r2r::sensor_msgs::msg::JointState;
use r2r::uniflow_msgs::msg::{CellState, Event, Record};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use uniflow_app::App;

use crate::inbound::Inbound;
use crate::ros::{Clock, LATCHED, Spinner, Topic};

/// The topics out. They last as long as the node, through every cell that it is configured with.
pub(crate) struct Outbound {
    state: Topic<CellState>,
    events: Topic<Event>,
    records: Topic<Record>,
    joints: Topic<JointState>,
    diagnostics: Topic<DiagnosticArray>,
    /// The node's full name without the leading slash, which starts each diagnostic's name.
    node: String,
    clock: Clock,
}

impl Outbound {
    pub(crate) fn new(spinner: &mut Spinner, clock: Clock) -> r2r::Result<Arc<Outbound>> {
        Ok(Arc::new(Outbound {
            state: spinner.topic("~/state", LATCHED)?,
            events: spinner.topic("~/events", QosProfile::default().keep_last(1000))?,
            records: spinner.topic("~/records", LATCHED.keep_last(1000))?,
            joints: spinner.topic("joint_states", QosProfile::default())?,
            diagnostics: spinner.topic("/diagnostics", QosProfile::default())?,
            node: spinner
                .node
                .fully_qualified_name()?
                .trim_start_matches('/')
                .into(),
            clock,
        }))
    }

    /// Starts the tasks that report on the cell. Dropping them ends them.
    pub(crate) fn follow(self: &Arc<Self>, app: &App, inbound: &Inbound) -> JoinSet<()> {
        let (cell, monitor) = (app.handle(), app.monitor().clone());
        let (changed, steps) = (
            Arc::<Notify>::default(),
            Arc::<diagnostics::Steps>::default(),
        );
        let mut tasks = JoinSet::new();
        tasks.spawn(events::publish(
            self.clone(),
            cell,
            inbound,
            changed.clone(),
            steps.clone(),
        ));
        tasks.spawn(state::publish(
            self.clone(),
            cell.clone(),
            inbound.gate.clone(),
            changed,
        ));
        tasks.spawn(records::publish(self.clone(), cell));
        tasks.spawn(joints::publish(self.clone(), cell.clone()));
        let (cell, posts) = (cell.clone(), inbound.posts.clone());
        tasks.spawn(diagnostics::publish(
            self.clone(),
            diagnostics::Sources {
                cell,
                steps,
                monitor,
                posts,
                gate: inbound.gate.clone(),
            },
        ));
        tasks
    }

    /// Says that there is no cell, so that nobody is left with the last one's state.
    pub(crate) fn publish_unconfigured(&self) {
        self.state.publish(&CellState {
            stamp: self.clock.now(),
            ..Default::default()
        });
        diagnostics::publish_unconfigured(self);
    }
}
