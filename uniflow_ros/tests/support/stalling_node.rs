//! A node for the rclpy tests, with a flow whose task `block` does what no step may do: it holds
//! up the pump, for as long as a file exists.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use uniflow::Control;
use uniflow::prelude::*;
use uniflow_control::{CellContext, FlowConfig, Launch, Launched};
use uniflow_drivers::{ConfigError, Description, Effect, Kind, TaskSpec};
use uniflow_value::{Args, Signature};

fn main() -> ExitCode {
    let mut registry = uniflow_ros::registry();
    registry.flow::<Stall>();
    uniflow_ros::main(registry)
}

#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct Stall {
    file: PathBuf,
}

impl FlowConfig for Stall {
    const DRIVER: &'static str = "stall";
    type Flow = ();

    fn describe(&self) -> Result<Description, Vec<ConfigError>> {
        let signature = Signature::new("block", "");
        let block = TaskSpec {
            signature,
            step: "entry",
            effect: Effect::Still,
            needs: Vec::new(),
        };
        Ok(Description {
            kind: Kind::Other,
            signals: Vec::new(),
            tasks: vec![block],
        })
    }

    fn build(self: Arc<Self>, _: CellContext, _: &Control) {}

    fn start(&self, _: &str, _: &Args, launch: Launch<()>) -> Launched {
        launch.task(self.clone())
    }
}

impl Task for Stall {
    type Flow = ();

    fn entry(&mut self, _: &mut Cx<()>) -> Step<Self> {
        while self.file.exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        done()
    }
}
