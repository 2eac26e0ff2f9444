//! Gathers the [`Situation`] from the supervisor, the guards and the stops that stand, and puts
//! what [`permit`](crate::permit) bars into words.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use uniflow::Signal;
use uniflow_plan::{Guard, Mode, Own, PackMl, Plan, Reaction, State};
use uniflow_value::{Refusal, code};

use super::{Emitter, Live, Signals};
use crate::EventKind;
use crate::permit::{Activity, Bar, Situation, Work, may_begin};
use crate::supervisor::{Stage, Supervisor};

/// A stop button, a line PLC's command or an alarm that keeps the cell at rest while it stands.
#[derive(Clone, PartialEq)]
pub(crate) struct Standing {
    pub command: PackMl,
    /// An alarm lets a client start tasks, which may be how its cause is mended.
    pub is_alarm: bool,
    pub message: String,
}

impl Standing {
    fn forbids(&self, given: PackMl) -> bool {
        match given {
            PackMl::Clear => self.command == PackMl::Abort,
            PackMl::Reset => {
                matches!(self.command, PackMl::Abort | PackMl::Stop) || bars_clients(self)
            }
            PackMl::Start | PackMl::Complete => self.command != PackMl::Suspend,
            _ => !given.halts(),
        }
    }
}

pub(crate) struct Permits {
    plan: Arc<Plan>,
    emitter: Rc<Emitter>,
    signals: Rc<Signals>,
    supervisor: Signal<Supervisor>,
    /// By the index of its rule.
    standing: Signal<BTreeMap<usize, Standing>>,
    /// The alarm that led to the last abort.
    pub abort_cause: RefCell<String>,
}

impl Permits {
    pub(crate) fn new(
        plan: &Arc<Plan>,
        emitter: &Rc<Emitter>,
        signals: &Rc<Signals>,
        supervisor: Supervisor,
    ) -> Self {
        let permits = Permits {
            plan: plan.clone(),
            emitter: emitter.clone(),
            signals: signals.clone(),
            supervisor: Signal::new(supervisor),
            standing: Signal::default(),
            abort_cause: RefCell::default(),
        };
        permits.show(supervisor);
        permits
    }

    pub(crate) fn supervisor(&self) -> Supervisor {
        self.supervisor.get()
    }

    pub(crate) fn state(&self) -> State {
        self.supervisor().state
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.supervisor().activity == Activity::Closing
    }

    pub(crate) fn set_supervisor(&self, new: Supervisor) {
        let old = uniflow::untracked(|| self.supervisor());
        self.supervisor.set(new);
        let Supervisor { state, mode, .. } = new;
        if (state, mode) != (old.state, old.mode) {
            self.emitter.emit(EventKind::State { state, mode });
            self.show(new);
        }
    }

    fn show(&self, Supervisor { state, mode, .. }: Supervisor) {
        self.signals.set_own(Own::State, state as i64);
        self.signals.set_own(Own::Mode, mode as i64);
        for one in State::ALL {
            self.signals.set_own(Own::InState(*one), *one == state);
        }
        for one in Mode::ALL {
            self.signals.set_own(Own::InMode(*one), *one == mode);
        }
    }

    pub(crate) fn set_standing(&self, rule: usize, standing: Option<Standing>) {
        if uniflow::untracked(|| {
            self.standing
                .with(|all| all.get(&rule) != standing.as_ref())
        }) {
            self.standing.update(|all| match standing {
                Some(standing) => all.insert(rule, standing),
                None => all.remove(&rule),
            });
        }
    }

    /// A step that reads it is woken when it may have changed.
    pub(crate) fn situation(&self) -> Situation {
        let supervisor = self.supervisor();
        Situation {
            state: supervisor.state,
            activity: supervisor.activity,
            is_making_safe: supervisor.stage == Stage::MakingSafe,
            is_armed: supervisor.is_armed,
            guard_is_open: self.open_guard(supervisor.state, |_| true).is_some(),
            stop_stands: self.standing.with(|all| all.values().any(bars_clients)),
        }
    }

    /// Refuses work for `run`, or with `None` for a client, unless it has the permit.
    pub(crate) fn check_work(&self, run: Option<&Live>, moves: bool) -> Result<(), Refusal> {
        self.check(Work {
            is_direct: run.is_none_or(Live::is_direct),
            moves,
            is_safe_only: run.is_some_and(|run| run.is_safe_only),
            is_held: run.is_some_and(|run| run.held && !run.in_cleanup),
        })
    }

