//! The observer for tests.

use crate::{Event, EventKind, Observer};
use std::cell::RefCell;
use std::rc::Rc;

/// Keeps every event as text, for a test to compare. It grows without bound, so it is not for a
/// pump that runs all day. Clones share one record: observe with one, and read another.
#[derive(Clone, Debug, Default)]
pub struct Trace(Rc<RefCell<Recorded>>);

#[derive(Debug, Default)]
struct Recorded {
    lines: Vec<String>,
    steps: Vec<String>,
}

impl Trace {
    /// The events so far, as [`Console`](crate::Console) would print them.
    pub fn lines(&self) -> Vec<String> {
        self.0.borrow().lines.clone()
    }

    /// The steps left so far, each as `flow.task.step`.
    pub fn steps(&self) -> Vec<String> {
        self.0.borrow().steps.clone()
    }
}

impl Observer for Trace {
    fn event(&mut self, event: &Event) {
        let mut recorded = self.0.borrow_mut();
        if !event.kind.is_routine() {
            recorded.lines.push(event.to_string());
        }
        if let (EventKind::StepEnded { .. }, Some(place)) = (event.kind, event.place) {
            recorded.steps.push(place.to_string());
        }
    }
}
