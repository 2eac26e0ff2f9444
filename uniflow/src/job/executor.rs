//! Where jobs run.

use crate::latch::{lock, unparker};
use crate::outcome::guarded;
use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::Context;
use std::thread;

type Closure = Box<dyn FnOnce() + Send>;

/// A job's future, as an [`Executor`] is given it.
pub type JobFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Runs jobs for a pump; see [`Pump::set_executor`](crate::Pump::set_executor). It is called on
/// the pump thread, and must not block. Work that it drops instead of running reads as failed.
///
/// ```
/// struct Tokio(tokio::runtime::Handle);
///
/// impl uniflow::Executor for Tokio {
///     fn execute(&self, work: Box<dyn FnOnce() + Send>) {
///         self.0.spawn_blocking(work);
///     }
///     fn spawn(&self, future: uniflow::JobFuture) {
///         self.0.spawn(future);
///     }
/// }
/// ```
pub trait Executor: 'static {
    /// Runs blocking work.
    fn execute(&self, work: Box<dyn FnOnce() + Send>);

    /// Runs a future. By default it is blocked on, as work for [`execute`](Self::execute).
    fn spawn(&self, mut future: JobFuture) {
        self.execute(Box::new(move || {
            let waker = unparker();
            while future
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
            {
                thread::park();
            }
        }));
    }
}

/// Runs each job at once, inside the step that submits it; the result shows in the next round.
/// A pump on the manual clock uses this by default, which keeps it deterministic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inline;

impl Executor for Inline {
    fn execute(&self, work: Closure) {
        work();
    }
}

/// Threads that are started as jobs need them, and end with the pump. The default executor.
pub struct Pool {
    sender: Sender<Closure>,
    queue: Arc<Mutex<Receiver<Closure>>>,
    unfinished: Arc<AtomicUsize>,
    threads: Cell<usize>,
    max_threads: usize,
}

impl Pool {
    /// A pool of at most `max_threads` threads, and at least one.
    pub fn new(max_threads: usize) -> Self {
        let (sender, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        Self {
            sender,
            queue,
            unfinished: Arc::default(),
            threads: Cell::new(0),
            max_threads: max_threads.max(1),
        }
    }

    fn add_thread(&self) {
        let (queue, unfinished) = (self.queue.clone(), self.unfinished.clone());
        let serve = move || {
            // A closure, so that the lock is given up before the work begins.
            let receive = || lock(&queue).recv();
            while let Ok(work) = receive() {
                // The work guards itself; this is for a panic in a destructor of what it holds.
                let _ = guarded(work);
                unfinished.fetch_sub(1, Relaxed);
            }
        };
        if thread::Builder::new()
            .name("uniflow-job".into())
            .spawn(serve)
            .is_ok()
        {
            self.threads.update(|threads| threads + 1);
        }
    }
}

impl Executor for Pool {
    fn execute(&self, work: Closure) {
        let threads = self.threads.get();
        if self.unfinished.load(Relaxed) >= threads && threads < self.max_threads {
            self.add_thread();
        }
        // If the system gave no thread at all, the work is dropped and so reads as failed.
        if self.threads.get() > 0 {
            self.unfinished.fetch_add(1, Relaxed);
            self.sender.send(work).expect("the pool holds the receiver");
        }
    }
}
