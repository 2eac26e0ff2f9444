//! The parsers of GRBL's lines, of G-code files and of line patterns. They are private, so they
//! are built into this target.
#![no_main]
#![allow(dead_code)]

#[path = "../../src/grbl/gcode.rs"]
mod gcode;
#[path = "../../src/grbl/interpreter.rs"]
mod interpreter;
#[path = "../../src/grbl/message.rs"]
mod message;
#[path = "../../src/serial_line/pattern.rs"]
mod pattern;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    message::check_any_message(data);
    gcode::check_any_program(data);
    if let Some((pattern, line)) = str::from_utf8(data).ok().and_then(|text| text.split_once('\n')) {
        pattern::check_any_pattern(pattern, line);
    }
});
