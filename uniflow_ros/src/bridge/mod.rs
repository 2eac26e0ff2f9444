//! Carries the messages of the cell's `remote` devices over ROS.

pub(crate) mod backstop;
mod check;
mod wire;

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backstop::{DISCOVERY, Informant};
use futures::FutureExt;
use futures::future::{join_all, select};
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use uniflow_control::{CellHandle, Shutdown};
use uniflow_remote::{Answer, Call, Device, Outside};
use uniflow_value::{Args, code};
use uuid::Uuid;
pub(crate) use wire::Shared;
use wire::Wired;

use crate::ros::Spin;
use crate::ros::clients::{Miss, Server, unless};
use crate::ros::remap::Identity;

/// How long the node takes to say that it has already found a server.
const LOOK: Duration = Duration::from_millis(50);

/// A device's name, the index of one of its publications, and the message.
type Outgoing = (String, usize, Json);

/// The [`Outside`] of one cell.
pub(crate) struct Bridge {
    devices: Mutex<Vec<Device>>,
    wired: OnceLock<Wired>,
    cell: OnceLock<CellHandle>,
    /// Each call that is under way holds a receiver.
    calls: watch::Sender<()>,
    /// The devices that may still move, since a `stop` or the end of a move was not confirmed.
    unconfirmed: Arc<Mutex<BTreeSet<String>>>,
    backstop: Arc<Informant>,
    runtime: Handle,
    /// Whether it only listens. A simulated cell must not command a real arm by accident.
    muted: bool,
}

impl Bridge {
    pub(crate) fn new(muted: bool) -> Arc<Bridge> {
        Arc::new(Bridge {
            devices: Mutex::default(),
            wired: OnceLock::new(),
            cell: OnceLock::new(),
            calls: watch::Sender::new(()),
            unconfirmed: Arc::default(),
            backstop: Arc::default(),
            runtime: Handle::current(),
            muted,
        })
    }

    /// Once the cell has gone: waits for its calls to end, and adds the devices that may still move
    /// to `shutdown`. The backstop goes on trying those, and all of them if the pump has failed.
    pub(crate) async fn finish(&self, shutdown: &mut Shutdown) {
        self.calls.closed().await;
        shutdown.not_safe.extend(self.unconfirmed.lock().clone());
        let (backstop, shutdown) = (self.backstop.clone(), shutdown.clone());
        let is_left =
            move |device: &String| shutdown.pump_failed || shutdown.not_safe.contains(device);
        let _ = spawn_blocking(move || backstop.leave(is_left)).await;
    }

    /// Starts the backstop of the devices that have been connected, unless it only listens.
    pub(crate) async fn start_backstop(&self, node: Identity, lock_memory: bool) -> io::Result<()> {
        if self.muted {
            return Ok(());
        }
        let (backstop, devices) = (self.backstop.clone(), self.devices.lock().clone());
        spawn_blocking(move || backstop.start(&node, &devices, lock_memory)).await??;
        let _ = timeout(DISCOVERY, self.backstop_has_caught_up()).await;
        Ok(())
    }

    /// Waits for the backstop to find the servers that the node has, so that no first call has to.
    async fn backstop_has_caught_up(&self) {
        let Some(wired) = self.wired.get() else {
            return;
        };
        let devices = self.devices.lock().clone();
        let tasks = devices.iter().flat_map(|device| {
            let servers = wired.servers.get(device.name()).into_iter().flatten();
            servers.enumerate().map(move |(task, server)| async move {
                if timeout(LOOK, server.found()).await.is_ok() {
                    self.backstop.can_stop(device, task).await;
                }
            })
        });
        join_all(tasks).await;
    }

    /// Checks the devices of the cell that has been built against their types, and connects them.
    pub(crate) async fn connect(
        &self,
        cell: &CellHandle,
        spin: &Spin,
        shared: Shared,
    ) -> Result<(), String> {
        self.cell.get_or_init(|| cell.clone());
        let (devices, waker) = (self.devices.lock().clone(), spin.clone());
        let wired = spin.run(move |spinner| Wired::new(spinner, &shared, &waker, &devices));
        let wired = wired.await.ok_or("the node has ended")??;
        for device in self.devices.lock().iter().filter(|_| !self.muted) {
            if let Some(stop) = device.settings().own_stop() {
                let server = wired.servers[device.name()][stop].clone();
                tokio::spawn(stop_on_stall(cell.clone(), device.clone(), stop, server));
            }
        }
        let _ = self.wired.set(wired);
        Ok(())
    }
}

