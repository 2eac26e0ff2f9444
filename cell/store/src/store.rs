use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use uniflow_value::Args;

use crate::error::Cause;
use crate::{Batch, Storage, StoreError, format};

/// A cell's values and records in a state folder. One process at a time can have it open.
#[derive(Debug)]
pub struct Store {
    db: Connection,
    path: PathBuf,
    identity: (u64, u64),
    is_new: bool,
    // Last, so that it is released after the database closes.
    _lock: Lock,
}

impl Store {
    /// Opens the store in `folder`, and creates both if need be. A simulated cell has a file
    /// and a lock of its own there.
    ///
    /// A store that is damaged, newer than this release or in use is refused and left as it is.
    /// One of an older format is migrated. Damage to old records is for a [`Reader`](crate::Reader) to find.
    pub fn open(folder: &Path, simulated: bool) -> Result<Store, StoreError> {
        let path = format::path_in(folder, simulated);
        Store::open_file(&path).map_err(|cause| cause.at(&path))
    }

    /// Whether there was no store, so that this one starts with nothing.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The store's file, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn open_file(path: &Path) -> Result<Store, Cause> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().expect("the path names a file in a folder");
        create_folder(folder)?;
        let lock = Lock::take(&path.with_extension("lock"))?;
        // A link to a disk that is not mounted is not a new store.
        let is_new = fs::symlink_metadata(&path).is_err_and(|e| e.kind() == ErrorKind::NotFound);
        if is_new {
            create(&path, folder)?;
        }
        let mut db = format::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        if db.is_readonly(rusqlite::MAIN_DB)? {
            return Err(Cause::Disk("the file is read-only".into()));
        }
        db.pragma_update(None, "synchronous", "full")?;
        format::make_ready(&mut db, &path)?;
        let mut store = Store {
            db,
            identity: identity(&path)?,
            path,
            is_new,
            _lock: lock,
        };
        store.tidy();
        Ok(store)
    }

    fn write(&mut self, batch: &Batch) -> Result<(), Cause> {
        // SQLite would go on writing to a deleted file, and report success.
        if !self.is_in_place() {
            return Err(Cause::Moved);
        }
        let transaction = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (name, value) in &batch.values {
            format::write_value(&transaction, name, value)?;
        }
        for name in &batch.removed {
            format::remove_value(&transaction, name)?;
        }
        for record in &batch.records {
            format::write_record(&transaction, record)?;
        }
        Ok(transaction.commit()?)
    }

    fn is_in_place(&self) -> bool {
        identity(&self.path).ok() == Some(self.identity)
    }
}

impl Storage for Store {
    fn values(&mut self) -> Result<Args, StoreError> {
        format::read_values(&self.db).map_err(|cause| cause.at(&self.path))
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        self.write(batch).map_err(|cause| cause.at(&self.path))
    }

    /// Moves the write-ahead log into the file. SQLite drops a damaged or missing log without a
    /// word, and replays an old one over a restored backup; an empty log can do neither harm.
    ///
    /// If a reader or a full disk is in the way, the commit is safe in the log until next time.
    fn tidy(&mut self) {
        if self.is_in_place() {
            let _ = self.db.busy_timeout(Duration::ZERO);
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            let _ = self.db.busy_timeout(format::BUSY_TIMEOUT);
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.tidy();
    }
}

/// Builds the store under another name, so that a power cut leaves a whole one or none.
fn create(path: &Path, folder: &Path) -> Result<(), Cause> {
    if format::has_log(path) {
        let cause = "the file is missing, though its log is there";
        return Err(Cause::Damaged(cause.into()));
    }
    let draft = path.with_extension("new");
    File::create(&draft)?;
    format::create(&draft)?;
    File::open(&draft)?.sync_all()?;
    fs::rename(&draft, path)?;
    Ok(File::open(folder)?.sync_all()?)
}

/// Like `create_dir_all`, but each new folder survives a power cut.
fn create_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|f| !f.exists()).count();
    fs::create_dir_all(folder)?;
    let mut parents = folder.ancestors().skip(1).take(missing);
    parents.try_for_each(|parent| File::open(parent)?.sync_all())
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// The system releases it when the process ends, however that happens.
#[derive(Debug)]
struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Lock, Cause> {
        let mut file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => {
                // This is only for the message of whoever comes second, so a full disk may refuse it.
                let _ = (file.set_len(0)).and_then(|()| write!(file, "{}", std::process::id()));
                Ok(Lock(file))
            }
            Err(TryLockError::WouldBlock) => {
                let holder = fs::read_to_string(path).unwrap_or_default().parse();
                Err(holder.map_or(Cause::InUse, Cause::HeldBy))
            }
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_fills_the_disk_leaves_nothing_and_a_later_one_succeeds() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(folder.path(), false).unwrap();
        let mut batch = Batch::default();
        batch.values.insert("small".into(), 1.into());
        batch.values.insert("big".into(), "x".repeat(99_999).into());

        store.db.pragma_update(None, "max_page_count", 12).unwrap();
        let error = store.commit(&batch).unwrap_err().to_string();
        assert!(error.contains("the disk is full"), "{error}");
        assert_eq!(store.values().unwrap(), Args::new());

        store.db.pragma_update(None, "max_page_count", 99).unwrap();
        store.commit(&batch).unwrap();
        assert_eq!(store.values().unwrap(), batch.values);
    }
}
