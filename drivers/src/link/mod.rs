//! Links: what owns a bus, hosts its drivers and keeps it connected, on a wire or in virtual time.

mod backoff;
pub(crate) mod config;
mod host;
mod machine;
mod mailbox;
mod probe;
mod real;
mod serial_port;
pub(crate) mod transport;
mod vigil;
mod virtual_time;
mod wiring;

pub(crate) use config::Medium;
pub use config::{BusConfig, Parity, PortConfig, SocketConfig};
pub(crate) use host::{Host, NEVER, TRIES};
pub(crate) use mailbox::Mailbox;
pub use mailbox::QUEUE_LIMIT;
pub use probe::{Probe, probe};
pub use real::Links;
pub use virtual_time::VirtualLinks;
pub(crate) use wiring::Seat;
pub use wiring::{BusSpec, DeviceSpec, Place, Wiring};
