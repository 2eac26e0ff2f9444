//! A process that was frozen, as the links find it when they wake.

use std::time::Duration;

use serde_json::json;
use uniflow_drivers::*;
use uniflow_value::code;

use super::support::*;

const LIMIT: Duration = Duration::from_secs(1);
const RAM_ON: [u8; 5] = [5, 0, 1, 0xFF, 0];

fn press() -> Bench {
    let signals = json!({
        "clamp": { "coil": 0, "safe": false },
        "ram": { "coil": 1, "safe": false },
    });
    let mut bench = bench(rtu(), io(signals));
    bench.write("clamp", true).unwrap();
    assert!(!bench.port().watch(LIMIT));
    bench
}

fn fire(id: CommandId) -> Command {
    let (signal, value) = (1, true.into());
    Command::Write { id, signal, value }
}

#[track_caller]
fn ends_safe(mut bench: Bench) {
    bench.wait(ms(500));
    assert!(bench.port().is_tripped());
    assert_eq!(bench.get("clamp"), false.into());
    assert!(!writes(&bench).contains(&RAM_ON.to_vec()));
    assert!(!is_down(&bench));
}

#[test]
fn the_pump_that_wakes_first_has_its_write_refused() {
    let mut bench = press();
    bench.freeze(ms(1001));
    assert_eq!(
        bench.port().send(0, fire(9)).unwrap_err().code,
        code::WRONG_STATE
    );
    ends_safe(bench);
}

#[test]
fn the_link_that_wakes_first_sends_no_write_that_it_had_queued() {
    let mut bench = press();
    bench.inject(LinkFault::Late(ms(100)));
    bench.wait(ms(30));
    bench.send(fire(9));
    bench.wait(ms(10));
    bench.freeze(ms(3000));
    assert_eq!(bench.finish(9).unwrap_err().code, code::STOPPED);
    ends_safe(bench);
}

#[test]
fn the_watchdog_hears_of_a_freeze_once_and_until_then_nobody_can_rearm() {
    let mut bench = press();
    bench.freeze(ms(3000));
    bench.port().rearm();
    assert!(bench.port().is_tripped());
    assert!(bench.port().watch(LIMIT) && !bench.port().watch(LIMIT));
    bench.wait(ms(500));
    assert!(!is_down(&bench));
    bench.port().rearm();
    bench.write("ram", true).unwrap();
}

#[test]
fn a_shorter_freeze_and_a_watch_that_has_ended_trip_nothing() {
    let mut bench = press();
    for _ in 0..20 {
        bench.freeze(ms(800));
        assert!(!bench.port().watch(LIMIT));
        bench.wait(ms(125));
        assert!(!bench.port().watch(LIMIT));
    }
    bench.port().watch(Duration::MAX);
    bench.freeze(ms(60_000));
    assert!(!bench.port().is_tripped());
    assert!(
        !bench
            .reports()
            .iter()
            .any(|report| matches!(report, Report::Health(Health::Down(_))))
    );
}

#[test]
fn a_link_that_alone_falls_behind_is_down_sends_nothing_old_and_comes_back() {
    let mut bench = press();
    bench.send(fire(9));
    for _ in 0..9 {
        bench.freeze(ms(125));
        assert!(!bench.port().watch(LIMIT));
    }
    assert_eq!(
        bench.port().send(0, fire(10)).unwrap_err().code,
        code::DEVICE_DOWN
    );
    assert_eq!(bench.finish(9).unwrap_err().code, code::DEVICE_DOWN);
    assert!(is_down(&bench) && bench.signal("clamp").is_none());
    bench.up();
    assert_eq!(bench.signal("clamp"), Some(true.into()));
    assert!(!writes(&bench).contains(&RAM_ON.to_vec()));
}
