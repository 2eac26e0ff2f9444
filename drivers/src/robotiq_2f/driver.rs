//! How a Robotiq gripper is activated, moved and stopped without dropping what it holds.
//!
//! Every order has the activation bit set, and to a gripper that has just been powered that is an
//! edge which runs the full stroke. So the link never repeats an order by itself, and each is sent
//! only on a status that shows what it will do.

use std::cell::Cell;
use std::time::Duration;

use uniflow_value::{Args, Fault, Value, code};

use super::grip::Grip;
use super::registers::{Activation, COMMAND, Fingers, Order, STATUS, Status, fault_words};
use super::{Robotiq2fConfig, Side, activated, empty};
use crate::motion::{allowance, argument, device_fault, require};
use crate::{Driver, Function, Modbus};

/// How long the gripper may take to show an order, and then to start on it.
const REACTION: Duration = Duration::from_millis(200);
const TRIES: usize = 3;

/// The driver of a Robotiq gripper.
pub struct Robotiq {
    config: Robotiq2fConfig,
    status: Cell<Status>,
    /// When the scan that gave `status` began.
    sampled_at: Cell<Duration>,
    grip: Cell<Option<Grip>>,
    /// The latest order that the gripper was seen to take.
    taken: Cell<Order>,
    /// An order whose end has not been seen, and whether it may end on a part.
    under_way: Cell<Option<(Order, bool)>>,
}

impl Robotiq {
    pub(super) fn new(config: Robotiq2fConfig) -> Self {
        Robotiq {
            config,
            status: Cell::default(),
            sampled_at: Cell::default(),
            grip: Cell::new(None),
            taken: Cell::default(),
            under_way: Cell::new(None),
        }
    }

    async fn fresh(&self, bus: &Modbus) -> Status {
        bus.scanned().await;
        self.status.get()
    }

    async fn fresh_now(&self, bus: &Modbus) -> Status {
        bus.scanned_now().await;
        self.status.get()
    }

    /// Gives an order and waits until the status belongs to it. `allowed` looks at the latest
    /// status before each try.
    async fn give(
        &self,
        bus: &Modbus,
        order: Order,
        allowed: impl Fn(Status) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for _ in 0..TRIES {
            allowed(self.status.get())?;
            let words = order.words();
            let _ = (bus.trigger_with(Function::WriteRegisters, COMMAND, &words)).await?;
            let end = bus.now() + REACTION;
            while self.sampled_at.get() < end {
                let status = self.fresh_now(bus).await;
                let cleared = order.activate || status.activation == Activation::Reset;
                let aimed = !order.go || status.target == order.target;
                if (status.activate, status.go) == (order.activate, order.go) && cleared && aimed {
                    self.taken.set(order);
                    return Ok(());
                }
            }
        }
        sound(self.status.get())?;
        Err(device_fault("the gripper does not take commands"))
    }

    async fn activate(&self, bus: &Modbus, forced: bool) -> Result<Args, Fault> {
        require(forced || self.grip.get() == Some(Grip::Empty), empty)?;
        // The gripper misses the edge unless it has been seen to reset first.
        self.give(bus, Order::default(), |_| Ok(())).await?;
        bus.started();
        let order = Order {
            activate: true,
            ..Order::default()
        };
        self.under_way.set(Some((order, false)));
        self.give(bus, order, |_| Ok(())).await?;
        while !self.status.get().activated() {
            let status = self.fresh(bus).await;
            sound(status)?;
            if !status.activate {
                return Err(device_fault("the gripper restarted while it activated"));
            }
        }
        self.under_way.set(None);
        self.grip.set(Some(Grip::Empty));
        self.publish(bus);
        Ok(Args::new())
    }

    fn order(&self, target: u8, args: &Args) -> Order {
        let [slowest, fastest] = self.config.speeds();
        let speed = argument(args, "speed").unwrap_or(self.config.speed());
        let force = argument(args, "force").unwrap_or(self.config.force());
        Order {
            activate: true,
            go: true,
            target,
            speed: ((speed - slowest) / (fastest - slowest) * 255.0).round() as u8,
            // At force 0 the gripper does not close in after a part, so a drop would go unseen.
            force: ((force * 2.55).round() as u8).max(1),
        }
    }

