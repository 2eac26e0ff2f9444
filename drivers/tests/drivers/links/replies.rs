//! Replies that must never become data.

use std::time::Duration;

use serde_json::json;
use uniflow_drivers::*;

use super::support::*;

/// Three reads whose replies look alike, each with a value of its own.
fn lookalikes(link: BusConfig) -> Bench {
    let signals = json!({
        "a": { "holding_register": 0 },
        "b": { "holding_register": 100 },
        "c": { "holding_register": 200 },
    });
    let mut bench = Bench::on(link, unit("device", 1, io(signals)));
    for (name, value) in [("a", 1), ("b", 2), ("c", 3)] {
        bench.set(name, value);
    }
    bench.up();
    bench
}

#[track_caller]
fn assert_never_wrong(bench: &Bench, case: &str) {
    for report in bench.reports() {
        if let Report::Signal {
            signal,
            value: Some(value),
        } = report
        {
            assert_eq!(*value, (*signal as i64 + 1).into(), "{case}");
        }
    }
}

fn faults(late: Duration) -> [LinkFault; 11] {
    use LinkFault::*;
    [
        Lost,
        Unheard,
        Late(late),
        Split,
        Corrupt,
        Short,
        Long,
        Foreign,
        Exception(4),
        Exception(6),
        Exception(11),
    ]
}

// As met in github.com/slowtec/tokio-modbus/issues/324 (late on TCP) and 60 (malformed on RTU).
#[test]
fn one_bad_reply_of_any_sort_is_neither_data_nor_a_lost_device() {
    for link in [tcp, rtu, rtu_over_tcp] {
        for fault in faults(ms(250)) {
            let case = format!("{fault:?} on {:?}", link());
            let mut bench = lookalikes(link());
            bench.inject(fault);
            bench.wait(ms(1000));
            assert_eq!(bench.reports().len(), 4, "{case}: {:?}", bench.reports());
            assert!(bench.port().age(0).unwrap() < ms(50), "{case}");
        }
    }
}

// As met in github.com/zephyrproject-rtos/zephyr/issues/63668.
#[test]
fn after_a_late_rtu_reply_a_read_of_another_length_goes_first() {
    let mut bench = lookalikes(rtu());
    let before = bench.sent().len();
    bench.inject(LinkFault::Late(ms(250)));
    bench.wait(ms(400));
    let counts: Vec<u8> = bench.sent()[before..]
        .iter()
        .map(|frame| frame[5])
        .collect();
    assert_eq!(counts[..3], [1, 2, 1]);
    assert_never_wrong(&bench, "late");
}

#[test]
fn no_mix_of_faults_passes_one_register_off_as_another_and_the_link_always_recovers() {
    for seed in 0..90 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bench = lookalikes([rtu, rtu_over_tcp, tcp][seed as usize % 3]());
        if seed % 6 == 0 {
            bench.inject(LinkFault::Echo);
        }
        for _ in 0..25 {
            let fault = faults(ms(rng.u64(150..1500)));
            let fault = if rng.bool() {
                fault[2]
            } else {
                rng.choice(fault).unwrap()
            };
            bench.rig().inject("bus", fault, rng.u32(1..4)).unwrap();
            bench.wait(ms(rng.u64(0..1200)));
        }
        bench.clear_faults();
        bench.wait(ms(15_000));
        assert_never_wrong(&bench, &format!("seed {seed}"));
        assert_eq!(bench.health(), &Health::Up, "seed {seed}");
    }
}

#[test]
fn a_device_that_is_always_late_is_down_and_the_message_says_so() {
    for link in [tcp, rtu] {
        let mut bench = lookalikes(link());
        bench
            .rig()
            .inject("bus", LinkFault::Late(ms(230)), u32::MAX)
            .unwrap();
        bench.wait(ms(20_000));
        assert_never_wrong(&bench, "always late");
        assert!(is_down(&bench));
        let told = format!("{:?}", bench.reports());
        assert!(told.contains("raise its `timeout`"), "{told}");
    }
}

