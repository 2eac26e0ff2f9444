//! Holds of single flows, breakpoints and rules never leave the supervisor stuck, or moving.

use uniflow_control::*;

use crate::shop::*;

const LINE: &str = "
cycle: s.t
supervisor: { states: { aborting: s.off, completing: s.park } }
sequences:
  s:
    tasks:
      t:
        steps:
          - { set: { io.valve: true } }
          - { run: x.move_to, args: { position: 300 } }
          - { run: x.move_to, args: { position: 0 } }
      off: { steps: [{ run: x.disable }, { log: disabled }] }
      park: { steps: [{ run: y.move_to, args: { position: 50 } }] }
  other:
    tasks:
      light: { steps: [{ set: { io.lamp: true } }] }
      meddle: { steps: [{ set: { io.valve: true } }] }
";

fn running(sections: &str) -> Shop {
    Shop::running(&format!("{sections}{LINE}"))
}

#[test]
fn a_flow_that_is_held_by_itself_stays_so_through_a_hold_of_the_cell() {
    let mut shop = running("");
    shop.tell("hold_flow {flow: s}").unwrap();
    shop.go("hold", State::Held);
    expect_refusal(
        shop.tell("unhold_flow {flow: s}"),
        "wrong_state",
        "whole cell",
    );
    shop.go("unhold", State::Execute);
    assert!(shop.rests("x") < 100.0);
    shop.go("hold", State::Held);
    shop.go("complete", State::Completed);
}

#[test]
fn an_axis_of_the_program_that_was_held_can_be_resumed() {
    let mut shop = running("");
    shop.done("x.hold", "");
    shop.rests("x");
    shop.done("x.resume", "");
    shop.pass("x", 299.0);
}

#[test]
fn single_stepping_delays_no_stop_and_no_abort() {
    let mut shop = running("");
    shop.tell("step {flow: x}").unwrap();
    shop.tell("step {flow: s}").unwrap();
    shop.go("abort", State::Aborted);
    assert_eq!(shop.logged(), ["disabled"]);
    shop.tell("step {flow: y}").unwrap();
    shop.done("y.disable", "");
}

#[test]
fn the_task_of_aborting_cannot_be_held() {
    let mut shop = running("");
    shop.tell("abort").unwrap();
    let is_off = |cell: &VirtualCell| {
        let flows = cell.snapshot().flows;
        (flows.iter().flat_map(|flow| &flow.runs)).any(|run| &*run.run.task == "off")
    };
    assert!(shop.run_until(ms(5000), is_off));
    shop.go("hold_flow {flow: s}", State::Aborted);
}

#[test]
fn cancelling_the_last_cycle_stops_the_cell_instead_of_completing_it() {
    let mut shop = running("");
    shop.tell("complete").unwrap();
    let cancel = shop.handle().cancel_flow("s");
    shop.wait(cancel).unwrap();
    shop.reach(State::Stopped);
    assert_eq!(shop.rests("y"), 0.0);
}

#[test]
fn an_alarm_that_holds_stops_a_cell_that_cannot_be_held() {
    let mut shop = running("rules: { jam: { when: io.part, alarm: Jammed, command: hold } }");
    shop.tell("complete").unwrap();
    shop.input("part", true);
    shop.reach(State::Stopped);
    assert!((50.0..100.0).contains(&shop.rests("x")));
}

#[test]
fn a_sequence_that_is_started_directly_leaves_the_programs_outputs_alone() {
    let mut shop = running("");
    shop.done("other.light", "");
    shop.fails("other.meddle", "busy");
    shop.go("stop", State::Stopped);
    shop.done("other.meddle", "");
}

