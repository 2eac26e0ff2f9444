//! A sound controller breaks no promise, so these tests freeze it and forge what a faulty one would
//! say and write. Each check is given a history that breaks it, and a like one that does not.

mod motors;

use std::sync::Arc;
use std::time::Duration;

use uniflow_control::State::*;
use uniflow_control::{
    Alarm, Event, EventKind, Mode, Outcome, PackMl, Registry, RunInfo, RunRecord, Severity, State,
};

use self::Forged::*;
use crate::session::{Checked, Engine, Session};
use crate::sweep::text::document;
use crate::{Scenario, Settings, Subject};

const CELL: &str = include_str!("../../../../tests/bench/actuators.yaml");

const HOMED: &[&str] = &[
    "command: reset",
    "{ expect: cell.idle, within: 1min }",
    "delay: 500ms",
];
/// The belt, the glue, the clamp and the supply are on, and nothing moves.
const GLUING: &[&str] = &[
    "command: reset",
    "{ expect: cell.idle, within: 1min }",
    "command: start",
    "reach: job.cycle.dwell",
    "delay: 500ms",
];
const MOVING: &[&str] = &[
    "command: reset",
    "{ expect: cell.idle, within: 1min }",
    "delay: 500ms",
    "{ start: x.move_to, args: { position: 400 } }",
    "expect: sim.x.moving",
];
const DOOR_OPEN: &str = "set: { io.door_open: true }";

