//! Observers, and the ones that are built in.

mod console;
mod offload;
#[cfg(feature = "tracing")]
mod spans;
mod text;
mod trace;

pub use console::Console;
#[cfg(feature = "tracing")]
pub use spans::Tracing;
pub use trace::Trace;

use crate::Event;

/// Sees every [`Event`], on the pump thread. It must not block: hand slow work to another thread,
/// as [`Console`] does. A closure `|event: &Event| ..` is an observer.
pub trait Observer: 'static {
    /// Takes one event.
    fn event(&mut self, event: &Event);

    /// Asked once. A pump none of whose observers listen does not build events at all.
    fn listens(&self) -> bool {
        true
    }
}

impl<F: FnMut(&Event) + 'static> Observer for F {
    fn event(&mut self, event: &Event) {
        self(event);
    }
}

/// Hears nothing and costs nothing. Observe with it to turn the default [`Console`] off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Observer for Silent {
    fn event(&mut self, _: &Event) {}

    fn listens(&self) -> bool {
        false
    }
}
