use std::sync::Arc;

use parking_lot::Mutex;
use uniflow_control::{Event, Options, Outcome, RunRecord, VirtualCell};
use uniflow_sim::World;

use crate::{DEMO, edited, plan};

fn set_up(text: &str, options: Options) -> (World, VirtualCell) {
    let world = World::new(&plan(text));
    let mut cell = world.start_virtual(options);
    done(&mut cell, "line.setup", "");
    (world, cell)
}

fn done(cell: &mut VirtualCell, task: &str, args: &str) {
    let record = cell.run(task, args).unwrap();
    assert_eq!(record.outcome, Outcome::Done, "{record:?}");
}

/// Runs one cycle of the demo with an edit.
fn cycle_with(old: &str, new: &str) -> (World, VirtualCell, Arc<RunRecord>) {
    let (world, mut cell) = set_up(&edited(DEMO, old, new), Options::default());
    let record = cell.run("line.cycle", "").unwrap();
    (world, cell, record)
}

fn assert_aborted_by(old: &str, new: &str, code: &str, words: &str) {
    let (world, cell, record) = cycle_with(old, new);
    assert_eq!(record.outcome, Outcome::Cancelled, "{record:?}");
    let (violation, alarm) = (&world.census().violations[0], &cell.snapshot().alarms[0]);
    assert_eq!(violation.code, code);
    assert!(violation.message.contains(words), "{violation}");
    assert_eq!((&*alarm.source, &*alarm.code), ("simulation", code));
    assert!(cell.state().is_aborted());
}

#[test]
fn the_demo_makes_parts_with_the_same_trace_every_time() {
    let trace = || {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = lines.clone();
        let listener = move |event: &Event| sink.lock().push(format!("{event:?}"));
        let options = Options {
            listeners: vec![Box::new(listener)],
            ..Options::default()
        };
        let (world, mut cell) = set_up(DEMO, options);
        (0..3).for_each(|_| done(&mut cell, "line.cycle", ""));
        let census = world.census();
        assert_eq!((census.made, cell.snapshot().counts.good), (3, 3));
        assert!(census.adds_up() && census.violations.is_empty(), "{census}");
        assert_eq!(cell.snapshot().alarms, []);
        std::mem::take(&mut *lines.lock())
    };
    let first = trace();
    assert!(first.len() > 1000);
    assert_eq!(first, trace());
}

#[test]
fn the_demo_makes_a_part_on_the_wire() {
    let world = World::new(&plan(DEMO));
    let cell = world.start(Options::default()).unwrap();
    cell.handle().ready().wait().unwrap();
    for task in ["setup", "cycle"] {
        let started = cell.handle().start("line", task, Default::default());
        let record = started.wait().unwrap().ended.wait().unwrap();
        assert_eq!(record.outcome, Outcome::Done, "{record:?}");
    }
    assert_eq!(world.census().made, 1);
}

#[test]
fn a_gripper_that_closes_beside_the_part_holds_nothing() {
    let (world, _, record) = cycle_with("positions: { a: 60,", "positions: { a: 65,");
    assert_eq!(record.origin, "loader.pick.check_grip");
    assert_eq!(world.census().parts[0].place, "a");
}

#[test]
fn a_part_that_is_let_go_beside_a_station_falls() {
    let (world, _, record) = cycle_with("a: 60, b: 250,", "a: 60, b: 240,");
    assert_eq!(record.origin, "loader.load.check_placed");
    assert_eq!(world.census().dropped, 1);
    assert!(world.census().adds_up());
}

#[test]
fn two_members_in_a_zone_collide_whatever_the_controller_believes() {
    let (old, new) = ("{ load_x: [170, 400] }", "{ load_x: [50, 400] }");
    assert_aborted_by(
        old,
        new,
        "collision",
        "`loader` and `machine` met in zone `b`",
    );
}

#[test]
fn a_part_put_on_another_aborts_the_cell() {
    let text = edited(DEMO, "    b: {}", "    b: { full: true }");
    let text = edited(
        &text,
        "io.part_at_b: stations.b.occupied",
        "io.part_at_b: false",
    );
    let (world, mut cell) = set_up(&text, Options::default());
    assert_eq!(cell.run("line.cycle", "").unwrap().code, "aborted");
    let violation = &world.census().violations[0];
    assert_eq!(violation.message, "part 1 was put on part 2 in `b`");
}

#[test]
fn a_part_that_was_not_machined_is_not_accepted() {
    assert_aborted_by(
        "args: { y: 8 }",
        "args: { y: 4 }",
        "wrong_part",
        "part.machined is false",
    );
}

#[test]
fn a_broken_invariant_aborts_the_cell() {
    let old = "run: grip.open }\n          - { name: lift, run: z.move_to, args: { position: 0 } }";
    assert_aborted_by(
        old,
        "run: grip.open }",
        "invariant",
        "`travels_raised` is broken",
    );
}

#[test]
fn setup_puts_a_part_that_was_left_in_a_gripper_in_the_bin() {
    let (world, mut cell) = set_up(DEMO, Options::default());
    done(&mut cell, "loader.pick", "at: 60");
    assert!(world.is_carrying("loader"));
    done(&mut cell, "line.setup", "");
    done(&mut cell, "line.cycle", "");
    let census = world.census();
    assert_eq!((census.scrapped, census.dropped, census.made), (1, 0, 1));
}
