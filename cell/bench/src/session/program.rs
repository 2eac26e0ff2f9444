//! The steps that work the cell's PackML program as an operator would.

use std::time::Duration;

use uniflow_control::{
    Alarm, Command, DeviceHealth, DeviceStatus, PackMl, Severity, Snapshot, State,
};
use uniflow_value::code;

use super::steps::judge;
use super::{Checked, Promises, Session, Watch};
use crate::Failure;

/// How long an operator waits before trying a refused command again, and how often.
const PAUSE: Duration = Duration::from_millis(100);
const TRIES: usize = 50;

/// How long a cell that has stopped with an actuator on is left so, before an operator comes.
const UNATTENDED: Duration = Duration::from_secs(5);

impl Watch {
    /// Whether nothing more will happen without a command.
    pub(crate) fn is_at_rest(&self) -> bool {
        let has_ended = self.state.is_at_rest() || self.state == State::Aborted;
        self.state == State::Held || (has_ended && self.runs.is_empty())
    }

    fn has_alarm(&self) -> bool {
        (self.alarms.iter()).any(|alarm| alarm.severity == Severity::Alarm)
    }

    pub(crate) fn situation(&self) -> String {
        let asks = match self.world.needs_a_person() {
            true => " and a question that the simulated operator cannot answer",
            false => "",
        };
        format!(
            "the cell is {}, with {}{asks}",
            self.state,
            self.list_alarms()
        )
    }
}

impl Session {
    /// Waits until the cycle under way and `more` are done, or the cell has come to rest or asks for help.
    pub(super) fn settle(&mut self, more: u64, within: Duration) -> Checked {
        self.watch.complete_after(Some(1 + more), &self.handle);
        let is_settled = self.until(within, |it| it.is_at_rest() || it.world.needs_a_person());
        self.watch.complete_after(None, &self.handle);
        // A cell that is suspended, or has a flow that a client holds, says what it is waiting for.
        let is_waiting = self.watch.state == State::Suspended
            || (!self.watch.halted.is_empty() && !self.watch.state.is_holding());
        if is_settled? || is_waiting {
            return Ok(());
        }
        let expected = format!("the cell finishes its cycle or stops within {within:?}");
        Err(Failure::new(expected, self.watch.situation()))
    }

    /// Brings the cell to Idle from wherever it is, and runs exactly `count` cycles.
    pub(super) fn cycles(&mut self, count: u64, within: Duration) -> Checked {
        let (began, before) = (self.now(), self.watch.cycles);
        self.make_ready(within)?;
        self.watch.complete_after(Some(count), &self.handle);
        self.insist(PackMl::Start)?;
        let ended = self.until(within.saturating_sub(self.now() - began), Watch::is_at_rest);
        self.watch.complete_after(None, &self.handle);
        let done = self.watch.cycles - before;
        if ended? && done == count && self.watch.state == State::Completed {
            return Ok(());
        }
        let expected = format!("the cell runs {count} of its cycles within {within:?}");
        Err(Failure::new(
            expected,
            format!("after {done}, {}", self.watch.situation()),
        ))
    }

    /// Repairs every fault. If the cell has not come through unharmed, it must then make a part.
    pub(super) fn recover(&mut self, within: Duration) -> Checked {
        self.mend(within)?;
        if matches!(self.watch.state, State::Completed | State::Idle) && !self.watch.has_alarm() {
            return Ok(());
        }
        judge(self.command(PackMl::Stop)?, &None)?;
        self.cycles(1, within)?;
        self.reset_alarms()
    }

    /// Repairs every fault, and then stops, clears and resets the cell.
    pub(super) fn ready(&mut self, within: Duration) -> Checked {
        let is_down = matches!(
            self.watch.state,
            State::Aborted | State::Stopped | State::Held
        );
        if is_down && self.watch.judge(Promises::is_anything_live) {
            self.pass(UNATTENDED)?;
        }
        self.mend(within)?;
        judge(self.command(PackMl::Stop)?, &None)?;
        self.make_ready(within)
    }

    /// Runs the program until every part that is under way has left the cell, and for two cycles at least.
    pub(super) fn follow(&mut self, within: Duration) -> Checked {
        let (world, before) = (self.watch.world.clone(), self.watch.cycles);
        let mut followed = world.parts_under_way();
        self.make_ready(within)?;
        self.insist(PackMl::Start)?;
        let (mut seen, mut has_ended) = (before, false);
        let has_left = self.until(within, |watch| {
            if std::mem::replace(&mut seen, watch.cycles) != watch.cycles {
                let mut left = world.parts_under_way();
                left.retain(|part| followed.iter().any(|it| it.id == part.id));
                followed = left;
            }
            has_ended = watch.is_at_rest() || world.needs_a_person();
            has_ended || (followed.is_empty() && seen > before)
        })?;
        if let Some(part) = followed.first().filter(|_| !has_left && seen > before + 1) {
            let seen = format!(
                "part {} is still in `{}`, and {}",
                part.id,
                part.place,
                self.watch.situation()
            );
            return Err(Failure::new("every part leaves the cell", seen));
        }
        if has_left && !has_ended {
            self.settle(0, within)?;
        }
        if self.watch.state != State::Completed {
            let seen = format!(
                "after {} cycles, {}",
                self.watch.cycles - before,
                self.watch.situation()
            );
            return Err(Failure::new("the cell makes parts again", seen));
        }
        self.reset_alarms()
    }

