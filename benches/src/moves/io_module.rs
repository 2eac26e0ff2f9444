//! An I/O module with two coils and two inputs, wired to a cylinder or to a PLC's handshake.

use std::time::Duration;

use uniflow_drivers::{Exception, ModbusSimulator, Simulator, Table};
use uniflow_value::Value;

use super::Kind;

pub struct IoModule {
    kind: Kind,
    random: fastrand::Rng,
    now: Duration,
    /// When the stroke or the cycle that is under way ends.
    ends: Option<Duration>,
    /// The valve; or `start` and `acknowledge`.
    coils: [bool; 2],
    done: bool,
}

impl IoModule {
    pub fn new(kind: Kind) -> Self {
        IoModule {
            kind,
            random: fastrand::Rng::with_seed(1),
            now: Duration::ZERO,
            ends: None,
            coils: [false; 2],
            done: false,
        }
    }

    fn inputs(&self) -> [bool; 2] {
        let (moves, valve) = (self.ends.is_some(), self.coils[0]);
        match self.kind {
            Kind::Cylinder => [!moves && valve, !moves && !valve],
            _ => [moves, self.done],
        }
    }
}

impl Simulator for IoModule {
    fn advance(&mut self, now: Duration) {
        self.now = now;
        self.done |= self.ends.take_if(|ends| *ends <= now).is_some();
    }

    fn names(&self) -> Vec<String> {
        vec!["moving".into()]
    }

    fn get(&self, name: &str) -> Option<Value> {
        (name == "moving").then(|| self.ends.is_some().into())
    }

    fn set(&mut self, name: &str, _: Value) -> Result<(), String> {
        Err(format!("`{name}` cannot be set"))
    }
}

impl ModbusSimulator for IoModule {
    fn read(&mut self, table: Table, address: u16, words: &mut [u16]) -> Result<(), Exception> {
        let bits = match table {
            Table::Coil => self.coils,
            _ => self.inputs(),
        };
        for (word, bit) in words.iter_mut().zip(&bits[address.into()..]) {
            *word = u16::from(*bit);
        }
        Ok(())
    }

    fn write(&mut self, _: Table, address: u16, words: &[u16]) -> Result<(), Exception> {
        let before = self.coils[0];
        for (coil, word) in self.coils[address.into()..].iter_mut().zip(words) {
            *coil = *word != 0;
        }
        self.done &= !self.coils[1];
        if self.coils[0] != before && (self.coils[0] || self.kind == Kind::Cylinder) {
            // No two strokes or cycles take quite the same time.
            self.ends = Some(self.now + Duration::from_micros(self.random.u64(58_000..62_000)));
        }
        Ok(())
    }
}
