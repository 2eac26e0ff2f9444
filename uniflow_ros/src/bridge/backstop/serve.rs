//! The work of the backstop of the remote devices, in its own process.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use uniflow_process::{NotSafe, Stopping, report_to_node};
use uuid::Uuid;

use super::{Goals, Stop, Task};
use crate::bridge::check::not_built_in;
use crate::ros::Spinner;
use crate::ros::clients::{Miss, Server, connector};
use crate::ros::reach::{self, Reach};

/// The pause before a stop or a cancel that was not confirmed is sent again.
const REPEAT: Duration = Duration::from_millis(500);

type Clients = Vec<(Task, Arc<dyn Server>)>;
/// Why a task has not confirmed yet, or `None` once it has.
type Progress = watch::Sender<Option<String>>;

/// Joins ROS as the node has, and makes the clients now, because finding a server can take seconds.
/// The node hears of each task whose server has been found.
pub(crate) fn prepare(
    tasks: Vec<Task>,
) -> io::Result<impl Fn(&[String], &str) -> io::Result<Halt>> {
    let (reach, _profile) = Reach::apply().map_err(io::Error::other)?;
    let runtime = crate::runtime()?;
    let clients = runtime.block_on(connect(tasks, &reach))?;
    Ok(move |labels: &[String], note: &str| Ok(Halt::begin(&runtime, &clients, labels, note)))
}

async fn connect(tasks: Vec<Task>, reach: &Reach) -> io::Result<Clients> {
    let inherited = reach::open_files();
    let context = r2r::Context::create().map_err(io::Error::other)?;
    let node = r2r::Node::create(context, "backstop", "").map_err(io::Error::other)?;
    reach.verify(&inherited).map_err(io::Error::other)?;
    let (spin, _) = Spinner::new(node).start().map_err(io::Error::other)?;
    let mut clients = Vec::new();
    for task in tasks {
        let connect = connector(&task.message);
        let connect = connect.ok_or_else(|| io::Error::other(not_built_in(&task.message)))?;
        let (name, waker) = (task.server.clone(), spin.clone());
        let client = spin.run(move |spinner| connect(&mut spinner.node, &name, waker));
        let client = client.await.ok_or(io::Error::other("ROS has ended"))?;
        let client = client.map_err(io::Error::other)?;
        clients.push((task.clone(), client.clone()));
        tokio::spawn(async move {
            client.found().await;
            report_to_node(&task.label);
        });
    }
    Ok(clients)
}

/// The cancels and the stops that are on their way, all side by side.
pub(crate) struct Halt {
    runtime: Handle,
    progress: Vec<(String, Progress)>,
    _cancels: JoinSet<()>,
    stops: JoinSet<()>,
    is_silent: watch::Sender<bool>,
}

impl Halt {
    fn begin(runtime: &Runtime, clients: &Clients, labels: &[String], note: &str) -> Halt {
        let _runtime = runtime.enter();
        // A node that has sent no goal has left no note.
        let goals: Goals = serde_json::from_str(note).unwrap_or_default();
        let (mut cancels, mut stops, mut all) = (JoinSet::new(), JoinSet::new(), Vec::new());
        let is_silent = watch::Sender::new(false);
        for (task, server) in clients.iter().filter(|it| labels.contains(&it.0.label)) {
            let progress = Progress::new(Some(format!("{} has not answered", task.server)));
            all.push((task.label.clone(), progress.clone()));
            if let Some(how) = task.stop.clone() {
                stops.spawn(stop(server.clone(), how, is_silent.subscribe(), progress));
            } else if let Some(id) = goals.get(&task.label) {
                progress.send_replace(Some(format!("its goal at {} has not ended", task.server)));
                cancels.spawn(cancel(server.clone(), Uuid::from_u128(*id), progress));
            } else {
                progress.send_replace(None);
            }
        }
        Halt {
            runtime: runtime.handle().clone(),
            progress: all,
            _cancels: cancels,
            stops,
            is_silent,
        }
    }
}

impl Stopping for Halt {
    fn wait(&mut self, limit: Duration) {
        let confirmed = async {
            for (_, progress) in &self.progress {
                let _ = progress.subscribe().wait_for(Option::is_none).await;
            }
        };
        let _ = self
            .runtime
            .block_on(async { timeout(limit, confirmed).await });
    }

    fn results(&self) -> Vec<Result<String, NotSafe>> {
        let result = |(label, progress): &(String, Progress)| match progress.borrow().clone() {
            None => Ok(label.clone()),
            Some(cause) => Err(NotSafe {
                device: label.clone(),
                cause,
            }),
        };
        self.progress.iter().map(result).collect()
    }

    fn fall_silent(&mut self) {
        self.is_silent.send_replace(true);
        self.runtime
            .block_on(std::mem::take(&mut self.stops).join_all());
    }
}

async fn cancel(server: Arc<dyn Server>, id: Uuid, progress: Progress) {
    while let Err(cause) = server.call_off(id).await {
        progress.send_replace(Some(cause));
        sleep(REPEAT).await;
    }
    progress.send_replace(None);
}

async fn stop(
    server: Arc<dyn Server>,
    how: Stop,
    is_silent: watch::Receiver<bool>,
    progress: Progress,
) {
    while !*is_silent.borrow() {
        let mut is_silent = is_silent.clone();
        let silenced = async move { drop(is_silent.wait_for(|is_silent| *is_silent).await) };
        let abandoned = select(silenced.boxed(), sleep(how.timeout).boxed()).map(drop);
        let called = server.call(Uuid::new_v4(), how.request.clone(), abandoned.boxed());
        let cause = match called.await {
            Some(Ok(reply)) => how.verdict.check(&reply).err(),
            Some(Err(Miss::Ended(cause) | Miss::Unconfirmed(cause))) => Some(cause),
            // Its server is not there, and the next call goes on waiting for it.
            None => continue,
        };
        progress.send_replace(cause);
        if progress.borrow().is_none() {
            return;
        }
        sleep(REPEAT).await;
    }
}
