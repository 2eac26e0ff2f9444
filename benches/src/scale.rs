//! What a cell costs its computer: at rest, and with many devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use uniflow_sim::World;

use crate::cells;
use crate::demo::DEMO;
use crate::device::{Request, reply};
use crate::process::{CellFile, Process, floor, free_address, get, python};
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::Unit::{self, Other};
use crate::report::{Figure, Report, Sampler, in_turns, nanos};

const SECOND: Duration = Duration::from_secs(1);
const OF_A_CORE: Unit = Other("% of a core");

/// Its share of a core, in each of four seconds that begin with `work`.
fn shares(process: &mut Process, work: impl Fn()) -> Vec<f64> {
    let share = |_| {
        let (began, before) = (Instant::now(), process.cpu());
        work();
        sleep(SECOND.saturating_sub(began.elapsed()));
        100.0 * (process.cpu() - before) / nanos(began.elapsed())
    };
    (0..4).map(share).collect()
}

/// The demo's devices are simulated in this process, so that they are charged to neither side.
pub fn at_rest(report: &mut Report) {
    let served = World::new(&cells::plan(DEMO)).serve().unwrap();
    let endpoints: Vec<_> = served.endpoints().into_iter().map(|bus| bus.1).collect();
    let written = [
        "192.0.2.10:502",
        "/dev/ttyUSB0",
        "/dev/ttyUSB1",
        "/dev/ttyACM0",
    ];
    let text = written
        .iter()
        .zip(&endpoints)
        .fold(DEMO.to_owned(), |text, (old, new)| text.replace(old, new));
    // Should the demo's buses change, this must not open the real ones.
    let buses = |text| cells::plan(text).wiring.buses.clone();
    assert!(
        buses(&text)
            .iter()
            .zip(&buses(DEMO))
            .all(|(new, old)| new.config != old.config)
    );
    let file = CellFile::new(&text);

    let settled = |command: &mut _| {
        let process = Process::start(command);
        sleep(3 * SECOND);
        process
    };
    let ours = || shares(&mut settled(&mut file.node("resting")), || {});
    let peer = || {
        shares(
            &mut settled(python("rclpy_peer.py").arg("rest").args(&endpoints)),
            || {},
        )
    };
    let [ours, peer] = in_turns(2, OF_A_CORE, [Box::new(ours), Box::new(peer)]);
    report.ratio(
        "The demo node at rest",
        &ours,
        ("rclpy + pymodbus", &peer),
        AtMost(1.0 / 3.0),
    );

    let process = settled(file.uniflow("run").arg("--quiet"));
    let before = process.wakes("pump");
    sleep(3 * SECOND);
    let wakes = Figure::new(vec![process.wakes("pump") - before], Other(""));
    report.alone(
        "Wakes of the idle pump in 3 s, in `uniflow run`",
        &wakes,
        AtMost(0.0),
    );
}

/// Modbus devices, one of whose registers has changed at every read.
struct Farm {
    addresses: Vec<String>,
    reads: Arc<AtomicU64>,
    _runtime: Runtime,
}

impl Farm {
    fn new(devices: usize) -> Farm {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let reads = Arc::<AtomicU64>::default();
        let listen = |_| {
            let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
            let address = listener.local_addr().unwrap().to_string();
            runtime.spawn(serve(listener, reads.clone()));
            address
        };
        Farm {
            addresses: (0..devices).map(listen).collect(),
            reads,
            _runtime: runtime,
        }
    }
}

async fn serve(listener: TcpListener, reads: Arc<AtomicU64>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let (mut request, mut count) = ([0; 64], 0_u16);
        while let Ok(12) = stream.read(&mut request).await {
            reads.fetch_add(1, Relaxed);
            count = count.wrapping_add(1);
            let request: &Request = request.first_chunk().unwrap();
            let _ = stream.write_all(&reply(request, 0, count)).await;
        }
    }
}

/// Runs a cell on `devices` devices at each turn, and notes its peak memory and its rate of scans.
fn scanning(devices: usize, notes: &mut Vec<(f64, f64)>) -> Sampler<'_> {
    let farm = Farm::new(devices);
    let file = CellFile::new(&cells::many_devices(&farm.addresses));
    Box::new(move || {
        let (farm, http) = (&farm, free_address());
        let mut process = Process::start(file.uniflow("run").args(["--quiet", "--http", &http]));
        sleep(SECOND);
        let (began, before) = (Instant::now(), farm.reads.load(Relaxed));
        let shares = shares(&mut process, || drop(get(&http, "/metrics")));
        let scans = (farm.reads.load(Relaxed) - before) as f64 / devices as f64;
        notes.push((process.peak_memory(), scans / began.elapsed().as_secs_f64()));
        shares
    })
}

pub fn many_devices(report: &mut Report) {
    let (farm, mut notes, mut small_notes) = (Farm::new(64), Vec::new(), Vec::new());
    let bare = |devices| -> Sampler {
        let addresses = &farm.addresses[..devices];
        Box::new(move || {
            let mut process = Process::start(floor("links").args(addresses));
            sleep(SECOND / 2);
            shares(&mut process, || {})
        })
    };
    let samplers = [
        scanning(64, &mut notes),
        scanning(6, &mut small_notes),
        bare(64),
        bare(6),
    ];
    let [large, small, bare_large, bare_small] = in_turns(2, OF_A_CORE, samplers);
    let (memory, rates) = notes.into_iter().unzip();
    let work = "64 TCP devices at 100 Hz, 2,000 signals, scraped each second";
    report.alone(work, &large, AtMost(25.0));
    report.alone(
        "… scans of each a second",
        &Figure::new(rates, Other("")),
        AtLeast(99.0),
    );
    report.alone(
        "… memory",
        &Figure::new(memory, Other(" MB")),
        AtMost(100.0),
    );
    report.ratio("… its cost", &large, ("6 devices", &small), Target::None);
    report.ratio(
        "… its cost",
        &large,
        ("the bare links", &bare_large),
        Target::None,
    );
    report.ratio(
        "… floor: the bare links",
        &bare_large,
        ("6 bare links", &bare_small),
        Target::None,
    );
}
