//! The file format. A change here needs a new [`VERSION`], a migration and a new sample.
//!
//! Values are MessagePack, which keeps what JSON would not: infinities and NaN. Each row has a
//! checksum, because SQLite checks its own structure but would hand back a pose with a flipped bit.

use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Row, params};
use serde::de::DeserializeOwned;
use uniflow_value::{Args, Value};

use crate::Record;
use crate::error::Cause;

pub(crate) const VERSION: i64 = 2;

/// Tells our files from other SQLite files.
const APPLICATION: i32 = i32::from_be_bytes(*b"unif");

/// Deeper values are refused when written, so that whatever is written can be read.
const MAX_DEPTH: usize = 100;

/// How long to wait for a lock that another connection holds for a moment.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// A value is kept in pieces of this many bytes, which just fit one of SQLite's pages.
const PIECE: usize = 4000;

/// What makes each format out of the one before it.
const FORMATS: [&str; VERSION as usize] =
    [include_str!("format/1.sql"), include_str!("format/2.sql")];

pub(crate) fn path_in(folder: &Path, simulated: bool) -> PathBuf {
    folder.join(match simulated {
        true => "simulated.sqlite",
        false => "cell.sqlite",
    })
}

/// Makes an empty store at `path`, where nothing is.
pub(crate) fn create(path: &Path) -> Result<(), Cause> {
    let db = connect(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
    )?;
    db.pragma_update(None, "journal_mode", "off")?;
    db.pragma_update(None, "application_id", APPLICATION)?;
    migrate(&db)?;
    // With a write-ahead log, a reader never holds up a commit.
    db.pragma_update(None, "journal_mode", "wal")?;
    db.close().map_err(|(_, error)| error.into())
}

/// Opens the store at `path` if it is ours and of a format that we know. Writes nothing to it.
pub(crate) fn open(path: &Path, flags: OpenFlags) -> Result<Connection, Cause> {
    match fs::metadata(path) {
        // SQLite would take this for a new database.
        Ok(file) if file.len() == 0 => return Err(Cause::Damaged("the file is empty".into())),
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Cause::Missing),
        other => other?,
    };
    let db = connect(path, flags)?;
    // Closing must not write to a store that is refused. The log's two files then stay, which
    // also lets a user read the records of a stopped cell without leave to write to its folder.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Old records are not checked at the start, so SQLite must check each page that it comes to.
    db.pragma_update(None, "cell_size_check", true)?;
    if number(&db, "application_id")? != i64::from(APPLICATION) {
        return Err(Cause::Damaged("it is not a uniflow store".into()));
    }
    match number(&db, "user_version")? {
        1..=VERSION => Ok(db),
        newer if newer > VERSION => Err(Cause::Newer(newer)),
        other => Err(Cause::Damaged(format!("there is no format {other}"))),
    }
}

fn number(db: &Connection, pragma: &str) -> rusqlite::Result<i64> {
    db.pragma_query_value(None, pragma, |row| row.get(0))
}

/// Brings a store to the present format and checks it. Unless both succeed, nothing is changed.
pub(crate) fn make_ready(db: &mut Connection, path: &Path) -> Result<(), Cause> {
    let transaction = db.transaction()?;
    if number(&transaction, "user_version")? < VERSION {
        // The migration takes the records that it finds for all that there ever were.
        check_structure(&transaction, "1")?;
        migrate(&transaction)?;
    }
    check(&transaction, path)?;
    Ok(transaction.commit()?)
}

fn migrate(db: &Connection) -> Result<(), Cause> {
    for format in &FORMATS[number(db, "user_version")? as usize..] {
        db.execute_batch(format)?;
    }
    Ok(db.pragma_update(None, "user_version", VERSION)?)
}

/// `scope` is a table, or else a number of faults to look for in the whole file.
fn check_structure(db: &Connection, scope: &str) -> Result<(), Cause> {
    let sql = format!("PRAGMA integrity_check({scope})");
    match db.query_row(&sql, [], |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(()),
        verdict => Err(Cause::Damaged(verdict.replace('\n', " "))),
    }
}

