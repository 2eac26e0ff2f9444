//! The cell on its pump: what all its flows share, and how it is put together.

mod admission;
mod interrupt;
mod links;
mod outputs;
mod posted;
mod requests;
mod runs;
mod start;
mod status;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uniflow::{ClockKind, Control, Flow, FlowId, Name, Pump, Signal};
use uniflow_drivers::Port;
use uniflow_value::{Fault, Value};

pub(crate) use self::interrupt::{descends, is_catchable, is_interruption, unfinished};
pub(crate) use self::links::{Progress, Ticket};
pub use self::outputs::Write;
pub(crate) use self::outputs::Writer;
pub(crate) use self::runs::{Live, Results, dotted};
pub use self::start::Child;
pub(crate) use self::start::{Host, Launcher, Origin};
use crate::api::mailbox::Mailbox;
use crate::api::{Answer, Streams};
use crate::guarding::{self, Alarms, Supervisor, Zones};
use crate::production::{Keeper, Memory, Questions};
use crate::tasks::Watch;
use crate::{
    CellContext, CellHandle, Counts, Event, EventKind, Listener, Mode, Options, Plan, State, TaskId,
};
use uniflow_plan::{Formula, Own, Place, Work};

/// What the flows of one cell share. It lives on the pump thread.
///
/// The pump calls back into it from inside `start`, `cancel` and the like,
/// so none of its cells may stay borrowed across a call to the pump.
pub(crate) struct Core {
    pub plan: Arc<Plan>,
    pub port: Arc<dyn Port>,
    pub mailbox: Arc<Mutex<Mailbox>>,
    pub pump: uniflow::Handle,
    /// `None` is stale.
    pub signals: Vec<Signal<Option<Value>>>,
    pub flows: Vec<FlowSlot>,
    pub alarms: Alarms,
    pub supervisor: Supervisor,
    pub zones: Zones,
    /// For each guard, why it was open in a scan that this round has passed over.
    pub glimpses: Vec<Signal<Option<Fault>>>,
    pub memory: Memory,
    pub questions: Questions,
    /// Whether it runs in virtual time.
    pub is_virtual: bool,
    pub runs: runs::Runs,
    pub services: Vec<Arc<dyn Any + Send + Sync>>,
    /// The flow `cell`, whose lanes are the supervisor, the guards and the rules. It is the pump's
    /// first, so in every round they act before any step does.
    standing: Flow<()>,
    /// Starts the tasks of each flow. Emptied at the end, since a Rust flow holds on to this core.
    hosts: RefCell<Vec<Rc<dyn Host>>>,
    starting: RefCell<Option<start::Starting>>,
    links: links::Links,
    outputs: outputs::Outputs,
    posted: Vec<posted::Posted>,
    cycles: Cell<u64>,
    now: Cell<Duration>,
    listeners: RefCell<Vec<Listener>>,
    streams: Arc<Mutex<Streams>>,
    awaiting_ready: RefCell<Vec<Answer<()>>>,
}

/// A flow of the plan, on the pump.
pub(crate) struct FlowSlot {
    /// Set once the flow has been added.
    id: Cell<Option<FlowId>>,
    /// Each task's name, and for a sequence the name of each of its operations.
    pub names: Vec<(Name, Rc<[Name]>)>,
}

impl FlowSlot {
    pub(crate) fn id(&self) -> FlowId {
        self.id
            .get()
            .expect("flows are added before the first round")
    }
}

/// A pump with a cell on it.
pub(crate) struct Machine {
    pub pump: Pump,
    pub handle: CellHandle,
    core: Rc<Core>,
}

