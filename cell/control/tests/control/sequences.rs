//! Every kind of step.

use uniflow_control::*;
use uniflow_drivers::LinkFault;
use uniflow_file::parse_args;
use uniflow_value::{Args, Value};

use crate::shop::*;

#[test]
fn a_sequence_waits_sets_and_moves_in_order() {
    let mut shop = Shop::new(&task(
        "steps:
- { name: await_part, wait: 'io.part && io.air > 4', timeout: 5s }
- { name: light, set: { io.lamp: true } }
- { name: seen, if: '!io.lamp', then: [{ fail: the set ended early }] }
- { run: x.move_to, args: { position: 120 } }",
    ));
    let started = shop.start("s.t", "").unwrap();
    shop.input("part", true);
    let status = shop.status("s");
    assert_eq!(&*status.step, "await_part");
    assert_eq!(
        status.waiting_for,
        "`io.part && io.air > 4` (io.part is true, io.air is 0)"
    );
    assert_eq!(status.time_left, Some(ms(4950)));
    assert!(!shop.is_on("lamp"));
    shop.input("air", 5.5);
    shop.pass("x", 10.0);
    assert_eq!(shop.status("s").waiting_for, "x.move_to");
    assert!(
        shop.status("x")
            .waiting_for
            .starts_with("x.position to reach 120")
    );
    shop.ends(started, Outcome::Done, "");
    assert!(shop.is_on("lamp"));

    let events = shop.events.lock().unwrap();
    let steps = events.iter().filter_map(|event| match &event.kind {
        EventKind::Step {
            run,
            from: Some(from),
            ..
        } => Some(format!("{}.{}", run.flow, from.step)),
        _ => None,
    });
    assert_eq!(
        steps.collect::<Vec<_>>(),
        [
            "s.await_part",
            "s.light",
            "s.seen",
            "x.send",
            "x.arrive",
            "s.x.move_to"
        ]
    );
}

#[test]
fn a_timeout_says_what_was_waited_for_and_where() {
    let mut shop = Shop::new(&task(
        "steps: [{ name: await_part, wait: io.part, timeout: 1.5s }]",
    ));
    let record = shop.fails("s.t", "timeout");
    assert_eq!(
        record.message,
        "timed out after 1.5s waiting for `io.part` (io.part is false)"
    );
    assert_eq!((&*record.origin, record.took), ("s.t.await_part", ms(1500)));
    let alarm = &shop.snapshot().alarms[0];
    assert_eq!(
        (&*alarm.source, &*alarm.step, alarm.first, alarm.time),
        ("s", "s.t.await_part", true, shop.now())
    );
}

#[test]
fn one_false_sample_restarts_the_settling() {
    let mut shop = Shop::new(&task(
        "steps: [{ wait: io.part, settle: 200ms, timeout: 5s }]",
    ));
    let started = shop.start("s.t", "").unwrap();
    shop.input("part", true);
    shop.advance(ms(100));
    shop.input("part", false);
    shop.input("part", true);
    let took = shop.ends(started, Outcome::Done, "").took;
    assert!((ms(400)..=ms(420)).contains(&took), "{took:?}");
}

#[test]
fn a_stale_value_meets_no_condition_and_a_branch_on_it_waits_and_fails() {
    let mut shop = Shop::new(
        "sequences: { s: { tasks: {
  wait: { steps: [{ wait: '!io.part', timeout: 10s }] },
  branch: { steps: [{ if: io.part, then: [{ log: yes }], else: [{ log: no }] }] } } } }",
    );
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    assert!(shop.run_until(ms(10_000), |cell| cell.signal("io.part").is_none()));
    assert!(
        shop.fails("s.wait", "timeout")
            .message
            .contains("io.part is stale")
    );
    assert_eq!(shop.fails("s.branch", "stale").took, ms(2000));
    assert_eq!(shop.logged(), [""; 0]);
}

