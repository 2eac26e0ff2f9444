//! Rounds, sleeping, linking and driving by hand.

use crate::rig::*;
use std::sync::mpsc;
use uniflow::PostError;

fn says(word: &'static str) -> Script {
    script(move |cx| {
        cx.flow.push(word);
        next(Script::entry)
    })
}

#[test]
fn a_round_is_hook_then_posts_then_one_step_of_each_flow_in_creation_order() {
    let mut rig = Rig::new();
    let (before, after, a) = (rig.log.clone(), rig.log.clone(), rig.a.id());
    rig.before_round(move |_| before.push("before"));
    rig.after_round(move |_| after.push("after"));
    rig.start(&rig.b, says("b")).unwrap();
    rig.go(says("a"));
    for word in ["post 1", "post 2"] {
        rig.handle()
            .post(move |pump| pump.get_flow::<Log>(a).unwrap().borrow().push(word))
            .unwrap();
    }
    rig.round();
    assert_eq!(
        rig.log.take(),
        ["before", "post 1", "post 2", "a", "b", "after"]
    );
}

#[test]
fn what_a_hook_does_takes_effect_in_the_same_round() {
    let (mut rig, input) = (Rig::new(), Signal::new(false));
    let (read, b) = (input.clone(), rig.b.clone());
    let waiting = rig.go(script(move |_| if read.get() { done() } else { wait() }));
    rig.settle();
    rig.before_round(move |pump| {
        if input.set(true) {
            pump.start(&b, says("started")).unwrap();
        }
    });
    rig.round();
    assert_eq!(
        (waiting.outcome(), rig.log.take()),
        (Some(&Outcome::Done), vec!["started".into()])
    );
}

#[test]
fn a_hook_that_polls_gets_its_period() {
    let mut rig = Rig::new();
    let log = rig.log.clone();
    rig.poll_every(ms(30), move |pump| {
        log.push(pump.now().as_millis().to_string())
    });
    rig.run_for(ms(90));
    assert_eq!(rig.log.take(), ["0", "30", "60", "90"]);
}

#[test]
fn a_post_made_by_a_post_runs_in_the_next_round() {
    let mut rig = Rig::new();
    let outer = rig
        .handle()
        .post(|pump| pump.handle().post(|pump| pump.stats().rounds).unwrap())
        .unwrap();
    rig.round();
    let inner = outer.take().unwrap().unwrap();
    assert_eq!(inner.take(), None);
    assert_eq!(rig.next_deadline(), Some(ms(0)));
    rig.round();
    assert_eq!(inner.take(), Some(Ok(1)));
}

#[test]
fn a_full_post_queue_refuses_but_wakes_cancels_and_stops_get_through() {
    let mut rig = Rig::with(Config {
        post_capacity: 2,
        ..manual()
    });
    let (handle, run) = (rig.handle(), rig.go(endless()));
    let results = [(); 3].map(|()| handle.post(|_| ()).err());
    assert_eq!(results, [None, None, Some(PostError::Full)]);
    run.cancel("urgent");
    rig.round();
    assert_eq!(run.outcome(), Some(&cancelled("urgent")));
    assert!([(); 2].iter().all(|()| handle.post(|_| ()).is_ok()));
    handle.stop();
    rig.round();
    assert!(rig.is_stopping());
}

#[test]
fn the_pump_sleeps_to_a_deadline_and_not_past_it() {
    let mut rig = Rig::new();
    let run = rig.go(script(|_| stay().timeout(ms(25), finish)));
    let mut times = Vec::new();
    while let Some(time) = rig.next_deadline() {
        rig.advance_to(time);
        rig.round();
        times.push(time.as_millis());
    }
    assert_eq!(
        (times, run.outcome()),
        (vec![0, 20, 25, 25], Some(&Outcome::Done))
    );
}

#[test]
fn the_step_interval_spaces_transitions() {
    let mut rig = Rig::with(Config {
        step_interval: ms(7),
        ..manual()
    });
    rig.play(script(|_| next(|_, _| next(finish))));
    assert_eq!(rig.now(), ms(14));
}

