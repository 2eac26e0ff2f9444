//! Sending the answers of a service.
//!
//! Fast DDS waits 100 ms for a client that it cannot answer, such as one with the wrong QoS, and
//! r2r cannot spin meanwhile. So answers go one at a time, and after one that blocked the spin
//! thread gets a turn: a stop waits for one such answer, however many are queued.

use std::sync::Arc;
use std::time::{Duration, Instant};

use r2r::{ServiceRequest, WrappedServiceTypeSupport};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

/// An answer that takes longer than this has blocked. The next one then waits as long, so that the
/// spin thread can run.
const BLOCKED: Duration = Duration::from_millis(20);
/// An answer that cannot be sent in this time is dropped, so that answers cannot pile up.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Whose turn it is to answer.
#[derive(Clone, Default)]
pub(super) struct Turns {
    /// Taken first, so that one service's backlog does not stand before the others.
    service: Arc<Mutex<()>>,
    node: Arc<Mutex<()>>,
}

impl Turns {
    pub(super) fn for_another_service(&self) -> Turns {
        Turns {
            service: Arc::default(),
            node: self.node.clone(),
        }
    }

    pub(super) async fn answer<S: WrappedServiceTypeSupport + 'static>(
        self,
        name: Arc<str>,
        request: ServiceRequest<S>,
        response: impl Future<Output = S::Response>,
    ) {
        let response = response.await;
        let turn = async { (self.service.lock().await, self.node.lock().await) };
        let Ok(_turn) = timeout(ANSWER_TIMEOUT, turn).await else {
            return tracing::warn!("an answer of `{name}` was dropped behind blocked ones");
        };
        let began = Instant::now();
        if let Err(error) = request.respond(response) {
            tracing::warn!("a client of `{name}` could not be answered; check its QoS: {error}");
        }
        if began.elapsed() > BLOCKED {
            sleep(BLOCKED).await;
        }
    }
}
