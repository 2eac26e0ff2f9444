//! A cell on its own threads and the real clock, with a flow written in Rust.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow::prelude::*;
use uniflow_control::{
    Cell, CellContext, EventKind, FlowConfig, Launch, Launched, Options, Outcome, PackMl, State,
};
use uniflow_drivers::{ConfigError, Description, Effect, Kind, LinkObserver, Rig, TaskSpec};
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
struct Stop;

impl Task for Stop {
    type Flow = CellContext;
    fn entry(&mut self, _: &mut Cx<CellContext>) -> Step<Self> {
        done()
    }
}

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
            tasks: ["block", "panic", "sneak", "stop"].map(task).into(),
        })
    }

    fn build(self: Arc<Self>, cell: CellContext, _: &uniflow::Control) -> CellContext {
        cell
    }

    fn start(&self, task: &str, _: &Args, launch: Launch<CellContext>) -> Launched {
        match task {
            "block" => launch.task(Block),
            "stop" => launch.task(Stop),
            "panic" => launch.task(Panic),
            _ => launch.task(Sneak),
        }
    }
}

struct Live {
    cell: Cell,
    rig: Rig,
    gate: Arc<Gate>,
    requests: Arc<Requests>,
}

/// Counts the requests to `io`.
#[derive(Default)]
struct Requests(AtomicUsize);

impl LinkObserver for Requests {
    fn transaction(&self, device: usize, _: Duration, _: Option<&'static str>) {
        self.0.fetch_add(usize::from(device == 0), SeqCst);
    }
}

fn file(sections: &str) -> String {
    let devices = DEVICES
        .replace("scan: 10ms", "scan: 10ms, timeout: 5s")
        .replace("115200 }", "115200 }, timeout: 5s");
    format!("{devices}  rogue: {{ driver: rogue }}\n{sections}")
}

