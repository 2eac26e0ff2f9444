//! The demo: its time from part to part, the controller's share of that, and its speed in virtual time.

use std::time::Duration;

use uniflow_app::{App, Settings};
use uniflow_control::{Options, Outcome, PackMl, State, VirtualCell};
use uniflow_sim::World;

use crate::cells;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::Unit::{Nanoseconds, Other};
use crate::report::{Figure, Report, nanos, timed};

pub const DEMO: &str = include_str!("../../config/cells/pick_and_place.yaml");

fn virtual_cell() -> VirtualCell {
    World::new(&cells::plan(DEMO)).start_virtual(Options::default())
}

pub fn part_to_part(report: &mut Report) {
    let settings = Settings {
        sim: true,
        options: Options::without_store(),
        ..Settings::default()
    };
    let app = App::open(cells::plan(DEMO), settings).unwrap();
    let summary = app.batch(Some(9)).unwrap().run();
    assert_eq!((summary.good, summary.failure), (9, None));
    let time = Figure::new(vec![nanos(summary.cycle_time.mean())], Nanoseconds);
    report.alone("The demo from part to part", &time, AtMost(4e9));

    let mut cell = virtual_cell();
    let (minute, tick) = (Duration::from_secs(60), Duration::from_micros(200));
    cell.ready();
    cell.command(PackMl::Reset).unwrap();
    assert!(cell.run_until(minute, |cell| cell.state() == State::Idle));
    cell.command(PackMl::Start).unwrap();
    cell.advance(minute);
    let ticks = 200_000;
    let standing = (0..ticks).filter(|_| {
        cell.advance(tick);
        stands(&cell)
    });
    let share = 100.0 * standing.count() as f64 / f64::from(ticks);
    assert_eq!(cell.state(), State::Execute);
    let share = Figure::new(vec![share], Other("%"));
    report.alone("… the controller's share", &share, AtMost(5.0));
}

/// Whether nothing moves in the station that the others wait for. All three work at B, in turn.
fn stands(cell: &VirtualCell) -> bool {
    let holder = cell.snapshot().zones.swap_remove(0).holder;
    let at_b = cell.signal("vars.at_b").unwrap();
    let devices: &[_] = match holder.as_deref().or(at_b.as_str()).unwrap() {
        "loader" | "none" => &["load_x", "load_z", "load_grip"],
        "machine" | "blank" => &["stage"],
        _ => &["unload_x", "unload_z", "unload_grip"],
    };
    cell.rig().with(|all| {
        let mut is = |device, name| {
            let device = all.id(device).unwrap();
            all.catch_up(device);
            all.get(device, name).unwrap() == true.into()
        };
        is("io", "clamp") == is("io", "clamped") && !devices.iter().any(|it| is(it, "moving"))
    })
}

pub fn virtual_time(report: &mut Report) {
    let mut cell = virtual_cell();
    let mut speed = |task| {
        let began = cell.now();
        let time = timed(|| assert_eq!(cell.run(task, "").unwrap().outcome, Outcome::Done));
        nanos(cell.now() - began) / time
    };
    speed("line.setup");
    let speeds = (0..200).map(|_| speed("line.cycle")).collect::<Vec<_>>();
    // The median alone: the 99th percentile of a speed is its best case.
    let speed = Figure::new(speeds, Other("× real time")).at(0.5);
    report.alone("The demo in virtual time", &speed, AtLeast(1000.0));
}
