//! The `RunTask` action server, as the three services and two topics that make up an action.
//!
//! r2r's own server never frees a goal, spins at full speed once one has expired, and loses the
//! result of a cancelled one.

use std::collections::{HashMap, VecDeque};
use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use r2r::QosProfile;
use r2r::action_msgs::msg::{GoalInfo, GoalStatus, GoalStatusArray};
use r2r::action_msgs::srv::CancelGoal;
use r2r::uniflow_msgs::action::RunTask::{self, FeedbackMessage, GetResult, SendGoal};
use tokio::sync::watch;

use super::args::Strict;
use super::stamp::{Stamp, Stamped};
use super::{Clock, LATCHED, Spinner, Topic};

const EXECUTING: i8 = GoalStatus::STATUS_EXECUTING as i8;
const CANCELING: i8 = GoalStatus::STATUS_CANCELING as i8;

/// How long a result can still be fetched, and how many are kept at most.
const KEPT_FOR: Duration = Duration::from_secs(30);
const KEPT: usize = 16_384;
/// How many finished goals the status topic lists. Listing all would cost their number squared.
const LISTED: usize = 16;

type Id = Vec<u8>;

struct Entry {
    info: GoalInfo,
    /// The status and, once that is terminal, the result.
    progress: watch::Sender<GetResult::Response>,
}

impl Entry {
    fn status(&self) -> GoalStatus {
        GoalStatus {
            goal_info: self.info.clone(),
            status: self.progress.borrow().status,
        }
    }
}

#[derive(Default)]
struct Table {
    running: HashMap<Id, Entry>,
    finished: HashMap<Id, Entry>,
    /// The finished goals, oldest first.
    expiry: VecDeque<(Instant, Id)>,
}

impl Table {
    fn get(&self, id: &Id) -> Option<&Entry> {
        self.running.get(id).or_else(|| self.finished.get(id))
    }

    /// Forgets the results that are too old or too many, and says whether there were any.
    fn expire(&mut self) -> bool {
        let before = self.expiry.len();
        while let Some((ended, id)) = self.expiry.front()
            && (ended.elapsed() > KEPT_FOR || self.expiry.len() > KEPT)
        {
            self.finished.remove(id);
            self.expiry.pop_front();
        }
        if self.expiry.is_empty() {
            self.finished.shrink_to_fit();
            self.expiry.shrink_to_fit();
        }
        self.expiry.len() < before
    }
}

pub(crate) struct Goals {
    table: Mutex<Table>,
    status: Topic<GoalStatusArray>,
    feedback: Topic<FeedbackMessage>,
}

/// An accepted goal. Its owner must [`finish`](Goal::finish) it.
pub(crate) struct Goal {
    goals: Arc<Goals>,
    info: GoalInfo,
    progress: watch::Receiver<GetResult::Response>,
}

impl Goals {
    /// Serves the action `name`. `execute` runs on the spin thread, in order of arrival.
    pub(crate) fn serve(
        spinner: &mut Spinner,
        name: &str,
        clock: Clock,
        mut execute: impl FnMut(RunTask::Goal, Stamp, Goal) + Send + 'static,
    ) -> r2r::Result<Arc<Goals>> {
        let part = |part: &str| format!("{name}/_action/{part}");
        let goals = Arc::new(Goals {
            table: Mutex::default(),
            status: spinner.topic(&part("status"), LATCHED)?,
            feedback: spinner.topic(&part("feedback"), QosProfile::default().keep_last(256))?,
        });

        let this = goals.clone();
        spinner.serve::<Stamped<Strict<SendGoal::Service>>, _>(
            &part("send_goal"),
            move |request| {
                let (Strict(request), sent) = request.split();
                let stamp = clock.now();
                let goal = this.accept(GoalInfo {
                    goal_id: request.goal_id,
                    stamp: stamp.clone(),
                });
                let accepted = goal.map(|goal| execute(request.goal, sent, goal)).is_some();
                let this = this.clone();
                async move {
                    this.publish(&this.table.lock());
                    SendGoal::Response { accepted, stamp }
                }
            },
        )?;
        let this = goals.clone();
        spinner.serve::<CancelGoal::Service, _>(&part("cancel_goal"), move |request| {
            ready(this.cancel(&request.goal_info))
        })?;
        let this = goals.clone();
        spinner.serve::<GetResult::Service, _>(&part("get_result"), move |request| {
            let table = this.table.lock();
            let progress = table
                .get(&request.goal_id.uuid)
                .map(|goal| goal.progress.subscribe());
            // The default has the status "unknown".
            let ended = async {
                let mut progress = progress?;
                Some(
                    progress
                        .wait_for(|now| now.status > CANCELING)
                        .await
                        .ok()?
                        .clone(),
                )
            };
            async { ended.await.unwrap_or_default() }
        })?;
        Ok(goals)
    }

