//! The backstop's own life: it gets ready, waits for the controller to die, and makes things safe.

use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use flume::RecvTimeoutError;
use uniflow_drivers::Wiring;
use uniflow_file::{Report, Source};

use super::messages::Messages;
use super::{CAN_SERVE, FAILED, KEEPS_TRYING, NAME, Order, READY, detach};
use crate::Claim;
use crate::safing::Safing;

/// How often it looks for what no event tells.
const POLL: Duration = Duration::from_millis(50);
/// A new controller waits this long at most, so that the devices that answer are stopped first.
const FIRST_ATTEMPT: Duration = Duration::from_millis(500);
/// When it names the devices that have not confirmed yet.
const FIRST_REPORT: Duration = Duration::from_secs(2);

/// If this process was started as a backstop, does that work and never returns. Otherwise it lets
/// [`Backstop::start`](super::Backstop::start) run this program as one. `check` gives a cell
/// file's wiring. Call it before starting any thread.
pub fn serve_if_backstop(check: impl FnOnce(&Source) -> Result<Wiring, Report>) {
    if env::args_os().next().is_none_or(|name| name != NAME) {
        return CAN_SERVE.store(true, SeqCst);
    }
    let Err(error) = serve(check);
    let cause = error.to_string().replace('\n', " ");
    let _ = writeln!(io::stdout(), "\n{FAILED}{cause}");
    process::exit(1);
}

fn serve(
    check: impl FnOnce(&Source) -> Result<Wiring, Report>,
) -> io::Result<std::convert::Infallible> {
    detach::from_controller()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    let checked = check(&Source::new(order.file_name, order.file_text));
    let mut wiring = checked.map_err(|report| io::Error::other(report.to_string()))?;
    keep_only(&mut wiring, &order.devices);
    detach::from_disk(order.lock_memory)?;
    let claim = Claim::post(order.notice)?;
    let (messages, last_words) = (Messages::start()?, listen()?);
    writeln!(io::stdout(), "\n{READY}")?;

    match await_end(order.controller, &last_words) {
        Some(unconfirmed) => {
            keep_only(&mut wiring, &unconfirmed);
            // The controller has named these devices itself.
            messages.release_pipe();
            make_safe(wiring, &claim, messages, false)
        }
        None => {
            messages.say("the controller has died: stopping every device");
            make_safe(wiring, &claim, messages, true)
        }
    }
}

fn keep_only(wiring: &mut Wiring, devices: &[String]) {
    wiring.devices.retain(|spec| devices.contains(&spec.name));
}

/// Gives the devices that the controller leaves unconfirmed, and disconnects if it dies.
fn listen() -> io::Result<flume::Receiver<Vec<String>>> {
    let (send, last_words) = flume::bounded(1);
    thread::Builder::new().name("stdin".into()).spawn(move || {
        let line = io::stdin().lines().next()?.ok()?;
        send.send(serde_json::from_str(&line).ok()?).ok()
    })?;
    Ok(last_words)
}

/// `None` if the controller has died.
fn await_end(controller: u32, last_words: &flume::Receiver<Vec<String>>) -> Option<Vec<String>> {
    // The pipe stays open while a child that the controller has forked lives, and while the kernel
    // writes a core dump, which can take seconds.
    let is_dead = || {
        let status = fs::read_to_string(format!("/proc/{controller}/status"));
        parent_id() != controller || status.is_ok_and(|status| status.contains("CoreDumping:\t1"))
    };
    loop {
        match last_words.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) if !is_dead() => {}
            Err(RecvTimeoutError::Timeout) => return last_words.try_recv().ok(),
            heard => return heard.ok(),
        }
    }
}

fn make_safe(mut wiring: Wiring, claim: &Claim, messages: Messages, mut owes_report: bool) -> ! {
    let start = Instant::now();
    let open = |wiring: &Wiring| loop {
        match Safing::start(wiring) {
            Ok(safing) => return Some(safing),
            // A computer that is out of memory or threads has more once the controller is gone.
            Err(_) if start.elapsed() < KEEPS_TRYING => thread::sleep(POLL),
            Err(error) => {
                messages.say(format_args!("the links cannot be opened: {error}"));
                return None;
            }
        }
    };
    let (mut safing, mut pause) = (open(&wiring), FIRST_ATTEMPT);
    while let Some(running) = &mut safing {
        running.wait(std::mem::replace(&mut pause, POLL));
        let not_safe: Vec<_> = running.results().filter_map(Result::err).collect();
        if not_safe.is_empty() {
            let names: Vec<_> = running.results().flatten().collect();
            messages.say(format_args!("stopped and safe: {}", names.join(", ")));
            break;
        }
        if start.elapsed() >= KEEPS_TRYING {
            for device in not_safe {
                messages.say(format_args!("giving up: {device}"));
            }
            break;
        }
        if owes_report && start.elapsed() >= FIRST_REPORT {
            owes_report = false;
            for device in &not_safe {
                messages.say(format_args!("trying for {KEEPS_TRYING:?}: {device}"));
            }
            messages.release_pipe();
        }

        let wanted = claim.wanted_by_others();
        if !wanted.is_empty() {
            let names = wanted.join(", ");
            messages.say(format_args!("a new controller takes over: {names}"));
            let mut left: Vec<_> = not_safe.into_iter().map(|it| it.device).collect();
            left.retain(|device| !wanted.contains(device));
            if left.is_empty() {
                break;
            }
            // The newcomer opens nothing until the claim shrinks, so the links close first.
            drop(safing.take());
            claim.keep_only(&left);
            keep_only(&mut wiring, &left);
            safing = open(&wiring);
        }
    }
    messages.flush();
    // This closes the links at once, and the claim with them. Dropping them would wait for devices.
    process::exit(0)
}
