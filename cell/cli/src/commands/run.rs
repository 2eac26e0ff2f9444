//! `uniflow run`: its arguments, all checked before any link is opened.

use std::net::SocketAddr;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;
use uniflow_app::{Batch, Settings};
use uniflow_control::{Options, Plan, Realtime, Registry};
use uniflow_value::TimeSpan;

use crate::exit::Exit;
use crate::session::{self, Job, TaskCall, View};

#[derive(clap::Args)]
#[command(
    after_help = "With a CELL and neither --task nor --cycles, nothing moves: \
the cell obeys its buttons and what you type. Type `help` there."
)]
pub(crate) struct Args {
    /// The cell file. Without one, the built-in demo makes parts on simulated devices
    cell: Option<PathBuf>,
    /// Simulate every device, and open no link that the file names
    #[arg(long)]
    sim: bool,
    /// Run this task and exit, such as 'x.move_to position: 120'. Several run in order
    #[arg(long, value_name = "FLOW.TASK [ARGS]")]
    task: Vec<String>,
    /// The arguments of a single --task, in YAML or JSON
    #[arg(long, requires = "task")]
    args: Option<String>,
    /// Run the setup and N cycles, or repeat the --task N times; then exit
    #[arg(long, value_name = "N|forever", value_parser = cycles)]
    cycles: Option<Cycles>,
    /// Serve the live page and /metrics here, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR", value_parser = uniflow_app::http_address)]
    http: Option<SocketAddr>,
    /// Keep retained values and records here [default: ~/.local/state/uniflow/NAME; none with --sim]
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// Print a line for each step, on a terminal too
    #[arg(long)]
    plain: bool,
    /// Show neither the table nor the steps
    #[arg(long, short, conflicts_with = "plain")]
    quiet: bool,
    /// How much is logged: off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
    /// Run the pump at this real-time priority, and the links and the watchdog one above it
    #[arg(long, value_name = "1..98", help_heading = TIMING)]
    priority: Option<u8>,
    /// Keep the pump and the links on this CPU
    #[arg(long, value_name = "N", help_heading = TIMING)]
    cpu: Option<usize>,
    /// Keep all memory in RAM
    #[arg(long, help_heading = TIMING)]
    lock_memory: bool,
    /// Keep the pump awake for this long after its work, such as 20ms, at the cost of a core
    #[arg(long, value_name = "TIME", help_heading = TIMING)]
    spin: Option<TimeSpan>,
}

const TIMING: &str = "Timing";

/// A count, or `None` for no end.
#[derive(Clone, Copy)]
struct Cycles(Option<u64>);

fn cycles(text: &str) -> Result<Cycles, &'static str> {
    match text.parse() {
        Ok(count @ 1..) => Ok(Cycles(Some(count))),
        _ if text == "forever" => Ok(Cycles(None)),
        _ => Err("give a whole number from 1 up, or `forever`"),
    }
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let plan = match &args.cell {
        Some(path) => registry.load(path)?,
        None => registry.check(&uniflow_app::demo())?,
    };
    let job = job(&args, &plan)?;
    let settings = Settings {
        sim: args.sim || args.cell.is_none(),
        http: args.http,
        options: Options {
            spin: args.spin.unwrap_or_default().0,
            realtime: Realtime {
                priority: args.priority,
                cpu: args.cpu,
                lock_memory: args.lock_memory,
            },
            state: args.state,
            ..Options::default()
        },
    };
    let view = if args.quiet {
        View::Quiet
    } else if args.plain || !session::has_terminal() {
        View::Lines
    } else {
        View::Table
    };
    session::run(plan, settings, job, view, args.log)
}

fn job(args: &Args, plan: &Plan) -> Result<Job, Exit> {
    let tasks = match (&args.task[..], &args.args, args.cycles) {
        ([], _, None) if args.cell.is_some() => return Ok(Job::Obey),
        ([], _, cycles) => {
            Batch::check(plan).map_err(Exit::bad_input)?;
            return Ok(Job::Batch(cycles.and_then(|Cycles(count)| count)));
        }
        (tasks, None, _) => tasks
            .iter()
            .map(|task| TaskCall::parse(plan, task))
            .collect(),
        ([task], Some(given), _) if !task.trim().contains(char::is_whitespace) => {
            TaskCall::new(plan, task.trim(), given).map(|call| vec![call])
        }
        _ => {
            let message = "--args goes with one --task; write each as --task 'FLOW.TASK ARGS'";
            return Err(Exit::bad_input(message));
        }
    };
    let times = args.cycles.map_or(Some(1), |Cycles(count)| count);
    Ok(Job::Tasks(tasks.map_err(Exit::bad_input)?, times))
}
