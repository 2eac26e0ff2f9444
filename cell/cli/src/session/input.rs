//! Reads commands from standard input, a line at a time.

use std::io::{self, BufRead, IsTerminal, Read};

use uniflow_file::MAX_ARGS_BYTES;

use super::call::first_word;
use super::console::{Console, Giver};
use super::{Ending, Endings, spawn};

/// Starts the thread that reads them. A pipe is left alone unless `from_pipe`, since a run that was
/// given its work may have inherited input that is meant for another program.
pub(super) fn read(console: Console, from_pipe: bool, end: Endings) -> io::Result<()> {
    let giver = if io::stdin().is_terminal() {
        Giver::Person
    } else {
        Giver::Script
    };
    if giver == Giver::Person || from_pipe {
        spawn("commands", move || match obey_lines(&console, giver) {
            Ok(()) => tracing::info!("no more commands; the cell runs on until it is signalled"),
            Err(cause) => drop(end.try_send(Ending::Failed(cause))),
        })?;
    }
    Ok(())
}

/// A script ends at its first line that fails, since the next would move a machine that is not
/// where the script expects it to be.
fn obey_lines(console: &Console, giver: Giver) -> Result<(), String> {
    console.await_devices();
    let mut input = io::stdin().lock();
    for number in 1.. {
        let mut line = String::new();
        let failed = |cause: String| format!("line {number} of the commands: {cause}");
        match input
            .by_ref()
            .take(MAX_ARGS_BYTES as u64)
            .read_line(&mut line)
        {
            Ok(0) => break,
            Ok(MAX_ARGS_BYTES) => {
                return Err(failed(format!(
                    "it is longer than the limit of {} KiB",
                    MAX_ARGS_BYTES >> 10
                )));
            }
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let cause = "it is not UTF-8 text";
                match giver {
                    Giver::Script => return Err(failed(cause.into())),
                    Giver::Person => console.say(cause),
                }
            }
            // A background job cannot read its terminal, and `nohup` leaves nothing to read.
            Err(_) => break,
        }
        let line = line.trim_start_matches('\u{feff}');
        match (giver, first_word(line)) {
            (_, ("try", rest)) => console.attempt(rest, giver),
            (Giver::Person, _) => console.attempt(line, giver),
            (Giver::Script, _) => console
                .obey(line, giver)
                .map_err(|fault| failed(format!("{fault} ({})", fault.code)))?,
        }
    }
    Ok(())
}
