//! Sends `tracing` events to standard error, from a thread of its own: a terminal or a pipe that
//! takes no more must never hold up a thread that stops devices.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use uniflow_value::printable;

use crate::exit::complain;

/// Lines wait here to be written. Past this, new lines are counted and dropped.
const QUEUE: usize = 8192;

/// How many lines are kept while the table has the terminal.
const TAIL: usize = 1000;

enum Entry {
    Line(String),
    /// Dropped when all that came before has been written.
    Mark(flume::Sender<()>),
}

/// The process's log.
#[derive(Clone)]
pub(crate) struct Log {
    queue: flume::Sender<Entry>,
    dropped: Arc<AtomicU64>,
    tail: Tail,
}

/// The last lines of the log. They are kept only while the table has the terminal.
#[derive(Clone, Default)]
pub(crate) struct Tail(Arc<Mutex<Option<VecDeque<String>>>>);

impl Log {
    /// Makes it the `tracing` subscriber, unless the process already has one.
    pub(crate) fn install(level: LevelFilter) -> io::Result<Log> {
        let (queue, entries) = flume::bounded(QUEUE);
        let log = Log {
            queue,
            dropped: Arc::default(),
            tail: Tail::default(),
        };
        let (dropped, tail) = (log.dropped.clone(), log.tail.clone());
        let shares_terminal = io::stderr().is_terminal();
        let write = move |line: String| {
            if !(tail.push(&line) && shares_terminal) {
                complain(line);
            }
        };
        thread::Builder::new()
            .name("stderr".into())
            .spawn(move || {
                for entry in entries {
                    match dropped.swap(0, Relaxed) {
                        0 => {}
                        lost => write(format!("{lost} lines of the log were not read in time")),
                    }
                    match entry {
                        Entry::Line(line) => write(printable(&line)),
                        Entry::Mark(mark) => drop(mark),
                    }
                }
            })?;
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(level)
            .with_ansi(false)
            .with_target(false);
        let _ = subscriber.with_writer(move || writer.clone()).try_init();
        Ok(log)
    }

    pub(crate) fn tail(&self) -> &Tail {
        &self.tail
    }

    /// Blocks until all that has been logged is written.
    pub(crate) fn drain(&self) {
        let (mark, reached) = flume::bounded(0);
        let _ = self.queue.send(Entry::Mark(mark));
        let _ = reached.recv();
    }
}

/// The subscriber writes each event in one call.
impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = Entry::Line(String::from_utf8_lossy(bytes).into());
        if self.queue.try_send(line).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Tail {
    /// Starts to keep lines, unless it has already.
    pub(crate) fn open(&self) {
        self.0.lock().get_or_insert_default();
    }

    /// Ends that, and gives those kept.
    pub(crate) fn close(&self) -> VecDeque<String> {
        self.0.lock().take().unwrap_or_default()
    }

    /// Whether the line was kept.
    pub(crate) fn push(&self, line: &str) -> bool {
        let Some(lines) = &mut *self.0.lock() else {
            return false;
        };
        if lines.len() == TAIL {
            lines.pop_front();
        }
        lines.push_back(line.into());
        true
    }

    /// At most `count` lines, oldest first.
    pub(crate) fn last(&self, count: usize) -> Vec<String> {
        let lines = self.0.lock();
        let older = lines
            .as_ref()
            .map_or(0, |lines| lines.len().saturating_sub(count));
        lines.iter().flatten().skip(older).cloned().collect()
    }
}
