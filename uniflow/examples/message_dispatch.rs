//! Two senders share one mailbox. A clerk runs a chain of steps for each kind of message, and
//! hands the slow part to a job.

mod common;

use common::ms;
use std::collections::VecDeque;
use uniflow::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Message {
    Order { crates: u32 },
    Delivery { crates: u32 },
}

type Mailbox = Signal<VecDeque<Message>>;

struct Send {
    messages: VecDeque<Message>,
    pause: Duration,
}

impl Task for Send {
    type Flow = Mailbox;

    fn entry(&mut self, cx: &mut Cx<Mailbox>) -> Step<Self> {
        let Some(message) = self.messages.pop_front() else {
            return done();
        };
        println!("{:>9}: {message:?}", cx.this_flow().name());
        cx.flow.update(|mailbox| mailbox.push_back(message));
        sleep(self.pause, Self::entry)
    }
}

#[derive(Default)]
struct Clerk {
    mailbox: Mailbox,
    stock: u32,
    back_orders: VecDeque<u32>,
    shipped: Vec<u32>,
}

struct Serve {
    messages_left: usize,
}

impl Task for Serve {
    type Flow = Clerk;

    fn entry(&mut self, cx: &mut Cx<Clerk>) -> Step<Self> {
        if self.messages_left == 0 {
            return done();
        }
        let Some(message) = cx.flow.mailbox.with(|mailbox| mailbox.front().copied()) else {
            return wait();
        };
        cx.flow.mailbox.update(VecDeque::pop_front);
        self.messages_left -= 1;
        match message {
            Message::Order { crates } => next_with(Self::book, crates),
            Message::Delivery { crates } => next_with(Self::inspect, crates),
        }
    }
}

// An order: book, pick, ship.
impl Serve {
    fn book(&mut self, cx: &mut Cx<Clerk>, crates: u32) -> Step<Self> {
        cx.flow.back_orders.push_back(crates);
        next(Self::pick)
    }

    fn pick(&mut self, cx: &mut Cx<Clerk>) -> Step<Self> {
        let Some(&crates) = cx.flow.back_orders.front().filter(|&&n| n <= cx.flow.stock) else {
            return next(Self::entry);
        };
        cx.flow.back_orders.pop_front();
        cx.flow.stock -= crates;
        let printing = cx.job("print label", move |job| {
            job.sleep(ms(300)).map(|()| crates)
        });
        printing.then(Self::ship)
    }

    fn ship(&mut self, cx: &mut Cx<Clerk>, crates: u32) -> Step<Self> {
        println!("    clerk: shipped {crates}, {} left", cx.flow.stock);
        cx.flow.shipped.push(crates);
        next(Self::pick)
    }
}

// A delivery: inspect, shelve, then pick whatever was waiting for it.
impl Serve {
    fn inspect(&mut self, cx: &mut Cx<Clerk>, crates: u32) -> Step<Self> {
        cx.job("inspect", move |job| {
            job.sleep(ms(50) * crates).map(|()| crates)
        })
        .then(Self::shelve)
    }

    fn shelve(&mut self, cx: &mut Cx<Clerk>, crates: u32) -> Step<Self> {
        cx.flow.stock += crates;
        println!("    clerk: shelved {crates}, {} in stock", cx.flow.stock);
        next(Self::pick)
    }
}

fn main() -> common::Result {
    let mut pump = common::pump();
    let mailbox = Mailbox::default();
    let orders = [2, 5, 1, 4].map(|crates| Message::Order { crates });
    let deliveries = [4, 6, 3].map(|crates| Message::Delivery { crates });
    pump.start(
        &pump.add("shop", mailbox.clone()),
        Send {
            messages: orders.into(),
            pause: ms(400),
        },
    )?;
    pump.start(
        &pump.add("supplier", mailbox.clone()),
        Send {
            messages: deliveries.into(),
            pause: ms(900),
        },
    )?;
    let clerk = pump.add(
        "clerk",
        Clerk {
            mailbox,
            ..Clerk::default()
        },
    );
    pump.start(
        &clerk,
        Serve {
            messages_left: orders.len() + deliveries.len(),
        },
    )?;
    pump.run_until_idle();

    assert_eq!(clerk.borrow().shipped, [2, 5, 1, 4]);
    assert_eq!(clerk.borrow().stock, 1);
    println!("every order shipped, in the order it came");
    Ok(())
}
