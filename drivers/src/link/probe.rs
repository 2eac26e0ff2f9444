//! Commissioning: reads every device once, writes nothing, and says what it found.

use std::fmt::{self, Write};
use std::io;
use std::time::{Duration, Instant};

use uniflow_value::{TimeSpan, Value};

use super::clock::Clock;
use super::config::{BusConfig, Endpoint};
use super::mailbox::Mailbox;
use super::real::{Links, wait_for};
use super::{DeviceSettings, Medium};
use crate::modbus::Operation;
use crate::{Effect, Health, Port, Protocol, Report, Wiring};

/// The probe only reads. The longest write of a motion driver has this many more bytes on the wire.
const WRITE_SURPLUS: usize = 18;

/// Nearly every drive offers this rate.
const USUAL_FAST_BAUD: u32 = 115_200;
/// Few adapters or drives go faster.
const FASTEST_BAUD: u32 = 921_600;

/// What the link notes of a device's first scan.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    /// The words of each signal, where the driver knows them.
    pub(crate) raw: Vec<Vec<u16>>,
    /// How long the scan took.
    pub(crate) scan: Duration,
    /// A device that does not speak Modbus has sent something.
    pub(crate) was_heard: bool,
    reads: Vec<Read>,
}

#[derive(Clone)]
struct Read {
    operation: Operation,
    /// `None` if it was refused.
    words: Option<Vec<u16>>,
    took: Duration,
    wire: Duration,
}

impl Findings {
    pub(crate) fn note(
        &mut self,
        operation: Operation,
        words: Option<Vec<u16>>,
        took: Duration,
        wire: Duration,
    ) {
        self.reads.retain(|read| read.operation != operation);
        self.reads.push(Read {
            operation,
            words,
            took,
            wire,
        });
    }
}

/// What [`probe`] found. It prints as a table.
pub struct Probe {
    buses: Vec<BusRow>,
}

struct BusRow {
    name: String,
    medium: Medium,
    /// The gap that the file asks for.
    gap: Option<TimeSpan>,
    devices: Vec<DeviceRow>,
}

struct DeviceRow {
    name: String,
    driver: &'static str,
    settings: DeviceSettings,
    moves: bool,
    /// `None` if its port was not opened.
    health: Option<Health>,
    signals: Vec<(String, Option<Value>)>,
    findings: Findings,
}

/// Scans each device once. No write is sent, and a serial device gets only its status query.
///
/// A port whose opening reboots its device is opened only if the device or its bus is in `named`.
pub fn probe(wiring: &Wiring, named: &[String]) -> io::Result<Probe> {
    let opened = |bus: &usize| {
        let mut devices = wiring.devices.iter().filter(|spec| spec.bus == *bus);
        named.contains(&wiring.buses[*bus].name)
            || wiring.buses[*bus].config.medium().is_socket()
            || devices
                .all(|spec| !spec.device.traits().reboots_on_open || named.contains(&spec.name))
    };
    let mut rows: Vec<Option<DeviceRow>> = wiring.devices.iter().map(|_| None).collect();
    let mut time_limit = Duration::from_secs(30);
    for bus in wiring.used_buses() {
        for settings in wiring.devices_on(bus) {
            let spec = &wiring.devices[settings.id];
            let description = spec.device.description().ok();
            let mut tasks = description.iter().flat_map(|d| &d.tasks);
            let moves = tasks.any(|task| task.effect == Effect::Moves);
            let signals = description.into_iter().flat_map(|d| d.signals);
            time_limit += settings.timeout * 6;
            rows[settings.id] = Some(DeviceRow {
                name: spec.name.clone(),
                driver: spec.device.driver_name(),
                settings,
                moves,
                health: opened(&bus).then_some(Health::Connecting),
                signals: signals.map(|signal| (signal.name, None)).collect(),
                findings: Findings::default(),
            });
        }
    }
    let mut rows: Vec<DeviceRow> = rows.into_iter().flatten().collect();

    let mut mailbox = Mailbox::new(wiring, Clock::Real(Instant::now()), || {}, None);
    mailbox.findings = Some(vec![Findings::default(); rows.len()].into());
    let links = Links::start(wiring, mailbox, wiring.used_buses().filter(opened))?;
    wait_for(time_limit, || {
        links.mailbox.drain(&mut |device, report| match report {
            Report::Signal { signal, value } => rows[device].signals[signal].1 = value,
            Report::Health(health) => rows[device].health = Some(health),
            Report::Started(_) | Report::Finished(..) | Report::NextScan => {}
        });
        rows.iter()
            .all(|row| row.health != Some(Health::Connecting))
    });
    let findings = links
        .mailbox
        .findings
        .iter()
        .flat_map(|all| all.lock().clone());

    let bus = |bus: usize| BusRow {
        name: wiring.buses[bus].name.clone(),
        medium: wiring.medium(bus),
        gap: wiring.buses[bus].config.gap,
        devices: Vec::new(),
    };
    let mut buses: Vec<_> = (0..wiring.buses.len()).map(bus).collect();
    for (row, findings) in rows.into_iter().zip(findings) {
        let bus = wiring.devices[row.settings.id].bus;
        buses[bus].devices.push(DeviceRow { findings, ..row });
    }
    buses.retain(|bus| !bus.devices.is_empty());
    Ok(Probe { buses })
}

