//! The cell under test.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uniflow_control::{Plan, Registry, TaskId};
use uniflow_drivers::DeviceId;
use uniflow_file::{Expr, Node, Problems, Report, Source};
use uniflow_sim::{Names, Quantity};
use uniflow_value::{Type, Value};

/// A checked cell file, and what the bench holds it to.
pub struct Subject {
    /// Its file, as a scenario in any folder can name it.
    pub path: PathBuf,
    /// Its plan.
    pub plan: Arc<Plan>,
    pub(crate) names: Names,
    /// The outputs that have a safe state and follow no standing rule.
    pub(crate) outputs: Vec<SafeOutput>,
    pub(crate) guards: Vec<Guard>,
    /// Whether what it does can depend on stored values, such as taught poses.
    pub(crate) keeps_state: bool,
    /// The flow and name of each task that has cleanup steps.
    pub(crate) cleanups: HashSet<(Arc<str>, Arc<str>)>,
}

pub(crate) struct SafeOutput {
    pub name: Arc<str>,
    pub device: DeviceId,
    pub quantity: Quantity,
    pub safe: Value,
    /// Whether a device such as a cylinder drives it, and so decides what a stop does to it.
    pub is_owned: bool,
}

/// The e-stop or a guard, read from the world's side.
pub(crate) struct Guard {
    pub name: String,
    /// `None` if the world cannot work it out.
    pub open: Option<Expr<Quantity>>,
    /// Whether it aborts or holds, if it always does the same.
    pub aborts: Option<bool>,
}

impl Subject {
    /// Reads and checks a cell file.
    pub fn load(path: &Path, registry: &Registry) -> Result<Arc<Subject>, Report> {
        let source = Source::read(path)?;
        let plan = registry.check(&source)?;
        // The file is read again here, so that a mistake in the plan cannot excuse itself.
        let root = source.parse(&mut Problems::default()).unwrap_or_default();
        let names = Names::new(&plan);
        Ok(Arc::new(Subject {
            path: path.canonicalize().unwrap_or(path.into()),
            outputs: outputs(&plan, &root),
            guards: guards(&names, &root),
            keeps_state: keeps_state(&root),
            cleanups: cleanups(&plan),
            names,
            plan,
        }))
    }

    /// The simulator of the flow called `name`, on a bus or wired to one that is.
    pub(crate) fn device(&self, name: &str) -> Option<DeviceId> {
        self.names.spares().with(|devices| devices.id(name))
    }

    /// The devices that `name` stands for: itself, or those on a bus.
    pub fn devices_of(&self, name: &str) -> Vec<DeviceId> {
        let wiring = &self.plan.wiring;
        // A device's name never stands for a whole bus.
        let is_device = wiring.devices.iter().any(|device| device.name == name);
        let is_meant = |id: &DeviceId| match (&wiring.devices[*id], is_device) {
            (device, true) => device.name == name,
            (device, false) => wiring.buses[device.bus].name == name,
        };
        (0..wiring.devices.len()).filter(is_meant).collect()
    }
}

fn entries<'a>(root: &'a Node, key: &str) -> &'a [uniflow_file::Entry] {
    root.get(key).and_then(Node::as_map).unwrap_or_default()
}

/// Gathers all the text in a mapping, however deep.
fn texts<'a>(node: &'a Node, found: &mut HashSet<&'a str>) {
    found.extend(node.as_str());
    (node.as_map().into_iter().flatten()).for_each(|entry| texts(&entry.value, found));
}

fn outputs(plan: &Plan, root: &Node) -> Vec<SafeOutput> {
    let of_rules = entries(root, "rules").iter();
    let of_rules = of_rules.filter_map(|rule| rule.value.get("output"));
    let of_plc = root.get("supervisor").map(|node| entries(node, "plc"));
    let of_plc = of_plc.into_iter().flatten().map(|entry| &entry.value);
    let ruled: HashSet<_> = of_rules.chain(of_plc).filter_map(Node::as_str).collect();
    let mut owned = HashSet::new();
    root.get("devices")
        .inspect(|devices| texts(devices, &mut owned));
    let signals = plan.signals.iter();
    let signals = signals.filter(|signal| !ruled.contains(&*signal.name));
    let outputs = signals.filter_map(|signal| {
        let device = plan.flows[signal.flow?].device?;
        Some(SafeOutput {
            name: signal.name.clone(),
            device,
            is_owned: owned.contains(&*signal.name),
            quantity: Quantity::of_device(device, signal.name.split_once('.')?.1),
            safe: signal.output.as_ref()?.safe.clone()?,
        })
    });
    outputs.collect()
}

fn guards(names: &Names, root: &Node) -> Vec<Guard> {
    let estop = root
        .get("estop")
        .map(|node| ("the e-stop".into(), node, "pressed"));
    let guards = entries(root, "guards").iter();
    let guards = guards.map(|guard| (format!("the guard `{}`", guard.key), &guard.value, "open"));
    let read = |(name, node, key): (String, &Node, &str)| {
        let then = node.get("then").and_then(Node::as_str).unwrap_or("abort");
        let (mut resolve, mut problems) =
            (|path: &[&str]| names.resolve(path), Problems::default());
        let open = node
            .get(key)
            .and_then(|open| Expr::compile(open, Type::Bool, &mut resolve, &mut problems));
        let aborts = (then != "ignore" && node.get("except").is_none()).then_some(then == "abort");
        Guard { name, open, aborts }
    };
    estop.into_iter().chain(guards).map(read).collect()
}

fn keeps_state(root: &Node) -> bool {
    let mut variables = entries(root, "variables").iter();
    ["groups", "poses", "pallets", "recipes"]
        .iter()
        .any(|key| root.get(key).is_some())
        || variables.any(|variable| variable.value.get("retain").is_some())
}

fn cleanups(plan: &Plan) -> HashSet<(Arc<str>, Arc<str>)> {
    let has_cleanup = |task: &TaskId| plan.outline(*task).is_some_and(|it| it.cleanup.is_some());
    let names = plan
        .tasks()
        .filter(has_cleanup)
        .map(|task| plan.names(task));
    names
        .map(|(flow, task)| (flow.into(), task.into()))
        .collect()
}

impl SafeOutput {
    pub(crate) fn is_safe(&self, value: Option<Value>) -> bool {
        value.is_none_or(|value| value == self.safe)
    }
}
