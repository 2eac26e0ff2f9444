//! A script's `wait`: for a state, a pause, the end of a flow's task, or a signal.

use std::thread;
use std::time::Duration;

use uniflow_control::{CellHandle, Plan, Snapshot, State};
use uniflow_value::{Fault, Refusal, Type, Value, code};

use super::call::verdict;
use super::status;

/// How often it looks at the cell.
const GLANCE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum Awaited {
    State(State),
    Paused,
    Flow(usize),
    Signal(usize, bool),
}

/// Blocks until what `name` stands for has come, and gives the lines that say so.
pub(super) fn wait(cell: &CellHandle, name: &str) -> Result<Vec<String>, Fault> {
    let plan = cell.plan();
    let awaited = Awaited::parse(plan, name)?;
    loop {
        if let Some(ended) = awaited.look(plan, &cell.snapshot().wait()?) {
            return ended;
        }
        thread::sleep(GLANCE);
    }
}

impl Awaited {
    fn parse(plan: &Plan, name: &str) -> Result<Awaited, Refusal> {
        let bad = |message: String| Refusal::new(code::BAD_ARGUMENT, message);
        match State::from_name(name) {
            Some(state) => match state.when_done() {
                Some(next) => Err(bad(format!(
                    "`{state}` passes by itself; wait for `{next}`"
                ))),
                None => Ok(Awaited::State(state)),
            },
            None if name == "paused" => Ok(Awaited::Paused),
            None if name.contains('.') => {
                let (name, value) = name
                    .strip_prefix('!')
                    .map_or((name, true), |name| (name, false));
                let signal = plan
                    .signal(name)
                    .filter(|signal| plan.signals[*signal].ty == Type::Bool);
                let signal =
                    signal.ok_or_else(|| bad(format!("{name:?} is no true-or-false signal")))?;
                Ok(Awaited::Signal(signal, value))
            }
            None => plan.flow(name).map(Awaited::Flow),
        }
    }

    /// `None` while it has not come.
    fn look(self, plan: &Plan, cell: &Snapshot) -> Option<Result<Vec<String>, Fault>> {
        let runs = cell.flows.iter().flat_map(|flow| &flow.runs);
        let paused: Vec<_> = runs
            .filter(|run| run.paused)
            .map(status::run_line)
            .collect();
        match self {
            Awaited::State(state) if cell.state == state => {
                Some(Ok(vec![format!("the cell is {state}")]))
            }
            Awaited::Paused if !paused.is_empty() => Some(Ok(paused)),
            Awaited::State(_) | Awaited::Paused if cell.state == State::Aborted => {
                let cause = cell.alarms.iter().find(|alarm| alarm.first);
                let cause = cause.map_or(String::new(), |alarm| format!(": {}", alarm.message));
                Some(Err(Fault::new(
                    code::ABORTED,
                    format!("the cell is aborted{cause}"),
                )))
            }
            Awaited::State(_) | Awaited::Paused => None,
            Awaited::Signal(signal, value) => (cell.signals[signal] == Some(Value::Bool(value)))
                .then(|| status::values(plan, cell, &plan.signals[signal].name)),
            Awaited::Flow(flow) => match &cell.flows[flow] {
                busy if !busy.runs.is_empty() => None,
                idle => Some(
                    idle.last
                        .as_deref()
                        .map(verdict)
                        .transpose()
                        .map(Vec::from_iter),
                ),
            },
        }
    }
}
