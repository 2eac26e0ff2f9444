//! The cell goes on only when it is told to: by the bench, a button, a line PLC or a step.

use uniflow_control::{Command, PackMl, Plan, State};
use uniflow_plan::{Action, Formula, RuleKind, Work};
use uniflow_value::Value;

use super::{GRACE, Since, View};
use crate::Failure;
use crate::session::Checked;

pub(super) struct Commands {
    /// The bench's own command, until it is answered.
    pub given: Option<PackMl>,
    buttons: Vec<Button>,
    /// The commands that steps of the file give, at times that the bench cannot foresee.
    of_steps: Vec<PackMl>,
}

/// A start button, or a line PLC's command register.
struct Button {
    rule: usize,
    value: Option<Value>,
    /// It has been pressed under this controller, and has started nothing since.
    is_pressed: bool,
    released: Since,
}

impl Commands {
    pub(super) fn new(plan: &Plan) -> Commands {
        let rules = (0..plan.rules.len()).filter(|rule| starting_input(plan, *rule).is_some());
        let button = |rule| Button {
            rule,
            value: None,
            is_pressed: false,
            released: Since::default(),
        };
        let ops = plan.tasks().flat_map(|task| match &plan[task].work {
            Work::Sequence(program) => &program.ops[..],
            _ => &[],
        });
        let of_steps = ops.filter_map(|op| match op.action {
            Action::Command(command) => Some(command),
            _ => None,
        });
        Commands {
            given: None,
            buttons: rules.map(button).collect(),
            of_steps: of_steps.collect(),
        }
    }

    pub(super) fn sample(&mut self, view: &View) {
        for button in &mut self.buttons {
            let value =
                starting_input(view.plan(), button.rule).and_then(|input| view.shown(input));
            let is_down = !matches!(value, None | Some(Value::Bool(false) | Value::Int(0)));
            button.is_pressed |= is_down && button.value.is_some() && value != button.value;
            button.is_pressed &= !button.released.outlasts(GRACE, !is_down, view.now);
            button.value = value;
        }
    }

    pub(super) fn check_start(&mut self, next: State, view: &View) -> Checked {
        // A suspension has its cause outside the machine, and ends with it.
        let command = match next {
            State::Clearing => PackMl::Clear,
            State::Resetting => PackMl::Reset,
            State::Starting => PackMl::Start,
            State::Unholding => PackMl::Unhold,
            _ => return Ok(()),
        };
        if self.given.take_if(|given| *given == command).is_some()
            || self.of_steps.contains(&command)
        {
            return Ok(());
        }
        self.sample(view);
        if let Some(button) = self.buttons.iter_mut().find(|button| button.is_pressed) {
            button.is_pressed = false;
            return Ok(());
        }
        let seen = format!(
            "the cell went from {} to {next}, and nobody gave `{command}`",
            view.state
        );
        Err(Failure::new("nothing starts by itself", seen))
    }
}

/// What a rule reads, if it can give a command to go on.
fn starting_input(plan: &Plan, rule: usize) -> Option<&Formula> {
    let goes_on =
        |command: &Command| matches!(command, Command::PackMl(command) if !command.halts());
    match &plan.rules[rule].kind {
        RuleKind::Button { when, commands, .. } if commands.iter().any(goes_on) => Some(when),
        RuleKind::Register { value, .. } => Some(value),
        _ => None,
    }
}
