//! Cancel, cleanup, panics and stopping.

use crate::rig::*;
use uniflow::{PostError, WaitError};

#[test]
fn cancel_is_heard_once_and_the_next_start_is_clean() {
    let mut rig = Rig::new();
    let run = rig.go(lasting(100).tidy("first"));
    rig.run_for(ms(50));
    assert!(rig.cancel_flow(rig.a.id(), "operator"));
    assert!(!rig.cancel(run.id(), "again"));
    rig.settle();
    assert_eq!(rig.start(&rig.a, lasting(1)).unwrap_err().code, code::BUSY);
    assert_eq!(rig.finish(&run), cancelled("operator"));
    assert_eq!(rig.events("interrupted").len(), 1);
    assert_eq!(
        (rig.play(lasting(100)), rig.now()),
        (Outcome::Done, ms(160))
    );
    assert!(!rig.cancel(run.id(), "over"));
}

#[test]
fn cancel_all_spares_exempt_flows_and_the_work_of_cleanups() {
    let mut rig = Rig::new();
    let c = rig.c.clone();
    let run =
        rig.go(endless().on_cleanup(move |cx, _| cx.call(&c, lasting(10).tidy("halt"), finish)));
    let supervisor = rig.start(&rig.b, endless()).unwrap();
    rig.set_exempt(rig.b.id(), true);
    for _ in 0..2 {
        rig.cancel_all("abort");
        rig.run_for(ms(1));
    }
    assert_eq!(rig.finish(&run), cancelled("abort"));
    assert_eq!(rig.log.take(), ["halt at 10: done"]);
    assert_eq!(supervisor.outcome(), None);
}

#[test]
fn a_run_can_be_failed_from_outside() {
    let mut rig = Rig::new();
    let run = rig.go(endless().tidy("it"));
    rig.settle();
    assert!(rig.fail(run.id(), Failure::new("interlock", "door open")));
    assert_eq!(code_of(&rig.finish(&run)), "interlock");
    assert_eq!(
        rig.log.take(),
        ["it at 0: failed: door open (interlock at a.Script.entry)"]
    );
}

#[test]
fn a_run_cancelled_before_its_first_turn_only_cleans_up() {
    let mut rig = Rig::new();
    let run = rig.go(script(|_| unreachable!()).tidy("it"));
    run.cancel("early");
    assert_eq!(rig.finish(&run), cancelled("early"));
    assert_eq!(rig.log.take(), ["it at 0: cancelled: early"]);
}

#[test]
fn a_step_that_cancels_its_own_run_starts_no_child_and_goes_nowhere() {
    let outcome = Rig::new().play(script(|cx| {
        cx.cancel(cx.run_id(), "myself");
        assert_eq!(cx.lane(endless()).unwrap_err().code, code::STOPPING);
        next(late)
    }));
    assert_eq!(outcome, cancelled("myself"));
}

#[test]
fn cleanup_runs_once_however_the_task_ends() {
    let endings: [(Script, &str); 4] = [
        (script(|_| done()), "done"),
        (script(|_| next(late)), "late"),
        (script(|_| panic!("bug")), code::PANIC),
        (
            script(|_| wait_until(|_, _| panic!("bug"), finish)),
            code::PANIC,
        ),
    ];
    for (task, code) in endings {
        let mut rig = Rig::new();
        assert_eq!(code_of(&rig.play(task.tidy("it"))), code);
        assert_eq!((rig.log.take().len(), rig.now()), (1, ms(10)));
        assert_eq!(
            rig.events("panicked").len(),
            usize::from(code == code::PANIC)
        );
    }
}

#[test]
fn a_cleanup_that_goes_wrong_fails_a_done_run_but_hides_no_first_cause() {
    let mut rig = Rig::new();
    let stuck = |task: Script| Script {
        cleanup_timeout: Some(ms(30)),
        ..task.on_cleanup(|_, _| wait())
    };
    assert_eq!(
        (code_of(&rig.play(stuck(lasting(0)))), rig.now()),
        (code::CLEANUP_TIMEOUT, ms(30))
    );
    assert_eq!(code_of(&rig.play(stuck(script(|_| next(late))))), "late");
    assert_eq!(
        code_of(&rig.play(lasting(0).on_cleanup(|_, _| panic!("bug")))),
        code::PANIC
    );
    assert_eq!(
        code_of(&rig.play(lasting(0).on_cleanup(|_, _| switch(lasting(0))))),
        code::INVALID
    );
    assert_eq!(rig.events("cleanup_failed").len(), 4);
}

