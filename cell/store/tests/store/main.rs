//! The store on real files.

#[cfg(target_os = "linux")]
mod costs;
mod damage;
mod keeping;
mod owners;
mod reading;
mod refusing;
mod samples;

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use uniflow_store::{Batch, Filter, Reader, Record};
use uniflow_value::{Args, Value};

fn args<const N: usize>(pairs: [(&str, Value); N]) -> Args {
    pairs.map(|(name, value)| (name.to_owned(), value)).into()
}

/// Values that a careless encoding would change.
fn awkward() -> Args {
    let pose = args([("z", 1.into()), ("x", 2.0.into()), ("", true.into())]);
    args([
        ("whole", 3.into()),
        ("real", 3.0.into()),
        ("least", i64::MIN.into()),
        ("most", i64::MAX.into()),
        ("sum", (0.1 + 0.2).into()),
        ("negative_zero", (-0.0).into()),
        ("tiny", 5e-324.into()),
        ("infinite", f64::NEG_INFINITY.into()),
        ("nan", f64::NAN.into()),
        ("barcode", "0012345678901234567".into()),
        ("größe\0'; --", "a\0b\r\n\"é\" 検査 🙂\u{1d}".into()),
        ("empty", "".into()),
        ("no_items", Vec::new().into()),
        ("no_fields", Args::new().into()),
        ("nested", vec![pose.into(), "true".into()].into()),
    ])
}

/// A list of this many texts of 22 bytes.
fn barcodes(count: usize) -> Value {
    let codes = (0..count).map(|n| format!("SN-{n:019}").into());
    codes.collect::<Vec<_>>().into()
}

fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(1_800_000_000 + second, 123_456_789)
}

fn record(second: u64, kind: &str, fields: Args) -> Record {
    Record {
        time: at(second),
        kind: kind.into(),
        source: "line.cycle.record".into(),
        recipe: "small".into(),
        cell_hash: "0123456789abcdef".into(),
        fields,
    }
}

/// Records of which six fill a page.
fn wide(seconds: impl Iterator<Item = u64>) -> impl Iterator<Item = Record> {
    seconds.map(|second| record(second, "test", args([("codes", barcodes(22))])))
}

fn batch(values: Args, records: impl IntoIterator<Item = Record>) -> Batch {
    let records = records.into_iter().collect();
    Batch {
        values,
        records,
        ..Batch::default()
    }
}

fn records_in(folder: &Path, simulated: bool, filter: &Filter) -> Vec<Record> {
    let reader = Reader::open(folder, simulated).unwrap();
    reader.records(filter).map(Result::unwrap).collect()
}

fn between(since: Option<u64>, until: Option<u64>) -> Filter {
    Filter {
        since: since.map(at),
        until: until.map(at),
        ..Filter::default()
    }
}

/// Those of `records` that are in the filter's range of time.
fn within(records: &[Record], filter: &Filter) -> Vec<Record> {
    let range = filter.since.unwrap_or(at(0))..filter.until.unwrap_or(at(1 << 30));
    let found = records.iter().filter(|record| range.contains(&record.time));
    found.cloned().collect()
}

/// Checks what is read for every range that begins or ends at these seconds, or is open.
fn assert_ranges(folder: &Path, all: &[Record], seconds: impl IntoIterator<Item = u64>) {
    let ends: Vec<_> = seconds.into_iter().map(Some).chain([None]).collect();
    for since in &ends {
        for filter in ends.iter().map(|until| between(*since, *until)) {
            let read = records_in(folder, false, &filter);
            assert_eq!(exactly(&read), exactly(&within(all, &filter)), "{filter:?}");
        }
    }
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn sql(path: &Path, statement: &str) {
    let db = Connection::open(path).unwrap();
    db.execute_batch(statement).unwrap();
}

/// Unlike `==`, this sees the order of a mapping, the sign of zero and NaN.
fn exactly(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
}
