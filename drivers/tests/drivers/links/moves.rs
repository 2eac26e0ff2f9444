//! The time between two moves, as the drives see it, and what the others on the bus pay for it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{from_value, json};
use uniflow_drivers::*;
use uniflow_value::{Args, Value};

use super::support::*;

/// A status and a position, each with the simulated device's turnaround and the gap after it.
const FLOOR_AT_115200: f64 = (15 + 21) as f64 * 10.0 / 115.2 + 4.0 * 1.75;

/// The times at which each device was asked and stood done, and at which an axis began to move.
#[derive(Default)]
struct Seen {
    now: Mutex<Duration>,
    asked: Mutex<Vec<(DeviceId, Duration)>>,
    stood: Mutex<Vec<Duration>>,
    starts: Mutex<Vec<Duration>>,
}

impl LinkObserver for Seen {
    fn transaction(&self, device: DeviceId, _: Duration, _: Option<&'static str>) {
        let now = *self.now.lock().unwrap();
        self.asked.lock().unwrap().push((device, now));
    }

    fn stood(&self, _: DeviceId, time: Duration) {
        self.stood.lock().unwrap().push(time);
    }
}

struct Line {
    rig: Rig,
    links: VirtualLinks,
    view: View,
    seen: Arc<Seen>,
    last_id: CommandId,
}

impl Line {
    /// Homed axes, and then the `others`.
    fn new(axes: usize, others: Vec<DeviceSpec>) -> Line {
        Line::on(rtu(), axes, others)
    }

    fn on(bus: BusConfig, axes: usize, others: Vec<DeviceSpec>) -> Line {
        let settings = json!({
            "pulses_per_mm": 500, "limits": [0, 400], "speed": 200, "acceleration": 5000,
        });
        let axis = |index: usize| {
            let config: LeadshineIclConfig = from_value(settings.clone()).unwrap();
            unit(&format!("x{index}"), index as u8 + 1, config)
        };
        let wiring = wiring(bus, (0..axes).map(axis).chain(others).collect());
        let (rig, seen) = (Rig::new(&wiring), Arc::new(Seen::default()));
        let (world, mut was_moving) = (seen.clone(), vec![false; axes]);
        rig.set_world(move |now, devices| {
            for (axis, was_moving) in was_moving.iter_mut().enumerate() {
                let moves = devices.get(axis, "moving") == Some(true.into());
                if !std::mem::replace(was_moving, moves) && moves {
                    world.starts.lock().unwrap().push(now);
                }
            }
        });
        let links = VirtualLinks::new(&wiring, &rig, || {}, Some(seen.clone()));
        let view = View::new(links.port());
        let mut line = Line {
            rig,
            links,
            view,
            seen,
            last_id: 0,
        };
        line.wait(ms(1000));
        for task in ["enable", "home"] {
            (0..2).for_each(|axis| line.run(axis, task, Args::new()));
        }
        line
    }

    fn step(&mut self) {
        let next = self.links.next_deadline();
        *self.seen.now.lock().unwrap() = next;
        self.links.advance_to(next);
        self.view.drain();
    }

    fn wait(&mut self, time: Duration) {
        let end = self.links.now() + time;
        while self.links.now() < end {
            self.step();
        }
    }

    fn start(&mut self, device: DeviceId, name: &str, args: Args) -> CommandId {
        self.last_id += 1;
        let (id, name) = (self.last_id, name.into());
        let task = Command::Task { id, name, args };
        self.view.port.send(device, task).unwrap();
        id
    }

    fn run(&mut self, device: DeviceId, name: &str, args: Args) {
        let id = self.start(device, name, args);
        while !self.view.finished.contains_key(&id) {
            self.step();
        }
        self.view.finished[&id].as_ref().unwrap();
    }

    /// Moves two axes in turn, out and back by each of `distances`. Gives the milliseconds from the
    /// end of each move to the start of the next.
    fn gaps(&mut self, distances: impl Iterator<Item = f64>) -> Vec<f64> {
        self.seen.starts.lock().unwrap().clear();
        let mut times = Vec::new();
        for distance in distances {
            for (axis, position) in [(0, distance), (1, distance), (0, 0.0), (1, 0.0)] {
                self.run(axis, "move_to", to(position));
                // 15,000 rpm/s is a ramp of 66.7 ms for 1000 rpm, which the drive takes as 67.
                let acceleration = 1e6 / 67.0 / 3.0;
                let top = f64::min(200.0, (distance * acceleration).sqrt());
                times.push(distance / top + top / acceleration);
            }
        }
        let starts = self.seen.starts.lock().unwrap();
        assert_eq!(starts.len(), times.len());
        let periods = starts.windows(2).map(|it| (it[1] - it[0]).as_secs_f64());
        (periods
            .zip(times)
            .map(|(period, time)| 1e3 * (period - time)))
        .collect()
    }

