//! A gripper: how it is activated, moved and stopped without dropping what it holds.

mod settings;

use std::cell::Cell;
use std::time::Duration;

use uniflow_drivers::axis::{QUIET, device_fault};
use uniflow_drivers::{Driver, Modbus, Sent};
use uniflow_value::{Args, Fault, Value, code};

use self::settings::*;
pub(crate) use self::settings::{GripperConfig, Side};
use crate::format::{Action, Argument, Role};
use crate::session::{Session, TRIES, comes_true};
use crate::units::Arguments;

/// How long an activation may take.
const ACTIVATION: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Default)]
struct Status {
    opening: f64,
    activated: bool,
    moving: bool,
    /// The fingers press on something, which may be a part or an obstacle.
    presses: bool,
    alarm: Option<u16>,
}

/// Whether a part is between the fingers. The numbers are the opening at which that began.
#[derive(Clone, Copy, PartialEq)]
enum Grip {
    Empty,
    Held(f64),
    /// No grip is confirmed, and none can be ruled out.
    Possible(f64),
}

pub(crate) struct Gripper {
    session: Session,
    config: GripperConfig,
    status: Cell<Status>,
    grip: Cell<Option<Grip>>,
    /// The latest move went the way that grips, so what it presses on is a part.
    may_grip: Cell<bool>,
    /// A command has been sent whose end has not been seen.
    under_way: Cell<Option<Action>>,
}

impl Gripper {
    pub(crate) fn new(session: Session, config: GripperConfig) -> Self {
        Gripper {
            session,
            config,
            status: Cell::default(),
            grip: Cell::new(None),
            may_grip: Cell::new(true),
            under_way: Cell::new(None),
        }
    }

    fn is_near(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.config.tolerance()
    }

    fn holds(&self) -> bool {
        matches!(self.grip.get(), Some(Grip::Held(_)))
    }

    fn sound(&self) -> Result<Status, Fault> {
        let status = self.status.get();
        let fault = |code| Err(device_fault(self.session.profile.alarm_words(code)));
        status.alarm.map_or(Ok(status), fault)
    }

    /// The latest status, unless the fingers cannot move.
    fn ready(&self) -> Result<Status, Fault> {
        let status = self.sound()?;
        if status.activated {
            Ok(status)
        } else {
            Err(activated().refusal)
        }
    }

    fn next_grip(&self, status: Status) -> Grip {
        let (here, stroke) = (status.opening, self.config.stroke);
        // Fingers that press at the end of their way have only met each other, or their stop.
        let end = if self.config.grip == Side::Outside {
            0.0
        } else {
            stroke
        };
        let presses = status.activated && status.presses && !self.is_near(here, end);
        match self.grip.get() {
            _ if presses && self.may_grip.get() && !status.moving => Grip::Held(here),
            // With no history, fingers that rest part of the way may rest on something.
            None if (0.05 * stroke..0.95 * stroke).contains(&here) => Grip::Possible(here),
            None | Some(Grip::Empty) => Grip::Empty,
            // The position means nothing until it is activated.
            Some(Grip::Held(at) | Grip::Possible(at)) if !status.activated => Grip::Possible(at),
            Some(Grip::Held(at)) if self.is_near(here, at) && (status.moving || presses) => {
                Grip::Held(at)
            }
            Some(Grip::Held(at) | Grip::Possible(at)) if self.is_near(here, at) => {
                Grip::Possible(at)
            }
            Some(_) => Grip::Empty,
        }
    }

    /// Takes note that a move which may have reached a part has ended unseen.
    fn doubt(&self) {
        let may_have_gripped = self.may_grip.get() && self.under_way.get() == Some(Action::Move);
        if may_have_gripped && self.grip.get() == Some(Grip::Empty) {
            self.grip
                .set(Some(Grip::Possible(self.status.get().opening)));
        }
    }

    fn publish(&self, bus: &Modbus) {
        let (status, grip) = (self.status.get(), self.grip.get());
        let may_hold = grip != Some(Grip::Empty);
        bus.report(OPENING, status.opening);
        match may_hold && !status.activated {
            true => bus.report_stale(HOLDING),
            false => bus.report(HOLDING, self.holds()),
        }
        bus.report(MOVING, status.moving);
        bus.report(ACTIVATED, status.activated);
        bus.report(MAY_HOLD, may_hold);
        bus.report(FAULTED, status.alarm.is_some());
    }

    async fn activate(&self, bus: &Modbus, is_forced: bool) -> Result<Args, Fault> {
        if !is_forced && self.grip.get() != Some(Grip::Empty) {
            return Err(empty().refusal);
        }
        let status = || self.status.get();
        let was_ready = self.ready().is_ok();
        self.under_way.set(Some(Action::Activate));
        let has_begun = || status().moving || self.ready().is_ok() != was_ready;
        let arguments = Arguments::new(self.config.basis());
        if !self
            .session
            .achieve(bus, Action::Activate, &arguments, has_begun)
            .await?
        {
            self.sound()?;
            return Err(device_fault("the gripper did not begin to activate"));
        }
        let mut has_moved = false;
        while !status().activated || status().moving {
            has_moved |= status().moving;
            bus.scanned().await;
            self.sound()?;
            if has_moved
                && !status().moving
                && !comes_true(bus, QUIET, || status().activated || status().moving).await
            {
                return Err(device_fault("the gripper gave up its activation"));
            }
        }
        self.under_way.set(None);
        self.grip.set(Some(Grip::Empty));
        self.publish(bus);
        Ok(Args::new())
    }

