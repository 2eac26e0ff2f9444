//! The controller keeps its promises, so here the world breaks them behind its back.

use crate::{SMALL, edited, fails};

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
}

#[test]
fn an_output_that_is_on_after_an_abort_is_caught() {
    let steps = [
        "command: abort",
        "expect: cell.aborted",
        "set: { io.lamp: true }",
        "delay: 3s",
    ];
    fails(SMALL, &steps, "`io.lamp` is not false");
}

#[test]
fn an_estop_that_does_not_take_effect_is_caught() {
    let cell = edited(
        SMALL,
        "{ discrete_input: 1 }",
        "{ discrete_input: 1, debounce: 1min }",
    );
    fails(
        &cell,
        &["set: { io.pressed: true }", "delay: 3s"],
        "the e-stop takes effect",
    );
}
