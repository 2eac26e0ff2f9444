//! Whose request goes next on a shared bus.
//!
//! Stops go first, then safe states, then tasks and writes, then scans. Among equals, the device
//! that has had the least bus time goes, so a slow one cannot crowd out the quick, and then the one
//! that has waited longest. The scan of an idle drive gives way to one that a task is waiting for.

use std::time::Duration;

use super::{DeviceRunner, NEVER, allow_for};
use crate::driver::context::Lane;
use crate::driver::slot::Progress;

/// After this many commands in a row a waiting scan gets a turn, so that inputs stay fresh.
const COMMANDS_IN_A_ROW: u8 = 8;

/// After a vain attempt on a dead device, the living have the bus for this many times as long.
const DEAD_PAUSE: u32 = 4;

/// The most bus time that counts against a device, so that one lost reply does not sideline it.
const DEBT_LIMIT: Duration = Duration::from_millis(25);

/// How long scans may give way in a row. From then on they have half of the bus.
const GIVE_WAY_LIMIT: Duration = Duration::from_millis(100);

pub(crate) struct Turns {
    devices: Vec<Usage>,
    /// The bus time of the device that was last scanned. Nobody can save up credit below it.
    floor: Duration,
    commands_in_a_row: u8,
    dead_wait_until: Duration,
    /// The silence before each request.
    gap: Duration,
    /// How long scans have given way, less how long they have not, up to the last choice.
    given_way: Duration,
    /// When that choice was made, and whether a scan then gave way.
    last_choice: (Duration, bool),
    /// Until when the bus has been kept free.
    free_until: Duration,
}

#[derive(Clone, Default)]
struct Usage {
    used: Duration,
    ready_at: Duration,
    /// How long its last transaction took.
    took: Duration,
    /// The longer of its last two.
    longest: Duration,
    dead: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Stop,
    Safe,
    /// Either of those for a device that has just timed out, and may well do so again.
    Doubtful,
    OverdueScan,
    Command,
    Scan,
}

impl Turns {
    pub(crate) fn new(devices: usize, gap: Duration) -> Self {
        Turns {
            devices: vec![Usage::default(); devices],
            floor: Duration::ZERO,
            commands_in_a_row: 0,
            dead_wait_until: Duration::ZERO,
            gap,
            given_way: Duration::ZERO,
            last_choice: Default::default(),
            free_until: Duration::ZERO,
        }
    }

    pub(crate) fn is_dead(&self, index: usize) -> bool {
        self.devices[index].dead
    }

    /// The device and lane to serve now, or else when to ask again. `is_barred` is given a device,
    /// and whether its request is a stop or a safe state.
    pub(crate) fn next(
        &mut self,
        now: Duration,
        quiet_at: Duration,
        runners: &mut [DeviceRunner],
        is_barred: impl Fn(usize, bool) -> bool,
    ) -> Result<(usize, Lane), Duration> {
        let mut best = None;
        let (wanted_at, wanted) = self.wanted(now, runners, &is_barred).unzip();
        let mut soonest = wanted_at.filter(|time| *time > now).unwrap_or(NEVER);
        let mut gives_way = false;
        // A stop that waits out its device's pace keeps the bus, or it would wait for two.
        let mut reserved = false;
        for (index, (runner, usage)) in runners.iter().zip(&self.devices).enumerate() {
            let slots = runner.shared().slots.borrow();
            let waiting = |lane: &Lane| slots[*lane as usize].progress == Progress::Waiting;
            for lane in Lane::ALL.into_iter().filter(waiting) {
                let rank = self.rank(runner, usage, lane);
                if is_barred(index, rank <= Rank::Doubtful) {
                    continue;
                }
                let mut ready_at = usage.ready_at.max(quiet_at);
                if usage.dead && self.devices.iter().any(|other| !other.dead) {
                    ready_at = ready_at.max(self.dead_wait_until);
                }
                let takes = (usage.longest + self.gap).min(GIVE_WAY_LIMIT);
                let is_in_the_way = wanted_at.is_some_and(|time| time < ready_at.max(now) + takes);
                if is_in_the_way
                    && lane == Lane::Scan
                    && runner.gives_way(now, wanted == Some(index))
                {
                    gives_way = true;
                } else if ready_at > now {
                    soonest = soonest.min(ready_at);
                    reserved |= rank == Rank::Stop;
                } else {
                    let used = usage.used.max(self.floor);
                    let turn = (rank, used, usage.ready_at, index, lane);
                    best = Some(best.map_or(turn, |best| turn.min(best)));
                }
            }
        }
        let best = best.filter(|(rank, ..)| !reserved || *rank == Rank::Stop);
        self.last_choice = (now, gives_way);
        let Some((rank, used, _, index, lane)) = best else {
            if let Some(time) = wanted_at.filter(|_| gives_way) {
                // Keeping the bus free is no fault of the devices that wait.
                allow_for(time.saturating_sub(self.free_until.max(now)), runners);
                self.free_until = self.free_until.max(time);
            }
            return Err(soonest);
        };
        if matches!(rank, Rank::Scan | Rank::OverdueScan) {
            self.floor = used;
        }
        self.commands_in_a_row = match rank {
            Rank::OverdueScan | Rank::Scan => 0,
            _ => self.commands_in_a_row.saturating_add(1),
        };
        Ok((index, lane))
    }

