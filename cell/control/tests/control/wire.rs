//! A cell on its own threads and the real clock, with a flow written in Rust.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow::prelude::*;
use uniflow_control::{
    Cell, CellContext, FlowConfig, Launch, Launched, Options, Outcome, PackMl, Registry, State,
};
use uniflow_drivers::{ConfigError, Description, Effect, Kind, Rig, TaskSpec};
use uniflow_file::parse_args;
use uniflow_value::{Args, Signature};

use crate::shop::{DEVICES, expect_refusal, plan_in};

/// Blocks the pump for as long as the test holds it.
type Gate = Mutex<()>;

#[derive(Deserialize, JsonSchema)]
struct Rogue {}

struct Block;
struct Panic;
struct Sneak;

impl Task for Block {
    type Flow = CellContext;
    fn entry(&mut self, cx: &mut Cx<CellContext>) -> Step<Self> {
        drop(cx.flow.service::<Gate>().unwrap().lock());
        done()
    }
}

impl Task for Panic {
    type Flow = CellContext;
    fn entry(&mut self, _: &mut Cx<CellContext>) -> Step<Self> {
        panic!("a bug in a user's flow")
    }
}

impl Task for Sneak {
    type Flow = CellContext;
    fn entry(&mut self, _: &mut Cx<CellContext>) -> Step<Self> {
        switch(Block)
    }
}

impl FlowConfig for Rogue {
    const DRIVER: &'static str = "rogue";
    type Flow = CellContext;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let task = |name| TaskSpec {
            signature: Signature::new(name, ""),
            step: "entry",
            effect: Effect::Moves,
            needs: Vec::new(),
        };
        Ok(Description {
            kind: Kind::Other,
            signals: Vec::new(),
            tasks: ["block", "panic", "sneak"].map(task).into(),
        })
    }

    fn build(self: Arc<Self>, cell: CellContext, _: &uniflow::Control) -> CellContext {
        cell
    }

    fn start(&self, task: &str, _: &Args, launch: Launch<CellContext>) -> Launched {
        match task {
            "block" => launch.task(Block),
            "panic" => launch.task(Panic),
            _ => launch.task(Sneak),
        }
    }
}

struct Live {
    cell: Cell,
    rig: Rig,
    gate: Arc<Gate>,
}

fn file(sections: &str) -> String {
    let devices = DEVICES
        .replace("scan: 10ms", "scan: 10ms, timeout: 5s")
        .replace("115200 }", "115200 }, timeout: 5s");
    format!("{devices}  rogue: {{ driver: rogue }}\n{sections}")
}

impl Live {
    fn new(sections: &str) -> Live {
        let plan = plan_in(Registry::default().flow::<Rogue>(), &file(sections));
        let (rig, gate) = (Rig::new(&plan.wiring), Arc::<Gate>::default());
        let simulators = Some(rig.serve(&plan.wiring, |_| true).unwrap());
        let cell = Cell::start(
            plan,
            Options {
                simulators,
                services: vec![gate.clone()],
                ..Options::default()
            },
        )
        .unwrap();
        cell.handle().ready().wait().unwrap();
        Live { cell, rig, gate }
    }

    /// With the valve open and `x` on a long move.
    fn moving() -> Live {
        let live = Live::new("");
        for (flow, task, args) in [
            ("x", "enable", ""),
            ("x", "home", ""),
            ("io", "set", "valve: true"),
        ] {
            assert_eq!(
                live.start(flow, task, args).ended.wait().unwrap().outcome,
                Outcome::Done
            );
        }
        live.start("x", "move_to", "{position: 400, speed: 5}");
        eventually(|| live.is("x", "moving"));
        live
    }

    fn start(&self, flow: &str, task: &str, args: &str) -> uniflow_control::Started {
        self.cell
            .handle()
            .start(flow, task, parse_args(args).unwrap())
            .wait()
            .unwrap()
    }

    fn is(&self, device: &str, name: &str) -> bool {
        self.rig.get(device, name) == Some(true.into())
    }

    fn becomes_safe(&self) {
        eventually(|| !self.is("x", "moving") && !self.is("io", "valve"));
    }

    fn aborts_with(&self, code: &str) {
        eventually(|| self.cell.handle().snapshot().wait().unwrap().state == State::Aborted);
        assert!(
            self.cell
                .handle()
                .snapshot()
                .wait()
                .unwrap()
                .alarms
                .iter()
                .any(|alarm| alarm.code == code)
        );
    }
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(40);
    while !condition() {
        assert!(Instant::now() < deadline, "it never came to pass");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_stalled_pump_stops_motion_and_sets_safe_states_without_the_pump() {
    let live = Live::moving();
    let gate = live.gate.lock().unwrap();
    live.start("rogue", "block", "");
    live.becomes_safe();
    assert!(live.cell.handle().busy_for().unwrap() > Duration::from_secs(1));
    drop(gate);
    live.aborts_with("pump_stalled");
    live.cell.handle().command(PackMl::Clear).wait().unwrap();
    eventually(|| live.cell.handle().snapshot().wait().unwrap().state == State::Stopped);
    assert_eq!(
        live.start("io", "set", "lamp: true")
            .ended
            .wait()
            .unwrap()
            .outcome,
        Outcome::Done
    );
}

#[test]
fn a_panic_in_a_step_aborts_the_cell() {
    let live = Live::moving();
    assert_eq!(
        live.start("rogue", "panic", "").ended.wait().unwrap().code,
        "panic"
    );
    live.becomes_safe();
    live.aborts_with("panic");
}

#[test]
fn dropping_a_cell_leaves_it_safe_and_its_handles_answering() {
    let Live { cell, rig, gate } = Live::moving();
    let (handle, events) = (cell.handle().clone(), cell.handle().subscribe(1, |_| false));
    assert_eq!(cell.shutdown(), [""; 0]);
    assert_eq!(
        [rig.get("x", "moving"), rig.get("io", "valve")],
        [Some(false.into()), Some(false.into())]
    );
    expect_refusal(
        handle.start("x", "home", Args::new()).wait().map(drop),
        "shut_down",
        "shut down",
    );
    assert!(events.receiver.is_disconnected() && handle.busy_for().is_none());
    assert_eq!(Arc::strong_count(&gate), 1, "nothing of the cell is left");
}

#[test]
fn a_task_switch_passes_the_same_interlocks() {
    let live = Live::new("interlocks: { loaded: { require: io.part, for: rogue.block } }");
    assert_eq!(
        live.start("rogue", "sneak", "").ended.wait().unwrap().code,
        "interlock"
    );
}

#[test]
fn simulated_time_is_refused_while_any_device_is_real() {
    let plan = plan_in(Registry::default().flow::<Rogue>(), &file(""));
    let simulators = Some(
        Rig::new(&plan.wiring)
            .serve(&plan.wiring, |device| device != 2)
            .unwrap(),
    );
    let refused = Cell::start(
        plan,
        Options {
            simulators,
            external_clock: true,
            ..Options::default()
        },
    );
    let cause = refused.err().unwrap().to_string();
    assert!(cause.ends_with("and `y` is"), "{cause}");
}
