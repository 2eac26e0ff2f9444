//! Children and lanes.

use crate::rig::*;

#[test]
fn a_parent_waits_for_all_its_children() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let outcome = rig.play(script(move |cx| {
        join_all(
            [
                cx.child(&b, lasting(30)).unwrap(),
                cx.lane(lasting(10)).unwrap(),
            ],
            finish,
        )
    }));
    assert_eq!((outcome, rig.now()), (Outcome::Done, ms(30)));
}

#[test]
fn the_first_failure_ends_a_join_and_keeps_its_origin() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let outcome = rig.play(script(move |cx| {
        let slow = cx.lane(endless().tidy("slow")).unwrap();
        join_all(
            [slow, cx.child(&b, script(|_| sleep(ms(5), late))).unwrap()],
            finish,
        )
    }));
    assert_eq!(
        outcome.to_string(),
        "failed: too late (late at b.Script.late)"
    );
    assert_eq!(rig.log.take(), ["slow at 5: cancelled: parent failed"]);
}

#[test]
fn joining_any_goes_on_once_the_others_have_cleaned_up() {
    let mut rig = Rig::new();
    let race = script(|cx| {
        join_any(
            [lasting(90).tidy("slow"), lasting(20)].map(|task| cx.lane(task).unwrap()),
            finish,
        )
    });
    assert_eq!((rig.play(race), rig.now()), (Outcome::Done, ms(30)));
    assert_eq!(
        rig.log.take(),
        [format!("slow at 20: cancelled: {}", reason::OUTRUN)]
    );
    assert_eq!(
        code_of(&rig.play(script(|_| join_any([], finish)))),
        code::INVALID
    );
}

#[test]
fn a_call_fails_if_the_child_is_refused_or_cancelled() {
    let mut rig = Rig::new();
    let call = |flow: Flow<Log>| script(move |cx| cx.call(&flow, endless(), finish));
    let first = rig.start(&rig.c, call(rig.b.clone())).unwrap();
    rig.settle();
    let second = call(rig.b.clone());
    assert_eq!(code_of(&rig.play(second)), code::BUSY);
    rig.cancel_flow(rig.b.id(), "operator");
    assert_eq!(code_of(&rig.finish(&first)), code::CHILD_CANCELLED);
}

#[test]
fn a_cancel_reaches_every_descendant_and_cleans_up_from_the_leaves() {
    let mut rig = Rig::new();
    let b = rig.b.clone();
    let root = rig.go(script(move |cx| {
        let b = b.clone();
        let lane = script(move |cx| cx.call(&b, endless().tidy("leaf"), finish));
        join_all(cx.lane(lane.tidy("lane")), finish)
    })
    .tidy("root"));
    rig.settle();
    let family: Vec<_> = rig
        .runs()
        .iter()
        .map(|run| (run.parent.map(|parent| parent.0), run.root, run.is_lane))
        .collect();
    assert_eq!(
        family,
        [
            (None, root.id(), false),
            (Some(1), root.id(), true),
            (Some(2), root.id(), false)
        ]
    );
    assert_eq!(rig.runs_of(rig.a.id()).len(), 2);

    rig.cancel(root.id(), "stop");
    rig.run_for(ms(5));
    let cleaning: Vec<_> = rig.runs().iter().map(|run| run.in_cleanup).collect();
    assert_eq!(cleaning, [false, false, true]);
    rig.finish(&root);
    assert_eq!(
        rig.log.take(),
        [
            "leaf at 0: cancelled: stop",
            "lane at 10: cancelled: stop",
            "root at 20: cancelled: stop"
        ]
    );
}

#[test]
fn the_children_of_a_late_cleanup_end_before_the_run() {
    let mut rig = Rig::with(Config {
        cleanup_timeout: ms(50),
        ..manual()
    });
    let task = lasting(0).on_cleanup(|cx, _| join_all(cx.lane(endless().tidy("helper")), finish));
    assert_eq!(
        (code_of(&rig.play(task)), rig.now()),
        (code::CLEANUP_TIMEOUT, ms(60))
    );
    assert_eq!(rig.log.take(), ["helper at 50: cancelled: parent failed"]);
}

#[test]
fn a_start_beside_is_never_busy_and_keeps_the_flow_busy() {
    let mut rig = Rig::new();
    let (a, main) = (rig.a.clone(), rig.go(lasting(10)));
    rig.start_beside(&a, lasting(20)).unwrap();
    rig.start(
        &rig.b,
        script(move |cx| join_all(cx.child_beside(&a, lasting(30)), finish)),
    )
    .unwrap();
    rig.finish(&main);
    assert_eq!(rig.runs_of(rig.a.id()).len(), 2);
    assert_eq!(rig.start(&rig.a, lasting(1)).unwrap_err().code, code::BUSY);
    assert!(rig.run_until_idle());
    assert_eq!(rig.flow_stats(rig.a.id()).done, 3);
}

#[test]
fn endless_recursion_is_refused() {
    fn recurse() -> Script {
        script(|cx| {
            cx.lane(recurse())
                .map_or_else(fail_with, |run| join_all([run], finish))
        })
    }
    let outcome = Rig::new().play(recurse());
    assert_eq!(outcome.failure().unwrap().message, "runs may nest 256 deep");
}

#[test]
fn name_parent_and_lane_can_be_chosen_at_run_time() {
    let mut rig = Rig::new();
    let parent = rig.go(endless());
    let options = uniflow::StartOptions {
        name: Some(rig.name("halt")),
        parent: Some(parent.id()),
        beside: true,
    };
    let child = rig.start_with(&rig.a, endless(), options).unwrap();
    let info = rig.info(child.id()).unwrap();
    assert_eq!(
        (info.place.task(), info.parent, info.is_lane),
        ("halt", Some(parent.id()), true)
    );
    rig.cancel(parent.id(), "stop");
    rig.finish(&parent);
    assert_eq!(child.outcome(), Some(&cancelled("stop")));
    assert_eq!(
        rig.start_with(&rig.b, endless(), options).unwrap_err().code,
        code::STOPPING
    );
}

#[test]
fn a_run_whose_cleanup_is_over_takes_no_new_child_and_leaves_none() {
    let mut rig = Rig::new();
    let run = rig.go(script(|_| done()).on_cleanup(|cx, _| {
        cx.lane(endless().tidy("helper")).unwrap();
        uniflow::no_cleanup()
    }));
    rig.run_for(ms(5));
    let options = uniflow::StartOptions {
        parent: Some(run.id()),
        ..Default::default()
    };
    assert_eq!(
        rig.start_with(&rig.b, endless(), options).unwrap_err().code,
        code::STOPPING
    );
    assert_eq!(rig.finish(&run), Outcome::Done);
    assert_eq!(
        rig.events("cleanup").len(),
        1,
        "only the helper shows a cleanup"
    );
}

#[test]
fn the_losers_of_a_race_take_no_step_after_it_is_decided() {
    let mut rig = Rig::new();
    let chatty = || {
        script(|cx| {
            cx.flow.push("step");
            next(Script::entry)
        })
    };
    rig.play(script(move |cx| {
        join_any(
            [lasting(0), chatty()].map(|task| cx.lane(task).unwrap()),
            finish,
        )
    }));
    assert_eq!(rig.log.take().len(), 2, "as many as the winner took");
}
