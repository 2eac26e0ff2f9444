//! The uniflow node with one more `driver:`, a flow written in Rust that doses glue through a valve.

use std::process::ExitCode;
use std::sync::Arc;

use uniflow::prelude::*;
use uniflow::{Control, Failure, Outcome};
use uniflow_control::{CellContext, FlowConfig, Launch, Launched, Output, Uses, Write};
use uniflow_drivers::{ConfigError, Description, Effect, Kind, TaskSpec};
use uniflow_value::{Args, Param, Signature, Type};

fn main() -> ExitCode {
    let mut registry = uniflow_ros::registry();
    // A driver for a device on a bus is added alike, with `registry.driver::<MyDriver>()`.
    registry.flow::<Settings>();
    uniflow_ros::main(registry)
}

/// Doses glue by holding a valve open.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The output that opens the valve.
    valve: Output,
    /// How much flows while it is open.
    ml_per_second: f64,
}

struct Doser {
    settings: Arc<Settings>,
    cell: CellContext,
}

impl FlowConfig for Settings {
    const DRIVER: &'static str = "doser";
    type Flow = Doser;

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        if self.ml_per_second < 0.01 {
            return Err(vec![ConfigError::new(
                &["ml_per_second"],
                "must be at least 0.01",
                "",
            )]);
        }
        let amount = Param::new("ml", Type::Float, "How much").range(0.1, 50.0);
        let signature = Signature::new("dose", "Dose glue").arg(amount);
        let dose = TaskSpec {
            signature,
            step: "pour",
            effect: Effect::Moves,
            needs: Vec::new(),
        };
        Ok(Description {
            kind: Kind::Other,
            signals: Vec::new(),
            tasks: vec![dose],
        })
    }

    fn connect(&mut self, uses: &mut Uses) {
        uses.output(&mut self.valve, Type::Bool);
    }

    fn build(self: Arc<Self>, cell: CellContext, _: &Control) -> Doser {
        Doser {
            settings: self,
            cell,
        }
    }

    fn start(&self, _task: &str, args: &Args, launch: Launch<Doser>) -> Launched {
        let ml = args["ml"]
            .as_f64()
            .expect("the signature makes it a number");
        launch.task(Dose {
            open_for: Duration::from_secs_f64(ml / self.ml_per_second),
            write: None,
        })
    }
}

struct Dose {
    open_for: Duration,
    /// The last write to the valve. Dropping it would withdraw it.
    write: Option<Write>,
}

impl Task for Dose {
    type Flow = Doser;

    fn entry(&mut self, cx: &mut Cx<Doser>) -> Step<Self> {
        self.set_valve(cx, true);
        next(Self::pour)
    }

    /// A held task's clock stands still, so it pours the rest afterwards.
    fn on_hold(&mut self, cx: &mut Cx<Doser>) {
        self.set_valve(cx, false);
    }

    fn on_resume(&mut self, cx: &mut Cx<Doser>) {
        self.set_valve(cx, true);
    }

    /// The cell sees a safe value through to the device, so this need not wait.
    fn cleanup(&mut self, cx: &mut Cx<Doser>, _: &Outcome) -> Step<Self> {
        self.set_valve(cx, false);
        done()
    }
}

impl Dose {
    fn pour(&mut self, cx: &mut Cx<Doser>) -> Step<Self> {
        match self.write.as_ref().and_then(Write::result) {
            Some(Err(fault)) => fail(fault.code, fault.message),
            Some(Ok(())) if cx.passed(self.open_for) => done(),
            _ => wait(),
        }
    }

    /// The cell refuses the write if its state or an interlock forbids it.
    fn set_valve(&mut self, cx: &Cx<Doser>, open: bool) {
        match cx.flow.cell.write(cx, &cx.flow.settings.valve, open) {
            Ok(write) => self.write = Some(write),
            Err(refusal) => drop(cx.fail(cx.run_id(), Failure::new(refusal.code, refusal.message))),
        }
    }
}
