//! Keeps what ends the controller from ending its backstop too.

use std::ffi::CString;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::{env, fs, io};

use nix::fcntl::OFlag;
use nix::sys::mman::{MlockAllFlags, mlockall};
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{close, setsid};
use signal_hook::consts::{SIGHUP, SIGTERM};

pub(super) fn from_controller(name: &str) -> io::Result<()> {
    // Ctrl-C, a closed terminal and a kill of the process group reach only the controller's session.
    setsid()?;
    // When the controller dies, systemd sends SIGTERM to all that is left of its service.
    SigSet::all().thread_block()?;
    for signal in [SIGTERM, SIGHUP] {
        // A thread that a library has started before `main` does not block them.
        signal_hook::flag::register(signal, Arc::default())?;
    }
    prctl::set_name(&CString::new(name)?)?;
    // This takes privilege. Without it, the kernel still picks the larger process first.
    let _ = fs::write("/proc/self/oom_score_adj", "-1000");
    close_inherited()
}

/// For when the cell file has been checked, and no other file will be read.
pub(super) fn from_disk(lock_memory: bool) -> io::Result<()> {
    env::set_current_dir("/")?;
    if lock_memory {
        mlockall(MlockAllFlags::MCL_CURRENT | MlockAllFlags::MCL_FUTURE)?;
    }
    Ok(())
}

/// C libraries and shells leave sockets, pipes and locks open across `exec`, and a controller that
/// restarts needs them back. Whatever Rust code has opened is marked to close on `exec`, and stays.
fn close_inherited() -> io::Result<()> {
    let entries: Vec<_> = fs::read_dir("/proc/self/fdinfo")?.flatten().collect();
    for entry in entries {
        let descriptor = entry.file_name().to_string_lossy().parse::<RawFd>();
        let info = fs::read_to_string(entry.path()).unwrap_or_default();
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:"));
        let flags = flags.and_then(|flags| i32::from_str_radix(flags.trim(), 8).ok());
        if let (Ok(descriptor @ 3..), Some(flags)) = (descriptor, flags)
            && flags & OFlag::O_CLOEXEC.bits() == 0
        {
            let _ = close(descriptor);
        }
    }
    Ok(())
}
