//! One bus as a state machine with no clock or socket. Its runner opens and closes the link when
//! told to, feeds it bytes and the time, and sends what it leaves in `outgoing`.

use std::sync::Arc;
use std::time::Duration;

use uniflow_value::{Fault, code};

use super::backoff::Backoff;
use super::config::Medium;
use super::host::{Host, NEVER};
use super::mailbox::{Inbox, Mailbox, Order};
use crate::modbus::Master;
use crate::{DeviceId, Wiring};

/// The most bytes that may wait for a port that takes none.
const OUTGOING_LIMIT: usize = 1 << 20;

/// The pause before replacing a connection that is out of step, while its devices stay up.
const REPLACE_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// The runner must hold nothing open. The link opens again at this time.
    Closed(Duration),
    /// The runner must close what it holds, open the endpoint, and say how that went.
    Opening,
    Open,
}

pub(crate) struct Link {
    pub(crate) medium: Medium,
    pub(crate) state: State,
    pub(crate) outgoing: Vec<u8>,
    bus: usize,
    hosts: Vec<Host>,
    master: Option<Master>,
    mailbox: Arc<Mailbox>,
    orders: Vec<(DeviceId, Order)>,
    backoff: Backoff,
    due: Duration,
    awaits_gap: bool,
}

impl Link {
    pub(crate) fn new(wiring: &Wiring, bus: usize, mailbox: &Arc<Mailbox>) -> Self {
        let medium = wiring.buses[bus].config.medium();
        let seats = wiring.seats(bus);
        let host = |seat: &super::Seat| Host::new(&wiring.devices[seat.id], *seat, mailbox.clone());
        Link {
            master: Master::new(&medium, &seats, mailbox),
            hosts: seats.iter().map(host).collect(),
            medium,
            state: State::Closed(Duration::ZERO),
            outgoing: Vec::new(),
            bus,
            mailbox: mailbox.clone(),
            orders: Vec::new(),
            backoff: Backoff::default(),
            due: Duration::ZERO,
            awaits_gap: false,
        }
    }

    pub(crate) fn inbox(&self) -> &Inbox {
        &self.mailbox.inboxes[self.bus]
    }

    /// When [`step`](Self::step) must be called next, if nothing else happens.
    pub(crate) fn due(&self) -> Duration {
        self.due
    }

    /// Whether a request waits for its turn, as through a frame gap, which deserves a precise timer.
    pub(crate) fn awaits_gap(&self) -> bool {
        self.awaits_gap
    }

    /// Whether the pump has been told, since the last call, of what steps tend to wait for.
    pub(crate) fn take_cue(&mut self) -> bool {
        let cues = self
            .hosts
            .iter_mut()
            .map(|host| std::mem::take(&mut host.cued));
        cues.fold(false, |any, cued| any | cued)
    }

    /// How long opening a socket may take.
    pub(crate) fn patience(&self) -> Duration {
        let timeouts = self.hosts.iter().map(|host| host.seat.timeout * 3);
        timeouts.fold(Duration::from_millis(500), Duration::max)
    }

    pub(crate) fn opened(&mut self) {
        self.state = State::Open;
        self.hosts.iter_mut().for_each(Host::link_opened);
    }

    /// The link could not be opened, or broke.
    pub(crate) fn failed(&mut self, now: Duration, cause: String) {
        if let Some(master) = &mut self.master {
            master.disconnected(now);
        }
        let fault = Fault::new(code::DEVICE_DOWN, cause);
        for host in &mut self.hosts {
            host.link_closed(now, fault.clone());
        }
        self.reopen_later(now);
    }

    fn reopen_later(&mut self, now: Duration) {
        let pause = match self.hosts.iter().any(Host::is_up) {
            true => REPLACE_PAUSE,
            false => self.backoff.next(self.hosts.iter().any(Host::is_stopping)),
        };
        self.state = State::Closed(now + pause);
        self.outgoing.clear();
    }

    /// Fails what is still running, for good.
    pub(crate) fn close(&mut self, now: Duration) {
        self.step(now);
        self.hosts.iter_mut().for_each(Host::close);
    }

    /// The link broke while it was open.
    pub(crate) fn broke(&mut self, now: Duration) {
        let endpoint = &self.medium.endpoint;
        let cause = match self.medium.is_socket() {
            true => format!("the connection to {endpoint} was lost; check the cable and the power"),
            false => format!("{endpoint} has gone; plug the adapter in again"),
        };
        self.failed(now, cause);
    }

    pub(crate) fn received(&mut self, now: Duration, bytes: &[u8]) {
        match &mut self.master {
            Some(master) => master.received(now, bytes, &mut self.hosts),
            None => self.hosts[0].received(now, bytes),
        }
    }

    pub(crate) fn step(&mut self, now: Duration) {
        // Orders are taken last thing before sending, so what they overtake is never sent.
        if self.inbox().has_orders() {
            self.mailbox.inboxes[self.bus].take(&mut self.orders);
            for (device, order) in self.orders.drain(..) {
                if let Some(host) = self.hosts.iter_mut().find(|host| host.seat.id == device) {
                    let is_stop = order.is_stop();
                    host.order(now, order);
                    if is_stop && host.is_stopping() && matches!(self.state, State::Closed(_)) {
                        self.state = State::Closed(now);
                    }
                }
            }
        }
        if let Some(master) = &mut self.master {
            master.expire(now, &mut self.hosts);
            if master.take_reconnect() {
                self.reopen_later(now);
            }
        }
        if matches!(self.state, State::Closed(until) if now >= until) {
            self.state = State::Opening;
        }
        for host in self.hosts.iter_mut().filter(|host| host.due() <= now) {
            host.step(now);
            if host.is_up() {
                self.backoff.reset();
            }
        }
        let own = match (self.state, &mut self.master) {
            (State::Open, Some(master)) => master.send(now, &mut self.hosts, &mut self.outgoing),
            (state, _) => {
                let mut bytes = self.hosts[0].shared().outgoing.borrow_mut();
                if state == State::Open {
                    self.outgoing.extend_from_slice(&bytes);
                }
                bytes.clear();
                match state {
                    State::Closed(until) => until,
                    State::Opening | State::Open => NEVER,
                }
            }
        };
        self.awaits_gap = own != NEVER && self.master.as_ref().is_some_and(Master::is_idle);
        if self.outgoing.len() > OUTGOING_LIMIT {
            self.broke(now);
        }
        self.due = self.hosts.iter().map(Host::due).fold(own, Duration::min);
    }
}
