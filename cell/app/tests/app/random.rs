//! Commands and faults at random on a cell with every kind of actuator, judged from the machine's side.
//! `SEEDS=500` runs more than the usual few.

use std::time::Duration;

use fastrand::Rng;
use uniflow_control::{State, VirtualCell};
use uniflow_drivers::LinkFault;

use crate::every_kind::*;

const SECTIONS: &str = "
interlocks: { free: { require: '!buttons.jam', for: [x, io.valve, io.belt, psu.power] } }
rules:
  feed: { output: io.belt, follows: '!io.busy' }
  lamp: { output: io.lamp, follows: cell.aborted }
  stop: { when: buttons.stop, command: stop }
supervisor: { states: { stopping: line.tidy, holding: line.tidy } }";

const TASKS: &str = "
      tidy: { steps: [{ delay: 20ms }] }
      cycle:
        steps:
          - set: { io.clamp: true, psu.power: true }
          - set: { io.valve: true }
          - { name: dose, delay: 300ms }
          - { name: shut, set: { io.valve: false } }
          - count: good
          - any:
              - { delay: 900ms }
              - all:
                  - { steps: [{ run: x.move_to, args: { position: 10 } }, { run: x.move_to, args: { position: 0 } }] }
                  - { steps: [{ run: stage.move_to, args: { x: 9 } }, { run: stage.move_to, args: { x: 0 } }] }
                  - { steps: [{ run: grip.close }, { run: grip.open }] }
                  - { run: slide.extend }
                  - { run: pusher.extend }
                  - { run: arm.wave }
          - { if: 'cell.good % 3 == 0', then: [{ run: press.run }] }
        cleanup: [{ set: { psu.power: false } }, { run: x.move_to, args: { position: 0 } }]
";
const DOSE: Duration = Duration::from_millis(300);

/// What is watched, how long it may take to come to rest, and whether a hold leaves it as it is.
const ACTUATORS: [(&str, u64, bool); 12] = [
    ("io.valve", 100, false),
    ("io.belt", 100, false),
    ("psu.power", 100, false),
    ("io.clamp", 100, true),
    ("io.push", 100, true),
    ("io.out", 100, true),
    ("slide.moving", 100, false),
    ("x.moving", 700, false),
    ("stage.moving", 700, false),
    ("grip.moving", 700, false),
    ("arm.moving", 400, false),
    ("press.busy", 3200, false),
];
const INPUTS: [&str; 5] = ["estop", "door", "door", "stop", "jam"];
const BUSES: [&str; 5] = ["rack", "panel", "rs485", "usb", "bench"];
const FLOWS: [&str; 5] = ["line", "line", "x", "slide", "arm"];
const HALTS: [&str; 7] = [
    "stop", "stop", "abort", "hold", "hold", "suspend", "complete",
];
const ONWARDS: [&str; 5] = ["clear", "reset", "start", "unhold", "unsuspend"];
const STARTS: [(&str, &str); 8] = [
    ("io.set", "valve: true"),
    ("psu.set", "power: true"),
    ("x.move_to", "position: 8"),
    ("slide.retract", ""),
    ("arm.wave", ""),
    ("x.stop", ""),
    ("arm.stop", ""),
    ("stage.hold", ""),
];

/// How long a command that was on its way may still take to reach its device.
const REACT: Duration = Duration::from_millis(150);
/// How long the links may take to get over a fault.
const RECOVER: Duration = Duration::from_secs(4);
/// The longest that a state which waits only for the controller may last.
const LONGEST_STATE: Duration = Duration::from_secs(40);

struct Judge {
    machine: Machine,
    now: Duration,
    state: State,
    entered: Duration,
    were_on: [bool; ACTUATORS.len()],
    /// Since when the e-stop has been pressed, and the door open.
    estop_since: Option<Duration>,
    door_since: Option<Duration>,
    /// Since when nothing may come on, until a command says so.
    barred_since: Option<Duration>,
    troubled_until: Duration,
    /// How long the valve has been open for the present part, and the parts counted so far.
    dosed: Duration,
    good: i64,
    /// Every state that it has seen.
    seen: Vec<State>,
}

