use tempfile::tempdir;
use uniflow_store::{Storage, Store};

use crate::*;

#[test]
fn a_reader_in_mid_export_holds_up_no_commit_and_sees_none() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    // The clock runs backwards, and the order of the commits stands.
    let written = (0..1000).rev().map(|n| record(n, "test", args([])));
    let written = batch(args([]), written);
    store.commit(&written).unwrap();

    let (reader, all) = (
        Reader::open(folder.path(), false).unwrap(),
        Filter::default(),
    );
    let mut reading = reader.records(&all).map(Result::unwrap);
    let mut read: Vec<_> = reading.by_ref().take(300).collect();
    store.commit(&written).unwrap();
    drop(store);
    Store::open(folder.path(), false).unwrap();
    read.extend(reading);
    assert_eq!(read, written.records);
}

#[test]
fn a_filter_takes_kinds_and_a_half_open_range() {
    let folder = tempdir().unwrap();
    let kinds = ["test", "test", "answer", "teach", "test"];
    let written = (0..).zip(kinds).map(|(n, kind)| record(n, kind, args([])));
    let mut store = Store::open(folder.path(), false).unwrap();
    store.commit(&batch(args([]), written)).unwrap();
    let filter = Filter {
        kinds: vec!["test".into(), "teach".into()],
        since: Some(at(1)),
        until: Some(at(4)),
    };
    let read = records_in(folder.path(), false, &filter);
    let times: Vec<_> = read.iter().map(|record| record.time).collect();
    assert_eq!(times, [at(1), at(3)]);
}

#[test]
fn every_range_of_time_is_whole_and_in_order_whatever_the_clock_did() {
    let folder = tempdir().unwrap();
    let seconds = [3, 4, 4, 4, 6, 1, 9, 2, 2, 3, 5, 8, 7, 6, 6, 0, 4, 5];
    let numbered = |(n, second): (i64, u64)| record(second, "test", args([("n", n.into())]));
    let written: Vec<_> = (0..).zip(seconds).map(numbered).collect();
    // The clock steps back within a commit, and between two runs of the cell.
    for records in written.chunks(5) {
        let mut store = Store::open(folder.path(), false).unwrap();
        store.commit(&batch(args([]), records.to_vec())).unwrap();
    }
    assert_ranges(folder.path(), &written, 0..=10);
}

#[test]
fn a_changed_record_is_an_error_and_the_rest_are_still_read() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    let written = (0..3).map(|n| record(n, "test", args([])));
    store.commit(&batch(args([]), written)).unwrap();
    let db = rusqlite::Connection::open(store.path()).unwrap();
    db.execute_batch(
        "UPDATE records SET recipe = 'large' WHERE id = 2;
         UPDATE records SET id = 1 << 60 WHERE id = 3",
    )
    .unwrap();

    let reader = Reader::open(folder.path(), false).unwrap();
    let read: Vec<_> = reader.records(&Filter::default()).collect();
    let [Ok(_), Err(error), Err(_gap), Ok(_)] = &read[..] else {
        panic!("{read:?}");
    };
    assert!(error.to_string().contains("record 2 fails its checksum"));
}

#[test]
fn reading_makes_no_store() {
    let folder = tempdir().unwrap();
    let error = Reader::open(folder.path(), false).unwrap_err();
    assert!(error.to_string().contains("there is no store here"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_record_is_serialized_with_its_time_in_utc() {
    let json = serde_json::to_string(&record(0, "test", args([("ok", true.into())])));
    let expected = r#"{"time":"2027-01-15T08:00:00.123456789Z","kind":"test","source":"line.cycle.record","recipe":"small","cell_hash":"0123456789abcdef","fields":{"ok":true}}"#;
    assert_eq!(json.unwrap(), expected);
}
