//! Memory stays flat, and transitions allocate nothing.

use crate::rig::*;
use allocation_counter::measure;

fn quiet_pump() -> (Pump, Flow<Log>) {
    let mut pump = Pump::manual();
    pump.observe(Silent);
    let flow = pump.add("a", Log::default());
    (pump, flow)
}

fn rounds(pump: &mut Pump, count: usize) {
    (0..count).for_each(|_| pump.round());
}

#[test]
fn ten_million_transitions_allocate_nothing() {
    let (mut pump, flow) = quiet_pump();
    for _ in 0..100 {
        pump.start_beside(&flow, script(|_| next(Script::entry)))
            .unwrap();
    }
    rounds(&mut pump, 100);
    assert_eq!(measure(|| rounds(&mut pump, 100_000)).count_total, 0);
    assert_eq!(pump.flow_stats(flow.id()).steps, 10_010_000);
    pump.observe(|event: &Event| assert!(event.kind.is_routine() || event.place.is_some()));
    rounds(&mut pump, 2);
    assert_eq!(
        measure(|| rounds(&mut pump, 100)).count_total,
        0,
        "nor with an observer"
    );
}

#[test]
fn a_million_runs_leave_nothing_behind() {
    struct Nothing;
    impl Task for Nothing {
        type Flow = Log;
        fn entry(&mut self, _: &mut Ctx) -> Step<Self> {
            done()
        }
    }

    let (mut pump, flow) = quiet_pump();
    let mut runs = |count| {
        for _ in 0..count {
            pump.start(&flow, Nothing).unwrap();
            pump.round();
        }
    };
    runs(100);
    assert_eq!(measure(|| runs(1_000_000)).bytes_current, 0);
}

#[test]
fn waits_that_end_early_leave_nothing_on_what_they_waited_for() {
    let (mut pump, flow) = quiet_pump();
    let (quiet, busy) = (Signal::new(0), Signal::new(0));
    let long = pump.start_beside(&flow, endless()).unwrap();
    let noise = busy.clone();
    let watcher = move |cx: &mut Ctx| {
        let (quiet, busy, long) = (quiet.clone(), busy.clone(), long.clone());
        let child = script(move |cx| {
            cx.job("tick", |_| Ok(())).within(ms(1000)).is_pending();
            let seen = (quiet.get(), busy.get(), long.outcome().is_some());
            if cx.is_first_tick() && !seen.2 {
                wait().fail_after(ms(1000))
            } else {
                done()
            }
        });
        join_all(cx.lane(child), Script::entry)
    };
    pump.start_beside(&flow, script(watcher)).unwrap();
    pump.before_round(move |_| noise.update(|count| *count += 1));
    rounds(&mut pump, 1000);
    let growth = measure(|| rounds(&mut pump, 40_000)).bytes_current;
    assert!(pump.flow_stats(flow.id()).done >= 10_000);
    assert!(growth < 8000, "{growth} bytes for 10,000 runs");
}

#[test]
fn a_dropped_pump_frees_everything() {
    let cell = || {
        let mut rig = Rig::new();
        let b = rig.b.clone();
        rig.go(script(move |cx| {
            cx.job("tick", |_| Ok(()));
            cx.lane(script(|_| stay())).unwrap();
            cx.call(&b, lasting(100).tidy("child"), finish)
        })
        .on_cleanup(|cx, _| {
            cx.job("last", |_| Ok(()));
            done()
        }));
        rig.run_for(ms(10));
        rig.handle()
            .post(|pump| pump.handle().post(|_| ()).is_ok())
            .unwrap();
    };
    cell();
    assert_eq!(measure(cell).bytes_current, 0);
}

#[test]
fn a_run_that_ended_with_a_turn_still_coming_is_freed_too() {
    let cell = || {
        Rig::new().play(script(|cx| {
            cx.cancel(cx.run_id(), "myself");
            wait()
        }));
    };
    cell();
    assert_eq!(measure(cell).bytes_current, 0);
}
