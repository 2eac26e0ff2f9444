//! The cell's services.

use std::sync::Arc;

use r2r::std_srvs::srv::Trigger;
use r2r::uniflow_msgs::msg::Outcome;
use r2r::uniflow_msgs::srv::{self, CancelTask, Describe, GetRun, GetValue, PostEvent, StartTask};
use uniflow_control::{Command, PackMl};
use uniflow_value::{Refusal, code};

use super::{Gate, ended};
use crate::ros::args::{self, Strict};
use crate::ros::json::to_json;
use crate::ros::{Pace, Spinner, text};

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
    // First, so that within one spin it is handled ahead of every start.
    let gate = shared.clone();
    spinner.serve::<Trigger::Service, _>("~/stop", move |_| {
        let (success, message) = match gate.configured().and_then(|cell| cell.stop()) {
            Ok(()) => (true, "stopping".into()),
            Err(refusal) => (false, text(refusal)),
        };
        let fence = gate.raise_fence();
        async move {
            fence.await;
            Trigger::Response { success, message }
        }
    })?;

    let gate = shared.clone();
    spinner.serve::<Strict<srv::Command::Service>, _>("~/command", move |Strict(request)| {
        let mut fence = None;
        let command =
            args::parse(&request.args).and_then(|args| Command::parse(&request.command, &args));
        let reply = command.and_then(|command| match command {
            Command::PackMl(PackMl::Stop | PackMl::Abort) => {
                fence = Some(gate.raise_fence());
                Ok(gate.configured()?.command(command))
            }
            _ => gate
                .pass_fence()
                .and_then(|()| gate.active(|cell| cell.command(command))),
        });
        async {
            if let Some(fence) = fence {
                fence.await;
            }
            verdict!(srv::Command, async { reply?.await }.await)
        }
    })?;

    let gate = shared.clone();
    spinner.serve::<CancelTask::Service, _>("~/cancel_task", move |request| {
        let reply = gate
            .configured()
            .and_then(|cell| match (request.run_id, &*request.flow) {
                (run @ 1.., "") => Ok(cell.cancel(run)),
                (0, flow) if !flow.is_empty() => Ok(cell.cancel_flow(flow)),
                _ => Err(Refusal::new(
                    code::BAD_ARGUMENT,
                    "give either `run_id` or `flow`",
                )),
            });
        async { verdict!(CancelTask, async { reply?.await }.await) }
    })?;

    let gate = shared.clone();
    spinner.serve_at::<Strict<StartTask::Service>, _>(
        Pace::Prompt,
        "~/start_task",
        move |Strict(request)| {
            let reply = gate.start(&request.flow, &request.task, &request.args);
            async { verdict!(StartTask, async { Ok((reply?.await?.run,)) }.await, run_id) }
        },
    )?;

    let gate = shared.clone();
    spinner.serve::<Strict<PostEvent::Service>, _>("~/post_event", move |Strict(request)| {
        let payload = args::parse(&request.payload);
        let reply =
            payload.and_then(|payload| gate.active(|cell| cell.post(&request.name, payload)));
        async { verdict!(PostEvent, async { reply?.await }.await) }
    })?;

    let gate = shared.clone();
    spinner.serve::<GetRun::Service, _>("~/get_run", move |GetRun::Request { run_id }| {
        let cell = gate.configured();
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
    spinner.serve::<GetValue::Service, _>("~/get_value", move |GetValue::Request { name }| {
        let reply = gate.configured().map(|cell| cell.get(&name));
        let value = async move {
            let stale = || Refusal::new(code::STALE, format!("`{name}` is stale"));
            Ok((to_json(&reply?.await?.ok_or_else(stale)?).to_string(),))
        };
        async { verdict!(GetValue, value.await, value) }
    })?;

    let gate = shared.clone();
    spinner.serve::<Describe::Service, _>("~/describe", move |_| {
        let cell = gate.configured();
        async {
            verdict!(
                Describe,
                cell.map(|cell| (cell.plan().describe().to_string(),)),
                description
            )
        }
    })
}
