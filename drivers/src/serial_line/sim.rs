//! A simulated line device: it fills the cell file's reply patterns with values from the world.

use std::collections::VecDeque;
use std::time::Duration;

use uniflow_value::{Args, Type, Value};

use super::dialect::{Dialect, Exchange};
use super::output::LineOutput;
use super::pattern::Pattern;
use crate::lines::Lines;
use crate::motion::{Switches, flag, number, unknown};
use crate::{SerialSimulator, Simulator};

const BOOT: Duration = Duration::from_secs(1);
/// How often it sends its signals, if they are not asked for.
const STREAM: Duration = Duration::from_millis(100);
const BACKLOG: usize = 16;

const SWITCHES: [&str; 2] = ["stall", "alarm"];
/// It says nothing.
const STALL: usize = 0;
/// It answers with an error, where the cell file knows one.
const ALARM: usize = 1;

pub(super) struct SimulatedLine {
    dialect: Dialect,
    requests: Lines,
    /// Every field of every pattern, and every output.
    values: Args,
    switches: Switches<2>,
    delay: Duration,
    now: Duration,
    boots_until: Duration,
    next_line: Duration,
    output: VecDeque<(Duration, String)>,
}

fn exchanges(dialect: &Dialect) -> impl Iterator<Item = &Exchange> {
    let polls = dialect.signals.iter().chain(&dialect.identify);
    polls.chain(dialect.tasks.values())
}

fn zero(ty: Type) -> Value {
    match ty {
        Type::Bool => false.into(),
        Type::Any => Value::List([Value::Float(0.0)].into()),
        _ => Value::Int(0).to(ty).unwrap_or_else(|| "0".into()),
    }
}

impl SimulatedLine {
    pub(super) fn new(dialect: Dialect) -> Self {
        let acknowledgements = dialect.outputs.iter().map(|output| &output.acknowledgement);
        let all = exchanges(&dialect).chain(acknowledgements);
        let patterns = all.flat_map(|e| e.request.iter().chain(&e.reply));
        let initial = |(name, ty): (&str, Type)| (name.to_string(), zero(ty));
        let mut line = SimulatedLine {
            values: patterns.flat_map(Pattern::fields).map(initial).collect(),
            requests: Lines::new(dialect.request_terminator.as_bytes()),
            dialect,
            switches: Switches::new(SWITCHES),
            delay: Duration::from_millis(20),
            now: Duration::ZERO,
            boots_until: Duration::ZERO,
            next_line: Duration::ZERO,
            output: VecDeque::new(),
        };
        line.reset_outputs();
        line
    }

    /// Outputs power up in their safe state, as on an instrument that has been set up for the cell.
    fn reset_outputs(&mut self) {
        for output in &self.dialect.outputs {
            let value = output
                .spec
                .safe
                .clone()
                .unwrap_or(zero(output.request.ty()));
            self.values.insert(output.name.clone(), value);
        }
    }

    /// An empty text is nothing to read, as when there is no barcode.
    fn reply(&self, exchange: &Exchange) -> Option<String> {
        let reply = exchange.reply.as_ref()?;
        let empty = |(name, _): (&str, Type)| self.values[name].as_str() == Some("");
        let pattern = match self.switches[ALARM] || reply.fields().any(empty) {
            true => exchange.errors.first()?,
            false => reply,
        };
        Some(pattern.write(&self.values))
    }

    fn say(&mut self, line: Option<String>) {
        let speaks = !self.switches[STALL] && self.now >= self.boots_until;
        if let Some(line) = line.filter(|_| speaks && self.output.len() < BACKLOG) {
            let line = line + &self.dialect.terminator;
            // Lines that end by silence must have one between them.
            let after = self.output.back().zip(self.dialect.end_after);
            let free_at = after.map_or(Duration::ZERO, |((due, _), silence)| *due + 2 * silence);
            self.output
                .push_back((free_at.max(self.now + self.delay), line));
        }
    }

