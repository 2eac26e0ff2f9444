//! Commands, starts, inputs and link faults at random, held against what the simulators really do.
//! `SEEDS=500` runs more than the usual few.

use std::time::Duration;

use fastrand::Rng;
use uniflow_control::*;
use uniflow_drivers::LinkFault;

use crate::shop::*;

/// `io.part` is a jam.
const CELL: &str = "
estop: { pressed: io.estop }
guards: { door: { open: io.door, then: hold } }
interlocks: { free: { require: '!io.part', for: [x, io.valve] } }
zones: { b: { members: { left: { x: [10, 400] }, right: { y: [10, 400] } } } }
groups: { arm: { axes: { x: x, z: y }, clearance: { z: 2 } } }
rules: { starved: { when: io.button, warning: Starved, command: suspend } }
setup: line.home
cycle: line.make
supervisor:
  states: { holding: line.vent, stopping: line.vent, aborting: line.off, completing: left.park }
templates:
  picker:
    params: [axis]
    tasks:
      park: { steps: [{ run: axis.move_to, args: { position: 0 } }] }
      visit:
        steps:
          - claim: b
            timeout: 5s
            steps:
              - run: axis.move_to
                args: { position: 20 }
                timeout: 2s
                retry: 1
                catch: [{ log: '${error.code}' }]
        cleanup: [{ delay: 50ms }, { run: park }]
sequences:
  left: { template: picker, with: { axis: x } }
  right: { template: picker, with: { axis: y } }
  line:
    tasks:
      home:
        steps:
          - { if: '!x.homed || !y.homed || !x.enabled || !y.enabled', then: [{ run: arm.home }] }
          - { all: [{ run: left.park }, { run: right.park }] }
      vent: { steps: [{ set: { io.valve: false } }] }
      off: { steps: [{ run: y.disable }] }
      make:
        steps:
          - set: { io.valve: true }
          - all: [{ run: left.visit }, { run: right.visit }]
          - any: [{ run: x.move_by, args: { distance: 5 } }, { delay: 40ms }]
          - set: { io.valve: false }
          - count: good
        cleanup: [{ set: { io.valve: false } }]
";

const INPUTS: [&str; 4] = ["estop", "door", "part", "button"];
const BUSES: [&str; 2] = ["plc", "rs485"];
const FLOWS: [&str; 6] = ["x", "y", "arm", "left", "right", "line"];
const COMMANDS: [&str; 6] = ["stop", "abort", "hold", "hold", "suspend", "complete"];
const ONWARDS: [&str; 5] = ["clear", "reset", "start", "unhold", "unsuspend"];
const STARTS: [(&str, &str); 12] = [
    ("x.move_to", "position: 8"),
    ("y.move_to", "position: 30"),
    ("x.jog", "speed: 30"),
    ("arm.move_to", "pose: { x: 6, z: 8 }"),
    ("left.visit", ""),
    ("right.visit", ""),
    ("io.set", "valve: true"),
    ("x.stop", ""),
    ("y.hold", ""),
    ("y.resume", ""),
    ("arm.stop", ""),
    ("x.disable", ""),
];

/// How long the cell gets to see an input, to stop an axis, and to get over a fault of a link.
const REACT: Duration = Duration::from_millis(60);
const HALT: Duration = Duration::from_millis(700);
const RECOVER: Duration = Duration::from_secs(3);

/// Watches the devices' side of the wire.
#[derive(Default)]
struct Judge {
    /// Since when each cause for rest has stood.
    causes: [Option<Duration>; 5],
    /// Whether `x`, `y` and the valve were active.
    active: [bool; 3],
    /// Until when the links may be too troubled to carry a stop.
    troubled_until: Duration,
}

impl Judge {
    fn check(&mut self, cell: &VirtualCell) {
        let (now, state) = (cell.now(), cell.state());
        let get = |device, name| cell.rig().get(device, name).unwrap();
        let is = |device, name| get(device, name) == true.into();
        let inside = |axis| get(axis, "position").as_f64().unwrap() > 10.1;
        assert!(
            !(inside("x") && inside("y")),
            "both are in the zone at {now:?}"
        );

        // Each with whether it bars `x`, `y` and the valve.
        let causes = [
            (is("io", "estop"), [true, true, true]),
            (state.is_aborted(), [true, true, true]),
            (is("io", "door"), [true, true, false]),
            (
                matches!(state, State::Held | State::Suspended),
                [true, true, false],
            ),
            (is("io", "part"), [true, false, true]),
        ];
        let active = [is("x", "moving"), is("y", "moving"), is("io", "valve")];
        for (cause, ((stands, bars), since)) in causes.into_iter().zip(&mut self.causes).enumerate()
        {
            *since = stands.then(|| since.unwrap_or(now).max(self.troubled_until));
            for thing in (0..3).filter(|thing| bars[*thing] && active[*thing]) {
                let limit = if self.active[thing] { HALT } else { REACT };
                let is_late = since.is_some_and(|since| now.saturating_sub(since) > limit);
                assert!(
                    !is_late,
                    "{thing} is active at {now:?} despite cause {cause}, while {state}"
                );
            }
        }
        self.active = active;
    }