#[test]
fn a_hold_that_an_axis_does_not_confirm_is_an_alarm() {
    let mut shop = running("");
    shop.rig()
        .inject("x", uniflow_drivers::LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.tell("hold").unwrap();
    shop.advance(ms(11_000));
    assert!(
        shop.alarms().contains(&"x:stop_unconfirmed".into()),
        "{:?}",
        shop.alarms()
    );
    assert_ne!(shop.state(), State::Holding);
}

#[test]
fn a_flow_that_is_held_while_the_cell_is_stays_so() {
    let mut shop = running("");
    shop.go("hold", State::Held);
    shop.tell("hold_flow {flow: s}").unwrap();
    shop.go("unhold", State::Execute);
    assert!(shop.rests("x") < 100.0);
    shop.tell("unhold_flow {flow: s}").unwrap();
    shop.pass("x", 299.0);
}

const NESTED: &str = "
interlocks: { shut: { require: '!io.door', for: s.t } }
sequences:
  s:
    tasks:
      t:
        steps:
          - run: head.work
            timeout: 20s
            catch: [{ run: y.move_to, args: { position: 50 } }]
        cleanup: [{ run: y.move_to, args: { position: 60 } }]
  head:
    tasks:
      work:
        steps:
          - { run: x.move_to, args: { position: 100 } }
          - { name: further, run: x.move_to, args: { position: 300 } }
        cleanup: [{ run: x.move_to, args: { position: 0 } }]
";

#[test]
fn nothing_moves_when_the_caller_of_a_held_or_paused_task_is_ended() {
    let ends: [fn(&mut Shop); 4] = [
        |shop| drop(shop.handle().cancel_flow("s")),
        |shop| shop.input("door", true),
        |shop| drop(shop.done("x.stop", "")),
        |_its_timeout_runs_out| {},
    ];
    let halts = [
        "hold_flow {flow: head}",
        "hold_flow {flow: x}",
        "breakpoint {flow: head, step: further}",
    ];
    for (halt, end) in halts
        .into_iter()
        .flat_map(|halt| ends.map(|end| (halt, end)))
    {
        let mut shop = Shop::new(NESTED);
        let started = shop.start("s.t", "").unwrap();
        shop.pass("x", 50.0);
        shop.tell(halt).unwrap();
        shop.advance(ms(2000));
        let at = shop.rests("x");
        end(&mut shop);
        assert_ne!(shop.wait(started.ended).unwrap().outcome, Outcome::Done);
        assert_eq!((shop.rests("x"), shop.at("y")), (at, 0.0), "{halt}");
    }
}

#[test]
fn a_task_that_was_resumed_is_cleaned_up_as_any_other() {
    let mut shop = Shop::new(NESTED);
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.tell("hold_flow {flow: head}").unwrap();
    shop.tell("unhold_flow {flow: head}").unwrap();
    shop.input("door", true);
    shop.ends(started, Outcome::Failed, "interlock");
    assert_eq!((shop.at("x"), shop.at("y")), (0.0, 60.0));
}

#[test]
fn a_hold_while_a_rule_suspends_the_cell_keeps_it_from_going_on_by_itself() {
    let mut shop =
        running("rules: { starved: { when: io.part, warning: Empty, command: suspend } }");
    shop.input("part", true);
    assert_eq!(shop.state(), State::Suspending);
    shop.go("hold", State::Held);
    shop.input("part", false);
    assert!(shop.rests("x") < 150.0);
    shop.go("unhold", State::Execute);
    shop.pass("x", 299.0);
}

#[test]
fn a_cell_that_an_alarm_holds_cannot_be_completed() {
    let mut shop = running("rules: { jam: { when: io.part, alarm: Jammed, command: hold } }");
    shop.input("part", true);
    shop.reach(State::Held);
    expect_refusal(shop.tell("complete"), "wrong_state", "Jammed");
    assert_eq!(shop.rests("y"), 0.0);
}

#[test]
fn a_move_resumes_at_the_speed_that_was_set_while_it_was_held() {
    let mut shop = running("");
    shop.go("hold", State::Held);
    let held_at = shop.rests("x");
    shop.tell("speed {percent: 5}").unwrap();
    shop.go("unhold", State::Execute);
    shop.advance(ms(2000));
    assert!(
        (5.0..10.1).contains(&(shop.at("x") - held_at)),
        "{}",
        shop.at("x")
    );
    shop.pass("x", 299.0);
    assert_eq!((shop.state(), shop.alarms()), (State::Execute, vec![]));
}

#[test]
fn a_held_branch_that_is_outrun_stays_still_and_its_caller_goes_on() {
    let mut shop = Shop::new(&format!(
        "{NESTED}  race:
    tasks:
      t: {{ steps: [{{ any: [{{ run: head.work }}, {{ delay: 5s }}] }}, {{ run: y.move_to, args: {{ position: 9 }} }}] }}"
    ));
    let started = shop.start("race.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.tell("hold_flow {flow: head}").unwrap();
    shop.ends(started, Outcome::Done, "");
    assert!(shop.at("x") > 50.0 && shop.at("y") == 9.0);
}

#[test]
fn a_held_caller_stays_still_when_the_cleanup_that_it_waits_for_is_stopped() {
    let mut shop = Shop::new(NESTED);
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 299.0);
    shop.advance(ms(1000));
    shop.tell("hold_flow {flow: s}").unwrap();
    shop.done("x.stop", "");
    shop.ends(started, Outcome::Failed, "stopped");
    assert_eq!(shop.rests("y"), 0.0);
}

#[test]
fn only_a_commanded_stop_clears_up_after_a_held_cell() {
    let file = LINE.replace("completing:", "stopping:").replace(
        "      off:",
        "        cleanup: [{ run: x.move_to, args: { position: 0 } }]\n      off:",
    );
    let rule = "rules: { hot: { when: io.part, alarm: Hot, command: stop } }";
    let stops: [fn(&mut Shop); 3] = [
        |shop| shop.tell("stop").unwrap(),
        |shop| shop.input("part", true),
        |shop| drop(shop.handle().cancel_flow("s")),
    ];
    let ends = stops.map(|stop| {
        let mut shop = Shop::running(&format!("{rule}{file}"));
        shop.go("hold", State::Held);
        stop(&mut shop);
        shop.reach(State::Stopped);
        let end = (shop.at("x") > 50.0, shop.at("y"));
        shop.done("y.move_to", "position: 1");
        end
    });
    assert_eq!(ends, [(false, 50.0), (true, 0.0), (true, 0.0)]);
}
