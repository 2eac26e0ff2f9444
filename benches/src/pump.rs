//! The pump by itself: transitions, wakes and timeouts.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use uniflow::prelude::*;
use uniflow::{Config, Event, Silent};
use uniflow_control::Options;
use uniflow_monitor::Monitor;

use crate::cells::{self, HOPS, Hop};
use crate::report::Target::{self, AtMost};
use crate::report::Unit::{Nanoseconds, Other};
use crate::report::{Figure, Report, Sampler, burst, in_turns, nanos, timed};

/// The peers that are built elsewhere.
#[derive(clap::Args)]
pub struct Peers {
    /// A program that answers each line with BehaviorTree.CPP's nanoseconds per node
    #[arg(long, value_name = "PROGRAM")]
    behaviortree: Option<PathBuf>,
    /// The same, for its script nodes under a TreeObserver
    #[arg(long, value_name = "PROGRAM")]
    behaviortree_scripts: Option<PathBuf>,
    /// A program that answers each line with C++ uniflow's nanoseconds per transition
    #[arg(long, value_name = "PROGRAM")]
    cpp_uniflow: Option<PathBuf>,
}

/// Calls a closure whenever what it reads changes.
struct Watch<F>(F);

impl<F: FnMut() + 'static> Task for Watch<F> {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        self.0();
        wait()
    }
}

fn watch(pump: &Pump, body: impl FnMut() + 'static) {
    pump.start(&pump.add("watch", ()), Watch(body)).unwrap();
}

fn pump_with(running: u64, waiting: usize, spin: Duration) -> Pump {
    let mut pump = Pump::with(Config {
        spin,
        ..Config::default()
    });
    pump.observe(Silent);
    for _ in 0..running {
        pump.start(&pump.add("hop", ()), Hop(u64::MAX)).unwrap();
    }
    for signal in (0..waiting).map(Signal::new) {
        watch(&pump, move || _ = signal.get());
    }
    pump.round();
    pump
}

fn hops(mut pump: Pump, running: u64) -> Sampler<'static> {
    burst(5, move || {
        // For a set time rather than to a condition, which would be timed too.
        let rounds = pump.stats().rounds;
        let time = timed(|| pump.run_for(Duration::from_millis(2)));
        time / ((pump.stats().rounds - rounds) * running) as f64
    })
}

fn with_metrics(mut pump: Pump) -> Pump {
    let mut options = Options::default();
    Monitor::new(&cells::plan(&cells::many_sequences(1))).attach(&mut options);
    for mut observer in options.observers {
        pump.observe(move |event: &Event| observer.event(event));
    }
    pump
}

pub fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
}

fn tokio_yields() -> Sampler<'static> {
    let runtime = runtime();
    let yields = || async {
        for _ in 0..300 {
            tokio::task::yield_now().await;
        }
    };
    let all = move || tokio::task::JoinSet::from_iter((0..100).map(|_| yields())).join_all();
    burst(5, move || {
        timed(|| runtime.block_on(async { all().await })) / 30_000.0
    })
}

/// A peer that is built elsewhere, and answers each line with a sample. It ends with its input.
#[expect(clippy::zombie_processes, reason = "this process ends soon after")]
fn outside(program: Option<&Path>) -> Sampler<'static> {
    let Some(program) = program else {
        return Box::new(Vec::new);
    };
    let mut command = Command::new(program);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("{}: {error}", program.display()));
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    burst(5, move || {
        writeln!(child.stdin.as_ref().unwrap()).unwrap();
        lines.next().unwrap().unwrap().parse().unwrap()
    })
}

pub fn transitions(report: &mut Report, peers: &Peers) {
    let silent = |running, waiting| pump_with(running, waiting, Duration::ZERO);
    let cell = cells::open(&format!(
        "devices: {{ rust: {{ driver: hopper }} }}\nsequences: {{ yaml: {{ tasks: {{ hop: \
         {{ vars: {{ n: 0 }}, steps: [{{ while: n < {}, steps: [{{ set: {{ n: n + 1 }} }}] }}] }} }} }} }}",
        HOPS / 2
    ));
    let in_cell = |flow| {
        let cell = &cell;
        burst(2, move || cells::run(cell, flow, "hop") / HOPS as f64)
    };
    let clock_reads = || (0..10_000).for_each(|_| _ = std::hint::black_box(Instant::now()));
    let samplers = [
        hops(silent(1, 0), 1),
        hops(silent(10_000, 0), 10_000),
        hops(silent(1, 10_000), 1),
        hops(with_metrics(silent(1, 0)), 1),
        in_cell("rust"),
        in_cell("yaml"),
        tokio_yields(),
        burst(5, || timed(clock_reads) / 1e4),
        outside(peers.behaviortree.as_deref()),
        outside(peers.behaviortree_scripts.as_deref()),
        outside(peers.cpp_uniflow.as_deref()),
    ];
    let [
        one,
        busy,
        waiting,
        metered,
        rust,
        yaml,
        yields,
        clock,
        of_tree,
        of_scripts,
        of_original,
    ] = in_turns(50, Nanoseconds, samplers);

    let work = "A transition, silent observer";
    let yaml_step = "A YAML step, with metrics and the recorder";
    for (work, ours, peer, share) in [
        (
            yaml_step,
            &yaml,
            ("BehaviorTree.CPP's scripts", &of_scripts),
            2.0,
        ),
        (work, &one, ("BehaviorTree.CPP", &of_tree), 3.0),
        (work, &one, ("C++ uniflow", &of_original), 6.0),
    ] {
        match peer.1.is_empty() {
            true => report.skip(work, peer.0),
            false => report.ratio(work, ours, peer, AtMost(1.0 / share)),
        }
    }
    report.ratio(work, &one, ("a tokio yield", &yields), Target::None);
    report.ratio(work, &one, ("reading the clock", &clock), Target::None);
    let mut pump = silent(100, 0);
    let mut rounds = || (0..100).for_each(|_| pump.round());
    rounds();
    let allocations = allocation_counter::measure(rounds).count_total;
    let allocations = Figure::new(vec![allocations as f64], Other(""));
    report.alone(
        "Allocations in 10,000 transitions",
        &allocations,
        AtMost(0.0),
    );
    let one = ("one silent flow", &one);
    report.ratio("… with 10,000 flows busy", &busy, one, AtMost(1.5));
    report.ratio("… with 10,000 flows waiting", &waiting, one, AtMost(1.5));
    report.ratio("… with metrics on", &metered, one, AtMost(2.0));
    report.ratio(
        "… in a cell, with events and recorder",
        &rust,
        one,
        Target::None,
    );
    report.ratio("… in a cell, a YAML step", &yaml, one, Target::None);
}