    /// Refuses if not even the program or a cleanup may move anything now.
    pub(crate) fn check_moves(&self) -> Result<(), Refusal> {
        self.check(Work {
            is_direct: false,
            moves: true,
            is_safe_only: false,
            is_held: false,
        })
    }

    fn check(&self, work: Work) -> Result<(), Refusal> {
        may_begin(self.situation(), work).map_err(|bar| self.refusal(bar))
    }

    /// Keeps what a client starts off a flow or an output that the running program uses.
    pub(crate) fn check_owner(
        &self,
        run: Option<&Live>,
        name: &str,
        in_program: bool,
    ) -> Result<(), Refusal> {
        let state = self.state();
        if in_program && !state.is_at_rest() && run.is_none_or(Live::is_direct) {
            let message = format!(
                "`{name}` belongs to the program while the cell is {state}; stop the cell first"
            );
            return Err(Refusal::new(code::BUSY, message));
        }
        Ok(())
    }

    pub(crate) fn check_active(&self) -> Result<(), Refusal> {
        match self.supervisor().activity {
            Activity::Active => Ok(()),
            Activity::Inactive => Err(self.refusal(Bar::Inactive)),
            Activity::Closing => Err(self.refusal(Bar::ShutDown)),
        }
    }

    /// Refuses a command that leads to `next` while a guard or a stop that stands would undo it.
    pub(crate) fn check_command(&self, command: PackMl, next: State) -> Result<(), Refusal> {
        let matters = |reaction| reaction == Reaction::Abort || command != PackMl::Clear;
        let mut states = std::iter::once(next).chain(next.when_done());
        if let Some(guard) = states.find_map(|state| self.open_guard(state, matters)) {
            return Err(self.explain_guard(guard));
        }
        self.check_standing(|standing| standing.forbids(command))
    }

    fn check_standing(&self, forbids: impl Fn(&Standing) -> bool) -> Result<(), Refusal> {
        self.standing.with(
            |all| match all.iter().find(|(_, standing)| forbids(standing)) {
                Some((rule, Standing { message, .. })) => {
                    let message =
                        format!("`{}` still stands: {message}", self.plan.rules[*rule].name);
                    Err(Refusal::new(code::WRONG_STATE, message))
                }
                None => Ok(()),
            },
        )
    }

    /// The first guard that is open, of those whose reaction in `state` is one that `matters`.
    fn open_guard(&self, state: State, matters: impl Fn(Reaction) -> bool) -> Option<&Guard> {
        let mode = self.supervisor().mode;
        self.plan.guards.iter().find(|guard| {
            let reaction = guard.reaction(mode, state);
            reaction != Reaction::Ignore && matters(reaction) && self.is_open(guard)
        })
    }

    /// A guard that cannot be read counts as open.
    pub(crate) fn is_open(&self, guard: &Guard) -> bool {
        self.signals.test(&guard.open) != Some(false)
    }

    pub(crate) fn explain_guard(
        &self,
        Guard {
            tripped,
            open,
            code,
            ..
        }: &Guard,
    ) -> Refusal {
        let doubt = match self.signals.test(open) {
            Some(_) => "",
            None => ", for all that can be told",
        };
        Refusal::new(
            *code,
            format!("{tripped}{doubt} ({})", self.signals.explain(open)),
        )
    }

    pub(crate) fn refusal(&self, bar: Bar) -> Refusal {
        let state = self.state();
        let specific = match bar {
            Bar::ShutDown => Some(Refusal::new(code::SHUT_DOWN, "the cell is shutting down")),
            Bar::Inactive => Some(Refusal::new(code::INACTIVE, "the cell is not active")),
            Bar::SafeOnly => Some(Refusal::new(
                code::STOPPED,
                "this run may only stop devices and set safe states",
            )),
            Bar::Held => Some(Refusal::new(code::WRONG_STATE, "this run is held")),
            Bar::Guard => (self.open_guard(state, |_| true)).map(|guard| self.explain_guard(guard)),
            Bar::StopStands => self.check_standing(bars_clients).err(),
            Bar::State => None,
        };
        specific.unwrap_or_else(|| {
            let message = match self.abort_cause.borrow() {
                cause if state.is_aborted() => {
                    format!("the cell is {state} ({cause}); give the command `clear`")
                }
                _ => format!("the cell is {state}"),
            };
            Refusal::new(code::WRONG_STATE, message)
        })
    }
}

fn bars_clients(standing: &Standing) -> bool {
    !standing.is_alarm && standing.command != PackMl::Suspend
}
