//! How a command ends, and what it prints.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use uniflow_file::Report;
use uniflow_value::printable;

/// An end other than success, with what is still to be said of it on standard error.
pub(crate) struct Exit {
    code: u8,
    text: String,
}

impl Exit {
    /// Exit code 1, for a failure that has been reported already.
    pub(crate) const FAILED: Exit = Exit {
        code: 1,
        text: String::new(),
    };

    /// Exit code 2, for bad input that has been reported already.
    pub(crate) const BAD_INPUT: Exit = Exit {
        code: 2,
        text: String::new(),
    };

    /// Exit code 1.
    pub(crate) fn failed(cause: impl Display) -> Exit {
        Exit {
            text: error_line(cause),
            ..Exit::FAILED
        }
    }

    /// Exit code 2. Nothing has moved.
    pub(crate) fn bad_input(cause: impl Display) -> Exit {
        Exit {
            text: error_line(cause),
            ..Exit::BAD_INPUT
        }
    }

    /// The same end, with what `other` has to say after it.
    pub(crate) fn and(self, other: Exit) -> Exit {
        Exit {
            text: format!("{}\n{}", self.text, other.text),
            ..self
        }
    }

    /// What is still to be said.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn report(self) -> ExitCode {
        if !self.text.is_empty() {
            complain(self.text);
        }
        ExitCode::from(self.code)
    }
}

impl From<Report> for Exit {
    fn from(report: Report) -> Exit {
        Exit {
            text: report.to_string(),
            ..Exit::BAD_INPUT
        }
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Exit {
        Exit::failed(error)
    }
}

pub(crate) fn error_line(cause: impl Display) -> String {
    format!("error: {}", printable(&cause.to_string()))
}

/// Prints a line on standard output.
pub(crate) fn print(text: impl Display) -> Result<(), Exit> {
    output(io::stdout().write_all(format!("{text}\n").as_bytes()))
}

/// Judges a write to standard output. A reader that has seen enough, such as `head`, is no error.
pub(crate) fn output(written: io::Result<()>) -> Result<(), Exit> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Exit::failed(format_args!(
            "cannot write the output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Prints a line on standard error, where `eprintln!` would panic once the terminal has gone.
pub(crate) fn complain(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}
