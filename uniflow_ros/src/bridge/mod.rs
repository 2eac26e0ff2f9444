//! Carries the messages of the cell's `remote` devices over ROS.

mod check;
mod wire;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use futures::future::select;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::sync::watch;
use uniflow_control::CellHandle;
use uniflow_remote::{Answer, Call, Device, Outside};
pub(crate) use wire::Shared;
use wire::Wired;

use crate::ros::Spin;
use crate::ros::clients::Miss;

/// A device's name, the index of one of its publications, and the message.
type Outgoing = (String, usize, Json);

/// The [`Outside`] of one cell.
pub(crate) struct Bridge {
    devices: Mutex<Vec<Device>>,
    wired: OnceLock<Wired>,
    cell: OnceLock<CellHandle>,
    /// Each call that is under way holds a receiver.
    calls: watch::Sender<()>,
    /// The devices that have not been heard from since a call that moves was left unconfirmed.
    unconfirmed: Arc<Mutex<BTreeSet<String>>>,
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
            runtime: Handle::current(),
            muted,
        })
    }

    /// Once the cell has gone: waits for its calls to end, and gives the devices that may still move.
    pub(crate) async fn finish(&self) -> BTreeSet<String> {
        self.calls.closed().await;
        self.unconfirmed.lock().clone()
    }

    /// Checks the devices of the cell that has been built against their types, and connects them.
    pub(crate) async fn connect(
        &self,
        cell: &CellHandle,
        spin: &Spin,
        shared: Shared,
    ) -> Result<(), String> {
        self.cell.get_or_init(|| cell.clone());
        let (devices, waker) = (std::mem::take(&mut *self.devices.lock()), spin.clone());
        let wired = spin.run(move |spinner| Wired::new(spinner, &shared, &waker, &devices));
        let _ = self.wired.set(wired.await.ok_or("the node has ended")??);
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
        self.runtime.spawn(async move {
            let answer = match server
                .call(call.request.take(), abandoned.map(drop).boxed())
                .await
            {
                Some(Ok(reply)) => Answer::Reply(reply),
                Some(Err(Miss::Ended(why))) => Answer::Failed(why),
                Some(Err(Miss::Unconfirmed(why))) => Answer::Unconfirmed(why),
                None => Answer::Withdrawn,
            };
            let device = call.device.name();
            match answer {
                _ if !call.endpoint().moves => {}
                Answer::Unconfirmed(_) => drop(unconfirmed.lock().insert(device.into())),
                Answer::Reply(_) => drop(unconfirmed.lock().remove(device)),
                _ => {}
            }
            call.answer(answer);
            drop(under_way);
        });
    }
}

/// Completes when the pump has stalled or gone, and so can no longer cancel anything itself.
async fn stalled(cell: CellHandle) {
    while cell.health().is_ok() {
        tokio::time::sleep(cell.plan().watchdog / 4).await;
    }
}
