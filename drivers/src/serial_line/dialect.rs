//! A line device's settings, checked and with their patterns parsed.

use std::time::Duration;

use indexmap::IndexMap;
use uniflow_value::{Args, Fault, Param, Signature, code};

use super::pattern::{Pattern, is_name};
use super::{SerialLineConfig, TaskLines};
use crate::motion::Checks;
use crate::{ConfigError, Description, Effect, Kind, SignalSpec, TaskSpec};

const LONGEST_REQUEST: usize = 1024;
const LONGEST_TERMINATOR: usize = 8;
/// Every device has these tasks already.
const RESERVED: [&str; 3] = ["stop", "hold", "resume"];

pub(super) struct Dialect {
    pub(super) terminator: String,
    pub(super) request_terminator: String,
    pub(super) signals: Option<Exchange>,
    pub(super) tasks: IndexMap<String, Exchange>,
    allow: String,
}

/// A request, a reply, or both.
#[derive(Default)]
pub(super) struct Exchange {
    description: String,
    pub(super) request: Option<Pattern>,
    pub(super) reply: Option<Pattern>,
    pub(super) errors: Vec<Pattern>,
    pub(super) timeout: Option<Duration>,
}

/// Parses the patterns under one key of the settings.
struct Reader<'a> {
    checks: &'a mut Checks,
    path: &'a [&'a str],
    terminators: [&'a str; 2],
}

impl Reader<'_> {
    fn fail(&mut self, key: &str, message: impl Into<String>, help: &str) {
        (self.checks).fail(&[self.path, &[key]].concat(), message, help);
    }

    fn pattern(&mut self, key: &str, text: &str) -> Option<Pattern> {
        let terminator = self.terminators[usize::from(key == "request")];
        if text.contains(['\r', '\n']) || !terminator.is_empty() && text.contains(terminator) {
            let help = "write one line, and leave its end to `terminator`";
            self.fail(key, "it holds the end of a line", help);
        }
        let help = "write a field as {weight:float}, {count:int} or {code}, and a brace twice";
        let pattern = Pattern::parse(text).map_err(|cause| self.fail(key, cause, help));
        if key == "request" && pattern.as_ref().is_ok_and(Pattern::has_wildcard) {
            self.fail(key, "`{_}` cannot be sent", "give the field a name");
        }
        if key == "request"
            && terminator.is_empty()
            && let Some(name) = pattern.as_ref().ok().and_then(Pattern::open_end)
        {
            let message = format!("nothing ends `{name}`, so its text could hold another command");
            self.fail(key, message, "end the request as the device's manual says");
        }
        pattern.ok()
    }

    fn task(&mut self, lines: &TaskLines) -> Exchange {
        let mut pattern = |key, text: &Option<String>| self.pattern(key, text.as_deref()?);
        let (request, reply) = (
            pattern("request", &lines.request),
            pattern("reply", &lines.reply),
        );
        let errors = lines.errors.iter();
        let errors = errors
            .filter_map(|text| self.pattern("errors", text))
            .collect();
        if lines.reply.is_none() && (lines.request.is_none() || !lines.errors.is_empty()) {
            let help = "a task needs a `reply`, unless it only sends a `request`";
            self.checks.fail(self.path, "it has no `reply`", help);
        }
        Exchange {
            description: lines.description.clone(),
            request,
            reply,
            errors,
            timeout: lines.timeout.map(|time| time.0),
        }
    }
}

