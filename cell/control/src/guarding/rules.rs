//! Standing rules, which work in every state: lights, buttons, the user's alarms, a PLC's registers.

use std::rc::Rc;
use std::time::Duration;

use uniflow::{Control, Timer};
use uniflow_value::{Args, Fault, Refusal, Value, code};

use crate::runtime::{Core, Write, Writer};
use crate::{Command, PackMl, State};
use uniflow_plan::{Formula, Place, Rule, RuleKind};

/// The pause before a write that failed is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// Keeps one output at a value. It writes when the value changes, or when something else has
/// changed the output, and otherwise leaves the bus alone.
pub(super) struct Drive {
    output: usize,
    writing: Option<(Value, Write)>,
    /// The last value written, and how it read back, which a register's rounding can make differ.
    written: Option<(Value, Option<Value>)>,
    retry_at: Duration,
}

impl Drive {
    pub(super) fn new(output: usize) -> Self {
        Drive {
            output,
            writing: None,
            written: None,
            retry_at: Duration::ZERO,
        }
    }

    pub(super) fn forget(&mut self) {
        *self = Drive::new(self.output);
    }

    /// Whether the device has taken the last write.
    pub(super) fn is_written(&self) -> bool {
        match &self.writing {
            Some((_, write)) => write.result() == Some(Ok(())),
            None => self.written.is_some(),
        }
    }

    /// Call it on every turn of a watcher. `value` has passed the gate.
    pub(super) fn keep_at(&mut self, core: &Rc<Core>, pump: &Control, value: &Value) {
        let present = core.signals[self.output].get();
        if let Some((sent, write)) = self.writing.take() {
            match write.result() {
                // Making it safe does not wait, and withdraws the write before it.
                None if sent != *value && core.is_safe(self.output, value) => self.written = None,
                None => return self.writing = Some((sent, write)),
                Some(Ok(())) => self.written = Some((sent, present.clone())),
                Some(Err(_)) => (self.written, self.retry_at) = (None, pump.now() + RETRY),
            }
        }
        // A device that answers can be made safe, even if what it says cannot be believed.
        let is_unsure =
            present.is_none() && !(core.is_safe(self.output, value) && core.answers(self.output));
        if is_unsure
            || self
                .written
                .as_ref()
                .is_some_and(|(sent, read)| sent == value && *read == present)
        {
            return;
        }
        if pump.now() < self.retry_at {
            return pump.wake_at(self.retry_at);
        }
        let write = core
            .write(Writer::Standing, &[(self.output, value.clone())])
            .ok()
            .and_then(|mut writes| writes.pop());
        self.writing = write.map(|write| (value.clone(), write));
        // Reading the result has the watcher woken by it. One refused at once is seen on the retry.
        if self
            .writing
            .as_ref()
            .is_some_and(|(_, write)| write.result().is_some())
        {
            pump.wake_after(RETRY);
        }
    }
}

impl Core {
    /// Refuses a command to go on while an alarm that brings the cell to rest stands.
    pub(super) fn check_rules_for(&self, given: PackMl) -> Result<(), Refusal> {
        for Rule { name, kind } in &self.plan.rules {
            let RuleKind::Alarm {
                command: Some(command),
                message,
                ..
            } = kind
            else {
                continue;
            };
            let forbids = match given {
                PackMl::Clear => *command == PackMl::Abort,
                PackMl::Reset => matches!(command, PackMl::Abort | PackMl::Stop),
                PackMl::Start => *command != PackMl::Suspend,
                PackMl::Complete => *command != PackMl::Suspend,
                _ => true,
            };
            if forbids && self.alarms.is_active(name, name) {
                return Err(Refusal::new(
                    code::WRONG_STATE,
                    format!("`{name}` still stands: {}", self.message(message)),
                ));
            }
        }
        Ok(())
    }

    /// Whether `condition` reads something that is stale, or that a broken sensor could spoil.
    fn may_be_blind(&self, condition: &Formula) -> bool {
        condition.references().iter().any(|(_, place)| match place {
            Place::Signal(signal) if self.plan.signals[*signal].flow.is_some() => true,
            _ => self.read(place).is_none(),
        })
    }

    fn message(&self, message: &Formula) -> String {
        self.eval(message)
            .ok()
            .and_then(|text| Some(text.as_str()?.to_owned()))
            .unwrap_or_else(|| message.text().into())
    }

    /// Gives the first of `commands` that is taken. If none is, the log says why.
    fn try_commands(&self, pump: &Control, rule: &str, commands: &[Command]) {
        let giver = format!("the rule `{rule}`");
        let mut refusal = None;
        for command in commands {
            // A watcher must not come to depend on all that a command reads.
            match uniflow::untracked(|| self.command(pump, command, &giver)) {
                Ok(()) => return,
                Err(refused) if refusal.is_none() || refused.code != code::WRONG_STATE => {
                    refusal = Some(refused)
                }
                Err(_) => {}
            }
        }
        refusal.inspect(|refusal| self.note(rule, format!("refused: {refusal}"), true));
    }
}