#[test]
fn arguments_variables_loops_and_results() {
    let mut shop = Shop::new(
        "
variables: { total: 0 }
positions: { row: { first: 10, pitch: 2.5 } }
sequences:
  s:
    tasks:
      pocket:
        args: { index: int, offset: { type: float, default: 1 } }
        results: { at: float }
        steps:
          - { if: index < 0, then: [{ return: { at: 0 } }], timeout: 1s }
          - return: { at: positions.row.first + index * positions.row.pitch + offset }
      t:
        vars: { i: -1 }
        results: { last: float }
        steps:
          - while: i < 2
            steps:
              - { run: pocket, args: { index: i }, into: pocket }
              - { log: 'pocket ${i} at ${pocket.at}' }
              - { set: { i: i + 1 } }
              - { repeat: 2, steps: [{ set: { vars.total: vars.total + 1 } }] }
          - { repeat: 0, steps: [{ fail: never }] }
          - { delay: '${i / 8}' }
          - { count: good }
          - return: { last: pocket.at }
",
    );
    let record = shop.done("s.t", "");
    assert_eq!(
        shop.logged(),
        ["pocket -1 at 0", "pocket 0 at 11", "pocket 1 at 13.5"]
    );
    assert_eq!(
        (record.results["last"].clone(), record.took),
        (Value::Float(13.5), ms(250))
    );
    assert_eq!(
        [shop.signal("vars.total"), shop.signal("cell.good")],
        [Some(6.into()), Some(1.into())]
    );
}

#[test]
fn a_computed_target_is_checked_against_the_limits_when_it_runs() {
    let mut shop = Shop::new(&task(
        "steps: [{ run: x.move_to, args: { position: io.air * 100 } }]",
    ));
    shop.input("air", 4.5);
    assert!(shop.fails("s.t", "out_of_range").message.contains("450"));
    assert_eq!(shop.rests("x"), 0.0);
}

#[test]
fn two_sequences_share_one_template() {
    let mut shop = Shop::new(
        "
positions: { a: 30 }
templates:
  picker: { params: [axis, to], tasks: { go: { steps: [{ run: axis.move_to, args: { position: to } }, { wait: axis.position > 1, timeout: 1s }] } } }
sequences:
  left: { template: picker, with: { axis: x, to: positions.a } }
  right: { template: picker, with: { axis: y, to: 60 } }
  both: { tasks: { go: { steps: [{ all: [{ run: left.go }, { run: right.go }] }] } } }
",
    );
    let took = shop.done("both.go", "").took;
    near(shop.at("x"), 30.0);
    near(shop.at("y"), 60.0);
    assert!(took < ms(1500), "they moved side by side: {took:?}");
}

#[test]
fn the_first_branch_of_any_to_end_decides_and_the_others_are_at_rest_before_the_next_step() {
    let mut shop = Shop::new(&task(
        "steps:
- any: [{ run: x.move_to, args: { position: 400 } }, { wait: io.part, timeout: never }]
- { if: x.moving, then: [{ fail: still moving }] }",
    ));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.input("part", true);
    shop.ends(started, Outcome::Done, "");
    assert!(shop.rests("x") < 120.0);
}

#[test]
fn a_failing_branch_of_all_cancels_the_others() {
    let mut shop = Shop::new(&task(
        "steps:
- all:
  - { run: x.move_to, args: { position: 400 } }
  - steps: [{ delay: 1s }, { name: jam, fail: 'jammed at ${io.order}', code: jam }]",
    ));
    let record = shop.fails("s.t", "jam");
    assert_eq!(
        (&*record.message, &*record.origin),
        ("jammed at 0", "s.t/steps.jam")
    );
    assert!(shop.rests("x") < 150.0);
}

#[test]
fn retry_then_on_timeout_then_catch() {
    let mut shop = Shop::new(&task(
        "steps:
- retry: 2
  retry_delay: 1s
  steps: [{ log: try }, { wait: io.part, timeout: 100ms }]
  on_timeout: [{ log: 'gave up on ${error.code}' }]
  catch: [{ log: wrong handler }]
- steps: [{ fail: no good, code: bad, on_timeout: [{ log: wrong handler }] }]
  catch: [{ log: '${error.code} ${error.message}' }]",
    ));
    assert_eq!(shop.done("s.t", "").took, ms(2300));
    assert_eq!(
        shop.logged(),
        ["try", "try", "try", "gave up on timeout", "bad no good"]
    );
}

#[test]
fn a_retried_relative_move_keeps_its_first_target() {
    let mut shop = Shop::new(&task(
        "steps: [{ repeat: 2, steps: [{ run: x.move_by, args: { distance: 150 }, timeout: 1s, retry: 5 }] }]",
    ));
    shop.done("s.t", "");
    near(shop.at("x"), 300.0);
}

