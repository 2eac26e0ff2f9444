use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Serialize, Serializer, ser};
use uniflow_value::Args;

/// The kinds of record that a cell makes.
pub const KINDS: [&str; 7] = [
    "record",
    "answer",
    "correction",
    "override",
    "teach",
    "recipe",
    "replaced",
];

/// Something that happened, kept for good.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Record {
    /// When. Serialized as RFC 3339, in UTC.
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
    /// One of [`KINDS`].
    pub kind: String,
    /// Who made it: a step, or an interface.
    pub source: String,
    /// The recipe in use, or empty.
    pub recipe: String,
    /// The hash of the cell file in use.
    pub cell_hash: String,
    /// What was recorded.
    pub fields: Args,
}

/// Always nine decimals, so that times sort as text.
fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    let time = Timestamp::try_from(*time).map_err(ser::Error::custom)?;
    serializer.collect_str(&format_args!("{time:.9}"))
}
