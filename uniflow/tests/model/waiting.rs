//! Timeouts, conditions, polling and signals.

use crate::rig::*;
use uniflow::{WaitsFor, untracked};

fn until_set(signal: &Signal<bool>, settle: u64, timeout: u64) -> Script {
    let signal = signal.clone();
    script(move |cx| {
        cx.flow.push("body");
        let signal = signal.clone();
        wait_until(move |_, _| signal.get(), finish)
            .settle(ms(settle))
            .timeout(ms(timeout), late)
    })
}

#[test]
fn a_timeout_counts_from_step_entry_and_takes_arguments() {
    let mut rig = Rig::new();
    let give_up = |_: &mut Script, _: &mut Ctx, code: &str| fail(code, "");
    let outcome = rig.play(script(move |_| {
        stay().timeout_with(ms(45), give_up, "slow")
    }));
    assert_eq!((code_of(&outcome), rig.now()), ("slow", ms(45)));
    assert!(rig.events("step")[0].contains("timed out after 45.0ms"));
    assert_eq!(rig.flow_stats(rig.a.id()).timeouts, 1);
}

#[test]
fn the_body_beats_its_deadline() {
    let task = script(|cx| {
        if cx.elapsed() >= ms(5) {
            done()
        } else {
            wait().timeout(ms(5), late)
        }
    });
    assert_eq!(Rig::new().play(task), Outcome::Done);
}

#[test]
fn a_zero_timeout_fires_at_once_and_the_maximum_never() {
    let mut rig = Rig::new();
    let run = rig.go(script(|cx| {
        cx.describe("the door");
        wait().fail_after(Duration::ZERO)
    }));
    rig.round();
    assert_eq!(
        run.outcome().unwrap().failure().unwrap().message,
        "timed out after 0ns: the door"
    );
    let run = rig.go(script(|_| wait().timeout(Duration::MAX, late)));
    rig.run_for(Duration::from_secs(100 * 365 * 86_400));
    assert_eq!((run.outcome(), rig.next_deadline()), (None, None));
}

#[test]
fn one_false_sample_restarts_the_settling() {
    let (mut rig, ready) = (Rig::new(), Signal::new(true));
    let run = rig.go(until_set(&ready, 50, 1000));
    rig.run_for(ms(40));
    ready.set(false);
    rig.run_for(ms(1));
    ready.set(true);
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(91)));
    assert_eq!(rig.log.take(), ["body"]);
}

#[test]
fn settling_sees_a_glitch_that_is_over_within_one_round() {
    let (mut rig, volts) = (Rig::new(), Signal::new(24));
    let read = volts.clone();
    let run = rig.go(script(move |_| {
        let read = read.clone();
        wait_until(move |_, _| read.get() > 20, finish).settle(ms(50))
    }));
    rig.run_for(ms(40));
    for (flow, value) in [23, 0, 24].into_iter().enumerate() {
        let volts = volts.clone();
        let set = script(move |_| {
            volts.set(value);
            done()
        });
        rig.start(&rig.add(format!("source{flow}"), Log::default()), set)
            .unwrap();
    }
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(90)));
}

#[test]
fn changes_that_keep_the_condition_true_do_not_restart_the_settling() {
    let (mut rig, volts) = (Rig::new(), Signal::new(24));
    let read = volts.clone();
    let run = rig.go(script(move |_| {
        let read = read.clone();
        wait_until(move |_, _| read.get() > 20, finish).settle(ms(50))
    }));
    rig.poll_every(ms(1), move |_| volts.update(|volts| *volts += 1));
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(50)));
}

#[test]
fn settled_and_expired_together_is_success() {
    let ready = Signal::new(true);
    assert_eq!(Rig::new().play(until_set(&ready, 50, 50)), Outcome::Done);
    assert_eq!(code_of(&Rig::new().play(until_set(&ready, 51, 50))), "late");
}

#[test]
fn settling_without_a_condition_fails_the_run() {
    assert_eq!(
        code_of(&Rig::new().play(script(|_| wait().settle(ms(1))))),
        code::PANIC
    );
}

