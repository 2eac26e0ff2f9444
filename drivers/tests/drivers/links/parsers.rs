//! What must hold for any bytes at all. Each property runs here on seeded input, and under
//! libFuzzer from `drivers/fuzz`.

use std::time::Duration;

use serde_json::{from_value, json};
use uniflow_drivers::*;

/// Hands out a fuzzer's bytes, and zeros when they have run out.
struct Script<'a>(&'a [u8]);

impl Script<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn bytes(&mut self) -> Vec<u8> {
        (0..self.byte() % 24).map(|_| self.byte()).collect()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()].clone()
    }

    /// Loose bytes, or a frame that is sound outside and arbitrary inside.
    fn frame(&mut self, tcp: bool, last: &[u8]) -> Vec<u8> {
        let mut pdu = self.bytes();
        if self.byte() < 64 {
            return pdu;
        }
        pdu.insert(0, self.pick(&[1, 2, 3, 3, 4, 5, 6, 15, 16, 23, 0x83, 43]));
        if tcp {
            return [&last[..4], &[0, pdu.len() as u8 + 1, 1], &pdu].concat();
        }
        pdu.insert(0, 1);
        pdu.extend(
            crc::Crc::<u16>::new(&crc::CRC_16_MODBUS)
                .checksum(&pdu)
                .to_le_bytes(),
        );
        pdu
    }
}

fn ms(millis: u8) -> Duration {
    Duration::from_millis(millis.into())
}

/// Three inputs whose replies look alike, and hold 1, 2 and 3; then an output.
fn module(tcp: bool) -> Bench {
    let bus = match tcp {
        true => json!({ "modbus_tcp": { "address": "localhost" }, "scan": "100ms" }),
        false => json!({ "modbus_rtu": { "port": "/tty", "baud": 115200 }, "scan": "100ms" }),
    };
    let config: ModbusIoConfig = from_value(json!({ "signals": {
        "a": { "input_register": 0 },
        "b": { "input_register": 100 },
        "c": { "input_register": 200 },
        "out": { "holding_register": 0, "safe": 0 },
        "coil": { "coil": 0 },
    } }))
    .unwrap();
    let spec = DeviceSpec {
        unit: Some(1),
        ..DeviceSpec::new("", 0, config)
    };
    let mut bench = Bench::on(from_value(bus).unwrap(), spec);
    for (name, value) in [("a", 1), ("b", 2), ("c", 3)] {
        bench.set(name, value);
    }
    bench.up();
    bench
}

fn assert_recovers(bench: &mut Bench) {
    bench.clear_faults();
    let end = bench.now() + Duration::from_secs(60);
    let is_right = |bench: &Bench| {
        ["a", "b", "c"].map(|name| bench.signal(name)) == [1, 2, 3].map(|n| Some(n.into()))
    };
    while !(is_right(bench) && bench.port().age(0) < Some(ms(200))) {
        assert!(bench.now() < end, "still {:?}", bench.health());
        bench.wait(ms(100));
    }
}

/// Whatever arrives at either end, nothing panics, and the link is right again afterwards.
pub fn modbus_frames(data: &[u8]) {
    let mut script = Script(data);
    let tcp = script.byte() % 2 == 0;
    let mut bench = module(tcp);
    for _ in 0..32 {
        if script.0.is_empty() {
            break;
        }
        let last = bench.sent_at().last().unwrap().1.clone();
        match script.byte() % 4 {
            0 => bench.stranger(&script.frame(tcp, &last)),
            1 => bench.inject(LinkFault::Unheard),
            _ => bench.noise(&script.frame(tcp, &last)),
        }
        bench.wait(ms(script.byte() / 2));
    }
    assert_recovers(&mut bench);
}

/// Whatever a line does to replies, no register is passed off as another, and a write that is
/// said to be done has been.
pub fn modbus_faults(data: &[u8]) {
    use LinkFault::*;
    let mut script = Script(data);
    let tcp = script.byte() % 4 == 0;
    let mut bench = module(tcp);
    if !tcp && script.byte() % 2 == 0 {
        bench.inject(Echo);
        bench.wait(ms(200));
    }
    for turn in 1..32 {
        if script.0.is_empty() {
            break;
        }
        let late = Late(ms(script.byte()) * 8);
        let refusal = Exception(script.byte() % 12);
        let faults = [
            late, late, late, Lost, Unheard, Split, Corrupt, Short, Long, Foreign, refusal,
        ];
        bench.inject(script.pick(&faults));
        let value = turn % 2 + 1;
        if script.byte() < 40 && bench.write("out", value).is_ok() {
            assert_eq!(bench.get("out"), value.into());
        }
        bench.wait(ms(script.byte()));
    }
    assert_recovers(&mut bench);
    for report in bench.reports() {
        if let Report::Signal {
            signal: n @ 0..3,
            value: Some(value),
        } = report
        {
            assert_eq!(*value, (*n as i64 + 1).into());
        }
    }
}

/// Any settings are refused or work; any words decode; and what is read can be written back.
pub fn io_values(data: &[u8]) {
    let mut script = Script(data);
    let types = [
        "bool", "u16", "i16", "u32", "i32", "u64", "i64", "f32", "f64", "string",
    ];
    let mut signal = json!({
        "holding_register": script.pick(&[0, 0, 0, 0, 0, 1, 40001, 65535, u32::MAX]),
        "type": script.pick(&types),
        "order": script.pick(&["abcd", "cdab", "badc", "dcba"]),
        "safe": "keep",
    });
    match (script.byte() % 4, signal["type"].as_str()) {
        (_, Some("string")) => signal["length"] = (script.byte() % 10).into(),
        (0, _) => signal["bit"] = (script.byte() % 18).into(),
        (1, _) => {
            signal["scale"] = script
                .pick(&[0.1, -2.0, 1e-3, 3.0, 0.0, 1e300, 1e-300])
                .into();
            signal["offset"] = script.pick(&[0.0, -40.0, 0.5, 1e308]).into();
        }
        _ => {}
    }
    let exact = signal.get("scale").is_none();
    let mut signals = json!({ "value": signal });
    for n in 0..4 {
        signals[format!("w{n}")] = json!({ "holding_register": n });
    }
    let config: ModbusIoConfig = from_value(json!({ "signals": signals })).unwrap();
    if config.describe().is_err() {
        return;
    }
    let mut bench = Bench::new(config);
    for n in 0..4 {
        let word = u16::from_be_bytes([script.byte(), script.byte()]);
        bench.set(&format!("w{n}"), i64::from(word));
    }
    bench.up();
    let Some(value) = bench.signal("value") else {
        return;
    };
    assert!(value.is_finite());
    (0..4).for_each(|n| bench.set(&format!("w{n}"), 0));
    let written = bench.write("value", value.clone());
    let is_printable = |text: &str| text.bytes().all(|byte| (0x20..0x7F).contains(&byte));
    if exact && value.as_str().is_none_or(is_printable) {
        assert_eq!((written.err(), bench.signal("value")), (None, Some(value)));
    }
}

#[test]
fn the_properties_hold_for_seeded_input() {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let data: Vec<u8> = (0..rng.usize(..400)).map(|_| rng.u8(..)).collect();
        println!("seed {seed}");
        modbus_frames(&data);
        modbus_faults(&data);
        io_values(&data);
    }
}