    /// Frees old results. Call it now and then.
    pub(crate) fn expire(&self) {
        let mut table = self.table.lock();
        if table.expire() {
            self.publish(&table);
        }
    }

    /// Gives the goals of a cell that has ended a moment to finish, and their results to go out.
    pub(crate) async fn settle(&self) {
        const RESULT_TIME: Duration = Duration::from_millis(300);
        let is_recent = |(ended, _): &(Instant, Id)| ended.elapsed() < RESULT_TIME;
        let any = {
            let table = self.table.lock();
            !table.running.is_empty() || table.expiry.back().is_some_and(is_recent)
        };
        if any {
            tokio::time::sleep(RESULT_TIME).await;
        }
    }

    /// Rejects only an id that is in use.
    fn accept(self: &Arc<Self>, info: GoalInfo) -> Option<Goal> {
        let mut table = self.table.lock();
        if table.get(&info.goal_id.uuid).is_some() {
            return None;
        }
        let (sender, progress) = watch::channel(GetResult::Response {
            status: EXECUTING,
            ..Default::default()
        });
        let entry = Entry {
            info: info.clone(),
            progress: sender,
        };
        table.running.insert(info.goal_id.uuid.clone(), entry);
        Some(Goal {
            goals: self.clone(),
            info,
            progress,
        })
    }

    /// By the rules of `action_msgs/srv/CancelGoal`: that id, all up to that time, or all.
    fn cancel(&self, request: &GoalInfo) -> CancelGoal::Response {
        use CancelGoal::Response;
        let id = Some(&request.goal_id.uuid).filter(|id| id.iter().any(|byte| *byte != 0));
        let until = i64::from(request.stamp.clone());
        let table = self.table.lock();
        let chosen = table.running.iter().filter(|(its, goal)| match until {
            0 => id.is_none_or(|id| id == *its),
            _ => id == Some(its) || i64::from(goal.info.stamp.clone()) <= until,
        });
        let mut goals_canceling = Vec::new();
        for (_, goal) in chosen {
            goal.progress.send_modify(|now| now.status = CANCELING);
            goals_canceling.push(goal.info.clone());
        }
        self.publish(&table);
        let return_code = match id {
            _ if !goals_canceling.is_empty() => Response::ERROR_NONE as i8,
            Some(id) if table.finished.contains_key(id) => Response::ERROR_GOAL_TERMINATED as i8,
            Some(_) => Response::ERROR_UNKNOWN_GOAL_ID as i8,
            None => Response::ERROR_REJECTED as i8,
        };
        Response {
            return_code,
            goals_canceling,
        }
    }

    /// Takes the locked table, so that the last message is always the present state.
    fn publish(&self, table: &Table) {
        let recent = table
            .expiry
            .iter()
            .rev()
            .take(LISTED)
            .map(|(_, id)| &table.finished[id]);
        let status_list = table
            .running
            .values()
            .chain(recent)
            .map(Entry::status)
            .collect();
        self.status.publish(&GoalStatusArray { status_list });
    }
}

impl Goal {
    /// Completes once a client has asked to cancel this goal.
    pub(crate) async fn cancelled(&self) {
        let _ = self
            .progress
            .clone()
            .wait_for(|now| now.status == CANCELING)
            .await;
    }

    pub(crate) fn feedback(&self, feedback: RunTask::Feedback) {
        let goal_id = self.info.goal_id.clone();
        self.goals
            .feedback
            .publish(&FeedbackMessage { goal_id, feedback });
    }

    /// A goal that did not succeed is cancelled if a client asked for that, and else aborted.
    pub(crate) fn finish(self, succeeded: bool, result: RunTask::Result) {
        let (id, mut table) = (self.info.goal_id.uuid, self.goals.table.lock());
        let entry = table
            .running
            .remove(&id)
            .expect("only its owner finishes a goal");
        let status = match entry.status().status {
            _ if succeeded => GoalStatus::STATUS_SUCCEEDED as i8,
            CANCELING => GoalStatus::STATUS_CANCELED as i8,
            _ => GoalStatus::STATUS_ABORTED as i8,
        };
        entry
            .progress
            .send_replace(GetResult::Response { status, result });
        table.finished.insert(id.clone(), entry);
        table.expiry.push_back((Instant::now(), id));
        table.expire();
        self.goals.publish(&table);
    }
}
