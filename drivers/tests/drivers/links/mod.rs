//! The links, what they do for every driver, and `modbus_io`.

mod client;
mod commands;
mod freezes;
mod io;
pub mod manual;
mod motor;
mod moves;
mod parsers;
pub mod peers;
mod quirks;
mod replies;
mod settings;
mod sharing;
mod sockets;
pub mod support;
mod wire;
mod writes;
