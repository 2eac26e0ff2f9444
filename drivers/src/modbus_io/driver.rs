//! The driver of `modbus_io`.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use uniflow_value::{Fault, Value, code};

use super::plan::{Block, plan};
use super::point::Point;
use crate::modbus::Answer;
use crate::{Driver, Exception, Function, Modbus, Output, Refused, Table};

/// Scans the signals of a [`ModbusIoConfig`](super::ModbusIoConfig), and writes its outputs.
pub struct ModbusIo {
    points: Vec<Point>,
    /// The points with a debounce, a watchdog or a heartbeat, which time alone can change.
    timed: Vec<usize>,
    write_multiple: bool,
    max_gap: Cell<usize>,
    /// Set while a read across a gap is being tried, since some devices meet one with silence.
    trying_gaps: Cell<bool>,
    blocks: RefCell<Vec<Block>>,
    samples: RefCell<Vec<Sample>>,
    buffer: Cell<Vec<u16>>,
    /// The points whose samples have changed since the last report.
    changed: RefCell<Vec<usize>>,
    /// The last report raised an alarm, or there has been none since connecting.
    unsound: Cell<bool>,
    /// A register is between being read and being written back.
    modifying: Cell<bool>,
}

#[derive(Clone, Default)]
struct Sample {
    /// Empty until it has been read.
    words: Vec<u16>,
    refusal: Option<Refused>,
    /// What the words say, and since when.
    latest: Option<Value>,
    since: Duration,
    /// The same, debounced.
    settled: Option<Value>,
    has_changed: bool,
    /// Its watchdog has run out.
    frozen: bool,
    next_beat: Duration,
}

impl ModbusIo {
    pub(super) fn new(points: Vec<Point>, max_gap: usize, write_multiple: bool) -> Self {
        let is_timed = |p: &Point| !p.debounce.is_zero() || p.watchdog.or(p.heartbeat).is_some();
        ModbusIo {
            timed: (0..points.len())
                .filter(|n| is_timed(&points[*n]))
                .collect(),
            samples: vec![Sample::default(); points.len()].into(),
            points,
            write_multiple,
            max_gap: max_gap.into(),
            trying_gaps: false.into(),
            blocks: RefCell::default(),
            buffer: Cell::default(),
            changed: RefCell::default(),
            unsound: true.into(),
            modifying: false.into(),
        }
    }

    /// Reads one block into the samples. False if it was refused, and split to be tried again.
    async fn read_block(&self, bus: &Modbus, index: usize) -> Result<bool, Refused> {
        let (table, span) = {
            let block = &self.blocks.borrow()[index];
            (block.table, block.span.clone())
        };
        let mut words = self.buffer.take();
        words.resize(span.len(), 0);
        let refusal = bus
            .read_into(table, span.start as u16, &mut words)
            .await
            .err();

        let mut blocks = self.blocks.borrow_mut();
        if let Some(refused) = refusal {
            let about_the_request = [Exception::FUNCTION, Exception::ADDRESS, Exception::VALUE];
            if !about_the_request.contains(&refused.exception) && !blocks[index].has_gaps {
                return Err(refused);
            }
            let parts = blocks[index].split(&self.points);
            if !parts.is_empty() {
                blocks.splice(index..=index, parts);
                return Ok(false);
            }
        }
        let block = &mut blocks[index];
        if refusal.is_some() {
            words.clear();
        }
        if refusal.is_some() || words != block.words {
            let mut samples = self.samples.borrow_mut();
            for &n in &block.points {
                let point = &self.points[n];
                let place = point.span.start - span.start..point.span.end - span.start;
                let own = words.get(place.clone());
                if own != block.words.get(place) || own.is_none() && samples[n].refusal != refusal {
                    samples[n].take(point, own.unwrap_or_default(), refusal, bus.now());
                    self.changed.borrow_mut().push(n);
                }
            }
        }
        self.buffer.set(std::mem::replace(&mut block.words, words));
        Ok(true)
    }

