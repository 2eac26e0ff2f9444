//! Runs one transaction at a time on a bus, and decides what each outcome means for its device.

use std::sync::Arc;
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::codec::{Encoder, decode};
use super::frame::{EXCEPTION, RTU_LIMIT, Shape};
use super::ledger::Ledger;
use super::receiver::{Heard, Receiver};
use super::turns::Turns;
use super::{Answer, Exception, Framing, Function, Operation, Progress};
use crate::driver::context::Lane;
use crate::link::{DeviceRunner, DeviceSettings, Mailbox, Medium, TRIES};

/// A USB adapter holds bytes back for up to 16 ms, so a shorter silence ends nothing.
const LATENCY: Duration = Duration::from_millis(20);

/// The pause before asking a busy device again.
const BUSY_PAUSE: Duration = Duration::from_millis(20);

/// The most reads of one unit whose frames are kept.
const KNOWN_LIMIT: usize = 64;

pub(crate) struct Master {
    framing: Framing,
    medium: Medium,
    mailbox: Arc<Mailbox>,
    encoder: Encoder,
    receiver: Receiver,
    turns: Turns,
    units: Vec<Unit>,
    flight: Option<Transaction>,
    /// When the line will have been silent for a frame gap, and since when it has not been.
    quiet_at: Duration,
    noisy_since: Duration,
    transaction_id: u16,
    reconnect: bool,
}

struct Unit {
    settings: DeviceSettings,
    ledger: Ledger,
    /// Reads that it has answered, and their frames. A scan repeats them.
    known: Vec<Operation>,
    frames: Vec<Vec<u8>>,
    /// The last read that it answered.
    last_read: Option<Operation>,
    /// Transactions in a row that got no good reply.
    failures: u8,
}