    /// The longest that `device` went unasked during `work`.
    fn longest_unasked(&mut self, device: DeviceId, work: impl FnOnce(&mut Line)) -> Duration {
        self.seen.asked.lock().unwrap().clear();
        work(self);
        let asked = self.seen.asked.lock().unwrap();
        let times = Vec::from_iter(asked.iter().filter(|it| it.0 == device).map(|it| it.1));
        times.windows(2).map(|it| it[1] - it[0]).max().unwrap()
    }
}

fn to(position: f64) -> Args {
    Args::from([("position".into(), Value::from(position))])
}

fn mean(gaps: &[f64]) -> f64 {
    gaps.iter().sum::<f64>() / gaps.len() as f64
}

fn inputs() -> DeviceSpec {
    unit("io", 40, io(json!({ "estop": { "discrete_input": 0 } })))
}

#[test]
fn the_next_move_starts_as_soon_as_the_wire_allows_however_many_drives_share_it() {
    for axes in [2, 3, 6, 12] {
        let gaps = Line::new(axes, vec![]).gaps([30.0; 25].into_iter());
        let lost = mean(&gaps[10..]) - FLOOR_AT_115200;
        assert!((0.0..1.0).contains(&lost), "{axes}: {lost} {gaps:.1?}");
    }
}

#[test]
fn moves_that_never_repeat_lose_no_more() {
    let mut random = fastrand::Rng::with_seed(1);
    let distances = (0..25).map(|_| f64::from(random.u16(2..200)));
    let gaps = Line::new(6, vec![]).gaps(distances);
    let lost = mean(&gaps[10..]) - FLOOR_AT_115200;
    assert!((0.0..1.0).contains(&lost), "{lost} {gaps:.1?}");
}

#[test]
fn a_drives_own_delay_is_learnt_and_forgotten_again() {
    let mut line = Line::new(6, vec![]);
    let gap = |line: &mut Line, is_late: bool| {
        line.rig.set("x0", "late_start", is_late.into()).unwrap();
        line.gaps([30.0; 20].into_iter());
        mean(&line.gaps([30.0; 10].into_iter()))
    };
    // Every other move then starts 60 ms late, at a tick of the simulator.
    let late = gap(&mut line, true);
    let prompt = gap(&mut line, false);
    assert!(prompt < FLOOR_AT_115200 + 1.0, "{prompt}");
    assert!(late < FLOOR_AT_115200 + 30.0 + 3.0, "{late}");
}

#[test]
fn inputs_and_guards_never_give_way() {
    // Triggers go before any scan, and each adds 6 ms. The second device is an axis with a guard,
    // as one is whose alarm is wired to a door. Its longer requests get a turn less often.
    for (device, triggers) in [(6, ms(8)), (5, ms(19))] {
        for distance in [0.25, 1.0, 4.0] {
            let mut line = Line::new(6, vec![inputs()]);
            line.view.port.set_guarding(5, true);
            let at_rest = line.longest_unasked(device, |line| line.wait(ms(2000)));
            let work = |line: &mut Line| drop(line.gaps([distance; 25].into_iter()));
            let moving = line.longest_unasked(device, work);
            assert!(
                moving <= at_rest + triggers,
                "{device}: {moving:?} {at_rest:?}"
            );
        }
    }
}

#[test]
fn a_drive_that_moves_never_gives_way() {
    let mut line = Line::new(6, vec![]);
    (["enable", "home"].into_iter()).for_each(|task| line.run(5, task, Args::new()));
    let at_rest = line.longest_unasked(5, |line| line.wait(ms(2000)));
    let mut slowly = to(400.0);
    slowly.insert("speed".into(), 5.into());
    line.start(5, "move_to", slowly);
    let moving = line.longest_unasked(5, |line| {
        (0..100).for_each(|n| line.run(0, "move_to", to(f64::from(n % 2) + 1.0)))
    });
    assert!(moving <= at_rest + ms(20), "{moving:?} {at_rest:?}");
}

