//! The backstop: a second process that makes the devices safe when the controller dies.
//!
//! It is the controller's own program, run again, so it has the same drivers. The controller sends
//! it the text of the cell file, and opens no link until it has checked that and is ready. From
//! then on it needs nothing from the disk. This file is the controller's side.

mod detach;
mod messages;
mod serve;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uniflow_drivers::Wiring;
use uniflow_file::Source;

use crate::Claim;
use crate::claim::{Notice, Role};
use crate::safing::can_be_made_safe;
pub use serve::serve_if_backstop;

/// What `ps` calls it. It lacks the word uniflow, so that killing by that name spares it.
const NAME: &str = "cell-backstop";
/// How long it tries a device that does not confirm.
const KEEPS_TRYING: Duration = Duration::from_secs(60);

const START_LIMIT: Duration = Duration::from_secs(60);
/// The pause after a replacement has failed to start.
const RETRY: Duration = Duration::from_secs(5);
/// The backstop's answers. The program may print other lines before it comes to them.
const READY: &str = "backstop ready";
const FAILED: &str = "backstop failed: ";

/// Whether this program turns into a backstop when it is run as one. No other may be run again.
static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// The first line on the backstop's standard input. A second names the devices that an orderly end
/// has left unconfirmed. The end of the input without one means that the controller has died.
#[derive(Serialize, Deserialize)]
struct Order {
    controller: u32,
    file_name: String,
    file_text: String,
    devices: Vec<String>,
    notice: Notice,
    lock_memory: bool,
}

enum Event {
    Ready,
    Died(String),
    /// The controller has ended in good order, but for these devices.
    Ended(Vec<String>),
}

/// A running backstop, which is replaced if it dies. Dropping this ends it, and it writes nothing.
pub struct Backstop {
    devices: Vec<String>,
    events: flume::Sender<Event>,
    thread: Option<JoinHandle<()>>,
}

impl Backstop {
    /// Starts one for the devices of `wiring`, which come from `source`, and waits until it is
    /// ready. It has the priority and the CPU of the calling thread.
    ///
    /// There is none if nothing can be made safe, or the program has not called [`serve_if_backstop`].
    pub fn start(
        source: &Source,
        wiring: &Wiring,
        claim: &Claim,
        lock_memory: bool,
    ) -> io::Result<Option<Backstop>> {
        let devices = wiring.devices.iter().filter(|spec| can_be_made_safe(spec));
        let devices: Vec<_> = devices.map(|spec| spec.name.clone()).collect();
        if devices.is_empty() {
            return Ok(None);
        }
        if !CAN_SERVE.load(SeqCst) {
            tracing::warn!(
                "nothing will stop the devices if this process dies; \
                 call `uniflow_app::backstop` at the start of `main`"
            );
            return Ok(None);
        }
        let mut notice = claim.notice();
        (notice.role, notice.who) = (Role::Backstop, format!("the backstop of {}", notice.who));
        let order = serde_json::to_string(&Order {
            controller: process::id(),
            file_name: source.name().into(),
            file_text: source.text().into(),
            devices: devices.clone(),
            notice,
            lock_memory,
        })?;

        let ((events, heard), (tell, started)) = (flume::unbounded(), flume::bounded(1));
        let sender = events.clone();
        let keep = move || keep_running(&order, &sender, &heard, &tell);
        let thread = Some(thread::Builder::new().name("backstop".into()).spawn(keep)?);
        let backstop = Backstop {
            devices,
            events,
            thread,
        };
        let late = |_| Err(format!("it was not ready within {START_LIMIT:?}"));
        match started.recv_timeout(START_LIMIT).unwrap_or_else(late) {
            Ok(()) => Ok(Some(backstop)),
            Err(cause) => Err(io::Error::other(format!(
                "the backstop, which stops the devices if this process dies, did not start: {cause}"
            ))),
        }
    }

    /// Leaves it to go on trying these devices, if any. Close the links first.
    pub fn leave(self, not_safe: &[String]) {
        let mut unconfirmed = self.devices.clone();
        unconfirmed.retain(|device| not_safe.contains(device));
        if !unconfirmed.is_empty() {
            let names = unconfirmed.join(", ");
            tracing::warn!(
                "the backstop goes on trying for {KEEPS_TRYING:?} to make safe: {names}"
            );
        }
        let _ = self.events.send(Event::Ended(unconfirmed));
    }
}

impl Drop for Backstop {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Ended(Vec::new()));
        self.thread.take().map(JoinHandle::join);
    }
}

/// Runs one backstop after another until the controller ends. `started` hears how the first went.
fn keep_running(
    order: &str,
    events: &flume::Sender<Event>,
    heard: &flume::Receiver<Event>,
    started: &flume::Sender<Result<(), String>>,
) {
    loop {
        let mut was_ready = false;
        let cause = match spawn(order, events.clone()) {
            Err(error) => error.to_string(),
            Ok(child) => loop {
                match heard.recv().expect("`events` is still here") {
                    Event::Ready => {
                        was_ready = true;
                        let _ = started.try_send(Ok(()));
                    }
                    Event::Ended(unconfirmed) => return hand_over(child, &unconfirmed),
                    Event::Died(cause) => {
                        end(child);
                        break cause;
                    }
                }
            },
        };
        if started.try_send(Err(cause.clone())).is_err() {
            tracing::error!("the backstop is gone, and is being replaced: {cause}");
        }
        if !was_ready && let Ok(Event::Ended(_)) = heard.recv_timeout(RETRY) {
            return;
        }
    }
}

fn spawn(order: &str, events: flume::Sender<Event>) -> io::Result<Child> {
    // This path is the running program even after its file was replaced or deleted.
    let mut child = Command::new("/proc/self/exe")
        .arg0(NAME)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let answers = BufReader::new(child.stdout.take().expect("it is piped"));
    let listen = move || {
        let mut cause = "its process ended".to_owned();
        for line in answers.split(b'\n').map_while(Result::ok) {
            match String::from_utf8_lossy(&line) {
                line if line == READY => drop(events.send(Event::Ready)),
                line => cause = line.strip_prefix(FAILED).map_or(cause, str::to_owned),
            }
        }
        let _ = events.send(Event::Died(cause));
    };
    if let Err(error) = thread::Builder::new().name("backstop".into()).spawn(listen) {
        end(child);
        return Err(error);
    }
    send(&mut child, order);
    Ok(child)
}

/// A backstop that cannot be written to has died, which its output tells.
fn send(child: &mut Child, line: &str) {
    let _ = writeln!(child.stdin.as_mut().expect("it is piped"), "{line}");
}

fn hand_over(mut child: Child, unconfirmed: &[String]) {
    if unconfirmed.is_empty() {
        return end(child);
    }
    send(&mut child, &serde_json::json!(unconfirmed).to_string());
    // A node outlives its cell, and must not collect dead children.
    let _ = thread::Builder::new().spawn(move || child.wait());
}

/// It is killed before its input closes, which it would take for the controller's death.
fn end(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}
