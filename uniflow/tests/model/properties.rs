//! Random tasks under random commands, from seeds.

use crate::jobs::Shelf;
use crate::rig::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use uniflow::{Control, RunId};

const SEEDS: u64 = 300;

/// What the tasks share, and the books that the properties are checked against.
struct World {
    flows: Vec<Flow<Log>>,
    signals: [Signal<u8>; 3],
    violations: Log,
    /// What each run is waiting for: a signal, and the value that it must leave.
    waiting: RefCell<BTreeMap<RunId, (usize, u8)>>,
}

struct Random {
    world: Rc<World>,
    dice: Rng,
    depth: u8,
    admitted: Cell<bool>,
    cleanups: u8,
    held: bool,
}

impl Random {
    fn new(world: &Rc<World>, dice: &mut Rng, depth: u8) -> Self {
        Self {
            world: world.clone(),
            dice: dice.fork(),
            depth,
            admitted: Cell::new(false),
            cleanups: 0,
            held: false,
        }
    }

    fn check(&self, holds: bool, property: &str) {
        if !holds {
            self.world.violations.push(property);
        }
    }

    fn act(&mut self, cx: &mut Ctx) -> Step<Self> {
        let (world, me) = (self.world.clone(), cx.info(cx.run_id()).unwrap());
        self.check(
            self.cleanups > 0 || !(self.held || me.held || me.paused || me.ending.is_some()),
            "a step ran out of turn",
        );
        let child = Self::new(&world, &mut self.dice, self.depth + 1);
        let (time, signal) = (ms(self.dice.u64(0..40)), self.dice.usize(..3));
        let flow = &world.flows[self.dice.usize(..world.flows.len())];
        match self.dice.u8(0..if self.depth < 3 { 18 } else { 13 }) {
            0 => done(),
            1 => fail("random", "a failure"),
            // Unwinds without the panic hook's message.
            2 => std::panic::resume_unwind(Box::new("a panic")),
            3 => next(Self::act),
            4 => sleep(time, Self::act),
            5 => stay().timeout(time, Self::act),
            6 | 7 => next_with(Self::await_change, (signal, world.signals[signal].get())),
            8 => wait_until(move |_, _| world.signals[signal].get() % 2 == 0, Self::act)
                .settle(time)
                .fail_after(ms(60)),
            9 => {
                world.signals[signal].update(|value| *value = value.wrapping_add(1));
                next(Self::act)
            }
            10 => cx
                .job("random", |_| Ok(()))
                .within(time)
                .then(|task: &mut Self, cx, ()| task.act(cx)),
            11 => {
                command(cx, &world, &mut self.dice);
                next(Self::act)
            }
            12 => switch(child),
            13 => cx.call(flow, child, Self::act),
            14 => {
                cx.child_beside(flow, child).ok();
                next(Self::act)
            }
            join => {
                let lanes = [
                    cx.lane(child),
                    cx.lane(Self::new(&world, &mut self.dice, self.depth + 1)),
                ]
                .into_iter()
                .flatten();
                if join == 15 {
                    join_any(lanes, Self::act)
                } else {
                    join_all(lanes, Self::act)
                }
            }
        }
    }

    fn await_change(&mut self, cx: &mut Ctx, (signal, old): (usize, u8)) -> Step<Self> {
        if self.world.signals[signal].get() != old {
            return next(Self::act);
        }
        self.world
            .waiting
            .borrow_mut()
            .insert(cx.run_id(), (signal, old));
        wait()
    }
}

impl Task for Random {
    type Flow = Log;

    fn entry(&mut self, _: &mut Ctx) -> Step<Self> {
        next(Self::act)
    }

    fn cleanup(&mut self, cx: &mut Ctx, _: &Outcome) -> Step<Self> {
        self.cleanups += 1;
        self.check(
            cx.runs().iter().all(|run| run.parent != Some(cx.run_id())),
            "a cleanup began before a child ended",
        );
        if self.dice.bool() {
            done()
        } else {
            next(Self::act)
        }
    }

    fn on_hold(&mut self, _: &mut Ctx) {
        self.check(!self.held, "held twice");
        self.held = true;
    }

    fn on_resume(&mut self, _: &mut Ctx) {
        self.check(self.held, "resumed without a hold");
        self.held = false;
    }
}

impl Drop for Random {
    fn drop(&mut self) {
        self.check(
            self.cleanups == u8::from(self.admitted.get()),
            "a task was not cleaned up exactly once",
        );
    }
}