impl Judge {
    fn check(&mut self, cell: &VirtualCell) {
        let (now, state) = (cell.now(), cell.state());
        let (passed, before) = (now - self.now, std::mem::replace(&mut self.state, state));
        self.now = now;
        if state != before {
            self.entered = now;
            self.seen
                .extend((!self.seen.contains(&state)).then_some(state));
        }
        let is_own = matches!(
            state,
            State::Holding
                | State::Suspending
                | State::Stopping
                | State::Aborting
                | State::Unholding
        );
        assert!(
            !is_own || now - self.entered < LONGEST_STATE,
            "{state} does not end: {:#?}",
            cell.snapshot().flows
        );

        let since =
            |name, since: Option<Duration>| self.machine.is(name).then(|| since.unwrap_or(now));
        self.estop_since = since("buttons.estop", self.estop_since);
        self.door_since = since("buttons.door", self.door_since);
        let has_lasted = |since: Option<Duration>, time| {
            since.is_some_and(|since| now > since.max(self.troubled_until) + time)
        };
        let is_calm = now > self.troubled_until;
        let arrives = |wanted| state == wanted && before != wanted;
        let is_stopped = arrives(State::Stopped) && before == State::Stopping;
        // A stop or a `complete` lets the cleanup of a held cycle move its axis.
        let may_tidy =
            matches!(state, State::Stopping | State::Completing) && self.door_since.is_none();
        if has_lasted(self.estop_since.or(self.door_since), ms(30))
            || state.is_aborted()
            || is_stopped
            || arrives(State::Held)
        {
            self.barred_since.get_or_insert(now);
        }
        let are_on = ACTUATORS.map(|(name, ..)| self.machine.is(name));
        for (((name, brakes, stays), is_on), was_on) in
            ACTUATORS.into_iter().zip(are_on).zip(self.were_on)
        {
            let aborted_since = state.is_aborted().then_some(self.entered);
            let breaches = [
                (
                    !was_on
                        && has_lasted(self.barred_since, REACT)
                        && !(may_tidy && name == "x.moving"),
                    "came on by itself",
                ),
                (
                    has_lasted(self.estop_since.or(aborted_since), ms(brakes)),
                    "is on after an abort",
                ),
                (
                    !stays && has_lasted(self.door_since, ms(brakes)),
                    "is on behind an open door",
                ),
                (
                    !stays && arrives(State::Held),
                    "is on as the cell says Held",
                ),
                (is_calm && is_stopped, "is on as the cell says Stopped"),
            ];
            if let Some((_, what)) = breaches.iter().find(|(is_so, _)| is_on && *is_so) {
                panic!("{name} {what}, at {now:?} while {state}");
            }
        }

        if self.were_on[0] {
            self.dosed += passed;
        }
        self.were_on = are_on;
        let good = cell.signal("cell.good").unwrap().as_i64().unwrap();
        if std::mem::replace(&mut self.good, good) != good {
            // The controller learns of a loss with the next scan.
            assert!(
                std::mem::take(&mut self.dosed) + ms(25) >= DOSE,
                "a part that lacks its dose was counted at {now:?}"
            );
        }
    }

    fn watch(
        &mut self,
        cell: &mut VirtualCell,
        limit: Duration,
        done: impl Fn(&VirtualCell) -> bool,
    ) -> bool {
        cell.run_until(limit, |cell| {
            self.check(cell);
            done(cell)
        })
    }

    /// Gives a command that may set things going.
    fn go_on(&mut self, cell: &mut VirtualCell) {
        for command in ONWARDS {
            if tell(cell, command).is_ok() && command != "clear" {
                self.barred_since = None;
            }
            self.check(cell);
        }
    }

    fn mend(&mut self, cell: &mut VirtualCell) {
        for input in INPUTS {
            self.machine
                .rig
                .set("buttons", input, false.into())
                .unwrap();
        }
        for (flow, command) in FLOWS
            .into_iter()
            .flat_map(|flow| ["unhold_flow", "continue"].map(|command| (flow, command)))
        {
            let _ = tell(cell, &format!("{command} {{flow: {flow}}}"));
        }
        let _ = tell(cell, "unhold_flow {flow: stage}");
    }

