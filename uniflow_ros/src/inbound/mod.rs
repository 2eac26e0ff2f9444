//! What clients ask of the cell: the services, the action and the two topics in.

mod action;
mod gate;
mod posts;
mod services;

use std::sync::Arc;

pub(crate) use gate::Gate;
pub(crate) use posts::PostCounts;
use r2r::uniflow_msgs::msg::Outcome;
use tokio::sync::broadcast;
use uniflow_control::{Event, RunRecord};
use uniflow_value::Refusal;

use crate::ros::goals::Goals;
use crate::ros::{Clock, Spinner, text};

/// What the rest of the node shares with the handlers.
pub(crate) struct Inbound {
    pub(crate) gate: Arc<Gate>,
    pub(crate) goals: Arc<Goals>,
    pub(crate) posts: Arc<PostCounts>,
    /// The cell's steps and ended runs, from which goals take their feedback.
    pub(crate) progress: broadcast::Sender<Event>,
}

impl Inbound {
    pub(crate) fn serve(spinner: &mut Spinner, clock: Clock) -> r2r::Result<Inbound> {
        let gate = Gate::new(spinner);
        let progress = broadcast::Sender::new(1024);
        services::serve(spinner, &gate)?;
        let goals = action::serve(spinner, clock, gate.clone(), progress.clone())?;
        let posts = posts::listen(spinner, &gate)?;
        Ok(Inbound {
            gate,
            goals,
            posts,
            progress,
        })
    }
}

fn ended(record: &RunRecord) -> Outcome {
    let place = if record.origin.is_empty() {
        String::new()
    } else {
        format!(" (in {})", record.origin)
    };
    Outcome {
        run_id: record.run.id,
        status: record.outcome.name().into(),
        code: text(&record.code),
        message: text(format_args!("{}{place}", record.message)),
        result: serde_json::json!(record.results).to_string(),
    }
}

fn refused(refusal: Refusal) -> Outcome {
    let (code, message) = (text(refusal.code), text(refusal.message));
    Outcome {
        status: "refused".into(),
        code,
        message,
        ..Default::default()
    }
}
