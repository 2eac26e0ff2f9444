//! Runs the links on tokio, in real time.

use std::future::poll_fn;
use std::io;
use std::num::NonZero;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::io::{AsyncWriteExt, ReadBuf};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{LocalSet, yield_now};

use super::busy_wait::BusyWait;
use super::clock::Clock;
use super::machine::{Link, State};
use super::mailbox::Mailbox;
use super::transport::{self, Stream};
use crate::client::Connector;
use crate::{LinkObserver, Port, Protocol, Wiring};

/// How long closing waits for pending stops and safe states.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

/// How long it then waits for the threads, which a wedged USB driver can hold for ever.
const JOIN_LIMIT: Duration = Duration::from_millis(500);

/// Tokio's timers are up to 2 ms late, which would double a frame gap. A port's thread sleeps
/// through shorter waits than this by itself.
const FINE: Duration = Duration::from_micros(2500);

/// The open links of a cell. The sockets share one thread, and each serial port has its own, so
/// that nothing a port does can delay another bus.
///
/// Dropping it waits up to two seconds for pending stops and safe states, then closes the links.
/// It orders none itself: [`Port::trip`] does.
pub struct Links {
    pub(super) mailbox: Arc<Mailbox>,
    threads: Vec<JoinHandle<()>>,
}

impl Links {
    /// Starts connecting; a device that cannot be reached is reported, and is no error here.
    /// `wake` is called, on a link's thread, whenever there are new reports to drain.
    pub fn open(
        wiring: &Wiring,
        wake: impl Fn() + Send + Sync + 'static,
        observer: Option<Arc<dyn LinkObserver>>,
    ) -> io::Result<Links> {
        let mailbox = Mailbox::new(wiring, Clock::Real(Instant::now()), wake, observer);
        Links::start(wiring, mailbox, wiring.used_buses())
    }

    pub(super) fn start(
        wiring: &Wiring,
        mailbox: Mailbox,
        buses: impl Iterator<Item = usize>,
    ) -> io::Result<Links> {
        let mut links = Links {
            mailbox: Arc::new(mailbox),
            threads: Vec::new(),
        };
        let (sockets, ports): (Vec<_>, Vec<_>) =
            buses.partition(|bus| wiring.buses[*bus].config.medium().is_socket());
        let groups = ports.into_iter().map(|bus| ("uniflow-serial", vec![bus]));
        let wiring = Arc::new(wiring.clone());
        for (name, buses) in groups.chain([("uniflow-tcp", sockets)]) {
            if !buses.is_empty() {
                let (wiring, mailbox) = (wiring.clone(), links.mailbox.clone());
                let runtime = Builder::new_current_thread().enable_all().build()?;
                let run = move || run(runtime, &wiring, &buses, &mailbox);
                let thread = thread::Builder::new().name(name.into()).spawn(run)?;
                links.threads.push(thread);
            }
        }
        Ok(links)
    }

