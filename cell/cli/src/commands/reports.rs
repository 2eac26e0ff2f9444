//! The files of `--junit` and `--html`, which always tell of the last command that named them.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use uniflow_bench::{Results, Settings};

use super::bench::{cannot_write, writable};
use super::shell;
use crate::exit::Exit;

type Render = fn(&Results) -> String;

#[derive(clap::Args)]
pub(crate) struct Reports {
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", value_parser = writable)]
    junit: Option<PathBuf>,
    /// Write a page with the timeline before each failure
    #[arg(long, value_name = "FILE", value_parser = writable)]
    html: Option<PathBuf>,
}

/// The results of the command under way, and the files that they go to.
pub(super) struct Reporter {
    pub results: Results,
    files: Vec<(PathBuf, Render)>,
}

impl Reports {
    /// Replaces the reports with ones that say the run did not finish, and none of `others`, which
    /// are the command's other files. `results` is given the command line and its folder.
    pub(super) fn begin(
        &self,
        others: &[&PathBuf],
        results: impl FnOnce(String, String) -> Results,
    ) -> Result<Reporter, Exit> {
        let mut reporter = Reporter::new(results);
        let mut taken: Vec<_> = others.iter().map(|path| resolved(path)).collect();
        let mut begun = Ok(());
        let wanted: [(_, Render); 2] = [(&self.junit, Results::junit), (&self.html, Results::html)];
        for (path, render) in wanted {
            let Some(path) = path else { continue };
            let refuse = |why| {
                Err(Exit::bad_input(format!(
                    "will not write a report to {}: {why}",
                    path.display()
                )))
            };
            if !is_stream(path) && taken.contains(&resolved(path)) {
                begun = refuse("the command names that file twice");
            } else if fs::metadata(path).is_ok_and(|file| file.len() > 0) && !is_report(path) {
                begun = refuse("that file holds something else");
            } else {
                taken.push(resolved(path));
                reporter.files.push((path.clone(), render));
            }
        }
        match begun.and_then(|()| reporter.save()) {
            Ok(()) => Ok(reporter),
            Err(exit) => Err(reporter.fail(exit)),
        }
    }
}

impl Reporter {
    fn new(results: impl FnOnce(String, String) -> Results) -> Reporter {
        let folder = env::current_dir().unwrap_or_default();
        Reporter {
            results: results(shell::this_command(), folder.display().to_string()),
            files: Vec::new(),
        }
    }

    /// Writes what is known so far, in case the process is killed. A pipe gets only the last word.
    pub(super) fn save(&self) -> Result<(), Exit> {
        self.write(|path| !is_stream(path))
    }

    /// Nothing more will be run. A signal that came too late to cost anything is no early end.
    pub(super) fn conclude(&mut self, settings: &Settings) {
        self.results.finish();
        if settings.interrupt.load(Relaxed) && !self.results.passed() {
            self.results.cut_short("It was interrupted.");
        }
    }

    /// Writes the reports for the last time, with the cause if the command `ended` in an error.
    pub(super) fn end(self, ended: Result<(), Exit>) -> Result<(), Exit> {
        match ended {
            Err(exit) if !exit.text().is_empty() => Err(self.fail(exit)),
            ended => self.write(|_| true).and(ended),
        }
    }

    fn fail(mut self, exit: Exit) -> Exit {
        self.results.cut_short(exit.text());
        match self.write(|_| true) {
            Err(unwritten) if unwritten.text() != exit.text() => exit.and(unwritten),
            _ => exit,
        }
    }

    /// One file that cannot be written does not keep the other from it.
    fn write(&self, is_due: fn(&Path) -> bool) -> Result<(), Exit> {
        let mut written = Ok(());
        for (path, render) in self.files.iter().filter(|(path, _)| is_due(path)) {
            written =
                written.and(fs::write(path, render(&self.results)).map_err(cannot_write(path)));
        }
        written
    }
}

/// Replaces the earlier reports that a command line names, though it could not be parsed.
pub(crate) fn withdraw(error: &clap::Error) {
    let words: Vec<_> = env::args_os().skip(1).collect();
    if !error.use_stderr() || !words.first().is_some_and(|it| it == "hil" || it == "sweep") {
        return;
    }
    let mut reporter = Reporter::new(Results::of_sweep);
    let options: [(_, Render); 2] = [("--junit", Results::junit), ("--html", Results::html)];
    for (option, render) in options {
        let apart = words.windows(2).filter(|pair| pair[0] == option);
        let joined = words.iter().filter_map(|word| {
            let value = word.as_bytes().strip_prefix(option.as_bytes())?;
            value.strip_prefix(b"=").map(OsStr::from_bytes)
        });
        let paths = apart.map(|pair| &*pair[1]).chain(joined).map(PathBuf::from);
        let reports = paths.filter(|path| is_report(path));
        reporter.files.extend(reports.map(|path| (path, render)));
    }
    reporter.results.cut_short(&error.to_string());
    if let Err(exit) = reporter.save() {
        exit.report();
    }
}

/// The same for every name of a file, whether or not it exists yet.
fn resolved(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}

fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| !file.is_file())
}

/// Whether a file is a page or JUnit XML. No input is, not even one that only another file names.
fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    if path.is_file() {
        // A file that cannot be read is not known to be a report.
        let _ = File::open(path).and_then(|file| file.take(512).read_to_end(&mut start));
    }
    let start = String::from_utf8_lossy(&start).to_lowercase();
    start.starts_with('<') && (start.contains("<html") || start.contains("<testsuite"))
}
