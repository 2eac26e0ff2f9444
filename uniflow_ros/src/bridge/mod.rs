//! Carries the messages of the cell's `remote` devices over ROS.

mod check;
mod wire;

use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::runtime::Handle;
use uniflow_remote::{Answer, Call, Device, Outside};
pub(crate) use wire::Shared;
use wire::Wired;

use crate::ros::Spin;

/// A device's name, the index of one of its publications, and the message.
type Outgoing = (String, usize, Json);

/// The [`Outside`] of one cell.
pub(crate) struct Bridge {
    devices: Mutex<Vec<Device>>,
    wired: OnceLock<Wired>,
    runtime: Handle,
    /// Whether it only listens. A simulated cell must not command a real arm by accident.
    muted: bool,
}

impl Bridge {
    pub(crate) fn new(muted: bool) -> Arc<Bridge> {
        Arc::new(Bridge {
            devices: Mutex::default(),
            wired: OnceLock::new(),
            runtime: Handle::current(),
            muted,
        })
    }

    /// Checks the devices of the cell that has been built against their types, and connects them.
    pub(crate) async fn connect(&self, spin: &Spin, shared: Shared) -> Result<(), String> {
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
        let Some(wired) = self.wired.get() else {
            return call.answer(Answer::Withdrawn);
        };
        let server = wired.servers[call.device.name()][call.task].clone();
        self.runtime.spawn(async move {
            let answer = match server
                .call(call.request.take(), call.cancelled().boxed())
                .await
            {
                Some(Ok(reply)) => Answer::Reply(reply),
                Some(Err(why)) => Answer::Failed(why),
                None => Answer::Withdrawn,
            };
            call.answer(answer);
        });
    }
}
