//! Flows, tasks and steps.

use crate::rig::*;
use uniflow::{Name, StartKind, WaitsFor};

struct Fill {
    litres: u32,
}

impl Task for Fill {
    type Flow = Log;

    fn on_enter(&mut self, cx: &mut Ctx) {
        cx.flow.push("enter");
    }

    fn entry(&mut self, cx: &mut Ctx) -> Step<Self> {
        if cx.passed(ms(5)) {
            next_with(Self::pour, self.litres * 2)
        } else {
            wait()
        }
    }
}

impl Fill {
    fn pour(&mut self, cx: &mut Ctx, litres: u32) -> Step<Self> {
        cx.describe(format!("pouring {litres} l"));
        sleep(ms(20), Self::close)
    }

    fn close(&mut self, _: &mut Ctx) -> Step<Self> {
        if self.litres > 9 {
            fail("overflow", "too much")
        } else {
            done()
        }
    }
}

#[test]
fn steps_run_in_order_under_their_function_names() {
    let mut rig = Rig::new();
    assert_eq!(rig.play(Fill { litres: 1 }), Outcome::Done);
    assert_eq!(
        rig.trace.steps(),
        ["a.Fill.entry", "a.Fill.pour", "a.Fill.close"]
    );
    assert_eq!(rig.now(), ms(25));
}

#[test]
fn the_enter_hook_runs_once_for_every_entry() {
    let mut rig = Rig::new();
    rig.play(Fill { litres: 1 });
    rig.play(Fill { litres: 1 });
    assert_eq!(rig.log.take(), ["enter", "enter"]);
}

#[test]
fn a_busy_flow_refuses_and_queues_nothing() {
    let mut rig = Rig::new();
    rig.go(Fill { litres: 1 });
    assert_eq!(
        rig.start(&rig.a, lasting(1)).unwrap_err(),
        Refusal::new(code::BUSY, "a is busy with Fill")
    );
    assert!(!rig.a.is_idle() && rig.b.is_idle());
    assert!(rig.run_until_idle());
    assert_eq!(rig.flow_stats(rig.a.id()).done, 1);
    assert_eq!(rig.events("refused").len(), 1);
}

#[test]
fn a_failure_names_its_flow_task_and_step() {
    let outcome = Rig::new().play(Fill { litres: 10 });
    assert_eq!(
        outcome.to_string(),
        "failed: too much (overflow at a.Fill.close)"
    );
}

#[test]
fn a_description_goes_with_the_next_transition_only() {
    let mut rig = Rig::new();
    rig.play(Fill { litres: 2 });
    let steps = rig.events("step");
    assert_eq!(
        steps[1],
        "0.025 #1 a.Fill.pour step -> close after 20.0ms: pouring 4 l"
    );
    assert_eq!(steps[2], "0.025 #1 a.Fill.close step -> (end) after 0.0ns");
}

#[test]
fn queries_tell_where_a_run_is() {
    let mut rig = Rig::new();
    let run = rig.go(Fill { litres: 2 });
    rig.run_for(ms(12));
    let info = rig.info(run.id()).unwrap();
    assert_eq!(
        (info.place.to_string(), info.ordinal),
        ("a.Fill.pour".into(), 1)
    );
    assert_eq!((info.elapsed, info.in_step), (ms(12), ms(7)));
    assert_eq!(info.description.as_deref(), Some("pouring 4 l"));
    assert_eq!(info.waits_for, [WaitsFor::Time(ms(13))]);
    assert_eq!(rig.runs_of(rig.a.id()), [info]);
    assert_eq!(rig.with_task(run.id(), |fill: &Fill| fill.litres), Some(2));
    rig.finish(&run);
    assert_eq!(rig.info(run.id()), None);
}

#[test]
fn the_trajectory_keeps_the_latest_steps() {
    let mut rig = Rig::with(Config {
        trajectory: 2,
        ..manual()
    });
    let run = rig.go(script(|_| {
        next(|_, _| {
            sleep(ms(3), |_, _| {
                stay().timeout(ms(40), |_, _| wait()).named("four")
            })
            .named("three")
        })
        .named("two")
    }));
    rig.run_for(ms(100));
    let visits: Vec<_> = rig
        .trajectory(run.id())
        .iter()
        .map(|v| (v.step.to_string(), v.elapsed, v.ticks))
        .collect();
    assert_eq!(
        visits,
        [("two".into(), ms(3), 2), ("three".into(), ms(40), 3)]
    );
}

#[test]
fn a_switch_keeps_the_run_and_cleans_up_the_first_task() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let first = script(move |cx| {
        cx.child(&b, endless().tidy("child")).unwrap();
        switch(Fill { litres: 1 })
    });
    assert_eq!(rig.play(first.tidy("first")), Outcome::Done);
    assert_eq!(
        rig.log.take(),
        [
            "child at 0: cancelled: parent done",
            "first at 10: done",
            "enter"
        ]
    );
    assert_eq!(rig.events("switched"), ["0.020 #1 a.Fill.entry switched"]);
    assert_eq!(rig.flow_stats(rig.a.id()).done, 1);
}

