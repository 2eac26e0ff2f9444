//! The cell's state for the page. However many pages are open, the pump is asked at a bounded rate.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use uniflow_control::{CellHandle, Snapshot};
use uniflow_value::Refusal;

/// How long one snapshot serves every client.
const SHARED_FOR: Duration = Duration::from_millis(100);
const ANSWER_WITHIN: Duration = Duration::from_secs(1);

type Question = <uniflow_control::Reply<Snapshot> as IntoFuture>::IntoFuture;

#[derive(Default)]
pub(super) struct Snapshots(Mutex<Asking>);

#[derive(Default)]
struct Asking {
    last: Option<(Instant, Arc<Snapshot>)>,
    /// Kept until it is answered: questions to a stalled pump would fill the queue of commands.
    open: Option<Question>,
}

impl Snapshots {
    pub(super) async fn get(&self, cell: &CellHandle) -> Result<Arc<Snapshot>, String> {
        match timeout_at(Instant::now() + ANSWER_WITHIN, self.ask(cell)).await {
            Ok(answer) => answer.map_err(|refusal| refusal.message),
            Err(_) => Err("the pump does not answer".into()),
        }
    }

    async fn ask(&self, cell: &CellHandle) -> Result<Arc<Snapshot>, Refusal> {
        let mut asking = self.0.lock().await;
        if let Some((taken, snapshot)) = &asking.last
            && taken.elapsed() < SHARED_FOR
        {
            return Ok(snapshot.clone());
        }
        // The answer to a question that was given up on may have lain there for long.
        if let Some(old) = &mut asking.open {
            let _ = old.await;
        }
        let answer = asking.open.insert(cell.snapshot().into_future()).await;
        asking.open = None;
        let snapshot = Arc::new(answer?);
        asking.last = Some((Instant::now(), snapshot.clone()));
        Ok(snapshot)
    }
}
