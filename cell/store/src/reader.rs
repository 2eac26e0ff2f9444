use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::{Connection, OpenFlags, Row};

use crate::error::Cause;
use crate::{Record, StoreError, format};

/// Records read at a time. Nothing is held between pages, so a slow consumer holds up no one.
const PAGE: i64 = 256;

/// Which records to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only these kinds, unless empty.
    pub kinds: Vec<String>,
    /// Only from this time on.
    pub since: Option<SystemTime>,
    /// Only before this time.
    pub until: Option<SystemTime>,
}

impl Filter {
    fn admits(&self, record: &Record) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&record.kind))
            && self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time < until)
    }
}

/// The records that a store had when this was opened. Its cell may be running.
#[derive(Debug)]
pub struct Reader {
    db: Connection,
    path: PathBuf,
    last: i64,
}

impl Reader {
    /// Opens the store in `folder` for reading. Where there is none, none is made.
    pub fn open(folder: &Path, simulated: bool) -> Result<Reader, StoreError> {
        let path = format::path_in(folder, simulated);
        let open = || -> Result<_, Cause> {
            let db = format::open(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let sql = "SELECT coalesce(max(id), 0) FROM records";
            let last = db.query_row(sql, [], |row| row.get(0))?;
            Ok((db, last))
        };
        let (db, last) = open().map_err(|cause| cause.at(&path))?;
        Ok(Reader { db, path, last })
    }

    /// The records that pass `filter`, in the order of their commits, whatever the clock did.
    /// What is damaged comes as an error in its place, and the rest still follows.
    pub fn records(&self, filter: &Filter) -> impl Iterator<Item = Result<Record, StoreError>> {
        let next = |after: &i64| self.skip_gap(after.saturating_add(PAGE));
        std::iter::successors(Some(self.skip_gap(0)), move |after| Some(next(after)))
            .take_while(|after| *after < self.last)
            .flat_map(|after| {
                self.page(after, filter)
                    .unwrap_or_else(|cause| vec![Err(cause)])
            })
            .map(|read| read.map_err(|cause| cause.at(&self.path)))
    }

    /// Passes over ids that have no record. Damage is left for the page to report.
    fn skip_gap(&self, after: i64) -> i64 {
        let sql = "SELECT min(id) - 1 FROM records WHERE id > ?";
        let found = self.db.query_row(sql, [after], |row| row.get(0));
        found.unwrap_or(after).max(after)
    }

    fn page(&self, after: i64, filter: &Filter) -> Result<Vec<Result<Record, Cause>>, Cause> {
        let sql = "SELECT * FROM records WHERE id > ? AND id <= ? ORDER BY id";
        let mut query = self.db.prepare_cached(sql)?;
        let range = [after, self.last.min(after.saturating_add(PAGE))];
        let read = |row: &Row| format::read_record(row, |record| filter.admits(record));
        let rows = query.query_and_then(range, read)?;
        Ok(rows.filter_map(Result::transpose).collect())
    }
}
