//! Writes a trace to disk after an alarm, on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use super::{merge, trace};
use crate::Monitor;

/// How long after an alarm the trace goes on, to show the stop and the alarms that followed from it.
const AFTERMATH: Duration = Duration::from_secs(1);
/// How long a shutdown waits for a disk.
const SAVE_WITHIN: Duration = Duration::from_secs(5);
const SUFFIX: &str = ".trace.json";

/// Saves a trace after each alarm. Dropping it saves one that is pending, and ends its thread.
pub struct Saver {
    /// Dropped to stop the thread.
    running: Option<Sender<()>>,
    bell: SyncSender<()>,
    /// Disconnects when the thread ends.
    ended: parking_lot::Mutex<Receiver<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Saver {
    pub(crate) fn start(monitor: Monitor) -> io::Result<Self> {
        let calls = monitor.recorder.calls.lock().take();
        let calls = calls.ok_or(io::Error::other("this monitor has had a saver already"))?;
        let bell = monitor.recorder.bell.clone();
        let ((running, stop), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("recorder".into());
        let thread = thread.spawn(move || {
            let _alive: Sender<()> = alive;
            let mut stopping = false;
            while !stopping && calls.recv().is_ok() {
                stopping = stop.recv_timeout(Duration::ZERO) != Err(RecvTimeoutError::Timeout);
                save_pending(&monitor, &stop);
            }
        })?;
        Ok(Saver {
            running: Some(running),
            bell,
            ended: ended.into(),
            thread: Some(thread),
        })
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.running = None;
        let _ = self.bell.try_send(());
        if self.ended.lock().recv_timeout(SAVE_WITHIN) == Err(RecvTimeoutError::Disconnected) {
            self.thread.take().map(JoinHandle::join);
        } else {
            tracing::warn!("the trace of the last alarm was not saved within {SAVE_WITHIN:?}");
        }
    }
}

fn save_pending(monitor: &Monitor, stop: &Receiver<()>) {
    let recorder = &monitor.recorder;
    if recorder.unsaved.is_empty() || monitor.settings.keep == 0 {
        return;
    }
    // Read at once too, since a busy cell's aftermath would push the cause out.
    let (raised, before) = (jiff::Timestamp::now(), recorder.read_all());
    let _ = stop.recv_timeout(AFTERMATH);
    let alarm = recorder.unsaved.pop().unwrap_or_default();
    let text = trace(&monitor.plan, &merge([before, recorder.read_all()]));

    let [saved, failed] = &monitor.metrics.traces;
    let name = format!("{}-{alarm}", raised.strftime("%Y-%m-%dT%H%M%S%.3fZ"));
    match write(monitor, &plain(&name), &text) {
        Ok(path) => {
            saved.inc();
            tracing::info!("what led to the alarm is in {}", path.display());
        }
        Err(error) => {
            failed.inc();
            tracing::warn!("the trace of the alarm was not saved: {error}");
        }
    }
}

/// A name with a user's text in it, as one harmless part of a path.
fn plain(text: &str) -> String {
    let keep = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let text = text.chars().take(60);
    text.map(|c| if keep(c) { c } else { '_' }).collect()
}

fn folder(monitor: &Monitor) -> io::Result<PathBuf> {
    let mut folder = match (&monitor.settings.folder, monitor.state.get()) {
        (Some(folder), _) => folder.clone(),
        (None, Some(state)) => state.join("traces"),
        (None, None) => uniflow_control::state_folder(&monitor.plan)?.join("traces"),
    };
    // A drill must not push out the trace of a real fault.
    folder.extend(monitor.simulated.then_some("simulated"));
    Ok(folder)
}

fn write(monitor: &Monitor, name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = folder(monitor)?;
    let path = folder.join(format!("{name}{SUFFIX}"));
    // A trace appears whole or not at all, and old ones go only once it has.
    let partial = folder.join(".partial");
    let written = fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&partial, text))
        .and_then(|()| fs::rename(&partial, &path))
        .and_then(|()| prune(&folder, &path, monitor.settings.keep));
    if let Err(error) = written {
        let _ = fs::remove_file(partial);
        return Err(io::Error::other(format!("{}: {error}", folder.display())));
    }
    Ok(path)
}

/// Removes the oldest traces, but never `newest`: a controller's clock can be set back.
fn prune(folder: &Path, newest: &Path, keep: usize) -> io::Result<()> {
    let mut others = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_dated = name.starts_with(|c: char| c.is_ascii_digit()) && name.contains("Z-");
        if is_dated && name.ends_with(SUFFIX) && entry.path() != newest {
            others.push(entry.path());
        }
    }
    others.sort();
    others
        .iter()
        .rev()
        .skip(keep - 1)
        .try_for_each(fs::remove_file)
}
