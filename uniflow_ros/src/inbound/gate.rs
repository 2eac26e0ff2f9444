//! Hands requests to the cell. It refuses only for what the cell cannot know: that a request was
//! sent before a stop, or reaches a second node too. A request's [`Class`] says whether those matter.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uniflow_control::{Body, CellHandle, Class, Reply, Request, Started};
use uniflow_value::{Refusal, code};

use super::order::StopOrder;
use crate::ros::name::Name;
use crate::ros::reach::Reach;
use crate::ros::stamp::Stamp;

/// The code of a refusal by a node whose name another one has too.
const NAME_TAKEN: &str = "name_taken";
/// The cell reports a stop that the node gave it within this time.
const REPORT_TIME: Duration = Duration::from_secs(1);

/// The answer to a request, which holds a run if the request was a start.
pub(super) type Sent = Result<Reply<Option<Started>>, Refusal>;

pub(crate) struct Gate {
    name: Name,
    /// Requests are sent under this lock, so that no stop comes between a check and its request.
    state: Mutex<State>,
}

struct State {
    /// The cell, while the node is configured.
    cell: Option<CellHandle>,
    is_active: bool,
    order: StopOrder,
    /// When the node last stopped the whole cell.
    stopped: Option<Instant>,
}

impl State {
    fn note_stop(&mut self, request: Option<Stamp>) {
        let now = Instant::now();
        self.stopped = Some(now);
        self.order.stop(now, request, None);
    }

    fn cell(&self) -> Result<&CellHandle, Refusal> {
        let cell = self.cell.as_ref();
        cell.ok_or_else(|| Refusal::new(code::INACTIVE, "the node is not configured"))
    }
}

impl Gate {
    pub(super) fn new(reach: &Reach, name: Name) -> Gate {
        let state = Mutex::new(State {
            cell: None,
            is_active: false,
            order: StopOrder::new(*reach == Reach::ThisComputer),
            stopped: None,
        });
        Gate { name, state }
    }

    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    /// Gives the cell that requests go to, or takes it away. The node is then not active.
    pub(crate) fn set_cell(&self, cell: Option<CellHandle>) {
        self.set_active(false);
        self.state.lock().cell = cell;
    }

    /// The cell itself refuses requests while it is not active. Noting each change as a stop also
    /// refuses those that were sent before it and arrive later.
    pub(crate) fn set_active(&self, is_active: bool) {
        let mut state = self.state.lock();
        match (
            std::mem::replace(&mut state.is_active, is_active),
            is_active,
        ) {
            (true, false) => state.note_stop(None),
            (false, true) => state.order.stop(Instant::now(), None, None),
            _ => {}
        }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.state.lock().is_active
    }

    /// Notes that the cell has begun to stop or abort, as for a button or a line PLC.
    pub(crate) fn cell_is_stopping(&self) {
        let mut state = self.state.lock();
        // Counting the node's own stop again would refuse a start that was sent after its answer.
        if state.stopped.is_none_or(|it| it.elapsed() > REPORT_TIME) {
            state.order.stop(Instant::now(), None, None);
        }
    }

    /// The cell, for the node's own use.
    pub(crate) fn cell(&self) -> Result<CellHandle, Refusal> {
        self.state.lock().cell().cloned()
    }

    /// The cell, for a client's request that only reads it.
    pub(super) fn read(&self, stamp: Stamp) -> Result<CellHandle, Refusal> {
        let mut state = self.state.lock();
        state.order.hear(stamp);
        state.cell().cloned()
    }

    /// Sends a client's request, unless something that only the node knows forbids it.
    pub(super) fn send(&self, caller: &str, stamp: Stamp, body: Body) -> Sent {
        let mut state = self.state.lock();
        state.order.hear(stamp);
        let class = body.class(state.cell()?.plan());
        if !class.is_always_taken() {
            let name = self.name.check();
            name.map_err(|cause| Refusal::new(NAME_TAKEN, cause))?;
        }
        let flow = match &body {
            Body::Start { flow, .. } => Some(flow.as_str()),
            _ => None,
        };
        match (class, flow) {
            (Class::Moves, _) => {
                let order = state.order.check(stamp, flow);
                order.map_err(|cause| Refusal::new(code::STOPPED, cause))?;
            }
            (Class::Overtakes, _) => state.note_stop(Some(stamp)),
            (Class::Halts, Some(_)) => state.order.stop(Instant::now(), Some(stamp), flow),
            (Class::Halts | Class::Sets, _) => {}
        }
        let caller = caller.into();
        Ok(state.cell()?.send(Request { caller, body }))
    }
}
