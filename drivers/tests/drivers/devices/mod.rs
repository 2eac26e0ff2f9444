//! Each driver against its simulator, in virtual time.

mod axes;
mod grbl;
mod leadshine;
mod robotiq;
mod support;