    /// The controller's end. It may outlive the links, and then refuses tasks and writes.
    pub fn port(&self) -> Arc<dyn Port> {
        self.mailbox.clone()
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        wait_for(FLUSH_LIMIT, || self.mailbox.unconfirmed().is_empty());
        self.mailbox.closed.store(true, SeqCst);
        for inbox in &self.mailbox.inboxes {
            inbox.bell.notify_one();
        }
        wait_for(JOIN_LIMIT, || {
            self.threads.iter().all(JoinHandle::is_finished)
        });
        for thread in self.threads.drain(..).filter(JoinHandle::is_finished) {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

pub(super) fn wait_for(limit: Duration, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}

fn run(runtime: Runtime, wiring: &Wiring, buses: &[usize], mailbox: &Arc<Mailbox>) {
    // Otherwise Linux ends each sleep through a frame gap up to 50 µs late.
    let _ = rustix::thread::set_current_timer_slack(NonZero::new(1));
    let tasks = LocalSet::new();
    // On a single CPU the pump could not answer meanwhile.
    let has_room = thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1);
    let busy_wait = Rc::<BusyWait>::default();
    for &bus in buses {
        let link = Link::new(wiring, bus, mailbox);
        let busy_wait = (has_room && link.medium.is_socket()).then(|| busy_wait.clone());
        tasks.spawn_local(drive(link, bus, mailbox.clone(), busy_wait));
    }
    runtime.block_on(tasks);
    // A name look-up may still be running, and is not worth waiting for.
    runtime.shutdown_background();
}

type Opening = Pin<Box<dyn Future<Output = Result<Box<dyn Stream>, String>>>>;

/// What the link holds of the outside world.
enum Held {
    Nothing,
    Opening(Opening),
    Open(Box<dyn Stream>),
}

async fn drive(mut link: Link, bus: usize, mailbox: Arc<Mailbox>, busy_wait: Option<Rc<BusyWait>>) {
    let bell = &mailbox.inboxes[bus].bell;
    let mut ring = pin!(bell.notified());
    let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
    let mut timer_due = None;
    let mut held = Held::Nothing;
    let connector = Connector::new(mailbox.clone());
    let mut buffer = [0; 1024];
    while !mailbox.closed.load(SeqCst) {
        if let Some(busy_wait) = busy_wait.as_ref().filter(|_| link.inbox().has_orders()) {
            busy_wait.answered();
        }
        link.step(mailbox.now());
        match (link.state, &held) {
            (State::Closed(_), _) => held = Held::Nothing,
            (State::Opening, Held::Nothing | Held::Open(_)) => {
                let open = transport::open(
                    link.medium.clone(),
                    link.connect_timeout(),
                    connector.clone(),
                );
                held = Held::Opening(Box::pin(open));
            }
            _ => {}
        }

        let now = mailbox.now();
        if let Some(busy_wait) = busy_wait.as_ref().filter(|_| link.take_news()) {
            busy_wait.begin(now);
        }
        let mut due = link.due();
        if !link.medium.is_socket() && link.awaits_gap() {
            if due <= now + FINE {
                thread::sleep(due.saturating_sub(now));
            }
            due = due.saturating_sub(FINE);
        }
        let wait = due.saturating_sub(now);
        let stays_awake = wait.is_zero()
            || busy_wait
                .as_ref()
                .is_some_and(|busy_wait| busy_wait.is_active(now));
        if stays_awake && link.outgoing.is_empty() {
            // Lets the runtime notice bytes that came meanwhile, and the other sockets run.
            yield_now().await;
        } else if timer_due.replace(due) != Some(due) || timer.is_elapsed() {
            let wait = wait.min(Duration::from_secs(3600));
            timer.as_mut().reset(tokio::time::Instant::now() + wait);
        }

        // Bytes come before the timer: a reply that is waiting has not timed out.
        poll_fn(|cx| {
            let mut event = held.poll(cx, &mut link, &mailbox, &mut buffer).is_ready();
            if ring.as_mut().poll(cx).is_ready() {
                ring.set(bell.notified());
                event = true;
            }
            match event || stays_awake {
                true => Poll::Ready(()),
                false => timer.as_mut().poll(cx),
            }
        })
        .await;
    }
    link.close(mailbox.now());
    // A safe value may have no acknowledgement, and a reset could overtake it. So this close is an
    // orderly one, which the device answers once it has read everything.
    if let (Held::Open(stream), Protocol::Serial) = (&mut held, link.medium.protocol)
        && link.medium.is_socket()
    {
        let close = async {
            stream.shutdown().await?;
            tokio::io::copy(stream, &mut tokio::io::sink()).await
        };
        let _ = tokio::time::timeout(JOIN_LIMIT / 2, close).await;
    }
}

impl Held {
    /// Ready once the link has been told of something.
    fn poll(
        &mut self,
        cx: &mut std::task::Context,
        link: &mut Link,
        mailbox: &Mailbox,
        buffer: &mut [u8],
    ) -> Poll<()> {
        match self {
            Held::Nothing => return Poll::Pending,
            Held::Opening(opening) => match std::task::ready!(opening.as_mut().poll(cx)) {
                Ok(stream) => {
                    *self = Held::Open(stream);
                    link.opened(mailbox.now());
                }
                Err(cause) => {
                    *self = Held::Nothing;
                    link.not_opened(mailbox.now(), cause);
                }
            },
            Held::Open(_) if !link.outgoing.is_empty() && link.close_if_outdated() => {
                *self = Held::Nothing;
            }
            Held::Open(stream) => {
                match std::task::ready!(exchange(cx, stream, &mut link.outgoing, buffer)) {
                    // An unplugged adapter reads as empty for ever.
                    Ok(0) | Err(_) => {
                        *self = Held::Nothing;
                        link.hung_up(mailbox.now());
                    }
                    Ok(length) => link.received(mailbox.now(), &buffer[..length]),
                }
            }
        }
        Poll::Ready(())
    }
}

/// Writes what the stream will take, and reads. It never flushes, which on a port would block.
fn exchange(
    cx: &mut std::task::Context,
    stream: &mut Box<dyn Stream>,
    outgoing: &mut Vec<u8>,
    buffer: &mut [u8],
) -> Poll<io::Result<usize>> {
    let mut stream = Pin::new(stream.as_mut());
    while !outgoing.is_empty() {
        match stream.as_mut().poll_write(cx, outgoing)? {
            Poll::Ready(0) => return Poll::Ready(Ok(0)),
            Poll::Ready(written) => drop(outgoing.drain(..written)),
            Poll::Pending => break,
        }
    }
    let mut buffer = ReadBuf::new(buffer);
    let read = stream.poll_read(cx, &mut buffer);
    read.map_ok(|()| buffer.filled().len())
}
