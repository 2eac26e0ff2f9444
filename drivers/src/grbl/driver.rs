//! The tasks of a GRBL stage.

use std::cell::Cell;
use std::fmt::Write;
use std::time::Duration;

use uniflow_value::{Args, Fault, TimeSpan, Value, code};

use super::gcode::{Mistake, Program};
use super::interpreter::{Interpreter, UNKNOWN};
use super::machine::Leg;
use super::message::{HOMING_REQUIRED, Point, STATE_NAMES, SWITCH_NOT_FOUND, State};
use super::session::{Session, Status, restart_fault};
use super::{AXIS_NAMES, GrblConfig, Homing};
use crate::motion::{allowance, argument, device_fault, homed, require, unhomed};
use crate::{Driver, Effect, OnHold, Serial};

/// How long an Arduino may take to greet after its port is opened.
const BOOT: Duration = Duration::from_secs(3);
/// GRBL's modes after a reset, so that nothing depends on the program that ran before.
const USUAL_MODES: &str = "G17G21G49G54G90G92.1G94";
/// Between tasks no hold reaches the stage, so a program may leave nothing on.
const ALL_OFF: &str = "M5M9";
/// A dwell is answered only once all earlier motion has ended. A move is answered when queued.
const AWAIT_MOTION: &str = "G4P0.01";
/// GRBL rounds any other dwell up to 50 ms. FluidNC may answer this one without waiting.
const AWAIT_BRIEFLY: &str = "G4P0";

/// The driver of a GRBL stage.
pub struct Grbl {
    config: GrblConfig,
    session: Session,
    /// The settings have been read, so reports are in a known unit.
    connected: Cell<bool>,
    /// A program is running, and leaving the limits ends it.
    guarded: Cell<bool>,
    paused: Cell<bool>,
    /// A stop has begun and not ended, so the board may be in a hold of ours.
    stopping: Cell<bool>,
    state_names: [Value; STATE_NAMES.len()],
}

impl Grbl {
    pub(super) fn new(config: GrblConfig) -> Self {
        Grbl {
            config,
            session: Session::new(),
            connected: Cell::new(false),
            guarded: Cell::new(false),
            paused: Cell::new(false),
            stopping: Cell::new(false),
            state_names: STATE_NAMES.map(Value::from),
        }
    }

    fn publish(&self, bus: &Serial) {
        let session = &self.session;
        let Some(status) = session.status.get().filter(|_| self.connected.get()) else {
            return;
        };
        let mut first = 0;
        for (index, _) in self.config.axes() {
            bus.report(first, status.position[index]);
            first += 1;
        }
        let alarm = session.alarm.get();
        let state = match session.homing.get() {
            true => State::Home,
            false => status.state,
        };
        let name = self.state_names[state as usize].clone();
        bus.report(first + super::HOMED, session.homed.get());
        bus.report(first + super::MOVING, state.moving());
        bus.report(first + super::STATE, name);
        bus.report(first + super::FAULTED, alarm.is_some());
        let restart = || session.has_restarted.get().then(restart_fault);
        bus.alarm(alarm.map(|code| session.alarm_fault(code)).or_else(restart));
    }

    /// A report that is newer than everything heard so far, and not taken during a hold of ours.
    async fn fresh(&self, bus: &Serial) -> Result<Status, Fault> {
        loop {
            bus.until(|| !self.paused.get() || self.session.may_go_on().is_err())
                .await;
            let status = self.session.ask(bus).await;
            self.session.may_go_on()?;
            // If it stays silent, the scan puts the device down.
            if let (Ok(status), false) = (status, self.paused.get()) {
                return Ok(status);
            }
        }
    }

    /// Checks that a line sent now would run now, and not when somebody presses a button.
    async fn idle(&self, bus: &Serial) -> Result<Status, Fault> {
        let status = self.fresh(bus).await?;
        if status.state == State::Idle {
            return Ok(status);
        }
        let state = STATE_NAMES[status.state as usize];
        let message = format!("GRBL's state is `{state}`, not `idle`; run `reset`");
        Err(Fault::new(code::NOT_READY, message))
    }

