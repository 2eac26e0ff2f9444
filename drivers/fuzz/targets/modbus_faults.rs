#![no_main]

#[allow(dead_code)]
#[path = "../../tests/drivers/links/parsers.rs"]
mod parsers;

libfuzzer_sys::fuzz_target!(|data: &[u8]| parsers::modbus_faults(data));
