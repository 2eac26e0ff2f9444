//! Which computers can reach the node. By default it is this one only.
//!
//! `ROS_AUTOMATIC_DISCOVERY_RANGE` cannot decide that. A distribution's setup script sets it to
//! `SUBNET` unasked, and Humble ignores it. Even under `LOCALHOST` Fast DDS listens on every
//! interface, and answers any computer that names this one as a peer. So the node gives Fast DDS a
//! profile that binds it to loopback, unless the user says otherwise with `UNIFLOW_REACH`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use tempfile::{NamedTempFile, TempPath};

use super::ffi;

const REACH: &str = "UNIFLOW_REACH";
const RANGE: &str = "ROS_AUTOMATIC_DISCOVERY_RANGE";
const PEERS: &str = "ROS_STATIC_PEERS";
const TRANSPORTS: &str = "FASTDDS_BUILTIN_TRANSPORTS";
/// The variables that name a profile, in Fast DDS 2 and 3.
const PROFILE: [&str; 2] = [
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
];
/// The variables that send Fast DDS to a discovery server.
const SERVER: [&str; 3] = [
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
];
/// The profiles that Fast DDS reads from the working folder.
const PROFILE_FILES: [&str; 2] = [
    "DEFAULT_FASTRTPS_PROFILES.xml",
    "DEFAULT_FASTDDS_PROFILES.xml",
];

const NOT_CONFINED: &str = "the node cannot be kept to this computer";

#[derive(Debug, PartialEq)]
pub(crate) enum Reach {
    /// The node listens on loopback only.
    ThisComputer,
    /// The user has opened the node to whatever ROS's own settings let in.
    Network,
    /// The user has not opened the node, but it cannot be kept to loopback, for this reason.
    Unconfined(String),
}

impl Reach {
    /// Decides from the environment, and sets the middleware up to match.
    /// It must run before any thread starts. The path is that of the profile, which it deletes.
    pub(crate) fn apply() -> Result<(Reach, Option<TempPath>), String> {
        let own_profile = PROFILE_FILES
            .into_iter()
            .find(|file| Path::new(file).exists());
        let reach = Reach::decide(setting, &ffi::middleware(), own_profile)?;
        let profile = match reach {
            Reach::ThisComputer => {
                bind_to_loopback();
                Some(include_str!("loopback.xml"))
            }
            Reach::Network => {
                // Over shared memory, a client of another user on this computer would get no answer.
                if setting(TRANSPORTS).is_none() {
                    ffi::set_env(TRANSPORTS, "UDPv4");
                }
                let has_own =
                    own_profile.is_some() || PROFILE.into_iter().any(|it| setting(it).is_some());
                (!has_own).then_some(include_str!("network.xml"))
            }
            // Only a simulated cell will run, and it should at least not look for other computers.
            Reach::Unconfined(_) => {
                ffi::set_env(RANGE, "LOCALHOST");
                ffi::set_env("ROS_LOCALHOST_ONLY", "1");
                None
            }
        };
        let profile = profile.map(install_profile).transpose().map_err(|error| {
            format!(
                "the Fast DDS profile cannot be written; set TMPDIR to a writable folder: {error}"
            )
        })?;
        Ok((reach, profile))
    }

    fn decide(
        setting: impl Fn(&str) -> Option<String>,
        middleware: &str,
        own_profile: Option<&str>,
    ) -> Result<Reach, String> {
        let is_told_local = match setting(REACH).as_deref() {
            Some("network") => return Ok(Reach::Network),
            // No setup script names peers, so that is the user's own choice.
            None if setting(PEERS).is_some() => return Ok(Reach::Network),
            None => false,
            Some("local") => true,
            Some(other) => {
                return Err(format!(
                    "{REACH} must be `local` or `network`, not {other:?}"
                ));
            }
        };
        if !middleware.starts_with("rmw_fastrtps") {
            let cause =
                format!("only Fast DDS can be bound to loopback, and this is {middleware:?}");
            return Ok(Reach::Unconfined(cause));
        }
        // The user's own set-up of Fast DDS is replaced only on request.
        let own_variable = PROFILE
            .into_iter()
            .chain(SERVER)
            .find(|name| setting(name).is_some());
        Ok(match own_variable.or(own_profile) {
            Some(own) if !is_told_local => Reach::Unconfined(format!(
                "{own} sets up Fast DDS, unless you set {REACH}=local to ignore it"
            )),
            _ => Reach::ThisComputer,
        })
    }

    /// Checks the sockets that the middleware has opened. Fast DDS falls back to listening on
    /// every interface if it does not understand a profile. `earlier` are the [`open_files`] from
    /// before ROS started, such as the sockets that a node inherits from `ros2 launch`.
    pub(crate) fn verify(&self, earlier: &[PathBuf]) -> Result<(), String> {
        if *self != Reach::ThisComputer {
            return Ok(());
        }
        match listens_beyond_loopback(earlier) {
            Ok(false) => Ok(()),
            Ok(true) => Err(format!(
                "{NOT_CONFINED}: Fast DDS did not take the loopback profile"
            )),
            Err(error) => Err(format!(
                "{NOT_CONFINED}: its sockets cannot be listed: {error}"
            )),
        }
    }

