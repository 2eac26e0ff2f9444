//! Gives a client library one request at a time, and decides what each outcome means for its device.
//!
//! Any failure replaces the connection, since nothing else is sure to end the request, or to keep
//! its late reply from passing for the next one's.

use std::sync::Arc;
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::frame::{self, Broken};
use crate::driver::context::Lane;
use crate::driver::slot::{Answer, Progress};
use crate::link::{DeviceRunner, DeviceSettings, Mailbox, Master, Medium, TRIES, Turns, allow_for};

pub(crate) struct ClientMaster {
    address: String,
    mailbox: Arc<Mailbox>,
    turns: Turns,
    /// For each device, its requests in a row that got no reply.
    failures: Vec<u8>,
    flight: Option<Flight>,
    heard: Vec<u8>,
    has_answered: bool,
    reconnect: bool,
}

#[derive(Clone, Copy)]
struct Flight {
    device: usize,
    settings: DeviceSettings,
    lane: Lane,
    began: Duration,
}

impl Flight {
    fn deadline(&self) -> Duration {
        self.began + self.settings.timeout
    }
}

impl ClientMaster {
    pub(crate) fn new(medium: &Medium, devices: &[DeviceSettings], mailbox: &Arc<Mailbox>) -> Self {
        ClientMaster {
            address: medium.endpoint.to_string(),
            mailbox: mailbox.clone(),
            turns: Turns::new(devices.len(), Duration::ZERO),
            failures: vec![0; devices.len()],
            flight: None,
            heard: Vec::new(),
            has_answered: false,
            reconnect: false,
        }
    }

    /// Ends the request in flight, and tells the metrics.
    fn end(&mut self, now: Duration, error: Option<&'static str>) -> Option<Flight> {
        let flight = self.flight.take()?;
        if let Some(observer) = &self.mailbox.observer {
            observer.transaction(flight.settings.id, now - flight.began, error);
        }
        Some(flight)
    }

    fn answered(&mut self, now: Duration, message: Vec<u8>, runners: &mut [DeviceRunner]) {
        let Some(flight) = self.end(now, None) else {
            return;
        };
        let took = now - flight.began;
        allow_for(took, runners);
        (self.failures[flight.device], self.has_answered) = (0, true);
        let pause = flight.settings.pace.saturating_sub(took);
        self.turns.spent(flight.device, now, took, pause, false);
        let runner = &mut runners[flight.device];
        runner.wake();
        let slot = &mut runner.shared().slots.borrow_mut()[flight.lane as usize];
        // Otherwise the request was withdrawn in flight, and its answer is for nobody.
        if slot.progress == Progress::Sent {
            (slot.message, slot.progress) = (message, Progress::Done(Answer::Good));
        }
    }

    fn fail(
        &mut self,
        now: Duration,
        kind: &'static str,
        cause: &str,
        runners: &mut [DeviceRunner],
    ) {
        self.reconnect = true;
        let Some(flight) = self.end(now, Some(kind)) else {
            return;
        };
        let (failures, runner) = (
            &mut self.failures[flight.device],
            &mut runners[flight.device],
        );
        *failures = failures.saturating_add(1);
        let mut slots = runner.shared().slots.borrow_mut();
        let is_dead = slots[flight.lane as usize].unanswered(1).max(*failures) >= TRIES;
        drop(slots);
        runner.wake();
        let (took, pace) = (now - flight.began, flight.settings.pace);
        self.turns.spent(flight.device, now, took, pace, is_dead);
        if is_dead {
            let message = format!("its request to {} failed: {cause}", self.address);
            runner.go_down(now, Fault::new(code::DEVICE_DOWN, message));
        }
    }
}

impl Master for ClientMaster {
    fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    fn take_reconnect(&mut self) -> bool {
        std::mem::take(&mut self.reconnect)
    }

    fn connected(&mut self) {
        self.heard.clear();
        self.has_answered = false;
    }

    fn hung_up(&mut self, now: Duration, runners: &mut [DeviceRunner]) -> bool {
        self.fail(now, "disconnected", "the connection was closed", runners);
        self.reconnect = false;
        self.has_answered
    }

    fn disconnected(&mut self, now: Duration) {
        self.end(now, Some("disconnected"));
        self.reconnect = false;
    }

    fn send(&mut self, now: Duration, runners: &mut [DeviceRunner], out: &mut Vec<u8>) -> Duration {
        if let Some(flight) = &self.flight {
            return flight.deadline();
        }
        let (device, lane) = match self.turns.next(now, Duration::ZERO, runners, |_, _| false) {
            Ok(turn) => turn,
            Err(when) => return when,
        };
        let runner = &runners[device];
        let slot = &mut runner.shared().slots.borrow_mut()[lane as usize];
        slot.progress = Progress::Sent;
        if lane == Lane::Write && slot.writes {
            runner.shared().write_sent.set(true);
        }
        out.extend(frame::request(&runner.name, &slot.message));
        let flight = Flight {
            device,
            settings: runner.settings,
            lane,
            began: now,
        };
        self.flight.insert(flight).deadline()
    }

    fn received(&mut self, now: Duration, bytes: &[u8], runners: &mut [DeviceRunner]) {
        self.heard.extend_from_slice(bytes);
        match frame::take(&mut self.heard) {
            Ok(None) => {}
            Ok(Some(reply)) if reply.message.is_empty() => {
                self.fail(now, "disconnected", &reply.text, runners)
            }
            Ok(Some(reply)) => self.answered(now, reply.message, runners),
            Err(Broken) => self.fail(
                now,
                "bad_reply",
                "what answers is no simulator of uniflow's",
                runners,
            ),
        }
    }

    fn expire(&mut self, now: Duration, runners: &mut [DeviceRunner]) {
        if let Some(flight) = self.flight.filter(|flight| now >= flight.deadline()) {
            let timeout = flight.settings.timeout;
            let cause = format!(
                "it gives no answer in {timeout:?}; check its power and cable, or raise its `timeout`"
            );
            self.fail(now, "timeout", &cause, runners);
        }
    }
}
