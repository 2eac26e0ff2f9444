//! PackML states and their tasks.

use uniflow_control::State::*;
use uniflow_control::*;

use crate::shop::*;

fn with_all_state_tasks() -> Shop {
    let acting: Vec<_> = State::ALL
        .iter()
        .filter(|state| state.when_done().is_some())
        .collect();
    let attached: Vec<_> = acting
        .iter()
        .map(|state| format!("{state}: s.{state}"))
        .collect();
    let tasks: String = acting
        .iter()
        .map(|state| {
            format!("      {state}: {{ steps: [{{ delay: 10ms }}, {{ log: {state} }}] }}\n")
        })
        .collect();
    Shop::new(&format!(
        "cycle: s.cycle
supervisor: {{ states: {{ {} }} }}
sequences:
  s:
    tasks:
      cycle: {{ steps: [{{ run: x.move_by, args: {{ distance: 100 }} }}, {{ wait: '!io.part', timeout: 1s }}, {{ count: good }}] }}
{tasks}",
        attached.join(", ")
    ))
}

#[test]
fn the_transitions_are_those_of_packml() {
    let all_but = |states: &[State]| {
        State::ALL
            .iter()
            .copied()
            .filter(|state| !states.contains(state))
            .collect::<Vec<_>>()
    };
    let table = [
        (1, vec![Stopped, Completed], 15, Idle),
        (2, vec![Idle], 3, Execute),
        (
            3,
            all_but(&[Clearing, Stopped, Stopping, Aborting, Aborted]),
            7,
            Stopped,
        ),
        // PackML has only the first two.
        (
            4,
            vec![Suspended, Execute, Suspending, Unsuspending, Unholding],
            10,
            Held,
        ),
        (5, vec![Held], 12, Execute),
        (6, vec![Execute], 13, Suspended),
        (7, vec![Suspended], 14, Execute),
        (8, all_but(&[Aborting, Aborted]), 8, Aborted),
        (9, vec![Aborted], 1, Stopped),
        (10, vec![Suspended, Execute, Held], 16, Completed),
    ];
    for (number, from, through, to) in table {
        let (command, through) = (
            PackMl::from_number(number).unwrap(),
            State::from_number(through),
        );
        for state in State::ALL {
            assert_eq!(
                state.after(command),
                through.filter(|_| from.contains(state)),
                "{command} in {state}"
            );
        }
        assert_eq!(through.unwrap().when_done(), Some(to));
    }
}

#[test]
fn each_state_runs_its_task_on_the_way_through() {
    let mut shop = with_all_state_tasks();
    expect_refusal(shop.tell("start"), "wrong_state", "it takes: reset, abort");
    let walk = [
        ("reset", Idle),
        ("start", Execute),
        ("suspend", Suspended),
        ("unsuspend", Execute),
        ("hold", Held),
        ("unhold", Execute),
        ("complete", Completed),
        ("stop", Stopped),
        ("abort", Aborted),
        ("clear", Stopped),
    ];
    for (command, state) in walk {
        shop.go(command, state);
        shop.advance(ms(20));
    }
    let acting: Vec<_> = shop
        .states()
        .into_iter()
        .filter(|state| state.when_done().is_some())
        .map(State::name)
        .collect();
    assert_eq!(
        (acting.len(), shop.logged()),
        (
            walk.len(),
            acting.iter().map(|name| name.to_string()).collect()
        )
    );
    near(shop.at("x"), 100.0);
    assert_eq!(
        shop.snapshot().counts,
        Counts {
            cycles: 1,
            good: 1,
            rejected: 0
        }
    );
}

#[test]
fn a_stop_while_stopped_runs_no_task() {
    let mut shop = with_all_state_tasks();
    shop.go("stop", Stopped);
    shop.advance(ms(1000));
    assert_eq!(
        (shop.states(), shop.logged()),
        (vec![Stopping, Stopped], vec![])
    );
}

#[test]
fn hold_brings_devices_to_rest_pauses_timeouts_and_unhold_finishes_the_move_once() {
    let mut shop = with_all_state_tasks();
    shop.go("reset", Idle);
    shop.go("start", Execute);
    shop.pass("x", 30.0);
    shop.go("hold", Held);
    assert!(shop.rests("x") < 90.0);
    assert!(shop.status("x").held);
    shop.advance(ms(120_000));
    shop.input("part", true);
    shop.go("unhold", Execute);
    assert!(shop.run_until(ms(5000), |cell| {
        cell.snapshot().flows[3].runs[0].step.starts_with("wait")
    }));
    near(shop.at("x"), 100.0);
    shop.go("hold", Held);
    shop.advance(ms(5000));
    shop.input("part", false);
    shop.go("unhold", Execute);
    shop.pass("x", 150.0);
    assert_eq!(shop.alarms(), [""; 0]);
}

