//! A pump on the manual clock, and tasks made from closures.

pub use std::cell::{Cell, RefCell};
pub use std::rc::Rc;
pub use uniflow::prelude::*;
pub use uniflow::{Config, Event, EventKind, Failure, Refusal, Silent, Trace, code, reason};

use std::ops::{Deref, DerefMut};
use uniflow::{ClockKind, Name};

/// For waits on real threads, which end long before this unless something is wrong.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// The state of every test flow: one list of what happened.
#[derive(Clone, Default)]
pub struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl Into<String>) {
        self.0.borrow_mut().push(line.into());
    }

    pub fn take(&self) -> Vec<String> {
        self.0.take()
    }
}

pub type Ctx<'a> = Cx<'a, Log>;
type Entry = Box<dyn FnMut(&mut Ctx) -> Step<Script>>;
type Cleanup = Box<dyn FnMut(&mut Ctx, &Outcome) -> Step<Script>>;

/// A task whose entry and cleanup are closures. It logs its hold hooks.
pub struct Script {
    pub entry: Entry,
    pub cleanup: Cleanup,
    pub name: Option<Name>,
    pub cleanup_timeout: Option<Duration>,
}

pub fn script(entry: impl FnMut(&mut Ctx) -> Step<Script> + 'static) -> Script {
    Script {
        entry: Box::new(entry),
        cleanup: Box::new(|_, _| done()),
        name: None,
        cleanup_timeout: None,
    }
}

/// A task that is done after `milliseconds`.
pub fn lasting(milliseconds: u64) -> Script {
    script(move |_| sleep(ms(milliseconds), finish))
}

/// A task that waits until it is ended from outside.
pub fn endless() -> Script {
    let never = Signal::new(false);
    script(move |_| if never.get() { done() } else { wait() })
}

/// A last step.
pub fn finish<T: Task>(_: &mut T, _: &mut Cx<T::Flow>) -> Step<T> {
    done()
}

/// A step that fails with the code `late`.
pub fn late<T: Task>(_: &mut T, _: &mut Cx<T::Flow>) -> Step<T> {
    fail("late", "too late")
}

impl Script {
    pub fn on_cleanup(
        self,
        cleanup: impl FnMut(&mut Ctx, &Outcome) -> Step<Script> + 'static,
    ) -> Self {
        Self {
            cleanup: Box::new(cleanup),
            ..self
        }
    }

    /// Logs the time and outcome at the start of a cleanup that takes 10 ms.
    pub fn tidy(self, name: &'static str) -> Self {
        self.on_cleanup(move |cx, outcome| {
            cx.flow
                .push(format!("{name} at {}: {outcome}", cx.now().as_millis()));
            sleep(ms(10), finish)
        })
    }
}

impl Task for Script {
    type Flow = Log;

    fn entry(&mut self, cx: &mut Ctx) -> Step<Self> {
        (self.entry)(cx)
    }

    fn cleanup(&mut self, cx: &mut Ctx, outcome: &Outcome) -> Step<Self> {
        (self.cleanup)(cx, outcome)
    }

    fn on_hold(&mut self, cx: &mut Ctx) {
        cx.flow.push(format!("hold {}", cx.run_id()));
    }

    fn on_resume(&mut self, cx: &mut Ctx) {
        cx.flow.push(format!("resume {}", cx.run_id()));
    }

    fn name(&self) -> Option<Name> {
        self.name
    }

    fn cleanup_timeout(&self) -> Option<Duration> {
        self.cleanup_timeout
    }
}

pub struct Rig {
    pub pump: Pump,
    pub log: Log,
    pub trace: Trace,
    pub a: Flow<Log>,
    pub b: Flow<Log>,
    pub c: Flow<Log>,
}

pub fn manual() -> Config {
    Config {
        clock: ClockKind::Manual,
        ..Config::default()
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(manual())
    }

    pub fn with(config: Config) -> Self {
        let (mut pump, log, trace) = (Pump::with(config), Log::default(), Trace::default());
        pump.observe(trace.clone());
        let [a, b, c] = ["a", "b", "c"].map(|name| pump.add(name, log.clone()));
        Self {
            pump,
            log,
            trace,
            a,
            b,
            c,
        }
    }

    /// Starts `task` on flow `a`.
    pub fn go(&self, task: impl Task<Flow = Log>) -> Run {
        self.start(&self.a, task).unwrap()
    }

    /// Runs `task` on flow `a` to its end.
    pub fn play(&mut self, task: impl Task<Flow = Log>) -> Outcome {
        let run = self.go(task);
        self.finish(&run)
    }

    /// Does all that is due, and leaves the clock where it is.
    pub fn settle(&mut self) {
        self.run_for(Duration::ZERO);
    }

    /// The lines of the events that have this label.
    pub fn events(&self, label: &str) -> Vec<String> {
        let lines = self
            .trace
            .lines()
            .into_iter()
            .filter(|line| line[53..].split(' ').next() == Some(label));
        lines
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }
}

impl Deref for Rig {
    type Target = Pump;

    fn deref(&self) -> &Pump {
        &self.pump
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Pump {
        &mut self.pump
    }
}

pub fn code_of(outcome: &Outcome) -> &str {
    outcome
        .failure()
        .map_or(outcome.label(), |failure| &failure.code)
}

pub fn cancelled(reason: &str) -> Outcome {
    Outcome::Cancelled(reason.into())
}
