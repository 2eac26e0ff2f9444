//! Numbers that span several registers.

use schemars::JsonSchema;
use serde::Deserialize;

/// The order of a number's bytes on the wire, `a` being the most significant.
/// The same four names serve 16 and 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// High word first: 0x11223344 is 1122 3344.
    #[default]
    #[serde(alias = "ABCD")]
    Abcd,
    /// Low word first: 3344 1122.
    #[serde(alias = "CDAB")]
    Cdab,
    /// High word first, with the bytes of each word swapped: 2211 4433.
    #[serde(alias = "BADC")]
    Badc,
    /// Low word first, with the bytes of each word swapped: 4433 2211.
    #[serde(alias = "DCBA")]
    Dcba,
}

impl Order {
    /// The bits held by one to four registers.
    pub fn join(self, words: &[u16]) -> u64 {
        let parts = words.iter().enumerate();
        parts.fold(0, |bits, (index, word)| {
            bits | u64::from(self.bytes(*word)) << self.shift(index, words.len())
        })
    }

    /// Fills one to four registers with the low bits of `bits`.
    pub fn split(self, bits: u64, words: &mut [u16]) {
        let count = words.len();
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.bytes((bits >> self.shift(index, count)) as u16);
        }
    }

    pub(crate) fn bytes(self, word: u16) -> u16 {
        match self {
            Order::Abcd | Order::Cdab => word,
            Order::Badc | Order::Dcba => word.swap_bytes(),
        }
    }

    fn shift(self, index: usize, count: usize) -> usize {
        match self {
            Order::Abcd | Order::Badc => 16 * (count - 1 - index),
            Order::Cdab | Order::Dcba => 16 * index,
        }
    }
}
