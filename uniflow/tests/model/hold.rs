//! Hold and resume, breakpoints and single-stepping.

use crate::rig::*;

#[test]
fn a_held_run_keeps_its_step_and_its_timeout_pauses() {
    let mut rig = Rig::new();
    let run = rig.go(script(|_| stay().timeout(ms(50), finish)));
    rig.run_for(ms(30));
    rig.hold_flow(rig.a.id());
    rig.hold_flow(rig.a.id());
    rig.run_for(ms(1000));
    let info = rig.info(run.id()).unwrap();
    assert_eq!(
        (info.held, info.in_step, info.time_left),
        (true, ms(30), Some(ms(20)))
    );
    assert_eq!(rig.next_deadline(), None);
    rig.resume_flow(rig.a.id());
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(1050)));
    assert_eq!(rig.log.take(), ["hold 1", "resume 1"]);
}

#[test]
fn a_change_during_a_hold_is_seen_after_it_and_settles_anew() {
    let (mut rig, ready) = (Rig::new(), Signal::new(false));
    let read = ready.clone();
    let run = rig.go(script(move |_| {
        let read = read.clone();
        wait_until(move |_, _| read.get(), finish).settle(ms(50))
    }));
    for _ in 0..2 {
        rig.run_for(ms(40));
        rig.hold_all();
        ready.set(true);
        rig.run_for(ms(100));
        rig.resume_all();
    }
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(330)));
}

#[test]
fn holding_a_run_holds_its_descendants_and_nothing_else() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let run = rig.go(script(move |cx| cx.call(&b, lasting(10), finish)));
    let other = rig.start(&rig.c, lasting(10)).unwrap();
    rig.settle();
    rig.hold(run.id());
    rig.hold_flow(rig.b.id());
    rig.finish(&other);
    rig.resume(run.id());
    rig.run_for(ms(90));
    assert_eq!(rig.log.take(), ["hold 1", "hold 3", "resume 1"]);
    rig.resume_flow(rig.b.id());
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(110)));
}

#[test]
fn a_run_started_under_a_hold_does_nothing_unless_its_flow_is_exempt() {
    let mut rig = Rig::new();
    rig.set_exempt(rig.b.id(), true);
    rig.hold_all();
    let (held, exempt) = (rig.go(lasting(10)), rig.start(&rig.b, lasting(50)).unwrap());
    rig.finish(&exempt);
    assert_eq!(rig.flow_stats(rig.a.id()).ticks, 0);
    rig.resume_all();
    assert_eq!((rig.finish(&held), rig.now()), (Outcome::Done, ms(60)));
    assert!(rig.log.take().is_empty());
}

#[test]
fn cleanup_and_its_children_ignore_holds_and_breakpoints() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let run = rig.go(endless().on_cleanup(move |cx, _| cx.call(&b, lasting(10), finish)));
    rig.settle();
    rig.hold_all();
    rig.set_single_step_all(true);
    rig.settle();
    rig.cancel(run.id(), "stop");
    assert_eq!((rig.finish(&run), rig.now()), (cancelled("stop"), ms(10)));
    assert_eq!(rig.log.take(), ["hold 1"]);
    assert!(rig.events("cleanup_failed").is_empty());
}

#[test]
fn a_breakpoint_pauses_before_the_body_until_released() {
    let mut rig = Rig::new();
    let a = rig.a.id();
    rig.set_breakpoint(a, Some("Other"), "entry");
    rig.set_breakpoint(a, Some("Script"), "press");
    let press = |_: &mut Script, cx: &mut Ctx| {
        cx.flow.push("pressing");
        sleep(ms(10), finish).fail_after(ms(20))
    };
    let run = rig.go(script(move |_| next(press).named("press")));
    rig.run_for(ms(100));
    rig.clear_breakpoint(a, Some("Script"), "press");
    rig.run_for(ms(100));
    assert_eq!(rig.events("paused"), ["0.000 #1 a.Script.press paused"]);
    assert!(rig.is_paused(a) && rig.log.take().is_empty());
    assert_eq!(rig.release(a), 1);
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(210)));
    assert_eq!(rig.log.take(), ["pressing"]);
}

#[test]
fn single_stepping_takes_one_step_per_release() {
    let mut rig = Rig::new();
    rig.set_single_step_all(true);
    rig.set_exempt(rig.b.id(), true);
    let run = rig.go(script(|_| sleep(ms(5), |_, _| next(finish))));
    let exempt = rig.start(&rig.b, lasting(1)).unwrap();
    assert_eq!(rig.finish(&exempt), Outcome::Done);
    for taken in 0..3 {
        assert_eq!(
            rig.info(run.id()).map(|info| (info.ordinal, info.paused)),
            Some((taken, true))
        );
        assert_eq!((rig.release_all(), rig.release_all()), (1, 0));
        rig.run_for(ms(100));
    }
    assert_eq!(run.outcome(), Some(&Outcome::Done));
}

#[test]
fn a_panic_in_a_hold_hook_fails_the_run() {
    struct Brittle;
    impl Task for Brittle {
        type Flow = Log;
        fn entry(&mut self, _: &mut Ctx) -> Step<Self> {
            stay()
        }
        fn on_hold(&mut self, _: &mut Ctx) {
            panic!("bug");
        }
    }

    let mut rig = Rig::new();
    let run = rig.go(Brittle);
    rig.settle();
    rig.hold_all();
    assert_eq!(code_of(&rig.finish(&run)), code::PANIC);
}

#[test]
fn a_run_that_may_never_pause_is_released_and_passes_every_later_step() {
    let mut rig = Rig::new();
    rig.set_single_step(rig.a.id(), true);
    let run = rig.go(script(|_| stay().timeout(ms(50), finish)));
    rig.run_for(ms(100));
    assert_eq!(run.outcome(), None);
    rig.never_pause(run.id());
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(150)));
}

#[test]
fn a_step_that_asks_whether_it_has_settled_starts_over_after_a_hold() {
    let mut rig = Rig::new();
    let run = rig.go(script(|cx| match cx.settled(true, ms(50)) {
        true => done(),
        false => wait(),
    }));
    rig.run_for(ms(40));
    rig.hold_all();
    rig.run_for(ms(100));
    rig.resume_all();
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(190)));
}
