//! The `~/run_task` action: each goal is one run.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use r2r::uniflow_msgs::action::RunTask;
use r2r::uniflow_msgs::msg::Outcome;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::timeout;
use uniflow_control::{Event, EventKind, Started};
use uniflow_value::Refusal;

use super::{Gate, Sent, ended, refused, start, started};
use crate::ros::goals::{Goal, Goals};
use crate::ros::{Clock, Spinner, text};

const CALLER: &str = "a ROS action client";

/// How long a result waits for the last feedback. The stream of events may have dropped it.
const LAST_FEEDBACK: Duration = Duration::from_millis(200);

pub(super) fn serve(
    spinner: &mut Spinner,
    clock: Clock,
    gate: Arc<Gate>,
    progress: broadcast::Sender<Event>,
) -> r2r::Result<Arc<Goals>> {
    Goals::serve(spinner, "~/run_task", clock, move |request, stamp, goal| {
        let events = progress.subscribe();
        let sent = start(request.flow, request.task, &request.args)
            .and_then(|body| gate.send(CALLER, stamp, body));
        let gate = gate.clone();
        tokio::spawn(async move {
            let outcome = follow(&gate, &goal, sent, events)
                .await
                .unwrap_or_else(refused);
            goal.finish(
                outcome.status == uniflow_control::Outcome::Done.name(),
                RunTask::Result { outcome },
            );
        });
    })
}

async fn follow(
    gate: &Gate,
    goal: &Goal,
    sent: Sent,
    events: broadcast::Receiver<Event>,
) -> Result<Outcome, Refusal> {
    let Started { run, ended: record } = started(sent).await?;
    let feedback = feed_back(goal, run, events).shared();
    let cancel = async {
        goal.cancelled().await;
        if let Ok(cell) = gate.cell() {
            cell.called(CALLER).cancel(run);
        }
    };
    let meanwhile = async {
        tokio::join!(feedback.clone(), cancel);
        std::future::pending().await
    };
    let record = tokio::select! {
        record = record => record,
        never = meanwhile => never,
    };
    let _ = timeout(LAST_FEEDBACK, feedback).await;
    Ok(match record {
        Ok(record) => ended(&record),
        Err(gone) => Outcome {
            run_id: run,
            status: "failed".into(),
            ..refused(gone)
        },
    })
}

/// Reports each step that the run or one of its descendants enters, until it has ended.
async fn feed_back(goal: &Goal, run_id: u64, mut events: broadcast::Receiver<Event>) {
    loop {
        match events.recv().await.map(|event| event.kind) {
            Ok(EventKind::Step {
                run,
                to: Some(step),
                ..
            }) if run.root == run_id => {
                let (flow, task, step) = (text(run.flow), text(run.task), text(step));
                goal.feedback(RunTask::Feedback {
                    run_id,
                    flow,
                    task,
                    step,
                });
            }
            Ok(EventKind::RunEnded { record }) if record.run.id == run_id => return,
            Err(RecvError::Closed) => return,
            _ => {}
        }
    }
}