    fn watch(
        &mut self,
        shop: &mut Shop,
        limit: Duration,
        done: impl Fn(&VirtualCell) -> bool,
    ) -> bool {
        shop.run_until(limit, |cell| {
            self.check(cell);
            done(cell)
        })
    }
}

/// Does one thing at random. Refusals are expected.
fn meddle(shop: &mut Shop, judge: &mut Judge, rng: &mut Rng) {
    let mut pick = |names: &[&'static str]| rng.choice(names).copied().unwrap();
    let (input, bus, flow, command) = (pick(&INPUTS), pick(&BUSES), pick(&FLOWS), pick(&COMMANDS));
    let on_flow = pick(&["hold_flow", "unhold_flow", "step", "continue"]);
    let (task, args) = rng.choice(STARTS).unwrap();
    let what = rng.u8(..100);
    println!(
        "{:?} {}: {what} {input} {bus} {flow} {command} {on_flow} {task}",
        shop.now(),
        shop.state()
    );
    match what {
        0..12 => shop.rig().set("io", input, true.into()).unwrap(),
        12..24 => drop(shop.tell(command)),
        24..36 => drop(shop.start(task, args)),
        36..40 => drop(shop.tell(&format!("{on_flow} {{flow: {flow}}}"))),
        40..44 => drop(shop.handle().cancel_flow(flow)),
        44 => {
            let fault = rng
                .choice([LinkFault::Lost, LinkFault::Unheard, LinkFault::Corrupt])
                .unwrap();
            shop.rig().inject(bus, fault, rng.u32(1..5)).unwrap();
            judge.troubled_until = shop.now() + RECOVER;
        }
        45 => {
            shop.rig()
                .inject(bus, LinkFault::Unplugged, u32::MAX)
                .unwrap();
            judge.troubled_until = shop.now() + ms(1000) + RECOVER;
            judge.watch(shop, ms(1000), |_| false);
            shop.rig().clear_faults(bus).unwrap();
        }
        46..52 => mend(shop),
        // Most is to be found while it is making parts.
        52..85 => {
            mend(shop);
            for _ in 0..12 {
                go_on(shop);
                if judge.watch(shop, ms(150), |cell| cell.state() == State::Execute) {
                    break;
                }
            }
        }
        _ => go_on(shop),
    }
}

fn go_on(shop: &mut Shop) {
    ONWARDS.iter().for_each(|command| drop(shop.tell(command)));
}

fn mend(shop: &mut Shop) {
    for input in INPUTS {
        shop.rig().set("io", input, false.into()).unwrap();
    }
    for flow in FLOWS {
        for command in ["unhold_flow", "continue"] {
            let _ = shop.tell(&format!("{command} {{flow: {flow}}}"));
        }
    }
}

fn play(seed: u64) {
    println!("seed {seed}");
    let (mut shop, mut judge, mut rng) = (Shop::new(CELL), Judge::default(), Rng::with_seed(seed));
    for _ in 0..100 {
        meddle(&mut shop, &mut judge, &mut rng);
        // Often in the very same round as the next.
        let pause = ms(rng.choice([0, 0, 3, 15, 100, 400]).unwrap() * rng.u64(1..3));
        if !pause.is_zero() {
            judge.watch(&mut shop, pause, |_| false);
        }
    }

    // An abort ends whatever state it is in, and leaves nothing behind.
    shop.tell("abort").unwrap();
    let has_aborted = |cell: &VirtualCell| cell.state() == State::Aborted;
    assert!(
        judge.watch(&mut shop, ms(20_000), has_aborted),
        "{:#?}",
        shop.snapshot()
    );
    BUSES
        .iter()
        .for_each(|bus| shop.rig().clear_faults(bus).unwrap());
    mend(&mut shop);
    let recovered = judge.troubled_until.saturating_sub(shop.now()) + ms(200);
    judge.watch(&mut shop, recovered, |_| false);
    let end = shop.snapshot();
    assert!(
        end.flows.iter().all(|flow| flow.runs.is_empty()),
        "{end:#?}"
    );
    assert!(
        end.zones[0].holder.is_none() && end.zones[0].waiting.is_empty(),
        "{end:#?}"
    );
    let uncatchable = [
        "interlock",
        "guard",
        "estop",
        "stopped",
        "cancelled",
        "aborted",
    ];
    assert!(
        !shop
            .logged()
            .iter()
            .any(|caught| uncatchable.contains(&&**caught))
    );

    // And it makes parts again.
    shop.go("clear", State::Stopped);
    shop.go("reset", State::Idle);
    shop.go("start", State::Execute);
    shop.go("complete", State::Completed);
    assert!(shop.snapshot().counts.good > end.counts.good);
}

#[test]
fn whatever_is_done_to_a_cell_nothing_moves_that_must_not_and_it_recovers() {
    let seeds = std::env::var("SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(play);
}
