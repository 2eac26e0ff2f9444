//! What a controller needs because it is a process among others, and can die.
//!
//! - A [`Claim`] keeps every other controller on this computer off a cell's [`Outputs`].
//! - [`make_safe`] stops a cell's devices and sets their safe states, with no controller.
//! - A [`Backstop`] is a second process that does the same when the controller dies.

mod backstop;
mod claim;
mod dry_run;
mod outputs;
mod safing;

pub use backstop::{Backstop, serve_if_backstop};
pub use claim::Claim;
pub use outputs::Outputs;
pub use safing::{NotSafe, make_safe};
