//! Seeded storms of commands and faults, judged by the simulator's truth alone.

use serde_json::{Value as Json, json};
use uniflow_drivers::*;
use uniflow_value::Value;

use super::support::*;

type Call = (&'static str, Vec<(&'static str, Value)>);

/// A device, and what to throw at it.
struct Subject {
    bench: Bench,
    coordinate: &'static str,
    /// The tasks that make it ready from any state.
    recovery: Vec<Call>,
    /// The task that moves it, and that task's argument.
    moves: (&'static str, &'static str),
    range: std::ops::Range<i32>,
    quirks: &'static [&'static str],
    lasting_faults: &'static [&'static str],
}

fn axis(bench: fn(Json) -> Bench, quirks: &'static [&'static str]) -> Subject {
    Subject {
        bench: bench(json!({"speed": 50, "homing_speed": 50})),
        coordinate: "position",
        recovery: ["reset", "enable", "home"].map(|t| (t, vec![])).into(),
        moves: ("move_to", "position"),
        range: 0..30,
        quirks,
        lasting_faults: &["stall", "limit_switch"],
    }
}

fn strike(subject: &mut Subject, random: &mut fastrand::Rng) {
    use LinkFault::*;
    let bench = &mut subject.bench;
    match random.u8(..12) {
        0 => bench.set("alarm", true),
        1 => bench.set("power_cycle", true),
        2 => bench.set(random.choice(subject.lasting_faults).unwrap(), true),
        3 => bench.inject(Unplugged),
        4 => bench.rig().inject("device", Unplugged, 1).unwrap(),
        5..=7 => {
            let late = Late(ms(random.u64(..400)));
            let fault = random.choice([Lost, Unheard, Short, Split, late]).unwrap();
            bench.rig().inject("bus", fault, random.u32(1..3)).unwrap();
        }
        8 | 9 => {
            let hold = bench.id();
            bench.send(Command::Hold(hold));
            bench.wait(ms(random.u64(..400)));
            bench.resume();
        }
        10 => {
            let stop = bench.id();
            bench.send(Command::Stop(stop));
        }
        _ => {}
    }
}

fn storm(mut subject: Subject, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for quirk in subject.quirks {
        subject.bench.set(quirk, random.bool());
    }
    let (coordinate, (task, argument)) = (subject.coordinate, subject.moves);
    subject.bench.up();
    for round in 0..6 {
        let context = format!("seed {seed}, round {round}");
        for (task, args) in &subject.recovery {
            let result = subject.bench.run(task, args);
            assert!(result.is_ok(), "{context}: {task}: {result:?}");
        }
        let target = random.i32(subject.range.clone());
        let call = match random.u8(..4) {
            0 => random.choice(&subject.recovery).unwrap().clone(),
            _ => (task, vec![(argument, target.into())]),
        };
        let id = subject.bench.start(call.0, &call.1);
        for _ in 0..random.u8(1..4) {
            let end = subject.bench.now() + ms(random.u64(..300));
            let bench = &mut subject.bench;
            bench.until(|bench| bench.now() >= end || bench.outcome(id).is_some());
            if bench.outcome(id).is_none() {
                strike(&mut subject, &mut random);
            }
        }
        let bench = &mut subject.bench;
        if bench.finish(id).is_ok() && call.0 == task {
            let missed = (bench.truth(coordinate) - f64::from(target)).abs();
            assert!(missed < 0.4, "{context}: done {missed} from the target");
        }
        bench.wait(ms(random.u64(..1500)));
        bench.clear_faults();
        bench.wait(ms(12_000));
        let rest = bench.truth(coordinate);
        for fault in subject.lasting_faults {
            bench.set(fault, false);
        }
        bench.wait(ms(1500));
        assert_eq!(bench.truth(coordinate), rest, "{context}: it moved unasked");
        assert_eq!(bench.port().unconfirmed(), [0; 0], "{context}");
        assert!(!matches!(bench.health(), Health::Down(_)), "{context}");
        if task == "move_to" && bench.says("homed") {
            let error = (bench.reads(coordinate) - rest).abs();
            assert!(error < 0.4, "{context}: homed, and {error} off");
        }
    }
}

fn storms(subject: impl Fn() -> Subject) {
    let seeds = std::env::var("UNIFLOW_SEEDS").map_or(15, |count| count.parse().unwrap());
    (0..seeds).for_each(|seed| storm(subject(), seed));
}

#[test]
fn leadshine() {
    let quirks = &[
        "swapped_reads",
        "late_start",
        "resumes_target",
        "factory_enable",
    ];
    storms(|| axis(super::leadshine::VENDOR.bench, quirks));
}

#[test]
fn cia402() {
    let quirks = &["late_start", "resumes_target", "deaf_while_halted"];
    storms(|| axis(super::cia402::VENDOR.bench, quirks));
}

#[test]
fn robotiq() {
    storms(|| Subject {
        bench: Bench::new(config::<Robotiq2fConfig>(json!({}), json!({}))),
        coordinate: "opening",
        recovery: vec![("activate", vec![("force", true.into())])],
        moves: ("move", "opening"),
        range: 50..85,
        quirks: &["late_start", "slow_reset"],
        lasting_faults: &["stall"],
    });
}

#[test]
fn grbl() {
    let stage = || json!({"axes": {"x": {"limits": [-200, 0]}}, "speed": 50});
    storms(|| Subject {
        bench: Bench::new(config::<GrblConfig>(stage(), json!({}))),
        coordinate: "x",
        recovery: vec![("reset", vec![]), ("home", vec![])],
        moves: ("move_to", "x"),
        range: -30..0,
        quirks: &[
            "no_reset_on_open",
            "reports_inches",
            "reports_work_position",
        ],
        lasting_faults: &["stall", "limit_switch"],
    });
}
