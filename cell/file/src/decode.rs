//! Fills Rust types from the tree, through serde.
//!
//! Serde stops at the first error. To find the rest, decoding starts again just after the member
//! that failed and throws the result away. Each member is still visited once.

mod error;
mod members;
mod spanned;

use serde::de::{DeserializeOwned, Deserializer, Visitor};
use uniflow_value::Value;

use crate::scalar::{self, Meaning};
use crate::{Node, Problems};
use error::Error;
use members::{Members, Variant};
pub use spanned::Spanned;

impl Node {
    /// The tree as a `T`, or `None` with each problem recorded.
    ///
    /// An unknown key of a struct is a problem too, but still gives a `T`.
    /// Serde buffers what is inside `flatten`, `tag` and `untagged`: there, positions are coarser,
    /// unknown keys pass unless denied, and a [`Node`] cannot be kept.
    pub fn decode<T: DeserializeOwned>(&self, problems: &mut Problems) -> Option<T> {
        let mut resume = Vec::new();
        loop {
            let decoder = Decoder::new(self, &resume, problems);
            let mut error = match T::deserialize(decoder) {
                Ok(value) => return resume.is_empty().then_some(value),
                Err(error) => error.at(self, self.span, &resume),
            };
            resume = std::mem::take(&mut error.path);
            error.record(problems);
            resume.reverse();
            *resume.last_mut()? += 1;
        }
    }
}

struct Decoder<'a> {
    node: &'a Node,
    /// The index of the member to start at, then of that member's, and so on.
    resume: &'a [usize],
    /// A key is text unless a number is asked for.
    is_key: bool,
    problems: &'a mut Problems,
}

impl<'a> Decoder<'a> {
    fn new(node: &'a Node, resume: &'a [usize], problems: &'a mut Problems) -> Self {
        Decoder {
            node,
            resume,
            is_key: false,
            problems,
        }
    }

    fn expected(&self, what: &str, help: impl Into<String>) -> Error {
        let message = format!("expected {what}, found {}", self.node.found());
        Error::new(message, help)
    }

    fn not_a_number(&self, what: &str) -> Error {
        let text = self.node.scalar_text().unwrap_or_default();
        let is_number = |text| matches!(scalar::meaning(text), Meaning::Int(_) | Meaning::Float(_));
        match self.node.meaning() {
            Some(Meaning::Doubtful(doubt)) => doubt.finding(text, self.node.span).into(),
            Some(Meaning::Text) if is_number(text) => self.expected(what, "remove the quotes"),
            Some(Meaning::Text) if is_number(text.trim_end_matches(char::is_alphabetic).trim()) => {
                self.expected(what, "write the number alone, without a unit")
            }
            _ => self.expected(what, ""),
        }
    }

    fn integer<T: TryFrom<i128>>(&self, min: i128, max: i128) -> Result<T, Error> {
        let Some(Meaning::Int(n)) = self.node.meaning() else {
            return Err(self.not_a_number("a whole number"));
        };
        T::try_from(n)
            .map_err(|_| self.expected(&format!("a whole number from {min} to {max}"), ""))
    }

    fn real(&self, max: f64) -> Result<f64, Error> {
        match self.node.meaning() {
            Some(Meaning::Int(n)) => Ok(n as f64),
            Some(Meaning::Float(x)) if x.abs() <= max => Ok(x),
            Some(Meaning::Float(_)) => Err(self.expected("a smaller number", "")),
            _ => Err(self.not_a_number("a number")),
        }
    }

    fn mapping<'de, V: Visitor<'de>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.node.as_map().is_none() && !self.node.is_null() {
            let help = match (self.node.as_str(), fields) {
                (Some(text), _) if text.contains(':') => "put a space after the colon".into(),
                (_, Some(fields @ [_, ..])) => format!("its keys are: {}", fields.join(", ")),
                _ => String::new(),
            };
            return Err(self.expected("a mapping (`key: value`)", help));
        }
        Members::new(self, fields).visit_map(visitor)
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.integer(<$type>::MIN.into(), <$type>::MAX.into())?)
        }
    )*};
}

macro_rules! as_text {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.deserialize_str(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = Error;

    integers!(
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32, deserialize_u64 visit_u64 u64
    );
    as_text!(deserialize_string deserialize_char deserialize_identifier);
    serde::forward_to_deserialize_any!(bytes byte_buf);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.meaning() {
            _ if self.is_key => self.deserialize_str(visitor),
            None if self.node.as_list().is_some() => self.deserialize_seq(visitor),
            None => self.deserialize_map(visitor),
            Some(Meaning::Null) => visitor.visit_unit(),
            Some(_) => match self.node.scalar_value()? {
                Value::Bool(b) => visitor.visit_bool(b),
                Value::Int(n) if n >= 0 => visitor.visit_u64(n.unsigned_abs()),
                Value::Int(n) => visitor.visit_i64(n),
                Value::Float(x) => visitor.visit_f64(x),
                _ => self.deserialize_str(visitor),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Some(Meaning::Bool(b)) = self.node.meaning() {
            return visitor.visit_bool(b);
        }
        let help = self.node.scalar_text().and_then(scalar::boolean_help);
        Err(self.expected("true or false", help.unwrap_or_default()))
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.real(f32::MAX.into())?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.real(f64::MAX)?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.scalar_text() {
            Some(text) => visitor.visit_str(text),
            None => Err(self.expected("text", "")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // A key left blank may be a forgotten value, so only `null` and `~` stand for none.
        if self.node.is_null() && self.node.scalar_text().is_some() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() || self.node.as_map().is_some_and(<[_]>::is_empty) {
            visitor.visit_unit()
        } else {
            Err(self.expected("no value", ""))
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        spanned::offer(name, self.node);
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.as_list().is_none() && !self.node.is_null() {
            let help = "start each item with `- `, or write them like [a, b]";
            return Err(self.expected("a list", help));
        }
        visitor.visit_seq(Members::new(self, None))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        match self.node.as_list().map(<[_]>::len) {
            // Items are known by their place, so none can be skipped to look for more problems.
            Some(found) if found == len => self.deserialize_seq(visitor).map_err(Error::whole),
            Some(found) => {
                let message = format!("expected a list of {len} values, found {found}");
                Err(Error::new(message, ""))
            }
            None => Err(self.expected(&format!("a list of {len} values"), "")),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.mapping(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.mapping(Some(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let choices = || format!("choose from: {}", variants.join(", "));
        let (name, content) = match (self.node.scalar_text(), self.node.as_map()) {
            (Some(_), _) => (self.node.clone(), Node::scalar(self.node.span, "", true)),
            (_, Some([entry])) => (members::key(entry), entry.value.clone()),
            (_, Some(entries)) => {
                let message = format!("expected exactly one key, found {}", entries.len());
                return Err(Error::new(message, choices()));
            }
            _ => return Err(self.expected("one choice", choices())),
        };
        let content = Decoder::new(&content, self.resume, self.problems);
        visitor.visit_enum(Variant { name, content })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }
}
