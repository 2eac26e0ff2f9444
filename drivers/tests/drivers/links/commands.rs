//! Tasks, stops and holds, as the link carries them out for any driver.

use uniflow_drivers::*;
use uniflow_value::{Args, code};

use super::motor::{HALT, MotorConfig};
use super::support::*;

const HALTED: [u8; 5] = [6, 0, 0, 0, HALT as u8];

fn motor() -> Bench {
    bench(rtu(), MotorConfig::default())
}

/// A motor that is 200 ms into a move of two seconds.
fn moving(pauses: bool) -> (Bench, CommandId) {
    let mut bench = bench(rtu(), MotorConfig { pauses });
    let id = bench.start("go", &[("to", 2000.into())]);
    bench.wait(ms(200));
    assert_eq!(bench.get("moving"), true.into());
    (bench, id)
}

#[test]
fn signals_come_before_up_and_before_the_end_of_a_task() {
    let mut bench = motor();
    let position = |at: i64| Report::Signal {
        signal: 0,
        value: Some(at.into()),
    };
    assert_eq!(bench.reports(), [position(0), Report::Health(Health::Up)]);
    bench.run("go", &[("to", 5.into())]).unwrap();
    let reports = &bench.reports()[2..];
    assert_eq!(reports[0], Report::Started(1));
    assert!(reports.ends_with(&[position(5), Report::Finished(1, Ok(Args::new()))]));
}

#[test]
fn nothing_is_written_at_start_up_or_on_reconnection() {
    let mut bench = motor();
    bench.inject(LinkFault::Unplugged);
    bench.until(is_down);
    assert_eq!(bench.signal("position"), None);
    bench.clear_faults();
    bench.up();
    assert_eq!(bench.signal("position"), Some(0.into()));
    assert_eq!(writes(&bench), [[0; 0]; 0]);
}

#[test]
fn a_task_that_is_stopped_before_it_is_sent_is_never_sent() {
    let mut bench = motor();
    bench.inject(LinkFault::Late(ms(100)));
    bench.wait(ms(30));
    let id = bench.start("go", &[("to", 2000.into())]);
    bench.wait(ms(30));
    bench.stop();
    assert_eq!(bench.finish(id).unwrap_err().code, code::STOPPED);
    assert_eq!(writes(&bench), [HALTED]);
}

#[test]
fn a_stop_stays_pending_while_the_link_is_down_and_is_the_first_write_after() {
    let (mut bench, id) = moving(false);
    bench.inject(LinkFault::Unplugged);
    assert_eq!(bench.finish(id).unwrap_err().code, code::DEVICE_DOWN);
    bench.wait(ms(500));
    assert_eq!(bench.port().unconfirmed(), [0]);
    let refused = bench.run("go", &[("to", 1.into())]).unwrap_err();
    assert_eq!(refused.code, code::DEVICE_DOWN);

    bench.clear_faults();
    bench.until(|bench| bench.port().unconfirmed().is_empty());
    assert_eq!(writes(&bench)[1..], [HALTED]);
    bench.wait(ms(3000));
    assert!(bench.get("position").as_i64().unwrap() < 2000);
}

#[test]
fn a_refused_stop_is_repeated_and_bars_motion_but_nothing_else() {
    let (mut bench, _) = moving(false);
    bench.set("refuses_halt", true);
    let stop = bench.id();
    bench.send(Command::Stop(stop));
    let refused = bench.run("go", &[("to", 1.into())]).unwrap_err();
    assert!(
        refused.message.contains("its stop is not confirmed"),
        "{refused}"
    );
    bench.run("disable", &[]).unwrap();
    assert_eq!(bench.outcome(stop), None);
    bench.set("refuses_halt", false);
    bench.finish(stop).unwrap();
    assert_eq!(bench.get("moving"), false.into());
}

#[test]
fn a_move_past_its_deadline_fails_and_is_stopped() {
    let mut bench = motor();
    let fault = bench.run("go", &[("to", 9000.into())]).unwrap_err();
    assert_eq!(fault.code, code::TIMEOUT);
    bench.wait(ms(20));
    assert_eq!(bench.get("moving"), false.into());
}

#[test]
fn a_task_that_only_stops_things_overtakes_the_running_one() {
    let (mut bench, id) = moving(false);
    bench.run("disable", &[]).unwrap();
    assert_eq!(bench.finish(id).unwrap_err().code, code::STOPPED);
    assert_eq!(bench.get("moving"), false.into());
}