/// Its link outlasts a restart, so only the count can show one.
fn patient_line() -> Line {
    let port = json!({ "port": "/dev/null", "baud": 19_200 });
    let patient = bus(json!({ "modbus_rtu": port, "timeout": "500ms" }));
    Line::on(patient, 3, vec![])
}

/// A patient line whose first axis has been on its way for `time`.
fn under_way(time: Duration) -> Line {
    let (mut line, mut slowly) = (patient_line(), to(60.0));
    slowly.insert("speed".into(), 25.into());
    line.start(0, "move_to", slowly);
    line.wait(time);
    line
}

/// Lets what has befallen the first axis pass. Gives the code with which its next move fails.
fn next_moves_fault(mut line: Line) -> Option<String> {
    line.wait(ms(3000));
    (["reset", "enable"].into_iter()).for_each(|task| line.run(0, task, Args::new()));
    let id = line.start(0, "move_to", to(10.0));
    line.wait(ms(1000));
    let fault = line.view.finished[&id].clone().err();
    fault.map(|it| it.code.into())
}

#[test]
fn a_restart_unhomes_an_axis_however_near_the_end_of_its_move() {
    for time in (50..2000).step_by(50) {
        let line = under_way(ms(time));
        line.rig.set("x0", "power_cycle", true.into()).unwrap();
        assert_eq!(next_moves_fault(line).unwrap(), "not_homed", "{time}");
    }
}

#[test]
fn a_restart_unhomes_an_axis_however_soon_after_an_alarm() {
    for time in (0..400).step_by(5) {
        let mut line = under_way(ms(1000));
        line.rig.set("x0", "alarm", true.into()).unwrap();
        line.wait(ms(time));
        line.rig.set("x0", "power_cycle", true.into()).unwrap();
        let fault = next_moves_fault(line);
        assert_eq!(fault.as_deref(), Some("not_homed"), "{time}");
    }
}

#[test]
fn a_silence_during_a_stop_leaves_an_axis_homed_that_rests_at_home() {
    let mut line = patient_line();
    line.wait(ms(500));
    line.view.port.send(0, Command::Stop(1000)).unwrap();
    line.rig.inject("x0", LinkFault::Lost, 1).unwrap();
    assert_eq!(next_moves_fault(line), None);
}

#[test]
fn a_slow_and_full_bus_is_not_taken_for_a_restart() {
    let slow = bus(json!({ "modbus_rtu": { "port": "/dev/null", "baud": 9600 } }));
    for axes in [3, 6, 9] {
        let mut line = Line::on(slow.clone(), axes, vec![inputs()]);
        for _ in 0..15 {
            for (axis, position) in [(0, 10.0), (0, 0.0), (1, 2.0), (1, 4.0), (1, 6.0)] {
                line.run(axis, "move_to", to(position));
            }
        }
        assert_eq!(line.rig.get("x1", "position"), Some(6.0.into()));
    }
}

#[test]
fn idle_drives_are_still_read_beside_the_shortest_moves() {
    let mut line = Line::new(6, vec![]);
    let at_rest = line.longest_unasked(5, |line| line.wait(ms(2000)));
    let moving = line.longest_unasked(5, |line| drop(line.gaps([0.3; 50].into_iter())));
    assert!(moving <= 2 * at_rest + ms(100), "{moving:?} {at_rest:?}");
}

#[test]
fn an_observer_hears_how_long_a_device_stood_done() {
    let mut line = Line::new(2, vec![]);
    line.run(0, "move_to", to(30.0));
    line.wait(ms(500));
    line.seen.stood.lock().unwrap().clear();
    line.run(0, "move_to", to(0.0));
    let stood = line.seen.stood.lock().unwrap().clone();
    assert!(
        stood.len() == 1 && (ms(515)..ms(530)).contains(&stood[0]),
        "{stood:?}"
    );
}

#[test]
fn the_time_after_a_stop_does_not_count_as_standing_done() {
    let mut line = Line::new(2, vec![]);
    line.run(0, "move_to", to(30.0));
    line.view.port.send(0, Command::Stop(1000)).unwrap();
    line.wait(ms(500));
    line.seen.stood.lock().unwrap().clear();
    line.run(0, "move_to", to(0.0));
    assert_eq!(*line.seen.stood.lock().unwrap(), []);
}
