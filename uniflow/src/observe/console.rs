//! The observer that prints.

use crate::{Event, Observer};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

const QUEUED_LINES: usize = 4096;
/// How long dropping the observer waits for the sink to take the last lines.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Writes one aligned line per event, leaving out rounds, wakes and posts. A new pump has one,
/// until it is given another observer.
///
/// A thread of its own does the writing, so a slow sink never stalls the pump. When the sink is
/// 4,096 lines behind, further lines are dropped, and a line says how many.
pub struct Console {
    /// The sink, until the first line starts the thread.
    sink: Option<Box<dyn Write + Send>>,
    writer: Option<(SyncSender<String>, Receiver<()>)>,
    dropped: Arc<AtomicU64>,
}

impl Console {
    /// Writes to `sink`. The default writes to standard error.
    pub fn to(sink: impl Write + Send + 'static) -> Self {
        Self {
            sink: Some(Box::new(sink)),
            writer: None,
            dropped: Arc::default(),
        }
    }

    fn start(&mut self, mut sink: Box<dyn Write + Send>) {
        let (lines, queue) = mpsc::sync_channel::<String>(QUEUED_LINES);
        let (running, finished) = mpsc::channel();
        let dropped = self.dropped.clone();
        let write = move || -> io::Result<()> {
            let _running = running;
            for line in queue {
                sink.write_all(line.as_bytes())?;
                match dropped.swap(0, Relaxed) {
                    0 => {}
                    count => writeln!(sink, "({count} lines dropped)")?,
                }
            }
            sink.flush()
        };
        let thread = std::thread::Builder::new()
            .name("uniflow-console".into())
            .spawn(write);
        self.writer = thread.is_ok().then_some((lines, finished));
    }
}

impl Default for Console {
    fn default() -> Self {
        Self::to(io::stderr())
    }
}

impl Observer for Console {
    fn event(&mut self, event: &Event) {
        if event.kind.is_routine() {
            return;
        }
        if let Some(sink) = self.sink.take() {
            self.start(sink);
        }
        if self
            .writer
            .as_ref()
            .is_some_and(|(lines, _)| lines.try_send(format!("{event}\n")).is_err())
        {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if let Some((lines, finished)) = self.writer.take() {
            drop(lines);
            // Nothing is ever sent: the thread ends by hanging up.
            let _ = finished.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}
