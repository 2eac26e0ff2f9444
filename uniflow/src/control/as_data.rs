//! Starting tasks for a caller that knows their names and owners only at run time.

use super::Control;
use crate::names::Label;
use crate::step::Intent;
use crate::task::Entrant;
use crate::{Flow, Name, Refusal, Run, RunId, StartKind, Step, Task, code};
use std::any::Any;
use std::rc::Rc;

/// How [`Control::start_with`] starts a task. The default is a plain [`Control::start`].
#[derive(Clone, Copy, Debug, Default)]
pub struct StartOptions {
    /// The task's name, in place of its own.
    pub name: Option<Name>,
    /// The live run that is to own it, as with [`Cx::child`](crate::Cx::child).
    pub parent: Option<RunId>,
    /// In a lane of its own, as with [`Control::start_beside`].
    pub beside: bool,
}

impl Control {
    /// Starts `task` on `flow` in any of the ways that there are, chosen at run time.
    #[track_caller]
    pub fn start_with<T: Task>(
        &self,
        flow: &Flow<T::Flow>,
        task: T,
        options: StartOptions,
    ) -> Result<Run, Refusal> {
        self.start_entrant(flow, Entrant::new(flow, task), options)
    }

    /// As [`start_with`](Self::start_with), and the admission hook finds `payload` in the
    /// [`Start`](crate::Start).
    #[track_caller]
    pub fn start_carrying<T: Task>(
        &self,
        flow: &Flow<T::Flow>,
        task: T,
        options: StartOptions,
        payload: Rc<dyn Any>,
    ) -> Result<Run, Refusal> {
        let mut entrant = Entrant::new(flow, task);
        entrant.payload = Some(payload);
        self.start_entrant(flow, entrant, options)
    }

    #[track_caller]
    fn start_entrant<F: 'static>(
        &self,
        flow: &Flow<F>,
        mut entrant: Entrant,
        options: StartOptions,
    ) -> Result<Run, Refusal> {
        let ended = || Refusal::new(code::STOPPING, "the parent run has ended");
        let parent = options.parent.map(|run| self.record(run).ok_or_else(ended));
        let parent = parent.transpose()?;
        let kind = match (options.beside, &parent) {
            (true, _) => StartKind::Lane,
            (false, Some(_)) => StartKind::Child,
            (false, None) => StartKind::Root,
        };
        entrant.name = options.name.map_or(entrant.name, Label::Name);
        self.launch(&flow.core, entrant, kind, parent.as_ref())
    }
}

/// What [`Task::cleanup`] answers when this run has nothing to clean up. Unlike
/// [`done`](crate::done), it shows observers no cleanup step.
pub fn no_cleanup<T: Task>() -> Step<T> {
    Step::new(Intent::NoCleanup)
}