/// One thing in a forged history.
#[derive(Clone, Copy)]
enum Forged {
    /// The cell says that it is in this state.
    Says(State),
    /// The bench gives a command.
    Gives(PackMl),
    /// The controller writes an output.
    Writes(&'static str, bool),
    /// The controller reads a signal.
    Reads(&'static str, bool),
    Stale(&'static str),
    Begins(&'static str),
    /// The run of a task begins a step. The flag says that this is the first of its cleanup.
    Enters(&'static str, &'static str, bool),
    Ends(&'static str),
    Alarms(&'static str),
    CountsGood,
    /// A step of a scenario, which can only change the world.
    World(&'static str),
    Repaired,
    Seconds(u64),
    ShutsDown,
}

const ALL_OFF: [Forged; 4] = [
    Writes("io.belt", false),
    Writes("io.glue", false),
    Writes("psu.power", false),
    Writes("io.clamp", false),
];

fn play(session: &mut Session, steps: &[&str]) -> Checked {
    let (subject, steps) = (
        session.watch.subject.clone(),
        steps.iter().map(|step| step.to_string()),
    );
    let text = document(
        "history",
        &subject,
        &Vec::from_iter(steps.chain(["delay: 0s".into()])),
    );
    session.play(&Scenario::written(&text, &subject).unwrap().steps)
}

fn live_run(session: &Session, task: &str) -> RunInfo {
    let mut runs = session.watch.runs.values();
    runs.find(|run| format!("{}.{}", run.flow, run.task) == task)
        .expect(task)
        .clone()
}

fn forge(session: &mut Session, forged: Forged) -> Checked {
    if let Says(Execute) = forged {
        session.watch.halted.clear();
    }
    let kind = match forged {
        Says(state) => EventKind::State {
            state,
            mode: Mode::Production,
        },
        Reads(name, on) => EventKind::Signal {
            signal: session.watch.subject.plan.signal(name).unwrap(),
            value: Some(on.into()),
        },
        Stale(name) => EventKind::Signal {
            signal: session.watch.subject.plan.signal(name).unwrap(),
            value: None,
        },
        Begins(task) => {
            let (flow, task) = task.split_once('.').unwrap();
            let id = 1000 + session.watch.runs.len() as u64;
            EventKind::RunStarted {
                run: RunInfo {
                    id,
                    parent: None,
                    root: id,
                    flow: flow.into(),
                    task: task.into(),
                },
            }
        }
        Enters(task, step, is_first) => {
            let left = uniflow_control::StepEnd {
                step: "before".into(),
                id: 0,
                took: Duration::ZERO,
                timed_out: false,
                woken_by: None,
            };
            EventKind::Step {
                run: live_run(session, task),
                from: (!is_first).then_some(left),
                to: Some(step.into()),
            }
        }
        Ends(task) => EventKind::RunEnded {
            record: Arc::new(RunRecord {
                run: live_run(session, task),
                outcome: if task == "x.move_to" {
                    Outcome::Done
                } else {
                    Outcome::Cancelled
                },
                code: String::new(),
                message: String::new(),
                origin: String::new(),
                results: Default::default(),
                took: Duration::ZERO,
            }),
        },
        Alarms(source) => EventKind::AlarmRaised {
            alarm: Alarm {
                severity: Severity::Alarm,
                code: uniflow_value::code::STOP_UNCONFIRMED.into(),
                source: source.into(),
                step: String::new(),
                message: String::new(),
                time: Duration::ZERO,
                first: true,
                active: true,
                acknowledged: false,
            },
        },
        CountsGood => EventKind::Part { good: true },
        Gives(command) => {
            session.watch.will_command(&command.into());
            return Ok(());
        }
        Writes(name, on) => {
            let (device, name) = name.split_once('.').unwrap();
            session
                .watch
                .world
                .rig()
                .set(device, name, on.into())
                .unwrap();
            return session.pass(Duration::from_millis(40));
        }
        World(step) => return play(session, &[step]),
        Repaired => return session.repair(None),
        Seconds(seconds) => return session.pass(Duration::from_secs(seconds)),
        ShutsDown => {
            return session
                .watch
                .judge(|promises, view| promises.check_shutdown(view));
        }
    };
    session.watch.listener()(&Event {
        time: Duration::ZERO,
        kind,
    });
    session.watch.look(session.now())
}

/// Plays `steps` on the real controller, and then `history` in its place.
fn judge(cell: &str, steps: &[&str], history: &[Forged]) -> Checked {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cell).unwrap();
    let mut registry = Registry::default();
    uniflow_devices::register(&mut registry);
    uniflow_sim::register(&mut registry);
    let subject = Subject::load(file.path(), &registry).unwrap();
    let mut session = Session::open(&subject, &Settings::default()).unwrap();
    play(&mut session, steps).unwrap();
    session.watch.epoch = session.now();
    // It is kept, since it would report its runs as ended if it were dropped.
    let _frozen = std::mem::replace(&mut session.engine, Engine::Dead);
    history
        .iter()
        .try_for_each(|forged| forge(&mut session, *forged))
}

#[track_caller]
fn breaks(steps: &[&str], history: &[Forged], words: &str) {
    breaks_on(CELL, steps, history, words);
}

#[track_caller]
fn breaks_on(cell: &str, steps: &[&str], history: &[Forged], words: &str) {
    let failure = judge(cell, steps, history).expect_err("no check has fired");
    assert!(
        format!("{} / {}", failure.expected, failure.seen).contains(words),
        "{failure}"
    );
}

#[track_caller]
fn keeps(steps: &[&str], history: &[Forged]) {
    keeps_on(CELL, steps, history);
}

#[track_caller]
fn keeps_on(cell: &str, steps: &[&str], history: &[Forged]) {
    judge(cell, steps, history).unwrap_or_else(|failure| panic!("{failure}"));
}

fn then<T: Copy>(first: &[T], rest: &[T]) -> Vec<T> {
    [first, rest].concat()
}

#[test]
fn a_tasks_output_comes_on_only_by_a_step_that_sets_it() {
    breaks(
        &[],
        &[Writes("io.glue", true)],
        "`io.glue` came on with no step",
    );
    breaks(
        &[],
        &[Writes("psu.power", true)],
        "`psu.power` came on with no step",
    );
    breaks(
        &[],
        &[Writes("io.push", true)],
        "`io.push` came on with no step",
    );
    let in_step = |step| {
        [
            Begins("job.cycle"),
            Enters("job.cycle", step, true),
            Writes("io.glue", true),
            Seconds(3),
        ]
    };
    breaks(&[], &in_step("dwell"), "`io.glue` came on with no step");
    keeps(&[], &in_step("open"));
}

#[test]
fn an_indicator_may_come_on_at_any_time() {
    keeps(
        &["command: abort", "expect: cell.aborted"],
        &[Writes("io.lamp", true), Seconds(3)],
    );
}

#[test]
fn not_even_a_step_switches_on_while_the_cell_is_aborted_or_a_guard_is_open() {
    let history = [
        Begins("job.cycle"),
        Enters("job.cycle", "open", true),
        Writes("io.glue", true),
    ];
    breaks(
        &["command: abort", "delay: 1s"],
        &history,
        "came on while the cell is aborted",
    );
    breaks(
        &[DOOR_OPEN, "delay: 1s"],
        &history,
        "came on while the guard `door` stands",
    );
    keeps(
        &[
            DOOR_OPEN,
            "delay: 1s",
            "set: { io.door_open: false }",
            "delay: 1s",
        ],
        &history,
    );
}

#[test]
fn a_rules_output_comes_on_only_in_its_states_and_after_a_command() {
    breaks(
        HOMED,
        &[Writes("io.belt", true)],
        "`io.belt` came on while the cell is idle",
    );
    keeps(
        HOMED,
        &[
            Gives(PackMl::Start),
            Says(Starting),
            Writes("io.belt", true),
        ],
    );
    // The fan runs in Stopped too, but not at start-up, after `clear` or when a door closes.
    let (fan, words) = ([Writes("io.fan", true)], "`io.fan` came on with no `reset`");
    breaks(&[], &fan, words);
    breaks(
        &then(
            HOMED,
            &["command: abort", "delay: 1s", "command: clear", "delay: 1s"],
        ),
        &fan,
        words,
    );
    breaks(
        &then(
            HOMED,
            &[
                DOOR_OPEN,
                "delay: 1s",
                "set: { io.door_open: false }",
                "delay: 1s",
            ],
        ),
        &fan,
        words,
    );
    keeps(
        HOMED,
        &[Writes("io.fan", false), Seconds(1), Writes("io.fan", true)],
    );
}

#[test]
fn a_rules_output_stays_off_when_its_interlock_or_its_device_comes_back() {
    let words = "`io.fan` came on with no `reset`";
    let tripped = [
        Reads("io.jammed", true),
        Writes("io.fan", false),
        Reads("io.jammed", false),
        Seconds(1),
    ];
    breaks(HOMED, &then(&tripped, &[Writes("io.fan", true)]), words);
    let lost = [
        World("{ fault: power_cycle, on: io }"),
        Alarms("io"),
        Seconds(2),
    ];
    breaks(HOMED, &then(&lost, &[Writes("io.fan", true)]), words);
    keeps(
        HOMED,
        &then(
            &lost,
            &[Gives(PackMl::Start), Says(Starting), Writes("io.fan", true)],
        ),
    );
}

#[test]
fn the_cell_goes_on_only_by_a_command_or_the_edge_of_a_button() {
    breaks(HOMED, &[Says(Starting)], "nobody gave `start`");
    keeps(HOMED, &[Gives(PackMl::Start), Says(Starting)]);
    keeps(HOMED, &[World("set: { io.go: true }"), Says(Starting)]);
    breaks(
        &["set: { io.go: true }", "restart: 1s"],
        &[Says(Resetting)],
        "nobody gave `reset`",
    );
    breaks(
        &then(GLUING, &["command: hold", "expect: cell.held"]),
        &[Says(Unholding)],
        "nobody gave `unhold`",
    );
}

#[test]
fn stopped_and_aborted_mean_off_at_once_whatever_drove_the_output() {
    for (left, output) in ["io.belt", "io.glue", "psu.power", "io.clamp"]
        .into_iter()
        .enumerate()
    {
        let mut off = ALL_OFF.to_vec();
        off.remove(left);
        let words = format!("stopped means off / the cell is stopped, and `{output}` is true");
        breaks(GLUING, &then(&off, &[Says(Stopped)]), &words);
    }
    keeps(GLUING, &then(&ALL_OFF, &[Says(Stopped), Seconds(3)]));
    breaks(
        GLUING,
        &then(&ALL_OFF, &[Says(Aborted)]),
        "aborted means off / the cell is aborted, and `io.fan`",
    );
    keeps(
        GLUING,
        &then(
            &ALL_OFF,
            &[Writes("io.fan", false), Says(Aborted), Seconds(3)],
        ),
    );
}

#[test]
fn a_device_that_is_unplugged_or_named_as_unconfirmed_is_excused_only_meanwhile() {
    let unplugged = [
        World("{ fault: unplugged, on: io }"),
        Writes("psu.power", false),
        Says(Stopped),
        Seconds(5),
    ];
    keeps(GLUING, &unplugged);
    breaks(
        GLUING,
        &then(&unplugged, &[Repaired, Seconds(3)]),
        "stopped means off",
    );
    keeps(MOVING, &[Alarms("x"), Seconds(1), Says(Stopped)]);
}

#[test]
fn held_means_off_at_once_but_for_what_stays_on_a_hold() {
    for (left, output) in ["io.belt", "io.glue", "psu.power"].into_iter().enumerate() {
        let mut history = then(&[Says(Holding), Writes("io.fan", false)], &ALL_OFF[..3]);
        history.remove(2 + left);
        breaks(
            GLUING,
            &then(&history, &[Says(Held)]),
            &format!("held means off / the cell is held, and `{output}`"),
        );
    }
    keeps(
        GLUING,
        &then(
            &ALL_OFF[..3],
            &[
                Says(Holding),
                Writes("io.fan", false),
                Says(Held),
                Seconds(3),
            ],
        ),
    );
}

#[test]
fn suspended_means_that_the_cycles_outputs_are_off() {
    breaks(
        GLUING,
        &[Says(Suspending), Says(Suspended)],
        "suspended means off",
    );
    let off = [
        Writes("io.glue", false),
        Writes("psu.power", false),
        Writes("io.fan", false),
    ];
    keeps(
        GLUING,
        &then(&off, &[Says(Suspending), Says(Suspended), Seconds(3)]),
    );
}

#[test]
fn a_rule_drives_its_output_only_in_its_states() {
    breaks(
        GLUING,
        &[Says(Idle), Seconds(3)],
        "only in its states / the cell is idle, and `io.belt`",
    );
    keeps(GLUING, &[Says(Idle), Writes("io.belt", false), Seconds(3)]);
}

#[test]
fn a_state_of_rest_means_still_at_once() {
    for state in [Held, Suspended, Stopped, Aborted] {
        let words = format!("{state} means still / the cell is {state}, and `x` is moving");
        breaks(MOVING, &[Writes("io.fan", false), Says(state)], &words);
        keeps(MOVING, &[Writes("io.fan", false), Seconds(6), Says(state)]);
    }
    let stroke = ["start: pusher.extend", "expect: sim.pusher.moving"];
    breaks(&stroke, &[Says(Held)], "`pusher` is moving");
    keeps(&stroke, &[Seconds(1), Says(Held)]);
}

#[test]
fn nothing_runs_on_behind_an_open_guard() {
    let open = [World(DOOR_OPEN), Reads("io.door_open", true)];
    let glue = ["{ run: io.set, args: { glue: true } }"];
    breaks(
        &glue,
        &then(&open, &[Seconds(3)]),
        "actuators are off while the guard `door` stands",
    );
    keeps(&glue, &then(&open, &[Writes("io.glue", false), Seconds(3)]));
    keeps(
        &["{ run: io.set, args: { clamp: true } }"],
        &then(&open, &[Seconds(3)]),
    );
    let open = then(&open, &[Writes("io.fan", false)]);
    breaks(
        MOVING,
        &then(&open, &[Seconds(3)]),
        "nothing moves while the guard `door` stands",
    );
    keeps(MOVING, &then(&[Seconds(3)], &then(&open, &[Seconds(3)])));
}

#[test]
fn what_a_hold_switched_off_is_on_again_before_the_cycle_is() {
    let held = then(GLUING, &["command: hold", "expect: cell.held"]);
    let restore = |left_out: &str| {
        let outputs = ["io.belt", "io.fan", "io.glue", "psu.power"]
            .into_iter()
            .filter(|it| *it != left_out);
        let writes = Vec::from_iter(outputs.map(|output| Writes(output, true)));
        [
            &[Gives(PackMl::Unhold), Says(Unholding)],
            &writes[..],
            &[Says(Execute)],
        ]
        .concat()
    };
    for output in ["io.belt", "io.glue", "psu.power"] {
        breaks(
            &held,
            &restore(output),
            &format!("`{output}` is false, which was true"),
        );
    }
    keeps(&held, &restore(""));
    breaks(
        &held,
        &[Writes("io.glue", true)],
        "`io.glue` came on with no step",
    );
}

#[test]
fn an_output_that_is_lost_or_found_on_is_an_alarm() {
    let (lost, found) = (
        World("set: { io.glue: false }"),
        World("set: { io.glue: true }"),
    );
    breaks(
        GLUING,
        &[lost, Seconds(3)],
        "`io.glue` was lost, and no alarm says so",
    );
    breaks(
        GLUING,
        &[World("{ fault: power_cycle, on: psu }"), Seconds(3)],
        "`psu.power` was lost",
    );
    breaks(
        GLUING,
        &[lost, Alarms("x"), Seconds(3)],
        "`io.glue` was lost",
    );
    keeps(GLUING, &[lost, Alarms("io.glue"), Seconds(3)]);
    breaks(
        &[],
        &[found, Seconds(1), Writes("io.glue", false), Seconds(2)],
        "`io.glue` was found on",
    );
    breaks(
        &[],
        &[found, Alarms("io.glue"), Seconds(3)],
        "stopped means off",
    );
    keeps(
        &[],
        &[
            found,
            Alarms("io.glue"),
            Writes("io.glue", false),
            Seconds(3),
        ],
    );
}

#[test]
fn a_cycle_that_has_lost_an_output_counts_no_good_part() {
    let lost = World("set: { io.glue: false }");
    breaks(
        GLUING,
        &[lost, Reads("io.glue", false), Alarms("io.glue"), CountsGood],
        "its part was counted good",
    );
    // Switching it off while it is stale does not take the doubt away.
    let shut = [
        Enters("job.cycle", "shut", true),
        Reads("io.glue", false),
        Seconds(3),
        CountsGood,
    ];
    breaks(
        GLUING,
        &then(&[lost, Stale("io.glue")], &shut),
        "its part was counted good",
    );
    keeps(GLUING, &then(&[lost], &shut));
    // No reading has shown the loss yet.
    keeps(GLUING, &[lost, CountsGood]);
    keeps(
        GLUING,
        &[
            Writes("io.glue", false),
            Reads("io.glue", false),
            CountsGood,
        ],
    );
}

#[test]
fn nothing_starts_while_an_estop_a_guard_or_a_stop_stands() {
    let reset = [Gives(PackMl::Reset), Says(Resetting)];
    for (set, name) in [
        (DOOR_OPEN, "the guard `door`"),
        ("set: { io.halt: true }", "the rule `halt`"),
        ("set: { io.command: 3 }", "the rule `"),
    ] {
        breaks(
            &[set, "delay: 1s"],
            &reset,
            &format!("the cell is resetting, though {name}"),
        );
        // The controller has not read it yet.
        keeps(&[], &then(&[World(set)], &reset));
    }
    let clear = [Gives(PackMl::Clear), Says(Clearing)];
    breaks(
        &["set: { io.pressed: true }", "delay: 1s"],
        &clear,
        "though the e-stop stands",
    );
    keeps(&[DOOR_OPEN, "command: abort", "delay: 1s"], &clear);
}

#[test]
fn a_guard_or_a_stop_takes_effect() {
    breaks(
        GLUING,
        &[World("set: { io.pressed: true }"), Seconds(3)],
        "the e-stop takes effect",
    );
    breaks(
        GLUING,
        &[World("set: { io.halt: true }"), Seconds(3)],
        "the rule `halt` takes effect",
    );
    breaks(
        GLUING,
        &[World(DOOR_OPEN), Seconds(3)],
        "the guard `door` takes effect",
    );
    keeps(
        GLUING,
        &[
            World("set: { io.halt: true }"),
            Seconds(1),
            Says(Stopping),
            Seconds(3),
        ],
    );
}

#[test]
fn a_state_that_ends_in_ing_ends_unless_its_own_task_is_at_work() {
    for state in [Stopping, Aborting, Holding, Completing] {
        breaks(
            &[],
            &[Says(state), Seconds(100)],
            "every state that ends in -ing ends",
        );
    }
    keeps(
        &[],
        &[Says(Stopping), Seconds(30), Says(Stopped), Seconds(100)],
    );
    keeps(
        &[],
        &[
            Gives(PackMl::Reset),
            Says(Resetting),
            Begins("job.home"),
            Seconds(100),
        ],
    );
}

#[test]
fn the_task_of_a_state_is_not_skipped() {
    let reset = [Gives(PackMl::Reset), Says(Resetting)];
    breaks(&[], &then(&reset, &[Says(Idle)]), "`job.home` has not run");
    keeps(
        &[],
        &then(&reset, &[Begins("job.home"), Ends("job.home"), Says(Idle)]),
    );
    keeps(&[], &then(&reset, &[Says(Stopping)]));
}

#[test]
fn a_move_is_done_only_when_it_has_ended() {
    breaks(
        MOVING,
        &[Ends("x.move_to")],
        "was done while `x` was moving",
    );
    keeps(MOVING, &[Seconds(6), Ends("x.move_to")]);
}

#[test]
fn a_device_stops_when_its_task_ends() {
    let homing = [
        "run: x.enable",
        "set: { x.position: 400 }",
        "start: x.home",
        "expect: sim.x.moving",
    ];
    breaks(
        &homing,
        &[Ends("x.home"), Seconds(3)],
        "a device stops when its task ends",
    );
    keeps(&homing, &[Seconds(3)]);
}

#[test]
fn a_run_ends_after_its_children_and_its_one_cleanup() {
    breaks(
        &["command: reset", "reach: x.home.send"],
        &[Ends("job.home")],
        "children end first",
    );
    keeps(
        &["command: reset", "reach: x.home.send"],
        &[Ends("x.home"), Ends("job.home")],
    );
    let (cleanup, end) = (Enters("job.cycle", "shut", true), Ends("job.cycle"));
    breaks(GLUING, &[end], "ran 0 times");
    breaks(GLUING, &[cleanup, cleanup, end], "ran 2 times");
    keeps(GLUING, &[cleanup, end]);
}

#[test]
fn a_shutdown_leaves_every_device_stopped_and_safe() {
    breaks(MOVING, &[ShutsDown], "`x` is still moving");
    breaks(HOMED, &[ShutsDown], "`io.fan` is not false");
    breaks(
        &[],
        &[Writes("io.lamp", true), ShutsDown],
        "`io.lamp` is not false",
    );
    keeps(HOMED, &[Writes("io.fan", false), ShutsDown]);
}
