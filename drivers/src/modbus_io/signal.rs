//! One signal's settings, and their checks.

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_value::{TimeSpan, Value};

use super::address::{Addressing, wire_address};
use super::point::{DataType, Point, ReadBack};
use crate::{Function, HeldOutput, Order, Output, Table};

/// One input or output: exactly one of its first four keys, and how to read it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Signal {
    /// The address of a coil.
    coil: Option<u32>,
    /// The address of a discrete input.
    discrete_input: Option<u32>,
    /// The address of its first holding register.
    holding_register: Option<u32>,
    /// The address of its first input register.
    input_register: Option<u32>,
    /// What the registers hold: `u16` unless given.
    #[serde(rename = "type")]
    ty: Option<DataType>,
    /// The order of its bytes: `abcd` unless given.
    order: Option<Order>,
    /// Makes it one bit of the register, 0 being the least significant.
    bit: Option<u8>,
    /// The most characters of a `string`, two to a register.
    length: Option<u8>,
    /// The value is the register's number times this, plus `offset`.
    scale: Option<f64>,
    /// Added after `scale`.
    offset: Option<f64>,
    /// Low and high. An input outside is stale and an alarm, and a write outside is refused.
    range: Option<[f64; 2]>,
    /// How long an input must keep a new value before that counts.
    debounce: Option<TimeSpan>,
    /// Makes it an output, and is its value whenever it may not be on; `keep` leaves it alone.
    safe: Option<Value>,
    /// Says that it acts on nothing, as a lamp or a status register does, and so may be on in every state.
    #[serde(default)]
    indicator: bool,
    /// What a hold does to it: `safe` unless given, or `keep`.
    on_hold: Option<HeldOutput>,
    /// Says that the device clears it by itself, so it need not read back as it was set.
    #[serde(default)]
    self_clearing: bool,
    /// Where an output is read, if not where it is written, as in `{ coil: 512 }`; or `false` if it cannot be.
    read_back: Option<ReadBackKey>,
    /// Says that writing a value twice does no harm, so that a lost write may be sent again.
    #[serde(default)]
    repeat: bool,
    /// Toggles this bit, or counts this number up, at this interval while the controller is alive.
    heartbeat: Option<TimeSpan>,
    /// The device must change this input within this time, or all its other signals are stale.
    watchdog: Option<TimeSpan>,
    /// What it means, with its unit.
    #[serde(default)]
    pub(super) description: String,
}

/// Where an output is read back, or whether it can be where it is written.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "false, true, or a table and an address such as { coil: 512 }"
)]
enum ReadBackKey {
    /// Whether it reads back where it is written.
    There(bool),
    /// Where it reads back.
    Elsewhere(Place),
}

/// A table and an address: exactly one of these.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    /// The address of a coil.
    coil: Option<u32>,
    /// The address of a discrete input.
    discrete_input: Option<u32>,
    /// The address of its first holding register.
    holding_register: Option<u32>,
    /// The address of its first input register.
    input_register: Option<u32>,
}

