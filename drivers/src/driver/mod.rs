//! What a driver implements, and what it is given to work with.
//!
//! A driver is a few `async fn`s that read top to bottom. They have no clock, socket or runtime:
//! the link polls them, so the same code runs on a wire and in virtual time. They may await only
//! what their [`Modbus`], [`Serial`] or [`Client`] offers.

mod client;
mod config;
pub(crate) mod context;
pub(crate) mod erased;
mod forecast;
mod modbus;
mod serial;
pub(crate) mod slot;

use std::time::Duration;

use uniflow_value::{Args, Fault, Value, code};

pub use client::Client;
pub use config::{Device, DeviceConfig, Registrar, Traits};
pub use context::Context;
pub use forecast::motion_kind;
pub use modbus::{Modbus, Refused, Sent};
pub use serial::Serial;

use crate::Effect;

/// The logic of one device.
///
/// The link owns everything that drivers have in common: the queue, deadlines, retries, health,
/// staleness and reporting only what changed. [`scan`](Driver::scan) keeps running beside a task,
/// a write or a stop, so state that they share lives in `Cell`s. Any of them is dropped at an
/// `await` when it is overtaken or the device goes down; a request not yet sent is then never sent.
#[allow(async_fn_in_trait, unused_variables)]
pub trait Driver: 'static {
    /// [`Modbus`], [`Serial`] or a [`Client`].
    type Bus: Bus;

    /// Runs first, and again each time the device comes back. It must move nothing.
    /// An error keeps the device down.
    async fn connect(&self, bus: &Self::Bus) -> Result<(), Fault> {
        Ok(())
    }

    /// Samples every signal once and [reports](Context::report) them. Runs at the scan rate.
    /// Three errors in a row put the device down.
    async fn scan(&self, bus: &Self::Bus) -> Result<(), Fault>;

    /// Carries out a task of the description, and returns its results once it is complete.
    /// After a task that moves has failed or timed out, the link runs [`stop`](Driver::stop).
    async fn task(&self, bus: &Self::Bus, name: &str, args: &Args) -> Result<Args, Fault> {
        Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`")))
    }

    /// How long the task may take, asked just before it starts.
    fn deadline(&self, name: &str, args: &Args) -> Duration {
        Duration::from_secs(10)
    }

    /// Writes an output. Its signal is sampled again before the write counts as finished.
    async fn write(&self, bus: &Self::Bus, signal: usize, value: &Value) -> Result<(), Fault> {
        Err(Fault::new(code::BAD_ARGUMENT, "the signal is no output"))
    }

    /// Brings the device to rest, and returns once it is seen at rest. It may be asked of a device
    /// that is idle or in alarm, and is repeated until it succeeds. The link sets the safe outputs.
    async fn stop(&self, bus: &Self::Bus) -> Result<(), Fault> {
        Ok(())
    }

    /// How long one attempt to stop or pause may take.
    fn stop_deadline(&self) -> Duration {
        Duration::from_secs(5)
    }

    /// What a hold does to this task.
    fn on_hold(&self, name: &str, effect: Effect) -> OnHold {
        match effect {
            Effect::Moves => OnHold::Restart,
            Effect::Still | Effect::Stops => OnHold::Finish,
        }
    }

    /// For [`OnHold::Pause`]: pauses the device, and returns once it is at rest.
    async fn pause(&self, bus: &Self::Bus) -> Result<(), Fault> {
        Ok(())
    }

    /// For [`OnHold::Pause`]: lets the device go on.
    async fn resume(&self, bus: &Self::Bus) -> Result<(), Fault> {
        Ok(())
    }

    /// Bytes arrived on a [`Serial`] port. They come in any pieces, and may never end.
    fn received(&self, bus: &Self::Bus, bytes: &[u8]) {}

    /// The device went down. Forget whatever a power cycle would make untrue.
    fn lost(&self) {}

    /// The words that a signal was last decoded from, for `probe`.
    fn raw(&self, signal: usize) -> Vec<u16> {
        Vec::new()
    }
}

/// What a hold does to a running task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnHold {
    /// The task is dropped and the device stopped. Resuming runs it again with the same arguments.
    Restart,
    /// The task keeps being polled, between [`Driver::pause`] and [`Driver::resume`].
    Pause,
    /// The task runs to its end, which also ends the hold.
    Finish,
}

/// The language that a device or a bus speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Modbus, in any framing.
    Modbus,
    /// Plain bytes on a serial port or a socket of its own.
    Serial,
    /// The requests of a client library, on the kind of link with this [key](crate::LinkConfig::KEY).
    Client(&'static str),
}

/// [`Modbus`], [`Serial`] or a [`Client`].
pub trait Bus: From<Context> + 'static {
    /// Which of them it is.
    const PROTOCOL: Protocol;
}
