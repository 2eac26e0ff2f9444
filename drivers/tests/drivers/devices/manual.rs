//! The settings that the drivers' pages show.

use uniflow_drivers::*;

use super::support::Shorthand;
use crate::links::manual::example;

fn bench<C: DeviceConfig>(index: usize) -> Bench {
    let page = format!("drivers/{}.md", C::DRIVER);
    let mut bench = Bench::new(example::<C>(&page, "devices").remove(index));
    bench.up();
    bench
}

#[test]
fn each_pages_example_runs() {
    for mut axis in [bench::<LeadshineIclConfig>(0), bench::<Cia402Config>(0)] {
        axis.ok("enable", &[]);
        axis.ok("home", &[]);
        axis.ok("move_to", &[("position", 25.into())]);
        assert_eq!(axis.truth("position"), 25.0);
    }

    let mut gripper = bench::<Robotiq2fConfig>(0);
    gripper.ok("activate", &[]);
    assert_eq!(gripper.ok("close", &[])["opening"], 0.0.into());

    let mut stage = bench::<GrblConfig>(0);
    stage.ok("home", &[]);
    assert_eq!(
        stage.ok("move_to", &[("y", (-9).into())])["z"],
        (-2.0).into()
    );

    let mut scale = bench::<SerialLineConfig>(0);
    scale.set("weight", 1.5);
    assert_eq!(scale.ok("weigh", &[])["weight"], 1.5.into());
    scale.ok("preset_tare", &[("tare", 3.into())]);
    assert_eq!(scale.truth("tare"), 3.0);

    let mut reader = bench::<SerialLineConfig>(1);
    reader.set("code", "A-17");
    assert_eq!(reader.ok("read", &[])["code"], "A-17".into());

    let mut supply = bench::<SerialLineConfig>(2);
    supply.write("power", true).unwrap();
    assert!(supply.says("power") && supply.truly("power"));
}
