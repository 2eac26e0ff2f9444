//! Gets retained values and records into the store, without the pump ever waiting for the disk.
//!
//! All that changes goes into one batch, and a batch that fails goes again with the next.
//! So the store always holds the cell's whole state as of the end of some round.

use std::cell::{Cell, RefCell};
use std::io;
use std::iter::{from_fn, once};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use uniflow::{Control, Signal};
use uniflow_store::{Batch, Record, Storage};
use uniflow_value::{Args, Fault, Value, code};

use crate::api::mailbox::Responder;
use crate::runtime::Core;
use crate::{EventKind, Severity};

/// The pause before a batch that failed goes again, unless something new waits for it.
const RETRY: Duration = Duration::from_secs(1);
/// How long after a commit the storage is tidied. Steps that store tend to follow each other.
const TIDY_AFTER: Duration = Duration::from_millis(100);
/// How long a commit takes in virtual time, so that a kill can fall before its end.
const VIRTUAL_COMMIT: Duration = Duration::from_millis(5);
/// How many records may wait for a store that fails.
const MOST_UNWRITTEN: usize = 10_000;

type Written = (Batch, Result<(), String>);

/// Where batches go.
#[derive(Default)]
pub(crate) enum Keeper {
    /// Nowhere: this cell forgets everything when it ends.
    #[default]
    None,
    Thread(flume::Sender<Batch>, flume::Receiver<Written>),
    /// To this storage, on the pump's own thread and clock.
    Virtual(Box<dyn Storage>, Option<(Duration, Batch)>),
}

impl Keeper {
    /// Commits on a thread of its own, which calls `wake` after each and ends with the keeper.
    pub(crate) fn spawn(
        mut storage: Box<dyn Storage>,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<(Keeper, JoinHandle<()>)> {
        let ((send, batches), (tell, written)) = (flume::bounded::<Batch>(1), flume::bounded(1));
        let thread = thread::Builder::new().name("store".into()).spawn(move || {
            for first in &batches {
                let until = Instant::now() + TIDY_AFTER;
                let more =
                    || (Instant::now() < until).then(|| batches.recv_deadline(until).ok())?;
                for batch in once(first).chain(from_fn(more)) {
                    let result = storage.commit(&batch).map_err(|error| error.to_string());
                    let _ = tell.send((batch, result));
                    wake();
                }
                storage.tidy();
            }
        })?;
        Ok((Keeper::Thread(send, written), thread))
    }
}

/// The number of the batch that holds some change.
#[derive(Clone, Copy)]
pub(crate) struct Commit(u64);

#[derive(Default)]
pub(crate) struct Memory {
    keeper: RefCell<Keeper>,
    pending: RefCell<Batch>,
    /// How many batches have been sent, and how many of those have come back.
    sent: Cell<u64>,
    returned: Signal<u64>,
    /// The last batch that was written. It holds all before it.
    committed: Cell<u64>,
    failure: RefCell<String>,
    retry_at: Cell<Duration>,
    answers: RefCell<Vec<(Commit, Responder)>>,
    /// Stored values that no longer fit the cell file, by signal.
    pub(super) misfits: RefCell<std::collections::HashMap<usize, Value>>,
}

impl Memory {
    pub(crate) fn new(keeper: Keeper) -> Self {
        Memory {
            keeper: RefCell::new(keeper),
            ..Memory::default()
        }
    }

    pub(crate) fn close(&self) {
        self.keeper.take();
    }

    fn has_pending(&self) -> bool {
        let pending = self.pending.borrow();
        !pending.values.is_empty() || !pending.records.is_empty()
    }

    /// The commit that will hold all that has changed so far.
    pub(crate) fn latest(&self) -> Commit {
        Commit(self.sent.get() + u64::from(self.has_pending()))
    }

    /// The same, for someone who waits: a store that is failing is tried again at once.
    pub(crate) fn await_latest(&self) -> Commit {
        self.retry_at.set(Duration::ZERO);
        self.latest()
    }

    /// `None` until the commit is on the disk or has failed. A waiting step is woken then.
    pub(crate) fn result(&self, Commit(batch): Commit) -> Option<Result<(), Fault>> {
        let failed = || {
            Fault::new(
                code::STORE,
                format!("it could not be stored: {}", self.failure.borrow()),
            )
        };
        (self.returned.get() >= batch).then(|| {
            if self.committed.get() >= batch {
                Ok(())
            } else {
                Err(failed())
            }
        })
    }
}

impl Core {
    /// Has a retained signal's value stored.
    pub(crate) fn remember(&self, signal: usize, value: Value) {
        let name = &self.plan.signals[signal].name;
        let values = &mut self.memory.pending.borrow_mut().values;
        values.insert(name.to_string(), value);
        // A list of pockets means something else in a tray of another shape.
        if let Some(pallet) = self.plan.pallet_of(signal) {
            values.insert(format!("{name}.columns"), (pallet.columns as i64).into());
        }
    }

