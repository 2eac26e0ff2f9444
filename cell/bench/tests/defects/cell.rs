//! A defect's cell, sound or edited, in a copy of its folder.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use tempfile::TempDir;
use uniflow_bench::{Scenario, Settings, Subject, Sweep, SweepReport, Trial};
use uniflow_control::Registry;
use uniflow_file::Source;

use crate::Checked;
use crate::defect::{self, Defect, Edit};
use crate::stepper::StepperConfig;

/// A cell file that has passed `check`.
pub struct Cell {
    subject: Arc<Subject>,
    _folder: TempDir,
}

impl Cell {
    pub fn sound(defect: &Defect) -> Checked<Cell> {
        Cell::new(&defect.cell, &[]).map_err(|error| format!("the sound cell: {error}"))
    }

    pub fn edited(defect: &Defect) -> Checked<Cell> {
        Cell::new(&defect.cell, &defect.edits).map_err(|error| format!("the edited cell: {error}"))
    }

    fn new(cell: &Path, edits: &[Edit]) -> Checked<Cell> {
        let (home, folder) = (cell.parent().unwrap(), TempDir::new().unwrap());
        copy_folder(&defect::folder().join(home), folder.path())
            .map_err(|error| format!("{}: {error}", home.display()))?;
        let copy_of = |file: &Path| match file.strip_prefix(home) {
            Ok(rest) => Ok(folder.path().join(rest)),
            Err(_) => Err(format!("{} is not in the cell's folder", file.display())),
        };
        for edit in edits {
            let file = edit.file.as_deref().unwrap_or(cell);
            apply(edit, &copy_of(file)?).map_err(|error| format!("{}: {error}", file.display()))?;
        }
        let subject = Subject::load(&copy_of(cell)?, &registry());
        Ok(Cell {
            subject: subject.map_err(|report| report.to_string())?,
            _folder: folder,
        })
    }

    /// Its file, as a scenario names it.
    pub fn path(&self) -> String {
        self.subject.path.display().to_string()
    }

    /// Runs these steps as a scenario.
    pub fn run(&self, steps: &[String]) -> Checked<Trial> {
        let (path, steps) = (self.path(), steps.join("\n  - "));
        self.play(&format!("cell: {path:?}\nsteps:\n  - {steps}\n"))
    }

    /// Runs a whole scenario, which must name this cell.
    pub fn play(&self, text: &str) -> Checked<Trial> {
        let scenario = Scenario::check(&Source::new("scenario.yaml", text), &registry())
            .map_err(|report| report.to_string())?;
        assert_eq!(scenario.subject.path, self.subject.path);
        Ok(scenario.run(&Settings::default()))
    }

    pub fn sweep(&self, sweep: &Sweep) -> SweepReport {
        sweep.run(&self.subject, &Settings::default(), |_, _, _| {})
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    uniflow_devices::register(&mut registry);
    registry.driver::<StepperConfig>();
    registry.flow::<uniflow_remote::Remote>();
    uniflow_sim::register(&mut registry);
    registry
}

fn apply(Edit { old, new, .. }: &Edit, file: &Path) -> Checked {
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    match text.matches(old).count() {
        1 => fs::write(file, text.replace(old, new)).map_err(|error| error.to_string()),
        count => Err(format!("{old:?} occurs {count} times")),
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to)?;
        } else {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}
