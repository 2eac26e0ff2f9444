//! The cell under test.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use uniflow_control::{Plan, Registry, SignalPlan};
use uniflow_drivers::{DeviceId, Devices, Kind, SignalRole};
use uniflow_file::{Entry, Node, Report};
use uniflow_plan::Guard;
use uniflow_sim::{Names, Quantity};
use uniflow_value::{Value, code};

/// A checked cell file, and what the bench holds it to.
pub struct Subject {
    /// Its file, as a scenario in any folder can name it.
    pub path: PathBuf,
    /// Its plan.
    pub plan: Arc<Plan>,
    pub(crate) names: Names,
    /// For each signal that is an input or an output of a simulator, where it is found.
    pub(crate) terminals: Vec<Option<Terminal>>,
    /// The inputs that can be flipped or stuck.
    pub(crate) inputs: Vec<Input>,
    blocks: Vec<String>,
    /// The outputs that the file says cannot be read.
    write_only: Vec<usize>,
    /// Whether what it does can depend on stored values, such as taught poses.
    pub(crate) keeps_state: bool,
}

/// A signal of an I/O device that the controller only reads, or any that the world drives.
pub(crate) struct Input {
    pub name: Arc<str>,
    pub quantity: Quantity,
    /// Whether the world drives it.
    pub is_sensor: bool,
}

/// An input or an output, as a simulated device knows it.
#[derive(Clone)]
pub(crate) struct Terminal {
    pub device: DeviceId,
    pub name: Arc<str>,
}

impl Terminal {
    pub(crate) fn read(&self, devices: &Devices) -> Option<Value> {
        devices.get(self.device, &self.name)
    }
}

impl Subject {
    /// Reads and checks a cell file.
    pub fn load(path: &Path, registry: &Registry) -> Result<Arc<Subject>, Report> {
        let plan = registry.load(path)?;
        let root = plan.tree();
        let names = Names::new(&plan);
        Ok(Arc::new(Subject {
            path: path.canonicalize().unwrap_or(path.into()),
            terminals: plan
                .signals
                .iter()
                .map(|signal| terminal(&plan, &names, signal))
                .collect(),
            inputs: (plan.signals.iter())
                .filter_map(|signal| input(&plan, &names, signal))
                .collect(),
            blocks: (entries(&root, "blocks").iter())
                .map(|it| it.key.to_string())
                .collect(),
            write_only: write_only(&plan, &root),
            keeps_state: keeps_state(&root),
            names,
            plan,
        }))
    }

    /// The simulator of the flow called `name`, on a bus or wired to one that is.
    pub(crate) fn device(&self, name: &str) -> Option<DeviceId> {
        self.names.spares().with(|devices| devices.id(name))
    }

    /// Whether `name` is that of a control block.
    pub(crate) fn is_block(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| block == name)
    }

    /// Whether `name` is that of a gripper or a cup.
    pub(crate) fn is_gripper(&self, name: &str) -> bool {
        (self.plan.flow(name)).is_ok_and(|flow| self.plan.flows[flow].kind == Kind::Gripper)
    }

    /// Whether `name` is that of a sequence.
    pub(crate) fn is_sequence(&self, name: &str) -> bool {
        (self.plan.flow(name)).is_ok_and(|flow| self.plan.flows[flow].is_sequence())
    }

    /// Whether `name` is that of a remote device.
    pub(crate) fn is_remote(&self, name: &str) -> bool {
        (self.plan.flow(name)).is_ok_and(|flow| self.plan.flows[flow].driver == "remote")
    }

    /// A fault that a device's simulator has of its own, such as `stall`.
    pub(crate) fn switch(&self, flow: &str, name: &str) -> Option<Quantity> {
        let device = self.device(flow)?;
        let is_known = self.names.spares().with(|devices| {
            devices.get(device, name).is_some() || devices.names(device).iter().any(|it| it == name)
        });
        let is_signal = self.plan.signal(&format!("{flow}.{name}")).is_some();
        (is_known && !is_signal).then(|| Quantity::of_device(device, name))
    }

    /// Whether the controller can tell that an output is not as it was set.
    pub(crate) fn is_read_back(&self, signal: usize) -> bool {
        let output = self.plan.signals[signal].output.as_ref();
        output.is_some_and(|output| !output.self_clearing) && !self.write_only.contains(&signal)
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

fn entries<'a>(root: &'a Node, key: &str) -> &'a [Entry] {
    root.get(key).and_then(Node::as_map).unwrap_or_default()
}

fn input(plan: &Plan, names: &Names, signal: &SignalPlan) -> Option<Input> {
    let flow = &plan.flows[signal.flow.filter(|_| signal.output.is_none())?];
    let (quantity, _) = names.target(&signal.name).ok()?;
    let is_sensor = names.is_driven(&quantity);
    (flow.kind == Kind::Io || is_sensor).then(|| Input {
        name: signal.name.clone(),
        quantity,
        is_sensor,
    })
}

fn terminal(plan: &Plan, names: &Names, signal: &SignalPlan) -> Option<Terminal> {
    let flow = &plan.flows[signal.flow?];
    let name = signal.name.split_once('.')?.1;
    // A drive's signals, such as `homed`, are its driver's conclusions and no terminals.
    let is_wired = signal.output.is_some()
        || matches!(flow.kind, Kind::Io | Kind::Other)
        || flow.kind.signal_role(name) == Some(SignalRole::Running);
    let terminal = Terminal {
        device: flow.device.filter(|_| is_wired)?,
        name: name.into(),
    };
    let is_simulated = names
        .spares()
        .with(|devices| terminal.read(devices))
        .is_some();
    is_simulated.then_some(terminal)
}

fn write_only<'a>(plan: &Plan, root: &'a Node) -> Vec<usize> {
    let outputs = entries(root, "devices").iter().flat_map(|device| {
        let read_back = |output: &'a Entry| output.value.get("read_back").map(Node::scalar_text);
        let of_line = entries(&device.value, "outputs")
            .iter()
            .filter(move |it| read_back(it).is_none());
        let of_modbus = entries(&device.value, "signals")
            .iter()
            .filter(move |it| read_back(it) == Some(Some("false")));
        let unread = of_line.chain(of_modbus);
        unread.filter_map(|output| plan.signal(&format!("{}.{}", device.key, output.key)))
    });
    outputs.collect()
}

/// How a message names the e-stop or a guard.
pub(crate) fn guard_name(guard: &Guard) -> String {
    match guard.code {
        code::ESTOP => "the e-stop".into(),
        _ => format!("the guard `{}`", guard.name),
    }
}

fn keeps_state(root: &Node) -> bool {
    let mut variables = entries(root, "variables").iter();
    ["groups", "poses", "pallets", "places", "recipes"]
        .iter()
        .any(|key| root.get(key).is_some())
        || variables.any(|variable| variable.value.get("retain").is_some())
}