    async fn move_fingers(&self, bus: &Modbus, order: Order) -> Result<Args, Fault> {
        let before = self.fresh_now(bus).await;
        ready(before)?;
        let closes = order.target > before.position;
        let may_grip = closes == (self.config.grip == Side::Outside);
        self.under_way.set(Some((order, may_grip)));
        let repeated = before.go && before.target == order.target;
        let unchanged = repeated && self.taken.get() == order;
        if repeated && !unchanged {
            // At rest, the gripper ignores a new speed or force for the same target.
            self.give(bus, Order { go: false, ..order }, ready).await?;
        }
        if !unchanged {
            self.give(bus, order, ready).await?;
        }
        bus.started();
        // The new target can be echoed beside the contact flag of the move before.
        let mut current = unchanged;
        let end = bus.now() + REACTION;
        let mut status = self.status.get();
        loop {
            ready(status)?;
            if !status.go || status.target != order.target {
                return Err(device_fault("the gripper dropped its command"));
            }
            current |= status.moving() || self.sampled_at.get() >= end || self.arrived(status);
            if current && !status.moving() && !matches!(self.grip.get(), Some(Grip::Slipping(..))) {
                break;
            }
            status = self.fresh(bus).await;
        }
        self.under_way.set(None);
        let opening = self.config.opening(status.position);
        let holding = status.fingers == self.config.gripping_contact();
        if !holding && status.fingers != Fingers::AtTarget {
            let message = format!("something blocks the fingers at {opening:.1} mm");
            return Err(device_fault(message));
        }
        Ok(Args::from([
            ("holding".into(), holding.into()),
            ("opening".into(), opening.into()),
        ]))
    }

    fn arrived(&self, status: Status) -> bool {
        let gap = |count| self.config.opening(count);
        status.fingers == Fingers::AtTarget && gap(status.position) == gap(status.target)
    }

    /// Takes note that a move which may have reached a part has ended unseen.
    fn doubt(&self) {
        if self.grip.get() == Some(Grip::Empty) {
            let here = self.status.get().position;
            self.grip.set(Some(Grip::Possible(here)));
        }
    }

    fn publish(&self, bus: &Modbus) {
        let (status, grip) = (self.status.get(), self.grip.get());
        let may_hold = grip != Some(Grip::Empty);
        bus.report(super::OPENING, self.config.opening(status.position));
        match may_hold && !status.activated() {
            true => bus.report_stale(super::HOLDING),
            false => bus.report(super::HOLDING, matches!(grip, Some(Grip::Held(_)))),
        }
        bus.report(super::MOVING, status.moving());
        bus.report(super::ACTIVATED, status.activated());
        bus.report(super::MAY_HOLD, may_hold);
        bus.report(super::FAULTED, status.faulted());
    }
}

fn sound(status: Status) -> Result<(), Fault> {
    match status.faulted() {
        true => Err(device_fault(fault_words(status.fault))),
        false => Ok(()),
    }
}

fn ready(status: Status) -> Result<(), Fault> {
    sound(status)?;
    require(status.activated(), activated)
}

impl Driver for Robotiq {
    type Bus = Modbus;

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        let began = bus.now();
        let status = Status::from_words(bus.read(STATUS).await?);
        let before = self.status.replace(status);
        self.sampled_at.set(began);
        let grip = self.grip.get();
        let grip = grip.unwrap_or_else(|| Grip::first(&self.config, status));
        self.grip.set(Some(grip.next(&self.config, status, began)));
        if !status.activated() && matches!(self.under_way.get(), Some((_, true))) {
            self.doubt();
        }
        if before.faulted() || status.faulted() {
            bus.alarm(sound(status).err());
        }
        self.publish(bus);
        Ok(())
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        let target = match (name, argument(args, "opening")) {
            ("activate", _) => {
                let forced = args.get("force") == Some(&Value::Bool(true));
                return self.activate(bus, forced).await;
            }
            ("open", _) => 0,
            ("close", _) => u8::MAX,
            ("move", Some(opening)) => self.config.count(opening),
            _ => return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`"))),
        };
        let order = self.order(target, args);
        let (kind, motion) = ((order.target, order.speed), self.move_fingers(bus, order));
        bus.timed(kind, Duration::ZERO, motion).await
    }

    fn deadline(&self, name: &str, args: &Args) -> Duration {
        let speed = argument(args, "speed").unwrap_or(self.config.speed());
        match name {
            "activate" => Duration::from_secs(15),
            _ => allowance(self.config.stroke() / speed),
        }
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        // The stop reads for itself, since the next scan waits for its time and for every command.
        self.scan(bus).await?;
        let status = self.status.get();
        let under_way = self.under_way.get();
        // Fingers that press on a part are left to it: a stop would end the sensing of a drop.
        let presses = matches!(self.grip.get(), Some(Grip::Held(_))) && !status.moving();
        let may_start = match under_way {
            Some((_, true)) => !presses,
            Some((_, false)) => true,
            None => false,
        };
        if status.activated() && (status.moving() || may_start) {
            let halt = Order {
                activate: true,
                go: false,
                ..under_way.map_or(self.taken.get(), |(order, _)| order)
            };
            let still_active = |status: Status| require(status.activated(), activated);
            self.give(bus, halt, still_active).await?;
            if under_way.is_none_or(|(_, may_grip)| may_grip) {
                self.doubt();
            }
        } else if status.moving() || under_way.is_some_and(|(order, _)| !order.go) {
            // Only a reset ends an activation.
            self.give(bus, Order::default(), |_| Ok(())).await?;
        }
        self.under_way.set(None);
        self.publish(bus);
        Ok(())
    }

    fn raw(&self, signal: usize) -> Vec<u16> {
        let words = self.status.get().words();
        vec![match signal {
            super::OPENING => words[2],
            super::FAULTED => words[1],
            _ => words[0],
        }]
    }
}
