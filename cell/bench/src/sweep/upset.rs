//! What can be done to a running cell, and the steps of a scenario that do it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::text::{quoted, span};

/// How long a hold or a pause lasts: longer than the cell has to act on one.
pub(super) const PAUSE: Duration = Duration::from_secs(3);

/// How long a killed controller is down.
const DOWN: &str = "2s";

/// How long a line echoes.
const ECHO: &str = "500ms";

/// The faults of one reply, or of a few.
pub(super) const REPLY_FAULTS: [&str; 7] = [
    "lost",
    "unheard",
    "late",
    "split",
    "corrupt",
    "exception",
    "echo",
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Upset {
    /// A PackML command, which may be refused.
    Command(&'static str),
    SecondStop,
    Cancel(Arc<str>),
    /// A device's own task `stop`.
    StopDevice(Arc<str>),
    Pause(Pause, Duration),
    /// The controller is killed, and with a power cut the devices lose theirs too.
    Restart {
        power_cut: bool,
    },
    Freeze(Duration),
    Fault {
        kind: &'static str,
        on: Arc<str>,
        /// One more key of the step, with its value.
        detail: Option<(&'static str, String)>,
    },
    /// A remote device ignores the cancel that this command brings.
    Deaf(Arc<str>, &'static str),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Pause {
    Hold,
    Suspend,
    HoldFlow(Arc<str>),
    Step(Arc<str>),
    /// A flow, and its `TASK.STEP`.
    Breakpoint(Arc<str>, String),
}

impl Upset {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Upset::Command(kind) | Upset::Fault { kind, .. } => kind,
            Upset::SecondStop => "second stop",
            Upset::Cancel(_) => "cancel",
            Upset::StopDevice(_) => "device stop",
            Upset::Pause(Pause::Hold, _) => "hold",
            Upset::Pause(Pause::Suspend, _) => "suspend",
            Upset::Pause(Pause::HoldFlow(_), _) => "hold_flow",
            Upset::Pause(Pause::Step(_), _) => "step",
            Upset::Pause(Pause::Breakpoint(..), _) => "breakpoint",
            Upset::Restart { power_cut: false } => "restart",
            Upset::Restart { power_cut: true } => "power_cut",
            Upset::Freeze(_) => "freeze",
            Upset::Deaf(..) => "deaf",
        }
    }

    /// Whether it passes by itself, so that a cell may go on as if nothing had happened.
    pub(super) fn is_brief(&self) -> bool {
        matches!(self, Upset::Pause(..)) || REPLY_FAULTS.contains(&self.kind())
    }

    /// Without power, or with a fault of its own, a gripper may let go.
    pub(super) fn may_drop_a_part(&self) -> bool {
        matches!(
            self.kind(),
            "dropped_part" | "power_cycle" | "power_cut" | "alarm"
        )
    }

    /// What must be done before its step is reached.
    pub(super) fn preparation(&self) -> Option<String> {
        match self {
            Upset::Pause(Pause::Breakpoint(flow, step), _) => Some(breakpoint(flow, step, true)),
            _ => None,
        }
    }

    /// The steps that bring it about.
    pub(crate) fn onset(&self) -> Vec<String> {
        let fault = |kind: &str, on: &str, detail: &Option<(&str, String)>| {
            let detail = detail
                .iter()
                .map(|(key, value)| format!(", {key}: {value}"));
            let (on, detail) = (quoted(on), String::from_iter(detail));
            format!("{{ fault: {kind}, on: {on}{detail} }}")
        };
        vec![match self {
            Upset::Command(command) => format!("{{ try: {command} }}"),
            Upset::SecondStop => return vec!["{ command: stop }".into(); 2],
            Upset::Cancel(flow) => format!("{{ cancel: {} }}", quoted(flow)),
            Upset::StopDevice(flow) => format!("{{ start: {} }}", quoted(&format!("{flow}.stop"))),
            Upset::Pause(Pause::Hold | Pause::Suspend, _) => format!("{{ try: {} }}", self.kind()),
            Upset::Pause(Pause::HoldFlow(flow) | Pause::Step(flow), _) => {
                of_flow(self.kind(), flow)
            }
            Upset::Pause(Pause::Breakpoint(..), _) => return Vec::new(),
            Upset::Restart { power_cut } => {
                format!("{{ restart: {DOWN}, power_cut: {power_cut} }}")
            }
            Upset::Freeze(time) => format!("{{ freeze: {} }}", span(*time)),
            Upset::Fault { kind, on, detail } => fault(kind, on, detail),
            Upset::Deaf(on, command) => {
                return vec![fault("deaf", on, &None), format!("{{ try: {command} }}")];
            }
        }]
    }

    /// The steps that let it last its time, and end it. A state has `limit` to end in.
    pub(crate) fn release(&self, limit: &str) -> Vec<String> {
        let (pause, delay) = match self {
            Upset::Pause(pause, time) => (pause, format!("{{ delay: {} }}", span(*time))),
            Upset::Fault {
                kind: "echo", on, ..
            } => {
                let repair = format!("{{ repair: {} }}", quoted(on));
                return vec![format!("{{ delay: {ECHO} }}"), repair];
            }
            _ => return Vec::new(),
        };
        let leaves = |state| format!("{{ expect: \"!cell.{state}\", within: {limit} }}");
        match pause {
            Pause::Hold => vec![leaves("holding"), delay, "{ try: unhold }".into()],
            Pause::Suspend => vec![leaves("suspending"), delay, "{ try: unsuspend }".into()],
            Pause::HoldFlow(flow) => vec![delay, of_flow("unhold_flow", flow)],
            Pause::Step(flow) => vec![
                delay.clone(),
                of_flow("step", flow),
                delay,
                of_flow("continue", flow),
            ],
            Pause::Breakpoint(flow, step) => {
                vec![
                    delay,
                    breakpoint(flow, step, false),
                    of_flow("continue", flow),
                ]
            }
        }
    }

    /// What must be true once the cell has come to rest, if it was the only upset.
    pub(super) fn outcome(&self) -> Option<&'static str> {
        match self {
            Upset::Command("complete") | Upset::Pause(Pause::Hold | Pause::Suspend, _) => {
                Some("cell.completed")
            }
            Upset::Freeze(_) => Some("cell.aborted"),
            // The input may be a button that stops or holds the cell.
            Upset::Fault {
                kind: "flipped", ..
            } => None,
            Upset::Fault { .. } | Upset::Pause(..) => {
                Some("cell.completed || cell.idle || cell.alarm || cell.warning || cell.asking")
            }
            _ => None,
        }
    }
}

fn of_flow(command: &str, flow: &str) -> String {
    format!("{{ try: {command}, args: {{ flow: {} }} }}", quoted(flow))
}

fn breakpoint(flow: &str, step: &str, on: bool) -> String {
    let (flow, step) = (quoted(flow), quoted(step));
    format!("{{ command: breakpoint, args: {{ flow: {flow}, step: {step}, on: {on} }} }}")
}

impl fmt::Display for Upset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind();
        match self {
            Upset::Cancel(flow) | Upset::Pause(Pause::HoldFlow(flow) | Pause::Step(flow), _) => {
                write!(f, "{kind} {flow}")
            }
            Upset::Pause(_, time) if *time > PAUSE => write!(f, "long {kind}"),
            Upset::StopDevice(flow) => write!(f, "{flow}.stop"),
            Upset::Fault { on, detail, .. } => {
                write!(f, "{kind} on {on}")?;
                (detail.iter()).try_for_each(|(_, value)| write!(f, " ({value})"))
            }
            Upset::Deaf(on, command) => write!(f, "deaf on {on} with {command}"),
            _ => f.write_str(kind),
        }
    }
}
