//! A program with a driver of its own gets a backstop that knows that driver.

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use uniflow_drivers::{
    ConfigError, Description, DeviceConfig, ModbusIoConfig, Rig, Simulation, Wiring,
};
use uniflow_file::Source;

const AS_COMMAND: &str = "UNIFLOW_TEST_AS_COMMAND";
const CELL: &str = "
buses: { net: { modbus_tcp: { address: '127.0.0.1:1' }, timeout: 5s } }
devices:
  oven: { driver: oven, bus: net, io: { signals: { heater: { coil: 0, safe: false } } } }
sequences:
  line: { tasks: { bake: { steps: [{ set: { oven.heater: true } }, { delay: 5min }] } } }";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Oven {
    io: ModbusIoConfig,
}

impl DeviceConfig for Oven {
    const DRIVER: &'static str = "oven";
    type Driver = <ModbusIoConfig as DeviceConfig>::Driver;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        self.io.describe()
    }

    fn driver(&self) -> Self::Driver {
        self.io.driver()
    }

    fn simulator(&self) -> Simulation {
        self.io.simulator()
    }
}

fn main() -> ExitCode {
    let mut registry = uniflow_cli::registry();
    registry.driver::<Oven>();
    if env::var_os(AS_COMMAND).is_some() {
        return uniflow_cli::main(registry);
    }
    let plan = registry.check(&Source::new("oven.yaml", CELL)).unwrap();
    the_heater_goes_off_when_the_controller_is_killed(&plan.wiring);
    ExitCode::SUCCESS
}

fn the_heater_goes_off_when_the_controller_is_killed(wiring: &Wiring) {
    let (rig, folder) = (Rig::new(wiring), tempfile::tempdir().unwrap());
    let served = rig.serve(wiring, |_| true).unwrap();
    let (_, address) = &served.endpoints()[0];
    let file = CELL.replace("127.0.0.1:1", address);
    fs::write(folder.path().join("oven.yaml"), file).unwrap();
    let heater_becomes = |on: bool| {
        let end = Instant::now() + Duration::from_secs(60);
        while rig.get("oven", "heater") != Some(on.into()) && Instant::now() < end {
            thread::sleep(Duration::from_millis(5));
        }
        Instant::now() < end
    };

    let mut controller = Command::new(env::current_exe().unwrap())
        .args(["run", "oven.yaml", "--state", ".", "--task", "line.bake"])
        .env(AS_COMMAND, "")
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let came_on = heater_becomes(true);
    controller.kill().unwrap();
    // The backstop shares the pipe, so this waits for it too.
    controller.wait_with_output().unwrap();
    assert!(came_on && heater_becomes(false));
}
