//! What a Rust flow can do in its cell while it runs.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use uniflow::{Control, Cx};
use uniflow_value::{Args, Fault, Refusal, Value};

use crate::controller::{Controller, Origin};
use crate::{Child, Expected, Plan, RunOn, Severity, Write};
use uniflow_plan::{Call, Input, Output, State};

/// A Rust flow's way to the rest of its cell. Reading anything through it wakes a waiting step
/// when that changes.
#[derive(Clone)]
pub struct CellContext {
    controller: Rc<Controller>,
    flow: usize,
}

impl CellContext {
    pub(crate) fn new(controller: Rc<Controller>, flow: usize) -> Self {
        CellContext { controller, flow }
    }

    /// The flow's name in the cell file.
    pub fn name(&self) -> &str {
        &self.controller.plan.flows[self.flow].name
    }

    /// The checked cell file.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.controller.plan
    }

    /// An input's value, or why it has none: the code is `stale` if a signal that it reads is.
    pub fn read(&self, input: &Input) -> Result<Value, Fault> {
        self.controller.signals.eval(input.formula())
    }

    /// A condition's truth, or `None` if it is stale.
    pub fn test(&self, input: &Input) -> Option<bool> {
        self.controller.signals.test(input.formula())
    }

    /// The present values of what an input reads, in words.
    pub fn explain(&self, input: &Input) -> String {
        self.controller.signals.explain(input.formula())
    }

    /// Says that a step begins to wait for `input` to change. Its device is then also scanned at the time
    /// when the change [came](Expected::came) in this flow's last waits of this `kind`.
    pub fn expect(&self, input: &Input, kind: &str) -> Expected {
        (self.controller.devices).expect(input.formula(), (self.flow, kind))
    }

    /// What an output reads back as, or `None` if it is stale.
    pub fn read_back(&self, output: &Output) -> Option<Value> {
        self.controller.signals[output.signal()].get()
    }

    /// Writes an output for the run of `cx`, unless the cell's state or an interlock forbids it.
    pub fn write<F: 'static>(
        &self,
        cx: &Cx<F>,
        output: &Output,
        value: impl Into<Value>,
    ) -> Result<Write, Refusal> {
        let mut writes = self
            .controller
            .outputs
            .write(cx.run_id(), &[(output.signal(), value.into())])?;
        Ok(writes.remove(0))
    }

    /// Starts another flow's task as a child of the run of `cx`.
    pub fn run<F: 'static>(&self, cx: &Cx<F>, call: &Call, args: &Args) -> Result<Child, Refusal> {
        let args = self.controller.bind(call.task(), args)?;
        self.controller
            .start(cx, call.task(), args, Origin::Child(cx.run_id()))
    }

    /// Sets what the run of `cx` returns.
    pub fn set_results<F: 'static>(&self, cx: &Cx<F>, results: Args) {
        self.controller.runs.set_results(cx.run_id(), results);
    }

    /// As [`set_results`](Self::set_results), for what a device has measured. That is refused if
    /// a hold has switched off actuators of its work since the run began.
    pub fn set_measured<F: 'static>(&self, cx: &Cx<F>, results: Args) -> Result<(), Fault> {
        self.controller.set_measured(cx.run_id(), results)
    }

    /// Whether the run of `cx` may only stop devices and set safe states, as after an abort.
    pub fn is_safe_only<F: 'static>(&self, cx: &Cx<F>) -> bool {
        self.controller.runs.is_safe_only(cx.run_id())
    }

    /// Whether the cell is Holding or Held.
    pub fn is_held(&self) -> bool {
        matches!(
            self.controller.permits.state(),
            State::Holding | State::Held
        )
    }

    /// Whether the e-stop is pressed, or a guard that is not ignored is open.
    pub fn is_guard_open(&self) -> bool {
        self.controller.permits.situation().guard_is_open
    }

    /// Says that the run of `cx` sets the flow's device going, and will leave it so. From then on the
    /// device is an actuator like an output, and a watcher must do as [`run_on`](Self::run_on) says.
    pub fn leave_running<F: 'static>(&self, cx: &Cx<F>) {
        self.controller
            .outputs
            .start_running(self.flow, cx.run_id(), true.into());
    }

    /// Says that nothing wants the device to run any more, so that it is halted and never restarted.
    pub fn end_running(&self) {
        self.controller.outputs.give_up_running(self.flow);
    }

    /// What is to be done about a device that was left running. It is restarted only if it `is_free`.
    pub fn run_on(&self, pump: &Control, is_free: bool) -> RunOn {
        let answer = self
            .controller
            .outputs
            .follow_running(pump, self.flow, is_free);
        answer.unwrap_or_else(|loss| {
            uniflow::untracked(|| self.controller.fail_work(pump, loss));
            RunOn::Halt
        })
    }

    /// Says how a [`RunOn::Restart`] went. If it failed, so does the work that relied on the device.
    pub fn restarted(&self, pump: &Control, result: Result<(), Fault>) {
        let outputs = &self.controller.outputs;
        match result.map_err(|fault| outputs.lose_running(self.flow, fault)) {
            Err(Some(loss)) => uniflow::untracked(|| self.controller.fail_work(pump, loss)),
            _ => outputs.restarted(pump, self.flow),
        }
    }

    /// Says that the flow's device is moving, and will be at rest within `time`; or with `None`,
    /// that it is at rest. The cell is not Held or Stopped before that, and aborts if a hold finds
    /// it still moving after that time.
    pub fn set_moving(&self, time: Option<Duration>) {
        let now = self.controller.emitter.now();
        let deadline = time.map(|time| now.saturating_add(time));
        self.controller.devices.set_moving(self.flow, deadline);
    }

    /// Sets one of the flow's own signals, by its index in the description. `None` is stale.
    pub fn publish(&self, signal: usize, value: Option<Value>) {
        self.controller.signals.set(self.own(signal), value);
    }

    /// One of the flow's own signals, by its index in the description.
    pub fn signal(&self, signal: usize) -> Option<Value> {
        self.controller.signals[self.own(signal)].get()
    }

    fn own(&self, signal: usize) -> usize {
        self.controller.plan.flows[self.flow]
            .signals
            .clone()
            .nth(signal)
            .expect("a signal that the flow described")
    }

    /// Runs `watch` for as long as the cell lives, in every state: at first, and again whenever
    /// something that it read changes or a time that it asked for with [`Control::wake_at`] comes.
    pub fn watch(&self, pump: &Control, mut watch: impl FnMut(&CellContext, &Control) + 'static) {
        let this = self.clone();
        self.controller
            .watch(pump, move |_, pump| watch(&this, pump));
    }

    /// Raises an alarm or a warning of this flow, whose cause stands until [`clear`](Self::clear).
    pub fn raise(&self, severity: Severity, fault: Fault) {
        self.controller
            .alarms
            .raise(severity, self.name(), fault, String::new());
    }

    /// Says that the cause of the flow's alarm with this code has gone.
    pub fn clear(&self, code: &str) {
        self.controller.alarms.gone(self.name(), code);
    }

    /// The `T` among the cell's [`Options::services`](crate::Options::services).
    pub fn service<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.controller
            .services
            .iter()
            .find_map(|service| service.clone().downcast().ok())
    }
}
