//! The links, drivers and simulators, as their users meet them.

mod devices;
mod links;
