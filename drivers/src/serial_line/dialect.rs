//! A line device's settings, checked and with their patterns parsed.

use std::time::Duration;

use indexmap::IndexMap;
use uniflow_value::{Args, Fault, Param, Signature, TimeSpan, Type, Value, code};

use super::output::LineOutput;
use super::pattern::{Pattern, is_name};
use super::{SerialLineConfig, TaskLines};
use crate::lines::LONGEST;
use crate::motion::Checks;
use crate::{ConfigError, Description, Effect, Kind, SignalSpec, TaskSpec};

const LONGEST_REQUEST: usize = 1024;
/// Enough for 100,000 numbers of 20 characters.
const LONGEST_LIST: usize = 2 << 20;
const LONGEST_TERMINATOR: usize = 8;
/// Every device has these tasks already.
const RESERVED: [&str; 3] = ["stop", "hold", "resume"];

pub(super) struct Dialect {
    pub(super) terminator: String,
    /// The silence that ends a line, where `terminator` is empty.
    pub(super) end_after: Option<Duration>,
    pub(super) request_terminator: String,
    pub(super) signals: Option<Exchange>,
    pub(super) identify: Option<Exchange>,
    pub(super) outputs: Vec<LineOutput>,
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
    pub(super) stops: bool,
}

/// Parses the patterns under one key of the settings.
pub(super) struct Reader<'a> {
    checks: &'a mut Checks,
    path: Vec<&'a str>,
    terminator: &'a str,
    request_terminator: &'a str,
}