#[derive(Clone, Copy)]
struct Transaction {
    unit: usize,
    lane: Lane,
    operation: Operation,
    shape: Shape,
    /// It only shows that the unit is in step and whether the adapter echoes.
    check: bool,
    began: Duration,
    deadline: Duration,
    /// When to end it early, having heard all that is likely to come.
    give_up_at: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Failure {
    Silence,
    Late,
    BadReply,
    Gateway(Exception),
}

impl Master {
    /// `None` if the bus does not speak Modbus.
    pub(crate) fn new(
        medium: &Medium,
        devices: &[DeviceSettings],
        mailbox: &Arc<Mailbox>,
    ) -> Option<Self> {
        let unit = |settings: &DeviceSettings| Unit {
            settings: *settings,
            ledger: Ledger::default(),
            known: Vec::new(),
            frames: Vec::new(),
            last_read: None,
            failures: 0,
        };
        Some(Master {
            framing: medium.framing?,
            encoder: Encoder::new(medium.framing?),
            medium: medium.clone(),
            mailbox: mailbox.clone(),
            receiver: Receiver::default(),
            turns: Turns::new(devices.len()),
            units: devices.iter().map(unit).collect(),
            flight: None,
            quiet_at: Duration::ZERO,
            noisy_since: Duration::ZERO,
            transaction_id: 0,
            reconnect: false,
        })
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    /// Whether the connection must be replaced, which the devices need not notice.
    pub(crate) fn take_reconnect(&mut self) -> bool {
        std::mem::take(&mut self.reconnect)
    }

    pub(crate) fn disconnected(&mut self, now: Duration) {
        if let Some(flight) = self.flight.take() {
            self.account(now, flight, Some("disconnected"));
        }
        // The ledgers stay: a gateway may deliver a late reply on the next connection.
        self.receiver = Receiver::default();
        self.reconnect = false;
    }

    /// Sends the most urgent request, if the bus is free. Gives the time of the next thing to do.
    pub(crate) fn send(
        &mut self,
        now: Duration,
        runners: &mut [DeviceRunner],
        out: &mut Vec<u8>,
    ) -> Duration {
        if let Some(flight) = &self.flight {
            return flight.due();
        }
        let (index, lane) = match self.turns.next(now, self.quiet_at, runners) {
            Ok(turn) => turn,
            Err(when) => return when,
        };
        let context = runners[index].context.clone();
        let mut slots = context.0.slots.borrow_mut();
        let scan = &slots[Lane::Scan as usize];
        let scan = (scan.progress == Progress::Waiting).then_some(scan.operation);
        let slot = &mut slots[lane as usize];
        if !slot.operation.is_read() && self.mailbox.findings.is_some() {
            slot.progress = Progress::Done(Answer::Refused(Exception::FUNCTION));
            runners[index].wake();
            return now;
        }

        let unit = &mut self.units[index];
        let mut operation = slot.operation;
        let mut shape = Shape::of(operation, &slot.words);
        let blind = self.receiver.echoes.is_none() && !operation.is_read();
        let check = self.framing == Framing::Rtu && (blind || unit.ledger.owes(shape));
        if check {
            let own = Operation::new(
                Function::Read(operation.function.table()),
                operation.address,
                1,
            );
            let base = unit
                .last_read
                .or(scan.filter(|o| o.is_read()))
                .unwrap_or(own);
            operation = unit.ledger.check(shape, &unit.known, base);
            shape = Shape::of(operation, &[]);
        } else {
            slot.progress = Progress::Sent;
            if lane == Lane::Write && !operation.is_read() {
                context.0.write_sent.set(true);
            }
        }

        let frame = &mut self.receiver.sent;
        match unit.known.iter().position(|known| *known == operation) {
            Some(place) => frame.clone_from(&unit.frames[place]),
            None => {
                *frame = self
                    .encoder
                    .encode(unit.settings.unit, operation, &slot.words)
            }
        }
        if self.framing == Framing::Tcp {
            self.transaction_id = self.transaction_id.wrapping_add(1);
            frame[..2].copy_from_slice(&self.transaction_id.to_be_bytes());
        }
        out.extend_from_slice(frame);
        let on_wire = self.medium.wire_time(frame.len() + shape.length() + 3);
        if self.framing == Framing::Rtu {
            self.receiver.clear();
            unit.ledger.sent(shape, check);
        }
        self.receiver.begin();
        self.noisy_since = now;
        let flight = self.flight.insert(Transaction {
            unit: index,
            lane,
            operation,
            shape,
            check,
            began: now,
            deadline: now + on_wire + unit.settings.timeout,
            give_up_at: None,
        });
        flight.due()
    }

    pub(crate) fn received(&mut self, now: Duration, bytes: &[u8], runners: &mut [DeviceRunner]) {
        if now > self.quiet_at {
            self.noisy_since = now;
        }
        // A line that never falls silent is talked over, so that its devices are seen to be down.
        if now < self.noisy_since + self.medium.wire_time(2 * RTU_LIMIT) + LATENCY {
            self.quiet_at = now + self.medium.gap;
        }
        let heard = match (self.framing, &mut self.flight) {
            (Framing::Tcp, flight) => self.receiver.tcp(bytes, flight.map(|f| f.shape)),
            (Framing::Rtu, None) => return,
            (Framing::Rtu, Some(flight)) => {
                let unit = &mut self.units[flight.unit];
                let heard = self.receiver.rtu(bytes, flight.shape, &mut unit.ledger);
                let enough = self.receiver.bytes.len() >= flight.shape.length() + 3
                    && self.receiver.bytes[0] == self.receiver.sent[0];
                // A unit that is back from the dead owes much that it never heard.
                let back = flight.check && self.receiver.late && unit.failures >= TRIES;
                flight.give_up_at = (enough || back).then(|| now + LATENCY.max(self.medium.gap));
                heard
            }
        };
        match heard {
            Heard::Nothing => {}
            Heard::Reply(pdu) => self.answered(now, pdu, runners),
            Heard::Misfit => self.fail(now, Failure::BadReply, runners),
            Heard::Broken => {
                self.fail(now, Failure::BadReply, runners);
                self.drop_connection();
            }
        }
    }

    /// Gives up on a request whose time has run out.
    pub(crate) fn expire(&mut self, now: Duration, runners: &mut [DeviceRunner]) {
        let Some(flight) = self.flight.filter(|flight| now >= flight.due()) else {
            return;
        };
        let partial = self.receiver.is_partial();
        match (partial, self.receiver.late) {
            // The check has shortened the ledger, which is all that it was for.
            (_, true) if flight.check => {
                self.flight = None;
                let (took, pace) = (now - flight.began, self.units[flight.unit].settings.pace);
                self.turns.spent(flight.unit, now, took, pace, false);
            }
            (true, _) => self.fail(now, Failure::BadReply, runners),
            (false, true) => self.fail(now, Failure::Late, runners),
            (false, false) => self.fail(now, Failure::Silence, runners),
        }
        if partial && self.framing == Framing::Tcp {
            self.drop_connection();
        }
    }

    fn drop_connection(&mut self) {
        self.reconnect = true;
        self.receiver.clear();
    }

    fn answered(
        &mut self,
        now: Duration,
        pdu: std::ops::Range<usize>,
        runners: &mut [DeviceRunner],
    ) {
        let pdu = &self.receiver.bytes[pdu];
        let refusal = (pdu[0] & EXCEPTION != 0).then(|| Exception(pdu[1]));
        if let Some(exception @ Exception(10 | 11)) = refusal {
            return self.fail(now, Failure::Gateway(exception), runners);
        }
        let Some(flight) = self.flight.take() else {
            return;
        };
        let (unit, runner) = (&mut self.units[flight.unit], &mut runners[flight.unit]);
        let operation = flight.operation;
        let mut pause = unit.settings.pace.saturating_sub(now - flight.began);
        if !flight.check {
            unit.failures = 0;
            let good_read = refusal.is_none() && operation.is_read();
            unit.last_read = Some(operation).filter(|_| good_read).or(unit.last_read);
            if good_read && unit.known.len() < KNOWN_LIMIT && !unit.known.contains(&operation) {
                unit.known.push(operation);
                unit.frames.push(self.receiver.sent.clone());
            }
            let slot = &mut runner.shared().slots.borrow_mut()[flight.lane as usize];
            // Otherwise the request was withdrawn in flight, and its answer is for nobody.
            if slot.progress == Progress::Sent {
                if good_read {
                    decode(pdu, operation.count, &mut slot.words);
                }
                let (times, since) = slot.busy.unwrap_or((1, now));
                let may_wait = times < TRIES || now < since + unit.settings.timeout;
                slot.progress = match refusal {
                    None if flight.shape.opens(pdu).is_none() => Progress::Done(Answer::Differs),
                    None => Progress::Done(Answer::Good),
                    Some(Exception(5 | 6 | 8))
                        if (slot.repeatable || operation.is_read()) && may_wait =>
                    {
                        slot.busy = Some((times.saturating_add(1), since));
                        pause = pause.max(BUSY_PAUSE);
                        Progress::Waiting
                    }
                    Some(Exception(5)) if !slot.repeatable && !operation.is_read() => {
                        Progress::Done(Answer::Lost)
                    }
                    Some(exception) => Progress::Done(Answer::Refused(exception)),
                };
            }
            if let (Some(findings), true) = (&self.mailbox.findings, runner.is_scanning()) {
                let wire = self
                    .medium
                    .wire_time(self.receiver.sent.len() + pdu.len() + 3);
                let words = good_read.then(|| slot.words.clone());
                findings.lock()[unit.settings.id].note(operation, words, now - flight.began, wire);
            }
        }
        runner.wake();
        self.turns
            .spent(flight.unit, now, now - flight.began, pause, false);
        self.account(now, flight, refusal.map(|_| "exception"));
    }

    fn fail(&mut self, now: Duration, failure: Failure, runners: &mut [DeviceRunner]) {
        let Some(flight) = self.flight.take() else {
            return;
        };
        let kind = match failure {
            Failure::Silence | Failure::Late => "timeout",
            Failure::BadReply => "bad_reply",
            Failure::Gateway(_) => "exception",
        };
        self.account(now, flight, Some(kind));
        self.quiet_at = self.quiet_at.max(now + self.medium.gap);
        let (unit, runner) = (&mut self.units[flight.unit], &mut runners[flight.unit]);
        unit.failures = unit.failures.saturating_add(1);
        let mut tries = unit.failures;
        let mut slots = runner.shared().slots.borrow_mut();
        let slot = &mut slots[flight.lane as usize];
        if slot.progress == Progress::Sent {
            slot.tries += 1;
            tries = tries.max(slot.tries);
            slot.progress = match slot.repeatable {
                true => Progress::Waiting,
                false => Progress::Done(Answer::Lost),
            };
        }
        drop(slots);
        runner.wake();
        let (dead, settings) = (tries >= TRIES, unit.settings);
        self.turns
            .spent(flight.unit, now, now - flight.began, settings.pace, dead);
        if dead {
            runner.go_down(now, self.explain(settings, failure));
            // A peer that lost power leaves a connection that looks open for minutes.
            let unheard = !matches!(failure, Failure::Gateway(_)) && self.medium.is_socket();
            if unheard && self.units.iter().all(|unit| unit.failures >= TRIES) {
                self.drop_connection();
            }
        }
    }

    fn explain(
        &self,
        DeviceSettings { unit, timeout, .. }: DeviceSettings,
        failure: Failure,
    ) -> Fault {
        let line = match self.framing {
            Framing::Tcp => "that it speaks Modbus TCP, and its `unit`",
            Framing::Rtu => "its wiring, `unit`, baud rate and parity",
        };
        let cause = match failure {
            Failure::Silence => format!("gives no answer in {timeout:?}; check its power, {line}"),
            Failure::Late => format!("answers later than {timeout:?}; raise its `timeout`"),
            Failure::BadReply => {
                format!("gives replies that are corrupt or do not fit; check {line}")
            }
            Failure::Gateway(exception) => {
                format!("is not reached: {exception}; check its power and `unit`")
            }
        };
        let message = format!("unit {unit} at {} {cause}", self.medium.endpoint);
        Fault::new(code::DEVICE_DOWN, message)
    }

    fn account(&self, now: Duration, flight: Transaction, error: Option<&'static str>) {
        if let Some(observer) = &self.mailbox.observer {
            observer.transaction(
                self.units[flight.unit].settings.id,
                now - flight.began,
                error,
            );
        }
    }
}

impl Transaction {
    fn due(&self) -> Duration {
        self.give_up_at
            .map_or(self.deadline, |time| time.min(self.deadline))
    }
}
