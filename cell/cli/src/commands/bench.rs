//! What `hil`, `sweep` and `soak` share.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uniflow_app::Batch;
use uniflow_bench::{Mode, Scenario, Settings, Subject, Sweep};
use uniflow_control::Registry;
use uniflow_value::TimeSpan;

use crate::exit::{Exit, complain};

/// Settings under which a signal shuts the running cell down.
pub(crate) fn settings(mode: Mode) -> io::Result<Settings> {
    let settings = Settings {
        mode,
        ..Settings::default()
    };
    let interrupt = settings.interrupt.clone();
    uniflow_app::on_ending(move |_| interrupt.store(true, Relaxed))?;
    Ok(settings)
}

pub(crate) fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Exit {
    move |error| Exit::failed(format!("cannot write {}: {error}", path.display()))
}

/// Refuses a path in no folder before the work is done, and not after.
pub(crate) fn writable(text: &str) -> Result<PathBuf, String> {
    let path = Path::new(".").join(text);
    match path.parent().is_some_and(Path::is_dir) && !path.is_dir() {
        true => Ok(text.into()),
        false => Err("name a file in a folder that exists".into()),
    }
}

/// A cell that is to be struck with faults.
#[derive(clap::Args)]
pub(crate) struct Target {
    /// The cell file
    cell: PathBuf,
    /// How long the cell may go on, beyond twice its usual time, without finishing or stopping
    #[arg(long, value_name = "TIME", default_value = "5min")]
    patience: TimeSpan,
    /// A list of scenario steps that come first, such as a remote device's answers
    #[arg(long, value_name = "FILE")]
    prepare: Option<PathBuf>,
    /// A list of scenario steps that an operator takes before each recovery
    #[arg(long, value_name = "FILE")]
    tidy: Option<PathBuf>,
    /// The seed of random choices
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Target {
    pub(crate) fn files(&self) -> Vec<&PathBuf> {
        let files = [Some(&self.cell), self.prepare.as_ref(), self.tidy.as_ref()];
        files.into_iter().flatten().collect()
    }

    pub(crate) fn load(&self, registry: &Registry) -> Result<(Arc<Subject>, Sweep), Exit> {
        let subject = Subject::load(&self.cell, registry)?;
        Batch::check(&subject.plan).map_err(|refusal| Exit::bad_input(refusal.message))?;
        let steps = |path: &Option<PathBuf>| match path {
            Some(path) => Scenario::load_steps(path, &subject),
            None => Ok(Vec::new()),
        };
        let sweep = Sweep {
            patience: self.patience.0,
            prepare: steps(&self.prepare)?,
            tidy: steps(&self.tidy)?,
            seed: self.seed,
            ..Sweep::default()
        };
        Ok((subject, sweep))
    }
}

/// Progress on standard error: one line that is redrawn on a terminal, and now and then a new one elsewhere.
pub(crate) struct Progress {
    is_terminal: bool,
    pause: Duration,
    shown: Mutex<Instant>,
}

impl Progress {
    /// `pause` is the time between lines that are not on a terminal.
    pub(crate) fn new(pause: Duration) -> Progress {
        let is_terminal = io::stderr().is_terminal();
        Progress {
            is_terminal,
            pause: if is_terminal {
                Duration::from_millis(100)
            } else {
                pause
            },
            shown: Mutex::new(Instant::now()),
        }
    }

    pub(crate) fn show(&self, line: impl FnOnce() -> String) {
        let mut shown = self.shown.lock();
        if shown.elapsed() >= self.pause {
            *shown = Instant::now();
            match self.is_terminal {
                true => redraw(&line()),
                false => complain(line()),
            }
        }
    }

    pub(crate) fn end(self) {
        if self.is_terminal {
            redraw("");
        }
    }
}

fn redraw(line: &str) {
    let _ = write!(io::stderr(), "\r{line}\x1b[K");
}
