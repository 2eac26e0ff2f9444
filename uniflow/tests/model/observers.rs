//! Events, and the built-in observers.

use crate::rig::*;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use uniflow::Console;

/// A sink that a test can read, and block by holding its lock.
#[derive(Clone, Default)]
struct Sink(Arc<Mutex<String>>);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap()
            .push_str(std::str::from_utf8(bytes).unwrap());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink {
    /// The text, once it contains `last`.
    fn read_to(&self, last: &str) -> String {
        let began = std::time::Instant::now();
        while !self.0.lock().unwrap().contains(last) && began.elapsed() < PATIENCE {
            std::thread::sleep(ms(1));
        }
        self.0.lock().unwrap().clone()
    }
}

#[test]
fn the_console_prints_one_aligned_line_an_event_and_every_observer_hears() {
    let (mut rig, sink) = (Rig::new(), Sink::default());
    rig.observe(Console::to(sink.clone()));
    let line = line!() + 1;
    let run = rig.start(
        &rig.a,
        script(|cx| {
            cx.describe("two\nlines \x1b[2J");
            wait().timeout(ms(1500), late)
        }),
    );
    rig.finish(&run.unwrap());
    let expected = format!(
        "    0.000    #1 a.Script.entry                       started        at {}:{line}
    1.500    #1 a.Script.entry                       step           -> late timed out after 1.5s: two lines  [2J
    1.500    #1 a.Script.late                        step           -> (end) after 0.0ns
    1.500    #1 a.Script.cleanup                     cleanup        failed: too late (late at a.Script.late)
    1.500    #1 a.Script.cleanup                     step           -> (end) after 0.0ns
    1.500    #1 a.Script.cleanup                     ended          failed: too late (late at a.Script.late); 3 steps in 1.5s
",
        file!()
    );
    assert_eq!(sink.read_to("ended"), expected);
    assert_eq!(rig.trace.lines(), Vec::from_iter(expected.lines()));
}

#[test]
fn a_blocked_sink_stalls_nothing_and_its_losses_are_counted() {
    let (mut rig, sink) = (Rig::new(), Sink::default());
    rig.observe(Console::to(sink.clone()));
    let blocked = sink.0.lock().unwrap();
    let mut steps = 0..6000;
    rig.play(script(move |_| {
        steps.next().map_or_else(done, |_| next(Script::entry))
    }));
    drop(blocked);
    sink.read_to("started");
    let events = rig.trace.lines().len();
    drop(rig);
    let text = sink.read_to("lines dropped");
    let dropped = |line: &str| {
        line.strip_prefix('(')?
            .strip_suffix(" lines dropped)")?
            .parse::<usize>()
            .ok()
    };
    assert_eq!(
        text.lines()
            .map(|line| dropped(line).unwrap_or(1))
            .sum::<usize>(),
        events
    );
    assert!(text.lines().count() < events);
}

#[test]
fn slow_steps_and_rounds_are_reported_with_their_profile() {
    let mut rig = Rig::with(Config {
        slow_step: ms(5),
        slow_round: ms(5),
        ..Config::default()
    });
    let log = rig.log.clone();
    rig.observe(move |event: &Event| match event.kind {
        EventKind::SlowStep(took) if took >= ms(20) => {
            log.push(format!("step {}", event.place.unwrap().flow()))
        }
        EventKind::SlowRound(round) => {
            assert!(round.posts >= ms(10) && round.slowest_step >= ms(20) && round.total >= ms(30));
            log.push(format!(
                "round {} {}",
                event.place.unwrap().flow(),
                round.turns
            ));
        }
        EventKind::RunEnded { body, .. } if body >= ms(20) => log.push("ended"),
        _ => {}
    });
    rig.handle().post(|_| std::thread::sleep(ms(10))).unwrap();
    let run = rig.go(script(|_| {
        std::thread::sleep(ms(20));
        stay()
    }));
    rig.round();
    assert_eq!(rig.log.take(), ["step a", "round a 1"]);
    rig.cancel(run.id(), "enough");
    rig.round();
    assert!(rig.log.take().contains(&"ended".into()));
    assert!(
        rig.flow_stats(rig.a.id()).longest_tick >= ms(20) && rig.stats().longest_round >= ms(30)
    );
}

#[test]
fn wakes_posts_and_rounds_are_events_too() {
    let mut rig = Rig::new();
    let log = rig.log.clone();
    rig.observe(move |event: &Event| log.push(format!("{} {}", event.kind.label(), event.kind)));
    let (_reply, line) = (rig.handle().post(|_| ()), line!());
    rig.round();
    let from = format!("from {}:{line}", file!());
    let round = "round 0.0ns: hooks 0.0ns, posts 0.0ns, 0 turns, slowest 0.0ns";
    assert_eq!(
        rig.log.take(),
        [
            "woken 0.0ns",
            &format!("post_submitted {from}"),
            &format!("post_executed {from}"),
            round
        ]
    );
}

#[cfg(feature = "tracing")]
#[test]
fn tracing_gets_a_span_per_run_and_step() {
    use tracing_subscriber::fmt::format::FmtSpan;

    let sink = Sink::default();
    let writer = sink.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(move || writer.clone())
        .with_span_events(FmtSpan::CLOSE);
    let _default =
        tracing::subscriber::set_default(subscriber.without_time().with_ansi(false).finish());
    let mut rig = Rig::new();
    rig.observe(uniflow::Tracing::default());
    let b = rig.b.clone();
    rig.play(script(move |cx| {
        cx.call(&b, script(|_| next(late)), finish)
    }));

    let parent = r#"run{id=1 flow="a" task="Script"}"#;
    let child = format!(r#"{parent}:run{{id=2 flow="b" task="Script"}}"#);
    let text = sink.read_to(&format!("{parent}: uniflow: close"));
    assert!(
        text.contains(&format!(
            r#"{child}:step{{task="Script" step="late"}}: uniflow: close"#
        )),
        "{text}"
    );
    assert!(
        text.contains(&format!("WARN {child}: uniflow: ended failed: too late")),
        "{text}"
    );
    assert_eq!(
        text.matches("uniflow: close").count(),
        2 + rig.trace.steps().len()
    );
}