    /// Waits for everything sent so far to have run.
    async fn finish(&self, bus: &Serial) -> Result<Status, Fault> {
        self.session.command(bus, AWAIT_MOTION).await?;
        let mut status = self.fresh(bus).await?;
        while status.state != State::Idle {
            bus.scanned().await;
            status = self.fresh(bus).await?;
        }
        Ok(status)
    }

    async fn home(&self, bus: &Serial) -> Result<(), Fault> {
        let session = &self.session;
        session.homed.set(false);
        if session.machine.get().releases_motors && !self.config.self_locking {
            let message = "GRBL lets go of its motors after each move, so the stage could sag or be pushed unnoticed; \
                set `$1=255` on the board, or write `self_locking: true` if no axis can move without its motor";
            return Err(Fault::new(code::NOT_READY, message));
        }
        let state = self.fresh(bus).await?.state;
        if !matches!(state, State::Idle | State::Alarm) {
            session.abort(bus).await?;
        }
        bus.started();
        if self.config.homing == Homing::Manual {
            session.command(bus, "$X").await?;
        } else {
            session.may_go_on()?;
            session.homing.set(true);
            self.publish(bus);
            session.command(bus, "$H").await.map_err(|mut fault| {
                if session.alarm.get() == Some(SWITCH_NOT_FOUND) && self.config.axes.z.is_none() {
                    fault.message += "; unless it is built otherwise, GRBL homes Z first, which this stage lacks";
                }
                fault
            })?;
        }
        // A start-up block runs after homing, and may move.
        self.finish(bus).await?;
        session.homed.set(true);
        Ok(())
    }

    fn leg(&self, args: &Args) -> Leg {
        Leg {
            targets: AXIS_NAMES.map(|name| argument(args, name)),
            speed: argument(args, "speed").unwrap_or(self.config.speed().usual),
        }
    }

    fn creeping_leg(&self, from: Point, args: &Args) -> Leg {
        let Leg { targets, speed } = self.leg(args);
        Leg {
            targets: std::array::from_fn(|axis| Some(from[axis] + targets[axis]?)),
            speed: speed.min(self.session.machine.get().homing_speed),
        }
    }

    async fn move_to(&self, bus: &Serial, args: &Args) -> Result<Args, Fault> {
        require(self.session.homed.get(), homed)?;
        self.idle(bus).await?;
        self.travel(bus, self.leg(args)).await
    }

    /// It is an ordinary move and not a jog (`$J=`), which a hold would cancel.
    async fn creep(&self, bus: &Serial, args: &Args) -> Result<(), Fault> {
        require(!self.session.homed.get(), unhomed)?;
        if let Some(code) = self.session.alarm.get() {
            return Err(self.session.alarm_fault(code));
        }
        // Until it is homed, GRBL is locked.
        if self.fresh(bus).await?.state == State::Alarm {
            self.session.command(bus, "$X").await?;
        }
        let leg = self.creeping_leg(self.idle(bus).await?.position, args);
        self.travel(bus, leg).await.map(drop)
    }

    async fn travel(&self, bus: &Serial, Leg { targets, speed }: Leg) -> Result<Args, Fault> {
        if targets == [None; 3] {
            let message = "it needs a coordinate for at least one axis";
            return Err(Fault::new(code::BAD_ARGUMENT, message));
        }
        let mut line = String::from("G21G90G94G53G1");
        for (letter, target) in "XYZ".chars().zip(targets) {
            if let Some(target) = target {
                let _ = write!(line, "{letter}{target:.3}");
            }
        }
        let _ = write!(line, "F{:.1}", speed * 60.0);
        self.session.command(bus, &line).await?;
        bus.started();
        self.session.command(bus, AWAIT_BRIEFLY).await?;
        let status = self.fresh(bus).await?;
        match self.arrival(targets, status.position) {
            Ok(results) if status.state == State::Idle => Ok(results),
            _ => self.arrival(targets, self.finish(bus).await?.position),
        }
    }