    /// Lets debounces and watchdogs run. False while a watched heartbeat has neither beaten nor
    /// run out since connecting: until then the inputs may be frozen ones.
    fn age(&self, now: Duration) -> bool {
        let mut decided = true;
        let mut samples = self.samples.borrow_mut();
        for &n in &self.timed {
            let (point, sample) = (&self.points[n], &mut samples[n]);
            let steady = now - sample.since;
            if steady >= point.debounce && sample.settled != sample.latest {
                sample.settled.clone_from(&sample.latest);
                self.changed.borrow_mut().push(n);
            }
            if point.watchdog.is_some_and(|limit| steady > limit) != sample.frozen {
                sample.frozen = !sample.frozen;
                self.changed.borrow_mut().push(n);
            }
            decided &= point.watchdog.is_none() || sample.has_changed || sample.frozen;
        }
        decided
    }

    /// Reports all changes at once, so that no reader sees half a scan.
    fn report(&self, bus: &Modbus) {
        let (samples, mut changed) = (self.samples.borrow(), self.changed.borrow_mut());
        let is_unsound =
            |&n: &usize| samples[n].frozen || samples[n].complaint(&self.points[n]).is_some();
        // The alarm, and whether a value can be trusted, depend on the other signals too.
        if self.unsound.get() || changed.iter().any(is_unsound) {
            changed.splice(.., 0..samples.len());
        }
        let all = || changed.iter().map(|&n| (n, &self.points[n], &samples[n]));
        // A PLC in STOP still answers, with whatever its inputs were when it stopped.
        let frozen = all()
            .find(|(.., sample)| sample.frozen)
            .map(|(_, point, _)| point);
        let mut alarm = frozen.map(|Point { name, watchdog, .. }| {
            let limit = watchdog.unwrap_or_default();
            format!(
                "its heartbeat `{name}` has not changed for {limit:?}; check that its program runs"
            )
        });
        for (n, point, sample) in all() {
            let complaint = sample.complaint(point);
            let trusted = complaint.is_none() && (frozen.is_none() || point.watchdog.is_some());
            match sample.settled.clone().filter(|_| trusted) {
                Some(value) => bus.report(n, value),
                None => bus.report_stale(n),
            }
            alarm = alarm.or(complaint);
        }
        changed.clear();
        self.unsound.set(alarm.is_some());
        bus.alarm(alarm.map(|message| Fault::new(code::DEVICE_FAULT, message)));
    }

    async fn beat(&self, bus: &Modbus, n: usize, interval: Duration) -> Result<(), Fault> {
        let point = &self.points[n];
        let value = {
            let sample = &mut self.samples.borrow_mut()[n];
            if bus.now() < sample.next_beat || !bus.in_control() || self.modifying.get() {
                return Ok(());
            }
            sample.next_beat = (sample.next_beat + interval).max(bus.now() + interval / 2);
            match sample.latest {
                Some(Value::Bool(on)) => Value::Bool(!on),
                Some(Value::Int(count)) if count < point.ty.limits()[1] => Value::Int(count + 1),
                Some(_) => Value::Int(0),
                None => return Ok(()),
            }
        };
        self.put(bus, point, &value, true).await
    }

    async fn put(
        &self,
        bus: &Modbus,
        point: &Point,
        value: &Value,
        repeatable: bool,
    ) -> Result<(), Fault> {
        let (table, address) = (point.table, point.address());
        let mut words = vec![0; point.span.len()];
        let mut _claim = None;
        if point.bit.is_some() {
            bus.until(|| !self.modifying.get()).await;
            _claim = Some(Claim::new(&self.modifying));
            bus.read_into(table, address, &mut words).await?;
        }
        let misfit = |cause| Fault::new(code::BAD_ARGUMENT, cause);
        point.encode(value, &mut words).map_err(misfit)?;
        let function = match (table, self.write_multiple || words.len() > 1) {
            (Table::Coil, false) => Function::WriteCoil,
            (Table::Coil, true) => Function::WriteCoils,
            (_, false) => Function::WriteRegister,
            (_, true) => Function::WriteRegisters,
        };
        let answer = bus.send(function, address, &words, repeatable).await?;
        if answer == Answer::Good {
            return Ok(());
        }
        // Any output may start something and clear itself, so a lost write is not sent again.
        let wanted = point.decode(&words);
        bus.read_into(table, address, &mut words).await?;
        let kept = point.decode(&words);
        if kept == wanted {
            return Ok(());
        }
        if let (Answer::Differs, Some(kept)) = (answer, kept) {
            let message = format!(
                "it took the write of `{}`, but kept {kept} in place of {value}",
                point.name
            );
            return Err(Fault::new(code::DEVICE_FAULT, message));
        }
        let message = format!(
            "the write of `{}` got no reply, and it does not read back as {value}; \
             if writing it twice does no harm, give it `repeat: true`",
            point.name
        );
        Err(Fault::new(code::TIMEOUT, message))
    }
}

