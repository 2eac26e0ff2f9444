//! A device's scans: at its rate, and sooner when something is waiting for one.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::{DeviceRunner, TRIES, poll};
use crate::driver::context::Lane;
use crate::driver::erased::Work;
use crate::driver::slot::Progress;
use crate::{CommandId, Effect, Protocol};

/// A device that has gone unheard for this long gives way no more. Much longer would look like a restart.
const LONGEST_UNHEARD: Duration = Duration::from_millis(150);

/// A `scan` of this or more has been chosen to spare the device, so no wait adds to its scans.
const SLOW_SCAN: Duration = Duration::from_millis(100);

pub(super) struct Scan {
    work: Work,
    began: Duration,
    /// It was asked for, and did not come by the device's rate.
    is_awaited: bool,
}

impl DeviceRunner {
    /// Whether its scan may wait for one that is awaited, which may be a later one of its own.
    pub(crate) fn gives_way(&self, now: Duration, is_own: bool) -> bool {
        let is_overdue = now >= self.shared().heard_at.get() + LONGEST_UNHEARD;
        self.may_put_off_scan() && !is_overdue && (is_own || !self.tasks.is_moving())
    }

    /// Only a device with motions may: an input could miss a pulse.
    fn may_put_off_scan(&self) -> bool {
        let is_guarding = self.mailbox.devices[self.settings.id]
            .is_guarding
            .load(SeqCst);
        self.is_up() && !is_guarding && !self.is_stopping() && !self.is_awaited() && self.moves()
    }

    pub(super) fn moves(&self) -> bool {
        (self.description.tasks.iter()).any(|task| task.effect == Effect::Moves)
    }

    /// Only inputs are scanned for the pump's sake. A drive's own tasks rely on how far apart its
    /// scans are, and an instrument may measure for each.
    pub(super) fn expect(&mut self, now: Duration, id: CommandId, kind: u64) {
        if self.protocol == Protocol::Modbus && !self.moves() && self.settings.scan < SLOW_SCAN {
            let mut forecast = self.shared().forecast.borrow_mut();
            forecast.expect(Some(id), kind, Duration::ZERO);
            forecast.begin(Some(id), now);
        }
    }

    /// Whether a task or a write is waiting for the scan under way.
    pub(crate) fn is_awaited(&self) -> bool {
        self.scan.as_ref().is_some_and(|scan| scan.is_awaited)
    }

    /// When it must be looked at, for the end of a motion. After a failed scan it has its usual time to recover.
    pub(crate) fn next_look(&self, now: Duration) -> Option<Duration> {
        let look = self.shared().forecast.borrow().next_look(now);
        look.filter(|_| self.failed_scans == 0)
    }

    fn begin_scan(&mut self, now: Duration, is_awaited: bool) {
        let shared = &self.context.0;
        shared.hurry.set(false);
        shared.look_began.set(now);
        shared.scans_begun.set(shared.scans_begun.get() + 1);
        // Keeps to the rate, but does not make up for scans that were missed.
        let next = self.next_scan.min(now) + self.settings.scan;
        self.next_scan = if next > now {
            next
        } else {
            now + self.settings.scan
        };
        self.scan = Some(Scan {
            work: self.driver.clone().scan(),
            began: now,
            is_awaited,
        });
        self.note_scan_begun(now);
    }

    pub(super) fn step_scan(&mut self, now: Duration) -> bool {
        let look = self.next_look(now);
        let is_wanted = self.shared().hurry.get() || look.is_some_and(|look| now >= look);
        if let Some(look) = look.filter(|look| now < *look) {
            self.context.wake_at(look);
        }
        if is_wanted {
            // A scan that began too early for what is waiting makes way for a new one.
            let slot = self.shared().slots.borrow()[Lane::Scan as usize].progress;
            if slot == Progress::Waiting && self.may_put_off_scan() {
                self.scan = None;
            }
            self.scan.iter_mut().for_each(|scan| scan.is_awaited = true);
        }
        if self.scan.is_none() && (is_wanted || now >= self.next_scan) {
            self.begin_scan(now, is_wanted);
        }
        let Some(scan) = &mut self.scan else {
            self.context.wake_at(self.next_scan);
            return false;
        };
        let began = scan.began;
        let Some(result) = poll(&self.context, Lane::Scan, &mut scan.work) else {
            return false;
        };
        self.scan = None;
        self.end_scan(began, now, result);
        true
    }

    fn end_scan(&mut self, began: Duration, now: Duration, result: Result<(), Fault>) {
        let shared = &self.context.0;
        shared.forecast.borrow_mut().looked(shared.look_began.get());
        // A master tells of each request. Here a scan that waited stands for one.
        if let Some(observer) = &self.mailbox.observer
            && self.protocol == Protocol::Serial
            && now > began
        {
            let kind = |fault: &Fault| match fault.code.as_ref() {
                code::TIMEOUT | code::DEVICE_DOWN => "timeout",
                _ => "bad_reply",
            };
            observer.transaction(
                self.settings.id,
                now - began,
                result.as_ref().err().map(kind),
            );
        }
        match result {
            Ok(()) => {
                self.shared().scan_done.set(self.shared().scans_begun.get());
                self.note_good_scan();
                self.mailbox.devices[self.settings.id].sampled_at(began);
                self.failed_scans = 0;
                if !self.is_up() {
                    self.come_up(now - began);
                }
            }
            Err(fault) => {
                self.failed_scans += 1;
                if self.failed_scans >= TRIES {
                    self.go_down(now, fault);
                }
            }
        }
    }
}
