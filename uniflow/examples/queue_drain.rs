//! A consumer ends when its queue is empty, and the producer's next burst starts it again.

mod common;

use common::ms;
use std::collections::VecDeque;
use uniflow::prelude::*;

/// Each burst's size, and the pause after it. The third comes while the consumer is still busy.
const BURSTS: [(usize, Duration); 4] = [(3, ms(900)), (5, ms(250)), (2, ms(1200)), (4, ms(0))];

#[derive(Default)]
struct Consumer {
    queue: VecDeque<usize>,
    handled: Vec<usize>,
}

struct Drain;

impl Task for Drain {
    type Flow = Consumer;

    fn entry(&mut self, cx: &mut Cx<Consumer>) -> Step<Self> {
        let Some(item) = cx.flow.queue.pop_front() else {
            println!(
                "{:5.2} consumer: the queue is empty",
                cx.now().as_secs_f64()
            );
            return done();
        };
        println!("{:5.2} consumer: item {item}", cx.now().as_secs_f64());
        cx.flow.handled.push(item);
        sleep(ms(100), Self::entry)
    }
}

#[derive(Default)]
struct Produce {
    bursts: usize,
    items: usize,
}

impl Task for Produce {
    type Flow = Flow<Consumer>;

    fn entry(&mut self, cx: &mut Cx<Flow<Consumer>>) -> Step<Self> {
        let Some(&(size, pause)) = BURSTS.get(self.bursts) else {
            return done();
        };
        cx.flow
            .borrow_mut()
            .queue
            .extend(self.items..self.items + size);
        self.bursts += 1;
        self.items += size;
        // A consumer that is busy refuses, and will find the new items by itself.
        let consumer = if cx.start(cx.flow, Drain).is_ok() {
            "started"
        } else {
            "still busy"
        };
        println!(
            "{:5.2} producer: {size} items, consumer {consumer}",
            cx.now().as_secs_f64()
        );
        sleep(pause, Self::entry)
    }
}

fn main() -> common::Result {
    let mut pump = common::pump();
    let consumer = pump.add("consumer", Consumer::default());
    let producer = pump.add("producer", consumer.clone());
    pump.start(&producer, Produce::default())?;
    pump.run_until_idle();

    assert_eq!(consumer.borrow().handled, Vec::from_iter(0..14));
    println!(
        "all 14 items in order, in {} runs",
        pump.flow_stats(consumer.id()).done
    );
    Ok(())
}
