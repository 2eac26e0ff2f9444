//! Each driver against its simulator, in virtual time.

mod axes;
mod chaos;
mod cia402;
mod grbl;
mod leadshine;
mod line_outputs;
mod manual;
mod noise;
mod peers;
mod robotiq;
mod serial_line;
mod support;