impl Machine {
    /// Puts `plan` on `pump`, which must be new. Nothing is commanded.
    pub(crate) fn new(
        mut pump: Pump,
        plan: Arc<Plan>,
        port: Arc<dyn Port>,
        options: Options,
        (keeper, stored): (Keeper, uniflow_value::Args),
    ) -> Self {
        let standing = pump.add("cell", ());
        pump.set_exempt(standing.id(), true);
        let slot = |flow: &crate::FlowPlan| {
            let names = flow.tasks.iter().map(|(name, task)| match &task.work {
                Work::Sequence(program) => (
                    pump.name(name),
                    program.ops.iter().map(|op| pump.name(&op.name)).collect(),
                ),
                Work::Driver(step) | Work::MoveBy(step) => (
                    pump.name(name),
                    ["send", step, "halt"].map(|step| pump.name(step)).into(),
                ),
                work => (
                    pump.name(name),
                    work.steps(task.effect)
                        .iter()
                        .map(|step| pump.name(step))
                        .collect(),
                ),
            });
            FlowSlot {
                id: Cell::new(None),
                names: names.collect(),
            }
        };
        let signal =
            |signal: &crate::SignalPlan| Signal::named(signal.name.clone(), signal.initial.clone());
        let core = Rc::new(Core {
            signals: plan.signals.iter().map(signal).collect(),
            flows: plan.flows.iter().map(slot).collect(),
            alarms: Alarms::default(),
            supervisor: Supervisor::new(!options.disabled),
            zones: Zones::new(&plan),
            glimpses: plan.guards.iter().map(|_| Signal::default()).collect(),
            runs: runs::Runs::new(&plan),
            services: options.services,
            standing,
            hosts: RefCell::default(),
            starting: RefCell::default(),
            links: links::Links::new(&plan),
            outputs: outputs::Outputs::default(),
            posted: plan
                .events
                .iter()
                .map(|_| posted::Posted::default())
                .collect(),
            cycles: Cell::default(),
            memory: Memory::new(keeper),
            questions: Questions::default(),
            is_virtual: pump.clock_kind() == ClockKind::Manual,
            now: Cell::default(),
            listeners: RefCell::new(options.listeners),
            streams: Arc::default(),
            awaiting_ready: RefCell::default(),
            mailbox: Arc::default(),
            pump: pump.handle(),
            port,
            plan,
        });
        core.show_state(State::Stopped, Mode::Production);
        core.show_alarms();
        core.restore(stored);

        let this = core.clone();
        pump.observe(move |event: &uniflow::Event| this.observe(event));
        for mut observer in options.observers {
            pump.observe(move |event: &uniflow::Event| observer.event(event));
        }
        let this = core.clone();
        pump.admit(move |pump, start| this.admit(pump, start));
        let this = core.clone();
        pump.before_round(move |pump| {
            this.now.set(pump.now());
            this.read_links(pump);
            this.read_store(pump);
            this.runs.release_stops(pump);
            this.serve(pump);
        });
        let this = core.clone();
        pump.after_round(move |pump| {
            this.end_start_up();
            this.flush_store(pump);
            this.flush_events(pump);
        });

        guarding::stand(&core, &pump);
        crate::production::stand(&core, &pump);
        for (index, flow) in core.plan.flows.iter().enumerate() {
            let host =
                crate::custom::RustFlow::add(flow, &pump, CellContext::new(core.clone(), index))
                    .unwrap_or_else(|| Rc::new(pump.add(flow.name.clone(), ())));
            core.flows[index].id.set(Some(host.id()));
            core.hosts.borrow_mut().push(host);
        }
        let handle = CellHandle {
            plan: core.plan.clone(),
            mailbox: core.mailbox.clone(),
            streams: core.streams.clone(),
            pump: pump.handle(),
            caller: Default::default(),
        };
        Machine { pump, handle, core }
    }

    pub(crate) fn signal(&self, signal: usize) -> Option<Value> {
        self.core.signals[signal].get()
    }

    pub(crate) fn state(&self) -> State {
        self.core.supervisor.state()
    }

    pub(crate) fn snapshot(&self) -> crate::Snapshot {
        self.core.snapshot(&self.pump)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.core
            .mailbox
            .lock()
            .close(self.core.supervisor.is_closing().then(Default::default));
        self.pump.shutdown();
        self.core.hosts.take();
        self.core.memory.close();
        self.core.streams.lock().close();
    }
}

