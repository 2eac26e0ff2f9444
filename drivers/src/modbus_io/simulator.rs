//! A simulated I/O module or PLC with the signals that the cell file lists.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use uniflow_value::{Value, suggest};

use super::point::Point;
use crate::{Exception, ModbusSimulator, Quirks, Simulator, Table};

/// What can be switched on besides the signals, which come first if they have the same name.
const SWITCHES: [&str; 5] = [
    "power_cycle",
    "stall",
    "refuse_gaps",
    "ignore_gaps",
    "odd_replies",
];

const BOOT: Duration = Duration::from_secs(1);

pub(super) struct SimulatedIo {
    points: Vec<Point>,
    by_name: HashMap<String, usize>,
    /// Each table from its first signal's address to its last's.
    tables: [Memory; 4],
    /// The signals that it keeps changing, as a PLC's program would, and when next.
    beats: Vec<(usize, Duration)>,
    now: Duration,
    booting_until: Duration,
    /// Its program has stopped, and with it its heartbeats.
    stall: bool,
    refuse_gaps: bool,
    ignore_gaps: bool,
    odd_replies: bool,
}

#[derive(Default)]
struct Memory {
    first: usize,
    words: Vec<u16>,
    used: Vec<bool>,
}

fn written_span(point: &Point) -> (Table, Range<usize>) {
    let (table, first) = (point.written_at.0, usize::from(point.written_at.1));
    (table, first..first + point.span.len())
}

impl SimulatedIo {
    pub(super) fn new(points: Vec<Point>) -> Self {
        let tables = std::array::from_fn(|table| {
            let places = points
                .iter()
                .flat_map(|p| [(p.table, p.span.clone()), written_span(p)]);
            let spans = places
                .filter(|(own, _)| *own as usize == table)
                .map(|(_, span)| span);
            let first = spans.clone().map(|span| span.start).min().unwrap_or(0);
            let length = spans.clone().map(|span| span.end).max().unwrap_or(0) - first;
            let mut used = vec![false; length];
            spans
                .flatten()
                .for_each(|address| used[address - first] = true);
            let words = vec![0; length];
            Memory { first, words, used }
        });
        let watched = (0..points.len()).filter(|n| points[*n].watchdog.is_some());
        let mut io = SimulatedIo {
            by_name: points.iter().map(|p| p.name.clone()).zip(0..).collect(),
            beats: watched.map(|n| (n, Duration::ZERO)).collect(),
            points,
            tables,
            now: Duration::ZERO,
            booting_until: Duration::ZERO,
            stall: false,
            refuse_gaps: false,
            ignore_gaps: false,
            odd_replies: false,
        };
        for n in 0..io.points.len() {
            // A sensor reads within its range from the start.
            if let Some([low, high]) = io.points[n].range {
                let read = io.value(n).and_then(|value| value.as_f64()).unwrap_or(low);
                let middle = low / 2.0 + high / 2.0;
                if !(low..=high).contains(&read) {
                    let _ = io
                        .store(n, &Value::Float(middle))
                        .or_else(|_| io.store(n, &Value::Int(middle as i64)));
                }
            }
        }
        io.reset_outputs();
        io
    }

    fn value(&self, n: usize) -> Option<Value> {
        let point = &self.points[n];
        let Memory { first, words, .. } = &self.tables[point.table as usize];
        point.decode(&words[point.span.start - first..point.span.end - first])
    }

    fn store(&mut self, n: usize, value: &Value) -> Result<(), String> {
        let point = &self.points[n];
        let Memory { first, words, .. } = &mut self.tables[point.table as usize];
        point.encode(
            value,
            &mut words[point.span.start - *first..point.span.end - *first],
        )
    }

