//! Keeps the node's name to itself.
//!
//! ROS lets two nodes have one name, and then gives every request to both. Its graph cannot say
//! whether a name is taken, because a node that was killed stays in it for 20 s. So a node holds a
//! lock on its own computer, and one that is open to the network also sends a heartbeat.

use std::hash::Hasher;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fnv::FnvHasher;
use parking_lot::Mutex;
use r2r::QosProfile;
use r2r::std_msgs::msg::Int64;
use uuid::Uuid;

use super::Spinner;
use super::reach::{self, Reach};

const HEARTBEAT_TOPIC: &str = "~/_heartbeat";
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
/// How long a starting node listens for a twin. With `network.xml`, finding one takes half of this at most.
const LISTEN_TIME: Duration = Duration::from_secs(1);
/// A twin that has been silent for this long has gone.
const TWIN_TIMEOUT: Duration = Duration::from_secs(3);

/// The node's full name, which no other node on this computer can take while this value lives.
pub(crate) struct Name {
    full: String,
    _lock: UnixDatagram,
    /// When a running node of the same name on another computer was last heard.
    twin_heard: Arc<Mutex<Option<Instant>>>,
}

impl Name {
    /// Fails if the name is taken. On the network, finding that out takes a second.
    pub(crate) fn claim(spinner: &mut Spinner, reach: &Reach) -> Result<Name, String> {
        let full = spinner.node.fully_qualified_name();
        let full = full.map_err(|error| error.to_string())?;
        let lock = lock(&full).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => taken(&full, "this computer"),
            _ => format!("the name {full} could not be locked: {error}"),
        })?;
        let name = Name {
            full,
            _lock: lock,
            twin_heard: Arc::default(),
        };
        if *reach != Reach::ThisComputer {
            let is_free = name.claim_on_network(spinner);
            if !is_free.map_err(|error| error.to_string())? {
                return Err(taken(&name.full, "another computer"));
            }
        }
        Ok(name)
    }

    /// Fails while a twin runs, as when two networks have been joined.
    pub(crate) fn check(&self) -> Result<(), String> {
        match is_recent(*self.twin_heard.lock()) {
            true => Err(taken(&self.full, "another computer")),
            false => Ok(()),
        }
    }

    /// Listens for twins from now on, and says whether the name is free.
    ///
    /// A heartbeat is the node's random id, which is negated while the node is still starting.
    /// A starting node therefore gives way to any greater number: to every node that runs, and to
    /// one of any two that start together. A node that runs ignores those that are starting.
    fn claim_on_network(&self, spinner: &mut Spinner) -> r2r::Result<bool> {
        let id = (Uuid::new_v4().as_u64_pair().1 >> 1) as i64;
        let qos = QosProfile::sensor_data();
        let heartbeats = spinner.topic(HEARTBEAT_TOPIC, qos.clone())?;
        let greatest = Arc::new(Mutex::new(-id));

        let (greatest_heard, twin_heard) = (greatest.clone(), self.twin_heard.clone());
        let problem = taken(&self.full, "another computer");
        spinner.listen(HEARTBEAT_TOPIC, qos, move |Int64 { data: other }| {
            if other == id {
                return;
            }
            let mut greatest = greatest_heard.lock();
            *greatest = other.max(*greatest);
            if other > 0 && !is_recent(twin_heard.lock().replace(Instant::now())) {
                tracing::error!("nothing can be started: {problem}");
            }
        })?;

        let began = Instant::now();
        let mut next_beat = began;
        while began.elapsed() < LISTEN_TIME {
            if Instant::now() >= next_beat {
                heartbeats.publish(&Int64 { data: -id });
                next_beat += HEARTBEAT_PERIOD;
            }
            spinner.spin_once(next_beat.saturating_duration_since(Instant::now()));
            if *greatest.lock() > -id {
                return Ok(false);
            }
        }
        tokio::spawn(async move {
            loop {
                heartbeats.publish(&Int64 { data: id });
                tokio::time::sleep(HEARTBEAT_PERIOD).await;
            }
        });
        Ok(true)
    }
}

/// Binds an abstract socket. The kernel gives its address to one process, whichever user runs it,
/// and frees it however that process ends. Like loopback, it belongs to one network namespace.
fn lock(name: &str) -> io::Result<UnixDatagram> {
    // The name is hashed because an address has room for only 107 bytes.
    let mut hasher = FnvHasher::default();
    hasher.write(name.as_bytes());
    let address = format!("uniflow/node/{}/{:016x}", reach::domain(), hasher.finish());
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(address)?)
}

fn is_recent(heard: Option<Instant>) -> bool {
    heard.is_some_and(|heard| heard.elapsed() < TWIN_TIMEOUT)
}

fn taken(name: &str, place: &str) -> String {
    format!(
        "a node on {place} already has the name {name}, and each request would reach both; \
         give one of them another name, namespace or ROS_DOMAIN_ID"
    )
}
