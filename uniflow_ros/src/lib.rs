//! Runs a uniflow cell as a managed ROS 2 node. It only translates: the cell itself knows no ROS.
//!
//! The binary `uniflow_node` is [`main`] with the standard [`registry`]. A crate that adds its own
//! flows and drivers to that registry first gets a node that offers them too, as in `example/`.

mod bridge;
mod inbound;
mod node;
mod outbound;
mod ros;
mod settings;

use std::process::ExitCode;
use std::sync::Arc;

use tokio::sync::Notify;
pub use uniflow_app::registry;
use uniflow_control::Registry;

use crate::ros::reach::Reach;

/// Why the node ends other than well: the exit status, and the cause.
struct Exit(u8, String);

impl Exit {
    /// The cell or the system failed.
    fn failed(cause: impl ToString) -> Exit {
        Exit(1, cause.to_string())
    }

    /// A parameter or the cell file is wrong.
    fn bad_input(cause: impl ToString) -> Exit {
        Exit(2, cause.to_string())
    }
}

impl From<r2r::Error> for Exit {
    fn from(error: r2r::Error) -> Exit {
        Exit::failed(error)
    }
}

/// Runs the node, with the process's ROS arguments, until a signal comes or its cycles are made.
///
/// The status is 0 if all went well, 1 if the cell failed, and 2 for a wrong parameter or cell file.
///
/// Call it before the program starts any thread: it sets environment variables, which is the only
/// way to configure the middleware.
pub fn main(registry: Registry) -> ExitCode {
    uniflow_app::backstop(&registry);
    uniflow_process::serve_if_remote_backstop(bridge::backstop::prepare);
    ExitCode::from(run(registry).unwrap_or_else(|Exit(status, cause)| {
        eprintln!("error: {cause}");
        status
    }))
}

fn run(registry: Registry) -> Result<u8, Exit> {
    // Before any thread starts or any link opens.
    let (reach, _profile) = Reach::apply().map_err(Exit::bad_input)?;
    let signal = Arc::new(Notify::new());
    let signalled = signal.clone();
    uniflow_app::on_ending(move |_| signalled.notify_one()).map_err(Exit::failed)?;

    let runtime = runtime().map_err(Exit::failed)?;
    runtime.block_on(node::run(registry, reach, &signal))
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // Two, so that a reply or a publication that blocks leaves one for the others.
    runtime
        .worker_threads(2)
        .thread_name("ros-work")
        .enable_time();
    runtime.build()
}
