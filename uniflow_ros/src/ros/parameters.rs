//! The parameter services. r2r's own accept any name and type, and cannot mark one read-only.

use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;
use r2r::rcl_interfaces::msg::{
    self, ListParametersResult, ParameterDescriptor, ParameterEvent, ParameterType,
    SetParametersResult,
};
use r2r::rcl_interfaces::srv::{
    DescribeParameters, GetParameterTypes, GetParameters, ListParameters, SetParameters,
    SetParametersAtomically,
};
use r2r::{ParameterValue, QosProfile};

use super::lifecycle::{Lifecycle, State};
use super::{Clock, Spinner, Topic, text};

const BOOL: u8 = ParameterType::PARAMETER_BOOL as u8;
const INTEGER: u8 = ParameterType::PARAMETER_INTEGER as u8;
const STRING: u8 = ParameterType::PARAMETER_STRING as u8;

/// A parameter of this node. It can be set while the node is unconfigured, unless it is read-only.
pub(crate) struct Declared {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    /// The default, which also fixes the type: boolean, integer or string.
    pub(crate) value: ParameterValue,
    pub(crate) read_only: bool,
    pub(crate) check: fn(&ParameterValue) -> Result<(), String>,
}

impl Declared {
    /// Why `value` will not do, if it will not.
    pub(crate) fn admit(&self, value: &ParameterValue) -> Result<(), String> {
        let (name, wanted) = (self.name, self.value.type_name());
        if value.type_name() != wanted {
            return Err(format!("the parameter `{name}` must be of type {wanted}"));
        }
        (self.check)(value).map_err(|why| format!("the parameter `{name}` {why}"))
    }

    fn message(&self) -> msg::ParameterValue {
        let unset = msg::ParameterValue::default();
        match self.value.clone() {
            ParameterValue::Bool(bool_value) => msg::ParameterValue {
                type_: BOOL,
                bool_value,
                ..unset
            },
            ParameterValue::Integer(integer_value) => msg::ParameterValue {
                type_: INTEGER,
                integer_value,
                ..unset
            },
            ParameterValue::String(string_value) => msg::ParameterValue {
                type_: STRING,
                string_value,
                ..unset
            },
            _ => unset,
        }
    }

    fn descriptor(&self) -> ParameterDescriptor {
        let limit = if self.read_only {
            ""
        } else {
            "Can be set only while the node is unconfigured"
        };
        ParameterDescriptor {
            name: self.name.into(),
            type_: self.message().type_,
            description: self.description.into(),
            additional_constraints: limit.into(),
            read_only: self.read_only,
            ..Default::default()
        }
    }
}

fn value_of(message: &msg::ParameterValue) -> ParameterValue {
    match message.type_ {
        BOOL => ParameterValue::Bool(message.bool_value),
        INTEGER => ParameterValue::Integer(message.integer_value),
        STRING => ParameterValue::String(message.string_value.clone()),
        _ => ParameterValue::NotSet,
    }
}

pub(crate) struct Parameters {
    declared: Mutex<Vec<Declared>>,
    lifecycle: Arc<Lifecycle>,
    events: Topic<ParameterEvent>,
    node: String,
    clock: Clock,
}

