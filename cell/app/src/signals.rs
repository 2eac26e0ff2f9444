//! The signals that would end or freeze the process while its machine is moving.

use std::{io, thread};

use nix::sys::signal::{SigSet, Signal};
use signal_hook::consts::*;
use signal_hook::iterator::Signals;
use signal_hook::low_level::signal_name;

/// From now on a signal that would end the process calls `end` with its name instead, on a thread
/// of its own. Call this before any link is opened.
pub fn on_ending(end: impl Fn(&'static str) + Send + 'static) -> io::Result<()> {
    // Unless these are blocked, a background job is frozen as soon as it touches its terminal.
    // Threads that start later inherit the mask.
    (SigSet::from(Signal::SIGTTIN) | Signal::SIGTTOU).thread_block()?;
    let ending = [
        SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ,
    ];
    let mut signals = Signals::new(ending.into_iter().chain([SIGTSTP]))?;
    thread::Builder::new()
        .name("signals".into())
        .spawn(move || {
            for signal in signals.forever() {
                match signal {
                    SIGTSTP => {
                        tracing::warn!("a running cell cannot be suspended; Ctrl-C stops it")
                    }
                    _ => end(signal_name(signal).unwrap_or("a signal")),
                }
            }
        })?;
    Ok(())
}
