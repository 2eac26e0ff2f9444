//! Standard output when there is no table: a line for each step.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::thread::JoinHandle;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use uniflow_control::{CellHandle, EventKind};
use uniflow_value::printable;

use super::{Ending, Endings, spawn};
use crate::exit::print;
use crate::log::Tail;

/// Steps wait here for a slow reader. Past this, they are counted and dropped.
const QUEUE: usize = 8192;

/// Shows a line: under the table if there is one, and on standard output if not.
pub(super) fn say(tail: &Tail, line: &str) {
    if !tail.push(line) {
        let _ = print(line);
    }
}

/// Starts the thread that prints each step as it begins. It ends with the cell.
pub(super) fn show(cell: &CellHandle, end: Endings) -> io::Result<JoinHandle<()>> {
    let steps = cell.subscribe(QUEUE, |kind| {
        matches!(kind, EventKind::Step { to: Some(_), .. })
    });
    let plan = cell.plan().clone();
    spawn("steps", move || {
        let mut dropped = 0;
        for event in steps.receiver.iter() {
            let EventKind::Step {
                run,
                to: Some(step),
                ..
            } = event.kind
            else {
                continue;
            };
            // A sequence's step says more than the driver's steps that carry it out.
            let is_sequence = plan
                .flow(&run.flow)
                .is_ok_and(|flow| plan.flows[flow].is_sequence());
            if run.parent.is_some() && !is_sequence {
                continue;
            }
            if steps.dropped() > dropped {
                tracing::warn!("{} steps were not read in time", steps.dropped() - dropped);
                dropped = steps.dropped();
            }
            let line = format!(
                "{:9.3} {}.{}: {step}",
                event.time.as_secs_f64(),
                run.flow,
                run.task
            );
            if let Err(error) = writeln!(io::stdout(), "{}", printable(&line)) {
                let _ = end.try_send(Ending::Failed(format!("cannot write the output: {error}")));
                return;
            }
        }
    })
}

/// Ends the run as soon as nobody reads standard output. The next write may be a long move away.
pub(super) fn watch_output(end: Endings) -> io::Result<()> {
    let watch = move || {
        let output = io::stdout();
        // With no event asked for, only a hang-up or an error ends the wait.
        let mut watched = [PollFd::new(output.as_fd(), PollFlags::empty())];
        while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
        let _ = end.try_send(Ending::Failed("standard output was closed".into()));
    };
    spawn("stdout", watch).map(drop)
}
