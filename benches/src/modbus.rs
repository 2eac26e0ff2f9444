//! Modbus TCP: one read, and an input answered by an output.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use thread_priority::RealtimeThreadSchedulePolicy::Fifo;
use thread_priority::{ThreadPriority, ThreadSchedulePolicy};
use uniflow_value::Args;

use crate::cells::{self, PANEL, registers, tcp_bus};
use crate::device::{Device, WRITE_COIL};
use crate::process::{CellFile, Process, built, floor, python};
use crate::report::Target::{self, AtMost};
use crate::report::Unit::Nanoseconds;
use crate::report::{Report, Sampler, burst, in_turns, timed};

/// Times one thing at the device of a client, which lives as long as the sampler.
fn at_device<T: 'static>(
    count: usize,
    sample: fn(&mut Device) -> f64,
    start: impl FnOnce(&str) -> T,
) -> Sampler<'static> {
    let (mut device, client) = Device::for_client(start);
    device.receive();
    // The device is dropped first, so that the client does not wait for it to confirm a stop.
    let mut both = (device, client);
    burst(count, move || {
        let (device, _client) = &mut both;
        sample(device)
    })
}

fn peer(mut command: Command, work: &'static str) -> impl FnOnce(&str) -> Process {
    move |address| Process::start(command.args([work, address]))
}

fn uniflow(text: &str, options: &[&str]) -> (Process, CellFile) {
    let file = CellFile::new(text);
    let process = Process::start(file.uniflow("run").arg("--quiet").args(options));
    (process, file)
}

/// From one request to the next.
fn read(device: &mut Device) -> f64 {
    timed(|| device.exchange())
}

pub fn reads(report: &mut Report) {
    let scanning = |address: &str| {
        let devices = format!("devices: {{ io: {} }}", registers("plc", 10));
        uniflow(&(tcp_bus(address, "10us") + &devices), &[])
    };
    let stepping = |address: &str| {
        let flows = "
devices: { meter: { driver: reader, bus: plc } }
sequences: { poll: { tasks: { all: { steps: [{ repeat: forever, steps: [{ run: meter.read }] }] } } } }";
        let app = cells::open(&(tcp_bus(address, "1h") + flows));
        let cell = app.handle().clone();
        thread::spawn(move || {
            cell.ready().wait().unwrap();
            cell.start("poll", "all", Args::new()).wait().unwrap();
        });
        app
    };
    let samplers = [
        at_device(200, read, scanning),
        at_device(200, read, stepping),
        at_device(200, read, peer(built("libmodbus_peer"), "read")),
        at_device(200, read, peer(python("pymodbus_peer.py"), "read")),
        at_device(200, read, peer(floor("hop"), "read")),
    ];
    let [scan, step, libmodbus, pymodbus, hop] = in_turns(30, Nanoseconds, samplers);
    let work = "One Modbus TCP read, in the bus task";
    report.ratio(work, &scan, ("libmodbus", &libmodbus), AtMost(1.15));
    let work = "… from step to step";
    report.ratio(work, &step, ("pymodbus", &pymodbus), AtMost(0.5));
    report.ratio(work, &step, (HOP, &hop), Target::None);
    report.ratio(
        "… floor: libmodbus itself",
        &libmodbus,
        ("pymodbus", &pymodbus),
        Target::None,
    );
}

const HOP: &str = "a bare hop through tokio";

/// From the reply that shows the button changed, to the request that writes the lamp.
fn reaction(device: &mut Device) -> f64 {
    // Past the last write's read-back, so that the client has been asleep between scans.
    for _ in 0..3 {
        assert_ne!(device.exchange(), WRITE_COIL);
    }
    device.button = !device.button;
    let time = timed(|| while device.exchange() != WRITE_COIL {});
    assert_eq!(device.lamp, device.button);
    time
}

fn following(count: usize, options: &[&str]) -> Sampler<'static> {
    at_device(count, reaction, |address| {
        let options = [&["--task", "panel.follow"], options].concat();
        uniflow(&(tcp_bus(address, "1ms") + PANEL), &options)
    })
}

pub fn reactions(report: &mut Report) {
    let samplers = [
        following(40, &[]),
        following(40, &["--spin", "8ms"]),
        at_device(40, reaction, peer(built("libmodbus_peer"), "follow")),
        at_device(40, reaction, peer(python("pymodbus_peer.py"), "follow")),
        at_device(40, reaction, peer(floor("hop"), "follow")),
    ];
    let [ours, spinning, libmodbus, pymodbus, hop] = in_turns(20, Nanoseconds, samplers);
    let (work, pymodbus) = (
        "Input on the wire to output, in YAML",
        ("pymodbus", &pymodbus),
    );
    report.ratio(work, &ours, pymodbus, AtMost(0.5));
    report.ratio(work, &ours, (HOP, &hop), Target::None);
    report.ratio("… with spinning", &spinning, pymodbus, Target::None);
    report.ratio(
        "… floor: libmodbus itself",
        &libmodbus,
        pymodbus,
        Target::None,
    );
}

/// The same reaction beside two busy threads a core, with and without the real-time options.
pub fn under_load(report: &mut Report) {
    let options = ["--priority", "50", "--cpu", "0", "--lock-memory"];
    let samplers = || [following(200, &options), following(200, &[])];
    let (work, over) = ("Input to output under CPU load", AtomicBool::new(false));
    let figures = thread::scope(|scope| {
        for _ in 0..2 * thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !over.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let device = scope.spawn(|| {
            // The cells start first, or they would inherit the priority.
            let allowed = thread::scope(|scope| scope.spawn(go_first).join().unwrap());
            let samplers = allowed.then(samplers)?;
            go_first().then(|| in_turns(30, Nanoseconds, samplers))
        });
        let figures = device.join();
        over.store(true, Relaxed);
        figures.unwrap()
    });
    let Some([with, without]) = figures else {
        return report.skip(work, "real-time priority is refused");
    };
    let (work, peer) = (format!("{work}, real-time options"), "without them");
    report.ratio(&work, &with, (peer, &without), Target::None);
    for (work, share) in [("… its 99.9th percentile", 0.999), ("… its worst", 1.0)] {
        report.ratio(
            work,
            &with.at(share),
            (peer, &without.at(share)),
            Target::None,
        );
    }
}

/// Keeps the load from delaying the device, whose lateness would be charged to the cell.
fn go_first() -> bool {
    let priority = ThreadPriority::Crossplatform(40_u8.try_into().unwrap());
    let (thread, policy) = (
        thread_priority::thread_native_id(),
        ThreadSchedulePolicy::Realtime(Fifo),
    );
    thread_priority::set_thread_priority_and_policy(thread, priority, policy).is_ok()
}
