//! The faults that the bench can inject, and how each is repaired.

use std::time::Duration;

use serde::Deserialize;
use uniflow_drivers::{DeviceId, LinkFault};
use uniflow_file::Unresolved;
use uniflow_remote::{RemoteFault, Script};
use uniflow_sim::{Quantity, World};
use uniflow_value::{Value, suggest};

use crate::Subject;

/// A fault, by its name in a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Lost,
    Unheard,
    Late,
    Split,
    Corrupt,
    Short,
    Long,
    Foreign,
    Exception,
    Echo,
    Unplugged,
    Alarm,
    Stall,
    LimitSwitch,
    PowerCycle,
    StuckSensor,
    DroppedPart,
    Flipped,
    Failed,
    Deaf,
    Vanished,
}

/// Longer than a Modbus device's usual timeout.
const USUAL_DELAY: Duration = Duration::from_millis(300);
const SERVER_FAILURE: u8 = 4;

/// What a scenario says of a fault, beside its kind and its target.
#[derive(Default)]
pub(crate) struct Details {
    pub times: Option<u32>,
    pub by: Option<Duration>,
    pub value: Option<Value>,
}

/// A fault with its target resolved.
#[derive(Clone)]
pub(crate) struct Injection {
    /// The target's name, by which it is repaired.
    pub on: String,
    pub effect: Effect,
    /// The devices that must be simulated for it.
    pub devices: Vec<DeviceId>,
}

#[derive(Clone)]
pub(crate) enum Effect {
    Link(LinkFault, u32),
    /// One of a simulator's own switches.
    Switch(Quantity, Value),
    /// With no value, it sticks at the present one.
    Stuck(Quantity, Option<Value>),
    /// An input really changes. This holds what it was, once it has.
    Flip(Quantity, Option<Value>),
    Drop,
    Remote(RemoteFault),
}

fn refuse<T>(message: String, help: impl Into<String>) -> Result<T, Unresolved> {
    let help = help.into();
    Err(Unresolved { message, help })
}

impl Kind {
    fn link_fault(self, details: &Details) -> Result<Option<LinkFault>, Unresolved> {
        Ok(Some(match self {
            Kind::Lost => LinkFault::Lost,
            Kind::Unheard => LinkFault::Unheard,
            Kind::Late => LinkFault::Late(details.by.unwrap_or(USUAL_DELAY)),
            Kind::Split => LinkFault::Split,
            Kind::Corrupt => LinkFault::Corrupt,
            Kind::Short => LinkFault::Short,
            Kind::Long => LinkFault::Long,
            Kind::Foreign => LinkFault::Foreign,
            Kind::Echo => LinkFault::Echo,
            Kind::Unplugged => LinkFault::Unplugged,
            Kind::Exception => match details.value.as_ref().map(Value::as_i64) {
                None => LinkFault::Exception(SERVER_FAILURE),
                Some(Some(code @ 1..=255)) => LinkFault::Exception(code as u8),
                Some(_) => return refuse("an exception's code is from 1 to 255".into(), ""),
            },
            _ => return Ok(None),
        }))
    }

    fn remote_fault(self, details: &Details) -> Option<RemoteFault> {
        Some(match self {
            Kind::Late => RemoteFault::Late(details.by.unwrap_or(USUAL_DELAY)),
            Kind::Failed => RemoteFault::Failed,
            Kind::Deaf => RemoteFault::Deaf,
            Kind::Vanished => RemoteFault::Vanished,
            _ => return None,
        })
    }

    /// Whether it takes the key `times`, `by` or `value`.
    pub(crate) fn takes(self, key: &str) -> bool {
        use Kind::*;
        match key {
            "times" => matches!(
                self,
                Lost | Unheard | Late | Split | Corrupt | Short | Long | Foreign | Exception
            ),
            "by" => self == Late,
            _ => matches!(self, Exception | Alarm | StuckSensor),
        }
    }
}

