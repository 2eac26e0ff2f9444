use std::future::Future;
use std::pin::Pin;
use std::time::Duration;

use flume::{RecvTimeoutError, TryRecvError};
use uniflow_value::{Refusal, code};

/// The answer to a request, which can be awaited, blocked on or polled.
/// Dropping it does not withdraw the request.
#[derive(Debug)]
pub struct Reply<T>(flume::Receiver<Result<T, Refusal>>);

/// The pump's end of a [`Reply`].
pub(crate) struct Answer<T>(flume::Sender<Result<T, Refusal>>);

pub(crate) fn reply<T>() -> (Answer<T>, Reply<T>) {
    let (sender, receiver) = flume::bounded(1);
    (Answer(sender), Reply(receiver))
}

pub(crate) fn shut_down() -> Refusal {
    Refusal::new(code::SHUT_DOWN, "the cell has shut down")
}

impl<T> Answer<T> {
    pub(crate) fn send(self, answer: Result<T, Refusal>) {
        // The caller may have stopped listening.
        let _ = self.0.try_send(answer);
    }

    pub(crate) fn is_wanted(&self) -> bool {
        !self.0.is_disconnected()
    }
}

impl<T> Reply<T> {
    pub(crate) fn ready(result: Result<T, Refusal>) -> Self {
        let (answer, reply) = reply();
        answer.send(result);
        reply
    }

    /// Blocks until the answer comes.
    pub fn wait(self) -> Result<T, Refusal> {
        self.0.recv().unwrap_or_else(|_| Err(shut_down()))
    }

    /// Blocks until the answer comes, or gives `None` after `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<T, Refusal>> {
        match self.0.recv_timeout(timeout) {
            Err(RecvTimeoutError::Timeout) => None,
            answer => Some(answer.unwrap_or_else(|_| Err(shut_down()))),
        }
    }

    /// Takes the answer if it has come. It can be taken once.
    pub fn try_take(&self) -> Option<Result<T, Refusal>> {
        match self.0.try_recv() {
            Err(TryRecvError::Empty) => None,
            answer => Some(answer.unwrap_or_else(|_| Err(shut_down()))),
        }
    }
}

impl<T: Send + 'static> IntoFuture for Reply<T> {
    type Output = Result<T, Refusal>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            self.0
                .into_recv_async()
                .await
                .unwrap_or_else(|_| Err(shut_down()))
        })
    }
}