impl Parameters {
    pub(crate) fn serve(
        spinner: &mut Spinner,
        declared: Vec<Declared>,
        lifecycle: Arc<Lifecycle>,
        clock: Clock,
    ) -> r2r::Result<Arc<Parameters>> {
        let names: Vec<String> = declared.iter().map(|one| one.name.into()).collect();
        let parameters = Arc::new(Parameters {
            declared: Mutex::new(declared),
            lifecycle,
            events: spinner.topic("/parameter_events", QosProfile::parameter_events())?,
            node: spinner.node.fully_qualified_name()?,
            clock,
        });

        spinner.serve::<ListParameters::Service, _>("~/list_parameters", move |request| {
            let asked =
                |name: &&String| request.prefixes.is_empty() || request.prefixes.contains(name);
            let names = names.iter().filter(asked).cloned().collect();
            ready(ListParameters::Response {
                result: ListParametersResult {
                    names,
                    prefixes: vec![],
                },
            })
        })?;
        let this = parameters.clone();
        spinner.serve::<GetParameters::Service, _>("~/get_parameters", move |request| {
            ready(GetParameters::Response {
                values: this.each(&request.names, Declared::message),
            })
        })?;
        let this = parameters.clone();
        spinner.serve::<GetParameterTypes::Service, _>(
            "~/get_parameter_types",
            move |request| {
                let types = this.each(&request.names, |one| one.message().type_);
                ready(GetParameterTypes::Response { types })
            },
        )?;
        let this = parameters.clone();
        spinner.serve::<DescribeParameters::Service, _>(
            "~/describe_parameters",
            move |request| {
                let descriptors = this.each(&request.names, Declared::descriptor);
                ready(DescribeParameters::Response { descriptors })
            },
        )?;
        let this = parameters.clone();
        spinner.serve::<SetParameters::Service, _>("~/set_parameters", move |request| {
            let results = request
                .parameters
                .into_iter()
                .map(|one| this.set(vec![one]))
                .collect();
            ready(SetParameters::Response { results })
        })?;
        let this = parameters.clone();
        let name = "~/set_parameters_atomically";
        spinner.serve::<SetParametersAtomically::Service, _>(name, move |request| {
            ready(SetParametersAtomically::Response {
                result: this.set(request.parameters),
            })
        })?;
        Ok(parameters)
    }

    /// The value of a declared parameter.
    pub(crate) fn get<T>(&self, name: &str) -> T
    where
        ParameterValue: TryInto<T>,
    {
        let declared = self.declared.lock();
        let value = declared
            .iter()
            .find(|one| one.name == name)
            .map(|one| one.value.clone());
        value
            .and_then(|value| value.try_into().ok())
            .expect("it is declared with this type")
    }

    /// `show` for each name, or the default for a name that is not declared.
    fn each<T: Default>(&self, names: &[String], show: impl Fn(&Declared) -> T) -> Vec<T> {
        let declared = self.declared.lock();
        let find = |name: &String| declared.iter().find(|one| one.name == name);
        names
            .iter()
            .map(|name| find(name).map(&show).unwrap_or_default())
            .collect()
    }

    /// Sets all of `changes`, or none.
    fn set(&self, changes: Vec<msg::Parameter>) -> SetParametersResult {
        let mut declared = self.declared.lock();
        let admit = |change: &msg::Parameter| {
            let (name, value) = (&change.name, value_of(&change.value));
            let index = declared.iter().position(|one| one.name == name);
            let index = index.ok_or_else(|| format!("there is no parameter `{name}`"))?;
            if declared[index].value == value {
                // So that a dump can be loaded back.
                Ok((index, value))
            } else if declared[index].read_only {
                Err(format!("the parameter `{name}` is read-only"))
            } else if self.lifecycle.state() != State::Unconfigured {
                Err(format!(
                    "`{name}` is read-only once configured; deactivate and clean up first"
                ))
            } else {
                // Only with no cell to stop, since a check may wait for a name server.
                declared[index].admit(&value).map(|()| (index, value))
            }
        };
        match changes
            .iter()
            .map(admit)
            .collect::<Result<Vec<_>, String>>()
        {
            Err(reason) => SetParametersResult {
                successful: false,
                reason: text(reason),
            },
            Ok(values) => {
                for (index, value) in values {
                    declared[index].value = value;
                }
                self.events.publish(&ParameterEvent {
                    stamp: self.clock.now(),
                    node: self.node.clone(),
                    changed_parameters: changes,
                    ..Default::default()
                });
                SetParametersResult {
                    successful: true,
                    reason: String::new(),
                }
            }
        }
    }
}
