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

struct Station {
    /// The first carries it into the zone, which begins where its `axis` reaches `zone`.
    devices: &'static [&'static str],
    axis: &'static str,
    zone: f64,
    /// What lies at B when it is its turn.
    turn: &'static str,
}

const STATIONS: [Station; 3] = [
    Station {
        devices: &["load_x", "load_z", "load_grip"],
        axis: "position",
        zone: 160.0,
        turn: "none",
    },
    Station {
        devices: &["stage"],
        axis: "x",
        zone: 4.0,
        turn: "blank",
    },
    Station {
        devices: &["unload_x", "unload_z", "unload_grip"],
        axis: "position",
        zone: 160.0,
        turn: "machined",
    },
];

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

/// Whether nothing moves in the station that the others wait for: the one that is in the zone
/// around B, or else the one whose turn it is there.
fn stands(cell: &VirtualCell) -> bool {
    let at_b = cell.signal("vars.at_b").unwrap();
    cell.rig().with(|all| {
        let mut get = |device: &str, name| {
            let device = all.id(device).unwrap();
            all.catch_up(device);
            all.get(device, name).unwrap()
        };
        let is_inside = |it: &&Station| get(it.devices[0], it.axis).as_f64() >= Some(it.zone);
        let has_turn = |it: &&Station| at_b.as_str() == Some(it.turn);
        let station = (STATIONS.iter().find(is_inside)).or(STATIONS.iter().find(has_turn));
        let moves = |device: &&str| get(device, "moving") == true.into();
        !station.unwrap().devices.iter().any(moves) && get("io", "clamp") == get("io", "clamped")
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