/// Looks for damage in all that a running cell uses: every value, the free pages, and the end of
/// the records. The records before it are left to their readers, since they grow without bound.
fn check(db: &Connection, path: &Path) -> Result<(), Cause> {
    for table in ["sqlite_schema", "retained", "pieces", "stretches"] {
        check_structure(db, table)?;
    }
    // SQLite fills up a last page that is short. After a full disk, the log has all of it.
    let page = number(db, "page_size")?.unsigned_abs();
    if fs::metadata(path)?.len() % page != 0 && !has_log(path) {
        return Err(Cause::Damaged("the file was cut short".into()));
    }
    // New records would take the ids of lost ones, and hide the loss.
    let stored = read_stretches(db)?.pop().unwrap_or_default();
    let lost = record_ids(db)?.end..stored.end;
    if !lost.is_empty() {
        let lost = name_records(lost);
        return Err(Cause::Damaged(format!("{lost} cannot be found")));
    }
    read_values(db).map(drop)
}

/// Whether there are commits that may be in the write-ahead log alone.
pub(crate) fn has_log(path: &Path) -> bool {
    fs::metadata(path.with_extension("sqlite-wal")).is_ok_and(|log| log.len() > 0)
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, Cause> {
    // SQLite reads a relative path that starts with `file:` as a URI.
    let db = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    Ok(db)
}

/// Writes only the pieces that differ: for a list that has grown, the first and the last.
pub(crate) fn write_value(db: &Connection, name: &str, value: &Value) -> Result<(), Cause> {
    check_depth(name, value)?;
    let bytes = encode(value)?;
    let pieces: Vec<_> = bytes.chunks(PIECE).collect();
    let sql = "INSERT INTO retained (name, value, checksum) VALUES (?1, ?2, ?3)
               ON CONFLICT (name) DO UPDATE SET value = ?2, checksum = ?3";
    let checksum = checksum(&[name.as_bytes(), &bytes]);
    db.prepare_cached(sql)?
        .execute(params![name, pieces[0], checksum])?;
    let sql = "INSERT INTO pieces (name, number, bytes) VALUES (?1, ?2, ?3)
               ON CONFLICT (name, number) DO UPDATE SET bytes = ?3 WHERE bytes != ?3";
    let mut write = db.prepare_cached(sql)?;
    for (number, piece) in (1_i64..).zip(&pieces[1..]) {
        write.execute(params![name, number, piece])?;
    }
    remove_pieces(db, name, pieces.len() as i64)
}

pub(crate) fn remove_value(db: &Connection, name: &str) -> Result<(), Cause> {
    db.prepare_cached("DELETE FROM retained WHERE name = ?")?
        .execute([name])?;
    remove_pieces(db, name, 1)
}

fn remove_pieces(db: &Connection, name: &str, from: i64) -> Result<(), Cause> {
    db.prepare_cached("DELETE FROM pieces WHERE name = ? AND number >= ?")?
        .execute(params![name, from])?;
    Ok(())
}

pub(crate) fn read_values(db: &Connection) -> Result<Args, Cause> {
    let mut pieces = db.prepare("SELECT bytes FROM pieces WHERE name = ? ORDER BY number")?;
    let read = |row: &Row| {
        let (name, mut bytes): (String, Vec<u8>) = (row.get(0)?, row.get(1)?);
        for piece in pieces.query_map([&name], |row| row.get::<_, Vec<u8>>(0))? {
            bytes.extend(piece?);
        }
        if checksum(&[name.as_bytes(), &bytes]) != row.get::<_, u32>(2)? {
            return Err(Cause::Damaged(format!("{name:?} fails its checksum")));
        }
        Ok((name, decode(&bytes)?))
    };
    let mut query = db.prepare("SELECT name, value, checksum FROM retained ORDER BY id")?;
    query.query_and_then([], read)?.collect()
}

/// The ids from the first to that of the last record that can be found.
pub(crate) fn record_ids(db: &Connection) -> Result<Range<i64>, Cause> {
    let sql = "SELECT coalesce(max(id), 0) + 1 FROM records";
    Ok(1..db.query_row(sql, [], |row| row.get(0))?)
}

/// The ids of every record that was stored, in stretches within which the time never goes back.
pub(crate) fn read_stretches(db: &Connection) -> Result<Vec<Range<i64>>, Cause> {
    // This comes first, as a running cell may add more. Its failure is a fault of the records.
    let found = record_ids(db).unwrap_or(1..1);
    let mut query = db.prepare("SELECT first_id, last_id + 1 FROM stretches ORDER BY first_id")?;
    let stretches = query.query_map([], |row| Ok(row.get(0)?..row.get(1)?))?;
    let stretches: Vec<Range<i64>> = stretches.collect::<Result<_, _>>()?;
    // They need no checksum, since each must begin where the one before it ends.
    let join = |end, next: &Range<i64>| (next.start == end).then_some(next.end);
    match stretches.iter().try_fold(found.start, join) {
        Some(end) if end >= found.end && !stretches.is_empty() => Ok(stretches),
        _ => Err(Cause::Damaged("its index of the records is wrong".into())),
    }
}

/// Some records, as a message has them.
pub(crate) fn name_records(ids: Range<i64>) -> String {
    match ids.end - 1 {
        last if last == ids.start => format!("record {last}"),
        last => format!("records {} to {last}", ids.start),
    }
}

pub(crate) fn write_record(db: &Connection, record: &Record) -> Result<(), Cause> {
    let Record {
        time,
        kind,
        source,
        recipe,
        cell_hash,
        fields,
    } = record;
    for (name, value) in fields {
        check_depth(name, value)?;
    }
    let nanos = time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let nanos = nanos.and_then(|time| i64::try_from(time.as_nanos()).ok());
    let nanos = nanos.ok_or_else(|| Cause::Unfit("a time this far off. Set the clock".into()))?;
    let bytes = encode(fields)?;
    let checksum = record_checksum(nanos, record, &bytes);
    db.prepare_cached("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            nanos, kind, source, recipe, cell_hash, bytes, checksum
        ])?;
    Ok(())
}

