//! What is always watched, with the real controller. Where a check fires here, the world has broken
//! a promise behind the controller's back. The crate's own tests forge a faulty controller.

use crate::{ACTUATORS, SMALL, edited, fails, passes};

/// A device on a bus of its own, and what happens to it a second after the lamp is lit.
fn haunted(bus: &str, device: &str, start: &str, set: &str) -> String {
    let cell = edited(
        SMALL,
        "devices:",
        &format!("  own: {bus}\ndevices:\n  it: {{ bus: own, {device} }}"),
    );
    format!(
        "{cell}  start: {{ {start} }}\n  reactions: {{ ghost: {{ when: io.lamp, after: 1s, set: {{ {set} }} }} }}"
    )
}

const LIGHT: &str = "run: io.set, args: { lamp: true }";

#[test]
fn a_device_that_moves_with_no_task_is_caught() {
    let bus = "{ modbus_rtu: { port: /dev/null, baud: 115200 } }";
    let cell = haunted(
        bus,
        "driver: robotiq_2f",
        "it.part_width: 60",
        "it.part_width: 0",
    );
    let steps = ["run: it.activate", "run: it.close", LIGHT, "delay: 2s"];
    fails(&cell, &steps, "`it` began to move with no task");
    passes(
        &cell,
        &[
            "run: it.activate",
            "run: it.close",
            "run: it.open",
            "delay: 2s",
        ],
    );
}

#[test]
fn an_axis_that_is_homed_and_somewhere_else_is_caught() {
    let bus = "{ serial: { port: /dev/null, baud: 115200 } }";
    let cell = haunted(
        bus,
        "driver: grbl, axes: { x: { limits: [0, 40] } }",
        "",
        "it.x: 7",
    );
    let words = "`it.x` is 7.00, and believed to be 0.00";
    fails(&cell, &["run: it.home", LIGHT, "delay: 5s"], words);
    passes(
        &cell,
        &[
            "run: it.home",
            "run: it.move_to, args: { x: 7 }",
            "delay: 5s",
        ],
    );
}

const GLUING: [&str; 5] = [
    "command: reset",
    "expect: cell.idle, within: 1min",
    "command: start",
    "reach: job.cycle.dwell",
    "delay: 500ms",
];

#[test]
fn an_output_that_is_switched_on_behind_the_controller_is_an_alarm_and_goes_off() {
    let steps = [
        "command: abort",
        "expect: cell.aborted",
        "set: { io.lamp: true }",
        "alarm: not_safe, source: io.lamp",
        "expect: '!sim.io.lamp', within: 500ms",
        "delay: 3s",
    ];
    passes(SMALL, &steps);
}

#[test]
fn a_lost_output_fails_its_cycle_and_breaks_no_promise() {
    for output in ["io.belt", "io.glue", "io.clamp", "psu.power"] {
        let set = format!("set: {{ {output}: false }}");
        let steps = [
            &set,
            "alarm: output_lost",
            "delay: 5s",
            "expect: cell.aborted && cell.good == 0",
            "recover: 1min",
        ];
        passes(ACTUATORS, &[&GLUING[..], &steps].concat());
    }
}

#[test]
fn no_alarm_is_asked_for_an_output_that_cannot_be_read_back() {
    let cell = edited(
        ACTUATORS,
        "glue: { coil: 1,",
        "glue: { coil: 1, read_back: false,",
    );
    let cell = edited(
        &cell,
        r#", read_back: { request: "OUTP?", on: "1", off: "0" }"#,
        "",
    );
    let steps = [
        "set: { io.glue: false, psu.power: false }",
        "settle: 1min",
        "delay: 3s",
        "expect: cell.good == 1",
    ];
    passes(&cell, &[&GLUING[..], &steps].concat());
}

#[test]
fn what_is_parked_and_restored_breaks_no_promise() {
    let ways = [
        ["command: hold", "command: unhold"],
        ["command: suspend", "command: unsuspend"],
        ["set: { io.command: 4 }", "set: { io.command: 5 }"],
        [
            "command: step, args: { flow: job }",
            "command: continue, args: { flow: job }",
        ],
    ];
    for [halt, go_on] in ways {
        let steps = [
            halt,
            "expect: '!sim.io.glue && !sim.psu.power'",
            "delay: 3s",
            go_on,
            "expect: sim.io.glue && sim.psu.power",
            "settle: 1min",
            "expect: cell.good == 1",
        ];
        passes(ACTUATORS, &[&GLUING[..], &steps].concat());
    }
}
