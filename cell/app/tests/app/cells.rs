use std::time::Duration;

use uniflow_control::{Options, PackMl, State, VirtualCell};
use uniflow_sim::World;
use uniflow_value::Value;

const SECOND: Duration = Duration::from_secs(1);

struct Shop {
    cell: VirtualCell,
    world: World,
}

impl Shop {
    fn open(name: &str) -> Shop {
        let path = format!(
            "{}/../../config/cells/{name}.yaml",
            env!("CARGO_MANIFEST_DIR")
        );
        let world = World::new(&uniflow_app::registry().load(path).unwrap());
        let mut cell = world.start_virtual(Options::default());
        cell.advance(SECOND);
        Shop { cell, world }
    }

    fn get(&self, name: &str) -> Value {
        let (device, name) = name.split_once('.').unwrap();
        self.world.rig().get(device, name).unwrap()
    }

    fn set(&self, name: &str, value: impl Into<Value>) {
        let (device, name) = name.split_once('.').unwrap();
        self.world.rig().set(device, name, value.into()).unwrap();
    }

    fn pulse(&mut self, name: &str, on: impl Into<Value>) {
        let off = self.get(name);
        self.set(name, on);
        self.cell.advance(SECOND / 4);
        self.set(name, off);
        self.cell.advance(SECOND / 4);
    }

    #[track_caller]
    fn until(&mut self, done: impl FnMut(&VirtualCell) -> bool) {
        let came = self.cell.run_until(120 * SECOND, done);
        assert!(
            came,
            "{}: {:#?}",
            self.cell.state(),
            self.cell.snapshot().alarms
        );
    }

    #[track_caller]
    fn reach(&mut self, state: State) {
        self.until(|cell| cell.state() == state);
    }

    #[track_caller]
    fn sees(&mut self, signal: &str, value: impl Into<Value>) {
        let value = Some(value.into());
        self.until(|cell| cell.signal(signal) == value);
    }

    #[track_caller]
    fn start(&mut self) {
        self.cell.command(PackMl::Reset).unwrap();
        self.reach(State::Idle);
        self.cell.command(PackMl::Start).unwrap();
    }

    #[track_caller]
    fn recover(&mut self) {
        self.cell.advance(SECOND);
        self.cell.command(PackMl::Clear).unwrap();
        self.reach(State::Stopped);
        self.start();
    }

    /// The parts that the world saw made, and those that it saw scrapped. Nothing has gone wrong.
    #[track_caller]
    fn output(&mut self) -> (u64, u64) {
        self.cell.advance(SECOND * 6 / 10);
        let census = self.world.census();
        assert!(
            census.violations.is_empty() && census.dropped == 0,
            "{census:?}"
        );
        (census.made, census.scrapped)
    }
}

#[test]
fn the_line_plc_runs_the_press_which_scraps_the_hard_blanks() {
    let mut press = Shop::open("press");
    press.pulse("line.command", PackMl::Reset as i64);
    press.sees("line.state", State::Idle as i64);
    press.pulse("line.command", PackMl::Start as i64);
    press.sees("cell.good", 5);
    press.sees("cell.rejected", 2);
    press.cell.advance(SECOND);
    press.pulse("line.command", PackMl::Complete as i64);
    press.sees("line.state", State::Completed as i64);
    assert_eq!(press.output(), (6, 2));
    assert_eq!(press.get("ram.force"), 35.0.into());
    assert_eq!(press.get("shuttle.position"), 0.0.into());
}

#[test]
fn the_press_recovers_from_its_plcs_error_by_scrapping_the_part() {
    let mut press = Shop::open("press");
    press.start();
    press.sees("plc.busy", true);
    press.set("ram.alarm", 1);
    press.reach(State::Aborted);
    let alarms = press.cell.snapshot().alarms;
    assert!(
        alarms[0].message.contains("oil pressure is low"),
        "{alarms:?}"
    );
    press.recover();
    press.sees("cell.good", 1);
    assert_eq!(press.output(), (1, 1));
}

#[test]
fn the_press_does_not_strike_the_shuttle_whoever_asks() {
    let mut press = Shop::open("press");
    for (task, args) in [
        ("program.setup", ""),
        ("feeder.pick", "at: 100"),
        ("feeder.place", "at: 250"),
    ] {
        assert_eq!(press.cell.run(task, args).unwrap().message, "");
    }
    assert_eq!(
        press.cell.run("ram.run", "force: 35").unwrap_err().code,
        "interlock"
    );
}

#[test]
fn the_buttons_run_the_filler_which_rejects_the_cracked_bottles() {
    let mut filler = Shop::open("filling");
    filler.pulse("io.reset_button", true);
    filler.reach(State::Idle);
    filler.pulse("io.start_button", true);
    filler.sees("cell.good", 6);
    assert_eq!(filler.get("io.green"), true.into());
    filler.pulse("io.stop_button_ok", false);
    filler.reach(State::Stopped);
    assert_eq!(filler.output(), (6, 2));
    assert_eq!(
        [filler.get("io.pump"), filler.get("io.valve")],
        [false.into(), false.into()]
    );
}

#[test]
fn an_open_door_shuts_the_valve_and_the_bottle_is_finished_afterwards() {
    let mut filler = Shop::open("filling");
    filler.start();
    filler.sees("io.valve", true);
    filler.set("io.door_closed", false);
    filler.reach(State::Held);
    filler.cell.advance(60 * SECOND);
    filler.set("io.door_closed", true);
    filler.cell.advance(SECOND);
    assert_eq!(
        (filler.cell.state(), filler.get("io.valve")),
        (State::Held, false.into())
    );
    filler.pulse("io.start_button", true);
    filler.sees("cell.good", 1);
    assert_eq!(filler.output(), (1, 0));
}

#[test]
fn the_filler_waits_while_its_tank_is_low() {
    let mut filler = Shop::open("filling");
    filler.start();
    filler.set("io.tank", 5);
    filler.reach(State::Suspended);
    filler.set("io.tank", 50);
    filler.sees("cell.good", 1);
}

#[test]
fn after_an_estop_the_filler_rejects_the_half_filled_bottle() {
    let mut filler = Shop::open("filling");
    filler.start();
    filler.sees("io.valve", true);
    filler.pulse("io.estop_ok", false);
    filler.reach(State::Aborted);
    filler.recover();
    filler.sees("cell.good", 1);
    assert_eq!(filler.output(), (1, 1));
}
