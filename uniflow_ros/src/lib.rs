//! The node.
#![allow(dead_code)]
mod ros;
mod settings;
