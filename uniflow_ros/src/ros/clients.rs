//! Clients for any service or action that the node was built with, speaking JSON.
//!
//! An action is driven through its three services. r2r's own action client keeps every goal for
//! ever, and cannot name a goal that has not been acknowledged.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join, join3};
use r2r::action_msgs::msg::{GoalInfo, GoalStatus};
use r2r::action_msgs::srv::CancelGoal;
use r2r::unique_identifier_msgs::msg::UUID;
use r2r::{Node, QosProfile, WrappedActionTypeSupport, WrappedServiceTypeSupport};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::Spin;
use super::json::{to_json, typed};

/// How long a server has to acknowledge and end a goal that is being cancelled.
const CANCEL_TIME: Duration = Duration::from_secs(5);
/// A server that is missing from the ROS graph for this long is gone.
const ABSENCE: Duration = Duration::from_secs(2);
/// The pause before a goal that its server does not know yet is cancelled again.
const CANCEL_REPEAT: Duration = Duration::from_millis(50);

/// Completes when the caller no longer wants the answer.
pub(crate) type Abandoned = BoxFuture<'static, ()>;

/// Why a call has no reply.
#[derive(Clone)]
pub(crate) enum Miss {
    /// The server is not working on it.
    Ended(String),
    /// The server may still be working on it.
    Unconfirmed(String),
}

impl<T: Into<String>> From<T> for Miss {
    fn from(why: T) -> Miss {
        Miss::Ended(why.into())
    }
}

/// The reply, or why there is none, or `None` if the call was abandoned before it was sent.
pub(crate) type Called = Option<Result<Json, Miss>>;

/// A service or an action, as its caller sees it.
pub(crate) trait Server: Send + Sync {
    /// The whole request that has these fields, and a blank reply.
    fn blanks(&self, fields: &Json) -> Result<[Json; 2], String>;

    /// Completes once the server is there.
    fn found(&self) -> BoxFuture<'_, ()>;

    /// Sends `request` once the server is there. A goal gets this `id`, and if it is abandoned it
    /// is cancelled before this ends.
    fn call(&self, id: Uuid, request: Json, abandoned: Abandoned) -> BoxFuture<'_, Called>;

    /// Cancels a goal that another process has sent, or was about to, and waits for it to end.
    /// Gives why it may not have. A service has no goals.
    fn call_off(&self, _id: Uuid) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) type Connect = fn(&mut Node, &str, Spin) -> r2r::Result<Arc<dyn Server>>;

/// Each type's name, such as `std_srvs/srv/Trigger`, and how to make a client of it.
const TYPES: &[(&str, Connect)] = include!(concat!(env!("OUT_DIR"), "/client_types.rs"));

/// How to make a client of the type with this name, if the node was built with it.
pub(crate) fn connector(name: &str) -> Option<Connect> {
    let known = TYPES.iter().find(|(known, _)| *known == name);
    known.map(|(_, connect)| *connect)
}

/// A service type whose messages can cross threads, as all generated ones can.
trait ServiceType: WrappedServiceTypeSupport<Request: Send + Sync, Response: Send> + 'static {}
impl<S: WrappedServiceTypeSupport<Request: Send + Sync, Response: Send> + 'static> ServiceType
    for S
{
}

struct Service<S: ServiceType> {
    client: r2r::Client<S>,
    spin: Spin,
}

fn service<S: ServiceType>(
    node: &mut Node,
    name: &str,
    spin: Spin,
) -> r2r::Result<Arc<dyn Server>> {
    Ok(Arc::new(Service::<S>::new(node, name, spin)?))
}

impl<S: ServiceType> Service<S> {
    fn new(node: &mut Node, name: &str, spin: Spin) -> r2r::Result<Self> {
        // Fast DDS puts the replies to every client of a service through each client's queue.
        let client = node.create_client(name, QosProfile::services_default().keep_last(256))?;
        Ok(Service { client, spin })
    }

    /// A request sent before this completes would be lost.
    async fn present(&self) {
        if let Ok(available) = Node::is_available(&self.client) {
            self.spin.nudge();
            let _ = available.await;
        }
    }

    async fn ask(&self, request: S::Request) -> Result<S::Response, Miss> {
        let reply = self
            .client
            .request(&request)
            .map_err(|error| error.to_string())?;
        let gone = async {
            sleep(ABSENCE).await;
            while timeout(ABSENCE, self.present()).await.is_ok() {
                sleep(ABSENCE).await;
            }
        };
        tokio::select! {
            reply = reply => reply.map_err(|error| Miss::Unconfirmed(error.to_string())),
            () = gone => Err(Miss::Unconfirmed("its server has gone".into())),
        }
    }
}

impl<S: ServiceType> Server for Service<S> {
    fn blanks(&self, fields: &Json) -> Result<[Json; 2], String> {
        Ok([
            to_json(&typed::<S::Request>(fields)?),
            to_json(&S::Response::default()),
        ])
    }

    fn found(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.present())
    }

    fn call(&self, _: Uuid, request: Json, mut abandoned: Abandoned) -> BoxFuture<'_, Called> {
        Box::pin(async move {
            unless(&mut abandoned, self.present()).await?;
            let reply = async { Ok(to_json(&self.ask(typed(&request)?).await?)) };
            Some(see_through(reply, abandoned, async {}).await)
        })
    }
}

