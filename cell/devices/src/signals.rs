//! How these devices connect, read and write their signals.

use uniflow::prelude::*;
use uniflow_value::{Fault, Type, Value, code};

use uniflow_control::{CellContext, Input, Output, Uses, Write};

/// The writes of one step. Dropping it withdraws those that are not sent yet.
#[derive(Default)]
pub(super) struct Writer(Vec<Write>);

impl Writer {
    /// Writes `values` when the step is entered, and only then. `None` until all are confirmed.
    pub(super) fn set<'a, F: 'static>(
        &mut self,
        cell: &CellContext,
        cx: &Cx<F>,
        values: impl IntoIterator<Item = (&'a Output, Value)>,
    ) -> Option<Result<(), Fault>> {
        if cx.is_first_tick() {
            self.withdraw();
            let writes = values
                .into_iter()
                .map(|(output, value)| cell.write(cx, output, value));
            match writes.collect() {
                Ok(writes) => self.0 = writes,
                Err(refusal) => return Some(Err(refusal)),
            }
        }
        Write::all(&self.0)
    }

    /// As [`set`](Self::set), for outputs that are all switched the same way.
    pub(super) fn switch<'a, F: 'static>(
        &mut self,
        cell: &CellContext,
        cx: &Cx<F>,
        outputs: impl IntoIterator<Item = &'a Output>,
        on: bool,
    ) -> Option<Result<(), Fault>> {
        self.set(
            cell,
            cx,
            outputs.into_iter().map(|output| (output, on.into())),
        )
    }

    /// A cleanup that switches off outputs whose safe state is off.
    pub(super) fn make_safe<'a, T: Task>(
        &mut self,
        cell: &CellContext,
        cx: &Cx<T::Flow>,
        outputs: impl IntoIterator<Item = &'a Output>,
        outcome: &Outcome,
    ) -> Step<T> {
        match self.switch(cell, cx, outputs, false) {
            None => wait(),
            Some(Err(fault)) if outcome.is_done() => failed(fault),
            // If it failed, the cell keeps the safe state pending, with an alarm of its own.
            Some(_) => done(),
        }
    }

    /// As [`withdraw`](Self::withdraw), but the step still learns which were sent.
    pub(super) fn recall(&self) {
        self.0.iter().for_each(Write::withdraw);
    }

    pub(super) fn withdraw(&mut self) {
        self.0.clear();
    }
}

/// Answers `then` once writes are confirmed.
pub(super) fn once_written<T: Task>(
    written: Option<Result<(), Fault>>,
    then: impl FnOnce() -> Step<T>,
) -> Step<T> {
    match written {
        None => wait(),
        Some(Ok(())) => then(),
        Some(Err(fault)) => failed(fault),
    }
}

pub(super) fn failed<T: Task>(fault: Fault) -> Step<T> {
    fail(fault.code, fault.message)
}

/// An output's full name.
pub(super) fn name<'a>(cell: &'a CellContext, output: &Output) -> &'a str {
    &cell.plan().signals[output.signal()].name
}

/// Whether an output reads back as on. Fails if it is stale.
pub(super) fn is_set(cell: &CellContext, output: &Output) -> Result<bool, Fault> {
    let stale = || Fault::new(code::STALE, format!("{} is stale", name(cell, output)));
    Ok(cell.read_back(output).ok_or_else(stale)? == Value::Bool(true))
}

/// What a sensor says, if there is one. Fails if it is stale.
pub(super) fn is_on(cell: &CellContext, sensor: &Option<Input>) -> Result<Option<bool>, Fault> {
    let read = |sensor| Ok(cell.read(sensor)? == Value::Bool(true));
    sensor.as_ref().map(read).transpose()
}

/// A boolean output of a device, once it is connected.
pub(super) struct Switched {
    pub signal: usize,
    pub name: String,
    /// `None` is `safe: keep`.
    pub safe: Option<bool>,
}

/// Connects a boolean output. `None` if it has a problem, which has been reported.
pub(super) fn connect(uses: &mut Uses, output: &mut Output) -> Option<Switched> {
    let signal = uses.output(output, Type::Bool)?;
    // Changing a valve is a movement too, so each device decides what a hold does to its own.
    uses.keep_on_hold(output);
    let plan = &uses.plan().signals[signal];
    let safe = plan.output.as_ref()?.safe.as_ref();
    let safe = safe.map_or(Some(None), |safe| safe.as_bool().map(Some))?;
    Some(Switched {
        signal,
        name: plan.name.to_string(),
        safe,
    })
}

/// Connects an output that must go off on an abort and at exit, or else `harm` follows.
pub(super) fn connect_pulsed(uses: &mut Uses, output: &mut Output, harm: &str) -> Option<usize> {
    let Switched { signal, name, safe } = connect(uses, output)?;
    if safe != Some(false) {
        let message = format!("`{name}` can be on after an abort or an exit, and {harm}");
        uses.reject(output, message, "give it `safe: false`");
    }
    Some(signal)
}