    /// Has a record stored, with the time, the recipe and the cell file's hash.
    pub(crate) fn record(&self, kind: &str, source: &str, fields: Args) -> Result<(), Fault> {
        if self.memory.pending.borrow().records.len() >= MOST_UNWRITTEN {
            return Err(Fault::new(
                code::STORE,
                format!(
                    "{MOST_UNWRITTEN} records wait for the store: {}",
                    self.memory.failure.borrow()
                ),
            ));
        }
        let time = match self.is_virtual {
            true => SystemTime::UNIX_EPOCH + self.now(),
            false => SystemTime::now(),
        };
        let recipe = uniflow::untracked(|| self.signals[self.plan.signal("recipe.name")?].get());
        let recipe = recipe
            .as_ref()
            .and_then(Value::as_str)
            .unwrap_or_default()
            .into();
        let record = Record {
            time,
            kind: kind.into(),
            source: source.into(),
            recipe,
            cell_hash: self.plan.hash.clone(),
            fields,
        };
        self.memory.pending.borrow_mut().records.push(record);
        Ok(())
    }

    /// Answers once all that has changed so far is stored.
    pub(crate) fn answer_when_stored(&self, answer: Responder) {
        self.memory
            .answers
            .borrow_mut()
            .push((self.memory.await_latest(), answer));
        self.answer_stored();
    }

    fn answer_stored(&self) {
        for (commit, answer) in self.memory.answers.take() {
            match self.memory.result(commit) {
                Some(result) => answer.send(result.map(|()| None).map_err(|fault| {
                    Fault::new(fault.code, format!("it is in force, but {}", fault.message))
                })),
                None => self.memory.answers.borrow_mut().push((commit, answer)),
            }
        }
    }

    /// Takes the store's answer to the batch that is out, at the start of a round.
    pub(crate) fn read_store(&self, pump: &Control) {
        let written = match &mut *self.memory.keeper.borrow_mut() {
            Keeper::None => None,
            Keeper::Thread(_, written) => written.try_recv().ok(),
            Keeper::Virtual(storage, out) => {
                out.take_if(|(due, _)| *due <= pump.now())
                    .map(|(_, batch)| {
                        let result = storage.commit(&batch).map_err(|error| error.to_string());
                        (batch, result)
                    })
            }
        };
        if let Some(written) = written {
            self.written(written);
        }
    }

    fn written(&self, (mut batch, result): Written) {
        let memory = &self.memory;
        match result {
            Ok(()) => {
                memory.committed.set(memory.sent.get());
                self.alarm_gone("store", code::STORE);
                batch.records.into_iter().for_each(|record| {
                    self.emit(EventKind::Record {
                        record: Arc::new(record),
                    })
                });
            }
            Err(cause) => {
                let newer = memory.pending.take();
                batch.values.extend(newer.values);
                batch.records.extend(newer.records);
                memory.pending.replace(batch);
                memory.retry_at.set(self.now() + RETRY);
                self.raise(
                    Severity::Alarm,
                    "store",
                    Fault::new(code::STORE, &*cause),
                    String::new(),
                );
                memory.failure.replace(cause);
            }
        }
        memory.returned.set(memory.sent.get());
        self.answer_stored();
    }

    /// Sends what has changed, at the end of a round, unless a batch is out.
    pub(crate) fn flush_store(&self, pump: &Control) {
        let memory = &self.memory;
        if memory.has_pending() && memory.returned.get() == memory.sent.get() {
            if pump.now() < memory.retry_at.get() {
                return pump.wake_at(memory.retry_at.get());
            }
            memory.sent.set(memory.sent.get() + 1);
            let batch = memory.pending.take();
            let at_once = match &mut *memory.keeper.borrow_mut() {
                Keeper::None => Some((batch, Ok(()))),
                Keeper::Thread(send, _) => send
                    .try_send(batch)
                    .err()
                    .map(|lost| (lost.into_inner(), Err("its thread has ended".into()))),
                Keeper::Virtual(_, out) => {
                    out.replace((pump.now() + VIRTUAL_COMMIT, batch)).and(None)
                }
            };
            at_once
                .into_iter()
                .for_each(|written| self.written(written));
        }
        if let Keeper::Virtual(_, Some((due, _))) = &*memory.keeper.borrow() {
            pump.wake_at(*due);
        }
    }

    /// Whether all is stored, or else the store has just failed.
    pub(crate) fn has_flushed(&self) -> bool {
        let memory = &self.memory;
        memory.returned.get() == memory.sent.get()
            && (!memory.has_pending() || self.now() < memory.retry_at.get())
    }
}
