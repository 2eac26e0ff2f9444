//! Runs one transaction at a time on a bus, and decides what each outcome means for its device.

mod dead_units;

use std::sync::Arc;
use std::time::Duration;

use super::codec::{Encoder, decode};
use super::failure::{Failure, Misfit};
use super::frame::{EXCEPTION, RTU_LIMIT, Shape};
use super::gateway::Gateway;
use super::ledger::Ledger;
use super::receiver::{Heard, Ids, Receiver};
use super::{Answer, Exception, Framing, Function, Operation};
use crate::driver::context::Lane;
use crate::driver::slot::Progress;
use crate::link::{DeviceRunner, DeviceSettings, Mailbox, Master, Medium, TRIES, Turns, allow_for};

/// A USB adapter holds bytes back for up to 16 ms, so a shorter silence ends nothing.
const LATENCY: Duration = Duration::from_millis(20);

/// The pause before asking a busy device again.
const BUSY_PAUSE: Duration = Duration::from_millis(20);

/// A gateway that takes this long to say that a unit is silent has waited for it, and held its line.
const GATEWAY_WAIT: Duration = Duration::from_millis(400);

/// The most reads of one unit whose frames are kept.
const KNOWN_LIMIT: usize = 64;

pub(crate) struct ModbusMaster {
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
    gateway: Gateway,
    /// How many replies this connection has brought, and after how many the device closed the last.
    replies: u32,
    closes_after: Option<u32>,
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
    /// While a gateway waited for it, the other units went stale.
    starves_others: bool,
}

#[derive(Clone, Copy)]
struct Transaction {
    unit: usize,
    lane: Lane,
    operation: Operation,
    shape: Shape,
    /// It only shows that the unit is in step, whether the adapter echoes and whether the socket stays open.
    check: bool,
    began: Duration,
    deadline: Duration,
    /// When to end it early, having heard all that is likely to come.
    give_up_at: Option<Duration>,
}

impl ModbusMaster {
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
            starves_others: false,
        };
        Some(ModbusMaster {
            framing: medium.framing?,
            encoder: Encoder::new(medium.framing?),
            medium: medium.clone(),
            mailbox: mailbox.clone(),
            receiver: Receiver::default(),
            turns: Turns::new(devices.len(), medium.gap),
            units: devices.iter().map(unit).collect(),
            flight: None,
            quiet_at: Duration::ZERO,
            noisy_since: Duration::ZERO,
            transaction_id: 0,
            reconnect: false,
            gateway: Gateway::new(medium.gateway_timeout),
            replies: 0,
            closes_after: None,
        })
    }
}

impl Master for ModbusMaster {
    fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    fn take_reconnect(&mut self) -> bool {
        std::mem::take(&mut self.reconnect)
    }

    fn connected(&mut self) {
        self.replies = 0;
    }

    fn hung_up(&mut self, now: Duration, runners: &mut [DeviceRunner]) -> bool {
        let has_answered = self.replies > 0;
        self.closes_after = Some(self.replies)
            .filter(|_| has_answered)
            .or(self.closes_after);
        if let Some(flight) = self.flight.filter(|_| has_answered) {
            let slot = &mut runners[flight.unit].shared().slots.borrow_mut()[flight.lane as usize];
            if flight.operation.is_read() || slot.repeatable {
                self.flight = None;
                if slot.progress == Progress::Sent {
                    slot.progress = Progress::Waiting;
                }
            }
        }
        self.fail(now, Failure::Closed, runners);
        // The write that was in flight may have been overtaken, and must then not go again.
        runners.iter_mut().for_each(DeviceRunner::wake);
        self.receiver.clear();
        self.reconnect = false;
        has_answered
    }

    fn disconnected(&mut self, now: Duration) {
        self.gateway.clear();
        if let Some(flight) = self.flight.take() {
            self.account(now, flight, Some("disconnected"));
        }
        // The ledgers stay: a gateway may deliver a late reply on the next connection.
        self.receiver = Receiver::default();
        self.reconnect = false;
    }

    fn send(&mut self, now: Duration, runners: &mut [DeviceRunner], out: &mut Vec<u8>) -> Duration {
        if let Some(flight) = &self.flight {
            return flight.due().min(self.gateway.due());
        }
        let barred = self.barred(runners);
        let is_barred = |unit: usize, is_urgent| {
            barred
                .get(unit)
                .is_some_and(|it| it[usize::from(is_urgent)])
        };
        let (index, lane) = match self.turns.next(now, self.quiet_at, runners, is_barred) {
            Ok(turn) => turn,
            Err(when) => return when.min(self.gateway.due()),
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
        // A write that cannot be repeated must not meet the device's closing on its way.
        let is_trigger = !slot.operation.is_read() && !slot.repeatable;
        if is_trigger && self.closes_after == Some(self.replies) {
            self.drop_connection();
            return now;
        }

        let unit = &mut self.units[index];
        let mut operation = slot.operation;
        let mut shape = Shape::of(operation, &slot.words);
        let blind = self.receiver.echoes.is_none() && !operation.is_read();
        // Until a second reply has come, the device may be one that closes after each.
        let may_close = self.medium.is_socket() && self.replies == 1 && self.closes_after.is_none();
        let check = (self.framing == Framing::Rtu && (blind || unit.ledger.owes(shape)))
            || (may_close && is_trigger);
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
            self.transaction_id = self.transaction_id.checked_add(1).unwrap_or(1);
            frame[..2].copy_from_slice(&self.transaction_id.to_be_bytes());
        }
        out.extend_from_slice(frame);
        let on_wire = self.medium.wire_time(frame.len() + shape.length() + 3);
        allow_for(on_wire + self.medium.gap, runners);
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
        flight.due().min(self.gateway.due())
    }

