//! The pump's doorbell under loom, which tries every interleaving. A lost wake shows as a deadlock.

#[path = "../../src/doorbell.rs"]
mod doorbell;

mod sync {
    pub(crate) use loom::sync::Mutex;
    pub(crate) use loom::sync::atomic::AtomicBool;
    pub(crate) use loom::thread;
}

use doorbell::Doorbell;
use loom::sync::atomic::{AtomicU8, Ordering::Relaxed};
use loom::thread;
use std::sync::Arc;

/// The pump's loop: a round, then a sleep unless the bell has rung.
fn pump<M>(bell: &Doorbell<M>, mut round: impl FnMut(bool) -> bool) {
    while !round(bell.answer()) {
        while !bell.is_rung() {
            thread::park();
        }
    }
}

#[test]
fn what_is_written_before_a_wake_is_seen_by_a_round() {
    loom::model(|| {
        let shared = Arc::new((Doorbell::new(()), [AtomicU8::new(0), AtomicU8::new(0)]));
        for input in 0..2 {
            let shared = shared.clone();
            thread::spawn(move || {
                shared.1[input].store(1, Relaxed);
                shared.0.ring();
            });
        }
        pump(&shared.0, |_| {
            shared.1.iter().all(|input| input.load(Relaxed) == 1)
        });
    });
}

#[test]
fn every_post_arrives_once_and_in_its_senders_order() {
    loom::model(|| {
        let bell = Arc::new(Doorbell::new(Vec::new()));
        for posts in [&[1, 2][..], &[3]] {
            let bell = bell.clone();
            thread::spawn(move || {
                posts
                    .iter()
                    .for_each(|&post| bell.deliver(|mail| mail.push(post)))
            });
        }
        let mut received = Vec::new();
        pump(&bell, |rung| {
            if rung {
                received.append(&mut bell.mail(std::mem::take));
            }
            received.len() >= 3
        });
        received.retain(|&post| post != 3);
        assert_eq!(received, [1, 2]);
    });
}