    /// Fails if computers that the user has not let in could command the cell.
    pub(crate) fn admit_real_cell(&self) -> Result<(), String> {
        match self {
            Reach::ThisComputer | Reach::Network => Ok(()),
            Reach::Unconfined(cause) => Err(format!(
                "{NOT_CONFINED}: {cause}. To run a real cell all the same, limit who can reach it \
                 yourself and set {REACH}=network"
            )),
        }
    }
}

/// The line of the log that says who can command the cell.
impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let domain = domain();
        match self {
            Reach::ThisComputer => write!(
                f,
                "only this computer can command the cell, on ROS domain {domain}; \
                 {REACH}=network lets others in"
            ),
            Reach::Network => {
                write!(
                    f,
                    "other computers can command the cell, on ROS domain {domain}"
                )?;
                for name in [RANGE, PEERS, "ROS_SECURITY_STRATEGY"] {
                    if let Some(value) = setting(name) {
                        write!(f, "; {name}={value}")?;
                    }
                }
                Ok(())
            }
            Reach::Unconfined(cause) => write!(
                f,
                "other computers may be able to command the cell, on ROS domain {domain}, \
                 so only a simulated one can run: {cause}"
            ),
        }
    }
}

/// The ROS domain. rcl has refused one that is not a number.
pub(crate) fn domain() -> u32 {
    let given = setting("ROS_DOMAIN_ID").and_then(|id| id.trim().parse().ok());
    given.unwrap_or(0)
}

/// An environment variable. As in ROS, an empty one counts as not set.
fn setting(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into())
}

/// Fast DDS takes a profile only from a file on disk.
fn install_profile(text: &str) -> io::Result<TempPath> {
    let mut profile = NamedTempFile::with_prefix("uniflow-dds-")?;
    profile.write_all(text.as_bytes())?;
    for name in PROFILE {
        ffi::set_env(name, profile.path());
    }
    Ok(profile.into_temp_path())
}

/// Clears away every setting that would undo the loopback profile.
fn bind_to_loopback() {
    // A child process must not take that profile for the user's own.
    ffi::set_env(REACH, "local");
    ffi::set_env("SKIP_DEFAULT_XML_FILE", "1");
    // With any other range, or with these variables, ROS adds to the profile or replaces it.
    ffi::set_env(RANGE, "SYSTEM_DEFAULT");
    for name in [PEERS, "ROS_LOCALHOST_ONLY"].into_iter().chain(SERVER) {
        ffi::remove_env(name);
    }
}

/// The files and sockets that this process has open.
pub(crate) fn open_files() -> Vec<PathBuf> {
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    entries
        .flat_map(|entry| fs::read_link(entry.path()))
        .collect()
}

/// Whether this process has a new UDP socket that is bound to anything but 127.0.0.1.
fn listens_beyond_loopback(earlier: &[PathBuf]) -> io::Result<bool> {
    let mut open = open_files();
    open.retain(|file| !earlier.contains(file));
    let loopback = format!("{:08X}:", u32::from_ne_bytes([127, 0, 0, 1]));
    let table = fs::read_to_string("/proc/self/net/udp")?;
    Ok(table.lines().skip(1).any(|row| {
        let columns: Vec<_> = row.split_whitespace().collect();
        let [_, address, _, _, _, _, _, _, _, inode, ..] = columns[..] else {
            return false;
        };
        open.contains(&format!("socket:[{inode}]").into()) && !address.starts_with(&loopback)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAST_DDS: &str = "rmw_fastrtps_cpp";

    fn decide(env: &[(&str, &str)], middleware: &str) -> Result<Reach, String> {
        let setting = |name: &str| env.iter().find(|it| it.0 == name).map(|it| it.1.into());
        Reach::decide(setting, middleware, None)
    }

    #[test]
    fn only_the_users_own_word_opens_the_node() {
        for (env, reach) in [
            (&[][..], Reach::ThisComputer),
            (&[(RANGE, "SUBNET")], Reach::ThisComputer),
            (&[(RANGE, "SYSTEM_DEFAULT")], Reach::ThisComputer),
            (&[(REACH, "network")], Reach::Network),
            (&[(PEERS, "panel")], Reach::Network),
            (&[(PEERS, "panel"), (REACH, "local")], Reach::ThisComputer),
            (
                &[(PROFILE[0], "own.xml"), (REACH, "local")],
                Reach::ThisComputer,
            ),
        ] {
            assert_eq!(decide(env, FAST_DDS), Ok(reach), "{env:?}");
        }
        assert!(decide(&[(REACH, "lokal")], FAST_DDS).is_err());
    }

    #[test]
    fn a_real_cell_is_refused_where_the_node_cannot_be_kept_to_loopback() {
        let refused = |reach: Result<Reach, String>| reach.unwrap().admit_real_cell().is_err();
        for middleware in ["rmw_zenoh_cpp", "rmw_cyclonedds_cpp", ""] {
            assert!(refused(decide(&[], middleware)));
            assert!(refused(decide(&[(REACH, "local")], middleware)));
            assert!(!refused(decide(&[(REACH, "network")], middleware)));
        }
        for name in PROFILE.into_iter().chain(SERVER) {
            assert!(refused(decide(&[(name, "own")], FAST_DDS)));
        }
        assert!(refused(Reach::decide(
            |_| None,
            FAST_DDS,
            Some(PROFILE_FILES[0])
        )));
    }
}