#[test]
fn plain_state_is_polled_at_the_stay_interval() {
    let (mut rig, closed) = (Rig::new(), Rc::new(Cell::new(false)));
    let door = closed.clone();
    let run = rig.go(script(move |_| {
        let door = door.clone();
        stay_until(move |_, _| door.get(), finish).settle(ms(5))
    }));
    rig.run_for(ms(100));
    assert_eq!(rig.flow_stats(rig.a.id()).ticks, 6);
    assert_eq!(rig.info(run.id()).unwrap().waits_for, [WaitsFor::Poll]);
    closed.set(true);
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(105)));
}

#[test]
fn a_polling_flow_reacts_to_another_without_a_sleep() {
    let (mut rig, flag) = (Rig::new(), Rc::new(Cell::new(false)));
    let seen = flag.clone();
    let run = rig.go(script(move |_| if seen.get() { done() } else { stay() }));
    let set = script(move |_| {
        flag.set(true);
        done()
    });
    rig.start(&rig.b, set).unwrap();
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(0)));
}

#[test]
fn only_the_readers_of_a_changed_signal_run() {
    let mut rig = Rig::new();
    let signals: Vec<_> = (0..1000).map(|_| Signal::new(0)).collect();
    for signal in signals.clone() {
        let watch = script(move |cx| {
            cx.flow.push(signal.get().to_string());
            wait()
        });
        rig.start(&rig.add("watcher", rig.log.clone()), watch)
            .unwrap();
    }
    rig.settle();
    assert_eq!(rig.log.take().len(), 1000);
    assert!(signals[7].set(7) && !signals[8].set(0));
    rig.run_for(ms(1000));
    assert_eq!(rig.log.take(), ["7"]);
}

#[test]
fn a_step_is_woken_only_by_what_it_read_last() {
    let (mut rig, first, second) = (Rig::new(), Signal::new(false), Signal::new(false));
    let (one, two) = (first.clone(), second.clone());
    rig.go(script(move |cx| {
        cx.flow.push(format!(
            "{}",
            if cx.is_first_tick() {
                one.get() | two.get()
            } else {
                two.get() | untracked(|| one.get())
            }
        ));
        wait()
    }));
    for signal in [&second, &second, &first] {
        rig.settle();
        signal.update(|value| *value = !*value);
    }
    rig.settle();
    assert_eq!(rig.log.take(), ["false", "true", "false"]);
}

#[test]
fn a_change_between_reading_and_waiting_is_not_lost() {
    let flag = Signal::new(false);
    let task = script(move |_| {
        if flag.get() || !flag.set(true) {
            done()
        } else {
            wait()
        }
    });
    assert_eq!(Rig::new().play(task), Outcome::Done);
}

#[test]
fn waiting_on_nothing_is_reported_but_a_timeout_is_something() {
    let mut rig = Rig::new();
    rig.go(script(|_| wait()));
    rig.start(&rig.b, script(|_| wait().timeout(ms(1), finish)))
        .unwrap();
    assert!(!rig.run_until_idle());
    assert_eq!(
        rig.events("stuck"),
        ["0.000 #1 a.Script.entry stuck waits, but read nothing that could wake it"]
    );
}

#[test]
fn a_parked_step_says_what_it_waits_for() {
    let mut rig = Rig::new();
    let other = rig.start(&rig.b, endless()).unwrap();
    let (air, b) = (Signal::named("air", false), rig.b.clone());
    let run = rig.go(script(move |_| {
        if air.get() || air.get() || b.is_idle() || other.outcome().is_some() {
            done()
        } else {
            wait().fail_after(ms(50))
        }
    }));
    rig.run_for(ms(20));
    let info = rig.info(run.id()).unwrap();
    let waits: Vec<_> = info.waits_for.iter().map(ToString::to_string).collect();
    assert_eq!(waits, ["signal air", "flow b", "run 1", "30.0ms to pass"]);
    assert_eq!(info.time_left, Some(ms(30)));
}

#[test]
fn a_step_can_wait_for_a_flow_to_be_idle() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    rig.start(&b, lasting(7)).unwrap();
    assert_eq!(
        rig.play(script(move |_| if b.is_idle() { done() } else { wait() })),
        Outcome::Done
    );
    assert_eq!(rig.now(), ms(7));
}

#[test]
#[should_panic(expected = "can never end")]
fn finishing_a_stuck_run_in_virtual_time_says_so() {
    Rig::new().play(endless());
}
