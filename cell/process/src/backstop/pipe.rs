//! The controller's end of the backstop's standard input, once the order has been sent.

use std::io::Write;
use std::process::Child;
use std::thread;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::Word;

#[derive(Default)]
pub(super) struct Pipe {
    /// `None` while a backstop that has died is being replaced.
    child: Option<Child>,
    /// The last note, which a replacement needs too.
    note: Option<String>,
}

impl Pipe {
    pub(super) fn connect(&mut self, child: Child) {
        // A backstop that is frozen must not hold up the controller.
        let input = child.stdin.as_ref().expect("it is piped");
        let _ = fcntl(input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
        self.child = Some(child);
        if let Some(note) = self.note.clone() {
            self.send(&Word::Note(note));
        }
    }

    pub(super) fn note(&mut self, note: String) {
        self.note = Some(note.clone());
        self.send(&Word::Note(note));
    }

    pub(super) fn hand_over(&mut self, unconfirmed: Vec<String>) {
        if unconfirmed.is_empty() {
            return self.end();
        }
        self.send(&Word::Ended(unconfirmed));
        if let Some(mut child) = self.child.take() {
            // A node outlives its cell, and must not collect dead children.
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
    }

    pub(super) fn end(&mut self) {
        self.child.take().into_iter().for_each(end);
    }

    /// A backstop that has missed a word is killed, and so replaced.
    fn send(&mut self, word: &Word) {
        let Some(child) = &mut self.child else { return };
        let line = format!("{}\n", serde_json::json!(word));
        let input = child.stdin.as_mut().expect("it is piped");
        if input.write_all(line.as_bytes()).is_err() {
            let _ = child.kill();
        }
    }
}

/// It is killed before its input closes, which it would take for the controller's death.
pub(super) fn end(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}
