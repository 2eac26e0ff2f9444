//! A bounded queue to a thread, so that a slow sink never stalls the pump.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

const CAPACITY: usize = 4096;
/// How long a drop waits for the sink to take what is left.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// What the sink is given.
pub(super) enum Item<M> {
    Message(M),
    /// This many messages found the queue full, just here in the stream.
    Dropped(u64),
}

pub(super) struct Offload<M> {
    queue: Option<SyncSender<Item<M>>>,
    dropped: u64,
    finished: Receiver<()>,
}

impl<M: Send + 'static> Offload<M> {
    /// If the system refuses the thread, every message is dropped.
    pub fn start(sink: impl FnOnce(Receiver<Item<M>>) + Send + 'static) -> Self {
        let (queue, items) = mpsc::sync_channel(CAPACITY);
        let (running, finished) = mpsc::channel();
        let _ = std::thread::Builder::new()
            .name("uniflow-log".into())
            .spawn(move || {
                sink(items);
                drop(running);
            });
        Self {
            queue: Some(queue),
            dropped: 0,
            finished,
        }
    }
}

impl<M> Offload<M> {
    pub fn send(&mut self, message: M) {
        if !(self.report_dropped() && self.try_send(Item::Message(message))) {
            self.dropped += 1;
        }
    }

    fn report_dropped(&mut self) -> bool {
        if self.dropped > 0 && self.try_send(Item::Dropped(self.dropped)) {
            self.dropped = 0;
        }
        self.dropped == 0
    }

    fn try_send(&self, item: Item<M>) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| queue.try_send(item).is_ok())
    }
}

impl<M> Drop for Offload<M> {
    fn drop(&mut self) {
        let began = std::time::Instant::now();
        while !self.report_dropped() && began.elapsed() < FLUSH_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.queue = None;
        // Nothing is ever sent: the thread ends by hanging up.
        let _ = self
            .finished
            .recv_timeout(FLUSH_TIMEOUT.saturating_sub(began.elapsed()));
    }
}