impl Core {
    /// Runs `watch` in the first round, and again whenever something that it read changes
    /// or a time that it asked for comes. Holds and stops do not touch it.
    pub(crate) fn watch(
        self: &Rc<Self>,
        pump: &Control,
        mut watch: impl FnMut(&Rc<Core>, &Control) + 'static,
    ) {
        let core = self.clone();
        let started = pump.start_beside(
            &self.standing,
            Watch(Box::new(move |pump| watch(&core, pump))),
        );
        // Only a stopping pump refuses, and then there is nothing left to watch.
        drop(started);
    }

    /// The plan's index of a flow of the pump. `None` for the standing flow.
    fn flow_index(&self, flow: FlowId) -> Option<usize> {
        flow.index()
            .checked_sub(1)
            .filter(|index| *index < self.flows.len())
    }

    pub(crate) fn now(&self) -> Duration {
        self.now.get()
    }

    pub(crate) fn emit(&self, kind: EventKind) {
        let event = Event {
            time: self.now.get(),
            kind,
        };
        self.listeners
            .borrow_mut()
            .iter_mut()
            .for_each(|listener| listener(&event));
        self.streams.lock().publish(&event);
    }

    fn flush_events(&self, pump: &Control) {
        let mut streams = self.streams.lock();
        match streams.due() {
            // Any other clock may stand still.
            Some(due) if due > pump.now() && pump.clock_kind() == ClockKind::Real => {
                pump.wake_at(due)
            }
            Some(_) => streams.flush(),
            None => {}
        }
    }

    /// The names of a task's steps.
    pub(crate) fn step_names(&self, task: TaskId) -> &Rc<[Name]> {
        &self.flows[task.flow].names[task.task].1
    }

    pub(crate) fn note(&self, source: &str, message: String, warning: bool) {
        self.emit(EventKind::Note {
            source: source.into(),
            message,
            warning,
        });
    }

    pub(crate) fn set_signal(&self, signal: usize, value: Option<Value>) {
        if self.signals[signal].set(value.clone()) {
            self.emit(EventKind::Signal { signal, value });
        }
    }

    pub(crate) fn set_own(&self, own: Own, value: impl Into<Value>) {
        self.set_signal(own.index(), Some(value.into()));
    }

    pub(crate) fn read(&self, place: &Place) -> Option<Value> {
        match place {
            Place::Signal(signal) => self.signals[*signal].get(),
            Place::Local(_) => None,
        }
    }

    /// Works out an expression that stands outside any task.
    pub(crate) fn eval(&self, formula: &Formula) -> Result<Value, Fault> {
        formula.eval(&mut |place| self.read(place))
    }

    /// A condition's truth, or `None` if it is stale or cannot be worked out.
    pub(crate) fn test(&self, condition: &Formula) -> Option<bool> {
        self.eval(condition).ok()?.as_bool()
    }

    /// The present values of what an expression reads.
    pub(crate) fn explain(&self, formula: &Formula) -> String {
        formula.explain(&mut |place| self.read(place))
    }

    pub(crate) fn count(&self, good: bool) {
        let own = if good { Own::Good } else { Own::Rejected };
        self.assign(
            own.index(),
            (self.counter(own) as i64).saturating_add(1).into(),
        );
        self.emit(EventKind::Part { good });
    }

    fn counter(&self, own: Own) -> u64 {
        uniflow::untracked(|| self.signals[own.index()].get()?.as_i64()).unwrap_or(0) as u64
    }

    fn counts(&self) -> Counts {
        Counts {
            cycles: self.cycles.get(),
            good: self.counter(Own::Good),
            rejected: self.counter(Own::Rejected),
        }
    }
}

/// A fault as the failure of a run.
pub(crate) fn failure(fault: Fault) -> uniflow::Failure {
    uniflow::Failure::new(fault.code, fault.message)
}