    fn answer(&mut self, request: &str) {
        let set = self.dialect.set_by(request);
        let reads = |output: &&LineOutput| {
            output
                .read_back
                .as_ref()
                .is_some_and(|(query, _)| query == request)
        };
        let asks = |exchange: &Exchange| exchange.request.as_ref()?.read(request);
        let mut line = None;
        if let Some((index, value)) = set {
            let output = &self.dialect.outputs[index];
            let refuses = self.switches[ALARM] && !output.acknowledgement.errors.is_empty();
            if !refuses && self.now >= self.boots_until {
                self.values.insert(output.name.clone(), value);
            }
            line = self.reply(&output.acknowledgement);
        } else if let Some(output) = self.dialect.outputs.iter().find(reads) {
            let answer = output
                .read_back
                .as_ref()
                .map(|(_, answer)| answer.of(&self.values[&output.name]));
            line = answer.map(|(pattern, values)| pattern.write(&values));
        }
        if line.is_none()
            && let Some((exchange, args)) =
                exchanges(&self.dialect).find_map(|e| Some((e, asks(e)?)))
        {
            self.values.extend(args);
            line = self.reply(exchange);
        }
        self.say(line);
    }

    fn set_field(&mut self, name: &str, value: Value) -> Result<(), String> {
        let ty = self.values[name].ty();
        let wrong = || format!("`{name}` must be {ty}, not {value}");
        let value = value.to(ty).filter(Value::is_finite).ok_or_else(wrong)?;
        if self.values.insert(name.into(), value.clone()) != Some(value) {
            // A reader that needs no trigger speaks once for each new code.
            let speaks = |task: &&Exchange| {
                let mut fields = task.reply.iter().flat_map(Pattern::fields);
                task.request.is_none() && fields.any(|(field, _)| field == name)
            };
            let task = self.dialect.tasks.values().find(speaks);
            let line = task.and_then(|task| self.reply(task));
            self.say(line.filter(|_| self.values[name].as_str() != Some("")));
        }
        Ok(())
    }
}

impl Simulator for SimulatedLine {
    fn advance(&mut self, now: Duration) {
        self.now = now;
        let streamed = self.dialect.signals.as_ref();
        if let Some(signals) = streamed.filter(|s| s.request.is_none() && now >= self.next_line) {
            self.next_line = now + STREAM;
            self.say(self.reply(signals));
        }
    }

    fn names(&self) -> Vec<String> {
        let own = self.switches.names_after(&["delay", "power_cycle"]);
        self.values.keys().cloned().chain(own).collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        match (self.values.get(name), name) {
            (Some(value), _) => Some(value.clone()),
            (_, "delay") => Some(self.delay.as_secs_f64().into()),
            (_, "power_cycle") => Some((self.now < self.boots_until).into()),
            _ => self.switches.get(name),
        }
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        if self.values.contains_key(name) {
            self.set_field(name, value)?;
        } else if name == "delay" {
            self.delay = Duration::from_secs_f64(number(name, &value)?.max(0.0).abs());
        } else if name == "power_cycle" {
            if flag(name, &value)? {
                self.boots_until = self.now + BOOT;
                self.output.clear();
                self.reset_outputs();
            }
        } else {
            let result = self.switches.set(name, &value);
            return result.unwrap_or_else(|| Err(unknown(name, &self.names())));
        }
        Ok(())
    }
}

impl SerialSimulator for SimulatedLine {
    fn opened(&mut self) {
        self.output.clear();
    }

    fn receive(&mut self, bytes: &[u8]) {
        let mut requests = Vec::new();
        let mut take = |line: &[u8]| requests.push(String::from_utf8_lossy(line).into_owned());
        match self.dialect.request_terminator.is_empty() {
            true => take(bytes),
            false => self.requests.feed(bytes, take),
        }
        requests.iter().for_each(|request| self.answer(request));
    }

    fn transmit(&mut self, out: &mut Vec<u8>) {
        while self.output.front().is_some_and(|(due, _)| *due <= self.now) {
            out.extend(self.output.pop_front().unwrap_or_default().1.bytes());
        }
    }
}