    /// Repairs every fault, and lets a held cell finish its cycle.
    fn mend(&mut self, within: Duration) -> Checked {
        self.try_to_start_too_soon()?;
        self.repair(None)?;
        self.await_answers(within)?;
        self.check_may_restart()?;
        if self.watch.state == State::Held && !self.watch.has_alarm() {
            self.insist(PackMl::Unhold)?;
            self.settle(0, within)?;
        }
        Ok(())
    }

    fn reset_alarms(&mut self) -> Checked {
        judge(self.command(Command::ResetAlarms)?, &None)?;
        match self.watch.has_alarm() {
            true => Err(Failure::new(
                "no alarm is left after a recovery",
                self.watch.situation(),
            )),
            false => Ok(()),
        }
    }

    /// Gives the commands that an e-stop, a guard or a stop must refuse, as an impatient operator would.
    /// One that is taken breaks a promise, so that is never risked with a real device.
    fn try_to_start_too_soon(&mut self) -> Checked {
        for command in [PackMl::Clear, PackMl::Reset, PackMl::Start, PackMl::Unhold] {
            let is_barred = self
                .watch
                .judge(|promises, view| promises.must_refuse(command, view));
            if is_barred && self.watch.real.is_empty() {
                let _ = self.command(command)?;
            }
        }
        Ok(())
    }

    /// Waits until every device has been read since it was repaired, or has restarted. Before
    /// that, the cell may have yet to find that one was gone.
    fn await_answers(&mut self, within: Duration) -> Checked {
        let (began, rig) = (self.now(), self.watch.world.rig().clone());
        let mut since = began;
        loop {
            self.pass(PAUSE)?;
            let (
                Snapshot {
                    devices, alarms, ..
                },
                now,
            ) = (self.snapshot()?, self.now());
            if (devices.iter()).any(|it| rig.get(&it.name, "power_cycle") == Some(true.into())) {
                since = now;
            }
            let is_absent = |device: &&DeviceStatus| {
                let is_its = |alarm: &&Alarm| alarm.active && *alarm.source == *device.name;
                device.health == DeviceHealth::Down
                    || alarms
                        .iter()
                        .filter(is_its)
                        .any(|alarm| alarm.code == code::STOP_UNCONFIRMED)
                    || device.age.is_some_and(|age| age >= now - since)
            };
            // The devices that are on no bus come last, and follow those that are.
            match devices
                .iter()
                .take(self.watch.subject.plan.devices.len())
                .find(is_absent)
            {
                None => return Ok(()),
                Some(device) if now - began >= within => {
                    let seen = format!("`{}` does not: {}", device.name, device.message);
                    return Err(Failure::new(
                        "every device answers once it is repaired",
                        seen,
                    ));
                }
                Some(_) => {}
            }
        }
    }

    /// A person may have aborted or held a real machine, and the bench cannot tell.
    fn check_may_restart(&self) -> Checked {
        let watch = &self.watch;
        let is_halted =
            watch.state.is_aborted() || matches!(watch.state, State::Holding | State::Held);
        if is_halted && !watch.real.is_empty() {
            let expected = "with real devices, only the scenario's own `command` clears or unholds";
            return Err(Failure::new(expected, watch.situation()));
        }
        Ok(())
    }

    fn make_ready(&mut self, within: Duration) -> Checked {
        let rest = |session: &mut Session, what: &str, wanted: fn(State) -> bool| {
            let is_there = session.until(within, Watch::is_at_rest)? && wanted(session.watch.state);
            is_there
                .then_some(())
                .ok_or_else(|| Failure::new(what, session.watch.situation()))
        };
        self.check_may_restart()?;
        if !self.watch.is_at_rest() || self.watch.state == State::Held {
            judge(self.command(PackMl::Stop)?, &None)?;
            rest(self, "the cell stops", |_| true)?;
        }
        if self.watch.state == State::Aborted {
            self.check_may_restart()?;
            self.insist(PackMl::Clear)?;
            rest(self, "the cell can be cleared", |state| {
                state == State::Stopped
            })?;
        }
        if self.watch.state != State::Idle {
            self.insist(PackMl::Reset)?;
            rest(self, "the cell can be reset", |state| state == State::Idle)?;
        }
        Ok(())
    }

    /// Gives a command until it is taken, since the cell may not have seen a repair yet.
    fn insist(&mut self, command: PackMl) -> Checked {
        let mut answer = self.command(command)?;
        for _ in 0..TRIES {
            // Releasing a real e-stop or closing a real door must start nothing.
            if answer.is_ok() || !self.watch.real.is_empty() {
                break;
            }
            self.pass(PAUSE)?;
            answer = self.command(command)?;
        }
        answer
            .map_err(|refusal| Failure::new(format!("the cell takes `{command}`"), refusal.message))
    }
}