/// The time from `wake` until another thread reports, after it has had time to fall asleep.
fn latency(reports: mpsc::Receiver<Instant>, mut wake: impl FnMut() + 'static) -> Sampler<'static> {
    burst(50, move || {
        thread::sleep(Duration::from_micros(500));
        let began = Instant::now();
        wake();
        nanos(reports.recv().unwrap() - began)
    })
}

fn wake_to_step(spin: Duration) -> Sampler<'static> {
    let ((report, reports), (input, inputs)) = (mpsc::channel(), mpsc::channel());
    let (pump, ()) = Pump::spawn(move || {
        let (mut pump, signal) = (pump_with(0, 10_000, spin), Signal::new(0));
        let count = signal.clone();
        watch(&pump, move || {
            if count.get() > 0 {
                report.send(Instant::now()).unwrap();
            }
        });
        pump.before_round(move |_| inputs.try_iter().for_each(|()| signal.update(|n| *n += 1)));
        (pump, ())
    });
    latency(reports, move || {
        input.send(()).unwrap();
        pump.wake();
    })
}

fn bare_wake() -> Sampler<'static> {
    let ((report, reports), (input, inputs)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || inputs.iter().try_for_each(|()| report.send(Instant::now())));
    latency(reports, move || input.send(()).unwrap())
}

/// Two flows that each wait for the other's signal: the time and the rounds to one reaction.
fn reactions() -> [Figure; 2] {
    let mut pump = pump_with(0, 10_000, Duration::ZERO);
    let hits = Rc::new(Cell::new(0.0));
    let signals = [Signal::new(0), Signal::new(0)];
    for side in 0..2 {
        let (own, other) = (signals[side].clone(), signals[1 - side].clone());
        let hits = hits.clone();
        watch(&pump, move || {
            if other.set(own.get() + side) {
                hits.set(hits.get() + 1.0);
            }
        });
    }
    let samples = (0..200).map(|_| {
        let rounds = pump.stats().rounds;
        let time = timed(|| pump.run_for(Duration::from_millis(1)));
        let hits = hits.take();
        (time / hits, (pump.stats().rounds - rounds) as f64 / hits)
    });
    let (times, rounds) = samples.unzip();
    [
        Figure::new(times, Nanoseconds),
        Figure::new(rounds, Other("")),
    ]
}

pub fn wakes(report: &mut Report) {
    let spin = Duration::from_millis(5);
    let samplers = [
        wake_to_step(Duration::ZERO),
        wake_to_step(spin),
        bare_wake(),
    ];
    let [sleeping, spinning, bare] = in_turns(30, Nanoseconds, samplers);
    let bare = ("a bare thread wake", &bare);
    let work = "Outside event to step, 10,000 flows waiting";
    report.ratio(work, &sleeping, bare, AtMost(1.3));
    report.ratio("… with spinning", &spinning, bare, Target::None);
    let [time, rounds] = reactions();
    report.alone(
        "One flow reacts to another, in rounds",
        &rounds,
        AtMost(1.0),
    );
    report.alone("… in time", &time, Target::None);
}

const TIMEOUT: Duration = Duration::from_millis(5);

/// Notes how late its timeout comes.
struct Nap(Rc<Cell<f64>>, Instant);

impl Task for Nap {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        wait().timeout(TIMEOUT, Self::woken)
    }
}

impl Nap {
    fn woken(&mut self, _: &mut Cx<()>) -> Step<Self> {
        self.0.set(nanos(self.1.elapsed()) - nanos(TIMEOUT));
        done()
    }
}

pub fn timeouts(report: &mut Report) {
    let (mut pump, runtime) = (pump_with(0, 0, Duration::ZERO), runtime());
    let (flow, late) = (pump.add("nap", ()), Rc::new(Cell::new(0.0)));
    let of_pump = burst(20, || {
        pump.start(&flow, Nap(late.clone(), Instant::now()))
            .unwrap();
        pump.run_until_idle();
        late.get()
    });
    let nap = || runtime.block_on(async { tokio::time::sleep(TIMEOUT).await });
    let of_tokio = burst(20, || timed(nap) - nanos(TIMEOUT));
    let of_thread = burst(20, || timed(|| thread::sleep(TIMEOUT)) - nanos(TIMEOUT));
    let [ours, tokio, bare] = in_turns(15, Nanoseconds, [of_pump, of_tokio, of_thread]);
    let work = "Lateness of a 5 ms timeout";
    report.ratio(work, &ours, ("tokio's sleep", &tokio), AtMost(0.1));
    report.ratio(work, &ours, ("a bare thread's sleep", &bare), Target::None);
}
