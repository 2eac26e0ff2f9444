//! The commands that are typed or piped to a running cell.

use uniflow_app::{App, printable};
use uniflow_control::{CellHandle, Command, Snapshot, command_signatures};
use uniflow_drivers::Rig;
use uniflow_value::{Args, Fault, Refusal, Type, Value, code, suggest};

use super::call::{TaskCall, first_word, mapping, verdict};
use super::wait::wait;
use super::{Ending, Endings, lines, status};
use crate::commands::describe::flow_lines;
use crate::log::Tail;

const HELP: &str = "\
FLOW.TASK [ARGS]            start a task, such as `x.move_to position: 120`
cancel FLOW                 cancel what a flow is running
stop, abort, clear          stop or abort the cell, and leave the aborted state
reset, start, complete      run the setup, start cycling, finish the last cycle
hold, unhold, suspend, unsuspend, hold_flow FLOW, unhold_flow FLOW
mode MODE                   production, maintenance or manual
acknowledge, reset_alarms   mark alarms as seen, remove those whose cause has gone
breakpoint FLOW STEP [off]  pause before a step; then `step FLOW` or `continue FLOW`
override ZONE [off]         allow direct moves into a zone
post EVENT [PAYLOAD]        post an event
status, why FLOW            what the cell is doing, and what a flow waits for
get NAME, describe FLOW     a signal's or a flow's values, a flow's tasks
simulate DEVICE.NAME VALUE  set an input or a fault of a simulated device
quit                        stop every device and exit";

/// The commands that are not the supervisor's.
const OWN: [&str; 10] = [
    "cancel", "describe", "get", "help", "post", "quit", "simulate", "status", "wait", "why",
];

/// Who gives the commands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Giver {
    /// Sees each answer before the next command, and must always be able to type `stop`.
    Person,
    /// Cannot look, so a task ends before the next line is read.
    Script,
}

/// Carries out one line at a time.
pub(super) struct Console {
    cell: CellHandle,
    rig: Option<Rig>,
    tail: Tail,
    end: Endings,
}

impl Console {
    pub(super) fn new(app: &App, tail: Tail, end: Endings) -> Console {
        let rig = app.world().map(|world| world.rig().clone());
        Console {
            cell: app.handle().clone(),
            rig,
            tail,
            end,
        }
    }

    /// Blocks until the devices have answered or are known to be down.
    pub(super) fn await_devices(&self) {
        let _ = self.cell.ready().wait();
    }

    pub(super) fn say(&self, line: &str) {
        lines::say(&self.tail, &printable(line));
    }

    /// Carries a line out, and says why if it cannot.
    pub(super) fn attempt(&self, line: &str, giver: Giver) {
        if let Err(fault) = self.obey(line, giver) {
            self.say(&format!("error: {fault} ({})", fault.code));
        }
    }

    pub(super) fn obey(&self, line: &str, giver: Giver) -> Result<(), Fault> {
        let (verb, rest) = first_word(line);
        let name = rest.split('#').next().unwrap_or_default().trim_end();
        let (cell, plan) = (&self.cell, self.cell.plan());
        let answer = match verb.to_lowercase().as_str() {
            word if word.is_empty() || word.starts_with('#') => Vec::new(),
            word if word.contains('.') => self.start(line, giver)?,
            "help" | "?" => HELP.lines().map(String::from).collect(),
            "status" => status::whole(&self.snapshot()?),
            "why" => status::why(plan, &self.snapshot()?, plan.flow(name)?),
            "get" => status::values(plan, &self.snapshot()?, name)?,
            "describe" => flow_lines(plan, &plan.flows[plan.flow(name)?]),
            "wait" if giver == Giver::Script => wait(cell, name)?,
            "wait" => {
                let message =
                    "`wait` is for piped commands; here it would keep you from typing `stop`";
                return Err(Refusal::new(code::UNKNOWN_COMMAND, message));
            }
            "quit" | "exit" => {
                let _ = self.end.try_send(Ending::Quit);
                // No later line may start anything while the main thread shuts the cell down.
                let _ = cell.set_enabled(false);
                Vec::new()
            }
            verb => {
                self.command(verb, rest)?;
                vec![format!("{verb}: ok")]
            }
        };
        answer.iter().for_each(|line| self.say(line));
        Ok(())
    }

