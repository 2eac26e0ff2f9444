//! Tells the links what a step is waiting for, so that they look when it is due.

use std::sync::Arc;

use uniflow_drivers::{Command, CommandId, DeviceId, Port};

/// A step's wait for inputs to change. Dropping it ends the wait, and teaches the links nothing.
pub struct Expected {
    port: Arc<dyn Port>,
    id: CommandId,
    devices: Vec<DeviceId>,
}

impl Expected {
    pub(super) fn new(
        port: Arc<dyn Port>,
        id: CommandId,
        devices: Vec<DeviceId>,
        kind: u64,
    ) -> Self {
        let expected = Expected { port, id, devices };
        expected.tell(Command::Expect { id, kind });
        expected
    }

    /// The change has just been seen, so the links know how long it takes.
    pub fn came(&mut self) {
        self.tell(Command::Came(self.id));
        self.devices.clear();
    }

    fn tell(&self, command: Command) {
        for device in &self.devices {
            // Only tasks and writes are ever refused.
            let _ = self.port.send(*device, command.clone());
        }
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        self.tell(Command::Withdraw(self.id));
    }
}
