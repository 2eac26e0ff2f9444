//! A scenario as written.

use indexmap::IndexMap;
use serde::Deserialize;
use uniflow_control::Outcome;
use uniflow_file::{Node, Spanned};
use uniflow_value::{Args, TimeSpan, Value};

use crate::fault::Kind;

pub(super) type Name = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub name: Option<String>,
    #[serde(default, rename = "description")]
    pub _description: String,
    pub cell: Name,
    pub steps: Vec<Node>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Done,
    Failed,
    Cancelled,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Outcome {
        Outcome::ALL[ending as usize]
    }
}

/// One of [`VERBS`], and the keys that go with it.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Step {
    pub run: Option<Name>,
    pub start: Option<Name>,
    #[serde(rename = "await")]
    pub awaited: Option<Name>,
    pub cancel: Option<Name>,
    pub command: Option<Name>,
    #[serde(rename = "try")]
    pub tried: Option<Name>,
    pub post: Option<Name>,
    pub cycles: Option<Spanned<u64>>,
    pub complete_after: Option<Spanned<u64>>,
    pub settle: Option<TimeSpan>,
    pub recover: Option<TimeSpan>,
    pub ready: Option<TimeSpan>,
    pub follow: Option<TimeSpan>,
    pub set: IndexMap<Name, Node>,
    pub answer: Option<Name>,
    pub fill: Option<Name>,
    pub empty: Option<Name>,
    pub fault: Option<Spanned<Kind>>,
    pub repair: Option<Name>,
    pub restart: Option<TimeSpan>,
    pub freeze: Option<TimeSpan>,
    pub delay: Option<TimeSpan>,
    pub expect: Option<Node>,
    pub always: Option<Node>,
    pub never: Option<Node>,
    pub reach: Option<Name>,
    pub order: Vec<Name>,
    pub alarm: Option<Name>,
    pub violation: Option<Name>,

    pub args: Args,
    pub refused: Option<String>,
    pub outcome: Option<Ending>,
    pub code: Option<String>,
    pub results: Args,
    pub reply: Option<Value>,
    pub fail: Option<String>,
    pub after: Option<TimeSpan>,
    pub on: Option<Name>,
    pub times: Option<u32>,
    pub by: Option<TimeSpan>,
    pub value: Option<Value>,
    #[serde(rename = "for")]
    pub lasting: Option<TimeSpan>,
    pub power_cut: bool,
    pub more: u32,
    pub nth: Option<std::num::NonZeroU32>,
    pub source: Option<String>,
    pub within: Option<TimeSpan>,
    pub not_before: Option<TimeSpan>,
    pub interrupt_after: Option<TimeSpan>,
}

/// The key that goes with nearly every verb.
pub(super) const INTERRUPT: &str = "interrupt_after";

pub(super) const VERBS: &[(&str, &[&str])] = &[
    (
        "run",
        &["args", "outcome", "code", "results", "within", "not_before"],
    ),
    ("start", &["args", "refused"]),
    (
        "await",
        &["outcome", "code", "results", "within", "not_before"],
    ),
    ("cancel", &[]),
    ("command", &["args", "refused"]),
    ("try", &["args"]),
    ("post", &["args"]),
    ("cycles", &["within", "not_before"]),
    ("complete_after", &[]),
    ("settle", &["more"]),
    ("recover", &[]),
    ("ready", &[]),
    ("follow", &[]),
    ("set", &[]),
    ("answer", &["reply", "fail", "after"]),
    ("fill", &[]),
    ("empty", &[]),
    ("fault", &["on", "times", "by", "value"]),
    ("repair", &[]),
    ("restart", &["power_cut"]),
    ("freeze", &[]),
    ("delay", &[]),
    ("expect", &["within", "not_before"]),
    ("always", &["for"]),
    ("never", &["for"]),
    ("reach", &["nth", "within", "not_before"]),
    ("order", &[]),
    ("alarm", &["source", "within", "not_before"]),
    ("violation", &["within", "not_before"]),
];
