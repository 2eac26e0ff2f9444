//! The HTTP server: one thread, a bounded number of clients, and a time limit for each.

mod live;
mod routes;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use uniflow_control::CellHandle;

use self::routes::Site;
use crate::{DEFAULT_ADDRESS, Monitor};

/// One more pushes out the oldest, so that clients that say nothing cannot lock out the rest.
const MOST_CLIENTS: usize = 32;
/// How long a client has to send its request and to read the answer.
const CLIENT_TIME: Duration = Duration::from_secs(30);
const LONGEST_REQUEST: usize = 32 * 1024;

/// A port that has been taken, and is not served yet.
#[derive(Debug)]
pub struct Listening {
    socket: TcpListener,
    address: SocketAddr,
    /// As the user wrote it.
    host: String,
}

impl Listening {
    /// Listens at `HOST:PORT`. Port 0 takes any that is free.
    pub fn bind(address: &str) -> io::Result<Self> {
        let explain = |error: io::Error| {
            let cause = match error.kind() {
                ErrorKind::AddrInUse => {
                    "the port is in use; stop the program that has it, or choose another".into()
                }
                ErrorKind::AddrNotAvailable => "this computer does not have that address".into(),
                ErrorKind::InvalidInput => format!("write HOST:PORT, such as {DEFAULT_ADDRESS}"),
                _ => error.to_string(),
            };
            io::Error::new(error.kind(), format!("cannot listen on {address}: {cause}"))
        };
        let socket = TcpListener::bind(address.trim()).map_err(explain)?;
        socket.set_nonblocking(true)?;
        let host = address.trim().rsplit_once(':').unwrap_or_default().0;
        Ok(Listening {
            address: socket.local_addr()?,
            host: host.into(),
            socket,
        })
    }

    /// Where it listens, with the port that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// A running HTTP server. Dropping it closes every connection and frees the port.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub(crate) fn start(at: Listening, monitor: Monitor, cell: CellHandle) -> io::Result<Self> {
        let local_name = at
            .address
            .ip()
            .to_canonical()
            .is_loopback()
            .then_some(at.host);
        let ((stop, stopped), (tell, started)) = (oneshot::channel(), std::sync::mpsc::channel());
        // The runtime is made and dropped on its thread, since the caller may be inside another.
        let serve = move || -> io::Result<_> {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build()?;
            let socket =
                runtime.block_on(async { tokio::net::TcpListener::from_std(at.socket) })?;
            runtime.spawn(accept(socket, Site::new(monitor, cell, local_name)));
            Ok(runtime)
        };
        let thread = thread::Builder::new().name("http".into()).spawn(move || {
            let (runtime, result) = match serve() {
                Ok(runtime) => (Some(runtime), Ok(())),
                Err(error) => (None, Err(error)),
            };
            let _ = tell.send(result);
            runtime.map(|runtime| runtime.block_on(stopped));
        })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Server {
            address: at.address,
            running: Some((stop, thread)),
        })
    }

    /// Where it listens, with the port that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(socket: tokio::net::TcpListener, site: Site) {
    let (site, mut clients) = (Arc::new(site), VecDeque::<AbortHandle>::new());
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            // Out of file descriptors, most likely, which trying again at once would not cure.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        clients.retain(|client| !client.is_finished());
        if clients.len() == MOST_CLIENTS {
            clients.pop_front().inspect(AbortHandle::abort);
        }
        clients.push_back(tokio::spawn(answer(stream, site.clone())).abort_handle());
        // Each client gets a turn before the next is let in, so a burst pushes out no one who asked.
        tokio::task::yield_now().await;
    }
}

async fn answer(stream: TcpStream, site: Arc<Site>) {
    let site = &site;
    let service =
        service_fn(|request| async move { Ok::<_, Infallible>(site.answer(request).await) });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(LONGEST_REQUEST)
        .serve_connection(TokioIo::new(stream), service);
    // A client that leaves, stalls or talks nonsense is its own concern.
    let _ = tokio::time::timeout(CLIENT_TIME, connection).await;
}
