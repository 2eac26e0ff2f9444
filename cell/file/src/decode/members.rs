//! Hands serde the members of a list or mapping, and the choice of an enum.

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};
use uniflow_value::suggest;

use super::{Decoder, Error};
use crate::report::quoted;
use crate::{Entry, Node, Span};

pub(super) struct Members<'a> {
    parent: Decoder<'a>,
    next: usize,
    /// A struct's keys. Any other is reported and passed over.
    fields: Option<&'static [&'static str]>,
    /// What was suggested for each unknown key.
    suggested: Vec<String>,
}

impl<'a> Members<'a> {
    pub fn new(parent: Decoder<'a>, fields: Option<&'static [&'static str]>) -> Self {
        Members {
            next: parent.resume.first().copied().unwrap_or(0),
            parent,
            fields,
            suggested: Vec::new(),
        }
    }

    pub fn visit_map<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(&mut self).map_err(|error| {
            // A mistyped key is one problem, not an unknown key and a missing one.
            match error.missing_key() {
                Some(key) if self.suggested.contains(&suggest(key, [key])) => error.silenced(),
                _ => error,
            }
        })
    }

    fn entry(&self) -> Option<&'a Entry> {
        self.parent.node.as_map()?.get(self.next)
    }

    /// Decodes the next member, and shows at `place` what is wrong with it as a whole.
    fn take<'de, S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
        node: &Node,
        place: Span,
    ) -> Result<S::Value, Error> {
        let index = self.next;
        self.next += 1;
        let resume = match self.parent.resume {
            [first, rest @ ..] if *first == index => rest,
            _ => &[],
        };
        seed.deserialize(Decoder::new(node, resume, self.parent.problems))
            .map_err(|error| error.at(node, place, resume).in_member(index))
    }
}

impl<'de> SeqAccess<'de> for Members<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let item = self.parent.node.as_list().and_then(|l| l.get(self.next));
        item.map(|item| self.take(seed, item, item.span))
            .transpose()
    }
}

impl<'de> MapAccess<'de> for Members<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        while let Some(entry) = self.entry() {
            if let Some(fields) = self.fields.filter(|fields| !fields.contains(&&*entry.key)) {
                let help = suggest(&entry.key, fields.iter().copied());
                let message = format!("unknown key {}", quoted(&entry.key));
                self.parent.problems.add(entry.key_span, message, &help);
                self.suggested.push(help);
                self.next += 1;
                continue;
            }
            let key = decode_key(seed, &key(entry), &mut self.parent);
            return key.map(Some).map_err(|error| error.in_member(self.next));
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let entry = self.entry().expect("a value is asked for after its key");
        self.take(seed, &entry.value, entry.place())
    }
}

pub(super) fn key(entry: &Entry) -> Node {
    Node::scalar(entry.key_span, entry.key.clone(), !entry.key.is_empty())
}

fn decode_key<'de, S: DeserializeSeed<'de>>(
    seed: S,
    key: &Node,
    parent: &mut Decoder<'_>,
) -> Result<S::Value, Error> {
    let decoder = Decoder {
        is_key: true,
        ..Decoder::new(key, &[], parent.problems)
    };
    seed.deserialize(decoder)
        .map_err(|error| error.at(key, key.span, &[]))
}

/// `name`, or `{name: content}`.
pub(super) struct Variant<'a> {
    pub name: Node,
    pub content: Decoder<'a>,
}

impl Variant<'_> {
    fn decode<T>(self, with: impl FnOnce(Decoder<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let Decoder { node, resume, .. } = self.content;
        let place = node.meaning().map_or(self.name.span, |_| node.span);
        with(self.content).map_err(|error| error.at(node, place, resume))
    }
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((decode_key(seed, &self.name, &mut self.content)?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        self.decode(|content| <()>::deserialize(content))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        self.decode(|content| seed.deserialize(content))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.decode(|content| content.deserialize_tuple(len, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.decode(|content| content.mapping(Some(fields), visitor))
    }
}
