//! One run of a cell, from opening its links to leaving it safe.
//!
//! The main thread only waits for a reason to end, and then shuts the cell down. Whatever can
//! block on a terminal or a pipe has a thread of its own, and so cannot delay that.

mod call;
mod console;
mod input;
mod jog;
mod lines;
mod prompt;
mod screen;
mod status;
mod table;
mod wait;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use uniflow_app::{App, Settings, Summary};
use uniflow_control::{CellHandle, Plan, Shutdown};
use uniflow_value::Fault;

pub(crate) use call::TaskCall;
pub(crate) use screen::has_terminal;

use crate::exit::{Exit, complain, error_line, print};
use crate::log::Log;
use console::Console;

/// How long the last lines may wait for a reader, once a signal has asked the process to end.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// What the cell is to do.
pub(crate) enum Job {
    /// Only what its buttons and typed commands ask.
    Obey,
    /// These tasks in order, this many times or for ever.
    Tasks(Vec<TaskCall>, Option<u64>),
    /// Its setup, and this many cycles or as many as come.
    Batch(Option<u64>),
}

/// How the flows are shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Table,
    Lines,
    Quiet,
}

/// Why a run ends.
enum Ending {
    /// The job has ended, well or not.
    JobEnded,
    /// Somebody typed `quit`.
    Quit,
    Signal(&'static str),
    Failed(String),
}

type Endings = flume::Sender<Ending>;

/// What a job has to report.
#[derive(Default)]
struct Report {
    summary: Option<Summary>,
    failure: Option<Fault>,
}

pub(crate) fn run(
    plan: Arc<Plan>,
    settings: Settings,
    job: Job,
    view: View,
    level: LevelFilter,
) -> Result<(), Exit> {
    let (end, endings) = flume::bounded(16);
    let signalled = end.clone();
    uniflow_app::on_ending(move |name| drop(signalled.try_send(Ending::Signal(name))))?;
    let log = Log::install(level)?;
    if matches!(view, View::Table) {
        // What the devices say as they come up belongs in the table's log, not behind it.
        log.tail().open();
    }
    let app = App::open(plan, settings).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => Exit::bad_input(error),
        _ => Exit::failed(error),
    })?;
    if let Some(address) = app.http() {
        tracing::info!("the live page is at http://{address}/");
    }

    let console = Console::new(&app, log.tail().clone(), end.clone());
    let mut shown = None;
    let mut screen = None;
    match view {
        View::Table => screen = Some(screen::show(console, &app, &log, end.clone())?),
        _ => {
            input::read(console, matches!(job, Job::Obey), end.clone())?;
            lines::watch_output(end.clone())?;
            if view == View::Lines {
                shown = Some(lines::show(app.handle(), end.clone())?);
            }
        }
    }
    let has_end = matches!(job, Job::Tasks(_, Some(_)) | Job::Batch(Some(_)));
    let working = start(job, &app, &log, end.clone())?;

    let ending = endings.recv().expect("`end` is still here");
    if let Ending::Signal(name) = ending {
        tracing::warn!("{name}: stopping every device");
    }
    let simulation = app.world().cloned();
    let shutdown = app.shutdown();

    let hurried = matches!(ending, Ending::Signal(_));
    let last_words = spawn("last words", move || {
        drop(screen);
        let report = working
            .map(|job| job.join().unwrap_or_default())
            .unwrap_or_default();
        let _ = shown.map(JoinHandle::join);
        log.drain();
        let violations = simulation
            .into_iter()
            .flat_map(|world| world.census().violations);
        let violation = violations.map(|violation| violation.message).next();
        conclude(ending, report, has_end, violation, &shutdown)
    })?;
    finish(last_words, &endings, hurried)
}

/// Starts the job's thread, if there is anything to do.
fn start(job: Job, app: &App, log: &Log, end: Endings) -> Result<Option<JoinHandle<Report>>, Exit> {
    let work: Box<dyn FnOnce() -> Report + Send> = match job {
        Job::Obey => return Ok(None),
        Job::Tasks(tasks, times) => {
            let (cell, tail) = (app.handle().clone(), log.tail().clone());
            Box::new(move || Report {
                summary: None,
                failure: run_tasks(&cell, &tasks, times, |line| lines::say(&tail, line)).err(),
            })
        }
        Job::Batch(cycles) => {
            let batch = app.batch(cycles).map_err(Exit::bad_input)?;
            Box::new(move || {
                let mut summary = batch.run();
                Report {
                    failure: summary.failure.take(),
                    summary: Some(summary),
                }
            })
        }
    };
    let job = spawn("job", move || {
        let report = work();
        let _ = end.try_send(Ending::JobEnded);
        report
    });
    Ok(Some(job?))
}

fn run_tasks(
    cell: &CellHandle,
    tasks: &[TaskCall],
    times: Option<u64>,
    say: impl Fn(&str),
) -> Result<(), Fault> {
    cell.ready().wait()?;
    for _ in 0..times.unwrap_or(u64::MAX) {
        for task in tasks {
            say(&call::verdict(&*task.start(cell).wait()?.ended.wait()?)?);
        }
    }
    Ok(())
}

/// Prints how it went. Ending a job that has no end of its own is no failure.
fn conclude(
    ending: Ending,
    report: Report,
    has_end: bool,
    violation: Option<String>,
    shutdown: &Shutdown,
) -> Result<(), Exit> {
    let cut_short = has_end && report.failure.is_some();
    let failure = match ending {
        Ending::JobEnded => report
            .failure
            .map(|fault| format!("{fault} ({})", fault.code)),
        Ending::Quit => cut_short.then(|| "ended by `quit` before the work was done".into()),
        Ending::Signal(name) => {
            cut_short.then(|| format!("ended by {name} before the work was done"))
        }
        Ending::Failed(cause) => Some(cause),
    };
    let mut errors = Vec::from_iter(failure.or(violation));
    errors.extend(shutdown.problems());
    let printed = report.summary.map_or(Ok(()), print);
    errors.iter().for_each(|error| complain(error_line(error)));
    if errors.is_empty() {
        printed
    } else {
        Err(Exit::FAILED)
    }
}

/// Waits for the last lines to be read: however long that takes, unless a signal asks for the end.
fn finish(
    last_words: JoinHandle<Result<(), Exit>>,
    endings: &flume::Receiver<Ending>,
    mut hurried: bool,
) -> Result<(), Exit> {
    const GLANCE: Duration = Duration::from_millis(5);
    let mut waited = Duration::ZERO;
    while !last_words.is_finished() {
        hurried |= matches!(endings.recv_timeout(GLANCE), Ok(Ending::Signal(_)));
        waited += if hurried { GLANCE } else { Duration::ZERO };
        if waited > LAST_WORDS {
            return Err(Exit::FAILED);
        }
    }
    last_words.join().unwrap_or(Err(Exit::FAILED))
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    thread::Builder::new().name(name.into()).spawn(work)
}