/// Checks a whole row of `records`, and decodes its fields if the rest of it is `wanted`.
pub(crate) fn read_record(
    row: &Row,
    wanted: impl Fn(&Record) -> bool,
) -> Result<Option<Record>, Cause> {
    let (id, nanos, bytes): (i64, i64, Vec<u8>) = (row.get(0)?, row.get(1)?, row.get(6)?);
    let record = Record {
        time: SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.unsigned_abs()),
        kind: row.get(2)?,
        source: row.get(3)?,
        recipe: row.get(4)?,
        cell_hash: row.get(5)?,
        fields: Args::new(),
    };
    if record_checksum(nanos, &record, &bytes) != row.get::<_, u32>(7)? {
        return Err(Cause::Damaged(format!("record {id} fails its checksum")));
    }
    let fields = wanted(&record).then(|| decode(&bytes)).transpose()?;
    Ok(fields.map(|fields| Record { fields, ..record }))
}

fn record_checksum(nanos: i64, record: &Record, fields: &[u8]) -> u32 {
    checksum(&[
        &nanos.to_be_bytes(),
        record.kind.as_bytes(),
        record.source.as_bytes(),
        record.recipe.as_bytes(),
        record.cell_hash.as_bytes(),
        fields,
    ])
}

fn checksum(parts: &[&[u8]]) -> u32 {
    crc32fast::hash(&parts.concat())
}

fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>, Cause> {
    rmp_serde::to_vec(value).map_err(|error| Cause::Unfit(format!("a value: {error}")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Cause> {
    rmp_serde::from_slice(bytes).map_err(|error| Cause::Damaged(error.to_string()))
}

fn check_depth(name: &str, value: &Value) -> Result<(), Cause> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::List(items) => levels > 0 && items.iter().all(|v| fits(v, levels - 1)),
            Value::Map(fields) => levels > 0 && fields.values().all(|v| fits(v, levels - 1)),
            _ => true,
        }
    }
    match fits(value, MAX_DEPTH) {
        true => Ok(()),
        false => Err(Cause::Unfit(format!(
            "{name:?}, which is nested more than {MAX_DEPTH} levels deep"
        ))),
    }
}