#[test]
fn catch_and_retry_never_see_a_cancel() {
    let mut shop = Shop::new(&task(
        "steps: [{ run: x.move_to, args: { position: 400 }, retry: 3, catch: [{ log: caught }] }]
cleanup: [{ log: cleaned }]",
    ));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 20.0);
    drop(shop.handle().cancel_flow("x"));
    shop.ends(started, Outcome::Failed, "cancelled");
    assert_eq!(shop.logged(), ["cleaned"]);
    assert!(shop.rests("x") < 100.0);
    assert_eq!(shop.alarms(), [""; 0]);
}

#[test]
fn cleanup_runs_once_children_first_however_the_task_ends() {
    let file = "
sequences:
  inner: { tasks: { t: { steps: [{ wait: io.part, timeout: 1s }], cleanup: [{ delay: 100ms }, { log: inner }] } } }
  s: { tasks: { t: { steps: [{ run: inner.t }], cleanup: [{ log: outer }] } } }";
    type End = fn(&mut Shop, u64);
    let ends: [(End, _); 5] = [
        (|shop, _| shop.input("part", true), Outcome::Done),
        (|_, _| {}, Outcome::Failed),
        (
            |shop, run| drop((shop.handle().cancel(run), shop.handle().cancel(run))),
            Outcome::Cancelled,
        ),
        (|shop, _| shop.tell("stop").unwrap(), Outcome::Cancelled),
        (|shop, _| shop.tell("abort").unwrap(), Outcome::Cancelled),
    ];
    for (end, outcome) in ends {
        let mut shop = Shop::unhomed(file);
        let started = shop.start("s.t", "").unwrap();
        shop.advance(ms(100));
        end(&mut shop, started.run);
        assert_eq!(shop.wait(started.ended).unwrap().outcome, outcome);
        shop.advance(ms(1000));
        assert_eq!(shop.logged(), ["inner", "outer"]);
    }
}

#[test]
fn a_cleanup_has_a_deadline() {
    let mut shop = Shop::unhomed(&task(
        "steps: []\ncleanup: [{ wait: io.part, timeout: never }]\ncleanup_timeout: 2s",
    ));
    assert_eq!(shop.fails("s.t", "cleanup_timeout").took, ms(2000));
}

#[test]
fn after_a_cleanup_step_fails_only_the_stops_and_safe_states_follow() {
    let mut shop = Shop::new(&task(
        "steps: [{ set: { io.valve: true } }]
cleanup:
- { wait: io.part, timeout: 1s }
- { run: x.move_to, args: { position: 100 } }
- { while: io.valve, steps: [{ delay: 1s }] }
- { set: { io.lamp: true, io.valve: false } }
- { run: y.disable }",
    ));
    shop.fails("s.t", "timeout");
    assert_eq!(
        (shop.rests("x"), shop.is_on("lamp"), shop.is_on("valve")),
        (0.0, false, false)
    );
    assert_eq!(shop.signal("y.enabled"), Some(false.into()));
}

#[test]
fn a_cleanups_safe_value_is_not_lost_with_the_link() {
    let mut shop = Shop::unhomed(&task(
        "steps: [{ set: { io.valve: true } }, { wait: io.part, timeout: 5s }]\ncleanup: [{ set: { io.valve: false } }]",
    ));
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(100));
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.ends(started, Outcome::Failed, "timeout");
    shop.advance(ms(1000));
    assert!(shop.is_on("valve") && shop.alarms().contains(&"io:stop_unconfirmed".into()));
    shop.rig().clear_faults("plc").unwrap();
    shop.advance(ms(10_000));
    assert!(!shop.is_on("valve"));
}

#[test]
fn events_posted_since_the_task_began_are_taken_in_order_and_older_ones_are_not() {
    let mut shop = Shop::unhomed(&task(
        "steps:
- { delay: 1s }
- { repeat: 2, steps: [{ event: order, into: order, timeout: 1s }, { log: 'got ${order.n}' }] }
- { event: order, timeout: 1s }",
    ));
    let post = |shop: &mut Shop, payload| {
        let reply = shop.handle().post("order", parse_args(payload).unwrap());
        shop.wait(reply).unwrap();
    };
    post(&mut shop, "n: 0");
    let started = shop.start("s.t", "").unwrap();
    post(&mut shop, "n: 1");
    post(&mut shop, "n: 2");
    shop.ends(started, Outcome::Failed, "timeout");
    assert_eq!(shop.logged(), ["got 1", "got 2"]);
    let unknown = shop.handle().post("odrer", Args::new());
    expect_refusal(shop.wait(unknown), "unknown_event", "did you mean `order`");
}

