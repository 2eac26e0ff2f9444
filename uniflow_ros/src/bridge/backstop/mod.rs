//! The backstop of the remote devices: a process that cancels a dead node's goals, and calls each
//! device's own `stop`. This file is the node's side.
//!
//! The node notes the id of each goal that moves before it sends the goal. The backstop cancels by
//! id alone, and so touches no goal of another client, nor of the node once it has restarted.

mod serve;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, process};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
pub(crate) use serve::prepare;
use tokio::sync::watch;
use tokio::time::timeout;
use uniflow_process::{Backstop, Remotes};
use uniflow_remote::{Call, Device, Endpoint, Verdict};
use uniflow_value::Args;
use uuid::Uuid;

use crate::ros::reach;
use crate::ros::remap::Identity;

/// DDS finds a server that is there in less time than this.
pub(super) const DISCOVERY: Duration = Duration::from_secs(4);

/// A task that the backstop has a client for: an action that moves, or a device's `stop`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    device: String,
    /// As in `arm.pick`.
    label: String,
    /// The name of its service or action.
    server: String,
    message: String,
    stop: Option<Stop>,
}

/// How a device's `stop` is called.
#[derive(Clone, Serialize, Deserialize)]
struct Stop {
    request: Json,
    timeout: Duration,
    verdict: Verdict,
}

/// By its task's label, the id of each goal that has not been seen to end. A task has one at a time.
type Goals = BTreeMap<String, u128>;

/// Keeps the backstop informed, from when it is started until it is left.
#[derive(Default)]
pub(super) struct Informant {
    running: Mutex<Option<Running>>,
    /// The labels of the tasks whose servers the backstop has found.
    found: watch::Sender<BTreeSet<String>>,
}

struct Running {
    backstop: Backstop,
    tasks: Vec<Task>,
    goals: Goals,
}

impl Informant {
    /// Waits until the backstop is ready. There is none if it would have nothing to do.
    pub(super) fn start(
        &self,
        node: &Identity,
        devices: &[Device],
        lock_memory: bool,
    ) -> io::Result<()> {
        let tasks: Vec<_> = devices.iter().flat_map(|it| tasks_of(node, it)).collect();
        if tasks.is_empty() {
            return Ok(());
        }
        let stops = tasks.iter().filter(|task| task.stop.is_some());
        // The backstop of an earlier node may still be at work, so each has a name of its own.
        let suffix = format!("backstop_{}", process::id());
        let found = self.found.clone();
        let backstop = Backstop::start_remote(Remotes {
            node: format!("the node {} on ROS domain {}", node.full, reach::domain()),
            args: node.args_of_helper(&suffix, &env::args().collect::<Vec<_>>()),
            work: &tasks,
            names: tasks.iter().map(|task| task.label.clone()).collect(),
            yielded: stops.map(|task| task.label.clone()).collect(),
            lock_memory,
            on_report: Arc::new(move |label| found.send_modify(|all| _ = all.insert(label.into()))),
        })?;
        *self.running.lock() = Some(Running {
            backstop,
            tasks,
            goals: Goals::new(),
        });
        Ok(())
    }

    /// Completes once the backstop has found the servers with which it stops what this task starts.
    pub(super) async fn can_stop(&self, device: &Device, task: usize) {
        let settings = device.settings();
        let goal = is_moving_goal(device, task).then_some(task);
        let stop = settings.own_stop().filter(|_| settings.sets_moving(task));
        let mut found = self.found.subscribe();
        for needed in goal.into_iter().chain(stop).map(|task| label(device, task)) {
            let _ = found.wait_for(|found| found.contains(&needed)).await;
        }
    }

    /// A call may be sent only once this has completed.
    pub(super) async fn cover(&self, call: &Call, id: Uuid) {
        let (device, task) = (&call.device, label(&call.device, call.task));
        if timeout(DISCOVERY, self.can_stop(device, call.task))
            .await
            .is_err()
        {
            tracing::warn!("{task} waits until the backstop finds the servers that would stop it");
            self.can_stop(device, call.task).await;
        }
        if is_moving_goal(device, call.task) {
            self.note(|goals| _ = goals.insert(task, id.as_u128()));
        }
    }

    pub(super) fn ended(&self, id: Uuid) {
        self.note(|goals| goals.retain(|_, goal| *goal != id.as_u128()));
    }

    fn note(&self, change: impl FnOnce(&mut Goals)) {
        if let Some(Running {
            backstop, goals, ..
        }) = &mut *self.running.lock()
        {
            change(goals);
            backstop.note(serde_json::to_string(goals).expect("its keys are text"));
        }
    }

    /// Leaves the backstop to go on trying the devices that `is_left` picks. With none, it ends.
    pub(super) fn leave(&self, is_left: impl Fn(&String) -> bool) {
        let Some(Running {
            backstop,
            tasks,
            goals,
        }) = self.running.lock().take()
        else {
            return;
        };
        let has_work = |task: &Task| task.stop.is_some() || goals.contains_key(&task.label);
        let left = tasks
            .into_iter()
            .filter(|task| is_left(&task.device) && has_work(task));
        backstop.leave(&left.map(|task| task.label).collect::<Vec<_>>());
    }
}

fn tasks_of(node: &Identity, device: &Device) -> Vec<Task> {
    let settings = device.settings();
    let task = |(index, endpoint): (usize, &Endpoint)| {
        let is_stop = settings.own_stop() == Some(index);
        (is_stop || is_moving_goal(device, index)).then(|| Task {
            device: device.name().into(),
            label: label(device, index),
            server: node.expand(endpoint.name()),
            message: endpoint.message.clone(),
            stop: is_stop.then(|| Stop {
                request: endpoint.request_for(&Args::new()),
                timeout: endpoint.timeout.0,
                verdict: endpoint.verdict(),
            }),
        })
    };
    settings
        .tasks
        .values()
        .enumerate()
        .filter_map(task)
        .collect()
}

fn is_moving_goal(device: &Device, task: usize) -> bool {
    let settings = device.settings();
    settings.sets_moving(task) && settings.tasks[task].action.is_some()
}

fn label(device: &Device, task: usize) -> String {
    format!(
        "{}.{}",
        device.name(),
        &device.settings().tasks.keys()[task]
    )
}
