//! Sends `tracing` events to the ROS log: the console, the log file and `/rosout`.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use r2r::rcl_interfaces::msg::Log;
use r2r::{LogSeverity, QosProfile};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Clock, Spinner, text};

/// Lines wait here for the thread that writes them. Past this, new lines are counted and dropped.
const QUEUE: usize = 4096;

enum Entry {
    Line(&'static Metadata<'static>, String),
    Flush(mpsc::Sender<()>),
}

/// The way to the thread that writes the log.
pub(crate) struct Logs(SyncSender<Entry>);

impl Logs {
    /// Makes the ROS log the process's `tracing` subscriber, unless it already has one.
    pub(crate) fn install(spinner: &mut Spinner, clock: Clock) -> r2r::Result<Logs> {
        let name = spinner.node.logger().to_owned();
        let args: Vec<String> = std::env::args().collect();
        // Up to Humble, rcl publishes `/rosout` by itself. Since then the client library must.
        let wanted = r2r::ROS_DISTRO != "humble" && !args.contains(&"--disable-rosout-logs".into());
        let qos = QosProfile::default().transient_local().keep_last(1000);
        let qos = qos.lifespan(Duration::from_secs(10));
        let rosout = wanted.then(|| spinner.topic("/rosout", qos)).transpose()?;

        let (queue, entries) = mpsc::sync_channel(QUEUE);
        let forward = Forward {
            queue: queue.clone(),
            dropped: AtomicU64::new(0),
        };
        let subscriber = tracing_subscriber::registry()
            .with(level(&args, &name))
            .with(forward);
        let _ = tracing::subscriber::set_global_default(subscriber);

        let write = move |entry| match entry {
            Entry::Flush(done) => drop(done),
            Entry::Line(origin, line) => {
                let (severity, level) = severity(*origin.level());
                let (msg, file) = (text(line), origin.file().unwrap_or_default());
                let line = origin.line().unwrap_or_default();
                r2r::log(&msg, &name, file, line, severity);
                if let Some(rosout) = &rosout {
                    let (stamp, name, file) = (clock.now(), name.clone(), file.into());
                    let function = origin.target().into();
                    rosout.publish(&Log {
                        stamp,
                        level,
                        name,
                        msg,
                        file,
                        function,
                        line,
                    });
                }
            }
        };
        let thread = thread::Builder::new().name("ros-log".into());
        thread
            .spawn(|| entries.into_iter().for_each(write))
            .expect("a thread can be started");
        Ok(Logs(queue))
    }

    /// Waits until what has been logged is written, but not for ever on a blocked console.
    pub(crate) fn flush(&self) {
        let (done, written) = mpsc::channel();
        if self.0.try_send(Entry::Flush(done)).is_ok() {
            let _ = written.recv_timeout(Duration::from_secs(2));
        }
    }
}

fn severity(level: Level) -> (LogSeverity, u8) {
    match level {
        Level::ERROR => (LogSeverity::Error, Log::ERROR as u8),
        Level::WARN => (LogSeverity::Warn, Log::WARN as u8),
        Level::INFO => (LogSeverity::Info, Log::INFO as u8),
        _ => (LogSeverity::Debug, Log::DEBUG as u8),
    }
}

/// The level that `--log-level` gives `logger`. r2r has no safe way to ask rcl.
fn level(args: &[String], logger: &str) -> LevelFilter {
    let rules = args.windows(2).filter(|pair| pair[0] == "--log-level");
    let rules = rules.map(|pair| pair[1].split_once(":=").unwrap_or(("", &pair[1])));
    let applies =
        |name: &str| name.is_empty() || name == logger || logger.starts_with(&format!("{name}."));
    // The most specific rule wins, and among equals the last.
    let rule = rules
        .filter(|(name, _)| applies(name))
        .max_by_key(|(name, _)| name.len());
    match rule.map(|(_, level)| level.to_lowercase()).as_deref() {
        Some("debug") => LevelFilter::DEBUG,
        Some("warn") => LevelFilter::WARN,
        Some("error") => LevelFilter::ERROR,
        Some("fatal") => LevelFilter::OFF,
        _ => LevelFilter::INFO,
    }
}

struct Forward {
    queue: SyncSender<Entry>,
    dropped: AtomicU64,
}

impl<S: Subscriber> Layer<S> for Forward {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut line, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(fields, " {name}={value:?}"),
            };
        });
        line += &fields;
        let dropped = self.dropped.swap(0, Ordering::Relaxed);
        if dropped > 0 {
            let _ = write!(line, " ({dropped} earlier lines were dropped)");
        }
        if self
            .queue
            .try_send(Entry::Line(event.metadata(), line))
            .is_err()
        {
            self.dropped.fetch_add(dropped + 1, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_log_level_wins() {
        for (rules, expected) in [
            ("", LevelFilter::INFO),
            ("WARN", LevelFilter::WARN),
            ("warn debug", LevelFilter::DEBUG),
            ("line.left:=error line:=warn debug", LevelFilter::ERROR),
            ("line:=warn debug", LevelFilter::WARN),
            ("rcl:=debug line.le:=debug", LevelFilter::INFO),
        ] {
            let args = rules
                .split_whitespace()
                .flat_map(|rule| ["--log-level", rule]);
            let args: Vec<String> = args.map(Into::into).collect();
            assert_eq!(level(&args, "line.left"), expected, "{rules}");
        }
    }
}
