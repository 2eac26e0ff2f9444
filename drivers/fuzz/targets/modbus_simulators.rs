#![no_main]

#[allow(dead_code)]
#[path = "../../tests/drivers/devices/noise.rs"]
mod noise;

libfuzzer_sys::fuzz_target!(|data: &[u8]| noise::modbus_simulators(data));
