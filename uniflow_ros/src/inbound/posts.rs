//! The topics `~/post` and `~/wake`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use r2r::QosProfile;
use r2r::std_msgs::msg::Empty;
use r2r::uniflow_msgs::msg::Post;
use uniflow_file::MAX_ARGS_BYTES;

use super::Gate;
use crate::ros::Spinner;
use crate::ros::args::Strict;
use crate::ros::stamp::{Stamp, Stamped};

const CALLER: &str = "the ROS topic ~/post";

/// How many posts may wait to be parsed. Past this, new ones are counted and dropped.
const QUEUE: usize = 1024;

/// What became of the messages on `~/post`. A topic has no way to answer.
#[derive(Default)]
pub(crate) struct PostCounts {
    pub(crate) delivered: AtomicU64,
    pub(crate) refused: AtomicU64,
    pub(crate) dropped: AtomicU64,
}

pub(super) fn listen(spinner: &mut Spinner, shared: &Arc<Gate>) -> r2r::Result<Arc<PostCounts>> {
    let gate = shared.clone();
    spinner.listen(
        "~/wake",
        QosProfile::sensor_data().keep_last(1),
        move |_: Empty| {
            let _ = gate.cell().map(|cell| cell.wake());
        },
    )?;

    // Parsing has a thread of its own, so that a flood never keeps the spin thread from `~/stop`.
    let counts = Arc::<PostCounts>::default();
    let (queue, posts) = mpsc::sync_channel(QUEUE);
    let (gate, tally) = (shared.clone(), counts.clone());
    let thread = thread::Builder::new().name("ros-post".into());
    thread
        .spawn(move || deliver(&gate, posts, &tally))
        .expect("a thread can be started");

    let tally = counts.clone();
    spinner.listen(
        "~/post",
        QosProfile::default().keep_last(QUEUE),
        move |message: Stamped<Strict<Post>>| {
            let (Strict(post), stamp) = message.split();
            // A long post is refused here, so that the queue is bounded in bytes too.
            if post.name.len().max(post.payload.len()) > MAX_ARGS_BYTES {
                tally.refused.fetch_add(1, Relaxed);
            } else if queue.try_send((post, stamp)).is_err() {
                tally.dropped.fetch_add(1, Relaxed);
            }
        },
    )?;
    Ok(counts)
}

fn deliver(gate: &Gate, posts: mpsc::Receiver<(Post, Stamp)>, counts: &PostCounts) {
    let mut quiet_until = Instant::now();
    for (Post { name, payload }, stamp) in posts {
        let sent = super::post(name, &payload).and_then(|body| gate.send(CALLER, stamp, body));
        let Err(refusal) = sent.and_then(|reply| reply.wait()) else {
            counts.delivered.fetch_add(1, Relaxed);
            continue;
        };
        counts.refused.fetch_add(1, Relaxed);
        if Instant::now() >= quiet_until {
            quiet_until = Instant::now() + Duration::from_secs(1);
            tracing::warn!("a message on ~/post was refused: {refusal}");
        }
    }
}
