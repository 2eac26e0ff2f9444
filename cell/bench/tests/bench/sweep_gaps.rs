//! What a sweep says of its own reach: its coverage, and what it has not tried or not watched.

use uniflow_bench::SweepReport;

use crate::sweeps::sweep;
use crate::{Folder, SMALL, edited};

fn missed<'a>(report: &'a SweepReport, what: &str) -> &'a [String] {
    let covered = report.coverage.iter().find(|it| it.what == what);
    &covered.unwrap().missed
}

#[test]
fn coverage_names_the_steps_branches_and_handlers_that_no_case_has_reached() {
    let cell = edited(
        SMALL,
        "timeout: 1s }\n          - { name: out",
        "timeout: 1s, on_timeout: [{ name: give_up, fail: dark }] }
          - { name: far, if: x.position > 300, then: [{ name: moan, log: far }] }
          - { name: out",
    );
    let folder = Folder::new(&cell);
    let stopped = sweep(&folder, &["stop at job.blink.out in"], None);
    assert_eq!(
        missed(&stopped, "steps"),
        ["job.blink.give_up", "job.blink.moan", "job.spare.listen"]
    );
    assert_eq!(missed(&stopped, "branches"), ["job.blink.far (true: moan)"]);
    assert_eq!(
        missed(&stopped, "handlers"),
        ["job.blink.look (on_timeout)"]
    );

    let stuck = sweep(&folder, &["stuck_sensor on io.seen (false) at job"], None);
    assert!(stuck.passed(), "{stuck}");
    assert_eq!(
        missed(&stuck, "steps"),
        ["job.blink.moan", "job.spare.listen"]
    );
    assert!(missed(&stuck, "handlers").is_empty());

    let misses_stop = |report| {
        missed(report, "pairs of state and command").contains(&"stop in execute".to_string())
    };
    assert!(misses_stop(&stuck) && !misses_stop(&stopped));
}

#[test]
fn what_is_not_tried_or_not_watched_is_listed_and_counted() {
    let plain = sweep(&Folder::new(SMALL), &[], Some(1));
    assert!(plain.not_tried.is_empty(), "{plain}");
    assert_eq!(
        plain.not_watched,
        ["the parts, since the simulated world has none"]
    );

    let cell = edited(SMALL, "io.pressed }", "io.pressed && x.faulted }");
    let cell = edited(
        &cell,
        "      lamp:",
        "      code: { input_register: 0 }\n      heater: { coil: 1, safe: keep }\n      lamp:",
    );
    let devices = "devices:
  y: { driver: leadshine_icl, bus: plc, unit: 3, pulses_per_mm: 500, limits: [0, 9], speed: 9 }
  arm:
    driver: remote
    signals: { on: { topic: /on, message: std_msgs/msg/Bool, type: bool } }
    tasks: { wave: { action: /wave, message: arm/action/Wave, timeout: 5s } }";
    let folder = Folder::new(&edited(&cell, "devices:", devices));
    let report = sweep(&folder, &[], Some(1)).to_string();
    for gap in [
        "NOT TRIED: the e-stop, which no single simulated input sets off",
        "NOT TRIED: `stall`, `limit_switch` on `y`, which is never at work",
        "NOT TRIED: faults in the tasks of `arm`, which never has one",
        "NOT TRIED: faults of `io.code`, which is no bit and never changes",
        "NOT TRIED: values of `arm.on` other than false",
        "NOT WATCHED: the motion of `arm`, which has no simulator",
        "NOT WATCHED: whether `io.heater` goes off, since it has `safe: keep`",
        "; 5 not tried, 3 not watched;",
    ] {
        assert!(report.contains(gap), "{gap}\n{report}");
    }
}
