//! The clock and timers.

use crate::rig::*;
use std::time::Instant;
use uniflow::{BadScale, ClockKind};

fn external() -> Rig {
    let mut rig = Rig::with(Config {
        clock: ClockKind::External,
        ..Config::default()
    });
    tick(&mut rig, 1_000_000);
    rig
}

fn tick(rig: &mut Rig, stamp: u64) -> u128 {
    rig.handle().set_time(ms(stamp));
    (0..3).for_each(|_| rig.round());
    rig.now().as_millis()
}

#[test]
fn an_outside_clock_drives_timeouts_and_may_jump_back() {
    let mut rig = external();
    let run = rig.go(lasting(100));
    rig.round();
    assert_eq!(
        [1_000_060, 0, 39].map(|stamp| tick(&mut rig, stamp)),
        [60, 60, 99]
    );
    assert_eq!(run.outcome(), None);
    tick(&mut rig, 40);
    assert_eq!(run.outcome(), Some(&Outcome::Done));
}

#[test]
fn scaling_and_freezing_never_make_time_jump() {
    let mut rig = external();
    assert_eq!(tick(&mut rig, 1_000_010), 10);
    rig.set_scale(3.0).unwrap();
    assert_eq!(tick(&mut rig, 1_000_020), 40);
    rig.set_frozen(true);
    assert_eq!(tick(&mut rig, 1_000_500), 40);
    rig.set_frozen(false);
    assert_eq!((tick(&mut rig, 1_000_510), rig.scale()), (70, 3.0));
}

#[test]
fn bad_scales_are_refused() {
    let rig = Rig::with(Config::default());
    assert_eq!(rig.set_scale(-1.0), Err(BadScale(-1.0)));
    assert!(rig.set_scale(f64::INFINITY).is_err() && rig.set_scale(f64::NAN).is_err());
    assert_eq!(rig.scale(), 1.0);
}

#[test]
fn sleeps_and_polls_follow_the_scale() {
    let hour = Duration::from_secs(3600);
    let mut rig = Rig::with(Config {
        stay_interval: hour,
        ..Config::default()
    });
    rig.set_scale(1e6).unwrap();
    let began = Instant::now();
    let polled =
        move |_: &mut Script, cx: &mut Ctx| if cx.elapsed() > hour { done() } else { stay() };
    assert_eq!(
        rig.play(script(move |_| sleep(hour, polled))),
        Outcome::Done
    );
    assert!(rig.now() >= 2 * hour && began.elapsed() < PATIENCE);
}

#[test]
fn polling_and_real_timers_go_on_while_the_clock_is_frozen() {
    let mut rig = Rig::with(Config {
        stay_interval: ms(1),
        ..Config::default()
    });
    rig.set_frozen(true);
    let (frozen_at, timer) = (rig.now(), Timer::real());
    let frozen = rig.start(&rig.b, lasting(1)).unwrap();
    assert_eq!(
        rig.play(script(move |cx| if timer.passed(cx, ms(10)) {
            done()
        } else {
            wait()
        })),
        Outcome::Done
    );
    let mut polls = 0..5;
    assert_eq!(
        rig.play(script(move |_| polls.next().map_or_else(done, |_| stay()))),
        Outcome::Done
    );
    assert_eq!((rig.now(), frozen.outcome()), (frozen_at, None));
}

#[test]
fn a_timer_spans_steps_and_wakes_the_one_that_asks() {
    let (mut rig, timer) = (Rig::new(), Timer::new());
    rig.run_for(ms(5));
    let outcome = rig.play(script(move |cx| match timer.elapsed(cx) {
        Duration::ZERO => sleep(ms(10), Script::entry),
        _ if timer.passed(cx, ms(25)) => done(),
        _ => wait(),
    }));
    assert_eq!((outcome, rig.now()), (Outcome::Done, ms(30)));
}

#[test]
fn held_for_starts_over_at_a_false() {
    let (mut rig, timer, pressed) = (Rig::new(), Timer::new(), Signal::new(true));
    let button = pressed.clone();
    let run = rig.go(script(move |cx| {
        if timer.held_for(cx, button.get(), ms(20)) {
            done()
        } else {
            wait()
        }
    }));
    for value in [false, true] {
        rig.run_for(ms(15));
        pressed.set(value);
    }
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(50)));
}

#[test]
fn a_step_can_ask_to_be_woken_without_leaving() {
    let mut rig = Rig::new();
    rig.play(script(|cx| {
        cx.flow.push(cx.elapsed().as_millis().to_string());
        cx.wake_after(ms(40));
        wait().timeout(ms(100), finish)
    }));
    assert_eq!(rig.log.take(), ["0", "40", "80", "100"]);
}
