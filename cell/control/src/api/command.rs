//! Commands to the cell as a whole, and their names and arguments as people give them.

use uniflow_value::{Args, Param, Refusal, Signature, Type, Value, code, suggest};

use super::{Mode, PackMl};

/// A command to the supervisor.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Command {
    /// Changes the PackML state.
    PackMl(PackMl),
    /// Changes the mode.
    Mode(Mode),
    /// Marks every alarm as seen.
    Acknowledge,
    /// Removes the alarms whose cause has gone.
    ResetAlarms,
    /// Holds what one flow is running, with its children.
    HoldFlow { flow: String },
    /// Undoes `HoldFlow`.
    UnholdFlow { flow: String },
    /// Lets the flow run one step and pause before the next.
    Step { flow: String },
    /// Lets the flow run on, to the next breakpoint.
    Continue { flow: String },
    /// Sets or removes a breakpoint before a step.
    Breakpoint {
        flow: String,
        step: String,
        on: bool,
    },
    /// Lets direct moves into a zone through without its claim, or ends that.
    Override { zone: String, on: bool },
}

impl From<PackMl> for Command {
    fn from(command: PackMl) -> Self {
        Command::PackMl(command)
    }
}

/// Every command that [`Command::parse`] knows, with its arguments.
pub fn command_signatures() -> Vec<Signature> {
    let text = |name, description| Param::new(name, Type::Text, description);
    let on_flow = |name, what| Signature::new(name, what).arg(text("flow", "The flow's name"));
    let on = Param::new("on", Type::Bool, "False undoes it").default(true);
    let packml = PackMl::ALL.iter().map(|command| {
        Signature::new(command.name(), format!("PackML command {}", *command as u8))
    });
    packml
        .chain([
            Signature::new("mode", "Change the mode")
                .arg(text("mode", "production, maintenance or manual")),
            Signature::new("acknowledge", "Mark every alarm as seen"),
            Signature::new("reset_alarms", "Remove the alarms whose cause has gone"),
            on_flow("hold_flow", "Hold what one flow is running"),
            on_flow("unhold_flow", "Undo hold_flow"),
            on_flow("step", "Run one step, and pause before the next"),
            on_flow("continue", "Run on, to the next breakpoint"),
            on_flow("breakpoint", "Pause before a step")
                .arg(text("step", "The step's name"))
                .arg(on.clone()),
            Signature::new(
                "override",
                "Allow direct moves into a zone without its claim",
            )
            .arg(text("zone", "The zone's name"))
            .arg(on),
        ])
        .collect()
}

impl Command {
    /// The command called `name`, in any case, with these arguments.
    pub fn parse(name: &str, args: &Args) -> Result<Command, Refusal> {
        let name = name.trim().to_lowercase();
        let signatures = command_signatures();
        let Some(signature) = signatures.iter().find(|signature| signature.name == name) else {
            let hint = suggest(&name, signatures.iter().map(|known| known.name.as_str()));
            let message = format!("there is no command {name:?}; {hint}");
            return Err(Refusal::new(code::UNKNOWN_COMMAND, message));
        };
        let args = signature.bind(args)?;
        let text = |name: &str| {
            args.get(name)
                .and_then(Value::as_str)
                .unwrap_or("")
                .to_owned()
        };
        let (flow, on) = (text("flow"), args.get("on") == Some(&Value::Bool(true)));
        if let Some(command) = PackMl::from_name(&name) {
            return Ok(command.into());
        }
        Ok(match name.as_str() {
            "mode" => Command::Mode(parse_mode(&text("mode"))?),
            "acknowledge" => Command::Acknowledge,
            "reset_alarms" => Command::ResetAlarms,
            "hold_flow" => Command::HoldFlow { flow },
            "unhold_flow" => Command::UnholdFlow { flow },
            "step" => Command::Step { flow },
            "continue" => Command::Continue { flow },
            "breakpoint" => Command::Breakpoint {
                flow,
                step: text("step"),
                on,
            },
            "override" => Command::Override {
                zone: text("zone"),
                on,
            },
            _ => unreachable!("every signature has its command"),
        })
    }

    /// Whether it can set something moving, so that a later stop must overtake it.
    pub(crate) fn can_move(&self) -> bool {
        match self {
            Command::PackMl(command) => !matches!(
                command,
                PackMl::Stop | PackMl::Abort | PackMl::Hold | PackMl::Suspend
            ),
            Command::UnholdFlow { .. } | Command::Step { .. } | Command::Continue { .. } => true,
            _ => false,
        }
    }
}

fn parse_mode(name: &str) -> Result<Mode, Refusal> {
    Mode::from_name(&name.to_lowercase()).ok_or_else(|| {
        let hint = suggest(name, Mode::ALL.iter().map(|mode| mode.name()));
        Refusal::new(
            code::BAD_ARGUMENT,
            format!("there is no mode {name:?}; {hint}"),
        )
    })
}