/// Something that a hook, a post or a step might do to the pump.
fn command(pump: &Control, world: &Rc<World>, dice: &mut Rng) {
    let flow = &world.flows[dice.usize(..world.flows.len())];
    let run = dice.choice(pump.runs()).map_or(RunId(0), |run| run.id);
    match dice.u8(0..24) {
        0 => drop(pump.cancel(run, "random")),
        1 => drop(pump.fail(run, Failure::new("random", "from outside"))),
        2 if dice.bool() => pump.cancel_all("random"),
        3 => pump.hold(run),
        4 | 5 => pump.resume(run),
        6 => pump.hold_flow(flow.id()),
        7..=9 => pump.resume_flow(flow.id()),
        10 if dice.bool() => pump.hold_all(),
        10..=12 => pump.resume_all(),
        13 => pump.set_single_step(flow.id(), dice.u8(..4) == 0),
        14 | 15 => drop(pump.release_all()),
        16 => pump.handle().wake(),
        17 | 18 => world.signals[dice.usize(..3)].update(|value| *value = value.wrapping_add(1)),
        _ => drop(pump.start(flow, Random::new(world, dice, 0))),
    }
}

/// Checks the order of events: each run starts once, ends once, and within its parent's life.
fn audit(violations: Log, live: Rc<RefCell<BTreeMap<RunId, Option<RunId>>>>) -> impl FnMut(&Event) {
    move |event| {
        let (Some(run), mut live) = (event.run, live.borrow_mut()) else {
            return;
        };
        let in_order = match event.kind {
            EventKind::RunStarted { parent, .. } => {
                parent.is_none_or(|parent| live.contains_key(&parent))
                    && live.insert(run, parent).is_none()
            }
            EventKind::RunEnded { .. } => {
                live.remove(&run).is_some() && live.values().all(|parent| *parent != Some(run))
            }
            EventKind::Panicked { message, .. } => message == "a panic",
            _ => live.contains_key(&run),
        };
        if !in_order {
            violations.push(event.to_string());
        }
    }
}

fn play(seed: u64) -> Vec<String> {
    let mut dice = Rng::with_seed(seed);
    let mut rig = Rig::with(Config {
        cleanup_timeout: ms(100),
        stop_timeout: ms(dice.u64(0..400)),
        ..manual()
    });
    let flows = vec![rig.a.clone(), rig.b.clone(), rig.c.clone()];
    let world = Rc::new(World {
        flows,
        signals: Default::default(),
        violations: rig.log.clone(),
        waiting: RefCell::default(),
    });
    let (shelf, live) = (Shelf::on(&mut rig), Rc::default());
    rig.observe(audit(world.violations.clone(), Rc::clone(&live)));
    let mut gate = dice.fork();
    rig.admit(move |_, start| match gate.u8(..10) {
        0 => Err(Refusal::new("random", "a refusal")),
        _ => {
            let task: &Random = start.task.downcast_ref().unwrap();
            task.admitted.set(true);
            Ok(())
        }
    });
    let door = rig.add("door", world.clone()).id();

    for _ in 0..150 {
        match dice.u8(0..10) {
            0..=3 => command(&rig, &world, &mut dice),
            4 => {
                let mut dice = dice.fork();
                let post = move |pump: &Control| {
                    command(
                        pump,
                        &pump.get_flow::<Rc<World>>(door).unwrap().borrow(),
                        &mut dice,
                    )
                };
                rig.handle().post(post).unwrap();
            }
            5 => shelf.take().into_iter().for_each(|work| work()),
            6 | 7 => rig.round(),
            _ => {
                rig.run_for(ms(dice.u64(0..30)));
                for run in rig
                    .runs()
                    .iter()
                    .filter(|run| run.place.step() == "await_change")
                {
                    if !(run.held
                        || run.paused
                        || (run.ending.is_some() && !run.in_cleanup)
                        || run
                            .waits_for
                            .iter()
                            .any(|w| matches!(w, uniflow::WaitsFor::Run(_))))
                    {
                        let (signal, old) = world.waiting.borrow()[&run.id];
                        assert_eq!(
                            world.signals[signal].get(),
                            old,
                            "seed {seed}: a wake-up was lost: {run:?}"
                        );
                    }
                }
            }
        }
    }
    rig.shutdown();
    assert!(
        rig.is_idle() && live.borrow().is_empty(),
        "seed {seed}: a run never ended"
    );
    assert_eq!(rig.log.take(), [""; 0], "seed {seed}");
    rig.trace.lines()
}

#[test]
fn runs_end_once_cleanups_run_once_children_end_first_and_no_wake_is_lost() {
    let mut seen = BTreeMap::new();
    for line in (0..SEEDS).flat_map(play) {
        *seen
            .entry(line[53..].split(' ').next().unwrap().to_owned())
            .or_insert(0) += 1;
    }
    for label in [
        "switched",
        "interrupted",
        "cleanup_failed",
        "resumed",
        "released",
        "panicked",
        "job_ended",
        "job_abandoned",
        "refused",
    ] {
        assert!(seen[label] > 50, "the mix is too tame: {seen:?}");
    }
}

#[test]
fn the_same_inputs_give_the_same_trace() {
    for seed in 0..20 {
        assert_eq!(play(seed), play(seed), "seed {seed}");
    }
    assert_ne!(play(0), play(1));
}
