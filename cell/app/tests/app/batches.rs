use std::thread;

use uniflow_app::{App, Settings, Summary};
use uniflow_control::{EventKind, Options, PackMl, State};
use uniflow_file::Source;

/// A cell whose setup and cycle have these steps. It keeps no traces, so an alarm writes nothing.
fn open(setup: &str, cycle: &str) -> App {
    let file = format!(
        "
setup: line.setup
cycle: line.cycle
monitor: {{ recorder: {{ keep: 0 }} }}
sequences:
  line:
    tasks:
      setup: {{ steps: {setup} }}
      cycle: {{ steps: {cycle} }}
      inner: {{ steps: [{{ name: nap, delay: 2ms }}] }}"
    );
    let plan = uniflow_app::registry().check(&Source::new("line.yaml", file));
    let settings = Settings {
        options: Options::without_store(),
        ..Settings::default()
    };
    App::open(plan.unwrap(), settings).unwrap()
}

fn run(app: &App, cycles: u64) -> Summary {
    app.batch(Some(cycles)).unwrap().run()
}

const READY: &str = "[{ log: ready }]";

#[test]
fn exactly_the_cycles_asked_for_are_run_however_short_they_are() {
    let app = open(READY, "[{ count: good }]");
    for cycles in [1, 2, 500] {
        let summary = run(&app, cycles);
        assert_eq!(
            (summary.failure, summary.cycles, summary.good),
            (None, cycles, cycles)
        );
    }
    let cell = app.handle().snapshot().wait().unwrap();
    assert_eq!((cell.state, cell.counts.good), (State::Completed, 503));
}

#[test]
fn a_hold_as_the_last_cycle_ends_starts_no_other() {
    let app = open(READY, "[{ count: good }, { command: hold }]");
    let held = |kind: &EventKind| {
        matches!(
            kind,
            EventKind::State {
                state: State::Held,
                ..
            }
        )
    };
    let (holds, cell) = (app.handle().subscribe(8, held), app.handle().clone());
    thread::spawn(move || {
        holds
            .receiver
            .iter()
            .for_each(|_| drop(cell.command(PackMl::Unhold)))
    });
    let summary = run(&app, 2);
    assert_eq!((summary.failure, summary.good), (None, 2));
}

#[test]
fn the_slowest_steps_leave_out_the_setup_and_steps_that_only_run_others() {
    let cycle = "[{ name: outer, run: inner }, { name: both, all: [{ name: a, delay: 1ms }, { name: b, delay: 1ms }] }]";
    let summary = run(&open("[{ delay: 20ms }]", cycle), 2);
    let mut steps: Vec<_> = summary
        .slowest
        .iter()
        .map(|step| (&*step.name, step.times.count))
        .collect();
    steps.sort();
    assert_eq!(
        steps,
        [
            ("line.cycle/a.a", 2),
            ("line.cycle/b.b", 2),
            ("line.inner.nap", 2)
        ]
    );
    assert!(
        summary
            .slowest
            .is_sorted_by(|a, b| a.times.mean() >= b.times.mean())
    );
}

#[test]
fn a_batch_that_ends_early_fails_with_the_cause() {
    let jam = "[{ name: feed, fail: It jammed, code: jam }]";
    let good = "[{ count: good }]";
    for (setup, cycle, code, message, cycles) in [
        (jam, good, "jam", "line.setup.feed: It jammed", 0),
        (READY, jam, "jam", "line.cycle.feed: It jammed", 0),
        (
            READY,
            "[{ command: stop }, { delay: 1h }]",
            "stopped",
            "the cell was stopped",
            0,
        ),
        (
            READY,
            "[{ command: complete }]",
            "stopped",
            "the cell completed after 1 of 3 cycles",
            1,
        ),
    ] {
        let summary = run(&open(setup, cycle), 3);
        let failure = summary.failure.unwrap();
        assert_eq!(
            (&*failure.code, &*failure.message, summary.cycles),
            (code, message, cycles)
        );
    }
}

#[test]
fn a_shutdown_ends_a_batch_and_a_second_batch_is_refused() {
    let app = open(READY, "[{ count: good }, { delay: 1h }]");
    let parts = app
        .handle()
        .subscribe(1, |kind| matches!(kind, EventKind::Part { .. }));
    let batch = app.batch(None).unwrap();
    let running = thread::spawn(move || batch.run());
    parts.receiver.recv().unwrap();
    assert_eq!(run(&app, 1).failure.unwrap().code, "busy");
    app.shutdown();
    let summary = running.join().unwrap();
    assert_eq!(
        (&*summary.failure.unwrap().code, summary.good),
        ("shut_down", 1)
    );
}
