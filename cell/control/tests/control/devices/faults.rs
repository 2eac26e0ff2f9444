//! Every fault of the link and every interruption, at every stage of a task.

use super::*;

/// Does its harm, and gives the command that undoes it, if there is one.
type Interruption = Box<dyn Fn(&mut Shop) -> Option<&'static str>>;

fn interruptions() -> Vec<(String, Interruption)> {
    use LinkFault::*;
    let mut interruptions: Vec<(String, Interruption)> = Vec::new();
    for fault in [
        Lost,
        Unheard,
        Late(ms(150)),
        Corrupt,
        Exception(4),
        Unplugged,
    ] {
        let strike = move |shop: &mut Shop| {
            shop.rig().inject("io", fault, 1).unwrap();
            None
        };
        interruptions.push((format!("{fault:?}"), Box::new(strike)));
    }
    for (command, undo) in [
        ("stop", None),
        ("abort", Some("clear")),
        ("hold_flow {flow: it}", Some("unhold_flow {flow: it}")),
    ] {
        interruptions.push((
            command.into(),
            Box::new(move |shop| shop.tell(command).ok().and(undo)),
        ));
    }
    interruptions
}

/// Runs `before`, then interrupts `task` at moments around its writes. `check` sees the cell at rest,
/// and whether the task was done.
fn interrupt_anywhere(
    settings: &str,
    before: &str,
    task: &str,
    check: impl Fn(&mut Shop, bool, &str),
) {
    let mut shop = with(settings);
    shop.done(before, "");
    let took = shop.done(task, "").took;
    let step = std::time::Duration::from_micros(400);
    let moments = (0..12)
        .map(|n| step * n)
        .chain([took / 2])
        .chain((1..12).map(|n| took - step * n));
    let mut done = [0, 0];
    for moment in moments {
        for (name, interrupt) in interruptions() {
            let mut shop = with(settings);
            shop.done(before, "");
            let started = shop.start(task, "").unwrap();
            shop.advance(moment);
            let undo = interrupt(&mut shop);
            shop.advance(ms(700));
            shop.plug_in("io");
            undo.inspect(|command| shop.tell(command).unwrap());
            let is_done = shop.wait(started.ended).unwrap().outcome == Outcome::Done;
            let case = format!("{name} at {moment:?}");
            assert!(is_done || !name.starts_with("hold"), "{case}");
            shop.advance(ms(20));
            check(&mut shop, is_done, &case);
            done[usize::from(is_done)] += 1;
        }
    }
    assert!(done[0] > 0 && done[1] > 0, "{done:?}");
}

#[test]
fn a_cylinder_never_has_both_valves_on_nor_claims_a_stroke_it_did_not_make() {
    interrupt_anywhere(
        &CYLINDER.replace("1s", "100ms"),
        "it.extend",
        "it.retract",
        |shop, is_done, case| {
            assert!(!is_done || shop.really("retracted"), "{case}");
            shop.done("it.retract", "");
            assert!(
                shop.really("retracted") && !shop.really("conflict"),
                "{case}"
            );
        },
    );
}

#[test]
fn a_second_grip_never_loses_the_part() {
    for settings in [GRIPPER, CUP] {
        let mut shop = with(settings);
        shop.done("it.close", "");
        shop.rig().set_world(|_, devices| {
            assert_eq!(
                devices.get(devices.id("it").unwrap(), "holding"),
                Some(true.into())
            );
        });
        for (_, interrupt) in interruptions() {
            let started = shop.start("it.close", "").unwrap();
            let undo = interrupt(&mut shop);
            shop.advance(ms(700));
            shop.plug_in("io");
            undo.inspect(|command| shop.tell(command).unwrap());
            shop.wait(started.ended).unwrap();
            shop.advance(ms(20));
            assert!(shop.grips("it.close"));
        }
    }
}

#[test]
fn a_cup_never_goes_on_blowing() {
    interrupt_anywhere(
        &format!("{CUP}, grip_time: 50ms, release_time: 50ms"),
        "it.close",
        "it.open",
        |shop, is_done, case| {
            assert!(
                !shop.really("blowing") && !shop.really("conflict"),
                "{case}"
            );
            assert!(!is_done || !shop.really("holding"), "{case}");
        },
    );
}

#[test]
fn a_station_never_cycles_twice_and_always_recovers() {
    interrupt_anywhere(
        &STATION.replace("10s", "400ms, handshake_timeout: 300ms"),
        "it.reset",
        "it.run",
        |shop, is_done, case| {
            assert!(!shop.is_on("off_a") && !shop.is_on("off_b"), "{case}");
            let cycles = shop.truth("cycles").as_i64().unwrap();
            assert!(cycles == 1 || (cycles == 0 && !is_done), "{case}");
            shop.done("it.reset", "");
            shop.make("force", 2.0);
            assert_eq!(
                shop.done("it.run", "").results["force"],
                2.0.into(),
                "{case}"
            );
        },
    );
}