impl Live {
    fn new(sections: &str) -> Live {
        let plan = plan_in(crate::shop::registry().flow::<Rogue>(), &file(sections));
        let (rig, gate) = (Rig::new(&plan.wiring), Arc::<Gate>::default());
        let simulators = Some(rig.serve(&plan.wiring, |_| true).unwrap());
        let requests = Arc::<Requests>::default();
        let cell = Cell::start(
            plan,
            Options {
                simulators,
                link_observer: Some(requests.clone()),
                services: vec![gate.clone()],
                ..Options::default()
            },
        )
        .unwrap();
        cell.handle().ready().wait().unwrap();
        Live {
            cell,
            rig,
            gate,
            requests,
        }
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

    /// Sets an input, and waits until the link has read it.
    fn input(&self, name: &str, value: bool) {
        self.rig.set("io", name, value.into()).unwrap();
        let enough = self.requests.0.load(SeqCst) + 12;
        eventually(|| self.requests.0.load(SeqCst) > enough);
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
fn an_estop_that_is_pressed_and_released_while_the_pump_is_late_still_aborts() {
    let live = Live::new("watchdog: 1min\nestop: { pressed: io.estop }");
    let gate = live.gate.lock().unwrap();
    live.start("rogue", "block", "");
    live.input("estop", true);
    live.input("estop", false);
    drop(gate);
    live.aborts_with("estop");
    live.cell.handle().command(PackMl::Clear).wait().unwrap();
    eventually(|| live.cell.handle().snapshot().wait().unwrap().state == State::Stopped);
}

#[test]
fn a_guard_that_one_input_opens_and_another_shuts_while_the_pump_is_late_still_aborts() {
    let live = Live::new("watchdog: 1min\nguards: { door: { open: 'io.door && !io.button' } }");
    let gate = live.gate.lock().unwrap();
    live.start("rogue", "block", "");
    live.input("door", true);
    live.input("button", true);
    drop(gate);
    live.aborts_with("guard");
}

#[test]
fn a_late_pump_passes_over_no_sample_that_breaks_an_interlock_or_a_settling_time() {
    let live = Live::new(
        "watchdog: 1min
interlocks: { shut: { require: '!io.door', for: [s.nap, io.valve] } }
sequences:
  s: { tasks: { nap: { steps: [{ delay: 1h }] } } }
  t: { tasks: { calm: { steps: [{ wait: '!io.door', settle: 2s, timeout: never }] } } }",
    );
    live.start("io", "set", "valve: true").ended.wait().unwrap();
    let (nap, calm) = (live.start("s", "nap", ""), live.start("t", "calm", ""));
    live.input("part", true);
    let gate = live.gate.lock().unwrap();
    live.start("rogue", "block", "");
    live.input("door", true);
    let glitch = Instant::now();
    live.input("door", false);
    drop(gate);
    assert_eq!(nap.ended.wait().unwrap().code, "interlock");
    eventually(|| !live.is("io", "valve"));
    calm.ended.wait().unwrap();
    assert!(glitch.elapsed() >= Duration::from_secs(2));
}

#[test]
fn a_full_queue_refuses_no_hold_no_cancel_and_no_stop_of_a_device() {
    let live = Live::new("watchdog: 1min");
    let (handle, gate) = (live.cell.handle(), live.gate.lock().unwrap());
    live.start("rogue", "block", "");
    let enable = handle.start("x", "enable", Args::new());
    let is_overloaded = || {
        handle
            .get("io.part")
            .try_take()
            .is_some_and(|answer| answer.is_err())
    };
    assert!((0..5000).any(|_| is_overloaded()));
    let hold = handle.command(uniflow_control::Command::HoldFlow { flow: "y".into() });
    let (cancel, stop) = (
        handle.cancel_flow("y"),
        handle.start("x", "stop", Args::new()),
    );
    drop(gate);
    assert_eq!((hold.wait(), cancel.wait()), (Ok(()), Ok(())));
    assert_eq!(
        stop.wait().unwrap().ended.wait().unwrap().outcome,
        Outcome::Done
    );
    expect_refusal(enable.wait().map(drop), "stopped", "overtook");
}

#[test]
fn a_flow_with_a_stop_of_its_own_is_stopped_by_the_cell() {
    let live = Live::new("");
    let starts =
        (live.cell.handle()).subscribe(64, |kind| matches!(kind, EventKind::RunStarted { .. }));
    for command in [PackMl::Stop, PackMl::Abort] {
        live.cell.handle().command(command).wait().unwrap();
        let event = starts
            .receiver
            .recv_timeout(Duration::from_secs(40))
            .unwrap();
        assert!(
            matches!(event.kind, EventKind::RunStarted { run } if (&*run.flow, &*run.task) == ("rogue", "stop"))
        );
    }
}

#[test]
fn breakpoints_on_steps_in_rust_are_bounded() {
    let live = Live::new("");
    let set = |step: String| {
        let (flow, on) = ("rogue".into(), true);
        live.cell
            .handle()
            .command(uniflow_control::Command::Breakpoint { flow, step, on })
            .wait()
    };
    assert!((0..1024).all(|number| set(format!("step_{number}")).is_ok()));
    expect_refusal(set("one_more".into()), "out_of_range", "1024");
    set("step_7".into()).unwrap();
}

#[test]
fn a_run_s_events_come_before_the_answer_that_it_has_ended() {
    let live = Live::new("");
    let ends =
        (live.cell.handle()).subscribe(64, |kind| matches!(kind, EventKind::RunEnded { .. }));
    for _ in 0..20 {
        live.start("io", "set", "lamp: true").ended.wait().unwrap();
        assert_eq!(ends.receiver.drain().count(), 1);
    }
}

#[test]
fn events_arrive_from_a_pump_that_then_sleeps_or_stalls() {
    let live = Live::new("sequences: { s: { tasks: { nap: { steps: [{ delay: 1h }] } } } }");
    let starts =
        (live.cell.handle()).subscribe(64, |kind| matches!(kind, EventKind::RunStarted { .. }));
    let _gate = live.gate.lock().unwrap();
    for (flow, task) in [("s", "nap"), ("rogue", "block")] {
        let id = live.start(flow, task, "").run;
        let event = starts
            .receiver
            .recv_timeout(Duration::from_secs(40))
            .unwrap();
        assert!(matches!(event.kind, EventKind::RunStarted { run } if run.id == id));
    }
}

#[test]
fn the_store_s_log_is_emptied_soon_after_a_commit() {
    let file = "variables: { n: { initial: 0, retain: true } }
sequences: { s: { tasks: { t: { steps: [{ set: { vars.n: 1 } }] } } } }";
    let folder = tempfile::tempdir().unwrap();
    let options = Options {
        state: Some(folder.path().into()),
        ..Options::default()
    };
    let cell = Cell::start(plan_in(&crate::shop::registry(), file), options).unwrap();
    let started = cell.handle().start("s", "t", Args::new()).wait().unwrap();
    assert_eq!(started.ended.wait().unwrap().outcome, Outcome::Done);
    eventually(|| {
        folder
            .path()
            .join("cell.sqlite-wal")
            .metadata()
            .unwrap()
            .len()
            == 0
    });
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
    let Live {
        cell, rig, gate, ..
    } = Live::moving();
    let (handle, events) = (cell.handle().clone(), cell.handle().subscribe(1, |_| false));
    assert_eq!(cell.shutdown().problems(), [""; 0]);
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
    let plan = plan_in(crate::shop::registry().flow::<Rogue>(), &file(""));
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
