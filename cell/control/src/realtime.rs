//! Keeps a busy computer from delaying the pump, the links and the watchdog.

use std::io;
use std::thread;

use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, CpuSet, capabilities, sched_setaffinity};
use thread_priority::{RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};
use uniflow::{Executor, Pool};

/// What a cell asks of the system. If any of it is refused, the cell does not start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Realtime {
    /// The pump's `SCHED_FIFO` priority, from 1 to 98. The links and the watchdog get one more,
    /// so that they can stop the devices while the pump is stuck.
    pub priority: Option<u8>,
    /// The only CPU that the pump and the links run on.
    pub cpu: Option<usize>,
    /// Keeps all of the process's memory in RAM, for the rest of its life.
    pub lock_memory: bool,
}

impl Realtime {
    /// The highest [`priority`](Self::priority).
    pub const HIGHEST: u8 = 98;

    /// Tries every setting, and locks the memory.
    pub(crate) fn prepare(self) -> io::Result<()> {
        if let Some(priority) = self.priority.filter(|p| !(1..=Self::HIGHEST).contains(p)) {
            let message = format!("a priority is from 1 to {}, not {priority}", Self::HIGHEST);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        self.above().spawning(|| Ok(()))?;
        if self.lock_memory {
            lock_memory()
        } else {
            Ok(())
        }
    }

    /// For the threads that must be able to interrupt the pump.
    pub(crate) fn above(self) -> Realtime {
        let priority = self.priority.map(|priority| priority + 1);
        Realtime { priority, ..self }
    }

    /// Calls `spawn` on a thread with this priority and CPU, which the threads it starts inherit.
    pub(crate) fn spawning<T: Send>(
        self,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        if !self.moves_threads() {
            return spawn();
        }
        let work = || {
            self.cpu.map_or(Ok(()), pin)?;
            self.priority.map_or(Ok(()), raise)?;
            spawn()
        };
        let ended = thread::scope(|scope| scope.spawn(work).join());
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// An executor whose threads are like the caller's, if the pump's would differ. Threads that
    /// the pump starts have its priority and its CPU, and a long job there would stop it.
    pub(crate) fn executor(self, threads: usize) -> io::Result<Option<impl Executor + Send>> {
        if !self.moves_threads() {
            return Ok(None);
        }
        let (sender, jobs) = flume::unbounded();
        thread::Builder::new().name("jobs".into()).spawn(move || {
            let pool = Pool::new(threads);
            jobs.iter().for_each(|job| pool.execute(job));
        })?;
        Ok(Some(Elsewhere(sender)))
    }

    fn moves_threads(self) -> bool {
        self.priority.is_some() || self.cpu.is_some()
    }
}

struct Elsewhere(flume::Sender<Box<dyn FnOnce() + Send>>);

impl Executor for Elsewhere {
    fn execute(&self, work: Box<dyn FnOnce() + Send>) {
        // Work that is dropped reads as failed.
        let _ = self.0.send(work);
    }
}

fn pin(cpu: usize) -> io::Result<()> {
    let mut only = CpuSet::new();
    if cpu < CpuSet::MAX_CPU {
        only.set(cpu);
    }
    sched_setaffinity(None, &only).map_err(|_| {
        let message = format!(
            "CPU {cpu} does not exist, or this process may not use it; `lscpu` lists them, from 0"
        );
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })
}

fn raise(priority: u8) -> io::Result<()> {
    let level = ThreadPriority::Crossplatform(priority.try_into().map_err(io::Error::other)?);
    let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
    let thread = thread_priority::thread_native_id();
    thread_priority::set_thread_priority_and_policy(thread, level, policy).map_err(|_| {
        refused(format!(
            "real-time priority was refused; allow at least {priority} with `LimitRTPRIO=` in the \
             systemd unit, `rtprio` in /etc/security/limits.conf or Docker's `--ulimit rtprio=`"
        ))
    })
}

fn lock_memory() -> io::Result<()> {
    // Under a limit, locking may succeed and a later allocation fail, which would end the process
    // with nothing stopped.
    let unlimited = getrlimit(Resource::Memlock).current.is_none()
        || capabilities(None)?
            .effective
            .contains(CapabilitySet::IPC_LOCK);
    if unlimited && mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE).is_ok() {
        return Ok(());
    }
    Err(refused(
        "locking memory was refused; lift the limit with `LimitMEMLOCK=infinity` in the systemd \
         unit, `memlock unlimited` in /etc/security/limits.conf or Docker's `--ulimit memlock=-1`",
    ))
}

fn refused(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, message.into())
}