#[test]
fn a_device_that_was_silent_for_ten_minutes_is_back_within_seconds() {
    for outage in [700, 3000, 9000, 600_000] {
        let mut bench = lookalikes(rtu());
        bench
            .rig()
            .inject("device", LinkFault::Unplugged, 1)
            .unwrap();
        bench.wait(ms(outage));
        bench.clear_faults();
        bench.wait(ms(3000));
        assert_eq!(bench.health(), &Health::Up, "after {outage} ms");
    }
}

// As met in github.com/stephane/libmodbus/issues/34.
#[test]
fn an_echoing_adapter_works_with_default_settings() {
    let signals = json!({ "lamp": { "coil": 0, "safe": false } });
    let mut bench = Bench::on(rtu(), unit("device", 1, io(signals)));
    bench.inject(LinkFault::Echo);
    bench.up();
    bench.write("lamp", true).unwrap();
    assert_eq!(bench.get("lamp"), true.into());

    // The echo of a single write is just what a device would answer.
    bench
        .rig()
        .inject("device", LinkFault::Unplugged, 1)
        .unwrap();
    assert!(bench.write("lamp", false).is_err());
}

#[test]
fn with_an_echo_and_no_device_a_safe_state_is_never_confirmed() {
    let signals = json!({ "lamp": { "coil": 0, "safe": false } });
    let mut bench = Bench::on(rtu(), unit("device", 1, io(signals)));
    bench.inject(LinkFault::Echo);
    bench
        .rig()
        .inject("device", LinkFault::Unplugged, 1)
        .unwrap();
    bench.send(Command::Safe(1));
    bench.wait(ms(10_000));
    assert_eq!(
        bench.sent()[0][1],
        1,
        "a read goes first, and shows the echo"
    );
    assert_eq!(
        (bench.outcome(1), bench.port().unconfirmed()),
        (None, vec![0])
    );
}

#[test]
fn the_echo_of_a_read_that_looks_like_its_reply_is_not_data() {
    // 01 01 03 00 00 18 is both "read 24 coils at 0x300" and a reply with three bytes.
    let signals =
        json!({ "first": { "coil": 0x300 }, "high": { "coil": 0x314 }, "last": { "coil": 0x317 } });
    let mut bench = Bench::on(rtu(), unit("device", 1, io(signals)));
    bench.inject(LinkFault::Echo);
    bench.up();
    assert_eq!(bench.signal("high"), Some(false.into()));
    bench
        .rig()
        .inject("device", LinkFault::Unplugged, 1)
        .unwrap();
    bench.wait(ms(2000));
    assert!(is_down(&bench));
}

// As met in github.com/slowtec/tokio-modbus/issues/180.
#[test]
fn frames_are_apart_by_the_standard_gap_or_the_one_that_is_set() {
    // At 9600 baud a request of 8 bytes and a reply of 7 take 15.6 ms, and the device waits 3.6 ms.
    let transaction = Duration::from_micros(19_270);
    for (gap, least) in [
        (json!(null), 4010),
        (json!("1ms"), 4010),
        (json!("30ms"), 30_000),
    ] {
        let link = json!({ "modbus_rtu": { "port": "/tty", "baud": 9600 }, "gap": gap });
        let mut bench = lookalikes(bus(link));
        bench.wait(ms(500));
        let pairs = bench.sent_at().windows(2);
        let shortest = pairs.map(|pair| pair[1].0 - pair[0].0).min().unwrap();
        let silence = (shortest - transaction).as_micros();
        assert!((least..least + 10).contains(&silence), "{silence}");
    }
}

#[test]
fn a_reply_that_does_not_fit_is_said_to_be_wrong_in_that_part() {
    for link in [tcp, rtu] {
        for (fault, cause) in [
            (LinkFault::Foreign, "give it `unit: 2`"),
            (LinkFault::Long, "bytes where"),
            (LinkFault::Short, "corrupt or cut off"),
        ] {
            let mut bench = lookalikes(link());
            bench.rig().inject("bus", fault, u32::MAX).unwrap();
            bench.until(is_down);
            let told = format!("{:?}", bench.health());
            assert!(told.contains(cause), "{told}");
        }
    }
}