/// An action type whose messages can cross threads, as all generated ones can.
trait ActionType:
    WrappedActionTypeSupport<Goal: Send, SendGoal: ServiceType, GetResult: ServiceType> + 'static
{
}
impl<A> ActionType for A where
    A: WrappedActionTypeSupport<Goal: Send, SendGoal: ServiceType, GetResult: ServiceType>
        + 'static
{
}

struct Action<A: ActionType> {
    send_goal: Service<A::SendGoal>,
    get_result: Service<A::GetResult>,
    cancel_goal: Service<CancelGoal::Service>,
}

fn action<A: ActionType>(node: &mut Node, name: &str, spin: Spin) -> r2r::Result<Arc<dyn Server>> {
    let part = |part: &str| format!("{name}/_action/{part}");
    Ok(Arc::new(Action::<A> {
        send_goal: Service::new(node, &part("send_goal"), spin.clone())?,
        get_result: Service::new(node, &part("get_result"), spin.clone())?,
        cancel_goal: Service::new(node, &part("cancel_goal"), spin)?,
    }))
}

impl<A: ActionType> Action<A> {
    async fn send(&self, id: UUID, goal: A::Goal) -> Result<(), Miss> {
        let answer = self
            .send_goal
            .ask(A::make_goal_request_msg(id, goal))
            .await?;
        let (accepted, _) = A::destructure_goal_response_msg(answer);
        accepted.then_some(()).ok_or("the goal was rejected".into())
    }

    async fn result(&self, id: UUID) -> Result<Json, Miss> {
        let answer = self.get_result.ask(A::make_result_request_msg(id)).await?;
        let (status, result) = A::destructure_result_response_msg(answer);
        let result = to_json(&result);
        match status {
            _ if status == GoalStatus::STATUS_SUCCEEDED as i8 => Ok(result),
            _ if status == GoalStatus::STATUS_ABORTED as i8 => {
                Err(format!("the goal was aborted: {result}").into())
            }
            _ if status == GoalStatus::STATUS_CANCELED as i8 => {
                Err("the goal was cancelled".into())
            }
            _ => Err("its server no longer knows the goal".into()),
        }
    }

    async fn present(&self) {
        join3(
            self.send_goal.present(),
            self.get_result.present(),
            self.cancel_goal.present(),
        )
        .await;
    }

    /// Gives the server's return code.
    async fn cancel(&self, goal_id: UUID) -> Result<i8, Miss> {
        // With no time in it, the request is for this goal alone.
        let goal_info = GoalInfo {
            goal_id,
            ..Default::default()
        };
        let request = CancelGoal::Request { goal_info };
        Ok(self.cancel_goal.ask(request).await?.return_code)
    }

    async fn cancel_and_await(&self, id: UUID) -> Result<Json, Miss> {
        self.present().await;
        // This cancel may have overtaken its goal.
        let end = Instant::now() + CANCEL_TIME;
        let unknown = CancelGoal::Response::ERROR_UNKNOWN_GOAL_ID as i8;
        while self.cancel(id.clone()).await? == unknown && Instant::now() < end {
            sleep(CANCEL_REPEAT).await;
        }
        self.result(id).await
    }
}

impl<A: ActionType> Server for Action<A> {
    fn blanks(&self, fields: &Json) -> Result<[Json; 2], String> {
        Ok([
            to_json(&typed::<A::Goal>(fields)?),
            to_json(&A::Result::default()),
        ])
    }

    fn found(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.present())
    }

    fn call(&self, id: Uuid, goal: Json, mut abandoned: Abandoned) -> BoxFuture<'_, Called> {
        Box::pin(async move {
            unless(&mut abandoned, self.present()).await?;

            let id = UUID { uuid: id.into() };
            let accepted = async { self.send(id.clone(), typed(&goal)?).await }.shared();
            let result = async {
                accepted.clone().await?;
                self.result(id.clone()).await
            };
            let cancel = async {
                // A cancel that overtook its goal would find nothing, and the goal would run.
                if accepted.clone().await.is_ok() {
                    let _ = self.cancel(id.clone()).await;
                }
            };
            Some(see_through(result, abandoned, cancel).await)
        })
    }

    fn call_off(&self, id: Uuid) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            match self.cancel_and_await(UUID { uuid: id.into() }).await {
                Ok(_) | Err(Miss::Ended(_)) => Ok(()),
                Err(Miss::Unconfirmed(why)) => Err(why),
            }
        })
    }
}

/// Waits for `reply`. Once that is abandoned, runs `cancel` and waits only a little longer.
async fn see_through(
    reply: impl Future<Output = Result<Json, Miss>>,
    abandoned: Abandoned,
    cancel: impl Future<Output = ()>,
) -> Result<Json, Miss> {
    let give_up = async {
        abandoned.await;
        join(timeout(CANCEL_TIME, cancel), sleep(CANCEL_TIME)).await
    };
    unless(give_up, reply).await.unwrap_or_else(|| {
        Err(Miss::Unconfirmed(
            "it did not confirm that it had ended".into(),
        ))
    })
}

/// What `work` gives, unless `interruption` comes first.
pub(crate) async fn unless<T>(
    interruption: impl Future,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        _ = interruption => None,
        result = work => Some(result),
    }
}
