//! The simulators' end of a serial line.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use crate::PortConfig;
use crate::link::transport::{builder, explain_port};

const FLAGS: OFlags = OFlags::RDWR
    .union(OFlags::NOCTTY)
    .union(OFlags::NONBLOCK)
    .union(OFlags::CLOEXEC);

/// A path that leads to a pty while this lives, as one under `/dev/serial/by-id/` does to an adapter.
pub(super) struct Alias(PathBuf);

impl Drop for Alias {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A new pty's master, which reports a hang-up whenever nobody has `path` open.
pub(super) fn pty(path: &Path) -> io::Result<(File, Alias)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
    let name = ptsname(&master, Vec::new())?;
    let slave = rustix::fs::open(&name, FLAGS, Mode::empty())?;
    let mut settings = tcgetattr(&slave)?;
    settings.make_raw();
    tcsetattr(&slave, OptionalActions::Now, &settings)?;
    symlink(name.to_string_lossy().as_ref(), path)?;
    Ok((master.into(), Alias(path.into())))
}

/// A real serial port, set up as `config` says.
pub(super) fn port(config: &PortConfig) -> io::Result<File> {
    let explain = |error| io::Error::other(explain_port(&config.port, &error));
    // serialport gives no safe access to its descriptor, so it only sets the line up.
    let _setup = builder(config).exclusive(false).open().map_err(explain)?;
    Ok(rustix::fs::open(&config.port, FLAGS, Mode::empty())?.into())
}
