//! The settings that the manual shows.

use serde::de::DeserializeOwned;
use uniflow_drivers::*;
use uniflow_file::{Problems, Source};

/// The entries under `key` in the page's first example, less the keys that every device has.
pub fn example<T: DeserializeOwned>(page: &str, key: &str) -> Vec<T> {
    let path = format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let yaml = text
        .split("```")
        .find_map(|block| block.strip_prefix("yaml"));
    let mut problems = Problems::default();
    let root = Source::new(page, yaml.unwrap())
        .parse(&mut problems)
        .unwrap();
    let entries = root.get(key).unwrap().as_map().unwrap().iter();
    let settings = entries.map(|entry| entry.value.without(&["driver", "bus", "unit"]));
    let decoded = settings
        .map(|node| node.decode(&mut problems).unwrap())
        .collect();
    assert_eq!(problems.len(), 0);
    decoded
}

#[test]
fn the_examples_of_buses_and_io_are_good() {
    let name = String::new;
    let buses = example("buses.md", "buses").into_iter();
    let wiring = Wiring {
        buses: buses
            .map(|config| BusSpec {
                name: name(),
                config,
            })
            .collect(),
        devices: Vec::new(),
    };
    assert_eq!((wiring.buses.len(), wiring.check()), (5, Vec::new()));

    let io: ModbusIoConfig = example("drivers/modbus_io.md", "devices").remove(0);
    let mut bench = Bench::new(io);
    bench.set("oven", 21.5);
    bench.up();
    assert_eq!(
        (bench.health(), bench.signal("oven")),
        (&Health::Up, Some(21.5.into()))
    );
}
