//! Flows and pumps as seen from other threads.

use crate::flow::FlowCore;
use crate::latch::{Latch, WaitError, lock};
use crate::task::Entrant;
use crate::{
    Control, Flow, FlowId, Handle, Place, PostError, Pump, Refusal, Reply, Run, RunId, StartKind,
    Task, WaitsFor, code,
};
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

/// Whether something is busy, in a form that other threads can wait on.
#[derive(Default)]
pub(crate) struct Busy(Mutex<Option<Arc<Latch>>>);

impl Busy {
    pub fn set(&self, busy: bool) {
        let mut idle_again = lock(&self.0);
        if busy {
            idle_again.get_or_insert_with(|| Latch::new(WaitsFor::Reply));
        } else if let Some(latch) = idle_again.take() {
            latch.open();
        }
    }

    pub fn wait(&self, pump: ThreadId, timeout: Duration) -> Result<(), WaitError> {
        let idle_again = lock(&self.0).clone();
        idle_again.map_or(Ok(()), |latch| latch.block(pump, timeout))
    }
}

/// What a flow is doing, as of its last turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Its oldest run.
    pub run: RunId,
    /// That run's task and step.
    pub place: Place,
    /// How many steps the run has left behind.
    pub ordinal: u64,
    /// What the step last said with [`Cx::describe`](crate::Cx::describe).
    pub description: Option<String>,
}

/// What the pump publishes about a flow that has a [`RemoteFlow`].
#[derive(Default)]
pub(crate) struct Published {
    status: Mutex<Option<Status>>,
    busy: Busy,
}

/// A [`Flow`] for other threads, made by [`Control::remote`]. Its queries never wait for the pump.
pub struct RemoteFlow<F> {
    id: FlowId,
    name: Arc<str>,
    pump: Handle,
    published: Arc<Published>,
    state: PhantomData<fn() -> F>,
}

impl Control {
    /// A handle through which other threads can start and watch a flow. From now on the flow
    /// publishes its status after each turn, which costs a lock.
    ///
    /// # Panics
    /// If the flow belongs to another pump.
    #[track_caller]
    pub fn remote<F>(&self, flow: &Flow<F>) -> RemoteFlow<F> {
        let core = &flow.core;
        assert!(
            core.pump.is(&self.handle),
            "{} is a flow of another pump",
            core.name
        );
        let published = core.published.get_or_init(Arc::default).clone();
        self.publish(core);
        RemoteFlow {
            id: core.id,
            name: core.name.clone(),
            pump: self.handle(),
            published,
            state: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn publish(&self, flow: &FlowCore) {
        if let Some(published) = flow.published.get() {
            self.publish_to(published, flow);
        }
    }

    fn publish_to(&self, published: &Published, flow: &FlowCore) {
        let status = flow.runs.borrow().values().next().map(|run| Status {
            run: run.id,
            place: self.place(run),
            ordinal: run.ordinal.get(),
            description: run.description.borrow().clone(),
        });
        let busy = status.is_some();
        *lock(&published.status) = status;
        published.busy.set(busy);
    }
}

impl<F: 'static> RemoteFlow<F> {
    /// Starts `task`, and blocks for the pump's answer, which takes one round.
    /// Async code uses [`post_start`](Self::post_start), and the pump's own thread [`Control::start`].
    #[track_caller]
    pub fn start(&self, task: impl Task<Flow = F> + Send) -> Result<Run, Refusal> {
        if thread::current().id() == self.pump.thread() {
            return Err(Refusal::new(
                code::INVALID,
                WaitError::OnPumpThread.to_string(),
            ));
        }
        match self.post_start(task).map(|reply| reply.wait(Duration::MAX)) {
            Ok(Ok(answer)) => answer,
            Err(full @ PostError::Full) => Err(Refusal::new(code::BUSY, full.to_string())),
            Err(PostError::Gone) | Ok(Err(_)) => {
                Err(Refusal::new(code::STOPPING, PostError::Gone.to_string()))
            }
        }
    }

    /// Asks the pump to start `task`, without waiting for the answer.
    #[track_caller]
    pub fn post_start(
        &self,
        task: impl Task<Flow = F> + Send,
    ) -> Result<Reply<Result<Run, Refusal>>, PostError> {
        let (id, caller) = (self.id, Location::caller());
        self.pump.post(move |pump| {
            let flow = pump.get_flow::<F>(id).expect("a pump keeps its flows");
            pump.launch_from(
                caller,
                &flow.core,
                Entrant::new(&flow, task),
                StartKind::Root,
                None,
            )
        })
    }

    /// The flow's id, for use in a [post](Handle::post).
    pub fn id(&self) -> FlowId {
        self.id
    }

    /// The flow's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the flow is doing, or `None` if it is idle.
    pub fn status(&self) -> Option<Status> {
        lock(&self.published.status).clone()
    }

    /// Whether no task is running.
    pub fn is_idle(&self) -> bool {
        lock(&self.published.status).is_none()
    }

    /// Blocks until the flow is idle, or has been since the call.
    pub fn wait_idle(&self, timeout: Duration) -> Result<(), WaitError> {
        self.published.busy.wait(self.pump.thread(), timeout)
    }
}

impl<F> Clone for RemoteFlow<F> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            pump: self.pump.clone(),
            published: self.published.clone(),
            ..*self
        }
    }
}

/// A pump on a thread of its own, made by [`Pump::spawn`]. It dereferences to the pump's
/// [`Handle`]. Dropping it stops the pump and waits for the cleanups.
#[must_use = "dropping this stops the pump"]
pub struct PumpThread {
    handle: Handle,
    thread: Option<JoinHandle<()>>,
}

impl Pump {
    /// Starts a thread, has `setup` build a pump there, and runs it. What `setup` returns beside
    /// the pump, such as [`RemoteFlow`]s, comes back to the caller.
    ///
    /// ```
    /// # use uniflow::prelude::*;
    /// let (pump, counter) = Pump::spawn(|| {
    ///     let pump = Pump::new();
    ///     let counter = pump.remote(&pump.add("counter", 0));
    ///     (pump, counter)
    /// });
    /// assert!(counter.is_idle());
    /// let flows = pump.post(|pump| pump.flows().len())?.wait(Duration::from_secs(60))?;
    /// assert_eq!(flows, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If `setup` does, or the system refuses a thread.
    pub fn spawn<R: Send + 'static>(
        setup: impl FnOnce() -> (Pump, R) + Send + 'static,
    ) -> (PumpThread, R) {
        let (built, ready) = mpsc::channel();
        let run = move || {
            let (mut pump, result) = setup();
            if built.send((pump.handle(), result)).is_ok() {
                pump.run();
            }
        };
        let thread = thread::Builder::new()
            .name("uniflow".into())
            .spawn(run)
            .expect("a thread for the pump");
        let (handle, result) = ready.recv().expect("the pump's setup panicked");
        (
            PumpThread {
                handle,
                thread: Some(thread),
            },
            result,
        )
    }
}

impl Deref for PumpThread {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for PumpThread {
    fn drop(&mut self) {
        self.handle.stop();
        if let Some(pump) = self
            .thread
            .take_if(|pump| pump.thread().id() != thread::current().id())
        {
            // A panic over there has been printed already, and drop has nobody to return it to.
            let _ = pump.join();
        }
    }
}
