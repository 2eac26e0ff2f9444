//! What clients ask of the cell: the services, the action and the two topics in.

mod action;
mod gate;
mod order;
mod posts;
mod services;

use std::sync::Arc;

pub(crate) use gate::Gate;
use gate::Sent;
pub(crate) use posts::PostCounts;
use r2r::uniflow_msgs::msg::Outcome;
use tokio::sync::broadcast;
use uniflow_control::{Body, Event, RunRecord, Started};
use uniflow_value::Refusal;

use crate::ros::goals::Goals;
use crate::ros::name::Name;
use crate::ros::reach::Reach;
use crate::ros::{Clock, Spinner, args, text};

/// What the rest of the node shares with the handlers.
pub(crate) struct Inbound {
    pub(crate) gate: Arc<Gate>,
    pub(crate) goals: Arc<Goals>,
    pub(crate) posts: Arc<PostCounts>,
    /// The cell's steps and ended runs, from which goals take their feedback.
    pub(crate) progress: broadcast::Sender<Event>,
}

impl Inbound {
    pub(crate) fn serve(
        spinner: &mut Spinner,
        clock: Clock,
        reach: &Reach,
        name: Name,
    ) -> r2r::Result<Inbound> {
        let gate = Arc::new(Gate::new(reach, name));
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

fn start(flow: String, task: String, args: &str) -> Result<Body, Refusal> {
    args::parse(args).map(|args| Body::Start { flow, task, args })
}

fn post(event: String, payload: &str) -> Result<Body, Refusal> {
    args::parse(payload).map(|payload| Body::Post { event, payload })
}

/// The run that a start has begun.
async fn started(sent: Sent) -> Result<Started, Refusal> {
    Ok(sent?.await?.expect("a start is answered with its run"))
}

/// Whether any other request was taken.
async fn taken(sent: Sent) -> Result<(), Refusal> {
    sent?.await.map(drop)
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
