//! Makes the subscriptions, publishers and clients of a cell's remote devices.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use r2r::{PublisherUntyped, QosProfile, WrappedNativeMsgUntyped};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, spawn_blocking};
use uniflow_remote::{Device, Endpoint};

use super::{Outgoing, check};
use crate::ros::clients::{Server, connector};
use crate::ros::json::untyped;
use crate::ros::{Spin, Spinner};

/// How many messages may wait to be published. Past this new ones are dropped, until they repeat.
const OUTBOX: usize = 1024;

/// A name and its type.
type Key = (String, String);
/// The newest message of a topic, still serialised.
type Newest = Arc<Vec<u8>>;

/// The node's entities, which each new cell takes over from the last: r2r cannot destroy a
/// client, nor a subscription whose topic is silent.
#[derive(Clone, Default)]
pub(crate) struct Shared(Arc<Mutex<Entities>>);

#[derive(Default)]
struct Entities {
    servers: HashMap<Key, Arc<dyn Server>>,
    subscriptions: HashMap<Key, watch::Sender<Newest>>,
    publishers: HashMap<Key, PublisherUntyped>,
}

/// One cell's connections. Dropping it ends them.
pub(super) struct Wired {
    /// For each device, the server of each task.
    pub(super) servers: HashMap<String, Vec<Arc<dyn Server>>>,
    pub(super) outbox: mpsc::Sender<Outgoing>,
    _tasks: JoinSet<()>,
}

impl Wired {
    /// Reports every mistake, one to a line.
    pub(super) fn new(
        spinner: &mut Spinner,
        shared: &Shared,
        spin: &Spin,
        devices: &[Device],
    ) -> Result<Wired, String> {
        let (mut entities, mut problems) = (shared.0.lock(), Vec::new());
        let mut servers = HashMap::<_, Vec<_>>::new();
        let mut publishers = HashMap::<_, Vec<_>>::new();
        let mut topics = IndexMap::<Key, (watch::Receiver<Newest>, Vec<_>)>::new();
        for device in devices {
            let (name, settings) = (device.name(), device.settings());
            for (index, (signal, from)) in settings.signals.iter().enumerate() {
                let key = (from.topic.clone(), from.message.clone());
                match check::subscription(from).and_then(|()| entities.subscription(spinner, &key))
                {
                    Ok(newest) => topics
                        .entry(key)
                        .or_insert((newest, Vec::new()))
                        .1
                        .push((device.clone(), index)),
                    Err(why) => problems.push(format!("{name}.{signal}: {why}")),
                }
            }
            for to in &settings.publish {
                let key = (to.topic.clone(), to.message.clone());
                match check::publication(to).and_then(|()| entities.publisher(spinner, &key)) {
                    Ok(publisher) => publishers
                        .entry(name.to_owned())
                        .or_default()
                        .push((key, publisher)),
                    Err(why) => problems.push(format!("{name}, publishing {}: {why}", to.topic)),
                }
            }
            for (task, endpoint) in &settings.tasks {
                match entities.server(spinner, spin, endpoint) {
                    Ok(server) => servers.entry(name.to_owned()).or_default().push(server),
                    Err(why) => problems.push(format!("{name}.{task}: {why}")),
                }
            }
        }
        if !problems.is_empty() {
            return Err(problems.join("\n"));
        }
        let (mut tasks, (outbox, outgoing)) = (JoinSet::new(), mpsc::channel(OUTBOX));
        tasks.spawn(publish(publishers, outgoing));
        for ((_, message), (newest, signals)) in topics {
            tasks.spawn(receive(message, newest, signals));
        }
        Ok(Wired {
            servers,
            outbox,
            _tasks: tasks,
        })
    }
}

/// The entity that `key` has in `map`, made by `create` if there is none yet.
fn cached<T: Clone>(
    map: &mut HashMap<Key, T>,
    key: &Key,
    create: impl FnOnce() -> r2r::Result<T>,
) -> Result<T, String> {
    if !map.contains_key(key) {
        let name = &key.0;
        let entity = create().map_err(|error| match error {
            r2r::Error::RCL_RET_TOPIC_NAME_INVALID | r2r::Error::RCL_RET_SERVICE_NAME_INVALID => format!("{name:?} is not a valid ROS name"),
            error => format!("`{name}` cannot be used, perhaps because the node already has it with another type ({error})"),
        });
        map.insert(key.clone(), entity?);
    }
    Ok(map[key].clone())
}

impl Entities {
    fn subscription(
        &mut self,
        spinner: &mut Spinner,
        key: &Key,
    ) -> Result<watch::Receiver<Newest>, String> {
        let newest = cached(&mut self.subscriptions, key, || {
            // Best effort matches every publisher. Decoding is left to other threads, since a
            // camera's image would keep the spin thread from `~/stop`.
            let messages = spinner
                .node
                .subscribe_raw(&key.0, &key.1, QosProfile::sensor_data())?;
            let newest = watch::Sender::<Newest>::default();
            let sender = newest.clone();
            spinner.take(messages, move |bytes| {
                drop(sender.send_replace(Arc::new(bytes)))
            });
            Ok(newest)
        });
        Ok(newest?.subscribe())
    }

    fn publisher(&mut self, spinner: &mut Spinner, key: &Key) -> Result<PublisherUntyped, String> {
        cached(&mut self.publishers, key, || {
            spinner
                .node
                .create_publisher_untyped(&key.0, &key.1, QosProfile::default())
        })
    }

    fn server(
        &mut self,
        spinner: &mut Spinner,
        spin: &Spin,
        task: &Endpoint,
    ) -> Result<Arc<dyn Server>, String> {
        let connect = connector(&task.message).ok_or_else(|| check::not_built_in(&task.message))?;
        let key = (task.name().to_owned(), task.message.clone());
        let server = cached(&mut self.servers, &key, || {
            connect(&mut spinner.node, &key.0, spin.clone())
        })?;
        check::endpoint(task, &*server)?;
        Ok(server)
    }
}

/// A topic that is faster than its decoding is sampled, as a device on a bus is.
async fn receive(
    message: String,
    mut newest: watch::Receiver<Newest>,
    signals: Vec<(Device, usize)>,
) {
    while newest.changed().await.is_ok() {
        let (bytes, message) = (newest.borrow_and_update().clone(), message.clone());
        let decode = move || {
            let mut native = WrappedNativeMsgUntyped::new_from(&message)?;
            native.from_serialized_bytes(&bytes)?;
            native.to_json()
        };
        let message = spawn_blocking(decode)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        signals
            .iter()
            .for_each(|(device, index)| device.receive(*index, &message));
    }
}

async fn publish(
    publishers: HashMap<String, Vec<(Key, PublisherUntyped)>>,
    mut outgoing: mpsc::Receiver<Outgoing>,
) {
    let mut failing = HashSet::new();
    while let Some((device, index, fields)) = outgoing.recv().await {
        let ((topic, message), publisher) = &publishers[&device][index];
        let sent = untyped(message, &fields)
            .and_then(|_| publisher.publish(fields).map_err(|error| error.to_string()));
        match sent {
            Ok(()) => drop(failing.remove(topic)),
            Err(why) if failing.insert(topic.clone()) => {
                tracing::error!("{device} cannot publish {topic}: {why}")
            }
            Err(_) => {}
        }
    }
}