#[test]
fn a_cleanup_that_never_waits_still_meets_its_deadline() {
    fn spin(_: &mut Script, _: &mut Ctx) -> Step<Script> {
        next(spin)
    }
    let mut pump = Pump::manual();
    pump.observe(Silent);
    let run = pump
        .start(
            &pump.add("a", Log::default()),
            lasting(0).on_cleanup(|_, _| next(spin)),
        )
        .unwrap();
    assert_eq!(code_of(&pump.finish(&run)), code::CLEANUP_TIMEOUT);
}

#[test]
fn a_frozen_clock_does_not_stop_the_cleanup_deadline() {
    let mut rig = Rig::with(Config {
        cleanup_timeout: ms(20),
        ..Config::default()
    });
    rig.set_frozen(true);
    assert_eq!(
        code_of(&rig.play(script(|_| done()).tidy("it"))),
        code::CLEANUP_TIMEOUT
    );
}

#[test]
fn panics_in_posts_hooks_observers_and_destructors_leave_the_pump_running() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }

    let mut rig = Rig::new();
    let reply = rig
        .handle()
        .post(|_| -> u8 { panic!("in a post") })
        .unwrap();
    rig.before_round(|pump| assert!(pump.stats().rounds > 0, "in a hook"));
    rig.observe(|event: &Event| {
        assert!(
            !matches!(event.kind, EventKind::RunEnded { .. }),
            "in an observer"
        )
    });
    let bomb = Bomb;
    let outcome = rig.play(script(move |_| {
        let _held = &bomb;
        done()
    }));
    assert_eq!(
        (outcome, reply.take()),
        (Outcome::Done, Some(Err(WaitError::Gone)))
    );
    let panics: Vec<_> = rig
        .events("panicked")
        .iter()
        .map(|line| line.split_once("panicked ").unwrap().1.to_owned())
        .collect();
    assert_eq!(
        panics,
        [
            "hook: in a hook",
            "post: in a post",
            "destructor: in a destructor",
            "observer: in an observer"
        ]
    );
}

#[test]
fn a_task_is_dropped_with_its_run_and_may_set_signals_then() {
    struct Claim(Signal<bool>);
    impl Drop for Claim {
        fn drop(&mut self) {
            self.0.set(false);
        }
    }

    let (mut rig, taken) = (Rig::new(), Signal::new(true));
    let claim = Claim(taken.clone());
    rig.start(
        &rig.b,
        script(move |_| sleep(ms(u64::from(claim.0.get())), finish)),
    )
    .unwrap();
    assert_eq!(
        rig.play(script(move |_| if taken.get() { wait() } else { done() })),
        Outcome::Done
    );
}

#[test]
fn dropping_the_pump_cleans_up_and_its_handles_then_give_errors() {
    let mut rig = Rig::new();
    let (b, log, handle) = (rig.b.clone(), rig.log.clone(), rig.handle());
    rig.set_exempt(rig.a.id(), true);
    let run = rig.go(endless().on_cleanup(move |cx, _| {
        assert_eq!(cx.start(&b, endless()).unwrap_err().code, code::STOPPING);
        cx.call(&b, lasting(5).tidy("halt"), finish)
    }));
    rig.settle();
    rig.hold_flow(rig.a.id());
    assert!(!handle.is_gone());
    drop(rig);
    assert_eq!(run.wait(ms(0)), Ok(&cancelled(reason::PUMP_STOPPED)));
    assert_eq!(log.take(), ["halt at 5: done"]);
    assert!(handle.is_gone());
    assert_eq!(handle.post(|_| ()).unwrap_err(), PostError::Gone);
}

#[test]
fn a_post_that_never_ran_says_so() {
    let rig = Rig::new();
    let reply = rig.handle().post(|_| ()).unwrap();
    drop(rig);
    assert_eq!(reply.wait(PATIENCE), Err(WaitError::Gone));
}

#[test]
fn stopping_takes_bounded_time_and_still_begins_every_cleanup() {
    let mut rig = Rig::with(Config {
        stop_timeout: ms(100),
        ..manual()
    });
    let parent = script(|cx| join_all(cx.lane(endless().on_cleanup(|_, _| wait())), finish));
    let run = rig.go(parent.tidy("parent"));
    rig.settle();
    rig.handle().stop();
    rig.run();
    assert_eq!(
        (run.outcome(), rig.now()),
        (Some(&cancelled(reason::PUMP_STOPPED)), ms(100))
    );
    assert_eq!(rig.log.take(), ["parent at 100: cancelled: pump stopped"]);
    assert_eq!(rig.events("ended").len(), 2);
}
