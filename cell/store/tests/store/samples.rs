//! Stores written by earlier releases. Never change or regenerate one: add the next format's.

use tempfile::{TempDir, tempdir};
use uniflow_store::{Storage, Store};

use crate::*;

const FORMAT_1: &[u8] = include_bytes!("../samples/format-1/cell.sqlite");
const FORMAT_2: &[u8] = include_bytes!("../samples/format-2/cell.sqlite");

fn in_format_1() -> Batch {
    let answer = record(60, "answer", args([("choice", "retry".into())]));
    batch(awkward(), [record(0, "test", awkward()), answer])
}

/// It also has a value of several pieces, and a clock that stepped back.
fn in_format_2() -> Batch {
    let mut all = in_format_1();
    all.values.insert("codes".into(), barcodes(400));
    all.records.push(record(30, "test", args([])));
    all
}

fn folder_with(file: &[u8]) -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("cell.sqlite"), file).unwrap();
    folder
}

/// Reads the records before and after a cell has opened the store and added one.
fn assert_whole(folder: &Path, mut expected: Batch) {
    let file = || fs::read(folder.join("cell.sqlite")).unwrap();
    let before = file();
    assert_ranges(folder, &expected.records, [1, 40]);
    assert!(file() == before, "a reader changed the file");

    let mut store = Store::open(folder, false).unwrap();
    assert!(!store.is_new());
    assert_eq!(exactly(&store.values().unwrap()), exactly(&expected.values));
    let added = record(20, "test", args([]));
    store.commit(&batch(args([]), [added.clone()])).unwrap();
    expected.records.push(added);
    assert_ranges(folder, &expected.records, [1, 40]);
}

#[test]
fn format_1_opens_whole_and_takes_commits() {
    assert_whole(folder_with(FORMAT_1).path(), in_format_1());
}

#[test]
fn format_2_opens_whole_and_takes_commits() {
    assert_whole(folder_with(FORMAT_2).path(), in_format_2());
}

#[test]
fn a_migration_finds_where_the_clock_stepped_back() {
    let folder = folder_with(FORMAT_1);
    let (path, mut expected) = (folder.path().join("cell.sqlite"), in_format_1());
    let again = "INSERT INTO records
        SELECT NULL, unix_nanos, kind, source, recipe, cell_hash, fields, checksum FROM records";
    for _ in 0..3 {
        sql(&path, again);
        expected.records.extend_from_within(..);
    }
    assert_whole(folder.path(), expected);
}

#[test]
fn a_migration_that_is_cut_off_at_any_write_leaves_a_whole_store() {
    let folder = folder_with(FORMAT_1);
    let path = folder.path().join("cell.sqlite");
    // A reader keeps the migration in the log, which is where it is written first.
    let reader = Connection::open(&path).unwrap();
    let reading = "BEGIN; SELECT count(*) FROM records";
    reader.execute_batch(reading).unwrap();
    let store = Store::open(folder.path(), false).unwrap();
    let log = fs::read(path.with_extension("sqlite-wal")).unwrap();
    assert!(!log.is_empty() && fs::read(&path).unwrap() == FORMAT_1);
    drop(reader);
    drop(store);
    let migrated = fs::read(&path).unwrap();

    let cut_off = |file: &[u8], log: &[u8]| {
        let folder = folder_with(file);
        fs::write(folder.path().join("cell.sqlite-wal"), log).unwrap();
        assert_whole(folder.path(), in_format_1());
    };
    for length in (0..log.len()).step_by(2048) {
        cut_off(FORMAT_1, &log[..length]);
    }
    for length in (0..=migrated.len()).step_by(2048) {
        let rest = FORMAT_1.get(length..).unwrap_or_default();
        cut_off(&[&migrated[..length], rest].concat(), &log);
    }
}

#[test]
fn a_damaged_store_is_not_migrated() {
    let value = FORMAT_1.windows(7).position(|text| text == b"0012345");
    let count_of_records = 3 * 4096 + 4;
    for at in [value.unwrap(), count_of_records] {
        let mut bytes = FORMAT_1.to_vec();
        bytes[at] -= 1;
        let folder = folder_with(&bytes);
        let error = Store::open(folder.path(), false).unwrap_err();
        assert!(error.to_string().contains("damaged"), "{error}");
        let file = |name| fs::read(folder.path().join(name)).unwrap();
        assert!(file("cell.sqlite") == bytes && file("cell.sqlite-wal").is_empty());
    }
}
