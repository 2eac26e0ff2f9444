//! The least driver that moves something, to test what the link does for all drivers.

use std::cell::Cell;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_drivers::*;
use uniflow_value::{Args, Fault, Param, Signature, Type, Value};

pub const RUN: u16 = 1;
pub const HALT: u16 = 2;
pub const PAUSE: u16 = 3;
pub const RESUME: u16 = 4;

/// Register 0 takes a command and 1 the target; 2 is the position and 3 says that it moves.
/// It travels 1,000 counts a second.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct MotorConfig {
    pub pauses: bool,
}

impl DeviceConfig for MotorConfig {
    const DRIVER: &'static str = "motor";
    type Driver = Motor;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let task = |signature, effect| TaskSpec {
            signature,
            step: "wait",
            effect,
            needs: Vec::new(),
        };
        let go = Signature::new("go", "").arg(Param::new("to", Type::Int, ""));
        Ok(Description {
            kind: Kind::Other,
            signals: vec![SignalSpec::input("position", Type::Int, "")],
            tasks: vec![
                task(go, Effect::Moves),
                task(Signature::new("disable", ""), Effect::Stops),
                task(Signature::new("measure", ""), Effect::Still),
                task(Signature::new("chatter", ""), Effect::Still),
                task(Signature::new("panic", ""), Effect::Moves),
            ],
        })
    }

    fn driver(&self) -> Motor {
        Motor {
            pauses: self.pauses,
            status: Cell::default(),
        }
    }

    fn simulator(&self) -> Simulation {
        Simulation::modbus(SimulatedMotor::default())
    }
}

pub struct Motor {
    pauses: bool,
    status: Cell<[u16; 2]>,
}

impl Motor {
    async fn halt(&self, bus: &Modbus, how: u16) -> Result<(), Fault> {
        bus.write(0, &[how]).await?;
        bus.scanned().await;
        bus.until(|| self.status.get()[1] == 0).await;
        Ok(())
    }
}

impl Driver for Motor {
    type Bus = Modbus;

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        self.status.set(bus.read(2).await?);
        bus.report(0, i64::from(self.status.get()[0]));
        Ok(())
    }

    async fn task(&self, bus: &Modbus, name: &str, args: &Args) -> Result<Args, Fault> {
        match name {
            "go" => {
                let to = args["to"].as_i64().unwrap() as u16;
                let _ = bus.trigger(0, &[RUN, to]).await?;
                bus.started();
                bus.scanned().await;
                bus.until(|| self.status.get() == [to, 0]).await;
            }
            "measure" => bus.sleep(Duration::from_secs(1)).await,
            "chatter" => loop {
                bus.read::<1>(2).await?;
            },
            "panic" => panic!("a bug in the driver"),
            _ => {}
        }
        Ok(Args::new())
    }

    fn deadline(&self, _: &str, _: &Args) -> Duration {
        Duration::from_secs(3)
    }

    async fn stop(&self, bus: &Modbus) -> Result<(), Fault> {
        self.halt(bus, HALT).await
    }

    fn on_hold(&self, name: &str, _: Effect) -> OnHold {
        match name {
            "go" if self.pauses => OnHold::Pause,
            "go" => OnHold::Restart,
            _ => OnHold::Finish,
        }
    }

    async fn pause(&self, bus: &Modbus) -> Result<(), Fault> {
        self.halt(bus, PAUSE).await
    }

    async fn resume(&self, bus: &Modbus) -> Result<(), Fault> {
        Ok(bus.write(0, &[RESUME]).await?)
    }
}

#[derive(Default)]
struct SimulatedMotor {
    now: Duration,
    position: f64,
    target: f64,
    moving: bool,
    runs: i64,
    refuses_halt: bool,
}

impl Simulator for SimulatedMotor {
    fn advance(&mut self, now: Duration) {
        let reach = 1000.0 * (now - std::mem::replace(&mut self.now, now)).as_secs_f64();
        if self.moving {
            self.position = self
                .target
                .clamp(self.position - reach, self.position + reach);
            self.moving = self.position != self.target;
        }
    }

    fn names(&self) -> Vec<String> {
        ["position", "moving", "runs", "refuses_halt"]
            .map(String::from)
            .into()
    }

    fn get(&self, name: &str) -> Option<Value> {
        match name {
            "position" => Some((self.position as i64).into()),
            "moving" => Some(self.moving.into()),
            "runs" => Some(self.runs.into()),
            _ => None,
        }
    }

    fn set(&mut self, _: &str, value: Value) -> Result<(), String> {
        self.refuses_halt = value == true.into();
        Ok(())
    }
}

impl ModbusSimulator for SimulatedMotor {
    fn read(&mut self, _: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        let all = [
            0,
            self.target as u16,
            self.position as u16,
            self.moving.into(),
        ];
        let asked = all.get(address.into()..usize::from(address) + words.len());
        words.copy_from_slice(asked.ok_or(Exception::ADDRESS)?);
        Ok(())
    }

    fn write(&mut self, _: Table, _: u16, words: &[u16]) -> Result<(), Exception> {
        match *words {
            [RUN, target] => {
                (self.target, self.moving, self.runs) = (target.into(), true, self.runs + 1)
            }
            [HALT] if self.refuses_halt => return Err(Exception::FAILURE),
            [HALT | PAUSE] => self.moving = false,
            [RESUME] => self.moving = true,
            _ => return Err(Exception::VALUE),
        }
        Ok(())
    }
}
