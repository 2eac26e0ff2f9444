//! Where the processes of one computer post what they drive, and read what the others do.
//!
//! A notice is a listening socket in Linux's abstract namespace, named after a link. Such a socket
//! has no file and no permissions, so every user sees it, and it goes when its process does.
//! Whoever connects is sent the notice. Nothing is ever read from a caller.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::{Shutdown, getsockopt, shutdown, sockopt::PeerCredentials};
use nix::unistd::{Pid, Uid, User};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Outputs;

/// How many notices one link can have. A cell posts two.
const SLOTS: usize = 128;
const LARGEST_NOTICE: u64 = 16 << 20;
const WRITE_LIMIT: Duration = Duration::from_millis(500);

/// What a process says of itself. Other releases read it, so fields may only be added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Notice {
    /// A controller and its backstop have the same.
    pub id: String,
    pub role: Role,
    /// Such as "the cell `press`".
    pub who: String,
    pub outputs: Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// A controller that has opened no link, and may yet fail to start.
    Starting,
    Driving,
    /// It gives way to a controller that is driving.
    Backstop,
}

/// Another process with a notice on one of our links.
pub(crate) struct Neighbour {
    pub link: String,
    /// `None` if it does not answer, as when it is frozen.
    pub notice: Option<Notice>,
    pid: i32,
    uid: u32,
}

/// A notice on one link, until it is dropped.
pub(crate) struct Posting {
    socket: Arc<UnixListener>,
    thread: Option<JoinHandle<()>>,
    link: String,
    slot: usize,
}

impl Posting {
    pub(crate) fn new(link: &str, notice: Arc<Mutex<Notice>>) -> io::Result<Posting> {
        let bind = |slot| match UnixListener::bind_addr(&address(link, slot)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => None,
            bound => Some(bound.map(|socket| (slot, Arc::new(socket)))),
        };
        let full = || Err(io::Error::other(format!("too many cells use {link}")));
        let (slot, socket) = (0..SLOTS).find_map(bind).unwrap_or_else(full)?;
        let listener = socket.clone();
        let answer = move || answer(&listener, &notice);
        Ok(Posting {
            thread: Some(thread::Builder::new().name("claim".into()).spawn(answer)?),
            socket,
            link: link.into(),
            slot,
        })
    }

    /// The others on this link. Each has `limit` to answer.
    pub(crate) fn neighbours(&self, limit: Duration) -> impl Iterator<Item = Neighbour> {
        let others = (0..SLOTS).filter(|slot| *slot != self.slot);
        others.filter_map(move |slot| ask(&self.link, slot, limit))
    }
}

impl Drop for Posting {
    fn drop(&mut self) {
        // This ends the thread's `accept`, and refuses callers even while a child process that is
        // starting shares the descriptor.
        if shutdown(self.socket.as_raw_fd(), Shutdown::Both).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}

impl Neighbour {
    /// As in "process 412 of user cell".
    pub(crate) fn process(&self) -> String {
        let user = User::from_uid(Uid::from_raw(self.uid)).ok().flatten();
        let user = user.map_or(self.uid.to_string(), |user| user.name);
        match self.pid {
            0 => format!("a process of user {user} in another container"),
            pid => format!("process {pid} of user {user}"),
        }
    }
}

/// Waits until no other process is claiming, so that of two that start together one gets through.
/// Without its turn a claim is still sound, but both may be refused.
pub(crate) fn take_turn(limit: Duration) -> Option<UnixListener> {
    let end = Instant::now() + limit;
    loop {
        match UnixListener::bind_addr(&address("turn", 0)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && Instant::now() < end => {
                thread::sleep(Duration::from_millis(2));
            }
            bound => return bound.ok(),
        }
    }
}

fn address(link: &str, slot: usize) -> SocketAddr {
    let name = format!("uniflow/{:x}/{slot}", Sha256::digest(link));
    SocketAddr::from_abstract_name(name).expect("the name is shorter than 107 bytes")
}

fn answer(listener: &UnixListener, notice: &Mutex<Notice>) {
    loop {
        match listener.accept() {
            Ok((mut caller, _)) => {
                let text = serde_json::to_vec(&*notice.lock()).unwrap_or_default();
                let _ = caller.set_write_timeout(Some(WRITE_LIMIT));
                let _ = caller.write_all(&text);
            }
            Err(error) if error.kind() == ErrorKind::InvalidInput => return,
            // The process is out of descriptors or memory, which may pass.
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
    }
}

fn ask(link: &str, slot: usize, limit: Duration) -> Option<Neighbour> {
    let stream = UnixStream::connect_addr(&address(link, slot)).ok()?;
    let peer = getsockopt(&stream, PeerCredentials).ok()?;
    // A child that a dead controller had forked may still hold the socket.
    if peer.pid() > 0
        && nix::sys::signal::kill(Pid::from_raw(peer.pid()), None) == Err(Errno::ESRCH)
    {
        return None;
    }
    let mut text = Vec::new();
    let read = (stream.set_read_timeout(Some(limit)))
        .and_then(|()| (&stream).take(LARGEST_NOTICE).read_to_end(&mut text));
    let has_hung_up = !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    if has_hung_up && text.is_empty() {
        return None;
    }
    Some(Neighbour {
        link: link.into(),
        notice: serde_json::from_slice(&text).ok(),
        pid: peer.pid(),
        uid: peer.uid(),
    })
}