impl Driver for ModbusIo {
    type Bus = Modbus;

    async fn connect(&self, bus: &Modbus) -> Result<(), Fault> {
        let all = 0..self.points.len();
        let blocks = plan(&self.points, all.clone(), self.max_gap.get());
        self.blocks.replace(blocks.clone());
        self.samples.borrow_mut().fill(Sample::default());
        self.changed.replace(all.clone().collect());
        self.unsound.set(true);
        // Refusals are dealt with by the scan. Here only silence matters: first with no gap, to
        // know that the device is there, then across each gap.
        let gapped: Vec<_> = blocks.iter().filter(|block| block.has_gaps).collect();
        let plain = plan(&self.points, all.take(gapped.len().min(1)), 0);
        for block in plain.iter().chain(gapped) {
            self.trying_gaps.set(block.has_gaps);
            let mut words = vec![0; block.span.len()];
            let _ = bus
                .read_into(block.table, block.span.start as u16, &mut words)
                .await;
        }
        self.trying_gaps.set(false);
        Ok(())
    }

    async fn scan(&self, bus: &Modbus) -> Result<(), Fault> {
        loop {
            let mut index = 0;
            while index < self.blocks.borrow().len() {
                index += usize::from(self.read_block(bus, index).await?);
            }
            let decided = self.age(bus.now());
            if decided && !self.changed.borrow().is_empty() {
                self.report(bus);
            }
            for &n in &self.timed {
                if let Some(interval) = self.points[n].heartbeat {
                    self.beat(bus, n, interval).await?;
                }
            }
            if decided {
                return Ok(());
            }
            bus.sleep(Duration::from_millis(20)).await;
        }
    }

    async fn write(&self, bus: &Modbus, signal: usize, value: &Value) -> Result<(), Fault> {
        let point = &self.points[signal];
        let harmless = |output: &Output| output.repeats || output.safe.as_ref() == Some(value);
        let repeatable = point.output.as_ref().is_some_and(harmless);
        self.put(bus, point, value, repeatable).await
    }

    fn lost(&self) {
        if self.trying_gaps.take() {
            self.max_gap.set(0);
        }
    }

    fn raw(&self, signal: usize) -> Vec<u16> {
        self.samples.borrow()[signal].words.clone()
    }
}

impl Sample {
    fn take(&mut self, point: &Point, words: &[u16], refusal: Option<Refused>, now: Duration) {
        let first = self.words.is_empty();
        let value = refusal.is_none().then(|| point.decode(words)).flatten();
        // The other bits of a register may change without this signal changing.
        if first || value != self.latest {
            self.since = now;
            self.has_changed |= !first;
        }
        if first || value.is_none() || point.debounce.is_zero() {
            self.settled.clone_from(&value);
        }
        words.clone_into(&mut self.words);
        (self.latest, self.refusal) = (value, refusal);
    }

    fn complaint(&self, point: &Point) -> Option<String> {
        let name = &point.name;
        if let Some(refused) = self.refusal {
            let fault = Fault::from(refused);
            return Some(format!(
                "`{name}` cannot be read: it {fault}; check the address"
            ));
        }
        // An output is shown as it is found, so that it can be seen not to be safe.
        let [low, high] = point.range.filter(|_| point.output.is_none())?;
        let number = self.settled.as_ref().and_then(Value::as_f64);
        let inside = number.is_some_and(|number| (low..=high).contains(&number));
        (!inside).then(|| {
            format!(
                "`{name}` is outside its range of {low} to {high}; \
                 check the sensor, then its address, type and order with `uniflow probe`"
            )
        })
    }
}

/// Holds a flag until it is dropped, which a cancelled write does too.
struct Claim<'a>(&'a Cell<bool>);

impl<'a> Claim<'a> {
    fn new(flag: &'a Cell<bool>) -> Self {
        flag.set(true);
        Claim(flag)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
