//! Whether a cell works again after its recovery, and cells that take long or run out.

use crate::sweeps::sweep;
use crate::{Folder, edited};

/// A stop in the middle leaves the level up, and then no cycle can begin.
const LEVEL: &str = r#"
variables: { level: 120.0 }
sequences:
  job:
    tasks:
      work:
        steps:
          - { name: begin, delay: 50ms }
          - { name: check, wait: vars.level == 120, timeout: 1s }
          - { name: up, set: { vars.level: 124 } }
          - { name: dose, delay: 50ms }
          - { name: down, set: { vars.level: 120 } }
cycle: job.work
"#;

fn fails_after_a_stop(cell: &str) {
    let report = sweep(&Folder::new(cell), &["abort at"], None);
    let mut titles = report.findings.iter().map(|it| &it.title);
    assert!(titles.any(|it| it.contains("job.work.dose")), "{report}");
    assert_eq!(
        report.findings[0].failure.expected,
        "the cell makes parts again"
    );
}

#[test]
fn a_cell_that_differs_in_a_digit_or_a_block_does_not_share_anothers_ending() {
    fails_after_a_stop(LEVEL);
    let counter =
        "blocks: { open: { type: counter, up: vars.level > 120, down: vars.done, preset: 1 } }
variables: { done: false, level";
    let cell = edited(LEVEL, "variables: { level", counter);
    let cell = edited(&cell, "wait: vars.level == 120", "wait: open.count == 0");
    let cell = edited(
        &cell,
        "vars.level: 124 } }",
        "vars.level: 124 } }\n          - { delay: 5ms }\n          - { set: { vars.level: 120 } }",
    );
    let down = "down, set: { vars.done: true } }\n          - { delay: 5ms }\n        cleanup:\n          - { set: { vars.done: false, vars.level: 120 } }";
    fails_after_a_stop(&edited(&cell, "down, set: { vars.level: 120 } }", down));
}

#[test]
fn a_cell_that_only_asks_for_help_after_its_recovery_makes_no_parts() {
    let asks =
        "if: vars.level != 120, then: [{ ask: It is busy, choices: { done: [] }, timeout: never }]";
    fails_after_a_stop(&edited(LEVEL, "wait: vars.level == 120, timeout: 1s", asks));
}

#[test]
fn a_step_of_a_late_cycle_is_reached_however_long_the_cycles_take() {
    let cell = r#"
variables: { made: 0 }
sequences:
  job:
    tasks:
      work:
        steps:
          - { name: cure, delay: 20s }
          - { name: tally, set: { vars.made: vars.made + 1 } }
          - { name: tenth, if: vars.made % 10 == 0, then: [{ name: purge, delay: 50ms }] }
cycle: job.work
"#;
    let report = sweep(&Folder::new(cell), &["stop at job.work.purge"], None);
    assert!(report.passed(), "{report}");
}

#[test]
fn a_supply_that_runs_out_is_a_gap_and_no_failure() {
    let cell = r#"
variables: { left: { initial: 2, retain: true } }
sequences:
  job:
    tasks:
      work:
        steps:
          - { name: await_part, wait: vars.left > 0, timeout: never }
          - { name: take, set: { vars.left: vars.left - 1 } }
          - { name: dose, delay: 50ms }
cycle: job.work
"#;
    let report = sweep(&Folder::new(cell), &["abort at"], None);
    let text = report.to_string();
    assert!(report.passed(), "{text}");
    assert!(
        text.contains("NOT TRIED: steps that first come after cycle 2"),
        "{text}"
    );
    assert!(
        text.contains("NOT WATCHED: whether the cell makes parts again"),
        "{text}"
    );
    assert!(report.left_out > 0 && text.contains(&format!("left out {} more", report.left_out)));
}

/// A hold in `dose` lets the timer run out and spoils the cell.
const SPOILT_BY_A_HOLD: &str = r#"
variables: { dosing: false, spoilt: false }
blocks: { slow: { type: on_delay, input: vars.dosing, time: 2s, states: [execute, holding, held, unholding] } }
sequences:
  job:
    tasks:
      setup:
        steps:
          - { name: prepare, SETUP }
      work:
        steps:
          - { name: check, wait: "CHECK", timeout: 1s }
          - { name: begin, set: { vars.dosing: true } }
          - { name: dose, delay: 50ms }
          - { name: judge, set: { vars.spoilt: vars.spoilt || slow.on } }
        cleanup:
          - { set: { vars.dosing: false } }
setup: job.setup
cycle: job.work
"#;

fn fails_after_a_hold(setup: &str, check: &str) {
    let cell = edited(&edited(SPOILT_BY_A_HOLD, "SETUP", setup), "CHECK", check);
    let report = sweep(&Folder::new(&cell), &["hold at job.work.dose"], None);
    assert!(report.cases > 1, "{report}");
    assert_eq!(report.findings.len(), report.cases, "{report}");
}

#[test]
fn harm_that_a_reset_would_wipe_out_shows_in_the_next_cycle() {
    fails_after_a_hold("set: { vars.spoilt: false }", "!vars.spoilt");
}

#[test]
fn harm_that_shows_only_after_a_reset_is_found_in_a_shared_run() {
    fails_after_a_hold("wait: \"!vars.spoilt\", timeout: 1s", "true");
}

#[test]
fn a_cell_that_aborts_in_a_later_cycle_fails_with_no_fault() {
    for last in [3, 5, 11] {
        let cell = format!(
            "variables: {{ made: 0 }}
sequences:
  job:
    tasks:
      work:
        steps:
          - {{ name: check, wait: vars.made < {last}, timeout: 1s }}
          - {{ name: tally, set: {{ vars.made: vars.made + 1 }} }}
          - {{ name: dose, delay: 50ms }}
cycle: job.work"
        );
        let report = sweep(&Folder::new(&cell), &[], None);
        let titles = Vec::from_iter(report.findings.iter().map(|it| &*it.title));
        assert_eq!(titles, ["no fault at all"], "{report}");
        assert!(report.to_string().contains("timeout"), "{report}");
    }
}

#[test]
fn lists_that_differ_only_in_where_they_end_are_not_alike() {
    let cell = edited(LEVEL, "{ level: 120.0 }", "{ a: [1, 2], b: [3] }");
    let cell = edited(&cell, "vars.level == 120", "sum(vars.a) == 3");
    let cell = edited(&cell, "vars.level: 124", "vars.a: [1], vars.b: [2, 3]");
    fails_after_a_stop(&edited(
        &cell,
        "vars.level: 120",
        "vars.a: [1, 2], vars.b: [3]",
    ));
}
