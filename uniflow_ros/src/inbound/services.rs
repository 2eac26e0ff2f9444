//! The cell's services.

use std::sync::Arc;

use r2r::std_srvs::srv::Trigger;
use r2r::uniflow_msgs::msg::Outcome;
use r2r::uniflow_msgs::srv::{self, CancelTask, Describe, GetRun, GetValue, PostEvent, StartTask};
use uniflow_control::{Body, Command, PackMl};
use uniflow_value::{Refusal, code};

use super::{Gate, ended, post, start, started, taken};
use crate::ros::args::{self, Strict};
use crate::ros::json::to_json;
use crate::ros::stamp::Stamped;
use crate::ros::{Spinner, text};

const CALLER: &str = "a ROS service client";

/// The response of `$service` to a `Result`, with `$field` taken from what was accepted.
macro_rules! verdict {
    ($service:path, $result:expr $(, $field:ident)?) => {{
        use $service as service;
        let result: Result<_, Refusal> = $result;
        match result {
            Ok(($($field,)?)) => service::Response { accepted: true, $($field,)? ..Default::default() },
            #[allow(clippy::needless_update)]
            Err(Refusal { code, message }) => service::Response {
                accepted: false,
                code: text(code),
                message: text(message),
                ..Default::default()
            },
        }
    }};
}

pub(super) fn serve(spinner: &mut Spinner, shared: &Arc<Gate>) -> r2r::Result<()> {
    // This service comes first, so that within one spin it is handled ahead of every start.
    let gate = shared.clone();
    spinner.serve::<Stamped<Trigger::Service>, _>("~/stop", move |request| {
        let (_, stamp) = request.split();
        let sent = gate.send(CALLER, stamp, Body::Command(PackMl::Stop.into()));
        async {
            let (success, message) = match taken(sent).await {
                Ok(()) => (true, "stopping".into()),
                Err(refusal) => (false, text(refusal)),
            };
            Trigger::Response { success, message }
        }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<Strict<srv::Command::Service>>, _>("~/command", move |request| {
        let (Strict(request), stamp) = request.split();
        let sent = args::parse(&request.args)
            .and_then(|args| Command::parse(&request.command, &args))
            .and_then(|command| gate.send(CALLER, stamp, Body::Command(command)));
        async { verdict!(srv::Command, taken(sent).await) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<CancelTask::Service>, _>("~/cancel_task", move |request| {
        let (CancelTask::Request { run_id: run, flow }, stamp) = request.split();
        let sent = match (run, flow.is_empty()) {
            (1.., true) => gate.send(CALLER, stamp, Body::Cancel { run }),
            (0, false) => gate.send(CALLER, stamp, Body::CancelFlow { flow }),
            _ => Err(Refusal::new(
                code::BAD_ARGUMENT,
                "give either `run_id` or `flow`",
            )),
        };
        async { verdict!(CancelTask, taken(sent).await) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<Strict<StartTask::Service>>, _>("~/start_task", move |request| {
        let (Strict(request), stamp) = request.split();
        let sent = start(request.flow, request.task, &request.args)
            .and_then(|body| gate.send(CALLER, stamp, body));
        async { verdict!(StartTask, started(sent).await.map(|it| (it.run,)), run_id) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<Strict<PostEvent::Service>>, _>("~/post_event", move |request| {
        let (Strict(request), stamp) = request.split();
        let sent =
            post(request.name, &request.payload).and_then(|body| gate.send(CALLER, stamp, body));
        async { verdict!(PostEvent, taken(sent).await) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<GetRun::Service>, _>("~/get_run", move |request| {
        let (GetRun::Request { run_id }, stamp) = request.split();
        let cell = gate.read(stamp);
        let outcome = async move {
            let cell = cell?;
            let record = cell.outcome(run_id);
            // The pump answers in order, so after this only a run that is under way has no answer.
            cell.ready().await?;
            Ok((match record.try_take().transpose()? {
                Some(record) => ended(&record),
                None => Outcome {
                    run_id,
                    status: "running".into(),
                    ..Default::default()
                },
            },))
        };
        async { verdict!(GetRun, outcome.await, outcome) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<GetValue::Service>, _>("~/get_value", move |request| {
        let (GetValue::Request { name }, stamp) = request.split();
        let reply = gate.read(stamp).map(|cell| cell.get(&name));
        let value = async move {
            let stale = || Refusal::new(code::STALE, format!("`{name}` is stale"));
            Ok((to_json(&reply?.await?.ok_or_else(stale)?).to_string(),))
        };
        async { verdict!(GetValue, value.await, value) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Stamped<Describe::Service>, _>("~/describe", move |request| {
        let (_, stamp) = request.split();
        let cell = gate.read(stamp);
        async {
            verdict!(
                Describe,
                cell.map(|cell| (cell.plan().describe().to_string(),)),
                description
            )
        }
    })
}