fn check_terminator(checks: &mut Checks, key: &str, terminator: Option<&String>, least: usize) {
    let Some(terminator) = terminator else { return };
    if terminator.contains('\\') || terminator.chars().any(char::is_alphanumeric) {
        let help = r#"write control characters in double quotes, as in "\r\n""#;
        checks.fail(
            &[key],
            format!("`{terminator}` is taken letter by letter"),
            help,
        );
    } else if !(least..=LONGEST_TERMINATOR).contains(&terminator.len()) {
        let message = format!("it must have {least} to {LONGEST_TERMINATOR} characters");
        checks.fail(&[key], message, r#"write one like "\r\n""#);
    }
}

impl Dialect {
    pub(super) fn new(config: &SerialLineConfig) -> Result<Dialect, Vec<ConfigError>> {
        let mut checks = Checks::default();
        let (given, given_request) = (
            config.terminator.as_ref(),
            config.request_terminator.as_ref(),
        );
        check_terminator(&mut checks, "terminator", given, 1);
        check_terminator(&mut checks, "request_terminator", given_request, 0);
        let terminator = given.map_or("\r\n", String::as_str);
        let request_terminator = given_request.map_or(terminator, String::as_str);
        let terminators = [terminator, request_terminator];
        if (config.allow).contains(|c: char| c.is_control() || request_terminator.contains(c)) {
            let message = "an argument could end its request and start another";
            checks.fail(
                &["allow"],
                message,
                "leave out control characters and the terminator",
            );
        }
        if config.signals.is_none() && config.tasks.is_empty() {
            checks.fail(&[], "the device offers nothing", "add `signals` or `tasks`");
        }
        let signals = config.signals.as_ref().map(|line| {
            let mut reader = Reader {
                checks: &mut checks,
                path: &["signals"],
                terminators,
            };
            let request = (line.request.as_ref()).and_then(|text| reader.pattern("request", text));
            if request.iter().flat_map(Pattern::fields).next().is_some() {
                reader.fail("request", "a scan has no arguments", "make it a task");
            }
            Exchange {
                request,
                reply: reader.pattern("reply", &line.reply),
                ..Exchange::default()
            }
        });
        let mut tasks = IndexMap::new();
        for (name, lines) in &config.tasks {
            let path = &["tasks", name];
            if !is_name(name) || RESERVED.contains(&name.as_str()) {
                let help = "use letters, digits and `_`; stop, hold and resume are taken";
                checks.fail(path, format!("{name:?} cannot name a task"), help);
            }
            let mut reader = Reader {
                checks: &mut checks,
                path,
                terminators,
            };
            tasks.insert(name.clone(), reader.task(lines));
        }
        checks.finish()?;
        Ok(Dialect {
            terminator: terminator.into(),
            request_terminator: request_terminator.into(),
            signals,
            tasks,
            allow: config.allow.clone(),
        })
    }

    /// The request with these arguments, none of which can add a command to it. Devices differ
    /// in what separates commands (`;` is common), so only what is known to be harmless passes.
    pub(super) fn request(&self, pattern: &Pattern, args: &Args) -> Result<String, Fault> {
        let bad = |message| Err(Fault::new(code::BAD_ARGUMENT, message));
        let harmless =
            |c: char| c.is_ascii_alphanumeric() || " ._-".contains(c) || self.allow.contains(c);
        for (name, value) in args {
            if let Some(c) = value
                .as_str()
                .and_then(|text| text.chars().find(|c| !harmless(*c)))
            {
                return bad(format!(
                    "`{name}` holds {c:?}, which the device might take as a command; \
                     if it would not, list it in the device's `allow`"
                ));
            }
        }
        let (request, end) = (pattern.write(args), &self.request_terminator);
        if request.len() > LONGEST_REQUEST {
            return bad(format!("the request would exceed {LONGEST_REQUEST} bytes"));
        }
        if !end.is_empty() && request.contains(end) {
            return bad(format!("an argument holds the terminator {end:?}"));
        }
        Ok(request)
    }

    pub(super) fn description(&self) -> Description {
        let replies = self.signals.iter().flat_map(|signals| &signals.reply);
        let signal = |(name, ty)| SignalSpec::input(name, ty, "A field of the device's line");
        Description {
            kind: Kind::Other,
            signals: replies.flat_map(Pattern::fields).map(signal).collect(),
            tasks: self.tasks.iter().map(task_spec).collect(),
        }
    }
}

fn task_spec((name, exchange): (&String, &Exchange)) -> TaskSpec {
    let params = |pattern: &Option<Pattern>, what: &str| {
        let fields = pattern.iter().flat_map(Pattern::fields);
        fields
            .map(|(name, ty)| Param::new(name, ty, what))
            .collect()
    };
    TaskSpec {
        signature: Signature {
            args: params(&exchange.request, "A field of the request"),
            results: params(&exchange.reply, "A field of the reply"),
            ..Signature::new(name, &exchange.description)
        },
        step: "await_reply",
        effect: Effect::Still,
        needs: Vec::new(),
    }
}
