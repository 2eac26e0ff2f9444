//! The services and the topic of a managed node, with the ids and labels that rclcpp uses.

use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;
use r2r::QosProfile;
use r2r::lifecycle_msgs::msg::{self, TransitionDescription, TransitionEvent};
use r2r::lifecycle_msgs::srv::{
    ChangeState, GetAvailableStates, GetAvailableTransitions, GetState,
};
use tokio::sync::{mpsc, oneshot};

use super::{Clock, Spinner, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Unknown = 0,
    Unconfigured = 1,
    Inactive = 2,
    Active = 3,
    Finalized = 4,
    Configuring = 10,
    CleaningUp = 11,
    ShuttingDown = 12,
    Activating = 13,
    Deactivating = 14,
    ErrorProcessing = 15,
}
use State::*;

impl State {
    pub(crate) fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn message(self) -> msg::State {
        msg::State {
            id: self as u8,
            label: self.label(),
        }
    }
}

const STATES: [State; 11] = [
    Unknown,
    Unconfigured,
    Inactive,
    Active,
    Finalized,
    Configuring,
    CleaningUp,
    ShuttingDown,
    Activating,
    Deactivating,
    ErrorProcessing,
];

/// A transition: its id, its label, and the states it leads from and to.
#[derive(Clone, Copy)]
struct Edge(u8, &'static str, State, State);

const SUCCESS: &str = "transition_success";
const FAILURE: &str = "transition_failure";

const ERROR: &str = "transition_error";

/// Only the edges that this node can take. Closing a cell cannot be undone, so it ends in an error
/// where the others fail.
const GRAPH: [Edge; 19] = [
    Edge(1, "configure", Unconfigured, Configuring),
    Edge(2, "cleanup", Inactive, CleaningUp),
    Edge(3, "activate", Inactive, Activating),
    Edge(4, "deactivate", Active, Deactivating),
    Edge(5, "shutdown", Unconfigured, ShuttingDown),
    Edge(6, "shutdown", Inactive, ShuttingDown),
    Edge(7, "shutdown", Active, ShuttingDown),
    Edge(10, SUCCESS, Configuring, Inactive),
    Edge(11, FAILURE, Configuring, Unconfigured),
    Edge(20, SUCCESS, CleaningUp, Unconfigured),
    Edge(22, ERROR, CleaningUp, ErrorProcessing),
    Edge(30, SUCCESS, Activating, Active),
    Edge(31, FAILURE, Activating, Inactive),
    Edge(40, SUCCESS, Deactivating, Inactive),
    Edge(41, FAILURE, Deactivating, Active),
    Edge(50, SUCCESS, ShuttingDown, Finalized),
    Edge(52, ERROR, ShuttingDown, ErrorProcessing),
    Edge(60, SUCCESS, ErrorProcessing, Unconfigured),
    Edge(61, FAILURE, ErrorProcessing, Finalized),
];

impl Edge {
    fn message(self) -> TransitionDescription {
        let Edge(id, label, from, to) = self;
        let transition = msg::Transition {
            id,
            label: label.into(),
        };
        TransitionDescription {
            transition,
            start_state: from.message(),
            goal_state: to.message(),
        }
    }
}

/// A transition that a client has begun, and where to say whether it succeeded.
pub(crate) type Requested = (State, oneshot::Sender<bool>);

/// The node's lifecycle state. Whoever holds the receiver of [`Requested`] does the work.
pub(crate) struct Lifecycle {
    state: Mutex<State>,
    events: Topic<TransitionEvent>,
    clock: Clock,
}

impl Lifecycle {
    pub(crate) fn serve(
        spinner: &mut Spinner,
        clock: Clock,
    ) -> r2r::Result<(Arc<Lifecycle>, mpsc::UnboundedReceiver<Requested>)> {
        let events = spinner.topic("~/transition_event", QosProfile::default())?;
        let lifecycle = Arc::new(Lifecycle {
            state: Mutex::new(Unconfigured),
            events,
            clock,
        });
        // It never holds more than one: no transition begins while another is under way.
        let (work, requested) = mpsc::unbounded_channel();

        let this = lifecycle.clone();
        spinner.serve::<ChangeState::Service, _>("~/change_state", move |request| {
            let msg::Transition { id, label } = request.transition;
            let (done, outcome) = oneshot::channel();
            // As in rclcpp, a label takes precedence over the id.
            let wanted = |edge: &Edge| {
                if label.is_empty() {
                    edge.0 == id
                } else {
                    edge.1 == label
                }
            };
            match this.follow(|edge| edge.0 < 10 && wanted(edge)) {
                Some(state) => drop(work.send((state, done))),
                None => {
                    let state = this.state().label();
                    tracing::warn!("no transition {id} {label:?} from the state {state}");
                }
            }
            async {
                ChangeState::Response {
                    success: outcome.await.unwrap_or(false),
                }
            }
        })?;

        let this = lifecycle.clone();
        spinner.serve::<GetState::Service, _>("~/get_state", move |_| {
            ready(GetState::Response {
                current_state: this.state().message(),
            })
        })?;
        spinner.serve::<GetAvailableStates::Service, _>("~/get_available_states", |_| {
            let available_states = STATES.map(State::message).into();
            ready(GetAvailableStates::Response { available_states })
        })?;
        for (name, all) in [
            ("~/get_available_transitions", false),
            ("~/get_transition_graph", true),
        ] {
            let this = lifecycle.clone();
            spinner.serve::<GetAvailableTransitions::Service, _>(name, move |_| {
                let edges = GRAPH
                    .into_iter()
                    .filter(|edge| all || edge.2 == this.state());
                let available_transitions = edges.map(Edge::message).collect();
                ready(GetAvailableTransitions::Response {
                    available_transitions,
                })
            })?;
        }
        Ok((lifecycle, requested))
    }

    pub(crate) fn state(&self) -> State {
        *self.state.lock()
    }

    /// Enters the transition state `during`, if the present state leads to it.
    pub(crate) fn begin(&self, during: State) -> bool {
        self.follow(|edge| edge.3 == during).is_some()
    }

    /// Leaves the transition state.
    pub(crate) fn finish(&self, success: bool) {
        let (during, labels) = (
            self.state(),
            if success {
                [SUCCESS; 2]
            } else {
                [FAILURE, ERROR]
            },
        );
        if self.follow(|edge| labels.contains(&edge.1)) == Some(ErrorProcessing) {
            self.follow(|edge| (edge.3 == Finalized) == (during == ShuttingDown));
        }
    }

    fn follow(&self, wanted: impl Fn(&Edge) -> bool) -> Option<State> {
        let mut state = self.state.lock();
        let edge = GRAPH
            .into_iter()
            .find(|edge| edge.2 == *state && wanted(edge))?;
        *state = edge.3;
        let TransitionDescription {
            transition,
            start_state,
            goal_state,
        } = edge.message();
        let timestamp = i64::from(self.clock.now()) as u64;
        self.events.publish(&TransitionEvent {
            timestamp,
            transition,
            start_state,
            goal_state,
        });
        Some(edge.3)
    }
}
