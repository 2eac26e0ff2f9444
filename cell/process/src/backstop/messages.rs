//! What the backstop says on the controller's standard error, without ever waiting for a reader.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::thread;
use std::time::Duration;

use uniflow_value::printable;

/// How long the last lines may wait for a reader.
const FLUSH_LIMIT: Duration = Duration::from_millis(100);

enum Entry {
    Line(String),
    ReleasePipe,
}

pub(super) struct Messages {
    name: &'static str,
    queue: flume::Sender<Entry>,
    written: flume::Receiver<()>,
}

impl Messages {
    pub(super) fn start(name: &'static str) -> io::Result<Messages> {
        let ((queue, entries), (writing, written)) = (flume::unbounded(), flume::bounded(0));
        let stderr = fs::metadata("/proc/self/fd/2");
        let is_pipe = stderr.is_ok_and(|file| file.file_type().is_fifo());
        let nowhere = File::options().write(true).open("/dev/null")?;
        thread::Builder::new()
            .name("stderr".into())
            .spawn(move || {
                let _writing = writing;
                for entry in entries {
                    match entry {
                        Entry::Line(line) => _ = io::stderr().write_all(line.as_bytes()),
                        Entry::ReleasePipe if is_pipe => _ = nix::unistd::dup2_stderr(&nowhere),
                        Entry::ReleasePipe => {}
                    }
                }
            })?;
        Ok(Messages {
            name,
            queue,
            written,
        })
    }

    pub(super) fn say(&self, text: impl Display) {
        let line = format!("{}: {}\n", self.name, printable(&text.to_string()));
        let _ = self.queue.send(Entry::Line(line));
    }

    /// Whoever reads the controller through a pipe waits for its end, perhaps to restart it.
    /// A terminal, a file or the journal goes on hearing from the backstop.
    pub(super) fn release_pipe(&self) {
        let _ = self.queue.send(Entry::ReleasePipe);
    }

    pub(super) fn flush(self) {
        drop(self.queue);
        let _ = self.written.recv_timeout(FLUSH_LIMIT);
    }
}