impl Injection {
    /// Finds what `kind` does to the bus, device, input or carrier called `on`.
    pub(crate) fn new(
        subject: &Subject,
        kind: Kind,
        on: &str,
        details: Details,
    ) -> Result<Injection, Unresolved> {
        let (names, spares) = (&subject.names, subject.names.spares());
        let switch = |name: &str| {
            let quantity = match subject.switch(on, name) {
                Some(quantity) => quantity,
                None => names.target(&format!("{on}.{name}"))?.0,
            };
            Ok(Effect::Switch(
                quantity,
                details.value.clone().unwrap_or(true.into()),
            ))
        };
        let effect = match (kind.link_fault(&details)?, kind) {
            _ if subject.is_remote(on) => match kind.remote_fault(&details) {
                Some(fault) if details.times.is_none() => Effect::Remote(fault),
                _ => {
                    let help = "it can be `late`, `failed` or `deaf` for one call, or `vanished`";
                    return refuse(format!("`{on}` is a remote device"), help);
                }
            },
            (_, Kind::Failed | Kind::Deaf | Kind::Vanished) => {
                let help = "only a remote device has this fault";
                return refuse(format!("there is no remote device `{on}`"), help);
            }
            (Some(fault), _) => {
                spares
                    .inject(on, fault, 0)
                    .or_else(|cause| refuse(cause, ""))?;
                Effect::Link(fault, details.times.unwrap_or(1))
            }
            (_, Kind::Alarm) => switch("alarm")?,
            (_, Kind::Stall) => switch("stall")?,
            (_, Kind::LimitSwitch) => switch("limit_switch")?,
            (_, Kind::PowerCycle) => switch("power_cycle")?,
            (_, Kind::StuckSensor) if !on.contains('.') => switch("stuck_sensor")?,
            (_, Kind::StuckSensor) => Effect::Stuck(input(subject, on)?, details.value),
            (_, Kind::Flipped) => Effect::Flip(input(subject, on)?, None),
            _ if names.carriers().any(|carrier| carrier == on) => Effect::Drop,
            _ => {
                return refuse(
                    format!("there is no carrier `{on}`"),
                    suggest(on, names.carriers()),
                );
            }
        };
        let devices = match &effect {
            Effect::Link(..) => subject.devices_of(on),
            Effect::Switch(target, _) | Effect::Stuck(target, _) | Effect::Flip(target, _) => {
                target.device().into_iter().collect()
            }
            Effect::Drop => names.gripping_devices(on),
            Effect::Remote(_) => Vec::new(),
        };
        let on = on.into();
        Ok(Injection {
            on,
            effect,
            devices,
        })
    }

    /// Strikes, and gives what [`repair`](Self::repair) needs.
    pub(crate) fn strike(&self, world: &World, script: &Script) -> Result<Injection, String> {
        let mut struck = self.clone();
        match &mut struck.effect {
            Effect::Link(fault, times) => world.rig().inject(&self.on, *fault, *times)?,
            Effect::Switch(switch, value) => world.write(switch, value.clone())?,
            Effect::Stuck(sensor, value) => {
                world.stick(sensor, value.clone().or(world.read(sensor)))?
            }
            Effect::Flip(input, before) => {
                *before = world.read(input);
                let opposite = before.as_ref().and_then(opposite);
                world.write(
                    input,
                    opposite.ok_or("it is neither a bit nor a number other than 0")?,
                )?;
            }
            Effect::Drop => world.drop_part(&self.on)?,
            Effect::Remote(fault) => script.strike(&self.on, *fault),
        }
        Ok(struck)
    }

    pub(crate) fn repair(self, world: &World, script: &Script) -> Result<(), String> {
        match self.effect {
            Effect::Link(..) => world.rig().clear_faults(&self.on),
            Effect::Switch(switch, _) => world.write(&switch, false.into()),
            Effect::Stuck(sensor, _) => world.stick(&sensor, None),
            Effect::Flip(input, Some(before)) => world.write(&input, before),
            Effect::Remote(_) => {
                script.repair(&self.on);
                Ok(())
            }
            Effect::Flip(_, None) | Effect::Drop => Ok(()),
        }
    }
}

/// What an input becomes when it is flipped.
pub(crate) fn opposite(value: &Value) -> Option<Value> {
    match value {
        Value::Bool(on) => Some((!on).into()),
        Value::Int(n) if *n != 0 => Some(0.into()),
        Value::Float(x) if *x != 0.0 => Some(0.0.into()),
        _ => None,
    }
}

fn input(subject: &Subject, name: &str) -> Result<Quantity, Unresolved> {
    let (quantity, _) = subject.names.target(name)?;
    match quantity.device() {
        Some(_) => Ok(quantity),
        None => refuse(
            format!("`{name}` is not a device's input"),
            "name one such as `io.part`",
        ),
    }
}