#[test]
fn an_idle_pump_runs_no_rounds() {
    let mut rig = Rig::with(Config::default());
    rig.go(endless());
    rig.run_for(ms(100));
    assert!(
        rig.stats().rounds <= 2,
        "one at each end: {:?}",
        rig.stats()
    );
}

#[test]
fn a_flow_that_never_waits_starves_nothing() {
    let (ended, end) = mpsc::channel();
    let (pump, spinner) = Pump::spawn(move || {
        let mut pump = Pump::new();
        pump.observe(Silent);
        let spinner = pump.start(
            &pump.add("spinner", Log::default()),
            script(|_| next(Script::entry)),
        );
        let timed = lasting(5).on_cleanup(move |_, _| {
            ended.send(()).unwrap();
            done()
        });
        pump.start(&pump.add("timed", Log::default()), timed)
            .unwrap();
        (pump, spinner.unwrap())
    });
    end.recv_timeout(PATIENCE).unwrap();
    assert_eq!(pump.post(|_| 7).unwrap().wait(PATIENCE), Ok(7));
    drop(pump);
    assert_eq!(spinner.outcome(), Some(&cancelled(reason::PUMP_STOPPED)));
}

#[test]
fn linked_pumps_share_state_and_keep_their_own_observers_and_clocks() {
    let (mut host, guest, flag) = (
        Rig::with(Config::default()),
        Rig::with(Config::default()),
        Signal::new(false),
    );
    host.set_frozen(true);
    let (set, guest_handle) = (flag.clone(), guest.handle());
    guest
        .start(
            &guest.b,
            script(move |cx| {
                if cx.passed(ms(5)) && set.set(true) {
                    done()
                } else {
                    wait()
                }
            }),
        )
        .unwrap();
    let lingering = guest.go(endless());
    host.link(guest.pump);
    assert_eq!(
        host.play(script(move |_| if flag.get() { done() } else { wait() })),
        Outcome::Done
    );
    assert!(host.trace.steps().iter().all(|step| step.starts_with("a.")));
    assert!(
        guest
            .trace
            .steps()
            .iter()
            .all(|step| step.starts_with("b."))
            && !guest.trace.steps().is_empty()
    );
    assert!(
        host.events("linked").len() == 1
            && guest
                .trace
                .lines()
                .iter()
                .any(|line| line.ends_with("linked"))
    );

    let stop_host = host.handle();
    let poster = std::thread::spawn(move || {
        guest_handle
            .post(move |_| stop_host.stop())
            .unwrap()
            .wait(PATIENCE)
    });
    host.run();
    assert_eq!(poster.join().unwrap(), Ok(()));
    assert_eq!(lingering.outcome(), Some(&cancelled(reason::PUMP_STOPPED)));
}

#[test]
fn linked_manual_clocks_move_together() {
    let (mut host, guest) = (Rig::new(), Rig::new());
    let theirs = guest.go(lasting(30));
    host.link(guest.pump);
    assert_eq!(
        (
            host.play(script(move |_| join_all([theirs.clone()], finish))),
            host.now()
        ),
        (Outcome::Done, ms(30))
    );
}

#[test]
fn statistics_count_rounds_steps_and_outcomes() {
    let mut rig = Rig::new();
    rig.handle().post(|_| ()).unwrap();
    rig.play(script(|_| next(late)));
    let (flow, pump) = (rig.flow_stats(rig.a.id()), rig.stats());
    assert_eq!(
        (flow.steps, flow.ticks, flow.done, flow.failed),
        (3, 3, 0, 1)
    );
    assert_eq!((pump.rounds, pump.posts), (2, 1));
    rig.reset_stats();
    assert_eq!(
        (rig.flow_stats(rig.a.id()), rig.stats()),
        Default::default()
    );
}

#[test]
fn a_step_that_keeps_asking_for_the_present_does_not_hold_virtual_time_still() {
    let mut rig = Rig::new();
    let outcome = rig.play(script(|cx| {
        cx.wake_after(ms(0));
        wait().timeout(ms(20), finish)
    }));
    assert_eq!((outcome, rig.now()), (Outcome::Done, ms(20)));
}