/// A mistake in one signal: the key, the cause and the cure.
type Mistake = (&'static str, String, String);

pub(super) fn mistake<T>(
    key: &'static str,
    cause: impl Into<String>,
    cure: impl Into<String>,
) -> Result<T, Mistake> {
    Err((key, cause.into(), cure.into()))
}

impl Place {
    /// Its key, its table and its address on the wire.
    fn resolve(
        self,
        addressing: Option<Addressing>,
    ) -> Result<(&'static str, Table, usize), Mistake> {
        let places = [
            ("coil", Table::Coil, self.coil),
            ("discrete_input", Table::DiscreteInput, self.discrete_input),
            (
                "holding_register",
                Table::HoldingRegister,
                self.holding_register,
            ),
            ("input_register", Table::InputRegister, self.input_register),
        ];
        let mut given = places
            .into_iter()
            .filter_map(|(key, table, n)| Some((key, table, n?)));
        let cure = "give one of `coil`, `discrete_input`, `holding_register` and `input_register`";
        match (given.next(), given.next()) {
            (Some((key, table, number)), None) => match wire_address(table, number, addressing) {
                Ok(address) => Ok((key, table, address)),
                Err((cause, cure)) => mistake(key, cause, cure),
            },
            (None, _) => mistake("", "the signal has no address", cure),
            (_, Some((key, ..))) => mistake(key, "the signal has two addresses", cure),
        }
    }
}

impl Signal {
    /// Where the signal is read, given where it is.
    fn read_at(
        &self,
        own: (Table, usize),
        addressing: Option<Addressing>,
    ) -> Result<(Table, usize, ReadBack), Mistake> {
        let place = match self.read_back {
            None => return Ok((own.0, own.1, ReadBack::Assumed)),
            Some(ReadBackKey::There(true)) => return Ok((own.0, own.1, ReadBack::Given)),
            Some(ReadBackKey::There(false)) => return Ok((own.0, own.1, ReadBack::Never)),
            Some(ReadBackKey::Elsewhere(place)) => place.resolve(addressing),
        };
        let (_, table, address) = place.map_err(|(_, cause, cure)| ("read_back", cause, cure))?;
        if table.has_bits() != own.0.has_bits() {
            let cause = format!("a {} cannot be read back from a {table}", own.0);
            return mistake(
                "read_back",
                cause,
                "read a bit from a bit, and a register from a register",
            );
        }
        Ok((table, address, ReadBack::Given))
    }

    pub(super) fn point(
        &self,
        name: &str,
        addressing: Option<Addressing>,
    ) -> Result<Point, Mistake> {
        let place = Place {
            coil: self.coil,
            discrete_input: self.discrete_input,
            holding_register: self.holding_register,
            input_register: self.input_register,
        };
        let (key, table, start) = place.resolve(addressing)?;
        let is_bit = table.has_bits() || self.bit.is_some();
        let ty = self.ty.unwrap_or(if is_bit {
            DataType::Bool
        } else {
            DataType::U16
        });
        self.check_keys(table, ty, is_bit)?;
        self.check_values(ty)?;
        let length = usize::from(self.length.unwrap_or(0));
        let words = ty.words().max(length.div_ceil(2));
        let (read_table, read_start, read_back) = self.read_at((table, start), addressing)?;
        if start.max(read_start) + words > 0x1_0000 {
            return mistake(
                key,
                "the value runs past address 65535",
                "check the address",
            );
        }
        let scaled = self.scale.or(self.offset).is_some();
        let mut point = Point {
            name: name.into(),
            table: read_table,
            span: read_start..read_start + words,
            written_at: (table, start as u16),
            read_back,
            ty,
            order: self.order.unwrap_or_default(),
            bit: self.bit,
            length,
            scaling: scaled.then(|| (self.scale.unwrap_or(1.0), self.offset.unwrap_or(0.0))),
            range: self.range,
            debounce: self.debounce.unwrap_or_default().0,
            output: None,
            heartbeat: self.heartbeat.map(|span| span.0),
            watchdog: self.watchdog.map(|span| span.0),
        };
        point.output = self
            .safe
            .as_ref()
            .map(|safe| output(&point, safe, self))
            .transpose()?;
        Ok(point)
    }

    /// Refuses keys that would do nothing, since whoever wrote them expects something.
    fn check_keys(&self, table: Table, ty: DataType, is_bit: bool) -> Result<(), Mistake> {
        let writable = matches!(table, Table::Coil | Table::HoldingRegister);
        let (is_output, beats) = (self.safe.is_some(), self.heartbeat.is_some());
        let is_input = !is_output && !beats;
        let counts = ty.is_number()
            && !ty.is_float()
            && self
                .scale
                .or(self.offset)
                .or(self.range.map(|r| r[0]))
                .is_none();
        let swaps_words = matches!(self.order, Some(Order::Cdab | Order::Dcba));
        let is_kept = self.safe.as_ref().and_then(Value::as_str) == Some("keep");
        let (numbers, inputs, outputs) = ("numbers", "inputs", "outputs, which have `safe`");
        let rules = [
            (
                "type",
                is_bit && ty != DataType::Bool,
                "whole registers; a bit is true or false",
            ),
            ("bit", self.bit.is_some() && table.has_bits(), "registers"),
            (
                "order",
                self.order.is_some() && table.has_bits(),
                "registers",
            ),
            (
                "order",
                swaps_words && ty == DataType::String,
                "numbers; a string is `abcd` or `badc`",
            ),
            (
                "length",
                self.length.is_some() && ty != DataType::String,
                "`type: string`",
            ),
            ("scale", self.scale.is_some() && !ty.is_number(), numbers),
            ("offset", self.offset.is_some() && !ty.is_number(), numbers),
            ("range", self.range.is_some() && !ty.is_number(), numbers),
            (
                "safe",
                is_output && !writable,
                "coils and holding registers, which can be written",
            ),
            (
                "heartbeat",
                beats && !writable,
                "coils and holding registers, which can be written",
            ),
            (
                "heartbeat",
                beats && !(ty == DataType::Bool || counts),
                "bits and plain whole numbers",
            ),
            (
                "safe",
                is_output && beats,
                "outputs; a heartbeat just stops",
            ),
            (
                "read_back",
                self.read_back.is_some() && is_input,
                "outputs and heartbeats",
            ),
            (
                "read_back",
                matches!(self.read_back, Some(ReadBackKey::There(false)))
                    && self.bit.is_some()
                    && is_kept,
                "a `bit` only if that has a safe value, since writing its neighbours writes it too",
            ),
            ("repeat", self.repeat && !is_output, outputs),
            ("indicator", self.indicator && !is_output, outputs),
            ("self_clearing", self.self_clearing && !is_output, outputs),
            ("on_hold", self.on_hold.is_some() && !is_output, outputs),
            (
                "on_hold",
                self.on_hold.is_some() && self.indicator,
                "actuators; a hold leaves an indicator as it is",
            ),
            (
                "on_hold",
                self.on_hold == Some(HeldOutput::Safe) && (is_kept || self.self_clearing),
                "outputs that have a safe value and can be restored",
            ),
            ("debounce", self.debounce.is_some() && !is_input, inputs),
            (
                "debounce",
                self.debounce.is_some() && ty.is_number() && !counts,
                "bits, text and plain whole numbers; a measurement that drifts would keep its old value",
            ),
            ("watchdog", self.watchdog.is_some() && !is_input, inputs),
        ];
        match rules.into_iter().find(|(_, broken, _)| *broken) {
            Some((key, _, scope)) => mistake(
                key,
                format!("`{key}` is for {scope}"),
                "remove it, or change the signal",
            ),
            None => Ok(()),
        }
    }

    fn check_values(&self, ty: DataType) -> Result<(), Mistake> {
        let is_zero = |span: Option<TimeSpan>| span.is_some_and(|span| span.0.is_zero());
        let longest = 2 * Function::WriteRegisters.limit();
        let bad_length = !(1..=longest).contains(&self.length.unwrap_or(0).into());
        let rules = [
            (
                "bit",
                self.bit.is_some_and(|bit| bit > 15),
                "a number from 0 to 15",
            ),
            (
                "length",
                ty == DataType::String && bad_length,
                "the string's characters, from 1 to 246",
            ),
            (
                "scale",
                self.scale.is_some_and(|scale| !scale.is_normal()),
                "a number other than zero",
            ),
            (
                "offset",
                self.offset.is_some_and(|offset| !offset.is_finite()),
                "a finite number",
            ),
            (
                "range",
                self.range.is_some_and(|range| !range.is_sorted()),
                "the low limit, then the high one",
            ),
            ("heartbeat", is_zero(self.heartbeat), "a time such as 500ms"),
            ("watchdog", is_zero(self.watchdog), "a time such as 2s"),
        ];
        match rules.into_iter().find(|(_, broken, _)| *broken) {
            Some((key, _, wanted)) => mistake(
                key,
                format!("`{key}` is missing or out of range"),
                format!("give {wanted}"),
            ),
            None => Ok(()),
        }
    }
}

fn output(point: &Point, safe: &Value, signal: &Signal) -> Result<Output, Mistake> {
    let [least, most] = point.capacity();
    let [low, high] = point.range.unwrap_or([least, most]);
    let range = point
        .ty
        .is_number()
        .then_some([low.max(least), high.min(most)]);
    let output = |safe| Output {
        safe,
        range,
        resolution: match point.scaling {
            Some((scale, _)) if !point.ty.is_float() => scale.abs(),
            Some((_, offset)) => offset.abs() * f64::from(f32::EPSILON),
            None => 0.0,
        },
        repeats: signal.repeat,
        indicator: signal.indicator,
        on_hold: signal.on_hold.unwrap_or_default(),
        self_clearing: signal.self_clearing,
    };
    if safe.as_str() == Some("keep") {
        return Ok(output(None));
    }
    let cure = "give a value that the output can hold, or `keep`";
    let mut words = vec![0; point.span.len()];
    point
        .encode(safe, &mut words)
        .or_else(|cause| mistake("safe", cause, cure))?;
    if safe
        .as_f64()
        .is_some_and(|safe| !(low..=high).contains(&safe))
    {
        return mistake("safe", format!("{safe} is outside `range`"), cure);
    }
    // As it will read back, so that the signal can be seen to be in its safe state.
    Ok(output(point.decode(&words)))
}
