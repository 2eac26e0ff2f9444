//! Other processes: the product's binaries, its peers and the floors.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// How long anything may take before the benchmark gives up.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A program that `scripts/bench` has built into the same folder as this one.
pub fn built(name: &str) -> Command {
    Command::new(std::env::current_exe().unwrap().with_file_name(name))
}

pub fn python(peer: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("peers")
            .join(peer),
    );
    command
}

pub fn floor(name: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--floor", name]);
    command
}

/// A cell file in a folder of its own, which is also where the cell keeps its state.
pub struct CellFile(TempDir);

impl CellFile {
    pub fn new(text: &str) -> Self {
        // Not the system's temporary folder, which may be in memory and would flatter the store.
        let beside = std::env::current_exe().unwrap().with_file_name("");
        let file = CellFile(TempDir::new_in(beside).unwrap());
        fs::write(file.path(), text).unwrap();
        file
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("cell.yaml")
    }

    pub fn uniflow(&self, subcommand: &str) -> Command {
        let mut command = built("uniflow");
        command
            .arg(subcommand)
            .arg(self.path())
            .current_dir(self.folder());
        command.env("XDG_STATE_HOME", self.0.path());
        command
    }

    pub fn node(&self, name: &str) -> Command {
        let mut command = built("uniflow_node");
        command.args(["--ros-args", "-r", &format!("__node:={name}")]);
        command.args(["-p", &format!("cell:={}", self.path().display())]);
        command.args(["-p", &format!("http:='{}'", free_address())]);
        command.env("XDG_STATE_HOME", self.0.path());
        command
    }
}

/// It is killed when dropped, and its log is shown if the benchmark has failed.
pub struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(log.path()).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output());
        let child = child.spawn().unwrap_or_else(|e| panic!("{command:?}: {e}"));
        Process { child, log }
    }

    /// Waits for it to end well.
    pub fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }

    /// The processor time of all its threads so far, in nanoseconds.
    pub fn cpu(&mut self) -> f64 {
        assert!(self.child.try_wait().unwrap().is_none(), "it has ended");
        self.threads().map(|thread| schedstat(&thread, 0)).sum()
    }

    /// How often the thread of this name has been run.
    pub fn wakes(&self, name: &str) -> f64 {
        let is_it = |thread: &PathBuf| read(thread.join("comm")).trim() == name;
        schedstat(&self.threads().find(is_it).unwrap(), 2)
    }

    /// The most memory that it has held, in megabytes.
    pub fn peak_memory(&self) -> f64 {
        let status = read(format!("/proc/{}/status", self.child.id()).into());
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:");
        words.nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    fn threads(&self) -> impl Iterator<Item = PathBuf> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        threads.map(|thread| thread.unwrap().path())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = read(self.log.path().into());
            log.lines().take(20).for_each(|line| eprintln!("{line}"));
        }
    }
}

/// Empty for a thread that has ended meanwhile.
fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn schedstat(thread: &Path, field: usize) -> f64 {
    let text = read(thread.join("schedstat"));
    let field = text.split_whitespace().nth(field);
    field.map_or(0.0, |field| field.parse().unwrap())
}

pub fn free_address() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().to_string()
}

/// Tries until it gives something.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain");
        sleep(Duration::from_millis(1));
    }
}

/// Fetches a page, as soon as the server listens.
pub fn get(address: &str, path: &str) -> Vec<u8> {
    let mut stream = eventually(|| TcpStream::connect(address).ok());
    let request = format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    assert_eq!(&reply[9..12], b"200", "{path}");
    reply
}