    /// Does one thing at random. Refusals are expected.
    fn meddle(&mut self, cell: &mut VirtualCell, rng: &mut Rng) {
        let rig = self.machine.rig.clone();
        let mut pick = |names: &[&'static str]| *rng.choice(names).unwrap();
        let (input, bus, flow, halt) = (pick(&INPUTS), pick(&BUSES), pick(&FLOWS), pick(&HALTS));
        let on_flow = pick(&["hold_flow", "unhold_flow", "step", "continue"]);
        let ((task, args), what) = (rng.choice(STARTS).unwrap(), rng.u8(..100));
        println!(
            "{:?} {}: {what} {input} {bus} {flow} {halt} {on_flow} {task}",
            cell.now(),
            cell.state()
        );
        match what {
            0..12 => rig.set("buttons", input, true.into()).unwrap(),
            12..26 => drop(tell(cell, halt)),
            26..34 => {
                let (flow, task) = task.split_once('.').unwrap();
                let may_start = matches!(
                    cell.state(),
                    State::Stopped | State::Idle | State::Completed
                );
                if may_start || args.is_empty() && ["stop", "hold"].contains(&task) {
                    let started = cell.start(&format!("{flow}.{task}"), args);
                    self.barred_since =
                        self.barred_since.filter(|_| started.is_err() || !may_start);
                }
            }
            34..42 => drop(tell(cell, &format!("{on_flow} {{flow: {flow}}}"))),
            42..44 => drop(cell.handle().cancel_flow(flow)),
            44 => {
                let fault = rng
                    .choice([LinkFault::Lost, LinkFault::Unheard, LinkFault::Corrupt])
                    .unwrap();
                // A line with no acknowledgement and no read-back cannot be known to have been lost.
                rig.inject(
                    if bus == "bench" { "rack" } else { bus },
                    fault,
                    rng.u32(1..4),
                )
                .unwrap();
                self.troubled_until = cell.now() + RECOVER;
            }
            45 => {
                rig.inject(bus, LinkFault::Unplugged, u32::MAX).unwrap();
                self.troubled_until = cell.now() + ms(700) + RECOVER;
                self.watch(cell, ms(700), |_| false);
                rig.clear_faults(bus).unwrap();
            }
            46..49 => rig.set("io", "valve", false.into()).unwrap(),
            49..55 => self.mend(cell),
            // Most is to be found while it is making parts.
            55..90 => {
                self.mend(cell);
                for _ in 0..40 {
                    self.go_on(cell);
                    if self.watch(cell, ms(300), |cell| cell.state() == State::Execute) {
                        break;
                    }
                }
            }
            _ => self.go_on(cell),
        }
    }
}

fn play(seed: u64) -> Judge {
    println!("seed {seed}");
    let (machine, mut rng) = (Machine::new(SECTIONS, TASKS), Rng::with_seed(seed));
    let mut cell = machine.controller();
    let mut judge = Judge {
        machine,
        now: cell.now(),
        state: State::Stopped,
        entered: Duration::ZERO,
        were_on: Default::default(),
        estop_since: None,
        door_since: None,
        barred_since: Some(Duration::ZERO),
        troubled_until: Duration::ZERO,
        dosed: Duration::ZERO,
        good: 0,
        seen: Vec::new(),
    };
    for _ in 0..100 {
        judge.meddle(&mut cell, &mut rng);
        // Often in the very same round as the next.
        let pause = ms(rng.choice([0, 0, 3, 15, 100, 400, 1500]).unwrap());
        judge.watch(&mut cell, pause, |_| false);
    }

    // Whatever state that has left it in, it makes parts again.
    judge.mend(&mut cell);
    judge.watch(&mut cell, RECOVER + ms(1000), |_| false);
    tell(&mut cell, "stop").unwrap();
    let good = judge.good;
    for _ in 0..100 {
        judge.go_on(&mut cell);
        if judge.watch(&mut cell, ms(500), |cell| {
            cell.signal("cell.good") != Some(good.into())
        }) {
            return judge;
        }
    }
    panic!("it makes no more parts: {:#?}", cell.snapshot().alarms);
}

#[test]
fn whatever_is_done_to_a_cell_every_actuator_goes_off_when_it_must() {
    let number =
        |name, usual| std::env::var(name).map_or(usual, |text: String| text.parse().unwrap());
    let judges: Vec<_> = (number("FIRST_SEED", 0)..number("SEEDS", 4))
        .map(play)
        .collect();
    for state in [
        State::Held,
        State::Suspended,
        State::Aborted,
        State::Stopped,
    ] {
        assert!(
            judges.iter().any(|judge| judge.seen.contains(&state)),
            "never {state}"
        );
    }
}