impl Reader<'_> {
    pub(super) fn under<'a>(&'a mut self, key: &'a str) -> Reader<'a> {
        Reader {
            checks: self.checks,
            path: [&self.path[..], &[key]].concat(),
            terminator: self.terminator,
            request_terminator: self.request_terminator,
        }
    }

    /// A mistake at `key`, or at the reader's own place if that is empty.
    pub(super) fn fail(&mut self, key: &str, message: impl Into<String>, help: &str) {
        let mut path = self.path.clone();
        path.extend(Some(key).filter(|key| !key.is_empty()));
        self.checks.fail(&path, message, help);
    }

    fn pattern(&mut self, key: &str, text: &str, terminator: &str) -> Option<Pattern> {
        if text.contains(['\r', '\n']) || !terminator.is_empty() && text.contains(terminator) {
            let help = "write one line, and leave its end to `terminator`";
            self.fail(key, "it holds the end of a line", help);
        }
        let help = "write a field as {weight:float}, {count:int} or {code}, and a brace twice";
        Pattern::parse(text)
            .map_err(|cause| self.fail(key, cause, help))
            .ok()
    }

    pub(super) fn reply(&mut self, key: &str, text: &str) -> Option<Pattern> {
        self.pattern(key, text, self.terminator)
    }

    pub(super) fn request(&mut self, key: &str, text: &str) -> Option<Pattern> {
        let pattern = self.pattern(key, text, self.request_terminator)?;
        if pattern.has_wildcard() {
            self.fail(key, "`{_}` cannot be sent", "give the field a name");
        }
        if pattern.has_list() {
            self.fail(key, "a list cannot be sent", "give each number a field");
        }
        if let Some(name) = pattern
            .open_end()
            .filter(|_| self.request_terminator.is_empty())
        {
            let message = format!("nothing ends `{name}`, so its text could hold another command");
            self.fail(key, message, "end the request as the device's manual says");
        }
        Some(pattern)
    }

    /// A `request` that a scan sends.
    fn poll(&mut self, text: &str) -> Option<Pattern> {
        let pattern = self.request("request", text)?;
        if pattern.fields().next().is_some() {
            self.fail("request", "a scan has no arguments", "make it a task");
        }
        Some(pattern)
    }

    /// The same, as its line.
    pub(super) fn query(&mut self, text: &str) -> Option<String> {
        Some(self.poll(text)?.write(&Args::new()))
    }

    /// An exchange with these answers, and no request.
    pub(super) fn answers(
        &mut self,
        reply: &Option<String>,
        errors: &[String],
        timeout: Option<TimeSpan>,
    ) -> Exchange {
        if reply.is_none() && !errors.is_empty() {
            self.fail(
                "",
                "it has no `reply`",
                "give the answer that is not one of `errors`",
            );
        }
        Exchange {
            reply: reply.as_ref().and_then(|text| self.reply("reply", text)),
            errors: errors
                .iter()
                .filter_map(|text| self.reply("errors", text))
                .collect(),
            timeout: timeout.map(|time| time.0),
            ..Exchange::default()
        }
    }

    fn polled(&mut self, request: Option<&String>, reply: &str) -> Exchange {
        let reply = self.reply("reply", reply);
        if reply.as_ref().is_some_and(Pattern::has_list) {
            self.fail("reply", "a signal cannot be a list", "make it a task");
        }
        Exchange {
            request: request.and_then(|text| self.poll(text)),
            reply,
            ..Exchange::default()
        }
    }

    fn task(&mut self, lines: &TaskLines) -> Exchange {
        if lines.request.is_none() && lines.reply.is_none() && lines.errors.is_empty() {
            let help = "a task needs a `reply`, unless it only sends a `request`";
            self.fail("", "it has no `reply`", help);
        }
        if lines.request.is_none() && lines.stops {
            self.fail(
                "stops",
                "a task that sends nothing stops nothing",
                "give it a `request`",
            );
        }
        Exchange {
            description: lines.description.clone(),
            request: lines
                .request
                .as_ref()
                .and_then(|text| self.request("request", text)),
            stops: lines.stops,
            ..self.answers(&lines.reply, &lines.errors, lines.timeout)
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
        let usual = given.map_or("\r\n", String::as_str);
        let request_terminator = given_request.map_or(usual, String::as_str);
        let end_after = config.end_after.map(|time| time.0);
        let terminator = if end_after.is_some() { "" } else { usual };
        if end_after.is_some_and(|time| time.is_zero() || given.is_some()) {
            let message = "a line ends by a `terminator` or by a silence of some length";
            checks.fail(
                &["end_after"],
                message,
                "give only a time such as 50ms, and `request_terminator`",
            );
        }
        if (config.allow).contains(|c: char| c.is_control() || request_terminator.contains(c)) {
            let message = "an argument could end its request and start another";
            checks.fail(
                &["allow"],
                message,
                "leave out control characters and the terminator",
            );
        }
        if config.signals.is_none() && config.tasks.is_empty() && config.outputs.is_empty() {
            checks.fail(
                &[],
                "the device offers nothing",
                "add `signals`, `outputs` or `tasks`",
            );
        }
        let mut reader = Reader {
            checks: &mut checks,
            path: Vec::new(),
            terminator,
            request_terminator,
        };
        let mut dialect = Dialect {
            terminator: terminator.into(),
            end_after,
            request_terminator: request_terminator.into(),
            signals: (config.signals.as_ref()).map(|line| {
                reader
                    .under("signals")
                    .polled(line.request.as_ref(), &line.reply)
            }),
            identify: (config.identify.as_ref()).map(|line| {
                reader
                    .under("identify")
                    .polled(Some(&line.request), &line.reply)
            }),
            outputs: Vec::new(),
            tasks: IndexMap::new(),
            allow: config.allow.clone(),
        };
        dialect.read_outputs(config, &mut reader.under("outputs"));
        dialect.read_tasks(config, &mut reader.under("tasks"));
        checks.finish()?;
        Ok(dialect)
    }

    fn read_outputs(&mut self, config: &SerialLineConfig, reader: &mut Reader) {
        for (name, lines) in &config.outputs {
            let reader = &mut reader.under(name);
            if !is_name(name) || self.inputs().any(|(input, _)| input == name) {
                let help = "use letters, digits and `_`, and no name of a field in `signals`";
                reader.fail("", format!("{name:?} cannot name an output"), help);
            }
            let Some(output) = lines.check(name, reader) else {
                continue;
            };
            if let Some(Err(fault)) = output
                .spec
                .safe
                .as_ref()
                .map(|safe| self.setting(&output, safe))
            {
                reader.fail("safe", fault.message, "give a value that can be sent");
            }
            self.outputs.push(output);
        }
    }

    fn read_tasks(&mut self, config: &SerialLineConfig, reader: &mut Reader) {
        for (name, lines) in &config.tasks {
            let reader = &mut reader.under(name);
            let sets_outputs = name == "set" && !config.outputs.is_empty();
            if !is_name(name) || RESERVED.contains(&name.as_str()) || sets_outputs {
                let help = "use letters, digits and `_`; stop, hold and resume are taken, and with `outputs` so is set";
                reader.fail("", format!("{name:?} cannot name a task"), help);
            }
            let task = reader.task(lines);
            // The simulator knows fields and outputs alike by their names.
            let mut fields = task
                .request
                .iter()
                .chain(&task.reply)
                .flat_map(Pattern::fields);
            let clashes = |(field, ty): &(&str, Type)| {
                self.outputs
                    .iter()
                    .any(|output| output.name == *field && output.request.ty() != *ty)
            };
            if let Some((field, _)) = fields.find(clashes) {
                reader.fail(
                    "",
                    format!("`{field}` is an output of another type"),
                    "rename the field",
                );
            }
            drop(fields);
            self.tasks.insert(name.clone(), task);
        }
    }

    /// The most bytes that a line of the device may have.
    pub(super) fn longest_line(&self) -> usize {
        let mut replies = self.tasks.values().flat_map(|task| &task.reply);
        match replies.any(Pattern::has_list) {
            true => LONGEST_LIST,
            false => LONGEST,
        }
    }

    /// The signals that are no outputs. They come first in the description.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (&str, Type)> {
        let replies = self.signals.iter().flat_map(|signals| &signals.reply);
        replies.flat_map(Pattern::fields)
    }

    /// The request that gives `output` this value.
    pub(super) fn setting(&self, output: &LineOutput, value: &Value) -> Result<String, Fault> {
        let (pattern, args) = output.request.of(value);
        self.request(pattern, &args)
    }

    /// The output that `request` sets, and to what.
    pub(super) fn set_by(&self, request: &str) -> Option<(usize, Value)> {
        let mut outputs = self.outputs.iter().enumerate();
        outputs.find_map(|(index, output)| Some((index, output.request.read(request)?)))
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
        if let Some(name) = pattern.too_wide(args) {
            return bad(format!("`{name}` is too long for its field"));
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
        let outputs = self.outputs.iter().map(LineOutput::signal);
        let signal = |(name, ty)| SignalSpec::input(name, ty, "A field of the device's line");
        Description {
            kind: Kind::Other,
            signals: self.inputs().map(signal).chain(outputs).collect(),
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
        effect: if exchange.stops {
            Effect::Stops
        } else {
            Effect::Still
        },
        needs: Vec::new(),
    }
}
