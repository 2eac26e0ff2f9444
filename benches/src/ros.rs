//! Through ROS: one r2r client, and each server in a process of its own.

use std::cell::RefCell;
use std::pin::pin;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt};
use r2r::uniflow_msgs::msg::CellState;
use r2r::uniflow_msgs::srv::StartTask::{Request, Response, Service};
use r2r::{Node, QosProfile};

use crate::cells::{PANEL, many_sequences, tcp_bus};
use crate::device::{Device, WRITE_COIL};
use crate::process::{CellFile, PATIENCE, Process, eventually, floor, python};
use crate::report::Target::{self, AtMost};
use crate::report::Unit::Nanoseconds;
use crate::report::{Report, burst, in_turns, nanos, timed};

/// A client of one node's `~/start_task`.
struct Client<'a> {
    node: &'a RefCell<Node>,
    client: r2r::Client<Service>,
}

fn own_node() -> RefCell<Node> {
    RefCell::new(Node::create(r2r::Context::create().unwrap(), "bench", "").unwrap())
}

/// Spins until `work` is done, for at most `limit`.
fn spin_for<T>(node: &RefCell<Node>, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let (began, mut work) = (Instant::now(), pin!(work));
    while began.elapsed() < limit {
        if let Some(result) = work.as_mut().now_or_never() {
            return Some(result);
        }
        node.borrow_mut().spin_once(Duration::from_millis(100));
    }
    None
}

impl<'a> Client<'a> {
    /// Waits until the node accepts `FLOW.nothing`.
    fn new(node: &'a RefCell<Node>, server: &str, flow: &str) -> Self {
        let (name, qos) = (
            format!("/{server}/start_task"),
            QosProfile::services_default(),
        );
        let client = node.borrow_mut().create_client(&name, qos).unwrap();
        let client = Client { node, client };
        eventually(|| {
            let reply = client.send(flow, "nothing", "");
            spin_for(node, Duration::from_millis(300), reply).filter(|reply| reply.accepted)
        });
        client
    }

    fn send(&self, flow: &str, task: &str, args: &str) -> impl Future<Output = Response> + use<> {
        let request = Request {
            flow: flow.into(),
            task: task.into(),
            args: args.into(),
        };
        self.client.request(&request).unwrap().map(Result::unwrap)
    }

    fn accepted(&self, reply: impl Future<Output = Response>) -> u64 {
        let reply = spin_for(self.node, PATIENCE, reply).unwrap();
        assert!(reply.accepted, "{reply:?}");
        reply.run_id
    }

    fn round_trip(&self) -> f64 {
        sleep(Duration::from_millis(2));
        timed(|| self.accepted(self.send("panel", "nothing", "")))
    }

    fn to_wire(&self, device: &mut Device, reads_back: bool) -> f64 {
        let args = format!("lamp: {}", !device.lamp);
        let began = Instant::now();
        let reply = self.send("io", "set", &args);
        while device.receive() != WRITE_COIL {
            device.answer();
        }
        let time = nanos(began.elapsed());
        device.answer();
        if reads_back {
            device.receive();
            device.answer();
        }
        self.accepted(reply);
        // Time for the task to end, or the next would find its flow busy.
        sleep(Duration::from_millis(10));
        time
    }
}

pub fn requests(report: &mut Report) {
    let (mut our_device, _ours) = Device::for_client(|address| {
        let file = CellFile::new(&(tcp_bus(address, "1h") + PANEL));
        (Process::start(&mut file.node("ours")), file)
    });
    our_device.receive();
    our_device.answer();
    let (mut python_device, _python) = Device::for_client(|address| {
        Process::start(python("rclpy_peer.py").args(["serve", "python", address]))
    });
    let [(mut bare_device, _bare), (mut relay_device, _relay)] = ["service", "relay"].map(|name| {
        Device::for_client(|address| Process::start(floor(name).args([name, address])))
    });
    let node = own_node();
    let [ours, python, bare, relay] =
        ["ours", "python", "service", "relay"].map(|name| Client::new(&node, name, "panel"));

    let samplers = [
        burst(25, || ours.to_wire(&mut our_device, true)),
        burst(25, || python.to_wire(&mut python_device, false)),
        burst(25, || bare.to_wire(&mut bare_device, false)),
        burst(25, || relay.to_wire(&mut relay_device, false)),
    ];
    let [wire, python_wire, bare_wire, relay_wire] = in_turns(16, Nanoseconds, samplers);
    let (work, peer) = (
        "ROS request to first byte on the wire",
        ("rclpy + pymodbus", &python_wire),
    );
    report.ratio(work, &wire, peer, Target::None);
    report.ratio(work, &wire, (RELAY, &relay_wire), AtMost(1.25));
    report.ratio(
        &format!("… floor: {RELAY}"),
        &relay_wire,
        peer,
        Target::None,
    );
    report.ratio(
        &format!("… floor: {SERVICE}"),
        &bare_wire,
        peer,
        Target::None,
    );

    let samplers = [&ours, &python, &bare, &relay].map(|client| burst(50, || client.round_trip()));
    let [trip, python_trip, bare_trip, relay_trip] = in_turns(16, Nanoseconds, samplers);
    let (work, peer) = ("`~/start_task` round trip", (SERVICE, &bare_trip));
    report.ratio(work, &trip, peer, Target::None);
    report.ratio(
        work,
        &trip,
        ("an rclpy service", &python_trip),
        Target::None,
    );
    report.ratio(work, &trip, (RELAY, &relay_trip), AtMost(1.25));
    report.ratio(
        &format!("… floor: {RELAY}"),
        &relay_trip,
        peer,
        Target::None,
    );
}

const SERVICE: &str = "a bare r2r service";
const RELAY: &str = "a bare r2r relay";

/// From a start to the `~/state` that shows it, while most other flows are waiting.
pub fn states(report: &mut Report) {
    let node = own_node();
    let samplers = [("few", 30), ("many", 1000)].map(|(name, flows)| {
        let file = CellFile::new(&many_sequences(flows));
        let server = (Process::start(&mut file.node(name)), file);
        let client = Client::new(&node, name, "s0");
        let qos = QosProfile::default().keep_last(1).transient_local();
        let states = node
            .borrow_mut()
            .subscribe::<CellState>(&format!("/{name}/state"), qos);
        let (mut states, mut idle) = (states.unwrap(), 1..30);
        for flow in idle.end..flows {
            client.accepted(client.send(&format!("s{flow}"), "park", ""));
        }
        burst(6, move || {
            let (_server, flow) = (&server, format!("s{}", idle.next().unwrap()));
            // Past the pause that the node keeps between two states.
            spin_for(
                client.node,
                Duration::from_millis(150),
                states.by_ref().count(),
            );
            timed(|| {
                let run = client.accepted(client.send(&flow, "park", ""));
                let shows = |state: CellState| state.flows.iter().any(|flow| flow.run_id == run);
                let shown = states.by_ref().map(shows).any(std::future::ready);
                assert_eq!(spin_for(client.node, PATIENCE, shown), Some(true));
            })
        })
    });
    let [few, many] = in_turns(4, Nanoseconds, samplers);
    let work = "A start to the `~/state` that shows it, 1,000 flows";
    report.ratio(work, &many, ("30 flows", &few), Target::None);
}
