//! The bench, on the shipped cells and on small ones that are wrong on purpose.

mod checking;
mod found_by_sweeps;
mod operating;
mod promises;
mod remotes;
mod rotary_table;
mod scenarios;
mod sweep_depth;
mod sweep_endings;
mod sweep_gaps;
mod sweeps;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use uniflow_bench::{Failure, Scenario, Settings, Subject, Trial, Verdict};
use uniflow_control::Registry;
use uniflow_file::Report;

/// One axis and some I/O, with a lamp that a sensor sees.
const SMALL: &str = r#"
buses:
  plc: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
      seen: { discrete_input: 0 }
      pressed: { discrete_input: 1 }
      lamp: { coil: 0, safe: false }
  x: { driver: leadshine_icl, bus: plc, unit: 2, pulses_per_mm: 500, limits: [0, 400], speed: 100 }
sequences:
  job:
    tasks:
      home: { steps: [{ run: x.reset }, { run: x.enable }, { run: x.home }] }
      blink:
        steps:
          - { name: light, set: { io.lamp: true } }
          - { name: look, wait: io.seen, timeout: 1s }
          - { name: out, run: x.move_to, args: { position: 10 } }
          - { name: back, run: x.move_to, args: { position: 0 } }
        cleanup: [{ name: dark, set: { io.lamp: false } }]
      spare: { steps: [{ name: listen, event: go, timeout: 1s }] }
setup: job.home
cycle: job.blink
estop: { pressed: io.pressed }
simulation:
  inputs: { io.seen: { follows: io.lamp, after: 300ms } }
"#;

const ACTUATORS: &str = include_str!("actuators.yaml");
const CONVEYOR: &str = include_str!("conveyor.yaml");

fn registry() -> Registry {
    let mut registry = Registry::default();
    uniflow_devices::register(&mut registry);
    registry.flow::<uniflow_remote::Remote>();
    uniflow_sim::register(&mut registry);
    registry
}

fn repo(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn shipped(cell: &str) -> String {
    fs::read_to_string(repo(&format!("config/cells/{cell}.yaml"))).unwrap()
}

/// `text` with the one place that says `old` saying `new`.
fn edited(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

/// A cell file in a folder of its own.
struct Folder(TempDir);

impl Folder {
    fn new(cell: &str) -> Folder {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("cell.yaml"), cell).unwrap();
        Folder(folder)
    }

    fn subject(&self) -> Arc<Subject> {
        Subject::load(&self.0.path().join("cell.yaml"), &registry()).unwrap()
    }

    /// A scenario whose first step is on line 3.
    fn scenario(&self, steps: &[&str]) -> Result<Scenario, Report> {
        let path = self.0.path().join("test.yaml");
        let steps: String = steps
            .iter()
            .map(|step| format!("  - {{ {step} }}\n"))
            .collect();
        fs::write(&path, format!("cell: cell.yaml\nsteps:\n{steps}")).unwrap();
        Scenario::load(&path, &registry())
    }
}

fn run(cell: &str, steps: &[&str]) -> Trial {
    let scenario = Folder::new(cell).scenario(steps).unwrap();
    scenario.run(&Settings::default())
}

#[track_caller]
fn passes(cell: &str, steps: &[&str]) {
    let trial = run(cell, steps);
    assert!(trial.passed(), "{trial}");
}

/// Its last step fails, with `words` in what was expected or seen.
#[track_caller]
fn fails(cell: &str, steps: &[&str], words: &str) -> Failure {
    let Verdict::Failed(failure) = run(cell, steps).verdict else {
        panic!("{steps:?} passed");
    };
    assert_eq!(failure.line, steps.len() + 2, "{failure}");
    let said = format!("{} / {}", failure.expected, failure.seen);
    assert!(said.contains(words), "{failure}");
    *failure
}
