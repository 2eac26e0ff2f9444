//! A stop, a broken interlock or an open guard at an awkward moment: nothing goes on as if it had not come.

use uniflow_control::*;
use uniflow_drivers::LinkFault;

use crate::shop::*;

const SHUT: &str = "interlocks: { shut: { require: '!io.door', for: [x.move_to, io.valve] } }\n";
const DOOR: &str = "guards: { door: { open: io.door, then: hold } }\n";
const FAR: &str = "{ run: x.move_to, args: { position: 400 } }";

/// A cycle whose subtask `dip` retracts `y` in its cleanup, after which `x` travels.
fn dipping(sections: &str, call: &str, dip: &str) -> Shop {
    let mut shop = Shop::new(&format!(
        "{sections}
cycle: s.t
sequences:
  s:
    tasks:
      t: {{ steps: [{call}, {FAR}] }}
      dip:
        steps: [{{ run: y.move_to, args: {{ position: 100 }} }}, {dip}]
        cleanup: [{{ name: dwell, delay: 1s }}, {{ run: y.move_to, args: {{ position: 0 }} }}]
"
    ));
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    let dwells = |cell: &VirtualCell| {
        let flows = cell.snapshot().flows;
        (flows.iter().flat_map(|flow| &flow.runs)).any(|run| &*run.step == "dwell")
    };
    assert!(shop.run_until(ms(10_000), dwells));
    shop
}

#[test]
fn a_branch_that_ends_first_does_not_hide_a_broken_interlock() {
    let steps =
        format!("steps: [{{ any: [{{ wait: io.door, timeout: never }}, {FAR}] }}, {{ log: on }}]");
    let mut shop = Shop::new(&format!("{SHUT}{}", task(&steps)));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.input("door", true);
    let record = shop.ends(started, Outcome::Failed, "interlock");
    assert!(record.origin.starts_with("x.move_to."), "{record:?}");
    assert_eq!(shop.logged(), [""; 0]);
}

#[test]
fn a_timeout_while_an_axis_halts_does_not_turn_its_stop_into_a_retry() {
    let steps = "steps: [{ run: x.move_to, args: { position: 400 }, timeout: 1s, retry: 9 }]";
    let mut shop = Shop::new(&task(steps));
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(995));
    shop.start("x.stop", "").unwrap();
    shop.ends(started, Outcome::Failed, "stopped");
    assert!(shop.rests("x") < 150.0);
}

#[test]
fn a_catch_does_not_hide_one_branchs_interlock_behind_anothers_failure() {
    let steps = "steps: [{ all: [{ fail: oops }, { set: { io.valve: true } }], catch: [] }]";
    let mut shop = Shop::new(&format!("{SHUT}{}", task(steps)));
    shop.input("door", true);
    shop.fails("s.t", "interlock");
}

#[test]
fn stopping_the_move_of_a_cleanup_ends_the_task_that_relies_on_it() {
    let mut shop = dipping("", "{ run: dip }", "{ log: dipped }");
    shop.advance(ms(1300));
    shop.done("y.stop", "");
    shop.reach(State::Stopped);
    assert!(shop.rests("y") > 10.0);
    assert_eq!(shop.at("x"), 0.0);
}

#[test]
fn a_task_whose_own_cleanup_was_cut_short_is_not_done() {
    let mut shop = Shop::new(&task(&format!("steps: []\ncleanup: [{FAR}]")));
    let started = shop.start("s.t", "").unwrap();
    shop.pass("x", 50.0);
    shop.done("x.stop", "");
    shop.ends(started, Outcome::Failed, "stopped");
}

#[test]
fn a_cycle_whose_cleanup_a_guard_cut_short_cannot_be_unheld() {
    for (call, dip) in [
        ("{ run: dip }", "{ log: dipped }"),
        ("{ run: dip, catch: [] }", "{ fail: oops }"),
    ] {
        let mut shop = dipping(DOOR, call, dip);
        shop.input("door", true);
        shop.advance(ms(3000));
        shop.input("door", false);
        assert_eq!(shop.state(), State::Stopped, "{call}");
        near(shop.rests("y"), 100.0);
        assert_eq!(shop.at("x"), 0.0);
    }
}

#[test]
fn the_cell_is_not_held_until_a_cleanup_under_way_has_ended() {
    let mut shop = dipping("", "{ run: dip }", "{ log: dipped }");
    shop.go("hold", State::Held);
    near(shop.rests("y"), 0.0);
    shop.go("unhold", State::Execute);
    shop.pass("x", 10.0);
}

#[test]
fn a_held_task_that_a_cancel_an_interlock_or_a_stop_ends_moves_nothing() {
    let ends: [fn(&mut Shop); 3] = [
        |shop| drop(shop.handle().cancel_flow("s")),
        |shop| shop.input("door", true),
        |shop| drop(shop.done("x.stop", "")),
    ];
    for end in ends {
        let body = format!(
            "steps: [{{ set: {{ io.valve: true }} }}, {FAR}]\ncleanup: [{{ run: y.move_to, args: {{ position: 50 }} }}]"
        );
        let mut shop = Shop::new(&format!("{SHUT}cycle: s.t\n{}", task(&body)));
        shop.go("reset", State::Idle);
        shop.go("start", State::Execute);
        shop.pass("x", 50.0);
        shop.go("hold", State::Held);
        end(&mut shop);
        shop.advance(ms(3000));
        assert_eq!(shop.at("y"), 0.0);
        assert_ne!(shop.state(), State::Held);
    }
}

#[test]
fn an_output_whose_interlock_went_stale_with_it_is_made_safe_on_reconnection() {
    let mut shop = Shop::new(SHUT);
    shop.done("io.set", "valve: true");
    shop.rig()
        .inject("plc", LinkFault::Unplugged, u32::MAX)
        .unwrap();
    shop.advance(ms(5000));
    shop.rig().clear_faults("plc").unwrap();
    shop.advance(ms(10_000));
    assert!(!shop.is_on("valve"));
    shop.done("io.set", "valve: true");
    shop.advance(ms(1000));
    assert!(shop.is_on("valve"));
}

#[test]
fn an_interlock_on_a_devices_set_guards_its_outputs() {
    let mut shop = Shop::new(&format!(
        "interlocks: {{ shut: {{ require: '!io.door', for: io.set }} }}\n{}",
        task("steps: [{ set: { io.valve: true } }]")
    ));
    shop.input("door", true);
    shop.fails("s.t", "interlock");
    shop.done("io.set", "valve: false");
}

#[test]
fn a_cleanup_that_may_not_move_still_sets_safe_values_by_task() {
    let body = "steps: [{ set: { io.valve: true } }, { delay: 1h }]
cleanup: [{ run: io.set, args: { valve: false, lamp: true } }]";
    let mut shop = Shop::new(&format!("{DOOR}{}", task(body)));
    let started = shop.start("s.t", "").unwrap();
    shop.advance(ms(100));
    shop.input("door", true);
    shop.ends(started, Outcome::Cancelled, "stopped");
    assert_eq!((shop.is_on("valve"), shop.is_on("lamp")), (false, false));
}

#[test]
fn a_stop_of_the_cell_does_not_undo_a_disable() {
    for sent in [false, true] {
        let mut shop = Shop::new("");
        let disable = shop.handle().start("x", "disable", Default::default());
        if sent {
            shop.advance(ms(0));
        }
        shop.go("stop", State::Stopped);
        let started = shop.wait(disable).unwrap();
        shop.ends(started, Outcome::Done, "");
        assert_eq!(shop.signal("x.enabled"), Some(false.into()));
    }
}
