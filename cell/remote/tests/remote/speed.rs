//! The speed override.

use super::*;

const ARM: &str = "
devices:
  arm:
    driver: remote
    tasks:
      go: { action: /go, message: demo/action/Go, timeout: 9s, args: { speed: { type: float, default: 80 } } }
      jump: { action: /jump, message: demo/action/Go, timeout: 9s }
      look: { service: /look, message: demo/srv/Look, timeout: 9s, moves: false }
      stop: { service: /stop, message: demo/srv/Stop, timeout: 9s, args: { speed: { type: float, default: 80 } } }
";

fn at_a_quarter() -> (VirtualCell, Arc<Script>) {
    let (mut cell, script) = cell_of::<Script>(ARM);
    for task in ["arm.go", "arm.jump", "arm.look", "arm.stop"] {
        script
            .answer(task, Answer::Reply(json!({})), SECOND)
            .unwrap();
    }
    tell(&mut cell, "speed", "percent: 25");
    (cell, script)
}

#[test]
fn the_speed_of_a_move_is_scaled_and_that_of_a_stop_is_not() {
    let (mut cell, script) = at_a_quarter();
    for (task, args, sent) in [
        ("arm.go", "speed: 40", 10.0),
        ("arm.go", "", 20.0),
        ("arm.stop", "", 80.0),
    ] {
        assert_eq!(cell.run(task, args).unwrap().outcome, Outcome::Done);
        assert_eq!(script.calls(task).1, json!({"speed": sent}), "{task}");
    }
}

#[test]
fn a_move_that_has_no_speed_is_refused() {
    let (mut cell, script) = at_a_quarter();
    let refusal = cell.run("arm.jump", "").unwrap_err();
    assert!(refusal.message.contains("cannot be slowed down"));
    assert_eq!(script.calls("arm.jump").0, 0);
    assert_eq!(cell.run("arm.look", "").unwrap().outcome, Outcome::Done);
}
