use uniflow_file::Source;

use super::*;

#[test]
fn each_mistake_is_refused_with_its_cause() {
    let cylinder = |keys| format!("driver: cylinder, travel_time: 1s, {keys}");
    let station = |from, to| STATION.replace(from, to);
    for (settings, cause) in [
        (cylinder(""), "it has no valve"),
        (cylinder("extend: io.a"), "io.a"),
        (
            cylinder("extend: io.off_a, extended: io.a, retracted: io.a"),
            "one sensor cannot show both ends",
        ),
        (cylinder("extend: io.program"), "writes true or false"),
        (
            cylinder("extend: io.off_a, retract: io.off_a"),
            "driven by `it` already",
        ),
        (
            cylinder("extend: io.on_a, retract: io.off_a"),
            "both valves on together",
        ),
        (cylinder("extend: io.off_a, extended: io.aa"), "io.aa"),
        (
            cylinder("extend: io.off_a, holding: io.a"),
            "`holding` is for a gripper",
        ),
        (
            cylinder("extend: io.off_a, timeout: 1s"),
            "longer than `travel_time`",
        ),
        (
            cylinder("close: io.keep_a, retract: io.off_a, holding: true"),
            "`retract` is for a cylinder",
        ),
        (cylinder("close: io.keep_a"), "nothing tells whether"),
        (
            cylinder("close: io.keep_a, closed: io.a"),
            "may mean gripping a part",
        ),
        (
            cylinder("close: io.off_a, holding: io.a"),
            "`io.off_a` lets go of a part",
        ),
        (
            cylinder("open: io.on_a, holding: io.a"),
            "`io.on_a` lets go of a part",
        ),
        (
            cylinder("grip: inside, open: io.off_a, holding: io.a"),
            "lets go of a part",
        ),
        (
            "driver: cylinder, extend: io.off_a, extended: io.a".into(),
            "needs a `travel_time`",
        ),
        (CYLINDER.replace("1s", "0s"), "takes some time"),
        (CUP.replace("io.keep_a", "io.off_b"), "lets go of a part"),
        (CUP.replace("io.off_a", "io.keep_b"), "would blow for ever"),
        (CUP.replace(", switch: io.a", ""), "switch"),
        (format!("{CUP}, timeout: 300ms"), "longer than `grip_time`"),
        (format!("{CUP}, release_time: 0s"), "cannot be zero"),
        (station("io.off_a", "io.keep_a"), "would ask for a cycle"),
        (station("io.off_a", "io.repeated"), "a second cycle"),
        (station("io.off_b", "io.on_a"), "would acknowledge"),
        (station("default: 1", "default: 10"), "upper limit of 9"),
        (station("min: 1", "min: 10"), "`min` is above `max`"),
        (
            station("type: int", "type: float"),
            "`io.program` is a whole number",
        ),
        (station("type: float", "type: bool"), "true or false"),
        (
            station("io.force, type: float", "far.a, type: bool"),
            "another device",
        ),
        (station("io.force", "io.froce"), "io.froce"),
        (
            station("error_code: io.code, ", ""),
            "which of these errors",
        ),
        (station("{ program:", "{ 'a b':"), "cannot be a name"),
        (station("10s", "0s"), "would time out"),
    ] {
        let checked = crate::shop::registry().check(&Source::new("cell.yaml", file(&settings, "")));
        let report = checked.expect_err(&settings).to_string();
        assert!(report.contains(cause), "{settings}\n{report}");
    }
}

#[test]
fn the_simulators_know_every_name_that_they_list_and_refuse_others() {
    for settings in [CYLINDER, GRIPPER, CUP, STATION] {
        let mut shop = with(settings);
        if settings == STATION {
            shop.make("force", 1.0);
            shop.done("it.run", "");
        }
        for name in shop
            .rig()
            .with(|devices| devices.names(devices.id("it").unwrap()))
        {
            assert!(shop.rig().get("it", &name).is_some(), "{name}");
        }
        let set = |name, value| shop.rig().set("it", name, value).unwrap_err();
        assert!(set("stal", true.into()).contains("did you mean `stall`"));
        assert!(set("stall", 1.into()).contains("true or false"));
    }
}
