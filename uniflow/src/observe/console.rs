//! The observer that prints.

use super::offload::{Item, Offload};
use crate::{Event, Observer};
use std::io::{self, Write};
use std::sync::mpsc::Receiver;

/// Writes one aligned line per event, leaving out rounds, wakes and posts. A new pump has one,
/// until it is given another observer.
///
/// A thread of its own does the writing, so a slow sink never stalls the pump. When the sink is
/// 4,096 lines behind, further lines are dropped, and a line says how many.
#[derive(Default)]
pub struct Console {
    /// The sink, if not standard error, until the first line starts the thread.
    sink: Option<Box<dyn Write + Send>>,
    lines: Option<Offload<String>>,
}

impl Console {
    /// Writes to `sink`. The default writes to standard error.
    pub fn to(sink: impl Write + Send + 'static) -> Self {
        Self {
            sink: Some(Box::new(sink)),
            lines: None,
        }
    }
}

impl Observer for Console {
    fn event(&mut self, event: &Event) {
        if event.kind.is_routine() {
            return;
        }
        let lines = self.lines.get_or_insert_with(|| {
            let sink = self.sink.take().unwrap_or_else(|| Box::new(io::stderr()));
            // A sink that fails, such as a closed pipe, ends the log and nothing else.
            Offload::start(|lines| drop(write_lines(lines, sink)))
        });
        lines.send(format!("{event}\n"));
    }
}

fn write_lines(lines: Receiver<Item<String>>, mut sink: impl Write) -> io::Result<()> {
    for item in lines {
        match item {
            Item::Message(line) => sink.write_all(line.as_bytes())?,
            Item::Dropped(count) => writeln!(sink, "({count} lines dropped)")?,
        }
    }
    sink.flush()
}
