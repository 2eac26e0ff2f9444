use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::format::VERSION;

/// Why a store cannot be used. The message names the file, the cause and what to do.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(
        "the store is damaged ({0}) and was left as it is. Restore it from a backup, \
         or move the state folder away to start with nothing remembered"
    )]
    Damaged(String),
    #[error("the store has damaged records ({0}). Take those from a backup")]
    DamagedRecords(String),
    #[error(
        "the store has format {0}, from a newer uniflow; this one reads up to format {VERSION}. \
         Run the newer uniflow, or name another state folder"
    )]
    Newer(i64),
    #[error("the store is in use by another process. Stop that one, or name another state folder")]
    InUse,
    #[error("the store is in use by process {0}. Stop that one, or name another state folder")]
    HeldBy(u32),
    #[error("there is no store here. Check the state folder's name, and that the cell has run")]
    Missing,
    #[error("the store was moved, replaced or deleted while in use. Restart the cell")]
    Moved,
    #[error("the disk is full. Free some space and try again")]
    Full,
    #[error("cannot keep {0}")]
    Unfit(String),
    #[error("{0}. Check the disk, and that this user may write to the state folder")]
    Disk(String),
}

impl StoreError {
    /// Whether the disk is full or refuses this user, and nothing is wrong with a store.
    pub fn is_unwritable(&self) -> bool {
        matches!(self.cause, Cause::Full | Cause::Disk(_))
    }

    /// Whether another process has the store open.
    pub fn is_in_use(&self) -> bool {
        matches!(self.cause, Cause::InUse | Cause::HeldBy(_))
    }
}

impl Cause {
    pub(crate) fn at(self, path: &Path) -> StoreError {
        StoreError {
            path: path.to_owned(),
            cause: self,
        }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Cause {
        match error.kind() {
            io::ErrorKind::StorageFull => Cause::Full,
            _ => Cause::Disk(error.to_string()),
        }
    }
}

impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Cause {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Cause::Full,
            Some(ErrorCode::DatabaseBusy) => Cause::InUse,
            // Our statements are fixed, so a missing table or a wrong type is the file's fault.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => Cause::Damaged(error.to_string()),
            Some(_) => Cause::Disk(error.to_string()),
        }
    }
}