impl Outside for Bridge {
    fn attach(&self, device: Device) {
        self.devices.lock().push(device);
    }

    fn publish(&self, device: &Device, index: usize, message: Json) {
        if let Some(wired) = self.wired.get().filter(|_| !self.muted) {
            let _ = wired
                .outbox
                .try_send((device.name().into(), index, message));
        }
    }

    fn call(&self, mut call: Call) {
        if self.muted {
            let why =
                "a simulated cell calls remote devices only with the parameter `live_remotes`";
            return call.answer(Answer::Failed(why.into()));
        }
        let (Some(wired), Some(cell)) = (self.wired.get(), self.cell.get()) else {
            return call.answer(Answer::Withdrawn);
        };
        let server = wired.servers[call.device.name()][call.task].clone();
        let abandoned = select(call.cancelled().boxed(), stalled(cell.clone()).boxed());
        let (unconfirmed, under_way) = (self.unconfirmed.clone(), self.calls.subscribe());
        let backstop = self.backstop.clone();
        self.runtime.spawn(async move {
            let id = Uuid::new_v4();
            let mut abandoned = abandoned.map(drop).boxed();
            let called = match unless(&mut abandoned, backstop.cover(&call, id)).await {
                Some(()) => server.call(id, call.request.take(), abandoned).await,
                None => None,
            };
            let answer = match called {
                Some(Ok(reply)) => Answer::Reply(reply),
                Some(Err(Miss::Ended(why))) => Answer::Failed(why),
                Some(Err(Miss::Unconfirmed(why))) => Answer::Unconfirmed(why),
                None => Answer::Withdrawn,
            };
            if !matches!(answer, Answer::Unconfirmed(_)) {
                backstop.ended(id);
            }
            let device = call.device.name();
            match is_confirmed(&call, &answer) {
                Some(true) => drop(unconfirmed.lock().remove(device)),
                Some(false) => drop(unconfirmed.lock().insert(device.into())),
                None => {}
            }
            call.answer(answer);
            drop(under_way);
        });
    }
}

/// Whether an answer shows that the device is at rest, or leaves that in doubt. `None` for neither.
fn is_confirmed(call: &Call, answer: &Answer) -> Option<bool> {
    let (task, own_stop) = (call.endpoint(), call.device.settings().own_stop());
    if own_stop == Some(call.task) {
        return Some(matches!(answer, Answer::Reply(reply) if task.verdict().check(reply).is_ok()));
    }
    match answer {
        Answer::Unconfirmed(_) if task.moves => Some(false),
        // A device that has a `stop` may run on.
        Answer::Reply(_) if task.moves && own_stop.is_none() => Some(true),
        _ => None,
    }
}

/// Calls a device's own `stop` once in each stall of the pump. The abort that follows a stall calls
/// it again, and so does the backstop if the pump never recovers, so the answer is not needed.
async fn stop_on_stall(cell: CellHandle, device: Device, stop: usize, server: Arc<dyn Server>) {
    let task = &device.settings().tasks[stop];
    let is_stalled = || cell.health().is_err_and(|it| it.code == code::PUMP_STALLED);
    loop {
        stalled(cell.clone()).await;
        if !is_stalled() {
            return;
        }
        let (request, late) = (task.request_for(&Args::new()), sleep(task.timeout.0));
        server.call(Uuid::new_v4(), request, late.boxed()).await;
        while is_stalled() {
            sleep(cell.plan().watchdog / 4).await;
        }
    }
}

/// Completes when the pump has stalled or gone, and so can no longer cancel anything itself.
async fn stalled(cell: CellHandle) {
    while cell.health().is_ok() {
        sleep(cell.plan().watchdog / 4).await;
    }
}
