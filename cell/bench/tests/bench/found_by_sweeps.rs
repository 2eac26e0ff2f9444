//! Races in the controller and the drivers that take a fault at just one moment.

use crate::{edited, passes};

const CELL: &str = r#"
buses:
  plc: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
  port: { serial: { port: /dev/null, baud: 19200 } }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
      pump: { coil: 0, safe: false }
      valve: { coil: 1, safe: false }
      push: { coil: 2, safe: false }
      pushed: { discrete_input: 0 }
  pusher: { driver: cylinder, extend: io.push, extended: io.pushed, travel_time: 200ms }
  psu:
    driver: serial_line
    bus: port
    outputs:
      power: { on: OUTP ON, off: OUTP OFF, safe: false, read_back: { request: "OUTP?", on: "1", off: "0" } }
sequences:
  job:
    tasks:
      prime: { steps: [{ name: pump, set: { io.pump: true } }] }
      work:
        steps:
          - { name: open, set: { io.valve: true } }
          - { name: flow, delay: 1s }
          - { name: shut, set: { io.valve: false } }
          - { name: out, run: pusher.extend }
          - { name: back, run: pusher.retract }
        cleanup: [{ name: drip, delay: 500ms }]
  other: { tasks: { work: { steps: [{ name: dwell, delay: 100ms }] } } }
cycle: job.work
supervisor: { states: { starting: job.prime } }
"#;

fn running(cell: &str, steps: &[&str]) {
    let start = ["command: reset", "expect: cell.idle", "command: start"];
    passes(cell, &[&start[..], steps].concat());
}

#[test]
fn a_cycle_that_fails_in_completing_is_aborted_only_once_its_outputs_are_off() {
    let cell = edited(
        CELL,
        "        cleanup: [{ name: drip, delay: 500ms }]\n",
        "",
    );
    let cell = edited(&cell, "delay: 1s", "wait: io.pushed, timeout: 1s");
    let steps = [
        "reach: job.work.flow",
        "command: complete",
        "expect: cell.aborted",
        "expect: \"!sim.io.valve && !sim.io.pump\", within: 0s",
    ];
    running(&cell, &steps);
}

#[test]
fn a_cycle_that_is_cancelled_in_unholding_does_not_let_the_cell_execute_without_its_supply() {
    let steps = [
        "reach: program.reject.push",
        "command: hold",
        "expect: cell.held",
        "never: cell.execute",
        "command: unhold",
        "cancel: program",
        "expect: cell.stopped",
    ];
    running(&crate::shipped("filling"), &steps);
}

#[test]
fn a_flow_that_is_held_in_unholding_can_be_let_go_again() {
    let cell = edited(
        CELL,
        "{ starting: job.prime }",
        "{ starting: job.prime, unholding: other.work }",
    );
    let steps = [
        "reach: job.work.flow",
        "command: hold",
        "expect: cell.held",
        "command: unhold",
        "reach: other.work.dwell",
        "command: hold_flow, args: { flow: job }",
        "delay: 1s",
        "command: unhold_flow, args: { flow: job }",
        "expect: cell.execute && sim.io.pump",
    ];
    running(&cell, &steps);
}

#[test]
fn a_stage_that_is_lost_in_the_stop_after_a_freeze_comes_back() {
    let steps = [
        "reach: loader.place.lower",
        "freeze: 2s",
        "fault: unplugged, on: stage",
        "settle: 1min",
        "ready: 1min",
    ];
    running(&crate::shipped("pick_and_place"), &steps);
}

#[test]
fn a_line_device_that_never_heard_its_safe_value_fails_the_set() {
    let steps = [
        "run: psu.set, args: { power: true }",
        "fault: unplugged, on: psu",
        "run: psu.set, args: { power: false }, outcome: failed",
    ];
    passes(CELL, &steps);
}

#[test]
fn an_output_that_a_hold_kept_from_coming_on_is_rightly_restored() {
    let steps = [
        "reach: job.work.flow",
        "command: hold_flow, args: { flow: job }",
        "delay: 1s",
        "command: unhold_flow, args: { flow: job }",
        "expect: sim.io.valve",
        "delay: 100ms",
    ];
    running(CELL, &steps);
}

#[test]
fn a_cylinder_that_a_repair_sets_free_is_not_taken_for_one_that_runs_on() {
    let steps = [
        "complete_after: 1",
        "reach: pusher.retract.travel",
        "delay: 500ms",
        "fault: stall, on: pusher",
        "settle: 10s",
        "ready: 10s",
    ];
    running(
        &edited(CELL, "travel_time: 200ms", "travel_time: 2s"),
        &steps,
    );
}
