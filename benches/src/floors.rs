//! The least that a program of uniflow's shape could do, on the same libraries.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use r2r::uniflow_msgs::srv::StartTask;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::device::{Request, WRITE_COIL};
use crate::pump::runtime;

pub fn play(floor: &str, arguments: &[String]) -> ! {
    match (floor, arguments) {
        ("hop", [work, address]) => runtime().block_on(hop(work == "follow", address)),
        ("links", addresses) => runtime().block_on(links(addresses)),
        ("service", [name, address]) => service(name, address),
        ("relay", [name, address]) => relay(name, address),
        _ => panic!("there is no such floor"),
    }
}

fn request(function: u8, address: u8, value: u16) -> Request {
    let [high, low] = value.to_be_bytes();
    [0, 1, 0, 0, 0, 6, 1, function, 0, address, high, low]
}

fn write_lamp(on: bool) -> Request {
    request(WRITE_COIL, 1, 0xff00 * u16::from(on))
}

async fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Gives the reply's first byte of data.
async fn call(stream: &mut TcpStream, request: Request) -> u8 {
    let mut reply = [0; 128];
    stream.write_all(&request).await.unwrap();
    assert!(stream.read(&mut reply).await.unwrap() > 9);
    reply[9]
}

/// A socket on tokio, and a second thread that decides what is sent next.
async fn hop(follow: bool, address: &str) -> ! {
    let (report, reports) = mpsc::channel();
    let (order, mut orders) = tokio::sync::mpsc::unbounded_channel();
    thread::spawn(move || reports.iter().try_for_each(|news| order.send(news)));
    let (mut stream, mut lamp) = (connect(address).await, false);
    let read = if follow {
        request(1, 0, 2)
    } else {
        request(3, 0, 10)
    };
    loop {
        let button = call(&mut stream, read).await & 1 == 1;
        if follow && button == lamp {
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        }
        report.send(button).unwrap();
        lamp = orders.recv().await.unwrap();
        if follow {
            call(&mut stream, write_lamp(lamp)).await;
        }
    }
}

/// Reads every device at 100 Hz, and does nothing with the replies.
async fn links(addresses: &[String]) -> ! {
    let start = tokio::time::Instant::now();
    for address in addresses {
        let mut stream = connect(address).await;
        tokio::spawn(async move {
            let mut ticks = tokio::time::interval_at(start, Duration::from_millis(10));
            loop {
                ticks.tick().await;
                call(&mut stream, request(3, 0, 31)).await;
            }
        });
    }
    std::future::pending().await
}

type Start = r2r::ServiceRequest<StartTask::Service>;

/// Gives each request of `~/start_task` to `take`, on a node that has `idle` more services.
fn spin(name: &str, idle: usize, mut take: impl FnMut(Start)) -> ! {
    let mut node = r2r::Node::create(r2r::Context::create().unwrap(), name, "").unwrap();
    let mut offer = |name: &str| {
        let qos = r2r::QosProfile::services_default();
        node.create_service::<StartTask::Service>(name, qos)
            .unwrap()
    };
    let _idle = Vec::from_iter((0..idle).map(|n| offer(&format!("~/idle{n}"))));
    let mut requests = offer("~/start_task");
    loop {
        node.spin_once(Duration::from_secs(1));
        if let Some(Some(request)) = requests.next().now_or_never() {
            take(request);
        }
    }
}

/// The write that a request for the flow `io` asks for.
fn write_of(Start { message, .. }: &Start) -> Option<Request> {
    (message.flow == "io").then(|| write_lamp(message.args.contains("true")))
}

fn accept(request: Start) {
    let accepted = StartTask::Response {
        accepted: true,
        ..Default::default()
    };
    request.respond(accepted).unwrap();
}

/// One service, which writes and answers on the thread that spins.
fn service(name: &str, address: &str) -> ! {
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    spin(name, 0, |request| {
        if let Some(write) = write_of(&request) {
            stream.write_all(&write).unwrap();
            stream.read_exact(&mut Request::default()).unwrap();
        }
        accept(request);
    })
}

/// How many other services and subscriptions the node waits on: its own, the action's, the
/// lifecycle's and the parameters'.
const OTHER_ENTITIES: usize = 24;

/// As many entities as the node has, and its threads: one spins and answers, one decides and one
/// has the socket. None does anything but pass the request on.
fn relay(name: &str, address: &str) -> ! {
    let ((ask, requests), (answer, answers)) = (mpsc::channel(), mpsc::channel());
    let (order, mut orders) = tokio::sync::mpsc::unbounded_channel();
    let address = address.to_owned();
    thread::spawn(move || {
        runtime().block_on(async {
            let mut stream = connect(&address).await;
            while let Some(write) = orders.recv().await {
                call(&mut stream, write).await;
            }
        })
    });
    thread::spawn(move || {
        for request in requests {
            write_of(&request).inspect(|write| order.send(*write).unwrap());
            answer.send(request).unwrap();
        }
    });
    spin(name, OTHER_ENTITIES, |request| {
        ask.send(request).unwrap();
        loop {
            match answers.try_recv() {
                Ok(request) => break accept(request),
                Err(_) => thread::yield_now(),
            }
        }
    })
}