#[test]
fn a_hold_outlasts_the_deadline_and_the_move_then_ends_at_its_target() {
    for (pauses, runs) in [(false, 2), (true, 1)] {
        let (mut bench, id) = moving(pauses);
        bench.hold();
        let held_at = bench.get("position");
        bench.wait(ms(10_000));
        assert_eq!((bench.get("position"), bench.outcome(id)), (held_at, None));
        bench.resume();
        bench.finish(id).unwrap();
        assert_eq!(
            (bench.get("position"), bench.get("runs")),
            (2000.into(), runs.into())
        );
        let started = bench
            .reports()
            .iter()
            .filter(|report| **report == Report::Started(id));
        assert_eq!(started.count(), 1);
    }
}

#[test]
fn a_held_move_that_is_stopped_does_not_come_back_on_resume() {
    for pauses in [false, true] {
        let (mut bench, id) = moving(pauses);
        bench.hold();
        bench.stop();
        bench.resume();
        bench.wait(ms(100));
        assert_eq!(bench.finish(id).unwrap_err().code, code::STOPPED);
        assert_eq!(bench.get("moving"), false.into());
    }
}

#[test]
fn a_hold_lets_a_task_that_moves_nothing_finish() {
    let mut bench = motor();
    let id = bench.start("measure", &[]);
    bench.wait(ms(10));
    bench.hold();
    assert_eq!(bench.outcome(id), Some(&Ok(Args::new())));
}

#[test]
fn a_trigger_whose_reply_is_lost_is_sent_once() {
    let mut bench = motor();
    bench.inject(LinkFault::Lost);
    bench.run("go", &[("to", 500.into())]).unwrap();
    assert_eq!(bench.get("runs"), 1.into());
}

#[test]
fn a_trip_stops_the_device_and_refuses_work_until_rearmed() {
    let (mut bench, id) = moving(false);
    bench.port().trip();
    assert_eq!(bench.port().unconfirmed(), [0]);
    assert_eq!(bench.finish(id).unwrap_err().code, code::STOPPED);
    let (name, args) = ("measure".into(), Args::new());
    assert!(
        bench
            .port()
            .send(0, Command::Task { id: 9, name, args })
            .is_err()
    );
    bench.port().rearm();
    bench.wait(ms(100));
    assert_eq!(bench.get("moving"), false.into());
    bench.run("go", &[("to", 0.into())]).unwrap();
}

#[test]
fn a_panic_in_a_driver_fails_its_task_and_spares_the_link() {
    let mut bench = motor();
    assert_eq!(
        bench.run("panic", &[]).unwrap_err().code,
        code::DEVICE_FAULT
    );
    bench.run("go", &[("to", 5.into())]).unwrap();
}

#[test]
fn a_full_queue_refuses_tasks_but_never_a_stop() {
    let mut bench = motor();
    let task = |id| Command::Task {
        id,
        name: "measure".into(),
        args: Args::new(),
    };
    let refusal = (100..5000).find_map(|id| bench.port().send(0, task(id)).err());
    assert_eq!(refusal.unwrap().code, code::OVERLOADED);
    bench.stop();
    bench.run("measure", &[]).unwrap();
}

#[test]
fn under_random_commands_and_faults_each_command_ends_once_and_a_confirmed_stop_is_true() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let link = [rtu, tcp, rtu_over_tcp][seed as usize % 3]();
        let mut bench = bench(link, MotorConfig { pauses: rng.bool() });
        let mut ids = Vec::new();
        for _ in 0..40 {
            match rng.u8(0..10) {
                0..=2 => ids.push(bench.start("go", &[("to", rng.i64(0..1500).into())])),
                3 => {
                    ids.push(bench.id());
                    bench.send(Command::Hold(ids[ids.len() - 1]));
                }
                4 => bench.resume(),
                5 => {
                    bench.clear_faults();
                    bench.stop();
                    assert_eq!(bench.get("moving"), false.into(), "seed {seed}");
                }
                6 => bench.inject(LinkFault::Unplugged),
                7 => bench.clear_faults(),
                _ => {
                    let late = LinkFault::Late(ms(rng.u64(0..700)));
                    let faults = [
                        LinkFault::Lost,
                        LinkFault::Unheard,
                        LinkFault::Corrupt,
                        late,
                    ];
                    bench.inject(rng.choice(faults).unwrap());
                }
            }
            bench.wait(ms(rng.u64(0..200)));
        }
        bench.clear_faults();
        bench.stop();
        bench.wait(ms(3000));
        assert_eq!(bench.get("moving"), false.into(), "seed {seed}");
        assert!(
            ids.iter().all(|id| bench.outcome(*id).is_some()),
            "seed {seed}"
        );
    }
}