    /// When the bus is next needed for a scan that is awaited, and by which device, unless others have
    /// given way enough.
    fn wanted(
        &mut self,
        now: Duration,
        runners: &[DeviceRunner],
        is_barred: impl Fn(usize, bool) -> bool,
    ) -> Option<(Duration, usize)> {
        self.given_way = match self.last_choice {
            (since, true) => (self.given_way + (now - since)).min(2 * GIVE_WAY_LIMIT),
            (since, false) => self.given_way.saturating_sub(now - since),
        };
        let wanted = |(index, (runner, usage)): (usize, (&DeviceRunner, &Usage))| {
            let scan = runner.shared().slots.borrow()[Lane::Scan as usize].progress;
            let time = match runner.is_awaited() && scan == Progress::Waiting {
                true => now,
                false => runner.next_look(now).filter(|look| *look > now)?,
            };
            let answers = !usage.dead && usage.took < runner.settings.timeout;
            (answers && !is_barred(index, false)).then_some((time.max(usage.ready_at), index))
        };
        let devices = runners.iter().zip(&self.devices).enumerate();
        let soonest = devices.filter_map(wanted).min();
        soonest.filter(|_| self.given_way < GIVE_WAY_LIMIT)
    }

    fn rank(&self, runner: &DeviceRunner, usage: &Usage, lane: Lane) -> Rank {
        let urgent = |rank| match usage.took < runner.settings.timeout {
            true => rank,
            false => Rank::Doubtful,
        };
        match lane {
            _ if usage.dead => Rank::Scan,
            Lane::Stop => urgent(Rank::Stop),
            Lane::Write if runner.is_making_safe() => urgent(Rank::Safe),
            Lane::Scan if runner.is_connecting() && runner.is_stopping() => urgent(Rank::Safe),
            Lane::Task | Lane::Write => Rank::Command,
            Lane::Scan if self.commands_in_a_row >= COMMANDS_IN_A_ROW => Rank::OverdueScan,
            Lane::Scan => Rank::Scan,
        }
    }

    /// A transaction `took` this long, and its device must now be left alone for `pause`.
    pub(crate) fn spent(
        &mut self,
        index: usize,
        now: Duration,
        took: Duration,
        pause: Duration,
        dead: bool,
    ) {
        let usage = &mut self.devices[index];
        let used = usage.used.max(self.floor) + took.max(Duration::from_micros(1));
        *usage = Usage {
            used: used.min(self.floor + DEBT_LIMIT),
            ready_at: now + pause,
            took,
            longest: took.max(usage.took),
            dead,
        };
        if dead {
            self.dead_wait_until = self.dead_wait_until.max(now + took * DEAD_PAUSE);
        }
    }
}
