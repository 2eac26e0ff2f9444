//! Values that wake the steps which read them.

use crate::track::{Source, WaitsFor};
use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

/// A value shared on the pump thread. A step that reads it and answers [`wait`](crate::wait)
/// sleeps until it changes. Clones are the same signal.
///
/// ```
/// # use uniflow::Signal;
/// let part = Signal::named("part", false);
/// let sensor = part.clone();
/// sensor.set(true);
/// assert!(part.get());
/// ```
pub struct Signal<T> {
    value: Rc<RefCell<T>>,
    source: Rc<Source>,
}

impl<T> Signal<T> {
    /// A signal with no name.
    pub fn new(value: T) -> Self {
        Self::build(None, value)
    }

    /// A signal whose name shows in [`RunInfo::waits_for`](crate::RunInfo::waits_for).
    pub fn named(name: impl Into<Arc<str>>, value: T) -> Self {
        Self::build(Some(name.into()), value)
    }

    fn build(name: Option<Arc<str>>, value: T) -> Self {
        Self {
            value: Rc::new(RefCell::new(value)),
            source: Source::new(WaitsFor::Signal(name)),
        }
    }

    /// A copy of the value.
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Reads the value in place. `read` must not change this same signal.
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        self.source.read();
        read(&self.value.borrow())
    }

    /// Sets the value and, if it differs, wakes its readers. Returns whether it differed.
    pub fn set(&self, value: T) -> bool
    where
        T: PartialEq,
    {
        let differs = *self.value.borrow() != value;
        if differs {
            self.update(|old| *old = value);
        }
        differs
    }

    /// Changes the value in place and wakes its readers. This does not count as reading it.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        // Readers only run later, so waking them first is safe, and holds if `change` panics.
        self.source.changed();
        change(&mut self.value.borrow_mut())
    }
}

impl<T> Clone for Signal<T> {
    fn clone(&self) -> Self {
        Self {
            value: self.value.clone(),
            source: self.source.clone(),
        }
    }
}

impl<T: Default> Default for Signal<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Signal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.value.borrow()).finish()
    }
}