impl Probe {
    /// Whether every device that was tried answered.
    pub fn all_reachable(&self) -> bool {
        let mut devices = self.buses.iter().flat_map(|bus| &bus.devices);
        !devices.any(|row| matches!(row.health, Some(Health::Connecting | Health::Down(_))))
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.buses.is_empty() {
            writeln!(f, "The cell has no device on a bus.")?;
        }
        for (index, bus) in self.buses.iter().enumerate() {
            let Medium { key, endpoint, .. } = &bus.medium;
            let space = if index > 0 { "\n" } else { "" };
            writeln!(f, "{space}{}: {key} {endpoint}", bus.name)?;
            bus.write_load(f)?;
            bus.write_choices(f)?;
            for device in &bus.devices {
                device.write(f, &bus.medium)?;
            }
        }
        Ok(())
    }
}

impl BusRow {
    fn write_load(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = self.medium.gap;
        let (mut share, mut longest, mut timeout) = (0.0, Duration::ZERO, Duration::ZERO);
        for device in &self.devices {
            timeout = timeout.max(device.settings.timeout);
            for read in &device.findings.reads {
                let busy = read.took.max(read.wire) + gap;
                share += 100.0 * busy.div_duration_f64(device.settings.scan);
                let as_write = busy + self.medium.wire_time(WRITE_SURPLUS);
                longest = longest.max(as_write).max(device.settings.pace);
            }
        }
        if longest.is_zero() {
            return Ok(());
        }
        write!(f, "  the scan uses {share:.0}% of the bus")?;
        if share > 100.0 {
            write!(
                f,
                ", so it will run {:.1} times slower than set",
                share / 100.0
            )?;
        }
        // All may be stopped at once, each by a read and a write. Before the last write come the
        // others of these, and the transaction in flight.
        let movers = self.devices.iter().filter(|device| device.moves).count();
        let answered = longest * (2 * movers).max(1) as u32;
        let [answered, silent] = [answered, answered + timeout].map(millis);
        writeln!(
            f,
            "\n  a stop waits at most {answered}, or {silent} behind a silent device"
        )
    }