#[test]
fn a_cancel_or_a_failed_cleanup_between_two_tasks_stops_the_second() {
    let mut rig = Rig::new();
    let run = rig.go(script(|_| switch(Fill { litres: 1 })).tidy("first"));
    rig.run_for(ms(5));
    assert!(rig.cancel(run.id(), "stop"));
    assert_eq!(rig.finish(&run), cancelled("stop"));
    let untidy = script(|_| switch(Fill { litres: 1 })).on_cleanup(|_, _| next(late));
    assert_eq!(code_of(&rig.play(untidy)), "late");
    assert_eq!(rig.log.take(), ["first at 0: done"]);
}

/// One step function that stands for a list of named steps.
struct Program {
    name: Name,
    steps: Vec<Name>,
    at: usize,
}

impl Task for Program {
    type Flow = Log;

    fn entry(&mut self, cx: &mut Ctx) -> Step<Self> {
        assert_eq!(cx.elapsed(), ms(0), "the same step again is a new step");
        self.at += 1;
        self.steps
            .get(self.at)
            .map_or_else(done, |&name| sleep(ms(1), Self::entry).named(name))
    }

    fn cleanup(&mut self, _: &mut Ctx, _: &Outcome) -> Step<Self> {
        done()
    }

    fn name(&self) -> Option<Name> {
        Some(self.name)
    }

    fn entry_name(&self) -> Option<Name> {
        Some(self.steps[0])
    }

    fn cleanup_name(&self) -> Option<Name> {
        Some(self.name)
    }
}

#[test]
fn steps_named_at_run_time_get_dense_ids_per_flow() {
    let mut rig = Rig::new();
    let ids = Rc::new(RefCell::new(Vec::new()));
    let seen = ids.clone();
    rig.observe(move |event: &Event| {
        if let (EventKind::StepEnded { .. }, Some(at)) = (event.kind, event.place) {
            seen.borrow_mut().push((
                at.flow_id().index(),
                at.task_id().index(),
                at.step_id().index(),
            ));
        }
    });
    for flow in [rig.a.clone(), rig.b.clone()] {
        let steps = ["잡기", "é", "é"].map(|step| rig.name(step)).into();
        let run = rig
            .start(
                &flow,
                Program {
                    name: rig.name("적재"),
                    steps,
                    at: 0,
                },
            )
            .unwrap();
        assert_eq!(rig.finish(&run), Outcome::Done);
    }
    assert_eq!(
        rig.trace.steps()[..4],
        ["a.적재.잡기", "a.적재.é", "a.적재.é", "a.적재.적재"]
    );
    assert_eq!(
        *ids.borrow(),
        [
            (0, 0, 0),
            (0, 0, 1),
            (0, 0, 1),
            (0, 0, 2),
            (1, 1, 3),
            (1, 1, 4),
            (1, 1, 4),
            (1, 1, 5)
        ]
    );
}

#[test]
fn the_admission_hook_sees_every_way_in() {
    let mut rig = Rig::new();
    let (log, b, c) = (rig.log.clone(), rig.b.clone(), rig.c.clone());
    rig.admit(move |_, start| {
        let parent = start.parent.map(|parent| parent.0);
        log.push(format!(
            "{:?} {} {parent:?} {}",
            start.kind,
            start.place.flow(),
            start.in_cleanup
        ));
        match start.task.downcast_ref() {
            Some(Fill { litres: 10.. }) => Err(Refusal::new("limit", "at most 9 l")),
            _ => Ok(()),
        }
    });
    let task = script(move |cx| {
        cx.child(&b, endless()).unwrap();
        cx.lane(endless()).unwrap();
        switch(Fill { litres: 10 })
    });
    let outcome = rig.play(task.on_cleanup(move |cx, _| cx.call(&c, lasting(1), finish)));
    assert_eq!(code_of(&outcome), "limit");
    let starts = [
        "Root a None false",
        "Child b Some(1) false",
        "Lane a Some(1) false",
        "Child c Some(1) true",
        "Switch a None false",
    ];
    assert_eq!(rig.log.take(), starts);
}

#[test]
fn an_admission_hook_that_panics_refuses() {
    let mut rig = Rig::new();
    rig.admit(|_, start| {
        if start.kind == StartKind::Root {
            panic!("bug")
        } else {
            Ok(())
        }
    });
    assert_eq!(rig.start(&rig.a, lasting(1)).unwrap_err().code, code::PANIC);
    assert!(rig.is_idle());
}

#[test]
fn a_flow_of_another_pump_is_refused() {
    let (one, other) = (Rig::new(), Rig::new());
    assert_eq!(
        one.start(&other.a, lasting(1)).unwrap_err().code,
        code::INVALID
    );
}
