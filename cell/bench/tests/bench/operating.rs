//! The steps with which a sweep works a cell: `try`, `freeze`, `ready`, `follow` and `interrupt_after`.

use crate::{Folder, SMALL, edited, fails, passes};

const START: [&str; 3] = ["command: reset", "expect: cell.idle", "command: start"];

#[test]
fn a_command_that_is_only_tried_may_be_refused() {
    fails(SMALL, &["command: unhold"], "unhold");
    let misspelt = Folder::new(SMALL).scenario(&["try: hold_flow, args: { flow: jab }"]);
    assert!(misspelt.is_err_and(|it| it.to_string().contains("did you mean `job`")));
    passes(SMALL, &["try: unhold", "try: reset", "expect: cell.idle"]);
}

#[test]
fn an_interrupted_step_is_left_as_it_stands() {
    let steps = [
        "run: job.home, interrupt_after: 100ms",
        "expect: \"!x.homed\", within: 0s",
        "expect: x.homed",
    ];
    passes(SMALL, &steps);
}

#[test]
fn a_frozen_controller_leaves_its_outputs_on_and_aborts_when_it_wakes() {
    let freeze = ["reach: job.blink.look", "freeze: 5s"];
    let woken = ["expect: cell.aborted && !sim.io.lamp, within: 1s"];
    passes(SMALL, &[&START[..], &freeze, &woken].concat());
    let cell = format!("{SMALL}  invariants: {{ burnt: {{ never: io.lamp, for: 3s }} }}");
    fails(&cell, &[&START[..], &freeze].concat(), "`burnt` is broken");
}

#[test]
fn ready_leaves_an_actuator_that_is_still_on_unattended_for_a_while() {
    let cell = format!("{SMALL}  invariants: {{ burnt: {{ never: io.lamp, for: 3s }} }}");
    let cell = edited(
        &cell,
        "        cleanup: [{ name: dark, set: { io.lamp: false } }]\n",
        "",
    );
    let abort = [
        "reach: job.blink.out",
        "command: abort",
        "settle: 10s",
        "ready: 10s",
    ];
    let steps = [&START[..], &abort].concat();
    passes(
        &cell,
        &[&steps[..], &["expect: cell.idle, within: 0s"]].concat(),
    );
    fails(
        &edited(&cell, "safe: false", "safe: keep"),
        &steps,
        "`burnt` is broken",
    );
}

#[test]
fn follow_runs_until_the_parts_that_were_in_the_cell_have_left() {
    // Each cycle turns this table by one nest, and `complete` leaves it full.
    let cell = include_str!("../defects/cells/glue_table.yaml");
    let steps = [
        "cycles: 3",
        "expect: sim.world.made == 0, within: 0s",
        "follow: 1min",
        "expect: sim.world.made >= 3, within: 0s",
    ];
    passes(cell, &steps);
}
