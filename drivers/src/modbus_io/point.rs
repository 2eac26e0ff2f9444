//! One signal's place in the device's tables, and how its words become a value and back.

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use uniflow_value::{Type, Value};

use crate::{Order, Output, Table};

/// How registers are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum DataType {
    Bool,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    String,
}

impl DataType {
    pub(super) fn is_number(self) -> bool {
        !matches!(self, DataType::Bool | DataType::String)
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, DataType::F32 | DataType::F64)
    }

    pub(super) fn words(self) -> usize {
        match self {
            DataType::U32 | DataType::I32 | DataType::F32 => 2,
            DataType::U64 | DataType::I64 | DataType::F64 => 4,
            _ => 1,
        }
    }

    /// The least and greatest whole numbers that fit both it and a [`Value`].
    pub(super) fn limits(self) -> [i64; 2] {
        match self {
            DataType::U16 => [0, u16::MAX.into()],
            DataType::I16 => [i16::MIN.into(), i16::MAX.into()],
            DataType::U32 => [0, u32::MAX.into()],
            DataType::I32 => [i32::MIN.into(), i32::MAX.into()],
            DataType::U64 => [0, i64::MAX],
            _ => [i64::MIN, i64::MAX],
        }
    }
}

/// What the file says of reading an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReadBack {
    /// Nothing, so it is read where it is written.
    Assumed,
    Given,
    Never,
}

/// A checked signal.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub(super) name: String,
    pub(super) table: Table,
    /// Wire addresses.
    pub(super) span: Range<usize>,
    /// Where it is written. `table` and `span` are where it is read, which is mostly the same.
    pub(super) written_at: (Table, u16),
    pub(super) read_back: ReadBack,
    pub(super) ty: DataType,
    pub(super) order: Order,
    pub(super) bit: Option<u8>,
    /// A string's most characters.
    pub(super) length: usize,
    /// Scale and offset.
    pub(super) scaling: Option<(f64, f64)>,
    pub(super) range: Option<[f64; 2]>,
    pub(super) debounce: Duration,
    pub(super) output: Option<Output>,
    pub(super) heartbeat: Option<Duration>,
    pub(super) watchdog: Option<Duration>,
}

impl Point {
    pub(super) fn address(&self) -> u16 {
        self.span.start as u16
    }

    /// Its bits of a register.
    pub(super) fn mask(&self) -> u16 {
        self.bit.map_or(0xFFFF, |bit| self.order.bytes(1 << bit))
    }

    pub(super) fn is_written(&self) -> bool {
        self.output.is_some() || self.heartbeat.is_some()
    }

    pub(super) fn safe_value(&self) -> Option<&Value> {
        self.output.as_ref()?.safe.as_ref()
    }

    pub(super) fn value_type(&self) -> Type {
        match self.ty {
            DataType::Bool => Type::Bool,
            DataType::String => Type::Text,
            ty if ty.is_float() || self.scaling.is_some() => Type::Float,
            _ => Type::Int,
        }
    }

    /// The numbers that its registers can hold.
    pub(super) fn capacity(&self) -> [f64; 2] {
        let raw = match self.ty {
            // The greatest f32 as `decode` gives it.
            DataType::F32 => [-3.4028235e38, 3.4028235e38],
            DataType::F64 => [f64::MIN, f64::MAX],
            ty => ty.limits().map(|limit| limit as f64),
        };
        let [a, b] = raw.map(|raw| self.scaled(raw).clamp(f64::MIN, f64::MAX));
        [a.min(b), a.max(b)]
    }

    fn scaled(&self, raw: f64) -> f64 {
        match self.scaling {
            None => raw,
            // 3 / 10 is the 0.3 that a condition would say, and 3 × 0.1 is not.
            Some((scale, offset)) if scale.recip().fract() == 0.0 => raw / scale.recip() + offset,
            Some((scale, offset)) => raw * scale + offset,
        }
    }

    /// `None` if the words hold no value, as with NaN.
    pub(super) fn decode(&self, words: &[u16]) -> Option<Value> {
        match self.ty {
            DataType::Bool => Some((words[0] & self.mask() != 0).into()),
            DataType::String => Some(self.decode_text(words)),
            _ => self.decode_number(self.order.join(words)),
        }
    }

    fn decode_text(&self, words: &[u16]) -> Value {
        let bytes = words
            .iter()
            .flat_map(|word| self.order.bytes(*word).to_be_bytes());
        let bytes: Vec<u8> = bytes
            .take(self.length)
            .take_while(|byte| *byte != 0)
            .collect();
        String::from_utf8_lossy(&bytes).trim_end_matches(' ').into()
    }

    fn decode_number(&self, bits: u64) -> Option<Value> {
        let number = match self.ty {
            // By way of its shortest decimal, so that 4.2 reads as 4.2 and not as 4.19999980926.
            DataType::F32 => Value::Float(f32::from_bits(bits as u32).to_string().parse().ok()?),
            DataType::F64 => Value::Float(f64::from_bits(bits)),
            DataType::I16 => Value::Int((bits as i16).into()),
            DataType::I32 => Value::Int((bits as i32).into()),
            DataType::I64 => Value::Int(bits as i64),
            _ if self.scaling.is_some() => Value::Float(bits as f64),
            _ => Value::Int(bits.try_into().ok()?),
        };
        let value = match self.scaling {
            Some(_) => Value::Float(self.scaled(number.as_f64()?)),
            None => number,
        };
        value.is_finite().then_some(value)
    }

    /// Puts `value` in `words`, leaving the other bits of a shared register as they are.
    pub(super) fn encode(&self, value: &Value, words: &mut [u16]) -> Result<(), String> {
        let misfit = |why: &str| format!("`{}` cannot be {value}: {why}", self.name);
        let ty = self.value_type();
        let bits = match value
            .to(ty)
            .ok_or_else(|| misfit(&format!("it must be {ty}")))?
        {
            Value::Bool(on) => match self.bit {
                Some(n) => self.order.join(words) & !(1 << n) | u64::from(on) << n,
                None => on.into(),
            },
            Value::Text(text) => {
                if text.len() > self.length
                    || !text.bytes().all(|byte| (0x20..0x7F).contains(&byte))
                {
                    return Err(misfit(&format!(
                        "it holds {} printable ASCII characters",
                        self.length
                    )));
                }
                let byte = |n: usize| text.as_bytes().get(n).copied().unwrap_or(0);
                for (n, word) in words.iter_mut().enumerate() {
                    *word = self
                        .order
                        .bytes(u16::from_be_bytes([byte(2 * n), byte(2 * n + 1)]));
                }
                return Ok(());
            }
            number => self.number_bits(&number).ok_or_else(|| {
                let [low, high] = self.capacity().map(Value::Float);
                misfit(&format!("it holds {low} to {high}"))
            })?,
        };
        self.order.split(bits, words);
        Ok(())
    }

    fn number_bits(&self, number: &Value) -> Option<u64> {
        let (scale, offset) = self.scaling.unwrap_or((1.0, 0.0));
        let raw = Some((number.as_f64()? - offset) / scale).filter(|raw| raw.is_finite())?;
        match self.ty {
            DataType::F32 => (raw as f32)
                .is_finite()
                .then(|| (raw as f32).to_bits().into()),
            DataType::F64 => Some(raw.to_bits()),
            ty => {
                let whole = number.as_i64().map_or(raw.round() as i128, i128::from);
                let [low, high] = ty.limits().map(i128::from);
                (low..=high).contains(&whole).then_some(whole as u64)
            }
        }
    }
}