#[test]
fn complete_from_held_moves_nothing() {
    let mut shop = with_all_state_tasks();
    shop.go("reset", Idle);
    shop.go("start", Execute);
    shop.pass("x", 30.0);
    shop.go("hold", Held);
    let held_at = shop.at("x");
    shop.go("complete", Completed);
    assert_eq!(shop.rests("x"), held_at);
}

#[test]
fn the_program_owns_its_flows_while_it_runs_and_no_others() {
    let mut shop = with_all_state_tasks();
    let direct = shop.start("x.move_to", "position: 10").unwrap();
    expect_refusal(shop.tell("reset"), "busy", "needs `x`");
    shop.ends(direct, Outcome::Done, "");
    shop.go("reset", Idle);
    shop.done("x.move_to", "position: 0");
    shop.go("start", Execute);
    shop.go("hold", Held);
    shop.refused("s.starting", "", "busy", "");
    shop.done("y.move_to", "position: 10");
    expect_refusal(
        shop.tell("mode {mode: manual}"),
        "wrong_state",
        "the cell is held",
    );
}

#[test]
fn a_failure_of_the_program_aborts_with_its_first_cause_and_the_cell_can_be_recovered() {
    let mut shop = with_all_state_tasks();
    shop.go("reset", Idle);
    shop.go("start", Execute);
    shop.pass("x", 30.0);
    shop.rig().set("x", "alarm", true.into()).unwrap();
    shop.reach(Aborted);
    let alarms = shop.snapshot().alarms;
    let first: Vec<_> = alarms
        .iter()
        .filter(|alarm| alarm.first)
        .map(|alarm| (&*alarm.source, &*alarm.step))
        .collect();
    assert_eq!(first, [("x", "x.move_by.arrive")]);
    shop.refused("x.reset", "", "wrong_state", "give the command `clear`");
    shop.go("clear", Stopped);
    shop.done("x.reset", "");
    shop.home("x");
    shop.go("reset", Idle);
    assert_eq!(shop.alarms(), [""; 0]);
    shop.go("start", Execute);
    shop.pass("x", 150.0);
}

#[test]
fn cancelling_the_programs_task_stops_the_cell_without_an_alarm() {
    let mut shop = with_all_state_tasks();
    shop.go("reset", Idle);
    shop.go("start", Execute);
    shop.pass("x", 30.0);
    shop.done("x.stop", "");
    shop.reach(Stopped);
    assert_eq!(shop.alarms(), [""; 0]);
}

#[test]
fn the_program_does_not_start_in_manual_mode_and_a_step_can_complete_it() {
    let mut shop = Shop::unhomed(&format!(
        "cycle: s.t\n{}",
        task(
            "steps: [{ delay: 1s }, { count: good }, { if: cell.good == 3, then: [{ command: complete }] }]"
        )
    ));
    shop.tell("mode {mode: manual}").unwrap();
    shop.go("reset", Idle);
    expect_refusal(shop.tell("start"), "wrong_state", "manual");
    shop.tell("mode {mode: production}").unwrap();
    shop.go("start", Completed);
    assert_eq!(shop.snapshot().counts.cycles, 3);
}

#[test]
fn cleanup_may_move_after_a_stop_until_a_second_stop() {
    let mut shop = Shop::new(&task(
        "steps: [{ delay: 1min }]\ncleanup: [{ run: x.move_to, args: { position: 400 } }, { run: y.move_to, args: { position: 9 } }]",
    ));
    shop.start("s.t", "").unwrap();
    shop.tell("stop").unwrap();
    shop.pass("x", 20.0);
    shop.go("stop", Stopped);
    assert!(shop.rests("x") < 100.0 && shop.at("y") == 0.0);
}

#[test]
fn an_aborted_cell_names_what_aborted_it_and_not_an_older_alarm() {
    let mut shop = Shop::new(&task("steps: [{ wait: io.part, timeout: 1s }]"));
    shop.fails("s.t", "timeout");
    shop.go("abort", State::Aborted);
    shop.refused(
        "x.move_to",
        "position: 1",
        "wrong_state",
        "an abort was commanded",
    );
}

#[test]
fn an_alarm_that_returns_keeps_its_first_cause_and_shows_the_latest() {
    let steps = "args: { why: text }\nsteps: [{ name: quit, fail: '${why}' }]";
    let mut shop = Shop::new(&task(steps));
    let mut shown = |why: &str| {
        shop.run("s.t", &format!("why: {why}")).unwrap();
        let [alarm] = &shop.snapshot().alarms[..] else {
            panic!("{:?}", shop.alarms());
        };
        ["glue", "air", "parts"].map(|cause| alarm.message.contains(cause))
    };
    assert_eq!(shown("no glue"), [true, false, false]);
    assert_eq!(shown("no air"), [true, true, false]);
    assert_eq!(shown("no parts"), [true, false, true]);
    assert_eq!(shown("no glue"), [true, false, false]);
}