#[test]
fn a_task_that_falls_too_far_behind_its_events_is_told() {
    let mut shop = Shop::unhomed(&task(
        "steps: [{ repeat: 300, steps: [{ post: tick }] }, { event: tick, timeout: 1s }]",
    ));
    assert!(
        shop.fails("s.t", "overloaded")
            .message
            .starts_with("44 `tick` events were lost")
    );
}

#[test]
fn breakpoints_and_single_steps() {
    let mut shop = Shop::unhomed(&task(
        "steps: [{ log: a }, { name: second, log: b }, { name: third, wait: io.part, timeout: 1s }, { log: c }]",
    ));
    expect_refusal(
        shop.tell("breakpoint {flow: s, step: secnod}"),
        "bad_argument",
        "did you mean `second`",
    );
    shop.tell("breakpoint {flow: s, step: t.second}").unwrap();
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(5000));
    assert_eq!(
        (shop.logged(), shop.status("s").paused),
        (vec!["a".into()], true)
    );
    shop.tell("step {flow: s}").unwrap();
    shop.advance(ms(5000));
    assert_eq!((shop.logged().len(), &*shop.status("s").step), (2, "third"));
    shop.input("part", true);
    shop.tell("continue {flow: s}").unwrap();
    shop.ends(started, Outcome::Done, "");
    assert_eq!(shop.logged(), ["a", "b", "c"]);
}

#[test]
fn a_loop_that_never_waits_can_still_be_stopped() {
    let mut shop = Shop::unhomed(&task("steps: [{ repeat: forever, steps: [] }]"));
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(2));
    shop.go("stop", State::Stopped);
    shop.ends(started, Outcome::Cancelled, "stopped");
}

#[test]
fn a_step_that_fails_leaves_nothing_of_the_last_pass_in_its_into() {
    let file = "sequences:
  s:
    tasks:
      read: { results: { code: int }, steps: [{ wait: io.part, timeout: 1s }, { return: { code: 7 } }] }
      by_run:
        steps: [{ repeat: 2, steps: [{ run: read, into: r, catch: [] }, { set: { io.level: r.code } }, { count: good }, { delay: 1s }] }]
      by_event:
        steps: [{ repeat: 2, steps: [{ event: go, into: r, timeout: 1s, catch: [] }, { set: { io.level: r.code } }, { count: good }] }]";
    for task in ["s.by_run", "s.by_event"] {
        let mut shop = Shop::unhomed(file);
        let started = shop.start(task, "").unwrap();
        let _ = shop
            .handle()
            .post("go", [("code".to_owned(), 7.into())].into());
        shop.input("part", true);
        shop.input("part", false);
        shop.ends(started, Outcome::Failed, "stale");
        assert_eq!(shop.signal("cell.good"), Some(1.into()));
    }
}

#[test]
fn an_any_of_events_takes_one_and_leaves_the_other() {
    let mut shop = Shop::unhomed(&task(
        "steps:
- delay: 1s
- { repeat: 2, steps: [{ any: [{ event: a, into: e, timeout: 1s }, { event: b, into: e, timeout: 1s }] }, { set: { io.level: size(e) } }] }",
    ));
    let started = shop.start("s.t", "").unwrap();
    for event in ["a", "b"] {
        let _ = shop.handle().post(event, Default::default());
    }
    shop.ends(started, Outcome::Done, "");
}

#[test]
fn a_step_that_reads_its_own_into_can_be_retried() {
    let mut shop = Shop::unhomed(
        "sequences:
  s:
    tasks:
      next: { args: { n: int }, results: { n: int }, steps: [{ wait: n == 0 || io.part, timeout: 1s }, { return: { n: n + 1 } }] }
      t: { steps: [{ run: next, args: { n: 0 }, into: r }, { run: next, args: { n: r.n }, into: r, retry: 3 }, { set: { io.level: r.n } }] }",
    );
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(1500));
    shop.input("part", true);
    shop.ends(started, Outcome::Done, "");
    assert_eq!(shop.signal("io.level"), Some(2.into()));
}
