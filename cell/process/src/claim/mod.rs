//! One controller for each output, among all the processes and users of this computer.
//!
//! Each posts its own notice before it reads the others'. So of two that overlap, at least one
//! sees the other.

mod board;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use parking_lot::Mutex;

use crate::Outputs;
use board::{Neighbour, Posting};
pub(crate) use board::{Notice, Role};

/// How long a process may take to say what it drives.
const ANSWER_LIMIT: Duration = Duration::from_secs(3);
/// A backstop has devices to watch, and loses nothing if it misses an answer.
const BACKSTOP_ANSWER_LIMIT: Duration = Duration::from_millis(100);
/// How long a backstop may take to close its links.
const TAKE_OVER_LIMIT: Duration = Duration::from_secs(10);

/// The sole right to drive some outputs. It ends when it is dropped, or its process ends.
pub struct Claim {
    notice: Arc<Mutex<Notice>>,
    postings: Vec<Posting>,
}

impl Claim {
    /// Claims `outputs` for `who`, such as "the cell `press`". If a controller has any of them,
    /// the error is [`ErrorKind::ResourceBusy`] and names it.
    pub fn new(who: String, mut outputs: Outputs) -> io::Result<Claim> {
        outputs.look_up();
        let notice = Notice {
            id: format!("{} {:?}", process::id(), SystemTime::now()),
            role: Role::Starting,
            who,
            outputs,
        };
        let is_needed = !notice.outputs.0.is_empty();
        let _turn = is_needed.then(|| board::take_turn(ANSWER_LIMIT));
        let claim = Claim::post(notice)?;
        match claim.obstacle(|role| role != Role::Backstop) {
            Some(refusal) => Err(refusal),
            None => Ok(claim),
        }
    }

    /// Waits until the backstop of an earlier controller has let go of the outputs, if there is
    /// one. Call it last before opening the links, so that a start which fails leaves that at work.
    pub fn take_over(&self) -> io::Result<()> {
        self.notice.lock().role = Role::Driving;
        let end = Instant::now() + TAKE_OVER_LIMIT;
        while let Some(refusal) = self.obstacle(|role| role == Role::Backstop) {
            if Instant::now() > end {
                return Err(refusal);
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Posts a notice, whoever else has one.
    pub(crate) fn post(notice: Notice) -> io::Result<Claim> {
        let driven = notice.outputs.0.iter();
        let links: BTreeSet<_> = driven.flat_map(|it| it.aliases.clone()).collect();
        let notice = Arc::new(Mutex::new(notice));
        let post = |link: &String| Posting::new(link, notice.clone());
        let postings = links.iter().map(post).collect::<io::Result<_>>();
        let postings = postings.map_err(|error| {
            io::Error::other(format!("the cell's outputs cannot be claimed: {error}"))
        })?;
        Ok(Claim { notice, postings })
    }

    pub(crate) fn notice(&self) -> Notice {
        self.notice.lock().clone()
    }

    /// Gives up all but these devices.
    pub(crate) fn keep_only(&self, devices: &[String]) {
        let outputs = &mut self.notice.lock().outputs;
        outputs.0.retain(|driven| devices.contains(&driven.device));
    }

    /// The devices that another controller is about to drive.
    pub(crate) fn wanted_by_others(&self) -> Vec<String> {
        let ours = self.notice();
        let neighbours = self.neighbours(BACKSTOP_ANSWER_LIMIT);
        let notices = neighbours.filter_map(|neighbour| neighbour.notice);
        let driving: Vec<_> = notices
            .filter(|theirs| theirs.id != ours.id && theirs.role == Role::Driving)
            .collect();
        let wanted = (ours.outputs.0.into_iter())
            .filter(|driven| (driving.iter()).any(|it| driven.shared_with(&it.outputs).is_some()));
        wanted.map(|driven| driven.device).collect()
    }

    fn neighbours(&self, limit: Duration) -> impl Iterator<Item = Neighbour> {
        (self.postings.iter()).flat_map(move |posting| posting.neighbours(limit))
    }

    /// The first process in such a role that has one of the outputs, or will not say.
    fn obstacle(&self, counts: impl Fn(Role) -> bool) -> Option<io::Error> {
        let ours = self.notice();
        let message = self.neighbours(ANSWER_LIMIT).find_map(|neighbour| {
            let Some(theirs) = &neighbour.notice else {
                let (link, process) = (&neighbour.link, neighbour.process());
                return Some(format!(
                    "{link} is in use by a controller that does not answer, {process}; \
                     end that one first"
                ));
            };
            let is_rival = theirs.id != ours.id && counts(theirs.role);
            let shared = is_rival.then(|| ours.outputs.shared_with(&theirs.outputs))??;
            let (who, process) = (&theirs.who, neighbour.process());
            Some(format!(
                "{shared} is already driven by {who}, {process}; end that one first"
            ))
        })?;
        Some(io::Error::new(ErrorKind::ResourceBusy, message))
    }
}
