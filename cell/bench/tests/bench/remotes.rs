//! The faults of remote devices, in scenarios and in the sweep.

use crate::sweeps::sweep;
use crate::{Folder, edited, passes};

const CELL: &str = r#"
devices:
  arm:
    driver: remote
    signals: { ready: { topic: /ready, message: std_msgs/msg/Bool, type: bool, stale_after: 1s } }
    tasks: { wave: { action: /wave, message: arm/action/Wave, timeout: 4s, on_hold: restart } }
sequences: { job: { tasks: { work: { steps: [{ name: wave, run: arm.wave }, { count: good }] } } } }
cycle: job.work
"#;

const ANSWER: &str = "answer: arm.wave, reply: {}, after: 1s";

#[test]
fn a_late_or_failed_call_is_one_call() {
    let usual = "run: arm.wave, within: 1100ms";
    let late = "run: arm.wave, not_before: 3s";
    passes(CELL, &[ANSWER, "fault: late, on: arm, by: 2s", late, usual]);
    let too_late = "run: arm.wave, outcome: failed, code: timeout";
    passes(
        CELL,
        &[ANSWER, "fault: late, on: arm, by: 4s", too_late, usual],
    );
    let failed = "await: arm.wave, outcome: failed";
    let during = [
        ANSWER,
        "start: arm.wave",
        "delay: 100ms",
        "fault: failed, on: arm",
    ];
    passes(CELL, &[&during[..], &[failed, usual]].concat());
}

#[test]
fn a_device_that_is_deaf_to_a_cancel_is_an_alarm() {
    let steps = [
        ANSWER,
        "start: arm.wave",
        "delay: 100ms",
        "fault: deaf, on: arm",
        "cancel: arm",
        "alarm: stop_unconfirmed, source: arm, not_before: 4s",
    ];
    passes(CELL, &steps);
}

#[test]
fn a_device_that_has_vanished_is_stale_and_silent_until_it_is_repaired() {
    let steps = [
        ANSWER,
        "set: { arm.ready: true }",
        "fault: vanished, on: arm",
        "expect: \"!fresh(arm.ready)\", not_before: 900ms",
        "run: arm.wave, outcome: failed",
        "repair: arm",
        "expect: arm.ready",
        "run: arm.wave",
    ];
    passes(CELL, &steps);
}

#[test]
fn a_hold_does_not_cancel_a_devices_own_stop() {
    let stop =
        "tasks: { stop: { service: /stop, message: std_srvs/srv/Trigger, timeout: 2s }, wave";
    let cell = edited(CELL, "tasks: { wave", stop);
    let cell = edited(
        &cell,
        "{ count: good }",
        "{ run: arm.stop }, { count: good }",
    );
    let report = sweep(&Folder::new(&cell), &["hold", "arm.stop.call"], None);
    assert!(report.passed(), "{report}");
}

#[test]
fn the_sweep_answers_for_a_remote_device_and_tries_each_of_its_faults() {
    let folder = Folder::new(CELL);
    for fault in ["late", "failed", "deaf", "vanished"] {
        let report = sweep(&folder, &[&format!("{fault} on arm")], None);
        assert!(report.passed(), "{fault}: {report}");
    }
}