    fn received(&mut self, now: Duration, bytes: &[u8], runners: &mut [DeviceRunner]) {
        let bytes = self.without_late_frames(bytes);
        if now > self.quiet_at {
            self.noisy_since = now;
        }
        // A line that never falls silent is talked over, so that its devices are seen to be down.
        if now < self.noisy_since + self.medium.wire_time(2 * RTU_LIMIT) + LATENCY {
            self.quiet_at = now + self.medium.gap;
        }
        let heard = match (self.framing, &mut self.flight) {
            (Framing::Tcp, flight) => self.receiver.tcp(bytes, flight.map(|f| f.shape)),
            (Framing::Rtu, None) => Heard::Nothing,
            (Framing::Rtu, Some(_)) if bytes.is_empty() => Heard::Nothing,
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
        self.note_heard(now, !matches!(heard, Heard::Nothing), runners);
        match heard {
            Heard::Nothing => {}
            Heard::Reply(pdu) => self.answered(now, pdu, runners),
            Heard::Misfit(misfit) => self.fail(now, Failure::BadReply(misfit), runners),
            Heard::Broken => {
                self.fail(now, Failure::BadReply(Misfit::Corrupt), runners);
                self.drop_connection();
            }
        }
    }

    fn expire(&mut self, now: Duration, runners: &mut [DeviceRunner]) {
        self.expire_request(now, runners);
        for request in self.gateway.expire(now) {
            self.passed_over(now, request, false, runners);
        }
    }
}

impl ModbusMaster {
    fn expire_request(&mut self, now: Duration, runners: &mut [DeviceRunner]) {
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
            (true, _) => {
                let misfit = match self.framing {
                    Framing::Tcp => Misfit::Corrupt,
                    Framing::Rtu => self.receiver.rtu_misfit(flight.shape),
                };
                self.fail(now, Failure::BadReply(misfit), runners);
            }
            (false, true) => {
                let wrong_id = self.receiver.wrong_id().map(Misfit::TransactionId);
                self.fail(
                    now,
                    wrong_id.map_or(Failure::Late, Failure::BadReply),
                    runners,
                );
            }
            (false, false) => self.fail(now, Failure::Silence, runners),
        }
        if (partial && self.framing == Framing::Tcp) || self.receiver.ids == Some(Ids::Zero) {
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
        self.replies = self.replies.saturating_add(1);
        let pdu = &self.receiver.bytes[pdu];
        let refusal = (pdu[0] & EXCEPTION != 0).then(|| Exception(pdu[1]));
        if let Some(exception @ Exception(10 | 11)) = refusal {
            return self.fail(now, Failure::Gateway(exception), runners);
        }
        let Some(flight) = self.flight.take() else {
            return;
        };
        if !matches!(refusal, Some(Exception(5 | 6 | 8))) {
            // The frames' time on the wire was allowed for when the request was sent.
            let off_wire = flight.deadline - self.units[flight.unit].settings.timeout;
            allow_for(now.saturating_sub(off_wire), runners);
        }
        let (unit, runner) = (&mut self.units[flight.unit], &mut runners[flight.unit]);
        if refusal.is_none() {
            runner.shared().heard(now);
        }
        let operation = flight.operation;
        let mut pause = unit.settings.pace.saturating_sub(now - flight.began);
        if !flight.check {
            (unit.failures, unit.starves_others) = (0, false);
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
        self.account(now, flight, Some(failure.kind()));
        self.quiet_at = self.quiet_at.max(now + self.medium.gap);
        let is_excused = matches!(failure, Failure::Silence | Failure::Late)
            && self.may_be_held_up(flight, runners);
        let (unit, runner) = (&mut self.units[flight.unit], &mut runners[flight.unit]);
        let took = now - flight.began;
        let counted = match failure {
            Failure::Gateway(_) if took >= GATEWAY_WAIT => TRIES,
            _ => u8::from(!is_excused),
        };
        unit.failures = unit.failures.saturating_add(counted);
        let mut slots = runner.shared().slots.borrow_mut();
        let tries = slots[flight.lane as usize]
            .unanswered(counted)
            .max(unit.failures);
        drop(slots);
        runner.wake();
        let dead = tries >= TRIES;
        self.turns
            .spent(flight.unit, now, took, unit.settings.pace, dead);
        if dead {
            if matches!(failure, Failure::Gateway(_)) {
                self.note_starving(flight.unit, runners);
            }
            self.give_up(now, flight.unit, failure, runners);
        }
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
