//! The links, what they do for every driver, and `modbus_io`.

mod commands;
mod io;
mod motor;
mod replies;
mod settings;
mod sharing;
mod support;
mod wire;
