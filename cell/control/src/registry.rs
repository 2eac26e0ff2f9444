//! The drivers, Rust flows and file sections that a cell file may use.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use uniflow_drivers::{Device, DeviceConfig, Registrar, builtin_drivers};
use uniflow_file::{Node, Problems, Report, Source};

pub(crate) use crate::custom::AnyFlow;
use crate::{FlowConfig, Plan};

/// A top-level key of the cell file that another crate gives meaning to, such as `simulation`.
pub trait Section: Send + Sync + Sized + 'static {
    /// The key.
    const KEY: &'static str;

    /// The section as written, for the schema.
    type Format: JsonSchema;

    /// Checks it against the rest of the cell, in the same pass.
    fn check(node: &Node, plan: &Plan, problems: &mut Problems) -> Option<Self>;
}

/// What a cell file may name. Checking, the schema and the running cell all derive from it.
///
/// [`Registry::default`] has the built-in drivers.
#[derive(Clone)]
pub struct Registry {
    pub(crate) drivers: IndexMap<&'static str, DriverEntry>,
    pub(crate) sections: IndexMap<&'static str, SectionEntry>,
}

#[derive(Clone)]
pub(crate) struct DriverEntry {
    pub on_bus: bool,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// Takes the settings and the cell file's folder.
    pub decode: fn(&Node, &Path, &mut Problems) -> Option<Settings>,
}

pub(crate) enum Settings {
    OnBus(Arc<dyn Device>),
    Rust(Box<dyn AnyFlow>),
}

type CheckedSection = Box<dyn Any + Send + Sync>;

#[derive(Clone)]
pub(crate) struct SectionEntry {
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub check: fn(&Node, &Plan, &mut Problems) -> Option<CheckedSection>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Registry {
            drivers: IndexMap::new(),
            sections: IndexMap::new(),
        };
        builtin_drivers(&mut registry);
        crate::devices::register(&mut registry);
        registry
    }
}

impl Registrar for Registry {
    fn driver<C: DeviceConfig>(&mut self) {
        Registry::driver::<C>(self);
    }
}

impl Registry {
    /// Adds a driver for a device on a bus, in place of any of the same name.
    pub fn driver<C: DeviceConfig>(&mut self) -> &mut Self {
        let decode = |node: &Node, folder: &Path, problems: &mut Problems| {
            let mut settings: C = node.decode(problems)?;
            settings.locate(folder);
            Some(Settings::OnBus(Arc::new(settings)))
        };
        let entry = DriverEntry {
            on_bus: true,
            schema: C::json_schema,
            decode,
        };
        self.drivers.insert(C::DRIVER, entry);
        self
    }

    /// Adds a flow written in Rust, which a cell file lists among its devices.
    pub fn flow<C: FlowConfig>(&mut self) -> &mut Self {
        let decode = |node: &Node, _: &Path, problems: &mut Problems| {
            Some(Settings::Rust(Box::new(node.decode::<C>(problems)?)))
        };
        let entry = DriverEntry {
            on_bus: false,
            schema: C::json_schema,
            decode,
        };
        self.drivers.insert(C::DRIVER, entry);
        self
    }

    /// Adds a section, which [`Plan::section`] then gives.
    pub fn section<S: Section>(&mut self) -> &mut Self {
        let check = |node: &Node, plan: &Plan, problems: &mut Problems| {
            Some(Box::new(S::check(node, plan, problems)?) as CheckedSection)
        };
        let schema = SchemaGenerator::subschema_for::<S::Format>;
        self.sections.insert(S::KEY, SectionEntry { schema, check });
        self
    }

    /// Reads and checks a cell file. It opens no link.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Arc<Plan>, Report> {
        self.check(&Source::read(path.as_ref())?)
    }

    /// Checks a cell file, reporting every problem. Files that it names are looked for beside it.
    pub fn check(&self, source: &Source) -> Result<Arc<Plan>, Report> {
        crate::check::check(self, source).map(Arc::new)
    }

    /// The JSON Schema of a cell file, for editors.
    pub fn schema(&self) -> serde_json::Value {
        crate::format::cell_schema(self)
    }
}