    /// Sends a move, and follows it until the fingers rest on status that belongs to it.
    async fn travel(&self, bus: &Modbus, target: f64, arguments: &Arguments) -> Result<(), Fault> {
        let from = self.status.get().opening;
        for _ in 0..TRIES {
            let is_taken =
                self.session.send(bus, Action::Move, arguments).await? == Sent::Acknowledged;
            bus.started();
            let (mut ran, mut quiet_from) = (false, bus.now());
            loop {
                let is_last = bus.now() >= quiet_from + QUIET;
                bus.scanned().await;
                let status = self.ready()?;
                ran |= status.moving || !self.is_near(status.opening, from);
                let has_ended = status.presses || self.is_near(status.opening, target);
                if status.moving {
                    quiet_from = bus.now();
                } else if (ran && has_ended) || (is_last && (ran || (is_taken && has_ended))) {
                    return Ok(());
                } else if is_last {
                    break;
                }
            }
        }
        Err(device_fault("the gripper does not take commands"))
    }

    async fn move_fingers(&self, bus: &Modbus, target: f64, args: &Args) -> Result<Args, Fault> {
        bus.scanned_now().await;
        let before = self.ready()?;
        let mut arguments = Arguments::new(self.config.basis()).with(Argument::Opening, target);
        for (name, argument) in [("speed", Argument::Speed), ("force", Argument::Force)] {
            if let Some(value) = args.get(name).and_then(Value::as_f64) {
                arguments = arguments.with(argument, value);
            }
        }
        self.may_grip
            .set((target < before.opening) == (self.config.grip == Side::Outside));
        self.under_way.set(Some(Action::Move));
        let motion = self.travel(bus, target, &arguments);
        bus.timed(target.to_bits(), Duration::ZERO, motion).await?;
        self.session.start_is_over();
        self.under_way.set(None);
        let Status {
            opening, presses, ..
        } = self.status.get();
        let holding = self.holds() && self.may_grip.get();
        // Fingers that meet each other, or their end stop, before the end of the count have arrived.
        let has_arrived = (opening - target).abs() <= 0.05 * self.config.stroke;
        if !holding && !has_arrived {
            return Err(device_fault(match presses {
                true => format!("something blocks the fingers at {opening:.1} mm"),
                false => format!("the fingers rest at {opening:.1} mm, and not at {target:.1} mm"),
            }));
        }
        Ok(Args::from([
            ("holding".into(), holding.into()),
            ("opening".into(), opening.into()),
        ]))
    }
}

impl Driver for Gripper {
    type Bus = Modbus;

    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        self.session.connect(bus).await
    }

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        let session = &self.session;
        let status = Status {
            alarm: session.scan(bus).await?,
            opening: session.measured(Role::Opening, self.config.basis())?,
            activated: session.is(Role::Activated)?,
            moving: session.is(Role::Moving)?,
            presses: session.is(Role::Holding)?,
        };
        if !status.activated {
            self.doubt();
        }
        self.status.set(status);
        self.grip.set(Some(self.next_grip(status)));
        bus.alarm(self.sound().err());
        self.publish(bus);
        Ok(())
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        let target = match (name, args.get("opening").and_then(Value::as_f64)) {
            ("activate", _) => {
                let is_forced = args.get("force") == Some(&Value::Bool(true));
                return self.activate(bus, is_forced).await;
            }
            ("open", _) => self.config.stroke,
            ("close", _) => 0.0,
            ("move", Some(opening)) => opening,
            _ => return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`"))),
        };
        self.move_fingers(bus, target, args).await
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        let speed = args.get("speed").and_then(Value::as_f64);
        let seconds = self.config.stroke / speed.unwrap_or(self.config.speed());
        match name {
            "activate" => ACTIVATION,
            _ => Duration::from_secs_f64((2.0 * seconds + 3.0).min(3600.0)),
        }
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        // The stop reads for itself, since the next scan waits for its time and for every command.
        self.scan(bus).await?;
        let mut may_start = self.under_way.get().is_some();
        while self.status.get().moving || may_start {
            let status = self.status.get();
            // Fingers that are still on a part are left to it, since a stop may relax them. To a
            // gripper that is not activated, a command may be an activation. Both are only watched.
            if self.holds() || !status.activated {
                let has_changed = || {
                    self.status.get().moving != status.moving || (status.activated && !self.holds())
                };
                comes_true(bus, QUIET, has_changed).await;
                may_start = false;
                continue;
            }
            let here = status.opening.clamp(0.0, self.config.stroke);
            let arguments = Arguments::new(self.config.basis()).with(Argument::Opening, here);
            may_start = self.session.send(bus, Action::Stop, &arguments).await? == Sent::Unknown;
            self.session.outwait_start(bus).await;
            comes_true(bus, QUIET, || !self.status.get().moving).await;
        }
        self.doubt();
        self.under_way.set(None);
        self.publish(bus);
        Ok(())
    }

    fn stop_deadline(&self) -> Duration {
        ACTIVATION
    }

    fn raw(&self, signal: usize) -> Vec<u16> {
        self.session.raw(match signal {
            OPENING => Role::Opening,
            MOVING => Role::Moving,
            ACTIVATED => Role::Activated,
            FAULTED => Role::Faulted,
            _ => Role::Holding,
        })
    }
}
