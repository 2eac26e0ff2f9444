//! Claims, and occupancy by position.

use uniflow_control::*;

use crate::shop::*;

const ZONE: &str = "
zones:
  b: { members: { left: { x: [100, 400] }, right: { y: [100, 400] } } }
templates:
  picker:
    params: [axis, me]
    tasks:
      visit:
        steps:
          - claim: b
            timeout: 30s
            steps: [{ log: '${text(me)}' }, { run: axis.move_to, args: { position: 150 } }]
          - { run: axis.move_to, args: { position: 0 } }
      stay: { steps: [{ claim: b, timeout: 2s, steps: [{ run: axis.move_to, args: { position: 150 } }] }] }
      barge: { steps: [{ run: axis.move_to, args: { position: 150 } }] }
      often: { steps: [{ repeat: 3, steps: [{ run: visit }] }] }
sequences:
  left: { template: picker, with: { axis: x, me: 1 } }
  right: { template: picker, with: { axis: y, me: 2 } }
  third: { tasks: { t: { steps: [{ claim: b, timeout: 30s, steps: [{ log: '3' }, { claim: b, timeout: 1s, steps: [] }] }] } } }
";

#[test]
fn claims_are_granted_in_turn_and_members_are_never_inside_together() {
    let mut shop = Shop::new(ZONE);
    let runs = ["left.often", "right.often", "third.t"].map(|task| {
        shop.advance(ms(1));
        shop.start(task, "").unwrap()
    });
    shop.pass("x", 50.0);
    assert_eq!(
        shop.status("right").waiting_for,
        "zone `b`: `left` holds it"
    );
    let inside = |cell: &VirtualCell, axis| {
        cell.rig().get(axis, "position").unwrap().as_f64().unwrap() >= 100.0
    };
    assert!(!shop.run_until(ms(30_000), |cell| inside(cell, "x") && inside(cell, "y")));
    runs.into_iter()
        .for_each(|run| drop(shop.ends(run, Outcome::Done, "")));
    assert_eq!(shop.logged(), ["1", "2", "3", "1", "2", "1", "2"]);
}

#[test]
fn every_move_into_a_zone_needs_the_claim() {
    let mut shop = Shop::new(ZONE);
    shop.refused("x.move_to", "position: 100", "zone", "needs its claim");
    shop.refused("x.move_by", "distance: 120", "zone", "needs its claim");
    shop.fails("left.barge", "zone");
    assert_eq!(shop.rests("x"), 0.0);
    shop.done("x.move_to", "position: 99");
}

#[test]
fn a_zone_stays_occupied_after_its_claim_until_the_member_has_left() {
    let mut shop = Shop::new(ZONE);
    shop.done("left.stay", "");
    assert_eq!(shop.snapshot().zones[0].holder, None);
    let blocked = shop.fails("right.stay", "timeout");
    assert!(
        blocked
            .message
            .contains("`left` is inside (x.position is 150.00)"),
        "{blocked:?}"
    );
    // The occupant passes those that wait for it to leave.
    let waiting = shop.start("right.visit", "").unwrap();
    shop.done("left.visit", "");
    shop.ends(waiting, Outcome::Done, "");
}

#[test]
fn an_unhomed_member_counts_as_inside_and_may_home_out_of_it() {
    let mut shop = Shop::unhomed(ZONE);
    assert_eq!(shop.snapshot().zones[0].inside.len(), 2);
    shop.home("x");
    assert!(
        shop.fails("left.stay", "timeout")
            .message
            .contains("y.position is unknown or not homed")
    );
    shop.home("y");
    shop.done("left.stay", "");
}

#[test]
fn an_override_is_a_warning_and_ends_when_the_program_starts() {
    let mut shop = Shop::new(ZONE);
    shop.done("left.stay", "");
    shop.tell("override {zone: b}").unwrap();
    assert_eq!(shop.alarms(), ["b:zone_override"]);
    shop.done("y.move_to", "position: 110");
    shop.go("reset", State::Idle);
    assert_eq!(shop.alarms(), [""; 0]);
    shop.refused("y.move_to", "position: 120", "zone", "`left` is inside");
    shop.done("y.move_to", "position: 0");
    shop.go("start", State::Execute);
    expect_refusal(shop.tell("override {zone: b}"), "wrong_state", "execute");
}

#[test]
fn a_move_that_only_crosses_a_zone_needs_it_too_and_a_second_axis_can_keep_clear() {
    let mut shop = Shop::new("zones: { b: { members: { arm: { x: [100, 200], y: [50, 400] } } } }");
    shop.done("x.move_to", "position: 300");
    shop.done("y.move_to", "position: 60");
    shop.refused("x.move_to", "position: 0", "zone", "needs its claim");
    shop.done("y.move_to", "position: 0");
    shop.start("x.move_to", "position: 0").unwrap();
    shop.refused("y.move_to", "position: 60", "zone", "needs its claim");
}

#[test]
fn several_zones_are_taken_at_once_so_opposite_orders_do_not_deadlock() {
    let mut shop = Shop::unhomed(
        "
zones: { a: {}, b: {} }
sequences:
  one: { tasks: { t: { steps: [{ repeat: 5, steps: [{ claim: [a, b], timeout: 5s, steps: [{ delay: 1s }] }] }] } } }
  two: { tasks: { t: { steps: [{ repeat: 5, steps: [{ claim: [b, a], timeout: 5s, steps: [{ delay: 1s }] }] }] } } }
  nested: { tasks: { t: { steps: [{ claim: a, timeout: 5s, steps: [{ delay: 1s }, { claim: b, timeout: 5s, steps: [{ fail: oops }], catch: [] }] }] } } }",
    );
    let runs = ["nested.t", "one.t", "two.t"].map(|task| shop.start(task, "").unwrap());
    let began = shop.now();
    runs.into_iter()
        .for_each(|run| drop(shop.ends(run, Outcome::Done, "")));
    assert_eq!(shop.now() - began, ms(11_000));
    assert!(
        shop.snapshot()
            .zones
            .iter()
            .all(|zone| zone.holder.is_none() && zone.waiting.is_empty())
    );
}

#[test]
fn one_that_holds_another_zone_does_not_starve_those_in_line() {
    let mut shop = Shop::unhomed(
        "
zones: { own: {}, shared: {} }
sequences:
  eager:
    tasks:
      twice:
        steps:
          - claim: own
            timeout: 1s
            steps:
              - { claim: shared, timeout: 5s, steps: [{ log: '1' }, { delay: 1s }] }
              - { claim: shared, timeout: 5s, steps: [{ log: '1' }] }
  patient: { tasks: { t: { steps: [{ delay: 10ms }, { claim: shared, timeout: 5s, steps: [{ log: '2' }] }] } } }",
    );
    let runs = ["eager.twice", "patient.t"].map(|task| shop.start(task, "").unwrap());
    runs.into_iter()
        .for_each(|run| drop(shop.ends(run, Outcome::Done, "")));
    assert_eq!(shop.logged(), ["1", "2", "1"]);
}

#[test]
fn a_move_that_an_override_let_in_does_not_outlast_it() {
    let mut shop = Shop::new(ZONE);
    shop.tell("override {zone: b}").unwrap();
    let started = shop.start("x.move_to", "position: 300").unwrap();
    shop.pass("x", 10.0);
    shop.tell("hold_flow {flow: x}").unwrap();
    shop.done("y.move_to", "position: 150");
    shop.tell("override {zone: b, on: false}").unwrap();
    shop.tell("unhold_flow {flow: x}").unwrap();
    shop.ends(started, Outcome::Failed, "zone");
    assert!(shop.rests("x") < 100.0);
}
