//! What the pump costs, each figure beside a peer or a floor from the same run.
//!
//! `cargo bench -p uniflow` prints a line a figure: its name, then the median and the 99th
//! percentile in nanoseconds. Samples of the figures in one group are interleaved.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;
use uniflow::prelude::*;
use uniflow::{Config, Event, EventKind, Silent};

const YIELDS: u64 = 30_000;
const TIMEOUT: Duration = Duration::from_millis(5);

/// Takes one sample, in nanoseconds.
type Sampler = Box<dyn FnMut() -> f64>;

struct Hop;

impl Task for Hop {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        next(Self::back)
    }
}

impl Hop {
    fn back(&mut self, _: &mut Cx<()>) -> Step<Self> {
        next(Self::entry)
    }
}

/// Reports when its signal changes.
struct Watch(Signal<u64>, mpsc::Sender<Instant>);

impl Task for Watch {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        if self.0.get() > 0 {
            self.1.send(Instant::now()).unwrap();
        }
        wait()
    }
}

struct Nap;

impl Task for Nap {
    type Flow = ();

    fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
        if cx.passed(TIMEOUT) { done() } else { wait() }
    }
}

fn pump_with(waiting: usize, spin: Duration) -> Pump {
    let mut pump = Pump::with(Config {
        spin,
        ..Config::default()
    });
    pump.observe(Silent);
    for _ in 0..waiting {
        pump.start(
            &pump.add("waiting", ()),
            Watch(Signal::new(0), mpsc::channel().0),
        )
        .unwrap();
    }
    pump.round();
    pump
}

fn nanos(time: Duration) -> f64 {
    time.as_secs_f64() * 1e9
}

fn transitions(running: u64, waiting: usize, observed: bool) -> Sampler {
    let mut pump = pump_with(waiting, Duration::ZERO);
    if observed {
        let mut totals = [Duration::ZERO; 4];
        pump.observe(move |event: &Event| {
            if let (EventKind::StepEnded { elapsed, .. }, Some(place)) = (event.kind, event.place) {
                totals[place.step_id().index() % 4] += elapsed;
            }
        });
    }
    for _ in 0..running {
        pump.start(&pump.add("running", ()), Hop).unwrap();
    }
    Box::new(move || {
        // The other samplers have emptied the cache since the last time.
        pump.run_for(Duration::from_millis(2));
        // For a set time rather than to a condition, which would be timed too.
        let (began, rounds) = (Instant::now(), pump.stats().rounds);
        pump.run_for(Duration::from_millis(2));
        nanos(began.elapsed()) / ((pump.stats().rounds - rounds) * running) as f64
    })
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
}

fn tokio_yields() -> Sampler {
    let runtime = runtime();
    Box::new(move || {
        let began = Instant::now();
        let yields = || async {
            for _ in 0..YIELDS / 100 {
                tokio::task::yield_now().await;
            }
        };
        runtime.block_on(async {
            (0..100)
                .map(|_| yields())
                .collect::<tokio::task::JoinSet<_>>()
                .join_all()
                .await
        });
        nanos(began.elapsed()) / YIELDS as f64
    })
}

/// The time from `wake` until another thread reports, after it has had time to fall asleep.
fn latency(reports: mpsc::Receiver<Instant>, mut wake: impl FnMut() + 'static) -> Sampler {
    Box::new(move || {
        thread::sleep(Duration::from_micros(500));
        let began = Instant::now();
        wake();
        nanos(reports.recv().unwrap() - began)
    })
}

fn wake_to_step(spin: Duration) -> Sampler {
    let (report, reports) = mpsc::channel();
    let (input, inputs) = mpsc::channel();
    let (pump, ()) = Pump::spawn(move || {
        let (mut pump, signal) = (pump_with(10_000, spin), Signal::new(0));
        pump.start(&pump.add("watch", ()), Watch(signal.clone(), report))
            .unwrap();
        pump.before_round(move |_| {
            inputs
                .try_iter()
                .for_each(|()| signal.update(|count| *count += 1))
        });
        (pump, ())
    });
    latency(reports, move || {
        input.send(()).unwrap();
        pump.wake();
    })
}

fn bare_wake() -> Sampler {
    let (report, reports) = mpsc::channel();
    let (input, inputs) = mpsc::channel();
    thread::spawn(move || inputs.iter().try_for_each(|()| report.send(Instant::now())));
    latency(reports, move || input.send(()).unwrap())
}

fn lateness(mut nap: impl FnMut() + 'static) -> Sampler {
    Box::new(move || {
        let began = Instant::now();
        nap();
        nanos(began.elapsed()) - nanos(TIMEOUT)
    })
}

fn pump_lateness() -> Sampler {
    let mut pump = pump_with(0, Duration::ZERO);
    let flow = pump.add("nap", ());
    lateness(move || {
        pump.start(&flow, Nap).unwrap();
        pump.run_until_idle();
    })
}

fn tokio_lateness() -> Sampler {
    let runtime = runtime();
    lateness(move || runtime.block_on(async { tokio::time::sleep(TIMEOUT).await }))
}

fn report<const N: usize>(samples: usize, mut figures: [(&str, Sampler); N]) {
    let rows: Vec<_> = (0..samples)
        .map(|_| figures.each_mut().map(|(_, sample)| sample()))
        .collect();
    for (column, (name, _)) in figures.iter().enumerate() {
        let mut values: Vec<f64> = rows.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        println!(
            "{name:<28} {:>12.1} {:>12.1}",
            values[samples / 2],
            values[samples * 99 / 100]
        );
    }
}

fn main() {
    report(
        500,
        [
            ("transition_1_flow", transitions(1, 0, false)),
            ("transition_100_flows", transitions(100, 0, false)),
            ("transition_10000_flows", transitions(10_000, 0, false)),
            ("transition_10000_waiting", transitions(1, 10_000, false)),
            ("transition_observed", transitions(1, 0, true)),
            ("tokio_yield_100_tasks", tokio_yields()),
        ],
    );
    report(
        1000,
        [
            ("wake_to_step_10000_waiting", wake_to_step(Duration::ZERO)),
            ("bare_thread_wake", bare_wake()),
        ],
    );
    report(
        1000,
        [("wake_to_step_spinning", wake_to_step(Duration::MAX))],
    );
    report(
        200,
        [
            ("timeout_lateness", pump_lateness()),
            ("tokio_sleep_lateness", tokio_lateness()),
        ],
    );
}
