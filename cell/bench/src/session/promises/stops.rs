//! The e-stop, the guards, stop buttons and a line PLC's stop take effect, and refuse starts for as
//! long as they stand.

use std::time::Duration;

use uniflow_control::{Command, PackMl, Plan, State};
use uniflow_plan::{Formula, Reaction, RuleKind, signals_of};
use uniflow_value::Value;

use super::{GRACE, Since, View};
use crate::Failure;
use crate::session::Checked;

pub(super) struct Stops(Vec<Stop>);

struct Stop {
    source: Source,
    /// What its inputs command, and since when.
    asked: Option<(PackMl, Duration)>,
    /// What it commands, once the controller has read it or has had the time to.
    standing: Option<PackMl>,
    ignored: Since,
}

/// An index in the plan's guards or rules.
#[derive(Clone, Copy)]
enum Source {
    Guard(usize),
    Rule(usize),
}

impl Source {
    /// What it reads, and for how long that must be so. `None` if it stops nothing.
    fn input(self, plan: &Plan) -> Option<(&Formula, Duration)> {
        match self {
            Source::Guard(guard) => Some((&plan.guards[guard].open, Duration::ZERO)),
            Source::Rule(rule) => match &plan.rules[rule].kind {
                RuleKind::Button {
                    when,
                    settle,
                    level: Some(_),
                    ..
                }
                | RuleKind::Alarm {
                    when,
                    settle,
                    command: Some(_),
                    ..
                } => Some((when, *settle)),
                RuleKind::Register { value, .. } => Some((value, Duration::ZERO)),
                _ => None,
            },
        }
    }

    /// The abort, stop or hold that it commands in `state`, when its input is `value`.
    fn command(self, value: Option<Value>, state: State, view: &View) -> Option<PackMl> {
        let (plan, is_true) = (view.plan(), value == Some(Value::Bool(true)));
        let command = match self {
            Source::Guard(guard) => match plan.guards[guard].reaction(view.mode, state) {
                Reaction::Abort if is_true => PackMl::Abort,
                Reaction::Hold if is_true => PackMl::Hold,
                _ => return None,
            },
            Source::Rule(rule) => match &plan.rules[rule].kind {
                RuleKind::Button { level: command, .. } | RuleKind::Alarm { command, .. }
                    if is_true =>
                {
                    (*command)?
                }
                RuleKind::Register { decode, .. } => match decode(value?.as_i64()?)? {
                    Command::PackMl(command) => command,
                    _ => return None,
                },
                _ => return None,
            },
        };
        matches!(command, PackMl::Abort | PackMl::Stop | PackMl::Hold).then_some(command)
    }

    fn name(self, plan: &Plan) -> String {
        match self {
            Source::Guard(guard) => crate::subject::guard_name(&plan.guards[guard]),
            Source::Rule(rule) => format!("the rule `{}`", plan.rules[rule].name),
        }
    }
}

impl Stop {
    /// What its inputs command in `state`, unless the controller has no way to read them.
    fn asks(&self, state: State, view: &View) -> Option<PackMl> {
        let (input, _) = self.source.input(view.plan())?;
        let mut devices = signals_of(input).filter_map(|signal| view.plan().device_of(signal));
        let command = self.source.command(view.shown(input), state, view);
        command.filter(|_| !devices.any(|device| view.is_cut_off(device)))
    }

    /// Whether the controller has read that it gives `command`, or has had the time to.
    fn is_known(&self, command: PackMl, state: State, view: &View) -> bool {
        self.source
            .input(view.plan())
            .is_some_and(|(input, settle)| {
                let is_read =
                    self.source.command(view.believed(input), state, view) == Some(command);
                let devices = signals_of(input).filter_map(|signal| view.plan().device_of(signal));
                let to_read = devices.map(|device| view.time_to_read(device)).max();
                let due = self
                    .asked
                    .map(|(_, since)| since + settle + to_read.unwrap_or(GRACE));
                (is_read && settle.is_zero()) || due.is_some_and(|due| view.now > due)
            })
    }
}

impl Stops {
    pub(super) fn new(plan: &Plan) -> Stops {
        let guards = (0..plan.guards.len()).map(Source::Guard);
        let sources = guards.chain((0..plan.rules.len()).map(Source::Rule));
        let stop = |source| Stop {
            source,
            asked: None,
            standing: None,
            ignored: Since::default(),
        };
        Stops(
            sources
                .filter(|source| source.input(plan).is_some())
                .map(stop)
                .collect(),
        )
    }

    pub(super) fn sample(&mut self, view: &View) {
        for stop in &mut self.0 {
            let asks = stop.asks(view.state, view);
            let unchanged = stop.asked.filter(|(before, _)| Some(*before) == asks);
            stop.asked = unchanged.or(asks.map(|command| (command, view.now)));
            stop.standing = asks.filter(|command| stop.is_known(*command, view.state, view));
        }
    }

    /// The index of the e-stop or of a guard that stands.
    pub(super) fn open_guard(&self) -> Option<usize> {
        self.0.iter().find_map(|stop| match stop.source {
            Source::Guard(guard) => stop.standing.map(|_| guard),
            Source::Rule(_) => None,
        })
    }

    pub(super) fn check_effect(&mut self, view: &View) -> Checked {
        let state = view.state;
        for stop in &mut self.0 {
            let is_ignored = match stop.standing {
                Some(PackMl::Abort) => !state.is_aborted(),
                Some(PackMl::Stop) => state.is_at_work(),
                Some(_) => state == State::Execute,
                None => false,
            };
            if stop
                .ignored
                .outlasts(view.in_flight(), is_ignored, view.now)
            {
                let name = stop.source.name(view.plan());
                return Err(Failure::new(
                    format!("{name} takes effect"),
                    format!("it stands, and the cell is {state}"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_start(&self, next: State, view: &View) -> Checked {
        let bars = |stop: &&Stop| {
            let Some(command) = stop.asks(next, view) else {
                return false;
            };
            let is_barred = match next {
                State::Clearing => command == PackMl::Abort,
                // Homing moves the machine, which only a guard's hold forbids.
                State::Resetting => {
                    command != PackMl::Hold || matches!(stop.source, Source::Guard(_))
                }
                State::Starting | State::Unholding | State::Unsuspending => true,
                _ => false,
            };
            is_barred && stop.is_known(command, next, view)
        };
        match self.0.iter().find(bars) {
            Some(stop) => {
                let seen = format!(
                    "the cell is {next}, though {} stands",
                    stop.source.name(view.plan())
                );
                Err(Failure::new("nothing starts while a stop stands", seen))
            }
            None => Ok(()),
        }
    }
}
