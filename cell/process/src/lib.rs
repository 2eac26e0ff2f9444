//! What a controller needs because it is a process among others, and can die.
//!
//! - A [`Claim`] keeps every other controller on this computer off a cell's [`Outputs`].
//! - [`make_safe`] stops a cell's devices and sets their safe states, with no controller.
//! - A [`Backstop`] is a second process that does the same when the controller dies. A ROS
//!   node has another for its remote devices.

mod backstop;
mod claim;
mod dry_run;
mod outputs;
mod safing;

pub use backstop::{
    Backstop, Remotes, report_to_node, serve_if_backstop, serve_if_remote_backstop,
};
pub use claim::Claim;
pub use outputs::Outputs;
pub use safing::{NotSafe, Stopping, make_safe};
