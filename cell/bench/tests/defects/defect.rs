//! The lists of defects.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use serde_json::Value;
use uniflow_bench::Sweep;
use uniflow_file::{Problems, Source};

/// The environment variable that narrows the defects by name.
const ONLY: &str = "UNIFLOW_DEFECT";

/// One entry of a list. Its paths start at [`folder`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    pub name: String,
    /// What goes wrong, and when.
    pub harm: String,
    /// The sound cell.
    pub cell: PathBuf,
    pub edits: Vec<Edit>,
    /// The steps that come first in every scenario, and in every case of a sweep.
    #[serde(default)]
    prepare: Vec<Value>,
    /// Steps that pass on the sound cell and fail on the edited one.
    pub shown_by: Vec<Value>,
    /// The title of a case of the sweep that finds it, with `…` for what changes with the timing.
    pub found_by: Option<String>,
    /// Why the sweep cannot find it.
    pub missed: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// A file in or below the cell's folder, such as a profile. By default the cell file.
    pub file: Option<PathBuf>,
    /// Text that occurs exactly once.
    pub old: String,
    pub new: String,
}

impl Defect {
    /// `prepare` and then `steps`, each on one line.
    pub fn prepared(&self, steps: &[Value]) -> Vec<String> {
        let all = self.prepare.iter().chain(steps);
        all.map(Value::to_string).collect()
    }

    /// The default sweep, with its `prepare`.
    pub fn sweep(&self) -> Sweep {
        Sweep {
            prepare: self.prepared(&[]),
            ..Sweep::default()
        }
    }
}

/// Where the lists are.
pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/defects")
}

/// The defects of every list, or those that [`ONLY`] chooses.
pub fn all() -> Vec<Defect> {
    let mut lists: Vec<_> = fs::read_dir(folder())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.starts_with("from_") && name.ends_with(".yaml"))
        .collect();
    lists.sort();
    let mut defects: Vec<_> = lists.iter().flat_map(|list| read(list)).collect();

    let mut names = HashSet::new();
    for Defect { name, .. } in &defects {
        assert!(names.insert(name), "two defects are called `{name}`");
    }
    let only = env::var(ONLY).unwrap_or_default();
    defects.retain(|defect| defect.name.contains(&only));
    assert!(!defects.is_empty(), "no defect has `{only}` in its name");
    defects
}

fn read(list: &str) -> Vec<Defect> {
    let source = Source::read(&folder().join(list)).unwrap_or_else(|report| panic!("{report}"));
    let mut problems = Problems::default();
    let root = source.parse(&mut problems);
    match root.and_then(|root| root.decode(&mut problems)) {
        Some(defects) if problems.is_empty() => defects,
        _ => panic!("{}", problems.into_report(&source)),
    }
}
