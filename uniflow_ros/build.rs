//! Lists the service and action types that r2r was built with, for `src/ros/clients.rs`.

use std::path::Path;
use std::{env, fs};

fn main() {
    r2r_common::print_cargo_watches();
    let rows = r2r_common::get_wanted_messages()
        .into_iter()
        .filter_map(|interface| {
            let r2r_common::RosMsg {
                module,
                prefix,
                name,
            } = interface;
            let (connect, item) = match prefix.as_str() {
                "srv" => ("service", "Service"),
                "action" => ("action", "Action"),
                _ => return None,
            };
            let path = format!("r2r::{module}::{prefix}::{name}::{item}");
            Some(format!(
                "(\"{module}/{prefix}/{name}\", {connect}::<{path}>),\n"
            ))
        });
    let table = format!("&[\n{}]", rows.collect::<String>());
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("client_types.rs"), table).expect("OUT_DIR is writable");
}