    /// What a serial line with drives takes, and what it would take if it were faster or split in two.
    fn write_choices(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_drive = |device: &&DeviceRow| device.moves && !device.findings.reads.is_empty();
        let drives = Vec::from_iter(self.devices.iter().filter(is_drive));
        let Endpoint::Port(port) = &self.medium.endpoint else {
            return Ok(());
        };
        let scan = |device: &DeviceRow, medium: &Medium| -> Duration {
            let scale = medium.character.div_duration_f64(self.medium.character);
            let time = |read: &Read| read.took.saturating_sub(read.wire) + read.wire.mul_f64(scale);
            let reads = device.findings.reads.iter();
            (reads.map(|read| (time(read) + medium.gap).max(device.settings.pace))).sum()
        };
        let read = match self.devices.iter().all(|it| !it.findings.reads.is_empty()) {
            true => "every device",
            false => "the devices that answered",
        };
        let mut line = |name: &str, medium: &Medium, buses: usize| {
            let Some(longest) = drives.iter().map(|drive| scan(drive, medium)).max() else {
                return Ok(());
            };
            let mut scans = Vec::from_iter(self.devices.iter().map(|it| scan(it, medium)));
            scans.sort_by_key(|scan| std::cmp::Reverse(*scan));
            let round = millis(scans.iter().step_by(buses).sum());
            let between = millis(longest + medium.wire_time(WRITE_SURPLUS));
            writeln!(
                f,
                "  {name}: at least {between} between two moves, {round} to read {read}"
            )
        };
        let mut faster = port.clone();
        faster.baud = port
            .baud
            .saturating_mul(2)
            .clamp(USUAL_FAST_BAUD, FASTEST_BAUD);
        let at = format!("at {} baud", faster.baud);
        let faster = BusConfig {
            modbus_rtu: Some(faster),
            gap: self.gap,
            ..BusConfig::default()
        };
        line("as it is", &self.medium, 1)?;
        if port.baud < FASTEST_BAUD {
            line(&at, &faster.medium(), 1)?;
        }
        match self.devices.len() {
            1 => Ok(()),
            _ => line("on two buses", &self.medium, 2),
        }
    }
}

impl DeviceRow {
    fn write(&self, f: &mut fmt::Formatter<'_>, medium: &Medium) -> fmt::Result {
        let Findings {
            raw,
            scan,
            reads,
            was_heard,
        } = &self.findings;
        write!(f, "  {} ({}", self.name, self.driver)?;
        if medium.framing.is_some() {
            write!(f, ", unit {}", self.settings.unit)?;
        }
        let alarm = match &self.health {
            None => {
                return writeln!(
                    f,
                    "): not opened, since that reboots it; name it to probe it"
                );
            }
            Some(Health::Connecting) => {
                return writeln!(f, "): UNREACHABLE: it never finished a scan");
            }
            Some(Health::Down(fault)) => return writeln!(f, "): UNREACHABLE: {fault}"),
            Some(Health::Up) if medium.protocol == Protocol::Serial && !was_heard => {
                return writeln!(
                    f,
                    "): NOT KNOWN: its link opens, but it was asked nothing; give it `identify`"
                );
            }
            Some(Health::Alarm(fault)) => format!("; ALARM: {fault}"),
            Some(Health::Up) => String::new(),
        };
        let total: Duration = reads.iter().map(|read| read.took).sum();
        let round_trip = millis(total.checked_div(reads.len() as u32).unwrap_or(*scan));
        writeln!(f, "): reachable, round trip {round_trip}{alarm}")?;

        let shown = |value: &Option<Value>| value.as_ref().map_or("stale".into(), Value::to_string);
        let names = self
            .signals
            .iter()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0);
        let values = self
            .signals
            .iter()
            .map(|(_, value)| shown(value).chars().count());
        let values = values.max().unwrap_or(0).min(24);
        for ((name, value), words) in self.signals.iter().zip(raw) {
            let line = format!("    {name:names$}  {:values$} {}", shown(value), hex(words));
            writeln!(f, "{}", line.trim_end())?;
        }
        if raw.iter().all(Vec::is_empty) {
            for read in reads {
                let words = read.words.as_deref().map_or(" refused".into(), hex);
                let Operation {
                    function, address, ..
                } = read.operation;
                writeln!(f, "    {} {address:#06X}:{words}", function.table())?;
            }
        }
        Ok(())
    }
}

fn millis(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

fn hex(words: &[u16]) -> String {
    words.iter().fold(String::new(), |mut text, word| {
        let _ = write!(text, " {word:04X}");
        text
    })
}