pub(super) fn watch(core: &Rc<Core>, pump: &Control, index: usize) {
    let mut memory = Memory {
        drive: None,
        timer: Timer::new(),
        armed: false,
        only_blind: false,
        number: None,
    };
    core.watch(pump, move |core, pump| {
        if !core.supervisor.is_closing() {
            memory.turn(core, pump, &core.plan.rules[index]);
        } else {
            memory.drive = None;
        }
    });
}

/// What a rule remembers from one turn to the next.
struct Memory {
    drive: Option<Drive>,
    timer: Timer,
    /// Whether a button has been seen released since it was last pressed or stale.
    armed: bool,
    /// Whether an alarm stands for no other reason than that its condition cannot be read.
    only_blind: bool,
    number: Option<i64>,
}

impl Memory {
    fn turn(&mut self, core: &Rc<Core>, pump: &Control, Rule { name, kind }: &Rule) {
        match kind {
            RuleKind::Follow {
                output,
                value,
                blinks,
            } => {
                let wanted = match blinks
                    .as_ref()
                    .map(|(when, period)| (core.test(when), *period / 2))
                {
                    Some((Some(true), half)) => {
                        // All lights of one period blink together.
                        let halves = pump.now().as_nanos() / half.as_nanos();
                        pump.wake_at(Duration::from_nanos(
                            ((halves + 1) * half.as_nanos()) as u64,
                        ));
                        Ok(halves.is_multiple_of(2).into())
                    }
                    Some((None, _)) => Err(Fault::new(code::STALE, "")),
                    _ => core.eval(value),
                };
                let permitted =
                    wanted.and_then(|value| core.permit(Writer::Standing, *output, &value));
                match &permitted {
                    Err(fault) if !matches!(&*fault.code, code::STALE | code::INTERLOCK) => {
                        core.raise(
                            crate::Severity::Alarm,
                            name,
                            Fault::new(code::EXPRESSION, &*fault.message),
                            String::new(),
                        );
                    }
                    _ => core.alarm_gone(name, code::EXPRESSION),
                }
                let drive = self.drive.get_or_insert(Drive::new(*output));
                match permitted
                    .as_ref()
                    .ok()
                    .or(core.plan.signals[*output].safe_value())
                {
                    Some(_) if core.is_connecting(value) => {}
                    Some(value) => drive.keep_at(core, pump, value),
                    None => drive.forget(),
                }
            }
            RuleKind::Button {
                when,
                settle,
                commands,
                post,
            } => {
                let pressed = core.test(when);
                self.armed = pressed.is_some_and(|pressed| self.armed || !pressed);
                if self
                    .timer
                    .held_for(pump, self.armed && pressed == Some(true), *settle)
                {
                    self.armed = false;
                    core.try_commands(pump, name, commands);
                    post.inspect(|event| core.post(*event, Args::new()));
                }
            }
            RuleKind::Alarm {
                when,
                settle,
                severity,
                message,
                command,
            } => {
                let (met, stood) = (core.test(when), core.alarms.is_active(name, name));
                // What protects the running program must not be silenced by a failed sensor.
                let is_blind = met.is_none()
                    && command.is_some_and(|command| command != PackMl::Suspend)
                    && core.supervisor.state().is_at_work()
                    && core.may_be_blind(when);
                let settled = self
                    .timer
                    .held_for(pump, met == Some(true) || is_blind, *settle);
                if settled && !stood {
                    let mut message = core.message(message);
                    if is_blind {
                        message += &format!(", for all that can be told ({})", core.explain(when));
                    }
                    let cause = Fault::new(name.to_string(), message);
                    core.raise(*severity, name, cause, String::new());
                } else if met == Some(false) || (met.is_none() && self.only_blind && !is_blind) {
                    core.alarm_gone(name, name);
                }
                self.only_blind = is_blind && (self.only_blind || !stood);
                let (Some(command), state) = (*command, core.supervisor.state()) else {
                    return;
                };
                let stands = core.alarms.is_active(name, name);
                // A stop also ends the tasks that were started directly.
                let applies = state.after(command).is_some()
                    || (command == PackMl::Stop && state == State::Stopped && !stood);
                let cannot_hold = matches!(state, State::Starting | State::Completing);
                let by_rule = &core.supervisor.suspended_by_rule;
                if stands && applies {
                    if command == PackMl::Stop {
                        core.keep_still_if_halted();
                    }
                    core.try_commands(pump, name, &[command.into()]);
                    by_rule.set(command == PackMl::Suspend);
                } else if stands && !stood && command == PackMl::Hold && cannot_hold {
                    core.hold_or_stop(pump);
                } else if state == State::Suspended && by_rule.get() && command == PackMl::Suspend {
                    // Suspending is for causes outside the machine, and ends with the last of them.
                    if core.check_rules_for(PackMl::Unsuspend).is_ok() {
                        core.try_commands(pump, name, &[PackMl::Unsuspend.into()]);
                    }
                }
            }
            RuleKind::Register { value, decode } => {
                let number = core.eval(value).ok().and_then(|number| number.as_i64());
                let before = std::mem::replace(&mut self.number, number);
                if let Some((_, number)) = before
                    .zip(number)
                    .filter(|(before, number)| before != number && *number != 0)
                {
                    match decode(number) {
                        Some(command) => core.try_commands(pump, name, &[command]),
                        None => core.note(name, format!("{number} means nothing in PackML"), true),
                    }
                }
            }
        }
    }
}
