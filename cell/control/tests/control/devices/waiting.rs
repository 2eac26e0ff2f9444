//! A wait that takes as long as it did before ends then, and not at the next scan.

use std::time::Duration;

use super::*;

fn slowly_scanned(settings: &str, sections: &str) -> Shop {
    let file = file(settings, sections).replace("scan: 10ms", "scan: 70ms");
    around(&file, None)
}

/// What the last of many runs of `task` takes at best and at worst, with `between` after each.
fn takes(shop: &mut Shop, task: &str, between: &str) -> [Duration; 2] {
    let mut times = Vec::from_iter((0..50).map(|_| {
        let took = shop.done(task, "").took;
        shop.done(between, "");
        took
    }));
    let last = times.split_off(40).into_iter();
    [last.clone().min().unwrap(), last.max().unwrap()]
}

#[test]
fn a_cylinders_arrival_is_seen_as_it_happens() {
    let [least, most] = takes(&mut slowly_scanned(CYLINDER, ""), "it.extend", "it.retract");
    assert!(least >= ms(795) && most < ms(815), "{least:?} {most:?}");
}

#[test]
fn a_sensor_that_a_sequence_waits_for_is_too() {
    let sequence = "sequences: { job: { tasks: {
        out: { steps: [{ set: { io.keep_a: true } }, { wait: io.c, timeout: 1s }] },
        back: { steps: [{ set: { io.keep_a: false } }, { wait: '!io.c', timeout: 1s }] } } } }";
    let mut shop = slowly_scanned(CYLINDER, sequence);
    let mut off_at = Duration::ZERO;
    shop.rig().set_world(move |now, devices| {
        let io = devices.id("io").unwrap();
        if devices.get(io, "keep_a") != Some(true.into()) {
            off_at = now;
        }
        (devices.set(io, "c", (now >= off_at + ms(300)).into())).unwrap();
    });
    let [least, most] = takes(&mut shop, "job.out", "job.back");
    assert!(least >= ms(290) && most < ms(315), "{least:?} {most:?}");
}

#[test]
fn a_plcs_cycle_is_too() {
    let [least, most] = takes(&mut slowly_scanned(STATION, ""), "it.run", "it.reset");
    assert!(least >= ms(1000) && most < ms(1030), "{least:?} {most:?}");
}

#[test]
fn a_device_that_is_scanned_slowly_on_purpose_keeps_its_rate() {
    let file = file(CYLINDER, "").replace("scan: 10ms", "scan: 300ms");
    let [least, _] = takes(&mut around(&file, None), "it.extend", "it.retract");
    assert!(least >= ms(890), "{least:?}");
}
