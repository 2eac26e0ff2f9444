//! The one thread that takes messages from ROS.
//!
//! r2r takes at most one message per entity in each spin, into a queue that drops the twelfth.
//! Emptying every queue after every spin means that nothing is dropped, and that a flood on one
//! entity delays another by one message. Handlers run on this thread and must not wait.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use parking_lot::Mutex;
use r2r::std_msgs::msg::Empty;
use r2r::{Node, QosProfile, ServiceRequest, WrappedServiceTypeSupport, WrappedTypesupport};
use tokio::sync::oneshot;

use super::Topic;
use super::answers::Turns;

/// How many requests to one service, from all clients together, may wait in the middleware.
const SERVICE_DEPTH: usize = 2048;

/// r2r looks for newly available servers only between spins.
const SPIN_TIMEOUT: Duration = Duration::from_millis(200);

type Job = Box<dyn FnOnce(&mut Spinner) + Send>;

/// The node, and what to do with each thing it receives.
pub(crate) struct Spinner {
    pub(crate) node: Node,
    handlers: Vec<Box<dyn FnMut() + Send>>,
    turns: Turns,
    running: bool,
}

impl Spinner {
    pub(crate) fn new(node: Node) -> Self {
        Spinner {
            node,
            handlers: Vec::new(),
            turns: Turns::default(),
            running: true,
        }
    }

    /// Hands each item of `stream` to `handler`.
    /// Within a spin, handlers run in the order in which they were added.
    pub(crate) fn take<T>(
        &mut self,
        mut stream: impl Stream<Item = T> + Unpin + Send + 'static,
        mut handler: impl FnMut(T) + Send + 'static,
    ) {
        self.handlers.push(Box::new(move || {
            if let Some(Some(item)) = stream.next().now_or_never() {
                handler(item);
            }
        }));
    }

    /// Offers a service. `handler` runs in order of arrival; the answer that it promises is
    /// awaited and sent on the runtime.
    pub(crate) fn serve<S, F>(
        &mut self,
        name: &str,
        mut handler: impl FnMut(S::Request) -> F + Send + 'static,
    ) -> r2r::Result<()>
    where
        S: WrappedServiceTypeSupport<Request: Send, Response: Send> + 'static,
        F: Future<Output = S::Response> + Send + 'static,
    {
        let qos = QosProfile::services_default().keep_last(SERVICE_DEPTH);
        let requests = self.node.create_service::<S>(name, qos)?;
        let (name, turns) = (Arc::<str>::from(name), self.turns.for_another_service());
        self.take(requests, move |mut request: ServiceRequest<S>| {
            let response = handler(std::mem::take(&mut request.message));
            tokio::spawn(turns.clone().answer(name.clone(), request, response));
        });
        Ok(())
    }

    /// Subscribes to a topic for the life of the node.
    pub(crate) fn listen<M: WrappedTypesupport + Send + 'static>(
        &mut self,
        name: &str,
        qos: QosProfile,
        handler: impl FnMut(M) + Send + 'static,
    ) -> r2r::Result<()> {
        let messages = self.node.subscribe::<M>(name, qos)?;
        self.take(messages, handler);
        Ok(())
    }

    pub(crate) fn topic<M: WrappedTypesupport>(
        &mut self,
        name: &str,
        qos: QosProfile,
    ) -> r2r::Result<Topic<M>> {
        Ok(Topic(Mutex::new(self.node.create_publisher(name, qos)?)))
    }

    /// Waits up to `timeout` for something to arrive, and handles it.
    pub(super) fn spin_once(&mut self, timeout: Duration) {
        self.node.spin_once(timeout);
        self.handlers.iter_mut().for_each(|handler| handler());
    }

    /// Starts the thread. The receiver wakes when it has ended, by a panic too.
    pub(crate) fn start(mut self) -> r2r::Result<(Spin, oneshot::Receiver<()>)> {
        // r2r has no guard condition, so a hidden topic cuts a spin short.
        let qos = QosProfile::default().keep_last(1);
        self.listen("~/_nudge", qos.clone(), |_: Empty| {})?;
        let nudge = Arc::new(self.topic("~/_nudge", qos)?);
        let (jobs, inbox) = mpsc::channel::<Job>();
        let (alive, ended) = oneshot::channel();
        let runtime = tokio::runtime::Handle::current();
        let spin = move || {
            let _runtime = runtime.enter();
            while self.running {
                self.spin_once(SPIN_TIMEOUT);
                inbox.try_iter().for_each(|job| job(&mut self));
            }
            // Dropping the node tells its peers at once that it has gone.
            drop(self);
            drop(alive);
        };
        let thread = thread::Builder::new().name("ros-spin".into());
        thread.spawn(spin).expect("a thread can be started");
        Ok((Spin { jobs, nudge }, ended))
    }
}

/// Reaches the spin thread from other threads.
#[derive(Clone)]
pub(crate) struct Spin {
    jobs: mpsc::Sender<Job>,
    nudge: Arc<Topic<Empty>>,
}

impl Spin {
    /// Runs `job` between two spins. Gives nothing if the thread has ended.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Spinner) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, result) = oneshot::channel();
        let job = Box::new(|spinner: &mut Spinner| drop(reply.send(job(spinner))));
        self.jobs.send(job).ok()?;
        self.nudge();
        result.await.ok()
    }

    /// Ends the present spin now.
    pub(crate) fn nudge(&self) {
        self.nudge.publish(&Empty {});
    }

    /// Ends the thread, and waits until the node has left the ROS graph.
    pub(crate) async fn stop(&self, ended: impl Future) {
        if self.run(|spinner| spinner.running = false).await.is_some() {
            ended.await;
        }
    }
}
