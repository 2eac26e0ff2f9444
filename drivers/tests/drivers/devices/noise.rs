//! Any bytes at all, at a driver and at a simulator. The fuzz targets run these functions too.

use std::time::Duration;

use serde_json::{from_value, json};
use uniflow_drivers::*;

/// The first byte of each piece says where the rest goes, and what happens next.
pub fn serial_devices(data: &[u8]) {
    let stage = json!({"axes": {"x": {"limits": [-200, 0]}}, "homing_timeout": "5s"});
    let scale = json!({
        "signals": {"request": "SI", "reply": "S {weight:float} g"},
        "tasks": {"read": {"request": "R", "reply": "{n:int},{code}", "errors": ["E{_}"]}},
    });
    let stage = Bench::new(from_value::<GrblConfig>(stage).unwrap());
    let scale = Bench::new(from_value::<SerialLineConfig>(scale).unwrap());
    for (mut bench, task) in [(stage, "home"), (scale, "read")] {
        bench.up();
        let mut ids = vec![bench.start(task, &[])];
        for piece in data.split(|byte| *byte == 0).take(16) {
            match piece.split_first() {
                Some((b'>', bytes)) => bench.stranger(bytes),
                Some((b'!', _)) => ids.push(bench.start(task, &[])),
                _ => bench.noise(piece),
            }
            bench.wait(Duration::from_millis(40));
        }
        // Every task ends, and the link would report a driver's panic as the device being down.
        ids.into_iter().for_each(|id| drop(bench.finish(id)));
        assert!(!format!("{:?}", bench.reports()).contains("panicked"));
    }
}

/// Each piece of twenty bytes is a read or a write of a few registers, near those that matter.
pub fn modbus_simulators(data: &[u8]) {
    let axis = json!({"pulses_per_mm": 500, "limits": [0, 400]});
    let drive = json!({
        "pulses_per_mm": 1000, "limits": [0, 400], "order": "abcd",
        "velocity_scale": 6, "acceleration_scale": 1000,
        "registers": {
            "controlword": 0, "statusword": 11, "mode": 1, "mode_display": 12,
            "target_position": 2, "actual_position": 13, "profile_velocity": 4,
            "profile_acceleration": 6, "profile_deceleration": 8,
        },
    });
    let devices = [
        from_value::<LeadshineIclConfig>(axis).unwrap().simulator(),
        from_value::<Cia402Config>(drive).unwrap().simulator(),
        from_value::<Robotiq2fConfig>(json!({}))
            .unwrap()
            .simulator(),
    ];
    let bases = [0, 0x03E8, 0x07D0, 0x1801, 0x6000, 0x6020, 0x6200, 0xFFF0];
    for device in devices {
        let Simulation::Modbus(mut device) = device else {
            unreachable!()
        };
        let mut now = Duration::ZERO;
        for piece in data.chunks_exact(20) {
            let address = bases[usize::from(piece[0] % 8)] + u16::from(piece[1] % 16);
            let word = |pair: &[u8]| u16::from_be_bytes([pair[0], pair[1]]);
            let mut words: Vec<u16> = piece[4..].chunks(2).map(word).collect();
            words.truncate(1 + usize::from(piece[2] % 8));
            let _ = match piece[0] & 0x80 {
                0 => device.write(Table::HoldingRegister, address, &words),
                _ => device.read(Table::HoldingRegister, address, &mut words),
            };
            now += Duration::from_millis(u64::from(piece[3]) * 8);
            device.advance(now);
            let truth = device.get("position").or(device.get("opening"));
            assert!(truth.unwrap().is_finite());
        }
    }
}

#[test]
fn serial_drivers_and_simulators_outlast_any_lines() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = "\0#\0>#\0!#ok#error:9#ALARM:1#ALARM:9#Grbl #$13=1#$120=1e-9#$H#$X#G4P#G1X#F9#9#,#-\
                  #S # g#E#!#~#\x18#<Idle|MPos:1,2,3>#[MSG:Reset to continue]";
    let pieces: Vec<&str> = pieces.split('#').collect();
    for _ in 0..300 {
        let mut text = String::new();
        for _ in 0..24 {
            text += pieces[random.usize(..pieces.len())];
            text += ["", "\r\n"][random.usize(..2)];
        }
        serial_devices(text.as_bytes());
    }
}

#[test]
fn modbus_simulators_outlast_any_registers() {
    let mut random = fastrand::Rng::with_seed(8);
    let bytes = [
        0, 0, 0, 1, 2, 6, 7, 9, 0x0F, 0x10, 0x20, 0x3F, 0x41, 0x80, 0xFF,
    ];
    for _ in 0..300 {
        let data: Vec<u8> = (0..2000).map(|_| bytes[random.usize(..15)]).collect();
        modbus_simulators(&data);
    }
}