    /// Outputs power up in their safe state, as on a module that has been set up for the cell.
    fn reset_outputs(&mut self) {
        for n in 0..self.points.len() {
            let point = &self.points[n];
            if let Some(output) = &point.output {
                let safe = output
                    .safe
                    .clone()
                    .or_else(|| point.decode(&vec![0; point.span.len()]));
                // The value came from these very words, so it fits them.
                let _ = safe.map(|safe| self.store(n, &safe));
            }
        }
    }

    fn span(&mut self, table: Table, address: u16, count: usize) -> Result<&mut [u16], Exception> {
        let memory = &mut self.tables[table as usize];
        let start = usize::from(address)
            .checked_sub(memory.first)
            .ok_or(Exception::ADDRESS)?;
        let used = memory
            .used
            .get(start..start + count)
            .ok_or(Exception::ADDRESS)?;
        if (self.refuse_gaps || self.ignore_gaps) && used.contains(&false) {
            return Err(Exception::ADDRESS);
        }
        Ok(&mut memory.words[start..start + count])
    }
}

impl Simulator for SimulatedIo {
    fn advance(&mut self, now: Duration) {
        self.now = now;
        for beat in 0..self.beats.len() {
            let (n, due) = self.beats[beat];
            if now >= due && !self.stall {
                self.beats[beat].1 = now + self.points[n].watchdog.unwrap_or_default() / 4;
                let point = &self.points[n];
                let memory = &mut self.tables[point.table as usize];
                let mask = point.bit.map_or(1, |_| point.mask());
                memory.words[point.span.start - memory.first] ^= mask;
            }
        }
    }

    fn names(&self) -> Vec<String> {
        let signals = self.points.iter().map(|point| point.name.clone());
        signals.chain(SWITCHES.map(String::from)).collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        match (self.by_name.get(name), name) {
            (Some(n), _) => self.value(*n),
            (_, "power_cycle") => Some((self.now < self.booting_until).into()),
            (_, "stall") => Some(self.stall.into()),
            (_, "refuse_gaps") => Some(self.refuse_gaps.into()),
            (_, "ignore_gaps") => Some(self.ignore_gaps.into()),
            (_, "odd_replies") => Some(self.odd_replies.into()),
            _ => None,
        }
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        if let Some(n) = self.by_name.get(name) {
            return self.store(*n, &value);
        }
        let on = value
            .as_bool()
            .ok_or_else(|| format!("`{name}` is true or false"));
        match name {
            "power_cycle" => {
                if on? {
                    self.booting_until = self.now + BOOT;
                    self.reset_outputs();
                }
            }
            "stall" => self.stall = on?,
            "refuse_gaps" => self.refuse_gaps = on?,
            "ignore_gaps" => self.ignore_gaps = on?,
            "odd_replies" => self.odd_replies = on?,
            _ => {
                let hint = suggest(name, self.names().iter().map(String::as_str));
                return Err(format!("it has no signal {name:?}; {hint}"));
            }
        }
        Ok(())
    }
}

impl ModbusSimulator for SimulatedIo {
    fn read(&mut self, table: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        words.copy_from_slice(self.span(table, address, words.len())?);
        Ok(())
    }

    fn write(&mut self, table: Table, address: u16, words: &[u16]) -> Result<(), Exception> {
        self.span(table, address, words.len())?;
        // An output's value is kept where it is read, and another signal may be read where it is written.
        for (word, address) in words.iter().zip(usize::from(address)..) {
            let is_here = |point: &&Point| {
                let (own, span) = written_span(point);
                point.is_written() && own == table && span.contains(&address)
            };
            let (table, address) = match self.points.iter().find(is_here) {
                Some(point) => (
                    point.table,
                    point.span.start + address - usize::from(point.written_at.1),
                ),
                None => (table, address),
            };
            let memory = &mut self.tables[table as usize];
            memory.words[address - memory.first] = *word;
        }
        Ok(())
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            deaf: self.now < self.booting_until,
            exceptions: !self.ignore_gaps,
            odd_replies: self.odd_replies,
            ..Quirks::STANDARD
        }
    }
}