    fn snapshot(&self) -> Result<Snapshot, Refusal> {
        self.cell.snapshot().wait()
    }

    fn start(&self, line: &str, giver: Giver) -> Result<Vec<String>, Fault> {
        let beside = line.trim_end().strip_suffix(" &");
        let started =
            TaskCall::parse(self.cell.plan(), beside.unwrap_or(line))?.start(&self.cell)?;
        if giver == Giver::Script && beside.is_none() {
            return Ok(vec![verdict(&*started.ended.wait()?)?]);
        }
        self.say(&format!("{} started", first_word(line).0));
        if giver == Giver::Script {
            // Its `wait` tells how it ended, in order with the other answers.
            return Ok(Vec::new());
        }
        let tail = self.tail.clone();
        // If there is no thread to be had, the log still tells how it ended.
        let _ = super::spawn("outcome", move || {
            let ended = started.ended.wait().and_then(|record| verdict(&record));
            lines::say(
                &tail,
                &ended.unwrap_or_else(|fault| printable(&fault.message)),
            );
        });
        Ok(Vec::new())
    }

    fn command(&self, verb: &str, rest: &str) -> Result<(), Refusal> {
        let (name, value) = first_word(rest);
        match verb {
            "cancel" => self.cell.cancel_flow(name).wait(),
            "post" => self.cell.post(name, mapping(value)?).wait(),
            "simulate" => self.simulate(name, value),
            // Whatever follows these words, whoever types them wants the machine to stop.
            "stop" | "abort" => self
                .cell
                .command(Command::parse(verb, &Args::new())?)
                .wait(),
            _ => self.cell.command(supervisor_command(verb, rest)?).wait(),
        }
    }

    fn simulate(&self, name: &str, value: &str) -> Result<(), Refusal> {
        let bad = |message: &str| Refusal::new(code::BAD_ARGUMENT, message);
        let rig = self
            .rig
            .as_ref()
            .ok_or_else(|| bad("the devices are real; `simulate` needs --sim"))?;
        let named = name.split_once('.').filter(|_| !value.is_empty());
        let (device, name) = named.ok_or_else(|| bad("write `simulate DEVICE.NAME VALUE`"))?;
        let value = uniflow_file::parse_args(&format!("value: {value}"))?;
        rig.set(device, name, value["value"].clone())
            .map_err(|message| bad(&message))
    }
}

/// A command of the supervisor, with its arguments in order.
fn supervisor_command(verb: &str, rest: &str) -> Result<Command, Refusal> {
    let signatures = command_signatures();
    let Some(signature) = signatures.iter().find(|signature| signature.name == verb) else {
        let hint = suggest(verb, signatures.iter().map(|known| &*known.name).chain(OWN));
        let hint = if hint.starts_with("did you") {
            &hint
        } else {
            "`help` lists them"
        };
        return Err(Refusal::new(
            code::UNKNOWN_COMMAND,
            format!("there is no command {verb:?}; {hint}"),
        ));
    };
    let mut words = rest
        .split_whitespace()
        .take_while(|word| !word.starts_with('#'));
    let mut args = Args::new();
    for (param, word) in signature.args.iter().zip(&mut words) {
        let value = match (param.ty, word) {
            (Type::Bool, "on" | "true") => Value::Bool(true),
            (Type::Bool, "off" | "false") => Value::Bool(false),
            _ => word.into(),
        };
        args.insert(param.name.clone(), value);
    }
    match words.next() {
        Some(word) => Err(Refusal::new(
            code::BAD_ARGUMENT,
            format!("`{verb}` does not take {word:?}"),
        )),
        None => Command::parse(verb, &args),
    }
}