    /// The results of a move that has ended at `position`, if that is where it should.
    fn arrival(&self, targets: [Option<f64>; 3], position: Point) -> Result<Args, Fault> {
        let mut results = Args::new();
        for (index, _) in self.config.axes() {
            let (name, at) = (AXIS_NAMES[index], position[index]);
            let missed = |target: &f64| (target - at).abs() > self.config.tolerance();
            if let Some(target) = targets[index].filter(missed) {
                let message = format!("{name} came to rest at {at}, not at {target}");
                return Err(device_fault(message));
            }
            results.insert(name.into(), at.into());
        }
        Ok(results)
    }

    fn program(&self, name: &str) -> Result<&Program, Fault> {
        let found = self.config.programs().find(|(known, _)| *known == name);
        let program = found.and_then(|(_, program)| program.as_ref().ok());
        program.ok_or_else(|| Fault::new(code::BAD_ARGUMENT, format!("no program `{name}`")))
    }

    async fn run(&self, bus: &Serial, name: &str) -> Result<(), Fault> {
        let program = self.program(name)?;
        require(self.session.homed.get(), homed)?;
        let at_line = |number, fault: Fault| {
            Fault::new(
                fault.code,
                format!("`{name}` line {number}: {}", fault.message),
            )
        };
        self.idle(bus).await?;
        // If this changes the work offset, the next report says so.
        self.session.command(bus, USUAL_MODES).await?;
        let start = self.idle(bus).await?;
        let mut machine = Interpreter::new(UNKNOWN);
        (machine.at, machine.systems[0]) = (start.position, start.offset);
        if let Some((number, mistake)) = self.config.first_mistake(program, machine) {
            let fault = match mistake {
                Mistake::Refused(cause) => Fault::new(code::BAD_ARGUMENT, cause),
                Mistake::Beyond(beyond) => {
                    Fault::new(code::OUT_OF_RANGE, format!("it would go to {beyond}"))
                }
            };
            return Err(at_line(number, fault));
        }
        self.guarded.set(true);
        bus.started();
        for line in &program.lines {
            let sent = self.session.command(bus, &line.text).await;
            sent.map_err(|fault| at_line(line.number, fault))?;
        }
        self.session.command(bus, ALL_OFF).await?;
        self.finish(bus).await.map(drop)
    }

    /// Waits for the first sign of life on a port that has just been opened. Gives whether that
    /// was a banner. With `stops`, whatever a board that did not reboot is doing is held meanwhile.
    async fn hail(&self, bus: &Serial, stops: bool) -> bool {
        let session = &self.session;
        let (banners, reports) = (session.banners.get(), session.reports.get());
        let greeted = || session.banners.get() > banners;
        let heard = || greeted() || session.reports.get() > reports;
        if stops {
            bus.send(b"!?");
            // It is booting and misses this too, or it is homing, which only a reset stops.
            if bus.within(bus.timeout(), bus.until(heard)).await.is_none() {
                session.send_reset(bus);
            }
        }
        bus.within(BOOT, bus.until(heard)).await;
        greeted()
    }

    async fn reset(&self, bus: &Serial) -> Result<(), Fault> {
        let session = &self.session;
        let state = session.abort(bus).await?.state;
        session.begin_task();
        if state == State::Alarm {
            let unlocked = session.command(bus, "$X").await;
            // Then `home` unlocks it.
            if session.reply.get() != Some(Err(HOMING_REQUIRED)) {
                unlocked?;
            }
        }
        self.fresh(bus).await?;
        session.alarm.set(None);
        Ok(())
    }
}

impl Driver for Grbl {
    type Bus = Serial;

    async fn connect(&self, bus: &Serial) -> Result<(), Fault> {
        let session = &self.session;
        self.paused.set(false);
        // The pending stop runs only after this, and a board that kept its power is still moving.
        let greeted = self
            .hail(bus, bus.in_control() || session.unfinished.get())
            .await;
        if greeted {
            session.check_version()?;
        }
        let mut status = session.ask(bus).await;
        let calm = |status: &Status| matches!(status.state, State::Idle | State::Alarm);
        // A board that did not reboot may hold an old queue, or half a line.
        let ours = bus.in_control() || session.unfinished.get() || self.stopping.get();
        if ours && !(greeted && status.as_ref().is_ok_and(calm)) {
            status = session.abort(bus).await;
        }
        let status = status.map_err(|fault| session.check_version().err().unwrap_or(fault))?;
        if !calm(&status) && status.state != State::Check {
            let state = STATE_NAMES[status.state as usize];
            let message = format!("GRBL's state is `{state}`, in which it takes no commands");
            return Err(device_fault(message));
        }
        session.begin_task();
        let settings = bus.within(BOOT, session.command(bus, "$$")).await;
        settings.ok_or_else(|| device_fault("GRBL does not list its settings"))??;
        // A board that does not list its build options is taken to park.
        bus.within(BOOT, session.command(bus, "$I")).await;
        session.ask(bus).await?;
        self.session.unfinished.set(false);
        self.connected.set(true);
        Ok(())
    }

