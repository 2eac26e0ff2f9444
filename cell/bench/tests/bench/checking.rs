use crate::{Folder, SMALL};

#[test]
fn every_mistake_in_a_scenario_is_found_at_once_with_its_line() {
    let mistakes = [
        ("run: job.blnk", "did you mean `blink`?"),
        ("run: x.move_to, args: { position: 999 }", "400"),
        ("run: job.home, results: { at: 1 }", "no result `at`"),
        (
            "run: job.home, code: timeout",
            "a run that is done has no code",
        ),
        ("await: job.spare", "no earlier step starts"),
        ("expect: io.sen", "did you mean `io.seen`?"),
        ("expect: x.stall", "`sim.x.stall`"),
        ("expect: sim.x.position", "true or false"),
        ("expect: io.seen, within: 2", "has no unit"),
        (
            "expect: io.seen, within: 1s, not_before: 2s",
            "later than `within`",
        ),
        (
            "expect: io.seen, for: 1s",
            "`for` does not go with `expect`",
        ),
        ("expect: io.seen, delay: 1s", "a step does one thing"),
        ("expct: io.seen", "did you mean `expect`?"),
        ("within: 1s", "does nothing"),
        ("order: []", "needs a value"),
        ("command: rest", "did you mean `reset`?"),
        ("post: og", "choose from: go"),
        ("set: { x.moving: true }", "can only be read"),
        ("set: { io.seen: 3 }", "expected true or false"),
        ("fault: stal, on: x", "stall"),
        ("fault: stall", "strikes nothing"),
        ("fault: stall, on: x, times: 2", "takes no `times`"),
        ("fault: echo, on: io", "no echo"),
        ("fault: limit_switch, on: io", "has no `limit_switch`"),
        ("fault: dropped_part, on: x", "no carrier"),
        ("repair: plc", "no earlier fault"),
        ("reach: job.blink.lok", "did you mean `job.blink.look`?"),
        ("answer: x.home, fail: no", "not a remote device"),
        ("violation: crash", "collision"),
        ("cycles: 0", "no cycle would run"),
    ];
    let steps = mistakes.map(|(step, _)| step);
    let report = Folder::new(SMALL).scenario(&steps).err().unwrap();
    assert_eq!(report.problems.len(), mistakes.len(), "{report}");
    for (index, (problem, (_, words))) in report.problems.iter().zip(mistakes).enumerate() {
        let said = format!("{} / {}", problem.message, problem.help);
        assert!(
            problem.line == index + 3 && said.contains(words),
            "{problem:?}"
        );
    }
}

#[test]
fn a_scenario_with_no_steps_or_a_bad_cell_is_refused() {
    let empty = Folder::new(SMALL).scenario(&[]).err().unwrap();
    assert!(empty.to_string().contains("no steps"), "{empty}");
    let bad = Folder::new("devices: { x: {} }").scenario(&["delay: 1s"]);
    assert!(bad.err().unwrap().file.ends_with("cell.yaml"));
    let folder = Folder::new(SMALL);
    std::fs::remove_file(folder.0.path().join("cell.yaml")).unwrap();
    let missing = folder.scenario(&["delay: 1s"]).err().unwrap();
    assert!(missing.file.ends_with("test.yaml") && missing.problems[0].line == 1);
}
