//! What passes between the pump and the links. Neither side ever waits for the other.

use std::time::Duration;

use uniflow_value::{Args, Fault, Value};

/// A device's place among all the devices of all buses, in the order they were given.
pub type DeviceId = usize;

/// Ties [`Report::Finished`] to its command. The sender never uses one twice.
pub type CommandId = u64;

/// An order for one device. Each task, write, stop and hold gets exactly one [`Report::Finished`].
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Runs a task of the device's description, under the driver's own deadline. One runs at a time.
    /// It finishes on status known to belong to it, and fails if the device is or goes down.
    Task {
        /// Its id.
        id: CommandId,
        /// The task's name.
        name: String,
        /// Arguments that passed the task's signature.
        args: Args,
    },
    /// Sets an output. It finishes once the device has acknowledged it and every signal of the
    /// device has been sampled again, or has gone stale. If it fails after it was sent, the
    /// fault says that the device may have taken it.
    Write {
        /// Its id.
        id: CommandId,
        /// The signal's index in the description.
        signal: usize,
        /// A value of the signal's type.
        value: Value,
    },
    /// Withdraws a write: it is never sent, unless it has been already. Or withdraws an `Expect`.
    Withdraw(CommandId),
    /// Ends the task, sent or not, and brings the device to rest. It overtakes everything, stays
    /// pending until the device confirms standstill, and goes first on reconnection.
    Stop(CommandId),
    /// A stop that also withdraws all writes and puts the outputs in their safe state.
    Safe(CommandId),
    /// Puts only these outputs in their safe state, in this order, and withdraws the writes to
    /// them. It overtakes and stays pending as a stop does, but ends no task.
    MakeSafe {
        /// Its id.
        id: CommandId,
        /// The signals' indices in the description.
        outputs: Vec<usize>,
    },
    /// Brings the device to rest but keeps the task, whose deadline pauses. It finishes at rest.
    Hold(CommandId),
    /// Goes on with the held task, to the same absolute target.
    Resume,
    /// From now on a step waits for the device's inputs to change, as at the end of a stroke. A Modbus
    /// I/O device is then also scanned at the time when that came for the last ones of this kind.
    Expect {
        /// Its id, for the `Came` or `Withdraw` that must follow.
        id: CommandId,
        /// From [`motion_kind`](crate::motion_kind).
        kind: u64,
    },
    /// The last scan has shown what was expected.
    Came(CommandId),
}

/// News from one device. Signals are reported before a `Finished` that follows from them.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    /// A signal's value changed, or went stale (`None`). All start stale.
    Signal {
        /// The signal's index in the description.
        signal: usize,
        /// Its value.
        value: Option<Value>,
    },
    /// The device has taken the task.
    Started(CommandId),
    /// A command ended, with its results. One ended by a stop or withdrawn has the code `stopped`.
    Finished(CommandId, Result<Args, Fault>),
    /// The device's health changed.
    Health(Health),
    /// Stands between two scans that are drained together. The signals so far are what a prompt
    /// reader would have seen, and what follows may undo them.
    NextScan,
}

/// Whether a device can be worked with.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Not heard from yet, and not given up on yet.
    Connecting,
    /// It answers. This follows the first report of all its signals.
    Up,
    /// It answers, and has an alarm of its own.
    Alarm(Fault),
    /// It does not answer, and its signals are stale. The fault says why, and what to do.
    Down(Fault),
}

/// The controller's end of all links, on tokio or in virtual time. No call blocks.
pub trait Port: Send + Sync {
    /// Queues a command. Only a task or a write can be refused, when the device's queue is full.
    fn send(&self, device: DeviceId, command: Command) -> Result<(), Fault>;

    /// Hands over what has happened since the last call, in order for each device.
    /// A long backlog is thinned out, but keeps each scan that could break a condition.
    fn drain(&self, each: &mut dyn FnMut(DeviceId, Report));

    /// How long ago the device's signals were last sampled.
    fn age(&self, device: DeviceId) -> Option<Duration>;

    /// For when the pump has stalled or is gone: acts as [`Command::Safe`] on every device, ends
    /// the heartbeats, and refuses tasks and writes until [`Port::rearm`].
    fn trip(&self);

    /// Whether it has tripped, and not been rearmed since.
    fn is_tripped(&self) -> bool;

    /// Undoes [`Port::trip`]. Nothing moves because of it.
    fn rearm(&self);

    /// For a watchdog thread, which must then call again within `limit`. If it does not, the
    /// process was frozen: the port trips before anything more is written, on whichever thread runs
    /// first. Returns whether that has happened since the last call. [`Duration::MAX`] ends the watch.
    ///
    /// It also puts down the devices of any link whose thread is more than `limit` behind.
    fn watch(&self, limit: Duration) -> bool;

    /// Says whether a stale signal of this device would stop the cell. While it would, a dead unit
    /// that has made it stale is asked again only to be stopped.
    fn set_guarding(&self, _device: DeviceId, _is_guarding: bool) {}

    /// The devices with a stop or safe state that is not confirmed yet.
    fn unconfirmed(&self) -> Vec<DeviceId>;
}

/// Hears of every transaction, on the link's own thread. For metrics.
pub trait LinkObserver: Send + Sync {
    /// A request to `device` took `took`, and failed with `error` (one of [`ERROR_KINDS`]) or did not.
    fn transaction(&self, device: DeviceId, took: Duration, error: Option<&'static str>);

    /// `device` has taken a task, this long after the request that showed the end of its last motion.
    fn stood(&self, _device: DeviceId, _time: Duration) {}
}

/// How a transaction can fail.
pub const ERROR_KINDS: [&str; 4] = ["timeout", "exception", "bad_reply", "disconnected"];
