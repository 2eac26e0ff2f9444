use std::iter::from_fn;
use std::ops::Range;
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
    /// The ids of all the records, in order.
    stretches: Vec<Range<i64>>,
    /// Whether the time is known not to go back within a stretch.
    is_sorted: bool,
}

impl Reader {
    /// Opens the store in `folder` for reading. Where there is none, none is made.
    pub fn open(folder: &Path, simulated: bool) -> Result<Reader, StoreError> {
        let path = format::path_in(folder, simulated);
        Reader::open_file(&path).map_err(|cause| cause.at(&path))
    }

    fn open_file(path: &Path) -> Result<Reader, Cause> {
        let db = format::open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let (stretches, is_sorted) = match format::read_stretches(&db) {
            Ok(stretches) => (stretches, true),
            // Format 1 has no stretches, and damage to them must not cost any records.
            Err(Cause::Damaged(_)) => (Vec::from_iter([format::record_ids(&db)?]), false),
            Err(other) => return Err(other),
        };
        Ok(Reader {
            db,
            path: path.to_owned(),
            stretches,
            is_sorted,
        })
    }

    /// The records that pass `filter`, in the order of their commits, whatever the clock did.
    /// What is damaged or missing, and may have been among them, comes as an error in its place,
    /// and the rest still follows.
    pub fn records(&self, filter: &Filter) -> impl Iterator<Item = Result<Record, StoreError>> {
        (self.stretches.iter())
            .map(|ids| self.narrow(ids.clone(), filter))
            .flat_map(move |mut ids| {
                from_fn(move || (!ids.is_empty()).then(|| self.next_page(&mut ids, filter)))
            })
            .flatten()
            .map(|read| {
                read.map_err(|cause| match cause {
                    Cause::Damaged(why) => Cause::DamagedRecords(why).at(&self.path),
                    other => other.at(&self.path),
                })
            })
    }

    /// The part of a stretch that is in the filter's range of time. A record whose time cannot
    /// be read never narrows it.
    fn narrow(&self, mut ids: Range<i64>, filter: &Filter) -> Range<i64> {
        if let (true, Some(since)) = (self.is_sorted, filter.since) {
            ids.start = bisect(&ids, |id| self.time_of(id).is_none_or(|time| time >= since));
        }
        if let (true, Some(until)) = (self.is_sorted, filter.until) {
            ids.end = bisect(&ids, |id| {
                self.time_of(id).is_some_and(|time| time >= until)
            });
        }
        ids
    }

    /// The time of a record that is there and sound.
    fn time_of(&self, id: i64) -> Option<SystemTime> {
        let sql = "SELECT * FROM records WHERE id = ?";
        let mut query = self.db.prepare_cached(sql).ok()?;
        let read = |row: &Row| Ok(format::read_record(row, |_| true));
        Some(query.query_row([id], read).ok()?.ok()??.time)
    }

    /// Takes some records off the front of `ids`, or else the ones there that cannot be read.
    fn next_page(&self, ids: &mut Range<i64>, filter: &Filter) -> Vec<Result<Record, Cause>> {
        let (first, mut page) = (ids.start, Vec::new());
        let outcome = self.read_run(ids, filter, &mut page);
        // Trouble further on is met again by the next page, which begins with it.
        if ids.start > first {
            return page;
        }
        ids.start = self.next_readable(ids);
        let lost = format::name_records(first..ids.start);
        vec![Err(match outcome {
            Ok(()) => Cause::Damaged(format!("{lost} cannot be found")),
            Err(Cause::Damaged(why)) => Cause::Damaged(format!("{lost} cannot be read: {why}")),
            Err(other) => other,
        })]
    }

    /// Moves records from the front of `ids` to `page`, as long as none is left out.
    fn read_run(
        &self,
        ids: &mut Range<i64>,
        filter: &Filter,
        page: &mut Vec<Result<Record, Cause>>,
    ) -> Result<(), Cause> {
        let sql = "SELECT * FROM records WHERE id >= ? AND id < ? ORDER BY id";
        let mut query = self.db.prepare_cached(sql)?;
        let mut rows = query.query([ids.start, page_end(ids)])?;
        while let Some(row) = rows.next()?
            && row.get::<_, i64>(0)? == ids.start
        {
            page.extend(format::read_record(row, |record| filter.admits(record)).transpose());
            ids.start += 1;
        }
        Ok(())
    }

    /// Where to go on, when the first of `ids` cannot be read.
    fn next_readable(&self, ids: &Range<i64>) -> i64 {
        let end = page_end(ids);
        let near = (ids.start + 1..end).find(|id| self.time_of(*id).is_some());
        near.unwrap_or_else(|| {
            let sql = "SELECT coalesce(min(id), ?2) FROM records WHERE id >= ?1";
            let found = self.db.query_row(sql, [end, ids.end], |row| row.get(0));
            found.unwrap_or(end).clamp(end, ids.end)
        })
    }
}

fn page_end(ids: &Range<i64>) -> i64 {
    ids.end.min(ids.start.saturating_add(PAGE))
}

/// The first of `ids` that is `reached`, as all after it are, or else their end.
fn bisect(ids: &Range<i64>, reached: impl Fn(i64) -> bool) -> i64 {
    let Range { mut start, mut end } = *ids;
    while start < end {
        let middle = start + (end - start) / 2;
        match reached(middle) {
            true => end = middle,
            false => start = middle + 1,
        }
    }
    start
}