    async fn scan(&self, bus: &Serial) -> Result<(), Fault> {
        // While GRBL homes it answers nothing, and the task's deadline stands in for this check.
        let homing = || self.session.homing.get();
        // A restart is an alarm for one scan. It is over by then, and must not bar the homing.
        self.session.has_restarted.set(false);
        let result = match homing() {
            true => Ok(()),
            false => self.session.ask(bus).await.map(drop),
        };
        self.publish(bus);
        if homing() { Ok(()) } else { result }
    }

    async fn task(&self, bus: &Serial, name: &str, args: &Args) -> Result<Args, Fault> {
        self.session.begin_task();
        self.guarded.set(false);
        self.session.unfinished.set(true);
        let nothing = |()| Args::new();
        let result = match (name, args.get("program").and_then(Value::as_str)) {
            ("home", _) => self.home(bus).await.map(nothing),
            ("move_to", _) => self.move_to(bus, args).await,
            ("creep", _) => self.creep(bus, args).await.map(nothing),
            ("run", Some(program)) => self.run(bus, program).await.map(nothing),
            ("reset", _) => self.reset(bus).await.map(nothing),
            _ => Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`"))),
        };
        self.guarded.set(false);
        self.session.unfinished.set(result.is_err());
        self.publish(bus);
        result
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        let or = |given: Option<TimeSpan>, minutes: u64| {
            given.map_or(Duration::from_secs(60 * minutes), |time| time.0)
        };
        let machine = self.session.machine.get();
        match (name, self.session.status.get()) {
            ("home", _) => or(self.config.homing_timeout, 2),
            ("run", _) => or(self.config.program_timeout, 10),
            ("move_to", Some(Status { position, .. })) => {
                allowance(machine.move_time(position, self.leg(args)))
            }
            ("creep", Some(Status { position, .. })) => {
                allowance(machine.move_time(position, self.creeping_leg(position, args)))
            }
            _ => self.stop_deadline() + BOOT,
        }
    }

    async fn stop(&self, bus: &Serial) -> Result<(), Fault> {
        self.guarded.set(false);
        self.paused.set(false);
        self.stopping.set(true);
        let result = self.session.abort(bus).await.map(drop);
        self.stopping.set(false);
        self.session.unfinished.set(result.is_err());
        self.publish(bus);
        result
    }

    fn stop_deadline(&self) -> Duration {
        allowance(self.session.machine.get().braking_time() + 1.0)
    }

    fn on_hold(&self, name: &str, _: Effect) -> OnHold {
        match name {
            "move_to" | "creep" | "run" => OnHold::Pause,
            // GRBL cannot hold its homing cycle.
            "home" => OnHold::Restart,
            _ => OnHold::Finish,
        }
    }

    async fn pause(&self, bus: &Serial) -> Result<(), Fault> {
        self.paused.set(true);
        self.session.pause(bus).await?;
        self.publish(bus);
        Ok(())
    }

    async fn resume(&self, bus: &Serial) -> Result<(), Fault> {
        self.session.resume(bus).await?;
        self.paused.set(false);
        Ok(())
    }

    fn received(&self, bus: &Serial, bytes: &[u8]) {
        self.session.receive(bus, bytes);
        if self.guarded.get()
            && let Some(status) = self.session.status.get()
            && let Some(beyond) = self.config.beyond_limits(status.position)
        {
            let left = || Fault::new(code::OUT_OF_RANGE, format!("it reached {beyond}"));
            self.session.fail_task(left);
        }
        self.publish(bus);
    }

    fn lost(&self) {
        self.session.forget();
        self.connected.set(false);
    }
}
