//! Jogs an axis while an arrow key is held.
//!
//! A terminal does not tell when a key is released, but it repeats one that is held. Each repeat
//! renews the jog, which runs out by itself.

use uniflow_control::{CellHandle, Plan, Reply, Started};
use uniflow_value::{Refusal, code};

use super::call::{TaskCall, first_word};

/// What the arrow keys move, after the command `jog`.
pub(super) struct Jog {
    /// For the prompt.
    pub(super) label: String,
    backward: TaskCall,
    forward: TaskCall,
    /// One request at a time, so that none is left waiting when the key is released.
    asked: Option<Reply<Started>>,
}

impl Jog {
    /// Reads `AXIS SPEED` or `STAGE.AXIS SPEED`. Nothing moves yet.
    pub(super) fn parse(plan: &Plan, text: &str) -> Result<Jog, Refusal> {
        let (name, speed) = first_word(text);
        let speed = speed
            .parse::<f64>()
            .ok()
            .filter(|speed| *speed > 0.0)
            .ok_or_else(|| {
                Refusal::new(
                    code::BAD_ARGUMENT,
                    "write `jog AXIS SPEED` with a speed above 0, as in `jog x 2.5`",
                )
            })?;
        let (flow, axis) = match name.split_once('.') {
            Some((flow, axis)) => (flow, format!(", axis: {axis:?}")),
            None => (name, String::new()),
        };
        let call = |speed: f64| {
            TaskCall::new(
                plan,
                &format!("{flow}.jog"),
                &format!("speed: {speed}{axis}"),
            )
        };
        Ok(Jog {
            label: format!("Hold ← or → to jog {name} at {speed}. Any other key ends this"),
            backward: call(-speed)?,
            forward: call(speed)?,
            asked: None,
        })
    }

    pub(super) fn press(&mut self, cell: &CellHandle, forward: bool) {
        let call = if forward {
            &self.forward
        } else {
            &self.backward
        };
        self.asked.get_or_insert_with(|| call.start(cell));
    }

    /// Why the axis cannot jog. It is no cause that it is still coming to rest from the last press.
    pub(super) fn refusal(&mut self) -> Option<Refusal> {
        let answer = self.asked.as_ref()?.try_take()?;
        self.asked = None;
        answer.err().filter(|refusal| refusal.code != code::BUSY)
    }
}
